//! Writes a snapshot to a file.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use config::Config;
use engine::{Engine, REDIS_VERSION, Step};
use keyspace::{Sink, Snapshot, unix_time};
use rdb::{Checksum, Encoder, Version};

use super::durable::Draft;

const WRITE_SIZE: usize = 256 * 1024;
/// With incremental fsync, no more than this is left for the disk to catch up on.
const SYNC_EVERY: usize = 32 << 20;

#[derive(Default)]
pub struct Progress {
    pub keys_done: AtomicUsize,
    pub keys: AtomicUsize,
    pub cancelled: AtomicBool,
}

impl Progress {
    pub fn restart(&self) {
        self.keys_done.store(0, Relaxed);
        self.cancelled.store(false, Relaxed);
    }

    /// Counts this many more keys, and says whether the rest is still wanted.
    pub fn advance(&self, keys: usize, config: &Config) -> bool {
        self.keys_done.fetch_add(keys, Relaxed);
        let delay = Duration::from_micros(config.rdb_key_save_delay.max(0) as u64);
        for _ in (0..keys).take_while(|_| !delay.is_zero() && !self.cancelled.load(Relaxed)) {
            let began = Instant::now();
            while let Some(left) = delay.checked_sub(began.elapsed())
                && !self.cancelled.load(Relaxed)
            {
                thread::sleep(left.min(LONGEST_SLEEP));
            }
        }
        !self.cancelled.load(Relaxed)
    }
}

/// A delay for each key is slept in pieces of this, so that it holds up no cancelling.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

pub(crate) enum Source<'a> {
    /// With the step that walks it.
    Cut(Snapshot, &'a mut Step),
    /// The data as it is, with every stripe held while it is written.
    Held(&'a Engine, &'a Step),
    /// All but its end is in memory.
    Encoded(Box<Encoder>),
}

impl Source<'static> {
    /// The data as it is, which should be little. Every stripe must be held.
    pub(crate) fn encoded(engine: &Engine, step: &Step) -> Self {
        let mut encoder = encoder(step.config(), false);
        engine.write_everything(step, &mut encoder, &mut KeepingAll);
        Self::Encoded(Box::new(encoder))
    }
}

/// Leaves all bytes with the encoder.
struct KeepingAll;

impl Sink for KeepingAll {
    fn take(&mut self, _: &mut Vec<u8>) {}

    fn proceed(&mut self, _: usize) -> bool {
        true
    }
}

struct FileSink<'a> {
    /// After a failure, the rest is dropped.
    draft: io::Result<Draft>,
    checksum: Checksum,
    unsynced: usize,
    sync_every: usize,
    config: &'a Config,
    progress: &'a Progress,
}

impl FileSink<'_> {
    fn write(&mut self, bytes: &[u8]) {
        let Ok(Draft { file, .. }) = &mut self.draft else { return };
        self.unsynced += bytes.len();
        let mut written = file.write_all(bytes);
        if self.unsynced >= self.sync_every {
            written = written.and_then(|()| file.sync_data());
            self.unsynced = 0;
        }
        if let Err(error) = written {
            self.draft = Err(error);
        }
    }

    fn flush(&mut self, bytes: &mut Vec<u8>) {
        self.checksum.add(bytes);
        self.write(bytes);
        bytes.clear();
    }

    /// Writes the last records, the checksum and the header.
    fn end_rdb(mut self, mut encoder: Encoder) -> io::Result<Draft> {
        encoder.end();
        self.flush(&mut encoder.bytes);
        let header = encoder.version().header();
        let checksum =
            if self.config.rdbchecksum { self.checksum.value_after(header.as_bytes()) } else { 0 };
        self.write(&checksum.to_le_bytes());
        let draft = self.draft?;
        draft.file.write_all_at(header.as_bytes(), 0)?;
        Ok(draft)
    }
}

impl Sink for FileSink<'_> {
    fn take(&mut self, bytes: &mut Vec<u8>) {
        if bytes.len() >= WRITE_SIZE {
            self.flush(bytes);
        }
    }

    fn proceed(&mut self, keys: usize) -> bool {
        if !self.progress.advance(keys, self.config) {
            self.draft = Err(ErrorKind::Interrupted.into());
        }
        self.draft.is_ok()
    }
}

/// An encoder with the aux fields that every snapshot has.
pub fn encoder(config: &Config, is_aof_base: bool) -> Encoder {
    let mut encoder = Encoder::new(config.rdbcompression);
    if is_aof_base && !config.aof_use_rdb_preamble {
        encoder.write_commands();
    }
    encoder.aux("redis-ver", REDIS_VERSION);
    encoder.aux("russet-ver", env!("CARGO_PKG_VERSION"));
    encoder.aux("redis-bits", usize::BITS.to_string());
    encoder.aux("ctime", unix_time().as_secs().to_string());
    encoder.aux("aof-base", if is_aof_base { "1" } else { "0" });
    encoder
}

/// Writes and syncs a file that is to replace `target`.
pub(super) fn write(
    source: Source,
    target: &Path,
    config: &Config,
    is_aof_base: bool,
    progress: &Progress,
) -> io::Result<Draft> {
    let incremental = if is_aof_base {
        config.aof_rewrite_incremental_fsync
    } else {
        config.rdb_save_incremental_fsync
    };
    let mut sink = FileSink {
        draft: Draft::create(target),
        checksum: Checksum::default(),
        unsynced: 0,
        sync_every: if incremental { SYNC_EVERY } else { usize::MAX },
        config,
        progress,
    };
    let mut encoder = encoder(config, is_aof_base);
    if !encoder.writes_commands() {
        // The header comes last, once the data has decided the version.
        sink.write(&[0; Version::HEADER_LEN]);
    }
    match source {
        Source::Cut(snapshot, step) => {
            progress.keys.store(snapshot.keys, Relaxed);
            snapshot.write(step, &mut encoder, &mut sink);
        }
        Source::Held(engine, step) => engine.write_everything(step, &mut encoder, &mut sink),
        Source::Encoded(encoded) => encoder = *encoded,
    }
    let draft = if encoder.writes_commands() {
        sink.flush(&mut encoder.bytes);
        sink.draft?
    } else {
        sink.end_rdb(encoder)?
    };
    draft.file.sync_all()?;
    Ok(draft)
}
