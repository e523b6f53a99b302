//! Bloom filters that grow by layers, with RedisBloom's hashing.

use crate::common::murmur::murmur_64a;
use super::layer::{Layer, Shape};

const MAX_BYTES: usize = 1 << 30;
const MAX_LAYERS: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum BloomError {
    /// It does not scale, and has reached its capacity.
    Full,
    /// A layer makes no sense, or would pass a limit.
    BadLayer,
}

#[derive(Clone, Default)]
pub struct Bloom {
    layers: Vec<Layer>,
    expansion: u32,
    bytes: usize,
}

fn hash(item: &[u8]) -> (u64, u64) {
    let first = murmur_64a(item, 0xc6a4_a793_5bd1_e995);
    (first, murmur_64a(item, first))
}

impl Bloom {
    /// An expansion of 0 never scales. Otherwise each layer has half the error rate of the one
    /// before, so that their sum stays within `error_rate`.
    pub fn new(capacity: u64, error_rate: f64, expansion: u32) -> Result<Self, BloomError> {
        let rate = if expansion == 0 { error_rate } else { error_rate / 2.0 };
        Self::with_shapes([Shape::new(capacity, rate)], expansion)
    }

    /// A filter whose bits are still to be written.
    pub fn with_shapes(
        shapes: impl IntoIterator<Item = Shape>,
        expansion: u32,
    ) -> Result<Self, BloomError> {
        let mut bloom = Self::without_layers(expansion);
        shapes.into_iter().try_for_each(|shape| bloom.push(shape))?;
        if bloom.layers().is_empty() { Err(BloomError::BadLayer) } else { Ok(bloom) }
    }

    pub fn without_layers(expansion: u32) -> Self {
        Self { expansion, ..Self::default() }
    }

    pub fn push(&mut self, shape: Shape) -> Result<(), BloomError> {
        let fits = shape.bytes() <= MAX_BYTES - self.bytes && self.layers().len() < MAX_LAYERS;
        if !fits || !shape.is_sound() {
            return Err(BloomError::BadLayer);
        }
        self.bytes += shape.bytes();
        self.layers.push(Layer::new(shape));
        Ok(())
    }

    /// For a layer that is being loaded.
    pub fn set_items_of_last_layer(&mut self, items: u64) -> Result<(), BloomError> {
        let last = self.layers.last_mut().filter(|layer| items <= layer.shape.capacity);
        last.ok_or(BloomError::BadLayer)?.shape.items = items;
        Ok(())
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn expansion(&self) -> u32 {
        self.expansion
    }

    pub fn items(&self) -> u64 {
        self.layers().iter().map(|layer| layer.shape.items).sum()
    }

    pub fn capacity(&self) -> u64 {
        self.layers().iter().map(|layer| layer.shape.capacity).sum()
    }

    pub fn contains(&self, item: &[u8]) -> bool {
        self.has(hash(item))
    }

    fn has(&self, hash: (u64, u64)) -> bool {
        self.layers().iter().rev().any(|layer| layer.contains(hash))
    }

    /// Says whether the item is new.
    pub fn add(&mut self, item: &[u8]) -> Result<bool, BloomError> {
        let hash = hash(item);
        if self.has(hash) {
            return Ok(false);
        }
        let last = self.layers().last().ok_or(BloomError::Full)?.shape;
        if last.items == last.capacity {
            match last.capacity.saturating_mul(self.expansion().into()) {
                0 => return Err(BloomError::Full),
                capacity => self.push(Shape::new(capacity, last.error_rate / 2.0))?,
            }
        }
        self.layers.last_mut().ok_or(BloomError::Full)?.add(hash);
        Ok(true)
    }

    /// The layer, and the place in it, of an offset into all the layers' bytes.
    fn locate(&self, mut offset: usize) -> Option<(usize, usize)> {
        for (index, layer) in self.layers().iter().enumerate() {
            match offset.checked_sub(layer.shape.bytes()) {
                Some(rest) => offset = rest,
                None => return Some((index, offset)),
            }
        }
        None
    }

    /// The bytes from `offset` to the end of its layer, in pieces.
    pub fn read(&self, offset: usize) -> impl Iterator<Item = &[u8]> {
        self.locate(offset).into_iter().flat_map(|(index, at)| self.layers()[index].read(at))
    }

    /// Says whether the bytes lie within one layer, and so were written.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> bool {
        let Some((index, at)) = self.locate(offset) else { return false };
        let layer = &mut self.layers[index];
        let fits = at + bytes.len() <= layer.shape.bytes();
        if fits {
            layer.write(at, bytes);
        }
        fits
    }

    /// The size of all the layers' bits.
    pub fn bit_bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::Bloom;

    #[test]
    fn a_million_items_stay_within_the_error_rate() {
        let mut bloom = Bloom::new(400_000, 0.01, 2).unwrap();
        (0..1_000_000_u32).for_each(|n| _ = bloom.add(&n.to_le_bytes()).unwrap());
        let found = |range: std::ops::Range<u32>| {
            range.filter(|n| bloom.contains(&n.to_le_bytes())).count()
        };
        assert_eq!((bloom.layers().len(), found(350_000..450_000)), (2, 100_000));
        assert!(found(1_000_000..1_100_000) <= 1000);
    }
}
