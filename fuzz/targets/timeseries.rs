//! A series as a file holds it, rules and all. One that is accepted must bear writes and queries.
#![no_main]

mod payload;

use std::borrow::Cow;

use store::{LoadFault, ModuleReader, Provenance, Typed};
use timeseries::{
    Aggregation, Aggregator, Buckets, DuplicatePolicy, MAX_TIME, Query, Sample, Series, TYPE,
};

static TYPES: rdb::ModuleTypes = &[&TYPE];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // RESTORE drops the rules, so any other input is read as bare fields.
    if let Some(entry) = payload::restore(data, TYPES) {
        exercise(entry.get::<Series>().unwrap().clone());
    } else if let [version, fields @ ..] = data
        && let Ok(value) =
            (TYPE.load)(&mut Fields(fields), (version % 10).into(), Provenance::Stored)
    {
        exercise(Series::within(&value).unwrap().clone());
    }
});

/// A number is one byte, or 255 and eight more. A double is the same, and a string has a length.
struct Fields<'a>(&'a [u8]);

impl ModuleReader for Fields<'_> {
    fn unsigned(&mut self) -> Result<u64, LoadFault> {
        match *self.0.split_off_first().ok_or(LoadFault::Unreadable)? {
            u8::MAX => {
                let bytes = self.0.split_off(..8).ok_or(LoadFault::Unreadable)?;
                Ok(u64::from_le_bytes(bytes.try_into().unwrap()))
            }
            small => Ok(small.into()),
        }
    }

    fn double(&mut self) -> Result<f64, LoadFault> {
        self.unsigned().map(f64::from_bits)
    }

    fn string(&mut self) -> Result<Cow<'_, [u8]>, LoadFault> {
        let len = self.unsigned()? as usize;
        self.0.split_off(..len).map(Cow::from).ok_or(LoadFault::Unreadable)
    }
}

fn exercise(mut series: Series) {
    let last = series.last().unwrap_or_default().time;
    let mut target = Series::new(*series.settings(), Default::default());
    for time in [last, last / 2, last + 1, last + 5000].map(|time| time.min(MAX_TIME)) {
        let sample = Sample { time, value: 0.1 };
        _ = series.add(sample, DuplicatePolicy::Sum, |_, effect| _ = target.apply(&effect));
    }
    series.rules().iter().for_each(|rule| _ = rule.latest());
    let aggregation = Aggregation {
        aggregators: Aggregator::ALL.map(|(aggregator, _)| aggregator).into(),
        buckets: Buckets { duration: last / 7 + 1, alignment: 3 },
        time_offset: 0,
        reports_empty: true,
    };
    let query = Query {
        times: 1..=MAX_TIME,
        only_times: None,
        only_values: None,
        aggregation: Some(aggregation),
        count: 20,
        is_reversed: last.is_multiple_of(2),
    };
    _ = query.run(&series, None, 1000);
    series.remove(last / 3..=MAX_TIME, |_, effect| _ = target.apply(&effect));
    payload::assert_loads(series, TYPES);
    payload::assert_loads(target, TYPES);
}
