//! Inserting and removing below a node, and keeping its children full enough.
//!
//! A branch's row holds the first key of its child, always exactly, and the child's count of members.

use std::ops::Range;
use std::sync::Arc;

use super::node::{Keys, Node, linked};
use crate::large::member::{Link, MemberRef};

/// Fills 1,024 bytes.
pub(super) type Leaf = Node<(), (), 71>;
/// Fills 1,280 bytes.
pub(super) type Branch = Node<usize, Option<Subtree>, 33>;

/// A clone shares the nodes. A write copies those on its path that are still shared.
#[derive(Clone)]
pub(super) enum Subtree {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

impl Subtree {
    #[inline(always)]
    pub(super) fn keys(&self) -> Keys<'_> {
        match self {
            Self::Leaf(leaf) => leaf.keys(),
            Self::Branch(branch) => branch.keys(),
        }
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Leaf(_) => Leaf::WIDTH,
            Self::Branch(_) => Branch::WIDTH,
        }
    }

    /// With fewer rows, a node takes some from a neighbour or joins it.
    #[inline(always)]
    pub(super) fn min_rows(&self) -> usize {
        self.width() * 2 / 5
    }

    /// The memory of the top node alone.
    pub(super) fn node_bytes(&self) -> usize {
        match self {
            Self::Leaf(_) => Leaf::HEAP_BYTES,
            Self::Branch(_) => Branch::HEAP_BYTES,
        }
    }

    #[inline(always)]
    fn prefetch(&self) {
        match self {
            Self::Leaf(leaf) => leaf.prefetch(),
            Self::Branch(branch) => branch.prefetch(),
        }
    }

    pub(super) fn count(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len,
            Self::Branch(branch) => branch.count_before(branch.len),
        }
    }

    fn empty_sibling(&self) -> Self {
        match self {
            Self::Leaf(_) => Self::Leaf(Arc::new(Leaf::new())),
            Self::Branch(_) => Self::Branch(Arc::new(Branch::new())),
        }
    }

    /// Moves rows between this node and the next, until this one has `rows`.
    fn rebalance(&mut self, next: &mut Self, rows: usize) {
        match (self, next) {
            (Self::Leaf(this), Self::Leaf(next)) => {
                Arc::make_mut(this).rebalance(Arc::make_mut(next), rows);
            }
            (Self::Branch(this), Self::Branch(next)) => {
                Arc::make_mut(this).rebalance(Arc::make_mut(next), rows);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }

    /// Adds a member below a node that is not full. `bytes` follows the nodes that are made.
    pub(super) fn insert(&mut self, score: f64, link: Link, bytes: &mut usize) {
        let place = self.keys().count_up_to(score, link.get().name());
        let branch = match self {
            Self::Leaf(leaf) => return Arc::make_mut(leaf).insert(place, score, link),
            Self::Branch(branch) => Arc::make_mut(branch),
        };
        let mut row = place.saturating_sub(1);
        if branch.descend(row).width() == branch.rows_below(row) {
            branch.make_room(row, bytes);
            row = branch.keys().count_up_to(score, link.get().name()).saturating_sub(1);
        }
        branch.child_mut(row).insert(score, link, bytes);
        branch.counts[row] += 1;
        if place == 0 {
            branch.refresh_key(0);
        }
    }

    /// Removes as many of `ranks` as lie in the leaf of the first, and returns how many that was.
    pub(super) fn remove_run(
        &mut self,
        ranks: Range<usize>,
        bytes: &mut usize,
        visit: &mut impl FnMut(MemberRef),
    ) -> usize {
        let branch = match self {
            Self::Branch(branch) => Arc::make_mut(branch),
            Self::Leaf(leaf) => {
                let rows = ranks.start..ranks.end.min(leaf.len);
                let run = leaf.keys().slice(rows.clone());
                run.prefetch_members();
                run.links.iter().for_each(|link| visit(linked(link).get()));
                Arc::make_mut(leaf).remove(rows.clone());
                return rows.len();
            }
        };
        let (row, rank) = branch.locate(ranks.start);
        let removed = branch.child_mut(row).remove_run(rank..rank + ranks.len(), bytes, visit);
        branch.counts[row] -= removed;
        if branch.rows_below(row) < branch.child(row).min_rows() {
            branch.refill(row, bytes);
        } else if rank == 0 {
            branch.refresh_key(row);
        }
        removed
    }
}

impl Branch {
    #[inline(always)]
    pub(super) fn child(&self, row: usize) -> &Subtree {
        self.children[row].as_ref().expect("a row in use has a child")
    }

    #[inline(always)]
    fn child_mut(&mut self, row: usize) -> &mut Subtree {
        self.children[row].as_mut().expect("a row in use has a child")
    }

    /// The child, with its lines on their way.
    #[inline(always)]
    pub(super) fn descend(&self, row: usize) -> &Subtree {
        let child = self.child(row);
        child.prefetch();
        child
    }

    #[inline(always)]
    pub(super) fn count_before(&self, row: usize) -> usize {
        self.counts[..row].iter().sum()
    }

    /// The child that holds `rank`, and the rank within that child.
    #[inline(always)]
    pub(super) fn locate(&self, mut rank: usize) -> (usize, usize) {
        let mut row = 0;
        while rank >= self.counts[row] {
            (row, rank) = (row + 1, rank - self.counts[row]);
        }
        (row, rank)
    }

    /// How many rows a child has, without reading it if it is a leaf.
    #[inline(always)]
    fn rows_below(&self, row: usize) -> usize {
        match self.child(row) {
            Subtree::Leaf(_) => self.counts[row],
            Subtree::Branch(branch) => branch.len,
        }
    }

    pub(super) fn adopt(&mut self, row: usize, child: Subtree) {
        let first = child.keys();
        self.insert(row, first.scores[0], linked(&first.links[0]).clone());
        (self.counts[row], self.children[row]) = (child.count(), Some(child));
    }

    fn refresh_key(&mut self, row: usize) {
        let first = self.child(row).keys();
        if !linked(&self.links[row]).leads_to(first.get(0).0) {
            (self.scores[row], self.links[row]) = (first.scores[0], first.links[0].clone());
        }
    }

    fn refresh(&mut self, row: usize) {
        self.counts[row] = self.child(row).count();
        self.refresh_key(row);
    }

    fn emptiest_neighbour(&self, row: usize, distance: usize) -> Option<usize> {
        let neighbours = [row.wrapping_sub(distance), row + distance].into_iter();
        neighbours.filter(|&other| other < self.len).min_by_key(|&other| self.rows_below(other))
    }

    /// Leaves child `left` with `rows`, and the next with the rest of what the two have.
    fn divide(&mut self, left: usize, rows: usize) {
        let [Some(this), Some(next)] = &mut self.children[left..left + 2] else {
            unreachable!("a row in use has a child");
        };
        this.prefetch();
        next.prefetch();
        this.rebalance(next, rows);
        self.refresh(left);
    }

    fn even_out(&mut self, one: usize, other: usize) {
        self.divide(one.min(other), (self.rows_below(one) + self.rows_below(other)) / 2);
        self.refresh(one.max(other));
    }

    /// A full child splits only when two neighbours on each side are nearly full too. That keeps
    /// nodes about 90% full, where splitting alone gives 69% under random inserts and 50% under
    /// ordered ones.
    fn make_room(&mut self, row: usize, bytes: &mut usize) {
        let width = self.child(row).width();
        let roomy = |distance| {
            let other = self.emptiest_neighbour(row, distance)?;
            (self.rows_below(other) + distance * (width / 16) <= width).then_some(other)
        };
        if let Some(near) = roomy(1) {
            self.even_out(row, near);
        } else if let Some(far) = roomy(2) {
            let between = row.midpoint(far);
            self.even_out(between, far);
            self.even_out(row, between);
        } else {
            let mut sibling = self.child(row).empty_sibling();
            *bytes += sibling.node_bytes();
            self.child_mut(row).rebalance(&mut sibling, width / 2);
            self.refresh(row);
            self.adopt(row + 1, sibling);
        }
    }

    /// Joins a sparse child with a neighbour, unless the two would soon split again.
    fn refill(&mut self, row: usize, bytes: &mut usize) {
        let other = self.emptiest_neighbour(row, 1).expect("a branch has two children");
        let (left, right) = (row.min(other), row.max(other));
        let rows = self.rows_below(left) + self.rows_below(right);
        if rows <= self.child(row).width() * 7 / 8 {
            self.divide(left, rows);
            *bytes -= self.child(right).node_bytes();
            self.remove(right..right + 1);
        } else {
            self.even_out(left, right);
        }
    }
}
