//! Making a table ready for a known number of items, so that loading them moves none.

use std::mem;

use super::segment::SPLIT_AT;
use super::{Item, MAX_DEPTH, Table};
use crate::key::KeyHash;

/// A table with more bytes for each item is larger than growing would have made it.
const MOST_BYTES_PER_ITEM: usize = 16;

impl<T: Item> Table<T> {
    /// Does nothing unless the table is new. [`Self::fit`] must follow, as the number may be wrong.
    pub fn reserve(&mut self, items: usize) {
        if !self.cells.is_empty() {
            return;
        }
        self.make_room(None);
        let mut start = 0;
        while let Some(cell) = u32::try_from(start).ok().and_then(|it| self.cell_at(it)) {
            let depth = self.cells[cell].depth;
            let end = start + (1_u64 << (32 - depth));
            let expected = items as f64 * (KeyHash::share_below(end) - KeyHash::share_below(start));
            let room = (expected + expected.sqrt()) as usize;
            if room > SPLIT_AT && depth < MAX_DEPTH {
                self.split(cell);
            } else {
                self.resize(cell, room);
                start = end;
            }
        }
    }

    /// Gives back what was reserved and not needed.
    pub fn fit(&mut self) {
        if self.bucket_bytes > self.len * MOST_BYTES_PER_ITEM || self.is_empty() {
            for segment in mem::take(&mut mem::take(self).cells) {
                segment.drain(|item| _ = self.insert(KeyHash::of(item.name()), item));
            }
        }
    }
}
