use std::collections::HashMap;

use fastrand::Rng;

use super::{Class, Databases, Defrag, Due, Entry, Partition, PartitionCursor, Tally, Text};
use crate::key::{Key, Placement, STRIPES, slot_of};

/// Defrag goes by its pages.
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

fn change(
    partition: &mut Partition,
    model: &mut Model,
    rng: &mut Rng,
    now: u64,
    tally: &mut Tally,
) {
    let id = rng.usize(..300);
    let name =
        format!("{id:0width$}", width = if id < 20 { 245 + id } else { id % 20 }).into_bytes();
    let (key, value, deadline) = (Key::new(&name), random_value(rng), random_deadline(rng, now));
    let Some(place) = partition.table().find(key) else {
        let entry = Entry::with_text(Key::new(b"old name"), Text::compact(&value)).renamed(key);
        partition.insert(key, entry, deadline, tally);
        assert!(model.insert(name, (value, deadline)).is_none());
        return;
    };
    let modelled = model.get_mut(&name).unwrap();
    assert_eq!(&contents(partition.table().at(place)), modelled);
    match rng.u8(..5) {
        0 => {
            partition.set_text(place, Text::compact(&value), deadline, tally);
            *modelled = (value, deadline);
        }
        1 => {
            partition.set_deadline(place, deadline, tally);
            modelled.1 = deadline;
        }
        2 => {
            let copy = partition.copy(place, Key::new(b"copy"), tally);
            let before = modelled.0.clone();
            modelled.0.resize(value.len() + 1, 0);
            modelled.0[0] = 7;
            partition.resize_text(place, value.len() + 1, tally)[0] = 7;
            assert_eq!(contents(&copy), (before, None));
        }
        3 => partition.set_access_clock(place, 0xff_ffff),
        _ => assert_eq!(Some(contents(&partition.remove(place, tally))), model.remove(&name)),
    }
}

fn recount(partition: &Partition) -> Tally {
    let mut tally =
        Tally { overhead_bytes: partition.overhead_bytes() as isize, ..Tally::default() };
    tally.deadline_bytes = tally.overhead_bytes - partition.table().heap_bytes() as isize;
    for entry in partition.table().iter() {
        tally.keys += 1;
        tally.expiring += isize::from(entry.deadline().is_some());
        tally.deadline_seconds += (entry.deadline().unwrap_or(0).min(1 << 48) / 1000) as i64;
        tally.entry_bytes += entry.bytes() as isize;
        tally.count_size(Class::of(entry), 1);
    }
    tally
}

#[test]
fn a_stripe_that_is_split_into_slots_keeps_its_keys_and_a_scan_misses_none() {
    let tags = (0..).map(|tag| format!("{{{tag}}}"));
    let tags: Vec<_> =
        tags.filter(|tag| usize::from(slot_of(tag.as_bytes())) % STRIPES == 5).take(6).collect();
    for seed in 0..20 {
        let (mut databases, mut tally) = (Databases::default(), Tally::default());
        let mut rng = Rng::with_seed(seed);
        let names: Vec<_> =
            (0..400).map(|n| format!("{}{n}", rng.choice(&tags).unwrap())).collect();
        let mut add = |databases: &mut Databases, names: &[String]| {
            for key in names.iter().map(|name| Placement::BySlot.key(name.as_bytes())) {
                let entry = Entry::with_text(key, Text::Integer(1));
                databases.get_or_create(0, key.hash).insert(key, entry, Some(9000), &mut tally);
                databases.split_if_crowded(&mut tally);
            }
        };
        add(&mut databases, &names[..100]);
        assert_eq!(databases.of(0).len(), 1);

        let (mut cursor, mut seen) = (PartitionCursor::default(), Vec::new());
        let split_at = rng.usize(..8);
        for step in 0.. {
            cursor = databases.scan(0, cursor, |entry| seen.push(entry.key().to_vec()));
            if step == split_at {
                add(&mut databases, &names[100..]);
            }
            if cursor.is_done() {
                break;
            }
        }
        assert!(names[..100].iter().all(|name| seen.contains(&name.clone().into_bytes())));

        for slot in tags.iter().map(|tag| slot_of(tag.as_bytes())) {
            let expected = names.iter().filter(|name| slot_of(name.as_bytes()) == slot).count();
            assert_eq!(databases.count_in_slot(slot), expected);
            assert_eq!(databases.entries_in_slot(slot).count(), expected);
        }
        databases.of(0).iter().for_each(|partition| tally.subtract(&recount(partition)));
        assert_eq!((databases.of(0).len(), tally), (16, Tally::default()));
    }
}

