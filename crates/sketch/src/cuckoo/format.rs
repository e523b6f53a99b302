//! A cuckoo filter in files and in chunks.

use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

use super::{Cuckoo, Item, MAX_TABLES, Settings, Table};
use crate::blocks::{self, Blocks};
use crate::{Chunked, Limit, take_number};

pub static TYPE: ModuleType = ModuleType {
    name: "MBbloomCF",
    loads_versions: 0..=4,
    saves_version: 4,
    load,
    events: &[
        "cf.reserve",
        "cf.add",
        "cf.addnx",
        "cf.insert",
        "cf.insertnx",
        "cf.del",
        "cf.compact",
        "cf.loadchunk",
    ],
    preview: Preview::Figures("CF.INFO"),
};

const DAMAGED: LoadFault = LoadFault::Invalid("a cuckoo filter is damaged or past a limit");

/// A filter whose tables grow would pass any limit before it had more than this many.
const FEW_TABLES: usize = 64;

/// All of a filter but its slots.
struct Header {
    tables: u64,
    buckets: u64,
    items: u64,
    deletes: u64,
    /// The bucket size, the most iterations and the expansion.
    settings: [u64; 3],
}

impl Header {
    /// A filter without tables, and the buckets of each that it is to have, if they all fit.
    fn check(&self, limit: Limit) -> Option<(Cuckoo, Vec<u64>)> {
        let [bucket_size, max_iterations, expansion] = self.settings;
        let settings = Settings {
            bucket_size: bucket_size.try_into().ok().filter(|&size| size > 0)?,
            max_iterations: max_iterations.try_into().ok()?,
            expansion: expansion.try_into().ok()?,
        };
        let grows_soundly = expansion.is_power_of_two() || expansion == 0 && self.tables == 1;
        let has_tables = (1..=MAX_TABLES as u64).contains(&self.tables);
        if !(grows_soundly && has_tables && self.buckets.is_power_of_two()) {
            return None;
        }
        let (mut sizes, mut bytes, mut buckets) = (Vec::new(), 0, self.buckets);
        for _ in 0..self.tables {
            bytes += limit.room_for(bytes, &[buckets, bucket_size]).ok()?;
            sizes.push(buckets);
            buckets *= expansion;
        }
        let Self { items, deletes, .. } = *self;
        Some((Cuckoo { items, deletes, ..Cuckoo::without_tables(settings) }, sizes))
    }
}

impl ModuleValue for Cuckoo {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.unsigned(self.tables.len() as u64);
        writer.unsigned(self.buckets());
        writer.unsigned(self.items);
        writer.unsigned(self.deletes);
        writer.unsigned(self.settings.bucket_size.into());
        writer.unsigned(self.settings.max_iterations.into());
        writer.unsigned(self.settings.expansion.into());
        for table in &self.tables {
            writer.unsigned(table.buckets);
            table.slots.save(writer);
        }
    }

    fn prefetch(&self, item: &[u8]) {
        if let Some(newest) = self.tables.last().filter(|it| it.slots.is_worth_prefetching()) {
            newest.prefetch(Item::new(item));
        }
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        add(&self.header());
        self.tables.iter().flat_map(|table| table.slots.pieces()).for_each(add);
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    version: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let mut header = Header {
        tables: reader.unsigned()?,
        buckets: reader.unsigned()?,
        items: reader.unsigned()?,
        deletes: 0,
        settings: [2, 20, 1],
    };
    if version >= 4 {
        header.deletes = reader.unsigned()?;
        header.settings = [reader.unsigned()?, reader.unsigned()?, reader.unsigned()?];
    }
    let (mut cuckoo, sizes) = header.check(Limit::of(provenance)).ok_or(DAMAGED)?;
    for buckets in sizes {
        if version >= 4 && reader.unsigned()? != buckets {
            return Err(DAMAGED);
        }
        let slots = reader.string()?;
        if slots.len() as u64 != buckets * u64::from(cuckoo.settings.bucket_size) {
            return Err(DAMAGED);
        }
        cuckoo.push(Table::new(buckets, Blocks::copy_of(&slots)));
    }
    Ok(BoxedValue::new(cuckoo))
}

impl Chunked for Cuckoo {
    fn header(&self) -> Vec<u8> {
        let Settings { bucket_size, max_iterations, expansion } = self.settings;
        let counts = [self.items, self.buckets(), self.deletes, self.tables.len() as u64];
        let settings = [bucket_size.into(), max_iterations, expansion].map(u16::to_le_bytes);
        [counts.map(u64::to_le_bytes).as_flattened(), settings.as_flattened()].concat()
    }

    fn from_header(mut bytes: &[u8], limit: Limit) -> Option<Self> {
        let bytes = &mut bytes;
        let header = Header {
            items: take_number::<8>(bytes)?,
            buckets: take_number::<8>(bytes)?,
            deletes: take_number::<8>(bytes)?,
            tables: take_number::<8>(bytes)?,
            settings: [
                take_number::<2>(bytes)?,
                take_number::<2>(bytes)?,
                take_number::<2>(bytes)?,
            ],
        };
        let (mut cuckoo, sizes) = header.check(limit).filter(|_| bytes.is_empty())?;
        if sizes.len() <= FEW_TABLES {
            sizes.into_iter().try_for_each(|buckets| cuckoo.push_empty(buckets, limit)).ok()?;
            return Some(cuckoo);
        }
        // So many fit only if all have one size. Each by itself may be too small to share its zeros,
        // and writing 2 GB of those would take seconds.
        let bytes = cuckoo.room_for(header.buckets, limit).ok()?;
        let empty = Table::new(header.buckets, Blocks::shared_zeros(bytes));
        for _ in 0..sizes.len() {
            cuckoo.push(empty.clone());
        }
        Some(cuckoo)
    }

    fn chunk(&self, offset: usize) -> Vec<u8> {
        blocks::chunk(self.tables.iter().map(|table| &table.slots), offset)
    }

    fn write_chunk(&mut self, offset: usize, bytes: &[u8]) -> bool {
        blocks::write_chunk(self.tables.iter_mut().map(|table| &mut table.slots), offset, bytes)
    }
}

#[test]
fn the_many_tables_of_a_header_share_their_zeros_until_they_are_written() {
    const TABLE_BYTES: usize = 128 * 255;
    let counts = [1, 128, 0, MAX_TABLES as u64].map(u64::to_le_bytes);
    let settings = [255, 20, 1].map(u16::to_le_bytes);
    let header = [counts.as_flattened(), settings.as_flattened()].concat();
    let mut cuckoo = Cuckoo::from_header(&header, Limit::CLIENT).unwrap();
    assert_eq!(cuckoo.header(), header);
    assert_eq!(cuckoo.slots(), MAX_TABLES * TABLE_BYTES);
    let start = |table: usize| cuckoo.tables[table].slots.pieces().next().unwrap().as_ptr();
    assert_eq!(start(0), start(MAX_TABLES - 1));

    assert!(cuckoo.write_chunk(TABLE_BYTES, &[7; TABLE_BYTES]));
    for (table, byte) in [0, 7, 0].into_iter().enumerate() {
        assert_eq!(cuckoo.chunk(table * TABLE_BYTES), [byte; TABLE_BYTES]);
    }
}
