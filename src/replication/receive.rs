//! A replica's side of a full sync. Clients see the new data only once it is whole.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use engine::prelude::Context;
use engine::{Policy, Staging};
use rdb::{Fault, FileError, Splitter};

use super::Replication;
use super::history::{Position, random_id};
use super::retry::Failure;
use super::wire::Wire;
use crate::persistence::Persistence;
use crate::persistence::load::Loader;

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
                (self.left, self.mark, self.trailer) = (at as u64, None, MARK_LEN);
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
struct Download<'a, 'b>(&'a File, &'a mut Wire<'b>);

impl Read for Download<'_, '_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // The old data is gone, so this is worth finishing even without a primary.
        _ = self.1.keep_alive();
        self.1.tie.with(|_| ()).and_then(|()| self.0.read(out))
    }
}

fn cannot_store(error: io::Error) -> Failure {
    Failure::Data(format!("the primary's snapshot cannot be stored: {error}"))
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match error.fault {
            Fault::Io(error) => error.into(),
            _ => Self::Data(format!("the primary's snapshot cannot be loaded: {error}")),
        }
    }
}

/// Takes the snapshot that stands at this offset of the stream with this id.
pub fn receive(ctx: &mut Context, wire: &mut Wire, id: String, offset: u64) -> Result<(), Failure> {
    let (header, config, tie) = (wire.line()?, ctx.engine.config(), wire.tie);
    let mark = header.strip_prefix("$EOF:").filter(|mark| mark.len() == MARK_LEN).map(Vec::from);
    let len = header.strip_prefix('$').and_then(|len| len.parse().ok());
    if mark.is_none() && len.is_none() {
        return Err(Failure::answer("a full sync", &header));
    }
    tie.with(|upstream| upstream.received = (0, len))?;
    let size = len.unwrap_or(u64::MAX);
    let mut payload = Payload { wire, mark, left: len.unwrap_or(0), trailer: 0, copy: None };

    let keeps_old =
        config.repl_diskless_load == "swapdb" || ctx.engine.used_memory() <= ALWAYS_KEPT;
    let (staging, db) = if keeps_old || config.repl_diskless_load == "flushdb" {
        if !keeps_old {
            ctx.alone(|ctx| tie.with(|_| ()).map(|()| drop_old_data(ctx)))?;
        }
        let staged = stage(ctx, &mut payload, size)?;
        payload.finish()?;
        staged
    } else {
        let mut file = tempfile::tempfile_in(&config.dir).map_err(cannot_store)?;
        let mut payload = Payload { copy: Some(&file), ..payload };
        let mut splitter = Splitter::new(&mut payload, size, ctx.engine.checks_checksums())?;
        while splitter.next_chunk()?.is_some() {}
        payload.finish()?;
        let size = file.stream_position()?;
        file.rewind()?;
        ctx.alone(|ctx| tie.with(|_| ()).map(|()| drop_old_data(ctx)))?;
        stage(ctx, Download(&file, wire), size)?
    };

    ctx.alone(|ctx| {
        tie.with(|_| ())?;
        let refused =
            |error| Failure::Data(format!("the primary's snapshot cannot be loaded: {error}"));
        ctx.adopt(&staging).map_err(refused)?;
        restart_history(ctx, Position { id, offset, db });
        Persistence::of(tie.engine).note_new_data(ctx);
        Ok(())
    })
}

/// Builds the new data, and gives the database that the stream has selected.
fn stage(ctx: &Context, source: impl Read, size: u64) -> Result<(Arc<Staging>, u32), Failure> {
    let staging = Arc::default();
    let mut staged = Context::staging(&ctx.engine, &staging);
    let mut loader = Loader::new(Persistence::of(&ctx.engine), &mut staged, ctx.config.io_threads);
    loader.expect_bytes(if size == u64::MAX { 0 } else { size });
    loader.rdb(source, size, Policy { keep_expired: true, ..Policy::default() })?;
    let db =
        loader.aux.get(&b"repl-stream-db"[..]).and_then(|db| str::from_utf8(db).ok()?.parse().ok());
    Ok((staging, db.filter(|&db| (db as usize) < ctx.config.databases).unwrap_or(0)))
}

fn drop_old_data(ctx: &mut Context) {
    tracing::info!("Dropping the old data, to make room for the primary's");
    Persistence::of(&ctx.engine).note_no_data(&ctx.engine);
    restart_history(ctx, Position { id: random_id(), offset: 0, db: 0 });
    // The rules stay, so that the sync can say which of them it drops.
    ctx.drop_data();
}

fn restart_history(ctx: &Context, position: Position) {
    let mut state = Replication::of(&ctx.engine).state.lock();
    state.drop_replicas();
    state.history.restart_at(position);
}
