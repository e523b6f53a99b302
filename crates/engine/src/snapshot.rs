//! Snapshots without a fork.
//!
//! The cut holds every stripe for an instant. One thread then walks the stripes, and a write to an
//! entry that it has not reached hands it the old value first. What it writes is exactly the data
//! at the cut.

use std::mem;
use std::sync::Arc;

use rdb::Encoder;
use store::{Entry, STRIPES, Shard};

use crate::clock::Now;
use crate::context::Context;
use crate::db::Access;
use crate::engine::Mode;
use crate::rules::RULES_FIELD;
use crate::stats::Stat;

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
    fn new(ctx: &Context, encoder: &'a mut Encoder, sink: &'a mut dyn Sink) -> Self {
        let policy = ctx.config.maxmemory_policy;
        let access =
            (policy.goes_by_use() || policy.goes_by_change()).then_some(ctx.db.scope.access);
        Self { encoder, sink, access, now: ctx.db.now(), unreported: 0, wanted: true }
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

/// The data at one instant, not yet written. No other can be cut until this one has been walked:
/// [`Self::write`] must be called, by a thread that holds no stripe.
#[must_use]
pub struct Snapshot {
    ctx: Box<Context>,
    epoch: bool,
    aux: Vec<Aux>,
    libraries: Vec<Arc<[u8]>>,
    has_keys: bool,
    pub keys: usize,
    /// The only database with keys, and how many of those expire. Those of several come mixed.
    only: Option<(u32, usize)>,
    /// The last step of the log that it includes.
    pub sequence: u64,
    /// The count of changes that it includes.
    pub changes: u64,
}

impl Context {
    /// Cuts a snapshot, unless one is running. Every stripe must be held, by a step that has
    /// changed nothing and will change nothing.
    pub fn cut(&mut self) -> Option<Snapshot> {
        assert!(self.db.locks.holds_all());
        let mode = self.engine.mode();
        if mode.contains(Mode::SNAPSHOT) {
            return None;
        }
        let epoch = !mode.contains(Mode::EPOCH);
        self.engine.set_mode(Mode::EPOCH, epoch);
        self.engine.set_mode(Mode::SNAPSHOT, true);
        self.db.locks.for_each_mut(|stripe| stripe.databases.cut());
        let census = self.db.census();
        Some(Snapshot {
            ctx: Box::new(Self::background(&self.engine)),
            epoch,
            aux: self.aux_fields(),
            libraries: self.engine.scripting.functions.sources(),
            has_keys: true,
            keys: census.values().map(|db| db.keys).sum(),
            only: census
                .iter()
                .map(|(db, it)| (*db, it.expiring))
                .next()
                .filter(|_| census.len() == 1),
            sequence: self.engine.log.last(),
            changes: self.engine.stats.total(Stat::Changes),
        })
    }

    fn aux_fields(&self) -> Vec<Aux> {
        // In the middle of a step, the data is at no offset of the stream.
        let is_between_steps = !self.db.scope.journal.has_unfed() && !self.db.scope.follows;
        let position = is_between_steps.then(|| self.engine.host.describe_position(&self.engine));
        let (mut fields, rules) = (position.unwrap_or_default(), self.engine.rules());
        fields.extend((!rules.is_empty()).then(|| (RULES_FIELD, rules.encode())));
        fields
    }

    /// Writes the data as it is, with every stripe held throughout. A snapshot may be running.
    pub fn write_everything(&mut self, encoder: &mut Encoder, sink: &mut dyn Sink) {
        self.with_everything(|ctx| {
            ctx.aux_fields().iter().for_each(|(name, value)| encoder.aux(name, value));
            ctx.engine
                .scripting
                .functions
                .sources()
                .iter()
                .for_each(|source| encoder.function(source));
            let mut output = Output::new(ctx, encoder, sink);
            for (db, shard) in ctx.db.locks.iter().flat_map(|stripe| stripe.databases.iter()) {
                shard.table().iter().take(4096).for_each(store::Item::prefetch);
                for entry in shard.table().iter() {
                    output.key(db, entry, true);
                    output.sink.take(&mut output.encoder.bytes);
                }
                output.pass_on();
            }
        });
    }
}

impl Snapshot {
    /// Leaves out the libraries, the keys, or both.
    pub fn keep_only(&mut self, libraries: bool, keys: bool) {
        self.libraries.retain(|_| libraries);
        self.has_keys = keys;
    }

    /// Walks to the end. It does so even once the sink wants no more, or the next snapshot would
    /// take the entries that are left for saved.
    pub fn write(mut self, encoder: &mut Encoder, sink: &mut dyn Sink) {
        self.aux.iter().for_each(|(name, value)| encoder.aux(name, value));
        self.libraries.iter().for_each(|source| encoder.function(source));
        if let Some((db, expiring)) = self.only.filter(|_| self.has_keys) {
            encoder.size(db, self.keys, expiring);
        }
        let (engine, epoch) = (Arc::clone(&self.ctx.engine), self.epoch);
        let (mut output, mut copies) = (Output::new(&self.ctx, encoder, sink), Vec::new());
        let (mut stripe, mut flushed) = (0, Vec::<Shard>::new());
        output.wanted = self.has_keys;
        output.pass_on();
        loop {
            // Once the last stripe is done, no writer has anything left to hand over.
            let is_last_round = stripe == STRIPES;
            let has_more = engine.saved.take_some(&mut copies, &mut flushed);
            for (db, entry) in copies.drain(..) {
                output.key(db, &entry, true);
                output.sink.take(&mut output.encoder.bytes);
            }
            output.pass_on();
            if has_more {
                continue;
            }
            let visit = |db, entry: &Entry| output.key(db, entry, false);
            if let Some(shard) = flushed.last_mut() {
                shard.walk(epoch, visit, &mut copies);
                flushed.pop_if(|shard| !shard.is_being_walked());
            } else if is_last_round {
                break;
            } else {
                let walked = self.ctx.with_stripe(stripe, |ctx| {
                    let shard = ctx.db.locks.get_mut(stripe)?.databases.being_walked()?;
                    shard.walk(epoch, visit, &mut copies);
                    Some(())
                });
                stripe += usize::from(walked.is_none());
            }
        }
        engine.set_mode(Mode::SNAPSHOT, false);
    }
}
