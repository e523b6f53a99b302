//! Loads the append-only file: its base, and then each increment.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use engine::Replayer;
use keyspace::{Policy, quoted};
use rdb::{EMBEDDED_RDB, Fault, FileError, Version};

use super::manifest::Manifest;
use super::reader::{self, Break, Logged};
use crate::durable::sync_folder_of;
use crate::load::{LoadError, Loader};

/// Whether a file starts with a snapshot. It is left at its start.
fn starts_with_rdb(mut file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(Version::HEADER_LEN as u64).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start.starts_with(b"REDIS") || start.starts_with(b"VALKEY"))
}

pub fn cut(path: &Path, len: u64) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    file.set_len(len)?;
    file.sync_all()
}

/// Loads the files that the manifest names, or the single file of old. Says whether there was any.
pub fn load(loader: &mut Loader) -> Result<bool, LoadError> {
    let config = loader.engine.config();
    let folder = config.dir.join(&config.appenddirname);
    let mut manifest = Manifest::read(&config).map_err(|error| LoadError::new(&folder, error))?;
    let (single, moved) = (config.dir.join(&manifest.stem), folder.join(&manifest.stem));
    // A crash may have come between listing the single file and moving it.
    let is_listed_alone = manifest.parts().all(|part| part.name == manifest.stem);
    let upgrades = is_listed_alone && single.is_file() && !moved.exists();
    let paths: Vec<_> = match upgrades {
        true => vec![single.clone()],
        false => manifest.parts().map(|part| manifest.path_of(part)).collect(),
    };
    let size =
        |path| fs::metadata(path).map(|it| it.len()).map_err(|error| LoadError::new(path, error));
    let sizes = paths.iter().map(|path| size(path.as_path())).collect::<Result<Vec<_>, _>>()?;
    loader.expect_bytes(sizes.iter().sum());
    for (index, path) in paths.iter().enumerate() {
        if let Some(broken) =
            load_file(loader, path, sizes[index]).map_err(|error| LoadError::new(path, error))?
        {
            mend(
                path,
                sizes[index],
                &broken,
                sizes[index + 1..].iter().all(|&size| size == 0),
                &config,
            )?;
        }
    }
    if upgrades {
        manifest.base = Some(manifest.old_single_file());
        let listed = fs::create_dir_all(&folder)
            .and_then(|()| sync_folder_of(&folder))
            .and_then(|()| manifest.write());
        let upgraded =
            listed.and_then(|()| fs::rename(&single, &moved)).and_then(|()| sync_folder_of(&moved));
        upgraded.map_err(|error| LoadError::new(&folder, error))?;
        tracing::info!("Moved {} into {}", single.display(), folder.display());
    }
    Ok(!paths.is_empty())
}

/// Loads one file of an AOF, and says where it breaks off, if it does.
pub fn load_file(loader: &mut Loader, path: &Path, size: u64) -> Result<Option<Break>, FileError> {
    let unreadable = |error: io::Error| FileError { offset: 0, key: None, fault: error.into() };
    let (mut file, mut offset, mut db) = (File::open(path).map_err(unreadable)?, 0, 0);
    if starts_with_rdb(&file).map_err(unreadable)? {
        offset = loader.rdb(&file, size, Policy { keep_expired: true, ..Policy::default() })?;
        file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
    }
    reader::read(&file, offset, loader.until, |commands, bytes| {
        for run in commands.chunk_by(|one, next| !is_embedded(one) && !is_embedded(next)) {
            match run {
                [command] if is_embedded(command) => loader
                    .embedded_rdb(&command.words[EMBEDDED_RDB.len()..].concat())
                    .map_err(|error| FileError { offset: command.offset, ..error })?,
                _ => replay(loader, run, &mut db)?,
            }
        }
        loader.tally.commands += commands.len();
        loader.advance(bytes).map_err(|fault| FileError { offset, key: None, fault })
    })
}

fn is_embedded(command: &Logged) -> bool {
    command.words.starts_with(&EMBEDDED_RDB)
}

fn replay(loader: &mut Loader, commands: &[Logged], db: &mut u32) -> Result<(), FileError> {
    let is_of_release_0_1 = loader.is_of_release_0_1();
    Replayer::with(loader.engine, loader.step, db, |replayer| {
        if is_of_release_0_1 {
            replayer.follow_release_0_1();
        }
        commands.iter().try_for_each(|command| {
            let refused = |error| format!("{} fails: {error}", quoted(command.words[0]));
            replayer
                .run(&command.words)
                .map_err(|error| command.fault(Fault::Refused(refused(error))))
        })
    })
}

/// Cuts the end off a broken file if the settings allow that, and otherwise says why not.
fn mend(
    path: &Path,
    size: u64,
    broken: &Break,
    is_last: bool,
    config: &config::Config,
) -> Result<(), LoadError> {
    let (lost, error) = (size - broken.sound, &broken.error);
    let allowed = broken.is_torn && config.aof_load_truncated
        || lost <= config.aof_load_corrupt_tail_max_size;
    if !(allowed && is_last) {
        let advice =
            if broken.is_torn && is_last { "; `russet check --fix` cuts it off" } else { "" };
        return Err(LoadError::new(path, format_args!("{error}{advice}")));
    }
    cut(path, broken.sound).map_err(|error| LoadError::new(path, error))?;
    tracing::warn!("Cut {lost} bytes off the end of {}: {error}", path.display());
    Ok(())
}
