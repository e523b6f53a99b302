//! A script that may name any key, and finds the wide token taken, runs without it. It may then wait
//! for nothing, so its step is tentative. When it meets something that it could not undo, or a held
//! stripe, it goes on under the token if that is free by now. Otherwise it rolls back and queues for it.

use keyspace::Source;
use stats::Stat;
use store::Conflict;

use super::Run;
use crate::args::Args;
use crate::command::flags::{FAST, acl};
use crate::command::{Registered, Traits};
use crate::context::Context;

/// The commands in these categories touch only the keys that they declare, and only Redis's own types.
const KEYS_ALONE: u32 =
    acl::KEYSPACE | acl::STRING | acl::BITMAP | acl::HYPERLOGLOG | acl::COLLECTIONS;
/// Those with one of these traits reach further all the same.
const REACHES_FURTHER: Traits = Traits::LOCKS_MORE
    .union(Traits::MIGRATES)
    .union(Traits::RESTORES)
    .union(Traits::NAMES_DATABASE);

impl Context<'_> {
    /// Takes the wide token, or else makes the step tentative if it can.
    pub(super) fn take_token_or_begin_tentative(&mut self) -> Result<(), Conflict> {
        let Err(conflict) = self.step.try_take_token() else {
            // The last holder may have made this server a replica.
            self.refresh_settings();
            return Ok(());
        };
        // A client with a cache is noted as a reader, which must come in order with its own writes.
        if self.step.source() != Source::Client || self.client.tracker.is_some() {
            return Err(conflict);
        }
        // A function has taken its first stripe only after it was admitted.
        if !self.may_still_write() {
            return Err(conflict);
        }
        self.step.begin_tentative();
        self.counters().add(Stat::TentativeScripts, 1);
        Ok(())
    }

    /// While a step holds nothing, the server may be paused, stopped or made a replica.
    fn may_still_write(&mut self) -> bool {
        self.has_current_settings() && self.step.refresh_mode()
    }

    /// Ends a tentative run. `must_start_over` says that it has met a conflict.
    pub(super) fn end_tentative(&mut self, must_start_over: bool) {
        if must_start_over {
            self.step.roll_back();
            self.counters().add(Stat::RolledBackScripts, 1);
        } else {
            self.step.confirm();
        }
    }
}

impl Run<'_, '_> {
    /// Makes a tentative run ready for a command. If the run has the token afterwards, the command's
    /// stripes are still to be taken.
    pub(super) fn prepare_tentative(
        &mut self,
        called: Registered,
        args: Args,
    ) -> Result<(), Conflict> {
        let ctx = &mut *self.ctx;
        let held_nothing = ctx.step.holds_nothing();
        let is_undoable = is_undoable(ctx, called)
            && ctx.lock_for(called, args).is_ok()
            && ctx.step.refresh_mode()
            && args
                .declared_keys()
                .all(|key| ctx.step.prepare_tentative_use(key, called.command.has_effects()));
        if !is_undoable {
            ctx.step.try_take_token()?;
        }
        if held_nothing && !ctx.may_still_write() {
            return Err(Conflict::Token);
        }
        if !is_undoable {
            ctx.step.confirm();
        }
        Ok(())
    }
}

fn is_undoable(ctx: &Context, called: Registered) -> bool {
    let (commands, command) = (&ctx.engine.commands, called.command);
    if command.is(REACHES_FURTHER) {
        return false;
    }
    if command.key_specs().next().is_some() {
        return commands.categories(called) & KEYS_ALONE != 0;
    }
    // Such as TIME and SELECT.
    command.has(FAST)
        && !command.has_effects()
        && matches!(commands.group(called), "server" | "connection")
}
