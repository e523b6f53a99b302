//! A member of a large collection: a name, and perhaps a value and a score, in one allocation.
//!
//! ```text
//! [score: f64, references: u32]  varint(2 × name length + has value)  name  [varint(length)  value]
//!                                ^ handles point here
//! ```
//!
//! A member without a score has one owner, its table. One with a score is in a tree too, and a
//! shared collection copies table and tree blocks separately, so it counts its references.
//! Allocations are aligned to 8, so the address alone tells whether the 12-byte prefix is there.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::memory::footprint::allocated;
use crate::memory::prefetch::prefetch;
use crate::memory::tagged::Tagged;
use crate::packed::varint_size;
use crate::table::Item;

const ALIGN: usize = 8;
const PREFIX: usize = size_of::<f64>() + size_of::<AtomicU32>();

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, ALIGN).expect("a member fits the address space")
}

/// Reads a varint, and returns the address after it.
///
/// # Safety
/// `at` must point to one that [`write_string`] wrote.
#[inline(always)]
unsafe fn read_varint(mut at: *mut u8) -> (usize, *mut u8) {
    let (mut number, mut shift) = (0, 0);
    loop {
        // SAFETY: the varint has not ended yet.
        let byte = unsafe { at.read() };
        number |= usize::from(byte & 0x7f) << shift;
        (at, shift) = (at.wrapping_add(1), shift + 7);
        if byte < 0x80 {
            return (number, at);
        }
    }
}

/// Writes `header` as a varint and then `bytes`, and returns the address after them.
///
/// # Safety
/// There must be room for both at `at`, apart from `bytes`.
#[inline]
unsafe fn write_string(mut at: *mut u8, mut header: usize, bytes: &[u8]) -> *mut u8 {
    // SAFETY: the caller vouches for the room.
    unsafe {
        while header >= 0x80 {
            at.write(header as u8 | 0x80);
            (at, header) = (at.add(1), header >> 7);
        }
        at.write(header as u8);
        at.add(1).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        at.add(1 + bytes.len())
    }
}

/// A member that stays alive and unchanged for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct MemberRef<'a>(*mut u8, PhantomData<&'a [u8]>);

impl<'a> MemberRef<'a> {
    #[inline(always)]
    pub(super) fn is_scored(self) -> bool {
        !self.0.addr().is_multiple_of(ALIGN)
    }

    #[inline(always)]
    fn allocation(self) -> *mut u8 {
        self.0.wrapping_sub(if self.is_scored() { PREFIX } else { 0 })
    }

    #[inline(always)]
    pub(crate) fn name(self) -> &'a [u8] {
        // SAFETY: every member has a header, and then a name of the length that it gives.
        unsafe {
            let (header, name) = read_varint(self.0);
            slice::from_raw_parts(name, header / 2)
        }
    }

    /// The value's address and length. It ends where the member does, also when it is empty.
    #[inline(always)]
    fn value_parts(self) -> (*mut u8, usize) {
        // SAFETY: the header says how long the name is, and whether a value follows it.
        unsafe {
            let (header, name) = read_varint(self.0);
            let after_name = name.add(header / 2);
            let (len, value) =
                if header % 2 == 0 { (0, after_name) } else { read_varint(after_name) };
            (value, len)
        }
    }

    #[inline(always)]
    pub(crate) fn value(self) -> &'a [u8] {
        let (value, len) = self.value_parts();
        // SAFETY: these bytes are initialised and within the allocation.
        unsafe { slice::from_raw_parts(value, len) }
    }

    #[inline(always)]
    pub(crate) fn score(self) -> Option<f64> {
        // SAFETY: a scored member's allocation starts with its score.
        self.is_scored().then(|| unsafe { self.allocation().cast::<f64>().read() })
    }

    #[inline(always)]
    fn references(self) -> Option<&'a AtomicU32> {
        // SAFETY: a scored member's prefix ends with the count, which is only used atomically.
        self.is_scored().then(|| unsafe { AtomicU32::from_ptr(self.0.cast::<u32>().sub(1)) })
    }

    #[inline]
    fn size(self) -> usize {
        let (value, len) = self.value_parts();
        value.addr() + len - self.allocation().addr()
    }

    #[inline]
    pub(crate) fn heap_bytes(self) -> usize {
        allocated(self.size())
    }

    /// A short name can straddle two cache lines.
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        prefetch(self.allocation());
        prefetch(self.0.wrapping_add(15));
    }

    #[inline]
    fn has_one_owner(self) -> bool {
        self.references().is_none_or(|count| count.load(Acquire) == 1)
    }

    /// Counts one more reference, if the member has a count.
    #[inline]
    fn retain(self) -> bool {
        let Some(count) = self.references() else { return false };
        if count.fetch_add(1, Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        true
    }

    /// Gives up a reference, and frees the member if it was the last.
    ///
    /// # Safety
    /// The caller must own that reference and not use it again.
    #[inline]
    unsafe fn release(self) {
        if self.has_one_owner() || self.references().is_some_and(|n| n.fetch_sub(1, AcqRel) == 1) {
            // SAFETY: nobody else refers to the allocation, and this is the layout it was made with.
            unsafe { dealloc(self.allocation(), layout(self.size())) }
        }
    }
}

