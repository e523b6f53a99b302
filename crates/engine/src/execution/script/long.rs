//! A script that takes long: it leaves its worker, can be killed, and in the end has others told BUSY.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};

use keyspace::NANOS_PER_MILLI;

use super::Run;
use crate::scripting::{ABORTED, CLEAN, KILLED, Running, ScriptKind, WROTE};

/// How much of its command FUNCTION STATS shows.
const SHOWN_WORDS: usize = 32;

impl Run<'_, '_> {
    /// Does what its duration so far calls for. Returns the error with which it must end, if it must.
    pub(super) fn check_duration(&mut self) -> Option<&'static str> {
        let is_stopped = self.ctx.engine.keyspace.is_stopped();
        let nanos = self.ctx.step.read_clock();
        if nanos <= self.long_from_nanos && !is_stopped {
            return self.conflict.map(|_| self.kill_error());
        }
        self.ctx.leave_worker();
        let running = self.running.take().unwrap_or_else(|| self.register());
        let running = Arc::clone(self.running.insert(running));
        if is_stopped {
            running.state.store(ABORTED, SeqCst);
        }
        if self.conflict.is_some() || running.state.load(SeqCst) >= KILLED {
            return Some(self.kill_error());
        }
        let millis = (nanos / NANOS_PER_MILLI).saturating_sub(running.began);
        if self.is_overdue(millis) && !running.is_busy.swap(true, SeqCst) {
            self.become_busy(millis);
        }
        None
    }

    fn is_overdue(&self, millis: u64) -> bool {
        (1..=millis).contains(&self.ctx.config.busy_reply_threshold)
    }

    pub(super) fn kill_error(&self) -> &'static str {
        match self.plan.kind {
            ScriptKind::Script => "ERR Script killed by user with SCRIPT KILL...",
            ScriptKind::Function => "ERR Script killed by user with FUNCTION KILL...",
        }
    }

    fn register(&self) -> Arc<Running> {
        // A script from a file or a primary must run to its end.
        let may_be_killed = !self.wrote && !self.ctx.step.source().is_replayed();
        let running = Arc::new(Running {
            kind: self.plan.kind,
            words: self
                .args
                .iter()
                .take(SHOWN_WORDS)
                .map(|word| word[..word.len().min(1024)].to_vec())
                .collect(),
            began: self.ctx.step.now().0,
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
        engine.clients.all().iter().for_each(|handle| handle.signal());
    }

    pub(super) fn leave(&mut self) {
        let Some(own) = self.running.take() else { return };
        self.ctx.engine.scripting.running.lock().retain(|running| !Arc::ptr_eq(running, &own));
        if own.is_busy.load(SeqCst) {
            self.ctx.engine.update_busy();
        }
        if own.state.load(SeqCst) == ABORTED {
            self.ctx.step.abandon();
        }
    }
}
