//! A reference-counted buffer behind one word.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, dealloc, handle_alloc_error};
use std::ops::Deref;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use crate::memory::footprint::allocated;
use crate::memory::prefetch::prefetch;

struct Header {
    owners: AtomicU32,
    len: u32,
}

/// Stands in for every empty buffer. Its count never changes, and never says that it is unique.
static EMPTY: Header = Header { owners: AtomicU32::new(0), len: 0 };

/// Like an `Arc<[u8]>` but half the size, and without weak references, so that finding out whether
/// it may be written is a plain load.
///
/// The pointer is to `EMPTY`, or to `layout(len)`: a header and `len` initialised bytes.
pub(crate) struct SharedBytes(NonNull<Header>);

// SAFETY: the count is atomic, and the bytes change only through the `&mut` of a sole owner.
unsafe impl Send for SharedBytes {}
// SAFETY: as above.
unsafe impl Sync for SharedBytes {}

fn layout(len: usize) -> Layout {
    Layout::from_size_align(SharedBytes::OVERHEAD + len, align_of::<Header>())
        .expect("a buffer is under 4 GB")
}

impl SharedBytes {
    pub(crate) const OVERHEAD: usize = size_of::<Header>();

    /// The length of a buffer made for `wanted` bytes: it takes its whole size class.
    pub(crate) const fn rounded(wanted: usize) -> usize {
        if wanted == 0 { 0 } else { allocated(Self::OVERHEAD + wanted) - Self::OVERHEAD }
    }

    /// A buffer of at least `wanted` bytes, with `parts` one after another from `offset` on.
    pub(crate) fn assemble(wanted: usize, mut offset: usize, parts: &[&[u8]]) -> Self {
        let mut buffer = Self::zeroed(Self::rounded(wanted));
        let bytes = buffer.get_mut().unwrap_or_default();
        for part in parts {
            bytes[offset..][..part.len()].copy_from_slice(part);
            offset += part.len();
        }
        buffer
    }

    fn zeroed(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let header = Header {
            owners: AtomicU32::new(1),
            len: len.try_into().expect("a buffer is under 4 GB"),
        };
        // SAFETY: the layout is not empty, and it has the room and alignment for a header.
        unsafe {
            let pointer = NonNull::new(alloc_zeroed(layout(len)).cast::<Header>())
                .unwrap_or_else(|| handle_alloc_error(layout(len)));
            pointer.write(header);
            Self(pointer)
        }
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the header lives as long as any owner, and only its atomic changes.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    fn data(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// The bytes, unless the buffer is shared or empty.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> Option<&mut [u8]> {
        if self.header().owners.load(Ordering::Acquire) != 1 {
            return None;
        }
        // SAFETY: the only owner is borrowed exclusively, and the acquiring load follows the last
        // read of every former owner.
        Some(unsafe { slice::from_raw_parts_mut(self.data(), self.header().len as usize) })
    }

    /// Counts the whole allocation, shared or not.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        if self.is_empty() { 0 } else { Self::OVERHEAD + self.len() }
    }

    /// Starts loading the byte at `offset`, and the header, without reading either.
    #[inline]
    pub(crate) fn prefetch(&self, offset: usize) {
        prefetch(self.0.as_ptr());
        prefetch(self.data().wrapping_add(offset));
    }
}

impl Default for SharedBytes {
    #[inline]
    fn default() -> Self {
        Self(NonNull::from(&EMPTY))
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the header, and while this owner is borrowed
        // no other is the only one.
        unsafe { slice::from_raw_parts(self.data(), self.header().len as usize) }
    }
}

impl Clone for SharedBytes {
    fn clone(&self) -> Self {
        // A count that wrapped would free the buffer under its owners.
        if !self.is_empty() && self.header().owners.fetch_add(1, Ordering::Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for SharedBytes {
    #[inline]
    fn drop(&mut self) {
        let len = self.len();
        if len != 0 && self.header().owners.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            // SAFETY: this was the last owner of an allocation made with this layout.
            unsafe { dealloc(self.0.as_ptr().cast(), layout(len)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SharedBytes;

    #[test]
    fn only_a_sole_owner_may_write() {
        let mut buffer = SharedBytes::assemble(5, 1, &[b"ab", b"c"]);
        assert_eq!((&*buffer, buffer.heap_bytes()), (&b"\0abc\0\0\0\0"[..], 16));
        let copy = buffer.clone();
        assert!(buffer.get_mut().is_none());
        std::thread::spawn(move || assert_eq!(copy[1], b'a')).join().unwrap();
        assert!(buffer.get_mut().is_some());
        assert_eq!(SharedBytes::default().clone().heap_bytes(), 0);
    }
}
