//! Who watches, is blocked on, or has cached the keys of one stripe.

use std::collections::hash_map::Entry::Occupied;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use store::{Conflict, Key};

use super::{Db, Scope};
use crate::blocking::Waiter;
use crate::peer::Peer;
use crate::tracking::Readers;

/// The interest in one name, in any database.
#[derive(Default)]
pub(crate) struct KeyInterest {
    /// By database and client id.
    pub(crate) watchers: BTreeMap<(u32, u64), Arc<Peer>>,
    /// By database and order of arrival.
    waiters: BTreeMap<(u32, u64), Arc<Waiter>>,
    /// How many waiters want to hear that the key is gone.
    pub(crate) needing_key: usize,
    /// The keys that waiters will write when they are served, and how many will.
    destinations: HashMap<Arc<[u8]>, usize>,
}

impl KeyInterest {
    pub(crate) fn enqueue(&mut self, waiter: &Arc<Waiter>) {
        if self.waiters.insert((waiter.db, waiter.ticket), Arc::clone(waiter)).is_none() {
            self.needing_key += usize::from(waiter.needs_key);
            if let Some(destination) = &waiter.destination {
                *self.destinations.entry(Arc::clone(destination)).or_default() += 1;
            }
        }
    }

    pub(crate) fn dequeue(&mut self, waiter: &Waiter) {
        if self.waiters.remove(&(waiter.db, waiter.ticket)).is_some() {
            self.needing_key -= usize::from(waiter.needs_key);
            let destination = waiter.destination.clone();
            if let Some(Occupied(mut count)) = destination.map(|name| self.destinations.entry(name))
            {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }

    /// The first waiter in a database from this ticket on.
    pub(crate) fn waiter(&self, db: u32, ticket: u64) -> Option<&Arc<Waiter>> {
        self.waiters.range((db, ticket)..=(db, u64::MAX)).next().map(|(_, waiter)| waiter)
    }

    pub(crate) fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }
}

#[derive(Default)]
struct Parties {
    by_name: HashMap<Box<[u8]>, KeyInterest>,
    readers: Readers,
}

/// One word, and empty in nearly every stripe.
#[derive(Default)]
pub(crate) struct Interest(Option<Box<Parties>>);

impl Interest {
    /// About what it takes for one client to watch, or to be blocked on, `count` keys whose names
    /// have `name_bytes` in all. Each has a place in the table, and a node of a tree of clients.
    pub(crate) fn bytes_for(count: usize, name_bytes: usize) -> usize {
        const TREE_NODE: usize = 320;
        count * (size_of::<(Box<[u8]>, KeyInterest)>() + TREE_NODE) + name_bytes
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: &[u8]) -> Option<&KeyInterest> {
        self.0.as_ref()?.by_name.get(key)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &KeyInterest)> {
        let keys = self.0.iter().flat_map(|parties| &parties.by_name);
        keys.map(|(key, interest)| (&**key, interest))
    }

    fn with<T>(&mut self, change: impl FnOnce(&mut Parties) -> T) -> T {
        let result = change(self.0.get_or_insert_default());
        self.0.take_if(|parties| parties.by_name.is_empty() && parties.readers.is_empty());
        result
    }

    pub(crate) fn update(&mut self, key: &[u8], change: impl FnOnce(&mut KeyInterest)) {
        self.with(|Parties { by_name, .. }| {
            let interest = by_name.entry(key.into()).or_default();
            change(interest);
            if interest.watchers.is_empty() && interest.waiters.is_empty() {
                by_name.remove(key);
                if by_name.len() < by_name.capacity() / 8 {
                    by_name.shrink_to(by_name.len() * 2);
                }
            }
        });
    }

    pub(crate) fn has_readers(&self) -> bool {
        self.0.as_ref().is_some_and(|parties| !parties.readers.is_empty())
    }

    pub(crate) fn readers<T>(&mut self, change: impl FnOnce(&mut Readers) -> T) -> T {
        self.with(|parties| change(&mut parties.readers))
    }

    /// Fails the transactions that watch a key, invalidates it in clients' caches, and notes it as
    /// ready if anyone waits for it.
    #[inline(always)]
    pub(super) fn changed(&mut self, key: &[u8], by: Option<u64>, scope: &mut Scope) {
        if self.0.is_some() {
            self.tell(key, by, scope);
        }
    }

    #[inline(never)]
    fn tell(&mut self, key: &[u8], by: Option<u64>, scope: &mut Scope) {
        self.readers(|readers| readers.invalidate(key, by, scope));
        let Some(interest) = self.0.as_mut().and_then(|it| it.by_name.get_mut(key)) else { return };
        let (db, ready) = (scope.db, &mut scope.ready);
        // A broken watch stays broken, so the next write need not visit it again.
        for (_, peer) in interest.watchers.extract_if((db, 0)..=(db, u64::MAX), |_, _| true) {
            peer.watch_broken.store(true, Relaxed);
        }
        let noted = ready.last().is_some_and(|(last_db, last)| *last_db == db && **last == *key);
        if !noted && interest.waiter(db, 0).is_some() {
            ready.push((db, key.into()));
        }
    }
}

impl Db {
    /// The interest in a key whose stripe is held.
    #[inline(always)]
    pub(crate) fn interest(&self, key: Key) -> Option<&KeyInterest> {
        self.locks.get(key.hash.stripe())?.interest.get(key.name)
    }

    /// Lets the clients blocked on a key look again, though nothing that WATCH notices has changed.
    pub(crate) fn wake_waiters(&mut self, key: Key) {
        if self.interest(key).is_some_and(|interest| interest.waiter(self.index(), 0).is_some()) {
            self.scope.ready.push((self.index(), key.name.into()));
        }
    }

    pub(crate) fn update_interest(&mut self, key: Key, change: impl FnOnce(&mut KeyInterest)) {
        if let Some(stripe) = self.locks.get_mut(key.hash.stripe()) {
            stripe.interest.update(key.name, change);
        }
    }

    /// Tries for the stripes that a write to `key` leads to: those that the clients whom it wakes
    /// will write in turn, and those of the streams that record the events.
    #[inline(always)]
    pub(crate) fn try_lock_destinations(&mut self, key: Key) -> Result<(), Conflict> {
        match self.interest(key) {
            Some(interest) if !interest.destinations.is_empty() => self.try_lock_chain(key),
            _ => self.try_lock_streams(key.name),
        }
    }

    #[inline(never)]
    fn try_lock_chain(&mut self, start: Key) -> Result<(), Conflict> {
        let (mut seen, mut unvisited) = (HashSet::new(), vec![Arc::from(start.name)]);
        while let Some(name) = unvisited.pop() {
            let key = self.key(&name);
            self.try_lock(key.hash.stripe())?;
            self.try_lock_streams(key.name)?;
            let next = self.interest(key).into_iter().flat_map(|next| next.destinations.keys());
            unvisited.extend(next.filter(|&name| seen.insert(Arc::clone(name))).cloned());
        }
        Ok(())
    }
}
