//! A stream without its groups: the entries, and what is remembered of those that are gone.

use std::ops::RangeInclusive;

use super::StreamId;
use super::block::Block;
use super::blocks::Blocks;
use super::entry::StreamEntry;

/// What XSETID sets and a dump records beside the entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamHistory {
    /// The greatest id ever added.
    pub last_id: StreamId,
    /// The greatest id ever deleted by name. Trimming does not count.
    pub max_deleted_id: StreamId,
    pub entries_added: u64,
}

/// The readable part of a stream.
#[derive(Clone, Default)]
pub struct StreamEntries {
    pub(super) blocks: Blocks,
    pub(super) history: StreamHistory,
    pub(super) first_id: StreamId,
}

impl StreamEntries {
    #[inline]
    pub fn len(&self) -> usize {
        self.blocks.entry_count()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn block_count(&self) -> usize {
        self.blocks.count()
    }

    #[inline]
    pub fn history(&self) -> StreamHistory {
        self.history
    }

    /// The id of the first entry, or 0-0 if there is none.
    pub fn first_id(&self) -> StreamId {
        self.first_id
    }

    /// The entries with these ids, in either direction. An inverted range has none.
    pub fn range(
        &self,
        ids: RangeInclusive<StreamId>,
    ) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> {
        self.blocks.entries(*ids.start(), *ids.end())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> {
        self.range(StreamId::MIN..=StreamId::MAX)
    }

    pub fn get(&self, id: StreamId) -> Option<StreamEntry<'_>> {
        self.blocks.holding(id)?.range(id, StreamId::MAX).next().filter(|entry| entry.id == id)
    }

    /// The id for XADD's `*`, or `None` if the ids are used up.
    #[inline]
    pub fn next_id(&self, now_ms: u64) -> Option<StreamId> {
        Some(self.history.last_id.successor()?.max(StreamId::new(now_ms, 0)))
    }

    /// The id for XADD's `ms-*`, or `None` if no id of that millisecond is left.
    pub fn next_id_within(&self, ms: u64) -> Option<StreamId> {
        self.next_id(ms).filter(|id| id.ms == ms)
    }

    pub(super) fn refresh_first_id(&mut self) {
        self.first_id = self.blocks.first().map(Block::first_id).unwrap_or_default();
    }

    /// Whether an entry at or after `id` may have been deleted.
    pub(super) fn has_gaps_from(&self, id: StreamId) -> bool {
        let deleted = self.history.max_deleted_id;
        !self.is_empty() && deleted != StreamId::MIN && id <= deleted
    }

    /// How many entries were ever added up to `id`, in the few cases where that can be told
    /// without counting.
    pub fn added_up_to(&self, id: StreamId) -> Option<u64> {
        let StreamHistory { last_id, max_deleted_id, entries_added } = self.history;
        if entries_added == 0 || (self.is_empty() && id <= last_id) {
            return Some(entries_added);
        }
        if id != StreamId::MIN && id < max_deleted_id {
            return None;
        }
        if id >= last_id {
            return (id == last_id).then_some(entries_added);
        }
        let gone = entries_added.saturating_sub(self.len() as u64);
        let is_whole = max_deleted_id == StreamId::MIN || max_deleted_id < self.first_id;
        (is_whole && id <= self.first_id).then(|| gone + u64::from(id == self.first_id))
    }
}
