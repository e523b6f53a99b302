//! One run of a script: the commands that it calls, and what happens when it takes long.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};

use resp::{Protocol, Reply};
use smallvec::SmallVec;
use store::{Conflict, Key};

use super::header::{Flags, Writes};
use super::{ABORTED, CLEAN, KILLED, Kind, Running, WROTE};
use crate::args::{Args, HashedWords};
use crate::clock::NANOS_PER_MILLI;
use crate::command::flags::{DENY_OOM, NO_SCRIPT, STALE, WRITE};
use crate::command::{Command, Registered};
use crate::context::Context;
use crate::engine::Mode;
use crate::error::{Error, Result};
use crate::routing::Decision;

/// How much of its command FUNCTION STATS shows.
const SHOWN_WORDS: usize = 32;

/// What is known of a script before it runs.
pub(crate) struct Plan {
    pub(crate) kind: Kind,
    pub(crate) flags: Flags,
    /// It was called by one of the `_RO` commands.
    pub(crate) read_only_call: bool,
    pub(crate) keeps_to_keys: bool,
    /// The indexes of its keys. Its arguments follow them.
    pub(crate) keys: Range<usize>,
}

struct Run<'a> {
    ctx: &'a mut Context,
    plan: &'a Plan,
    args: Args<'a>,
    read_only: bool,
    wrote: bool,
    /// It is part of a transaction.
    is_nested: bool,
    /// It has run a command.
    has_called: bool,
    /// The logs that it has turned off.
    skipped: Mode,
    /// A read-only script has met a held stripe, and is to start over.
    conflict: Option<Conflict>,
    /// The last error that a command gave it, which has been counted.
    last_error: Option<Vec<u8>>,
    running: Option<Arc<Running>>,
    /// In a cluster, that of its first key.
    slot: Option<u16>,
}

impl Context {
    /// Takes the locks that a script needs, and has `execute` run it.
    pub(crate) fn run_script(
        &mut self,
        plan: &Plan,
        args: Args,
        execute: impl FnOnce(lua::Call) -> Result<std::result::Result<(), String>>,
    ) -> Result {
        let read_only = plan.read_only_call || plan.flags.writes == Writes::No;
        if plan.flags.forbids_cluster && self.routing.is_some() {
            return Err(Error::message("Can not run script on cluster, 'no-cluster' flag is set."));
        }
        if plan.flags.writes == Writes::Yes {
            if plan.read_only_call {
                return Err(Error::message(
                    "Can not execute a script with write flag using *_ro command.",
                ));
            }
            self.check_writable()?;
        }
        if self.found_no_room && plan.flags.needs_room() {
            return Err(Error::OutOfMemory);
        }
        if !(read_only || plan.keeps_to_keys) {
            self.db.try_take_token()?;
            // The last holder may have made this server a replica.
            self.refresh_config();
        } else if !read_only {
            args.keys(plan.keys.clone()).try_for_each(|key| self.db.try_lock_destinations(key))?;
        }

        let outer = (self.db.index(), self.running, self.client.nested, self.client.scripted);
        (self.client.nested, self.client.scripted) = (true, true);
        let mut reply = mem::take(&mut self.reply);
        let (wrote, conflict, last_error, running) = (false, None, None, None);
        let (skipped, slot) = (Mode::empty(), None);
        let mut run = Run {
            ctx: self,
            plan,
            args,
            read_only,
            wrote,
            is_nested: outer.2,
            has_called: false,
            skipped,
            conflict,
            last_error,
            running,
            slot,
        };
        let (keys, rest) = (&args[plan.keys.clone()], &args[plan.keys.end..]);
        let has_deprecated_api = run.ctx.config.lua_enable_deprecated_api;
        let outcome = execute(lua::Call {
            keys,
            args: rest,
            has_deprecated_api,
            host: &mut run,
            reply: &mut reply,
        });
        run.leave();
        let Run { conflict, last_error, .. } = run;
        self.reply = reply;
        (self.db.scope.db, self.running, self.client.nested, self.client.scripted) = outer;
        self.client.peer.activity.db.set(self.db.index().into());

        conflict.map_or(Ok(()), Err)?;
        let outcome = outcome?;
        // Redis 6 and before logged a script that had written, whatever it then replied.
        if let Err(text) = &outcome
            && self.db.now().is_replaying()
        {
            tracing::debug!("A replayed script ends with an error: {}", text.escape_debug());
            return Ok(());
        }
        outcome.map_err(|text| match last_error {
            Some(counted) if text.as_bytes().starts_with(&counted) => Error::Counted(text),
            _ => Error::coded(text),
        })
    }
}

