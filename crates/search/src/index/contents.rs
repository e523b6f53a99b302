//! What an index holds, as the one thread that may change it sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashMap;
use hashbrown::HashTable;

use super::notes::Notes;
use super::snapshot::Snapshot;
use super::vectors::Upkeep;
use crate::document::HASHER;
use crate::part::{Part, Refusal};
use crate::schema::Schema;
use crate::words::Name;

/// The keys are spread over this many tables, so that growing one is quick in the largest index.
const TABLES: usize = 64;
/// About what the two maps take for a document with a deadline.
const TIMER_BYTES: usize = 72;

/// A document's id, and enough of its key's hash to move it without reading the key.
#[derive(Clone, Copy)]
struct Known {
    hash: u32,
    id: [u32; 2],
}

impl Known {
    fn id(self) -> u64 {
        u64::from(self.id[0]) << 32 | u64::from(self.id[1])
    }
}

/// A table takes its buckets from the low bits and its tags from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn table_and_hash(key: &[u8]) -> (usize, u32) {
    let hash = HASHER.hash_one(key);
    ((hash >> 32) as usize % TABLES, hash as u32)
}

/// When a document changes by itself.
pub(super) struct Timer {
    pub(super) deadline: u64,
    /// If only a field is due then, the note from which the rest is indexed again.
    pub(super) rest: Option<Box<(Arc<Schema>, Notes)>>,
}

impl Timer {
    fn bytes(&self) -> usize {
        TIMER_BYTES + self.rest.as_ref().map_or(0, |rest| size_of_val(&**rest) + rest.1.bytes())
    }
}

/// The documents that could not be indexed.
#[derive(Clone, Default)]
pub struct Failures {
    pub count: u64,
    /// The last one's key, and what was wrong.
    pub last: Option<(Name, String)>,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub failures: Failures,
    /// By the number of the field.
    pub field_failures: BTreeMap<usize, Failures>,
    /// The id of the latest document.
    pub last_id: u64,
    pub indexing_seconds: f64,
    pub merges: u64,
    pub merging_seconds: f64,
    pub merged_away_bytes: u64,
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) snapshot: Snapshot,
    /// It has the same fields as the snapshot's vectors.
    pub(super) upkeep: BTreeMap<usize, Upkeep>,
    /// There are none until the first document comes.
    tables: Vec<HashTable<Known>>,
    timers: BTreeMap<(u64, u64), Timer>,
    deadlines: HashMap<u64, u64>,
    timer_bytes: usize,
    pub(super) tally: Tally,
}

impl Contents {
    fn find(&self, key: &[u8]) -> Option<u64> {
        let (table, hash) = table_and_hash(key);
        let is_key = |known: &Known| {
            known.hash == hash && {
                let (slice, doc) = self.snapshot.locate(known.id());
                self.snapshot.slices[slice].part.keys.get(doc) == key
            }
        };
        self.tables.get(table)?.find(spread(hash), is_key).map(|known| known.id())
    }

    /// The id of a key's document, if that has this fingerprint.
    pub(super) fn find_unchanged(&self, key: &[u8], fingerprint: u64) -> Option<u64> {
        self.find(key).filter(|&id| {
            let (slice, doc) = self.snapshot.locate(id);
            self.snapshot.slices[slice].part.fingerprints[doc as usize] == fingerprint
        })
    }

    pub(super) fn remove_key(&mut self, key: &[u8]) {
        if let Some(id) = self.find(key) {
            self.remove(id);
        }
    }

    /// Leaves a tombstone, and returns the document's timer.
    fn remove(&mut self, id: u64) -> Option<Timer> {
        let (slice, doc) = self.snapshot.locate(id);
        let slice = &mut self.snapshot.slices[slice];
        Arc::make_mut(&mut slice.live).remove(doc);
        slice.live_count -= 1;
        self.snapshot.documents -= 1;
        self.snapshot.length -= u64::from(slice.part.lengths[doc as usize]);
        let (table, hash) = table_and_hash(slice.part.keys.get(doc));
        let table = &mut self.tables[table];
        table.find_entry(spread(hash), |it| it.id() == id).ok().expect("the key is known").remove();
        if table.len() < table.capacity() / 8 {
            table.shrink_to_fit(|known| spread(known.hash));
        }
        for (vectors, upkeep) in self.snapshot.vectors.values_mut().zip(self.upkeep.values_mut()) {
            vectors.remove(id, upkeep);
        }
        self.set_timer(id, None)
    }

    /// Its documents take the place of those with the same keys. Returns the first one's id.
    pub(super) fn add(&mut self, part: Part) -> u64 {
        let first = self.tally.last_id + 1;
        self.tally.last_id += u64::from(part.len());
        self.tables.resize_with(TABLES, HashTable::new);
        self.snapshot.push(part, first);
        self.snapshot.vectors.keys().for_each(|&field| _ = self.upkeep.entry(field).or_default());
        let part = Arc::clone(&self.snapshot.slices.last().expect("it was just added").part);
        for (doc, id) in (0..part.len()).zip(first..) {
            self.remove_key(part.keys.get(doc));
            let (table, hash) = table_and_hash(part.keys.get(doc));
            let known = Known { hash, id: [(id >> 32) as u32, id as u32] };
            self.tables[table].insert_unique(spread(hash), known, |known| spread(known.hash));
        }
        first
    }

    /// Returns the timer that the document had.
    pub(super) fn set_timer(&mut self, id: u64, timer: Option<Timer>) -> Option<Timer> {
        let old = self.deadlines.remove(&id).and_then(|due| self.timers.remove(&(due, id)));
        self.timer_bytes -= old.as_ref().map_or(0, Timer::bytes);
        if let Some(timer) = timer {
            self.timer_bytes += timer.bytes();
            self.deadlines.insert(id, timer.deadline);
            self.timers.insert((timer.deadline, id), timer);
        } else if self.deadlines.len() < self.deadlines.capacity() / 8 {
            self.deadlines.shrink_to_fit();
        }
        old
    }

    /// Removes a document that is due, or has a field that is.
    pub(super) fn take_due(&mut self, now: u64) -> Option<Timer> {
        let (deadline, id) = *self.timers.first_key_value()?.0;
        (deadline <= now).then(|| self.remove(id))?
    }

    pub(super) fn count_failure(&mut self, key: &[u8], refusal: Refusal) {
        let of_field =
            refusal.field.map(|field| self.tally.field_failures.entry(field).or_default());
        for failures in of_field.into_iter().chain([&mut self.tally.failures]) {
            failures.count += 1;
            failures.last = Some((key[..key.len().min(1024)].into(), refusal.reason.clone()));
        }
    }

    /// What queries are to see from now on, and the memory of all.
    pub(super) fn publish(&mut self) -> (Snapshot, usize) {
        self.snapshot.slices.retain(|slice| slice.live_count > 0 || slice.is_merging);
        self.snapshot.next_deadline = self.timers.first_key_value().map(|(key, _)| key.0);
        let table_bytes: usize = self.tables.iter().map(HashTable::allocation_size).sum();
        (self.snapshot.clone(), self.snapshot.bytes() + table_bytes + self.timer_bytes)
    }
}
