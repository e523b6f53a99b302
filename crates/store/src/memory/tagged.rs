//! A pointer that carries a 16-bit hash tag in the bits that addresses leave unused.

use std::ptr::NonNull;

pub(crate) const ADDRESS_BITS: u32 = 48;
const ADDRESS_MASK: usize = (1 << ADDRESS_BITS) - 1;

/// One word, also inside an `Option`. It owns nothing: the type around it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tagged(NonNull<u8>);

impl Tagged {
    #[inline]
    pub(crate) fn new(pointer: NonNull<u8>, tag: u16) -> Self {
        // Linux and macOS hand out wider addresses only to a program that asks for them.
        assert!(pointer.addr().get() <= ADDRESS_MASK, "an address is wider than 48 bits");
        Self(pointer.map_addr(|address| address | usize::from(tag) << ADDRESS_BITS))
    }

    #[inline]
    pub(crate) fn word(self) -> u64 {
        self.0.addr().get() as u64
    }

    #[inline]
    pub(crate) fn pointer(self) -> *mut u8 {
        self.0.as_ptr().map_addr(|address| address & ADDRESS_MASK)
    }
}
