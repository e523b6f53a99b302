//! What is recorded of a command beside its counters: the slow log, MONITOR and latency.

pub(crate) mod histogram;
pub(crate) mod latency;
pub(crate) mod monitor;
pub(crate) mod slow_log;

use crate::args::Args;
use crate::clock::NANOS_PER_MILLI;
use crate::command::flags::{FAST, READONLY};
use crate::command::{Command, Registered};
use crate::context::Context;
use crate::peer::Peer;

impl Context {
    /// How long a command must take for [`Self::observe`] to have anything to do.
    pub(crate) fn least_observed_nanos(&self) -> u64 {
        if self.is_monitored || self.client.tracker.is_some() {
            return 0;
        }
        self.slow_nanos().min(self.latency_nanos())
    }

    fn slow_nanos(&self) -> u64 {
        u64::try_from(self.config.slowlog_log_slower_than)
            .map_or(u64::MAX, |micros| micros.saturating_mul(1000))
    }

    fn latency_nanos(&self) -> u64 {
        match self.config.latency_monitor_threshold {
            0 => u64::MAX,
            millis => millis.saturating_mul(NANOS_PER_MILLI),
        }
    }

    /// Records a command that has just run, and still holds its stripes.
    #[inline(never)]
    pub(crate) fn observe(&mut self, called: Registered, args: Args, nanos: u64) {
        let command = called.command;
        if command.has(READONLY) && self.engine.commands.group(called) != "scripting" {
            self.track_reads(args);
        }
        self.show_to_monitors(called, args);
        // One that has blocked is logged when it is served.
        if self.client.waiter.is_none() {
            self.log_if_slow(command, args, nanos, &self.client.peer);
        }
        self.note_latency(if command.has(FAST) { "fast-command" } else { "command" }, nanos);
    }

    pub(crate) fn log_if_slow(&self, command: &Command, args: Args, nanos: u64, sender: &Peer) {
        if nanos >= self.slow_nanos() {
            self.engine.slow_log.add(self, command, &args, nanos, sender);
        }
    }

    /// Records a delay for LATENCY, if it reaches the threshold.
    pub fn note_latency(&self, event: &'static str, nanos: u64) {
        if nanos >= self.latency_nanos() {
            self.engine.latency.add(event, nanos / NANOS_PER_MILLI);
        }
    }
}
