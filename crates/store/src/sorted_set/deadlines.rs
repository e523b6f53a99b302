//! The deadlines of a sorted set's members, in the order of their ranks.
//!
//! A rank must leave out the members that are due, and there may be a million of those that the
//! timer has yet to remove. So the deadlines lie in a tree whose nodes count the due ones below them.
//! Moving the time on recounts only the leaves in which a deadline has passed, and reads no member.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use crate::memory::footprint::{allocated, allocated_in_arc};

/// Stands for no deadline.
const NEVER: u64 = u64::MAX;
/// The most deadlines in a leaf, and the most children of a branch.
const LEAF_WIDTH: usize = if cfg!(test) { 16 } else { 128 };
const BRANCH_WIDTH: usize = if cfg!(test) { 4 } else { 16 };
/// A node's room grows by this many deadlines, or by one child.
const LEAF_GROWTH: usize = 8;

/// A clone takes constant time, and shares each node until either tree writes to it.
#[derive(Clone)]
pub(super) struct Deadlines {
    root: Node,
    /// The deadlines up to this one count as due.
    now: u64,
}

#[derive(Clone)]
struct Node {
    totals: Totals,
    rows: Arc<Rows>,
}

#[derive(Clone)]
enum Rows {
    Leaf(Vec<u64>),
    Branch(Vec<Node>),
}

/// What is known of all the deadlines below a node.
#[derive(Clone, Copy)]
struct Totals {
    len: usize,
    due: usize,
    bytes: usize,
    earliest: u64,
    /// `due` holds from this time until just before `earliest_live`.
    latest_due: u64,
    earliest_live: u64,
}

impl Totals {
    fn of(rows: &Rows, now: u64) -> Self {
        let room = match rows {
            Rows::Leaf(all) => all.len().next_multiple_of(LEAF_GROWTH) * size_of::<u64>(),
            Rows::Branch(children) => size_of_val(&children[..]),
        };
        let bytes = allocated_in_arc(size_of::<Rows>()) + allocated(room);
        let mut totals =
            Self { len: 0, due: 0, bytes, earliest: NEVER, latest_due: 0, earliest_live: NEVER };
        match rows {
            Rows::Leaf(deadlines) => deadlines.iter().for_each(|&it| totals.add_one(it, now)),
            Rows::Branch(children) => children.iter().for_each(|child| totals.add(&child.totals)),
        }
        totals
    }

    #[inline(always)]
    fn add_one(&mut self, deadline: u64, now: u64) {
        let is_due = deadline <= now;
        self.len += 1;
        self.due += usize::from(is_due);
        self.earliest = self.earliest.min(deadline);
        self.latest_due = self.latest_due.max(std::hint::select_unpredictable(is_due, deadline, 0));
        let live = std::hint::select_unpredictable(is_due, NEVER, deadline);
        self.earliest_live = self.earliest_live.min(live);
    }

    fn add(&mut self, other: &Self) {
        self.len += other.len;
        self.due += other.due;
        self.bytes += other.bytes;
        self.earliest = self.earliest.min(other.earliest);
        self.latest_due = self.latest_due.max(other.latest_due);
        self.earliest_live = self.earliest_live.min(other.earliest_live);
    }

    fn live(&self) -> usize {
        self.len - self.due
    }
}

impl Rows {
    fn len(&self) -> usize {
        match self {
            Self::Leaf(deadlines) => deadlines.len(),
            Self::Branch(children) => children.len(),
        }
    }

    fn width(&self) -> usize {
        if matches!(self, Self::Leaf(_)) { LEAF_WIDTH } else { BRANCH_WIDTH }
    }

    fn split_off(&mut self, row: usize) -> Self {
        match self {
            Self::Leaf(deadlines) => Self::Leaf(deadlines.split_off(row)),
            Self::Branch(children) => Self::Branch(children.split_off(row)),
        }
    }

    fn append(&mut self, next: &Self) {
        match (self, next) {
            (Self::Leaf(own), Self::Leaf(next)) => own.extend(next),
            (Self::Branch(own), Self::Branch(next)) => own.extend_from_slice(next),
            _ => unreachable!("all leaves are at one depth"),
        }
    }

