//! Numbers that are cheap to change from many cores.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicU64};

/// Keeps a value on cache lines of its own. Processors fetch lines in pairs, hence the size.
#[derive(Default)]
#[repr(align(128))]
pub struct OwnLine<T>(pub T);

/// A number that one thread adds to, and any may read.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A quantity that any thread may raise or lower, such as the number of blocked clients.
///
/// Each worker adds to a part of its own. For a gauge that is held to a limit, a worker moves its part
/// to the shared total now and then, so that the limit can be checked with one load.
pub struct Gauge {
    total: OwnLine<AtomicIsize>,
    parts: Box<[OwnLine<AtomicIsize>]>,
}

impl Gauge {
    pub fn new(workers: usize) -> Self {
        Self {
            total: OwnLine::default(),
            parts: (0..workers).map(|_| OwnLine::default()).collect(),
        }
    }

    #[inline]
    pub fn add(&self, worker: usize, amount: isize) {
        self.parts[worker].0.fetch_add(amount, Relaxed);
    }

    /// As [`Self::add`], and keeps [`Self::roughly`] right to within a thousandth of `limit`.
    pub fn add_within(&self, worker: usize, amount: isize, limit: usize) {
        let part = self.parts[worker].0.fetch_add(amount, Relaxed) + amount;
        if part.unsigned_abs() > limit / 1024 / self.parts.len() {
            self.total.0.fetch_add(self.parts[worker].0.swap(0, Relaxed), Relaxed);
        }
    }

    /// Makes [`Self::roughly`] exact for the moment.
    pub fn settle(&self) {
        for part in &self.parts {
            self.total.0.fetch_add(part.0.swap(0, Relaxed), Relaxed);
        }
    }

    #[inline]
    pub fn roughly(&self) -> usize {
        self.total.0.load(Relaxed).max(0) as usize
    }

    pub fn get(&self) -> usize {
        let parts: isize = self.parts.iter().map(|part| part.0.load(Relaxed)).sum();
        (self.total.0.load(Relaxed) + parts).max(0) as usize
    }
}

#[test]
fn a_gauge_is_exact_and_roughly_right_within_its_limit() {
    let (gauge, limit) = (Gauge::new(4), 1 << 20);
    for (step, worker) in (1..=100_000).zip((0..4).cycle()) {
        gauge.add_within(worker, 1, limit);
        assert_eq!(gauge.get(), step);
        assert!(step - gauge.roughly() <= limit / 1024);
    }
    gauge.add(3, -100_000);
    gauge.settle();
    assert_eq!((gauge.get(), gauge.roughly()), (0, 0));
}
