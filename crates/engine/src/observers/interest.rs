//! Who watches, is blocked on, or has cached the keys of one stripe.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use keyspace::Circumstances;
use stats::Gauge;

use super::tracking::Readers;
use crate::clients::{ClientHandle, Waiter};

/// How many names have watchers, have waiters, and have waiters that need the key to exist.
pub struct InterestTotals([Gauge; 3]);

impl InterestTotals {
    pub(super) fn new(workers: usize) -> Self {
        Self(std::array::from_fn(|_| Gauge::new(workers)))
    }

    pub fn watched_keys(&self) -> usize {
        self.0[0].get()
    }

    pub fn blocking_keys(&self) -> usize {
        self.0[1].get()
    }

    pub fn blocking_keys_on_nokey(&self) -> usize {
        self.0[2].get()
    }
}

/// The interest in one name, in any database.
#[derive(Default)]
pub(crate) struct KeyInterest {
    /// By database and client id.
    pub(crate) watchers: BTreeMap<(u32, u64), Arc<ClientHandle>>,
    /// By database and ticket.
    waiters: BTreeMap<(u32, u64), Arc<Waiter>>,
    /// How many waiters want to hear that the key is gone.
    pub(crate) needing_key: usize,
}

impl KeyInterest {
    pub(crate) fn enqueue(&mut self, waiter: &Arc<Waiter>) {
        if self.waiters.insert((waiter.db, waiter.ticket), Arc::clone(waiter)).is_none() {
            self.needing_key += usize::from(waiter.on.needs_key);
        }
    }

    pub(crate) fn dequeue(&mut self, waiter: &Waiter) {
        // It may have left this queue when it was served, and another may have its ticket by now.
        let place = (waiter.db, waiter.ticket);
        if self.waiters.get(&place).is_some_and(|queued| std::ptr::eq(&**queued, waiter)) {
            self.waiters.remove(&place);
            self.needing_key -= usize::from(waiter.on.needs_key);
        }
    }

    /// The first waiter in a database from this ticket on.
    pub(crate) fn waiter(&self, db: u32, ticket: u64) -> Option<&Arc<Waiter>> {
        self.waiters.range((db, ticket)..=(db, u64::MAX)).next().map(|(_, waiter)| waiter)
    }

    /// The least ticket that comes after all waiters in a database.
    pub(crate) fn next_ticket(&self, db: u32) -> u64 {
        let last = self.waiters.range((db, 0)..=(db, u64::MAX)).next_back();
        last.map_or(0, |((_, ticket), _)| ticket + 1)
    }

    /// Which of the [`InterestTotals`] it counts in.
    fn counts_in(&self) -> [bool; 3] {
        [!self.watchers.is_empty(), !self.waiters.is_empty(), self.needing_key > 0]
    }
}

#[derive(Default)]
struct Parties {
    by_name: HashMap<Box<[u8]>, KeyInterest>,
    readers: Readers,
}

/// What the observers keep under a stripe's lock. It is one word, and empty in nearly every stripe.
#[derive(Default)]
pub struct Interest(Option<Box<Parties>>);

impl Interest {
    /// About what it takes for one client to watch, or to be blocked on, `count` keys whose names
    /// have `name_bytes` in all. Each has a place in the table, and a node of a tree of clients.
    pub(crate) fn bytes_for(count: usize, name_bytes: usize) -> usize {
        const TREE_NODE: usize = 320;
        count * (size_of::<(Box<[u8]>, KeyInterest)>() + TREE_NODE) + name_bytes
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn get(&self, key: &[u8]) -> Option<&KeyInterest> {
        self.0.as_ref()?.by_name.get(key)
    }

    /// The keys that have watchers or waiters, with their databases.
    pub(super) fn keys(&self) -> impl Iterator<Item = (u32, Box<[u8]>)> {
        self.0.iter().flat_map(|parties| &parties.by_name).flat_map(|(name, interest)| {
            let places = interest.watchers.keys().chain(interest.waiters.keys());
            let databases: BTreeSet<_> = places.map(|&(db, _)| db).collect();
            databases.into_iter().map(|db| (db, name.clone()))
        })
    }

    fn with<T>(&mut self, change: impl FnOnce(&mut Parties) -> T) -> T {
        let result = change(self.0.get_or_insert_default());
        self.0.take_if(|parties| parties.by_name.is_empty() && parties.readers.is_empty());
        result
    }

    pub(super) fn update(
        &mut self,
        key: &[u8],
        totals: &InterestTotals,
        worker: usize,
        change: impl FnOnce(&mut KeyInterest),
    ) {
        self.with(|Parties { by_name, .. }| {
            let interest = by_name.entry(key.into()).or_default();
            let before = interest.counts_in();
            change(interest);
            let after = interest.counts_in();
            for index in (0..3).filter(|&index| before[index] != after[index]) {
                totals.0[index].add(worker, if after[index] { 1 } else { -1 });
            }
            if after == [false; 3] {
                by_name.remove(key);
                if by_name.len() < by_name.capacity() / 8 {
                    by_name.shrink_to(by_name.len() * 2);
                }
            }
        });
    }

    pub(super) fn has_readers(&self) -> bool {
        self.0.as_ref().is_some_and(|parties| !parties.readers.is_empty())
    }

    pub(super) fn with_readers<T>(&mut self, change: impl FnOnce(&mut Readers) -> T) -> T {
        self.with(|parties| change(&mut parties.readers))
    }

    /// Fails the transactions that watch a key. A broken watch stays broken, so it is forgotten.
    pub(super) fn break_watches(
        &mut self,
        key: &[u8],
        totals: &InterestTotals,
        now: Circumstances,
    ) {
        let in_database = (now.db, 0)..=(now.db, u64::MAX);
        if self.get(key).is_some_and(|it| it.watchers.range(in_database.clone()).next().is_some()) {
            self.update(key, totals, now.worker, |interest| {
                for (_, client) in interest.watchers.extract_if(in_database, |_, _| true) {
                    client.watch_broken.store(true, Relaxed);
                }
            });
        }
    }
}
