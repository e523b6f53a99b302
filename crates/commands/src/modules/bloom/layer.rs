//! One fixed-size filter.

use std::f64::consts::LN_2;
use std::sync::Arc;

const BLOCK: usize = 8192;
/// More than the smallest error rate needs.
const MAX_HASHES: u64 = 2048;

/// All of a layer but its bits, as files have it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub capacity: u64,
    pub error_rate: f64,
    pub hashes: u64,
    pub bits: u64,
    pub items: u64,
}

impl Shape {
    pub fn new(capacity: u64, error_rate: f64) -> Self {
        let mut shape = Self { capacity, error_rate, hashes: 0, bits: 0, items: 0 };
        shape.hashes = (shape.bits_per_item() * LN_2).ceil() as u64;
        let bits = (capacity as f64 * shape.bits_per_item()) as u64;
        shape.bits = bits.max(1).div_ceil(64).saturating_mul(64);
        shape
    }

    pub fn bits_per_item(&self) -> f64 {
        -self.error_rate.ln() / (LN_2 * LN_2)
    }

    pub fn bytes(&self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    /// Whether its size suits its capacity and error rate. RedisBloom may round up to a power of two.
    pub fn is_in_proportion(&self) -> bool {
        let needed = Self::new(self.capacity, self.error_rate).bits;
        (needed / 4..=needed.saturating_mul(4)).contains(&self.bits)
    }

    pub(super) fn is_sound(&self) -> bool {
        (1..=MAX_HASHES).contains(&self.hashes)
            && (1..1 << 48).contains(&self.capacity)
            && self.items <= self.capacity
            && self.bits > 0
            && self.error_rate > 0.0
            && self.error_rate < 1.0
    }

    fn positions(self, (first, step): (u64, u64)) -> impl Iterator<Item = (usize, u8)> {
        let bits =
            (0..self.hashes).map(move |n| first.wrapping_add(n.wrapping_mul(step)) % self.bits);
        bits.map(|bit| ((bit / 8) as usize, 1 << (bit % 8)))
    }
}

#[derive(Clone)]
pub struct Layer {
    pub(super) shape: Shape,
    /// Shared with copies, and at first with each other.
    blocks: Vec<Arc<[u8]>>,
}

impl Layer {
    pub(super) fn new(shape: Shape) -> Self {
        let zeros = |len| Arc::from(vec![0; len]);
        let (whole, rest) = (shape.bytes() / BLOCK, shape.bytes() % BLOCK);
        let mut blocks = if whole > 0 { vec![zeros(BLOCK); whole] } else { Vec::new() };
        blocks.extend((rest > 0).then(|| zeros(rest)));
        Self { shape, blocks }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The bytes from `offset` on, in pieces.
    pub fn read(&self, offset: usize) -> impl Iterator<Item = &[u8]> {
        let mut skipped = offset % BLOCK;
        self.blocks[offset / BLOCK..].iter().map(move |it| &it[std::mem::take(&mut skipped)..])
    }

    pub(super) fn write(&mut self, mut offset: usize, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = &mut Arc::make_mut(&mut self.blocks[offset / BLOCK])[offset % BLOCK..];
            let len = room.len().min(bytes.len());
            room[..len].copy_from_slice(&bytes[..len]);
            (offset, bytes) = (offset + len, &bytes[len..]);
        }
    }

    pub(super) fn contains(&self, hash: (u64, u64)) -> bool {
        self.shape.positions(hash).all(|(at, mask)| self.blocks[at / BLOCK][at % BLOCK] & mask != 0)
    }

    pub(super) fn add(&mut self, hash: (u64, u64)) {
        for (at, mask) in self.shape.positions(hash) {
            Arc::make_mut(&mut self.blocks[at / BLOCK])[at % BLOCK] |= mask;
        }
        self.shape.items += 1;
    }
}
