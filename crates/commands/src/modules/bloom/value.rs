//! A filter as a key's value, in RedisBloom's encoding.

use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

use super::filter::Bloom;
use super::layer::Shape;

pub(super) static TYPE: ModuleType = ModuleType {
    name: "MBbloom--",
    loads_versions: 4..=4,
    saves_version: 4,
    load,
    events: &["bf.reserve", "bf.add", "bf.madd", "bf.insert", "bf.loadchunk"],
    preview: Preview::Figures("BF.INFO"),
};

// The bits of a saved filter's options.
const UNROUNDED: u64 = 1;
const WIDE_HASH: u64 = 4;
const NON_SCALING: u64 = 8;

const DAMAGED: LoadFault = LoadFault::Invalid("a Bloom filter is damaged or past a limit");

impl ModuleValue for Bloom {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(self.layers()) + self.bit_bytes()
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        let scaling = if self.expansion() == 0 { NON_SCALING } else { 0 };
        writer.unsigned(self.items());
        writer.unsigned(self.layers().len() as u64);
        writer.unsigned(UNROUNDED | WIDE_HASH | scaling);
        writer.unsigned(self.expansion().into());
        for layer in self.layers() {
            let shape = layer.shape();
            writer.unsigned(shape.capacity);
            writer.double(shape.error_rate);
            writer.unsigned(shape.hashes);
            writer.double(shape.bits_per_item());
            writer.unsigned(shape.bits);
            // The zero says that the size is not given as a power of two.
            writer.unsigned(0);
            writer.string_in_pieces(shape.bytes(), &mut layer.read(0));
            writer.unsigned(shape.items);
        }
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        add(&self.items().to_be_bytes());
        self.layers().iter().flat_map(|layer| layer.read(0)).for_each(add);
    }
}

fn load(reader: &mut dyn ModuleReader, _: u16, _: Provenance) -> Result<BoxedValue, LoadFault> {
    let _items = reader.unsigned()?;
    let layers = reader.unsigned()?;
    let options = reader.unsigned()?;
    let expansion = u32::try_from(reader.unsigned()?).map_err(|_| DAMAGED)?;
    if options & WIDE_HASH == 0 {
        return Err(LoadFault::Lacking("Bloom filters with 32-bit hashes"));
    }
    if layers == 0 {
        return Err(DAMAGED);
    }
    let mut bloom = Bloom::without_layers(if options & NON_SCALING == 0 { expansion } else { 0 });
    for _ in 0..layers {
        load_layer(reader, &mut bloom)?;
    }
    Ok(BoxedValue::new(bloom))
}

fn load_layer(reader: &mut dyn ModuleReader, bloom: &mut Bloom) -> Result<(), LoadFault> {
    let capacity = reader.unsigned()?;
    let error_rate = reader.double()?;
    let hashes = reader.unsigned()?;
    let _bits_per_item = reader.double()?;
    let bits = reader.unsigned()?;
    let power = reader.unsigned()?;
    let bytes = reader.string()?;

    // The count of items follows the bits, so it is filled in last.
    let shape = Shape { capacity, error_rate, hashes, bits, items: 0 };
    let agrees = shape.bytes() == bytes.len() && (power == 0 || power < 64 && bits == 1 << power);
    let offset = bloom.bit_bytes();
    if !(agrees && bloom.push(shape).is_ok() && bloom.write(offset, &bytes)) {
        return Err(DAMAGED);
    }
    bloom.set_items_of_last_layer(reader.unsigned()?).map_err(|_| DAMAGED)
}

#[test]
fn a_filter_survives_dump_and_restore() {
    for (expansion, items) in [(0, 10), (2, 100_u32)] {
        let mut bloom = Bloom::new(20, 0.01, expansion).unwrap();
        (0..items).for_each(|item| _ = bloom.add(&item.to_le_bytes()).unwrap());
        assert_eq!(bloom.layers().len() > 1, expansion > 0);
        crate::modules::tests::check_round_trip(bloom, 0x3016_e5a2_89be_f804);
    }
}
