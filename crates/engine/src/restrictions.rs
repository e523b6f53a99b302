//! Why commands are refused, or kept waiting, for the time being.

use std::time::Duration;

use crate::args::Args;
use crate::clock::unix_time;
use crate::command::Command;
use crate::command::flags::{ALLOW_BUSY, LOADING, STALE, WRITE};
use crate::config::Config;
use crate::context::Context;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::routing::CurrentRouting;
use crate::scripting::Kind;
use crate::scripting::header::Writes;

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
    /// Fewer replicas are in touch than `min-replicas-to-write` asks for.
    pub lacks_replicas: bool,
    /// On a replica, how it stands with its primary.
    pub replica: Option<Freshness>,
    pub(crate) routing: CurrentRouting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Current,
    Stale,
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

    /// Whether there is any but routing and a replica's refusal of writes, which must stay quick.
    pub(crate) fn are_general(&self, config: &Config) -> bool {
        let (replica, routing) = (self.replica, self.routing.clone());
        self.refuses_stale(config) || *self != Self { replica, routing, ..Self::default() }
    }

    pub(crate) fn refuses_stale(&self, config: &Config) -> bool {
        self.replica == Some(Freshness::Stale) && !config.replica_serve_stale_data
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
        if !self.restricted && restrictions.replica.is_none() {
            return Ok(());
        }
        if restrictions.loading && self.any_to_run(command, args, |it, _| !it.has(LOADING)) {
            return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
        }
        if let Some(kind) = restrictions.busy.filter(|_| !command.has(ALLOW_BUSY)) {
            return Err(kind.busy());
        }
        // PING fails with the disk too, so that monitoring notices.
        let is_refused = |it: &Command, args: Args| {
            it.has(WRITE)
                || it.name == "ping" && restrictions.write_error.is_some()
                || matches!(it.name, "eval" | "evalsha" | "fcall")
                    && self.script_flags(it, args).is_some_and(|it| it.writes == Writes::Yes)
        };
        // During a failover, a write waits to see how that ends.
        if !restrictions.handing_over
            && let Err(error) = self.check_writable()
            && self.any_to_run(command, args, is_refused)
        {
            return Err(error);
        }
        let needs_fresh_data = |it: &Command, args: Args| match self.script_flags(it, args) {
            Some(flags) => !flags.allows_stale,
            None => !it.has(STALE),
        };
        if self.is_refusing_stale() && self.any_to_run(command, args, needs_fresh_data) {
            return Err(Error::coded(
                "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
            ));
        }
        Ok(())
    }

    pub(crate) fn is_refusing_stale(&self) -> bool {
        self.restrictions.refuses_stale(&self.config) && !self.db.now().is_replaying()
    }

    /// Fails if no client may write now.
    pub(crate) fn check_writable(&self) -> Result {
        let restrictions = &self.restrictions;
        match &restrictions.write_error {
            _ if self.db.now().is_replaying() => Ok(()),
            Some(error) => Err(Error::coded(error.clone())),
            None if restrictions.lacks_replicas => {
                Err(Error::coded("NOREPLICAS Not enough good replicas to write."))
            }
            None if restrictions.replica.is_some() && self.config.replica_read_only => {
                Err(Error::coded("READONLY You can't write against a read only replica."))
            }
            None => Ok(()),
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
