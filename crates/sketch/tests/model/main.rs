//! Each sketch beside an exact model of what it has been told.

mod counts;
mod digests;
mod filters;

use rdb::{Decoder, Encoder};
use store::{Entry, Key, ModuleType, ModuleValue};

static TYPES: &[&ModuleType] = &[
    &russet_sketch::bloom::TYPE,
    &russet_sketch::cuckoo::TYPE,
    &russet_sketch::count_min::TYPE,
    &russet_sketch::top_k::TYPE,
    &russet_sketch::t_digest::TYPE,
];

fn dump(value: &(impl ModuleValue + Clone)) -> Vec<u8> {
    Encoder::new(false).dump(&Entry::with_object(Key::new(b"key"), value.clone()))
}

/// What a replica would have after a full sync.
fn reloaded<T: ModuleValue + Clone>(value: &T) -> T {
    let entry = Decoder::new(keyspace::small_form_limits(&Default::default()), TYPES)
        .restore(Key::new(b"key"), &dump(value));
    entry.unwrap().get::<T>().unwrap().clone()
}

fn item(number: u32) -> Vec<u8> {
    format!("{}{number}", "x".repeat(number as usize % 11)).into_bytes()
}
