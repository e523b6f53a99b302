//! One fixed-size filter.

use std::f64::consts::LN_2;

use crate::blocks::Blocks;
use crate::modulus::Modulus;

/// RedisBloom cuts both constants off just so, which gives one more hash at some rates.
#[expect(clippy::approx_constant)]
const SHORT_LN_2: f64 = 0.693_147_180_559_945;
const SHORT_LN_2_SQUARED: f64 = 0.480_453_013_918_201;
/// More than the smallest error rate needs.
const MAX_HASHES: u64 = 2048;

/// All of a layer but its bits, as files have it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub capacity: u64,
    pub error_rate: f64,
    pub hashes: u64,
    pub bits_per_item: f64,
    pub bits: u64,
    /// Unless it is 0, only the first 2^`exponent` bits are used.
    pub exponent: u64,
    pub items: u64,
}

fn hashes_for(bits_per_item: f64) -> u64 {
    (SHORT_LN_2 * bits_per_item).ceil() as u64
}

fn bits_per_item_at(error_rate: f64) -> f64 {
    -error_rate.ln() / SHORT_LN_2_SQUARED
}

impl Shape {
    pub(super) fn new(capacity: u64, error_rate: f64) -> Self {
        let bits_per_item = bits_per_item_at(error_rate);
        Self::sized(capacity, error_rate, bits_per_item, hashes_for(bits_per_item))
    }

    /// As Russet 0.1.0 sized a layer, with the exact constants.
    pub(super) fn of_release_0_1(capacity: u64, error_rate: f64) -> Self {
        let bits_per_item = -error_rate.ln() / (LN_2 * LN_2);
        Self::sized(capacity, error_rate, bits_per_item, (bits_per_item * LN_2).ceil() as u64)
    }

    fn sized(capacity: u64, error_rate: f64, bits_per_item: f64, hashes: u64) -> Self {
        let bits = (capacity as f64 * bits_per_item) as u64;
        let bits = bits.max(1).div_ceil(64).saturating_mul(64);
        Self { capacity, error_rate, hashes, bits_per_item, bits, exponent: 0, items: 0 }
    }

    /// With a power of two for its size, and the further items that this holds.
    pub(super) fn rounded_up(self) -> Self {
        let needed = (self.capacity as f64 * self.bits_per_item).max(1.0);
        let exponent = u64::from((needed as u64).ilog2() + 1).clamp(6, 63);
        let spare_items = ((1_u64 << exponent) as f64 - needed) / self.bits_per_item;
        let capacity = self.capacity.saturating_add(spare_items as u64);
        Self { capacity, bits: 1 << exponent, exponent, ..self }
    }

    /// Redis refuses a layer whose number of hashes does not follow from its bits per item, and
    /// Russet 0.1.0 wrote some. The hashes decide what a layer holds, so the other number gives way.
    pub(super) fn reconciled(self) -> Self {
        let candidates = [self.bits_per_item, bits_per_item_at(self.error_rate)];
        let fitting = candidates.into_iter().find(|&it| hashes_for(it) == self.hashes);
        Self { bits_per_item: fitting.unwrap_or((self.hashes as f64 - 1e-9) / LN_2), ..self }
    }

    pub fn bytes(&self) -> u64 {
        self.bits.div_ceil(8)
    }

    /// Whether its size suits its capacity and error rate, even if it is rounded up.
    pub(super) fn is_in_proportion(&self) -> bool {
        let needed = Self::new(self.capacity, self.error_rate).bits;
        (needed / 4..=needed.saturating_mul(4)).contains(&self.bits)
    }

    pub(super) fn is_sound(&self) -> bool {
        (1..=MAX_HASHES).contains(&self.hashes)
            && (1..1 << 48).contains(&self.capacity)
            && self.items < 1 << 48
            && self.exponent < 63
            && self.bits >= 1 << self.exponent
            && self.error_rate > 0.0
            && self.error_rate < 1.0
    }
}

/// An item's first position, and the step to each further one.
pub(super) type Hash = (u64, u64);

#[derive(Clone)]
pub(super) struct Layer {
    pub(super) shape: Shape,
    pub(super) bits: Blocks,
    modulus: Modulus,
}

impl Layer {
    pub(super) fn new(shape: Shape, bits: Blocks) -> Self {
        assert_eq!(shape.bytes(), bits.len() as u64);
        let used = if shape.exponent == 0 { shape.bits } else { 1 << shape.exponent };
        Self { shape: shape.reconciled(), bits, modulus: Modulus::new(used) }
    }

    /// The byte and the mask of each of an item's bits.
    #[inline(always)]
    fn positions(&self, (first, step): Hash) -> impl Iterator<Item = (usize, u8)> + use<> {
        let modulus = self.modulus;
        (0..self.shape.hashes).map(move |number| {
            let bit = modulus.reduce(first.wrapping_add(number.wrapping_mul(step)));
            (bit / 8, 1 << (bit % 8))
        })
    }

    #[inline]
    pub(super) fn contains(&self, hash: Hash) -> bool {
        self.positions(hash).all(|(at, mask)| self.bits.get::<1>(at)[0] & mask != 0)
    }

    pub(super) fn prefetch(&self, hash: Hash) {
        self.positions(hash).for_each(|(at, _)| self.bits.prefetch(at));
    }

    /// Says whether the item is new. No branch waits for a bit, so the cache misses overlap.
    #[inline]
    pub(super) fn add(&mut self, hash: Hash) -> bool {
        let mut fresh = 0;
        for (at, mask) in self.positions(hash) {
            let [byte] = self.bits.get_mut(at);
            fresh |= !*byte & mask;
            *byte |= mask;
        }
        self.shape.items += u64::from(fresh != 0);
        fresh != 0
    }
}
