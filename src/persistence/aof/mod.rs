//! The append-only file, and the gate at which replies wait for it.
//!
//! A reply leaves once the log that it depends on has been written, so killing the process loses
//! nothing that was acknowledged. Under `appendfsync always` it also waits for the sync.

pub mod manifest;
pub mod reader;
mod replay;
mod rewrite;
mod syncer;
mod writer;

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use engine::Engine;
use engine::config::Config;
use engine::info::Fields;
use engine::prelude::Context;
use parking_lot::{Condvar, Mutex, MutexGuard};
pub use replay::{cut, load, starts_with_rdb};
pub use rewrite::{reopen, rewrite};
pub use syncer::SyncRequest;
use syncer::Syncer;
use tokio::sync::Notify;
use writer::Writer;

use super::Persistence;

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
    stamps: AtomicBool,
    on: AtomicBool,
    /// The manifest leads to all the data, and ends with the open file.
    whole: AtomicBool,
    /// The data has been replaced since the last rewrite began.
    outdated: AtomicBool,
    size: AtomicU64,
    unwritten: AtomicU64,
    writer: Mutex<Writer>,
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
        self.always.store(syncer.always(), Release);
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
    pub(super) fn note_outdated(&self, ctx: &mut Context) {
        ctx.set_logging(false);
        self.outdated.store(true, SeqCst);
        self.whole.store(false, SeqCst);
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten.load(Relaxed) as usize
    }

    /// The size of all its files.
    pub(super) fn size(&self) -> u64 {
        self.size.load(Relaxed)
    }

    pub(super) fn error(&self) -> Option<String> {
        let errors = self.errors.lock();
        errors.sync.clone().or_else(|| errors.write.clone())
    }

    pub(super) fn info(&self, fields: &mut Fields) {
        let is_behind = self.synced.load(Relaxed) < self.written.load(Relaxed);
        fields
            .add("aof_buffer_length", self.unwritten.load(Relaxed))
            .add("aof_pending_bio_fsync", u8::from(is_behind));
    }

    /// The last step that is as durable as the settings promise.
    #[inline]
    pub fn passed(&self) -> u64 {
        if self.always.load(Acquire) { &self.synced } else { &self.written }.load(Acquire)
    }

    /// Waits until a step has passed, or the disk fails. The error is then what a client that
    /// wrote must get in place of its replies, if the settings promise it the disk.
    pub async fn commit(&self, engine: &Engine, sequence: u64) -> Result<(), String> {
        // The worker's other connections run first, so that one write serves them all.
        tokio::task::yield_now().await;
        loop {
            let (progress, always) = (self.progress.notified(), self.always.load(Acquire));
            if self.passed() >= sequence {
                return Ok(());
            }
            if self.failing.load(Acquire)
                && let Some(error) = self.error()
            {
                return if always {
                    Err(format!("MISCONF Errors writing to the AOF file: {error}"))
                } else {
                    Ok(())
                };
            }
            if always {
                self.ring(self.syncer.lock());
            } else if let Some(writer) = self.writer.try_lock() {
                self.write_all(engine, writer);
                continue;
            }
            progress.await;
        }
    }

    /// Writes all that is in the log, and lets go of the writer.
    fn write_all(&self, engine: &Engine, mut writer: MutexGuard<Writer>) {
        _ = self.write(engine, &mut writer, engine.log.last());
        drop(writer);
        self.progress.notify_waiters();
    }

    fn write(&self, engine: &Engine, writer: &mut Writer, last: u64) -> io::Result<()> {
        let count = |bytes| _ = self.size.fetch_add(bytes as u64, Relaxed);
        let written = writer.write(engine, last, self.stamps.load(Relaxed), count);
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
        _ = self.write(engine, &mut writer, engine.log.last());
        let (file, written) = (writer.file.clone(), self.written.load(Acquire));
        drop(writer);
        self.progress.notify_waiters();
        if written > self.synced.load(Acquire) {
            _ = self.note_sync(engine, written, file.map_or(Ok(()), |(_, file)| file.sync_data()));
            self.progress.notify_waiters();
        }
    }

    fn note_sync(&self, engine: &Engine, written: u64, outcome: io::Result<()>) -> io::Result<()> {
        if let Err(error) = &outcome {
            self.whole.store(false, Release);
            self.note_errors(engine, |errors| errors.sync = Some(error.to_string()));
        } else if self.errors.lock().sync.is_none() {
            self.synced.fetch_max(written, Release);
        }
        outcome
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
        Persistence::of(engine).update_restrictions(engine);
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

    pub(super) fn turn_off(&self, ctx: &mut Context) {
        ctx.with_everything(|ctx| ctx.set_logging(false));
        self.sync(&ctx.engine);
        let last = ctx.engine.log.last();
        self.writer.lock().switch(&ctx.engine, last, None);
        self.on.store(false, Release);
        self.whole.store(false, Release);
        self.note_errors(&ctx.engine, |errors| *errors = Errors::default());
        self.written.store(last, Release);
        self.synced.store(last, Release);
        self.progress.notify_waiters();
    }
}
