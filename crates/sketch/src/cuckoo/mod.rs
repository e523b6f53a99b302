//! Cuckoo filters, which can also count an item and forget it.

mod format;
mod table;

pub use self::format::TYPE;
use self::table::{Item, Table};
use crate::blocks::Blocks;
use crate::{Limit, Refusal, TooLarge};

const MAX_TABLES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Settings {
    /// The slots in a bucket. At least 1.
    pub bucket_size: u8,
    /// How many fingerprints an insert may move before it adds a table.
    pub max_iterations: u16,
    /// How many times larger each table is than the one before. With 0 no table is added.
    pub expansion: u16,
}

#[derive(Clone)]
pub struct Cuckoo {
    /// The oldest first. There is at least one.
    tables: Vec<Table>,
    settings: Settings,
    items: u64,
    /// Since the last compaction.
    deletes: u64,
    /// The size of all the tables, and the memory that they take.
    bytes: usize,
    heap_bytes: usize,
}

impl Cuckoo {
    /// The number of buckets and the expansion, which is at most 32,768, are raised to powers of two.
    pub fn new(capacity: u32, mut settings: Settings, limit: Limit) -> Result<Self, TooLarge> {
        if settings.expansion > 0 {
            settings.expansion = settings.expansion.next_power_of_two();
        }
        let buckets = u64::from(capacity / u32::from(settings.bucket_size)).next_power_of_two();
        let mut cuckoo = Self::without_tables(settings);
        cuckoo.push_empty(buckets, limit)?;
        Ok(cuckoo)
    }

    fn without_tables(settings: Settings) -> Self {
        Self { tables: Vec::new(), settings, items: 0, deletes: 0, bytes: 0, heap_bytes: 0 }
    }

    /// The size of a further table, if the filter may have it.
    fn room_for(&self, buckets: u64, limit: Limit) -> Result<usize, TooLarge> {
        if self.tables.len() == MAX_TABLES {
            return Err(TooLarge);
        }
        limit.room_for(self.bytes, &[buckets, self.settings.bucket_size.into()])
    }

    fn push_empty(&mut self, buckets: u64, limit: Limit) -> Result<(), TooLarge> {
        let bytes = self.room_for(buckets, limit)?;
        self.push(Table::new(buckets, Blocks::zeros(bytes)));
        Ok(())
    }

    fn push(&mut self, table: Table) {
        self.bytes += table.slots.len();
        self.heap_bytes += size_of::<Table>() + table.slots.heap_bytes();
        // Most filters have a table or two, but a header may ask for 65,536 at once.
        if self.tables.len() == self.tables.capacity() {
            self.tables.reserve_exact(1 + self.tables.len() / 8);
        }
        self.tables.push(table);
    }

    fn pop(&mut self) {
        let table = self.tables.pop().expect("a filter has a table");
        self.bytes -= table.slots.len();
        self.heap_bytes -= size_of::<Table>() + table.slots.heap_bytes();
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn tables(&self) -> usize {
        self.tables.len()
    }

    /// Those of the first table.
    pub fn buckets(&self) -> u64 {
        self.tables[0].buckets
    }

    pub fn slots(&self) -> usize {
        self.bytes
    }

    pub fn items(&self) -> u64 {
        self.items
    }

    pub fn deletes(&self) -> u64 {
        self.deletes
    }

    pub fn contains(&self, item: &[u8]) -> bool {
        let item = Item::new(item);
        self.tables.iter().any(|table| table.contains(item))
    }

    pub fn count(&self, item: &[u8]) -> usize {
        let item = Item::new(item);
        self.tables.iter().map(|table| table.count(item)).sum()
    }

    /// A refusal changes nothing.
    #[inline]
    pub fn add(&mut self, item: &[u8], limit: Limit) -> Result<(), Refusal> {
        let item = Item::new(item);
        if !self.tables.iter_mut().rev().any(|table| table.insert(item)) {
            self.make_room_for(item, limit)?;
        }
        self.items = self.items.saturating_add(1);
        Ok(())
    }

    #[inline(never)]
    fn make_room_for(&mut self, item: Item, limit: Limit) -> Result<(), Refusal> {
        let newest = self.tables.last_mut().expect("a filter has a table");
        if newest.insert_by_evicting(item, self.settings.max_iterations) {
            return Ok(());
        }
        let buckets = match self.settings.expansion {
            0 => return Err(Refusal::Full),
            expansion => newest.buckets * u64::from(expansion),
        };
        self.push_empty(buckets, limit).map_err(|TooLarge| Refusal::TooLarge)?;
        let inserted = self.tables.last_mut().is_some_and(|table| table.insert(item));
        assert!(inserted, "an empty table has room");
        Ok(())
    }

    /// Whether a removal now would go on to compact the filter, and so pass over its tables.
    pub fn compacts_on_removal(&self) -> bool {
        let (items, deletes) = (self.items.saturating_sub(1), self.deletes.saturating_add(1));
        self.tables.len() > 1 && deletes as f64 > items as f64 * 0.1
    }

    /// Forgets one occurrence, and says whether there was any.
    pub fn remove(&mut self, item: &[u8]) -> bool {
        let (item, compacts) = (Item::new(item), self.compacts_on_removal());
        if !self.tables.iter_mut().rev().any(|table| table.remove(item)) {
            return false;
        }
        self.items = self.items.saturating_sub(1);
        self.deletes = self.deletes.saturating_add(1);
        if compacts {
            while self.tables.len() > 1 && self.drain(self.tables.len() - 1) {}
            self.deletes = 0;
        }
        true
    }

    /// Moves fingerprints from every table into earlier ones.
    pub fn compact(&mut self) {
        for index in (1..self.tables.len()).rev() {
            self.drain(index);
        }
        self.deletes = 0;
    }

    /// Says whether the table has emptied. Then it is dropped if it is the newest.
    fn drain(&mut self, index: usize) -> bool {
        let (earlier, rest) = self.tables.split_at_mut(index);
        let is_empty = rest[0].drain_into(earlier);
        if is_empty && rest.len() == 1 {
            self.pop();
        }
        is_empty
    }
}
