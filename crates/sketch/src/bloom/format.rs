//! A Bloom filter in files and in chunks.

use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

use super::{Bloom, MAX_EXPANSION, MAX_LAYERS, NON_SCALING, Shape, UNROUNDED, WIDE_HASH};
use crate::blocks::{self, Blocks};
use crate::{Chunked, Limit, take_number};

pub static TYPE: ModuleType = ModuleType {
    name: "MBbloom--",
    loads_versions: 0..=4,
    saves_version: 4,
    load,
    events: &["bf.reserve", "bf.add", "bf.madd", "bf.insert", "bf.loadchunk"],
    preview: Preview::Figures("BF.INFO"),
};

const DAMAGED: LoadFault = LoadFault::Invalid("a Bloom filter is damaged or past a limit");

impl ModuleValue for Bloom {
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
        writer.unsigned(self.items());
        writer.unsigned(self.layers.len() as u64);
        writer.unsigned(self.options.into());
        writer.unsigned(self.expansion.into());
        for layer in &self.layers {
            let shape = layer.shape;
            writer.unsigned(shape.capacity);
            writer.double(shape.error_rate);
            writer.unsigned(shape.hashes);
            writer.double(shape.bits_per_item);
            writer.unsigned(shape.bits);
            writer.unsigned(shape.exponent);
            layer.bits.save(writer);
            writer.unsigned(shape.items);
        }
    }

    fn prefetch(&self, item: &[u8]) {
        if let Some(newest) = self.layers.last().filter(|it| it.bits.is_worth_prefetching()) {
            newest.prefetch(self.hash(item));
        }
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        add(&self.items().to_be_bytes());
        self.layers.iter().flat_map(|layer| layer.bits.pieces()).for_each(add);
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    version: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let _items = reader.unsigned()?;
    let layers = reader.unsigned()?;
    let options = if version >= 2 { reader.unsigned()? } else { 0 };
    let expansion = if version >= 4 { reader.unsigned()? } else { 2 };
    let (Ok(options), Ok(expansion), 1..) = (options.try_into(), expansion.try_into(), layers)
    else {
        return Err(DAMAGED);
    };
    let mut bloom = Bloom::without_layers(options, expansion);
    for _ in 0..layers {
        let capacity = reader.unsigned()?;
        let error_rate = reader.double()?;
        let hashes = reader.unsigned()?;
        let bits_per_item = reader.double()?;
        let (bits, exponent) = match version {
            0 => ((capacity as f64 * bits_per_item) as u64, 0),
            _ => (reader.unsigned()?, reader.unsigned()?),
        };
        let mut shape =
            Shape { capacity, error_rate, hashes, bits_per_item, bits, exponent, items: 0 };
        let bytes = reader.string()?;
        if bloom.room_for(&shape, Limit::of(provenance)) != Ok(bytes.len()) {
            return Err(DAMAGED);
        }
        let bits = Blocks::copy_of(&bytes);
        shape.items = reader.unsigned()?;
        if !shape.is_sound() {
            return Err(DAMAGED);
        }
        bloom.push(shape, bits);
    }
    Ok(BoxedValue::new(bloom))
}

/// What the first chunk of a filter says.
struct Header {
    options: u32,
    expansion: u64,
    shapes: Vec<Shape>,
}

impl Header {
    const BYTES_PER_LAYER: usize = 53;

    fn parse(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        let _items = take_number::<8>(bytes)?;
        let layers = take_number::<4>(bytes)? as usize;
        let options = take_number::<4>(bytes)? as u32;
        let expansion = take_number::<4>(bytes)?;
        if layers > MAX_LAYERS || bytes.len() != layers * Self::BYTES_PER_LAYER {
            return None;
        }
        let shape = |_| {
            let size = take_number::<8>(bytes)?;
            let shape = Shape {
                bits: take_number::<8>(bytes)?,
                items: take_number::<8>(bytes)?,
                error_rate: f64::from_bits(take_number::<8>(bytes)?),
                bits_per_item: f64::from_bits(take_number::<8>(bytes)?),
                hashes: take_number::<4>(bytes)?,
                capacity: take_number::<8>(bytes)?,
                exponent: take_number::<1>(bytes)?,
            };
            (shape.bytes() == size).then_some(shape)
        };
        Some(Self { options, expansion, shapes: (0..layers).map(shape).collect::<Option<_>>()? })
    }

    /// Russet 0.1.0 wrote the expansion, and then five words for each layer.
    fn parse_release_0_1(bytes: &[u8]) -> Option<Self> {
        let ([expansion, words @ ..], []) = bytes.as_chunks::<8>() else { return None };
        let (layers @ [_, ..], []) = words.as_chunks::<5>() else { return None };
        let shapes = layers.iter().take(MAX_LAYERS + 1).map(|words| {
            let [capacity, rate, hashes, bits, items] = words.map(u64::from_le_bytes);
            Shape { hashes, bits, items, ..Shape::new(capacity, f64::from_bits(rate)) }
        });
        let expansion = u64::from_le_bytes(*expansion);
        let scaling = if expansion == 0 { NON_SCALING } else { 0 };
        Some(Self { options: UNROUNDED | WIDE_HASH | scaling, expansion, shapes: shapes.collect() })
    }
}

impl Chunked for Bloom {
    fn header(&self) -> Vec<u8> {
        let mut header = self.items().to_le_bytes().to_vec();
        for word in [self.layers.len() as u32, self.options, self.expansion] {
            header.extend(word.to_le_bytes());
        }
        for shape in self.layers() {
            let (rate, bits_per_item) = (shape.error_rate.to_bits(), shape.bits_per_item.to_bits());
            for word in [shape.bytes(), shape.bits, shape.items, rate, bits_per_item] {
                header.extend(word.to_le_bytes());
            }
            header.extend((shape.hashes as u32).to_le_bytes());
            header.extend(shape.capacity.to_le_bytes());
            header.push(shape.exponent as u8);
        }
        header
    }

    fn from_header(header: &[u8], limit: Limit) -> Option<Self> {
        let Header { options, expansion, shapes } =
            Header::parse(header).or_else(|| Header::parse_release_0_1(header))?;
        // A header brings no bits, so nothing else would show that a size in it is damaged.
        let is_sound = (1..=MAX_LAYERS).contains(&shapes.len())
            && expansion <= MAX_EXPANSION.into()
            && shapes.iter().all(|shape| shape.is_sound() && shape.is_in_proportion());
        let bytes = shapes.iter().map(Shape::bytes).fold(0, u64::saturating_add);
        if !is_sound || limit.room_for(0, &[bytes]).is_err() {
            return None;
        }
        let mut bloom = Self::without_layers(options, expansion as u32);
        shapes.into_iter().try_for_each(|shape| bloom.push_empty(shape, limit)).ok()?;
        Some(bloom)
    }

    fn chunk(&self, offset: usize) -> Vec<u8> {
        blocks::chunk(self.layers.iter().map(|layer| &layer.bits), offset)
    }

    fn write_chunk(&mut self, offset: usize, bytes: &[u8]) -> bool {
        blocks::write_chunk(self.layers.iter_mut().map(|layer| &mut layer.bits), offset, bytes)
    }
}