    /// Gives back the room that [`Totals`] does not count.
    fn fit(&mut self) {
        match self {
            Self::Leaf(all) => all.shrink_to(all.len().next_multiple_of(LEAF_GROWTH)),
            Self::Branch(children) => children.shrink_to_fit(),
        }
    }
}

/// The child that holds `rank`, and the rank within it. The end of the last child counts as in it.
fn locate(children: &[Node], mut rank: usize) -> (usize, usize) {
    let mut row = 0;
    while rank >= children[row].totals.len && row + 1 < children.len() {
        rank -= children[row].totals.len;
        row += 1;
    }
    (row, rank)
}

impl Node {
    fn new(rows: Rows, now: u64) -> Self {
        Self { totals: Totals::of(&rows, now), rows: Arc::new(rows) }
    }

    fn change<T>(&mut self, now: u64, change: impl FnOnce(&mut Rows) -> T) -> T {
        let rows = Arc::make_mut(&mut self.rows);
        let result = change(rows);
        rows.fit();
        self.totals = Totals::of(rows, now);
        result
    }

    fn set(&mut self, rank: usize, deadline: u64, now: u64) {
        self.change(now, |rows| match rows {
            Rows::Leaf(deadlines) => deadlines[rank] = deadline,
            Rows::Branch(children) => {
                let (row, rank) = locate(children, rank);
                children[row].set(rank, deadline, now);
            }
        });
    }

    /// Returns its new right neighbour, if it has had to split.
    fn insert(&mut self, rank: usize, deadline: u64, now: u64) -> Option<Self> {
        self.change(now, |rows| {
            match rows {
                Rows::Leaf(all) => {
                    all.reserve_exact((all.len() + 1).next_multiple_of(LEAF_GROWTH) - all.len());
                    all.insert(rank, deadline);
                }
                Rows::Branch(children) => {
                    let (row, rank) = locate(children, rank);
                    let neighbour = children[row].insert(rank, deadline, now)?;
                    children.insert(row + 1, neighbour);
                }
            }
            (rows.len() > rows.width()).then(|| Self::new(rows.split_off(rows.len() / 2), now))
        })
    }

    /// Removes as many of `ranks` as lie in the leaf of the first, and returns how many that was.
    fn remove_run(&mut self, ranks: Range<usize>, now: u64) -> usize {
        self.change(now, |rows| match rows {
            Rows::Leaf(all) => all.drain(ranks.start..ranks.end.min(all.len())).len(),
            Rows::Branch(children) => {
                let (row, rank) = locate(children, ranks.start);
                let removed = children[row].remove_run(rank..rank + ranks.len(), now);
                join_if_sparse(children, row, now);
                removed
            }
        })
    }

    fn set_time(&mut self, now: u64) {
        if !(self.totals.latest_due..self.totals.earliest_live).contains(&now) {
            self.change(now, |rows| {
                if let Rows::Branch(children) = rows {
                    children.iter_mut().for_each(|child| child.set_time(now));
                }
            });
        }
    }
}

/// Drops a child that is empty, and joins one with a neighbour if the two leave room to grow.
fn join_if_sparse(children: &mut Vec<Node>, row: usize, now: u64) {
    if children[row].totals.len == 0 {
        children.remove(row);
        return;
    }
    let room = children[row].rows.width() * 3 / 4;
    let fits = |&left: &usize| {
        let pair = children.get(left..left + 2);
        pair.is_some_and(|pair| pair[0].rows.len() + pair[1].rows.len() <= room)
    };
    // Looking at the neighbours costs two cache misses, which only a sparse child is worth.
    if children[row].rows.len() <= room / 2
        && let Some(left) = [row.saturating_sub(1), row].into_iter().find(fits)
    {
        let next = children.remove(left + 1);
        children[left].change(now, |rows| rows.append(&next.rows));
    }
}

