//! `russet check`: finds the first fault in a snapshot or an append-only file.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use engine::config::Config;
use indicatif::{ProgressBar, ProgressStyle};
use rdb::{Decoder, Fault, FileError, Item, Splitter};

use crate::persistence::aof::manifest::Manifest;
use crate::persistence::aof::{self, reader};

const USAGE: &str =
    "usage: russet check [--fix] FILE, where FILE is an RDB file, an AOF or an AOF's manifest";

/// Checks what the arguments name, printing a line for each file that is sound.
pub fn run(args: impl Iterator<Item = OsString>) -> Result<(), String> {
    let (flags, paths): (Vec<_>, Vec<_>) =
        args.partition(|arg| arg.as_encoded_bytes().starts_with(b"-"));
    let ([path], true) = (&paths[..], flags.iter().all(|flag| flag == "--fix")) else {
        return Err(USAGE.into());
    };
    let (path, fix) = (PathBuf::from(path), !flags.is_empty());
    let mut parts = vec![path.clone()];
    if path.extension().is_some_and(|extension| extension == "manifest") {
        let manifest =
            Manifest::open(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        parts = manifest.parts().map(|part| manifest.path_of(part)).collect();
    }
    for (index, part) in parts.iter().enumerate() {
        let is_last =
            parts[index + 1..].iter().all(|later| later.metadata().is_ok_and(|it| it.len() == 0));
        let report =
            check(part, fix, is_last).map_err(|error| format!("{}: {error}", part.display()))?;
        println!("{}: {report}", part.display());
    }
    Ok(())
}

fn check(path: &Path, fix: bool, is_last: bool) -> Result<String, Box<dyn std::error::Error>> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar =
        ProgressBar::new(size).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let (mut report, mut offset, mut commands) = (String::new(), 0, 0);
    let is_named_rdb = path.extension().is_some_and(|extension| extension == "rdb");
    if is_named_rdb || aof::starts_with_rdb(&file)? {
        (report, offset) = check_rdb(bar.wrap_read(&file), size)?;
        if is_named_rdb || offset == size {
            return Ok(format!("sound, {report}"));
        }
        report += ", ";
        bar.set_position(file.seek(SeekFrom::Start(offset))?);
    }
    let broken = reader::read(bar.wrap_read(&file), offset, |some, _| {
        commands += some.len();
        Ok(())
    })?;
    match broken {
        None => Ok(format!("sound, {report}{commands} commands")),
        Some(broken) if !(broken.is_torn && is_last) => Err(broken.error.into()),
        Some(broken) if !fix => Err(format!("{}; --fix cuts it off", broken.error).into()),
        Some(broken) => {
            let copy = back_up(path)?;
            aof::cut(path, broken.sound)?;
            Ok(format!(
                "cut off a torn tail of {} bytes; the file as it was is {}",
                size - broken.sound,
                copy.display()
            ))
        }
    }
}

/// Builds every value, and returns a summary and where the RDB data ends.
fn check_rdb(source: impl io::Read, size: u64) -> Result<(String, u64), FileError> {
    let (mut splitter, mut decoder) =
        (Splitter::new(source, size, true)?, Decoder::new(Config::default().limits()));
    // Two hashes stand for each name, so that long names cost no more than short ones.
    let (hashers, mut seen) = ([RandomState::new(), RandomState::new()], HashSet::new());
    while let Some(chunk) = splitter.next_chunk()? {
        chunk.decode(&mut decoder, |item| match item {
            Item::Key(key)
                if !seen.insert(
                    hashers.each_ref().map(|it| it.hash_one((key.db, key.entry.key()))),
                ) =>
            {
                Err(Fault::Invalid("the key is there twice"))
            }
            _ => Ok(()),
        })?;
    }
    Ok((format!("RDB version {}, {} keys", splitter.version().0, seen.len()), splitter.offset()))
}

/// Copies a file to a name that is free.
fn back_up(path: &Path) -> io::Result<PathBuf> {
    let names = (1..).map(|number| path.with_added_extension(format!("before-fix-{number}")));
    let copy = names.take(1000).find(|name| !name.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
    fs::copy(path, &copy)?;
    File::open(&copy)?.sync_all()?;
    Ok(copy)
}
