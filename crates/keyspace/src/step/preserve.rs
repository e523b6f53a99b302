//! A write guard's duty to a running snapshot: to hand it the old value of a key that it has not reached.

use store::{Entry, Place};

use super::changes::Observer;
use super::key_mut::KeyMut;
use crate::shared::Mode;

impl<O: Observer> KeyMut<'_, O> {
    #[inline(always)]
    pub(super) fn unsaved(&self, place: Place) -> Option<u32> {
        let running = self.state.mode.contains(Mode::SNAPSHOT);
        running.then(|| self.partition.unsaved(place, self.state.epoch()))?
    }

    /// Saves the entry as it is for a running snapshot. This comes before every change to one.
    #[inline(always)]
    pub(super) fn preserve(&mut self, place: Place) {
        if let Some(db) = self.unsaved(place) {
            let copy =
                self.partition.save(place, self.key, self.state.epoch(), &mut self.state.tally);
            self.hand_to_snapshot(db, copy);
        }
    }

    #[inline(never)]
    pub(super) fn hand_to_snapshot(&mut self, db: u32, entry: Entry) {
        let state = &mut *self.state;
        state.is_dirty = true;
        state.is_throttled |= state.keyspace.snapshot_queue.push(state.worker, db, entry);
    }
}
