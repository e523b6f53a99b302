//! Snapshots without a fork.
//!
//! The cut holds every stripe for an instant. One thread then walks the stripes, and a write to an
//! entry that it has not reached hands it the old value first. What it writes is exactly the data
//! at the cut.

use std::mem;
use std::sync::Arc;

use rdb::Encoder;
use stats::Stat;
use store::{Entry, Partition, STRIPES, Tally};

use crate::access::Access;
use crate::clock::Now;
use crate::rules::RULES_FIELD;
use crate::rules::outbox::Contents;
use crate::shared::{INDEXES_FIELD, Mode};
use crate::step::{Observer, Step};

/// The name and the value of an aux field.
pub type Aux = (&'static str, Vec<u8>);

/// Where a snapshot goes. The walk calls it with no stripe held.
pub trait Sink {
    /// Takes the encoded bytes, or leaves them until there are more.
    fn take(&mut self, bytes: &mut Vec<u8>);
    /// Hears of this many more keys, and says whether the rest is still wanted.
    fn proceed(&mut self, keys: usize) -> bool;
}

struct Output<'a> {
    encoder: &'a mut Encoder,
    sink: &'a mut dyn Sink,
    /// How to read access clocks, if the eviction policy has a use for them.
    access: Option<Access>,
    now: Now,
    unreported: usize,
    wanted: bool,
}

impl<'a> Output<'a> {
    fn new<O: Observer>(step: &Step<O>, encoder: &'a mut Encoder, sink: &'a mut dyn Sink) -> Self {
        let policy = step.config().maxmemory_policy;
        let access = (policy.goes_by_use() || policy.goes_by_change()).then_some(step.access());
        Self { encoder, sink, access, now: step.now(), unreported: 0, wanted: true }
    }

    #[inline]
    fn key(&mut self, db: u32, entry: &Entry, may_drain: bool) {
        if self.wanted {
            let usage = self.access.and_then(|access| access.usage(entry.access_clock(), self.now));
            self.encoder.key(db, entry, usage, &mut |bytes| {
                if may_drain {
                    self.sink.take(bytes);
                }
            });
            self.unreported += 1;
        }
    }

    fn pass_on(&mut self) {
        self.sink.take(&mut self.encoder.bytes);
        self.wanted = self.wanted && self.sink.proceed(mem::take(&mut self.unreported));
    }
}

/// What a snapshot holds beside the keys, the XNOTIFY rules and the definitions of indexes.
#[derive(Default)]
pub struct Extras {
    pub aux: Vec<Aux>,
    /// The sources of the libraries of functions.
    pub libraries: Vec<Arc<[u8]>>,
}

impl Extras {
    fn write(&self, encoder: &mut Encoder) {
        self.aux.iter().for_each(|(name, value)| encoder.aux(name, value));
        self.libraries.iter().for_each(|source| encoder.function(source));
    }
}

/// The data at one instant, not yet written. No other can be cut until this one has been walked,
/// so [`Self::write`] must be called.
#[must_use]
pub struct Snapshot {
    epoch: bool,
    extras: Extras,
    outbox: Contents,
    has_keys: bool,
    pub keys: usize,
    /// The only database with keys, and how many of those expire. Those of several come mixed.
    only: Option<(u32, usize)>,
    /// The last step of the AOF log that it includes.
    pub aof_sequence: u64,
    /// The count of changes that it includes.
    pub changes: u64,
}

impl<O: Observer> Step<O> {
    /// Cuts a snapshot, unless one is running. The step must have changed nothing, and change nothing.
    pub fn cut(&mut self, extras: Extras) -> Option<Snapshot> {
        self.assert_holds_all();
        let mode = self.keyspace().mode();
        if mode.contains(Mode::SNAPSHOT) {
            return None;
        }
        let epoch = !mode.contains(Mode::EPOCH);
        self.keyspace().set_mode(Mode::EPOCH, epoch);
        self.keyspace().set_mode(Mode::SNAPSHOT, true);
        self.locks.for_each_mut(|_, stripe| stripe.databases.cut());
        let mut totals = self.totals();
        totals.retain(|_, tally| tally.keys > 0);
        let only = totals.first_key_value().filter(|_| totals.len() == 1);
        Some(Snapshot {
            epoch,
            extras: self.with_definitions(extras),
            outbox: self.keyspace().outbox.share(),
            has_keys: true,
            keys: totals.values().map(|tally| tally.keys as usize).sum(),
            only: only.map(|(db, tally)| (*db, tally.expiring as usize)),
            aof_sequence: self.keyspace().aof_log.last(),
            changes: self.keyspace().stats.total(Stat::Changes),
        })
    }

