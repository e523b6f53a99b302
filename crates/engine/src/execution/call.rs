//! The one way in which a handler is called.

use keyspace::{Error, Result};
use stats::Stat;
use store::Conflict;

use crate::args::Args;
use crate::command::flags::WRITE;
use crate::command::{Registered, Traits};
use crate::context::Context;

impl Context<'_> {
    /// Tries for every stripe that a command may touch.
    #[inline(always)]
    pub(crate) fn lock_for(
        &mut self,
        called: Registered,
        args: Args,
    ) -> std::result::Result<(), Conflict> {
        let writes = called.command.has(WRITE);
        for key in args.declared_keys() {
            if writes {
                self.step.try_lock_key_to_write(key)?;
            } else {
                self.step.try_lock_key(key)?;
            }
        }
        if called.command.is(Traits::LOCKS_MORE)
            && let Some(locker) = self.engine.handlers.of(called.id).locker
        {
            return locker(self, args);
        }
        Ok(())
    }

    /// Runs a command whose stripes are held, and counts it.
    #[inline(always)]
    pub(crate) fn call(
        &mut self,
        called: Registered,
        args: Args,
    ) -> std::result::Result<(), Conflict> {
        let (started, replied) = (self.step.nanos(), self.reply.len());
        self.run_and_reply(called, args)?;
        let nanos = self.step.read_clock().saturating_sub(started);
        let counters = self.counters();
        let own = counters.of_command(called.id);
        own.calls.add(1);
        own.nanos.add(nanos);
        counters.add(Stat::Commands, 1);
        if self.client.keeps_histograms {
            own.histogram.get_or_init(Box::default).add(nanos);
        }
        if nanos >= self.client.observed_nanos {
            self.observe(called, args, nanos, self.reply.len().saturating_sub(replied));
        }
        Ok(())
    }

    /// Runs a handler, and turns its failure into its only reply.
    #[inline(always)]
    pub(super) fn run_and_reply(
        &mut self,
        called: Registered,
        args: Args,
    ) -> std::result::Result<(), Conflict> {
        let mark = self.reply.mark();
        let result = self.run_handler(called, args);
        if result.is_err() || self.reply.overflowed() {
            return self.fail(called, mark, result);
        }
        Ok(())
    }

    /// Runs a handler, and logs its effects. Nothing else calls a handler.
    #[inline(always)]
    pub(crate) fn run_handler(&mut self, called: Registered, args: Args) -> Result {
        let writes = called.command.has(WRITE);
        let is_logging = self.step.is_logging();
        self.client.running = Some(called);
        self.step.set_writes(writes);
        self.log.enabled = is_logging;
        if is_logging && writes {
            self.step.expect_to_log();
        }
        let result = (self.engine.handlers.of(called.id).handler)(self, args);
        if is_logging || self.step.has_changed() {
            self.record_effects(args);
        }
        result
    }

    #[cold]
    fn fail(
        &mut self,
        called: Registered,
        mark: resp::Mark,
        result: Result,
    ) -> std::result::Result<(), Conflict> {
        self.reply.truncate(mark);
        let has_own_limit =
            self.config.client_output_buffer_limit.normal.hard > 0 && self.client.woken.is_none();
        match result {
            Err(Error::Conflict(conflict)) if !self.client.is_nested => return Err(conflict),
            Err(error) => self.reply_error(&error),
            // Nobody reads the reply to a command from a file or a primary.
            Ok(()) if self.step.source().is_replayed() && !self.client.is_scripted => return Ok(()),
            Ok(()) if has_own_limit => self.client.handle.kill_for_output(self.counters()),
            Ok(()) => self.reply_error(&Error::ReplyTooLarge),
        }
        self.counters().of_command(called.id).failed.add(1);
        Ok(())
    }
}
