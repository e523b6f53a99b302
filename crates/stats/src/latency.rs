//! The delays that LATENCY reports, by their cause.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;

/// How many seconds with a delay are remembered for each cause.
const SAMPLES: usize = 160;

#[derive(Clone, Default)]
pub struct Series {
    /// Unix seconds, each with its longest delay in milliseconds, oldest first.
    pub samples: VecDeque<(u64, u64)>,
    pub longest_ever: u64,
}

#[derive(Default)]
pub struct Latency(pub Mutex<BTreeMap<&'static str, Series>>);

impl Latency {
    pub fn add(&self, event: &'static str, millis: u64, unix_second: u64) {
        let mut events = self.0.lock();
        let series = events.entry(event).or_default();
        series.longest_ever = series.longest_ever.max(millis);
        let earlier = series.samples.pop_back_if(|(second, _)| *second == unix_second);
        series
            .samples
            .push_back((unix_second, millis.max(earlier.map_or(0, |(_, millis)| millis))));
        if series.samples.len() > SAMPLES {
            series.samples.pop_front();
        }
    }

    pub fn series(&self, event: &[u8]) -> Option<Series> {
        self.0.lock().get(str::from_utf8(event).ok()?).cloned()
    }
}
