//! Removing keys that no command has asked to remove: by expiry and by eviction.

use std::time::Duration;

use stats::Stat;
use store::{
    BoxedValue, Conflict, Due, Entry, Hash, Key, Measure, Place, Set, SortedSet, Tally, Type,
};

use super::Step;
use super::changes::{KeyChange, Observer};
use super::due_members::Named;
use super::key_mut::KeyMut;
use crate::clock::unix_time;
use crate::event::Event;
use crate::shared::Shadow;

/// The timer takes about as long for a key as for this many members.
const MEMBERS_PER_KEY: usize = 4;
/// How soon the timer looks again at a due key of a frozen slot.
const FROZEN_MILLIS: u64 = 10;

impl<O: Observer> Step<O> {
    /// Undoes what the step has done to hide due keys and members.
    #[cold]
    pub(super) fn stop_hiding(&mut self) {
        if !std::mem::take(&mut self.state.is_hiding) {
            return;
        }
        self.locks.for_each_mut(|_, stripe| stripe.shadow = None);
        for (db, name) in std::mem::take(&mut self.state.hiding_collections) {
            self.within(db, |step| step.key_mut_as_it_is(step.key(&name), None).show_all_members());
        }
    }

    /// Whether a collection that the step has looked up may hide due members. A replica would see
    /// those, so a write that has read such a collection must be logged as its result.
    pub fn hides_members(&self) -> bool {
        !self.state.hiding_collections.is_empty()
    }

    /// Expires up to `most` of a held stripe's keys, and returns when the next may be due. It stops
    /// at one whose event is for a stream that is held. `name` is room for a key's name.
    pub(crate) fn expire_due(
        &mut self,
        index: usize,
        most: usize,
        name: &mut Vec<u8>,
    ) -> Result<u64, Conflict> {
        let (mut left, now) = (most, self.now());
        loop {
            let stripe = self.locks.get_mut(index).expect("the caller holds it");
            let Some((time, db, partition)) = stripe.databases.soonest() else {
                return Ok(u64::MAX);
            };
            if left == 0 || !now.has_reached(time) {
                return Ok(time);
            }
            left -= 1;
            if let Due::Entry(place) = partition.next_due(now.horizon()) {
                partition.table().at(place).key().clone_into(name);
                self.select(db);
                self.try_lock_streams(name)?;
                if let Some(delay) = self.delay_of_expiry(name) {
                    let databases = &mut self.locks.get_mut(index).expect("it is held").databases;
                    databases.soonest().expect("it has the key").2.postpone_first(now.0 + delay);
                    continue;
                }
                let members = self.key_mut_as_it_is(self.key(name), Some(place)).expire_some();
                left = left.saturating_sub(members / MEMBERS_PER_KEY);
            }
        }
    }

    /// For how long the timer must leave a due key alone, if it must.
    #[inline]
    fn delay_of_expiry(&self, name: &[u8]) -> Option<u64> {
        if self.state.slot_states.freezes(name) {
            return Some(FROZEN_MILLIS);
        }
        self.state.rules.as_ref().and_then(|_| self.delay_for_rules(name))
    }

    /// The write guard for a key of a held stripe, which has not expired anything. `place` is where
    /// the key is, if that is known.
    #[inline]
    pub(super) fn key_mut_as_it_is<'a>(
        &'a mut self,
        key: Key<'a>,
        place: Option<Place>,
    ) -> KeyMut<'a, O> {
        let stripe = self.locks.get_mut(key.hash.stripe()).expect("the caller holds its stripe");
        let partition = stripe.databases.get_or_create(self.state.db(), key.hash);
        let place = place.or_else(|| partition.table().find(key));
        let (state, observed) = (&mut self.state, &mut stripe.observed);
        KeyMut { partition, state, observed, key, place, is_for_members: false }
    }

    /// Removes a key of a held stripe and logs that, with no keyspace event, even if it is due.
    pub(crate) fn purge(&mut self, key: Key) {
        let mut guard = self.key_mut_as_it_is(key, None);
        if guard.exists() {
            guard.remove_quietly();
            guard.state.log(|log| _ = log.deletion(key.name, true));
            guard.mark_changed_by_server();
        }
    }
}

impl<'a, O: Observer> KeyMut<'a, O> {
    #[inline]
    pub(super) fn expire_what_is_due(&mut self, shadow: &'a mut Shadow, named: Option<Named>) {
        let due = self.entry().and_then(Entry::next_deadline);
        if due.is_some_and(|due| self.state.now.has_reached(due)) {
            self.expire_or_hide(shadow, named);
        }
    }

