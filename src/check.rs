//! `russet check`: finds the first fault in a snapshot or an append-only file, or takes one back in time.
//!
//! It runs the server's own loader on an engine without sockets, so the two agree about every file.

use std::error::Error;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use config::Config;
use keyspace::Policy;
use persistence::aof::{self, manifest::Manifest};
use persistence::durable::sync_folder_of;
use persistence::load::{Loader, Tally};

use crate::host::assemble;
use crate::net::Listeners;
use crate::process::Process;
use crate::progress;
use crate::settings::{self, Invocation};
use crate::tls::Tls;

const USAGE: &str = "usage: russet check [--fix | --truncate-to-timestamp UNIX-TIME] FILE [CONFIG] \
    [--directive value ...], where FILE is an RDB file, an AOF or an AOF's manifest";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A file to load.
struct Part {
    path: PathBuf,
    /// Nothing is replayed on top of it, so its values need not be kept.
    is_snapshot: bool,
    /// Only empty files follow it, so cutting its tail loses nothing.
    is_last: bool,
    /// It was asked for, and is not only loaded for the sake of a later one.
    is_reported: bool,
}

/// What the file is known to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    Anything,
    Snapshot,
}

/// Checks what the arguments name, printing a line for each file that is sound.
pub fn run(args: impl Iterator<Item = OsString>, expected: Expected) -> Result<()> {
    let (fixes, mut args): (Vec<_>, Vec<_>) = args.partition(|arg| arg == "--fix");
    let until = take_timestamp(&mut args)?;
    let mut args = args.into_iter();
    let path = args.next().filter(|path| !path.as_encoded_bytes().starts_with(b"-"));
    let path = PathBuf::from(path.ok_or(USAGE)?);
    let Invocation::Serve(loaded) = settings::load(args)? else { return Err(USAGE.into()) };

    let tls = Tls::new(&Config::default())?;
    let (engine, parts) = assemble(loaded.config, Process::new(None, tls), Listeners::default())?;
    // The end of the process frees the data sooner.
    let engine = ManuallyDrop::new(engine);
    let mut step = engine.background_step();
    let files =
        parts_of(&path, expected).map_err(|error| format!("{}: {error}", path.display()))?;
    if let Some(until) = until {
        if !fixes.is_empty() {
            return Err(USAGE.into());
        }
        let mut loader = Loader::new(&parts.persistence, &engine, &mut step, 1);
        return go_back_to(until, &mut loader, &files);
    }
    // The aux fields of an AOF's base say which release wrote its increments.
    let mut aux = Default::default();
    for part in files {
        let mut loader = Loader::new(&parts.persistence, &engine, &mut step, 1);
        loader.aux = aux;
        let name = part.path.display();
        let report = check(&mut loader, &part, !fixes.is_empty() && part.is_reported)
            .map_err(|error| format!("{name}: {error}"))?;
        if part.is_reported {
            println!("{name}: {report}");
        }
        aux = std::mem::take(&mut loader.aux);
    }
    Ok(())
}

fn take_timestamp(args: &mut Vec<OsString>) -> Result<Option<u64>> {
    let Some(at) = args.iter().position(|arg| arg == "--truncate-to-timestamp") else {
        return Ok(None);
    };
    let time = args.get(at + 1).and_then(|word| word.to_str()?.parse().ok());
    let time = time.ok_or("--truncate-to-timestamp needs a Unix time in seconds")?;
    args.drain(at..at + 2);
    Ok(Some(time))
}

/// Cuts off what is stamped later than `until`, once all before that has been replayed.
fn go_back_to(until: u64, loader: &mut Loader, files: &[Part]) -> Result<()> {
    if files.last().is_some_and(|last| last.is_snapshot || !last.is_last) {
        return Err("--truncate-to-timestamp needs the manifest of an AOF, or its last file".into());
    }
    loader.until = until;
    for (index, Part { path, .. }) in files.iter().enumerate() {
        let named = |error: &dyn Display| format!("{}: {error}", path.display());
        let size = path.metadata().map_err(|error| named(&error))?.len();
        let broken = aof::load_file(loader, path, size).map_err(|error| named(&error))?;
        // Redis starts a base of commands with a stamp.
        let starts_later =
            index == 0 && broken.as_ref().is_some_and(|it| it.is_at_time() && it.sound == 0);
        if starts_later || loader.snapshot_time() > Some(until) {
            let why =
                "it was written after that time, so only an earlier backup reaches back to it";
            return Err(named(&why).into());
        }
        match broken {
            None => {}
            Some(broken) if broken.is_at_time() => return cut_from(&files[index..], broken.sound),
            Some(broken) => return Err(named(&broken.error).into()),
        }
    }
    println!(
        "Nothing was cut, as nothing is stamped later. Stamps need `aof-timestamp-enabled yes`."
    );
    Ok(())
}

