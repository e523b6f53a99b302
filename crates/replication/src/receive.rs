//! A replica's side of a full sync. Clients see the new data only once it is whole.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use engine::{Staging, Step};
use keyspace::Policy;
use persistence::load::Loader;
use rdb::{Fault, FileError, Splitter};

use super::history::{Position, random_id};
use super::retry::Failure;
use super::wire::{Tie, Wire};

/// Old data up to this size is kept beside the new, whatever `repl-diskless-load` says.
const ALWAYS_KEPT: usize = 64 << 20;
const MARK_LEN: usize = 40;

/// The snapshot's bytes, which end at a length or at a mark.
struct Payload<'a, 'b> {
    wire: &'a mut Wire<'b>,
    /// Until it has been found.
    mark: Option<Vec<u8>>,
    /// How many more bytes are known to be the snapshot's.
    left: u64,
    /// What follows them and is no part of the stream.
    trailer: usize,
    /// Where all that is read is written too.
    copy: Option<&'a File>,
}

impl Read for Payload<'_, '_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.wire.keep_alive()?;
        while let Some(mark) = self.mark.as_ref().filter(|_| self.left == 0) {
            let buffered = self.wire.buffered();
            if let Some(at) = memchr::memmem::find(buffered, mark) {
                self.left = at as u64;
                self.mark = None;
                self.trailer = MARK_LEN;
            } else if buffered.len() > MARK_LEN {
                self.left = (buffered.len() - MARK_LEN) as u64;
            } else {
                self.wire.fill()?;
            }
        }
        while self.left > 0 && self.wire.buffered().is_empty() {
            self.wire.fill()?;
        }
        let size = self.wire.buffered().take(self.left).read(out)?;
        if let Some(file) = &mut self.copy {
            file.write_all(&out[..size]).map_err(|error| io::Error::other(cannot_store(error)))?;
        }
        self.wire.consume(size);
        self.left -= size as u64;
        self.wire.tie.with(|upstream| upstream.received.0 += size as u64).map(|()| size)
    }
}

impl Payload<'_, '_> {
    /// Goes on to where the stream begins.
    fn finish(mut self) -> io::Result<()> {
        io::copy(&mut self, &mut io::sink())?;
        self.wire.consume(self.trailer);
        Ok(())
    }
}

/// A snapshot that has been put on disk. The primary goes on hearing from its reader.
struct Download<'a, 'b> {
    file: &'a File,
    wire: &'a mut Wire<'b>,
}

impl Read for Download<'_, '_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // The old data is gone, so this is worth finishing even without a primary.
        _ = self.wire.keep_alive();
        self.wire.tie.check()?;
        self.file.read(out)
    }
}

fn cannot_store(error: io::Error) -> Failure {
    Failure::Data(format!("the primary's snapshot cannot be stored: {error}"))
}

fn cannot_load(error: impl std::fmt::Display) -> Failure {
    Failure::Data(format!("the primary's snapshot cannot be loaded: {error}"))
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match error.fault {
            Fault::Io(error) => error.into(),
            _ => cannot_load(error),
        }
    }
}

/// Takes the snapshot that stands at this offset of the stream with this id.
pub fn receive(step: &mut Step, wire: &mut Wire, id: String, offset: u64) -> Result<(), Failure> {
    let (header, tie) = (wire.line()?, wire.tie);
    let (engine, config) = (tie.engine, tie.engine.config());
    let mark = header.strip_prefix("$EOF:").filter(|mark| mark.len() == MARK_LEN).map(Vec::from);
    let len = header.strip_prefix('$').and_then(|len| len.parse().ok());
    if mark.is_none() && len.is_none() {
        return Err(Failure::answer("a full sync", &header));
    }
    tie.with(|upstream| upstream.received = (0, len))?;
    let size = len.unwrap_or(u64::MAX);
    let mut payload = Payload { wire, mark, left: len.unwrap_or(0), trailer: 0, copy: None };

    let keeps_old =
        config.repl_diskless_load == "swapdb" || engine.keyspace.used_memory() <= ALWAYS_KEPT;
    let (staging, db) = if keeps_old || config.repl_diskless_load == "flushdb" {
        if !keeps_old {
            step.alone(|step| drop_old_data(tie, step))?;
        }
        let staged = stage(tie, &mut payload, size)?;
        payload.finish()?;
        staged
    } else {
        let mut file = tempfile::tempfile_in(&config.dir).map_err(cannot_store)?;
        let mut payload = Payload { copy: Some(&file), ..payload };
        let mut splitter = Splitter::new(&mut payload, size, engine.checks_checksums())?;
        while splitter.next_chunk()?.is_some() {}
        payload.finish()?;
        let size = file.stream_position()?;
        file.rewind()?;
        step.alone(|step| drop_old_data(tie, step))?;
        stage(tie, Download { file: &file, wire }, size)?
    };

    step.alone(|step| {
        tie.check()?;
        engine.adopt(step, &staging).map_err(cannot_load)?;
        restart_history(tie, Position { id, offset, db });
        tie.replication.persistence.note_new_data(engine, step);
        Ok(())
    })
}

/// Builds the new data, and gives the database that the stream has selected.
fn stage(tie: Tie, source: impl Read, size: u64) -> Result<(Arc<Staging>, u32), Failure> {
    let config = tie.engine.config();
    let staging = Arc::new(Staging::new(config.io_threads));
    let mut step = tie.engine.background_step().for_staging(&staging);
    let mut loader =
        Loader::new(&tie.replication.persistence, tie.engine, &mut step, config.io_threads);
    loader.expect_bytes(if size == u64::MAX { 0 } else { size });
    loader.rdb(source, size, Policy { keep_expired: true, ..Policy::default() })?;
    let db =
        loader.aux.get(&b"repl-stream-db"[..]).and_then(|db| str::from_utf8(db).ok()?.parse().ok());
    Ok((staging, db.filter(|&db| (db as usize) < config.databases).unwrap_or(0)))
}

fn drop_old_data(tie: Tie, step: &mut Step) -> io::Result<()> {
    tie.check()?;
    tracing::info!("Dropping the old data, to make room for the primary's");
    tie.replication.persistence.note_no_data(tie.engine);
    restart_history(tie, Position { id: random_id(), offset: 0, db: 0 });
    // The rules stay, so that the sync can say which of them it drops.
    tie.engine.drop_data(step);
    Ok(())
}

fn restart_history(tie: Tie, position: Position) {
    let mut state = tie.replication.state.lock();
    state.drop_replicas();
    state.history.restart_at(position);
}