    #[inline(never)]
    fn expire_or_hide(&mut self, shadow: &'a mut Shadow, named: Option<Named>) {
        let Some(place) = self.place else { return };
        if self.deadline().is_some_and(|deadline| self.state.now.has_reached(deadline)) {
            return if self.must_keep() {
                self.turn_to_shadow(shadow, None)
            } else {
                self.expire()
            };
        }
        match self.partition.table().at(place).value_type() {
            Type::Hash => self.expire_or_hide_members::<Hash>(shadow, named),
            Type::Set => self.expire_or_hide_members::<Set>(shadow, named),
            Type::SortedSet => self.expire_or_hide_members::<SortedSet>(shadow, named),
            Type::Module => self.expire_parts_of_module(place),
            Type::String | Type::List | Type::Stream | Type::Array => {}
        }
    }

    /// Whether the running command may only hide what is due. A reader does not hold the stream that
    /// is to have the event, so it leaves the removal to the timer.
    pub(super) fn must_keep(&self) -> bool {
        let (state, name) = (&self.state, self.key.name);
        !state.writes
            && (state.keeps_expired || state.feeds_a_rule(name) || state.slot_states.freezes(name))
    }

    /// Turns the guard to the shadow, where the key is as it would be after expiry: gone, or a
    /// collection with the members that are left.
    pub(super) fn turn_to_shadow(&mut self, shadow: &'a mut Shadow, left: Option<Entry>) {
        // The shadow is no part of any database.
        let (shadow, uncounted) = (shadow.get_or_insert_default(), &mut Tally::default());
        if let Some(earlier) = shadow.table().find(self.key) {
            shadow.remove(earlier, uncounted);
        }
        let (key, deadline) = (self.key, self.deadline());
        self.place = left.map(|entry| shadow.insert(key, entry, deadline, uncounted));
        self.partition = shadow;
        self.state.is_hiding = true;
        self.state.is_dirty = true;
    }

    /// Has a module's value drop its due parts.
    fn expire_parts_of_module(&mut self, place: Place) {
        let Some(value) = self.entry().and_then(Entry::stored::<BoxedValue>) else { return };
        let (before, now) = (Measure::of(value), self.state.now.horizon());
        self.preserve(place);
        let value = self.partition.object_mut::<BoxedValue>(place).expect("it was just read");
        value.get_mut().remove_due(now);
        assert!(value.get().next_deadline().is_none_or(|next| next > now), "the timer would spin");
        self.partition.settle::<BoxedValue>(place, before, &mut self.state.tally);
        self.mark_changed_by_server();
    }

    /// Deletes a key that is given a deadline in the past. `value` makes the value that came with
    /// the deadline, if one did.
    pub fn expire_at_once(&mut self, value: impl FnOnce() -> Option<Entry>) {
        let existed = self.discard().is_some();
        let new = self.state.feeds_a_rule(self.key.name).then(value).flatten();
        self.emit(KeyChange::PastDeadline { existed, new: new.as_ref() });
    }

    /// Does a bounded part of what is due for an entry, for the timer. Returns how many members it
    /// has removed one by one.
    fn expire_some(mut self) -> usize {
        let Some(place) = self.place else { return 0 };
        if self.deadline().is_some_and(|deadline| self.state.now.has_reached(deadline)) {
            self.expire();
            return 0;
        }
        match self.partition.table().at(place).value_type() {
            Type::Hash => return self.expire_some_members::<Hash>(),
            Type::Set => return self.expire_some_members::<Set>(),
            Type::SortedSet => return self.expire_some_members::<SortedSet>(),
            Type::Module => self.expire_parts_of_module(place),
            Type::String | Type::List | Type::Stream | Type::Array => {}
        }
        0
    }

    #[inline(never)]
    fn expire(&mut self) {
        let deadline = Duration::from_millis(self.deadline().unwrap_or(u64::MAX));
        self.state.counters.note_lateness(unix_time().saturating_sub(deadline));
        self.remove_as(Event::EXPIRED, self.state.config.lazyfree_lazy_expire);
        self.state.counters.add(Stat::ExpiredKeys, 1);
    }

    /// Evicts the key, if it still qualifies, and returns the bytes that it had.
    pub(crate) fn evict(mut self) -> usize {
        let victim = self.entry().filter(|entry| self.state.may_evict(self.state.db(), entry));
        let Some(bytes) = victim.map(Entry::bytes) else { return 0 };
        self.remove_as(Event::EVICTED, self.state.config.lazyfree_lazy_eviction);
        self.state.counters.add(Stat::EvictedKeys, 1);
        bytes
    }

    pub(super) fn remove_as(&mut self, event: Event, lazily: bool) {
        self.remove_quietly();
        self.state.log(|log| _ = log.deletion(self.key.name, lazily));
        self.mark_changed_by_server();
        self.notify(event);
    }
}
