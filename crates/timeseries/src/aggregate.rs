//! Making one value of the samples in a bucket. Only `countnan` and `countall` see NaN.

use store::{LoadFault, ModuleReader, ModuleWriter};

use crate::Sample;
use crate::twa::Twa;

/// Each has the number by which files know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregator {
    Min = 1,
    Max,
    Sum,
    Avg,
    Count,
    First,
    Last,
    Range,
    StdP,
    StdS,
    VarP,
    VarS,
    Twa,
    CountNan,
    CountAll,
}

impl Aggregator {
    /// In the order of their numbers.
    pub const ALL: [(Self, &str); 15] = [
        (Self::Min, "min"),
        (Self::Max, "max"),
        (Self::Sum, "sum"),
        (Self::Avg, "avg"),
        (Self::Count, "count"),
        (Self::First, "first"),
        (Self::Last, "last"),
        (Self::Range, "range"),
        (Self::StdP, "std.p"),
        (Self::StdS, "std.s"),
        (Self::VarP, "var.p"),
        (Self::VarS, "var.s"),
        (Self::Twa, "twa"),
        (Self::CountNan, "countnan"),
        (Self::CountAll, "countall"),
    ];

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.iter().find(|it| name.eq_ignore_ascii_case(it.1.as_bytes())).map(|it| it.0)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize - 1].1
    }

    pub(crate) fn numbered(number: u64) -> Option<Self> {
        Self::ALL.get(number.checked_sub(1)? as usize).map(|it| it.0)
    }

    pub(crate) fn is_count(self) -> bool {
        matches!(self, Self::Count | Self::CountNan | Self::CountAll)
    }

    /// Whether it needs no order among the values, and so can reduce those of several series.
    pub fn can_reduce(self) -> bool {
        !matches!(self, Self::First | Self::Last | Self::Twa)
    }
}

#[derive(Clone, Copy)]
enum State {
    Extremes {
        max: f64,
        min: f64,
    },
    /// A sum, a count, or the first or last number. The last outlives its bucket.
    Value(f64),
    /// Once the sum has overflowed, it is the mean.
    Mean {
        sum: f64,
        count: f64,
        has_overflowed: bool,
    },
    /// Those of the values less `origin`.
    Moments {
        sum: f64,
        squares: f64,
        count: u64,
        origin: Option<f64>,
    },
    Twa(Twa),
}

/// An aggregator part of the way through a bucket.
#[derive(Clone, Copy)]
pub(crate) struct Accumulator {
    pub(crate) aggregator: Aggregator,
    /// Some sample has counted.
    pub(crate) has_counted: bool,
    state: State,
}

fn is_number(sample: &&Sample) -> bool {
    !sample.value.is_nan()
}

impl Accumulator {
    /// For a query. A variance is taken around the first value, which keeps the digits that the
    /// squares of large values would lose.
    pub(crate) fn new(aggregator: Aggregator) -> Self {
        use Aggregator as A;
        let state = match aggregator {
            A::Min | A::Max | A::Range => State::Extremes { max: f64::MIN, min: f64::MAX },
            A::Sum | A::Count | A::CountNan | A::CountAll | A::First => State::Value(0.0),
            A::Last => State::Value(f64::NAN),
            A::Avg => State::Mean { sum: 0.0, count: 0.0, has_overflowed: false },
            A::StdP | A::StdS | A::VarP | A::VarS => {
                State::Moments { sum: 0.0, squares: 0.0, count: 0, origin: None }
            }
            A::Twa => State::Twa(Twa::default()),
        };
        Self { aggregator, has_counted: false, state }
    }

    /// For a rule, whose state must be what a file can hold.
    pub(crate) fn around_zero(mut self) -> Self {
        if let State::Moments { origin, .. } = &mut self.state {
            *origin = Some(0.0);
        }
        self
    }

    /// For the next bucket. `span` is for twa alone: the times from its start to its end.
    #[inline]
    pub(crate) fn next(&self, span: (u64, u64)) -> Self {
        let fresh = Self::new(self.aggregator);
        match &self.state {
            State::Twa(twa) => Self::twa(span, twa.latest()),
            State::Value(_) if self.aggregator == Aggregator::Last => {
                Self { state: self.state, ..fresh }
            }
            _ => fresh,
        }
    }

    /// `before` is the last number before the span.
    pub(crate) fn twa((start, end): (u64, u64), before: Option<Sample>) -> Self {
        Self { state: State::Twa(Twa::new(start, end, before)), ..Self::new(Aggregator::Twa) }
    }

