//! A node of the tree: sorted columns of scores and members, and what hangs below each.

use std::ops::Range;
use std::{array, mem};

use crate::large::member::{Link, MemberRef};
use crate::memory::footprint::{ARC_HEADER, allocated_in_arc};
use crate::memory::prefetch::{CACHE_LINE, prefetch};

/// A leaf's `Count` and `Child` are `()`. Rows from `len` on hold defaults.
///
/// `len` comes first, to share a cache line with the `Arc`'s counts and the first scores.
#[derive(Clone)]
#[repr(C)]
pub(super) struct Node<Count, Child, const WIDTH: usize> {
    pub(super) len: usize,
    pub(super) scores: [f64; WIDTH],
    pub(super) counts: [Count; WIDTH],
    pub(super) children: [Child; WIDTH],
    pub(super) links: [Option<Link>; WIDTH],
}

/// The scores and members of some rows of a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Keys<'a> {
    pub(super) scores: &'a [f64],
    pub(super) links: &'a [Option<Link>],
}

#[inline(always)]
pub(super) fn linked(link: &Option<Link>) -> &Link {
    link.as_ref().expect("a row in use has a member")
}

impl<'a> Keys<'a> {
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.scores.len()
    }

    #[inline(always)]
    pub(super) fn slice(self, rows: Range<usize>) -> Self {
        Self { scores: &self.scores[rows.clone()], links: &self.links[rows] }
    }

    #[inline(always)]
    pub(super) fn get(self, row: usize) -> (MemberRef<'a>, f64) {
        (linked(&self.links[row]).get(), self.scores[row])
    }

    #[inline]
    pub(super) fn prefetch_members(self) {
        self.links.iter().flatten().for_each(|link| link.get().prefetch());
    }

    /// How many rows sort no later than this score and name. Reads only the members that tie.
    #[inline(always)]
    pub(super) fn count_up_to(self, score: f64, name: &[u8]) -> usize {
        let below = self.scores.partition_point(|&other| other < score);
        if self.scores.get(below) != Some(&score) {
            return below;
        }
        let ties = self.scores[below..].partition_point(|&other| other == score);
        below + self.links[below..below + ties].partition_point(|l| linked(l).get().name() <= name)
    }

    /// The row of a member that is here. Reads no other member, even among ties.
    #[inline(always)]
    pub(super) fn row_of(self, score: f64, member: MemberRef) -> usize {
        let below = self.scores.partition_point(|&other| other < score);
        let tie = self.links[below..].iter().position(|link| linked(link).leads_to(member));
        below + tie.expect("a scored member is in the tree")
    }
}

impl<Count: Default, Child: Default, const WIDTH: usize> Node<Count, Child, WIDTH> {
    pub(super) const WIDTH: usize = WIDTH;
    pub(super) const HEAP_BYTES: usize = allocated_in_arc(size_of::<Self>());

    pub(super) fn new() -> Self {
        Self {
            len: 0,
            scores: [0.0; WIDTH],
            counts: array::from_fn(|_| Count::default()),
            children: array::from_fn(|_| Child::default()),
            links: [const { None }; WIDTH],
        }
    }

    /// Starts loading every line, so that a search waits for memory once and not at each step.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        let start = std::ptr::from_ref(self).wrapping_byte_sub(ARC_HEADER);
        for line in 0..Self::HEAP_BYTES / CACHE_LINE {
            prefetch(start.wrapping_byte_add(line * CACHE_LINE));
        }
    }

    #[inline(always)]
    pub(super) fn keys(&self) -> Keys<'_> {
        Keys { scores: &self.scores[..self.len], links: &self.links[..self.len] }
    }

    /// Makes `count` rows of defaults at `row`.
    #[inline]
    fn open(&mut self, row: usize, count: usize) {
        let moved = row..self.len + count;
        self.scores.copy_within(row..self.len, row + count);
        self.counts[moved.clone()].rotate_right(count);
        self.children[moved.clone()].rotate_right(count);
        self.links[moved].rotate_right(count);
        self.len += count;
    }

    #[inline]
    pub(super) fn insert(&mut self, row: usize, score: f64, link: Link) {
        self.open(row, 1);
        (self.scores[row], self.links[row]) = (score, Some(link));
    }

    #[inline]
    pub(super) fn remove(&mut self, rows: Range<usize>) {
        self.children[rows.clone()].fill_with(Child::default);
        self.links[rows.clone()].fill_with(|| None);
        let moved = rows.start..self.len;
        self.scores.copy_within(rows.end..self.len, rows.start);
        self.counts[moved.clone()].rotate_left(rows.len());
        self.children[moved.clone()].rotate_left(rows.len());
        self.links[moved].rotate_left(rows.len());
        self.len -= rows.len();
    }

    /// Moves rows between this node and the next, until this one has `len`.
    pub(super) fn rebalance(&mut self, next: &mut Self, len: usize) {
        if len < self.len {
            self.move_rows(len..self.len, next, 0);
        } else {
            next.move_rows(0..len - self.len, self, self.len);
        }
    }

    fn move_rows(&mut self, rows: Range<usize>, target: &mut Self, at: usize) {
        target.open(at, rows.len());
        for (from, to) in rows.clone().zip(at..) {
            target.scores[to] = self.scores[from];
            target.counts[to] = mem::take(&mut self.counts[from]);
            target.children[to] = mem::take(&mut self.children[from]);
            target.links[to] = self.links[from].take();
        }
        self.remove(rows);
    }
}
