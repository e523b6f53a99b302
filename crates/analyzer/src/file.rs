//! The keys in an RDB file.

use std::collections::HashMap;
use std::io::Read;
use std::time::UNIX_EPOCH;

use rdb::{Decoder, FileError, Limits, ModuleTypes, Splitter, Surveyed};
use store::{Entry, Value};

use crate::analysis::{Analysis, Key};

/// Builds each value as a server would, and drops it again.
pub fn read(
    source: impl Read,
    size: u64,
    limits: Limits,
    module_types: ModuleTypes,
    analysis: &mut Analysis,
) -> Result<(), FileError> {
    let mut splitter = Splitter::new(source, size, true)?.passing_modules();
    let mut decoder = Decoder::for_stored(limits, module_types);
    let mut saved_at = None;
    let mut has_foreign = false;
    while let Some(chunk) = splitter.next_chunk()? {
        let now = *saved_at.get_or_insert_with(|| {
            let mut fields = HashMap::new();
            chunk.leading_aux(&mut fields);
            let stored = fields.get(&b"ctime"[..]).and_then(|it| store::parse_integer(it));
            let present = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
            stored.unwrap_or(present).saturating_mul(1000)
        });
        chunk.survey(&mut decoder, |db, name, deadline, value| {
            let (kind, bytes, length) = match &value {
                Surveyed::Entry(entry) => {
                    (entry.type_name(), size_of::<Entry>() + entry.bytes(), length(entry))
                }
                Surveyed::Foreign { module, bytes } => {
                    has_foreign = true;
                    (module.as_str(), name.len() + bytes, None)
                }
            };
            let ttl_ms = deadline.map(|deadline| (deadline as i64).saturating_sub(now));
            let (bytes, length) = (bytes as u64, length.map(|it| it as u64));
            analysis.add(&Key { db, name, kind, bytes, length, ttl_ms });
        })?;
    }
    let note =
        "Bytes are what a key takes in Russet's memory. TTLs count from when the file was saved.";
    analysis.notes.push(note.into());
    if has_foreign {
        analysis.notes.push("Types that Russet lacks count with their size in the file.".into());
    }
    Ok(())
}

fn length(entry: &Entry) -> Option<usize> {
    match entry.value() {
        Value::String(text) => Some(text.len()),
        Value::List(list) => Some(list.len()),
        Value::Set(set) => Some(set.len()),
        Value::SortedSet(set) => Some(set.len()),
        Value::Hash(hash) => Some(hash.len()),
        Value::Stream(stream) => Some(stream.len()),
        Value::Array(array) => Some(array.count()),
        Value::Module(_) => None,
    }
}
