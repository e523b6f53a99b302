//! The delays that LATENCY reports, by their cause.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;

use crate::clock::unix_time;

/// How many seconds with a delay are remembered for each cause.
const SAMPLES: usize = 160;

#[derive(Clone, Default)]
pub(crate) struct Series {
    /// Unix seconds, each with its longest delay in milliseconds, oldest first.
    pub(crate) samples: VecDeque<(u64, u64)>,
    pub(crate) longest_ever: u64,
}

#[derive(Default)]
pub(crate) struct Latency(pub(crate) Mutex<BTreeMap<&'static str, Series>>);

impl Latency {
    pub(crate) fn add(&self, event: &'static str, millis: u64) {
        let (mut events, now) = (self.0.lock(), unix_time().as_secs());
        let series = events.entry(event).or_default();
        series.longest_ever = series.longest_ever.max(millis);
        let earlier = series.samples.pop_back_if(|(second, _)| *second == now);
        series.samples.push_back((now, millis.max(earlier.map_or(0, |(_, millis)| millis))));
        if series.samples.len() > SAMPLES {
            series.samples.pop_front();
        }
    }

    pub(crate) fn series(&self, event: &[u8]) -> Option<Series> {
        self.0.lock().get(str::from_utf8(event).ok()?).cloned()
    }
}
