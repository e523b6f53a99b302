use fastrand::Rng;
use russet_timeseries::{
    Aggregation, Aggregator, Buckets, Labels, MAX_TIME, Query, Series, TooManyValues,
};

use crate::{Model, add, everything, settings};

/// What an aggregator makes of the times from `start` to before `end`, if anything in them counts.
/// twa reaches to `reach`.
pub fn aggregate(
    model: &Model,
    aggregator: Aggregator,
    (start, end): (u64, u64),
    reach: u64,
) -> Option<f64> {
    let all: Vec<f64> = model.range(start..end).map(|(_, &value)| value).collect();
    let numbers: Vec<f64> = all.iter().copied().filter(|value| !value.is_nan()).collect();
    let (count, sum) = (numbers.len() as f64, numbers.iter().sum::<f64>());
    let spread: f64 = numbers.iter().map(|value| (value - sum / count).powi(2)).sum();
    let (min, max) =
        (numbers.iter().copied().reduce(f64::min), numbers.iter().copied().reduce(f64::max));
    Some(match aggregator {
        Aggregator::CountAll => return Some(all.len() as f64).filter(|&it| it > 0.0),
        Aggregator::CountNan => return Some(all.len() as f64 - count).filter(|&it| it > 0.0),
        _ if numbers.is_empty() => return None,
        Aggregator::Min => min?,
        Aggregator::Max => max?,
        Aggregator::Range => max? - min?,
        Aggregator::Sum => sum,
        Aggregator::Avg => sum / count,
        Aggregator::Count => count,
        Aggregator::First => numbers[0],
        Aggregator::Last => numbers[numbers.len() - 1],
        Aggregator::VarP => spread / count,
        Aggregator::VarS => spread / (count - 1.0).max(1.0),
        Aggregator::StdP => (spread / count).sqrt(),
        Aggregator::StdS => (spread / (count - 1.0).max(1.0)).sqrt(),
        Aggregator::Twa => {
            // The height at the middle of each millisecond.
            let line: Vec<_> = model.iter().filter(|it| !it.1.is_nan()).collect();
            let heights = (start..reach).filter_map(|time| {
                let pair = line.windows(2).find(|it| (*it[0].0..*it[1].0).contains(&time))?;
                let share = ((time - pair[0].0) as f64 + 0.5) / (pair[1].0 - pair[0].0) as f64;
                Some(pair[0].1 + (pair[1].1 - pair[0].1) * share)
            });
            let heights: Vec<_> = heights.collect();
            if heights.is_empty() {
                sum
            } else {
                heights.iter().sum::<f64>() / heights.len() as f64
            }
        }
    })
}

/// Each bucket up to a time, by its first time and the next one's.
pub fn buckets_until(buckets: Buckets, last: u64) -> impl Iterator<Item = (u64, u64)> {
    let ends = (buckets.alignment % buckets.duration..).step_by(buckets.duration as usize);
    let spans = ends.map(move |end| (end.saturating_sub(buckets.duration), end));
    spans.take_while(move |span| span.0 <= last).filter(|span| span.0 < span.1)
}

#[track_caller]
pub fn assert_close(found: &[(u64, f64)], expected: &[(u64, f64)], context: impl std::fmt::Debug) {
    let is_close = |(a, b): (&(u64, f64), &(u64, f64))| a.0 == b.0 && (a.1 - b.1).abs() < 1e-6;
    let agrees = found.len() == expected.len() && found.iter().zip(expected).all(is_close);
    assert!(agrees, "{context:?}: {found:?} is not {expected:?}");
}

fn random_series(rng: &mut Rng) -> (Series, Model) {
    let (mut series, mut model, mut time) =
        (Series::new(settings(rng), Labels::default()), Model::new(), 0);
    for _ in 0..rng.usize(..60) {
        time += if rng.u8(..10) == 0 { rng.u64(1..60) } else { rng.u64(1..4) };
        let value = if rng.u8(..8) == 0 { f64::NAN } else { f64::from(rng.i8(..)) / 4.0 };
        add(&mut series, time, value).unwrap();
        model.insert(time, value);
    }
    (series, model)
}

fn aggregation(
    aggregator: Aggregator,
    buckets: Buckets,
    reports_empty: bool,
) -> Option<Aggregation> {
    Some(Aggregation { aggregators: vec![aggregator], buckets, time_offset: 0, reports_empty })
}

fn run(query: &Query, series: &Series) -> Vec<(u64, f64)> {
    query.run(series, None, 10_000).unwrap().iter().map(|(time, it)| (time, it[0])).collect()
}

#[test]
fn every_aggregator_agrees_with_its_definition() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let (series, model) = random_series(&mut rng);
        for (aggregator, _) in Aggregator::ALL {
            let buckets = Buckets { duration: rng.u64(1..30), alignment: rng.u64(..100) };
            let from = rng.u64(..100);
            let to = from + rng.u64(..200);
            let aggregation = aggregation(aggregator, buckets, false);
            let found = run(&Query { times: from..=to, aggregation, ..everything() }, &series);
            let expected =
                buckets_until(buckets, to).filter(|it| it.1 > from).filter_map(|(start, end)| {
                    let span = (start.max(from), end.min(to + 1));
                    Some((start, aggregate(&model, aggregator, span, end.min(to))?))
                });
            assert_close(&found, &expected.collect::<Vec<_>>(), (seed, aggregator));
        }
    }
}

#[test]
fn a_count_keeps_one_end_of_the_whole_result() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let (series, _) = random_series(&mut rng);
        let buckets = Buckets { duration: rng.u64(1..12), alignment: rng.u64(..9) };
        let whole = Query {
            times: rng.u64(..50)..=rng.u64(50..400),
            only_values: (rng.u8(..4) == 0).then_some(-9.0..=20.0),
            aggregation: aggregation(Aggregator::ALL[rng.usize(..15)].0, buckets, rng.bool())
                .filter(|_| rng.u8(..5) > 0),
            ..everything()
        };
        let (all, count) = (crate::bits(run(&whole, &series)), rng.usize(1..9));
        let part =
            |is_reversed| crate::bits(run(&Query { count, is_reversed, ..whole.clone() }, &series));
        assert_eq!(part(false), all[..count.min(all.len())], "seed {seed}");
        assert_eq!(part(true), all[all.len().saturating_sub(count)..], "seed {seed}");
    }
}

#[test]
fn a_vast_gap_is_refused_before_it_is_filled() {
    let mut series = Series::new(settings(&mut Rng::with_seed(0)), Labels::default());
    [0, MAX_TIME].into_iter().for_each(|time| _ = add(&mut series, time, 1.0).unwrap());
    let aggregation = aggregation(Aggregator::Sum, Buckets { duration: 1, alignment: 0 }, true);
    let query = Query { aggregation, ..everything() };
    assert_eq!(query.run(&series, None, 1 << 40).err(), Some(TooManyValues));
    assert_eq!(run(&Query { count: 2, ..query.clone() }, &series), [(0, 1.0), (1, 0.0)]);
    let last_two = Query { count: 2, is_reversed: true, ..query };
    assert_eq!(run(&last_two, &series), [(MAX_TIME - 1, 0.0), (MAX_TIME, 1.0)]);
}
