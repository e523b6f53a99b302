//! A table of rows of one width, whose copies share their contents.

use std::sync::Arc;

use store::allocated;

/// A write to a table that has been copied copies about this much.
const CHUNK_BYTES: usize = 32 * 1024;

/// Rows lie one after another in chunks. Cloning takes a step for each chunk.
#[derive(Clone)]
pub struct Rows<T> {
    chunks: Vec<Arc<Vec<T>>>,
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
        let overhead = allocated(2 * size_of::<usize>() + size_of::<Vec<T>>()) + size_of::<usize>();
        let chunk = |items: usize| overhead + allocated(items * size_of::<T>());
        full.len() * chunk(self.width << self.shift) + chunk(last.capacity())
    }

    /// A row's chunk, and where in it the row starts.
    #[inline(always)]
    fn locate(&self, row: usize) -> (usize, usize) {
        (row >> self.shift, (row & ((1 << self.shift) - 1)) * self.width)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        let (chunk, start) = self.locate(row);
        &self.chunks[chunk][start..start + self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        let (chunk, start) = self.locate(row);
        &mut Arc::make_mut(&mut self.chunks[chunk])[start..start + self.width]
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        let (index, start) = self.locate(self.len);
        if start == 0 {
            self.chunks.push(Arc::default());
        }
        let chunk = Arc::make_mut(&mut self.chunks[index]);
        if chunk.capacity() < start + self.width {
            // Only a small table grows by steps, since those leave gaps in the allocator.
            let full = self.width << self.shift;
            let wanted = if index == 0 { (2 * start).clamp(self.width, full) } else { full };
            chunk.reserve_exact(wanted - start);
        }
        chunk.extend(row);
        assert_eq!(chunk.len(), start + self.width, "a row has the table's width");
        self.len += 1;
    }

    /// Removes a row, and moves the last into its place.
    pub fn swap_remove(&mut self, row: usize) {
        let last = self.row(self.len - 1).to_vec();
        self.row_mut(row).clone_from_slice(&last);
        self.len -= 1;
        match self.locate(self.len) {
            (chunk, 0) => self.chunks.truncate(chunk),
            (index, start) => {
                let chunk = Arc::make_mut(&mut self.chunks[index]);
                chunk.truncate(start);
                if index == 0 && start <= chunk.capacity() / 4 {
                    chunk.shrink_to(2 * start);
                }
            }
        }
    }
}
