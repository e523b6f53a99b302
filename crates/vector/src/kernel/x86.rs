//! The dot product of signed bytes, in ways that the compiler does not find by itself.
//!
//! The instructions multiply unsigned bytes by signed ones. With VNNI, 128 is added to the vector's,
//! and what that adds to the sum, which depends only on the probe, is taken off as the bias. AVX2
//! would overflow that way, so there the vector's signs move to the probe.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Kernel, Line};

pub(super) fn kernel() -> Option<Kernel> {
    kernels().next()
}

/// Those that this processor can run, the widest first.
pub(super) fn kernels() -> impl Iterator<Item = Kernel> {
    let has_wide = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
    let has_narrow = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("avxvnni");
    // SAFETY: it is handed out only if the processor has its instructions.
    let wide = Kernel { compare: |a, b, bias| unsafe { wide_dot(a, b, bias) }, bias };
    // SAFETY: as above.
    let narrow = Kernel { compare: |a, b, bias| unsafe { narrow_dot(a, b, bias) }, bias };
    // SAFETY: as above.
    let compare = |a: &[Line], b: &[Line], bias| unsafe { dot_by_signs(a, b, bias) };
    let by_signs = Kernel { compare, bias: lowest_byte };
    let all =
        [(has_wide, wide), (has_narrow, narrow), (is_x86_feature_detected!("avx2"), by_signs)];
    all.into_iter().filter_map(|(can_run, kernel)| can_run.then_some(kernel))
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn bias(probe: &[Line]) -> i32 {
    let bytes: &[i8] = bytemuck::cast_slice(probe);
    bytes.iter().fold(0, |sum: i32, &byte| sum.wrapping_add(byte.into())).wrapping_mul(128)
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn wide_dot(probe: &[Line], vector: &[Line], bias: i32) -> f32 {
    let add = |sums, probe: Line, vector: Line| {
        // SAFETY: any 64 bytes are a register's value.
        let [probe, vector] = unsafe { transmute::<[Line; 2], [__m512i; 2]>([probe, vector]) };
        _mm512_dpbusd_epi32(sums, _mm512_xor_si512(vector, _mm512_set1_epi8(i8::MIN)), probe)
    };
    let (mut even, mut odd) = (_mm512_setzero_si512(), _mm512_setzero_si512());
    let ((probe, probe_rest), (vector, vector_rest)) =
        (probe.as_chunks::<2>(), vector.as_chunks::<2>());
    for (probe, vector) in probe.iter().zip(vector) {
        even = add(even, probe[0], vector[0]);
        odd = add(odd, probe[1], vector[1]);
    }
    if let ([probe], [vector]) = (probe_rest, vector_rest) {
        even = add(even, *probe, *vector);
    }
    _mm512_reduce_add_epi32(_mm512_add_epi32(even, odd)).wrapping_sub(bias) as f32
}

#[target_feature(enable = "avx2,avxvnni")]
fn narrow_dot(probe: &[Line], vector: &[Line], bias: i32) -> f32 {
    let mut sums = [_mm256_setzero_si256(); 2];
    for (&probe, &vector) in probe.iter().zip(vector) {
        // SAFETY: any 32 bytes are a register's value.
        let [probe, vector] = unsafe { transmute::<[Line; 2], [[__m256i; 2]; 2]>([probe, vector]) };
        for half in 0..2 {
            let unsigned = _mm256_xor_si256(vector[half], _mm256_set1_epi8(i8::MIN));
            sums[half] = _mm256_dpbusd_avx_epi32(sums[half], unsigned, probe[half]);
        }
    }
    let lanes: [i32; 8] = bytemuck::cast(_mm256_add_epi32(sums[0], sums[1]));
    lanes.into_iter().fold(0, i32::wrapping_add).wrapping_sub(bias) as f32
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn lowest_byte(probe: &[Line]) -> i32 {
    bytemuck::cast_slice(probe).iter().copied().fold(0, i8::min).into()
}

#[target_feature(enable = "avx2")]
fn dot_by_signs(probe: &[Line], vector: &[Line], lowest: i32) -> f32 {
    // This one byte cannot change its sign. Q8 never makes it.
    if lowest == i32::from(i8::MIN) {
        return super::i8_dot(probe, vector, 0);
    }
    let mut sums = [_mm256_setzero_si256(); 2];
    for (&probe, &vector) in probe.iter().zip(vector) {
        // SAFETY: any 32 bytes are a register's value.
        let [probe, vector] = unsafe { transmute::<[Line; 2], [[__m256i; 2]; 2]>([probe, vector]) };
        for half in 0..2 {
            let signed = _mm256_sign_epi8(probe[half], vector[half]);
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(vector[half]), signed);
            sums[half] =
                _mm256_add_epi32(sums[half], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
    }
    let lanes: [i32; 8] = bytemuck::cast(_mm256_add_epi32(sums[0], sums[1]));
    lanes.into_iter().fold(0, i32::wrapping_add) as f32
}
