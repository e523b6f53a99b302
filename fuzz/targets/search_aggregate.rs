//! The steps and the expressions of FT.AGGREGATE and FT.HYBRID, a word to a line. They run as on one
//! server, and as in a cluster.
#![no_main]

mod shop;

use std::sync::Arc;

use search::{Aggregate, Pipeline, Settings};
use shop::Keys;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let words = shop::words(data);
    shop::with_each(|schema, snapshot| {
        let settings = Settings::default();
        let request = Aggregate::parse_hybrid(&words, schema, settings)
            .or_else(|_| Aggregate::parse(&words, schema, settings));
        let Ok(request) = request.map(Arc::new) else { return };
        let start = |keys: &mut Keys| Pipeline::new(&request, schema, Arc::clone(snapshot), keys);
        let keys = &mut Keys::of(schema);
        if let Ok(mut pipeline) = start(keys) {
            while pipeline.next_page(100, keys).is_ok_and(|page| !page.is_last) {}
        }
        let keys = &mut Keys::of(schema);
        if let Ok(share) = start(keys).and_then(|pipeline| pipeline.share(None, keys)) {
            _ = Pipeline::merge(&request, schema, [&share[..]; 2])
                .unwrap()
                .next_page(usize::MAX, keys);
        }
    });
});
