//! How long a command takes, in buckets about 6% wide.

use crate::gauge::Counter;

/// The buckets in each doubling, as a power of two.
const PRECISION: u32 = 4;
/// The low bits that are dropped: nothing takes less than these few nanoseconds.
const COARSENESS: u32 = 4;
/// Enough for over a minute.
const BUCKETS: usize = 29 << PRECISION;

/// One thread's counts.
pub struct Histogram([Counter; BUCKETS]);

impl Default for Histogram {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Counter::default()))
    }
}

#[inline(always)]
fn bucket(nanos: u64) -> usize {
    let units = nanos >> COARSENESS;
    let shift = (units | 1 << PRECISION).ilog2() - PRECISION;
    (((shift as usize) << PRECISION) + (units >> shift) as usize).min(BUCKETS - 1)
}

/// The longest time that falls into a bucket.
fn longest(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    ((bucket - (shift << PRECISION) + 1) as u64) << shift << COARSENESS
}

impl Histogram {
    #[inline(always)]
    pub fn add(&self, nanos: u64) {
        self.0[bucket(nanos)].add(1);
    }

    pub fn reset(&self) {
        self.0.iter().for_each(|count| count.set(0));
    }
}

/// The counts of all threads: nanoseconds, and how many calls took no longer. Never empty.
pub struct Distribution(Vec<(u64, u64)>);

impl Distribution {
    pub fn of<'a>(parts: impl Iterator<Item = &'a Histogram> + Clone) -> Option<Self> {
        parts.clone().next()?;
        let (mut steps, mut total) = (Vec::new(), 0);
        for bucket in 0..BUCKETS {
            let count: u64 = parts.clone().map(|part| part.0[bucket].get()).sum();
            total += count;
            steps.extend((count > 0).then(|| (longest(bucket), total)));
        }
        (total > 0).then_some(Self(steps))
    }

    pub fn calls(&self) -> u64 {
        self.0.last().map_or(0, |(_, calls)| *calls)
    }

    /// The nanoseconds within which this share of the calls finished.
    pub fn percentile(&self, percent: f64) -> u64 {
        let rank = (self.calls() as f64 * percent / 100.0).round() as u64;
        self.0.iter().find(|(_, calls)| *calls >= rank).map_or(0, |(nanos, _)| *nanos)
    }

    /// Powers of two of microseconds, each with the number of calls that took no longer.
    pub fn doublings(&self) -> Vec<(u64, u64)> {
        let mut steps = Vec::<(u64, u64)>::new();
        for &(nanos, calls) in &self.0 {
            let micros = nanos.div_ceil(1000).next_power_of_two();
            steps.pop_if(|(last, _)| *last == micros);
            steps.push((micros, calls));
        }
        steps
    }
}

#[test]
fn a_bucket_bounds_its_times_closely() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let nanos = rng.u64(..60_000_000_000) >> rng.u32(..36);
        let bound = longest(bucket(nanos));
        assert!(nanos < bound && bound <= nanos + nanos / 16 + 16, "{nanos} {bound}");
    }
}

#[test]
fn percentiles_count_every_thread() {
    let parts = [Histogram::default(), Histogram::default()];
    (1..=100).for_each(|micros| parts[micros % 2].add(micros as u64 * 1000));
    let distribution = Distribution::of(parts.iter()).unwrap();
    assert_eq!([0.0, 50.0, 100.0].map(|it| distribution.percentile(it)), [1024, 51200, 102_400]);
    assert_eq!(distribution.doublings().last(), Some(&(128, 100)));
}
