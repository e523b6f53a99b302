//! What is recorded of a command beside its counters: tracking, MONITOR, the slow log and latency.

use std::mem;

use crate::args::Args;
use crate::clients::ClientHandle;
use crate::command::flags::{ADMIN, FAST, READONLY};
use crate::command::{Registered, Spec, Traits};
use crate::context::Context;
use crate::diagnostics::monitor;
use crate::observers::track;

/// How many of one script's commands monitors see.
const MAX_SCRIPT_LINES: usize = 100_000;

impl Context<'_> {
    /// Records a command that has just run, and still holds its stripes.
    #[inline(never)]
    pub(super) fn observe(&mut self, called: Registered, args: Args, nanos: u64) {
        let command = called.command;
        if command.has(READONLY)
            && !command.is(Traits::RUNS_SCRIPT)
            && self.tracks_reads()
            && let Some(tracker) = &self.client.tracker
        {
            track(self.step, args, tracker);
        }
        if self.client.is_monitored && !command.has(ADMIN) {
            self.show_to_monitors(command, args);
        }
        // One that has blocked is logged when it is served.
        if self.client.waiter.is_none() {
            self.log_if_slow(command, args, nanos, &self.client.handle);
        }
        self.step.note_latency(if command.has(FAST) { "fast-command" } else { "command" }, nanos);
    }

    pub(super) fn log_if_slow(
        &self,
        command: &Spec,
        args: Args,
        nanos: u64,
        sender: &ClientHandle,
    ) {
        if nanos >= self.slow_nanos() {
            self.engine.slow_log.add(self.config, command, &args, nanos, sender);
        }
    }

    fn show_to_monitors(&mut self, command: &Spec, args: Args) {
        let client = &mut *self.client;
        if client.is_scripted && client.script_lines.len() >= MAX_SCRIPT_LINES {
            return;
        }
        let origin = (!client.is_scripted).then_some(&client.handle.origin);
        let micros = self.step.began_nanos() / 1000;
        let line = monitor::line(micros, self.step.db(), origin, command.without_secrets(&args));
        if client.is_scripted {
            return client.script_lines.push(line);
        }
        // A script is shown before its commands, but is known to have run only after them.
        let mut lines = mem::take(&mut client.script_lines);
        lines.insert(0, line);
        self.engine.monitors.show(&lines, self.config, self.step.counters());
    }
}
