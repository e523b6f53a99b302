//! What an allocation really costs.

/// The bytes that the allocator sets aside for a request of `size`: multiples of 8 up to 64,
/// then four classes per doubling, then whole pages.
///
/// A buffer that grows to exactly this size wastes nothing.
#[inline]
pub const fn allocated(size: usize) -> usize {
    let step = match size {
        0..=64 => 8,
        65..=0x8_0000 => 1 << ((size - 1).ilog2() - 2),
        _ => 4096,
    };
    (size + step - 1) & !(step - 1)
}

/// The two counts that an `Arc` keeps before its contents.
pub(crate) const ARC_HEADER: usize = 2 * size_of::<usize>();

/// As [`allocated`], for an `Arc` whose contents have this size.
#[inline]
pub const fn allocated_in_arc(size: usize) -> usize {
    allocated(ARC_HEADER + size)
}

/// One allocation: its address, and its size class.
#[derive(Clone, Copy)]
pub struct Block(pub(crate) usize, pub(crate) usize);

#[cfg(test)]
mod tests {
    use super::allocated;

    #[test]
    fn sizes_round_up_to_their_class() {
        let sizes = [0, 1, 9, 36, 52, 128, 129, 161, 257, 4097, 600_000];
        assert_eq!(sizes.map(allocated), [0, 8, 16, 40, 56, 128, 160, 192, 320, 5120, 602_112]);
    }
}
