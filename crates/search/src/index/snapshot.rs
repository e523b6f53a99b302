//! An index at one instant. A query works on one of these, and so holds no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::vectors::{VectorSizes, Vectors};
use crate::host::Slots;
use crate::part::{Bits, NewVectors, Part, Postings};

/// A part, and which of its documents are still there.
#[derive(Clone)]
pub(crate) struct Slice {
    pub(crate) part: Arc<Part>,
    /// Each document's id in the whole index. They rise, also from one slice to the next.
    pub(crate) ids: Arc<[u64]>,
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
    /// By the number of the field, for those that have ever had a vector.
    pub(crate) vectors: BTreeMap<usize, Vectors>,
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
        let mut snapshot = Self::default();
        snapshot.push(part, 0);
        snapshot
    }

    /// Adds a part, whose documents get the ids from `first` on.
    pub(super) fn push(&mut self, mut part: Part, first: u64) {
        for NewVectors { doc, field, definition, probes } in std::mem::take(&mut part.vectors) {
            let vectors = self.vectors.entry(field).or_insert_with(|| Vectors::new(definition));
            let loose = Arc::make_mut(&mut vectors.loose);
            probes.iter().for_each(|probe| loose.add(first + u64::from(doc), probe, None));
        }
        self.documents += u64::from(part.len());
        self.length += part.lengths.iter().map(|&it| u64::from(it)).sum::<u64>();
        let ids = (first..first + u64::from(part.len())).collect();
        self.slices.push(Slice::new(part, ids));
    }

    /// The slice and the number of a document, unless it is gone.
    pub(crate) fn find(&self, id: u64) -> Option<(usize, u32)> {
        let index = self.slices.partition_point(|slice| slice.ids[0] <= id).checked_sub(1)?;
        let doc = self.slices[index].ids.binary_search(&id).ok()? as u32;
        self.slices[index].live.contains(doc).then_some((index, doc))
    }

    /// The slice and the number of a document that is in one.
    pub(super) fn locate(&self, id: u64) -> (usize, u32) {
        let slice = self.slices.partition_point(|slice| slice.ids[0] <= id) - 1;
        (slice, self.slices[slice].ids.binary_search(&id).expect("the id is in use") as u32)
    }

    pub(super) fn bytes(&self) -> usize {
        self.slices.iter().map(Slice::bytes).sum::<usize>() + self.vector_bytes()
    }

    fn vector_bytes(&self) -> usize {
        self.vectors.values().map(|it| it.sizes().bytes as usize).sum()
    }

    /// About how much of the index's memory one document has. Those that are gone have theirs too, in
    /// the parts until a merge, and in a graph until they have left it.
    pub(super) fn share_of_one(&self, bytes: usize) -> usize {
        let places: usize = self.slices.iter().map(|slice| slice.part.len() as usize).sum();
        let share = |it: &Vectors| {
            (it.sizes().bytes as usize).checked_div(self.documents as usize + it.dead).unwrap_or(0)
        };
        let of_vectors: usize = self.vectors.values().map(share).sum();
        (bytes - self.vector_bytes()).checked_div(places).unwrap_or(0) + of_vectors
    }

    /// By the number of the field.
    pub fn vector_sizes(&self) -> BTreeMap<usize, VectorSizes> {
        self.vectors.iter().map(|(&field, vectors)| (field, vectors.sizes())).collect()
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

    /// Each of its parts that a later snapshot lacks, as an identity and a size in bytes.
    pub fn parts_gone_from(&self, later: &Self) -> impl Iterator<Item = (usize, usize)> {
        let is_gone =
            |own: &&Slice| !later.slices.iter().any(|it| Arc::ptr_eq(&it.part, &own.part));
        self.slices.iter().filter(is_gone).map(|it| (Arc::as_ptr(&it.part).addr(), it.bytes()))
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
