//! Compaction rules: each aggregates a series by buckets into another.
//!
//! A rule keeps the state of the bucket at the source's end. A sample in a later bucket closes that
//! one. A late sample or a deletion has its bucket worked out anew from the source.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use store::{LoadFault, ModuleReader, ModuleWriter};

use crate::aggregate::{Accumulator, Aggregator};
use crate::samples::Samples;
use crate::{DAMAGED, MAX_TIME, Sample};

/// Buckets start at the alignment plus each multiple of the duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buckets {
    /// From 1 to [`MAX_TIME`].
    pub duration: u64,
    pub alignment: u64,
}

impl Buckets {
    /// The first time of the bucket that holds a time, and the first of the next. A bucket that
    /// would start before 0 starts there.
    #[inline]
    pub(crate) fn around(self, time: u64) -> (u64, u64) {
        let offset = self.alignment % self.duration;
        let into =
            time.checked_sub(offset).map_or(self.duration - offset + time, |it| it % self.duration);
        (time.saturating_sub(into), time.saturating_add(self.duration - into))
    }
}

/// What a rule's target is to be told.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// A bucket has closed, or a closed one has a new value.
    Store(Sample),
    Remove(RangeInclusive<u64>),
}

#[derive(Clone)]
pub struct Rule {
    pub target: Arc<[u8]>,
    pub buckets: Buckets,
    /// The open bucket, as [`Buckets::around`] gives it.
    open: Option<(u64, u64)>,
    state: Accumulator,
}

/// The samples of a source that are within its retention.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) samples: &'a Samples,
    pub(crate) oldest: u64,
}

impl Source<'_> {
    /// The last sample before a time that is not NaN.
    pub(crate) fn number_before(self, time: u64) -> Option<Sample> {
        self.samples.last_in(self.oldest..=time.checked_sub(1)?, |it| !it.value.is_nan())
    }

    /// The first from a time on.
    pub(crate) fn number_from(self, time: u64) -> Option<Sample> {
        self.samples.first_in(time.max(self.oldest)..=u64::MAX, |it| !it.value.is_nan())
    }
}

impl Rule {
    pub fn new(target: &[u8], aggregator: Aggregator, buckets: Buckets) -> Self {
        let state = Accumulator::new(aggregator).around_zero();
        Self { target: target.into(), buckets, open: None, state }
    }

    pub fn aggregator(&self) -> Aggregator {
        self.state.aggregator
    }

    /// What the open bucket comes to so far, if any sample in it has counted.
    pub fn latest(&self) -> Option<Sample> {
        let (time, _) = self.open.filter(|_| self.state.has_counted)?;
        Some(Sample { time, value: self.state.value(None) })
    }

    /// Whether a sample at the source's end with this time would close no bucket.
    #[inline]
    pub(crate) fn stays_open_at(&self, time: u64) -> bool {
        self.open.is_none_or(|(_, end)| time < end)
    }

    /// For a sample at the source's end.
    #[inline]
    pub(crate) fn append(&mut self, sample: Sample) -> Option<Effect> {
        let mut closed = None;
        if self.open.is_none_or(|(_, end)| sample.time >= end) {
            let after = (!sample.value.is_nan()).then_some(sample);
            if let Some((time, _)) = self.open.filter(|_| self.state.has_counted) {
                closed = Some(Effect::Store(Sample { time, value: self.state.value(after) }));
            }
            let bucket = self.buckets.around(sample.time);
            self.open = Some(bucket);
            self.state = self.state.next(bucket).around_zero();
        }
        self.state.add(&[sample]);
        closed
    }

    fn recompute(&self, (start, end): (u64, u64), source: Source) -> Accumulator {
        let mut state = match self.aggregator() {
            Aggregator::Twa => Accumulator::twa((start, end), source.number_before(start)),
            aggregator => Accumulator::new(aggregator).around_zero(),
        };
        _ = source.samples.scan(start.max(source.oldest)..=end - 1, |samples| {
            state.add(samples);
            ControlFlow::Continue(())
        });
        state
    }

    /// Opens the bucket of the source's last sample, with all that is in it.
    fn reopen(&mut self, source: Source) {
        self.open = source.samples.last().map(|last| self.buckets.around(last.time));
        self.state = match self.open {
            Some(bucket) => self.recompute(bucket, source),
            None => Accumulator::new(self.aggregator()).around_zero(),
        };
    }

    fn correct(&self, bucket @ (time, end): (u64, u64), source: Source) -> Effect {
        let state = self.recompute(bucket, source);
        if !state.has_counted {
            return Effect::Remove(time..=end - 1);
        }
        let is_twa = self.aggregator() == Aggregator::Twa;
        let after = if is_twa { source.number_from(end) } else { None };
        Effect::Store(Sample { time, value: state.value(after) })
    }

    /// For a sample that was late, or has replaced another.
    pub(crate) fn revise(&mut self, time: u64, source: Source) -> Option<Effect> {
        let bucket = self.buckets.around(time);
        if source.samples.last().is_some_and(|last| last.time >= bucket.1) {
            return Some(self.correct(bucket, source));
        }
        self.reopen(source);
        None
    }

    /// For samples that have been removed.
    pub(crate) fn forget(&mut self, times: &RangeInclusive<u64>, source: Source) -> Vec<Effect> {
        let (first, last) =
            (self.buckets.around(*times.start()), self.buckets.around(*times.end()));
        let was_open = self.open;
        if was_open.is_some_and(|open| open.0 <= last.0) {
            self.reopen(source);
        }
        // Only the buckets at the two ends can have samples left.
        let mut effects = Vec::new();
        if first.1 < last.0 {
            effects.push(Effect::Remove(first.1..=last.0 - 1));
        }
        for bucket in [first].into_iter().chain((first != last).then_some(last)) {
            let is_closed = source.samples.last().is_some_and(|it| it.time >= bucket.1);
            let removal = Effect::Remove(bucket.0..=bucket.1 - 1);
            effects.push(if is_closed { self.correct(bucket, source) } else { removal });
        }
        // If the open bucket has emptied, the one before it is open again.
        if let Some((start, _)) = self.open.filter(|_| self.open != was_open) {
            effects.push(Effect::Remove(start..=start));
        }
        effects
    }

    pub(crate) fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.string(&self.target);
        writer.unsigned(self.buckets.duration);
        writer.unsigned(self.buckets.alignment);
        writer.unsigned(self.aggregator() as u64);
        writer.unsigned(self.open.map_or(u64::MAX, |(start, _)| start));
        self.state.save(writer);
    }

    pub(crate) fn load(reader: &mut dyn ModuleReader, version: u16) -> Result<Self, LoadFault> {
        let target = Arc::from(&*reader.string()?);
        let duration = reader.unsigned()?;
        let alignment = if version >= 6 { reader.unsigned()? } else { 0 };
        let aggregator = Aggregator::numbered(reader.unsigned()?).ok_or(DAMAGED)?;
        if !(1..=MAX_TIME).contains(&duration) {
            return Err(DAMAGED);
        }
        let (buckets, start) = (Buckets { duration, alignment }, reader.unsigned()?);
        let open = (start <= MAX_TIME).then(|| buckets.around(start));
        let mut state = Accumulator::load(reader, aggregator, version)?;
        if open.is_none() && state.has_counted {
            state = Accumulator::new(aggregator).around_zero();
        }
        Ok(Self { target, buckets, open, state })
    }
}
