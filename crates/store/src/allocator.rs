//! The allocator whose size classes the store is laid out for.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::{
    mi_collect, mi_free, mi_is_in_heap_region, mi_malloc, mi_malloc_aligned, mi_realloc,
    mi_realloc_aligned, mi_zalloc_aligned,
};

/// mimalloc, asked for an alignment only where a plain block lacks it. Its aligned calls pad any
/// size that is not a power of two, which would turn a 48-byte entry into 64.
pub struct Allocator;

impl Allocator {
    /// Whether it is the program's global allocator.
    pub fn is_in_use() -> bool {
        let probe = std::hint::black_box(Box::new(0_u8));
        // SAFETY: it takes any address, and reads nothing there.
        unsafe { mi_is_in_heap_region((&raw const *probe).cast()) }
    }
}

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

/// Gives the system the pages that are free, but for those that other threads keep for themselves.
pub fn return_free_memory() {
    // SAFETY: it may be called at any time, on any thread.
    unsafe { mi_collect(true) }
}

/// Lets other threads have this one's pages that have become free.
pub fn release_own_free_pages() {
    // SAFETY: as above.
    unsafe { mi_collect(false) }
}
