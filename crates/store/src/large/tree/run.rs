//! Walking a range of ranks from either end.

use std::ops::Range;

use super::Tree;
use super::node::Keys;
use crate::large::member::MemberRef;

/// How many members are being loaded ahead of the one that is returned.
const LOOKAHEAD: usize = 12;

/// Each end finds its next leaf from the root, which costs little beside a leaf's worth of members.
#[derive(Clone)]
pub(crate) struct Run<'a> {
    tree: &'a Tree,
    ranks: Range<usize>,
    front: Keys<'a>,
    back: Keys<'a>,
}

impl<'a> Run<'a> {
    pub(super) fn new(tree: &'a Tree, ranks: Range<usize>) -> Self {
        Self { tree, ranks, front: Keys::default(), back: Keys::default() }
    }
}

impl<'a> Iterator for Run<'a> {
    type Item = (MemberRef<'a>, f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let rank = self.ranks.next()?;
        if self.front.len() == 0 {
            let (leaf, row) = self.tree.leaf_at(rank);
            self.front = leaf.slice(row..leaf.len().min(row + 1 + self.ranks.len()));
            self.front.slice(0..self.front.len().min(LOOKAHEAD)).prefetch_members();
        }
        let keys = self.front;
        if keys.len() > LOOKAHEAD {
            keys.get(LOOKAHEAD).0.prefetch();
        }
        self.front = keys.slice(1..keys.len());
        Some(keys.get(0))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for Run<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let rank = self.ranks.next_back()?;
        if self.back.len() == 0 {
            let (leaf, row) = self.tree.leaf_at(rank);
            self.back = leaf.slice(row.saturating_sub(self.ranks.len())..row + 1);
            let len = self.back.len();
            self.back.slice(len.saturating_sub(LOOKAHEAD)..len).prefetch_members();
        }
        let (keys, last) = (self.back, self.back.len() - 1);
        if let Some(ahead) = last.checked_sub(LOOKAHEAD) {
            keys.get(ahead).0.prefetch();
        }
        self.back = keys.slice(0..last);
        Some(keys.get(last))
    }
}

impl ExactSizeIterator for Run<'_> {}
