use std::ops::{Bound, Range, RangeBounds};
use std::thread;

use fastrand::Rng;

use super::SortedSet;
use crate::{Cursor, Limits};

const LIMITS: Limits = Limits { entries: 128, value: 64 };

/// A set, and a sorted vector that it must agree with.
#[derive(Default)]
struct Pair {
    set: SortedSet,
    model: Vec<(f64, Vec<u8>)>,
}

/// How many different members and scores a test draws from.
#[derive(Clone, Copy)]
struct Spread {
    members: u32,
    scores: u32,
}

impl Spread {
    fn member(self, rng: &mut Rng) -> Vec<u8> {
        let number = rng.u32(..self.members);
        number.to_string().repeat(usize::from(number > 0)).into_bytes()
    }

    fn score(self, rng: &mut Rng) -> f64 {
        match rng.u32(..self.scores) {
            0 => rng.choice([0.0, -0.0]).unwrap(),
            1 => f64::INFINITY,
            2 => f64::NEG_INFINITY,
            3 => f64::from_bits(1),
            other => f64::from(other) / 3.0 - 5.0,
        }
    }
}

fn bound<T>(value: T, rng: &mut Rng) -> Bound<T> {
    match rng.u8(..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(value),
        _ => Bound::Excluded(value),
    }
}

impl Pair {
    fn share(&mut self) -> Self {
        Self { set: self.set.share(), model: self.model.clone() }
    }

    fn expected(&self, ranks: Range<usize>) -> impl DoubleEndedIterator<Item = (&[u8], f64)> {
        let existing = self.model.iter().take(ranks.end).skip(ranks.start);
        existing.map(|(score, member)| (&member[..], *score))
    }

    fn remove_from_model(&mut self, member: &[u8], score: f64) -> usize {
        let rank = self.model.partition_point(|(s, m)| (*s, &m[..]) < (score, member));
        assert_eq!(self.model.remove(rank), (score, member.to_vec()));
        rank
    }

    fn change(&mut self, rng: &mut Rng, spread: Spread) {
        let (member, score) = (spread.member(rng), spread.score(rng));
        let old = self.set.score(&member);
        let rank = old.map(|old| self.remove_from_model(&member, old));
        assert_eq!(self.set.rank(&member), rank.zip(old));
        if rng.u8(..6) == 0 {
            assert_eq!(self.set.remove(&member), old.is_some());
        } else {
            assert_eq!(self.set.insert(&member, score, LIMITS), old);
            let item = (score, member);
            self.model.insert(self.model.partition_point(|other| *other < item), item);
        }
        let swap = |(member, score)| (score, member);
        match rng.u8(..30) {
            0 if !self.model.is_empty() => {
                assert_eq!(self.set.pop_at(0).map(swap), Some(self.model.remove(0)));
            }
            1 => assert_eq!(
                self.set.pop_at(self.model.len().saturating_sub(1)).map(swap),
                self.model.pop()
            ),
            _ => {}
        }
        assert_eq!(self.set.len(), self.model.len());
    }

    fn remove_some_range(&mut self, rng: &mut Rng, longest: usize) {
        let start = rng.usize(..=self.model.len());
        let end = start + rng.usize(..=longest);
        let removed = self.model.drain(start..end.min(self.model.len())).count();
        assert_eq!(self.set.remove_range(start..end), removed);
    }

    fn assert_same(&self) {
        assert!(self.set.iter().eq(self.expected(0..usize::MAX)));
        let mut scanned = Vec::new();
        let mut cursor = self.set.scan(Cursor::default(), |item| scanned.push(item));
        while !cursor.is_done() {
            cursor = self.set.scan(cursor, |item| scanned.push(item));
        }
        assert_eq!(scanned.len(), self.model.len());
        assert!(scanned.iter().all(|&(member, score)| self.set.score(member) == Some(score)));
        if let Some(large) = self.set.large() {
            large.audit();
        }
    }

