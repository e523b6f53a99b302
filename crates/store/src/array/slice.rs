//! The values at up to 64 consecutive indexes of an array, packed into one buffer.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::footprint::{allocated, allocated_in_arc};
use crate::memory::prefetch::{CACHE_LINE, prefetch};
use crate::memory::shared_bytes::SharedBytes;

/// A longer value has an allocation of its own, so that writing its neighbours never moves it.
const MAX_PACKED: usize = 256;
const END_SIZE: usize = size_of::<u16>();
/// The bit of an end which says that the value is a long one.
const IS_LONG: u16 = 1 << 15;
const _: () = assert!(super::Array::SLICE_SIZE * MAX_PACKED < IS_LONG as usize);

/// Where a value is among those of its slice. The node's bitmap has both numbers.
#[derive(Clone, Copy)]
pub(super) struct Rank {
    pub before: usize,
    pub of: usize,
}

#[derive(Clone, Default)]
pub(super) struct Slice {
    /// For each value the offset at which it ends, and then the values. A long one has no bytes here.
    packed: SharedBytes,
    long: Option<Arc<LongValues>>,
}

#[derive(Clone, Default)]
struct LongValues {
    /// In the order of their indexes.
    values: Vec<Arc<[u8]>>,
    heap_bytes: usize,
}

impl Slice {
    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.packed.heap_bytes() + self.long.as_ref().map_or(0, |long| long.heap_bytes)
    }

    #[inline(always)]
    fn end(&self, rank: usize) -> u16 {
        u16::from_le_bytes(self.packed.as_chunks().0[rank])
    }

    /// How many bytes the first `count` values take.
    #[inline(always)]
    fn size_of_first(&self, count: usize) -> usize {
        count.checked_sub(1).map_or(0, |last| usize::from(self.end(last) & !IS_LONG))
    }

    /// Where in the buffer `count` values are, from the one at `rank` on.
    #[inline(always)]
    fn bytes_of(&self, rank: Rank, count: usize) -> Range<usize> {
        let start = END_SIZE * rank.of;
        start + self.size_of_first(rank.before)..start + self.size_of_first(rank.before + count)
    }

    #[inline]
    fn long_among_first(&self, count: usize) -> usize {
        if self.long.is_none() {
            return 0;
        }
        (0..count).filter(|&rank| self.end(rank) & IS_LONG != 0).count()
    }

    #[inline(always)]
    pub(super) fn get(&self, rank: Rank) -> &[u8] {
        match &self.long {
            Some(long) if self.end(rank.before) & IS_LONG != 0 => {
                &long.values[self.long_among_first(rank.before)]
            }
            _ => &self.packed[self.bytes_of(rank, 1)],
        }
    }

    #[inline]
    pub(super) fn prefetch_position(&self, rank: Rank) {
        self.packed.prefetch(END_SIZE * rank.before);
    }

    #[inline]
    pub(super) fn prefetch_value(&self, rank: Rank) {
        let value = self.get(rank);
        prefetch(value.as_ptr());
        prefetch(value.as_ptr().wrapping_add(value.len().min(CACHE_LINE)));
    }

    /// Removes `removed` values from `rank` on, and puts `value` in their place.
    #[inline]
    pub(super) fn splice(&mut self, rank: Rank, removed: usize, value: Option<&[u8]>) {
        let old = self.bytes_of(rank, removed);
        if let Some(value) = value.filter(|value| removed == 1 && value.len() == old.len())
            && self.long.is_none()
            && let Some(bytes) = self.packed.get_mut()
        {
            return bytes[old].copy_from_slice(value);
        }
        let long = value.filter(|value| value.len() > MAX_PACKED);
        self.splice_long(rank.before..rank.before + removed, long);
        let packed = value.filter(|_| long.is_none()).unwrap_or_default();

        let mut ends = [[0; END_SIZE]; super::Array::SLICE_SIZE];
        let added = value.map(|_| {
            let end = (self.size_of_first(rank.before) + packed.len()) as u16;
            if long.is_some() { end | IS_LONG } else { end }
        });
        let later = (rank.before + removed..rank.of)
            .map(|later| self.end(later) - old.len() as u16 + packed.len() as u16);
        let mut changed = 0;
        for end in added.into_iter().chain(later) {
            ends[changed] = end.to_le_bytes();
            changed += 1;
        }
        let used = END_SIZE * rank.of + self.size_of_first(rank.of);
        let old_ends = END_SIZE * rank.before..END_SIZE * rank.of;
        self.replace(used, (old_ends, ends[..changed].as_flattened()), (old, packed));
    }

    fn splice_long(&mut self, ranks: Range<usize>, value: Option<&[u8]>) {
        let removed = self.long_among_first(ranks.start)..self.long_among_first(ranks.end);
        if removed.is_empty() && value.is_none() {
            return;
        }
        let long = Arc::make_mut(self.long.get_or_insert_default());
        long.values.splice(removed, value.map(Arc::from));
        long.heap_bytes = allocated_in_arc(size_of::<LongValues>())
            + allocated(long.values.len() * size_of::<Arc<[u8]>>())
            + long.values.iter().map(|value| allocated_in_arc(value.len())).sum::<usize>();
        if long.values.is_empty() {
            self.long = None;
        }
    }

    /// Replaces some ends and some values among the `used` bytes of the buffer.
    fn replace(&mut self, used: usize, ends: (Range<usize>, &[u8]), values: (Range<usize>, &[u8])) {
        let ((old_ends, ends), (old_values, values)) = (ends, values);
        let (between, tail) = (old_ends.end..old_values.start, old_values.end..used);
        let new_between = old_ends.start + ends.len();
        let new_values = new_between + between.len();
        let new_tail = new_values + values.len();
        let size = new_tail + tail.len();
        let fits = SharedBytes::rounded(size) == self.packed.len();
        let Some(bytes) = self.packed.get_mut().filter(|_| fits) else {
            let old = &self.packed;
            let parts = [&old[..old_ends.start], ends, &old[between], values, &old[tail]];
            self.packed = SharedBytes::assemble(size, 0, &parts);
            return;
        };
        // Whichever of the two could be overwritten by the other moves first.
        let moves = [(between.clone(), new_between), (tail, new_tail)];
        let order = if new_between > between.start { [1, 0] } else { [0, 1] };
        for (from, to) in order.map(|index| moves[index].clone()) {
            bytes.copy_within(from, to);
        }
        bytes[old_ends.start..new_between].copy_from_slice(ends);
        bytes[new_values..new_tail].copy_from_slice(values);
    }
}
