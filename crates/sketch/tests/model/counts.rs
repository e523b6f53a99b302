use std::collections::HashMap;

use russet_sketch::count_min::MergeError;
use russet_sketch::{CountMin, Limit, TopK, top_k};

use crate::{dump, item, reloaded};

#[test]
fn a_count_min_sketch_never_counts_too_few_and_sums_as_its_streams_do() {
    for seed in 0..50 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let empty = CountMin::new(rng.u64(1..3000), rng.u64(1..20), Limit::CLIENT).unwrap();
        let (mut parts, mut whole) = ([empty.clone(), empty.clone()], empty.clone());
        let mut model = HashMap::new();
        for _ in 0..200 {
            let (item, times, part) = (item(rng.u32(..100)), rng.u64(..1000), rng.usize(..2));
            assert_eq!(parts[part].add(&item, times), parts[part].estimate(&item));
            whole.add(&item, times * (part as u64 + 1));
            *model.entry(item).or_insert(0) += times * (part as u64 + 1);
        }
        assert!(model.iter().all(|(item, &count)| u64::from(whole.estimate(item)) >= count));
        assert_eq!(whole.total(), model.values().sum());
        let sum = empty.weighted_sum(&[(&parts[0], 1), (&reloaded(&parts[1]), 2)]).unwrap();
        assert_eq!(dump(&sum), dump(&whole));
        assert_eq!(empty.weighted_sum(&[(&whole, -1)]).err(), Some(MergeError::Overflow));
    }
}

#[test]
fn top_k_finds_the_frequent_items_and_a_replica_rolls_the_same_dice() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let settings = top_k::Settings { k: 5, width: 40, depth: rng.u64(4..10), decay: 0.9 };
        let mut top = TopK::new(settings, Limit::CLIENT).unwrap();
        let (mut replica, mut model) = (top.clone(), HashMap::new());
        for _ in 0..3000 {
            let item = item(if rng.bool() { rng.u32(..5) } else { rng.u32(5..2000) });
            let times = rng.u32(1..4);
            assert_eq!(top.add(&item, times), replica.add(&item, times));
            *model.entry(item).or_insert(0) += times;
            if rng.u8(..100) == 0 {
                replica = reloaded(&replica);
            }
        }
        assert!((0..5).all(|number| top.is_listed(&item(number))), "seed {seed}");
        for (item, count) in top.list() {
            assert!((model[item] * 9 / 10..=model[item]).contains(&count), "seed {seed}");
        }
        assert_eq!(dump(&replica), dump(&top));
    }
}

#[test]
fn top_k_keeps_names_that_are_empty_or_hold_a_nul() {
    let settings = top_k::Settings { k: 3, width: 100, depth: 3, decay: 0.9 };
    let mut top = TopK::new(settings, Limit::CLIENT).unwrap();
    top.add(b"", 1);
    top.add(b"a\0b", 2);
    let top = reloaded(&top);
    assert_eq!(top.list(), [(&b"a\0b"[..], 2), (b"", 1)]);
    assert!(top.is_listed(b""));
}
