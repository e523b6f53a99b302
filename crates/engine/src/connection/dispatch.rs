//! From a client's words to a reply: the checks, then queueing or locking and running.

use std::time::Duration;

use keyspace::{Error, Room};
use store::Conflict;

use crate::admission::Decision;
use crate::args::Args;
use crate::client::{Replies, Wait};
use crate::command::flags::{
    BLOCKING, DENY_OOM, NO_AUTH, NO_MULTI, PUSHES, UNQUEUED, WHILE_SUBSCRIBED,
};
use crate::command::{Registered, Spec, Traits};
use crate::context::Context;
use crate::observers::forget_tracked_keys;
use crate::scripting::header::Flags;

/// How long a command whose slot is changing hands waits before it looks again.
const HOLD: Duration = Duration::from_millis(2);
/// How long a writer gives lazyfree or defrag to catch up.
const BRIEF_WAIT: Duration = Duration::from_millis(1);

/// Why a command is neither run nor queued.
enum Rejection {
    /// It is for another node, or for none. EXEC gets this error as it is, so that clients follow it.
    Misrouted(Error),
    Other(Error),
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Context<'_> {
    /// Runs one command of a client. If it must wait, it has not run and is to come again.
    #[inline(always)]
    pub(super) fn dispatch(&mut self, called: Option<&Registered>, args: Args) -> Result<(), Wait> {
        let client = &self.client;
        let ordinary = !client.is_restricted
            && !(client.is_subscribed | client.is_asking | client.left_during_pause)
            && client.transaction.is_none()
            && client.tracker.is_none()
            && client.replies == Replies::On
            && !self.step.is_short_of_memory();
        match called {
            Some(called)
                if ordinary
                    && called.command.accepts(args.len())
                    && !called.command.has(client.checked_flags)
                    && (client.login.needs_no_check || self.is_permitted(*called, &args)) =>
            {
                self.client.found_no_room = false;
                self.execute(called, args)
            }
            _ => self.dispatch_with_checks(called.copied(), args),
        }
    }

    #[inline(always)]
    fn execute(&mut self, called: &Registered, args: Args) -> Result<(), Wait> {
        self.client.handle.activity.last_command.set(u64::from(called.id) + 1);
        self.lock_for(*called, args)?;
        // Whoever restricts commands has held every stripe, and counts on none slipping through.
        if !self.has_current_settings() {
            return Err(Wait::Turn);
        }
        if !self.step.begin() {
            self.client.closing = true;
        } else if self.is_plainly_served(args) || self.runs_here(*called, args)? {
            self.call(*called, args).inspect_err(|_| self.start_over())?;
        }
        self.step.commit();
        Ok(())
    }

    /// Decides under the command's stripes. If it is not to run, its reply has been given.
    #[inline(never)]
    fn runs_here(&mut self, called: Registered, args: Args) -> std::result::Result<bool, Wait> {
        match self.route(called.command, args, true) {
            Ok(Decision::Run) => Ok(true),
            Ok(Decision::Wait) => Err(Wait::Signal(Some(HOLD))),
            Err(error) => {
                if called.command.is(Traits::RUNS_TRANSACTION) {
                    self.abandon_transaction();
                }
                self.reply_error(&error);
                self.counters().of_command(called.id).rejected.add(1);
                Ok(false)
            }
        }
    }

    /// A handler that is to start over may have expired keys on its way.
    #[cold]
    fn start_over(&mut self) {
        self.client.script_lines.clear();
        self.step.settle();
    }

    #[inline(never)]
    fn dispatch_with_checks(&mut self, called: Option<Registered>, args: Args) -> Result<(), Wait> {
        let called = called.filter(|&called| self.knows(called));
        let mut admitted = self.admit(called, args);
        if let Ok(called @ Registered { command, .. }) = admitted {
            if !self.find_room(command, args)? {
                admitted = Err(Error::OutOfMemory.into());
            } else if self.must_wait(command, args) {
                self.client.handle.pause();
                let left = self.engine.review_pause();
                return Err(if self.has_current_settings() {
                    Wait::Signal(left)
                } else {
                    Wait::Turn
                });
            } else if command.has(BLOCKING) && self.client.left_during_pause {
                self.client.handle.kill();
                return Err(Wait::Turn);
            } else if self.client.tracker.is_some() {
                self.send_invalidations_first(called, args)?;
            }
        }
        let (mark, mut pushes) = (self.reply.mark(), false);
        match admitted {
            Ok(called) if self.client.transaction.is_some() && !called.command.has(UNQUEUED) => {
                self.enqueue(called, args);
            }
            Ok(called) => {
                self.execute(&called, args)?;
                pushes = called.command.has(PUSHES);
            }
            Err(rejection) => self.reject(called, rejection)?,
        }
        if self.client.replies != Replies::On && !pushes {
            self.reply.truncate(mark);
        }
        if !self.client.earlier_pushes.is_empty() {
            let pushes = std::mem::take(&mut self.client.earlier_pushes);
            self.reply.insert(mark, |reply| reply.raw(&pushes));
        }
        self.client.has_sought_room = false;
        self.client.replies = match self.client.replies {
            Replies::SkipThisAndNext => Replies::SkipThis,
            Replies::SkipThis => Replies::On,
            other => other,
        };
        self.client.is_asking &= self.client.transaction.is_some()
            || called.is_some_and(|called| called.command.is(Traits::KEEPS_ASKING));
        self.client.caching &= self.client.transaction.is_some()
            || called.is_some_and(|called| called.command.is(Traits::KEEPS_CACHING));
        Ok(())
    }

