//! Scripts and functions: what is loaded, and what is running.
//!
//! A script that may touch any key takes the wide token, locks stripes as it meets them and keeps
//! them to its end. Two kinds run without the token, and so in parallel: one that provably keeps to
//! KEYS, and a read-only one, which starts over on a conflict.

mod admission;
pub(crate) mod cache;
pub(crate) mod functions;
pub(crate) mod header;
pub(crate) mod run;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};

use parking_lot::Mutex;

use self::cache::Cache;
use self::functions::Functions;
use crate::engine::{Engine, Mode};
use crate::error::{Error, Result};

/// Which commands run and kill it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Script,
    Function,
}

impl Kind {
    pub(crate) fn busy(self) -> Error {
        let command = if self == Self::Script { "SCRIPT" } else { "FUNCTION" };
        Error::coded(format!(
            "BUSY Redis is busy running a script. You can only call {command} KILL or SHUTDOWN NOSAVE."
        ))
    }
}

/// `redis.log`.
fn log(level: u8, message: &[u8]) {
    let message = String::from_utf8_lossy(message);
    match level {
        0 => tracing::trace!("{message}"),
        1 => tracing::debug!("{message}"),
        2 => tracing::info!("{message}"),
        _ => tracing::warn!("{message}"),
    }
}

const CLEAN: u8 = 0;
const WROTE: u8 = 1;
const KILLED: u8 = 2;
/// The server is stopping, so it ends even though it has written.
const ABORTED: u8 = 3;

/// A script that has run long enough for anyone to ask about it.
pub(crate) struct Running {
    pub(crate) kind: Kind,
    /// The start of its command.
    pub(crate) words: Vec<Vec<u8>>,
    /// In Unix milliseconds.
    pub(crate) began: u64,
    state: AtomicU8,
    is_busy: AtomicBool,
}

pub(crate) struct Scripting {
    pub(crate) cache: Cache,
    pub(crate) functions: Functions,
    pub(crate) running: Mutex<Vec<Arc<Running>>>,
    /// DEBUG SET-DISABLE-DENY-SCRIPTS.
    pub(crate) allows_every_command: AtomicBool,
}

impl Scripting {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            cache: Cache::new(workers),
            functions: Functions::new(workers),
            running: Mutex::default(),
            allows_every_command: AtomicBool::new(false),
        }
    }

    /// Kills the running scripts of a kind that have not written.
    pub(crate) fn kill(&self, kind: Kind) -> Result {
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

impl Engine {
    /// Lets no command run any more, and ends the running scripts without logging what they did.
    pub fn abort_scripts(&self) {
        self.set_mode(Mode::STOPPED, true);
        self.scripting.running.lock().iter().for_each(|script| script.state.store(ABORTED, SeqCst));
    }

    /// The error for a command that a script past `busy-reply-threshold` keeps out.
    pub fn check_not_busy(&self) -> Result {
        self.restrictions().busy.map_or(Ok(()), |kind| Err(kind.busy()))
    }

    fn update_busy(&self) {
        self.restrict(|restrictions| {
            let running = self.scripting.running.lock();
            restrictions.busy =
                running.iter().find(|script| script.is_busy.load(SeqCst)).map(|script| script.kind);
        });
    }
}
