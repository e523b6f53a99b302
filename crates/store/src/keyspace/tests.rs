use std::collections::HashMap;

use fastrand::Rng;

use super::{Compaction, Due, Entry, Shard, Text};
use crate::key::Key;

/// Compaction goes by its pages.
#[cfg(not(feature = "system-allocator"))]
#[global_allocator]
static ALLOCATOR: crate::Allocator = crate::Allocator;

type Model = HashMap<Vec<u8>, (Vec<u8>, Option<u64>)>;

fn contents(entry: &Entry) -> (Vec<u8>, Option<u64>) {
    (entry.text().unwrap().bytes(&mut itoa::Buffer::new()).to_vec(), entry.deadline())
}

fn random_value(rng: &mut Rng) -> Vec<u8> {
    let longest = [0, 20, 60, 600, 20_000][rng.usize(..5)];
    match rng.u8(..4) {
        0 => rng.i64(..).to_string().into_bytes(),
        _ => vec![rng.u8(..); rng.usize(..=longest)],
    }
}

fn random_deadline(rng: &mut Rng, now: u64) -> Option<u64> {
    match rng.u8(..10) {
        0..3 => None,
        3 => Some(rng.u64(1 << 47..1 << 63) >> rng.u8(..16)),
        _ => Some(now + rng.u64(1..400)),
    }
}

fn change(shard: &mut Shard, model: &mut Model, rng: &mut Rng, now: u64) {
    let id = rng.usize(..300);
    let name =
        format!("{id:0width$}", width = if id < 20 { 245 + id } else { id % 20 }).into_bytes();
    let (key, value, deadline) = (Key::new(&name), random_value(rng), random_deadline(rng, now));
    let Some(place) = shard.table().find(key) else {
        let entry = Entry::with_text(Key::new(b"old name"), Text::compact(&value)).renamed(key);
        shard.insert(key, entry, deadline);
        assert!(model.insert(name, (value, deadline)).is_none());
        return;
    };
    let modelled = model.get_mut(&name).unwrap();
    assert_eq!(&contents(shard.table().at(place)), modelled);
    match rng.u8(..5) {
        0 => {
            shard.set_text(place, Text::compact(&value), deadline);
            *modelled = (value, deadline);
        }
        1 => {
            shard.set_deadline(place, deadline);
            modelled.1 = deadline;
        }
        2 => {
            let copy = shard.copy(place, Key::new(b"copy"));
            let before = modelled.0.clone();
            modelled.0.resize(value.len() + 1, 0);
            modelled.0[0] = 7;
            shard.resize_text(place, value.len() + 1)[0] = 7;
            assert_eq!(contents(&copy), (before, None));
        }
        3 => shard.set_access_clock(place, 0xff_ffff),
        _ => assert_eq!(Some(contents(&shard.remove(place))), model.remove(&name)),
    }
}

#[test]
fn a_shard_matches_a_map_and_expires_exactly_what_is_due() {
    for seed in 0..4 {
        let (mut shard, mut model, mut rng) =
            (Shard::default(), Model::new(), Rng::with_seed(seed));
        for now in 1..1000 {
            (0..6).for_each(|_| change(&mut shard, &mut model, &mut rng, now));
            loop {
                match shard.next_due(now) {
                    Due::Entry(place) => {
                        let entry = shard.remove(place);
                        assert_eq!(model.remove(entry.key()).unwrap().1, Some(now));
                    }
                    Due::Postponed => {}
                    Due::Nothing => break,
                }
            }
            let deadlines = model.values().filter_map(|(_, deadline)| *deadline);
            assert!(deadlines.clone().all(|deadline| deadline > now));
            assert_eq!(shard.expiring().0, deadlines.count());
        }
        assert_eq!(shard.table().len(), model.len());
        assert_eq!(shard.entry_bytes(), shard.table().iter().map(Entry::bytes).sum::<usize>());
    }
}

#[test]
fn a_small_key_takes_48_bytes_with_or_without_a_deadline() {
    let (mut shard, key) = (Shard::default(), Key::new(b"profile:00000001"));
    let place = shard.insert(key, Entry::with_text(key, Text::Bytes(&[b'v'; 16])), None);
    assert_eq!(shard.entry_bytes(), 48);
    shard.set_deadline(place, Some(4_000_000_000_000));
    assert_eq!(shard.entry_bytes(), 48);
}

/// One pass to count, and one to move.
fn compact(shard: &mut Shard) {
    let mut compaction = Compaction::default();
    for _ in 0..2 {
        let mut cursor = Default::default();
        loop {
            match compaction.step(shard, cursor) {
                Some(next) if next.is_done() => break,
                next => cursor = next.unwrap_or(cursor),
            }
        }
        compaction.finish_pass(1);
    }
}

#[test]
#[cfg(not(feature = "system-allocator"))]
fn compaction_fills_the_holes_among_long_strings() {
    crate::suit_allocator_to(1 << 30);
    let (mut shard, mut rng) = (Shard::default(), Rng::with_seed(1));
    let mut names: Vec<_> = (0..=u8::MAX).flat_map(|n| (0..8).map(move |m| [n, m])).collect();
    for name in &names {
        let key = Key::new(name);
        shard.insert(key, Entry::with_text(key, Text::Bytes(&vec![name[0]; 50_000])), None);
    }
    rng.shuffle(&mut names);
    for name in names.drain(1440..) {
        shard.remove(shard.table().find(Key::new(&name)).unwrap());
    }
    compact(&mut shard);
    let blocks = shard.table().iter().filter_map(|entry| entry.blocks()[1]);
    let pages = blocks.map(|block| block.0 >> 19).collect::<std::collections::HashSet<_>>().len();
    // Nine fit in a page, so 160 would be full.
    assert!(pages < 185, "{pages}");
    for entry in shard.table().iter() {
        assert_eq!(entry.text(), Some(Text::Bytes(&vec![entry.key()[0]; 50_000])));
    }
}

#[test]
fn compaction_moves_entries_and_changes_nothing_else() {
    let mut shard = Shard::default();
    let value = |n: usize| vec![n as u8; [20, 600][n / 10 % 2]];
    let names: Vec<_> = (0..20_000).map(|n| format!("key:{n}")).collect();
    let keys = || names.iter().map(|name| Key::new(name.as_bytes())).enumerate();
    for (n, key) in keys() {
        shard.insert(key, Entry::with_text(key, Text::Bytes(&value(n))), Some(n as u64 + 1));
    }
    for (_, key) in keys().filter(|(n, _)| n % 10 != 0) {
        shard.remove(shard.table().find(key).unwrap());
    }
    let pages = |shard: &Shard| {
        let blocks = shard.table().iter().flat_map(Entry::blocks).flatten();
        blocks.map(|block| block.0 >> 16).collect::<std::collections::HashSet<_>>().len()
    };
    let before = (pages(&shard), shard.entry_bytes());
    compact(&mut shard);
    assert!(pages(&shard) < before.0 && shard.entry_bytes() == before.1);
    for (n, key) in keys().step_by(10) {
        let Due::Entry(place) = shard.next_due(u64::MAX) else { panic!("{n} is not due") };
        let entry = shard.remove(place);
        assert_eq!((entry.key(), entry.text()), (key.name, Some(Text::Bytes(&value(n)))));
    }
}