#[test]
fn a_partition_matches_a_map_and_expires_exactly_what_is_due() {
    for seed in 0..4 {
        let (mut partition, mut model, mut rng) =
            (Partition::default(), Model::new(), Rng::with_seed(seed));
        let mut tally = Tally::default();
        for now in 1..1000 {
            (0..6).for_each(|_| change(&mut partition, &mut model, &mut rng, now, &mut tally));
            loop {
                match partition.next_due(now) {
                    Due::Entry(place) => {
                        let entry = partition.remove(place, &mut tally);
                        assert_eq!(model.remove(entry.key()).unwrap().1, Some(now));
                    }
                    Due::Postponed => {}
                    Due::Nothing => break,
                }
            }
            let deadlines = model.values().filter_map(|(_, deadline)| *deadline);
            assert!(deadlines.clone().all(|deadline| deadline > now));
            assert_eq!(partition.expiring(), deadlines.count());
        }
        assert_eq!(partition.table().len(), model.len());
        tally.subtract(&recount(&partition));
        assert_eq!(tally, Tally::default());
        assert_eq!(
            partition.entry_bytes(),
            partition.table().iter().map(Entry::bytes).sum::<usize>()
        );
    }
}

#[test]
fn a_small_key_takes_40_bytes_and_48_with_a_deadline() {
    let (mut partition, key) = (Partition::default(), Key::new(b"profile:00000001"));
    let place = partition.insert(
        key,
        Entry::with_text(key, Text::Bytes(&[b'v'; 16])),
        None,
        &mut Tally::default(),
    );
    assert_eq!(partition.entry_bytes(), 40);
    partition.set_deadline(place, Some(4_000_000_000_000), &mut Tally::default());
    assert_eq!(partition.entry_bytes(), 48);
}

/// One pass to count, and one to move.
fn compact(partition: &mut Partition) {
    let mut defrag = Defrag::default();
    for _ in 0..2 {
        let mut cursor = Default::default();
        loop {
            match defrag.step(partition, cursor, &mut Tally::default()) {
                Some(next) if next.is_done() => break,
                next => cursor = next.unwrap_or(cursor),
            }
        }
        defrag.finish_pass(1);
    }
}

#[test]
#[cfg(not(feature = "system-allocator"))]
fn defrag_fills_the_holes_among_long_strings() {
    crate::suit_allocator_to(1 << 30);
    let (mut partition, mut rng) = (Partition::default(), Rng::with_seed(1));
    let mut names: Vec<_> = (0..=u8::MAX).flat_map(|n| (0..8).map(move |m| [n, m])).collect();
    for name in &names {
        let key = Key::new(name);
        partition.insert(
            key,
            Entry::with_text(key, Text::Bytes(&vec![name[0]; 50_000])),
            None,
            &mut Tally::default(),
        );
    }
    rng.shuffle(&mut names);
    for name in names.drain(1440..) {
        partition.remove(partition.table().find(Key::new(&name)).unwrap(), &mut Tally::default());
    }
    compact(&mut partition);
    let blocks = partition.table().iter().filter_map(|entry| entry.blocks()[1]);
    let pages = blocks.map(|block| block.0 >> 19).collect::<std::collections::HashSet<_>>().len();
    // Nine fit in a page, so 160 would be full.
    assert!(pages < 185, "{pages}");
    for entry in partition.table().iter() {
        assert_eq!(entry.text(), Some(Text::Bytes(&vec![entry.key()[0]; 50_000])));
    }
}

#[test]
fn defrag_moves_entries_and_changes_nothing_else() {
    let mut partition = Partition::default();
    let value = |n: usize| vec![n as u8; [20, 600][n / 10 % 2]];
    let names: Vec<_> = (0..20_000).map(|n| format!("key:{n}")).collect();
    let keys = || names.iter().map(|name| Key::new(name.as_bytes())).enumerate();
    for (n, key) in keys() {
        partition.insert(
            key,
            Entry::with_text(key, Text::Bytes(&value(n))),
            Some(n as u64 + 1),
            &mut Tally::default(),
        );
    }
    for (_, key) in keys().filter(|(n, _)| n % 10 != 0) {
        partition.remove(partition.table().find(key).unwrap(), &mut Tally::default());
    }
    let pages = |partition: &Partition| {
        let blocks = partition.table().iter().flat_map(Entry::blocks).flatten();
        blocks.map(|block| block.0 >> 16).collect::<std::collections::HashSet<_>>().len()
    };
    let before = (pages(&partition), partition.entry_bytes());
    compact(&mut partition);
    assert!(pages(&partition) < before.0 && partition.entry_bytes() == before.1);
    for (n, key) in keys().step_by(10) {
        let Due::Entry(place) = partition.next_due(u64::MAX) else { panic!("{n} is not due") };
        let entry = partition.remove(place, &mut Tally::default());
        assert_eq!((entry.key(), entry.text()), (key.name, Some(Text::Bytes(&value(n)))));
    }
}
