//! Scripts and functions: what is loaded, and what is running.
//!
//! A script that may touch any key takes the wide token, locks stripes as it meets them and keeps
//! them to its end. Two kinds run without the token, and so in parallel: one that provably keeps to
//! KEYS, and a read-only one, which starts over on a conflict.

pub mod cache;
pub mod functions;
pub mod header;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};

use parking_lot::Mutex;
use stats::OwnLine;

use self::cache::Cache;
use self::functions::Functions;
use keyspace::{Error, Result};

/// Where a worker keeps its Lua state between runs. It is empty while a script has the state.
type Parked<T> = OwnLine<Mutex<Option<Box<T>>>>;

/// Which commands run and kill it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptKind {
    Script,
    Function,
}

impl ScriptKind {
    pub fn busy(self) -> Error {
        let command = if self == Self::Script { "SCRIPT" } else { "FUNCTION" };
        Error::coded(format!(
            "BUSY Redis is busy running a script. You can only call {command} KILL or SHUTDOWN NOSAVE."
        ))
    }
}

/// `redis.log`.
pub(crate) fn log(level: u8, message: &[u8]) {
    let message = String::from_utf8_lossy(message);
    match level {
        0 => tracing::trace!("{message}"),
        1 => tracing::debug!("{message}"),
        2 => tracing::info!("{message}"),
        _ => tracing::warn!("{message}"),
    }
}

pub(crate) const CLEAN: u8 = 0;
pub(crate) const WROTE: u8 = 1;
pub(crate) const KILLED: u8 = 2;
/// The server is stopping, so it ends even though it has written.
pub(crate) const ABORTED: u8 = 3;

/// A script that has run long enough for anyone to ask about it.
pub struct Running {
    pub kind: ScriptKind,
    /// The start of its command.
    pub words: Vec<Vec<u8>>,
    /// In Unix milliseconds.
    pub began: u64,
    pub(crate) state: AtomicU8,
    pub(crate) is_busy: AtomicBool,
}

/// The scripts and the functions of a server.
pub struct Scripting {
    pub cache: Cache,
    pub functions: Functions,
    pub running: Mutex<Vec<Arc<Running>>>,
    /// DEBUG SET-DISABLE-DENY-SCRIPTS.
    pub allows_every_command: AtomicBool,
}

impl Scripting {
    pub fn new(workers: usize) -> Self {
        Self {
            cache: Cache::new(workers),
            functions: Functions::new(workers),
            running: Mutex::default(),
            allows_every_command: AtomicBool::new(false),
        }
    }

    /// Kills the running scripts of a kind that have not written.
    pub fn kill(&self, kind: ScriptKind) -> Result {
        let running = self.running.lock();
        let first =
            running.first().ok_or(Error::coded("NOTBUSY No scripts in execution right now."))?;
        let own: Vec<_> = running.iter().filter(|script| script.kind == kind).collect();
        if own.is_empty() {
            return Err(first.kind.busy());
        }
        let has_written = |script: &&Arc<Running>| {
            script.state.compare_exchange(CLEAN, KILLED, SeqCst, SeqCst) == Err(WROTE)
        };
        if own.into_iter().filter(has_written).count() > 0 {
            return Err(Error::coded(
                "UNKILLABLE Sorry the script already executed write commands against the dataset. You \
                 can either wait the script termination or kill the server in a hard way using the \
                 SHUTDOWN NOSAVE command.",
            ));
        }
        Ok(())
    }
}
