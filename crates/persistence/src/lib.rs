//! Snapshots and the append-only file: when they are written, and how they are loaded.

pub mod aof;
pub mod commands;
pub mod durable;
mod foreground;
mod info;
pub mod load;
pub mod rdb_file;
mod scheduler;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use aof::Aof;
use config::Config;
use engine::{DeferredReply, Engine, Step};
use keyspace::{Snapshot, unix_time};
use parking_lot::{Condvar, Mutex};
use rdb_file::Progress;
pub use scheduler::Replicas;

/// A snapshot for the file, with its number.
struct Picture {
    snapshot: Snapshot,
    number: u64,
}

/// What the background thread does. There is one snapshot at a time, and so one job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Save,
    Rewrite,
    /// A snapshot for replicas.
    Sync,
}

/// How one kind of job has gone.
#[derive(Default)]
struct History {
    scheduled: bool,
    started: u64,
    failures: u32,
    last_took: Option<Duration>,
    last_ended: Option<Instant>,
}

impl History {
    fn record(&mut self, succeeded: bool) {
        self.failures = if succeeded { 0 } else { self.failures + 1 };
        self.last_ended = Some(Instant::now());
    }

    /// After a failure, the job waits 1, 2, 4 and then 8 seconds before it starts by itself.
    fn has_rested(&self) -> bool {
        let rest = Duration::from_secs((1 << self.failures.min(4)) / 2);
        self.last_ended.is_none_or(|ended| ended.elapsed() >= rest)
    }
}

#[derive(Default)]
struct State {
    running: Option<(Job, Instant)>,
    /// A save that a command has cut, and the client that waits for it.
    handed_over: Option<(Picture, Option<DeferredReply>)>,
    /// The clients whose SAVE waits for another kind of job to end.
    awaiting_save: Vec<DeferredReply>,
    saves: History,
    rewrites: History,
    syncs: History,
    /// The data has been dropped for a full sync, and the files must keep what they have.
    has_no_data: bool,
    /// In Unix seconds.
    last_save: u64,
    /// The count of changes that the last save included.
    saved_changes: u64,
    aof_wanted: bool,
    /// The size of the AOF after its last rewrite.
    aof_base_size: u64,
    stopping: bool,
}

impl State {
    fn history(&mut self, job: Job) -> &mut History {
        match job {
            Job::Save => &mut self.saves,
            Job::Rewrite => &mut self.rewrites,
            Job::Sync => &mut self.syncs,
        }
    }

    fn job(&self) -> Option<Job> {
        self.running.map(|(job, _)| job)
    }

    fn note_saved(&mut self, changes: u64) {
        self.last_save = unix_time().as_secs();
        self.saved_changes = changes;
    }
}

/// A server's files, and the state of the thread that writes snapshots.
///
/// Stripes are taken before any of its locks.
#[derive(Default)]
pub struct Persistence {
    pub aof: Aof,
    state: Mutex<State>,
    /// The number of the picture that is in the snapshot's file. It is held while the file is
    /// replaced, so that an older picture cannot come last. It is not part of `state`, which INFO
    /// takes, because freeing the old file can take long.
    publishing: Mutex<u64>,
    /// Numbers the pictures of the data in the order in which they are taken.
    pictures: AtomicU64,
    bell: Condvar,
    progress: Progress,
    loading: load::Progress,
    failed_save_stops_writes: AtomicBool,
}

impl Persistence {
    /// Takes up the settings, at the start and whenever they change.
    pub fn configure(&self, engine: &Engine, config: &Config) {
        self.failed_save_stops_writes
            .store(config.stop_writes_on_bgsave_error && !config.save.is_empty(), Relaxed);
        self.aof.configure(config);
        let mut state = self.state.lock();
        if state.aof_wanted != config.appendonly {
            state.aof_wanted = config.appendonly;
            state.rewrites.scheduled = config.appendonly;
            self.cancel(&state, Job::Rewrite);
            self.bell.notify_one();
        }
        drop(state);
        self.update_restrictions(engine);
    }

    pub fn look_for_work(&self) {
        let _asleep_or_yet_to_look = self.state.lock();
        self.bell.notify_one();
    }

    /// Has clients told LOADING, and no file written, until [`Self::note_new_data`].
    pub fn note_no_data(&self, engine: &Engine) {
        engine.restrict(|restrictions| restrictions.loading = true);
        self.state.lock().has_no_data = true;
    }

    /// All the data has been replaced, and the files are to follow. Every stripe must be held.
    pub fn note_new_data(&self, engine: &Engine, step: &mut Step) {
        self.aof.note_outdated(step);
        let mut state = self.state.lock();
        state.has_no_data = false;
        state.rewrites.scheduled |= state.aof_wanted;
        state.saves.scheduled |= !step.config().save.is_empty();
        self.cancel(&state, Job::Rewrite);
        self.bell.notify_one();
        drop(state);
        engine.restrict(|restrictions| restrictions.loading = false);
    }

    /// Has its threads end.
    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.progress.cancelled.store(true, Relaxed);
        self.bell.notify_one();
        self.aof.stop();
    }

    /// Refuses writes while they cannot be made to last, and lets them through again.
    fn update_restrictions(&self, engine: &Engine) {
        engine.restrict(|restrictions| {
            let save_failed =
                self.failed_save_stops_writes.load(Relaxed) && self.state.lock().saves.failures > 0;
            self.aof.is_snapshot_failing.store(save_failed, Relaxed);
            restrictions.write_error = self.aof.write_error();
        });
    }

    /// Cancels the running job if it is of this kind, and says whether it was.
    fn cancel(&self, state: &State, job: Job) -> bool {
        let is_running = state.job() == Some(job);
        self.progress.cancelled.fetch_or(is_running, Relaxed);
        is_running
    }

    fn begin(&self, state: &mut State, job: Job) {
        state.running = Some((job, Instant::now()));
        let history = state.history(job);
        history.scheduled = false;
        history.started += 1;
        self.progress.restart();
    }

    /// Every stripe must be held.
    fn number_picture(&self) -> u64 {
        self.pictures.fetch_add(1, Relaxed) + 1
    }

    /// Puts a picture in place, unless the file has a newer one.
    fn publish(&self, draft: durable::Draft, number: u64, changes: u64) -> io::Result<()> {
        let mut published = self.publishing.lock();
        if number > *published {
            draft.publish()?;
            *published = number;
            self.state.lock().note_saved(changes);
        }
        Ok(())
    }
}
