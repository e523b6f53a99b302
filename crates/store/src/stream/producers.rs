//! What a stream remembers for XADD's IDMP options: which entry each producer's recent ids made.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::id::StreamId;
use super::shared_map::tree_bytes;
use crate::memory::footprint::{allocated, allocated_in_arc};

type Name = Arc<[u8]>;

/// One call forgets at most this many idle producers. Each call adds at most one, so they never pile up.
const FORGOTTEN_AT_ONCE: usize = 8;

/// For how long, and how many of them, a stream remembers the ids of each producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdmpLimits {
    pub seconds: u64,
    pub max_size: usize,
}

impl IdmpLimits {
    pub const MAX: Self = Self { seconds: 86_400, max_size: 10_000 };
}

impl Default for IdmpLimits {
    fn default() -> Self {
        Self { seconds: 100, max_size: 100 }
    }
}

/// A record that is past its deadline is passed over at once, and freed by a later addition.
#[derive(Clone, Default)]
pub struct Producers {
    limits: IdmpLimits,
    /// A copy of the stream shares each producer until one of the two writes to it.
    by_name: BTreeMap<Name, Arc<Producer>>,
    /// Each producer, by the latest deadline that it has had.
    by_deadline: BTreeSet<(u64, Name)>,
    producer_bytes: usize,
    /// How many ids have ever been recorded.
    pub added: u64,
    /// How many additions have been answered from a record.
    pub duplicates: u64,
}

#[derive(Clone, Default)]
struct Producer {
    records: BTreeMap<Name, Record>,
    /// The ids of the records, oldest first.
    order: VecDeque<Name>,
    latest_deadline: u64,
    id_bytes: usize,
}

#[derive(Clone, Copy)]
struct Record {
    entry: StreamId,
    deadline: u64,
}

impl Producer {
    fn heap_bytes(&self, name: &[u8]) -> usize {
        let own = allocated_in_arc(size_of::<Self>()) + allocated_in_arc(name.len());
        own + tree_bytes(&self.records) + self.order.len() * size_of::<Name>() + self.id_bytes
    }

    fn record(&mut self, id: &[u8], record: Record, max_size: usize, now: u64) {
        if self.records.remove(id).is_some() {
            self.order.retain(|other| **other != *id);
            self.id_bytes -= allocated_in_arc(id.len());
        }
        while let Some(oldest) = self.order.front()
            && (self.order.len() >= max_size || self.records[oldest].deadline < now)
        {
            self.id_bytes -= allocated_in_arc(oldest.len());
            self.records.remove(oldest);
            self.order.pop_front();
        }
        let id = Name::from(id);
        self.id_bytes += allocated_in_arc(id.len());
        self.order.push_back(id.clone());
        self.records.insert(id, record);
        self.latest_deadline = self.latest_deadline.max(record.deadline);
    }

    fn records(&self) -> impl ExactSizeIterator<Item = (&[u8], Record)> {
        self.order.iter().map(|id| (&**id, self.records[id]))
    }
}

impl Producers {
    pub fn limits(&self) -> IdmpLimits {
        self.limits
    }

    /// As in Redis, a change of the limits forgets every record.
    pub fn set_limits(&mut self, limits: IdmpLimits) {
        assert!(limits.max_size > 0, "a producer keeps its latest id");
        if limits != self.limits {
            *self =
                Self { limits, added: self.added, duplicates: self.duplicates, ..Self::default() };
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        // The set by deadline is about as large as the map by name.
        allocated(size_of::<Self>()) + 2 * tree_bytes(&self.by_name) + self.producer_bytes
    }

    /// The entry that a producer's id has made, if that is still remembered.
    pub fn find(&self, producer: &[u8], id: &[u8], now: u64) -> Option<StreamId> {
        let record = self.by_name.get(producer)?.records.get(id)?;
        (record.deadline >= now).then_some(record.entry)
    }

    /// Remembers an id for the limits' time from its entry's own, or from `since` if that is later.
    pub fn record(&mut self, producer: &[u8], id: &[u8], entry: StreamId, since: u64) {
        self.forget_idle(since);
        let deadline = entry.ms.max(since).saturating_add(self.limits.seconds * 1000);
        let (name, mut shared) =
            self.take(producer).unwrap_or_else(|| (producer.into(), Arc::default()));
        let record = Record { entry, deadline };
        Arc::make_mut(&mut shared).record(id, record, self.limits.max_size, since);
        self.producer_bytes += shared.heap_bytes(&name);
        self.by_deadline.insert((shared.latest_deadline, name.clone()));
        self.by_name.insert(name, shared);
        self.added = self.added.saturating_add(1);
    }

    fn take(&mut self, name: &[u8]) -> Option<(Name, Arc<Producer>)> {
        let (name, producer) = self.by_name.remove_entry(name)?;
        self.by_deadline.remove(&(producer.latest_deadline, name.clone()));
        self.producer_bytes -= producer.heap_bytes(&name);
        Some((name, producer))
    }

    /// Frees some of the producers whose records are all past their deadlines.
    pub fn forget_idle(&mut self, now: u64) {
        for _ in 0..FORGOTTEN_AT_ONCE {
            let Some((_, name)) = self.by_deadline.first().filter(|(deadline, _)| *deadline < now)
            else {
                return;
            };
            self.take(&name.clone());
        }
    }

    /// How many producers have records that still hold, and how many such records there are.
    pub fn tracked(&self, now: u64) -> (usize, usize) {
        let counts = self.by_name.values().map(|producer| {
            producer.records.values().filter(|record| record.deadline >= now).count()
        });
        counts.fold((0, 0), |(producers, ids), count| (producers + count.min(1), ids + count))
    }

    /// Each producer with its ids and their entries, oldest first. Some may be past their deadlines.
    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = (&[u8], impl ExactSizeIterator<Item = (&[u8], StreamId)>)>
    {
        self.by_name.iter().map(|(name, producer)| {
            (&**name, producer.records().map(|(id, record)| (id, record.entry)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembers_the_latest_ids_of_each_producer_for_their_time() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut producers, mut now) = (Producers::default(), 0);
        producers.set_limits(IdmpLimits { seconds: 1, max_size: 3 });
        let mut model = vec![Vec::<(u8, u64)>::new(); 20];
        for _ in 0..20_000 {
            now += rng.u64(..40);
            let (name, id) = (rng.u8(..20).min(rng.u8(..20)), rng.u8(..6));
            model.iter_mut().for_each(|ids| ids.retain(|(_, at)| at + 1000 >= now));
            let live = model.iter().filter(|ids| !ids.is_empty()).count();
            assert_eq!(producers.tracked(now), (live, model.iter().map(Vec::len).sum()));
            let ids = &mut model[usize::from(name)];
            let known =
                ids.iter().find(|(other, _)| *other == id).map(|(_, at)| StreamId::new(*at, 0));
            assert_eq!(producers.find(&[name], &[id], now), known);
            if known.is_none() {
                producers.record(&[name], &[id], StreamId::new(now, 0), now);
                ids.push((id, now));
                ids.drain(..ids.len().saturating_sub(3));
            }
        }
        (0..3).for_each(|_| producers.forget_idle(now + 1001));
        assert_eq!(producers.heap_bytes(), Producers::default().heap_bytes());
    }
}
