//! The commands that a running script calls: admitting each, taking its stripes, and running it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use keyspace::{Error, Logs, Result};
use resp::{Protocol, Reply};
use smallvec::SmallVec;
use store::{Conflict, Key};

use super::Run;
use crate::admission::Decision;
use crate::args::{Args, HashedWords};
use crate::command::flags::{DENY_OOM, NO_SCRIPT, STALE, WRITE};
use crate::command::{Registered, Spec};
use crate::scripting::{CLEAN, Running, WROTE};

impl Run<'_, '_> {
    fn admit(&mut self, called: Option<Registered>, words: &[&[u8]]) -> Result<Registered> {
        let called = called.ok_or(Error::message("Unknown Redis command called from script"))?;
        // Slow commands can make a script long well before its next hook.
        if self.ctx.step.nanos() > self.long_from_nanos
            && let Some(killed) = self.check_duration()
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
            if command.has(DENY_OOM) && self.ctx.client.found_no_room && !self.plan.flags.allows_oom
            {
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
    fn lock(&mut self, called: Registered, args: Args) -> std::result::Result<(), Conflict> {
        if self.ctx.step.is_tentative() {
            self.prepare_tentative(called, args)?;
        }
        let ctx = &mut *self.ctx;
        if ctx.step.is_tentative() {
            return Ok(());
        }
        // Its stripes are held, and a key that the scan has missed is an error to look up.
        if self.plan.keeps_to_keys && !ctx.step.has_token() {
            return Ok(());
        }
        while let Err(conflict) = ctx.lock_for(called, args) {
            if !ctx.step.has_token() {
                return Err(conflict);
            }
            ctx.step.wait_keeping_all(conflict, self.has_called || self.is_nested);
        }
        // Once it has written, some invalidations are its own, and those follow its reply.
        if !(self.wrote || self.is_nested) && ctx.client.tracker.is_some() {
            let mut pushes = Reply::default();
            ctx.client.handle.take_pushes(&mut pushes);
            pushes.drain(|piece| ctx.client.earlier_pushes.extend_from_slice(&piece));
        }
        // A snapshot may have been cut, or the log started, while the script held no stripe.
        ctx.step.refresh_mode();
        Ok(())
    }

    fn run(&mut self, called: Registered, words: &[&[u8]]) -> std::result::Result<(), Conflict> {
        let mut hashes = SmallVec::<[_; 16]>::from_elem(None, words.len());
        let placement = self.ctx.step.placement();
        called.command.hash_keys(words, &mut hashes, placement);
        let hashed = HashedWords::new(words, &hashes, placement);
        let args = hashed.args();
        self.conflict.map_or(Ok(()), Err)?;
        self.lock(called, args)?;
        if self.ctx.client.routing.is_some()
            && let Err(error) = self.check_slot(called.command, args)
        {
            self.ctx.reply_error(&error);
            return Ok(());
        }
        self.ctx.log.targets = self.logs;
        let ran = self.ctx.call(called, args);
        self.has_called = true;
        self.ctx.log.targets = Logs::all();
        self.ctx.client.handle.activity.commands.add(1);
        ran
    }

    fn check_slot(&mut self, command: &Spec, args: Args) -> Result {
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
        self.ctx.refresh_settings();
        self.ctx.check_outbox(command, args)?;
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
}

impl lua::Host for Run<'_, '_> {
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
                called.inspect(|called| self.ctx.counters().of_command(called.id).rejected.add(1));
            }
        }
        let bytes = flatten(self.ctx.reply);
        if let [b'-', error @ .., b'\r', b'\n'] = bytes {
            self.last_error = Some(error.to_vec());
        }
        bytes
    }

    fn interrupt(&mut self) -> Option<&'static str> {
        self.check_duration()
    }

    fn set_repl(&mut self, to_aof: bool, to_replicas: bool) {
        self.logs.set(Logs::AOF, to_aof);
        self.logs.set(Logs::REPLICATION, to_replicas);
    }

    fn log(&mut self, level: u8, message: &[u8]) {
        crate::scripting::log(level, message);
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
