//! The threads that work off backlogs, scan, merge, link vectors, and drop what has been idle for too long.
//!
//! They are started with the first index, and end with the last or with the server.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use engine::{Engine, Step};
use keyspace::{threads, unix_time};
use parking_lot::{Condvar, Mutex};
use search::Effort;

use super::Service;
use super::roster::{Listed, Roster};

/// A note waits this long for others to share its batch, unless a query needs it.
const TICK: Duration = Duration::from_millis(100);
/// An index without a write for this long is merged more thoroughly.
const QUIET_MILLIS: u64 = 1000;
/// A busy indexer leaves graphs alone for this long.
const GRAPHS_WAIT: Duration = Duration::from_secs(1);
/// Between ticks, a graph is worked on only for so many documents, since each round copies some of it.
const MANY_VECTORS: usize = 64;

/// Wakes an indexer. A ring that nobody hears costs at most a tick.
#[derive(Default)]
pub(super) struct Bell(Condvar);

impl Bell {
    pub(super) fn ring(&self) {
        self.0.notify_one();
    }
}

#[derive(Default)]
struct Crew {
    threads: usize,
    /// When the periodic chores were last begun.
    ticked: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Indexers {
    crew: Mutex<Crew>,
    pub(super) bell: Arc<Bell>,
}

/// The free pages that a thread's indexing and merging have left. The allocator gives pages back only
/// in the course of further calls, which an idle thread does not make.
#[derive(Default)]
struct Litter {
    /// How long the thread has worked since it last gave them back, and when it last worked.
    work: Duration,
    rests_since: Option<Instant>,
}

impl Litter {
    fn note_work(&mut self, began: Instant) {
        self.work += began.elapsed();
        self.rests_since = Some(Instant::now());
    }

    /// It waits a little, since other threads may still be freeing what this one has made.
    fn clear_if_due(&mut self) {
        if self.work >= TICK && self.rests_since.is_some_and(|since| since.elapsed() >= 5 * TICK) {
            store::return_free_memory();
            *self = Self::default();
        }
    }
}

impl Service {
    pub(super) fn start_indexers(&self, engine: &Engine) {
        let mut crew = self.indexers.crew.lock();
        while crew.threads < engine.config().io_threads {
            let Some(service) = self.own.get().and_then(Weak::upgrade) else { return };
            // Without these threads, queries and writers do their work.
            if let Err(error) = threads::spawn("indexer", move || service.run_indexer()) {
                return tracing::warn!("Cannot start a thread for indexing: {error}");
            }
            crew.threads += 1;
        }
        self.indexers.bell.0.notify_all();
    }

    fn run_indexer(&self) {
        let (mut step, mut tended, mut litter) = (None, Instant::now(), Litter::default());
        loop {
            let engine =
                self.engine.get().and_then(Weak::upgrade).filter(|it| !it.keyspace.is_stopped());
            let mut crew = self.indexers.crew.lock();
            let roster = self.roster();
            let Some(engine) = engine.filter(|_| !roster.indexes.is_empty()) else {
                crew.threads -= 1;
                return;
            };
            let is_tick = crew.ticked.is_none_or(|ticked| ticked.elapsed() >= TICK);
            if is_tick {
                crew.ticked = Some(Instant::now());
            }
            drop(crew);
            let (mut has_worked, began) = (false, Instant::now());
            for listed in &roster.indexes {
                let index = &listed.running.index;
                let has_indexed = index.index_full_batch() || is_tick && index.index_any_batch();
                if has_indexed {
                    listed.running.written.store(now(), Relaxed);
                    listed.touch();
                }
                has_worked |= has_indexed || scan(listed, &engine, &mut step);
                let is_quiet = now() >= listed.running.written.load(Relaxed) + QUIET_MILLIS;
                has_worked |=
                    index.compact(if is_quiet { Effort::Thorough } else { Effort::Usual });
            }
            // Queries wait for notes and scans but not for graphs, so those come last.
            if !has_worked || tended.elapsed() >= GRAPHS_WAIT {
                has_worked |= tend_a_graph(&roster, if is_tick { 1 } else { MANY_VECTORS });
                tended = Instant::now();
            }
            if is_tick {
                self.do_chores(&roster, &engine);
            }
            if has_worked {
                litter.note_work(began);
            } else {
                litter.clear_if_due();
                // Neither may keep a server that has stopped.
                drop((engine, step.take(), roster));
                self.indexers.bell.0.wait_for(&mut self.indexers.crew.lock(), TICK);
            }
        }
    }

    fn do_chores(&self, roster: &Roster, engine: &Arc<Engine>) {
        roster.max_backlog.store(engine.config().search_max_backlog, Relaxed);
        self.cursors.close_idle();
        for listed in &roster.indexes {
            listed.schema().language.load();
            // A key's removal usually leaves a note well before this, and a transaction may still see it.
            while listed.running.index.expire(now().saturating_sub(QUIET_MILLIS)) {}
            self.drop_if_idle(listed, engine);
        }
    }
}

pub(super) fn now() -> u64 {
    unix_time().as_millis() as u64
}

/// Does a round of work on some graph with at least so many documents to link or to remove, and says
/// whether there is one. It starts at any index, so that a large one keeps no other waiting.
fn tend_a_graph(roster: &Roster, least: usize) -> bool {
    let (last, first) = roster.indexes.split_at(fastrand::usize(..roster.indexes.len()));
    first.iter().chain(last).any(|listed| listed.running.index.tend_graph(least))
}

/// Does a little of an index's scan, and says whether it has. Keys that are loaded leave no notes, so
/// it waits until all are there.
fn scan(listed: &Listed, engine: &Arc<Engine>, step: &mut Option<Step>) -> bool {
    let is_due = || listed.running.scan.is_running() && !engine.restrictions().loading;
    let Some(stripe) = is_due().then(|| listed.running.scan.next_stripe()).flatten() else {
        return false;
    };
    let step = step.get_or_insert_with(|| engine.background_step());
    step.with_stripe(stripe, |step| is_due() && listed.scan_some(step, stripe));
    true
}
