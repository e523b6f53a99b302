//! The array type: values at 64-bit indexes, with gaps that cost nothing.
//!
//! It is a trie that takes six bits of the index at each level. A node stores only the children that
//! it has, and finds one by counting the bits below its own in a bitmap. So the same structure
//! serves dense and sparse arrays, and no setting chooses between them.

mod node;
mod slice;
#[cfg(test)]
mod tests;

use std::iter;
use std::ops::RangeInclusive;

use node::{LEVEL_BITS, Node, Totals};

use crate::list::End;
use crate::memory::footprint::allocated;
use crate::memory::prefetch::prefetch;

/// Copies share their nodes, and a write copies only those on its path.
#[derive(Default)]
pub struct Array(Box<Parts>);

#[derive(Clone, Default)]
struct Parts {
    root: Node,
    /// How many bits of an index lie below the root's level. It is 0 if the root is a slice.
    shift: u32,
    totals: Totals,
    last_inserted: Option<u64>,
}

impl Array {
    /// One below the largest number, so that the length has a number too.
    pub const MAX_INDEX: u64 = u64::MAX - 1;
    /// How many consecutive indexes are packed together.
    pub const SLICE_SIZE: usize = 1 << LEVEL_BITS;

    /// How many indexes have a value.
    #[inline]
    pub fn count(&self) -> usize {
        self.0.totals.count
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }

    /// One more than the highest index that has a value.
    pub fn len(&self) -> u64 {
        self.iter(0..=Self::MAX_INDEX, End::Back).next().map_or(0, |(index, _)| index + 1)
    }

    /// A node that is shared counts in full for each array that has it.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        allocated(size_of::<Parts>()) + self.0.totals.bytes
    }

    pub fn encoding(&self) -> &'static str {
        "sliced-array"
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(&raw const *self.0);
    }

    /// The first of two steps in loading a value ahead of its use.
    #[inline]
    pub fn prefetch_position(&self, index: u64) {
        self.locate(index).inspect(|(slice, rank)| slice.prefetch_position(*rank));
    }

    /// The second step, which reads what [`Self::prefetch_position`] has loaded.
    #[inline]
    pub fn prefetch_value(&self, index: u64) {
        self.locate(index).inspect(|(slice, rank)| slice.prefetch_value(*rank));
    }

    pub fn share(&mut self) -> Self {
        Self(self.0.clone())
    }

    /// The index that ARINSERT or ARRING wrote last, or the one before that which ARSEEK named.
    pub fn last_inserted(&self) -> Option<u64> {
        self.0.last_inserted
    }

    pub fn set_last_inserted(&mut self, index: Option<u64>) {
        assert!(index.is_none_or(|index| index <= Self::MAX_INDEX));
        self.0.last_inserted = index;
    }

    #[inline]
    pub fn get(&self, index: u64) -> Option<&[u8]> {
        self.locate(index).map(|(slice, rank)| slice.get(rank))
    }

    /// Says whether the index had no value.
    #[inline]
    pub fn set(&mut self, index: u64, value: &[u8]) -> bool {
        assert!(index <= Self::MAX_INDEX);
        let (count, Parts { root, shift, totals, .. }) = (self.count(), &mut *self.0);
        while index > node::last_index_under(*shift) {
            root.move_down(totals);
            *shift += LEVEL_BITS;
        }
        root.set(*shift, index, value, totals);
        totals.count > count
    }

    /// Returns how many values it has removed.
    pub fn remove(&mut self, indexes: RangeInclusive<u64>) -> usize {
        // A removal of nothing must not copy the nodes that are shared.
        if self.iter(indexes.clone(), End::Front).next().is_none() {
            return 0;
        }
        let (count, Parts { root, shift, totals, .. }) = (self.count(), &mut *self.0);
        let last = node::last_index_under(*shift).min(*indexes.end());
        root.remove(*shift, *indexes.start(), last, totals);
        while *shift > 0 && root.move_up(totals) {
            *shift -= LEVEL_BITS;
        }
        count - totals.count
    }

    /// The values within `indexes`, with their indexes, starting at the given end.
    pub fn iter(
        &self,
        indexes: RangeInclusive<u64>,
        from: End,
    ) -> impl Iterator<Item = (u64, &[u8])> {
        self.slices_within(indexes, from).flat_map(move |(base, node, wanted)| {
            node::positions(wanted, from).map(move |at| (base | u64::from(at), node.value_at(at)))
        })
    }

    /// For each slice, a bitmap of the indexes in it that have a value.
    pub fn slices(&self) -> impl Iterator<Item = u64> {
        self.slices_within(0..=Self::MAX_INDEX, End::Front).map(|(_, _, present)| present)
    }

    /// The first index of each slice that has values within `indexes`, its node, and a bitmap of them.
    fn slices_within(
        &self,
        indexes: RangeInclusive<u64>,
        from: End,
    ) -> impl Iterator<Item = (u64, &Node, u64)> {
        let Parts { root, shift, .. } = &*self.0;
        let mut left = Some((*indexes.start(), node::last_index_under(*shift).min(*indexes.end())));
        iter::from_fn(move || {
            let (first, last) = left.filter(|(first, last)| first <= last)?;
            let (base, node, wanted) = root.find_slice(*shift, first, last, from)?;
            left = match from {
                End::Front => base.checked_add(Self::SLICE_SIZE as u64).map(|next| (next, last)),
                End::Back => base.checked_sub(1).map(|next| (first, next)),
            };
            Some((base, node, wanted))
        })
    }

    #[inline(always)]
    fn locate(&self, index: u64) -> Option<(&slice::Slice, slice::Rank)> {
        let Parts { root, shift, .. } = &*self.0;
        if index > node::last_index_under(*shift) { None } else { root.locate(*shift, index) }
    }
}
