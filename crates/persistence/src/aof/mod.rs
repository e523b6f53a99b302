//! The append-only file, and the gate at which replies wait for it.
//!
//! A reply leaves once the log that it depends on has been written, so killing the process loses
//! nothing that was acknowledged. Under `appendfsync always` it also waits for the sync.
//!
//! One thread writes and another syncs, so a disk that hangs holds up no worker.

pub mod manifest;
pub mod reader;
mod replay;
mod rewrite;
mod syncer;
mod writer;

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};

use config::Config;
use engine::{Engine, Fields, Step};
use parking_lot::{Condvar, Mutex, MutexGuard};
pub use replay::{cut, load, load_file};
pub(crate) use rewrite::{reopen, rewrite};
pub use syncer::SyncRequest;
use syncer::{Syncer, TICK};
use tokio::sync::Notify;
use writer::{Increment, Writer};

const SNAPSHOT_ERROR: &str = "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to \
    persist to disk. Writes are refused until a snapshot succeeds; the log says why they fail, and \
    'stop-writes-on-bgsave-error no' lets writes through.";

/// With this much unwritten, the writer is woken for records that no reply waits for.
const WRITE_FROM: usize = 1 << 20;
/// With more than this unwritten, a replica takes no more from its primary.
const MAX_UNWRITTEN: usize = 64 << 20;

/// What a client that writes gets while the append-only file fails.
fn refusal(error: &str) -> String {
    format!("MISCONF Errors writing to the AOF file: {error}")
}

#[derive(Default)]
struct Errors {
    /// Writing is simply tried again.
    write: Option<String>,
    /// The kernel may have dropped what it could not sync, so only a rewrite mends this.
    sync: Option<String>,
}

#[derive(Default)]
pub struct Aof {
    /// The last steps that the kernel, and that the disk, has.
    written: AtomicU64,
    synced: AtomicU64,
    /// Replies wait for the sync.
    always: AtomicBool,
    failing: AtomicBool,
    /// Writes are to be refused for the sake of the other file.
    pub(super) is_snapshot_failing: AtomicBool,
    stopping: AtomicBool,
    stamps: AtomicBool,
    on: AtomicBool,
    /// The manifest leads to all the data, and ends with the open file.
    whole: AtomicBool,
    /// The data has been replaced since the last rewrite began.
    outdated: AtomicBool,
    size: AtomicU64,
    unwritten: AtomicU64,
    writer: Mutex<Writer>,
    writing_thread: OnceLock<Thread>,
    /// Held across each sync and the note of its outcome. Of two syncs at once, only one would
    /// hear of a failure, and the other would confirm what is lost.
    syncing: Mutex<()>,
    errors: Mutex<Errors>,
    /// Held while a rewrite replaces the manifest and removes files.
    files: Mutex<()>,
    /// Wakes the connections at the gate.
    progress: Notify,
    syncer: Mutex<Syncer>,
    bell: Condvar,
}

impl Aof {
    pub(super) fn configure(&self, config: &Config) {
        self.stamps.store(config.aof_timestamp_enabled, Relaxed);
        let mut syncer = self.syncer.lock();
        syncer.configure(config);
        self.follow_policy(&syncer);
        self.ring(syncer);
    }

    pub(super) fn is_on(&self) -> bool {
        self.on.load(Acquire)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole.load(Acquire)
    }

    /// The last step that is on disk, if the files hold all the data.
    pub fn synced_step(&self) -> Option<u64> {
        self.is_whole().then(|| self.synced.load(Acquire))
    }

    /// Has steps that no reply waits for synced at once, if the settings promise that.
    pub fn hurry(&self) {
        if self.always.load(Acquire) {
            self.ring(self.syncer.lock());
        }
    }

    /// Leaves the files as they are until a rewrite. Every stripe must be held.
    pub(super) fn note_outdated(&self, step: &mut Step) {
        step.set_aof_log(false);
        self.outdated.store(true, SeqCst);
        self.whole.store(false, SeqCst);
    }

    pub fn unwritten_bytes(&self, engine: &Engine) -> usize {
        self.unwritten.load(Relaxed) as usize + engine.keyspace.aof_log.waiting_bytes()
    }

    /// Says whether a replica may run more of its primary's stream. No reply holds it back, so it
    /// must wait when the disk falls far behind. If it is to ignore its disk, it stops logging
    /// instead, and a rewrite makes up for that later.
    pub fn has_room_for_stream(&self, engine: &Engine, step: &mut Step) -> bool {
        let unwritten = self.unwritten_bytes(engine);
        if unwritten >= WRITE_FROM {
            self.wake_writer();
        }
        if unwritten <= MAX_UNWRITTEN {
            return true;
        }
        let ignores_disk = engine.config().replica_ignore_disk_write_errors;
        if ignores_disk && !self.outdated.load(SeqCst) {
            tracing::warn!("The append-only file is too far behind, and waits for a rewrite");
            step.with_everything(|step| self.note_outdated(step));
        }
        ignores_disk
    }

    /// The size of all its files.
    pub(super) fn size(&self) -> u64 {
        self.size.load(Relaxed)
    }

    pub(super) fn error(&self) -> Option<String> {
        let errors = self.errors.lock();
        errors.sync.clone().or_else(|| errors.write.clone())
    }

    /// What a command that writes gets while the files cannot keep it.
    pub(super) fn write_error(&self) -> Option<String> {
        match self.error() {
            Some(error) => Some(refusal(&error)),
            None => self.is_snapshot_failing.load(Relaxed).then(|| SNAPSHOT_ERROR.into()),
        }
    }

