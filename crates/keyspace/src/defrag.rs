//! Keeps the process's resident memory near what is in use.
//!
//! This runs on the workers, because the allocator lets only a page's own thread give it up.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use stats::Stat;
use store::{Cursor, Defrag, STRIPES};

use crate::shared::Mode;
use crate::step::{Observer, Step};

/// How long the worker's connections wait for one turn.
const SLICE: Duration = Duration::from_micros(500);
const REST: Duration = Duration::from_millis(100);
/// Under eviction, all the data can be replaced within a second.
const SHORT_REST: Duration = Duration::from_millis(5);
/// How long it rests after it has met a held stripe.
const RETRY: Duration = Duration::from_millis(1);
/// How often a worker takes back the blocks that other threads free in its pages, while those are many.
/// That takes time for each block, and a million at once would stall its connections.
const COLLECT_EVERY: Duration = Duration::from_millis(20);
/// Waste is worth a pass once it has grown by this, or by a thirty-second of what is in use.
const LEAST_WASTE: usize = 2 << 20;

/// How far a pass has come.
#[derive(Clone, Copy, Default)]
struct Position {
    stripe: usize,
    /// Among the stripe's partitions.
    partition: usize,
    cursor: Cursor,
}

#[derive(Default)]
struct Progress {
    defrag: Defrag,
    /// That of the running pass.
    position: Option<Position>,
    /// The waste that passes could do nothing about.
    accepted: Option<usize>,
}

/// What the workers' defraggers share.
struct Shared {
    progress: Mutex<Progress>,
    passes: AtomicU64,
    /// The resident memory of the process, less what it knowingly uses beside `used_memory`.
    resident_bytes: Box<dyn Fn() -> usize + Send + Sync>,
}

/// One worker's part in the passes.
pub struct Defragger<O: Observer> {
    step: Step<O>,
    shared: Arc<Shared>,
    passes_seen: u64,
    evictions_seen: u64,
    limit: usize,
    /// When it last took its blocks back, and the most memory that has been in use since.
    collected: Instant,
    peak_memory: usize,
}

impl<O: Observer> Defragger<O> {
    /// One for each of the workers' steps, or none if the program has another allocator than the store's.
    pub fn for_workers(
        steps: impl Iterator<Item = Step<O>>,
        resident_bytes: impl Fn() -> usize + Send + Sync + 'static,
    ) -> Vec<Self> {
        let (progress, resident_bytes) = (Mutex::default(), Box::new(resident_bytes));
        let shared = Arc::new(Shared { progress, passes: AtomicU64::new(0), resident_bytes });
        let defragger = |step: Step<O>| {
            let limit = step.config().maxmemory as usize;
            store::suit_allocator_to(limit);
            Self {
                step,
                shared: Arc::clone(&shared),
                passes_seen: 0,
                evictions_seen: 0,
                limit,
                collected: Instant::now(),
                peak_memory: 0,
            }
        };
        steps.filter(|_| store::Allocator::is_in_use()).map(defragger).collect()
    }

    fn follow_limit(&mut self) {
        self.step.refresh_settings();
        let limit = self.step.config().maxmemory as usize;
        if std::mem::replace(&mut self.limit, limit) != limit {
            store::suit_allocator_to(limit);
        }
    }

    /// Says whether much is being freed.
    fn collect_freed_blocks(&mut self) -> bool {
        let keyspace = self.step.keyspace();
        let used = keyspace.used_memory();
        self.peak_memory = self.peak_memory.max(used);
        let is_freeing = keyspace.is_defrag_running() || used + LEAST_WASTE < self.peak_memory;
        if is_freeing && self.collected.elapsed() >= COLLECT_EVERY {
            store::release_own_free_pages();
            (self.collected, self.peak_memory) = (Instant::now(), used);
        }
        is_freeing
    }

