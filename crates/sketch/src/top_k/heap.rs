//! The names of the most frequent items, in a heap that has the least count at its root.

use std::sync::Arc;

use store::{allocated, allocated_in_arc};

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) fingerprint: u32,
    pub(super) count: u32,
    /// `None` while the entry is free.
    pub(super) name: Option<Box<[u8]>>,
}

impl Entry {
    fn name_bytes(&self) -> usize {
        self.name.as_ref().map_or(0, |name| allocated(name.len()))
    }
}

#[derive(Clone)]
pub(super) struct Heap {
    /// Shared with copies until it changes. There is at least one.
    entries: Arc<[Entry]>,
    name_bytes: usize,
}

impl Heap {
    pub(super) fn new(entries: Vec<Entry>) -> Self {
        Self { name_bytes: entries.iter().map(Entry::name_bytes).sum(), entries: entries.into() }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn heap_bytes(&self) -> usize {
        allocated_in_arc(size_of_val(self.entries())) + self.name_bytes
    }

    pub(super) fn least_count(&self) -> u32 {
        self.entries[0].count
    }

    pub(super) fn find(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let is_item =
            |it: &Entry| it.fingerprint == fingerprint && it.name.as_deref() == Some(item);
        self.entries.iter().rposition(is_item)
    }

    /// Lists an item at this count unless all others have more. Returns the name that it displaces.
    pub(super) fn offer(&mut self, item: &[u8], fingerprint: u32, count: u32) -> Option<Box<[u8]>> {
        if count < self.least_count() {
            return None;
        }
        let listed = self.find(item, fingerprint);
        let entries = Arc::make_mut(&mut self.entries);
        if let Some(index) = listed {
            entries[index].count = count;
            sink(entries, index);
            return None;
        }
        let new = Entry { fingerprint, count, name: Some(item.into()) };
        self.name_bytes = self.name_bytes + new.name_bytes() - entries[0].name_bytes();
        let old = std::mem::replace(&mut entries[0], new);
        sink(entries, 0);
        old.name
    }
}

/// Only the first step passes an equal count. That decides which of several leaves first, so it is
/// as in RedisBloom.
fn sink(entries: &mut [Entry], start: usize) {
    let (mut index, count) = (start, entries[start].count);
    loop {
        let children = 2 * index + 1..entries.len().min(2 * index + 3);
        let Some(child) = children.min_by_key(|&child| entries[child].count) else { return };
        let passes =
            entries[child].count < count || entries[child].count == count && index == start;
        if !passes {
            return;
        }
        entries.swap(index, child);
        index = child;
    }
}
