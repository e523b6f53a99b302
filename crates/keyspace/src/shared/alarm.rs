//! When the timer must next wake up.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::Thread;

use store::STRIPES;

/// Tells the timer when each stripe next has something due.
pub(crate) struct Alarm {
    /// Written under the stripe. Each may be too early, never too late.
    pub(crate) earliest: Box<[AtomicU64; STRIPES]>,
    /// When the timer will look again by itself.
    pub(crate) wakes_at: AtomicU64,
    pub(crate) thread: OnceLock<Thread>,
    pub(crate) paused: AtomicBool,
    /// As `paused`, for the server's own reasons.
    pub(crate) is_held: AtomicBool,
}

impl Default for Alarm {
    fn default() -> Self {
        Self {
            earliest: Box::new([const { AtomicU64::new(u64::MAX) }; STRIPES]),
            wakes_at: AtomicU64::new(u64::MAX),
            thread: OnceLock::new(),
            paused: AtomicBool::new(false),
            is_held: AtomicBool::new(false),
        }
    }
}

impl Alarm {
    #[inline(always)]
    pub(crate) fn set(&self, stripe: usize, deadline: u64) {
        if deadline < self.earliest[stripe].load(Relaxed) {
            self.earliest[stripe].store(deadline, SeqCst);
            if deadline < self.wakes_at.load(SeqCst) {
                self.ring();
            }
        }
    }

    /// Leaves keys to be expired by the commands that meet them.
    pub(crate) fn pause(&self, paused: bool) {
        self.paused.store(paused, SeqCst);
        self.ring();
    }

    pub(crate) fn ring(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }
}
