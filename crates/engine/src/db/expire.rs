//! Removing keys and fields that no command has asked to remove: by expiry and by eviction.

use std::iter;
use std::time::Duration;

use store::{Conflict, Due, Entry, Hash, Key, Measure, Place, Shard};

use super::scope::{Event, Scope};
use super::slot::Slot;
use super::{Db, Stripe};
use crate::clock::unix_time;
use crate::stats::Stat;

/// The most fields that the timer removes from one hash at a time.
const FIELDS_PER_STEP: usize = 64;

type Field = (Vec<u8>, Vec<u8>);

impl Db {
    #[cold]
    pub(crate) fn drop_shadows(&mut self) {
        self.scope.has_shadows = false;
        self.locks.for_each_mut(|stripe| stripe.shadow = None);
    }

    /// Expires up to `most` of a held stripe's keys, and returns when the next may be due. It stops
    /// at one whose event is for a stream that is held. `name` is room for a key's name.
    pub(crate) fn expire_due(
        &mut self,
        index: usize,
        most: usize,
        name: &mut Vec<u8>,
    ) -> Result<u64, Conflict> {
        let mut left = most;
        while let Some(stripe) = self.locks.get_mut(index) {
            let (time, db) = stripe.databases.earliest_deadline().unwrap_or((u64::MAX, 0));
            if left == 0 || !self.scope.now.has_reached(time) {
                return Ok(time);
            }
            (left, self.scope.db) = (left - 1, db);
            let shard = stripe.databases.get_or_create(db);
            if let Due::Entry(place) = shard.next_due(self.scope.now.0) {
                shard.table().at(place).key().clone_into(name);
                self.try_lock_streams(name)?;
                if let Some(stripe) = self.locks.get_mut(index) {
                    let key = self.scope.placement.key(name);
                    Slot::expire_some(stripe, &mut self.scope, key, place);
                }
            }
        }
        Ok(0)
    }
}

impl<'a> Slot<'a> {
    #[inline]
    pub(super) fn expire_what_is_due(&mut self, shadow: &'a mut Option<Box<Shard>>) {
        let (now, due) = (self.scope.now, self.entry().and_then(Entry::next_deadline));
        if due.is_some_and(|due| now.has_reached(due)) {
            let key_is_due = self.deadline().is_some_and(|deadline| now.has_reached(deadline));
            // A reader does not hold the stream that is to have the event, so the timer does it.
            let keeps = || self.scope.keeps_expired || self.scope.feeds_a_rule(self.key.name);
            match key_is_due {
                _ if !self.scope.writes && keeps() => {
                    self.hide(key_is_due, shadow.get_or_insert_default());
                }
                true => self.expire(),
                false => self.expire_fields(usize::MAX),
            }
        }
    }

    /// Turns the slot to `shadow`, with the key as it would be after expiry.
    #[inline(never)]
    fn hide(&mut self, key_is_due: bool, shadow: &'a mut Shard) {
        shadow.table().find(self.key).map(|earlier| shadow.remove(earlier));
        self.place = self.place.filter(|_| !key_is_due).and_then(|place| {
            let deadline = self.shard.table().at(place).deadline();
            let place = shadow.insert(self.key, self.shard.copy(place, self.key), deadline);
            if pop_due_fields(shadow, place, self.scope.now.0, usize::MAX).1 {
                shadow.remove(place);
                return None;
            }
            Some(place)
        });
        self.shard = shadow;
        (self.scope.has_shadows, self.scope.is_dirty) = (true, true);
    }

    /// Removes a hash's due fields, up to `most`, and the key if none is left.
    #[inline(never)]
    fn expire_fields(&mut self, most: usize) {
        let (Some(place), now) = (self.place, self.scope.now.0) else { return };
        self.preserve(place);
        let (expired, emptied) = pop_due_fields(self.shard, place, now, most);
        let (key, fields) = (self.key.name, expired.iter().map(|(name, _)| name));
        self.scope.log(|log| _ = log.word("HDEL").word(key).words(fields));
        self.scope.counters.add(Stat::ExpiredFields, expired.len());
        self.tell_interested(None);
        self.scope.note_expired_fields(key, &expired);
        self.scope.publish(Event::hash("hexpired"), key);
        if emptied {
            self.remove_quietly();
            self.notify(Event::DEL);
        }
    }

    /// Does a bounded part of what is due for an entry, for the timer.
    fn expire_some(stripe: &'a mut Stripe, scope: &'a mut Scope, key: Key<'a>, place: Place) {
        let shard = stripe.databases.get_or_create(scope.db);
        let mut slot =
            Self { shard, scope, interest: &mut stripe.interest, key, place: Some(place) };
        let key_is_due =
            slot.deadline().is_some_and(|deadline| slot.scope.now.has_reached(deadline));
        if key_is_due { slot.expire() } else { slot.expire_fields(FIELDS_PER_STEP) }
    }

    #[inline(never)]
    fn expire(&mut self) {
        let deadline = Duration::from_millis(self.deadline().unwrap_or(u64::MAX));
        self.scope.counters.note_lateness(unix_time().saturating_sub(deadline));
        self.remove_as(Stat::ExpiredKeys, Event::EXPIRED, self.scope.config.lazyfree_lazy_expire);
    }

    /// Evicts the key, if it still qualifies, and returns the bytes that it had.
    pub(crate) fn evict(mut self, only_volatile: bool) -> usize {
        let victim = self.entry().filter(|entry| !only_volatile || entry.deadline().is_some());
        let Some(bytes) = victim.map(Entry::bytes) else { return 0 };
        self.remove_as(Stat::EvictedKeys, Event::EVICTED, self.scope.config.lazyfree_lazy_eviction);
        bytes
    }

    fn remove_as(&mut self, stat: Stat, event: Event, lazily: bool) {
        self.remove_quietly();
        self.scope.log(|log| _ = log.deletion(self.key.name, lazily));
        self.scope.counters.add(stat, 1);
        self.tell_interested(None);
        self.notify(event);
    }
}

/// Takes up to `most` due fields out of a hash. Returns their names and values, and whether none is left.
fn pop_due_fields(shard: &mut Shard, place: Place, now: u64, most: usize) -> (Vec<Field>, bool) {
    let Some(hash) = shard.object_mut::<Hash>(place) else { return (Vec::new(), false) };
    let before = Measure::of(hash);
    let due = iter::from_fn(|| hash.pop_due(now)).take(most).collect();
    let emptied = hash.is_empty();
    shard.settle::<Hash>(place, before);
    (due, emptied)
}
