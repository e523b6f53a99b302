//! The reducers of GROUPBY. What one has gathered can be added to what another has, so that each
//! shard of a cluster reduces its own rows.

use ahash::HashMap;

use crate::expression::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Function {
    Count,
    Sum,
    Average,
    Least,
    Greatest,
    Deviation,
    CountDistinct,
    Distinct,
    Quantile(f64),
    /// With the size of the sample.
    Sample(usize),
    /// With the place in a row of what to sort by, and whether the order falls.
    First(Option<(usize, bool)>),
}

#[derive(Clone, Copy)]
pub(super) struct Reducer {
    pub(super) function: Function,
    /// The place in a row of its argument.
    pub(super) source: Option<usize>,
}

/// What is known of some numbers.
#[derive(Clone, Copy)]
pub(super) struct Moments {
    count: f64,
    sum: f64,
    /// The sum of the squares of their distances from their mean.
    squares: f64,
    least: f64,
    greatest: f64,
}

impl Moments {
    const NONE: Self = Self {
        count: 0.0,
        sum: 0.0,
        squares: 0.0,
        least: f64::INFINITY,
        greatest: f64::NEG_INFINITY,
    };

    #[inline]
    fn add(&mut self, other: Self, function: Function) {
        if function == Function::Deviation && self.count > 0.0 && other.count > 0.0 {
            let gap = other.sum / other.count - self.sum / self.count;
            self.squares += gap * gap * self.count * other.count / (self.count + other.count);
        }
        self.squares += other.squares;
        self.count += other.count;
        self.sum += other.sum;
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
    }
}

pub(super) enum Gathered {
    Moments(Moments),
    /// Each value, with the number of those before it.
    Distinct(HashMap<Value, usize>),
    Numbers(Vec<f64>),
    /// The values that have drawn the lowest lots, each after its lot.
    Sample(Vec<(u32, Value)>),
    /// The value, and what it is sorted by.
    First(Option<(Value, Value)>),
}

impl Reducer {
    pub(super) fn start(self) -> Gathered {
        match self.function {
            Function::CountDistinct | Function::Distinct => Gathered::Distinct(HashMap::default()),
            Function::Quantile(_) => Gathered::Numbers(Vec::new()),
            Function::Sample(_) => Gathered::Sample(Vec::new()),
            Function::First(_) => Gathered::First(None),
            _ => Gathered::Moments(Moments::NONE),
        }
    }

    /// Returns about the memory that this has taken.
    #[inline]
    pub(super) fn add_row(self, gathered: &mut Gathered, row: &[Value]) -> usize {
        let value = self.source.map_or(&Value::Number(1.0), |source| &row[source]);
        match (gathered, self.function) {
            (Gathered::First(first), Function::First(by)) => {
                self.add_first(first, value, by.map_or(&Value::Null, |(place, _)| &row[place]))
            }
            _ if value.is_absent() => 0,
            (Gathered::Sample(sample), _) => self.add_to_sample(sample, fastrand::u32(..), value),
            (Gathered::Distinct(seen), Function::CountDistinct) => add_distinct(seen, value),
            (gathered, _) => value.items().iter().map(|item| self.add_item(gathered, item)).sum(),
        }
    }

    #[inline]
    fn add_item(self, gathered: &mut Gathered, item: &Value) -> usize {
        match (gathered, item.number()) {
            (Gathered::Distinct(seen), _) => return add_distinct(seen, item),
            (Gathered::Numbers(numbers), Some(number)) => {
                numbers.push(number);
                return size_of::<f64>();
            }
            (Gathered::Moments(moments), Some(it)) => {
                moments.add(
                    Moments { count: 1.0, sum: it, squares: 0.0, least: it, greatest: it },
                    self.function,
                );
            }
            _ => {}
        }
        0
    }

    fn add_first(self, first: &mut Option<(Value, Value)>, value: &Value, key: &Value) -> usize {
        let is_descending = matches!(self.function, Function::First(Some((_, true))));
        let bytes = if first.is_none() { value.bytes() + key.bytes() } else { 0 };
        if first.as_ref().is_none_or(|(_, best)| key.sort_order(best, is_descending).is_lt()) {
            *first = Some((value.clone(), key.clone()));
        }
        bytes
    }

