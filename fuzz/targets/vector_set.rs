//! A vector set's payload, or else a FILTER with attributes on the lines after it. A set that is
//! accepted must bear searches, additions and removals.
#![no_main]

mod payload;

use vector::{Filter, Layout, Quantisation, Query, TYPE, VectorSet};

static TYPES: rdb::ModuleTypes = &[&TYPE];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(entry) = payload::restore(data, TYPES) {
        exercise(entry.get::<VectorSet>().unwrap().clone());
    } else if let Ok(text) = str::from_utf8(data) {
        let (expression, attributes) = text.split_once('\n').unwrap_or((text, "{}"));
        _ = Filter::parse(expression).map(|filter| apply(&filter, attributes));
    }
});

fn apply(filter: &Filter, attributes: &str) {
    let quantisation = Quantisation::Q8;
    let mut set =
        VectorSet::new(Layout { dimensions: 1, input_dimensions: None, quantisation, m: 4 });
    set.add(b"a", &[1.0], Some(attributes.as_bytes()), 1);
    let query = Query { count: 1, ef: 1, filter: Some(filter), most_steps: None, is_exact: true };
    set.search(&set.probe(&[1.0]).unwrap(), &query);
}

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
