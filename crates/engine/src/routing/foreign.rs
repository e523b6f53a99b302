//! The keys that a node has in slots that are not its own.

use std::collections::BTreeSet;

use store::{Cursor, SLOTS, STRIPES, slot_of};

use super::Route;
use crate::context::Context;
use crate::stats::Stat;

/// About how many keys are looked at under one hold of a stripe.
const KEYS_PER_HOLD: usize = 256;

/// The stripes of the slots that `picks` picks.
fn stripes_of(picks: &impl Fn(u16) -> bool) -> impl Iterator<Item = usize> {
    (0..STRIPES).filter(|&stripe| (stripe..SLOTS).step_by(STRIPES).any(|slot| picks(slot as u16)))
}

impl Context {
    /// Those among the picked slots that have keys. The caller holds nothing.
    pub fn slots_with_keys(&mut self, picks: impl Fn(u16) -> bool) -> BTreeSet<u16> {
        let mut found = BTreeSet::new();
        for stripe in stripes_of(&picks) {
            let mut next = Some(Cursor::default());
            while let Some(cursor) = next {
                next = self.with_stripe(stripe, |ctx| {
                    ctx.scan_slice(stripe, cursor, |name| _ = found.insert(slot_of(name)))
                });
            }
        }
        found.retain(|&slot| picks(slot));
        found
    }

    /// Deletes the keys of the picked slots. The caller is alone with the keyspace.
    pub fn delete_keys_of_slots(&mut self, picks: impl Fn(u16) -> bool) {
        for stripe in stripes_of(&picks) {
            let mut next = Some(Cursor::default());
            while let Some(cursor) = next {
                next = self.delete_slice(stripe, cursor, &picks);
            }
        }
    }

    /// Deletes the keys of the picked slots a few at a time, while commands go on. Returns false if
    /// it has had to stop: for a pause, or because one of the slots is no longer another shard's.
    /// The caller holds nothing.
    pub fn delete_foreign_keys(&mut self, picks: impl Fn(u16) -> bool) -> bool {
        for stripe in stripes_of(&picks) {
            let slots = (stripe..SLOTS).step_by(STRIPES).map(|slot| slot as u16);
            let slots: Vec<_> = slots.filter(|&slot| picks(slot)).collect();
            let mut next = Some(Cursor::default());
            while let Some(cursor) = next {
                let outcome = self.with_stripe(stripe, |ctx| {
                    ctx.refresh_config();
                    ctx.may_delete_keys_of(&slots).then(|| ctx.delete_slice(stripe, cursor, &picks))
                });
                let Some(rest) = outcome else { return false };
                next = rest;
            }
        }
        true
    }

    /// Routes and roles change only with every stripe held, so the answer lasts while one is.
    fn may_delete_keys_of(&mut self, slots: &[u16]) -> bool {
        let is_foreign = |&slot: &u16| {
            self.routing.as_ref().is_some_and(|it| matches!(it.of(slot), Route::Elsewhere(_)))
        };
        slots.iter().all(is_foreign)
            && self.restrictions.replica.is_none()
            && !self.restrictions.is_paused()
            && self.refresh_mode()
    }

    /// Replicas, the log and caching clients hear of each key. There is no keyspace event, as the
    /// key may live on in its slot's new shard.
    fn delete_slice(
        &mut self,
        stripe: usize,
        cursor: Cursor,
        picks: &impl Fn(u16) -> bool,
    ) -> Option<Cursor> {
        let mut names = Vec::new();
        let next = self.scan_slice(stripe, cursor, |name| {
            if picks(slot_of(name)) {
                names.push(name.to_vec());
            }
        });
        names.iter().for_each(|name| self.db.purge(self.db.key(name)));
        self.counters().add(Stat::Changes, names.len());
        // A step of its own keeps a large slot from becoming one huge transaction in the log.
        self.settle();
        next
    }

    /// Visits the names of some keys of a held stripe, and returns where to go on.
    fn scan_slice(
        &self,
        stripe: usize,
        mut cursor: Cursor,
        mut visit: impl FnMut(&[u8]),
    ) -> Option<Cursor> {
        let (table, mut seen) = (self.db.shard(stripe)?.table(), 0);
        while seen < KEYS_PER_HOLD {
            cursor = table.scan(cursor, |entry| {
                seen += 1;
                visit(entry.key());
            });
            if cursor == Cursor::default() {
                return None;
            }
        }
        Some(cursor)
    }
}
