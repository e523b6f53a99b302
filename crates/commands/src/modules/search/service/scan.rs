//! Leaving notes for the keys that were there before an index was.
//!
//! Each stripe's cursor moves only under that stripe, so any thread may carry on with any stripe, and
//! a note of the scan's is in order with those of writes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use engine::Step;
use parking_lot::Mutex;
use search::{Coverage, Notes, Schema};
use store::{PartitionCursor, STRIPES};

use super::documents::{add_note, is_document};
use super::roster::Listed;

/// A stripe is held for about this many keys, or for notes of this size.
const KEYS_AT_ONCE: usize = 256;
const BYTES_AT_ONCE: usize = 256 << 10;

struct Progress {
    schema: Arc<Schema>,
    /// `None` for a stripe that is done.
    cursors: Vec<Option<PartitionCursor>>,
    unfinished: usize,
    /// Threads take turns at the stripes from here on.
    next: usize,
    /// What the documents are indexed for already, unless some are not indexed at all.
    covered: Option<Coverage>,
}

#[derive(Default)]
pub(in crate::modules::search) struct Scan {
    progress: Mutex<Option<Progress>>,
    is_running: AtomicBool,
}

impl Scan {
    pub(super) fn start(&self, schema: &Arc<Schema>, covered: Option<Coverage>) {
        let mut progress = self.progress.lock();
        // What an unfinished scan has yet to cover stays uncovered.
        let covered = match progress.as_ref().map(|earlier| earlier.covered) {
            Some(earlier) => earlier.zip(covered).map(|(a, b)| Coverage {
                fields: a.fields.min(b.fields),
                synonyms: a.synonyms && b.synonyms,
            }),
            None => covered,
        };
        let (schema, cursors) =
            (Arc::clone(schema), vec![Some(PartitionCursor::default()); STRIPES]);
        *progress = Some(Progress { schema, cursors, unfinished: STRIPES, next: 0, covered });
        self.is_running.store(true, Release);
    }

    pub(super) fn set_schema(&self, schema: &Arc<Schema>) {
        if let Some(progress) = &mut *self.progress.lock() {
            progress.schema = Arc::clone(schema);
        }
    }

    pub(in crate::modules::search) fn is_running(&self) -> bool {
        self.is_running.load(Acquire)
    }

    /// The share of the stripes that are done.
    pub(in crate::modules::search) fn share_done(&self) -> f64 {
        self.progress.lock().as_ref().map_or(1.0, |it| 1.0 - it.unfinished as f64 / STRIPES as f64)
    }

    /// Whether a request that relies on this much need not wait.
    pub(super) fn covers(&self, needed: Coverage) -> bool {
        let covers = |progress: &Progress| progress.covered.is_some_and(|it| it.includes(needed));
        !self.is_running() || self.progress.lock().as_ref().is_none_or(covers)
    }

    /// A stripe that is not done. Some dozens are worked on at a time, so that progress shows early.
    pub(super) fn next_stripe(&self) -> Option<usize> {
        let mut progress = self.progress.lock();
        let progress = progress.as_mut()?;
        progress.next = (progress.next + 1) % progress.unfinished.min(32);
        (0..STRIPES).filter(|&stripe| progress.cursors[stripe].is_some()).nth(progress.next)
    }
}

impl Listed {
    /// Goes through some more of a stripe that the step holds, and says whether any are left there.
    pub(super) fn scan_some(&self, step: &Step, stripe: usize) -> bool {
        let scan = &self.running.scan;
        let own = scan
            .progress
            .lock()
            .as_ref()
            .and_then(|it| Some((it.cursors[stripe]?, Arc::clone(&it.schema))));
        let Some((mut cursor, schema)) = own else { return false };
        let databases = step.databases(stripe).expect("the caller holds it");
        let (mut notes, mut seen) = (Notes::default(), 0);
        loop {
            cursor = databases.scan(0, cursor, |entry| {
                seen += 1;
                if schema.covers(entry.key()) && is_document(entry, &schema) {
                    add_note(&mut notes, entry.key(), Some(entry), &schema);
                }
            });
            if cursor.is_done() || seen >= KEYS_AT_ONCE || notes.bytes() >= BYTES_AT_ONCE {
                break;
            }
        }
        if !notes.is_empty() {
            self.running.index.note(&schema, &mut notes);
        }
        let mut progress = scan.progress.lock();
        let own = progress.as_mut().expect("a scan ends only when every stripe is done");
        own.cursors[stripe] = Some(cursor).filter(|cursor| !cursor.is_done());
        own.unfinished -= usize::from(cursor.is_done());
        if own.unfinished == 0 {
            *progress = None;
            scan.is_running.store(false, Release);
        }
        !cursor.is_done()
    }

    /// Finishes the scan with a step that holds every stripe.
    pub(super) fn scan_all_held(&self, step: &Step) {
        for stripe in (0..STRIPES).take_while(|_| self.running.scan.is_running()) {
            while self.scan_some(step, stripe) {}
        }
    }
}
