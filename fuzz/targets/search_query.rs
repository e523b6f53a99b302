//! The query and the options of FT.SEARCH and FT.SPELLCHECK, a word to a line.
#![no_main]

mod shop;

use std::sync::Arc;

use search::{Hits, Reach, Search, Settings, Spellcheck};
use shop::Keys;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (words, settings) = (shop::words(data), Settings::default());
    shop::with_each(|schema, snapshot| {
        if let Ok(request) = Search::parse(&words, schema, settings) {
            _ = (request.query.explain(schema), request.coverage(schema));
            let keys = &mut Keys::of(schema);
            if let Ok(hits) = request.run(schema, Arc::clone(snapshot), Reach::Share(None), keys) {
                assert!(hits.hits.len() as u64 <= hits.total && hits.total <= snapshot.documents);
                request.merge([Hits::decode(&hits.encode()).unwrap(), hits]);
            }
        }
        if let Ok(request) = Spellcheck::parse(&words, schema, |_| Some(Arc::default()), settings) {
            let keys = &mut Keys::of(schema);
            _ = request.neighbours(snapshot, keys).and_then(|it| request.corrections(it, keys));
        }
    });
});
