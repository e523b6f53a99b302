//! The members of a hash, a set or a sorted set whose deadlines have passed.
//!
//! A command that meets a few removes them. One that meets many leaves them to the timer, and has the
//! collection hide them for the length of its step. A write then removes those that it names, so that
//! a replica, which hides nothing from its primary, does the same with the command.

use stats::Stat;
use store::{Entry, Hash, Measure, Removed, Set, SortedSet, TimedMembers, Type};

use super::changes::{KeyChange, Observer};
use super::key_mut::KeyMut;
use crate::event::{Event, Expiring};
use crate::shared::Shadow;
use crate::threads;

/// The most due members that the timer, or a command that can do without, removes at once.
const MEMBERS_PER_STEP: usize = 64;
/// Removing more than this takes over a millisecond.
const LONG_REMOVAL: usize = 4000;

/// What a write may touch, if it is only some members of a collection.
#[derive(Clone, Copy)]
pub(super) struct Named<'a> {
    pub(super) value_type: Type,
    /// The members are among these words.
    pub(super) words: &'a [&'a [u8]],
}

impl<'a, O: Observer> KeyMut<'a, O> {
    fn collection<T: Expiring>(&mut self) -> Option<&mut T> {
        self.partition.object_mut(self.place?)
    }

    pub(super) fn expire_or_hide_members<T: Expiring>(
        &mut self,
        shadow: &'a mut Shadow,
        named: Option<Named>,
    ) {
        let (now, must_keep) = (self.state.now.horizon(), self.must_keep());
        let Some(collection) = self.collection::<T>() else { return };
        collection.show_all();
        let due = collection.count_due(now);
        let (are_all_due, is_large) = (due == collection.len(), collection.is_large());
        let are_many = is_large && due > MEMBERS_PER_STEP;
        if !(must_keep || are_many) {
            self.expire_members::<T>(usize::MAX);
        } else if self.state.writes {
            self.prepare_for_write::<T>(are_all_due, named);
        } else if are_all_due {
            self.turn_to_shadow(shadow, None);
        } else if is_large {
            self.hide_due_members::<T>();
        } else if let Some(mut live) = self.collection::<T>().map(T::share) {
            live.take_due(now, usize::MAX);
            self.turn_to_shadow(shadow, Some(Entry::with_object(self.key, live)));
        }
    }

    /// A write has met many due members.
    fn prepare_for_write<T: Expiring>(&mut self, are_all_due: bool, named: Option<Named>) {
        let is_each_wanted = self.is_each_member_wanted::<T>();
        // A key whose members are all due is gone. It can stand in for a new one only if that would
        // be of its type and have its deadline.
        let can_stand_in = |named: &Named| named.value_type == T::TYPE && self.deadline().is_none();
        match named {
            Some(named) if !are_all_due || is_each_wanted && can_stand_in(&named) => {
                self.expire_named_members::<T>(named.words);
                self.hide_due_members::<T>();
            }
            // Such a write may remove the key, and the events of the due members with it.
            None if !are_all_due && !is_each_wanted => self.hide_due_members::<T>(),
            _ => _ = self.expire_members::<T>(usize::MAX),
        }
    }

    /// Whether a rule or a subscriber may want the name of each member that expires.
    fn is_each_member_wanted<T: Expiring>(&self) -> bool {
        let (event, published) = (T::NAMES.expired, self.state.config.notify_keyspace_events);
        published.names_members() && published.contains(event.class())
            || self.state.is_recorded(event.name(), self.key.name)
    }

    fn hide_due_members<T: Expiring>(&mut self) {
        let now = self.state.now.horizon();
        let Some(collection) = self.collection::<T>() else { return };
        collection.hide_due(now);
        let (db, name, state) = (self.state.db(), self.key.name, &mut *self.state);
        if state.hiding_collections.last().is_none_or(|last| last.0 != db || *last.1 != *name) {
            state.hiding_collections.push((db, name.into()));
        }
        state.is_hiding = true;
        state.is_dirty = true;
    }

    #[cold]
    pub(super) fn show_all_members(&mut self) {
        if let Some(hash) = self.collection::<Hash>() {
            hash.show_all();
        } else if let Some(set) = self.collection::<Set>() {
            set.show_all();
        } else if let Some(set) = self.collection::<SortedSet>() {
            set.show_all();
        }
    }

    /// A collection hides nothing while it is changed. Unless the command has said which members it
    /// touches, the due ones must therefore go first.
    #[cold]
    pub(super) fn stop_hiding_for_edit(&mut self) {
        let hiding = self.entry().filter(|entry| entry.hides_members()).map(Entry::value_type);
        self.show_all_members();
        match hiding.filter(|_| !self.is_for_members) {
            Some(Type::Hash) => _ = self.expire_members::<Hash>(usize::MAX),
            Some(Type::Set) => _ = self.expire_members::<Set>(usize::MAX),
            Some(Type::SortedSet) => _ = self.expire_members::<SortedSet>(usize::MAX),
            _ => {}
        }
    }

    /// The timer's share of a collection. Returns how many members it has removed one by one.
    pub(super) fn expire_some_members<T: Expiring>(&mut self) -> usize {
        self.expire_members::<T>(MEMBERS_PER_STEP)
    }

    /// Removes due members, up to `most`, and the key if none is left. Returns how many it has removed
    /// one by one.
    #[inline(never)]
    fn expire_members<T: Expiring>(&mut self, most: usize) -> usize {
        let (now, is_each_wanted) = (self.state.now.horizon(), self.is_each_member_wanted::<T>());
        let Some(collection) = self.collection::<T>() else { return 0 };
        let (due, len) = (collection.count_due(now), collection.len());
        // It goes as a whole, and is freed elsewhere.
        if due == len && len > MEMBERS_PER_STEP && !is_each_wanted {
            self.emit(KeyChange::MembersExpired(T::NAMES, &[]));
            self.remove_as(Event::DEL, true);
            self.state.counters.add(Stat::ExpiredFields, len);
            return 0;
        }
        if due.min(most) > LONG_REMOVAL {
            threads::leave_worker();
        }
        self.remove_members(|collection: &mut T| collection.take_due(now, most))
    }

    fn expire_named_members<T: Expiring>(&mut self, words: &[&[u8]]) {
        let now = self.state.now;
        self.remove_members(|collection: &mut T| {
            let take_if_due = |name: &&[u8]| {
                collection.deadline_of(name)?.filter(|&deadline| now.has_reached(deadline))?;
                collection.take(name)
            };
            words.iter().filter_map(take_if_due).collect()
        });
    }

    /// Expires the members that `take` removes and gives, and returns how many they are.
    fn remove_members<T: Expiring>(&mut self, take: impl FnOnce(&mut T) -> Vec<Removed>) -> usize {
        let Some(place) = self.place else { return 0 };
        self.preserve(place);
        let Some(collection) = self.collection::<T>() else { return 0 };
        let before = Measure::of(collection);
        let expired = take(collection);
        let is_emptied = collection.is_empty();
        self.partition.settle::<T>(place, before, &mut self.state.tally);
        self.state.is_dirty = true;
        if expired.is_empty() {
            return 0;
        }
        let (key, names) = (self.key.name, expired.iter().map(|member| &member.name));
        self.state.log(|log| _ = log.word(T::NAMES.remove_command).word(key).words(names));
        self.state.counters.add(Stat::ExpiredFields, expired.len());
        self.mark_changed_by_server();
        self.emit(KeyChange::MembersExpired(T::NAMES, &expired));
        if is_emptied {
            self.remove_quietly();
            self.notify(Event::DEL);
        }
        expired.len()
    }
}
