//! Small blocks that Lua has freed, kept for its next requests.
//!
//! The collector frees thousands at a time, far more than the system's allocator keeps at hand.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

pub const LARGEST: usize = 248;
const CLASSES: usize = class_of(LARGEST) + 1;
/// More than one cycle of the collector frees in a small heap. A sanitizer is to see every block freed.
const MOST_BYTES: usize = if cfg!(fuzzing) { 0 } else { 1 << 20 };

/// The sizes are those that glibc gives in any case: 24, 40, 56 and so on.
const fn class_of(size: usize) -> usize {
    size.saturating_sub(9) / 16
}

fn layout_of(class: usize) -> Layout {
    Layout::from_size_align(class * 16 + 24, align_of::<*mut u8>()).expect("it is small")
}

/// For each size, a list that runs through the first word of its blocks.
#[derive(Default)]
pub struct SpareBlocks {
    heads: [Cell<*mut u8>; CLASSES],
    bytes: Cell<usize>,
}

impl SpareBlocks {
    /// A block for up to [`LARGEST`] bytes, or null if there is no memory.
    #[inline]
    pub fn take(&self, size: usize) -> *mut u8 {
        let class = class_of(size);
        let block = self.heads[class].get();
        // SAFETY: the layout is not empty, and a block in a list begins with the next one's address.
        unsafe {
            if block.is_null() {
                return System.alloc(layout_of(class));
            }
            self.heads[class].set(block.cast::<*mut u8>().read());
        }
        self.bytes.set(self.bytes.get() - layout_of(class).size());
        block
    }

    /// # Safety
    /// [`Self::take`] has given the block for this size, and nobody uses it any more.
    #[inline]
    pub unsafe fn give_back(&self, block: *mut u8, size: usize) {
        let class = class_of(size);
        let bytes = self.bytes.get() + layout_of(class).size();
        // SAFETY: the block has its class's layout, which has room for an address.
        unsafe {
            if bytes > MOST_BYTES {
                return System.dealloc(block, layout_of(class));
            }
            block.cast::<*mut u8>().write(self.heads[class].replace(block));
        }
        self.bytes.set(bytes);
    }

    /// Frees them all. Scattered over a heap that has shrunk, they would keep its pages.
    pub fn clear(&self) {
        for (class, head) in self.heads.iter().enumerate() {
            let mut block = head.replace(ptr::null_mut());
            while !block.is_null() {
                // SAFETY: the list owns its blocks, and each is read before it is freed.
                unsafe {
                    let next = block.cast::<*mut u8>().read();
                    System.dealloc(block, layout_of(class));
                    block = next;
                }
            }
        }
        self.bytes.set(0);
    }
}

impl Drop for SpareBlocks {
    fn drop(&mut self) {
        self.clear();
    }
}

#[test]
fn blocks_keep_their_bytes_while_others_come_and_go() {
    let (spare, mut rng) = (SpareBlocks::default(), fastrand::Rng::with_seed(1));
    let mut held = Vec::new();
    for _ in 0..4 {
        for _ in 0..20_000 {
            let (size, byte) = (rng.usize(1..=LARGEST), rng.u8(..));
            assert!(layout_of(class_of(size)).size() >= size);
            let block = spare.take(size);
            // SAFETY: the block has room for `size` bytes.
            unsafe { block.write_bytes(byte, size) };
            held.push((block, size, byte));
        }
        rng.shuffle(&mut held);
        for (block, size, byte) in held.drain(..) {
            // SAFETY: the block was filled above, and is given back once.
            unsafe {
                assert!(std::slice::from_raw_parts(block, size).iter().all(|&it| it == byte));
                spare.give_back(block, size);
            }
        }
        assert!((MOST_BYTES / 2..=MOST_BYTES).contains(&spare.bytes.get()));
    }
}
