use fastrand::Rng;

use super::{Field, Form, Hash};
use crate::{Content, Cursor, Limits, MAX_MEMBER_DEADLINE, Removed, TimedMembers};

const LIMITS: Limits = Limits { entries: 128, value: 64 };

/// Names, values and deadlines, in order of arrival.
type Model = Vec<(Vec<u8>, Vec<u8>, Option<u64>)>;

fn assert_same(hash: &Hash, model: &Model) {
    let mut expected: Vec<_> = model
        .iter()
        .map(|(name, value, deadline)| Field { name, value, deadline: *deadline })
        .collect();
    assert!(expected.iter().all(|&field| hash.field(field.name) == Some(field)));
    let (mut listed, mut scanned) = (hash.iter().collect::<Vec<_>>(), Vec::new());
    let mut cursor = hash.scan(Cursor::default(), |field| scanned.push(field));
    while !cursor.is_done() {
        cursor = hash.scan(cursor, |field| scanned.push(field));
    }
    if let Form::Large(large) = &hash.0 {
        large.members.audit();
        for fields in [&mut expected, &mut listed, &mut scanned] {
            fields.sort_by_key(|field| field.name);
        }
    }
    assert_eq!((&listed, &scanned), (&expected, &expected));
}

fn change(hash: &mut Hash, model: &mut Model, rng: &mut Rng, names: usize, limits: Limits) {
    let number = rng.usize(..names);
    let name = number.to_string().repeat([1, 0, 2, 40][number % 61 % 4]).into_bytes();
    let index = model.iter().position(|(other, ..)| *other == name);
    match rng.u8(..10) {
        choice @ 0..5 => {
            let value = vec![rng.u8(..); rng.choice([0, 1, 7, 7, 7, 130]).unwrap()];
            let keep = choice < 3;
            let insert = if keep { Hash::insert_keeping_deadline } else { Hash::insert };
            assert_eq!(insert(hash, &name, &value, limits), index.is_none());
            match index {
                Some(index) => model[index] = (name, value, model[index].2.filter(|_| keep)),
                None => model.push((name, value, None)),
            }
        }
        5 => assert_eq!(hash.remove(&name), index.map(|index| model.remove(index)).is_some()),
        6..9 => {
            let deadlines = [None, Some(0), Some(rng.u64(..50)), Some(MAX_MEMBER_DEADLINE)];
            let deadline = rng.choice(deadlines).unwrap();
            assert_eq!(hash.set_deadline(&name, deadline), index.is_some());
            index.inspect(|&index| model[index].2 = deadline);
        }
        _ => {
            let now = rng.u64(..30);
            let mut due: Vec<_> =
                model.iter().filter_map(|it| it.2).filter(|&it| it <= now).collect();
            assert_eq!(hash.count_due(now), due.len());
            let most = rng.usize(..3);
            due.sort_unstable();
            due.truncate(most);
            let taken = hash.take_due(now, most).into_iter().map(|Removed { name, content }| {
                let index = model.iter().position(|(other, ..)| *other == name).unwrap();
                let (_, expected, deadline) = model.remove(index);
                assert_eq!(content, Content::Value(expected));
                deadline.unwrap()
            });
            assert_eq!(taken.collect::<Vec<_>>(), due);
        }
    }
    assert_eq!(hash.len(), model.len());
    assert_eq!(hash.next_deadline(), model.iter().filter_map(|field| field.2).min());
}

#[test]
fn behaves_like_a_list_of_fields_and_so_do_its_copies() {
    for (seed, names, entries) in [(1, 10, 99), (2, 100, 40), (3, 30, 0), (4, 1500, 100)] {
        let (mut rng, limits) = (Rng::with_seed(seed), Limits { entries, value: 200 });
        let (mut hash, mut model) = (Hash::default(), Model::new());
        for _ in 0..20 {
            let (mut copy, mut copied) = (hash.share(), model.clone());
            (0..10 + names / 6)
                .for_each(|_| change(&mut hash, &mut model, &mut rng, names, limits));
            (0..5).for_each(|_| change(&mut copy, &mut copied, &mut rng, names, limits));
            assert_same(&copy, &copied);
            assert_same(&hash, &model);
            assert_eq!(hash.random(&mut rng).is_some(), !model.is_empty());
        }
        assert_eq!(hash.encoding(), if names < entries { "listpackex" } else { "hashtable" });
    }
}