impl Deadlines {
    /// For `len` members without deadlines. Equal subtrees are shared, so it takes logarithmic time.
    pub(super) fn none_for(len: usize) -> Self {
        let leaf = |len| Node::new(Rows::Leaf(vec![NEVER; len]), 0);
        let branch = |children| Node::new(Rows::Branch(children), 0);
        // At each level there are `count` copies of `full`, and then `last`.
        let mut count = len.saturating_sub(1) / LEAF_WIDTH;
        let mut last = leaf(len - count * LEAF_WIDTH);
        let mut full = leaf(LEAF_WIDTH.min(len));
        while count > 0 {
            last = branch(repeat_n(full.clone(), count % BRANCH_WIDTH).chain([last]).collect());
            full = branch(vec![full; BRANCH_WIDTH]);
            count /= BRANCH_WIDTH;
        }
        Self { root: last, now: 0 }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.root.totals.bytes
    }

    pub(super) fn earliest(&self) -> Option<u64> {
        Some(self.root.totals.earliest).filter(|&deadline| deadline != NEVER)
    }

    /// Makes the deadlines up to `now` the ones that are due.
    pub(super) fn set_time(&mut self, now: u64) {
        self.now = now.min(NEVER - 1);
        self.root.set_time(self.now);
    }

    pub(super) fn due(&self) -> usize {
        self.root.totals.due
    }

    /// Goes down to a leaf, past each child that `skips` picks. Returns the leaf, and how many
    /// deadlines come before it.
    fn descend(&self, mut skips: impl FnMut(&Totals) -> bool) -> (&[u64], usize) {
        let (mut node, mut before) = (&self.root, 0);
        loop {
            let children = match &*node.rows {
                Rows::Leaf(deadlines) => return (deadlines, before),
                Rows::Branch(children) => children,
            };
            let mut row = 0;
            while row + 1 < children.len() && skips(&children[row].totals) {
                before += children[row].totals.len;
                row += 1;
            }
            node = &children[row];
        }
    }

    /// The leaf that holds `rank`, the row in it, and how many due deadlines come before the leaf.
    fn find(&self, mut rank: usize) -> (&[u64], usize, usize) {
        let mut due = 0;
        let (leaf, _) = self.descend(|child| {
            let is_before = child.len <= rank;
            if is_before {
                rank -= child.len;
                due += child.due;
            }
            is_before
        });
        (leaf, rank, due)
    }

    pub(super) fn get(&self, rank: usize) -> Option<u64> {
        let (leaf, row, _) = self.find(rank);
        Some(leaf[row]).filter(|&deadline| deadline != NEVER)
    }

    pub(super) fn is_due(&self, rank: usize) -> bool {
        self.get(rank).is_some_and(|deadline| deadline <= self.now)
    }

    /// How many of the members before `rank` are not due.
    pub(super) fn live_before(&self, rank: usize) -> usize {
        let (leaf, row, due) = self.find(rank);
        rank - due - leaf[..row].iter().filter(|&&deadline| deadline <= self.now).count()
    }

    /// The rank of the member that is not due and has `index` such members before it.
    pub(super) fn rank_of_live(&self, mut index: usize) -> usize {
        let (leaf, before) = self.descend(|child| {
            let is_before = child.live() <= index;
            if is_before {
                index -= child.live();
            }
            is_before
        });
        let mut live = (0..leaf.len()).filter(|&row| leaf[row] > self.now);
        before + live.nth(index).expect("that many members are live")
    }

    pub(super) fn rank_of_earliest(&self) -> usize {
        let earliest = self.root.totals.earliest;
        let (leaf, before) = self.descend(|child| child.earliest != earliest);
        before + leaf.iter().position(|&it| it == earliest).expect("the totals are right")
    }

    pub(super) fn set(&mut self, rank: usize, deadline: Option<u64>) {
        self.root.set(rank, deadline.unwrap_or(NEVER), self.now);
    }

    pub(super) fn insert(&mut self, rank: usize, deadline: Option<u64>) {
        if let Some(next) = self.root.insert(rank, deadline.unwrap_or(NEVER), self.now) {
            self.root = Node::new(Rows::Branch(vec![self.root.clone(), next]), self.now);
        }
    }

    /// Removes the deadlines at these ranks, which must all exist.
    pub(super) fn remove(&mut self, mut ranks: Range<usize>) {
        while !ranks.is_empty() {
            ranks.end -= self.root.remove_run(ranks.clone(), self.now);
            while let Rows::Branch(children) = &*self.root.rows
                && let [only] = &children[..]
            {
                self.root = only.clone();
            }
        }
    }
}
