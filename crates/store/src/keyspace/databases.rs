//! A stripe's part of every database.

use std::{iter, mem, slice};

use super::entry::Entry;
use super::partition::Partition;
use super::tally::Tally;
use crate::key::{Key, KeyHash, SLOTS_PER_STRIPE, STRIPES, slot_of};
use crate::table::Cursor;

/// In a cluster, a stripe's slots share one table until it has this many keys. A table for each
/// slot would cost more than so few keys do.
const SPLIT_INTO_SLOTS_AT: usize = 128;

/// The partitions of one stripe.
///
/// Database 0 is inline, on the lock's cache line. The others cost nothing until they are used. A
/// cluster has only database 0, in which each slot gets a partition once the stripe is crowded.
#[derive(Default)]
#[repr(C)]
pub struct Databases {
    /// With these, `first` is empty.
    slots: Option<Box<[Partition; SLOTS_PER_STRIPE]>>,
    first: Partition,
    /// Sorted by number.
    others: Vec<(u32, Partition)>,
}

/// How far a walk through one database in one stripe has come. 0 is both the start and the end.
///
/// When the stripe is split into slots, a key stays in the first partition or moves to a later one.
/// So a key that stays is still seen.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PartitionCursor(pub u64);

impl PartitionCursor {
    /// A cursor is below `1 << BITS`.
    pub const BITS: u32 = Cursor::BITS + SLOTS_PER_STRIPE.ilog2();

    pub fn is_done(self) -> bool {
        self.0 == 0
    }
}

#[inline(always)]
fn index_in_stripe(slot: u16) -> usize {
    usize::from(slot) / STRIPES % SLOTS_PER_STRIPE
}

impl Databases {
    /// The partition in which a key of this hash would be.
    #[inline(always)]
    pub fn get(&self, db: u32, hash: KeyHash) -> Option<&Partition> {
        match &self.slots {
            _ if db != 0 => Some(&self.others[self.search(db).ok()?].1),
            None => Some(&self.first),
            Some(slots) => Some(&slots[index_in_stripe(hash.slot())]),
        }
    }

    #[inline(always)]
    pub fn get_or_create(&mut self, db: u32, hash: KeyHash) -> &mut Partition {
        if db != 0 {
            return self.other_or_create(db);
        }
        match &mut self.slots {
            None => &mut self.first,
            Some(slots) => &mut slots[index_in_stripe(hash.slot())],
        }
    }

    /// A database's partitions, empty ones among them.
    pub fn of(&self, db: u32) -> &[Partition] {
        match &self.slots {
            _ if db != 0 => self.search(db).map_or(&[], |at| slice::from_ref(&self.others[at].1)),
            None => slice::from_ref(&self.first),
            Some(slots) => &slots[..],
        }
    }

    pub fn of_mut(&mut self, db: u32) -> &mut [Partition] {
        if db != 0 {
            let found = self.search(db).ok();
            return found.map_or(&mut [], |at| slice::from_mut(&mut self.others[at].1));
        }
        match &mut self.slots {
            None => slice::from_mut(&mut self.first),
            Some(slots) => &mut slots[..],
        }
    }

