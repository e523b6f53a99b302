//! What a command leaves in the logs.
//!
//! A command that has changed something is logged as it was sent, unless its handler names an effect
//! that will do the same whenever and wherever it is replayed.

use std::mem;

use keyspace::{Logs, Record};
use resp::Reply;

use super::Context;
use crate::args::Args;
use crate::command::flags::READONLY;

/// The commands that a handler logs in place of its own.
pub struct Rewrite {
    /// Some log is on.
    pub enabled: bool,
    /// The logs that `redis.set_repl` has left on.
    pub(crate) targets: Logs,
    commands: Reply,
    count: usize,
}

impl Default for Rewrite {
    fn default() -> Self {
        Self { enabled: false, targets: Logs::all(), commands: Reply::unlimited(), count: 0 }
    }
}

impl Rewrite {
    /// Logs the command that `write` spells out instead of the running one, provided that the
    /// running one changes something. Several calls log several commands. With no log, `write`
    /// is not called.
    #[inline(always)]
    pub fn instead(&mut self, write: impl FnOnce(&mut Record)) {
        if self.enabled {
            Record::write(&mut self.commands, write);
            self.count += 1;
        }
    }
}

impl Context<'_> {
    /// Logs a command of Russet's own as a step by itself; see [`keyspace::Step::log_apart`].
    pub fn log_apart(&mut self, args: Args) {
        self.note_write();
        self.step.log_apart(&args);
    }

    /// For a command whose step has logged its changes for it. In a cluster, its reply then waits as
    /// a write's does.
    pub fn note_write(&mut self) {
        self.client.lease.on_change(self.client.tenure());
    }

    /// Has replicas run a command that changes no data.
    pub(crate) fn replicate_only(&mut self, args: Args) {
        self.step
            .log_encoded(self.log.targets & Logs::REPLICATION, 1, |out| out.bulks(args.iter()));
    }

    /// Counts and logs what a handler has changed.
    #[inline(always)]
    pub fn record_effects(&mut self, args: Args) {
        let has_changed = self.step.take_changes();
        if self.step.is_logging() {
            self.log_effects(args, has_changed);
        }
        self.step.record_pending_events();
    }

    #[inline(never)]
    fn log_effects(&mut self, args: Args, has_changed: bool) {
        // What PFCOUNT changes is only a cache.
        if let Some(routing) = &self.client.routing
            && has_changed
            && self.client.running.is_some_and(|running| !running.command.has(READONLY))
        {
            self.client.lease.on_change(routing.tenure);
        }
        let Rewrite { targets, commands, count, .. } = self.log;
        match mem::take(count) {
            _ if !has_changed => {}
            0 => self.step.log_encoded(*targets, 1, |out| out.bulks(args.iter())),
            count => self.step.log_encoded(*targets, count, |out| out.raw(commands.buffer())),
        }
        commands.clear();
    }

    /// An idle connection holds no buffers.
    #[inline]
    pub(crate) fn free_log_buffers(&mut self) {
        if self.log.enabled {
            *self.log.commands.buffer() = Vec::new();
            self.step.free_log_buffers();
        }
    }
}