    /// Does a little, and returns how long to rest.
    pub fn turn(&mut self) -> Duration {
        self.follow_limit();
        let (shared, keyspace) = (Arc::clone(&self.shared), Arc::clone(self.step.keyspace()));
        let passes = shared.passes.load(Relaxed);
        if std::mem::replace(&mut self.passes_seen, passes) != passes {
            store::release_own_free_pages();
            keyspace.lazyfree.return_free_memory();
        }
        let is_freeing = self.collect_freed_blocks();
        let Some(mut progress) = shared.progress.try_lock() else { return SHORT_REST };
        if progress.position.is_none() && !self.start_pass(&mut progress) {
            let evictions = keyspace.stats.total(Stat::EvictedKeys);
            let is_evicting = std::mem::replace(&mut self.evictions_seen, evictions) != evictions;
            let rest = if is_freeing { COLLECT_EVERY } else { REST };
            return if is_evicting { SHORT_REST } else { rest };
        }

        let began = Instant::now();
        keyspace.defrag.set_urgent(self.limit > 0 && self.waste() > self.limit / 8);
        let allowance_per_stripe = self.notable_waste() / 2 / STRIPES;
        while let Some(position) = progress.position {
            if position.stripe == STRIPES {
                if !progress.defrag.shed_ballast() {
                    self.finish_pass(&mut progress);
                    break;
                }
            } else if self.step.try_lock(position.stripe).is_ok() {
                let next = self.move_some(&mut progress.defrag, position);
                self.step.commit();
                if next.is_none() {
                    keyspace.defrag.allow(allowance_per_stripe);
                }
                let next_stripe = Position { stripe: position.stripe + 1, ..Position::default() };
                progress.position = next.or(Some(next_stripe));
            } else {
                // A long script may hold it, and writers are not to wait for that.
                keyspace.defrag.set_urgent(false);
                return RETRY;
            }
            if began.elapsed() > SLICE {
                break;
            }
        }
        Duration::ZERO
    }

    /// Returns where to go on, unless the stripe, which is held, has been walked.
    fn move_some(&mut self, defrag: &mut Defrag, from: Position) -> Option<Position> {
        let Step { locks, state } = &mut self.step;
        let partitions = locks.get_mut(from.stripe)?.databases.iter_mut().enumerate();
        let (index, (db, partition)) =
            partitions.skip(from.partition).find(|(_, (_, it))| !it.table().is_empty())?;
        state.select(db);
        state.is_dirty = true;
        let Some(cursor) = defrag.step(partition, from.cursor, &mut state.tally) else {
            return Some(from);
        };
        Some(Position { partition: index + usize::from(cursor.is_done()), cursor, ..from })
    }

    fn waste(&self) -> usize {
        (self.shared.resident_bytes)().saturating_sub(self.step.keyspace().used_memory())
    }

    fn notable_waste(&self) -> usize {
        LEAST_WASTE.max(self.step.keyspace().used_memory() / 32)
    }

    fn start_pass(&self, progress: &mut Progress) -> bool {
        let waste = self.waste();
        let accepted = waste.min(progress.accepted.unwrap_or(waste));
        progress.accepted = Some(accepted);
        // Slots that are leaving will soon make more holes, and a pass would only slow them down.
        let may_wait = self.limit == 0 && self.step.keyspace().mode().contains(Mode::EXPORT_LOG);
        let starts = waste > accepted + self.notable_waste() && !may_wait;
        if starts {
            progress.position = Some(Position::default());
            self.step.keyspace().defrag.is_running.store(true, Relaxed);
        }
        starts
    }

    fn finish_pass(&self, progress: &mut Progress) {
        let goes_on = progress.defrag.finish_pass(self.notable_waste() / 2);
        progress.position = goes_on.then(Position::default);
        self.shared.passes.fetch_add(1, Relaxed);
        if !goes_on {
            let pressure = &self.step.keyspace().defrag;
            pressure.is_running.store(false, Relaxed);
            pressure.set_urgent(false);
            progress.accepted = Some(self.waste());
        }
    }
}
