//! A top-k sketch in files.
//!
//! RedisBloom writes its heap as it lies in memory, with a pointer in each entry that it overwrites
//! on loading. The place of the first pointer holds the state of our dice.

use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

use super::heap::{Entry, Heap};
use super::{Dice, Settings, TopK};
use crate::Limit;
use crate::blocks::Blocks;
use crate::modulus::Modulus;

pub static TYPE: ModuleType = ModuleType {
    name: "TopK-TYPE",
    loads_versions: 0..=0,
    saves_version: 0,
    load,
    events: &["topk.reserve", "topk.add", "topk.incrby"],
    preview: Preview::Figures("TOPK.INFO"),
};

const DAMAGED: LoadFault = LoadFault::Invalid("a top-k sketch is damaged or past a limit");

/// The fingerprint and the name's length; the pointer; the count.
const WORDS_PER_ENTRY: usize = 3;

impl ModuleValue for TopK {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        self.cells.heap_bytes() + self.heap.heap_bytes()
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        let Settings { k, width, depth, decay } = self.settings;
        [k, width, depth].into_iter().for_each(|field| writer.unsigned(field));
        writer.double(decay);
        self.cells.save(writer);
        let mut heap = Vec::new();
        for entry in self.heap.entries() {
            let len = entry.name.as_ref().map_or(0, |name| name.len() as u64);
            let pointer = if heap.is_empty() { self.dice.0 } else { 0 };
            let words = [u64::from(entry.fingerprint) | len << 32, pointer, entry.count.into()];
            heap.extend(words.map(u64::to_le_bytes).as_flattened());
        }
        writer.string(&heap);
        for entry in self.heap.entries() {
            writer.string(&[entry.name.as_deref().unwrap_or_default(), b"\0"].concat());
        }
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        let Settings { k, width, depth, decay } = self.settings;
        add([k, width, depth, decay.to_bits()].map(u64::to_be_bytes).as_flattened());
        self.cells.pieces().for_each(&mut *add);
        for entry in self.heap.entries() {
            add(&entry.count.to_be_bytes());
            add(entry.name.as_deref().unwrap_or_default());
        }
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    _: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let settings = Settings {
        k: reader.unsigned()?,
        width: reader.unsigned()?,
        depth: reader.unsigned()?,
        decay: reader.double()?,
    };
    let cells = reader.string()?;
    if settings.size_of_table(Limit::of(provenance)) != Ok(cells.len()) {
        return Err(DAMAGED);
    }
    let cells = Blocks::copy_of(&cells);

    let heap = reader.string()?;
    if heap.len() != settings.k as usize * WORDS_PER_ENTRY * 8 {
        return Err(DAMAGED);
    }
    let (saved, _) = heap.as_chunks::<8>().0.as_chunks::<WORDS_PER_ENTRY>();
    let dice = Dice(u64::from_le_bytes(saved[0][1]));
    let entry = |words: &[[u8; 8]; WORDS_PER_ENTRY]| {
        let [fingerprint, _, count] = words.map(|word| u64::from_le_bytes(word) as u32);
        Entry { fingerprint, count, name: None }
    };
    let mut entries: Vec<_> = saved.iter().map(entry).collect();
    for entry in &mut entries {
        let name = reader.string()?;
        let name = name.strip_suffix(b"\0").ok_or(DAMAGED)?;
        // The empty name has a fingerprint too, and a free entry has none.
        entry.name = (!name.is_empty() || entry.fingerprint != 0).then(|| name.into());
    }
    let (width, heap) = (Modulus::new(settings.width), Heap::new(entries));
    Ok(BoxedValue::new(TopK { settings, width, cells, heap, dice }))
}
