//! What is read differently for a sentinel.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use config::Config;
use config::directive::{Place, Source};
use sentinel::{DIRECTIVES, Stored};

use super::loader::Loader;
use super::{Blame, LoadError, Problem, unknown};

const DEFAULT_PORT: u16 = 26379;

/// Answers the state machine's questions. It holds `dir`, which paths are relative to.
pub struct Surroundings<'a>(pub &'a Path);

impl sentinel::Host for Surroundings<'_> {
    fn is_executable(&self, path: &[u8]) -> bool {
        let file = self.0.join(OsStr::from_bytes(path)).metadata();
        file.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    }

    fn matches(&self, pattern: &[u8], text: &[u8]) -> bool {
        glob::matches(pattern, text)
    }
}

impl Loader {
    /// Checks the `sentinel` lines, and takes up a sentinel's defaults if `--sentinel` was given.
    pub(super) fn settle_mode(&mut self, file: Option<&Path>) -> Result<(), LoadError> {
        let lines = std::mem::take(&mut self.config.sentinel);
        let all: Vec<_> = lines.into_iter().zip(self.sentinel_places.drain(..)).collect();
        let Some((_, first)) = all.first() else { return Ok(()) };
        if !all.iter().any(|(_, place)| matches!(place.source, Source::CommandLine)) {
            return Err(first.error(Problem::NotSentinel));
        }
        let file =
            file.ok_or_else(|| Source::CommandLine.whole().error(Problem::NoSentinelFile))?;

        for (words, place) in &all {
            if let Some((name, values)) = words.split_first()
                && !DIRECTIVES.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
            {
                return Err(place.error(unknown::describe(name, values, DIRECTIVES)));
            }
        }

        // The file has today's primary. Any other source has only the one that it began with.
        let is_in_file = |place: &Place| matches!(&place.source, Source::File(it) if it == file);
        let in_file = all.iter().filter(|(_, place)| is_in_file(place));
        let in_file: Vec<_> = in_file.filter_map(|(words, _)| monitored(words)).collect();
        let counts = all.iter().filter(|(words, place)| {
            is_in_file(place) || monitored(words).is_none_or(|name| !in_file.contains(&name))
        });
        let (lines, places): (Vec<_>, Vec<_>) = counts.cloned().unzip();
        if let Err(error) = Stored::parse(&lines, &Surroundings(&self.config.dir)) {
            return Err(places[error.line].error(error));
        }
        self.config.sentinel = lines;
        // It stays a sentinel even if that was the only line from the command line.
        self.config.sentinel.push(Vec::new());
        self.take_sentinel_defaults();
        Ok(())
    }

    fn take_sentinel_defaults(&mut self) {
        let (config, is_unset) = (&mut self.config, |name| !self.places.contains_key(name));
        if is_unset("port") {
            config.port = DEFAULT_PORT;
        }
        if is_unset("protected-mode") {
            config.protected_mode = false;
        }
        if is_unset("io-threads") {
            config.io_threads = 1;
        }
        // It has no data, and must not touch the files of a server that shares its folder.
        let defaults = Config::default();
        config.save = Vec::new();
        config.appendonly = false;
        config.replicaof = defaults.replicaof;
        config.shutdown_on_sigint = defaults.shutdown_on_sigint;
        config.shutdown_on_sigterm = defaults.shutdown_on_sigterm;
    }
}

/// The name in a `sentinel monitor` line.
fn monitored(words: &[Vec<u8>]) -> Option<&Vec<u8>> {
    words.get(1).filter(|_| words[0].eq_ignore_ascii_case(b"monitor"))
}
