//! The consumers of one group.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::StreamId;
use super::shared_map::{SharedMap, tree_bytes};
use crate::memory::footprint::{allocated, allocated_in_arc};

/// Stands for a consumer in its group until that consumer is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerId(u32);

#[derive(Clone)]
pub struct Consumer {
    name: Arc<[u8]>,
    /// When it last tried to read or claim, in Unix milliseconds.
    pub seen_at: u64,
    /// When it last got an entry that way.
    pub active_at: Option<u64>,
    pending: SharedMap<StreamId, ()>,
}

impl Consumer {
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn pending_ids(
        &self,
        ids: RangeInclusive<StreamId>,
    ) -> impl DoubleEndedIterator<Item = StreamId> {
        self.pending.range(ids).map(|(id, ())| *id)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        allocated_in_arc(self.name.len()) + self.pending.heap_bytes()
    }
}

#[derive(Clone, Default)]
pub(super) struct Consumers {
    by_name: BTreeMap<Arc<[u8]>, ConsumerId>,
    slots: Vec<Option<Consumer>>,
    free_slots: Vec<ConsumerId>,
    /// The sum of the consumers' `heap_bytes`.
    pub(super) owned_bytes: usize,
}

impl Consumers {
    pub(super) fn heap_bytes(&self) -> usize {
        tree_bytes(&self.by_name)
            + allocated(self.slots.capacity() * size_of::<Option<Consumer>>())
            + allocated(self.free_slots.capacity() * size_of::<ConsumerId>())
            + self.owned_bytes
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<ConsumerId> {
        self.by_name.get(name).copied()
    }

    pub(super) fn get(&self, id: ConsumerId) -> &Consumer {
        self.slots[id.0 as usize].as_ref().expect("the consumer exists")
    }

    pub(super) fn get_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        self.slots[id.0 as usize].as_mut().expect("the consumer exists")
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &Consumer> {
        self.by_name.values().map(|&id| self.get(id))
    }

    /// No consumer may have the name yet.
    pub(super) fn add(&mut self, name: &[u8], seen_at: u64) -> ConsumerId {
        let id = self.free_slots.pop().unwrap_or_else(|| {
            let id = self.slots.len().try_into().expect("a group has under 4 billion consumers");
            self.slots.push(None);
            ConsumerId(id)
        });
        let pending = SharedMap::default();
        let consumer = Consumer { name: name.into(), seen_at, active_at: None, pending };
        self.owned_bytes += consumer.heap_bytes();
        self.by_name.insert(Arc::clone(&consumer.name), id);
        self.slots[id.0 as usize] = Some(consumer);
        id
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> Option<Consumer> {
        let id = self.by_name.remove(name)?;
        self.free_slots.push(id);
        let consumer = self.slots[id.0 as usize].take()?;
        self.owned_bytes -= consumer.heap_bytes();
        Some(consumer)
    }

    /// Records whether `owner` has `id` pending.
    pub(super) fn set_pending(&mut self, owner: ConsumerId, id: StreamId, is_pending: bool) {
        let pending = &mut self.get_mut(owner).pending;
        let before = pending.heap_bytes();
        if is_pending {
            pending.insert(id, ());
        } else {
            pending.remove(id);
        }
        let after = pending.heap_bytes();
        self.owned_bytes = self.owned_bytes - before + after;
    }
}
