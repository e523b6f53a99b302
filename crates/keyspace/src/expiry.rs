//! Expiring keys at their deadlines, whether or not anyone reads them.
//!
//! One thread sleeps until the earliest deadline. When more is due than it can remove within a
//! millisecond, a helper for each further worker joins it, and ends when its share is done.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use store::STRIPES;

use crate::clock::unix_time;
use crate::step::{Observer, Step};
use crate::threads;

/// The most keys expired under one hold of a stripe.
const KEYS_PER_HOLD: usize = 64;
/// The most keys of a writable replica's own that are looked at in one round.
const OWN_KEYS_PER_ROUND: usize = 1024;
/// The longest that expiry keeps a core from the workers.
const SLICE: Duration = Duration::from_micros(200);
/// A round that takes longer than this calls the helpers.
const ALONE_FOR: Duration = Duration::from_millis(1);
/// How soon a stripe that was held is tried again.
const RETRY: Duration = Duration::from_micros(50);
/// How often the stripes that somebody waits for are looked at; see [`store::Stripes::review_waiters`].
const REVIEW_WAITERS_EVERY: Duration = Duration::from_micros(800);

/// The timer. It belongs to the thread that first calls [`Self::turn`].
pub struct Expirer<O: Observer> {
    pub step: Step<O>,
    /// The stripes that are due, each after its deadline, with the earliest last.
    due: Vec<(u64, usize)>,
    /// Room for a key's name.
    name: Vec<u8>,
    helpers: Vec<JoinHandle<()>>,
}

impl<O: Observer> Expirer<O> {
    pub fn new(step: Step<O>) -> Self {
        Self { step, due: Vec::new(), name: Vec::new(), helpers: Vec::new() }
    }

    /// Expires what is due, and returns how long the thread may park. It is unparked when an earlier
    /// deadline is set, when the settings change, and when somebody begins to wait for a stripe.
    pub fn turn(&mut self) -> Duration {
        self.step.keyspace().alarm.thread.get_or_init(thread::current);
        self.step.refresh_settings();
        let sleep = if !self.may_expire() {
            Duration::MAX
        } else if self.step.state.conditions.is_replica {
            // Nothing needs to ring, as a primary's keys are its own to expire.
            self.step.keyspace().alarm.wakes_at.store(0, SeqCst);
            if self.expire_own_keys() { Duration::ZERO } else { Duration::MAX }
        } else {
            self.round()
        };
        let has_waiters = self.step.keyspace().stripes.review_waiters();
        if has_waiters { sleep.min(REVIEW_WAITERS_EVERY) } else { sleep }
    }

    /// While a log is replayed, only the log removes keys.
    fn may_expire(&self) -> bool {
        let conditions = self.step.state.conditions;
        let alarm = &self.step.keyspace().alarm;
        let is_turned_off = alarm.paused.load(SeqCst) || alarm.is_held.load(SeqCst);
        !(conditions.is_loading || conditions.is_paused || is_turned_off)
    }

    /// Lists those of these stripes that are due, and returns the earliest deadline of the others.
    fn find_due(&mut self, stripes: impl Iterator<Item = usize>) -> u64 {
        self.step.sync_clock();
        let (alarm, mut next) = (&self.step.keyspace().alarm, u64::MAX);
        for stripe in stripes {
            match alarm.earliest[stripe].load(SeqCst) {
                time if self.step.now().has_reached(time) => self.due.push((time, stripe)),
                time => next = next.min(time),
            }
        }
        self.due.sort_unstable_by(|a, b| b.cmp(a));
        next
    }

    /// Visits the stripes that are due, earliest first, and returns how long to sleep.
    fn round(&mut self) -> Duration {
        // Until the sleep is known, any earlier deadline rings.
        self.step.keyspace().alarm.wakes_at.store(u64::MAX, SeqCst);
        let next = self.find_due(0..STRIPES);
        if self.due.is_empty() {
            self.step.keyspace().alarm.wakes_at.store(next, SeqCst);
            return Duration::from_millis(next).saturating_sub(unix_time());
        }
        let began = Instant::now();
        let has_progressed = self.visit_due(|this| {
            this.step.keyspace().stripes.review_waiters();
            if began.elapsed() > ALONE_FOR {
                this.call_helpers();
            }
        });
        if has_progressed { Duration::ZERO } else { RETRY }
    }

    /// Says whether any stripe could be had. `between_slices` runs with nothing held.
    fn visit_due(&mut self, between_slices: impl Fn(&mut Self)) -> bool {
        let (mut slice, mut has_progressed) = (Instant::now(), false);
        while let Some((_, stripe)) = self.due.pop() {
            has_progressed |= self.expire_in(stripe);
            if slice.elapsed() > SLICE {
                between_slices(self);
                thread::yield_now();
                slice = Instant::now();
            }
        }
        has_progressed
    }

    /// The helpers share all stripes among them, and this thread goes on visiting every one too.
    fn call_helpers(&mut self) {
        if !self.helpers.iter().all(JoinHandle::is_finished) {
            return;
        }
        let count = self.step.config().io_threads - 1;
        let help = |number: usize| {
            let mut helper = Self::new(self.step.sibling(number + 1));
            // Without a helper, the keys only take longer to go.
            threads::spawn("expiry", move || helper.help(number, count)).ok()
        };
        self.helpers = (0..count).filter_map(help).collect();
    }

    fn help(&mut self, number: usize, helpers: usize) {
        loop {
            self.step.refresh_settings();
            self.find_due((number..STRIPES).step_by(helpers));
            // It starts from the other end than the timer, so that the two seldom meet.
            self.due.reverse();
            if !self.may_expire() || !self.visit_due(|_| ()) {
                return;
            }
        }
    }

    /// Expires some of a stripe's keys, unless it is held.
    fn expire_in(&mut self, stripe: usize) -> bool {
        let step = &mut self.step;
        if step.try_lock(stripe).is_err() {
            return false;
        }
        // The settings may have changed since the round began, and its events go by them.
        step.refresh_settings();
        if step.keeps_expired() {
            step.release();
            return false;
        }
        let began = step.read_clock();
        let next = if step.begin() {
            step.expire_due(stripe, KEYS_PER_HOLD, &mut self.name)
        } else {
            Ok(u64::MAX)
        };
        if let Ok(next) = next {
            step.keyspace().alarm.earliest[stripe].store(next, SeqCst);
        }
        step.commit();
        let took = step.read_clock().saturating_sub(began);
        step.note_latency("expire-cycle", took);
        next.is_ok()
    }

    /// Expires some keys to which this replica's clients have given deadlines. Says whether more are due.
    fn expire_own_keys(&mut self) -> bool {
        let step = &mut self.step;
        step.sync_clock();
        for _ in 0..OWN_KEYS_PER_ROUND {
            let Some((db, name)) = step.keyspace().own_deadlines.pop_due(step.now().0) else {
                return false;
            };
            let key = step.key(&name);
            if step.try_lock(key.hash.stripe()).is_err() {
                step.keyspace().own_deadlines.add(db, &name, 0);
                return false;
            }
            if step.begin() {
                step.set_writes(true);
                let left =
                    step.within(db, |step| step.quiet_key_mut(key).ok()?.entry()?.next_deadline());
                if let Some(deadline) = left {
                    step.keyspace().own_deadlines.add(db, &name, deadline);
                }
            }
            step.commit();
        }
        true
    }
}

impl<O: Observer> Drop for Expirer<O> {
    fn drop(&mut self) {
        for helper in self.helpers.drain(..) {
            _ = helper.join();
        }
    }
}
