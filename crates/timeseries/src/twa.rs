//! The time-weighted average: the mean height of the straight lines between samples, over a bucket.

use store::{LoadFault, ModuleReader, ModuleWriter};

use crate::Sample;

#[derive(Clone, Copy, Default)]
pub(crate) struct Twa {
    area: f64,
    /// The latest sample that is known, which may lie before the bucket.
    latest: Option<Sample>,
    start: u64,
    end: u64,
    /// The times that the area covers.
    covered: (u64, u64),
    samples: u64,
}

fn height_at(time: u64, before: Sample, after: Sample) -> f64 {
    if time == before.time {
        return before.value;
    }
    let span = after.time.wrapping_sub(before.time) as f64;
    before.value + (after.value - before.value) * time.wrapping_sub(before.time) as f64 / span
}

impl Twa {
    /// For the times from `start` to `end`. `before` is the last number before them.
    pub(crate) fn new(start: u64, end: u64, before: Option<Sample>) -> Self {
        Self { latest: before, start, end, ..Self::default() }
    }

    pub(crate) fn latest(&self) -> Option<Sample> {
        self.latest
    }

    /// Extends the area to a point on the line from the latest sample.
    fn reach(&mut self, point: Sample, towards: Sample) {
        let mut from = point;
        if let Some(latest) = self.latest {
            let time = latest.time.max(self.start);
            from = Sample { time, value: height_at(time, latest, towards) };
            self.area += (from.value + point.value) * point.time.saturating_sub(time) as f64 / 2.0;
        }
        self.covered = (if self.samples == 0 { from.time } else { self.covered.0 }, point.time);
    }

    pub(crate) fn add(&mut self, sample: Sample) {
        self.reach(sample, sample);
        self.latest = Some(sample);
        self.samples = self.samples.saturating_add(1);
    }

    /// `after` is the first number past the bucket. An empty bucket needs one on each side.
    pub(crate) fn value(mut self, after: Option<Sample>) -> f64 {
        let Some(mut last) = self.latest.filter(|_| self.samples > 0 || after.is_some()) else {
            return f64::NAN;
        };
        if let Some(after) = after {
            last = Sample { time: self.end, value: height_at(self.end, last, after) };
            self.reach(last, after);
        }
        match self.covered.1.saturating_sub(self.covered.0) {
            0 => last.value,
            width => self.area / width as f64,
        }
    }

    pub(crate) fn save(&self, writer: &mut dyn ModuleWriter) {
        let latest = self.latest.unwrap_or_default();
        writer.double(self.area);
        writer.unsigned(latest.time);
        writer.double(latest.value);
        let (first, last, is_alone) = (self.covered.0, self.covered.1, self.latest.is_none());
        // The last says that the samples come in reverse, which those of a rule never do.
        for field in [self.start, self.end, first, last, is_alone.into(), self.samples, 0] {
            writer.unsigned(field);
        }
    }

    pub(crate) fn load(reader: &mut dyn ModuleReader) -> Result<Self, LoadFault> {
        let area = reader.double()?;
        let latest = Sample { time: reader.unsigned()?, value: reader.double()? };
        let (start, end) = (reader.unsigned()?, reader.unsigned()?);
        let covered = (reader.unsigned()?, reader.unsigned()?);
        let (is_alone, samples) = (reader.unsigned()? != 0, reader.unsigned()?);
        let _is_reversed = reader.unsigned()?;
        let latest = (!is_alone || samples > 0).then_some(latest);
        Ok(Self { area, latest, start, end, covered, samples })
    }
}
