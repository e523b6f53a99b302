//! Bloom filters that grow by layers.

mod format;
mod layer;

pub use self::format::TYPE;
pub use self::layer::Shape;
use self::layer::{Hash, Layer};
use crate::blocks::Blocks;
use crate::murmur::{murmur_32, murmur_64a};
use crate::{Limit, Refusal, TooLarge};

pub const MAX_EXPANSION: u32 = 32768;
const MAX_LAYERS: usize = 1024;

// The bits of a filter's options.
const UNROUNDED: u32 = 1;
const WIDE_HASH: u32 = 4;
const NON_SCALING: u32 = 8;

/// How new layers are sized.
#[derive(Clone, Copy)]
pub enum Sizing {
    Current(Limit),
    /// As by Russet 0.1.0, whose logs must make the filters that they made then.
    Release0_1,
}

impl Sizing {
    fn limit(self) -> Limit {
        match self {
            Self::Current(limit) => limit,
            Self::Release0_1 => Limit::RELEASE_0_1,
        }
    }

    fn shape(self, capacity: u64, error_rate: f64) -> Shape {
        match self {
            Self::Current(_) => Shape::new(capacity, error_rate),
            Self::Release0_1 => Shape::of_release_0_1(capacity, error_rate),
        }
    }
}

/// What a filter is made with.
#[derive(Clone, Copy)]
pub struct Settings {
    pub capacity: u64,
    pub error_rate: f64,
    /// How many times larger each layer is than the one before. With 0 it does not scale.
    pub expansion: u32,
    pub scales: bool,
}

#[derive(Clone)]
pub struct Bloom {
    /// The oldest first. There is at least one.
    layers: Vec<Layer>,
    options: u32,
    expansion: u32,
    /// The size of all the layers' bits, and the memory that they take.
    bytes: usize,
    heap_bytes: usize,
}

impl Bloom {
    /// Each layer of a filter that scales has half the error rate of the one before, so that their
    /// sum stays within the rate that is asked for.
    pub fn new(settings: Settings, sizing: Sizing) -> Result<Self, TooLarge> {
        let Settings { capacity, error_rate, expansion, scales } = settings;
        let (scaling, rate) =
            if scales && expansion > 0 { (0, error_rate / 2.0) } else { (NON_SCALING, error_rate) };
        let mut bloom = Self::without_layers(UNROUNDED | WIDE_HASH | scaling, expansion);
        bloom.push_empty(sizing.shape(capacity, rate), sizing.limit())?;
        Ok(bloom)
    }

    fn without_layers(options: u32, expansion: u32) -> Self {
        Self { layers: Vec::new(), options, expansion, bytes: 0, heap_bytes: 0 }
    }

    /// The size of a further layer, if the filter may have it.
    fn room_for(&self, shape: &Shape, limit: Limit) -> Result<usize, TooLarge> {
        if self.layers.len() == MAX_LAYERS || !shape.is_sound() {
            return Err(TooLarge);
        }
        limit.room_for(self.bytes, &[shape.bytes()])
    }

    fn push_empty(&mut self, shape: Shape, limit: Limit) -> Result<(), TooLarge> {
        let bytes = self.room_for(&shape, limit)?;
        self.push(shape, Blocks::zeros(bytes));
        Ok(())
    }

    fn push(&mut self, shape: Shape, bits: Blocks) {
        self.bytes += bits.len();
        self.heap_bytes += size_of::<Layer>() + bits.heap_bytes();
        self.layers.reserve_exact(1);
        self.layers.push(Layer::new(shape, bits));
    }

    pub fn layers(&self) -> impl ExactSizeIterator<Item = &Shape> {
        self.layers.iter().map(|layer| &layer.shape)
    }

    /// `None` if it does not scale.
    pub fn expansion(&self) -> Option<u32> {
        (self.options & NON_SCALING == 0 && self.expansion > 0).then_some(self.expansion)
    }

    pub fn hash_width(&self) -> u32 {
        if self.options & WIDE_HASH == 0 { 32 } else { 64 }
    }

    pub fn items(&self) -> u64 {
        self.layers().map(|shape| shape.items).sum()
    }

    pub fn capacity(&self) -> u64 {
        self.layers().map(|shape| shape.capacity).sum()
    }

    #[inline]
    fn hash(&self, item: &[u8]) -> Hash {
        if self.options & WIDE_HASH == 0 {
            let [first] = murmur_32(item, [0x9747_b28c]);
            let [step] = murmur_32(item, [first]);
            return (first.into(), step.into());
        }
        let first = murmur_64a(item, 0xc6a4_a793_5bd1_e995);
        (first, murmur_64a(item, first))
    }

    pub fn contains(&self, item: &[u8]) -> bool {
        let hash = self.hash(item);
        self.layers.iter().rev().any(|layer| layer.contains(hash))
    }

    /// Says whether the item is new.
    #[inline]
    pub fn add(&mut self, item: &[u8], sizing: Sizing) -> Result<bool, Refusal> {
        let hash = self.hash(item);
        let (newest, older) = self.layers.split_last_mut().expect("a filter has a layer");
        if older.iter().rev().any(|layer| layer.contains(hash)) {
            return Ok(false);
        }
        if newest.shape.items < newest.shape.capacity {
            return Ok(newest.add(hash));
        }
        if newest.contains(hash) {
            return Ok(false);
        }
        Ok(self.grow(sizing)?.add(hash))
    }

    #[cold]
    fn grow(&mut self, sizing: Sizing) -> Result<&mut Layer, Refusal> {
        let expansion = self.expansion().ok_or(Refusal::Full)?;
        let last = self.layers[self.layers.len() - 1].shape;
        let capacity = last.capacity.saturating_mul(expansion.into());
        let mut shape = sizing.shape(capacity, last.error_rate / 2.0);
        if self.options & UNROUNDED == 0 && matches!(sizing, Sizing::Current(_)) {
            shape = shape.rounded_up();
        }
        self.push_empty(shape, sizing.limit()).map_err(|TooLarge| Refusal::TooLarge)?;
        Ok(self.layers.last_mut().expect("it was just added"))
    }
}
