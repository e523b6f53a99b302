//! A node of an array's trie.
//!
//! Each function takes the node's `shift`: how many bits of an index lie below its level. Indexes
//! are always whole, and the caller has checked that they belong under the node.

use std::sync::Arc;
use std::{iter, mem};

use super::slice::{Rank, Slice};
use crate::list::End;
use crate::memory::footprint::allocated_in_arc;

pub(super) const LEVEL_BITS: u32 = 6;

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub(super) struct Totals {
    pub count: usize,
    pub bytes: usize,
}

/// Only the root may be empty, and an empty node holds an empty slice at any level.
#[derive(Clone, Default)]
pub(super) struct Node {
    /// Which of the 64 positions have a child or a value.
    present: u64,
    below: Below,
}

#[derive(Clone)]
enum Below {
    Children(Arc<[Node]>),
    Values(Slice),
}

impl Default for Below {
    fn default() -> Self {
        Self::Values(Slice::default())
    }
}

/// The highest index under a node whose first is 0.
#[inline(always)]
pub(super) fn last_index_under(shift: u32) -> u64 {
    u64::MAX >> u64::BITS.saturating_sub(shift + LEVEL_BITS)
}

#[inline(always)]
fn position(index: u64, shift: u32) -> u32 {
    (index >> shift) as u32 % u64::BITS
}

/// A bitmap of the positions from that of `first` through that of `last`.
fn span(first: u64, last: u64, shift: u32) -> u64 {
    u64::MAX << position(first, shift) & u64::MAX >> (u64::BITS - 1 - position(last, shift))
}

/// The part of `first..=last` that lies under the child at a position.
fn part_under(at: u32, first: u64, last: u64, shift: u32) -> (u64, u64) {
    let start = first & !last_index_under(shift) | u64::from(at) << shift;
    (first.max(start), last.min(start | last_index_under(shift - LEVEL_BITS)))
}

/// The positions in a bitmap, starting at the given end.
#[inline]
pub(super) fn positions(mut bitmap: u64, from: End) -> impl Iterator<Item = u32> {
    iter::from_fn(move || {
        let highest = bitmap.checked_ilog2()?;
        let at = if from == End::Front { bitmap.trailing_zeros() } else { highest };
        bitmap &= !(1 << at);
        Some(at)
    })
}

fn bytes_for_children(count: usize) -> usize {
    if count == 0 { 0 } else { allocated_in_arc(count * size_of::<Node>()) }
}

impl Node {
    #[inline(always)]
    fn has(&self, at: u32) -> bool {
        self.present >> at & 1 == 1
    }

    /// How many positions below `at` are taken.
    #[inline(always)]
    fn taken_below(&self, at: u32) -> usize {
        (self.present & !(u64::MAX << at)).count_ones() as usize
    }

    #[inline(always)]
    fn rank(&self, at: u32) -> Rank {
        Rank { before: self.taken_below(at), of: self.present.count_ones() as usize }
    }

    fn children(&self) -> &[Self] {
        match &self.below {
            Below::Children(children) => children,
            Below::Values(_) => &[],
        }
    }

    #[inline(always)]
    fn children_mut(&mut self) -> &mut [Self] {
        match &mut self.below {
            Below::Children(children) => Arc::make_mut(children),
            Below::Values(_) => &mut [],
        }
    }

    /// Lets `change` add or remove children. The caller keeps `present` in step.
    fn edit_children(&mut self, totals: &mut Totals, change: impl FnOnce(&mut Vec<Self>)) {
        let mut children = Vec::with_capacity(self.children().len() + 1);
        children.extend(self.children_mut().iter_mut().map(mem::take));
        totals.bytes -= bytes_for_children(children.len());
        change(&mut children);
        totals.bytes += bytes_for_children(children.len());
        self.below =
            if children.is_empty() { Below::default() } else { Below::Children(children.into()) };
    }

    #[inline(always)]
    pub(super) fn locate(&self, mut shift: u32, index: u64) -> Option<(&Slice, Rank)> {
        let mut node = self;
        loop {
            let at = position(index, shift);
            if !node.has(at) {
                return None;
            }
            match &node.below {
                Below::Children(children) => node = &children[node.taken_below(at)],
                Below::Values(slice) => return Some((slice, node.rank(at))),
            }
            shift -= LEVEL_BITS;
        }
    }

