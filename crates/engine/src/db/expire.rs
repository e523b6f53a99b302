//! Removing keys and fields that no command has asked to remove: by expiry and by eviction.

use std::time::Duration;

use store::{Conflict, Due, Entry, Hash, Key, Measure, Place};

use super::scope::{Event, Scope};
use super::slot::Slot;
use super::{Db, Shadow, Stripe};
use crate::clock::unix_time;
use crate::rules::Rules;
use crate::stats::Stat;

/// The most due fields that the timer, or a command that can do without, removes from a hash at once.
const FIELDS_PER_STEP: usize = 64;

type Field = (Vec<u8>, Vec<u8>);

impl Db {
    /// Undoes what the step has done to hide due keys and fields.
    #[cold]
    pub(crate) fn stop_hiding(&mut self) {
        self.scope.is_hiding = false;
        self.locks.for_each_mut(|stripe| stripe.shadow = None);
        for (db, name) in std::mem::take(&mut self.scope.hiding_hashes) {
            let key = self.key(&name);
            let stripe = self.locks.get_mut(key.hash.stripe());
            if let Some(shard) = stripe.and_then(|stripe| stripe.databases.get_mut(db))
                && let Some(place) = shard.table().find(key)
                && let Some(hash) = shard.object_mut::<Hash>(place)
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
        let mut left = most;
        while let Some(stripe) = self.locks.get_mut(index) {
            let (time, db) = stripe.databases.earliest_deadline().unwrap_or((u64::MAX, 0));
            if left == 0 || !self.scope.now.has_reached(time) {
                return Ok(time);
            }
            (left, self.scope.db) = (left - 1, db);
            let shard = stripe.databases.get_or_create(db);
            if let Due::Entry(place) = shard.next_due(self.scope.now.horizon()) {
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
    /// `named` has all the fields that the command may touch, if it touches no others.
    #[inline]
    pub(super) fn expire_what_is_due(&mut self, shadow: &'a mut Shadow, named: Option<&[&[u8]]>) {
        let due = self.entry().and_then(Entry::next_deadline);
        if due.is_some_and(|due| self.scope.now.has_reached(due)) {
            self.expire_or_hide(shadow, named);
        }
    }

    #[inline(never)]
    fn expire_or_hide(&mut self, shadow: &'a mut Shadow, named: Option<&[&[u8]]>) {
        let now = self.scope.now;
        // A reader does not hold the stream that is to have the event, so the timer does it.
        let must_keep = !self.scope.writes
            && (self.scope.keeps_expired || self.scope.feeds_a_rule(self.key.name));
        if self.deadline().is_some_and(|deadline| now.has_reached(deadline)) {
            return if must_keep { self.turn_to_shadow(shadow, None) } else { self.expire() };
        }
        let Some(place) = self.place else { return };
        let Some(hash) = self.shard.object_mut::<Hash>(place) else { return };
        let was_hiding = hash.hides_fields();
        hash.show_all();
        let due = hash.count_due(now.horizon());
        let (are_all_due, is_large) = (due == hash.len(), hash.is_large());
        let are_many = is_large && due > FIELDS_PER_STEP;
        if self.scope.writes || !(must_keep || are_many) {
            match named {
                Some(names) if are_many && !are_all_due => self.expire_named_fields(place, names),
                _ => self.expire_fields(usize::MAX),
            }
        } else if are_all_due {
            self.turn_to_shadow(shadow, None);
        } else if is_large {
            hash.hide_due(now.horizon());
            if !was_hiding {
                self.scope.hiding_hashes.push((self.scope.db, self.key.name.into()));
            }
            self.scope.is_hiding = true;
            self.scope.is_dirty = true;
        } else {
            let mut live = hash.share();
            live.take_due(now.horizon(), usize::MAX);
            self.turn_to_shadow(shadow, Some(live));
        }
    }

    /// Turns the slot to the shadow, where the key is as it would be after expiry: gone, or a
    /// hash with the fields that are left.
    fn turn_to_shadow(&mut self, shadow: &'a mut Shadow, left: Option<Hash>) {
        let shadow = shadow.get_or_insert_default();
        if let Some(earlier) = shadow.table().find(self.key) {
            shadow.remove(earlier);
        }
        let deadline = self.deadline();
        self.place =
            left.map(|hash| shadow.insert(self.key, Entry::with_object(self.key, hash), deadline));
        self.shard = shadow;
        self.scope.is_hiding = true;
        self.scope.is_dirty = true;
    }

    /// Removes a hash's due fields, up to `most`, and the key if none is left.
    #[inline(never)]
    fn expire_fields(&mut self, most: usize) {
        let (Some(place), now) = (self.place, self.scope.now.horizon()) else { return };
        let hash =
            self.entry().and_then(Entry::get::<Hash>).filter(|it| it.len() > FIELDS_PER_STEP);
        let all_due =
            hash.map(Hash::len).filter(|&len| Some(len) == hash.map(|it| it.count_due(now)));
        match all_due {
            // Unless a rule wants each field, the hash goes as a whole and is freed elsewhere.
            Some(count) if !self.scope.feeds_a_rule(self.key.name) => {
                self.scope.publish(Event::hash("hexpired"), self.key.name);
                self.remove_as(Event::DEL, true);
                self.scope.counters.add(Stat::ExpiredFields, count);
            }
            _ => self.remove_fields(place, |hash| hash.take_due(now, most)),
        }
    }

    fn expire_named_fields(&mut self, place: Place, names: &[&[u8]]) {
        let now = self.scope.now.horizon();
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
        let Some(hash) = self.shard.object_mut::<Hash>(place) else { return };
        let before = Measure::of(hash);
        let expired = take(hash);
        let is_emptied = hash.is_empty();
        self.shard.settle::<Hash>(place, before);
        if expired.is_empty() {
            return;
        }
        let (key, fields) = (self.key.name, expired.iter().map(|(name, _)| name));
        self.scope.log(|log| _ = log.word("HDEL").word(key).words(fields));
        self.scope.counters.add(Stat::ExpiredFields, expired.len());
        self.tell_interested(None);
        self.scope.note_expired_fields(key, &expired);
        self.scope.publish(Event::hash("hexpired"), key);
        if is_emptied {
            self.remove_quietly();
            self.notify(Event::DEL);
        }
    }

    /// Deletes a key that is given a deadline in the past. `value` makes the value that came with
    /// the deadline, if one did. Pub/sub hears `del`, as in Redis, and rules hear `expired`.
    pub fn expire_at_once(&mut self, value: impl FnOnce() -> Option<Entry>) {
        let existed = self.discard().is_some();
        if self.scope.feeds_a_rule(self.key.name) {
            self.scope.note_past_deadline(self.key.name, value().as_ref(), existed);
        }
        if existed {
            self.scope.publish(Event::DEL, self.key.name);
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
        self.remove_as(Event::EXPIRED, self.scope.config.lazyfree_lazy_expire);
        self.scope.counters.add(Stat::ExpiredKeys, 1);
    }

    /// Evicts the key, if it still qualifies, and returns the bytes that it had.
    pub(crate) fn evict(mut self) -> usize {
        let no_rules = Rules::default();
        let rules = self.scope.rules.as_deref().unwrap_or(&no_rules);
        let victim = self.entry().filter(|entry| self.scope.may_evict(rules, self.scope.db, entry));
        let Some(bytes) = victim.map(Entry::bytes) else { return 0 };
        self.remove_as(Event::EVICTED, self.scope.config.lazyfree_lazy_eviction);
        self.scope.counters.add(Stat::EvictedKeys, 1);
        bytes
    }

    fn remove_as(&mut self, event: Event, lazily: bool) {
        self.remove_quietly();
        self.scope.log(|log| _ = log.deletion(self.key.name, lazily));
        self.tell_interested(None);
        self.notify(event);
    }
}
