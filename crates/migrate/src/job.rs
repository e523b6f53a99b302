//! What all the threads of one copy share.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use config::Config;
use engine::command::{Spec, Table};
use rdb::Decoder;

use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::progress::Progress;

/// How long a thread waits before it looks whether it should stop.
pub const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// To follow the source until a request comes.
    Follow,
    CutOver,
}

pub struct Options {
    pub goal: Goal,
    pub only_checks: bool,
    /// The source is idle, and is read by SCAN and not as a replica would.
    pub by_scan: bool,
    /// Commands that the target need not have, in lower case.
    pub ignored_commands: Vec<String>,
    /// The longest that a cut-over may hold the source's writers.
    pub max_pause: Duration,
    pub spool_dir: PathBuf,
}

/// What the operator asks for while it runs.
#[derive(Default)]
pub struct Requests {
    stop: AtomicBool,
    cut_over: AtomicBool,
}

impl Requests {
    pub fn ask_to_stop(&self) {
        self.stop.store(true, Relaxed);
    }

    pub fn ask_to_cut_over(&self) {
        self.cut_over.store(true, Relaxed);
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.stop.load(Relaxed)
    }

    pub(crate) fn is_asked_to_cut_over(&self) -> bool {
        self.cut_over.load(Relaxed)
    }

    /// Sleeps, unless it is asked to stop.
    pub(crate) fn rest(&self, time: Duration) -> Result<()> {
        let began = Instant::now();
        while !self.is_asked_to_stop() {
            if began.elapsed() >= time {
                return Ok(());
            }
            thread::sleep(TICK);
        }
        Err(Error::Stopped)
    }
}

pub struct Job<'a> {
    pub source: &'a Deployment,
    pub target: &'a Deployment,
    pub options: &'a Options,
    pub requests: &'a Requests,
    pub progress: &'a Progress,
    /// One mover has failed, so the others need not finish.
    pub is_given_up: AtomicBool,
    /// How many keys the movers have been through in this stage.
    pub keys_done: AtomicU64,
}

impl Job<'_> {
    pub fn check_running(&self) -> Result<()> {
        let must_stop = self.is_given_up.load(Relaxed) || self.requests.is_asked_to_stop();
        if must_stop { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn count_keys(&self, keys: usize) {
        self.keys_done.fetch_add(keys as u64, Relaxed);
    }
}

pub fn decoder() -> Decoder {
    static LIMITS: LazyLock<rdb::Limits> =
        LazyLock::new(|| keyspace::small_form_limits(&Config::default()));
    Decoder::for_stored(*LIMITS, commands::module_types())
}

/// Russet's declaration of a command, which says where its keys are.
pub fn declaration(words: &[&[u8]]) -> Option<&'static Spec> {
    static TABLE: LazyLock<Table> =
        LazyLock::new(|| commands::registry(&Config::default()).into_table());
    TABLE.called_by(words).map(|called| called.command).filter(|spec| spec.accepts(words.len()))
}
