//! A client's wait for a key.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use keyspace::{Error, Now, Result};
use parking_lot::Mutex;
use resp::{Protocol, Reply};
use store::{Key, KeyHash, Type};

use super::ClientHandle;
use crate::acl::{Account, Denial};
use crate::command::flags::READONLY;
use crate::command::{Registered, SavedCommand};

/// When a blocked command gives up, in Unix milliseconds, or `None` for never.
#[derive(Clone, Copy)]
pub struct Timeout(Option<u64>);

impl Timeout {
    pub fn from_seconds(seconds: f64, now: Now) -> Result<Self> {
        Self::after((seconds * 1000.0).ceil() as i64, now)
    }

    pub fn from_millis(word: &[u8], now: Now) -> Result<Self> {
        let error = Error::message("timeout is not an integer or out of range");
        Self::after(store::parse_integer(word).ok_or(error)?, now)
    }

    /// In Unix milliseconds.
    pub fn deadline(self) -> Option<u64> {
        self.0
    }

    fn after(millis: i64, now: Now) -> Result<Self> {
        match (millis, now.after(millis)) {
            (..0, _) => Err(Error::message("timeout is negative")),
            (0, _) => Ok(Self(None)),
            (_, Some(deadline)) => Ok(Self(Some(deadline as u64))),
            (_, None) => Err(Error::message("timeout is out of range")),
        }
    }
}

/// What a command waits for.
pub struct BlockOn {
    /// The indexes of the keys among its words.
    pub keys: Range<usize>,
    /// It is run again when one of them holds this type and has changed.
    pub value_type: Type,
    pub timeout: Timeout,
    /// The index of a key that it writes when it is served.
    pub destination: Option<usize>,
    /// It is also run again when a key is deleted or changes its type.
    pub needs_key: bool,
    /// It is also run again in this Unix millisecond.
    pub retry_at: Option<u64>,
}

impl BlockOn {
    pub fn new(keys: Range<usize>, value_type: Type, timeout: Timeout) -> Self {
        Self { keys, value_type, timeout, destination: None, needs_key: false, retry_at: None }
    }
}

/// How far a wait has come.
pub(crate) struct Progress {
    pub(crate) is_waiting: bool,
    /// What its client is yet to be sent: the pushes that came before the answer, and then the
    /// answer. Later pushes stay with the client's handle until these have gone.
    pub(crate) output: Reply,
}

/// A blocked command. It stands in the queue of each of its keys until somebody claims it.
pub struct Waiter {
    pub(crate) db: u32,
    /// Its place in each of those queues.
    pub(crate) ticket: u64,
    pub(crate) on: BlockOn,
    /// When its own connection is to run it again, in Unix milliseconds. `u64::MAX` is never.
    pub(crate) retry_at: AtomicU64,
    pub(crate) called: Registered,
    pub(crate) words: SavedCommand,
    /// Its memory, with that of its places in the queues.
    pub(crate) bytes: usize,
    pub(crate) protocol: Protocol,
    /// It was sent under CLIENT REPLY OFF or SKIP.
    pub(crate) is_silent: bool,
    pub(crate) handle: Arc<ClientHandle>,
    pub(crate) account: Arc<Account>,
    /// Why its user could no longer run it when its turn came.
    pub(crate) denial: OnceLock<Denial>,
    /// When the call that blocked began, and how long it took.
    pub(crate) began_nanos: u64,
    pub(crate) spent_nanos: OnceLock<u64>,
    /// Its client has a cache.
    pub(crate) is_tracking: bool,
    /// What it reads when it is served is tracked too.
    pub(crate) tracks_reads: bool,
    /// Another client has run its command.
    pub(crate) was_served: AtomicBool,
    /// In a cluster, the tenure in which it was served.
    pub(crate) served_in: AtomicU64,
    /// Writers, the timeout, CLIENT UNBLOCK and a disconnect all claim the waiter here. Whoever
    /// holds this waits for nothing else.
    pub(crate) progress: Mutex<Progress>,
}

impl Waiter {
    pub fn is_waiting(&self) -> bool {
        self.progress.lock().is_waiting
    }

    pub(crate) fn only_reads(&self) -> bool {
        self.called.command.has(READONLY)
    }

    pub fn has_timeout(&self) -> bool {
        self.on.timeout.deadline().is_some()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Ends the wait with what `answer` writes, unless it is over or `answer` declines.
    pub(crate) fn claim(&self, answer: impl FnOnce(&mut Reply) -> bool) -> bool {
        let mut progress = self.progress.lock();
        if !progress.is_waiting {
            return false;
        }
        // A client with a cache must hear of earlier writes before its answer, and of later ones
        // after it.
        self.handle.take_pushes(&mut progress.output);
        let mut reply = Reply::new(self.protocol);
        if !answer(&mut reply) {
            return false;
        }
        progress.is_waiting = false;
        if !self.is_silent {
            progress.output.append(&mut reply);
        }
        drop(progress);
        self.handle.signal();
        true
    }

    /// Passes on the pushes that have come, unless the wait is over. Says whether it goes on.
    pub(crate) fn pass_on_pushes(&self, reply: &mut Reply) -> bool {
        let mut progress = self.progress.lock();
        if progress.is_waiting {
            reply.append(&mut progress.output);
            self.handle.take_pushes(reply);
        }
        progress.is_waiting
    }

    /// Ends the wait of a client that is gone.
    pub(super) fn abandon(&self) {
        self.claim(|_| true);
    }

    pub(crate) fn first_key_hash(&self) -> KeyHash {
        self.words.with(|args| args.key(self.on.keys.start).hash)
    }

    /// Checks its user's latest rights. Its own client reports a denial.
    pub(crate) fn is_denied(&self) -> bool {
        let checked = self.words.with(|args| self.account.user().check(self.called, &args));
        if let Err(denial) = checked {
            self.denial.get_or_init(|| denial);
        }
        checked.is_err()
    }

    pub(crate) fn try_for_each_key<E>(
        &self,
        visit: impl FnMut(Key) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.words.with(|args| args.keys(self.on.keys.clone()).try_for_each(visit))
    }
}
