//! What is recorded of a command beside its counters: tracking, MONITOR, the command log, hot
//! keys, the cost of slots, and latency.

use std::mem;

use crate::args::Args;
use crate::clients::ClientHandle;
use crate::command::flags::{ADMIN, FAST, READONLY, SKIP_SLOWLOG};
use crate::command::{Registered, Spec, Traits};
use crate::context::Context;
use crate::diagnostics::command_log::Excess;
use crate::diagnostics::hot_keys::Cost;
use crate::diagnostics::monitor;
use crate::diagnostics::slot_stats::SlotCost;
use crate::observers::track;

/// How many of one script's commands monitors see.
const MAX_SCRIPT_LINES: usize = 100_000;

/// The size of a command in RESP.
fn request_bytes(words: &[&[u8]]) -> usize {
    let header = |number: usize| "*0\r\n".len() + number.checked_ilog10().unwrap_or(0) as usize;
    header(words.len()) + words.iter().map(|it| header(it.len()) + it.len() + 2).sum::<usize>()
}

impl Context<'_> {
    /// Records a command that has just run, and still holds its stripes.
    #[inline(never)]
    pub(super) fn observe(
        &mut self,
        called: Registered,
        args: Args,
        nanos: u64,
        reply_bytes: usize,
    ) {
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
        // A script counts for its commands, and a transaction's commands count for it.
        if !self.client.is_scripted && !command.is(Traits::RUNS_TRANSACTION) {
            if self.client.tracks_hot_keys {
                let bytes = (request_bytes(&args) + reply_bytes) as u64;
                self.engine.hot_keys.count(self.step.worker(), args, Cost { nanos, bytes });
            }
            if self.client.counts_slots
                && let Ok(Some(slot)) = self.slot_of(command, args)
            {
                let (bytes_in, bytes_out) = (request_bytes(&args) as u64, reply_bytes as u64);
                self.engine.slot_stats.count(slot, SlotCost { nanos, bytes_in, bytes_out });
            }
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
        if nanos >= self.slow_nanos() && !command.has(SKIP_SLOWLOG) {
            let micros = (Excess::Slow, nanos / 1000);
            self.engine.command_log.add(self.config, command, &args, micros, sender);
        }
    }

    #[cold]
    pub(crate) fn log_if_large(&self, command: &Spec, args: Args, request: usize, reply: usize) {
        let sizes = [
            (Excess::LargeRequest, request, self.config.commandlog_request_larger_than),
            (Excess::LargeReply, reply, self.config.commandlog_reply_larger_than),
        ];
        for (excess, bytes, least) in sizes {
            if usize::try_from(least).is_ok_and(|least| bytes >= least) {
                let (log, sender) = (&self.engine.command_log, &self.client.handle);
                log.add(self.config, command, &args, (excess, bytes as u64), sender);
            }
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
