//! A run of samples in ascending time, of a bounded size.

mod format;
mod packed;

use std::ops::ControlFlow;

use store::{allocated, prefetch_whole};

use self::packed::{Cursor, Packed};
use crate::Sample;

const SAMPLE_BYTES: usize = size_of::<Sample>();
/// So many samples are decoded at a time. They stay in the processor's nearest cache.
const BATCH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Compressed,
    Uncompressed,
}

/// What TS.INFO DEBUG tells of a chunk.
pub struct ChunkInfo {
    pub first_time: u64,
    pub last_time: u64,
    pub samples: usize,
    pub size: usize,
}

/// It has at least one sample.
#[derive(Clone)]
pub(crate) struct Chunk {
    first: Sample,
    len: usize,
    /// The most bytes that its samples may take. Memory is allocated only as they come.
    size: usize,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Packed(Packed),
    Plain(Vec<Sample>),
}

/// Doubles a buffer's room as it fills, but not past what its chunk can use.
#[inline(always)]
fn make_room<T>(items: &mut Vec<T>, needed: usize, most: usize) {
    if needed > items.capacity() {
        items.reserve_exact((2 * items.capacity()).max(4).min(most).max(needed) - items.len());
    }
}

impl Chunk {
    pub(crate) fn new(first: Sample, size: usize, encoding: Encoding) -> Self {
        let data = match encoding {
            Encoding::Compressed => Data::Packed(Packed::new(first)),
            Encoding::Uncompressed => Data::Plain(vec![first]),
        };
        Self { first, len: 1, size, data }
    }

    /// Chunks like this one for other samples. What does not fit into one is spread evenly, so
    /// that further late samples find room.
    pub(crate) fn refilled(&self, samples: &[Sample]) -> Vec<Self> {
        let Some((&first, rest)) = samples.split_first() else { return Vec::new() };
        let encoding = match self.data {
            Data::Packed(_) => Encoding::Compressed,
            Data::Plain(_) => Encoding::Uncompressed,
        };
        let mut chunk = Self::new(first, self.size, encoding);
        if rest.iter().all(|&sample| chunk.push(sample)) {
            return vec![chunk];
        }
        let halves = samples.chunks(samples.len().div_ceil(2));
        halves.flat_map(|half| self.refilled(half)).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn first(&self) -> Sample {
        self.first
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Sample {
        match &self.data {
            Data::Packed(packed) => packed.end.sample(),
            Data::Plain(samples) => samples[samples.len() - 1],
        }
    }

    pub(crate) fn info(&self) -> ChunkInfo {
        let (first_time, last_time) = (self.first.time, self.last().time);
        ChunkInfo { first_time, last_time, samples: self.len, size: self.size }
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        allocated(match &self.data {
            Data::Packed(packed) => packed.words.capacity() * size_of::<u64>(),
            Data::Plain(samples) => samples.capacity() * SAMPLE_BYTES,
        })
    }

    /// Starts loading the place of the next sample.
    pub(crate) fn prefetch_end(&self) {
        match &self.data {
            Data::Packed(packed) => packed.words.last().into_iter().for_each(prefetch_whole),
            Data::Plain(samples) => samples.last().into_iter().for_each(prefetch_whole),
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        match &mut self.data {
            Data::Packed(packed) => packed.words.shrink_to_fit(),
            Data::Plain(samples) => samples.shrink_to_fit(),
        }
    }

    /// Appends a later sample, and says whether there was room.
    #[inline(always)]
    pub(crate) fn push(&mut self, sample: Sample) -> bool {
        let fits = match &mut self.data {
            Data::Packed(packed) => packed.push(sample, self.size),
            Data::Plain(samples) if samples.len() < self.size / SAMPLE_BYTES => {
                make_room(samples, self.len + 1, self.size / SAMPLE_BYTES);
                samples.push(sample);
                true
            }
            Data::Plain(_) => false,
        };
        self.len += usize::from(fits);
        fits
    }

    /// Replaces the last sample with one of the same time, and says whether it could in place.
    pub(crate) fn replace_last(&mut self, sample: Sample) -> bool {
        match &mut self.data {
            _ if self.len == 1 => false,
            Data::Packed(packed) => packed.replace_last(sample, self.size),
            Data::Plain(samples) => {
                samples[self.len - 1] = sample;
                true
            }
        }
    }

    /// Passes on all its samples, some at a time.
    pub(crate) fn scan(
        &self,
        mut visit: impl FnMut(&[Sample]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let packed = match &self.data {
            Data::Packed(packed) => packed,
            Data::Plain(samples) => return visit(samples),
        };
        let (mut cursor, mut batch) = (Cursor::start(self.first), [self.first; BATCH]);
        // The first batch starts with the sample that is not in the stream.
        let (mut left, mut start) = (self.len, 1);
        while left > 0 {
            let batch = &mut batch[..left.min(BATCH)];
            cursor.decode_into(&packed.words, &mut batch[start..]);
            visit(batch)?;
            left -= batch.len();
            start = 0;
        }
        ControlFlow::Continue(())
    }

    pub(crate) fn to_vec(&self) -> Vec<Sample> {
        let mut all = Vec::with_capacity(self.len + 1);
        _ = self.scan(|samples| {
            all.extend_from_slice(samples);
            ControlFlow::Continue(())
        });
        all
    }
}
