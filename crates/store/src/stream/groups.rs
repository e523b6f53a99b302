//! The consumer groups of one stream.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::shared_map::tree_bytes;
use super::{Group, StreamId};
use crate::memory::footprint::{allocated, allocated_in_arc};

/// The groups are boxed so that a stream with one does not pay for a tree node of eleven.
#[derive(Default)]
pub(super) struct Groups {
    by_name: BTreeMap<Arc<[u8]>, Box<Group>>,
    /// The sum of `footprint` over the groups.
    pub(super) owned_bytes: usize,
}

pub(super) fn footprint(name: &[u8], group: &Group) -> usize {
    allocated_in_arc(name.len()) + allocated(size_of::<Group>()) + group.heap_bytes()
}

impl Groups {
    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        tree_bytes(&self.by_name) + self.owned_bytes
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<&Group> {
        self.by_name.get(name).map(Box::as_ref)
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.by_name.iter().map(|(name, group)| (&**name, &**group))
    }

    /// Says whether the name was free.
    pub(super) fn add(&mut self, name: &[u8], group: Group) -> bool {
        let is_free = !self.by_name.contains_key(name);
        if is_free {
            self.owned_bytes += footprint(name, &group);
            self.by_name.insert(name.into(), Box::new(group));
        }
        is_free
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> Option<Group> {
        let group = self.by_name.remove(name)?;
        self.owned_bytes -= footprint(name, &group);
        Some(*group)
    }

    pub(super) fn edit<R>(
        &mut self,
        name: &[u8],
        change: impl FnOnce(&mut Group) -> R,
    ) -> Option<R> {
        let group = self.by_name.get_mut(name)?;
        self.owned_bytes -= group.heap_bytes();
        let result = change(group);
        self.owned_bytes += group.heap_bytes();
        Some(result)
    }

    /// The greatest id that no group has yet to read.
    pub(super) fn last_delivered_to_all(&self) -> StreamId {
        self.by_name.values().map(|group| group.last_delivered).min().unwrap_or(StreamId::MAX)
    }

    /// Whether a group has yet to read or to acknowledge `id`.
    pub(super) fn refer_to(&self, id: StreamId) -> bool {
        self.by_name.values().any(|group| group.last_delivered < id || group.pending(id).is_some())
    }

    /// Takes `id` off every pending list.
    pub(super) fn forget(&mut self, id: StreamId) {
        for group in self.by_name.values_mut() {
            self.owned_bytes -= group.heap_bytes();
            group.acknowledge(id);
            self.owned_bytes += group.heap_bytes();
        }
    }
}

/// A cloned vector has no spare capacity, so the copy is counted afresh.
impl Clone for Groups {
    fn clone(&self) -> Self {
        let by_name = self.by_name.clone();
        let owned_bytes = by_name.iter().map(|(name, group)| footprint(name, group)).sum();
        Self { by_name, owned_bytes }
    }
}
