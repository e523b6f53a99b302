//! A part's terms in order, each with its postings.

use ahash::HashMap;
use hashbrown::HashTable;

use super::postings::{Postings, PostingsWriter, Shape};
use crate::bytes::{put_varint, take_varint};
use crate::document::HASHER;

/// What a term is of. This starts its key, so the terms of one kind lie together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TermKind {
    Word,
    Stem,
    Sound,
    /// The name of a group of synonyms.
    Group,
    /// With the number of the field, as are the rest.
    Tag(usize),
    /// The document lacks the field. The term has no text.
    Missing(usize),
}

const TAG: u8 = 4;

impl TermKind {
    #[inline]
    pub(crate) fn start_key(self, key: &mut Vec<u8>) {
        key.clear();
        let (kind, field) = match self {
            Self::Word => (0, None),
            Self::Stem => (1, None),
            Self::Sound => (2, None),
            Self::Group => (3, None),
            Self::Tag(field) => (TAG, Some(field)),
            Self::Missing(field) => (TAG + 1, Some(field)),
        };
        key.push(kind);
        if let Some(field) = field {
            key.extend((field as u16).to_be_bytes());
        }
    }

    pub(crate) fn key(self, text: &[u8]) -> Vec<u8> {
        let mut key = Vec::with_capacity(3 + text.len());
        self.start_key(&mut key);
        key.extend_from_slice(text);
        key
    }
}

/// Whether a term is one of text, and so has frequencies, fields and positions.
pub(crate) fn is_of_text(key: &[u8]) -> bool {
    key[0] < TAG
}

/// A key without its kind.
pub(crate) fn text_of(key: &[u8]) -> &[u8] {
    &key[if is_of_text(key) { 1 } else { 3 }..]
}

#[inline]
pub(crate) fn hash_of(key: &[u8]) -> u64 {
    HASHER.hash_one(key)
}

/// Where in a part's bytes a term is.
#[derive(Clone, Copy)]
pub(crate) struct TermAt(u32);

#[derive(Default)]
pub(crate) struct Terms {
    /// Each key, and right behind it its postings, so that a lookup touches few cache lines.
    bytes: Vec<u8>,
    sorted: Vec<TermAt>,
    table: HashTable<TermAt>,
    pub(crate) shapes: Vec<Shape>,
    /// The number of postings of all terms.
    pub(crate) records: u64,
}

#[inline]
fn split(bytes: &[u8], at: TermAt) -> (&[u8], &[u8]) {
    let mut rest = &bytes[at.0 as usize..];
    let len = take_varint(&mut rest);
    rest.split_at(len as usize)
}

impl Terms {
    pub(crate) fn all(&self) -> &[TermAt] {
        &self.sorted
    }

    #[inline]
    pub(crate) fn key(&self, at: TermAt) -> &[u8] {
        split(&self.bytes, at).0
    }

    #[inline]
    pub(crate) fn postings(&self, at: TermAt) -> Postings<'_> {
        Postings::read(split(&self.bytes, at).1)
    }

    #[inline]
    pub(crate) fn find(&self, key: &[u8], hash: u64) -> Option<TermAt> {
        self.table.find(hash, |&at| self.key(at) == key).copied()
    }

    /// The terms whose keys start so.
    pub(crate) fn starting_with(&self, prefix: &[u8]) -> &[TermAt] {
        let from = &self.sorted[self.sorted.partition_point(|&at| self.key(at) < prefix)..];
        &from[..from.partition_point(|&at| self.key(at).starts_with(prefix))]
    }

    pub(crate) fn bytes(&self) -> usize {
        let lists = size_of_val(&*self.sorted) + size_of_val(&*self.shapes);
        self.bytes.capacity() + lists + self.table.allocation_size()
    }
}

/// Takes the terms in order.
#[derive(Default)]
pub(super) struct TermsWriter {
    terms: Terms,
    numbers: HashMap<Shape, u32>,
    /// Postings in a row mostly have one shape.
    last: Option<(Shape, u32)>,
    pub(super) postings: PostingsWriter,
}

impl TermsWriter {
    pub(super) fn with_capacity(bytes: usize) -> Self {
        let terms = Terms { bytes: Vec::with_capacity(bytes), ..Terms::default() };
        Self { terms, ..Self::default() }
    }

    #[inline]
    pub(super) fn number_of(&mut self, shape: Shape) -> u32 {
        if let Some((_, number)) = self.last.filter(|(last, _)| *last == shape) {
            return number;
        }
        let shapes = &mut self.terms.shapes;
        let number = *self.numbers.entry(shape).or_insert_with(|| {
            shapes.push(shape);
            shapes.len() as u32 - 1
        });
        self.last = Some((shape, number));
        number
    }

    /// Ends a term whose postings have been added. Without any, it is left out.
    pub(super) fn end_term(&mut self, key: &[u8], lengths: &[u32]) {
        if self.postings.len() == 0 {
            return;
        }
        let Terms { bytes, sorted, shapes, records, .. } = &mut self.terms;
        sorted.push(TermAt(bytes.len().try_into().expect("a part is far below 4 GB")));
        *records += self.postings.len() as u64;
        put_varint(bytes, key.len() as u32);
        bytes.extend_from_slice(key);
        // A document has few tags and many words, so tags can afford a bitmap sooner.
        let dense_from = if is_of_text(key) { 16 } else { 64 };
        self.postings.finish(bytes, shapes, lengths, dense_from);
    }

    pub(super) fn finish(self) -> Terms {
        let mut terms = self.terms;
        terms.bytes.shrink_to_fit();
        terms.sorted.shrink_to_fit();
        terms.shapes.shrink_to_fit();
        terms.table = HashTable::with_capacity(terms.sorted.len());
        let hash = |&at: &TermAt| hash_of(split(&terms.bytes, at).0);
        for at in &terms.sorted {
            terms.table.insert_unique(hash(at), *at, hash);
        }
        terms
    }
}
