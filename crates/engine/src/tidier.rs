//! Keeps the process's resident memory near what is in use.
//!
//! This runs on the workers, because the allocator lets only a page's own thread give it up.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use store::{Compaction, Cursor, Locks, STRIPES};

use crate::db::Stripe;
use crate::engine::Engine;
use crate::stats::Stat;

/// How long the worker's connections wait for one turn.
const SLICE: Duration = Duration::from_micros(500);
const REST: Duration = Duration::from_millis(100);
/// Under eviction, all the data can be replaced within a second.
const SHORT_REST: Duration = Duration::from_millis(5);
/// How long a writer that is ahead of compaction waits, and a tidier that has met a held stripe.
pub(crate) const BRIEF_WAIT: Duration = Duration::from_millis(1);
/// Waste is worth a pass once it has grown by this, or by a thirty-second of what is in use.
const LEAST_WASTE: usize = 2 << 20;

/// A stripe, a database and a cursor.
type Position = (usize, u32, Cursor);

#[derive(Default)]
struct Progress {
    compaction: Compaction,
    /// How far the running pass has come.
    position: Option<Position>,
    /// The waste that passes could do nothing about.
    accepted: Option<usize>,
}

/// What the workers' tidiers share.
#[derive(Default)]
pub(crate) struct Tidying {
    progress: Mutex<Progress>,
    passes: AtomicU64,
    /// The process is well over `maxmemory`, and a pass is under way.
    is_urgent: AtomicBool,
    /// How many more bytes may be evicted before that pass must get further.
    allowance: AtomicIsize,
}

impl Tidying {
    /// Whether a pass is under way.
    pub(crate) fn is_running(&self) -> bool {
        self.progress.lock().position.is_some()
    }

    /// Whether eviction leaves holes faster than compaction closes them.
    pub(crate) fn is_outrun(&self) -> bool {
        self.is_urgent.load(Relaxed) && self.allowance.load(Relaxed) < 0
    }

    pub(crate) fn note_eviction(&self, bytes: usize) {
        if self.is_urgent.load(Relaxed) {
            self.allowance.fetch_sub(bytes as isize, Relaxed);
        }
    }

    fn set_urgent(&self, is_urgent: bool) {
        if self.is_urgent.swap(is_urgent, Relaxed) != is_urgent {
            self.allowance.store(0, Relaxed);
        }
    }
}

pub struct Tidier {
    engine: Arc<Engine>,
    locks: Locks<Stripe>,
    passes_seen: u64,
    evictions_seen: u64,
    limit: usize,
}

impl Tidier {
    /// A worker's tidier, unless the program has another allocator than the store's.
    pub fn new(engine: &Arc<Engine>) -> Option<Self> {
        let (locks, engine) = (engine.keyspace.locks(), Arc::clone(engine));
        let limit = engine.config().maxmemory as usize;
        store::Allocator::is_in_use().then(|| {
            store::suit_allocator_to(limit);
            Self { engine, locks, passes_seen: 0, evictions_seen: 0, limit }
        })
    }

    fn follow_limit(&mut self) {
        let limit = self.engine.config().maxmemory as usize;
        if std::mem::replace(&mut self.limit, limit) != limit {
            store::suit_allocator_to(limit);
        }
    }

    /// Does a little, and returns how long to rest.
    pub fn turn(&mut self) -> Duration {
        self.follow_limit();
        let engine = Arc::clone(&self.engine);
        let passes = engine.tidying.passes.load(Relaxed);
        if std::mem::replace(&mut self.passes_seen, passes) != passes {
            store::release_own_free_pages();
            engine.disposal.return_free_memory();
        }
        let Some(mut progress) = engine.tidying.progress.try_lock() else { return SHORT_REST };
        if progress.position.is_none() && !self.start_pass(&mut progress) {
            let evictions = engine.stats.total(Stat::EvictedKeys);
            let is_evicting = std::mem::replace(&mut self.evictions_seen, evictions) != evictions;
            return if is_evicting { SHORT_REST } else { REST };
        }
        let began = Instant::now();
        engine.tidying.set_urgent(self.limit > 0 && self.waste() > self.limit / 8);
        let allowance_per_stripe = (self.notable_waste() / 2 / STRIPES) as isize;
        while let Some(position @ (stripe, ..)) = progress.position {
            if stripe == STRIPES {
                if !progress.compaction.shed_ballast() {
                    self.finish_pass(&mut progress);
                    break;
                }
            } else if self.locks.try_lock(stripe).is_ok() {
                let next = self.step(&mut progress.compaction, position);
                self.locks.release();
                if next.is_none() {
                    engine.tidying.allowance.fetch_add(allowance_per_stripe, Relaxed);
                }
                progress.position = next.or(Some((stripe + 1, 0, Cursor::default())));
            } else {
                // A long script may hold it, and writers are not to wait for that.
                engine.tidying.set_urgent(false);
                return BRIEF_WAIT;
            }
            if began.elapsed() > SLICE {
                break;
            }
        }
        Duration::ZERO
    }

    /// Returns where to go on, unless the stripe, which is held, has been walked.
    fn step(&mut self, compaction: &mut Compaction, from: Position) -> Option<Position> {
        let (stripe, db, cursor) = from;
        let databases = &mut self.locks.get_mut(stripe)?.databases;
        let (db, _) = databases.iter().find(|&(found, _)| found >= db)?;
        let next = compaction.step(databases.get_mut(db)?, cursor);
        Some(next.map_or(from, |next| (stripe, db + u32::from(next.is_done()), next)))
    }

    fn waste(&self) -> usize {
        let used = self.engine.used_memory() + self.engine.host.log_bytes(&self.engine);
        self.engine.host.resident_bytes().unwrap_or(0).saturating_sub(used)
    }

    fn notable_waste(&self) -> usize {
        LEAST_WASTE.max(self.engine.used_memory() / 32)
    }

    fn start_pass(&self, progress: &mut Progress) -> bool {
        let waste = self.waste();
        let accepted = waste.min(progress.accepted.unwrap_or(waste));
        progress.accepted = Some(accepted);
        progress.position = (waste > accepted + self.notable_waste()).then(Default::default);
        progress.position.is_some()
    }

    fn finish_pass(&self, progress: &mut Progress) {
        let goes_on = progress.compaction.finish_pass(self.notable_waste() / 2);
        progress.position = goes_on.then(Default::default);
        self.engine.tidying.passes.fetch_add(1, Relaxed);
        if !goes_on {
            self.engine.tidying.set_urgent(false);
            progress.accepted = Some(self.waste());
        }
    }
}
