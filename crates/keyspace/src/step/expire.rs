//! Removing keys and fields that no command has asked to remove: by expiry and by eviction.

use std::time::Duration;

use stats::Stat;
use store::{BoxedValue, Conflict, Due, Entry, Hash, Key, Measure, Place, Tally};

use super::Step;
use super::changes::{Field, KeyChange, Observer};
use super::key_mut::KeyMut;
use crate::clock::unix_time;
use crate::event::Event;
use crate::shared::Shadow;

/// The most due fields that the timer, or a command that can do without, removes from a hash at once.
const FIELDS_PER_STEP: usize = 64;

impl<O: Observer> Step<O> {
    /// Undoes what the step has done to hide due keys and fields.
    #[cold]
    pub(super) fn stop_hiding(&mut self) {
        if !std::mem::take(&mut self.state.is_hiding) {
            return;
        }
        self.locks.for_each_mut(|_, stripe| stripe.shadow = None);
        for (db, name) in std::mem::take(&mut self.state.hiding_hashes) {
            let key = self.key(&name);
            let stripe = self.locks.get_mut(key.hash.stripe()).expect("it hid the hash under this");
            let partition = stripe.databases.get_or_create(db, key.hash);
            if let Some(place) = partition.table().find(key)
                && let Some(hash) = partition.object_mut::<Hash>(place)
            {
                hash.show_all();
            }
        }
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
                self.key_mut_as_it_is(self.key(name), Some(place)).expire_some();
            }
        }
    }

    /// The write guard for a key of a held stripe, which has not expired anything. `place` is where
    /// the key is, if that is known.
    #[inline]
    fn key_mut_as_it_is<'a>(&'a mut self, key: Key<'a>, place: Option<Place>) -> KeyMut<'a, O> {
        let stripe = self.locks.get_mut(key.hash.stripe()).expect("the caller holds its stripe");
        let partition = stripe.databases.get_or_create(self.state.db(), key.hash);
        let place = place.or_else(|| partition.table().find(key));
        KeyMut { partition, state: &mut self.state, observed: &mut stripe.observed, key, place }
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
    /// `named` has all the fields that the command may touch, if it touches no others.
    #[inline]
    pub(super) fn expire_what_is_due(&mut self, shadow: &'a mut Shadow, named: Option<&[&[u8]]>) {
        let due = self.entry().and_then(Entry::next_deadline);
        if due.is_some_and(|due| self.state.now.has_reached(due)) {
            self.expire_or_hide(shadow, named);
        }
    }

    #[inline(never)]
    fn expire_or_hide(&mut self, shadow: &'a mut Shadow, named: Option<&[&[u8]]>) {
        let now = self.state.now;
        // A reader does not hold the stream that is to have the event, so the timer does it.
        let must_keep = !self.state.writes
            && (self.state.keeps_expired || self.state.feeds_a_rule(self.key.name));
        if self.deadline().is_some_and(|deadline| now.has_reached(deadline)) {
            return if must_keep { self.turn_to_shadow(shadow, None) } else { self.expire() };
        }
        let Some(place) = self.place.filter(|&place| !self.expire_parts_of_module(place)) else {
            return;
        };
        let Some(hash) = self.partition.object_mut::<Hash>(place) else { return };
        let was_hiding = hash.hides_fields();
        hash.show_all();
        let due = hash.count_due(now.horizon());
        let (are_all_due, is_large) = (due == hash.len(), hash.is_large());
        let are_many = is_large && due > FIELDS_PER_STEP;
        if self.state.writes || !(must_keep || are_many) {
            match named {
                Some(names) if are_many && !are_all_due => self.expire_named_fields(place, names),
                _ => self.expire_fields(usize::MAX),
            }
        } else if are_all_due {
            self.turn_to_shadow(shadow, None);
        } else if is_large {
            hash.hide_due(now.horizon());
            if !was_hiding {
                self.state.hiding_hashes.push((self.state.db(), self.key.name.into()));
            }
            self.state.is_hiding = true;
            self.state.is_dirty = true;
        } else {
            let mut live = hash.share();
            live.take_due(now.horizon(), usize::MAX);
            self.turn_to_shadow(shadow, Some(live));
        }
    }

    /// Turns the guard to the shadow, where the key is as it would be after expiry: gone, or a
    /// hash with the fields that are left.
    fn turn_to_shadow(&mut self, shadow: &'a mut Shadow, left: Option<Hash>) {
        // The shadow is no part of any database.
        let (shadow, uncounted) = (shadow.get_or_insert_default(), &mut Tally::default());
        if let Some(earlier) = shadow.table().find(self.key) {
            shadow.remove(earlier, uncounted);
        }
        let (key, deadline) = (self.key, self.deadline());
        self.place =
            left.map(|hash| shadow.insert(key, Entry::with_object(key, hash), deadline, uncounted));
        self.partition = shadow;
        self.state.is_hiding = true;
        self.state.is_dirty = true;
    }

    /// Has a module's value drop its due parts. Says whether the key holds such a value.
    fn expire_parts_of_module(&mut self, place: Place) -> bool {
        let Some(value) = self.entry().and_then(Entry::stored::<BoxedValue>) else { return false };
        let (before, now) = (Measure::of(value), self.state.now.horizon());
        self.preserve(place);
        let value = self.partition.object_mut::<BoxedValue>(place).expect("it was just read");
        value.get_mut().remove_due(now);
        assert!(value.get().next_deadline().is_none_or(|next| next > now), "the timer would spin");
        self.partition.settle::<BoxedValue>(place, before, &mut self.state.tally);
        self.mark_changed_by_server();
        true
    }

    /// Removes a hash's due fields, up to `most`, and the key if none is left.
    #[inline(never)]
    fn expire_fields(&mut self, most: usize) {
        let (Some(place), now) = (self.place, self.state.now.horizon()) else { return };
        let hash =
            self.entry().and_then(Entry::get::<Hash>).filter(|it| it.len() > FIELDS_PER_STEP);
        let all_due =
            hash.map(Hash::len).filter(|&len| Some(len) == hash.map(|it| it.count_due(now)));
        match all_due {
            // Unless a rule wants each field, the hash goes as a whole and is freed elsewhere.
            Some(count) if !self.state.feeds_a_rule(self.key.name) => {
                self.emit(KeyChange::FieldsExpired(&[]));
                self.remove_as(Event::DEL, true);
                self.state.counters.add(Stat::ExpiredFields, count);
            }
            _ => self.remove_fields(place, |hash| hash.take_due(now, most)),
        }
    }

    fn expire_named_fields(&mut self, place: Place, names: &[&[u8]]) {
        let now = self.state.now.horizon();
        self.remove_fields(place, |hash| {
            let take_if_due = |name: &&[u8]| {
                let value = hash.field(name).filter(|field| field.is_due(now))?.value.to_vec();
                hash.remove(name);
                Some((name.to_vec(), value))
            };
            names.iter().filter_map(take_if_due).collect()
        });
    }

    /// Expires the fields that `take` removes and gives.
    fn remove_fields(&mut self, place: Place, take: impl FnOnce(&mut Hash) -> Vec<Field>) {
        self.preserve(place);
        let Some(hash) = self.partition.object_mut::<Hash>(place) else { return };
        let before = Measure::of(hash);
        let expired = take(hash);
        let is_emptied = hash.is_empty();
        self.partition.settle::<Hash>(place, before, &mut self.state.tally);
        self.state.is_dirty = true;
        if expired.is_empty() {
            return;
        }
        let (key, fields) = (self.key.name, expired.iter().map(|(name, _)| name));
        self.state.log(|log| _ = log.word("HDEL").word(key).words(fields));
        self.state.counters.add(Stat::ExpiredFields, expired.len());
        self.mark_changed_by_server();
        self.emit(KeyChange::FieldsExpired(&expired));
        if is_emptied {
            self.remove_quietly();
            self.notify(Event::DEL);
        }
    }

    /// Deletes a key that is given a deadline in the past. `value` makes the value that came with
    /// the deadline, if one did.
    pub fn expire_at_once(&mut self, value: impl FnOnce() -> Option<Entry>) {
        let existed = self.discard().is_some();
        let new = self.state.feeds_a_rule(self.key.name).then(value).flatten();
        self.emit(KeyChange::PastDeadline { existed, new: new.as_ref() });
    }

    /// Does a bounded part of what is due for an entry, for the timer.
    fn expire_some(mut self) {
        if self.deadline().is_some_and(|deadline| self.state.now.has_reached(deadline)) {
            self.expire();
        } else if self.place.is_some_and(|place| !self.expire_parts_of_module(place)) {
            self.expire_fields(FIELDS_PER_STEP);
        }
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

    fn remove_as(&mut self, event: Event, lazily: bool) {
        self.remove_quietly();
        self.state.log(|log| _ = log.deletion(self.key.name, lazily));
        self.mark_changed_by_server();
        self.notify(event);
    }
}
