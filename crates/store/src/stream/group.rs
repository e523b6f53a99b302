//! A consumer group: how far it has read, and what it has yet to acknowledge.

use std::ops::RangeInclusive;

use super::consumers::{Consumer, ConsumerId, Consumers};
use super::shared_map::SharedMap;
use super::{MAX_COUNT, StreamEntries, StreamId};

/// An entry that was delivered and not acknowledged. The stream may no longer have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    /// `None` once the entry is released, as by XNACK.
    pub owner: Option<ConsumerId>,
    /// In Unix milliseconds. It is 0 for an entry without an owner.
    pub delivered_at: u64,
    pub delivery_count: u64,
}

/// The order of claiming: entries without an owner, then the longest idle. A serial number breaks
/// ties in order of arrival.
type Turn = (u64, u64);

impl Pending {
    fn turn(&self, serial: u64) -> Turn {
        (self.owner.map_or(0, |_| self.delivered_at.saturating_add(1)), serial)
    }
}

#[derive(Clone, Default)]
pub struct Group {
    pub last_delivered: StreamId,
    /// How many of the entries ever added the group has passed, if that is known.
    pub entries_read: Option<u64>,
    pending: SharedMap<StreamId, (Pending, u64)>,
    turns: SharedMap<Turn, StreamId>,
    next_serial: u64,
    unowned_count: usize,
    pub(super) consumers: Consumers,
}

impl Group {
    pub(super) fn heap_bytes(&self) -> usize {
        self.pending.heap_bytes() + self.turns.heap_bytes() + self.consumers.heap_bytes()
    }

    /// Moves the group on to `id`, the next entry that it reads. An earlier id changes nothing.
    pub fn advance(&mut self, id: StreamId, entries: &StreamEntries) {
        if id <= self.last_delivered {
            return;
        }
        let missed_none = self.last_delivered >= entries.first_id()
            && !entries.has_gaps_from(self.last_delivered);
        self.entries_read = match self.entries_read {
            Some(read) if missed_none => Some(read.saturating_add(1).min(MAX_COUNT)),
            _ => entries.added_up_to(id),
        };
        self.last_delivered = id;
    }

    /// How many entries the group has yet to read, unless deletions have made that unknown.
    pub fn lag(&self, entries: &StreamEntries) -> Option<i64> {
        let history = entries.history();
        if entries.is_empty()
            || self.last_delivered.max(history.max_deleted_id) < entries.first_id()
        {
            return Some(entries.len() as i64);
        }
        let counted = self.entries_read.filter(|_| !entries.has_gaps_from(self.last_delivered));
        let read = counted.or_else(|| entries.added_up_to(self.last_delivered))?;
        Some(history.entries_added.wrapping_sub(read) as i64)
    }

    /// In order of name.
    pub fn consumers(&self) -> impl ExactSizeIterator<Item = &Consumer> {
        self.consumers.iter()
    }

    pub fn find_consumer(&self, name: &[u8]) -> Option<ConsumerId> {
        self.consumers.find(name)
    }

    pub fn consumer(&self, id: ConsumerId) -> &Consumer {
        self.consumers.get(id)
    }

    pub fn consumer_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        self.consumers.get_mut(id)
    }

    /// The consumer with this name, and whether it had to be created, as seen at `now`.
    pub fn ensure_consumer(&mut self, name: &[u8], now: u64) -> (ConsumerId, bool) {
        self.find_consumer(name)
            .map_or_else(|| (self.consumers.add(name, now), true), |id| (id, false))
    }

    /// Deletes a consumer with its pending entries, and returns how many it had.
    pub fn delete_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        for id in consumer.pending_ids(StreamId::MIN..=StreamId::MAX) {
            let (pending, serial) = self.pending.remove(id).expect("the group has what it lent");
            self.turns.remove(pending.turn(serial));
        }
        Some(consumer.pending_count())
    }

    /// Entries without an owner count too.
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn unowned_count(&self) -> usize {
        self.unowned_count
    }

    pub fn pending(&self, id: StreamId) -> Option<Pending> {
        self.pending.get(id).map(|(pending, _)| *pending)
    }

    pub fn pending_range(
        &self,
        ids: RangeInclusive<StreamId>,
    ) -> impl DoubleEndedIterator<Item = (StreamId, Pending)> {
        self.pending.range(ids).map(|(id, (pending, _))| (*id, *pending))
    }

    /// The entries delivered at or before `time`, in the order in which XREADGROUP claims them:
    /// those without an owner as they were released, then the others from the longest idle.
    pub fn delivered_by(&self, time: u64) -> impl Iterator<Item = StreamId> {
        self.turns.range((0, 0)..=(time.saturating_add(1), u64::MAX)).map(|(_, id)| *id)
    }

    /// Makes `id` pending for `owner`, whether or not it was pending, and for whom.
    pub fn assign(
        &mut self,
        id: StreamId,
        owner: ConsumerId,
        delivered_at: u64,
        delivery_count: u64,
    ) {
        self.set_pending(id, Pending { owner: Some(owner), delivered_at, delivery_count });
    }

    /// Makes `id` pending without an owner, behind those that already are.
    pub fn release(&mut self, id: StreamId, delivery_count: u64) {
        self.set_pending(id, Pending { owner: None, delivered_at: 0, delivery_count });
    }

    /// Says whether `id` was pending.
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some((pending, serial)) = self.pending.remove(id) else { return false };
        self.turns.remove(pending.turn(serial));
        self.disown(id, pending.owner);
        true
    }

    fn set_pending(&mut self, id: StreamId, mut pending: Pending) {
        pending.delivery_count = pending.delivery_count.min(MAX_COUNT);
        let serial = self.next_serial;
        self.next_serial += 1;
        self.turns.insert(pending.turn(serial), id);
        if let Some((old, old_serial)) = self.pending.insert(id, (pending, serial)) {
            self.turns.remove(old.turn(old_serial));
            if old.owner == pending.owner {
                return;
            }
            self.disown(id, old.owner);
        }
        match pending.owner {
            Some(owner) => self.consumers.set_pending(owner, id, true),
            None => self.unowned_count += 1,
        }
    }

    fn disown(&mut self, id: StreamId, owner: Option<ConsumerId>) {
        match owner {
            Some(owner) => self.consumers.set_pending(owner, id, false),
            None => self.unowned_count -= 1,
        }
    }
}
