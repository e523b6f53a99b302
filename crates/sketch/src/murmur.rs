//! The two forms of MurmurHash2 that the formats of the sketches and of HyperLogLogs prescribe.

#[inline]
pub fn murmur_64a(bytes: &[u8], seed: u64) -> u64 {
    let multiply = |value: u64| value.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |value: u64| value ^ value >> 47;
    let (words, rest) = bytes.as_chunks::<8>();
    let mut hash = words.iter().fold(seed ^ multiply(bytes.len() as u64), |hash, word| {
        multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(*word)))))
    });
    if !rest.is_empty() {
        hash = multiply(hash ^ rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(multiply(fold(hash)))
}

/// How many rows of a sketch are hashed together.
pub(crate) const LANES: usize = 8;

/// The 32-bit hash for each of several seeds. Most of the work does not depend on the seed.
#[inline(always)]
pub(crate) fn murmur_32<const N: usize>(bytes: &[u8], seeds: [u32; N]) -> [u32; N] {
    let multiply = |value: u32| value.wrapping_mul(0x5bd1_e995);
    let (words, rest) = bytes.as_chunks::<4>();
    let mut hashes = seeds;
    // Plain loops, which the compiler turns into vector instructions.
    for hash in &mut hashes {
        *hash ^= bytes.len() as u32;
    }
    for word in words {
        let word = multiply(u32::from_le_bytes(*word));
        let word = multiply(word ^ word >> 24);
        for hash in &mut hashes {
            *hash = multiply(*hash) ^ word;
        }
    }
    let last = rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let last_factor = if rest.is_empty() { 1 } else { multiply(1) };
    for hash in &mut hashes {
        *hash = (*hash ^ last).wrapping_mul(last_factor);
        *hash = multiply(*hash ^ *hash >> 13);
        *hash ^= *hash >> 15;
    }
    hashes
}

/// Visits the cell that an item has in each row of a table, by its index in the whole table.
#[inline(always)]
pub(crate) fn each_cell(
    item: &[u8],
    width: crate::modulus::Modulus,
    depth: usize,
    mut visit: impl FnMut(usize),
) {
    let mut row = 0;
    while row < depth {
        let mut seeds = [0; LANES];
        for (lane, seed) in seeds.iter_mut().enumerate() {
            *seed = (row + lane) as u32;
        }
        let hashes = murmur_32(item, seeds);
        for &hash in &hashes[..LANES.min(depth - row)] {
            visit(row * width.divisor() + width.reduce(hash.into()));
            row += 1;
        }
    }
}
