//! Writes the log to the increment that is open.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use engine::Engine;
use keyspace::{Drainer, unix_time};

/// A buffer that has grown past this shrinks again.
const LARGEST_KEPT: usize = 4 << 20;

/// An increment that is open for writing.
pub struct Increment {
    pub path: PathBuf,
    pub file: File,
    /// Why a sync of it has failed. The kernel reports that once, and may drop the pages, so a
    /// later sync that succeeds proves nothing.
    pub sync_error: OnceLock<String>,
}

impl Increment {
    pub fn new(path: PathBuf, file: File) -> Self {
        Self { path, file, sync_error: OnceLock::new() }
    }
}

#[derive(Default)]
pub struct Writer {
    drainer: Drainer,
    /// Drained, and not written yet.
    pub pending: Vec<u8>,
    /// Without one, records are dropped.
    pub increment: Option<Arc<Increment>>,
    /// The second of the last `#TS` line.
    stamped: u64,
}

impl Writer {
    pub fn drained(&self) -> u64 {
        self.drainer.drained()
    }

    /// Takes the steps up to `last` from the log, to be written next.
    pub fn drain(&mut self, engine: &Engine, last: u64, stamps: bool) {
        if stamps && last > self.drained() {
            let now = unix_time().as_secs();
            if std::mem::replace(&mut self.stamped, now) < now {
                self.pending.extend(format!("#TS:{now}\r\n").bytes());
            }
        }
        self.drainer.drain(&engine.keyspace.aof_log, last, &mut self.pending);
    }

    /// Writes what is pending, and counts the bytes. What a failure leaves is written next time.
    pub fn write(&mut self, mut count: impl FnMut(usize)) -> io::Result<()> {
        while let Some(increment) = self.increment.as_ref().filter(|_| !self.pending.is_empty()) {
            match (&increment.file).write(&self.pending) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => count(self.pending.drain(..written).len()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.pending.clear();
        self.pending.shrink_to(LARGEST_KEPT);
        Ok(())
    }

    /// Drops what is left of the steps up to `last`, and writes those after them to `next`.
    pub fn switch(&mut self, engine: &Engine, last: u64, next: Option<Increment>) {
        self.drainer.drain(&engine.keyspace.aof_log, last, &mut self.pending);
        self.drainer.forget_database();
        self.pending.clear();
        self.increment = next.map(Arc::new);
        self.stamped = 0;
    }
}