    /// The partitions that hold keys, each with its database, in the order of the databases.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Partition)> {
        let others = self.others.iter().map(|(db, partition)| (*db, partition));
        iter::repeat(0).zip(self.of(0)).chain(others).filter(|(_, it)| !it.table().is_empty())
    }

    /// Every partition, empty ones among them.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut Partition)> {
        let firsts =
            iter::once(&mut self.first).chain(self.slots.iter_mut().flat_map(|it| &mut **it));
        let others = self.others.iter_mut().map(|(db, partition)| (*db, partition));
        iter::repeat(0).zip(firsts).chain(others)
    }

    /// Visits a few of a database's entries, and returns where to go on.
    #[inline]
    pub fn scan<'a>(
        &'a self,
        db: u32,
        cursor: PartitionCursor,
        visit: impl FnMut(&'a Entry),
    ) -> PartitionCursor {
        // The partition's index is in the high bits, which a stripe that is not split leaves at 0.
        let (partitions, index) = (self.of(db), (cursor.0 >> Cursor::BITS) as usize);
        let Some(partition) = partitions.get(index) else { return PartitionCursor::default() };
        let next = partition.table().scan(Cursor(cursor.0 % (1 << Cursor::BITS)), visit);
        let index = index + usize::from(next.is_done());
        if index == partitions.len() {
            return PartitionCursor::default();
        }
        PartitionCursor((index as u64) << Cursor::BITS | next.0)
    }

    /// The entries of a slot of this stripe.
    pub fn entries_in_slot(&self, slot: u16) -> impl Iterator<Item = &Entry> {
        let own = self.slots.iter().flat_map(move |it| it[index_in_stripe(slot)].table().iter());
        own.chain(self.first.table().iter().filter(move |entry| slot_of(entry.key()) == slot))
    }

    /// Visits a few entries of a slot of this stripe, and returns where to go on. While the stripe's
    /// slots share a table, there are few enough to visit them all.
    pub fn scan_slot<'a>(
        &'a self,
        slot: u16,
        cursor: Cursor,
        visit: impl FnMut(&'a Entry),
    ) -> Cursor {
        if let Some(slots) = &self.slots {
            return slots[index_in_stripe(slot)].table().scan(cursor, visit);
        }
        self.entries_in_slot(slot).for_each(visit);
        Cursor(0)
    }

    pub fn count_in_slot(&self, slot: u16) -> usize {
        match &self.slots {
            None => self.entries_in_slot(slot).count(),
            Some(slots) => slots[index_in_stripe(slot)].table().len(),
        }
    }

    /// How many keys it has in the picked slots. `stripe` is its own number.
    pub fn count_in_slots(&self, stripe: usize, picks: impl Fn(u16) -> bool) -> usize {
        let Some(partitions) = &self.slots else {
            return self.first.table().iter().filter(|entry| picks(slot_of(entry.key()))).count();
        };
        let slots = (stripe as u16..).step_by(STRIPES);
        let picked = partitions.iter().zip(slots).filter(|(_, slot)| picks(*slot));
        picked.map(|(partition, _)| partition.table().len()).sum()
    }

    pub fn bytes_in_slot(&self, slot: u16) -> usize {
        match &self.slots {
            None => self.entries_in_slot(slot).map(Entry::bytes).sum(),
            Some(slots) => slots[index_in_stripe(slot)].entry_bytes(),
        }
    }

    /// For a cluster, after keys were added: gives each slot its own partition once there are many.
    #[inline]
    pub fn split_if_crowded(&mut self, tally: &mut Tally) {
        if self.first.table().len() >= SPLIT_INTO_SLOTS_AT {
            self.split(tally);
        }
    }

    #[cold]
    fn split(&mut self, tally: &mut Tally) {
        assert!(self.slots.is_none(), "a stripe that is split adds no key to its first partition");
        let slots = self.slots.insert(Box::default());
        let names: Vec<_> = self.first.table().iter().map(|entry| entry.key().to_vec()).collect();
        for key in names.iter().map(|name| Key::new(name)) {
            let place = self.first.table().find(key).expect("it was just listed");
            let entry = self.first.remove(place, tally);
            let deadline = entry.deadline();
            slots[index_in_stripe(slot_of(key.name))].insert(key, entry, deadline, tally);
        }
        // A running snapshot starts over here. It knows the entries that it has saved by their epoch.
        if self.first.walk.take().is_some() {
            slots.iter_mut().for_each(|partition| partition.start_walk(0));
        }
    }

    /// Takes one database's keys out.
    pub fn take(&mut self, db: u32) -> Self {
        if db == 0 {
            let (slots, first) = (self.slots.take(), mem::take(&mut self.first));
            return Self { slots, first, others: Vec::new() };
        }
        let others = self.search(db).map(|index| self.others.remove(index)).into_iter().collect();
        Self { others, ..Self::default() }
    }

    pub fn swap(&mut self, a: u32, b: u32) {
        assert!(self.slots.is_none(), "a cluster has only one database");
        let mut take = |db| self.of_mut(db).first_mut().map(mem::take);
        for (db, partition) in [(b, take(a)), (a, take(b))] {
            match partition {
                Some(partition) if db == 0 => self.first = partition,
                Some(partition) => *self.other_or_create(db) = partition,
                None => {}
            }
        }
    }

    /// Makes room for this many more keys of a database. A cluster must not ask for that.
    pub fn reserve(&mut self, db: u32, keys: usize, tally: &mut Tally) {
        let partition = if db == 0 { &mut self.first } else { self.other_or_create(db) };
        partition.reserve(keys, tally);
    }

    /// Gives back the room that was reserved in a database for keys that never came.
    pub fn fit(&mut self, db: u32, tally: &mut Tally) {
        self.of_mut(db).iter_mut().for_each(|partition| partition.fit(tally));
    }

    /// Has a snapshot walk every partition.
    pub fn cut(&mut self) {
        self.iter_mut().for_each(|(db, partition)| partition.start_walk(db));
    }

    /// A partition that the snapshot has not finished with, and the database that it is in now.
    pub fn being_walked(&mut self) -> Option<(u32, &mut Partition)> {
        self.iter_mut().find(|(_, partition)| partition.is_being_walked())
    }

    /// The time before which nothing is due.
    pub fn earliest_deadline(&self) -> Option<u64> {
        self.iter().filter_map(|(_, partition)| partition.earliest_deadline()).min()
    }

    /// The partition that has that earliest deadline, with the deadline and its database.
    pub fn soonest(&mut self) -> Option<(u64, u32, &mut Partition)> {
        let timed = self.iter_mut().filter_map(|(db, it)| Some((it.earliest_deadline()?, db, it)));
        timed.min_by_key(|(deadline, ..)| *deadline)
    }

    fn search(&self, db: u32) -> Result<usize, usize> {
        self.others.binary_search_by_key(&db, |(db, _)| *db)
    }

    fn other_or_create(&mut self, db: u32) -> &mut Partition {
        let index = self.search(db).unwrap_or_else(|index| {
            // Most servers use only a few databases, and each stripe pays for spare room.
            if self.others.len() < 16 {
                self.others.reserve_exact(1);
            }
            self.others.insert(index, (db, Partition::default()));
            index
        });
        &mut self.others[index].1
    }
}
