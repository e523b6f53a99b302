//! A table of rows of one width, whose copies share their contents.
#![allow(unsafe_code)]

use std::slice;
use std::sync::Arc;

use store::{allocated, allocated_in_arc};

/// A write to a table that has been copied copies about this much.
const CHUNK_BYTES: usize = 32 * 1024;

/// Items that copies share until one of them writes.
#[derive(Clone)]
struct Chunk<T> {
    items: Arc<Vec<T>>,
    /// Where the items are. Asking `items` for that would cost a search a cache miss for each row.
    start: *const T,
}

// SAFETY: the pointer only reads what the `Arc` beside it owns.
unsafe impl<T: Send + Sync> Send for Chunk<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Chunk<T> {}

impl<T: Clone> Chunk<T> {
    fn change(&mut self, change: impl FnOnce(&mut Vec<T>)) {
        let items = Arc::make_mut(&mut self.items);
        change(items);
        self.start = items.as_ptr();
    }
}

/// Rows lie one after another in chunks. Cloning takes a step for each chunk.
#[derive(Clone)]
pub struct Rows<T> {
    chunks: Vec<Chunk<T>>,
    width: usize,
    /// A full chunk has `1 << shift` rows.
    shift: u32,
    len: usize,
}

impl<T: Clone> Rows<T> {
    pub fn new(width: usize) -> Self {
        let shift = (CHUNK_BYTES / (width * size_of::<T>())).max(1).ilog2();
        Self { chunks: Vec::new(), width, shift, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Without whatever the items own. A chunk that is shared counts in full.
    pub fn heap_bytes(&self) -> usize {
        let Some((last, full)) = self.chunks.split_last() else { return 0 };
        let overhead = allocated_in_arc(size_of::<Vec<T>>()) + size_of::<Chunk<T>>();
        let chunk = |items: usize| overhead + allocated(items * size_of::<T>());
        full.len() * chunk(self.width << self.shift) + chunk(last.items.capacity())
    }

    /// A row's chunk, and where in it the row starts.
    #[inline(always)]
    fn locate(&self, row: usize) -> (usize, usize) {
        (row >> self.shift, (row & ((1 << self.shift) - 1)) * self.width)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        assert!(row < self.len);
        let (chunk, start) = self.locate(row);
        // SAFETY: each row below `len` is whole in its chunk, whose `start` follows every change.
        unsafe { slice::from_raw_parts(self.chunks[chunk].start.add(start), self.width) }
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        let (index, start) = self.locate(row);
        let chunk = &mut self.chunks[index];
        let items = Arc::make_mut(&mut chunk.items);
        chunk.start = items.as_ptr();
        &mut items[start..start + self.width]
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        let (index, start) = self.locate(self.len);
        if start == 0 {
            self.chunks.push(Chunk { items: Arc::default(), start: std::ptr::null() });
        }
        // Only a small table grows by steps, since those leave gaps in the allocator.
        let (end, full) = (start + self.width, self.width << self.shift);
        let wanted = if index == 0 { (2 * start).clamp(self.width, full) } else { full };
        self.chunks[index].change(|items| {
            if items.capacity() < end {
                items.reserve_exact(wanted - start);
            }
            items.extend(row);
        });
        assert_eq!(self.chunks[index].items.len(), end, "a row has the table's width");
        self.len += 1;
    }

    /// Removes a row, and moves the last into its place.
    pub fn swap_remove(&mut self, row: usize) {
        let last = self.row(self.len - 1).to_vec();
        self.row_mut(row).clone_from_slice(&last);
        self.len -= 1;
        match self.locate(self.len) {
            (index, 0) => self.chunks.truncate(index),
            (index, start) => self.chunks[index].change(|items| {
                items.truncate(start);
                if index == 0 && start <= items.capacity() / 4 {
                    items.shrink_to(2 * start);
                }
            }),
        }
    }
}
