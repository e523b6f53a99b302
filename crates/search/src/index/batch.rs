//! Indexing a batch of notes: first without any lock, and then into the contents.

use std::sync::Arc;

use super::contents::{Contents, Timer};
use super::notes::{Note, Notes};
use crate::document::{Sources, Values};
use crate::part::{Builder, Part, Refusal};
use crate::schema::Schema;

/// Notes that were made for one revision of the schema. **All the notes of a step are in one batch,
/// and a batch is published at once**, so a query never sees half a transaction.
pub(super) struct Batch {
    pub(super) schema: Arc<Schema>,
    pub(super) notes: Notes,
}

/// A note about a key that is a document.
pub(super) struct Reading<'a> {
    batch: &'a Batch,
    note: &'a Note,
    values: Values<'a>,
    fingerprint: u64,
    /// When the first of its fields is due.
    next_due: Option<u64>,
}

/// All that a batch does to the contents.
#[derive(Default)]
pub(super) struct Outcome<'a> {
    removed: Vec<&'a [u8]>,
    refused: Vec<(&'a [u8], Refusal)>,
    /// Each with the timers of its documents.
    parts: Vec<(Part, Vec<(u32, Timer)>)>,
    /// Those that were indexed alike when the batch began.
    unchanged: Vec<Reading<'a>>,
}

impl<'a> Reading<'a> {
    fn key(&self) -> &'a [u8] {
        self.batch.notes.key(self.note)
    }

    fn timer(&self) -> Option<Timer> {
        let Batch { schema, notes } = self.batch;
        match self.next_due.filter(|&due| self.note.deadline.is_none_or(|whole| due < whole)) {
            Some(deadline) => {
                let rest = Box::new((Arc::clone(schema), notes.only(self.note)));
                Some(Timer { deadline, rest: Some(rest) })
            }
            None => self.note.deadline.map(|deadline| Timer { deadline, rest: None }),
        }
    }
}

impl<'a> Outcome<'a> {
    /// Reads each key's last note, without the fields that are due at `now`.
    pub(super) fn read(&mut self, batch: &'a Batch, now: u64) -> Vec<Reading<'a>> {
        let (notes, sources) = (&batch.notes, Sources::new(&batch.schema));
        let mut seen = ahash::HashSet::with_capacity_and_hasher(notes.len(), Default::default());
        let mut readings = Vec::with_capacity(notes.len());
        for note in notes.notes.iter().rev().filter(|note| seen.insert(notes.key(note))) {
            match notes.values(note, &sources, now) {
                Some((values, next_due)) => {
                    let fingerprint = sources.fingerprint(&values);
                    readings.push(Reading { batch, note, values, fingerprint, next_due });
                }
                None => self.removed.push(notes.key(note)),
            }
        }
        readings.reverse();
        readings
    }

    /// Sets aside the writes that have changed nothing that is indexed.
    pub(super) fn spare(&mut self, readings: &mut Vec<Reading<'a>>, contents: &Contents) {
        let is_unchanged =
            |it: &mut Reading| contents.find_unchanged(it.key(), it.fingerprint).is_some();
        self.unchanged.extend(readings.extract_if(.., is_unchanged));
    }

    pub(super) fn build(&mut self, readings: &[Reading<'a>]) {
        let Some(schema) = readings.first().map(|reading| &reading.batch.schema) else { return };
        let mut readings = readings.iter().peekable();
        while readings.peek().is_some() {
            let (mut builder, mut timers, mut doc) = (Builder::new(schema), Vec::new(), 0);
            while let Some(reading) = readings.next_if(|_| !builder.is_full()) {
                match builder.add(reading.key(), &reading.values, reading.fingerprint) {
                    Ok(true) => {
                        timers.extend(reading.timer().map(|timer| (doc, timer)));
                        doc += 1;
                    }
                    Ok(false) => self.removed.push(reading.key()),
                    Err(refusal) => self.refused.push((reading.key(), refusal)),
                }
            }
            if !builder.is_empty() {
                self.parts.push((builder.finish(), timers));
            }
        }
    }

    pub(super) fn apply(mut self, contents: &mut Contents) {
        // An earlier batch, which was being indexed at the same time, may have changed these.
        let mut changed = Vec::new();
        for reading in std::mem::take(&mut self.unchanged) {
            match contents.find_unchanged(reading.key(), reading.fingerprint) {
                Some(id) => _ = contents.set_timer(id, reading.timer()),
                None => changed.push(reading),
            }
        }
        self.build(&changed);
        self.removed.into_iter().for_each(|key| contents.remove_key(key));
        for (key, refusal) in self.refused {
            contents.remove_key(key);
            contents.count_failure(key, refusal);
        }
        for (part, timers) in self.parts {
            let first = contents.add(part);
            for (doc, timer) in timers {
                contents.set_timer(first + u64::from(doc), Some(timer));
            }
        }
    }
}
