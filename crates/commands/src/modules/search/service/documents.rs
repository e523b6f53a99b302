//! A key's entry as an index takes it, and as a query reads it.

use keyspace::Now;
use search::{Document, Fields, Notes, Schema};
use store::{Entry, Hash};

use crate::modules::json;

/// A hash without the fields that are due at a time, or with all.
struct Visible<'a>(&'a Hash, Option<Now>);

impl Visible<'_> {
    fn shows(&self, deadline: Option<u64>) -> bool {
        !self.1.zip(deadline).is_some_and(|(now, deadline)| now.has_reached(deadline))
    }
}

impl Fields for Visible<'_> {
    #[inline]
    fn get(&self, name: &[u8]) -> Option<(&[u8], Option<u64>)> {
        self.0.field(name).filter(|it| self.shows(it.deadline)).map(|it| (it.value, it.deadline))
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], &[u8])) {
        self.0.iter().filter(|it| self.shows(it.deadline)).for_each(|it| visit(it.name, it.value));
    }
}

/// When a key goes by itself: at its deadline, or with the last field of a hash.
fn last_deadline(entry: &Entry) -> Option<u64> {
    if !entry.has_timer() {
        return None;
    }
    let of_fields = entry.get::<Hash>().and_then(Hash::last_deadline);
    of_fields.into_iter().chain(entry.deadline()).min()
}

pub(super) fn is_document(entry: &Entry, schema: &Schema) -> bool {
    if schema.is_json {
        entry.get::<json::Document>().is_some()
    } else {
        entry.get::<Hash>().is_some()
    }
}

/// Adds the note that says what a key now holds.
#[inline]
pub(super) fn add_note(notes: &mut Notes, key: &[u8], entry: Option<&Entry>, schema: &Schema) {
    let Some(entry) = entry else { return notes.add_deletion(key) };
    if let Some(hash) = entry.get::<Hash>().filter(|_| !schema.is_json) {
        notes.add_hash(key, &Visible(hash, None), last_deadline(entry), schema);
    } else if let Some(document) = entry.get::<json::Document>().filter(|_| schema.is_json) {
        notes.add_json(key, &document.root, entry.deadline());
    } else {
        notes.add_other_type(key);
    }
}

/// Shows an entry's value as it is at a time, unless it is due or is no document.
pub(in crate::modules::search) fn show_document(
    entry: &Entry,
    now: Now,
    visit: &mut dyn FnMut(Document),
) {
    let is_due = |deadline: Option<u64>| deadline.is_some_and(|deadline| now.has_reached(deadline));
    if is_due(entry.next_deadline()) && is_due(last_deadline(entry)) {
        return;
    }
    if let Some(hash) = entry.get::<Hash>() {
        visit(Document::Hash(&Visible(hash, Some(now))));
    } else if let Some(document) = entry.get::<json::Document>() {
        visit(Document::Json(&document.root));
    }
}
