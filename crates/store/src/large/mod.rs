//! The large form of hashes, sets and sorted sets: a table of members, and a tree that keeps in
//! order those that have a score. The scores of a hash and of a set are their deadlines.

mod member;
mod tree;

use std::ops::Range;

use member::Member;
pub(crate) use member::MemberRef;
use tree::Tree;

use crate::key::{Key, KeyHash};
use crate::memory::footprint::allocated;
use crate::memory::prefetch::prefetch;
use crate::table::{Cursor, Item, Place, Table};

#[derive(Default)]
pub struct Large {
    table: Table<Member>,
    member_bytes: usize,
    order: Tree,
}

impl Large {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    /// Includes the box that holds `self`.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        let blocks = self.table.heap_bytes() + self.order.heap_bytes();
        allocated(size_of::<Self>()) + blocks + self.member_bytes
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        let start = std::ptr::from_ref(self);
        prefetch(start);
        prefetch(start.wrapping_add(1).wrapping_byte_sub(1));
    }

    /// The second step of a prefetch, for the member that has this hash.
    #[inline]
    pub fn prefetch_bucket(&self, hash: KeyHash) {
        self.table.bucket_address(hash).prefetch();
    }

    /// The third step.
    #[inline]
    pub fn prefetch_member(&self, hash: KeyHash) {
        if let Some(member) = self.table.likely(hash) {
            member.prefetch();
        }
    }

    pub(crate) fn share(&mut self) -> Box<Self> {
        Box::new(Self { table: self.table.share(), order: self.order.clone(), ..*self })
    }

    /// The members that have a score, by score and then by name.
    #[inline]
    pub(crate) fn order(&self) -> &Tree {
        &self.order
    }

    #[inline]
    pub(crate) fn get(&self, name: &[u8]) -> Option<MemberRef<'_>> {
        self.table.get(Key::new(name)).map(Member::get)
    }

    #[inline]
    pub(crate) fn find(&self, key: Key) -> Option<(Place, MemberRef<'_>)> {
        self.table.find(key).map(|place| (place, self.table.at(place).get()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = MemberRef<'_>> + Clone {
        // Members lie all over memory, so a second iterator runs ahead and loads them.
        let mut ahead = self.table.iter();
        ahead.by_ref().take(8).for_each(Member::prefetch);
        self.table.iter().map(move |member| {
            ahead.next().inspect(|later| later.prefetch());
            member.get()
        })
    }

    /// The members without a score. The table tells them apart, so the others are not read.
    pub(crate) fn unscored(&self) -> impl Iterator<Item = MemberRef<'_>> + Clone {
        let members = self.table.iter().map(Member::get);
        members.filter(|member| !member.is_scored()).take(self.len() - self.order.len())
    }

    pub(crate) fn scan<'a>(
        &'a self,
        cursor: Cursor,
        mut visit: impl FnMut(MemberRef<'a>),
    ) -> Cursor {
        self.table.scan(cursor, |member| visit(member.get()))
    }

    pub(crate) fn random(&self, rng: &mut fastrand::Rng) -> Option<MemberRef<'_>> {
        self.table.random(rng).map(Member::get)
    }

    /// Adds a member whose name is not there yet.
    pub(crate) fn add(&mut self, key: Key, value: &[u8], score: Option<f64>) {
        let member = Member::new(key.name, key.hash.tag(), value, score);
        self.member_bytes += member.get().heap_bytes();
        if let Some(score) = score {
            self.order.insert(score, member.link());
        }
        self.table.insert(key.hash, member);
    }

    /// Sets a member's score, and its value if one is given.
    pub(crate) fn update(&mut self, place: Place, value: Option<&[u8]>, score: Option<f64>) {
        score.inspect(|&score| self.order.prefetch_leaf(score));
        let member = self.table.at_mut(place);
        self.member_bytes -= member.get().heap_bytes();
        self.order.remove(member.get());
        member.rewrite(value, score);
        self.member_bytes += member.get().heap_bytes();
        if let Some(score) = score {
            self.order.insert(score, member.link());
        }
    }

    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        let Some(member) = self.table.remove(Key::new(name)) else { return false };
        self.member_bytes -= member.get().heap_bytes();
        self.order.remove(member.get());
        true
    }

    /// Removes the members at these ranks of the order, which must all exist.
    pub(crate) fn remove_ranks(&mut self, ranks: Range<usize>) {
        self.order.remove_ranks(ranks, |member| {
            self.member_bytes -= member.heap_bytes();
            self.table.remove(Key::new(member.name()));
        });
    }

    /// Checks the tree, and counts afresh what [`Self::heap_bytes`] keeps track of.
    #[cfg(test)]
    pub(crate) fn audit(&self) {
        assert_eq!(self.member_bytes, self.iter().map(MemberRef::heap_bytes).sum::<usize>());
        assert_eq!(self.order.len(), self.iter().filter_map(MemberRef::score).count());
        self.order.audit();
    }
}
