//! One segment of a table: a few cache-line buckets, probed in order.
//!
//! An item's tag alone decides its home bucket, so a segment can be resized, and a gap closed,
//! without reading any item. There are no tombstones: an item sits past its home only while
//! every bucket in between is full.

use std::mem;
use std::sync::Arc;

use super::{Item, tags};
use crate::key::Key;
use crate::memory::footprint::allocated;
use crate::memory::prefetch::{Address, CACHE_LINE};

const SLOTS: usize = 8;
pub(super) const MAX_SLOTS: usize = 512;

#[derive(Clone)]
#[repr(align(64))]
struct Bucket<T>([Option<T>; SLOTS]);

impl<T: Item> Bucket<T> {
    /// A bit for each slot that holds `tag`. Empty slots have tag 0.
    #[inline(always)]
    fn matching(&self, tag: u16) -> u32 {
        tags::matching(self.0.each_ref().map(|slot| slot.as_ref().map_or(0, T::word)), tag)
    }

    /// Slots fill from the front, so the last one tells.
    #[inline(always)]
    fn is_full(&self) -> bool {
        self.0[SLOTS - 1].is_some()
    }

    #[inline]
    fn take(&mut self, slot: usize) -> Option<T> {
        let used = (self.matching(0) | 1 << SLOTS).trailing_zeros() as usize;
        self.0.swap(slot, used.saturating_sub(1));
        self.0[used.saturating_sub(1)].take()
    }
}

type Buckets<T> = Box<[Bucket<T>]>;

enum Storage<T> {
    Own(Buckets<T>),
    Shared(Arc<Frozen<T>>),
}

/// Buckets that several tables read. Keeping `copy` here spares unshared tables a `Clone` bound.
struct Frozen<T> {
    buckets: Buckets<T>,
    copy: fn(&Buckets<T>) -> Buckets<T>,
}

pub(super) struct Segment<T> {
    storage: Storage<T>,
    len: u32,
    /// How many leading bits of the position all its items share.
    pub(super) depth: u8,
}

/// The most items that `buckets` hold: past 85%, probes get long.
const fn capacity(buckets: usize) -> usize {
    buckets * SLOTS * 85 / 100
}

/// The fewest buckets that hold `items` and fill a size class of the allocator.
const fn buckets_for(items: usize) -> usize {
    allocated((items * 100).div_ceil(SLOTS * 85) * CACHE_LINE) / CACHE_LINE
}

/// The most items in a segment that can still split. They take 4 KB.
pub(super) const SPLIT_AT: usize = capacity(MAX_SLOTS / SLOTS);

#[inline(always)]
fn home(tag: u16, buckets: usize) -> usize {
    (usize::from(tag) * buckets) >> 16
}

