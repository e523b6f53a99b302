//! The loops that compare two vectors. Each is compiled for several kinds of processor, and the
//! widest that this one has is chosen at run time. NEON needs no choice, since every aarch64 has it.

#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, Zeroable, cast_ref, cast_slice};
use multiversion::multiversion;

use crate::space::{Element, Metric};

/// A vector is padded with zeros to whole cache lines, so no loop has a remainder.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u8; 64]);

#[allow(unsafe_code)]
// SAFETY: it is plain bytes, and its size equals its alignment, so it has no padding.
unsafe impl Zeroable for Line {}
#[allow(unsafe_code)]
// SAFETY: as above.
unsafe impl Pod for Line {}

/// Compares a probe with a vector of the same length. The last argument is the probe's bias.
type Compare = fn(&[Line], &[Line], i32) -> f32;

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    /// The dot product, the squared distance for L2, or for bits the number that differ.
    pub compare: Compare,
    /// What `compare` needs to know of a probe beforehand.
    pub bias: fn(&[Line]) -> i32,
}

impl Kernel {
    pub(crate) fn fastest(element: Element, metric: Metric) -> Self {
        #[cfg(target_arch = "x86_64")]
        if element == Element::Int8
            && metric != Metric::L2
            && let Some(kernel) = x86::kernel()
        {
            return kernel;
        }
        Self::portable(element, metric)
    }

    fn portable(element: Element, metric: Metric) -> Self {
        let [dot, l2]: [Compare; 2] = match element {
            Element::Float32 => [f32_dot, f32_l2],
            Element::Float64 => [f64_dot, f64_l2],
            Element::Float16 => [f16_dot, f16_l2],
            Element::BFloat16 => [bf16_dot, bf16_l2],
            Element::Int8 => [i8_dot, i8_l2],
            Element::UInt8 => [u8_dot, u8_l2],
            Element::Bit => [differing_bits; 2],
        };
        Self { compare: if metric == Metric::L2 { l2 } else { dot }, bias: |_| 0 }
    }
}

/// Adds up `term` of each pair of floats. Each lane has its own sum, since the compiler may not
/// reorder one sum to vectorise it. Two sets of sums hide the time that an addition takes.
#[inline(always)]
fn sum_by_lanes<T, S, const LANES: usize>(a: &[Line], b: &[Line], term: impl Fn(T, T) -> S) -> S
where
    T: Pod,
    S: Copy + Default + std::ops::AddAssign,
{
    let add_line = |sums: &mut [S; LANES], a: &Line, b: &Line| {
        let (a, b): (&[T; LANES], &[T; LANES]) = (cast_ref(a), cast_ref(b));
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    };
    let (mut sums, mut others) = ([S::default(); LANES], [S::default(); LANES]);
    let ((a_pairs, a_rest), (b_pairs, b_rest)) = (a.as_chunks::<2>(), b.as_chunks::<2>());
    for (a, b) in a_pairs.iter().zip(b_pairs) {
        add_line(&mut sums, &a[0], &b[0]);
        add_line(&mut others, &a[1], &b[1]);
    }
    if let ([a], [b]) = (a_rest, b_rest) {
        add_line(&mut sums, a, b);
    }
    for lane in 0..LANES {
        sums[lane] += others[lane];
    }
    // Without this, the compiler arranges the loop above for the narrow sums below.
    let (mut sums, mut width) = (std::hint::black_box(sums), LANES);
    while width > 1 {
        width /= 2;
        for lane in 0..width {
            let upper = sums[lane + width];
            sums[lane] += upper;
        }
    }
    sums[0]
}

/// The sum wraps, and is still exact for up to 65,536 pairs.
#[inline(always)]
fn sum_of_bytes<T: Pod + Into<i16>>(a: &[Line], b: &[Line], term: impl Fn(i16, i16) -> i32) -> i32 {
    let pairs = cast_slice::<_, T>(a).iter().zip(cast_slice::<_, T>(b));
    pairs.fold(0, |sum: i32, (&a, &b)| sum.wrapping_add(term(a.into(), b.into())))
}

#[inline(always)]
fn product(a: i16, b: i16) -> i32 {
    i32::from(a) * i32::from(b)
}

#[inline(always)]
fn squared_difference(a: i16, b: i16) -> i32 {
    product(a - b, a - b)
}

#[inline(always)]
fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// For a finite number. Its bits move into their places, and the product corrects the exponent.
#[inline(always)]
fn from_f16(bits: u16) -> f32 {
    const EXPONENT_BIASES: f32 = (1_u128 << (127 - 15)) as f32;
    f32::from_bits((i32::from(bits as i16) << 13) as u32 & 0x8fff_ffff) * EXPONENT_BIASES
}

#[inline(always)]
fn square<T: Copy + std::ops::Mul<Output = T>>(value: T) -> T {
    value * value
}

macro_rules! kernels {
    ($($name:ident($a:ident, $b:ident) = $body:expr;)*) => {$(
        #[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
        fn $name($a: &[Line], $b: &[Line], _bias: i32) -> f32 {
            $body
        }
    )*};
}

kernels! {
    f32_dot(a, b) = sum_by_lanes::<f32, _, 16>(a, b, |a, b| a * b);
    f32_l2(a, b) = sum_by_lanes::<f32, _, 16>(a, b, |a, b| square(a - b));
    f64_dot(a, b) = sum_by_lanes::<f64, _, 8>(a, b, |a, b| a * b) as f32;
    f64_l2(a, b) = sum_by_lanes::<f64, _, 8>(a, b, |a, b| square(a - b)) as f32;
    f16_dot(a, b) = sum_by_lanes::<_, _, 32>(a, b, |a, b| from_f16(a) * from_f16(b));
    f16_l2(a, b) = sum_by_lanes::<_, _, 32>(a, b, |a, b| square(from_f16(a) - from_f16(b)));
    bf16_dot(a, b) = sum_by_lanes::<_, _, 32>(a, b, |a, b| from_bf16(a) * from_bf16(b));
    bf16_l2(a, b) = sum_by_lanes::<_, _, 32>(a, b, |a, b| square(from_bf16(a) - from_bf16(b)));
    i8_dot(a, b) = sum_of_bytes::<i8>(a, b, product) as f32;
    i8_l2(a, b) = sum_of_bytes::<i8>(a, b, squared_difference) as u32 as f32;
    u8_dot(a, b) = sum_of_bytes::<u8>(a, b, product) as u32 as f32;
    u8_l2(a, b) = sum_of_bytes::<u8>(a, b, squared_difference) as u32 as f32;
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq+popcnt", "x86_64+popcnt"))]
fn differing_bits(a: &[Line], b: &[Line], _bias: i32) -> f32 {
    let mut counts = [0_u64; 8];
    for (a, b) in a.iter().zip(b) {
        let (a, b): (&[u64; 8], &[u64; 8]) = (cast_ref(a), cast_ref(b));
        for lane in 0..counts.len() {
            counts[lane] += u64::from((a[lane] ^ b[lane]).count_ones());
        }
    }
    counts.iter().sum::<u64>() as f32
}
