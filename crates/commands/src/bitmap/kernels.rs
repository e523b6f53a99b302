//! The loops over whole bitmaps, written for the compiler to vectorise. Each is compiled for
//! several instruction sets, and the processor's best is chosen at run time.

use multiversion::multiversion;

/// How much of a result is finished at a time, so that it stays in the first-level cache.
const TILE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    And,
    Or,
    Xor,
    Not,
    /// In the first source and in no other.
    OnlyFirst,
    /// In another source, and not in the first.
    OnlyOthers,
    /// In the first source and in another.
    FirstAndOthers,
    ExactlyOne,
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vpopcntdq+popcnt",
    "x86_64+avx2+popcnt",
    "x86_64+popcnt"
))]
pub(super) fn count_ones(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    let mut ones = 0;
    for word in words {
        ones += u64::from_ne_bytes(*word).count_ones() as usize;
    }
    ones + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
}

/// The index of the first byte that is not `filler`.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn find_other(bytes: &[u8], filler: u8) -> Option<usize> {
    let mut start = 0;
    for block in bytes.as_chunks::<128>().0 {
        if block.iter().fold(0, |differing, byte| differing | (byte ^ filler)) != 0 {
            break;
        }
        start += block.len();
    }
    Some(start + bytes[start..].iter().position(|&byte| byte != filler)?)
}

/// Combines at least one source. The shorter ones count as padded with zeros.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn combine(operation: Operation, sources: &[&[u8]]) -> Vec<u8> {
    let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
    let mut result = Vec::with_capacity(len);
    for start in (0..len).step_by(TILE) {
        let end = len.min(start + TILE);
        let part = |index: usize| {
            let source = sources[index];
            &source[start.min(source.len())..end.min(source.len())]
        };
        result.extend_from_slice(part(0));
        result.resize(end, 0);
        combine_tile(operation, &mut result[start..], (1..sources.len()).map(part));
    }
    result
}

/// `tile` starts as the first source.
#[inline(always)]
fn combine_tile<'a>(operation: Operation, tile: &mut [u8], others: impl Iterator<Item = &'a [u8]>) {
    match operation {
        Operation::And => {
            for other in others {
                apply(tile, other, |a, b| a & b);
                tile[other.len()..].fill(0);
            }
        }
        Operation::Or => apply_all(tile, others, |a, b| a | b),
        Operation::Xor => apply_all(tile, others, |a, b| a ^ b),
        Operation::Not => tile.iter_mut().for_each(|byte| *byte = !*byte),
        Operation::OnlyFirst => apply_all(tile, others, |a, b| a & !b),
        Operation::OnlyOthers => apply(tile, &union(others), |a, b| !a & b),
        Operation::FirstAndOthers => apply(tile, &union(others), |a, b| a & b),
        Operation::ExactlyOne => {
            let mut repeated = [0; TILE];
            for other in others {
                for ((seen, repeated), byte) in tile.iter_mut().zip(&mut repeated).zip(other) {
                    *repeated |= *seen & byte;
                    *seen |= byte;
                }
            }
            apply(tile, &repeated, |a, b| a & !b);
        }
    }
}

#[inline(always)]
fn union<'a>(parts: impl Iterator<Item = &'a [u8]>) -> [u8; TILE] {
    let mut union = [0; TILE];
    apply_all(&mut union, parts, |a, b| a | b);
    union
}

#[inline(always)]
fn apply_all<'a>(
    target: &mut [u8],
    sources: impl Iterator<Item = &'a [u8]>,
    operator: impl Fn(u8, u8) -> u8,
) {
    for source in sources {
        apply(target, source, &operator);
    }
}

#[inline(always)]
fn apply(target: &mut [u8], source: &[u8], operator: impl Fn(u8, u8) -> u8) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = operator(*target, source);
    }
}