    fn with_definitions(&self, mut extras: Extras) -> Extras {
        let rules = self.keyspace().rules();
        if !rules.is_empty() {
            extras.aux.push((RULES_FIELD, rules.encode()));
        }
        let indexes = self.keyspace().indexer.get().and_then(|indexer| indexer.save());
        extras.aux.extend(indexes.map(|bytes| (INDEXES_FIELD, bytes)));
        extras
    }

    /// Writes the data as it is, with every stripe held throughout. A snapshot may be running.
    pub fn write_everything(&self, extras: Extras, encoder: &mut Encoder, sink: &mut dyn Sink) {
        self.assert_holds_all();
        self.with_definitions(extras).write(encoder);
        self.keyspace().outbox.share().write(encoder);
        let mut output = Output::new(self, encoder, sink);
        for (db, partition) in self.locks.iter().flat_map(|stripe| stripe.databases.iter()) {
            partition.table().iter().take(4096).for_each(store::Item::prefetch);
            for entry in partition.table().iter() {
                output.key(db, entry, true);
                output.sink.take(&mut output.encoder.bytes);
            }
            output.pass_on();
        }
    }

    /// Saves a few of a held stripe's entries. Says whether it had any left.
    fn walk(
        &mut self,
        stripe: usize,
        epoch: bool,
        visit: impl FnMut(u32, &Entry),
        copies: &mut Vec<(u32, Entry)>,
    ) -> bool {
        let databases = &mut self.locks.get_mut(stripe).expect("the caller holds it").databases;
        let Some((db, partition)) = databases.being_walked() else { return false };
        self.state.select(db);
        // Sharing a large value may change how much memory it takes.
        partition.walk(epoch, visit, copies, &mut self.state.tally);
        self.state.is_dirty = true;
        true
    }
}

impl Snapshot {
    /// Leaves out the libraries, the keys, or both.
    pub fn keep_only(&mut self, libraries: bool, keys: bool) {
        self.extras.libraries.retain(|_| libraries);
        self.has_keys = keys;
    }

    /// Walks to the end, with a step that holds nothing. It does so even once the sink wants no more,
    /// or the next snapshot would take the entries that are left for saved.
    pub fn write<O: Observer>(
        self,
        step: &mut Step<O>,
        encoder: &mut Encoder,
        sink: &mut dyn Sink,
    ) {
        assert!(step.holds_nothing());
        step.refresh_settings();
        step.sync_clock();
        self.extras.write(encoder);
        if self.has_keys {
            self.outbox.write(encoder);
        }
        if let Some((db, expiring)) = self.only.filter(|_| self.has_keys) {
            encoder.size(db, self.keys, expiring);
        }
        let (mut output, mut copies) = (Output::new(step, encoder, sink), Vec::new());
        let (mut stripe, mut flushed, selected) = (0, Vec::<Partition>::new(), step.db());
        output.wanted = self.has_keys;
        output.pass_on();
        loop {
            // Once the last stripe is done, no writer has anything left to hand over.
            let is_last_round = stripe == STRIPES;
            let has_more = step.keyspace().snapshot_queue.take_some(&mut copies, &mut flushed);
            for (db, entry) in copies.drain(..) {
                output.key(db, &entry, true);
                output.sink.take(&mut output.encoder.bytes);
            }
            output.pass_on();
            if has_more {
                continue;
            }
            let visit = |db, entry: &Entry| output.key(db, entry, false);
            if let Some(partition) = flushed.last_mut() {
                partition.walk(self.epoch, visit, &mut copies, &mut Tally::default());
                flushed.pop_if(|partition| !partition.is_being_walked());
            } else if is_last_round {
                break;
            } else if !step
                .with_stripe(stripe, |step| step.walk(stripe, self.epoch, visit, &mut copies))
            {
                stripe += 1;
            }
        }
        step.select(selected);
        step.keyspace().set_mode(Mode::SNAPSHOT, false);
    }
}
