//! One run of a script, from its locks to its reply.

mod calls;
mod long;
mod tentative;

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use keyspace::{Error, Logs, NANOS_PER_MILLI, Result};
use store::Conflict;

use crate::args::Args;
use crate::command::Traits;
use crate::command::flags::READONLY;
use crate::context::Context;
use crate::scripting::cache::{Arrival, unknown_script};
use crate::scripting::functions::Library;
use crate::scripting::header::{Flags, Writes};
use crate::scripting::{Running, ScriptKind};

/// What is known of a script before it runs.
struct Plan {
    kind: ScriptKind,
    flags: Flags,
    keeps_to_keys: bool,
    /// The indexes of its keys. Its arguments follow them.
    keys: Range<usize>,
}

struct Run<'a, 'c> {
    ctx: &'a mut Context<'c>,
    plan: &'a Plan,
    args: Args<'a>,
    read_only: bool,
    wrote: bool,
    /// It is part of a transaction.
    is_nested: bool,
    /// It has run a command.
    has_called: bool,
    /// The logs that it has not turned off.
    logs: Logs,
    /// From when it counts as long: others can see it and kill it, and it leaves its worker.
    long_from_nanos: u64,
    /// It is read-only or tentative, has met something that is held, and is to start over.
    conflict: Option<Conflict>,
    /// The last error that a command gave it, which has been counted.
    last_error: Option<Vec<u8>>,
    running: Option<Arc<Running>>,
    /// In a cluster, that of its first key.
    slot: Option<u16>,
}

impl Context<'_> {
    /// Runs EVAL, EVALSHA or their read-only forms. `keys` are the indexes of the script's keys.
    pub fn eval(&mut self, args: Args, keys: Range<usize>) -> Result {
        let (cache, worker) = (&self.engine.scripting.cache, self.step.worker());
        let is_by_sha = self.client.running.is_some_and(|it| it.command.is(Traits::RUNS_SHA));
        let source = (!is_by_sha).then_some(args[1]);
        let arrival =
            if self.step.source().is_replayed() { Arrival::Replay } else { Arrival::Eval };
        let script = match source {
            Some(source) => cache.load(source, arrival, worker, &self.engine.commands)?,
            None => cache.get(args[1], worker).ok_or_else(unknown_script)?,
        };
        let plan = Plan {
            kind: ScriptKind::Script,
            flags: script.flags,
            keeps_to_keys: script.keeps_to_keys,
            keys,
        };
        self.run_script(&plan, args, |call| cache.run(&script.sha, source, worker, call))
    }

    /// Runs FCALL or FCALL_RO, for the function at this index of a library.
    pub fn call_function(
        &mut self,
        library: &Library,
        index: usize,
        args: Args,
        keys: Range<usize>,
    ) -> Result {
        let (functions, worker) = (&self.engine.scripting.functions, self.step.worker());
        let plan = Plan {
            kind: ScriptKind::Function,
            flags: library.flags(index),
            keeps_to_keys: false,
            keys,
        };
        self.run_script(&plan, args, |call| functions.call((library, index), worker, call))
    }

    /// Takes the locks that a script needs, and has `execute` run it.
    fn run_script(
        &mut self,
        plan: &Plan,
        args: Args,
        execute: impl FnOnce(lua::Call) -> Result<std::result::Result<(), String>>,
    ) -> Result {
        let is_read_only_call = self.client.running.is_some_and(|it| it.command.has(READONLY));
        let read_only = is_read_only_call || plan.flags.writes == Writes::No;
        if plan.flags.forbids_cluster && self.client.routing.is_some() {
            return Err(Error::message("Can not run script on cluster, 'no-cluster' flag is set."));
        }
        if plan.flags.writes == Writes::Yes {
            if is_read_only_call {
                return Err(Error::message(
                    "Can not execute a script with write flag using *_ro command.",
                ));
            }
            self.check_writable()?;
        }
        if self.client.found_no_room && plan.flags.needs_room() {
            return Err(Error::OutOfMemory);
        }
        if !(read_only || plan.keeps_to_keys) {
            self.take_token_or_begin_tentative()?;
        } else if !read_only {
            args.keys(plan.keys.clone())
                .try_for_each(|key| self.step.try_lock_key_to_write(key))?;
        }

        let (db, called) = (self.step.db(), self.client.running);
        let is_nested = mem::replace(&mut self.client.is_nested, true);
        self.client.is_scripted = true;
        self.step.set_in_script(true);
        let mut reply = mem::take(self.reply);
        let mut run = Run {
            long_from_nanos: self.step.nanos() + NANOS_PER_MILLI,
            ctx: self,
            plan,
            args,
            read_only,
            wrote: false,
            is_nested,
            has_called: false,
            logs: Logs::all(),
            conflict: None,
            last_error: None,
            running: None,
            slot: None,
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
        *self.reply = reply;
        self.client.running = called;
        self.client.is_nested = is_nested;
        self.client.is_scripted = false;
        self.step.set_in_script(false);
        self.step.select(db);
        self.client.handle.activity.db.set(db.into());

        if self.step.is_tentative() {
            self.end_tentative(conflict.is_some());
        }
        conflict.map_or(Ok(()), Err)?;
        let outcome = outcome?;
        // Redis 6 and before logged a script that had written, whatever it then replied.
        if let Err(text) = &outcome
            && self.step.source().is_replayed()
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
