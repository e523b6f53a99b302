//! Why commands are refused, or kept waiting, for the time being.

use std::time::Duration;

use crate::args::Args;
use crate::clock::unix_time;
use crate::command::Command;
use crate::command::flags::{ALLOW_BUSY, LOADING, WRITE};
use crate::context::Context;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::scripting::Kind;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Restrictions {
    pub loading: bool,
    /// A script has run past `busy-reply-threshold`.
    pub busy: Option<Kind>,
    /// The error for commands that write.
    pub write_error: Option<String>,
    pub client_pause: Option<Pause>,
    /// Writes wait while replicas catch up, for a failover or a shutdown.
    pub handing_over: bool,
}

/// What CLIENT PAUSE has asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pause {
    /// In Unix milliseconds.
    pub until: u64,
    pub reads_too: bool,
}

impl Restrictions {
    /// Whether the data must stay as it is, without even expiry or eviction.
    pub fn is_paused(&self) -> bool {
        self.handing_over || self.client_pause.is_some()
    }
}

impl Engine {
    /// Ends a CLIENT PAUSE whose time is up, or says how long it has left.
    pub(crate) fn review_pause(&self) -> Option<Duration> {
        let left = |pause: &Pause| Duration::from_millis(pause.until).checked_sub(unix_time());
        let left = left(&self.restrictions().client_pause?);
        if left.is_none() {
            self.restrict(|it| _ = it.client_pause.take_if(|pause| pause.until <= now_millis()));
        }
        left
    }
}

fn now_millis() -> u64 {
    unix_time().as_millis() as u64
}

impl Context {
    /// Whether `test` holds for a command or, if that is EXEC, for any that it would run.
    pub(crate) fn any_to_run(
        &self,
        command: &Command,
        args: Args,
        mut test: impl FnMut(&Command, Args) -> bool,
    ) -> bool {
        let transaction = self.client.transaction.as_ref().filter(|_| command.name == "exec");
        test(command, args) || transaction.is_some_and(|queued| queued.any(test))
    }

    pub(crate) fn check_restrictions(&self, command: &Command, args: Args) -> Result {
        let restrictions = &self.restrictions;
        if restrictions.loading && self.any_to_run(command, args, |it, _| !it.has(LOADING)) {
            return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
        }
        if let Some(kind) = restrictions.busy.filter(|_| !command.has(ALLOW_BUSY)) {
            return Err(kind.busy());
        }
        // PING fails too, so that monitoring notices.
        let is_refused = |it: &Command, _: Args| it.has(WRITE) || it.name == "ping";
        match &restrictions.write_error {
            Some(error) if self.any_to_run(command, args, is_refused) => {
                Err(Error::coded(error.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Whether a pause keeps this command waiting.
    pub(crate) fn must_wait(&self, command: &Command, args: Args) -> bool {
        let restrictions = &self.restrictions;
        restrictions.is_paused()
            && (restrictions.client_pause.is_some_and(|pause| pause.reads_too)
                || self.any_to_run(command, args, |it, args| self.may_replicate(it, args)))
    }

    fn may_replicate(&self, command: &Command, args: Args) -> bool {
        command.has_effects() || self.script_may_write(command, args)
    }
}
