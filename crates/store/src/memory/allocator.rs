//! The allocator whose size classes the store is laid out for.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libmimalloc_sys::{
    mi_collect, mi_free, mi_is_in_heap_region, mi_malloc, mi_malloc_aligned, mi_option_set,
    mi_option_t, mi_realloc, mi_realloc_aligned, mi_zalloc, mi_zalloc_aligned,
};
use nix::sys::prctl;

/// mimalloc, asked for an alignment only where a plain block lacks it. Its aligned calls pad most
/// sizes, which would turn a 48-byte entry into 64, and a list's block of 8 KB into 10.
pub struct Allocator;

impl Allocator {
    /// Whether it is the program's global allocator.
    pub fn is_in_use() -> bool {
        let probe = std::hint::black_box(Box::new(0_u8));
        // SAFETY: it takes any address, and reads nothing there.
        unsafe { mi_is_in_heap_region((&raw const *probe).cast()) }
    }

    /// The name of the program's global allocator, which is known only if it is this one.
    pub fn name_in_use() -> &'static str {
        if Self::is_in_use() { "mimalloc" } else { "unknown" }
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
        // SAFETY: these take any size, and a layout's alignment is a power of two.
        unsafe {
            match layout.align() {
                ..=WORD => mi_zalloc(layout.size()).cast(),
                align => mi_zalloc_aligned(layout.size(), align).cast(),
            }
        }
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

/// Trades a little speed for staying near a limit on memory, or with 0 stops doing so.
pub fn suit_allocator_to(limit: usize) {
    /// mimalloc's `page_max_reclaim`, for which its bindings have no name.
    const MOST_PAGES_TAKEN_BACK: mi_option_t = 41;
    /// Huge pages that are partly used waste some tens of megabytes, whatever the data's size.
    const SMALL_LIMIT: usize = 1 << 30;

    // A thread takes back the pages in which it evicts, and keeps their holes from all others.
    // SAFETY: it stores one word, and other threads may go by either value.
    unsafe { mi_option_set(MOST_PAGES_TAKEN_BACK, if limit > 0 { 32 } else { -1 }) }
    allow_huge_pages(!(1..SMALL_LIMIT).contains(&limit));
}

/// A process that was started without huge pages stays without them.
static HUGE_PAGES_ARE_FORBIDDEN: LazyLock<AtomicBool> =
    LazyLock::new(|| AtomicBool::new(prctl::get_thp_disable() == Ok(true)));

/// Whether memory that is touched from now on may be in huge pages, unless they are forbidden.
pub fn allow_huge_pages(allowed: bool) {
    _ = prctl::set_thp_disable(HUGE_PAGES_ARE_FORBIDDEN.load(Relaxed) || !allowed);
}

/// Turns huge pages off for the rest of the process's life.
pub fn forbid_huge_pages() {
    HUGE_PAGES_ARE_FORBIDDEN.store(true, Relaxed);
    allow_huge_pages(false);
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

#[cfg(test)]
mod tests {
    use std::alloc::{GlobalAlloc, Layout};

    use libmimalloc_sys::{mi_free, mi_malloc, mi_usable_size};

    use super::Allocator;
    use crate::memory::footprint::allocated;

    /// This fails if the linker has taken the stock build of mimalloc.
    #[test]
    fn its_size_classes_are_those_that_the_store_counts_with() {
        for size in 1..5000 {
            // SAFETY: the block is freed once, after its size has been read.
            let (address, usable) = unsafe {
                let block = mi_malloc(size);
                let found = (block.addr(), mi_usable_size(block));
                mi_free(block);
                found
            };
            assert_eq!(usable, allocated(size));
            assert!(size % 16 != 0 || address % 16 == 0, "an aligned block would be padded");
        }
    }

    #[test]
    fn a_block_that_fills_its_size_class_is_not_padded_however_it_is_made() {
        let classes = std::iter::successors(Some(8), |&size| Some(allocated(size + 1)));
        for size in classes.take_while(|&size| size <= 512 << 10) {
            for align in [1, 4, 8] {
                let layout = |size| Layout::from_size_align(size, align).unwrap();
                // SAFETY: no layout is empty, and each block is freed once, after its size has been read.
                unsafe {
                    let grown = Allocator.realloc(Allocator.alloc(layout(1)), layout(1), size);
                    for block in
                        [Allocator.alloc(layout(size)), Allocator.alloc_zeroed(layout(size)), grown]
                    {
                        assert_eq!(mi_usable_size(block.cast()), size);
                        Allocator.dealloc(block, layout(size));
                    }
                }
            }
        }
    }
}
