//! A vector set's payload, or else a FILTER with attributes on the lines after it. A set that is
//! accepted must bear searches, additions and removals.
#![no_main]

mod payload;

use vector::{Filter, Query, TYPE, VectorSet};

static TYPES: rdb::ModuleTypes = &[&TYPE];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(entry) = payload::restore(data, TYPES) {
        exercise(entry.get::<VectorSet>().unwrap().clone());
    } else if let Ok(text) = str::from_utf8(data) {
        let (expression, attributes) = text.split_once('\n').unwrap_or((text, "{}"));
        _ = Filter::parse(expression).map(|filter| filter.accepts(attributes.as_bytes()));
    }
});

fn exercise(mut set: VectorSet) {
    let (ones, filter) = (vec![1.0; set.layout().dimensions], Filter::parse(".a > 0").ok());
    let probe = set.probe(&ones).unwrap();
    for (filter, most_steps) in [(None, None), (filter.as_ref(), None), (filter.as_ref(), Some(2))]
    {
        set.search(&probe, &Query { count: 1, ef: 1, filter, most_steps, is_exact: false });
    }
    set.add(b"new", &ones, None, 8);
    let (name, vector) = (set.name(0).to_vec(), set.restored_vector(0));
    set.add(&name, &vector, Some(b"{}"), 8);
    payload::assert_loads(set.clone(), TYPES);
    while set.len() > 1 {
        set.remove(0);
    }
    payload::assert_loads(set, TYPES);
}
