//! Refusing a command, or keeping it waiting, because of the server's state.

use keyspace::{Error, Result};

use crate::args::Args;
use crate::command::flags::{ALLOW_BUSY, LOADING, READONLY, STALE, WRITE};
use crate::command::{Spec, Traits};
use crate::context::Context;
use crate::scripting::header::Writes;

impl Context<'_> {
    /// Whether `test` holds for a command or, if that is EXEC, for any that it would run.
    pub(crate) fn any_to_run(
        &self,
        command: &Spec,
        args: Args,
        mut test: impl FnMut(&Spec, Args) -> bool,
    ) -> bool {
        let transaction =
            self.client.transaction.as_ref().filter(|_| command.is(Traits::RUNS_TRANSACTION));
        test(command, args) || transaction.is_some_and(|queued| queued.any(test))
    }

    pub(crate) fn check_restrictions(&self, command: &Spec, args: Args) -> Result {
        let restrictions = &self.client.restrictions;
        if !self.client.is_restricted && restrictions.replica.is_none() {
            return Ok(());
        }
        if restrictions.loading && self.any_to_run(command, args, |it, _| !it.has(LOADING)) {
            return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
        }
        if let Some(kind) = restrictions.busy.filter(|_| !command.has(ALLOW_BUSY)) {
            return Err(kind.busy());
        }
        if self.client.follows_redirects {
            self.redirect_to_primary(command, args)?;
        }
        let is_refused = |it: &Spec, args: Args| {
            it.has(WRITE)
                || it.is(Traits::FAILS_WITH_DISK) && restrictions.write_error.is_some()
                || !it.has(READONLY)
                    && self.script_flags(it, args).is_some_and(|it| it.writes == Writes::Yes)
        };
        // During a failover, a write waits to see how that ends.
        if !restrictions.handing_over
            && let Err(error) = self.check_writable()
            && self.any_to_run(command, args, is_refused)
        {
            return Err(error);
        }
        let needs_fresh_data = |it: &Spec, args: Args| match self.script_flags(it, args) {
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

    /// Outside a cluster, a replica sends a client that can follow it to the primary: for a write,
    /// and for a read unless the client has sent READONLY.
    fn redirect_to_primary(&self, command: &Spec, args: Args) -> Result {
        let restrictions = &self.client.restrictions;
        // During a failover, a write waits to see how that ends.
        let is_replica = restrictions.replica.is_some() && !restrictions.handing_over;
        let is_for_primary = |it: &Spec, args: Args| {
            it.has(WRITE)
                || self.script_may_write(it, args)
                || it.has(READONLY) && !self.client.reads_replicas
        };
        match self.config.replicaof.as_ref().filter(|_| is_replica && self.client.routing.is_none())
        {
            Some((host, port)) if self.any_to_run(command, args, is_for_primary) => {
                Err(Error::coded(format!("REDIRECT {host}:{port}")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_refusing_stale(&self) -> bool {
        self.client.restrictions.refuses_stale(self.config) && !self.step.source().is_replayed()
    }

    /// Fails if no client may write now.
    pub fn check_writable(&self) -> Result {
        let restrictions = &self.client.restrictions;
        match &restrictions.write_error {
            _ if self.step.source().is_replayed() => Ok(()),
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
    pub(crate) fn must_wait(&self, command: &Spec, args: Args) -> bool {
        let restrictions = &self.client.restrictions;
        restrictions.is_paused()
            && (restrictions.client_pause.is_some_and(|pause| pause.reads_too)
                || self.any_to_run(command, args, |it, args| self.may_replicate(it, args)))
    }

    fn may_replicate(&self, command: &Spec, args: Args) -> bool {
        command.has_effects() || self.script_may_write(command, args)
    }
}
