//! A stripe's part of every database.

use std::{iter, mem};

use super::shard::Shard;

/// Database 0 is inline, on the lock's cache line. The others cost nothing until they are used.
#[derive(Default)]
#[repr(C)]
pub struct Databases {
    first: Shard,
    /// Sorted by number.
    others: Vec<(u32, Shard)>,
}

impl Databases {
    #[inline(always)]
    pub fn get(&self, db: u32) -> Option<&Shard> {
        if db == 0 { Some(&self.first) } else { Some(&self.others[self.search(db).ok()?].1) }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, db: u32) -> Option<&mut Shard> {
        if db == 0 {
            return Some(&mut self.first);
        }
        let index = self.search(db).ok()?;
        Some(&mut self.others[index].1)
    }

    #[inline(always)]
    pub fn get_or_create(&mut self, db: u32) -> &mut Shard {
        if db == 0 { &mut self.first } else { self.other_or_create(db) }
    }

    /// Takes a database's keys out.
    pub fn take(&mut self, db: u32) -> Shard {
        if db == 0 {
            return mem::take(&mut self.first);
        }
        self.search(db).map(|index| self.others.remove(index).1).unwrap_or_default()
    }

    pub fn swap(&mut self, a: u32, b: u32) {
        for (db, shard) in [(b, self.take(a)), (a, self.take(b))] {
            if !shard.table().is_empty() {
                *self.get_or_create(db) = shard;
            }
        }
    }

    /// The databases that hold keys here.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Shard)> {
        iter::once((0, &self.first))
            .chain(self.others.iter().map(|(db, shard)| (*db, shard)))
            .filter(|(_, shard)| !shard.table().is_empty())
    }

    /// The memory of the keys, the values and the tables.
    #[inline]
    pub fn bytes(&self) -> usize {
        let bytes = |shard: &Shard| shard.entry_bytes() + shard.overhead_bytes();
        self.others.iter().fold(bytes(&self.first), |sum, (_, shard)| sum + bytes(shard))
    }

    /// Gives back the room that was reserved for keys that never came.
    pub fn fit(&mut self) {
        self.shards_mut().for_each(|(_, shard)| shard.table.fit());
    }

    /// Has a snapshot walk every shard.
    pub fn cut(&mut self) {
        self.shards_mut().for_each(|(db, shard)| shard.start_walk(db));
    }

    /// A shard that the snapshot has not finished with.
    pub fn being_walked(&mut self) -> Option<&mut Shard> {
        self.shards_mut().map(|(_, shard)| shard).find(|shard| shard.is_being_walked())
    }

    fn shards_mut(&mut self) -> impl Iterator<Item = (u32, &mut Shard)> {
        iter::once((0, &mut self.first))
            .chain(self.others.iter_mut().map(|(db, shard)| (*db, shard)))
    }

    /// The time before which nothing is due, and the database whose turn it then is.
    pub fn earliest_deadline(&self) -> Option<(u64, u32)> {
        self.iter().filter_map(|(db, shard)| Some((shard.earliest_deadline()?, db))).min()
    }

    fn search(&self, db: u32) -> Result<usize, usize> {
        self.others.binary_search_by_key(&db, |(db, _)| *db)
    }

    fn other_or_create(&mut self, db: u32) -> &mut Shard {
        let index = self.search(db).unwrap_or_else(|index| {
            self.others.reserve_exact(1);
            self.others.insert(index, (db, Shard::default()));
            index
        });
        &mut self.others[index].1
    }
}
