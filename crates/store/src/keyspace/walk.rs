//! A partition's part in a snapshot.
//!
//! The cut flips an epoch, which leaves every entry unsaved. An entry is then saved once, by the
//! walk or by the first write to it, and carries the new epoch from there on.

use super::entry::Entry;
use super::layout::Timer;
use super::partition::Partition;
use super::tally::Tally;
use crate::key::Key;
use crate::table::{Cursor, Item, Place};

/// About this many entries are visited in one step.
const STEP_ENTRIES: usize = 128;
/// A larger value is copied, by sharing its blocks, rather than visited in place.
const LARGEST_IN_PLACE: usize = 8 * 1024;

#[derive(Clone, Copy)]
pub(super) struct Walk {
    /// The partition's database at the cut, which SWAPDB may have changed since.
    db: u32,
    cursor: Cursor,
}

impl Partition {
    pub(super) fn start_walk(&mut self, db: u32) {
        self.walk = (!self.table.is_empty()).then_some(Walk { db, cursor: Cursor::default() });
    }

    /// Whether a snapshot has yet to finish with this partition.
    pub fn is_being_walked(&self) -> bool {
        self.walk.is_some()
    }

    /// The database under which the running snapshot still wants this entry.
    #[inline]
    pub fn unsaved(&self, place: Place, epoch: bool) -> Option<u32> {
        self.walk.filter(|_| self.table.at(place).raw().epoch() != epoch).map(|walk| walk.db)
    }

    /// Marks an entry as saved, and returns a copy of all of it.
    pub fn save(&mut self, place: Place, key: Key, epoch: bool, tally: &mut Tally) -> Entry {
        let mut copy = self.copy(place, key, tally);
        let entry = self.table.at_mut(place);
        entry.set_epoch(epoch);
        copy.set_access_clock(entry.access_clock());
        if let Some(deadline) = entry.deadline() {
            copy.set_timer(Some(Timer { deadline, position: 0 }));
        }
        copy
    }

    /// Saves a few unsaved entries: small ones through `visit`, and large ones into `copies`.
    pub fn walk(
        &mut self,
        epoch: bool,
        mut visit: impl FnMut(u32, &Entry),
        copies: &mut Vec<(u32, Entry)>,
        tally: &mut Tally,
    ) {
        let Some(Walk { db, mut cursor }) = self.walk else { return };
        let (mut found, mut large) = (Vec::with_capacity(STEP_ENTRIES * 2), Vec::new());
        loop {
            cursor = self.table.scan(cursor, |entry| {
                entry.prefetch();
                found.push(entry);
            });
            if cursor.is_done() || found.len() >= STEP_ENTRIES {
                break;
            }
        }
        found.retain(|entry| entry.raw().epoch() != epoch);
        found.iter().filter_map(|entry| entry.object()).for_each(|object| object.prefetch());
        for entry in found {
            if entry.bytes() > LARGEST_IN_PLACE {
                large.push(entry.key().to_vec());
            } else {
                // The partition is borrowed exclusively, so nobody else reads this entry.
                entry.raw().set_epoch(epoch);
                visit(db, entry);
            }
        }
        for key in large.iter().map(|name| Key::new(name)) {
            copies.extend(
                self.table.find(key).map(|place| (db, self.save(place, key, epoch, tally))),
            );
        }
        self.walk = (!cursor.is_done()).then_some(Walk { db, cursor });
    }
}
