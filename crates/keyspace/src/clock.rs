//! Wall-clock time that is cheap enough to read for every command.

use std::time::{Duration, SystemTime};

pub const NANOS_PER_MILLI: u64 = 1_000_000;

/// The time since the Unix epoch.
pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Asks the system once per batch, and the processor's counter within it.
pub(crate) struct Clock {
    counter: quanta::Clock,
    synced_count: u64,
    synced_nanos: u64,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self { counter: quanta::Clock::new(), synced_count: 0, synced_nanos: 0 }
    }

    /// Takes the system's time, which has just been read.
    #[inline]
    pub(crate) fn sync(&mut self, unix_time: Duration) {
        self.synced_nanos = unix_time.as_nanos() as u64;
        self.synced_count = self.counter.raw();
    }

    /// Unix nanoseconds, counted on from the last [`Self::sync`].
    #[inline]
    pub(crate) fn read(&self) -> u64 {
        self.synced_nanos + self.counter.delta_as_nanos(self.synced_count, self.counter.raw())
    }
}

/// The Unix millisecond in which a command runs.
///
/// A deadline is the first instant of its millisecond. A TTL is counted from the end of the
/// present one, so that a key neither outlives its deadline nor goes before its TTL is up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now(pub u64, Horizon);

/// Deadlines up to this millisecond count as reached.
#[derive(Clone, Copy, Debug, Default)]
struct Horizon(u64);

impl Now {
    /// No deadline past `latest_due` counts as reached.
    #[inline(always)]
    pub(crate) fn at(millis: u64, latest_due: u64) -> Self {
        Self(millis, Horizon(millis.min(latest_due)))
    }

    /// The time for the rest of a step that has waited until `millis`. No deadline from
    /// `first_kept` on is newly reached, so that the keys which the step has seen stay.
    pub(crate) fn after_waiting(self, millis: u64, first_kept: u64) -> Self {
        let horizon = millis.min(first_kept.saturating_sub(1));
        Self(millis, Horizon(horizon.max(self.1.0)))
    }

    #[inline(always)]
    pub fn has_reached(self, deadline: u64) -> bool {
        deadline <= self.1.0
    }

    /// The last deadline that counts as reached.
    pub(crate) fn horizon(self) -> u64 {
        self.1.0
    }

    /// The deadline `millis` from now, unless it overflows.
    #[inline]
    pub fn after(self, millis: i64) -> Option<i64> {
        (self.0 as i64 + i64::from(millis > 0)).checked_add(millis)
    }

    /// The whole milliseconds left until a deadline.
    pub fn until(self, deadline: u64) -> u64 {
        deadline.saturating_sub(self.0 + 1)
    }
}
