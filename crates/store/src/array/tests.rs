use std::collections::BTreeMap;

use super::Array;
use crate::End;

type Model = BTreeMap<u64, Vec<u8>>;

fn check(array: &Array, model: &Model) {
    let pairs = model.iter().map(|(index, value)| (*index, &value[..]));
    assert!(array.iter(0..=u64::MAX, End::Front).eq(pairs));
    assert_eq!(array.count(), model.len());
    assert_eq!(array.len(), model.last_key_value().map_or(0, |(index, _)| index + 1));
    assert_eq!(array.0.totals, array.0.root.recount());
}

#[test]
fn behaves_like_a_tree_map_and_leaves_its_copies_alone() {
    const EDGES: [u64; 6] = [0, 4000, 262_100, 1 << 40, (1 << 60) - 50, Array::MAX_INDEX - 149];
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let edges = &EDGES[..=seed as usize % EDGES.len()];
        let index = |rng: &mut fastrand::Rng| edges[rng.usize(..edges.len())] + rng.u64(..150);
        let (mut array, mut model) = (Array::default(), Model::new());
        let mut copy = (array.share(), model.clone());
        for round in 0..1500 {
            let (first, other) = (index(&mut rng), index(&mut rng));
            let within = first.min(other)..=first.max(other);
            match rng.u32(..200) {
                0 => {
                    let before = model.len();
                    model.retain(|index, _| !within.contains(index));
                    assert_eq!(array.remove(within.clone()), before - model.len());
                }
                1..50 => {
                    let removed = model.remove(&first).is_some();
                    assert_eq!(array.remove(first..=first), usize::from(removed));
                }
                _ => {
                    let len = [0, 3, 3, 3, 20, 256, 257, 900][rng.usize(..5 + seed as usize % 4)];
                    let value: Vec<u8> = (0..len).map(|at| (round + at) as u8).collect();
                    assert_eq!(array.set(first, &value), model.insert(first, value).is_none());
                }
            }
            assert_eq!(array.get(other), model.get(&other).map(Vec::as_slice));
            if round % 20 == 0 {
                let expected = model.range(within.clone()).map(|(at, value)| (*at, &value[..]));
                assert!(array.iter(within, End::Back).eq(expected.rev()));
                check(&array, &model);
            }
            if round % 100 == 0 {
                check(&copy.0, &copy.1);
                copy = (array.share(), model.clone());
            }
        }
        assert_eq!(array.remove(0..=u64::MAX), model.len());
        assert_eq!(array.heap_bytes(), Array::default().heap_bytes());
    }
}
