//! HOTKEYS: which keys take the most time and the most bytes.
//!
//! A client learns that tracking is on as it learns of a changed setting, so while it is off no
//! command looks here. While it is on, each worker counts by itself, and a report adds them up.

use std::collections::{BTreeSet, HashMap};
use std::ops::AddAssign;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use parking_lot::Mutex;
use stats::OwnLine;

use super::heavy_hitters::HeavyHitters;
use crate::args::Args;
use crate::read_mostly::ReadMostly;

/// What HOTKEYS START asks for.
#[derive(Clone)]
pub struct Plan {
    pub by_time: bool,
    pub by_bytes: bool,
    /// How many keys a report names.
    pub count: usize,
    pub duration_millis: Option<u64>,
    /// One command in so many is counted for its keys.
    pub sample_ratio: u64,
    /// `None` is every slot.
    pub slots: Option<BTreeSet<u16>>,
}

/// The time that commands ran, and the size of their requests and replies.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub nanos: u64,
    pub bytes: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.nanos += other.nanos;
        self.bytes += other.bytes;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub all: Cost,
    pub in_slots: Cost,
    pub sampled: Cost,
}

/// The clock, and the processor time that the process has used, in milliseconds.
#[derive(Clone, Copy)]
pub struct Moment {
    pub unix: u64,
    pub user: u64,
    pub system: u64,
}

impl Moment {
    fn now() -> Self {
        let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may ask about itself");
        Self {
            unix: keyspace::unix_time().as_millis() as u64,
            user: usage.user_time().num_milliseconds() as u64,
            system: usage.system_time().num_milliseconds() as u64,
        }
    }
}

pub struct Report {
    pub plan: Plan,
    pub is_active: bool,
    pub start: Moment,
    /// The end, or while tracking is on the moment of the report.
    pub end: Moment,
    pub totals: Totals,
    /// The highest first.
    pub by_nanos: Vec<(Vec<u8>, u64)>,
    pub by_bytes: Vec<(Vec<u8>, u64)>,
}

#[derive(Default)]
struct Tally {
    totals: Totals,
    by_nanos: HeavyHitters,
    by_bytes: HeavyHitters,
}

struct Tracking {
    plan: Plan,
    start: Moment,
    end: Option<Moment>,
    by_worker: Box<[OwnLine<Mutex<Tally>>]>,
}

impl Tracking {
    fn top(&self, metric: impl Fn(&Tally) -> &HeavyHitters) -> Vec<(Vec<u8>, u64)> {
        let mut sums = HashMap::<Vec<u8>, u64>::new();
        for tally in &self.by_worker {
            for (key, sum) in metric(&tally.0.lock()).sums() {
                *sums.entry(key.to_vec()).or_default() += sum;
            }
        }
        let mut top: Vec<_> = sums.into_iter().collect();
        top.sort_unstable_by(|left, right| right.1.cmp(&left.1).then(left.0.cmp(&right.0)));
        top.truncate(self.plan.count);
        top
    }
}

/// Whoever turns tracking on or off must then announce a change of settings.
pub struct HotKeys {
    latest: ReadMostly<Option<Tracking>>,
    workers: usize,
}

impl HotKeys {
    pub(crate) fn new(workers: usize) -> Self {
        Self { latest: ReadMostly::new(workers), workers }
    }

    /// `None` if there is nothing to report.
    pub fn is_active(&self, worker: usize) -> Option<bool> {
        self.latest.read(worker).as_ref().map(|tracking| tracking.end.is_none())
    }

    /// Forgets the last results, and with a plan starts anew. It refuses while tracking is on.
    #[must_use]
    pub fn restart(&self, plan: Option<Plan>) -> bool {
        self.latest.write(|latest| {
            if latest.as_ref().is_some_and(|tracking| tracking.end.is_none()) {
                return false;
            }
            let by_worker = (0..self.workers).map(|_| OwnLine(Mutex::default())).collect();
            *latest =
                plan.map(|plan| Tracking { plan, start: Moment::now(), end: None, by_worker });
            true
        })
    }

    /// Says whether tracking was on.
    pub fn stop(&self) -> bool {
        self.stop_if(|_| true)
    }

    /// Stops tracking if its duration is over, and says whether it has done so.
    pub(crate) fn stop_if_due(&self, unix_millis: u64) -> bool {
        let is_due = |tracking: &Tracking| {
            let duration = tracking.plan.duration_millis.filter(|_| tracking.end.is_none());
            duration.is_some_and(|duration| unix_millis >= tracking.start.unix + duration)
        };
        let may_be_due = self.latest.read(0).as_ref().is_some_and(is_due);
        may_be_due && self.stop_if(is_due)
    }

    fn stop_if(&self, condition: impl Fn(&Tracking) -> bool) -> bool {
        self.latest.write(|latest| {
            let active = latest.as_mut().filter(|it| it.end.is_none() && condition(it));
            active.map(|tracking| tracking.end = Some(Moment::now())).is_some()
        })
    }

    /// Counts a command. Its keys share its cost equally.
    pub(crate) fn count(&self, worker: usize, args: Args, cost: Cost) {
        let latest = self.latest.read(worker);
        let Some(Tracking { plan, end: None, by_worker, .. }) = &*latest else { return };
        let tally = &mut *by_worker[worker].0.lock();
        tally.totals.all += cost;
        let slot = || args.declared_keys().next().map(|key| key.hash.slot());
        if plan.slots.as_ref().is_some_and(|slots| !slot().is_some_and(|it| slots.contains(&it))) {
            return;
        }
        tally.totals.in_slots += cost;
        let keys = args.declared_keys().count() as u64;
        if keys == 0 || fastrand::u64(..plan.sample_ratio) > 0 {
            return;
        }
        tally.totals.sampled += cost;
        for key in args.declared_keys() {
            if plan.by_time {
                tally.by_nanos.add(key.name, cost.nanos / keys);
            }
            if plan.by_bytes {
                tally.by_bytes.add(key.name, cost.bytes / keys);
            }
        }
    }

    pub fn report(&self, worker: usize) -> Option<Report> {
        let latest = self.latest.read(worker);
        let (tracking, mut totals) = (latest.as_ref()?, Totals::default());
        for own in tracking.by_worker.iter().map(|tally| tally.0.lock().totals) {
            totals.all += own.all;
            totals.in_slots += own.in_slots;
            totals.sampled += own.sampled;
        }
        Some(Report {
            plan: tracking.plan.clone(),
            is_active: tracking.end.is_none(),
            start: tracking.start,
            end: tracking.end.unwrap_or_else(Moment::now),
            totals,
            by_nanos: tracking.top(|tally| &tally.by_nanos),
            by_bytes: tracking.top(|tally| &tally.by_bytes),
        })
    }
}
