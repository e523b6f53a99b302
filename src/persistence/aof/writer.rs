//! Writes the log to the increment that is open.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;

use engine::{Drainer, Engine, unix_time};

/// A buffer that has grown past this shrinks again.
const LARGEST_KEPT: usize = 4 << 20;

#[derive(Default)]
pub struct Writer {
    drainer: Drainer,
    /// Drained, but not written: the disk has failed.
    pub pending: Vec<u8>,
    /// Without one, records are dropped.
    pub file: Option<(PathBuf, Arc<File>)>,
    /// The second of the last `#TS` line.
    stamped: u64,
}

impl Writer {
    pub fn drained(&self) -> u64 {
        self.drainer.drained()
    }

    /// Writes the steps up to `last`, and counts the bytes. What a failure leaves is written next time.
    pub fn write(
        &mut self,
        engine: &Engine,
        last: u64,
        stamps: bool,
        mut count: impl FnMut(usize),
    ) -> io::Result<()> {
        if stamps && last > self.drained() {
            let now = unix_time().as_secs();
            if std::mem::replace(&mut self.stamped, now) < now {
                write!(self.pending, "#TS:{now}\r\n")?;
            }
        }
        self.drainer.drain(&engine.log, last, &mut self.pending);
        while let Some((_, file)) = self.file.as_ref().filter(|_| !self.pending.is_empty()) {
            match (&**file).write(&self.pending) {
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

    /// Drops what is left of the steps up to `last`, and writes those after them to `file`.
    pub fn switch(&mut self, engine: &Engine, last: u64, file: Option<(PathBuf, File)>) {
        self.drainer.drain(&engine.log, last, &mut self.pending);
        self.drainer.forget_database();
        self.pending.clear();
        (self.file, self.stamped) = (file.map(|(path, file)| (path, Arc::new(file))), 0);
    }
}
