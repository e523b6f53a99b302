//! The sorted set type. Every kind of range is first turned into ranks, then read or removed.

mod deadlines;
mod members;
mod small;
#[cfg(test)]
mod tests;
mod timed;

use std::ops::{Bound, Range};

use members::Members;
use timed::Timed;

use crate::either::Either::{Left, Right};
use crate::large::Large;
use crate::limits::Limits;
use crate::memory::footprint::Block;
use crate::memory::prefetch::prefetch;
use crate::table::Cursor;

/// Members in order of score, and then of their bytes. The first has rank 0, and hidden members
/// have none.
///
/// No score is NaN, and -0.0 is equal to 0.0.
pub struct SortedSet(Form);

enum Form {
    Plain(Members),
    /// Some member has a deadline.
    Timed(Box<Timed>),
}

impl Default for SortedSet {
    fn default() -> Self {
        Self(Form::Plain(Members::default()))
    }
}

impl SortedSet {
    /// A set of these members, which are distinct. It starts in the form that it will end in.
    pub fn from_members<'a>(
        members: impl Iterator<Item = (&'a [u8], f64)> + Clone,
        limits: Limits,
    ) -> Self {
        Self(Form::Plain(Members::from_members(members, limits)))
    }

    /// All its members, the hidden ones too.
    #[inline(always)]
    fn stored(&self) -> &Members {
        match &self.0 {
            Form::Plain(members) => members,
            Form::Timed(timed) => &timed.members,
        }
    }

    #[inline(always)]
    fn hiding(&self) -> Option<&Timed> {
        match &self.0 {
            Form::Timed(timed) if timed.is_hiding => Some(timed),
            _ => None,
        }
    }

    /// How many members it holds, the hidden ones too.
    #[inline]
    pub fn stored_len(&self) -> usize {
        self.stored().len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.stored_len() - self.hiding().map_or(0, |timed| timed.deadlines.due())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Plain(members) => members.heap_bytes(),
            Form::Timed(timed) => timed.heap_bytes(),
        }
    }

    /// The earliest deadline of any member.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        if let Form::Timed(timed) = &self.0 { timed.deadlines.earliest() } else { None }
    }

    /// Whether it has left the small form, in which most steps take linear time.
    #[inline]
    pub fn is_large(&self) -> bool {
        self.large().is_some()
    }

    pub fn encoding(&self) -> &'static str {
        self.stored().encoding()
    }

    /// The first step of a prefetch. It reads nothing outside `self`.
    #[inline]
    pub fn prefetch(&self) {
        match &self.0 {
            Form::Plain(members) => members.prefetch(),
            Form::Timed(timed) => prefetch(&raw const **timed),
        }
    }

    #[inline]
    pub fn large(&self) -> Option<&Large> {
        self.stored().large()
    }

    /// An independent copy. A large one shares each block until either set writes to it.
    pub fn share(&mut self) -> Self {
        Self(match &mut self.0 {
            Form::Plain(members) => Form::Plain(members.share()),
            Form::Timed(timed) => Form::Timed(timed.share()),
        })
    }

    pub(crate) fn block(&self) -> Option<Block> {
        self.stored().block()
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match self.hiding() {
            None => self.stored().score(member),
            Some(timed) => timed.visible_rank(member).map(|(_, score)| score),
        }
    }

    /// The member's rank and score.
    #[inline]
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match self.hiding() {
            None => self.stored().rank(member),
            Some(timed) => timed.visible_rank(member),
        }
    }

    #[inline]
    fn visible_ranks(&self, stored: Range<usize>) -> Range<usize> {
        let Some(Timed { deadlines, .. }) = self.hiding() else { return stored };
        deadlines.live_before(stored.start)..deadlines.live_before(stored.end)
    }

    /// The ranks of the members whose scores lie between two bounds.
    #[inline]
    pub fn ranks_by_score(&self, min: Bound<f64>, max: Bound<f64>) -> Range<usize> {
        self.visible_ranks(self.stored().ranks_by_score(min, max))
    }

    /// The ranks of the members whose bytes lie between two bounds. Unless all scores are equal,
    /// the range is valid but means little, and depends on whether the search is `reversed`.
    pub fn ranks_by_member(
        &self,
        min: Bound<&[u8]>,
        max: Bound<&[u8]>,
        reversed: bool,
    ) -> Range<usize> {
        self.visible_ranks(self.stored().ranks_by_member(min, max, reversed))
    }

    /// The members at those of `ranks` that exist. To skip members, narrow the ranks: that is free.
    #[inline]
    pub fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        match self.hiding() {
            None => Left(self.stored().range(ranks)),
            Some(timed) => {
                Right((ranks.start..ranks.end.min(self.len())).map(|rank| timed.visible_at(rank)))
            }
        }
    }

    #[inline]
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    /// Visits a few members, or all of a small set, and returns where to go on.
    pub fn scan<'a>(&'a self, cursor: Cursor, mut visit: impl FnMut((&'a [u8], f64))) -> Cursor {
        let hiding = self.hiding();
        self.stored().scan(cursor, |member| {
            if hiding.is_none_or(|timed| timed.visible_rank(member.0).is_some()) {
                visit(member);
            }
        })
    }

    /// Any member, each as likely as the next. It takes linear time in a small set.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<(&[u8], f64)> {
        match self.hiding() {
            None => self.stored().random(rng),
            Some(timed) => rng.choice(0..self.len()).map(|rank| timed.visible_at(rank)),
        }
    }

    /// Adds a member or changes its score, and returns the score that it had. Its deadline stays.
    ///
    /// # Panics
    /// If `score` is NaN.
    pub fn insert(&mut self, member: &[u8], score: f64, limits: Limits) -> Option<f64> {
        self.update(member, limits, |_| Some(score))
    }

    /// As [`Self::insert`], with the score that `decide` makes of the present one. If it makes
    /// none, nothing changes.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        limits: Limits,
        mut decide: impl FnMut(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        match &mut self.0 {
            Form::Plain(members) => members.update(member, limits, decide),
            Form::Timed(timed) => timed.update(member, limits, &mut decide),
        }
    }

    /// Returns whether the member existed.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Plain(members) => members.remove(member),
            Form::Timed(timed) => {
                let rank = timed.members.rank(member);
                rank.map(|(rank, _)| self.remove_range(rank..rank + 1)).is_some()
            }
        }
    }

    /// Removes the members at those of `ranks` that exist, and returns how many they were.
    pub fn remove_range(&mut self, ranks: Range<usize>) -> usize {
        match &mut self.0 {
            Form::Plain(members) => members.remove_range(ranks),
            Form::Timed(timed) => {
                let removed = timed.remove_range(ranks);
                self.become_plain_if_untimed();
                removed
            }
        }
    }

    fn pop_at(&mut self, rank: usize) -> Option<(Vec<u8>, f64)> {
        let popped =
            self.range(rank..rank + 1).next().map(|(member, score)| (member.to_vec(), score));
        self.remove_range(rank..rank + 1);
        popped
    }
}
