//! The most frequent items of a stream, by the HeavyKeeper algorithm.
//!
//! An item has a cell in each row. It wears down whoever else holds that cell, the less likely the
//! higher the holder's count, so the cells end with the frequent items. A heap keeps their names.

mod format;
mod heap;

pub use self::format::TYPE;
use self::heap::Heap;
use crate::blocks::Blocks;
use crate::modulus::Modulus;
use crate::murmur::{each_cell, murmur_32};
use crate::{Limit, TooLarge};

/// An add may search the whole heap, and tries its increment on each row.
const MAX_K: u64 = 1 << 20;
const MAX_DEPTH: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Settings {
    pub k: u64,
    pub width: u64,
    pub depth: u64,
    /// Above 0, and at most 1.
    pub decay: f64,
}

impl Settings {
    fn size_of_table(self, limit: Limit) -> Result<usize, TooLarge> {
        let Self { k, width, depth, decay } = self;
        let is_sound = k > 0 && width > 0 && depth > 0 && decay > 0.0 && decay <= 1.0;
        if !is_sound || limit == Limit::CLIENT && (k > MAX_K || depth > MAX_DEPTH) {
            return Err(TooLarge);
        }
        let heap_bytes = limit.room_for(0, &[k, size_of::<heap::Entry>() as u64])?;
        limit.room_for(heap_bytes, &[width, depth, Cell::BYTES as u64])
    }
}

#[derive(Clone, Copy)]
struct Cell {
    fingerprint: u32,
    count: u32,
}

impl Cell {
    const BYTES: usize = 8;

    fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let word = u64::from_le_bytes(bytes);
        Self { fingerprint: word as u32, count: (word >> 32) as u32 }
    }

    fn to_bytes(self) -> [u8; Self::BYTES] {
        (u64::from(self.fingerprint) | u64::from(self.count) << 32).to_le_bytes()
    }

    /// The cell after an item has come `times` times.
    fn contested(mut self, fingerprint: u32, times: u32, decay: f64, dice: &mut Dice) -> Self {
        if self.count == 0 || self.fingerprint == fingerprint {
            return Self { fingerprint, count: self.count.saturating_add(times) };
        }
        let mut chance = power(decay, self.count);
        for left in (1..=times).rev() {
            if chance < Dice::STEP {
                break;
            }
            if dice.roll() < chance {
                self.count -= 1;
                if self.count == 0 {
                    return Self { fingerprint, count: left };
                }
                chance = power(decay, self.count);
            }
        }
        self
    }
}

/// By multiplications alone, which round alike on every machine.
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            product *= base;
        }
        // Products that near zero are slow, and count for nothing.
        base = if base < Dice::STEP { 0.0 } else { base * base };
        exponent /= 2;
    }
    product
}

/// SplitMix64. Its state is saved with the sketch, so a replica rolls what its primary rolled. For
/// the same reason it is no library's, whose sequence a release might change.
#[derive(Clone, Copy)]
struct Dice(u64);

impl Dice {
    const STEP: f64 = 1.0 / (1_u64 << 53) as f64;

    /// From 0 to just below 1.
    fn roll(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) >> 11) as f64 * Self::STEP
    }
}

#[derive(Clone)]
pub struct TopK {
    settings: Settings,
    width: Modulus,
    cells: Blocks,
    heap: Heap,
    dice: Dice,
}

fn fingerprint_of(item: &[u8]) -> u32 {
    murmur_32(item, [1919])[0]
}

impl TopK {
    pub fn new(settings: Settings, limit: Limit) -> Result<Self, TooLarge> {
        let cells = Blocks::zeros(settings.size_of_table(limit)?);
        let heap = Heap::new(vec![heap::Entry::default(); settings.k as usize]);
        Ok(Self { settings, width: Modulus::new(settings.width), cells, heap, dice: Dice(0) })
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Counts an item, and returns the one that has left the list for it.
    pub fn add(&mut self, item: &[u8], times: u32) -> Option<Box<[u8]>> {
        let (fingerprint, decay) = (fingerprint_of(item), self.settings.decay);
        let mut estimate = 0;
        each_cell(item, self.width, self.settings.depth as usize, |index| {
            let bytes = self.cells.get_mut(index);
            let cell =
                Cell::from_bytes(*bytes).contested(fingerprint, times, decay, &mut self.dice);
            *bytes = cell.to_bytes();
            if cell.fingerprint == fingerprint {
                estimate = estimate.max(cell.count);
            }
        });
        self.heap.offer(item, fingerprint, estimate)
    }

    pub fn is_listed(&self, item: &[u8]) -> bool {
        self.heap.find(item, fingerprint_of(item)).is_some()
    }

    pub fn count(&self, item: &[u8]) -> u32 {
        let fingerprint = fingerprint_of(item);
        let least = if self.is_listed(item) { self.heap.least_count() } else { 0 };
        let mut estimate = 0;
        each_cell(item, self.width, self.settings.depth as usize, |index| {
            let cell = Cell::from_bytes(self.cells.get(index));
            if cell.fingerprint == fingerprint && cell.count >= least {
                estimate = estimate.max(cell.count);
            }
        });
        estimate
    }

    /// The listed items with their counts, the most frequent first.
    pub fn list(&self) -> Vec<(&[u8], u32)> {
        let counted = self.heap.entries().iter().filter(|entry| entry.count > 0);
        let mut list: Vec<_> =
            counted.map(|entry| (entry.name.as_deref().unwrap_or_default(), entry.count)).collect();
        list.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        list
    }
}
