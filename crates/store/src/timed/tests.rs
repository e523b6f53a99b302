//! Sets and sorted sets against a model, on a clock that the test moves.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};

use fastrand::Rng;

use super::{Content, TimedMembers};
use crate::{Cursor, Limits, Object, Set, SetLimits, SortedSet};

/// Each name's score and deadline. A set's members all score 0.
type Model = BTreeMap<Vec<u8>, (f64, Option<u64>)>;

trait Subject: TimedMembers + Object {
    fn add(&mut self, name: &[u8], score: f64, limits: Limits) -> bool;
    fn content(score: f64) -> Content;
    /// Checks the reads that only this type has.
    fn assert_reads(&self, model: &Model, rng: &mut Rng);
    /// Removes some members in a way that only this type has.
    fn remove_some(&mut self, model: &mut Model, rng: &mut Rng);
}

fn scanned(mut step: impl FnMut(Cursor, &mut Vec<Vec<u8>>) -> Cursor) -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    let mut cursor = step(Cursor::default(), &mut names);
    while !cursor.is_done() {
        cursor = step(cursor, &mut names);
    }
    names.sort();
    names
}

impl Subject for Set {
    fn add(&mut self, name: &[u8], _: f64, packed: Limits) -> bool {
        self.insert(name, SetLimits { integers: packed.entries, packed })
    }

    fn content(_: f64) -> Content {
        Content::None
    }

    fn assert_reads(&self, model: &Model, rng: &mut Rng) {
        let names = scanned(|cursor, names| self.scan(cursor, |it| names.push(it.to_vec())));
        assert!(names.iter().eq(model.keys()));
        assert_eq!(self.iter().count(), model.len());
        let picked = self.random(rng).map(|member| model.contains_key(&*member));
        assert_eq!(picked, (!model.is_empty()).then_some(true));
    }

    fn remove_some(&mut self, model: &mut Model, rng: &mut Rng) {
        let picked = self.random(rng).map(|name| name.to_vec());
        assert!(picked.is_none_or(|name| self.remove(&name) && model.remove(&name).is_some()));
    }
}

fn in_order(model: &Model) -> Vec<(&[u8], f64)> {
    let mut members: Vec<_> = model.iter().map(|(name, it)| (&name[..], it.0)).collect();
    members.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(b.0)));
    members
}

impl Subject for SortedSet {
    fn add(&mut self, name: &[u8], score: f64, limits: Limits) -> bool {
        self.insert(name, score, limits).is_none()
    }

    fn content(score: f64) -> Content {
        Content::Score(score)
    }

    fn assert_reads(&self, model: &Model, rng: &mut Rng) {
        let members = in_order(model);
        assert!(self.iter().eq(members.iter().copied()));
        assert!(self.iter().rev().eq(members.iter().rev().copied()));
        for (rank, &(name, score)) in members.iter().enumerate() {
            assert_eq!((self.rank(name), self.score(name)), (Some((rank, score)), Some(score)));
        }
        let (min, max) = (f64::from(rng.u8(..25)), f64::from(rng.u8(25..55)));
        let below = |bound| members.partition_point(|member| member.1 < bound);
        assert_eq!(self.ranks_by_score(Included(min), Excluded(max)), below(min)..below(max));
        let names = scanned(|cursor, names| self.scan(cursor, |it| names.push(it.0.to_vec())));
        assert!(names.iter().eq(model.keys()));
        let picked = self.random(rng).map(|member| members.contains(&member));
        assert_eq!(picked, (!model.is_empty()).then_some(true));
    }

    fn remove_some(&mut self, model: &mut Model, rng: &mut Rng) {
        let (start, most) = (rng.usize(..=model.len()), rng.choice([1, 1, 1, 1, 3, 40]).unwrap());
        let members = in_order(model).into_iter().skip(start).take(most);
        let names: Vec<_> = members.map(|(name, _)| name.to_vec()).collect();
        assert_eq!(self.remove_range(start..start + most), names.len());
        names.iter().for_each(|name| _ = model.remove(name));
    }
}

struct Trial<T> {
    subject: T,
    model: Model,
    now: u64,
    names: u32,
    limits: Limits,
}

