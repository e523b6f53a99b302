//! A snapshot with Russet's or Redis's definitions and with suggestions; or `s` and the words of
//! FT.CREATE, each on a line; or what a shard answers. A definition that is accepted must index
//! documents, and be accepted again once it has been written.
#![no_main]

#[expect(dead_code, reason = "this target makes indexes of its own")]
mod shop;

use config::Config;
use rdb::{Decoder, FileError, Item, Splitter};
use search::{Catalog, Hits, Neighbours, Report, Schema, Statistics, Suggestions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut catalog = Catalog::decode(data).unwrap_or_default();
    if let [b's', words @ ..] = data {
        _ = Schema::parse(&shop::words(words)).and_then(|schema| catalog.create(b"i", schema));
    }
    _ = read_file(data, &mut catalog);
    assert_eq!(Catalog::decode(&catalog.encode()).unwrap().encode(), catalog.encode());
    catalog.indexes().values().for_each(|definition| _ = shop::indexed(&definition.schema, 1));

    _ = (
        Hits::decode(data),
        Statistics::decode(data),
        Neighbours::decode(data),
        Report::decode(data),
    );
    let mut suggestions = Suggestions::default();
    for word in shop::words(data).into_iter().take(8).filter(|word| word.len() < 32) {
        suggestions.complete(word, true, 3);
        suggestions.insert(word, 1.0, word);
    }
});

fn read_file(data: &[u8], catalog: &mut Catalog) -> Result<(), FileError> {
    let limits = keyspace::small_form_limits(&Config::default());
    let mut decoder = Decoder::new(limits, commands::module_types());
    let mut splitter = Splitter::new(data, data.len() as u64, false)?;
    while let Some(chunk) = splitter.next_chunk()? {
        chunk.decode(&mut decoder, |item| {
            match item {
                Item::Aux(_, value) => _ = Catalog::decode(&value).map(|new| *catalog = new),
                Item::ModuleAux(record) => _ = catalog.take_over(&record),
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(())
}
