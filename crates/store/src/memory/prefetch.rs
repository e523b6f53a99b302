//! Asks the processor to start loading memory that will be wanted soon.
#![allow(unsafe_code)]

pub(crate) const CACHE_LINE: usize = 64;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Starts loading all of a value, so that the misses on its fields overlap.
#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    let start = (&raw const *value).cast::<u8>();
    (0..size_of::<T>()).step_by(CACHE_LINE).for_each(|at| prefetch(start.wrapping_add(at)));
}

/// As [`prefetch`], and takes the line from other cores at the same time.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`. The few processors that lack the instruction skip it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(address);
}

/// An address to prefetch later, when it may have gone stale. It can be used for nothing else.
#[derive(Clone, Copy, Default)]
pub struct Address(usize);

impl Address {
    #[inline(always)]
    pub(crate) fn of<T>(pointer: *const T) -> Self {
        Self(pointer.addr())
    }

    #[inline(always)]
    pub fn prefetch(self) {
        if self.0 != 0 {
            prefetch(std::ptr::without_provenance::<u8>(self.0));
        }
    }

    /// For something of up to a cache line that may straddle two.
    #[inline(always)]
    pub fn prefetch_unaligned(self) {
        if self.0 != 0 {
            self.prefetch();
            Self(self.0 + CACHE_LINE - 1).prefetch();
        }
    }
}
