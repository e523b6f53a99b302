//! Compares the tags of a bucket's eight words at once.
#![allow(unsafe_code)]

/// A bit for each word whose top 16 bits are `tag`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn matching(words: [u64; 8], tag: u16) -> u32 {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2, and nothing here touches memory.
    unsafe {
        let two =
            |at: usize| _mm_castsi128_ps(_mm_set_epi64x(words[at + 1] as i64, words[at] as i64));
        let four = |at| {
            _mm_srai_epi32::<16>(_mm_castps_si128(_mm_shuffle_ps::<0b11_01_11_01>(
                two(at),
                two(at + 2),
            )))
        };
        let equal = _mm_cmpeq_epi16(_mm_packs_epi32(four(0), four(4)), _mm_set1_epi16(tag as i16));
        _mm_movemask_epi8(_mm_packs_epi16(equal, _mm_setzero_si128())) as u32
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn matching(words: [u64; 8], tag: u16) -> u32 {
    (0..8).fold(0, |bits, slot| bits | u32::from((words[slot] >> 48) as u16 == tag) << slot)
}
