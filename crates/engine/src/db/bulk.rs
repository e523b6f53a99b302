//! Changes and counts that span whole databases. They need every stripe held.

use std::collections::BTreeMap;

use store::{Class, Locks, STRIPES, Shard};

use super::{Db, Stripe};

/// The totals of one database.
#[derive(Default)]
pub(crate) struct Census {
    pub(crate) keys: usize,
    pub(crate) expiring: usize,
    /// In seconds.
    pub(crate) deadline_sum: u128,
    pub(crate) entry_bytes: usize,
    pub(crate) overhead_bytes: usize,
    /// The part of the overhead that keeps deadlines in order.
    pub(crate) deadline_bytes: usize,
}

impl Db {
    /// The databases that hold keys.
    pub(crate) fn census(&self) -> BTreeMap<u32, Census> {
        let mut databases = BTreeMap::<u32, Census>::new();
        for (db, shard) in self.locks.iter().flat_map(|stripe| stripe.databases.iter()) {
            let (census, (expiring, deadline_sum)) =
                (databases.entry(db).or_default(), shard.expiring());
            census.keys += shard.table().len();
            census.expiring += expiring;
            census.deadline_sum += u128::from(deadline_sum);
            census.entry_bytes += shard.entry_bytes();
            census.overhead_bytes += shard.overhead_bytes();
            census.deadline_bytes += shard.overhead_bytes() - shard.table().heap_bytes();
        }
        databases
    }

    pub fn key_count(&self) -> usize {
        (0..STRIPES).filter_map(|stripe| self.shard(stripe)).map(|it| it.table().len()).sum()
    }

    /// How many values there are of each type and order of size, by database.
    pub(crate) fn sizes(&self) -> BTreeMap<(u32, Class), u64> {
        let mut counts = BTreeMap::new();
        for (db, shard) in self.locks.iter().flat_map(|stripe| stripe.databases.iter()) {
            for &(class, count) in shard.sizes() {
                *counts.entry((db, class)).or_default() += u64::from(count);
            }
        }
        counts
    }

    /// Empties one database, or all.
    pub fn flush(&mut self, only: Option<u32>) {
        let databases = only.map_or_else(|| self.census().into_keys().collect(), |db| vec![db]);
        let mut garbage = Vec::new();
        self.invalidate_everything();
        self.scope.is_dirty = true;
        for db in databases {
            self.tell_interested_in(db, db);
            for stripe in 0..STRIPES {
                let shard = self.locks.get_mut(stripe).map(|stripe| stripe.databases.take(db));
                garbage.extend(shard.filter(|shard| !shard.table().is_empty()));
            }
        }
        // Even a flush of nothing is logged, for a replica that may hold something.
        self.scope.changes += garbage.iter().map(|shard| shard.table().len()).sum::<usize>().max(1);
        let (wanted, garbage): (Vec<_>, Vec<_>) =
            garbage.into_iter().partition(Shard::is_being_walked);
        self.scope.engine.saved.adopt(wanted);
        let bytes = garbage.iter().map(|shard| shard.entry_bytes() + shard.overhead_bytes()).sum();
        self.scope.engine.disposal.value(bytes, garbage);
    }

    /// Replaces every database with those of `staged`, whose stripes are held too.
    pub(crate) fn replace_with(&mut self, staged: &mut Locks<Stripe>) {
        self.flush(None);
        for index in 0..STRIPES {
            if let (Some(stripe), Some(new)) = (self.locks.get_mut(index), staged.get_mut(index)) {
                stripe.databases = std::mem::take(&mut new.databases);
                let earliest = stripe.databases.earliest_deadline();
                earliest.inspect(|&(time, _)| self.scope.engine.alarm.set(index, time));
            }
        }
        for (db, census) in self.census() {
            self.tell_interested_in(db, db);
            self.scope.changes += census.keys;
        }
    }

    pub(crate) fn swap(&mut self, a: u32, b: u32) {
        if a != b {
            // Both go by the numbers of databases.
            self.stop_hiding();
            self.scope.engine.spared_stripes.clear();
            self.invalidate_everything();
            self.tell_interested_in(a, b);
            self.tell_interested_in(b, a);
            for stripe in 0..STRIPES {
                if let Some(stripe) = self.locks.get_mut(stripe) {
                    stripe.databases.swap(a, b);
                }
            }
        }
        self.scope.changes += 1;
    }

    /// Tells those interested in keys of `db` that is about to be emptied or replaced by `other`.
    /// A key that is in neither does not change.
    fn tell_interested_in(&mut self, db: u32, other: u32) {
        let names = self.locks.iter().flat_map(|stripe| stripe.interest.iter());
        for name in names.map(|(name, _)| name.to_vec()).collect::<Vec<_>>() {
            let key = self.key(&name);
            let exists = |db: &mut Self| db.quiet_slot(key).is_ok_and(|slot| slot.exists());
            if self.within(db, exists) | self.within(other, exists) {
                self.within(db, |db| {
                    db.quiet_slot(key).map(|mut slot| slot.tell_interested(None)).ok()
                });
            }
        }
    }
}