impl Run<'_> {
    fn admit(&mut self, called: Option<Registered>, words: &[&[u8]]) -> Result<Registered> {
        let called = called.ok_or(Error::message("Unknown Redis command called from script"))?;
        // Slow commands can take a script past the threshold long before its next hook.
        let millis = (self.ctx.nanos / NANOS_PER_MILLI).saturating_sub(self.ctx.db.now().0);
        if let Some(killed) = self.is_overdue(millis).then(|| lua::Host::interrupt(self)).flatten()
        {
            return Err(Error::coded(killed));
        }
        let command = called.command;
        if !command.accepts(words.len()) {
            return Err(Error::message("Wrong number of args calling Redis command from script"));
        }
        // Not even DEBUG lets a script run another, or change the libraries under it.
        let is_allowed = || {
            self.ctx.engine.scripting.allows_every_command.load(Relaxed)
                && matches!(self.ctx.engine.commands.group(called), "server" | "connection")
        };
        if command.has(NO_SCRIPT) && !is_allowed() {
            return Err(Error::message("This Redis command is not allowed from script"));
        }
        self.ctx.check_script_rights(called, words)?;
        if self.read_only && command.has_effects() {
            return Err(Error::message("Write commands are not allowed from read-only scripts."));
        }
        if !command.has(STALE) && self.ctx.is_refusing_stale() {
            return Err(Error::message("Can not execute the command on a stale replica"));
        }
        if command.has(WRITE) && !self.wrote {
            self.ctx.check_writable()?;
            // Once it has written, stopping it would leave its work half done.
            if command.has(DENY_OOM) && self.ctx.found_no_room && !self.plan.flags.allows_oom {
                return Err(Error::OutOfMemory);
            }
            let note_write = |running: &Arc<Running>| {
                let before = running.state.compare_exchange(CLEAN, WROTE, SeqCst, SeqCst);
                matches!(before, Ok(CLEAN) | Err(WROTE))
            };
            if !self.running.as_ref().is_none_or(note_write) {
                return Err(Error::coded(self.kill_error()));
            }
            self.wrote = true;
        }
        Ok(called)
    }

    /// Takes the stripes that a command needs, as the script's way of locking allows.
    fn lock(&mut self, command: &Command, args: Args) -> std::result::Result<(), Conflict> {
        let ctx = &mut *self.ctx;
        // Its stripes are held, and a key that the scan has missed is an error to look up.
        if self.plan.keeps_to_keys && !ctx.db.locks.has_token() {
            return Ok(());
        }
        while let Err(conflict) = ctx.lock_for(command, args) {
            if !ctx.db.locks.has_token() {
                return Err(conflict);
            }
            let has_seen_keys = self.has_called || self.is_nested;
            let first_kept = if has_seen_keys { ctx.db.earliest_held_deadline() } else { u64::MAX };
            let host = Arc::clone(&ctx.engine.host);
            host.step_aside(&mut || pollster::block_on(ctx.db.resolve(conflict)));
            ctx.catch_up_with_clock(first_kept);
        }
        // Once it has written, some invalidations are its own, and those follow its reply.
        if !(self.wrote || self.is_nested) && ctx.client.tracker.is_some() {
            let mut pushes = Reply::default();
            ctx.client.peer.take_mail(&mut pushes);
            pushes.drain(|piece| ctx.client.earlier_pushes.extend_from_slice(&piece));
        }
        // A snapshot may have been cut, or the log started, while the script held no stripe.
        ctx.refresh_mode();
        Ok(())
    }

    fn run(&mut self, called: Registered, words: &[&[u8]]) -> std::result::Result<(), Conflict> {
        let mut hashes = SmallVec::<[_; 16]>::from_elem(None, words.len());
        let placement = self.ctx.db.scope.placement;
        called.command.hash_keys(words, &mut hashes, placement);
        let hashed = HashedWords::new(words, &hashes, placement);
        let args = hashed.args();
        self.conflict.map_or(Ok(()), Err)?;
        self.lock(called.command, args)?;
        if self.ctx.routing.is_some()
            && let Err(error) = self.check_slot(called.command, args)
        {
            self.ctx.reply_error(&error);
            return Ok(());
        }
        self.ctx.log.skipped = self.skipped;
        let ran = self.ctx.call(called, args);
        self.has_called = true;
        self.ctx.log.skipped = Mode::empty();
        self.ctx.client.peer.activity.commands.add(1);
        ran
    }

    fn check_slot(&mut self, command: &Command, args: Args) -> Result {
        let mut declared = self.args.keys(self.plan.keys.clone());
        self.slot = self.slot.or_else(|| declared.next().map(|key| key.hash.slot()));
        let Some(slot) = self.ctx.slot_of(command, args).map_err(|_| {
            Error::message(format!(
                "Command '{}' in script attempted to access keys that don't hash to the same slot",
                command.name
            ))
        })?
        else {
            return Ok(());
        };
        // The keys that it was given were here when it began, even if it has deleted one since.
        let is_declared = |key: Key| self.args[self.plan.keys.clone()].contains(&key.name);
        if !self.plan.keys.is_empty()
            && self.slot == Some(slot)
            && args.declared_keys().all(is_declared)
        {
            return Ok(());
        }
        self.ctx.refresh_config();
        if !matches!(self.ctx.route(command, args, true), Ok(Decision::Run)) {
            return Err(Error::message(
                "Script attempted to access a non local key in a cluster node",
            ));
        }
        if *self.slot.get_or_insert(slot) != slot && !self.plan.flags.crosses_slots {
            return Err(Error::message(
                "Script attempted to access keys that do not hash to the same slot",
            ));
        }
        Ok(())
    }

    fn is_overdue(&self, millis: u64) -> bool {
        (1..=millis).contains(&self.ctx.config.busy_reply_threshold)
    }

    fn kill_error(&self) -> &'static str {
        match self.plan.kind {
            Kind::Script => "ERR Script killed by user with SCRIPT KILL...",
            Kind::Function => "ERR Script killed by user with FUNCTION KILL...",
        }
    }

    fn register(&self) -> Arc<Running> {
        // A script from a file or a primary must run to its end.
        let may_be_killed = !self.wrote && !self.ctx.db.now().is_replaying();
        let running = Arc::new(Running {
            kind: self.plan.kind,
            words: self
                .args
                .iter()
                .take(SHOWN_WORDS)
                .map(|word| word[..word.len().min(1024)].to_vec())
                .collect(),
            began: self.ctx.db.now().0,
            state: AtomicU8::new(if may_be_killed { CLEAN } else { WROTE }),
            is_busy: AtomicBool::new(false),
        });
        self.ctx.engine.scripting.running.lock().push(Arc::clone(&running));
        running
    }

    /// Has others told BUSY from now on, also those that wait for this script's stripes.
    fn become_busy(&self, millis: u64) {
        tracing::warn!(
            "A script has been running for {millis} ms. SCRIPT KILL or FUNCTION KILL ends it."
        );
        let engine = &self.ctx.engine;
        engine.update_busy();
        engine.peers.all().iter().for_each(|peer| peer.signal());
        engine.host.leave_worker();
    }

    fn leave(&mut self) {
        let Some(own) = self.running.take() else { return };
        self.ctx.engine.scripting.running.lock().retain(|running| !Arc::ptr_eq(running, &own));
        self.ctx.engine.update_busy();
        if own.state.load(SeqCst) == ABORTED {
            self.ctx.db.scope.journal.forget_step();
            self.ctx.db.scope.ready.clear();
            self.ctx.db.scope.notes = Default::default();
        }
    }
}

