use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use super::{Cursor, Item, Table};
use crate::key::Key;

#[derive(Clone)]
struct Pair(Box<([u8; 4], u16, u32)>);

impl Item for Pair {
    fn name(&self) -> &[u8] {
        &self.0.0
    }
    fn word(&self) -> u64 {
        u64::from(self.0.1) << 48
    }
    fn prefetch(&self) {}
}

impl Pair {
    fn id(&self) -> u32 {
        u32::from_le_bytes(self.0.0)
    }
}

fn set(table: &mut Table<Pair>, id: u32, value: u32) {
    let name = id.to_le_bytes();
    let key = Key::new(&name);
    match table.find(key) {
        Some(place) => table.at_mut(place).0.2 = value,
        None => _ = table.insert(key.hash, Pair(Box::new((name, key.hash.tag(), value)))),
    }
}

fn remove(table: &mut Table<Pair>, id: u32) -> Option<u32> {
    table.remove(Key::new(&id.to_le_bytes())).map(|pair| pair.0.2)
}

fn contents(table: &Table<Pair>) -> HashMap<u32, u32> {
    assert_eq!(table.iter().count(), table.len());
    table.iter().map(|pair| (pair.id(), pair.0.2)).collect()
}

#[test]
fn matches_a_map_while_growing_shrinking_and_shared() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let range = [10, 300, 6000][seed as usize % 3];
        let (mut table, mut model) = (Table::default(), HashMap::new());
        for insert_percent in [90, 2, 60, 0] {
            let (copy, copy_model) = (table.share(), model.clone());
            for step in 0..range * 4 {
                let id = rng.u32(..range);
                if rng.u8(..100) < insert_percent {
                    set(&mut table, id, step);
                    model.insert(id, step);
                } else {
                    assert_eq!(remove(&mut table, id), model.remove(&id));
                }
                let id = rng.u32(..range);
                let found = table.get(Key::new(&id.to_le_bytes())).map(|pair| pair.0.2);
                assert_eq!(found, model.get(&id).copied());
            }
            assert_eq!(contents(&table), model);
            assert_eq!(contents(&copy), copy_model);
        }
    }
}

#[test]
fn a_scan_sees_every_item_that_stays_while_the_table_grows_and_shrinks() {
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let mut table = Table::default();
        let staying = rng.u32(1..600);
        let mut top = staying + rng.u32(..4000);
        (0..top).for_each(|id| set(&mut table, id, 0));
        let (mut seen, mut cursor) = (HashSet::new(), Cursor::default());
        loop {
            cursor = table.scan(cursor, |pair| _ = seen.insert(pair.id()));
            if cursor.is_done() {
                break;
            }
            if rng.u8(..40) == 0 {
                let target = staying + if rng.bool() { 0 } else { rng.u32(..4000) };
                (top..target).for_each(|id| set(&mut table, id, 0));
                (target..top).for_each(|id| _ = remove(&mut table, id));
                top = target;
            }
        }
        assert!((0..staying).all(|id| seen.contains(&id)), "seed {seed}");
    }
}

#[test]
fn a_scan_of_an_unchanged_table_repeats_nothing_and_any_cursor_ends() {
    let mut table = Table::default();
    (0..5000).for_each(|id| set(&mut table, id, 0));
    let count_from = |mut cursor| {
        let mut count = 0;
        loop {
            cursor = table.scan(cursor, |_| count += 1);
            if cursor.is_done() {
                return count;
            }
        }
    };
    assert_eq!(count_from(Cursor(0)), 5000);
    let mut rng = Rng::with_seed(1);
    for bits in 0..64 {
        assert!(count_from(Cursor(rng.u64(..) >> bits)) <= 5000);
    }
}

#[test]
fn memory_per_item_stays_level_and_goes_back() {
    let mut table = Table::default();
    for id in 0..60_000 {
        set(&mut table, id, 0);
        assert!(id < 500 || table.heap_bytes() < table.len() * 12, "at {id}");
    }
    (100..60_000).for_each(|id| _ = remove(&mut table, id));
    assert!(table.heap_bytes() < 8000, "{} bytes", table.heap_bytes());
}

#[test]
fn random_picks_are_even() {
    let (mut table, mut rng) = (Table::default(), Rng::with_seed(1));
    (0..1500).for_each(|id| set(&mut table, id, 0));
    let mut picks = [0; 1500];
    for _ in 0..300_000 {
        picks[table.random(&mut rng).unwrap().id() as usize] += 1;
    }
    assert!(picks.iter().all(|count| (100..330).contains(count)));
}

#[test]
fn reserved_room_is_about_right_and_what_is_left_over_is_given_back() {
    for (reserved, items) in [(20_000, 20_000), (300, 20_000), (20_000, 300), (20_000, 0)] {
        let mut table = Table::default();
        table.reserve(reserved as usize);
        let room = table.heap_bytes();
        (0..items).for_each(|id| set(&mut table, id, id));
        assert!(reserved != items || table.heap_bytes() < room * 11 / 10);
        table.fit();
        assert!(table.heap_bytes() <= items as usize * 16, "{reserved} {items}");
        assert_eq!(contents(&table), (0..items).map(|id| (id, id)).collect());
        (0..items).for_each(|id| assert_eq!(remove(&mut table, id), Some(id)));
    }
}
