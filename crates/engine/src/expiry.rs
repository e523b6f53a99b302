//! The thread that sleeps until the earliest deadline, and then expires what is due.

use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use store::STRIPES;

use crate::clock::unix_time;
use crate::context::Context;
use crate::engine::Engine;
use crate::housekeeping::Housekeeping;

/// The most keys expired under one hold of a stripe.
const KEYS_PER_HOLD: usize = 64;
/// The longest that the timer keeps a core from the workers.
const SLICE: Duration = Duration::from_micros(200);
/// How soon a stripe that was held is tried again.
const RETRY: Duration = Duration::from_micros(50);
/// How often the stripes that clients sleep on are looked at, in case an unlock has missed them.
const RECHECK_WAITERS: Duration = Duration::from_micros(800);
/// The longest sleep, which bounds the harm of a jump in the system's clock.
const TICK: Duration = Duration::from_millis(100);

/// Tells the timer when each stripe next has something due.
pub(crate) struct Alarm {
    /// Written under the stripe. Each may be too early, never too late.
    earliest: Box<[AtomicU64; STRIPES]>,
    /// When the timer will look again by itself.
    wakes_at: AtomicU64,
    thread: OnceLock<Thread>,
    paused: AtomicBool,
    stopped: AtomicBool,
}

impl Default for Alarm {
    fn default() -> Self {
        Self {
            earliest: Box::new([const { AtomicU64::new(u64::MAX) }; STRIPES]),
            wakes_at: AtomicU64::new(u64::MAX),
            thread: OnceLock::new(),
            paused: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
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

pub struct Timer {
    ctx: Context,
    due: Vec<(u64, usize)>,
    name: Vec<u8>,
}

impl Timer {
    /// Expires keys, and does the periodic chores, until [`Self::stop`].
    pub fn run(engine: &Arc<Engine>) {
        let ctx = Context::background(engine);
        let mut timer = Self { ctx, due: Vec::new(), name: Vec::new() };
        let (alarm, mut chores) = (&engine.alarm, Housekeeping::new());
        alarm.thread.get_or_init(thread::current);
        while !alarm.stopped.load(SeqCst) {
            timer.ctx.refresh_config();
            chores.tick(&mut timer.ctx);
            // While a log is replayed, only the log removes keys.
            let restrictions = &timer.ctx.restrictions;
            let sleep =
                if restrictions.loading || restrictions.is_paused() || alarm.paused.load(SeqCst) {
                    TICK
                } else if restrictions.replica.is_some() {
                    // Nothing needs to ring, as a primary's keys are its own to expire.
                    alarm.wakes_at.store(0, SeqCst);
                    if timer.ctx.expire_own_keys() { Duration::ZERO } else { TICK }
                } else {
                    timer.round(alarm)
                };
            let longest = if engine.keyspace.wake_overlooked() { RECHECK_WAITERS } else { TICK };
            if !sleep.is_zero() {
                thread::park_timeout(sleep.min(engine.review_pause().unwrap_or(TICK)).min(longest));
            }
        }
    }

    pub fn stop(engine: &Engine) {
        engine.alarm.stopped.store(true, SeqCst);
        engine.alarm.ring();
    }

    /// Visits the stripes that are due, earliest first, and returns how long to sleep.
    fn round(&mut self, alarm: &Alarm) -> Duration {
        // Until the sleep is known, any earlier deadline rings.
        alarm.wakes_at.store(u64::MAX, SeqCst);
        self.ctx.sync_clock();
        let mut next = u64::MAX;
        for (stripe, earliest) in alarm.earliest.iter().enumerate() {
            match earliest.load(SeqCst) {
                time if self.ctx.db.now().has_reached(time) => self.due.push((time, stripe)),
                time => next = next.min(time),
            }
        }
        if self.due.is_empty() {
            alarm.wakes_at.store(next, SeqCst);
            return Duration::from_millis(next).saturating_sub(unix_time());
        }
        self.due.sort_unstable_by(|a, b| b.cmp(a));
        let (mut slice, mut progressed) = (Instant::now(), false);
        while let Some((_, stripe)) = self.due.pop() {
            progressed |= self.expire_in(stripe, alarm);
            if slice.elapsed() > SLICE {
                self.ctx.engine.keyspace.wake_overlooked();
                thread::yield_now();
                slice = Instant::now();
            }
        }
        if progressed { Duration::ZERO } else { RETRY }
    }

    /// Expires some of a stripe's keys, unless it is held.
    fn expire_in(&mut self, stripe: usize, alarm: &Alarm) -> bool {
        let ctx = &mut self.ctx;
        if ctx.db.try_lock(stripe).is_err() {
            return false;
        }
        // The settings may have changed since the round began, and its events go by them.
        ctx.refresh_config();
        if ctx.db.scope.keeps_expired {
            ctx.db.release();
            return false;
        }
        let began = ctx.clock.read();
        let next = if ctx.begin() {
            ctx.db.expire_due(stripe, KEYS_PER_HOLD, &mut self.name)
        } else {
            Ok(u64::MAX)
        };
        if let Ok(next) = next {
            alarm.earliest[stripe].store(next, SeqCst);
        }
        ctx.commit();
        ctx.note_latency("expire-cycle", ctx.clock.read().saturating_sub(began));
        next.is_ok()
    }
}