    /// A client with a cache hears of all writes that come before its command, and then gets the
    /// reply. Which writes those are is known only once the command holds its stripes.
    fn send_invalidations_first(&mut self, called: Registered, args: Args) -> Result<(), Conflict> {
        if self.client.transaction.is_none() || called.command.has(UNQUEUED) {
            self.lock_for(called, args)?;
        }
        // A script that has started over may have set some aside.
        self.reply.raw(&std::mem::take(&mut self.client.earlier_pushes));
        self.flush_pushes();
        Ok(())
    }

    /// Brings memory and the tracking table within their limits, and says whether the command may run.
    fn find_room(&mut self, command: &Spec, args: Args) -> Result<bool, Wait> {
        let is_over = self.step.is_over_memory_limit();
        let awaits_lazyfree = self.step.is_lazyfree_outrun();
        let is_tight = is_over || awaits_lazyfree;
        let needs_room = is_tight
            && self.any_to_run(command, args, |it, args| {
                it.has(DENY_OOM) || self.script_flags(it, args).is_some_and(Flags::needs_room)
            });
        // Evicting again would let go of the stripes that it has just queued for.
        if self.client.has_sought_room && self.step.has_waited() {
            return Ok(!(needs_room && self.client.found_no_room));
        }
        let wants_room = needs_room
            || is_tight
                && self.any_to_run(command, args, |it, args| self.script_may_write(it, args));
        if wants_room && (awaits_lazyfree || self.step.is_defrag_outrun()) {
            return Err(Wait::Signal(Some(BRIEF_WAIT)));
        }
        if !is_over || !wants_room && self.step.has_nothing_to_evict() {
            self.client.found_no_room = is_over;
        } else {
            // Freeing more than it brings keeps a large writer from outrunning eviction.
            let brought: usize = args.iter().map(|word| word.len()).sum();
            self.client.found_no_room = match self.step.make_room(brought * 2) {
                Err(conflict) if wants_room => return Err(conflict.into()),
                Ok(Room::Unknown) if wants_room => return Err(Wait::Turn),
                outcome => outcome == Ok(Room::Lacking),
            };
        }
        forget_tracked_keys(self.step);
        self.client.has_sought_room = true;
        Ok(!(needs_room && self.client.found_no_room))
    }

    /// Whether the client may send this command now.
    fn admit(&mut self, called: Option<Registered>, args: Args) -> Result<Registered, Rejection> {
        let Some(called) = called else {
            self.refuse_http(args[0]);
            return Err(self.engine.commands.unknown(&args).into());
        };
        let command = called.command;
        if !command.accepts(args.len()) {
            return Err(command.wrong_arity().into());
        }
        if !self.client.login.is_authenticated() && !command.has(NO_AUTH) {
            return Err(Error::NoAuth.into());
        }
        if self.client.transaction.is_some() && command.has(NO_MULTI) {
            return Err(Error::message("Command not allowed inside a transaction").into());
        }
        self.check_rights(called, &args)?;
        // A node that is starting knows too little of its cluster, and answers LOADING.
        if self
            .client
            .routing
            .as_ref()
            .is_some_and(|it| !(self.client.restrictions.loading && it.is_down()))
        {
            self.route(command, args, false).map_err(Rejection::Misrouted)?;
        }
        self.check_restrictions(command, args)?;
        if self.client.is_subscribed && !self.reply.is_resp3() && !command.has(WHILE_SUBSCRIBED) {
            return Err(Error::message(format!(
                "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET \
                 are allowed in this context",
                command.name
            ))
            .into());
        }
        Ok(called)
    }

    /// A web page can make a browser send commands in the body of a request to a local port.
    fn refuse_http(&mut self, name: &[u8]) {
        if name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:") {
            let address = &self.client.handle.origin.address;
            tracing::info!("Closing client {address}: it sent an HTTP request");
            self.client.handle.kill();
        }
    }

    fn reject(&mut self, called: Option<Registered>, rejection: Rejection) -> Result<(), Conflict> {
        let is_exec = called.is_some_and(|called| called.command.is(Traits::RUNS_TRANSACTION));
        if is_exec {
            self.try_lock_watched()?;
            self.abandon_transaction();
            self.step.commit();
        } else if let Some(transaction) = &mut self.client.transaction {
            transaction.is_spoiled = true;
        }
        let error = match rejection {
            Rejection::Other(error) if is_exec => {
                let reason = error.to_string();
                let reason = reason.strip_prefix("ERR ").unwrap_or(&reason);
                Error::coded(format!("EXECABORT Transaction discarded because of: {reason}"))
            }
            Rejection::Other(error) | Rejection::Misrouted(error) => error,
        };
        self.reply_error(&error);
        if let Some(called) = called {
            self.counters().of_command(called.id).rejected.add(1);
        }
        Ok(())
    }
}
