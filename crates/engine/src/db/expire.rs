//! Removing keys and fields whose deadlines have come, for a lookup or for the timer.

use std::iter;

use store::{Due, Entry, Hash, Key, Place};

use super::scope::{Event, Scope};
use super::slot::Slot;
use super::{Db, Stripe};
use crate::stats::Stat;

/// The most fields that the timer removes from one hash at a time.
const FIELDS_PER_STEP: usize = 64;

impl Db {
    /// Expires up to `most` of a held stripe's keys, and returns when the next may be due.
    /// `name` is room for a key's name.
    pub(crate) fn expire_due(&mut self, stripe: usize, most: usize, name: &mut Vec<u8>) -> u64 {
        let Some(stripe) = self.locks.get_mut(stripe) else { return 0 };
        let mut left = most;
        loop {
            let (time, db) = stripe.databases.earliest_deadline().unwrap_or((u64::MAX, 0));
            if left == 0 || !self.scope.now.has_reached(time) {
                return time;
            }
            (left, self.scope.db) = (left - 1, db);
            let shard = stripe.databases.get_or_create(db);
            if let Due::Entry(place) = shard.next_due(self.scope.now.0) {
                shard.table().at(place).key().clone_into(name);
                Slot::expire_some(stripe, &mut self.scope, Key::new(name), place);
            }
        }
    }
}

impl<'a> Slot<'a> {
    #[inline]
    pub(super) fn expire_what_is_due(&mut self) {
        let (now, due) = (self.scope.now, self.entry().and_then(Entry::next_deadline));
        if due.is_some_and(|due| now.has_reached(due)) {
            let key_is_due = self.deadline().is_some_and(|deadline| now.has_reached(deadline));
            if key_is_due { self.expire() } else { self.expire_fields(usize::MAX) }
        }
    }

    /// Removes a hash's due fields, up to `most`, and the key if none is left.
    #[inline(never)]
    fn expire_fields(&mut self, most: usize) {
        let (Some(place), now) = (self.place, self.scope.now.0) else { return };
        self.preserve(place);
        let Some(hash) = self.shard.object_mut::<Hash>(place) else { return };
        let bytes_before = hash.heap_bytes();
        let expired: Vec<_> = iter::from_fn(|| hash.pop_due(now)).take(most).collect();
        let emptied = hash.is_empty();
        self.shard.settle::<Hash>(place, bytes_before);
        let (key, fields) = (self.key.name, expired.iter().map(|(field, _)| field));
        self.scope.log(|log| _ = log.word("HDEL").word(key).words(fields));
        self.scope.counters.add(Stat::ExpiredFields, expired.len());
        self.tell_interested();
        self.notify(Event::hash("hexpired"));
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
        self.remove_quietly();
        self.scope.log(|log| _ = log.word("DEL").word(self.key.name));
        self.scope.counters.add(Stat::ExpiredKeys, 1);
        self.tell_interested();
        self.notify(Event::EXPIRED);
    }
}
