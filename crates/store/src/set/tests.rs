use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Form, Set};
use crate::{Cursor, Limits, SetLimits, parse_integer};

const LIMITS: SetLimits = SetLimits { integers: 512, packed: Limits { entries: 128, value: 64 } };

type Model = BTreeSet<Vec<u8>>;

fn set_of(members: impl IntoIterator<Item = impl ToString>, limits: SetLimits) -> Set {
    let mut set = Set::default();
    for member in members {
        set.insert(member.to_string().as_bytes(), limits);
    }
    set
}

fn listed(set: &Set) -> Vec<Vec<u8>> {
    set.iter().map(|member| member.to_vec()).collect()
}

fn assert_same(set: &Set, model: &Model) {
    let mut scanned = Vec::new();
    let mut cursor = set.scan(Cursor::default(), |member| scanned.push(member.to_vec()));
    while !cursor.is_done() {
        cursor = set.scan(cursor, |member| scanned.push(member.to_vec()));
    }
    match &set.0 {
        Form::Integers(_) => assert!(listed(set).is_sorted_by_key(|text| parse_integer(text))),
        Form::Packed(_) | Form::Timed(_) => {}
        Form::Large(large) => large.audit(),
    }
    for mut members in [listed(set), scanned] {
        members.sort();
        assert!(members.iter().eq(model));
    }
}

/// Later rounds bring wider integers, and then text.
fn change(set: &mut Set, model: &mut Model, rng: &mut Rng, span: i64, round: usize) {
    let number = rng.i64(-span..span);
    let member = match rng.usize(..=round / 4) {
        0 => number.to_string(),
        1 => (number.signum() * 0x8000 + number % 3).to_string(),
        2 => (number.signum() * 0x8000_0000 + number % 3).to_string(),
        3 => i64::MAX.wrapping_add(number % 3).to_string(),
        _ => format!("0{number}").repeat(rng.usize(..3)),
    };
    let member = member.into_bytes();
    assert_eq!(set.contains(&member), model.contains(&member));
    match rng.u8(..8) {
        0 => assert_eq!(set.remove(&member), model.remove(&member)),
        1 => match set.random(rng).map(|it| it.to_vec()) {
            Some(picked) => assert!(set.remove(&picked) && model.remove(&picked)),
            None => assert!(model.is_empty()),
        },
        _ => assert_eq!(set.insert(&member, LIMITS), model.insert(member)),
    }
    assert_eq!(set.len(), model.len());
}

#[test]
fn behaves_like_a_set_and_so_do_its_copies() {
    for (span, encoding) in [(5, "listpack"), (200, "hashtable"), (3000, "hashtable")] {
        let mut rng = Rng::with_seed(span as u64);
        let (mut set, mut model) = (Set::default(), Model::new());
        for round in 0..24 {
            let (mut copy, mut copied) = (set.share(), model.clone());
            (0..20 + span / 10).for_each(|_| change(&mut set, &mut model, &mut rng, span, round));
            (0..5).for_each(|_| change(&mut copy, &mut copied, &mut rng, span, round));
            assert_same(&copy, &copied);
            assert_same(&set, &model);
        }
        assert_eq!(set.encoding(), encoding);
    }
}

#[test]
fn changes_form_where_redis_does() {
    let with_text = |count, text: &str| {
        set_of((0..count).map(|n: u32| n.to_string()).chain([text.to_owned()]), LIMITS).encoding()
    };
    assert_eq!(with_text(512, "0"), "intset");
    assert_eq!(with_text(512, "512"), "hashtable");
    assert_eq!(with_text(127, "a"), "listpack");
    assert_eq!(with_text(128, "a"), "hashtable");
    assert_eq!(with_text(0, &"a".repeat(65)), "hashtable");
    assert_eq!(set_of([1], SetLimits { integers: 0, ..LIMITS }).encoding(), "listpack");
    assert_eq!(listed(&set_of(["2", "1", "b", "a", "0"], LIMITS)).concat(), b"12ba0");
}

#[test]
fn picks_every_member_about_as_often() {
    let mut rng = Rng::with_seed(1);
    for (integers, entries) in [(99, 99), (0, 99), (0, 0)] {
        let set = set_of(0..20, SetLimits { integers, packed: Limits { entries, value: 64 } });
        let mut picks = [0; 20];
        for _ in 0..10_000 {
            picks[parse_integer(&set.random(&mut rng).unwrap()).unwrap() as usize] += 1;
        }
        assert!(picks.iter().all(|count| (380..620).contains(count)), "{picks:?}");
    }
}

#[test]
fn a_15_byte_member_takes_16_bytes_and_a_slot() {
    assert_eq!((size_of::<Set>(), Set::default().heap_bytes()), (16, 0));
    let set = set_of((0..20_000).map(|n| format!("member:{n:08}")), LIMITS);
    assert!(set.heap_bytes() <= set.len() * (16 + 12), "{}", set.heap_bytes());
}