#[test]
fn ten_short_fields_take_160_bytes() {
    let mut hash = Hash::default();
    assert_eq!((size_of::<Hash>(), hash.heap_bytes()), (16, 0));
    for n in 0..10 {
        hash.insert(format!("field{n}").as_bytes(), format!("value-{n}").as_bytes(), LIMITS);
    }
    hash.set_deadline(b"field0", None);
    hash.set_deadline(b"missing", Some(1));
    assert_eq!((hash.heap_bytes(), hash.encoding()), (160, "listpack"));
}

fn object(names: &[String]) -> (Hash, Model) {
    let model: Model =
        names.iter().map(|it| (it.clone().into(), b"value-0".into(), None)).collect();
    let mut hash = Hash::default();
    model.iter().for_each(|(name, value, _)| assert!(hash.insert(name, value, LIMITS)));
    (hash, model)
}

/// Makes objects until one shares its names.
fn shaped_object(names: &[String]) -> (Hash, Model) {
    let tries = 4 * names.len() * usize::from(super::shape::LEAST_REQUESTS);
    (0..tries).map(|_| object(names)).find(|(hash, _)| matches!(hash.0, Form::Shaped(..))).unwrap()
}

#[test]
fn hashes_of_one_shape_hold_only_their_values_and_others_lose_nothing() {
    let (hash, model) = shaped_object(&Vec::from_iter((0..10).map(|n| format!("attr-{n}"))));
    assert_same(&hash, &model);
    assert_eq!((hash.heap_bytes(), hash.encoding()), (96, "listpack"));
    for at in 0..10_000 {
        let (hash, _) = object(&Vec::from_iter((0..10).map(|n| format!("{at:05}{n}"))));
        assert_eq!(hash.heap_bytes(), 160);
    }
}

#[test]
fn a_shaped_hash_behaves_like_any_other_through_every_change() {
    let (names, mut rng) = (["0", "4", "8"].map(String::from), Rng::with_seed(1));
    for round in 0..5000 {
        let (mut hash, mut model) = shaped_object(&names);
        let (copy, copied) = (hash.share(), model.clone());
        let limits = Limits { entries: [3, 99][round % 2], value: 100 };
        for _ in 0..4 {
            change(&mut hash, &mut model, &mut rng, 9, limits);
            assert_same(&hash, &model);
        }
        assert_same(&copy, &copied);
    }
}

#[test]
fn the_small_form_ends_at_each_limit() {
    let encoding = |fields: usize, value_len, limits| {
        let (mut hash, value) = (Hash::default(), vec![7; value_len]);
        (0..fields).for_each(|n| assert!(hash.insert(&n.to_le_bytes(), &value, limits)));
        assert!(!hash.insert(&[0; 8], &value, limits));
        assert_eq!(hash.get(&[0; 8]), Some(&value[..]));
        hash.encoding()
    };
    assert_eq!(encoding(128, 64, LIMITS), "listpack");
    assert_eq!(encoding(129, 1, LIMITS), "hashtable");
    assert_eq!(encoding(1, 65, LIMITS), "hashtable");
    assert_eq!(
        encoding(3, 500_000, Limits { entries: usize::MAX, value: usize::MAX }),
        "hashtable"
    );
}

#[test]
fn a_large_hash_reads_as_if_its_hidden_fields_were_gone() {
    let mut rng = Rng::with_seed(5);
    for untimed_in_100 in [0, 2, 50] {
        let (mut hash, mut model) = (Hash::default(), Model::new());
        for name in (0..600).map(|number: u32| number.to_string().into_bytes()) {
            let deadline = (rng.u8(..100) >= untimed_in_100).then(|| rng.u64(1..=100));
            hash.insert(&name, b"v", LIMITS);
            hash.set_deadline(&name, deadline);
            model.push((name, b"v".to_vec(), deadline));
        }
        for now in [0, 1, 50, 95, 100] {
            hash.hide_due(now);
            let (due, live): (Model, Model) =
                model.iter().cloned().partition(|it| it.2.is_some_and(|deadline| deadline <= now));
            assert_same(&hash, &live);
            assert_eq!((hash.len(), hash.stored_len()), (live.len(), model.len()));
            assert!(due.iter().all(|(name, ..)| hash.field(name).is_none()));
            for _ in 0..20 {
                assert_eq!(
                    hash.random(&mut rng).map(|it| it.is_due(now)),
                    live.first().map(|_| false)
                );
            }
            assert_same(&hash.share(), &model);
            hash.show_all();
            assert_same(&hash, &model);
        }
    }
}
