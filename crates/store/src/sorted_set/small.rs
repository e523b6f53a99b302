//! A small sorted set: members and scores in one buffer, in order.

use std::iter;
use std::ops::Bound::{self, Unbounded};
use std::ops::{Range, RangeBounds};

use smallvec::SmallVec;

use crate::packed::{Packed, Strings};

/// The strings go member, score, member, score. A score is its big-endian bytes without the
/// trailing zeros, so a small integer takes two or three.
#[derive(Clone, Default)]
pub(super) struct Small(pub(super) Packed);

#[inline]
fn decode(score: &[u8]) -> f64 {
    let bytes = score.iter().zip((0..64).step_by(8).rev());
    f64::from_bits(bytes.fold(0, |bits, (&byte, shift)| bits | u64::from(byte) << shift))
}

#[inline]
fn read<'a>(strings: &mut Strings<'a>) -> Option<(&'a [u8], f64)> {
    Some((strings.next()?, decode(strings.next()?)))
}

impl Small {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len() / 2
    }

    /// The member's offset and score.
    #[inline]
    pub(super) fn find(&self, member: &[u8]) -> Option<(usize, f64)> {
        let offset = self.0.find(member, 2)?;
        Some((offset, read(&mut self.0.iter_from(offset))?.1))
    }

    pub(super) fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let (offset, score) = self.find(member)?;
        let mut strings = self.0.iter();
        let before = iter::from_fn(|| (strings.offset() < offset).then(|| strings.nth(1)));
        Some((before.count(), score))
    }

    /// The rank and the offset of the first member that is not `is_before`.
    #[inline]
    pub(super) fn partition(&self, is_before: impl Fn(&[u8], f64) -> bool) -> (usize, usize) {
        let (mut strings, mut rank, mut offset) = (self.0.iter(), 0, 0);
        while read(&mut strings).is_some_and(|(member, score)| is_before(member, score)) {
            (rank, offset) = (rank + 1, strings.offset());
        }
        (rank, offset)
    }

    /// Walks from one end to the first member that reaches the range, and on until one passes it.
    /// That is how Redis walks, so the two agree even when the names are out of order.
    pub(super) fn ranks_by_member(
        &self,
        min: Bound<&[u8]>,
        max: Bound<&[u8]>,
        reversed: bool,
    ) -> Range<usize> {
        let names: SmallVec<[_; 128]> = self.0.iter().step_by(2).collect();
        let above_min = |name: &&[u8]| RangeBounds::<[u8]>::contains(&(min, Unbounded), *name);
        let below_max = |name: &&[u8]| RangeBounds::<[u8]>::contains(&(Unbounded, max), *name);
        if !names.last().is_some_and(above_min) || !names.first().is_some_and(below_max) {
            return 0..0;
        }
        if reversed {
            let end = names.iter().rposition(below_max).map_or(0, |last| last + 1);
            end - names[..end].iter().rev().copied().take_while(above_min).count()..end
        } else {
            let start = names.iter().position(above_min).unwrap_or(names.len());
            start..start + names[start..].iter().copied().take_while(below_max).count()
        }
    }

    /// The members at these ranks, which must all exist.
    pub(super) fn run(&self, ranks: Range<usize>) -> Run<'_> {
        let front = self.0.iter_from(self.0.skip(0, 2 * ranks.start));
        Run { packed: &self.0, front, len: ranks.len(), offsets: SmallVec::new() }
    }

    /// Adds a member that is not there yet.
    pub(super) fn add(&mut self, member: &[u8], score: f64) {
        let (_, offset) = self.partition(|other, its_score| (its_score, other) < (score, member));
        self.write(offset, 0, member, score);
    }

    /// Gives a new score to the member at `offset`.
    pub(super) fn update(&mut self, offset: usize, member: &[u8], score: f64) {
        let (_, target) = self.partition(|other, its_score| (its_score, other) < (score, member));
        let end = self.0.skip(offset, 2);
        if (offset..=end).contains(&target) {
            self.write(offset, 2, member, score);
        } else {
            self.remove_at(offset);
            self.write(
                if target < offset { target } else { target - (end - offset) },
                0,
                member,
                score,
            );
        }
    }

    fn write(&mut self, offset: usize, replaced: usize, member: &[u8], score: f64) {
        // As in Redis, the small form does not keep the sign of a zero.
        let score = score + 0.0;
        let significant = size_of::<f64>() - score.to_bits().trailing_zeros() as usize / 8;
        self.0.splice(offset, replaced, &[member, &score.to_be_bytes()[..significant]]);
    }

    pub(super) fn remove_at(&mut self, offset: usize) {
        self.0.remove(offset, 2);
    }

    pub(super) fn remove_ranks(&mut self, ranks: Range<usize>) {
        self.0.remove(self.0.skip(0, 2 * ranks.start), 2 * ranks.len());
    }
}

#[derive(Clone)]
pub(super) struct Run<'a> {
    packed: &'a Packed,
    front: Strings<'a>,
    len: usize,
    /// The buffer reads only forward, so the first step from the back notes where each member is.
    offsets: SmallVec<[u32; 32]>,
}

impl<'a> Iterator for Run<'a> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.len = self.len.checked_sub(1)?;
        read(&mut self.front)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl DoubleEndedIterator for Run<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.offsets.is_empty() {
            let mut strings = self.front.clone();
            self.offsets.extend((0..self.len).map(|_| {
                let offset = strings.offset();
                strings.nth(1);
                offset as u32
            }));
        }
        self.len = self.len.checked_sub(1)?;
        read(&mut self.packed.iter_from(self.offsets.pop()? as usize))
    }
}

impl ExactSizeIterator for Run<'_> {}
