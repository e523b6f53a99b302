//! The arithmetic of unions, intersections and differences, over sorted and plain sets.

use ahash::AHashMap;
use engine::prelude::*;
use store::{Entry, Set, SetMember, SortedSet};

use crate::common::collection::probing_is_cheaper;
use crate::common::work::noting_progress;

pub(super) type Combined<'a> = (SetMember<'a>, f64);

/// One input. At most one of the two sets is there, and a plain set's members score 1.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    sorted: Option<&'a SortedSet>,
    plain: Option<&'a Set>,
    pub(super) weight: f64,
}

impl<'a> Source<'a> {
    pub(super) fn of(entry: Option<&'a Entry>) -> Result<Self> {
        match (entry.and_then(Entry::get), entry.and_then(Entry::get)) {
            (None, None) if entry.is_some() => Err(Error::WrongType),
            (sorted, plain) => Ok(Self { sorted, plain, weight: 1.0 }),
        }
    }

    fn len(&self) -> usize {
        self.sorted.map_or(0, SortedSet::len) + self.plain.map_or(0, Set::len)
    }

    fn score(&self, member: &[u8]) -> Option<f64> {
        match self.sorted {
            Some(sorted) => sorted.score(member),
            None => self.plain?.contains(member).then_some(1.0),
        }
    }

    fn members(self) -> impl Iterator<Item = Combined<'a>> {
        let sorted = self.sorted.into_iter().flat_map(SortedSet::iter);
        let plain = self.plain.into_iter().flat_map(Set::iter).map(|member| (member, 1.0));
        sorted.map(|(member, score)| (SetMember::borrowed(member), score)).chain(plain)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights of the sets that have the member.
    Count,
}

impl Aggregate {
    fn weighted(self, source: &Source, score: f64) -> f64 {
        if self == Self::Count { source.weight } else { source.weight * score }
    }

    fn merge(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

pub(super) fn intersection(
    mut sources: Vec<Source<'_>>,
    aggregate: Aggregate,
) -> impl Iterator<Item = Combined<'_>> {
    sources.sort_by_key(Source::len);
    let smallest = sources.remove(0);
    noting_progress(smallest.members()).filter_map(move |(member, score)| {
        let first = zero_if_nan(aggregate.weighted(&smallest, score));
        let total = sources.iter().try_fold(first, |total, source| {
            Some(aggregate.merge(total, aggregate.weighted(source, source.score(&member)?)))
        });
        Some((member, total?))
    })
}

pub(super) fn union(mut sources: Vec<Source<'_>>, aggregate: Aggregate) -> Vec<Combined<'_>> {
    expect_work(sources.iter().map(Source::len).sum());
    // Redis adds in this order, and the last digit of a sum depends on it.
    sources.sort_by_key(Source::len);
    let mut totals = AHashMap::with_capacity(sources.last().map_or(0, Source::len));
    for source in sources {
        source.members().for_each(|(member, score)| {
            let score = zero_if_nan(aggregate.weighted(&source, score));
            totals
                .entry(member)
                .and_modify(|total| *total = aggregate.merge(*total, score))
                .or_insert(score);
        });
    }
    totals.into_iter().collect()
}

pub(super) fn difference(mut others: Vec<Source<'_>>) -> Vec<Combined<'_>> {
    let first = others.remove(0);
    expect_work(first.len().saturating_mul(others.len().max(1)));
    if probing_is_cheaper(first.len(), others.iter().map(Source::len)) {
        let is_kept =
            |(member, _): &Combined| others.iter().all(|other| other.score(member).is_none());
        return first.members().filter(is_kept).collect();
    }
    let mut rest: AHashMap<_, _> = first.members().collect();
    others.into_iter().flat_map(Source::members).for_each(|(member, _)| _ = rest.remove(&member));
    rest.into_iter().collect()
}

/// Puts members in a sorted set's order.
pub(super) fn sort(members: &mut [Combined]) {
    // Adding zero makes -0.0 equal to 0.0.
    members.sort_unstable_by(|(left, left_score), (right, right_score)| {
        (left_score + 0.0).total_cmp(&(right_score + 0.0)).then_with(|| left[..].cmp(right))
    });
}