/// Leaves `kept` bytes of the first file, and nothing of the others.
fn cut_from(files: &[Part], kept: u64) -> Result<()> {
    // The last goes first, so that an interruption leaves the data of some moment.
    for (index, Part { path, .. }) in files.iter().enumerate().rev() {
        let (size, kept) = (path.metadata()?.len(), if index == 0 { kept } else { 0 });
        if size > kept {
            let copy = back_up(path, "before-truncation")?;
            aof::cut(path, kept)?;
            let (name, copy) = (path.display(), copy.display());
            println!("{name}: cut off {} bytes; the file as it was is {copy}", size - kept);
        }
    }
    Ok(())
}

/// The files that the server would load, up to the one that is named.
fn parts_of(path: &Path, expected: Expected) -> io::Result<Vec<Part>> {
    let has_extension = |wanted| path.extension().is_some_and(|extension| extension == wanted);
    let is_manifest = has_extension("manifest") && expected == Expected::Anything;
    let paths = if is_manifest {
        paths_in(&Manifest::open(path)?)
    } else if has_extension("rdb") || expected == Expected::Snapshot {
        let path = path.to_owned();
        return Ok(vec![Part { path, is_snapshot: true, is_last: true, is_reported: true }]);
    } else {
        listed_with(path).unwrap_or_else(|| vec![path.to_owned()])
    };
    let is_empty = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() == 0);
    let mut parts = Vec::new();
    for (index, part) in paths.iter().enumerate() {
        let is_named = part == path;
        parts.push(Part {
            path: part.clone(),
            is_snapshot: false,
            is_last: paths[index + 1..].iter().all(is_empty),
            is_reported: is_manifest || is_named,
        });
        if is_named {
            break;
        }
    }
    Ok(parts)
}

fn paths_in(manifest: &Manifest) -> Vec<PathBuf> {
    manifest.parts().map(|part| manifest.path_of(part)).collect()
}

/// All the files of the AOF that an increment belongs to. Its commands need what those hold.
fn listed_with(increment: &Path) -> Option<Vec<PathBuf>> {
    let (stem, _number) =
        increment.file_name()?.to_str()?.strip_suffix(".incr.aof")?.rsplit_once('.')?;
    let manifest = Manifest::open(&increment.with_file_name(format!("{stem}.manifest"))).ok()?;
    Some(paths_in(&manifest)).filter(|paths| paths.iter().any(|path| path == increment))
}

fn check(loader: &mut Loader, part: &Part, fixes: bool) -> Result<String> {
    let size = part.path.metadata()?.len();
    loader.bar = progress::of_bytes(size);
    let broken = if part.is_snapshot {
        let policy = Policy { drops_values: true, ..Policy::default() };
        loader.rdb(File::open(&part.path)?, size, policy)?;
        None
    } else {
        aof::load_file(loader, &part.path, size)?
    };
    match broken {
        None => Ok(format!("sound, {}", describe(&loader.tally))),
        Some(broken) if !(broken.is_torn && part.is_last) => Err(broken.error.into()),
        Some(broken) if !fixes => Err(format!("{}; --fix cuts it off", broken.error).into()),
        Some(broken) => {
            let copy = back_up(&part.path, "before-fix")?;
            aof::cut(&part.path, broken.sound)?;
            Ok(format!(
                "cut off a torn tail of {} bytes; the file as it was is {}",
                size - broken.sound,
                copy.display()
            ))
        }
    }
}

fn describe(tally: &Tally) -> String {
    let commands = tally.commands;
    match tally.snapshot {
        None => format!("{commands} commands"),
        Some((version, keys)) if commands == 0 => format!("RDB version {}, {keys} keys", version.0),
        Some((version, keys)) => {
            format!("RDB version {}, {keys} keys, {commands} commands", version.0)
        }
    }
}

/// Copies a file to a name that is free.
fn back_up(path: &Path, label: &str) -> io::Result<PathBuf> {
    let names = (1..).map(|number| path.with_added_extension(format!("{label}-{number}")));
    let copy = names.take(1000).find(|name| !name.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
    fs::copy(path, &copy)?;
    File::open(&copy)?.sync_all()?;
    sync_folder_of(&std::path::absolute(&copy)?)?;
    Ok(copy)
}
