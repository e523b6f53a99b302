//! The stream type: an ordered map of packed blocks, and consumer groups.

mod block;
mod blocks;
mod consumers;
mod entries;
mod entry;
mod group;
mod groups;
mod id;
mod producers;
mod shared_map;
#[cfg(test)]
mod tests;
mod trim;

pub use consumers::{Consumer, ConsumerId};
pub use entries::{StreamEntries, StreamHistory};
pub use entry::{StreamEntry, StreamFields};
pub use group::{Group, Pending};
use groups::Groups;
pub use id::StreamId;
pub use producers::{IdmpLimits, Producers};
pub use trim::{Deletion, References, Trim, TrimTo, Trimmed};

use crate::memory::footprint::allocated;
use crate::memory::prefetch::{CACHE_LINE, prefetch};
use crate::memory::shared_bytes::SharedBytes;

/// Redis's limit on an entry's names and values together, and on a block.
const MAX_BYTES: usize = 1 << 30;

/// Where a stream's counters stop, because commands and the log give them as signed integers.
const MAX_COUNT: u64 = i64::MAX as u64;

/// Where a block of a stream ends. A limit of 0 is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamLimits {
    /// The `stream-node-max-entries` setting.
    pub entries: usize,
    /// The `stream-node-max-bytes` setting.
    pub bytes: usize,
}

impl Default for StreamLimits {
    fn default() -> Self {
        Self { entries: 100, bytes: 4096 }
    }
}

impl StreamLimits {
    #[inline]
    fn admits(self, count: usize, size: usize) -> bool {
        let max_bytes = if self.bytes == 0 { MAX_BYTES } else { self.bytes.min(MAX_BYTES) };
        (self.entries == 0 || count <= self.entries) && SharedBytes::OVERHEAD + size <= max_bytes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendError {
    /// The id is not above the last one, which is 0-0 in a new stream.
    IdTooSmall,
    /// The names and values come to more than 1 GB.
    TooLarge,
}

/// Entries in order of id, and the groups that read them. Unlike other collections, it still has
/// state when it is empty.
#[derive(Default)]
pub struct Stream(Box<Parts>);

#[derive(Clone, Default)]
struct Parts {
    entries: StreamEntries,
    groups: Groups,
    /// `None` stands for the default limits and no records.
    producers: Option<Box<Producers>>,
}

impl Stream {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whatever is shared counts in full for each stream that has it. The nodes of search trees,
    /// a small part, are estimated.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        allocated(size_of::<Parts>())
            + self.0.entries.blocks.heap_bytes()
            + self.0.groups.heap_bytes()
            + self.producers().map_or(0, Producers::heap_bytes)
    }

    pub fn encoding(&self) -> &'static str {
        "stream"
    }

    #[inline]
    pub fn prefetch(&self) {
        let parts: *const Parts = &raw const *self.0;
        for offset in (0..size_of::<Parts>()).step_by(CACHE_LINE) {
            prefetch(parts.wrapping_byte_add(offset));
        }
    }

    /// An independent copy. The two share each block of entries, and each chunk of a pending list,
    /// until one of them writes to it.
    pub fn share(&mut self) -> Self {
        Self(self.0.clone())
    }

    #[inline]
    pub fn entries(&self) -> &StreamEntries {
        &self.0.entries
    }

    /// Adds an entry. `fields` holds names and values in turn, and at least one of each.
    #[inline]
    pub fn append(
        &mut self,
        id: StreamId,
        fields: &[impl AsRef<[u8]>],
        limits: StreamLimits,
    ) -> Result<(), AppendError> {
        assert!(!fields.is_empty() && fields.len().is_multiple_of(2), "fields come in pairs");
        let entries = &mut self.0.entries;
        if id <= entries.history.last_id {
            return Err(AppendError::IdTooSmall);
        }
        if fields.iter().map(|string| string.as_ref().len()).sum::<usize>() > MAX_BYTES {
            return Err(AppendError::TooLarge);
        }
        if entries.is_empty() {
            entries.first_id = id;
        }
        entries.blocks.append(id, fields, limits);
        entries.history.last_id = id;
        entries.history.entries_added = (entries.history.entries_added + 1).min(MAX_COUNT);
        Ok(())
    }

    /// Refuses, and says so, a last id below that of an entry. XSETID's other rules are the
    /// caller's.
    #[must_use]
    pub fn set_history(&mut self, history: StreamHistory) -> bool {
        let entries = &mut self.0.entries;
        let fits = entries.iter().next_back().is_none_or(|last| last.id <= history.last_id);
        if fits {
            let entries_added = history.entries_added.min(MAX_COUNT);
            entries.history = StreamHistory { entries_added, ..history };
        }
        fits
    }

    /// `None` for a stream that has never used IDMP, and has its default limits.
    #[inline]
    pub fn producers(&self) -> Option<&Producers> {
        self.0.producers.as_deref()
    }

    pub fn producers_mut(&mut self) -> &mut Producers {
        self.0.producers.get_or_insert_default()
    }

    pub fn idmp_limits(&self) -> IdmpLimits {
        self.producers().map(Producers::limits).unwrap_or_default()
    }

    pub fn set_idmp_limits(&mut self, limits: IdmpLimits) {
        if limits != self.idmp_limits() {
            self.producers_mut().set_limits(limits);
        }
    }

    /// In order of name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.0.groups.iter()
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.0.groups.get(name)
    }

    /// Says whether the name was free.
    pub fn create_group(
        &mut self,
        name: &[u8],
        last_delivered: StreamId,
        entries_read: Option<u64>,
    ) -> bool {
        let mut group = Group::default();
        (group.last_delivered, group.entries_read) = (last_delivered, entries_read);
        self.0.groups.add(name, group)
    }

    /// Hands the group over, so that a large one can be freed elsewhere.
    pub fn remove_group(&mut self, name: &[u8]) -> Option<Group> {
        self.0.groups.remove(name)
    }

    /// Changes a group, if it exists, while reading the entries.
    pub fn edit_group<R>(
        &mut self,
        name: &[u8],
        change: impl FnOnce(&mut Group, &StreamEntries) -> R,
    ) -> Option<R> {
        let Parts { entries, groups, .. } = &mut *self.0;
        groups.edit(name, |group| change(group, entries))
    }
}
