//! A part of an index: some documents, numbered from 0, with their terms and columns.
//!
//! A part never changes. Writes make new parts, and [`merge`] makes one of several.

mod bits;
mod builder;
mod columns;
mod extract;
mod inverter;
mod merge;
mod postings;
mod terms;
mod vectors;

use std::sync::OnceLock;

pub(crate) use bits::Bits;
pub(crate) use builder::Builder;
pub(crate) use columns::{Column, Span, Strings};
pub(crate) use extract::Refusal;
pub(crate) use merge::merge;
pub(crate) use postings::{BLOCK, Cursor, END, Place, Postings};
pub(crate) use terms::{TermAt, TermKind, Terms, hash_of, is_of_text, text_of};
pub(crate) use vectors::NewVectors;

use crate::host::Slots;

/// A part with fewer keys than this keeps no bit for each slot.
const FEW_KEYS: u32 = 256;

#[derive(Default)]
pub(crate) struct Part {
    pub(crate) keys: Strings,
    pub(crate) fingerprints: Vec<u64>,
    /// The sum of the frequencies of a document's words.
    pub(crate) lengths: Vec<u32>,
    /// The largest frequency of any of its terms.
    pub(crate) top_frequencies: Vec<u16>,
    pub(crate) scores: Vec<f32>,
    pub(crate) terms: Terms,
    /// By the number of the field. A part that is older than a field lacks its column.
    columns: Vec<Column>,
    /// The index takes these when it takes the part. It keeps vectors apart, so no merge moves them.
    pub(crate) vectors: Vec<NewVectors>,
    pub(crate) shortest_length: u32,
    pub(crate) best_score: f32,
    pub(crate) bytes: usize,
    /// In a cluster, the slots of its keys, once a query has asked.
    slots: OnceLock<Bits>,
}

impl Part {
    pub(crate) fn len(&self) -> u32 {
        self.lengths.len() as u32
    }

    pub(crate) fn column(&self, field: usize) -> Option<&Column> {
        self.columns.get(field)
    }

    /// Whether all its keys are in these slots.
    pub(crate) fn is_within(&self, slots: &Slots) -> bool {
        let mut keys = (0..self.len()).map(|doc| self.keys.get(doc));
        if self.len() < FEW_KEYS {
            return keys.all(|key| slots.has_key(key));
        }
        let used = self.slots.get_or_init(|| {
            let mut used = Bits(vec![0; slots.bits.len()]);
            keys.for_each(|key| used.insert((slots.slot_of)(key).into()));
            used
        });
        used.words().zip(&slots.bits).all(|(used, own)| used & !own == 0)
    }

    pub(crate) fn column_bytes(&self) -> usize {
        self.columns.iter().map(Column::bytes).sum()
    }

    fn finish(mut self) -> Self {
        self.keys.shrink();
        self.fingerprints.shrink_to_fit();
        self.lengths.shrink_to_fit();
        self.top_frequencies.shrink_to_fit();
        self.scores.shrink_to_fit();
        self.columns.iter_mut().for_each(Column::finish);
        self.shortest_length = self.lengths.iter().copied().min().unwrap_or(0);
        self.best_score = self.scores.iter().copied().fold(0.0, f32::max);
        let by_document = size_of::<u64>() + size_of::<u32>() + size_of::<u16>() + size_of::<f32>();
        self.bytes = size_of::<Self>()
            + self.keys.bytes()
            + self.lengths.len() * by_document
            + self.terms.bytes()
            + self.column_bytes();
        self
    }
}