    /// Each aggregator has a loop of its own, since a range may bring many millions of samples.
    #[inline]
    pub(crate) fn add(&mut self, samples: &[Sample]) {
        let numbers = || samples.iter().filter(is_number).map(|sample| sample.value);
        let had_counted = self.has_counted;
        self.has_counted |= match self.aggregator {
            Aggregator::CountAll => !samples.is_empty(),
            Aggregator::CountNan => samples.iter().any(|sample| sample.value.is_nan()),
            _ => numbers().next().is_some(),
        };
        match &mut self.state {
            State::Extremes { max, min } => {
                // A comparison with NaN is false.
                let values = || samples.iter().map(|sample| sample.value);
                if self.aggregator != Aggregator::Min {
                    *max = values().fold(*max, |max, value| if value > max { value } else { max });
                }
                if self.aggregator != Aggregator::Max {
                    *min = values().fold(*min, |min, value| if value < min { value } else { min });
                }
            }
            State::Value(value) => match self.aggregator {
                Aggregator::Sum => *value = numbers().fold(*value, |sum, number| sum + number),
                Aggregator::Count => *value += numbers().count() as f64,
                Aggregator::CountNan => *value += (samples.len() - numbers().count()) as f64,
                Aggregator::CountAll => *value += samples.len() as f64,
                Aggregator::First if had_counted => {}
                Aggregator::First => *value = numbers().next().unwrap_or(*value),
                _ => *value = numbers().next_back().unwrap_or(*value),
            },
            State::Mean { sum, count, has_overflowed } => {
                let (total, more) = numbers().fold((*sum, 0), |(sum, n), it| (sum + it, n + 1));
                if total.is_finite() && !*has_overflowed {
                    *sum = total;
                    *count += f64::from(more);
                    return;
                }
                for number in numbers() {
                    if !*has_overflowed && !(*sum + number).is_finite() {
                        *sum /= count.max(1.0);
                        *has_overflowed = true;
                    }
                    *count += 1.0;
                    *sum += if *has_overflowed { number / *count - *sum / *count } else { number };
                }
            }
            State::Moments { sum, squares, count, origin } => {
                *origin = origin.or_else(|| numbers().next());
                let origin = origin.unwrap_or(0.0);
                let (mut new_sum, mut new_squares, mut added) = (*sum, *squares, 0);
                for offset in numbers().map(|number| number - origin) {
                    new_sum += offset;
                    new_squares += offset * offset;
                    added += 1;
                }
                *sum = new_sum;
                *squares = new_squares;
                *count = count.saturating_add(added);
            }
            State::Twa(twa) => samples.iter().filter(is_number).for_each(|&sample| twa.add(sample)),
        }
    }

    /// `after` is for twa alone: the first number past the bucket. If nothing has counted, a sum or a
    /// count is 0, the last is the one before, and the others are NaN.
    #[inline]
    pub(crate) fn value(&self, after: Option<Sample>) -> f64 {
        use Aggregator as A;
        match (self.state, self.aggregator) {
            (State::Twa(twa), _) => twa.value(after),
            (State::Value(value), aggregator) if aggregator != A::First || self.has_counted => {
                value
            }
            (State::Value(_), _) => f64::NAN,
            _ if !self.has_counted => f64::NAN,
            (State::Extremes { min, .. }, A::Min) => min,
            (State::Extremes { max, .. }, A::Max) => max,
            (State::Extremes { max, min }, _) => max - min,
            (State::Mean { sum, has_overflowed: true, .. }, _) => sum,
            (State::Mean { sum, count, .. }, _) => sum / count,
            (State::Moments { count: ..=1, .. }, _) => 0.0,
            (State::Moments { sum, squares, count, .. }, aggregator) => {
                let freedom = count - u64::from(matches!(aggregator, A::StdS | A::VarS));
                let spread = squares - sum * sum / count as f64;
                let variance = if spread < 0.0 { 0.0 } else { spread / freedom as f64 };
                if matches!(aggregator, A::StdP | A::StdS) { variance.sqrt() } else { variance }
            }
        }
    }

    pub(crate) fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.unsigned(self.has_counted.into());
        match self.state {
            State::Extremes { max, min } => [max, min].into_iter().for_each(|it| writer.double(it)),
            State::Value(value) => {
                writer.double(value);
                if self.aggregator == Aggregator::First {
                    writer.unsigned((!self.has_counted).into());
                }
            }
            State::Mean { sum, count, has_overflowed } => {
                writer.double(sum);
                writer.double(count);
                writer.unsigned(has_overflowed.into());
            }
            State::Moments { sum, squares, count, origin } => {
                assert_eq!(origin, Some(0.0), "only a rule is saved");
                writer.double(sum);
                writer.double(squares);
                writer.unsigned(count);
            }
            State::Twa(twa) => twa.save(writer),
        }
    }

    /// Older versions lack some fields, and have others that say nothing new.
    pub(crate) fn load(
        reader: &mut dyn ModuleReader,
        aggregator: Aggregator,
        version: u16,
    ) -> Result<Self, LoadFault> {
        let mut loaded = Self::new(aggregator).around_zero();
        loaded.has_counted = version < 9 || reader.unsigned()? != 0;
        match &mut loaded.state {
            State::Extremes { max, min } => {
                *max = reader.double()?;
                *min = reader.double()?;
                if version < 6 {
                    reader.string()?;
                }
            }
            State::Value(value) => {
                *value = reader.double()?;
                if aggregator == Aggregator::First && version >= 3 {
                    loaded.has_counted &= reader.unsigned()? == 0;
                } else if (3..=6).contains(&version) {
                    reader.unsigned()?;
                }
            }
            State::Mean { sum, count, has_overflowed } => {
                *sum = reader.double()?;
                *count = reader.double()?;
                *has_overflowed = version >= 4 && reader.unsigned()? != 0;
            }
            State::Moments { sum, squares, count, .. } => {
                *sum = reader.double()?;
                *squares = reader.double()?;
                *count = reader.unsigned()?;
            }
            State::Twa(twa) => *twa = Twa::load(reader)?,
        }
        Ok(loaded)
    }
}
