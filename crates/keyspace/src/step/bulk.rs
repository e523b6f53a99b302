//! Changes and counts that span whole databases.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use store::{Databases, Entry, Key, STRIPES, Tally};

use super::Step;
use super::changes::{DatabaseChange, Observer};
use crate::digest::Digest;
use crate::shared::{Mode, Staging};

impl<O: Observer> Step<O> {
    /// The totals of each database that takes any memory, with this step's changes. It needs no stripe.
    pub fn totals(&self) -> BTreeMap<u32, Tally> {
        let mut totals = self.state.keyspace.totals.by_database();
        for (db, tally) in self.state.tallies() {
            totals.entry(db).or_default().add(tally);
        }
        totals.retain(|_, tally| !tally.is_empty());
        totals
    }

    /// How many keys the selected database has, due ones among them. It needs no stripe.
    pub fn key_count(&mut self) -> usize {
        let own = self.state.tallies().filter(|(db, _)| *db == self.db());
        let own: isize = own.map(|(_, tally)| tally.keys).sum();
        let count = self.state.keyspace.totals.key_count(self.db()) + own;
        self.note_seen_everything();
        usize::try_from(count).expect("no more keys are removed than were added")
    }

    /// Every entry with its database, due ones among them.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u32, &Entry)> {
        self.assert_holds_all();
        let partitions = self.locks.iter().flat_map(|stripe| stripe.databases.iter());
        partitions.flat_map(|(db, partition)| partition.table().iter().map(move |it| (db, it)))
    }

    /// The digest of all keys that are not due.
    pub fn digest(&self) -> Digest {
        let is_due = |entry: &Entry| entry.deadline().is_some_and(|it| self.now().has_reached(it));
        Digest::of_all(self.entries().filter(|(_, entry)| !is_due(entry)))
    }

    /// Tells the observer that a key of a held stripe has changed along with its whole database.
    pub fn touch(&mut self, key: Key) {
        let stripe = self.locks.get_mut(key.hash.stripe()).expect("every stripe is held");
        self.state.modified(key.name, false, &mut stripe.observed);
    }

    fn announce(&mut self, change: DatabaseChange) {
        self.assert_holds_all();
        O::on_databases(self, change);
        self.tell_indexer(change);
        // What is hidden and what is spared both go by the numbers of databases.
        self.stop_hiding();
        self.state.keyspace.eviction.spared_stripes.clear();
        self.state.is_dirty = true;
    }

    /// Counts a database's totals as gone from it.
    fn count_out(&mut self, db: u32, totals: &Tally) {
        let mut tally = Tally::default();
        tally.subtract(totals);
        self.state.earlier_tallies.push((db, tally));
    }

    /// Empties one database, or all.
    pub fn flush(&mut self, only: Option<u32>) {
        self.announce(DatabaseChange::Flushing(only));
        self.state.keyspace.flushes.fetch_add(1, Relaxed);
        let mut flushed = Tally::default();
        for (db, totals) in self.totals() {
            if only.is_none_or(|only| only == db) {
                self.count_out(db, &totals);
                flushed.add(&totals);
            }
        }
        // Even a flush of nothing is logged, for a replica that may hold something.
        self.state.changes += flushed.keys.max(1) as usize;

        let mut garbage = Vec::<Databases>::new();
        self.locks.for_each_mut(|_, stripe| {
            garbage.push(match only {
                Some(db) => stripe.databases.take(db),
                None => mem::take(&mut stripe.databases),
            });
        });
        let keyspace = &self.state.keyspace;
        if keyspace.mode().contains(Mode::SNAPSHOT) {
            let partitions = garbage.iter_mut().flat_map(Databases::iter_mut).map(|(_, it)| it);
            let wanted = partitions.filter(|partition| partition.is_being_walked());
            keyspace.snapshot_queue.adopt(wanted.map(mem::take).collect());
        }
        keyspace.lazyfree.value(flushed.bytes() as usize, garbage);
    }

    pub fn swap(&mut self, a: u32, b: u32) {
        self.state.changes += 1;
        if a == b {
            return;
        }
        self.announce(DatabaseChange::Swapping(a, b));
        let mut totals = self.totals();
        for (from, to) in [(a, b), (b, a)] {
            let moved = totals.remove(&from).unwrap_or_default();
            self.count_out(from, &moved);
            self.state.earlier_tallies.push((to, moved));
        }
        self.locks.for_each_mut(|_, stripe| stripe.databases.swap(a, b));
    }

    /// Replaces all keys, XNOTIFY rules and indexes with those that have been staged. No loader may be
    /// left. Nothing of it is logged.
    pub fn adopt(&mut self, staging: &Staging<O::PerStripe>) {
        let mut staged = staging.stripes.locks();
        assert!(staged.try_lock_all().is_ok(), "a loader is still at work");
        self.flush(None);
        // A running snapshot has taken the old partitions with it, and knows its own epoch.
        self.state.keyspace.set_mode(Mode::EPOCH, false);
        self.refresh_mode();

        for index in 0..STRIPES {
            let [stripe, new] = [&mut self.locks, &mut staged].map(|locks| locks.get_mut(index));
            let (stripe, new) = stripe.zip(new).expect("both keyspaces are held");
            stripe.databases = mem::take(&mut new.databases);
            if let Some(deadline) = stripe.databases.earliest_deadline() {
                self.state.keyspace.alarm.set(index, deadline);
            }
        }
        for (db, totals) in staging.totals.by_database() {
            self.state.changes += totals.keys as usize;
            self.state.earlier_tallies.push((db, totals));
        }
        self.announce(DatabaseChange::Filled);

        let (keyspace, rules) = (&self.state.keyspace, staging.rules.lock().clone());
        keyspace.own_deadlines.clear();
        keyspace.replace_outbox(mem::take(&mut staging.outbox.lock()));
        keyspace.rules().log_losses(&rules, "a full sync");
        keyspace.set_rules(rules);
        if let Some(indexer) = keyspace.indexer.get() {
            for stored in &*staging.indexes.lock() {
                indexer.load(stored).expect("they were checked as they were staged");
            }
        }
        self.refresh_mode();
        self.take_changes();
    }
}
