//! The hash table of the keyspace and of large collections.
//!
//! A directory, indexed by the leading bits of an item's position, leads to segments of at most
//! 4 KB. A segment grows in small steps and then splits, so no insert pays for more than one
//! segment, and an item costs 10 to 12 bytes at every size.

mod reserve;
mod scan;
mod segment;
mod tags;
#[cfg(test)]
mod tests;

use std::mem;

pub use scan::Cursor;
use segment::{SPLIT_AT, Segment};

use crate::key::{Key, KeyHash};
use crate::memory::footprint::allocated;
use crate::memory::lazyfree::offer_the_core;
use crate::memory::prefetch::Address;

/// Enough for nearly two billion items in one table. Past it, segments grow instead of splitting.
/// With more, SCAN's cursors would not fit a double.
const MAX_DEPTH: u8 = 22;

/// What a table holds. It should be one word, so that eight fill a cache line.
pub trait Item {
    fn name(&self) -> &[u8];
    /// A word with the [`KeyHash::tag`] of the name in its top 16 bits, without reading memory.
    fn word(&self) -> u64;
    #[inline(always)]
    fn tag(&self) -> u16 {
        (self.word() >> 48) as u16
    }
    /// Starts loading the item's memory.
    fn prefetch(&self);
}

/// Where an item is, until the next insert or removal.
#[derive(Clone, Copy)]
pub struct Place {
    cell: u32,
    slot: u32,
}

pub struct Table<T> {
    /// A segment that spans several cells is in the first. The others are empty and only say
    /// their depth.
    cells: Box<[Segment<T>]>,
    len: usize,
    bucket_bytes: usize,
    /// How many segments span a single cell. With none, the directory can halve.
    deepest: u32,
    depth: u8,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { cells: Box::default(), len: 0, bucket_bytes: 0, deepest: 0, depth: 0 }
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        const CELLS_PER_TURN: usize = 32;
        let mut cells = Vec::from(mem::take(&mut self.cells));
        while cells.len() > 1 {
            cells.truncate(cells.len().saturating_sub(CELLS_PER_TURN));
            offer_the_core();
        }
    }
}

