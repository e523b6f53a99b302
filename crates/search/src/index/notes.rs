//! What writes leave for an index: keys, with copies of what it needs of their values.

use std::ops::Range;

use crate::bytes::{Reader, Writer};
use crate::document::{Fields, Found, Sources, Values};
use crate::limits;
use crate::schema::Schema;

#[derive(Clone)]
enum Content {
    /// The key is no document any more.
    Gone,
    /// Where the copies of the schema's sources are.
    Hash(Range<usize>),
    /// It shares its containers with the key's value.
    Json(json::Value),
}

#[derive(Clone)]
pub(super) struct Note {
    key: Range<usize>,
    content: Content,
    /// When the whole key is due.
    pub(super) deadline: Option<u64>,
}

/// Notes in the order of their writes. Adding one allocates nothing of its own.
#[derive(Default)]
pub struct Notes {
    bytes: Writer,
    pub(super) notes: Vec<Note>,
    json_bytes: usize,
    /// How many of the keys have been deleted.
    pub(super) deletions: usize,
}

const ABSENT: u64 = 0;
const LASTING: u64 = 1;
/// A field that expires is marked with its deadline plus this.
const EXPIRING: u64 = 2;

impl Notes {
    pub fn is_empty(&self) -> bool {
        self.notes.is_empty()
    }

    pub fn len(&self) -> usize {
        self.notes.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.0.len() + size_of_val(&*self.notes) + self.json_bytes
    }

    fn add_key(&mut self, key: &[u8]) -> Range<usize> {
        let start = self.bytes.0.len();
        self.bytes.0.extend_from_slice(key);
        start..self.bytes.0.len()
    }

    pub fn add_deletion(&mut self, key: &[u8]) {
        self.deletions += 1;
        self.add_other_type(key);
    }

    /// For a key whose value is of a type that the index does not take.
    pub fn add_other_type(&mut self, key: &[u8]) {
        let key = self.add_key(key);
        self.notes.push(Note { key, content: Content::Gone, deadline: None });
    }

    #[inline]
    pub fn add_hash(
        &mut self,
        key: &[u8],
        fields: &impl Fields,
        deadline: Option<u64>,
        schema: &Schema,
    ) {
        let key = self.add_key(key);
        for source in &schema.sources {
            let Some((value, deadline)) = fields.get(source) else {
                self.bytes.integer(ABSENT);
                continue;
            };
            self.bytes.integer(deadline.map_or(LASTING, |deadline| deadline + EXPIRING));
            // So much of a larger value is enough to have the document refused.
            self.bytes.string(&value[..value.len().min(limits::DOCUMENT_BYTES + 1)]);
        }
        let content = Content::Hash(key.end..self.bytes.0.len());
        self.notes.push(Note { key, content, deadline });
    }

    pub fn add_json(&mut self, key: &[u8], root: &json::Value, deadline: Option<u64>) {
        let key = self.add_key(key);
        self.json_bytes += root.heap_bytes();
        self.notes.push(Note { key, content: Content::Json(root.clone()), deadline });
    }

    /// Moves the other's notes here. It keeps its room.
    pub(super) fn append(&mut self, other: &mut Self) {
        let offset = self.bytes.0.len();
        self.bytes.0.append(&mut other.bytes.0);
        self.json_bytes += std::mem::take(&mut other.json_bytes);
        self.deletions += std::mem::take(&mut other.deletions);
        self.notes.extend(other.notes.drain(..).map(|mut note| {
            note.key = offset + note.key.start..offset + note.key.end;
            if let Content::Hash(copy) = &mut note.content {
                *copy = offset + copy.start..offset + copy.end;
            }
            note
        }));
    }

    pub(super) fn key(&self, note: &Note) -> &[u8] {
        &self.bytes.0[note.key.clone()]
    }

    /// One note of a hash, by itself.
    pub(super) fn only(&self, note: &Note) -> Self {
        let Content::Hash(copy) = &note.content else { unreachable!("only fields expire") };
        let bytes = Writer(self.bytes.0[note.key.start..copy.end].to_vec());
        let content = Content::Hash(note.key.len()..bytes.0.len());
        let notes = vec![Note { key: 0..note.key.len(), content, deadline: note.deadline }];
        Self { bytes, notes, ..Self::default() }
    }

    /// A document's values without the fields that are due at `now`, and when the next of them is.
    pub(super) fn values<'a>(
        &'a self,
        note: &'a Note,
        sources: &Sources,
        now: u64,
    ) -> Option<(Values<'a>, Option<u64>)> {
        let mut copy = match &note.content {
            Content::Gone => return None,
            Content::Json(root) => {
                return Some((sources.find(crate::document::Document::Json(root)), None));
            }
            Content::Hash(copy) => Reader(&self.bytes.0[copy.clone()]),
        };
        let (mut values, mut next_due) = (Values::new(), None::<u64>);
        while let Some(mark) = copy.integer() {
            let value = (mark != ABSENT).then(|| copy.string().expect("it was written here"));
            let deadline = mark.checked_sub(EXPIRING);
            let value = value.filter(|_| deadline.is_none_or(|deadline| deadline > now));
            next_due = next_due.into_iter().chain(deadline.filter(|_| value.is_some())).min();
            values.push(value.map_or(Found::Nothing, Found::Bytes));
        }
        Some((values, next_due))
    }
}
