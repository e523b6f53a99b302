//! An index, which follows the notes that writes leave for it.
//!
//! Any thread may take the oldest batch of notes and make a part of it, and several do so at once.
//! They publish in the order in which they took their batches.

mod batch;
mod compaction;
mod contents;
mod notes;
mod report;
mod shelf;
mod snapshot;
mod vectors;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use batch::{Batch, Outcome};
pub use compaction::Effort;
use contents::Contents;
pub use contents::{Failures, Tally};
pub use notes::Notes;
use parking_lot::{Condvar, Mutex};
pub use report::Report;
pub(crate) use shelf::Shelf;
pub(crate) use snapshot::Slice;
pub use snapshot::{Sizes, Snapshot};
pub use vectors::VectorSizes;
pub(crate) use vectors::Vectors;

use crate::error::Result;
use crate::host::Host;
use crate::part::merge;
use crate::schema::Schema;

/// A batch takes no more steps once it has this many notes or bytes.
const BATCH_NOTES: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;
/// Indexing more than this is long work for a query.
const QUICK_BYTES: usize = 8 << 10;

#[derive(Default)]
struct Backlog {
    batches: VecDeque<Batch>,
    /// How many batches have been taken, and how many of those have been published.
    taken: u64,
    published: u64,
    /// The notes that have not been published.
    notes: usize,
    deletions: usize,
}

fn is_full(notes: &Notes) -> bool {
    notes.len() >= BATCH_NOTES || notes.bytes() >= BATCH_BYTES
}

/// Its locks are taken in the order of its fields, and only `contents` is held for more than a moment.
#[derive(Default)]
pub struct Index {
    contents: Mutex<Contents>,
    backlog: Mutex<Backlog>,
    has_published: Condvar,
    snapshot: Mutex<Arc<Snapshot>>,
    backlog_bytes: AtomicUsize,
    content_bytes: AtomicUsize,
    /// The share of that which one document has, tombstones counted.
    document_bytes: AtomicUsize,
    is_closed: AtomicBool,
}

impl Index {
    /// Takes the notes of one step, and says whether a batch has become full.
    pub fn note(&self, schema: &Arc<Schema>, notes: &mut Notes) -> bool {
        let mut backlog = self.backlog.lock();
        self.backlog_bytes.fetch_add(notes.bytes(), Relaxed);
        backlog.notes += notes.len();
        backlog.deletions += notes.deletions;
        let takes_more =
            |last: &&mut Batch| Arc::ptr_eq(&last.schema, schema) && !is_full(&last.notes);
        match backlog.batches.back_mut().filter(takes_more) {
            Some(last) if !is_full(notes) => last.notes.append(notes),
            _ => {
                let batch = Batch { schema: Arc::clone(schema), notes: mem::take(notes) };
                backlog.batches.push_back(batch);
            }
        }
        backlog.batches.back().is_some_and(|last| is_full(&last.notes))
    }

    /// The memory of the notes that have yet to be published.
    pub fn backlog_bytes(&self) -> usize {
        self.backlog_bytes.load(Relaxed)
    }

    pub fn backlog_notes(&self) -> usize {
        self.backlog.lock().notes
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.content_bytes.load(Relaxed) + self.backlog_bytes()
    }

    /// About the memory that deleting one document gives back in the end.
    pub fn document_bytes(&self) -> usize {
        self.document_bytes.load(Relaxed)
    }

    /// Of [`Self::bytes`], about what is left once the backlog is worked off and the parts are merged.
    pub fn lasting_bytes(&self) -> usize {
        let deletions = self.backlog.lock().deletions;
        let documents = (self.snapshot.lock().documents as usize).saturating_sub(deletions);
        size_of::<Self>() + documents * self.document_bytes()
    }

    pub fn tally(&self) -> Tally {
        self.contents.lock().tally.clone()
    }

