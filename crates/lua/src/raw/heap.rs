//! The allocator of a Lua state, which counts bytes and refuses those past the limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Once;

use super::spare::{self, SpareBlocks};
use super::state::Shared;
use crate::limits;

const ALIGNMENT: usize = 8;

pub struct Heap {
    pub used: Cell<usize>,
    pub limit: Cell<usize>,
    pub has_refused: Cell<bool>,
    /// The most that was in use since memory was last returned.
    peak: Cell<usize>,
    spare: SpareBlocks,
}

impl Heap {
    /// Gives freed memory back to the system, if there is enough of it to be worth the time.
    #[inline]
    pub fn return_free_memory(&self) {
        if self.peak.get() - self.used.get() > limits::GARBAGE_TO_KEEP {
            self.peak.set(self.used.get());
            self.spare.clear();
            trim();
        }
    }

    /// As `realloc`, where a size of 0 stands for no block.
    ///
    /// # Safety
    /// `block` is null or has come from here with `old_size`, and both sizes have been within a limit.
    #[inline]
    unsafe fn resize(&self, block: *mut u8, old_size: usize, size: usize) -> *mut u8 {
        // SAFETY: a block's size tells where it has come from, and no more is copied than both have.
        unsafe {
            let layout = |size| Layout::from_size_align_unchecked(size, ALIGNMENT);
            if old_size > spare::LARGEST && size > spare::LARGEST {
                return System.realloc(block, layout(old_size), size);
            }
            let moved = match size {
                0 => ptr::null_mut(),
                1..=spare::LARGEST => self.spare.take(size),
                _ => System.alloc(layout(size)),
            };
            if block.is_null() || moved.is_null() && size > 0 {
                return moved;
            }
            if size > 0 {
                moved.copy_from_nonoverlapping(block, old_size.min(size));
            }
            if old_size > spare::LARGEST {
                System.dealloc(block, layout(old_size));
            } else {
                self.spare.give_back(block, old_size);
            }
            moved
        }
    }
}

/// glibc keeps what a thread has freed for that thread, and so would keep a peak for each worker.
#[cold]
fn trim() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn malloc_trim(bytes_to_keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

/// `malloc_trim` leaves the free end of each thread's arena alone, and glibc by itself lets that grow to
/// 64 MB. Long scripts move from thread to thread, and would leave so much with each.
fn limit_free_ends_of_arenas() {
    #[cfg(target_env = "gnu")]
    {
        use std::ffi::c_int;
        const M_TRIM_THRESHOLD: c_int = -1;
        const M_MMAP_THRESHOLD: c_int = -3;
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        // Setting the first also stops glibc from raising the second, which starts at only 128 KB.
        mallopt(M_TRIM_THRESHOLD, 2 << 20);
        mallopt(M_MMAP_THRESHOLD, 4 << 20);
    }
}

impl Default for Heap {
    fn default() -> Self {
        static ALLOCATOR_SETTINGS: Once = Once::new();
        ALLOCATOR_SETTINGS.call_once(limit_free_ends_of_arenas);
        Self {
            used: Cell::new(0),
            limit: Cell::new(limits::MEMORY),
            has_refused: Cell::new(false),
            peak: Cell::new(0),
            spare: SpareBlocks::default(),
        }
    }
}

/// Uses the system's allocator, so that Lua's garbage does not count as data and evict keys.
pub unsafe extern "C" fn reallocate(
    shared: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: the state was made with a pointer to its `Shared`, which outlives it.
    let heap = unsafe { &(*shared.cast::<Shared>()).heap };
    let used = (heap.used.get() - old_size).saturating_add(size);
    // The heap may be over a limit that has been lowered, and must then still be able to shrink.
    if used > heap.limit.get() && size > old_size {
        heap.has_refused.set(true);
        return ptr::null_mut();
    }
    // SAFETY: both sizes have been within a limit, and Lua passes null or a block of `old_size` bytes
    // that it got here.
    let moved = unsafe { heap.resize(block.cast(), old_size, size) };
    if size == 0 || !moved.is_null() {
        heap.used.set(used);
        heap.peak.set(heap.peak.get().max(used));
    }
    moved.cast()
}
