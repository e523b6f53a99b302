//! Where a collection's small form ends.

/// Every step on a small form is linear, so its size is bounded whatever the settings say.
pub(crate) const MAX_SMALL_BYTES: usize = 1 << 20;

/// The `*-max-listpack-entries` and `*-max-listpack-value` settings of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub entries: usize,
    pub value: usize,
}

impl Limits {
    /// Whether a packed form may have this many entries, a string this long and this size.
    #[inline]
    pub(crate) fn allow(self, entries: usize, longest: usize, bytes: usize) -> bool {
        entries <= self.entries && longest <= self.value && bytes <= MAX_SMALL_BYTES
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetLimits {
    /// The `set-max-intset-entries` setting.
    pub integers: usize,
    pub packed: Limits,
}
