//! Bytes behind one word, in an allocation that always has the smallest size class that fits.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;

use crate::memory::footprint::Block;
use crate::memory::footprint::allocated;
use crate::memory::prefetch::{CACHE_LINE, prefetch};

/// The capacity follows from `len`, so it is not stored.
#[derive(Clone, Copy, Default)]
struct Header {
    len: u32,
    count: u32,
}

/// Bytes, and a count of the things that their owner keeps in them.
///
/// The pointer is `None` when there are no bytes. Otherwise it owns `layout(len)`, which starts
/// with a header and `len` initialised bytes.
#[derive(Default)]
pub(crate) struct ThinBytes(Option<NonNull<Header>>);

// SAFETY: the allocation has one owner and changes only through `&mut self`, like a `Box<[u8]>`.
unsafe impl Send for ThinBytes {}
// SAFETY: as above.
unsafe impl Sync for ThinBytes {}

#[inline]
fn size_for(len: usize) -> usize {
    if len == 0 { 0 } else { allocated(size_of::<Header>() + len) }
}

#[inline]
fn layout(len: usize) -> Layout {
    Layout::from_size_align(size_for(len), align_of::<Header>()).expect("a buffer is under 4 GB")
}

impl ThinBytes {
    #[inline(always)]
    fn header(&self) -> Header {
        // SAFETY: the allocation starts with an initialised header.
        self.0.map_or_else(Header::default, |header| unsafe { header.read() })
    }

    #[inline(always)]
    fn data(&self) -> *mut u8 {
        self.0.map_or(ptr::dangling_mut(), |header| header.as_ptr().wrapping_add(1).cast())
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.header().count as usize
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: `len` bytes follow the header. Without one, `len` is 0 and any address will do.
        unsafe { slice::from_raw_parts(self.data(), self.header().len as usize) }
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.data(), self.header().len as usize) }
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        size_for(self.bytes().len())
    }

    pub(crate) fn block(&self) -> Option<Block> {
        Some(Block(self.0?.addr().get(), self.heap_bytes()))
    }

    /// Starts loading the first three cache lines, without reading the header.
    #[inline]
    pub(crate) fn prefetch(&self) {
        if let Some(header) = self.0 {
            (0..3).for_each(|line| prefetch(header.as_ptr().wrapping_byte_add(line * CACHE_LINE)));
        }
    }

    /// Replaces `range` with `gap` zeros, which it returns to be filled in, and sets the count.
    pub(crate) fn splice(&mut self, range: Range<usize>, gap: usize, count: usize) -> &mut [u8] {
        let old_len = self.bytes().len();
        let kept = old_len - self.bytes()[range.clone()].len();
        let len = kept.saturating_add(gap);
        let header = Header {
            len: len.try_into().expect("a buffer is under 4 GB"),
            count: count.try_into().expect("a count fits 32 bits"),
        };
        if len == 0 {
            *self = Self::default();
            return &mut [];
        }
        let source = self.data();
        // SAFETY: `range` was checked against the old bytes, which `outgrown` or `self` keeps
        // alive. The target has `layout(len)`, whose size is not 0, and the header, the head, the
        // tail and the gap initialise all that `len` claims before anything can panic.
        unsafe {
            let (target, outgrown) = match self.0 {
                Some(target) if size_for(len) == size_for(old_len) => (target, None),
                // `realloc` may shrink in place and keep the memory.
                old => {
                    let target = NonNull::new(alloc(layout(len)).cast::<Header>())
                        .unwrap_or_else(|| handle_alloc_error(layout(len)));
                    self.0 = Some(target);
                    ptr::copy_nonoverlapping(source, self.data(), range.start);
                    (target, Some(Self(old)))
                }
            };
            target.write(header);
            let start = self.data().add(range.start);
            ptr::copy(source.add(range.end), start.add(gap), old_len - range.end);
            start.write_bytes(0, gap);
            drop(outgrown);
            slice::from_raw_parts_mut(start, gap)
        }
    }
}

impl Clone for ThinBytes {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.splice(0..0, self.bytes().len(), self.count()).copy_from_slice(self.bytes());
        copy
    }
}

impl Drop for ThinBytes {
    #[inline]
    fn drop(&mut self) {
        if let Some(header) = self.0 {
            // SAFETY: the allocation is ours, and its layout follows from its length.
            unsafe { dealloc(header.as_ptr().cast(), layout(self.bytes().len())) }
        }
    }
}
