//! A step's part in the logs, and how much of them its replies depend on.

use std::mem;

use resp::Reply;
use stats::Stat;

use super::changes::Observer;
use super::{Source, Step};
use crate::log::{AofWatermark, Logs, Record};
use crate::shared::Mode;

impl<O: Observer> Step<O> {
    /// Whether its changes go into any log.
    #[inline(always)]
    pub fn is_logging(&self) -> bool {
        !self.state.mode.logs().is_empty()
    }

    /// Starts fetching a log's counter, for a command that is likely to be logged.
    #[inline(always)]
    pub fn expect_to_log(&self) {
        let keyspace = &self.state.keyspace;
        let is_aof_on = self.state.mode.contains(Mode::AOF_LOG);
        if is_aof_on { &keyspace.aof_log } else { &keyspace.replication_log }.expect_step();
    }

    /// Adds the `count` commands that `write` encodes to those of these logs that are on.
    #[inline]
    pub fn log_encoded(&mut self, logs: Logs, count: usize, write: impl FnOnce(&mut Reply)) {
        self.state.journal.add(logs & self.state.mode.logs(), self.state.db(), count, write);
    }

    /// Logs a command as a step by itself, even within a transaction. That is for commands of
    /// Russet's own, for which a Redis replica would drop the whole transaction. The command's effect
    /// must not depend on the data.
    pub fn log_apart(&mut self, words: &[&[u8]]) {
        self.counters().add(Stat::Changes, 1);
        let outer = mem::take(&mut self.state.journal);
        self.state.log(|log: &mut Record| _ = log.words(words));
        self.append_to_logs();
        self.state.journal = outer;
        self.claim_logged_steps();
    }

    /// Gives the records so far their numbers, and raises its watermarks. Its stripes are held.
    #[inline(never)]
    pub fn append_to_logs(&mut self) {
        let state = &mut self.state;
        let (journal, keyspace) = (&mut state.journal, &state.keyspace);
        journal.finish_export(&keyspace.export.log, state.worker);
        let mut own_in_replication = 0;
        if !journal.replication.is_empty() {
            journal.replication.append_to(&keyspace.replication_log, state.worker);
            keyspace.replication_log.ring();
            own_in_replication = journal.replication.last_written;
        }
        if state.is_strong {
            let watermark = &mut state.replication_watermark;
            *watermark = own_in_replication.max(*watermark);
            self.locks.for_each_mut(|_, stripe| {
                stripe.replication_sequence = stripe.replication_sequence.max(own_in_replication);
                *watermark = stripe.replication_sequence.max(*watermark);
            });
        }
        if !journal.aof.is_empty() {
            journal.aof.append_to(&keyspace.aof_log, state.worker);
            let sequence = journal.aof.last_written;
            self.locks.for_each_mut(|_, stripe| stripe.aof_sequence = sequence);
            state.aof_watermark = AofWatermark { sequence, wrote: true };
        } else if state.mode.contains(Mode::AOF_LOG) {
            let seen = self.locks.iter().map(|stripe| stripe.aof_sequence);
            state.aof_watermark.sequence = seen.fold(state.aof_watermark.sequence, u64::max);
        }
    }

    /// Raises its watermarks to all steps so far, for a reply that shows the data without any stripe.
    pub fn note_seen_everything(&mut self) {
        let state = &mut self.state;
        if state.mode.contains(Mode::AOF_LOG) {
            state.aof_watermark.sequence = state.keyspace.aof_log.last();
        }
        if state.is_strong {
            state.replication_watermark = state.keyspace.replication_log.last();
        }
    }

    /// Its owner resets this once it has sent its replies.
    #[inline(always)]
    pub fn aof_watermark(&mut self) -> &mut AofWatermark {
        &mut self.state.aof_watermark
    }

    /// In strong mode, the last step of the replication log that its replies so far may have seen.
    #[inline(always)]
    pub fn take_replication_watermark(&mut self) -> u64 {
        mem::take(&mut self.state.replication_watermark)
    }

    /// The number of its last write in the AOF log.
    pub fn last_in_aof_log(&self) -> u64 {
        self.state.journal.aof.last_written
    }

    /// The number of its last write in the replication log.
    pub fn last_in_replication_log(&self) -> u64 {
        self.state.journal.replication.last_written
    }

    /// Another step has written for it, so WAIT is to cover all steps so far.
    pub fn claim_logged_steps(&mut self) {
        self.state.journal.aof.last_written = self.state.keyspace.aof_log.last();
        self.state.journal.replication.last_written = self.state.keyspace.replication_log.last();
    }

    /// Whether the data stands at an offset of the replication stream, as it does between steps.
    pub fn is_between_steps(&self) -> bool {
        self.state.journal.replication.is_empty() && self.source() != Source::Primary
    }

    /// An idle connection holds no buffers.
    #[inline]
    pub fn free_log_buffers(&mut self) {
        self.state.journal.free_buffers();
    }

    /// Starts or stops the AOF log, from the next step on. This one must have changed nothing.
    pub fn set_aof_log(&mut self, on: bool) {
        self.assert_holds_all();
        self.state.keyspace.set_mode(Mode::of(Logs::AOF), on);
    }

    /// Starts or stops the replication log. If it starts, it has the rest of this step.
    pub fn set_replication_log(&mut self, on: bool) {
        self.assert_holds_all();
        self.state.keyspace.set_mode(Mode::of(Logs::REPLICATION), on);
        if on {
            self.refresh_mode();
        }
    }

    /// Lets no step begin after this one.
    pub fn stop_serving(&mut self) {
        self.assert_holds_all();
        self.state.keyspace.stop();
    }
}
