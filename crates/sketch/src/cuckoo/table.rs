//! One table of fingerprints, in buckets of a few slots.

use std::mem;

use crate::blocks::Blocks;
use crate::murmur::murmur_64a;

const FREE: u8 = 0;

/// A fingerprint, and a hash that gives one of its two buckets.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) hash: u64,
    pub(super) fingerprint: u8,
}

impl Item {
    #[inline]
    pub(super) fn new(bytes: &[u8]) -> Self {
        let hash = murmur_64a(bytes, 0);
        Self { hash, fingerprint: (hash % 255) as u8 + 1 }
    }

    /// The same fingerprint in its other bucket.
    #[inline(always)]
    fn moved(self) -> Self {
        Self { hash: self.hash ^ (u64::from(self.fingerprint) * 0x5bd1_e995), ..self }
    }
}

#[derive(Clone)]
pub(super) struct Table {
    /// A power of two.
    pub(super) buckets: u64,
    bucket_size: usize,
    pub(super) slots: Blocks,
}

impl Table {
    pub(super) fn new(buckets: u64, slots: Blocks) -> Self {
        assert!(buckets.is_power_of_two() && slots.len().is_multiple_of(buckets as usize));
        Self { buckets, bucket_size: slots.len() / buckets as usize, slots }
    }

    #[inline(always)]
    fn bucket(&self, item: Item) -> std::ops::Range<usize> {
        let start = (item.hash & (self.buckets - 1)) as usize * self.bucket_size;
        start..start + self.bucket_size
    }

    #[inline(always)]
    fn find_in_bucket(&self, item: Item, wanted: u8) -> Option<usize> {
        self.bucket(item).find(|&slot| self.slots.get(slot) == [wanted])
    }

    /// The first slot of the item's two buckets that holds `wanted`.
    #[inline(always)]
    fn find(&self, item: Item, wanted: u8) -> Option<usize> {
        self.find_in_bucket(item, wanted).or_else(|| self.find_in_bucket(item.moved(), wanted))
    }

    pub(super) fn prefetch(&self, item: Item) {
        self.slots.prefetch(self.bucket(item).start);
        self.slots.prefetch(self.bucket(item.moved()).start);
    }

    pub(super) fn contains(&self, item: Item) -> bool {
        self.find(item, item.fingerprint).is_some()
    }

    /// Where the two buckets are one, each match counts twice, as it does in Redis.
    pub(super) fn count(&self, item: Item) -> usize {
        let slots = self.bucket(item).chain(self.bucket(item.moved()));
        slots.filter(|&slot| self.slots.get(slot) == [item.fingerprint]).count()
    }

    #[inline(always)]
    fn replace(&mut self, item: Item, old: u8, new: u8) -> bool {
        let Some(slot) = self.find(item, old) else { return false };
        *self.slots.get_mut(slot) = [new];
        true
    }

    /// Says whether one of its buckets had room.
    #[inline]
    pub(super) fn insert(&mut self, item: Item) -> bool {
        self.replace(item, FREE, item.fingerprint)
    }

    pub(super) fn remove(&mut self, item: Item) -> bool {
        self.replace(item, item.fingerprint, FREE)
    }

    /// Makes room by moving up to `rounds` others to their other buckets. If that finds no free
    /// slot, the table is left as it was.
    pub(super) fn insert_by_evicting(&mut self, mut held: Item, rounds: u16) -> bool {
        for round in 0..rounds {
            self.exchange(&mut held, round);
            held = held.moved();
            if let Some(slot) = self.find_in_bucket(held, FREE) {
                *self.slots.get_mut(slot) = [held.fingerprint];
                return true;
            }
        }
        for round in (0..rounds).rev() {
            held = held.moved();
            self.exchange(&mut held, round);
        }
        false
    }

    fn exchange(&mut self, held: &mut Item, round: u16) {
        let slot = self.bucket(*held).start + usize::from(round) % self.bucket_size;
        let [fingerprint] = self.slots.get_mut(slot);
        mem::swap(fingerprint, &mut held.fingerprint);
    }

    /// Moves what fits into `earlier` tables, and says whether nothing is left. They are no larger
    /// than this one, so a bucket's number has all the bits of the hash that they need.
    pub(super) fn drain_into(&mut self, earlier: &mut [Self]) -> bool {
        let mut is_empty = true;
        for slot in 0..self.slots.len() {
            let [fingerprint] = self.slots.get(slot);
            if fingerprint == FREE {
                continue;
            }
            let item = Item { hash: (slot / self.bucket_size) as u64, fingerprint };
            if earlier.iter_mut().any(|table| table.insert(item)) {
                *self.slots.get_mut(slot) = [FREE];
            } else {
                is_empty = false;
            }
        }
        is_empty
    }
}
