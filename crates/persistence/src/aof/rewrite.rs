//! Replacing the append-only file with a snapshot and a new increment.
//!
//! At every moment the manifest on disk leads to all that has been acknowledged: the new increment
//! is listed before it is written to, and the old files go only once the new base is listed.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use engine::{Engine, Step};
use keyspace::Snapshot;
use parking_lot::MutexGuard;

use super::Aof;
use super::manifest::{Manifest, Part};
use super::writer::{Increment, Writer};
use crate::Persistence;
use crate::durable::sync_folder_of;
use crate::rdb_file::{self, Source};

/// How long the cut waits for a write to end, while it holds every stripe.
const WRITER_PATIENCE: Duration = Duration::from_millis(5);

fn create(manifest: &Manifest, part: &Part) -> io::Result<Increment> {
    let path = manifest.path_of(part);
    File::create(&path).map(|file| Increment::new(path, file))
}

/// Goes on with the files that have just been loaded.
pub fn reopen(aof: &Aof, engine: &Engine, step: &mut Step) -> io::Result<()> {
    let mut manifest = Manifest::read(step.config())?;
    let file = if let Some(last) = manifest.increments.last() {
        let path = manifest.path_of(last);
        let file = OpenOptions::new().append(true).open(&path)?;
        Increment::new(path, file)
    } else {
        manifest.increments.push(manifest.next_increment());
        create(&manifest, &manifest.increments[0])
            .and_then(|file| manifest.write().map(|()| file))?
    };
    aof.size.store(manifest.size()?, Relaxed);
    aof.writer.lock().switch(engine, engine.keyspace.aof_log.last(), Some(file));
    aof.on.store(true, Release);
    aof.whole.store(true, Release);
    step.with_everything(|step| step.set_aof_log(true));
    Ok(())
}

/// Writes a new base. With `logs`, the log goes on from its cut in a new increment.
pub fn rewrite(
    persistence: &Persistence,
    engine: &Engine,
    step: &mut Step,
    logs: bool,
) -> io::Result<()> {
    let Persistence { aof, progress, .. } = persistence;
    let config = engine.config();
    let old = Manifest::read(&config)?;
    fs::create_dir_all(&old.folder)?;
    sync_folder_of(&old.folder)?;
    let (snapshot, mut writer) = cut(persistence, engine, step, logs)?;
    aof.on.store(logs, Release);
    let increment = logs.then(|| old.next_increment());
    let switched = increment
        .iter()
        .try_for_each(|part| switch(aof, engine, &mut writer, snapshot.aof_sequence, &old, part));
    aof.write_all(engine, writer);

    // After a failure the snapshot is still walked, to no file.
    progress.cancelled.fetch_or(switched.is_err(), Relaxed);
    let base = old.next_base(config.aof_use_rdb_preamble);
    let draft =
        rdb_file::write(Source::Cut(snapshot, step), &old.path_of(&base), &config, true, progress);
    switched.and(draft)?.publish()?;

    let new = Manifest {
        base: Some(base),
        increments: increment.into_iter().collect(),
        // The setting may have been turned on since the rewrite began.
        history: if engine.config().aof_disable_auto_gc { old.as_history() } else { Vec::new() },
        ..old.clone()
    };
    let writer = aof.writer.lock();
    let (open, written) = (writer.increment.clone(), aof.written.load(Acquire));
    drop(writer);
    aof.sync_increment(engine, open.as_deref(), written)?;
    let files = aof.files.lock();
    new.write()?;
    new.remove_strays(&old);
    drop(files);
    aof.size.store(new.size()?, Relaxed);

    // The new files make up for every failed sync but one of the new increment itself.
    let turn = aof.syncing.lock();
    if let Some(error) = open.as_ref().and_then(|open| open.sync_error.get()) {
        return Err(io::Error::other(error.clone()));
    }
    aof.whole.store(logs, SeqCst);
    if aof.outdated.load(SeqCst) {
        aof.whole.store(false, SeqCst);
    }
    aof.note_errors(engine, |errors| errors.sync = None);
    drop(turn);
    aof.ring(aof.syncer.lock());
    Ok(())
}

/// Cuts the snapshot for the new base, and takes the writer before it can pass that cut.
fn cut<'a>(
    persistence: &'a Persistence,
    engine: &Engine,
    step: &mut Step,
    logs: bool,
) -> io::Result<(Snapshot, MutexGuard<'a, Writer>)> {
    let aof = &persistence.aof;
    // The less is left to sync at the switch, the shorter replies wait.
    aof.sync(engine);
    loop {
        let cut = step.with_everything(|step| {
            let Some(writer) = aof.writer.try_lock_for(WRITER_PATIENCE) else { return Ok(None) };
            let snapshot = persistence.cut_whole_data(engine, step)?;
            step.set_aof_log(logs);
            aof.outdated.store(false, Release);
            io::Result::Ok(Some((snapshot, writer)))
        })?;
        match cut {
            Some(cut) => return Ok(cut),
            // The disk is slow, and is waited for with no stripe held.
            None => drop(aof.writer.lock()),
        }
    }
}

/// Ends the open increment with step `last`, and opens the next.
fn switch(
    aof: &Aof,
    engine: &Engine,
    writer: &mut Writer,
    last: u64,
    old: &Manifest,
    next: &Part,
) -> io::Result<()> {
    let listed_last = old.increments.last().map(|part| old.path_of(part));
    let open = writer
        .increment
        .clone()
        .filter(|open| aof.is_whole() && Some(&open.path) == listed_last.as_ref());
    let Some(open) = open else {
        // The old files lack something, so the new increment counts only once it has its base.
        writer.switch(engine, last, Some(create(old, next)?));
        aof.whole.store(false, Release);
        return Ok(());
    };
    aof.write(engine, writer, last)?;
    aof.sync_increment(engine, Some(&open), last)?;
    let (file, mut both) = (create(old, next)?, old.clone());
    both.increments.push(next.clone());
    both.write()?;
    writer.switch(engine, last, Some(file));
    Ok(())
}
