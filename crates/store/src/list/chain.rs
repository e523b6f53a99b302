//! The large form of a list: a deque of blocks.

use std::collections::VecDeque;
use std::ops::Range;

use super::block::Block;
use super::{End, ListLimit};
use crate::framed::framed_size;
use crate::memory::footprint::allocated;

/// From this many blocks on, a new one starts at full size instead of growing to it.
const BLOCKS_BEFORE_RESERVING: usize = 4;

/// No block is empty.
#[derive(Clone, Default)]
pub(super) struct Chain {
    blocks: VecDeque<Block>,
    len: usize,
    block_bytes: usize,
}

impl Chain {
    pub(super) fn starting_with(block: Block) -> Self {
        let (len, block_bytes) = (block.count(), block.heap_bytes());
        Self { blocks: (len > 0).then_some(block).into_iter().collect(), len, block_bytes }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn blocks(&self) -> &VecDeque<Block> {
        &self.blocks
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        allocated(size_of::<Self>())
            + allocated(self.blocks.capacity() * size_of::<Block>())
            + self.block_bytes
    }

    /// The position of the block that holds `index`, which must be in range, and the index within.
    #[inline]
    pub(super) fn locate(&self, index: usize) -> (usize, usize) {
        let mut blocks = self.blocks.iter().map(Block::count).enumerate();
        let end = if index < self.len / 2 { End::Front } else { End::Back };
        let mut distance = if end == End::Front { index } else { self.len - 1 - index };
        loop {
            let (position, count) = end.take(&mut blocks).expect("the index is in range");
            if distance < count {
                return (position, if end == End::Front { distance } else { count - 1 - distance });
            }
            distance -= count;
        }
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, element: &[u8], limit: ListLimit) {
        let size = framed_size(element.len());
        match self.position_at(end) {
            Some(at)
                if limit.admits(self.blocks[at].count() + 1, self.blocks[at].size() + size) =>
            {
                self.edit(at, |block| block.push(end, element));
            }
            _ => self.push_block(end, element, limit),
        }
    }

    #[cold]
    fn push_block(&mut self, end: End, element: &[u8], limit: ListLimit) {
        let size = framed_size(element.len());
        let mut room = size;
        if let Some(full) = self.position_at(end) {
            self.edit(full, Block::shrink_to_fit);
            let neighbour = &self.blocks[full];
            if self.blocks.len() >= BLOCKS_BEFORE_RESERVING && neighbour.count() > 1 {
                room = neighbour.size().min(limit.max_size()).max(size);
            }
        }
        let block = if limit.admits(1, size) {
            let mut block = Block::with_room(room, end);
            block.push(end, element);
            block
        } else {
            Block::of(element)
        };
        self.add(if end == End::Front { 0 } else { self.blocks.len() }, block);
    }

    /// Drops `count` elements, or all if there are fewer.
    #[inline]
    pub(super) fn discard(&mut self, end: End, mut count: usize) {
        while count > 0
            && let Some(at) = self.position_at(end)
        {
            if count < self.blocks[at].count() {
                return self.edit(at, |block| block.discard(end, count));
            }
            count -= self.take(at).count();
            self.release_spare_slots();
        }
    }

    /// Puts `element` before the one at `index`, or with `replace` in its place, by cutting the
    /// block in two there.
    pub(super) fn cut_in(&mut self, index: usize, replace: bool, element: &[u8], limit: ListLimit) {
        let (at, index) = self.locate(index);
        let block = self.take(at);
        self.add(at, block.slice(0..index));
        self.add(at + 1, Block::of(element));
        self.add(at + 2, block.slice(index + usize::from(replace)..block.count()));
        self.merge_around(at..at + 3, limit);
    }

    pub(super) fn remove_matches(
        &mut self,
        end: End,
        unwanted: &[u8],
        most: usize,
        limit: ListLimit,
    ) -> usize {
        let (mut removed, mut unvisited) = (0, 0..self.blocks.len());
        let mut changed: Option<Range<usize>> = None;
        while removed < most
            && let Some(at) = end.take(&mut unvisited)
        {
            let found = self.edit(at, |block| block.remove_matches(end, unwanted, most - removed));
            if found > 0 {
                let so_far = changed.unwrap_or(at..at);
                changed = Some(so_far.start.min(at)..so_far.end.max(at + 1));
                removed += found;
            }
        }
        if let Some(changed) = changed {
            self.merge_around(changed, limit);
        }
        removed
    }

    /// Drops the empty blocks among `changed`, and joins neighbours that fit in one block.
    pub(super) fn merge_around(&mut self, changed: Range<usize>, limit: ListLimit) {
        let window = changed.start.saturating_sub(1)..self.blocks.len().min(changed.end + 1);
        // The blocks before `kept` are settled, and those from there to `at` are empty.
        let mut kept = window.start;
        for at in window.clone() {
            let (count, size) = (self.blocks[at].count(), self.blocks[at].size());
            let previous = (kept > window.start).then(|| &self.blocks[kept - 1]);
            if count == 0 {
                continue;
            } else if previous.is_some_and(|p| limit.admits(p.count() + count, p.size() + size)) {
                let block = self.edit(at, std::mem::take);
                self.edit(kept - 1, |previous| {
                    previous.append(&block);
                    previous.shrink_to_fit();
                });
            } else {
                self.blocks.swap(kept, at);
                kept += 1;
            }
        }
        self.blocks.drain(kept..window.end);
        self.release_spare_slots();
    }

    /// Changes a block and keeps the totals right.
    #[inline(always)]
    pub(super) fn edit<R>(&mut self, at: usize, change: impl FnOnce(&mut Block) -> R) -> R {
        let block = &mut self.blocks[at];
        let (count, bytes) = (block.count(), block.heap_bytes());
        let result = change(block);
        self.len = self.len - count + block.count();
        self.block_bytes = self.block_bytes - bytes + block.heap_bytes();
        result
    }

    #[inline(always)]
    fn position_at(&self, end: End) -> Option<usize> {
        end.take(&mut (0..self.blocks.len()))
    }

    fn add(&mut self, at: usize, block: Block) {
        self.len += block.count();
        self.block_bytes += block.heap_bytes();
        self.blocks.insert(at, block);
    }

    fn take(&mut self, at: usize) -> Block {
        let block = self.edit(at, std::mem::take);
        self.blocks.remove(at);
        block
    }

    fn release_spare_slots(&mut self) {
        if self.blocks.capacity() > 4 * self.blocks.len().max(2) {
            self.blocks.shrink_to(2 * self.blocks.len());
        }
    }
}
