//! What a command leaves in the logs.
//!
//! A command that has changed something is logged as it was sent, unless its handler names an effect
//! that will do the same whenever and wherever it is replayed.

use std::mem;

use keyspace::{Logs, OWN_COMMAND_PREFIX, Record};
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
    /// The same commands for the replication log, if one of them is Russet's own.
    for_replicas: Option<Box<Reply>>,
    count: usize,
}

impl Default for Rewrite {
    fn default() -> Self {
        let commands = Reply::unlimited();
        Self { enabled: false, targets: Logs::all(), commands, for_replicas: None, count: 0 }
    }
}

impl Rewrite {
    /// Logs the command that `write` spells out instead of the running one, provided that the
    /// running one changes something. Several calls log several commands. With no log, `write`
    /// is not called.
    #[inline(always)]
    pub fn instead(&mut self, write: impl FnOnce(&mut Record)) {
        if self.enabled {
            let start = self.commands.buffer().len();
            Record::write(&mut self.commands, write);
            if let Some(for_replicas) = &mut self.for_replicas {
                for_replicas.raw(&self.commands.buffer()[start..]);
            }
            self.count += 1;
        }
    }

    /// As [`Self::instead`], for a command that Redis lacks. A Redis replica passes over it, and runs
    /// the rest of the step.
    pub fn instead_own(&mut self, write: impl Fn(&mut Record)) {
        if !self.enabled {
            return;
        }
        let for_replicas = self.for_replicas.get_or_insert_with(|| {
            let mut copy = Box::new(Reply::unlimited());
            copy.raw(self.commands.buffer());
            copy
        });
        Record::write(for_replicas, |record| write(record.words(OWN_COMMAND_PREFIX)));
        Record::write(&mut self.commands, write);
        self.count += 1;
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
        let Rewrite { targets, commands, for_replicas, count, .. } = self.log;
        let step = &mut *self.step;
        match (mem::take(count), for_replicas.take()) {
            _ if !has_changed => {}
            (0, _) => step.log_encoded(*targets, 1, |out| out.bulks(args.iter())),
            (count, None) => step.log_encoded(*targets, count, |out| out.raw(commands.buffer())),
            (count, Some(mut for_replicas)) => {
                let others = *targets - Logs::REPLICATION;
                step.log_encoded(others, count, |out| out.raw(commands.buffer()));
                let replication = *targets & Logs::REPLICATION;
                step.log_encoded(replication, count, |out| out.raw(for_replicas.buffer()));
            }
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
