//! CONFIG REWRITE: making the configuration file say what the server runs with.
//!
//! The file is read as a start would read it, and only settings that come out otherwise are
//! touched. So the user's spelling stays, and a second rewrite changes nothing.

use std::error::Error as StdError;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::directive::Source;
use config::merge::{Wanted, merge};
use config::{Config, Lines, Setting, Visibility};
use engine::prelude::*;
use keyspace::threads::step_aside;
use nix::unistd::geteuid;
use parking_lot::Mutex;
use persistence::durable::{self, Draft};

use super::LoadError;
use super::loader::Loader;

/// Its state is the path of the configuration file.
pub static FAMILY: Family<Option<PathBuf>> = Family {
    group: "server",
    category: 0,
    commands: &[Command::with_state("config|rewrite", 2, ADMIN | ANY_STATE, config_rewrite)
        .tips("request_policy:all_nodes response_policy:all_succeeded")
        .doc("2.8.0", "", "Writes the present settings into the configuration file.")],
};

type Rewritten<T> = std::result::Result<T, Box<dyn StdError>>;

fn config_rewrite(path: &Arc<Option<PathBuf>>, ctx: &mut Context, _: Args) -> Result {
    /// Older settings must not be written last.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let Some(path) = &**path else {
        return Err(Error::message("The server is running without a config file"));
    };
    let rewritten = step_aside(|| {
        let _turn = ONE_AT_A_TIME.lock();
        let mut config = Config::clone(&ctx.engine.config());
        if config.aclfile.is_none() {
            config.user = ctx.engine.acl.users_as_directives(&config, &ctx.engine.commands);
        }
        rewrite(path, &config)
    });
    if let Err(error) = rewritten {
        tracing::warn!("CONFIG REWRITE failed: {error}");
        return Err(Error::message(format!("Rewriting config file: {error}")));
    }
    tracing::info!("CONFIG REWRITE executed with success.");
    ctx.reply.ok();
    Ok(())
}

fn rewrite(path: &Path, config: &Config) -> Rewritten<()> {
    let old = match config::text::read_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let new = updated(&old, path, config)?;
    if new != old {
        replace_file(path, &new)?;
    }
    Ok(())
}

/// The text, changed so that it loads as `config`.
pub fn updated(old: &[u8], path: &Path, config: &Config) -> Rewritten<Vec<u8>> {
    // A file that no longer loads, say for a `dir` that is gone, may yet be mended by the changes.
    let mut text = match load(old, path) {
        Ok(_) => old.to_vec(),
        Err(_) => {
            let defaults = Config::default();
            let changed = stale(&defaults, config).map(|setting| wanted(setting, config, false));
            merge(old, &changed.collect::<Vec<_>>())
        }
    };
    for goes_last in [false, true] {
        let loaded = load(&text, path)?;
        let mut changes = Vec::new();
        for setting in stale(&loaded, config) {
            let mut change = wanted(setting, config, goes_last);
            if setting.name == "user" {
                // A second line for a user would not override the first, but stop the start.
                let without = Wanted { lines: Lines::new(), ..wanted(setting, config, false) };
                let included = load(&merge(&text, &[without]), path)?.user;
                change.lines.retain(|line| !included.contains(line));
            }
            changes.push(change);
        }
        text = merge(&text, &changes);
    }
    match stale(&load(&text, path)?, config).next() {
        None => Ok(text),
        Some(setting) => Err(format!("an included file contradicts '{}'", setting.name).into()),
    }
}

pub fn load(text: &[u8], path: &Path) -> std::result::Result<Config, LoadError> {
    let mut loader = Loader::default();
    loader.read(text, &Source::File(path.into()))?;
    Ok(loader.config)
}

/// The settings in which the two differ. Of those that only files have, just `user` ever changes.
fn stale(loaded: &Config, config: &Config) -> impl Iterator<Item = &'static Setting> {
    Setting::all().filter(|setting| {
        let [mut was, mut is] = [setting.lines(loaded), setting.lines(config)];
        if setting.name == "user" {
            was.sort();
            is.sort();
        } else if setting.visibility == Visibility::FileOnly {
            return false;
        }
        was != is
    })
}

fn wanted(setting: &'static Setting, config: &Config, goes_last: bool) -> Wanted<'static> {
    let mut lines = setting.lines(config);
    // These two must also undo what an included file has said.
    match setting.name.as_str() {
        "save" if goes_last && !config.save.is_empty() => lines.insert(0, vec![Vec::new()]),
        "replicaof" if goes_last && lines.is_empty() => lines.push(vec!["no".into(), "one".into()]),
        _ => {}
    }
    Wanted { names: setting.names().collect(), subject: None, lines, goes_last }
}

/// Replaces a file, or the target of a link, atomically and with the same mode. A new file is for
/// its owner alone, as it may hold passwords.
pub fn replace_file(path: &Path, text: &[u8]) -> io::Result<()> {
    // It may hold passwords, so nobody else may open it before it has the old file's mode.
    let mut draft = Draft::create_with_mode(&behind_links(path), 0o600)?;
    if let Ok(old) = fs::metadata(path) {
        // Only root may give a file away, and Debian's systemd unit kills anyone who tries.
        if geteuid().is_root() && (old.uid(), old.gid()) != (0, 0) {
            _ = fchown(&draft.file, Some(old.uid()), Some(old.gid()));
        }
        draft.file.set_permissions(old.permissions())?;
    }
    draft.file.write_all(text)?;
    draft.file.sync_all()?;
    draft.publish()
}

/// Removes what [`replace_file`] has left of this file in a run that was killed.
pub fn remove_leftovers_of(path: &Path) {
    durable::remove_leftovers_of(&behind_links(path));
}

fn behind_links(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
