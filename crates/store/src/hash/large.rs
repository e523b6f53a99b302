//! A large hash, which can hide its due fields from readers instead of removing them.

use super::Field;
use crate::either::Either::{Left, Right};
use crate::key::Key;
use crate::large::{Large, MemberRef};
use crate::table::Cursor;
use crate::timed::Removed;

/// While fewer than one field in this many is visible, drawing until one is found takes too long.
const SPARSE: usize = 8;

#[derive(Default)]
pub(super) struct LargeHash {
    /// Deadlines are the members' scores: an `f64` holds 48 bits exactly.
    pub(super) members: Large,
    /// How many fields are hidden. They are the first in the order of deadlines.
    pub(super) hidden: usize,
    /// No hidden field has a later deadline than this.
    hidden_through: f64,
}

impl LargeHash {
    pub(super) fn of(members: Large) -> Box<Self> {
        Box::new(Self { members, ..Self::default() })
    }

    /// A copy in which nothing is hidden.
    pub(super) fn share(&mut self) -> Box<Self> {
        Self::of(*self.members.share())
    }

    pub(super) fn count_due(&self, now_ms: u64) -> usize {
        self.members.order().partition_by_score(|deadline| deadline <= now_ms as f64)
    }

    pub(super) fn hide_due(&mut self, now_ms: u64) {
        self.hidden = self.count_due(now_ms);
        self.hidden_through = now_ms as f64;
    }

    /// The members, for a change. The count of hidden ones would not follow that.
    #[inline]
    pub(super) fn members_mut(&mut self) -> &mut Large {
        debug_assert_eq!(self.hidden, 0, "a hash is changed while it hides fields");
        &mut self.members
    }

    #[inline]
    fn visible<'a>(&self, member: MemberRef<'a>) -> Option<Field<'a>> {
        let is_due = |deadline| deadline <= self.hidden_through;
        let is_hidden = self.hidden > 0 && member.score().is_some_and(is_due);
        (!is_hidden).then(|| Field::of(member))
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.members.len() - self.hidden
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.len() * SPARSE < self.members.len()
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.visible(self.members.get(name)?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        if self.hidden == 0 {
            return Left(self.members.iter().map(Field::of));
        }
        // Only the fields without a deadline have to be searched for.
        let order = self.members.order();
        let timed = order.run(self.hidden..order.len()).map(|(member, _)| member);
        Right(timed.chain(self.members.unscored()).map(Field::of))
    }

    pub(super) fn scan<'a>(&'a self, cursor: Cursor, mut visit: impl FnMut(Field<'a>)) -> Cursor {
        self.members.scan(cursor, |member| self.visible(member).into_iter().for_each(&mut visit))
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        if self.is_sparse() {
            return self.visible_at(rng.usize(..self.len().max(1)));
        }
        std::iter::from_fn(|| self.members.random(rng)).find_map(|member| self.visible(member))
    }

    /// The visible fields that have a deadline come first.
    fn visible_at(&self, index: usize) -> Option<Field<'_>> {
        let (order, rank) = (self.members.order(), self.hidden + index);
        let member = match rank.checked_sub(order.len()) {
            None => order.run(rank..rank + 1).next()?.0,
            Some(index) => self.members.unscored().nth(index)?,
        };
        Some(Field::of(member))
    }

    /// Returns whether the field is new.
    pub(super) fn set(&mut self, name: &[u8], value: &[u8], keep_deadline: bool) -> bool {
        let (members, key) = (self.members_mut(), Key::new(name));
        let Some((place, old)) = members.find(key) else {
            members.add(key, value, None);
            return true;
        };
        members.update(place, Some(value), old.score().filter(|_| keep_deadline));
        false
    }

    /// Removes up to `most` due fields, earliest first.
    pub(super) fn take_due(&mut self, now_ms: u64, most: usize) -> Vec<Removed> {
        let ranks = 0..self.count_due(now_ms).min(most);
        let members = self.members_mut();
        let due = members.order().run(ranks.clone());
        let due = due.map(|(member, _)| Field::of(member).to_removed()).collect();
        members.remove_ranks(ranks);
        due
    }
}
