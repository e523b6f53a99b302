//! Count-min sketches: rows of counters, of which an item's least is never below its true count.

use store::{
    BoxedValue, LoadFault, ModuleReader, ModuleType, ModuleValue, ModuleWriter, Preview, Provenance,
};

use crate::blocks::Blocks;
use crate::modulus::Modulus;
use crate::murmur::each_cell;
use crate::{Limit, TooLarge};

pub static TYPE: ModuleType = ModuleType {
    name: "CMSk-TYPE",
    loads_versions: 0..=0,
    saves_version: 0,
    load,
    events: &["cms.initbydim", "cms.initbyprob", "cms.incrby", "cms.merge"],
    preview: Preview::Figures("CMS.INFO"),
};

/// Each item costs a hash for each row.
const MAX_DEPTH: u64 = 1 << 16;

#[derive(Clone)]
pub struct CountMin {
    width: Modulus,
    depth: usize,
    /// The sum of all increments.
    total: u64,
    /// Each has 32 bits, and sticks at its largest value.
    counters: Blocks,
}

#[derive(Debug, PartialEq, Eq)]
pub enum MergeError {
    DifferentSizes,
    /// A counter or the total would leave its range.
    Overflow,
}

fn size_of_table(width: u64, depth: u64, limit: Limit) -> Result<usize, TooLarge> {
    if width == 0 || depth == 0 || depth > MAX_DEPTH && limit == Limit::CLIENT {
        return Err(TooLarge);
    }
    limit.room_for(0, &[width, depth, size_of::<u32>() as u64])
}

impl CountMin {
    pub fn new(width: u64, depth: u64, limit: Limit) -> Result<Self, TooLarge> {
        let counters = Blocks::zeros(size_of_table(width, depth, limit)?);
        Ok(Self { width: Modulus::new(width), depth: depth as usize, total: 0, counters })
    }

    /// The width and the depth at which an estimate is too high by more than `error` times the
    /// total only with this `probability`. RedisBloom works the depth out in single precision.
    pub fn dimensions_for(error: f64, probability: f64) -> (u64, u64) {
        let depth = ((probability as f32).log10() / 0.5_f32.log10()).ceil();
        let depth = if depth.is_finite() { depth.into() } else { -probability.log2().floor() };
        ((2.0 / error).ceil() as u64, (depth as u64).max(1))
    }

    pub fn width(&self) -> usize {
        self.width.divisor()
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// Returns the item's new estimate.
    #[inline]
    pub fn add(&mut self, item: &[u8], increment: u64) -> u32 {
        self.total = self.total.saturating_add(increment);
        let increment = u32::try_from(increment).unwrap_or(u32::MAX);
        let mut least = u32::MAX;
        each_cell(item, self.width, self.depth, |cell| {
            let counter = self.counters.get_mut(cell);
            let count = u32::from_le_bytes(*counter).saturating_add(increment);
            *counter = count.to_le_bytes();
            least = least.min(count);
        });
        least
    }

    pub fn estimate(&self, item: &[u8]) -> u32 {
        let mut least = u32::MAX;
        each_cell(item, self.width, self.depth, |cell| least = least.min(self.counter(cell)));
        least
    }

    fn counter(&self, cell: usize) -> u32 {
        u32::from_le_bytes(self.counters.get(cell))
    }

    /// A sketch of this one's size that is the sum of the sources, each times its weight.
    pub fn weighted_sum(&self, sources: &[(&Self, i64)]) -> Result<Self, MergeError> {
        if sources.iter().any(|(it, _)| (it.width(), it.depth) != (self.width(), self.depth)) {
            return Err(MergeError::DifferentSizes);
        }
        let total: i64 = weigh(sources, |source| source.total)?;
        let total = total.try_into().or(Err(MergeError::Overflow))?;
        let mut sum = Self { total, counters: Blocks::zeros(self.counters.len()), ..*self };
        for cell in 0..self.width() * self.depth {
            let count: u32 = weigh(sources, |source| source.counter(cell).into())?;
            if count != 0 {
                *sum.counters.get_mut(cell) = count.to_le_bytes();
            }
        }
        Ok(sum)
    }
}

fn weigh<T: TryFrom<i128>>(
    sources: &[(&CountMin, i64)],
    number: impl Fn(&CountMin) -> u64,
) -> Result<T, MergeError> {
    let mut terms = sources.iter().map(|&(it, weight)| i128::from(number(it)) * i128::from(weight));
    let sum = terms.try_fold(0, i128::checked_add);
    sum.and_then(|sum| sum.try_into().ok()).ok_or(MergeError::Overflow)
}

impl ModuleValue for CountMin {
    fn module_type(&self) -> &'static ModuleType {
        &TYPE
    }

    fn heap_bytes(&self) -> usize {
        self.counters.heap_bytes()
    }

    fn share(&self) -> BoxedValue {
        BoxedValue::new(self.clone())
    }

    fn save(&self, writer: &mut dyn ModuleWriter) {
        writer.unsigned(self.width() as u64);
        writer.unsigned(self.depth as u64);
        writer.unsigned(self.total);
        self.counters.save(writer);
    }

    fn prefetch(&self, item: &[u8]) {
        // A deep sketch would only push its own counters out of the cache.
        if self.counters.is_worth_prefetching() && self.depth <= 16 {
            let prefetch = |cell| self.counters.prefetch(cell * size_of::<u32>());
            each_cell(item, self.width, self.depth, prefetch);
        }
    }

    fn digest(&self, add: &mut dyn FnMut(&[u8])) {
        add([self.width() as u64, self.total].map(u64::to_be_bytes).as_flattened());
        self.counters.pieces().for_each(add);
    }
}

fn load(
    reader: &mut dyn ModuleReader,
    _: u16,
    provenance: Provenance,
) -> Result<BoxedValue, LoadFault> {
    let (width, depth, total) = (reader.unsigned()?, reader.unsigned()?, reader.unsigned()?);
    let counters = reader.string()?;
    if size_of_table(width, depth, Limit::of(provenance)) != Ok(counters.len()) {
        return Err(LoadFault::Invalid("a count-min sketch is damaged or past a limit"));
    }
    let (width, counters) = (Modulus::new(width), Blocks::copy_of(&counters));
    Ok(BoxedValue::new(CountMin { width, depth: depth as usize, total, counters }))
}
