//! The algorithm, apart from any format: what an element observes, and what registers estimate.

const INDEX_BITS: u32 = 14;
pub(super) const REGISTERS: usize = 1 << INDEX_BITS;
/// The bits of a hash that are left to count zeros in.
const RANK_BITS: usize = 64 - INDEX_BITS as usize;

/// A byte for each register. No value needs more than six bits.
pub(super) type Registers = [u8; REGISTERS];
/// How many registers have each value.
pub(super) type Histogram = [u32; 64];

/// The least value that a register has once an element is added.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub(super) index: usize,
    pub(super) value: u8,
}

impl Observation {
    #[inline]
    pub(super) fn of(element: &[u8]) -> Self {
        let hash = murmur_64a(element);
        let zeros = (hash >> INDEX_BITS | 1 << RANK_BITS).trailing_zeros();
        Self { index: hash as usize % REGISTERS, value: zeros as u8 + 1 }
    }
}

/// MurmurHash64A with Redis's seed, which is a part of the format.
#[inline]
fn murmur_64a(bytes: &[u8]) -> u64 {
    sketch::murmur_64a(bytes, 0xadc8_3b19)
}

pub(super) fn histogram(registers: &Registers) -> Histogram {
    // Neighbours often have one value, and increments of one counter wait for each other.
    let mut lanes = [[0; 64]; 8];
    for values in registers.as_chunks::<8>().0 {
        for (lane, value) in lanes.iter_mut().zip(values) {
            lane[usize::from(value % 64)] += 1;
        }
    }
    std::array::from_fn(|value| lanes.iter().map(|lane| lane[value]).sum())
}

/// Otmar Ertl's improved estimator. The order of operations decides the last digit.
pub(super) fn estimate(histogram: &Histogram) -> i64 {
    const ALPHA: f64 = 0.5 / std::f64::consts::LN_2;
    let (all, having) = (REGISTERS as f64, |value: usize| f64::from(histogram[value]));
    let saturated = all * tau((all - having(RANK_BITS + 1)) / all);
    let sum = (1..=RANK_BITS).rfold(saturated, |sum, value| (sum + having(value)) * 0.5);
    (ALPHA * all * all / (sum + all * sigma(having(0) / all))).round() as i64
}

/// The correction for the share of registers that are still zero.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    sum_series(share, || {
        power *= power;
        weight *= 2.0;
        power * weight
    })
}

/// The correction for saturated registers, given the share of the others.
fn tau(share: f64) -> f64 {
    if share == 0.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = sum_series(1.0 - share, || {
        root = root.sqrt();
        weight *= 0.5;
        -(1.0 - root) * (1.0 - root) * weight
    });
    sum / 3.0
}

/// Adds terms until one is too small to count.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}