impl<T: Subject> Trial<T> {
    fn change(&mut self, rng: &mut Rng, is_growing: bool) {
        let Self { subject, model, now, .. } = self;
        let name = rng.u32(..self.names).to_string().into_bytes();
        let old = model.get(&name).copied();
        match rng.u8(..if is_growing { 60 } else { 100 }) {
            0..35 => {
                let score = f64::from(rng.u8(..50));
                assert_eq!(subject.add(&name, score, self.limits), old.is_none());
                model.insert(name, (score, old.and_then(|old| old.1)));
            }
            35..58 => {
                let deadline = (rng.u8(..5) > 0).then(|| *now + rng.u64(1..60));
                assert_eq!(subject.set_deadline(&name, deadline), old.is_some());
                model.entry(name).and_modify(|member| member.1 = deadline);
            }
            58 => subject.remove_some(model, rng),
            59..80 => {
                let content = subject.take(&name).map(|removed| removed.content);
                assert_eq!(content, model.remove(&name).map(|old| T::content(old.0)));
            }
            _ => {
                let deadlines = model.values().filter_map(|member| member.1);
                let mut due: Vec<_> = deadlines.filter(|deadline| deadline <= now).collect();
                assert_eq!(subject.count_due(*now), due.len());
                due.sort_unstable();
                due.truncate(rng.usize(1..9));
                let taken = subject.take_due(*now, due.len().max(1)).into_iter().map(|removed| {
                    let (score, deadline) = model.remove(&removed.name).unwrap();
                    assert_eq!(removed.content, T::content(score));
                    deadline.unwrap()
                });
                assert_eq!(taken.collect::<Vec<_>>(), due);
            }
        }
        assert_eq!(subject.next_deadline(), model.values().filter_map(|member| member.1).min());
    }

    fn assert_shows(&self, model: &Model, rng: &mut Rng) {
        assert_eq!(self.subject.len(), model.len());
        for name in self.model.keys() {
            assert_eq!(self.subject.deadline_of(name), model.get(name).map(|member| member.1));
        }
        let mut listed = BTreeMap::new();
        self.subject.for_each_deadline(|name, deadline| _ = listed.insert(name.to_vec(), deadline));
        assert!(listed.iter().eq(model.iter().map(|(name, member)| (name, &member.1))));
        self.subject.assert_reads(model, rng);
    }

    fn assert_hides(&mut self, time: u64, rng: &mut Rng) {
        let bytes = self.subject.heap_bytes();
        let mut live = self.model.clone();
        live.retain(|_, member| member.1.is_none_or(|deadline| deadline > time));
        self.subject.hide_due(time);
        assert_eq!(self.subject.hides_members(), live.len() < self.model.len());
        self.assert_shows(&live, rng);
        assert_eq!(self.subject.length(), self.model.len());
        self.subject.show_all();
        assert_eq!(self.subject.heap_bytes(), bytes);
    }
}

fn behaves_like_its_model<T: Subject>() {
    for (seed, names, entries) in [(1, 6, 128), (2, 90, 40), (3, 40, 0), (4, 900, 128)] {
        let (mut rng, limits) = (Rng::with_seed(seed), Limits { entries, value: 64 });
        let mut trial = Trial { subject: T::default(), model: Model::new(), now: 0, names, limits };
        for round in 0..30 {
            let (subject, model) = (trial.subject.share(), trial.model.clone());
            let mut copy = Trial { subject, model, ..trial };
            (0..10 + names / 3).for_each(|_| trial.change(&mut rng, round % 10 < 7));
            (0..5).for_each(|_| copy.change(&mut rng, false));
            copy.assert_shows(&copy.model, &mut rng);
            trial.now += rng.u64(..15);
            if trial.subject.is_large() {
                // A clock may also be set back.
                for time in [trial.now + 100, trial.now / 2, trial.now] {
                    trial.assert_hides(time, &mut rng);
                }
            }
            trial.assert_shows(&trial.model, &mut rng);
        }
        assert_eq!(trial.subject.is_large(), names as usize > entries);
    }
}

fn is_as_small_as_before_once_its_deadlines_are_gone<T: Subject>() {
    for members in [1, 16, 17, 100, 5000] {
        let mut subject = T::default();
        let limits = Limits { entries: 128, value: 64 };
        (0..members).for_each(|n| _ = subject.add(format!("m{n}").as_bytes(), n.into(), limits));
        let (bytes, last) = (subject.heap_bytes(), format!("m{}", members - 1));
        subject.set_deadline(last.as_bytes(), Some(7));
        assert_eq!(subject.deadline_of(last.as_bytes()), Some(Some(7)));
        assert_eq!(subject.count_due(7), 1);
        subject.set_deadline(last.as_bytes(), None);
        assert!(subject.heap_bytes() <= bytes && size_of::<T>() == 16);
    }
}

#[test]
fn a_set_with_deadlines() {
    behaves_like_its_model::<Set>();
    is_as_small_as_before_once_its_deadlines_are_gone::<Set>();
}

#[test]
fn a_sorted_set_with_deadlines() {
    behaves_like_its_model::<SortedSet>();
    is_as_small_as_before_once_its_deadlines_are_gone::<SortedSet>();
}
