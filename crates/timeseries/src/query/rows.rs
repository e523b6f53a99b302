//! The result of a query, and reducing those of several series to one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::aggregate::Accumulator;
use crate::{Aggregator, Sample};

/// Rows of a time and a fixed number of values, in ascending time.
#[derive(Clone, Debug)]
pub struct Rows {
    width: usize,
    times: Vec<u64>,
    values: Vec<f64>,
}

impl Rows {
    pub fn new(width: usize) -> Self {
        assert!(width > 0);
        Self { width, times: Vec::new(), values: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn push(&mut self, time: u64, values: impl IntoIterator<Item = f64>) {
        self.times.push(time);
        self.values.extend(values);
        debug_assert_eq!(self.values.len(), self.times.len() * self.width);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, &[f64])> {
        self.times.iter().copied().zip(self.values.chunks_exact(self.width))
    }

    /// For another node: little-endian words, each row's time and then its values.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 * (self.times.len() + self.values.len()));
        for (time, values) in self.iter() {
            bytes.extend(time.to_le_bytes());
            bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8], width: usize) -> Option<Self> {
        let mut rows = Self::new(width);
        for row in bytes.chunks(8 * (1 + width)) {
            let ([time, values @ ..], []) = row.as_chunks() else { return None };
            if values.len() != width {
                return None;
            }
            rows.push(u64::from_le_bytes(*time), values.iter().copied().map(f64::from_le_bytes));
        }
        Some(rows)
    }

    /// Keeps only the first `count` rows, or the last.
    pub fn keep(&mut self, count: usize, from_end: bool) {
        if from_end {
            let dropped = self.len().saturating_sub(count);
            self.times.drain(..dropped);
            self.values.drain(..dropped * self.width);
        }
        self.times.truncate(count);
        self.values.truncate(self.times.len() * self.width);
    }
}

/// One row for each time that any series has. The series must have one value in each row.
pub fn reduce(series: &[&Rows], reducer: Aggregator) -> Rows {
    assert!(reducer.can_reduce() && series.iter().all(|rows| rows.width == 1));
    let place =
        |index: usize, row: usize| Some(Reverse((*series[index].times.get(row)?, index, row)));
    let mut next: BinaryHeap<_> = (0..series.len()).filter_map(|index| place(index, 0)).collect();
    let (mut reduced, mut samples) = (Rows::new(1), Vec::new());
    while let Some(&Reverse((time, ..))) = next.peek() {
        samples.clear();
        while let Some(mut first) = next.peek_mut().filter(|first| first.0.0 == time) {
            let Reverse((_, index, row)) = *first;
            samples.push(Sample { time, value: series[index].values[row] });
            match place(index, row + 1) {
                Some(later) => *first = later,
                None => _ = PeekMut::pop(first),
            }
        }
        let mut state = Accumulator::new(reducer);
        state.add(&samples);
        let has_value = state.has_counted || reducer.is_count();
        reduced.push(time, [if has_value { state.value(None) } else { f64::NAN }]);
    }
    reduced
}