    fn assert_same_ranges(&self, rng: &mut Rng, spread: Spread) {
        let start = rng.usize(..self.model.len() + 2);
        let ranks = start..(start + rng.usize(..300)).saturating_sub(2);
        let (mut actual, mut expected) = (self.set.range(ranks.clone()), self.expected(ranks));
        while actual.len() > 0 {
            if rng.bool() {
                assert_eq!(actual.next(), expected.next());
            } else {
                assert_eq!(actual.next_back(), expected.next_back());
            }
        }
        assert_eq!((actual.next(), actual.next_back(), expected.next()), (None, None, None));

        let all = || self.expected(0..usize::MAX);
        let scores = (bound(spread.score(rng), rng), bound(spread.score(rng), rng));
        let ranks = self.set.ranks_by_score(scores.0, scores.1);
        assert!(self.expected(ranks).eq(all().filter(|(_, score)| scores.contains(score))));
        if spread.scores == 1 {
            let (min, max) = (spread.member(rng), spread.member(rng));
            let members = (bound(&min[..], rng), bound(&max[..], rng));
            let ranks = self.set.ranks_by_member(members.0, members.1, rng.bool());
            assert!(self.expected(ranks).eq(
                all().filter(|(member, _)| RangeBounds::<&[u8]>::contains::<&[u8]>(
                    &members, member
                ))
            ));
        }
    }
}

#[test]
fn behaves_like_a_sorted_vector_and_so_do_its_copies() {
    for (members, scores) in [(8, 6), (60, 1), (100, 40), (400, 9), (9000, 1), (9000, 2000)] {
        let (mut rng, spread) = (Rng::with_seed(u64::from(scores)), Spread { members, scores });
        let mut pair = Pair::default();
        for _ in 0..10 {
            let mut copy = pair.share();
            (0..40 + members / 10).for_each(|_| pair.change(&mut rng, spread));
            pair.remove_some_range(&mut rng, 2 + members as usize / 60);
            (0..10).for_each(|_| copy.change(&mut rng, spread));
            copy.assert_same();
            pair.assert_same();
            (0..4).for_each(|_| pair.assert_same_ranges(&mut rng, spread));
            assert_eq!(pair.set.random(&mut rng).is_some(), !pair.model.is_empty());
        }
        assert_eq!(pair.set.encoding(), if members <= 128 { "listpack" } else { "skiplist" });

        let copy = pair.share();
        while !pair.model.is_empty() {
            pair.remove_some_range(&mut rng, 1 + pair.model.len() / 2);
            pair.assert_same();
        }
        assert!(pair.set.heap_bytes() <= 80 && pair.set.pop_at(0).is_none());
        copy.assert_same();
    }
}

#[test]
fn a_copy_is_read_and_dropped_on_another_thread() {
    let (mut rng, spread) = (Rng::with_seed(1), Spread { members: 1000, scores: 100 });
    let mut pair = Pair::default();
    for _ in 0..5 {
        let copy = pair.share();
        let reader = thread::spawn(move || copy.assert_same());
        (0..1000).for_each(|_| pair.change(&mut rng, spread));
        reader.join().unwrap();
    }
    pair.assert_same();
}

#[test]
fn a_15_byte_member_takes_under_62_bytes_in_any_order() {
    assert_eq!((size_of::<SortedSet>(), SortedSet::default().heap_bytes()), (16, 0));
    let mut rng = Rng::with_seed(1);
    for direction in [Some(1.0), Some(-1.0), None] {
        let mut set = SortedSet::default();
        for n in 0..20_000 {
            let score = direction.map_or_else(|| rng.f64(), |sign| sign * f64::from(n));
            set.insert(format!("member:{n:08}").as_bytes(), score, LIMITS);
        }
        assert!(set.heap_bytes() < set.len() * 62, "{direction:?}: {}", set.heap_bytes());
    }
}