    pub(super) fn info(&self, engine: &Engine, fields: &mut Fields) {
        let is_behind = self.synced.load(Relaxed) < self.written.load(Relaxed);
        fields
            .add("aof_buffer_length", self.unwritten_bytes(engine))
            .add("aof_pending_bio_fsync", u8::from(is_behind));
    }

    /// The last step that is as durable as the settings promise.
    #[inline]
    pub fn passed(&self) -> u64 {
        if self.always.load(Acquire) { &self.synced } else { &self.written }.load(Acquire)
    }

    /// Waits until a step has passed, or the disk fails. The error is then what a client that
    /// wrote must get in place of its replies.
    pub async fn commit(&self, sequence: u64) -> Result<(), String> {
        // The worker's other connections run first, so that one write serves them all.
        tokio::task::yield_now().await;
        loop {
            let progress = self.progress.notified();
            if self.passed() >= sequence {
                return Ok(());
            }
            if self.failing.load(Acquire)
                && let Some(error) = self.error()
            {
                return Err(refusal(&error));
            }
            if self.always.load(Acquire) {
                self.ring(self.syncer.lock());
            } else {
                self.wake_writer();
            }
            progress.await;
        }
    }

    fn wake_writer(&self) {
        if let Some(thread) = self.writing_thread.get() {
            thread.unpark();
        }
    }

    /// Writes the log whenever it is woken, until [`crate::Persistence::stop`].
    pub fn run_writer(&self, engine: &Engine) {
        self.writing_thread.get_or_init(thread::current);
        while !self.stopping.load(Acquire) {
            self.write_all(engine, self.writer.lock());
            thread::park_timeout(TICK);
        }
    }

    /// Writes all that is in the log, and lets go of the writer.
    fn write_all(&self, engine: &Engine, mut writer: MutexGuard<Writer>) {
        _ = self.write(engine, &mut writer, engine.keyspace.aof_log.last());
        drop(writer);
        self.progress.notify_waiters();
    }

    fn write(&self, engine: &Engine, writer: &mut Writer, last: u64) -> io::Result<()> {
        let count = |bytes| _ = self.size.fetch_add(bytes as u64, Relaxed);
        writer.drain(engine, last, self.stamps.load(Relaxed));
        self.unwritten.store(writer.pending.len() as u64, Relaxed);
        let written = writer.write(count);
        self.unwritten.store(writer.pending.len() as u64, Relaxed);
        if written.is_ok() {
            self.written.store(writer.drained(), Release);
        }
        if written.is_err() || self.failing.load(Acquire) {
            self.note_errors(engine, |errors| {
                errors.write = written.as_ref().err().map(ToString::to_string)
            });
        }
        written
    }

    /// Writes and syncs all that is in the log. Others go on writing during the sync.
    fn sync(&self, engine: &Engine) {
        let mut writer = self.writer.lock();
        _ = self.write(engine, &mut writer, engine.keyspace.aof_log.last());
        let increment = writer.increment.clone();
        let written = self.written.load(Acquire);
        drop(writer);
        self.progress.notify_waiters();
        if written > self.synced.load(Acquire) {
            _ = self.sync_increment(engine, increment.as_deref(), written);
        }
    }

    /// Syncs the open increment, which has the steps up to `written`. Every such sync is made here.
    fn sync_increment(
        &self,
        engine: &Engine,
        increment: Option<&Increment>,
        written: u64,
    ) -> io::Result<()> {
        let turn = self.syncing.lock();
        if let Some(increment) = increment.filter(|it| it.sync_error.get().is_none())
            && let Err(error) = increment.file.sync_data()
        {
            increment.sync_error.get_or_init(|| error.to_string());
        }
        let error = increment.and_then(|increment| increment.sync_error.get());
        if let Some(error) = error {
            self.whole.store(false, Release);
            self.note_errors(engine, |errors| errors.sync = Some(error.clone()));
        } else if self.errors.lock().sync.is_none() {
            self.synced.fetch_max(written, Release);
        }
        drop(turn);
        self.progress.notify_waiters();
        error.map_or(Ok(()), |error| Err(io::Error::other(error.clone())))
    }

    fn note_errors(&self, engine: &Engine, change: impl FnOnce(&mut Errors)) {
        let mut errors = self.errors.lock();
        change(&mut errors);
        let error = errors.sync.as_ref().or(errors.write.as_ref());
        match (self.failing.swap(error.is_some(), Release), error) {
            (false, Some(error)) => {
                tracing::warn!("Writes are refused, as the append-only file fails: {error}")
            }
            (true, None) => tracing::warn!("The append-only file works again"),
            _ => {}
        }
        drop(errors);
        engine.restrict(|restrictions| restrictions.write_error = self.write_error());
    }

    /// Writes and syncs the log, and says whether the files then hold all the data.
    pub(super) fn make_durable(&self, engine: &Engine) -> bool {
        self.sync(engine);
        self.is_whole() && !self.failing.load(Acquire)
    }

    /// Writes the log out, and keeps the files as they are for as long as the guard lives. Every
    /// stripe must be held.
    pub(super) fn hold_files(&self, engine: &Engine) -> MutexGuard<'_, ()> {
        self.write_all(engine, self.writer.lock());
        self.files.lock()
    }

    pub(super) fn turn_off(&self, engine: &Engine, step: &mut Step) {
        step.with_everything(|step| step.set_aof_log(false));
        self.sync(engine);
        let last = engine.keyspace.aof_log.last();
        self.writer.lock().switch(engine, last, None);
        self.unwritten.store(0, Relaxed);
        self.on.store(false, Release);
        self.whole.store(false, Release);
        self.note_errors(engine, |errors| *errors = Errors::default());
        self.written.store(last, Release);
        self.synced.store(last, Release);
        self.progress.notify_waiters();
    }
}
