//! A counted B+tree of members, ordered by score and then by name.
//!
//! Scores lie in the nodes, so a search reads a member only when its score ties.

#[cfg(test)]
mod audit;
mod node;
mod run;
mod subtree;

use std::ops::Range;
use std::sync::Arc;

use node::{Keys, linked};
use run::Run;
use subtree::{Branch, Leaf, Subtree};

use super::member::{Link, MemberRef};

/// A clone takes constant time, and shares each node until either tree writes to it.
#[derive(Clone, Default)]
pub(crate) struct Tree {
    root: Option<Subtree>,
    len: usize,
    node_bytes: usize,
}

impl Tree {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.node_bytes
    }

    /// The lowest score and its member, which the root knows.
    #[inline]
    pub(crate) fn first(&self) -> Option<(MemberRef<'_>, f64)> {
        Some(self.root.as_ref()?.keys().get(0))
    }

    /// The members at these ranks, which must all exist.
    #[inline]
    pub(crate) fn run(&self, ranks: Range<usize>) -> Run<'_> {
        Run::new(self, ranks)
    }

    /// The rank of a member of this tree, with its score.
    pub(crate) fn rank(&self, member: MemberRef) -> Option<(usize, f64)> {
        let (score, name) = (member.score()?, member.name());
        let (before, leaf) = self.find_leaf(|keys| keys.count_up_to(score, name));
        Some((before + leaf.row_of(score, member), score))
    }

    /// The rank of the first member whose score is not `is_before`.
    pub(crate) fn partition_by_score(&self, is_before: impl Fn(f64) -> bool) -> usize {
        self.partition(|keys| keys.scores.partition_point(|&score| is_before(score)))
    }

    /// The rank of the first member whose name is not `is_before`, if all scores are equal.
    pub(crate) fn partition_by_name(&self, is_before: impl Fn(&[u8]) -> bool) -> usize {
        self.partition(|keys| {
            keys.links.partition_point(|link| is_before(linked(link).get().name()))
        })
    }

    fn partition(&self, rows_before: impl Fn(Keys) -> usize) -> usize {
        let (before, leaf) = self.find_leaf(&rows_before);
        before + rows_before(leaf)
    }

    /// Follows the last of each node's `leading_rows` down to a leaf, and counts the members
    /// before that leaf.
    #[inline(always)]
    fn find_leaf(&self, leading_rows: impl Fn(Keys) -> usize) -> (usize, Keys<'_>) {
        let (mut before, mut node) = (0, self.root.as_ref());
        while let Some(Subtree::Branch(branch)) = node {
            let row = leading_rows(branch.keys()).saturating_sub(1);
            node = Some(branch.descend(row));
            before += branch.count_before(row);
        }
        (before, node.map(Subtree::keys).unwrap_or_default())
    }

    /// The leaf that holds `rank`, and the row in it.
    fn leaf_at(&self, mut rank: usize) -> (Keys<'_>, usize) {
        let mut node = self.root.as_ref();
        while let Some(Subtree::Branch(branch)) = node {
            let row;
            (row, rank) = branch.locate(rank);
            node = Some(branch.descend(row));
        }
        (node.map(Subtree::keys).unwrap_or_default(), rank)
    }

    /// Starts loading the leaf in which a member with this score would be.
    pub(super) fn prefetch_leaf(&self, score: f64) {
        let mut node = self.root.as_ref();
        while let Some(Subtree::Branch(branch)) = node {
            let rows = branch.keys().scores.partition_point(|&other| other < score);
            node = Some(branch.descend(rows.saturating_sub(1)));
        }
    }

    pub(super) fn insert(&mut self, score: f64, link: Link) {
        let root = self.root.get_or_insert_with(|| {
            self.node_bytes += Leaf::HEAP_BYTES;
            Subtree::Leaf(Arc::new(Leaf::new()))
        });
        if root.keys().len() == root.width() {
            let mut parent = Branch::new();
            parent.adopt(0, root.clone());
            *root = Subtree::Branch(Arc::new(parent));
            self.node_bytes += Branch::HEAP_BYTES;
        }
        root.insert(score, link, &mut self.node_bytes);
        self.len += 1;
    }

    /// Does nothing for a member without a score.
    #[inline]
    pub(super) fn remove(&mut self, member: MemberRef) {
        if let Some((rank, _)) = self.rank(member) {
            self.remove_ranks(rank..rank + 1, |_| {});
        }
    }

    /// Removes the members at these ranks, which must all exist, and shows each to `visit` first.
    pub(super) fn remove_ranks(
        &mut self,
        mut ranks: Range<usize>,
        mut visit: impl FnMut(MemberRef),
    ) {
        while let Some(root) = self.root.as_mut().filter(|_| !ranks.is_empty()) {
            let removed = root.remove_run(ranks.clone(), &mut self.node_bytes, &mut visit);
            ranks.end -= removed;
            self.len -= removed;
            match root {
                Subtree::Branch(branch) if branch.len == 1 => {
                    self.root = Some(branch.child(0).clone());
                    self.node_bytes -= Branch::HEAP_BYTES;
                }
                Subtree::Leaf(leaf) if leaf.len == 0 => *self = Self::default(),
                _ => {}
            }
        }
    }
}
