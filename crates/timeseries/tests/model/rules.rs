use fastrand::Rng;
use russet_timeseries::{Aggregator, Buckets, DuplicatePolicy, Labels, Rule, Sample, Series};

use crate::queries::{aggregate, assert_close, buckets_until};
use crate::{Model, samples_of, settings};

#[test]
fn a_target_and_the_open_bucket_are_the_aggregates_of_the_source() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (aggregator, _) = Aggregator::ALL[seed as usize % 15];
        let buckets = Buckets { duration: rng.u64(1..20), alignment: rng.u64(..30) };
        let mut target = Series::new(settings(&mut rng), Labels::default());
        let (mut source, mut model) = (target.clone(), Model::new());
        source.change_rules(|rules| rules.push(Rule::new(b"target", aggregator, buckets)));
        // As in Redis, twa is not corrected in the buckets beside a change.
        let is_in_order = aggregator == Aggregator::Twa;
        for _ in 0..80 {
            let last = model.keys().next_back().copied().unwrap_or(0);
            let is_late = !is_in_order && rng.u8(..4) == 0;
            let time = if is_late { rng.u64(..=last) } else { last + rng.u64(1..12) };
            let tell = |_, effect| _ = target.apply(&effect);
            if !is_in_order && rng.u8(..8) == 0 {
                let times = time.saturating_sub(rng.u64(..40))..=time;
                model.retain(|time, _| !times.contains(time));
                source.remove(times, tell);
            } else {
                let is_nan = !is_in_order && !model.contains_key(&time) && rng.u8(..5) == 0;
                let value = if is_nan { f64::NAN } else { rng.i8(..).into() };
                model.insert(time, value);
                source.add(Sample { time, value }, DuplicatePolicy::Last, tell).unwrap();
            }
            let mut found = samples_of(&target);
            found.extend(source.rules()[0].latest().map(|it| (it.time, it.value)));
            if is_in_order && model.len() % 20 != 0 {
                continue;
            }
            let expected = buckets_until(buckets, model.keys().next_back().copied().unwrap_or(0))
                .filter_map(|span| Some((span.0, aggregate(&model, aggregator, span, span.1)?)));
            assert_close(&found, &expected.collect::<Vec<_>>(), (seed, aggregator));
        }
    }
}
