//! A series beside a sorted map of its samples.

mod queries;
mod rules;

use std::collections::BTreeMap;

use fastrand::Rng;
use rdb::{Decoder, Encoder};
use russet_timeseries::{
    Added, DuplicatePolicy, Encoding, Filter, LabelIndex, Labels, MAX_TIME, Query, Refusal, Sample,
    Series, Settings, TYPE,
};
use store::{Entry, Key, ModuleIndexes, ModuleType, ModuleValue};

type Model = BTreeMap<u64, f64>;

fn settings(rng: &mut Rng) -> Settings {
    Settings {
        retention: 0,
        chunk_size: 8 * [6, 8, 40, 512][rng.usize(..4)],
        encoding: if rng.u8(..4) == 0 { Encoding::Uncompressed } else { Encoding::Compressed },
        duplicate_policy: None,
        ignored_time: 0,
        ignored_value: 0.0,
    }
}

fn everything() -> Query {
    Query {
        times: 0..=MAX_TIME,
        only_times: None,
        only_values: None,
        aggregation: None,
        count: usize::MAX,
        is_reversed: false,
    }
}

fn samples_of(series: &Series) -> Vec<(u64, f64)> {
    let rows = everything().run(series, None, usize::MAX).unwrap();
    rows.iter().map(|(time, values)| (time, values[0])).collect()
}

fn bits(samples: impl IntoIterator<Item = (u64, f64)>) -> Vec<(u64, u64)> {
    samples.into_iter().map(|(time, value)| (time, value.to_bits())).collect()
}

fn dump(series: &Series) -> Vec<u8> {
    Encoder::new(false).dump(&Entry::with_object(Key::new(b"key"), series.clone()))
}

fn reloaded(series: &Series) -> Series {
    static TYPES: &[&ModuleType] = &[&TYPE];
    let mut decoder = Decoder::new(keyspace::small_form_limits(&Default::default()), TYPES);
    decoder.restore(Key::new(b"key"), &dump(series)).unwrap().get::<Series>().unwrap().clone()
}

fn add(series: &mut Series, time: u64, value: f64) -> Result<Added, Refusal> {
    series.add(Sample { time, value }, DuplicatePolicy::Last, |_, _| {})
}

#[test]
fn any_writes_leave_the_samples_of_the_model_and_the_same_bytes_on_a_replica() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let retention = if seed % 3 == 0 { rng.u64(1..5000) } else { 0 };
        let mut series =
            Series::new(Settings { retention, ..settings(&mut rng) }, Labels::default());
        let (mut replica, mut model, mut step) = (series.clone(), Model::new(), 10);
        for _ in 0..400 {
            let (last, old) = model.last_key_value().map_or((0, 0.0), |(&time, &it)| (time, it));
            let oldest = if retention == 0 { 0 } else { last.saturating_sub(retention) };
            if rng.u8(..10) == 0 {
                step = rng.u64(..) >> if seed % 2 == 0 { 58 } else { rng.u32(9..64) };
            }
            let time =
                if rng.u8(..8) == 0 { rng.u64(..=last) } else { (last + step).min(MAX_TIME) };
            let value = match rng.u8(..12) {
                0 => f64::from_bits(rng.u64(..) & !(1 << 52)),
                1 => rng.f64(),
                2..6 => old,
                _ => rng.i8(1..9).into(),
            };
            if rng.u8(..30) == 0 {
                let times = time.saturating_sub(rng.u64(..300))..=time;
                let before = model.len();
                model.retain(|time, _| !times.contains(time));
                assert_eq!(series.remove(times.clone(), |_, _| {}), before - model.len());
                replica.remove(times, |_, _| {});
            } else if time < oldest {
                assert_eq!(add(&mut series, time, value), Err(Refusal::TooOld));
            } else {
                assert_eq!(add(&mut series, time, value), add(&mut replica, time, value));
                model.insert(time, value);
                model.retain(|&it, _| retention == 0 || it + retention >= time);
            }
            if rng.u8(..40) == 0 {
                replica = reloaded(&replica);
                assert_eq!(bits(samples_of(&replica)), bits(model.clone()), "seed {seed}");
                assert_eq!(series.sample_count(), model.len());
                assert_eq!(series.first().map(|it| it.time), model.keys().next().copied());
            }
        }
        assert_eq!(bits(samples_of(&series)), bits(model), "seed {seed}");
        assert_eq!(dump(&series), dump(&replica), "seed {seed}");
    }
}

#[test]
fn a_copy_keeps_its_samples_and_retention_frees_memory() {
    let settings = Settings { retention: 1000, chunk_size: 64, ..settings(&mut Rng::with_seed(0)) };
    let mut series = Series::new(settings, Labels::default());
    (0..2000).for_each(|time| _ = add(&mut series, time, time as f64).unwrap());
    let (copy, before) = (series.clone(), samples_of(&series));
    add(&mut series, 1500, -1.0).unwrap();
    (2000..20_000).for_each(|time| _ = add(&mut series, time, time as f64).unwrap());
    assert_eq!(samples_of(&copy), before);
    assert!(series.heap_bytes() < 2 * copy.heap_bytes());
}

#[test]
fn the_index_has_just_the_series_that_exist_and_pass() {
    let (mut rng, indexes) = (Rng::with_seed(1), ModuleIndexes::default());
    let mut stored = BTreeMap::<Vec<u8>, Series>::new();
    for _ in 0..500 {
        let name = format!("key{}", rng.u8(..30)).into_bytes();
        let labels = ["a", "b"].map(|name| (name, rng.u8(..4)));
        let labels = labels.iter().filter(|it| it.1 > 0).map(|it| (it.0, it.1.to_string()));
        let mut series = Series::new(settings(&mut rng), labels.collect());
        series.placed(Key::new(&name), &indexes);
        stored.insert(name, series);
        stored.remove(format!("key{}", rng.u8(..60)).as_bytes());

        type Passes = fn(Option<&[u8]>) -> bool;
        let conditions: [(&str, Passes); 4] = [
            ("b=2", |value| value == Some(b"2")),
            ("b=", |value| value.is_none()),
            ("b!=", |value| value.is_some()),
            ("b!=(1,2)", |value| !matches!(value, Some(b"1" | b"2"))),
        ];
        let (text, passes) = conditions[rng.usize(..4)];
        let filters = ["a=(3,1)", text].map(|text| Filter::parse(text.as_bytes()).unwrap());
        let expected = stored.iter().filter(|(_, series)| {
            matches!(series.labels().get(b"a"), Some(b"1" | b"3"))
                && passes(series.labels().get(b"b"))
        });
        let found = indexes.get::<LabelIndex>().candidates(&filters);
        assert!(found.iter().map(|name| &**name).eq(expected.map(|(name, _)| &**name)));
    }
}
