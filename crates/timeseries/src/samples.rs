//! All the samples of a series, as chunks in ascending time.

use std::collections::VecDeque;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use store::allocated_in_arc;

use crate::Sample;
use crate::chunk::{Chunk, Encoding};

#[derive(Clone, Default)]
pub(crate) struct Samples {
    /// The last chunk, which is appended to. There is none only while there is no sample.
    open: Option<Chunk>,
    /// Those before it never change, but are replaced. So copies share them.
    closed: VecDeque<Arc<Chunk>>,
    closed_bytes: usize,
    len: usize,
}

fn closed_bytes(chunk: &Chunk) -> usize {
    allocated_in_arc(size_of::<Chunk>()) + size_of::<Arc<Chunk>>() + chunk.heap_bytes()
}

impl Samples {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.closed_bytes + self.open.as_ref().map_or(0, Chunk::heap_bytes)
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Option<Sample> {
        self.open.as_ref().map(Chunk::last)
    }

    pub(crate) fn prefetch_end(&self) {
        self.open.iter().for_each(Chunk::prefetch_end);
    }

    pub(crate) fn chunk_count(&self) -> usize {
        self.closed.len() + usize::from(self.open.is_some())
    }

    pub(crate) fn chunk(&self, index: usize) -> &Chunk {
        self.closed
            .get(index)
            .map(|it| &**it)
            .or(self.open.as_ref())
            .expect("there is such a chunk")
    }

    pub(crate) fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.closed.iter().map(|it| &**it).chain(&self.open)
    }

    /// The first chunk that reaches as far as this time, or else the last.
    fn position(&self, time: u64) -> usize {
        self.closed.partition_point(|chunk| chunk.last().time < time)
    }

    /// The indexes of the chunks that may have samples in a range.
    pub(crate) fn positions(&self, times: &RangeInclusive<u64>) -> std::ops::Range<usize> {
        self.position(*times.start())..self.chunk_count().min(self.position(*times.end()) + 1)
    }

    /// Adds a sample that is later than all others. Says whether that has started a chunk.
    #[inline(always)]
    pub(crate) fn push(&mut self, sample: Sample, chunk_size: usize, encoding: Encoding) -> bool {
        if self.open.as_mut().is_some_and(|open| open.push(sample)) {
            self.len += 1;
            return false;
        }
        self.push_chunk(Chunk::new(sample, chunk_size, encoding));
        true
    }

    /// Adds a chunk that is later than all others.
    #[inline(never)]
    pub(crate) fn push_chunk(&mut self, chunk: Chunk) {
        assert!(self.last().is_none_or(|last| last.time < chunk.first().time));
        self.len += chunk.len();
        if let Some(full) = self.open.replace(chunk) {
            self.insert_closed(self.closed.len(), full);
        }
    }

    fn insert_closed(&mut self, index: usize, mut chunk: Chunk) {
        chunk.shrink_to_fit();
        self.closed_bytes += closed_bytes(&chunk);
        self.closed.insert(index, Arc::new(chunk));
    }

    fn remove_closed(&mut self, indexes: std::ops::Range<usize>) {
        for chunk in self.closed.drain(indexes) {
            self.len -= chunk.len();
            self.closed_bytes -= closed_bytes(&chunk);
        }
    }

    /// Gives a chunk other samples, which lie between those of its neighbours.
    fn refill(&mut self, index: usize, samples: &[Sample]) {
        let chunks = self.chunk(index).refilled(samples);
        if index < self.closed.len() {
            self.remove_closed(index..index + 1);
            self.len += samples.len();
            chunks.into_iter().rev().for_each(|chunk| self.insert_closed(index, chunk));
            return;
        }
        self.len -= self.open.take().map_or(0, |open| open.len());
        chunks.into_iter().for_each(|chunk| self.push_chunk(chunk));
        if self.open.is_none()
            && let Some(last) = self.closed.pop_back()
        {
            self.closed_bytes -= closed_bytes(&last);
            self.open = Some(Arc::unwrap_or_clone(last));
        }
    }

    /// Stores a sample that is no later than the last. If there is one at its time, `resolve` gets
    /// that one's value and gives the value to keep, or refuses.
    pub(crate) fn upsert<E>(
        &mut self,
        mut sample: Sample,
        resolve: impl Fn(f64) -> Result<f64, E>,
    ) -> Result<(), E> {
        let open = self.open.as_mut().expect("there is a last sample");
        if open.last().time == sample.time {
            let value = resolve(open.last().value)?;
            if open.replace_last(Sample { value, ..sample }) {
                return Ok(());
            }
        }
        let index = self.position(sample.time);
        let mut samples = self.chunk(index).to_vec();
        match samples.binary_search_by_key(&sample.time, |it| it.time) {
            Ok(at) => {
                sample.value = resolve(samples[at].value)?;
                samples[at] = sample;
            }
            Err(at) => samples.insert(at, sample),
        }
        self.refill(index, &samples);
        Ok(())
    }

    /// Returns how many it has removed.
    pub(crate) fn remove(&mut self, times: &RangeInclusive<u64>) -> usize {
        let (before, positions) = (self.len, self.positions(times));
        if positions.is_empty() || times.is_empty() {
            return 0;
        }
        // Only the two at the ends can keep anything. The later goes first, so no index moves.
        let (first, last) = (positions.start, positions.end - 1);
        if first < last {
            self.remove_closed(first + 1..last);
            self.remove_within(first + 1, times);
        }
        self.remove_within(first, times);
        before - self.len
    }

    fn remove_within(&mut self, index: usize, times: &RangeInclusive<u64>) {
        let mut samples = self.chunk(index).to_vec();
        samples.retain(|sample| !times.contains(&sample.time));
        if samples.len() < self.chunk(index).len() {
            self.refill(index, &samples);
        }
    }

    /// Drops the closed chunks that end before a time.
    pub(crate) fn drop_chunks_before(&mut self, time: u64) {
        self.remove_closed(0..self.position(time));
    }

    /// Passes on the samples in a range, some at a time and never none.
    pub(crate) fn scan(
        &self,
        times: RangeInclusive<u64>,
        mut visit: impl FnMut(&[Sample]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (from, to) = (*times.start(), *times.end());
        let mut flow = ControlFlow::Continue(());
        _ = self.positions(&times).try_for_each(|index| {
            self.chunk(index).scan(|mut samples| {
                let is_past_end = samples[samples.len() - 1].time >= to;
                if samples[0].time < from || is_past_end {
                    samples = &samples[samples.partition_point(|it| it.time < from)..];
                    samples = &samples[..samples.partition_point(|it| it.time <= to)];
                }
                if !samples.is_empty() {
                    flow = visit(samples);
                }
                if is_past_end { ControlFlow::Break(()) } else { flow }
            })
        });
        flow
    }

    pub(crate) fn first_in(
        &self,
        times: RangeInclusive<u64>,
        wanted: impl Fn(&Sample) -> bool,
    ) -> Option<Sample> {
        let mut found = None;
        _ = self.scan(times, |samples| {
            found = samples.iter().copied().find(&wanted);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    pub(crate) fn last_in(
        &self,
        times: RangeInclusive<u64>,
        wanted: impl Fn(&Sample) -> bool,
    ) -> Option<Sample> {
        self.positions(&times).rev().find_map(|index| {
            let samples = self.chunk(index).to_vec();
            samples.into_iter().rfind(|sample| times.contains(&sample.time) && wanted(sample))
        })
    }
}
