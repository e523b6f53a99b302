//! How large a block of a list may be.

use crate::memory::shared_bytes::SharedBytes;

/// The `list-max-listpack-size` setting: a number of elements, within 8 KB, or -1 to -5 for blocks
/// of 4 to 64 KB. An element that is too long for any block gets one to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListLimit(pub i32);

impl Default for ListLimit {
    fn default() -> Self {
        Self(-2)
    }
}

impl ListLimit {
    #[inline(always)]
    pub(super) fn max_size(self) -> usize {
        let doublings = if self.0 < 0 { self.0.unsigned_abs().min(5) } else { 2 };
        (2048 << doublings) - SharedBytes::OVERHEAD
    }

    /// Whether one block may hold `count` elements that take `size` bytes.
    #[inline(always)]
    pub(super) fn admits(self, count: usize, size: usize) -> bool {
        size <= self.max_size() && (self.0 < 0 || count <= self.0.max(1) as usize)
    }

    /// Whether a list of one block has shrunk to half of the limit that it once broke.
    #[inline]
    pub(super) fn admits_twice(self, count: usize, size: usize) -> bool {
        self.admits(2 * count, if self.0 < 0 { 2 * size } else { size })
    }
}
