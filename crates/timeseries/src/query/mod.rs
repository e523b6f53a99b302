//! Reading a range of a series: first the range and the filters, then the aggregation, then the count.

mod bucketing;
mod rows;

use std::ops::{ControlFlow, RangeInclusive};

use self::bucketing::Bucketing;
pub use self::rows::{Rows, reduce};
use crate::{Aggregator, Buckets, Sample, Series};

#[derive(Clone)]
pub struct Aggregation {
    /// Each gives one value of a row. There is at least one.
    pub aggregators: Vec<Aggregator>,
    pub buckets: Buckets,
    /// What is added to a bucket's start, for the time of its row.
    pub time_offset: u64,
    /// Empty buckets between the others get rows too.
    pub reports_empty: bool,
}

#[derive(Clone)]
pub struct Query {
    pub times: RangeInclusive<u64>,
    /// Ascending. Only samples at these times count.
    pub only_times: Option<Vec<u64>>,
    pub only_values: Option<RangeInclusive<f64>>,
    pub aggregation: Option<Aggregation>,
    /// The most rows: the earliest, or in reverse the latest.
    pub count: usize,
    pub is_reversed: bool,
}

/// The result would have more values than there is room for.
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyValues;

impl Query {
    /// The rows in ascending time, also for a reversed query. `latest` is a sample that counts as one
    /// more of the series, if it is later than all of those. `room` is the most values to give.
    pub fn run(
        &self,
        series: &Series,
        latest: Option<Sample>,
        room: usize,
    ) -> Result<Rows, TooManyValues> {
        let latest = latest.filter(|it| series.last().is_none_or(|last| last.time < it.time));
        let (from, to) = (series.oldest_time().max(*self.times.start()), *self.times.end());
        let mut rows = Rows::new(self.aggregation.as_ref().map_or(1, |it| it.aggregators.len()));
        if from > to {
            return Ok(rows);
        }
        let run = |from| self.run_from(from, series, latest, room);
        // For the last few rows, ever more chunks from the end are tried. The first row of such a try
        // may be of a bucket that is cut short, and so there must be one to spare.
        if self.is_reversed && self.count < usize::MAX && !self.carries_values_over() {
            let samples = series.as_source().samples;
            let chunks = samples.positions(&(from..=to));
            let tried = std::iter::successors(Some(1), |count| Some(count * 4));
            for count in tried.take_while(|&count| count < chunks.len()) {
                rows = run(samples.chunk(chunks.end - count).first().time.min(to))?;
                if rows.len() > self.count {
                    break;
                }
            }
        }
        if rows.len() <= self.count {
            rows = run(from)?;
        }
        rows.keep(self.count, self.is_reversed);
        Ok(rows)
    }

    /// Whether a row may depend on selected samples that are any number of buckets before it.
    fn carries_values_over(&self) -> bool {
        let is_filtered = self.only_times.is_some() || self.only_values.is_some();
        self.aggregation.iter().flat_map(|it| &it.aggregators).any(|&aggregator| match aggregator {
            Aggregator::Last => self
                .aggregation
                .as_ref()
                .is_some_and(|it| it.reports_empty || it.aggregators.len() > 1),
            Aggregator::Twa => is_filtered,
            _ => false,
        })
    }

    fn run_from(
        &self,
        from: u64,
        series: &Series,
        latest: Option<Sample>,
        room: usize,
    ) -> Result<Rows, TooManyValues> {
        let (times, source) = (from..=*self.times.end(), series.as_source());
        let latest = latest.filter(|sample| times.contains(&sample.time));
        let Some(aggregation) = &self.aggregation else {
            let (mut rows, wanted) = (Rows::new(1), self.rows_from_start());
            self.scan(series, times, latest, |samples| {
                let samples = &samples[..samples.len().min(wanted - rows.len())];
                samples.iter().for_each(|sample| rows.push(sample.time, [sample.value]));
                let is_done = rows.len() == wanted || rows.len() > room;
                if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            return if rows.len() > room { Err(TooManyValues) } else { Ok(rows) };
        };
        let mut bucketing = Bucketing::new(self, aggregation, times.clone(), source, room);
        self.scan(series, times, latest, |samples| bucketing.add(samples));
        bucketing.finish()
    }

    /// After so many rows, no more are needed.
    fn rows_from_start(&self) -> usize {
        if self.is_reversed { usize::MAX } else { self.count }
    }

    /// Passes on the samples that the filters select, some at a time.
    fn scan(
        &self,
        series: &Series,
        mut times: RangeInclusive<u64>,
        latest: Option<Sample>,
        mut visit: impl FnMut(&[Sample]) -> ControlFlow<()>,
    ) {
        if let Some([first, .., last] | [first @ last]) = self.only_times.as_deref() {
            times = *first.max(times.start())..=*last.min(times.end());
        }
        let is_selected = |sample: &&Sample| {
            self.only_values.as_ref().is_none_or(|values| values.contains(&sample.value))
                && self.only_times.as_ref().is_none_or(|it| it.binary_search(&sample.time).is_ok())
        };
        let mut selected = Vec::new();
        let mut filter = |samples: &[Sample]| {
            if self.only_times.is_none() && self.only_values.is_none() {
                return visit(samples);
            }
            selected.clear();
            selected.extend(samples.iter().filter(is_selected));
            visit(&selected)
        };
        if series.as_source().samples.scan(times, &mut filter).is_continue() {
            _ = filter(latest.as_slice());
        }
    }
}