/// A table's reference to a member.
pub(crate) struct Member(Tagged);

// SAFETY: as with `Arc`, the count is atomic and a member changes only through its sole owner.
unsafe impl Send for Member {}
// SAFETY: as above.
unsafe impl Sync for Member {}

impl Member {
    #[inline]
    pub(crate) fn new(name: &[u8], tag: u16, value: &[u8], score: Option<f64>) -> Self {
        let prefix = if score.is_some() { PREFIX } else { 0 };
        let header = 2 * name.len() + usize::from(!value.is_empty());
        let value_size = if value.is_empty() { 0 } else { varint_size(value.len()) + value.len() };
        let layout = layout(prefix + varint_size(header) + name.len() + value_size);
        // SAFETY: the size is not 0, and is the sum of what is written. The prefix is aligned.
        unsafe {
            let start = NonNull::new(alloc(layout)).unwrap_or_else(|| handle_alloc_error(layout));
            if let Some(score) = score {
                start.cast::<f64>().write(score);
                start.add(size_of::<f64>()).cast::<u32>().write(1);
            }
            let after_name = write_string(start.add(prefix).as_ptr(), header, name);
            if !value.is_empty() {
                write_string(after_name, value.len(), value);
            }
            Self(Tagged::new(start.add(prefix), tag))
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> MemberRef<'_> {
        MemberRef(self.0.pointer(), PhantomData)
    }

    /// Gives the member this value and score, in place if it has the same shape and no other owner.
    /// Without a `value` it keeps its own.
    #[inline]
    pub(crate) fn rewrite(&mut self, value: Option<&[u8]>, score: Option<f64>) {
        let old = self.get();
        let (old_value, len) = old.value_parts();
        let same_shape =
            value.is_none_or(|value| value.len() == len) && score.is_some() == old.is_scored();
        if !(same_shape && old.has_one_owner()) {
            *self = Self::new(old.name(), self.tag(), value.unwrap_or(old.value()), score);
            return;
        }
        // SAFETY: the only owner is borrowed exclusively, and each part replaces one of its size.
        unsafe {
            if let Some(value) = value {
                old_value.copy_from_nonoverlapping(value.as_ptr(), len);
            }
            if let Some(score) = score {
                old.allocation().cast::<f64>().write(score);
            }
        }
    }

    /// Another reference, to a member that has a score.
    #[inline]
    pub(crate) fn link(&self) -> Link {
        assert!(self.get().retain(), "only a scored member has links");
        let address = self.0.pointer().expose_provenance();
        let low = NonZeroU32::new(address as u32).expect("a scored address is not a multiple of 8");
        Link { low, high: (address >> 32) as u16 }
    }
}

impl Item for Member {
    #[inline(always)]
    fn name(&self) -> &[u8] {
        self.get().name()
    }

    #[inline(always)]
    fn word(&self) -> u64 {
        self.0.word()
    }

    #[inline(always)]
    fn prefetch(&self) {
        self.get().prefetch();
    }
}

impl Clone for Member {
    fn clone(&self) -> Self {
        let member = self.get();
        if member.retain() {
            Self(self.0)
        } else {
            Self::new(member.name(), self.tag(), member.value(), None)
        }
    }
}

impl Drop for Member {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` owns a reference, and ends here.
        unsafe { self.get().release() }
    }
}

/// A tree's reference to a scored member: the 48 bits of its address, in six bytes.
#[repr(Rust, packed(2))]
pub(crate) struct Link {
    low: NonZeroU32,
    high: u16,
}

impl Link {
    #[inline(always)]
    pub(crate) fn get(&self) -> MemberRef<'_> {
        let address = usize::from(self.high) << 32 | { self.low }.get() as usize;
        MemberRef(ptr::with_exposed_provenance_mut(address), PhantomData)
    }

    /// Compares addresses, and so reads neither member.
    #[inline(always)]
    pub(crate) fn leads_to(&self, member: MemberRef) -> bool {
        self.get().0 == member.0
    }
}

impl Clone for Link {
    #[inline]
    fn clone(&self) -> Self {
        self.get().retain();
        Self { low: self.low, high: self.high }
    }
}

impl Drop for Link {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` owns a reference, and ends here.
        unsafe { self.get().release() }
    }
}
