//! Telling search indexes of the keys that a step has changed.
//!
//! A change only records the key's name. When the step settles, each value is final and its stripe
//! is still held, and the indexes then take all of the step's keys at once.

use std::mem;
use std::sync::Arc;

use super::Step;
use super::changes::{DatabaseChange, Observer};
use super::state::State;
use crate::shared::{Indexes, Mode, Upheaval};
use crate::threads;

/// A step keeps room for this many bytes of names.
const KEPT_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Indexing {
    /// The names of the keys, one after another, and where each ends.
    names: Vec<u8>,
    ends: Vec<usize>,
    indexes: (u64, Option<Arc<dyn Indexes>>),
    /// Its writes have outrun the indexers.
    owes_help: bool,
}

impl Indexing {
    #[inline(always)]
    pub(super) fn has_keys(&self) -> bool {
        !self.ends.is_empty()
    }

    /// Takes over the keys of a step that has worked as a part of this one.
    pub(super) fn take_over(&mut self, part: &mut Self) {
        let offset = self.names.len();
        self.names.append(&mut part.names);
        self.ends.extend(part.ends.drain(..).map(|end| offset + end));
    }
}

impl<O: Observer> State<O> {
    pub(super) fn note_for_indexes(&mut self, key: &[u8]) {
        if self.db() != 0 {
            return;
        }
        let Indexing { names, ends, indexes, .. } = &mut self.indexing;
        self.keyspace.indexes.refresh(indexes);
        let last_start = ends.len().checked_sub(2).map_or(0, |index| ends[index]);
        let is_noted = !ends.is_empty() && names[last_start..] == *key;
        if !is_noted && indexes.1.as_ref().is_some_and(|indexes| indexes.covers(key)) {
            names.extend_from_slice(key);
            ends.push(names.len());
        }
    }
}

impl<O: Observer> Step<O> {
    /// Leaves the notes for what it has changed so far. Settling does this, and a query within a
    /// transaction does so earlier.
    pub fn leave_notes(&mut self) {
        let state = &mut self.state;
        let Indexing { names, ends, indexes, owes_help } = &mut state.indexing;
        state.keyspace.indexes.refresh(indexes);
        if let Some(indexes) = indexes.1.as_ref().filter(|_| !ends.is_empty()) {
            let mut start = 0;
            let noted = indexes.note(&mut ends.iter().map(|&end| {
                let key = state.placement.key(&names[mem::replace(&mut start, end)..end]);
                let stripe = self.locks.get(key.hash.stripe()).expect("a step keeps its stripes");
                (key.name, stripe.databases.get(0, key.hash).and_then(|it| it.table().get(key)))
            }));
            *owes_help |= noted.is_behind;
            state.is_throttled |= noted.is_behind;
            if noted.freed_bytes > 0 && state.memory_limit > 0 {
                state.keyspace.totals.lessen_memory_beside_keys(noted.freed_bytes);
            }
        }
        names.clear();
        ends.clear();
        names.shrink_to(KEPT_BYTES);
        ends.shrink_to(KEPT_BYTES / size_of::<usize>());
    }

    /// If its writes have outrun the indexers, does some of their work. It must hold nothing.
    pub(super) fn help_indexers(&mut self) {
        let Indexing { indexes, owes_help, .. } = &mut self.state.indexing;
        if let (true, Some(indexes)) = (mem::take(owes_help), &indexes.1) {
            threads::step_aside(|| indexes.help());
        }
    }

    pub(super) fn tell_indexer(&mut self, change: DatabaseChange) {
        let upheaval = match change {
            DatabaseChange::Flushing(None | Some(0)) => Upheaval::Flushed,
            DatabaseChange::Swapping(0, _) | DatabaseChange::Swapping(_, 0) => Upheaval::Swapped,
            DatabaseChange::Filled => Upheaval::Loaded,
            DatabaseChange::Flushing(_) | DatabaseChange::Swapping(..) => return,
        };
        self.leave_notes();
        self.announce_upheaval(upheaval);
    }

    pub(crate) fn announce_upheaval(&self, upheaval: Upheaval) {
        if let Some(indexer) = self.keyspace().indexer.get().filter(|_| self.staging().is_none()) {
            indexer.on_upheaval(upheaval);
        }
    }

    /// Runs work whose keys leave no notes, as the indexes go through all keys afterwards.
    pub(crate) fn without_notes<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let indexed = self.state.mode & Mode::INDEXED;
        self.state.mode -= Mode::INDEXED;
        let result = work(self);
        self.state.mode |= indexed;
        result
    }
}
