//! Aggregating a stream of samples by buckets.

use std::ops::{ControlFlow, RangeInclusive};

use super::{Aggregation, Query, Rows, TooManyValues};
use crate::aggregate::Accumulator;
use crate::rule::Source;
use crate::{Aggregator, Sample};

pub(super) struct Bucketing<'a> {
    query: &'a Query,
    aggregation: &'a Aggregation,
    times: RangeInclusive<u64>,
    source: Source<'a>,
    has_twa: bool,
    states: Vec<Accumulator>,
    /// The first time of the bucket that the states are for, and of the next.
    bucket: Option<(u64, u64)>,
    /// For twa: the first number after the last NaN that has ended a bucket.
    number_ahead: Option<Option<Sample>>,
    rows: Rows,
    most_rows: usize,
    is_over_room: bool,
}

impl<'a> Bucketing<'a> {
    pub(super) fn new(
        query: &'a Query,
        aggregation: &'a Aggregation,
        times: RangeInclusive<u64>,
        source: Source<'a>,
        room: usize,
    ) -> Self {
        let aggregators = &aggregation.aggregators;
        let has_twa = aggregators.contains(&Aggregator::Twa);
        let before = if has_twa { source.number_before(*times.start()) } else { None };
        let state = |&aggregator| match aggregator {
            Aggregator::Twa => Accumulator::twa((0, 0), before),
            other => Accumulator::new(other),
        };
        let mut bucketing = Self {
            query,
            aggregation,
            times,
            source,
            has_twa,
            states: aggregators.iter().map(state).collect(),
            bucket: None,
            number_ahead: None,
            rows: Rows::new(aggregators.len()),
            most_rows: room / aggregators.len(),
            is_over_room: false,
        };
        // A line passes through the buckets at the range's start, so twa has values for them.
        if aggregation.reports_empty && before.is_some() {
            bucketing.open(aggregation.buckets.around(*bucketing.times.start()));
        }
        bucketing
    }

    #[inline]
    fn open(&mut self, bucket @ (start, end): (u64, u64)) {
        let span = (start.max(*self.times.start()), end.min(*self.times.end()));
        self.states.iter_mut().for_each(|state| *state = state.next(span));
        self.bucket = Some(bucket);
    }

    /// Writes the open bucket's row, if it has one.
    #[inline]
    fn close(&mut self, after: Option<Sample>) -> ControlFlow<()> {
        let has_counted = self.states.iter().any(|state| state.has_counted);
        if let Some((start, _)) =
            self.bucket.filter(|_| has_counted || self.aggregation.reports_empty)
        {
            if self.rows.len() == self.most_rows {
                return self.overflow();
            }
            let time = start.saturating_add(self.aggregation.time_offset);
            self.rows.push(time, self.states.iter().map(|state| state.value(after)));
        }
        if self.rows.len() < self.query.rows_from_start() {
            return ControlFlow::Continue(());
        }
        self.bucket = None;
        ControlFlow::Break(())
    }

    #[cold]
    fn overflow(&mut self) -> ControlFlow<()> {
        self.is_over_room = true;
        ControlFlow::Break(())
    }

    /// Closes the open bucket and the empty ones after it, and opens the one that holds `time`.
    #[inline]
    fn advance_to(&mut self, time: u64, after: Option<Sample>) -> ControlFlow<()> {
        let buckets = self.aggregation.buckets;
        let Some((_, mut start)) = self.bucket else {
            self.open(buckets.around(time));
            return ControlFlow::Continue(());
        };
        self.close(after)?;
        // Mostly it is the very next, which is found without a division.
        if time - start >= buckets.duration {
            let mut empty = (time - start) / buckets.duration;
            // Of a long gap, a query for the last few rows can use only the end, and one to spare.
            let reported = match (self.aggregation.reports_empty, self.query.is_reversed) {
                (false, _) => 0,
                (true, false) => empty,
                (true, true) => empty.min((self.query.count as u64).saturating_add(1)),
            };
            let needed =
                (self.rows.len() as u64 + reported).min(self.query.rows_from_start() as u64);
            if needed > self.most_rows as u64 {
                return self.overflow();
            }
            start += (empty - reported) * buckets.duration;
            empty = reported;
            for _ in 0..empty {
                self.open((start, start + buckets.duration));
                self.close(after)?;
                start += buckets.duration;
            }
        }
        self.open((start, start + buckets.duration));
        ControlFlow::Continue(())
    }

    /// For twa: the first number from a sample on.
    #[inline]
    fn number_from(&mut self, sample: Sample) -> Option<Sample> {
        if !self.has_twa || !sample.value.is_nan() {
            return Some(sample);
        }
        let is_ahead = |found: &Option<Sample>| found.is_none_or(|it| it.time > sample.time);
        let found = self.number_ahead.filter(is_ahead);
        *self.number_ahead.insert(found.unwrap_or_else(|| self.source.number_from(sample.time)))
    }

    pub(super) fn add(&mut self, mut samples: &[Sample]) -> ControlFlow<()> {
        while let Some(&first) = samples.first() {
            if self.bucket.is_none_or(|(_, end)| first.time >= end) {
                let after = self.number_from(first);
                self.advance_to(first.time, after)?;
            }
            let (_, end) = self.bucket.expect("one was opened");
            let len = if samples[samples.len() - 1].time < end {
                samples.len()
            } else {
                samples.iter().take_while(|sample| sample.time < end).count()
            };
            let (within, later) = samples.split_at(len);
            self.states.iter_mut().for_each(|state| state.add(within));
            samples = later;
        }
        ControlFlow::Continue(())
    }

    pub(super) fn finish(mut self) -> Result<Rows, TooManyValues> {
        if let Some((_, end)) = self.bucket.filter(|_| !self.is_over_room) {
            let to = *self.times.end();
            let after = if self.has_twa { self.source.number_from(to + 1) } else { None };
            let has_samples = !self.rows.is_empty() || self.states.iter().any(|it| it.has_counted);
            // A line passes through the buckets at the range's end too.
            let goes_on = self.aggregation.reports_empty && after.is_some() && to >= end;
            let flow = if goes_on { self.advance_to(to, after) } else { ControlFlow::Continue(()) };
            if flow.is_continue() && (has_samples || after.is_some() || !self.has_twa) {
                _ = self.close(after);
            }
        }
        if self.is_over_room { Err(TooManyValues) } else { Ok(self.rows) }
    }
}