    #[inline]
    pub(super) fn value_at(&self, at: u32) -> &[u8] {
        let Below::Values(slice) = &self.below else { unreachable!("only a slice has values") };
        slice.get(self.rank(at))
    }

    /// The slice nearest to an end of `first..=last` that has values within it: its first index, its
    /// node, and a bitmap of those values.
    pub(super) fn find_slice(
        &self,
        shift: u32,
        first: u64,
        last: u64,
        from: End,
    ) -> Option<(u64, &Self, u64)> {
        let wanted = self.present & span(first, last, shift);
        if shift == 0 {
            return (wanted != 0).then_some((first & !last_index_under(0), self, wanted));
        }
        positions(wanted, from).find_map(|at| {
            let (first, last) = part_under(at, first, last, shift);
            self.children()[self.taken_below(at)].find_slice(shift - LEVEL_BITS, first, last, from)
        })
    }

    #[inline]
    pub(super) fn set(&mut self, mut shift: u32, index: u64, value: &[u8], totals: &mut Totals) {
        let mut node = self;
        while shift > 0 {
            let at = position(index, shift);
            let before = node.taken_below(at);
            if !node.has(at) {
                node.edit_children(totals, |children| children.insert(before, Self::default()));
                node.present |= 1 << at;
            }
            node = &mut node.children_mut()[before];
            shift -= LEVEL_BITS;
        }
        let at = position(index, 0);
        node.splice_values(at, usize::from(node.has(at)), Some(value), totals);
        node.present |= 1 << at;
    }

    /// Removes `removed` values from a position on, and puts `value` in their place.
    #[inline]
    fn splice_values(&mut self, at: u32, removed: usize, value: Option<&[u8]>, sum: &mut Totals) {
        let rank = self.rank(at);
        let Below::Values(slice) = &mut self.below else { unreachable!("the level is the last") };
        sum.bytes -= slice.heap_bytes();
        slice.splice(rank, removed, value);
        sum.bytes += slice.heap_bytes();
        sum.count = sum.count - removed + usize::from(value.is_some());
    }

    pub(super) fn remove(&mut self, shift: u32, first: u64, last: u64, totals: &mut Totals) {
        let wanted = self.present & span(first, last, shift);
        if wanted == 0 {
            return;
        }
        if shift == 0 {
            self.splice_values(position(first, 0), wanted.count_ones() as usize, None, totals);
            self.present &= !wanted;
            return;
        }
        let mut emptied = 0;
        for at in positions(wanted, End::Front) {
            let ((first, last), before) =
                (part_under(at, first, last, shift), self.taken_below(at));
            let child = &mut self.children_mut()[before];
            child.remove(shift - LEVEL_BITS, first, last, totals);
            emptied |= u64::from(child.present == 0) << at;
        }
        if emptied != 0 {
            self.edit_children(totals, |children| children.retain(|child| child.present != 0));
            self.present &= !emptied;
        }
    }

    /// Makes the root the first child of a new one.
    pub(super) fn move_down(&mut self, totals: &mut Totals) {
        if self.present != 0 {
            let old = mem::take(self);
            self.edit_children(totals, |children| children.push(old));
            self.present = 1;
        }
    }

    /// Makes the root's first child the root, unless it has others. Says whether it has done so.
    pub(super) fn move_up(&mut self, totals: &mut Totals) -> bool {
        if self.present > 1 {
            return false;
        }
        let mut only = None;
        self.edit_children(totals, |children| only = children.pop());
        *self = only.unwrap_or_default();
        true
    }

    /// What the totals must be, found by walking.
    #[cfg(test)]
    pub(super) fn recount(&self) -> Totals {
        let own = match &self.below {
            Below::Values(slice) => {
                Totals { count: self.present.count_ones() as usize, bytes: slice.heap_bytes() }
            }
            Below::Children(all) => Totals { count: 0, bytes: bytes_for_children(all.len()) },
        };
        self.children().iter().map(Self::recount).fold(own, |sum, child| {
            assert!(child.count > 0, "only the root may be empty");
            Totals { count: sum.count + child.count, bytes: sum.bytes + child.bytes }
        })
    }
}
