//! A running total of the memory in use, cheap enough to consult before every command.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize};

use crate::clock::unix_time;
use crate::context::Context;
use crate::engine::Engine;

/// The least and the most that a worker keeps out of the shared total.
const SMALLEST_BATCH: usize = 256;
const LARGEST_BATCH: usize = 64 << 10;

#[derive(Default)]
#[repr(align(128))]
struct OwnLine(AtomicIsize);

pub(crate) struct Memory {
    total: OwnLine,
    /// By worker. Under eviction a worker frees as much as it adds, and leaves the total alone.
    unreported: Box<[OwnLine]>,
    /// What the total includes beside the keyspace, as of the last [`Engine::review_memory`].
    beside_keys: AtomicUsize,
    peak: AtomicUsize,
    /// In Unix seconds.
    peak_time: AtomicU64,
    /// The last search found no key that the policy may evict.
    pub(crate) is_barren: AtomicBool,
}

impl Memory {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            total: OwnLine::default(),
            unreported: (0..workers).map(|_| OwnLine::default()).collect(),
            beside_keys: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            peak_time: AtomicU64::new(0),
            is_barren: AtomicBool::new(false),
        }
    }

    /// How much a worker may keep out of the total, so that all together miss a thousandth.
    pub(crate) fn batch(&self, limit: usize) -> usize {
        match limit {
            0 => LARGEST_BATCH,
            _ => (limit / 1024 / self.unreported.len()).clamp(SMALLEST_BATCH, LARGEST_BATCH),
        }
    }

    #[inline(always)]
    pub(crate) fn seen_by(&self, worker: usize) -> usize {
        (self.total.0.load(Relaxed) + self.unreported[worker].0.load(Relaxed)).max(0) as usize
    }

    #[inline]
    fn add(&self, worker: usize, bytes: isize, batch: usize) {
        let unreported = self.unreported[worker].0.fetch_add(bytes, Relaxed) + bytes;
        if unreported.unsigned_abs() >= batch {
            self.report(worker);
        }
    }

    fn report(&self, worker: usize) {
        self.add_to_total(self.unreported[worker].0.swap(0, Relaxed));
    }

    fn add_to_total(&self, bytes: isize) {
        self.note_use((self.total.0.fetch_add(bytes, Relaxed) + bytes).max(0) as usize);
    }

    pub(crate) fn note_use(&self, bytes: usize) {
        if bytes > self.peak.load(Relaxed) {
            self.peak.fetch_max(bytes, Relaxed);
            self.peak_time.store(unix_time().as_secs(), Relaxed);
        }
    }

    /// The most that was in use, and when, in Unix seconds.
    pub(crate) fn peak(&self) -> (usize, u64) {
        (self.peak.load(Relaxed), self.peak_time.load(Relaxed))
    }

    pub(crate) fn reset_peak(&self) {
        self.peak.store(0, Relaxed);
    }
}

/// Where the memory is, in bytes.
#[derive(Default)]
pub struct Usage {
    pub dataset: usize,
    pub tables: usize,
    pub clients: usize,
    pub tracking: usize,
    pub scripts: usize,
    /// What an empty server has.
    pub fixed: usize,
    /// The log on its way to the AOF and the replicas. Evicting keys would only add to it, so it
    /// does not count against `maxmemory`.
    pub log: usize,
}

impl Usage {
    /// Every stripe must be held.
    pub fn of(ctx: &Context) -> Self {
        let census = ctx.db.census();
        Self {
            dataset: census.values().map(|db| db.entry_bytes).sum(),
            tables: census.values().map(|db| db.overhead_bytes).sum(),
            log: ctx.engine.host.log_bytes(&ctx.engine),
            ..Self::beside_keys(&ctx.engine)
        }
    }

    fn beside_keys(engine: &Engine) -> Self {
        Self {
            clients: engine.peers.all().iter().map(|peer| peer.buffer_bytes()).sum(),
            tracking: engine.tracking.bytes(),
            scripts: engine.scripting.cache.bytes()[0] + engine.scripting.functions.source_bytes(),
            fixed: engine.keyspace.bytes(),
            ..Self::default()
        }
    }

    pub fn total(&self) -> usize {
        let Self { dataset, tables, clients, tracking, scripts, fixed, log } = self;
        dataset + tables + clients + tracking + scripts + fixed + log
    }
}

impl Engine {
    /// Brings the total up to date with the clients' buffers and all else that is no key.
    pub(crate) fn review_memory(&self) {
        let (memory, now) = (&self.memory, Usage::beside_keys(self).total());
        memory.add_to_total(now as isize - memory.beside_keys.swap(now, Relaxed) as isize);
        (0..memory.unreported.len()).for_each(|worker| memory.report(worker));
    }

    /// The memory that counts against `maxmemory`.
    pub fn used_memory(&self) -> usize {
        self.memory.seen_by(0)
    }
}

impl Context {
    /// Adds to the total how much the held stripes have grown.
    #[inline]
    pub(crate) fn meter(&mut self) {
        let mut growth = 0;
        self.db.locks.for_each_mut(|stripe| {
            let bytes = stripe.databases.bytes();
            // Even an idle store would take the cache line from other workers.
            if bytes != stripe.metered {
                growth += bytes as isize - std::mem::replace(&mut stripe.metered, bytes) as isize;
            }
        });
        if growth != 0 {
            self.engine.memory.add(self.worker, growth, self.memory_batch);
        }
        if let Some(weights) = &self.engine.stripe_weights
            && self.staging.is_none()
        {
            for (index, stripe) in self.db.locks.enumerate() {
                weights.note(index, &stripe.databases);
            }
        }
    }
}
