//! An index at one instant. A query works on one of these, and so holds no lock.

use std::sync::Arc;

use crate::host::Slots;
use crate::part::{Bits, Part, Postings};

/// A part, and which of its documents are still there.
#[derive(Clone)]
pub(crate) struct Slice {
    pub(crate) part: Arc<Part>,
    /// Each document's id in the whole index. They rise, also from one slice to the next.
    pub(super) ids: Arc<[u64]>,
    pub(crate) live: Arc<Bits>,
    pub(crate) live_count: u32,
    pub(super) is_merging: bool,
}

impl Slice {
    pub(super) fn new(part: Part, ids: Arc<[u64]>) -> Self {
        assert_eq!(part.len() as usize, ids.len());
        let (live, live_count) = (Arc::new(Bits::full(part.len())), part.len());
        Self { part: Arc::new(part), ids, live, live_count, is_merging: false }
    }

    pub(crate) fn has_tombstones(&self) -> bool {
        self.live_count < self.part.len()
    }

    /// How many of a term's documents are still there.
    pub(crate) fn count_live(&self, postings: Postings) -> u32 {
        if !self.has_tombstones() {
            return postings.count;
        }
        if postings.has_bitmap() {
            return postings
                .bitmap()
                .zip(self.live.words())
                .map(|(a, b)| (a & b).count_ones())
                .sum();
        }
        let mut count = 0;
        postings.for_each_block(false, |docs, _| {
            count += docs.iter().filter(|&&doc| self.live.contains(doc)).count() as u32;
        });
        count
    }

    fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.live.to_list().into_iter().map(|doc| self.part.keys.get(doc))
    }

    fn bytes(&self) -> usize {
        self.part.bytes + size_of_val(&*self.ids) + size_of_val(&*self.live.0)
    }
}

#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) slices: Vec<Slice>,
    pub documents: u64,
    /// The sum of the documents' lengths.
    pub(crate) length: u64,
    /// When a document, or a field of one, is next due.
    pub(super) next_deadline: Option<u64>,
}

/// What the parts of an index hold, tombstones included. A term counts once in each part.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub parts: u64,
    pub terms: u64,
    pub records: u64,
    pub term_bytes: u64,
    pub column_bytes: u64,
    pub document_bytes: u64,
}

impl Snapshot {
    /// Of one part alone.
    pub(crate) fn of(part: Part) -> Self {
        let (documents, length) =
            (part.len().into(), part.lengths.iter().map(|&it| u64::from(it)).sum());
        let slices = vec![Slice::new(part, (0..documents).collect())];
        Self { slices, documents, length, next_deadline: None }
    }

    /// The slice and the number of a document that is in one.
    pub(super) fn locate(&self, id: u64) -> (usize, u32) {
        let slice = self.slices.partition_point(|slice| slice.ids[0] <= id) - 1;
        (slice, self.slices[slice].ids.binary_search(&id).expect("the id is in use") as u32)
    }

    pub(super) fn bytes(&self) -> usize {
        self.slices.iter().map(Slice::bytes).sum()
    }

    pub fn sizes(&self) -> Sizes {
        let mut sizes = Sizes { parts: self.slices.len() as u64, ..Sizes::default() };
        for slice in &self.slices {
            let (terms, column_bytes) = (&slice.part.terms, slice.part.column_bytes());
            sizes.terms += terms.all().len() as u64;
            sizes.records += terms.records;
            sizes.term_bytes += terms.bytes() as u64;
            sizes.column_bytes += column_bytes as u64;
            sizes.document_bytes += (slice.bytes() - terms.bytes() - column_bytes) as u64;
        }
        sizes
    }

    /// How many documents it has in these slots, or in all.
    pub fn count(&self, slots: Option<&Slots>) -> u64 {
        let of_slice = |slice: &Slice| match slots.filter(|slots| !slice.part.is_within(slots)) {
            Some(slots) => slice.keys().filter(|key| slots.has_key(key)).count() as u64,
            None => slice.live_count.into(),
        };
        self.slices.iter().map(of_slice).sum()
    }

    /// The keys of all its documents.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.slices.iter().flat_map(Slice::keys)
    }
}
