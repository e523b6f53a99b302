//! A sorted set's members and scores, in the small form or the large one.

use std::ops::{Bound, Range};

use super::small::Small;
use crate::either::Either::{Left, Right};
use crate::key::Key;
use crate::large::{Large, MemberRef};
use crate::limits::Limits;
use crate::table::Cursor;

#[derive(Default)]
pub(super) struct Members(Form);

enum Form {
    Small(Small),
    Large(Box<Large>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Small(Small::default())
    }
}

#[inline]
fn scored(member: MemberRef<'_>) -> (&[u8], f64) {
    (member.name(), member.score().expect("a sorted set's member has a score"))
}

impl Members {
    #[inline]
    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Form::Small(small) => small.len(),
            Form::Large(large) => large.order().len(),
        }
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Small(Small(packed)) => packed.heap_bytes(),
            Form::Large(large) => large.heap_bytes(),
        }
    }

    pub(super) fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Small(_) => "listpack",
            Form::Large(_) => "skiplist",
        }
    }

    /// The first step of a prefetch. It reads nothing outside `self`.
    #[inline]
    pub(super) fn prefetch(&self) {
        match &self.0 {
            Form::Small(Small(packed)) => packed.prefetch(),
            Form::Large(large) => large.prefetch(),
        }
    }

    #[inline]
    pub(super) fn large(&self) -> Option<&Large> {
        if let Form::Large(large) = &self.0 { Some(large) } else { None }
    }

    /// An independent copy. A large one shares each block until either set writes to it.
    pub(super) fn share(&mut self) -> Self {
        Self(match &mut self.0 {
            Form::Small(small) => Form::Small(small.clone()),
            Form::Large(large) => Form::Large(large.share()),
        })
    }

    pub(super) fn block(&self) -> Option<crate::memory::footprint::Block> {
        match &self.0 {
            Form::Small(Small(packed)) => packed.0.block(),
            Form::Large(_) => None,
        }
    }

    #[inline]
    pub(super) fn score(&self, member: &[u8]) -> Option<f64> {
        match &self.0 {
            Form::Small(small) => small.find(member).map(|(_, score)| score),
            Form::Large(large) => large.get(member)?.score(),
        }
    }

    /// The member's rank and score.
    pub(super) fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Form::Small(small) => small.rank(member),
            Form::Large(large) => large.order().rank(large.get(member)?),
        }
    }

    /// The ranks of the members whose scores lie between two bounds.
    pub(super) fn ranks_by_score(&self, min: Bound<f64>, max: Bound<f64>) -> Range<usize> {
        self.ranks_between(min, max, |bound, or_equal| {
            let is_before = |score| (score < bound) | (or_equal & (score == bound));
            match &self.0 {
                Form::Small(small) => small.partition(|_, score| is_before(score)).0,
                Form::Large(large) => large.order().partition_by_score(is_before),
            }
        })
    }

    /// The ranks of the members whose bytes lie between two bounds. Unless all scores are equal,
    /// the range is valid but means little, and depends on whether the search is `reversed`.
    pub(super) fn ranks_by_member(
        &self,
        min: Bound<&[u8]>,
        max: Bound<&[u8]>,
        reversed: bool,
    ) -> Range<usize> {
        match &self.0 {
            Form::Small(small) => small.ranks_by_member(min, max, reversed),
            Form::Large(large) => self.ranks_between(min, max, |bound, or_equal| {
                let is_before =
                    |member: &[u8]| if or_equal { member <= bound } else { member < bound };
                large.order().partition_by_name(is_before)
            }),
        }
    }

    /// `count_below` counts the members below a bound, and also those equal to it if asked to.
    fn ranks_between<T>(
        &self,
        min: Bound<T>,
        max: Bound<T>,
        count_below: impl Fn(T, bool) -> usize,
    ) -> Range<usize> {
        let start = match min {
            Bound::Included(min) => count_below(min, false),
            Bound::Excluded(min) => count_below(min, true),
            Bound::Unbounded => 0,
        };
        let end = match max {
            Bound::Included(max) => count_below(max, true),
            Bound::Excluded(max) => count_below(max, false),
            Bound::Unbounded => self.len(),
        };
        start..end.max(start)
    }

    fn existing(&self, ranks: Range<usize>) -> Range<usize> {
        let end = ranks.end.min(self.len());
        ranks.start.min(end)..end
    }

    /// The members at those of `ranks` that exist. To skip members, narrow the ranks: that is free.
    #[inline]
    pub(super) fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        let ranks = self.existing(ranks);
        match &self.0 {
            Form::Small(small) => Left(small.run(ranks)),
            Form::Large(large) => {
                Right(large.order().run(ranks).map(|(m, score)| (m.name(), score)))
            }
        }
    }

    #[inline]
    pub(super) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    /// Visits a few members, or all of a small set, and returns where to go on.
    pub(super) fn scan<'a>(
        &'a self,
        cursor: Cursor,
        mut visit: impl FnMut((&'a [u8], f64)),
    ) -> Cursor {
        if let Form::Large(large) = &self.0 {
            return large.scan(cursor, |member| visit(scored(member)));
        }
        self.iter().for_each(visit);
        Cursor::default()
    }

    /// Any member, each as likely as the next. It takes linear time in a small set.
    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<(&[u8], f64)> {
        match &self.0 {
            Form::Small(small) => small.run(rng.choice(0..small.len())?..small.len()).next(),
            Form::Large(large) => large.random(rng).map(scored),
        }
    }

    /// See [`super::SortedSet::update`].
    #[inline]
    pub(super) fn update(
        &mut self,
        member: &[u8],
        limits: Limits,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        let new_score = |old| {
            let new = decide(old).filter(|&new| Some(new) != old);
            new.inspect(|new| assert!(!new.is_nan(), "a score is never NaN"))
        };
        match &mut self.0 {
            Form::Small(small) => {
                if let Some((offset, old)) = small.find(member) {
                    if let Some(score) = new_score(Some(old)) {
                        small.update(offset, member, score);
                    }
                    return Some(old);
                }
                let score = new_score(None)?;
                if limits.allow(small.len() + 1, member.len(), small.0.end() + member.len()) {
                    small.add(member, score);
                } else {
                    self.enlarge_with(Some((member, score)));
                }
            }
            Form::Large(large) => {
                let key = Key::new(member);
                if let Some((place, found)) = large.find(key) {
                    let old = found.score();
                    if let Some(score) = new_score(old) {
                        large.update(place, None, Some(score));
                    }
                    return old;
                }
                large.add(key, b"", Some(new_score(None)?));
            }
        }
        None
    }

    /// A set of these members, which are distinct. It starts in the form that it will end in.
    pub(super) fn from_members<'a>(
        members: impl Iterator<Item = (&'a [u8], f64)> + Clone,
        limits: Limits,
    ) -> Self {
        let mut set = Self::default();
        let fits =
            |(rank, (member, _)): (usize, (&[u8], f64))| limits.allow(rank + 1, member.len(), 0);
        if !members.clone().enumerate().all(fits) {
            set.enlarge_with(None);
        }
        members.for_each(|(member, score)| _ = set.update(member, limits, |_| Some(score)));
        set
    }

    #[cold]
    fn enlarge_with(&mut self, new: Option<(&[u8], f64)>) {
        let mut large = Box::<Large>::default();
        for (member, score) in self.iter().chain(new) {
            large.add(Key::new(member), b"", Some(score));
        }
        self.0 = Form::Large(large);
    }

    /// Returns whether the member existed.
    pub(super) fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Small(small) => small.find(member).map(|(at, _)| small.remove_at(at)).is_some(),
            Form::Large(large) => large.remove(member),
        }
    }

    /// Removes the members at those of `ranks` that exist, and returns how many they were.
    pub(super) fn remove_range(&mut self, ranks: Range<usize>) -> usize {
        let ranks = self.existing(ranks);
        match &mut self.0 {
            Form::Small(small) => small.remove_ranks(ranks.clone()),
            Form::Large(large) => large.remove_ranks(ranks.clone()),
        }
        ranks.len()
    }
}