    fn add_to_sample(self, sample: &mut Vec<(u32, Value)>, lot: u32, value: &Value) -> usize {
        let Function::Sample(size) = self.function else { return 0 };
        let (before, place) = (sample.len(), sample.partition_point(|(other, _)| *other <= lot));
        if place < size {
            sample.truncate(size - 1);
            sample.insert(place, (lot, value.clone()));
        }
        (sample.len() - before) * value.bytes()
    }

    /// What it has gathered, for [`Self::add_share`].
    pub(super) fn share(self, gathered: Gathered) -> Value {
        Value::List(match gathered {
            Gathered::Moments(it) => {
                [it.count, it.sum, it.squares, it.least, it.greatest].map(Value::Number).into()
            }
            Gathered::Distinct(seen) => in_order(seen),
            Gathered::Numbers(numbers) => numbers.into_iter().map(Value::Number).collect(),
            Gathered::Sample(sample) => {
                sample.into_iter().flat_map(|(lot, it)| [Value::Number(lot.into()), it]).collect()
            }
            Gathered::First(first) => first.into_iter().flat_map(<[Value; 2]>::from).collect(),
        })
    }

    /// Returns about the memory that this has taken.
    pub(super) fn add_share(self, gathered: &mut Gathered, share: &Value) -> usize {
        let number = |value: &Value| value.number().unwrap_or(0.0);
        match (gathered, share.items()) {
            (Gathered::Moments(moments), [a, b, c, d, e]) => {
                let [count, sum, squares, least, greatest] = [a, b, c, d, e].map(number);
                moments.add(Moments { count, sum, squares, least, greatest }, self.function);
                0
            }
            (Gathered::First(first), [value, key]) => self.add_first(first, value, key),
            (Gathered::Sample(sample), items) => (items.as_chunks().0.iter())
                .map(|[lot, value]| self.add_to_sample(sample, number(lot) as u32, value))
                .sum(),
            (gathered, items) => items.iter().map(|item| self.add_item(gathered, item)).sum(),
        }
    }

    pub(super) fn result(self, gathered: Gathered) -> Value {
        match (gathered, self.function) {
            (Gathered::Moments(moments), function) => Value::Number(match function {
                Function::Count => moments.count,
                Function::Least => moments.least,
                Function::Greatest => moments.greatest,
                Function::Deviation if moments.count > 1.0 => {
                    (moments.squares / (moments.count - 1.0)).sqrt()
                }
                Function::Deviation => 0.0,
                _ if moments.count == 0.0 => f64::NAN,
                Function::Average => moments.sum / moments.count,
                _ => moments.sum,
            }),
            (Gathered::Distinct(seen), Function::CountDistinct) => Value::Number(seen.len() as f64),
            (Gathered::Distinct(seen), _) => Value::List(in_order(seen)),
            (Gathered::Numbers(mut numbers), Function::Quantile(share)) if !numbers.is_empty() => {
                let rank = ((share * numbers.len() as f64).ceil() as usize).clamp(1, numbers.len());
                Value::Number(*numbers.select_nth_unstable_by(rank - 1, f64::total_cmp).1)
            }
            (Gathered::Numbers(_), _) => Value::Number(f64::NAN),
            (Gathered::Sample(sample), _) => {
                Value::List(sample.into_iter().map(|it| it.1).collect())
            }
            (Gathered::First(first), _) => first
                .map(|(value, _)| value)
                .filter(|value| !value.is_absent())
                .unwrap_or(Value::Null),
        }
    }
}

fn add_distinct(seen: &mut HashMap<Value, usize>, value: &Value) -> usize {
    if seen.contains_key(value) {
        return 0;
    }
    seen.insert(value.clone(), seen.len());
    16 + value.bytes()
}

fn in_order(seen: HashMap<Value, usize>) -> std::sync::Arc<[Value]> {
    let mut values: Vec<_> = seen.into_iter().collect();
    values.sort_unstable_by_key(|(_, rank)| *rank);
    values.into_iter().map(|(value, _)| value).collect()
}
