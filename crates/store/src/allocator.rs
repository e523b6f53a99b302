//! The allocator whose size classes the store is laid out for.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::{
    mi_free, mi_malloc, mi_malloc_aligned, mi_realloc, mi_realloc_aligned, mi_zalloc_aligned,
};

/// mimalloc, asked for an alignment only where a plain block lacks it. Its aligned calls pad any
/// size that is not a power of two, which would turn a 48-byte entry into 64.
pub struct Allocator;

/// Every block is aligned to this.
const WORD: usize = size_of::<usize>();

// SAFETY: each call is mimalloc's own for the job, and returns null or a block as aligned as asked.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: these take any size, and the block that is freed was never handed out.
        unsafe {
            let block = mi_malloc(layout.size());
            if layout.align() <= WORD || block.addr() & (layout.align() - 1) == 0 {
                return block.cast();
            }
            mi_free(block);
            mi_malloc_aligned(layout.size(), layout.align()).cast()
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: it takes any size, and a layout's alignment is a power of two.
        unsafe { mi_zalloc_aligned(layout.size(), layout.align()).cast() }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller got the block from this allocator.
        unsafe { mi_free(block.cast()) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller got the block from this allocator.
        unsafe {
            match layout.align() {
                ..=WORD => mi_realloc(block.cast(), size).cast(),
                align => mi_realloc_aligned(block.cast(), size, align).cast(),
            }
        }
    }
}