#[inline(always)]
fn after(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

impl<T: Item> Segment<T> {
    pub(super) fn with_room(items: usize, depth: u8) -> Self {
        let buckets = (0..buckets_for(items)).map(|_| Bucket([const { None }; SLOTS])).collect();
        Self { storage: Storage::Own(buckets), len: 0, depth }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len as usize
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(self.buckets())
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.len() >= capacity(self.buckets().len())
    }

    #[inline]
    pub(super) fn is_sparse(&self) -> bool {
        self.len() * 3 < capacity(self.buckets().len())
    }

    #[inline(always)]
    fn buckets(&self) -> &[Bucket<T>] {
        match &self.storage {
            Storage::Own(buckets) => buckets,
            Storage::Shared(frozen) => &frozen.buckets,
        }
    }

    #[inline(always)]
    fn buckets_mut(&mut self) -> &mut Buckets<T> {
        if matches!(self.storage, Storage::Shared(_)) {
            self.thaw();
        }
        match &mut self.storage {
            Storage::Own(buckets) => buckets,
            Storage::Shared(_) => unreachable!("the segment was just thawed"),
        }
    }

    #[cold]
    fn thaw(&mut self) {
        if let Storage::Shared(frozen) = &mut self.storage {
            self.storage = Storage::Own(match Arc::get_mut(frozen) {
                Some(last) => mem::take(&mut last.buckets),
                None => (frozen.copy)(&frozen.buckets),
            });
        }
    }

    pub(super) fn share(&mut self) -> Self
    where
        T: Clone,
    {
        let frozen = match &mut self.storage {
            Storage::Shared(frozen) => Arc::clone(frozen),
            Storage::Own(buckets) => {
                Arc::new(Frozen { buckets: mem::take(buckets), copy: Clone::clone })
            }
        };
        self.storage = Storage::Shared(Arc::clone(&frozen));
        Self { storage: Storage::Shared(frozen), ..*self }
    }

    #[inline(always)]
    pub(super) fn bucket_address(&self, tag: u16) -> Address {
        let buckets = self.buckets();
        Address::of(buckets.as_ptr().wrapping_add(home(tag, buckets.len())))
    }

    /// The first item with this tag that `accept` takes, with its slot.
    #[inline(always)]
    pub(super) fn probe(&self, tag: u16, accept: impl Fn(&T) -> bool) -> Option<(usize, &T)> {
        let buckets = self.buckets();
        let mut index = home(tag, buckets.len());
        loop {
            let bucket = buckets.get(index)?;
            let mut candidates = bucket.matching(tag);
            while candidates != 0 {
                let slot = candidates.trailing_zeros() as usize % SLOTS;
                if let Some(item) = bucket.0[slot].as_ref().filter(|item| accept(item)) {
                    return Some((index * SLOTS + slot, item));
                }
                candidates &= candidates - 1;
            }
            if !bucket.is_full() {
                return None;
            }
            index = after(index, buckets.len());
        }
    }

    #[inline(always)]
    pub(super) fn find(&self, key: Key) -> Option<(usize, &T)> {
        self.probe(key.hash.tag(), |item| item.name() == key.name)
    }

    #[inline(always)]
    pub(super) fn at(&self, slot: usize) -> Option<&T> {
        self.buckets()[slot / SLOTS].0[slot % SLOTS].as_ref()
    }

    #[inline(always)]
    pub(super) fn at_mut(&mut self, slot: usize) -> Option<&mut T> {
        self.buckets_mut()[slot / SLOTS].0[slot % SLOTS].as_mut()
    }

    /// Adds an item to a segment that is not full, and returns its slot.
    #[inline]
    pub(super) fn place(&mut self, item: T) -> usize {
        self.len += 1;
        let buckets = self.buckets_mut();
        let mut index = home(item.tag(), buckets.len());
        while buckets[index].is_full() {
            index = after(index, buckets.len());
        }
        let slot = buckets[index].matching(0).trailing_zeros() as usize % SLOTS;
        buckets[index].0[slot] = Some(item);
        index * SLOTS + slot
    }

    pub(super) fn remove(&mut self, slot: usize) -> Option<T> {
        self.len -= 1;
        let buckets = self.buckets_mut();
        let count = buckets.len();
        let (mut gap, mut index) = (slot / SLOTS, slot / SLOTS);
        let mut overflowed = buckets[gap].is_full();
        let removed = buckets[gap].take(slot % SLOTS);
        // An item that had to pass the gap's bucket moves into it, which leaves a new gap.
        while overflowed {
            index = after(index, count);
            overflowed = buckets[index].is_full();
            let behind = |bucket| index + if bucket > index { count } else { 0 } - bucket;
            let passed_gap = |item: &T| behind(home(item.tag(), count)) >= behind(gap);
            if let Some(slot) = buckets[index].0.iter().flatten().position(passed_gap) {
                buckets[gap].0[SLOTS - 1] = buckets[index].take(slot);
                gap = index;
            }
        }
        removed
    }

    /// Moves the items to buckets of the right size for `items`.
    pub(super) fn resize(&mut self, items: usize) {
        let old = mem::replace(self, Self::with_room(items, self.depth));
        old.drain(|item| _ = self.place(item));
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> + Clone {
        self.buckets().iter().flat_map(|bucket| bucket.0.iter().flatten())
    }

    /// Hands over the items, in the order of [`Self::items`].
    #[inline]
    pub(super) fn drain(mut self, mut take: impl FnMut(T)) {
        for bucket in self.buckets_mut() {
            bucket.0.iter_mut().map_while(Option::take).for_each(&mut take);
        }
    }

    /// Visits the items from tag `from` on that share a home bucket, and returns the next tag.
    pub(super) fn scan<'a>(&'a self, from: u16, mut visit: impl FnMut(&'a T)) -> Option<u16> {
        let buckets = self.buckets();
        let start = home(from, buckets.len());
        let mut index = start;
        loop {
            let bucket = buckets.get(index)?;
            let wanted = |item: &&T| item.tag() >= from && home(item.tag(), buckets.len()) == start;
            bucket.0.iter().flatten().filter(wanted).for_each(&mut visit);
            if !bucket.is_full() {
                return u16::try_from(((start + 1) << 16).div_ceil(buckets.len())).ok();
            }
            index = after(index, buckets.len());
        }
    }

    /// The item in slot `slot` of a segment imagined at its largest, if there is one.
    pub(super) fn sample(&self, slot: usize) -> Option<&T> {
        self.buckets().get(slot / SLOTS)?.0[slot % SLOTS].as_ref()
    }

    pub(super) fn slots(&self) -> usize {
        self.buckets().len() * SLOTS
    }
}