    /// What has been published, which may lack the latest writes.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshot.lock())
    }

    /// Indexes the oldest batch, and says whether there was one.
    pub fn index_any_batch(&self) -> bool {
        self.index_batch_if(|_| true)
    }

    /// As [`Self::index_any_batch`], but leaves a batch that may still grow.
    pub fn index_full_batch(&self) -> bool {
        self.index_batch_if(|backlog| {
            backlog.batches.len() > 1 || is_full(&backlog.batches[0].notes)
        })
    }

    fn index_batch_if(&self, is_wanted: impl FnOnce(&Backlog) -> bool) -> bool {
        let mut backlog = self.backlog.lock();
        if backlog.batches.is_empty() || !is_wanted(&backlog) {
            return false;
        }
        let batch = backlog.batches.pop_front().expect("there is one");
        let turn = backlog.taken;
        backlog.taken += 1;
        drop(backlog);

        let (started, mut outcome) = (Instant::now(), Outcome::default());
        let mut readings = outcome.read(&batch, 0);
        outcome.spare(&mut readings, &self.contents.lock());
        outcome.build(&readings);
        let seconds = started.elapsed().as_secs_f64();

        self.has_published.wait_while(&mut self.backlog.lock(), |it| it.published < turn);
        self.change(|contents| {
            outcome.apply(contents);
            contents.tally.indexing_seconds += seconds;
        });
        let mut backlog = self.backlog.lock();
        backlog.published += 1;
        backlog.notes -= batch.notes.len();
        backlog.deletions -= batch.notes.deletions;
        self.backlog_bytes.fetch_sub(batch.notes.bytes(), Relaxed);
        self.has_published.notify_all();
        true
    }

    /// Changes the contents, and shows them to queries.
    fn change(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.contents.lock();
        if self.is_closed() {
            return;
        }
        change(&mut contents);
        let (snapshot, bytes) = contents.publish();
        self.content_bytes.store(bytes, Relaxed);
        self.document_bytes.store(snapshot.share_of_one(bytes), Relaxed);
        let old = mem::replace(&mut *self.snapshot.lock(), Arc::new(snapshot));
        // Freeing the last reference to a large part takes time.
        drop(contents);
        drop(old);
    }

    /// The index with every note that has been made so far, and without what is due at `now`.
    pub fn catch_up(&self, host: &mut dyn Host, now: u64) -> Result<Arc<Snapshot>> {
        let mut backlog = self.backlog.lock();
        let goal = backlog.taken + backlog.batches.len() as u64;
        let had_work = backlog.published < goal;
        while backlog.published < goal {
            let is_quick = backlog.taken == backlog.published && self.backlog_bytes() < QUICK_BYTES;
            drop(backlog);
            if is_quick { host.check_time() } else { host.expect_long() }?;
            let has_worked = self.index_batch_if(|backlog| backlog.taken < goal);
            backlog = self.backlog.lock();
            if !has_worked && backlog.published < goal {
                self.has_published.wait_for(&mut backlog, Duration::from_millis(5));
            }
        }
        drop(backlog);
        while self.expire(now) {
            host.check_time()?;
        }
        while had_work && self.compact(Effort::Tiny) {}
        Ok(self.snapshot())
    }

    /// Drops some of the documents and fields that are due, and says whether there were any.
    ///
    /// Their removal from the keyspace leaves notes too, but may come late, as it does on a replica.
    pub fn expire(&self, now: u64) -> bool {
        if self.is_closed() || self.snapshot.lock().next_deadline.is_none_or(|due| due > now) {
            return false;
        }
        self.change(|contents| {
            let mut batches = Vec::<Batch>::new();
            let due = std::iter::from_fn(|| contents.take_due(now)).take(256);
            for (schema, mut notes) in due.filter_map(|timer| timer.rest).map(|rest| *rest) {
                match batches.last_mut().filter(|last| Arc::ptr_eq(&last.schema, &schema)) {
                    Some(last) => last.notes.append(&mut notes),
                    None => batches.push(Batch { schema, notes }),
                }
            }
            for batch in &batches {
                let mut outcome = Outcome::default();
                let readings = outcome.read(batch, now);
                outcome.build(&readings);
                outcome.apply(contents);
            }
        });
        true
    }

    /// Does one merge, and says whether any was due.
    pub fn compact(&self, effort: Effort) -> bool {
        let mut contents = self.contents.lock();
        let Some(range) = compaction::choose(&contents.snapshot.slices, effort) else {
            return false;
        };
        let sources = &mut contents.snapshot.slices[range];
        sources.iter_mut().for_each(|slice| slice.is_merging = true);
        let sources = sources.to_vec();
        drop(contents);

        let started = Instant::now();
        let parts: Vec<_> = sources.iter().map(|slice| (&*slice.part, &*slice.live)).collect();
        let kept: Vec<Vec<u32>> = sources.iter().map(|slice| slice.live.to_list()).collect();
        let ids = sources
            .iter()
            .zip(&kept)
            .flat_map(|(slice, kept)| kept.iter().map(|&doc| slice.ids[doc as usize]));
        let mut merged = Slice::new(merge(&parts), ids.collect());
        let old_bytes: usize = parts.iter().map(|(part, _)| part.bytes).sum();

        self.change(|contents| {
            let start = contents.snapshot.locate(sources[0].ids[0]).0;
            let range = start..start + sources.len();
            // What has been removed meanwhile is a tombstone in the new part.
            let current = contents.snapshot.slices[range.clone()].iter().zip(&kept);
            let are_live =
                current.flat_map(|(it, kept)| kept.iter().map(|&doc| it.live.contains(doc)));
            for (_, doc) in are_live.zip(0..).filter(|(is_live, _)| !is_live) {
                Arc::make_mut(&mut merged.live).remove(doc);
                merged.live_count -= 1;
            }
            contents.tally.merges += 1;
            contents.tally.merging_seconds += started.elapsed().as_secs_f64();
            contents.tally.merged_away_bytes += old_bytes.saturating_sub(merged.part.bytes) as u64;
            contents.snapshot.slices.splice(range, [merged]);
        });
        true
    }

    /// Says that its keys are no longer followed. A query must ask [`Self::is_closed`] once it has
    /// its snapshot.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// Gives back the memory of an index that is closed, whoever still refers to it.
    pub fn free(&self) {
        assert!(self.is_closed());
        drop(mem::take(&mut *self.contents.lock()));
        drop(mem::take(&mut *self.snapshot.lock()));
        let mut backlog = self.backlog.lock();
        // A query may be waiting for these batches, so they stay, without their notes.
        let notes: Vec<_> = backlog.batches.iter_mut().map(|it| mem::take(&mut it.notes)).collect();
        drop(backlog);
        drop(notes);
    }
}