impl lua::Host for Run<'_> {
    fn call(&mut self, words: &[&[u8]], protocol: Protocol) -> &[u8] {
        self.ctx.reply.clear();
        self.ctx.reply.protocol = protocol;
        let called = self.ctx.engine.commands.called_by(words).filter(|&it| self.ctx.knows(it));
        match self.admit(called, words).map(|called| self.run(called, words)) {
            Ok(Ok(())) => {}
            Ok(Err(conflict)) => {
                self.conflict = Some(conflict);
                self.ctx.reply.error(&Error::Conflict(conflict).to_string());
            }
            Err(error) => {
                self.ctx.reply_error(&error);
                called.inspect(|called| {
                    self.ctx.counters().commands[usize::from(called.id)].rejected.add(1)
                });
            }
        }
        let bytes = flatten(&mut self.ctx.reply);
        if let [b'-', error @ .., b'\r', b'\n'] = bytes {
            self.last_error = Some(error.to_vec());
        }
        bytes
    }

    fn interrupt(&mut self) -> Option<&'static str> {
        let running = self.running.take().unwrap_or_else(|| self.register());
        let running = Arc::clone(self.running.insert(running));
        if self.ctx.engine.mode().contains(Mode::STOPPED) {
            running.state.store(ABORTED, SeqCst);
        }
        if self.conflict.is_some() || running.state.load(SeqCst) >= KILLED {
            return Some(self.kill_error());
        }
        let millis = (self.ctx.clock.read() / NANOS_PER_MILLI).saturating_sub(running.began);
        if self.is_overdue(millis) && !running.is_busy.swap(true, SeqCst) {
            self.become_busy(millis);
        }
        None
    }

    fn set_repl(&mut self, to_aof: bool, to_replicas: bool) {
        self.skipped.set(Mode::LOGGING, !to_aof);
        self.skipped.set(Mode::FEEDING, !to_replicas);
    }

    fn log(&mut self, level: u8, message: &[u8]) {
        super::log(level, message);
    }

    fn may_run(&mut self, words: &[&[u8]]) -> Option<bool> {
        let called = self.ctx.engine.commands.called_by(words).filter(|&it| self.ctx.knows(it))?;
        called.command.accepts(words.len()).then(|| self.ctx.denial(called, words).is_none())
    }
}

/// A reply's bytes, with its shared values copied in.
fn flatten(reply: &mut Reply) -> &[u8] {
    if reply.contiguous().is_none() {
        let mut bytes = Vec::with_capacity(reply.len());
        reply.drain(|piece| bytes.extend_from_slice(&piece));
        *reply.buffer() = bytes;
    }
    reply.buffer()
}
