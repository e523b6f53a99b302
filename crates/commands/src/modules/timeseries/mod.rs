//! Time series, with RedisTimeSeries's commands.
//!
//! What a rule writes is not logged: each replica runs the rules. What depends on the clock or on the
//! settings is logged in full, since a replica has its own.

mod add;
mod create;
mod options;
mod read;
mod replies;
mod request;
mod rules;
mod several;
mod ties;

use engine::Module;
use engine::prelude::*;
use keyspace::typed;
use store::Entry;
use timeseries::Series;

pub(crate) use self::ties::{follow_rename, lock_for_rename};

pub(super) static MODULE: Module = Module {
    name: "timeseries",
    categories: &[(
        "timeseries",
        &[&create::FAMILY, &add::FAMILY, &rules::FAMILY, &read::FAMILY, &several::FAMILY],
    )],
    value_types: &[&timeseries::TYPE],
};

const GROWS: u32 = WRITE | DENY_OOM;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "timeseries", category: 0, commands }
}

fn error(text: &str) -> Error {
    Error::message(format!("TSDB: {text}"))
}

fn missing() -> Error {
    error("the key does not exist")
}

/// RedisTimeSeries puts ERR before WRONGTYPE.
fn reword(error: Error) -> Error {
    match error {
        Error::WrongType => Error::message(error.to_string()),
        other => other,
    }
}

fn existing(entry: Option<&Entry>) -> Result<&Series> {
    typed(entry).map_err(reword)?.ok_or_else(missing)
}

fn edit_existing<'a>(step: &'a mut Step, key: Key<'a>) -> Result<Edit<'a, Series>> {
    step.edit(key).map_err(reword)?.ok_or_else(missing)
}

/// Decoding a sample takes about a tenth of the time that an element of a collection does.
fn expect_work_on_samples(samples: usize) {
    expect_work(samples / 8);
}

#[test]
fn the_settings_know_every_aggregator() {
    let names = timeseries::Aggregator::ALL.map(|(_, name)| name);
    assert_eq!(names.join(" "), config::modules::AGGREGATORS);
}

#[test]
fn a_series_survives_dump_and_restore() {
    use timeseries::{DuplicatePolicy, Sample};

    let settings = options::Changes::default().applied_to(options::defaults(&Default::default()));
    let settings = timeseries::Settings { chunk_size: 48, ..settings };
    let mut series = Series::new(settings, [("room", "1")].into_iter().collect());
    for time in 0..40 {
        let sample = Sample { time, value: time as f64 / 3.0 };
        series.add(sample, DuplicatePolicy::Block, |_, _| {}).unwrap();
    }
    super::tests::check_round_trip(series, 0x4d20_c1f9_360f_1009);
}
