use std::collections::HashSet;

use russet_sketch::bloom::{self, Sizing};
use russet_sketch::{Bloom, Chunked, Cuckoo, Limit, Refusal, TooLarge, cuckoo};

use crate::{dump, item, reloaded};

const SIZING: Sizing = Sizing::Current(Limit::CLIENT);

fn through_chunks<T: Chunked>(filter: &T) -> T {
    let mut copy = T::from_header(&filter.header(), Limit::CLIENT).unwrap();
    let mut offset = 0;
    while let chunk @ [_, ..] = &filter.chunk(offset)[..] {
        assert!(copy.write_chunk(offset, chunk));
        offset += chunk.len();
    }
    copy
}

#[test]
fn a_bloom_filter_never_forgets_and_travels_whole() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let settings = bloom::Settings {
            capacity: rng.u64(1..80),
            error_rate: [0.25, 0.125, 0.01, 1e-6][rng.usize(..4)],
            expansion: rng.u32(0..4),
            scales: true,
        };
        let (mut bloom, mut model) = (Bloom::new(settings, SIZING).unwrap(), HashSet::new());
        let mut replica = bloom.clone();
        for _ in 0..200 {
            let item = item(rng.u32(..300));
            let was_there = bloom.contains(&item);
            let outcome = bloom.add(&item, SIZING);
            assert_eq!(replica.add(&item, SIZING), outcome);
            match outcome {
                Ok(is_new) => assert_eq!(is_new, !was_there && model.insert(item)),
                Err(refusal) => assert_eq!((refusal, settings.expansion), (Refusal::Full, 0)),
            }
            match rng.u8(..40) {
                0 => replica = reloaded(&replica),
                1 => replica = through_chunks(&replica),
                _ => {}
            }
        }
        assert!(model.iter().all(|item| bloom.contains(item)));
        assert_eq!(bloom.items(), model.len() as u64);
        assert_eq!(dump(&replica), dump(&bloom));
    }
}

#[test]
fn a_bloom_filter_that_has_grown_stays_within_its_error_rate() {
    let settings =
        bloom::Settings { capacity: 40_000, error_rate: 0.01, expansion: 2, scales: true };
    let mut bloom = Bloom::new(settings, SIZING).unwrap();
    (0..100_000_u32).for_each(|n| _ = bloom.add(&n.to_le_bytes(), SIZING).unwrap());
    assert_eq!(bloom.layers().len(), 2);
    assert!((100_000..200_000_u32).filter(|n| bloom.contains(&n.to_le_bytes())).count() <= 1000);
}

#[test]
fn a_layer_of_the_first_release_keeps_its_hashes_in_a_form_that_redis_takes() {
    for error_rate in [0.25, 0.125, 0.0625, 0.01] {
        let settings = bloom::Settings { capacity: 10, error_rate, expansion: 0, scales: false };
        let bloom = reloaded(&Bloom::new(settings, Sizing::Release0_1).unwrap());
        let shape = bloom.layers().next().unwrap();
        assert_eq!(
            (shape.bits_per_item * std::f64::consts::LN_2 - 1e-12).ceil(),
            shape.hashes as f64
        );
    }
}

#[test]
fn a_cuckoo_filter_holds_what_was_added_and_not_removed() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let settings = cuckoo::Settings {
            bucket_size: rng.u8(1..5),
            max_iterations: rng.u16(1..30),
            expansion: rng.u16(0..2),
        };
        let mut cuckoo = Cuckoo::new(rng.u32(8..64), settings, Limit::CLIENT).unwrap();
        let (mut replica, mut model) = (cuckoo.clone(), Vec::<Vec<u8>>::new());
        for round in 0..300 {
            if !model.is_empty() && rng.u32(..300) < round {
                let item = model.swap_remove(rng.usize(..model.len()));
                assert!(cuckoo.remove(&item) && replica.remove(&item));
            } else {
                let (item, before) = (item(rng.u32(..200)), cuckoo.clone());
                _ = replica.add(&item, Limit::CLIENT);
                match cuckoo.add(&item, Limit::CLIENT) {
                    Ok(()) => model.push(item),
                    Err(_) => assert_eq!(dump(&cuckoo), dump(&before)),
                }
            }
            match rng.u8(..40) {
                0 => replica = reloaded(&replica),
                1 => replica = through_chunks(&replica),
                2 => [&mut cuckoo, &mut replica].into_iter().for_each(Cuckoo::compact),
                _ => continue,
            }
            for item in &model {
                assert!(cuckoo.count(item) >= model.iter().filter(|it| *it == item).count());
            }
        }
        assert_eq!(cuckoo.items(), model.len() as u64);
        assert_eq!(dump(&replica), dump(&cuckoo));
    }
}

#[test]
fn a_filter_past_the_limit_is_refused() {
    let settings =
        bloom::Settings { capacity: 1 << 30, error_rate: 1e-9, expansion: 2, scales: true };
    assert_eq!(Bloom::new(settings, SIZING).err(), Some(TooLarge));
    let settings = cuckoo::Settings { bucket_size: 1, max_iterations: 1, expansion: 32768 };
    let mut cuckoo = Cuckoo::new(1 << 20, settings, Limit::CLIENT).unwrap();
    let refusal = (0..5).find_map(|_| cuckoo.add(b"same", Limit::CLIENT).err());
    assert_eq!((refusal, cuckoo.tables()), (Some(Refusal::TooLarge), 1));
}
