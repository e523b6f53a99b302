//! A set of slots.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

pub const SLOTS: u16 = 16384;

/// A bit for each slot. The last word is never zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(u16, u16)>", into = "Vec<(u16, u16)>")]
pub struct Slots(Vec<u64>);

impl Slots {
    pub fn all() -> Self {
        Self(vec![u64::MAX; usize::from(SLOTS / 64)])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn contains(&self, slot: u16) -> bool {
        self.0.get(usize::from(slot / 64)).is_some_and(|word| word >> (slot % 64) & 1 == 1)
    }

    /// Says whether it is new. A number that is no slot is left out.
    pub fn insert(&mut self, slot: u16) -> bool {
        let (index, is_new) = (usize::from(slot / 64), slot < SLOTS && !self.contains(slot));
        if is_new {
            self.0.resize(self.0.len().max(index + 1), 0);
            self.0[index] |= 1 << (slot % 64);
        }
        is_new
    }

    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    /// Removes those of `other`, and returns the ones that it had.
    pub fn take(&mut self, other: &Self) -> Self {
        let common = self.common(other);
        self.0.iter_mut().zip(&common.0).for_each(|(own, common)| *own ^= common);
        self.trim();
        common
    }

    pub fn common(&self, other: &Self) -> Self {
        let mut common = Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect());
        common.trim();
        common
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.take(other);
        rest
    }

    pub fn first(&self) -> Option<u16> {
        self.ranges().next().map(|range| *range.start())
    }

    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u16>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.next(end, 0)?;
            end = self.next(start, u64::MAX).unwrap_or(self.0.len() as u16 * 64);
            Some(start..=end - 1)
        })
    }

    /// The first slot from `from` on whose bit differs from those of `skipped`.
    fn next(&self, from: u16, skipped: u64) -> Option<u16> {
        self.0.iter().zip(0..).skip(usize::from(from / 64)).find_map(|(word, index)| {
            let bits = (word ^ skipped) & u64::MAX << from.saturating_sub(index * 64);
            (bits != 0).then(|| index * 64 + bits.trailing_zeros() as u16)
        })
    }

    fn trim(&mut self) {
        while self.0.pop_if(|word| *word == 0).is_some() {}
    }
}

impl FromIterator<u16> for Slots {
    fn from_iter<I: IntoIterator<Item = u16>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| _ = set.insert(slot));
        set
    }
}

impl From<Vec<(u16, u16)>> for Slots {
    fn from(ranges: Vec<(u16, u16)>) -> Self {
        ranges.into_iter().flat_map(|(first, last)| first..=last).take(SLOTS.into()).collect()
    }
}

impl From<Slots> for Vec<(u16, u16)> {
    fn from(slots: Slots) -> Self {
        slots.ranges().map(RangeInclusive::into_inner).collect()
    }
}

#[test]
fn it_agrees_with_a_plain_set() {
    use std::collections::BTreeSet;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = || -> BTreeSet<u16> {
        let runs: Vec<_> = (0..rng.u8(..6)).map(|_| (rng.u16(..SLOTS), rng.u16(..5000))).collect();
        runs.into_iter().flat_map(|(start, len)| start..(start + len).min(SLOTS)).collect()
    };
    for _ in 0..40 {
        let (a, b) = (random(), random());
        let [mut rest, other] = [&a, &b].map(|set| Slots::from_iter(set.iter().copied()));
        let mut both = rest.clone();
        both.add(&other);
        for (slots, model) in [(rest.take(&other), &a & &b), (rest, &a - &b), (both, &a | &b)] {
            assert!(slots.ranges().flatten().eq(model.iter().copied()));
            assert_eq!((slots.len(), slots.is_empty()), (model.len(), model.is_empty()));
            assert_eq!(Slots::from(Vec::from(slots.clone())), slots);
        }
    }
}
