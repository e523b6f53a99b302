//! Adding and removing samples.

use std::ops::RangeInclusive;

use super::Series;
use crate::rule::Source;
use crate::{Effect, Rule, Sample};

/// What becomes of a sample at a time that has one. Each has the number by which files know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DuplicatePolicy {
    Block = 1,
    Last,
    First,
    Min,
    Max,
    Sum,
}

impl DuplicatePolicy {
    /// In the order of their numbers.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Block, "block"),
        (Self::Last, "last"),
        (Self::First, "first"),
        (Self::Min, "min"),
        (Self::Max, "max"),
        (Self::Sum, "sum"),
    ];

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.iter().find(|it| name.eq_ignore_ascii_case(it.1.as_bytes())).map(|it| it.0)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize - 1].1
    }

    /// Of a number and NaN, the first and the last keep the number, and the others refuse.
    fn resolve(self, old: f64, new: f64) -> Result<f64, Refusal> {
        match self {
            Self::Block => Err(Refusal::Duplicate),
            Self::Last => Ok(if new.is_nan() { old } else { new }),
            Self::First => Ok(if old.is_nan() { new } else { old }),
            _ if old.is_nan() != new.is_nan() => Err(Refusal::Duplicate),
            Self::Min => Ok(if new < old { new } else { old }),
            Self::Max => Ok(if new > old { new } else { old }),
            Self::Sum => Ok(old + new),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is older than the retention allows.
    TooOld,
    Duplicate,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Added {
    Stored,
    /// It was too near the last sample, which is at this time.
    Ignored(u64),
}

impl Series {
    /// Whether a sample at this time would have no effect on any rule's target.
    #[inline]
    pub fn stays_within_itself(&self, time: u64) -> bool {
        self.rules.is_empty()
            || self.last().is_none_or(|last| time > last.time)
                && self.rules.iter().all(|rule| rule.stays_open_at(time))
    }

    /// `tell` gets what the targets of rules are to be told, with each rule's index.
    #[inline]
    pub fn add(
        &mut self,
        mut sample: Sample,
        policy: DuplicatePolicy,
        mut tell: impl FnMut(usize, Effect),
    ) -> Result<Added, Refusal> {
        if sample.value.is_nan() {
            sample.value = f64::NAN;
        }
        if let Some(last) = self.last() {
            if policy == DuplicatePolicy::Last && self.ignores(sample, last) {
                return Ok(Added::Ignored(last.time));
            }
            if sample.time <= last.time {
                return self.add_late(sample, policy, &mut tell).map(|()| Added::Stored);
            }
        }
        self.append(sample);
        for (index, rule) in self.rules.iter_mut().enumerate() {
            if let Some(effect) = rule.append(sample) {
                tell(index, effect);
            }
        }
        Ok(Added::Stored)
    }

    /// A comparison with NaN is false, so no such sample is ignored.
    #[inline]
    fn ignores(&self, sample: Sample, last: Sample) -> bool {
        sample.time.checked_sub(last.time).is_some_and(|later| later <= self.settings.ignored_time)
            && (sample.value - last.value).abs() <= self.settings.ignored_value
    }

    #[inline(always)]
    pub(super) fn append(&mut self, sample: Sample) {
        if self.samples.push(sample, self.settings.chunk_size, self.settings.encoding) {
            self.samples.drop_chunks_before(self.oldest_time());
        }
    }

    #[inline(never)]
    fn add_late(
        &mut self,
        sample: Sample,
        policy: DuplicatePolicy,
        tell: &mut dyn FnMut(usize, Effect),
    ) -> Result<(), Refusal> {
        let oldest = self.oldest_time();
        if sample.time < oldest {
            return Err(Refusal::TooOld);
        }
        self.samples.upsert(sample, |old| policy.resolve(old, sample.value))?;
        let source = Source { samples: &self.samples, oldest };
        for (index, rule) in self.rules.iter_mut().enumerate() {
            if let Some(effect) = rule.revise(sample.time, source) {
                tell(index, effect);
            }
        }
        Ok(())
    }

    /// Whether a rule could work out anew its buckets from this time on. It cannot for one that starts
    /// before the retention period.
    pub fn can_correct(&self, rule: &Rule, time: u64) -> bool {
        rule.buckets.around(time).0 >= self.oldest_time()
    }

    /// Returns how many samples it has removed. `tell` is as for [`Self::add`].
    pub fn remove(
        &mut self,
        times: RangeInclusive<u64>,
        mut tell: impl FnMut(usize, Effect),
    ) -> usize {
        let times = self.oldest_time().max(*times.start())..=*times.end();
        if self.samples.first_in(times.clone(), |_| true).is_none() {
            return 0;
        }
        // Retention counts from the last sample, and what has expired must not come back without it.
        if self.last().is_some_and(|last| times.contains(&last.time)) {
            self.remove_expired();
        }
        let removed = self.samples.remove(&times);
        let source = Source { samples: &self.samples, oldest: self.oldest_time() };
        for (index, rule) in self.rules.iter_mut().enumerate() {
            rule.forget(&times, source).into_iter().for_each(|effect| tell(index, effect));
        }
        removed
    }

    /// For a rule's target, which has no rules of its own, and to which IGNORE does not apply. Says
    /// whether it has changed.
    pub fn apply(&mut self, effect: &Effect) -> bool {
        let sample = match *effect {
            Effect::Store(sample) => sample,
            Effect::Remove(ref times) => return self.remove(times.clone(), |_, _| {}) > 0,
        };
        if self.last().is_none_or(|last| sample.time > last.time) {
            self.append(sample);
            return true;
        }
        let replace = |_| Ok::<_, Refusal>(sample.value);
        sample.time >= self.oldest_time() && self.samples.upsert(sample, replace).is_ok()
    }
}
