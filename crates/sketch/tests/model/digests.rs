use russet_sketch::TDigest;

use crate::{dump, reloaded};

#[test]
fn a_few_observations_give_exact_answers() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut values: Vec<f64> = (0..rng.usize(1..30)).map(|_| rng.i8(-9..9).into()).collect();
        let mut digest = TDigest::new(100);
        values.chunks(rng.usize(1..9)).for_each(|some| digest.add(some).unwrap());
        values.sort_by(f64::total_cmp);
        let estimates = reloaded(&digest).estimates().unwrap();
        let count = |holds: &dyn Fn(f64) -> bool| values.iter().filter(|&&it| holds(it)).count();
        for (rank, &value) in values.iter().enumerate() {
            assert_eq!(estimates.value_at(rank as f64), value);
            let twice_below = count(&|it| it < value) + count(&|it| it <= value);
            assert_eq!(estimates.cdf(value), twice_below as f64 / 2.0 / values.len() as f64);
        }
        assert_eq!(digest.trimmed_mean(0.0, 1.0), values.iter().sum::<f64>() / values.len() as f64);
    }
}

#[test]
fn many_observations_give_close_ranks_however_they_arrive() {
    for (seed, batch) in [1, 1, 7, 1000, 20_000].into_iter().enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let mut values: Vec<f64> = (0..20_000).map(|_| -rng.f64().ln()).collect();
        if seed == 0 {
            values.sort_by(f64::total_cmp);
        }
        let mut halves = [TDigest::new(100), TDigest::new(100)];
        let mut replica = TDigest::new(100);
        for (index, some) in values.chunks(batch).enumerate() {
            halves[index % 2].add(some).unwrap();
            if index % 2 == 0 {
                replica.add(some).unwrap();
            } else if rng.u8(..100) == 0 {
                replica = reloaded(&replica);
            }
        }
        assert_eq!(dump(&replica), dump(&halves[0]));
        let digest = TDigest::merged(100, &[&halves[0], &halves[1]]).unwrap();
        let estimates = digest.estimates().unwrap();
        assert!(digest.centroids() < 100);
        for share in [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999] {
            let value = estimates.quantile(share);
            let truth = values.iter().filter(|&&it| it < value).count() as f64 / 20_000.0;
            let allowed = 0.12 * share * (1.0 - share) + 0.0003;
            assert!((truth - share).abs() <= allowed, "batches of {batch}: {share} is {truth}");
        }
    }
}

#[test]
fn the_largest_doubles_give_finite_estimates() {
    let mut digest = TDigest::new(1);
    digest.add(&[f64::MIN, f64::MAX].repeat(50)).unwrap();
    let estimates = reloaded(&digest).estimates().unwrap();
    assert!((0..=10).all(|tenth| estimates.quantile(f64::from(tenth) / 10.0).is_finite()));
    assert!(estimates.cdf(0.0).is_finite() && digest.trimmed_mean(0.1, 0.9).is_finite());
}
