//! The blocks of a stream, in order of id.

use super::block::Block;
use super::entry::StreamEntry;
use super::shared_map::SharedMap;
use super::{StreamId, StreamLimits};

/// No block is empty. Each is known by its base id.
#[derive(Clone, Default)]
pub(super) struct Blocks {
    pub(super) sealed: SharedMap<StreamId, Block>,
    /// The block that is being filled, kept apart so that an append searches nothing.
    tail: Option<Block>,
    entry_count: usize,
    block_bytes: usize,
}

impl Blocks {
    #[inline]
    pub(super) fn entry_count(&self) -> usize {
        self.entry_count
    }

    pub(super) fn count(&self) -> usize {
        self.sealed.len() + usize::from(self.tail.is_some())
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.sealed.heap_bytes() + self.block_bytes
    }

    pub(super) fn first(&self) -> Option<&Block> {
        self.sealed.first().map(|(_, block)| block).or(self.tail.as_ref())
    }

    /// The only block that could hold `id`.
    pub(super) fn holding(&self, id: StreamId) -> Option<&Block> {
        let tail = self.tail.as_ref().filter(|tail| tail.base() <= id);
        tail.or_else(|| self.sealed.floor(id).map(|(_, block)| block))
    }

    /// The blocks whose base ids are from `low` to `high`.
    pub(super) fn between(
        &self,
        low: StreamId,
        high: StreamId,
    ) -> impl DoubleEndedIterator<Item = &Block> {
        let tail = self.tail.as_ref().filter(|tail| (low..=high).contains(&tail.base()));
        self.sealed.range(low..=high).map(|(_, block)| block).chain(tail)
    }

    pub(super) fn entries(
        &self,
        low: StreamId,
        high: StreamId,
    ) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> {
        let first = self.holding(low).map_or(low, Block::base);
        self.between(first, high).flat_map(move |block| block.range(low, high))
    }

    #[inline]
    pub(super) fn append(
        &mut self,
        id: StreamId,
        fields: &[impl AsRef<[u8]>],
        limits: StreamLimits,
    ) {
        self.entry_count += 1;
        if let Some(tail) = &mut self.tail {
            self.block_bytes -= tail.heap_bytes();
            let fitted = tail.try_append(id, fields, limits);
            if !fitted {
                tail.shrink_to_fit();
            }
            self.block_bytes += tail.heap_bytes();
            if fitted {
                return;
            }
        }
        let block = Block::new(id, fields, self.tail.as_ref());
        self.block_bytes += block.heap_bytes();
        if let Some(full) = self.tail.replace(block) {
            self.sealed.insert(full.base(), full);
        }
    }

    /// Changes the block with this base id, and drops it if that leaves it empty.
    pub(super) fn edit(&mut self, base: StreamId, change: impl FnOnce(&mut Block)) {
        let account = |block: &mut Block| {
            self.entry_count -= block.count();
            self.block_bytes -= block.heap_bytes();
            change(block);
            self.entry_count += block.count();
            self.block_bytes += block.heap_bytes();
            block.count()
        };
        let remaining = match &mut self.tail {
            Some(tail) if tail.base() == base => Some(account(tail)),
            _ => self.sealed.update(base, account),
        };
        if remaining == Some(0) {
            self.remove(base);
        }
    }

    pub(super) fn remove(&mut self, base: StreamId) {
        let tail = self.tail.take_if(|tail| tail.base() == base);
        if let Some(block) = tail.or_else(|| self.sealed.remove(base)) {
            self.entry_count -= block.count();
            self.block_bytes -= block.heap_bytes();
        }
    }
}