impl<T: Item> Table<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The table's own memory, without its items'.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.bucket_bytes + allocated(size_of_val(&*self.cells))
    }

    /// The first cell of the segment that spans `cell`.
    #[inline(always)]
    fn first_cell(&self, cell: usize) -> Option<usize> {
        Some(cell & usize::MAX << (self.depth - self.cells.get(cell)?.depth))
    }

    #[inline(always)]
    fn cell_at(&self, position: u32) -> Option<usize> {
        self.first_cell((u64::from(position) << self.depth >> 32) as usize)
    }

    #[inline(always)]
    fn segment(&self, hash: KeyHash) -> Option<&Segment<T>> {
        self.cells.get(self.cell_at(hash.position())?)
    }

    /// Where a lookup of this hash starts.
    #[inline(always)]
    pub fn bucket_address(&self, hash: KeyHash) -> Address {
        self.segment(hash).map(|segment| segment.bucket_address(hash.tag())).unwrap_or_default()
    }

    /// The item that most likely has this hash, found without reading any item.
    #[inline(always)]
    pub fn likely(&self, hash: KeyHash) -> Option<&T> {
        Some(self.segment(hash)?.probe(hash.tag(), |_| true)?.1)
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        Some(self.segment(key.hash)?.find(key)?.1)
    }

    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<Place> {
        let cell = self.cell_at(key.hash.position())?;
        let (slot, _) = self.cells[cell].find(key)?;
        Some(Place { cell: cell as u32, slot: slot as u32 })
    }

    #[inline(always)]
    pub fn at(&self, place: Place) -> &T {
        self.cells[place.cell as usize].at(place.slot as usize).expect("a place went stale")
    }

    /// The item may be changed or replaced, but must keep its name.
    #[inline(always)]
    pub fn at_mut(&mut self, place: Place) -> &mut T {
        self.cells[place.cell as usize].at_mut(place.slot as usize).expect("a place went stale")
    }

    /// Adds an item whose name is not in the table.
    #[inline]
    pub fn insert(&mut self, hash: KeyHash, item: T) -> Place {
        debug_assert_eq!(hash.tag(), item.tag());
        loop {
            match self.cell_at(hash.position()) {
                Some(cell) if !self.cells[cell].is_full() => {
                    self.len += 1;
                    return Place { cell: cell as u32, slot: self.cells[cell].place(item) as u32 };
                }
                cell => self.make_room(cell),
            }
        }
    }

    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.find(key).map(|place| self.remove_at(place))
    }

    pub fn remove_at(&mut self, place: Place) -> T {
        let cell = place.cell as usize;
        let item = self.cells[cell].remove(place.slot as usize).expect("a place went stale");
        self.len -= 1;
        if self.len == 0 {
            *self = Self::default();
        } else if !self.merge(cell) && self.cells[cell].is_sparse() {
            self.resize(cell, self.cells[cell].len() * 3 / 2);
        }
        item
    }

    /// The items, in an order that holds while the table is unchanged.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.cells.iter().flat_map(Segment::items)
    }

    /// Any item, each as likely as the next.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&T> {
        if self.len == 0 {
            return None;
        }
        let widest = if self.depth == 0 { self.cells[0].slots() } else { segment::MAX_SLOTS };
        loop {
            let cell = &self.cells[rng.usize(..self.cells.len())];
            if let Some(item) = cell.sample(rng.usize(..widest)) {
                return Some(item);
            }
        }
    }

    /// A copy that shares each segment until either table writes to it.
    pub fn share(&mut self) -> Self
    where
        T: Clone,
    {
        Self { cells: self.cells.iter_mut().map(Segment::share).collect(), ..*self }
    }

    #[cold]
    fn make_room(&mut self, cell: Option<usize>) {
        let Some(cell) = cell else {
            self.cells = Box::new([Segment::with_room(0, 0)]);
            self.deepest = 1;
            return;
        };
        let segment = &self.cells[cell];
        if segment.len() >= SPLIT_AT && segment.depth < MAX_DEPTH {
            self.split(cell);
        } else {
            self.resize(cell, segment.len() + 1);
        }
    }

    fn resize(&mut self, cell: usize, items: usize) {
        let segment = &mut self.cells[cell];
        self.bucket_bytes -= segment.bytes();
        segment.resize(items);
        self.bucket_bytes += segment.bytes();
    }

    fn span(&self, depth: u8) -> usize {
        1 << (self.depth - depth)
    }

    fn take(&mut self, cell: usize) -> Segment<T> {
        let segment = mem::replace(&mut self.cells[cell], Segment::with_room(0, 0));
        self.bucket_bytes -= segment.bytes();
        self.deepest -= u32::from(segment.depth == self.depth);
        segment
    }

    fn put(&mut self, cell: usize, segment: Segment<T>) {
        self.bucket_bytes += segment.bytes();
        self.deepest += u32::from(segment.depth == self.depth);
        let span = self.span(segment.depth);
        for spanned in &mut self.cells[cell..cell + span] {
            spanned.depth = segment.depth;
        }
        self.cells[cell] = segment;
    }

    fn split(&mut self, mut cell: usize) {
        if self.cells[cell].depth == self.depth {
            let mut doubled = Vec::with_capacity(self.cells.len() * 2);
            for segment in mem::take(&mut self.cells) {
                let spanned = Segment::with_room(0, segment.depth);
                doubled.extend([segment, spanned]);
            }
            (self.cells, self.depth, self.deepest) = (doubled.into(), self.depth + 1, 0);
            cell *= 2;
        }
        let old = self.take(cell);
        let depth = old.depth + 1;
        old.items().for_each(T::prefetch);
        let side = |item: &T| (KeyHash::of(item.name()).position() >> (32 - depth) & 1) as usize;
        let sides: Vec<usize> = old.items().map(side).collect();
        let high: usize = sides.iter().sum();
        let mut halves = [old.len() - high, high].map(|items| Segment::with_room(items, depth));
        let mut sides = sides.into_iter();
        old.drain(|item| _ = halves[sides.next().unwrap_or(0)].place(item));
        let [low, high] = halves;
        self.put(cell, low);
        self.put(cell + self.span(depth), high);
    }

    /// Joins a segment with its other half, if the two are small enough not to split again soon.
    fn merge(&mut self, cell: usize) -> bool {
        let (depth, len) = (self.cells[cell].depth, self.cells[cell].len());
        if depth == 0 || len > SPLIT_AT / 2 {
            return false;
        }
        let buddy = cell ^ self.span(depth);
        let items = len + self.cells[buddy].len();
        if self.cells[buddy].depth != depth || items > SPLIT_AT / 2 {
            return false;
        }
        let mut merged = Segment::with_room(items, depth - 1);
        for half in [cell, buddy] {
            self.take(half).drain(|item| _ = merged.place(item));
        }
        self.put(cell.min(buddy), merged);
        if self.deepest == 0 {
            self.cells = mem::take(&mut self.cells).into_iter().step_by(2).collect();
            self.depth -= 1;
            self.deepest = self.cells.iter().filter(|cell| cell.depth == self.depth).count() as u32;
        }
        true
    }
}
