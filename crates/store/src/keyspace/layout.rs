//! The bytes of an entry.
//!
//! ```text
//! header (6) | long key's length (4) | key | value | deadline (6 or 8), heap position (4)
//! ```
//!
//! The header holds the value's kind (4 bits), the timer's form (2), a snapshot epoch (1), the
//! value's length (9), the key's length (8) and the access clock (24). A 16-byte key with a
//! 16-byte value takes 40 bytes, and 48 with a deadline.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::slice;

use crate::memory::footprint::allocated;
use crate::memory::prefetch::CACHE_LINE;

const HEADER: usize = 6;
const LONG_KEY: usize = 255;
const ALIGN: usize = 8;
/// The longest value that is stored in the entry itself.
pub(super) const MAX_INLINE: usize = 511;
/// The room for a value that is a Rust type.
pub(super) const OBJECT_SIZE: usize = 16;
/// Kinds from this one on are Rust types, and aligned.
pub(super) const FIRST_OBJECT_KIND: u8 = 3;
/// Six bytes of milliseconds last until the year 10889.
pub(super) const MAX_NEAR_DEADLINE: u64 = (1 << 48) - 1;

/// The part of an entry that ties it to the heap of deadlines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Timer {
    /// The key's own deadline, or 0 when only its fields have one.
    pub(super) deadline: u64,
    pub(super) position: u32,
}

/// The first two bytes of the header.
#[derive(Clone, Copy)]
pub(super) struct Shape(u16);

impl Shape {
    const EPOCH: u16 = 1 << 6;

    #[inline(always)]
    pub(super) fn new(kind: u8, value_len: usize, timer: Option<Timer>) -> Self {
        assert!(kind < 16 && value_len <= MAX_INLINE);
        let form = timer.map_or(0, |timer| 1 + u16::from(timer.deadline > MAX_NEAR_DEADLINE));
        Self(u16::from(kind) | form << 4 | (value_len as u16) << 7)
    }

    #[inline(always)]
    pub(super) fn kind(self) -> u8 {
        self.0 as u8 & 15
    }

    #[inline(always)]
    pub(super) fn value_len(self) -> usize {
        usize::from(self.0 >> 7)
    }

    #[inline(always)]
    fn timer_len(self) -> usize {
        usize::from((0x0c0a00_u32 >> (self.0 >> 1 & 0b11000)) as u8)
    }

    #[inline(always)]
    fn value_start(self, key_end: usize) -> usize {
        if self.kind() >= FIRST_OBJECT_KIND { key_end.next_multiple_of(ALIGN) } else { key_end }
    }

    #[inline(always)]
    fn size(self, key_end: usize) -> usize {
        self.value_start(key_end) + self.value_len() + self.timer_len()
    }
}

/// The address of an entry. Its methods rely on the entry being alive, and those that write on
/// nothing borrowing the bytes written: whoever makes one with [`Raw::at`] promises both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Raw(*mut u8);

/// The block that an entry of this size takes. Three in four blocks of 56 bytes would lie across two
/// cache lines, and no block of 64 does, so that class is skipped.
#[inline(always)]
pub(super) const fn block_size(size: usize) -> usize {
    match allocated(size) {
        56 => CACHE_LINE,
        class => class,
    }
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(block_size(size), ALIGN).expect("a key is at most 4 GB")
}

#[inline]
fn allocate(size: usize) -> *mut u8 {
    // SAFETY: the size includes the header, so it is not zero.
    let pointer = unsafe { alloc::alloc(layout(size)) };
    if pointer.is_null() { alloc::handle_alloc_error(layout(size)) } else { pointer }
}

impl Raw {
    /// # Safety
    /// `pointer` came from [`Raw::pointer`]; see the type for the rest.
    #[inline(always)]
    pub(super) unsafe fn at(pointer: *mut u8) -> Self {
        Self(pointer)
    }

    /// A new entry, whose value and timer the caller must write before anything reads them.
    #[inline]
    pub(super) fn allocate(key: &[u8], shape: Shape) -> Self {
        let long = key.len() >= LONG_KEY;
        let key_start = HEADER + if long { 4 } else { 0 };
        let pointer = allocate(shape.size(key_start + key.len()));
        let [low, high] = shape.0.to_ne_bytes();
        let header = [low, high, key.len().min(LONG_KEY) as u8, 0, 0, 0];
        // SAFETY: the allocation has room for the header, the length and the key.
        unsafe {
            pointer.cast::<[u8; HEADER]>().write(header);
            if long {
                let len = u32::try_from(key.len()).expect("a key is at most 4 GB");
                pointer.add(HEADER).cast::<u32>().write_unaligned(len);
            }
            pointer.add(key_start).copy_from_nonoverlapping(key.as_ptr(), key.len());
        }
        Self(pointer)
    }

    /// # Safety
    /// The value needs no dropping, and no copy of this address is used again.
    #[inline]
    pub(super) unsafe fn free(self) {
        // SAFETY: the entry was allocated with the layout of its size's class.
        unsafe { alloc::dealloc(self.0, layout(self.size())) }
    }

    /// The same entry in another block.
    ///
    /// # Safety
    /// Only the result is used.
    pub(super) unsafe fn moved(self) -> Self {
        let new = Self(allocate(self.size()));
        // SAFETY: both blocks hold the whole entry, and the value now belongs to the new one.
        unsafe {
            new.0.copy_from_nonoverlapping(self.0, self.size());
            self.free();
        }
        new
    }

    /// Gives the entry another shape, moving it if it needs another size class. The key and the
    /// first `keep` bytes of the value stay; the caller writes the rest, and the timer.
    ///
    /// # Safety
    /// Both shapes hold `keep` bytes of value at the same offset, and only the result is used.
    #[inline]
    pub(super) unsafe fn reshape(self, shape: Shape, keep: usize) -> Self {
        let (old, key_end) = (self.shape(), self.key_range().1);
        let size = shape.size(key_end);
        let mut new = self;
        // SAFETY: both allocations hold the bytes copied, and the old one is not used again.
        unsafe {
            if block_size(size) != block_size(old.size(key_end)) {
                new = Self(allocate(size));
                let kept = if keep == 0 { key_end } else { old.value_start(key_end) + keep };
                new.0.copy_from_nonoverlapping(self.0, kept);
                self.free();
            }
            new.0.cast::<u16>().write(shape.0 | old.0 & Shape::EPOCH);
        }
        new
    }

    #[inline(always)]
    pub(super) fn pointer(self) -> NonNull<u8> {
        // SAFETY: a failed allocation never becomes a `Raw`.
        unsafe { NonNull::new_unchecked(self.0) }
    }

    #[inline(always)]
    pub(super) fn shape(self) -> Shape {
        // SAFETY: the header is at the aligned start of the allocation.
        Shape(unsafe { self.0.cast::<u16>().read() })
    }

    #[inline(always)]
    pub(super) fn size(self) -> usize {
        self.shape().size(self.key_range().1)
    }

    #[inline(always)]
    fn key_range(self) -> (usize, usize) {
        // SAFETY: the header is initialised, and so is the length that follows a long key's.
        unsafe {
            match usize::from(self.0.add(2).read()) {
                LONG_KEY => {
                    let len = self.0.add(HEADER).cast::<u32>().read_unaligned();
                    (HEADER + 4, HEADER + 4 + len as usize)
                }
                len => (HEADER, HEADER + len),
            }
        }
    }

    /// # Safety
    /// The entry stays where it is for `'a`.
    #[inline(always)]
    pub(super) unsafe fn key<'a>(self) -> &'a [u8] {
        let (start, end) = self.key_range();
        // SAFETY: the key is initialised and never changes.
        unsafe { slice::from_raw_parts(self.0.add(start), end - start) }
    }

    #[inline(always)]
    pub(super) fn value(self) -> *mut u8 {
        self.0.wrapping_add(self.shape().value_start(self.key_range().1))
    }

    #[inline(always)]
    pub(super) fn epoch(self) -> bool {
        self.shape().0 & Shape::EPOCH != 0
    }

    #[inline(always)]
    pub(super) fn set_epoch(self, epoch: bool) {
        let bits = self.shape().0 & !Shape::EPOCH | if epoch { Shape::EPOCH } else { 0 };
        // SAFETY: the header is at the aligned start of the allocation.
        unsafe { self.0.cast::<u16>().write(bits) }
    }

    #[inline(always)]
    pub(super) fn clock(self) -> u32 {
        // SAFETY: these are the last four bytes of the header.
        u32::from_le_bytes(unsafe { self.0.add(2).cast::<[u8; 4]>().read() }) >> 8
    }

    #[inline(always)]
    pub(super) fn set_clock(self, clock: u32) {
        let [a, b, c, _] = clock.to_le_bytes();
        // SAFETY: these are the last three bytes of the header.
        unsafe { self.0.add(3).cast::<[u8; 3]>().write([a, b, c]) }
    }

    /// Where the timer is, and whether its deadline takes eight bytes.
    #[inline(always)]
    fn timer_at(self) -> Option<(*mut u8, bool)> {
        let shape = self.shape();
        (shape.timer_len() > 0)
            .then(|| (self.value().wrapping_add(shape.value_len()), shape.timer_len() == 12))
    }

    #[inline(always)]
    pub(super) fn timer(self) -> Option<Timer> {
        let (at, far) = self.timer_at()?;
        // SAFETY: a timer is at least ten initialised bytes, of which the last four are the position.
        let (deadline, position) = unsafe {
            let position = at.add(if far { 8 } else { 6 }).cast::<u32>().read_unaligned();
            (u64::from_le_bytes(at.cast::<[u8; 8]>().read()), position)
        };
        let deadline = if far { deadline } else { deadline & MAX_NEAR_DEADLINE };
        Some(Timer { deadline, position })
    }

    /// Writes the timer that the shape was made for.
    #[inline(always)]
    pub(super) fn set_timer(self, timer: Timer) {
        if let Some((at, _)) = self.timer_at() {
            // SAFETY: a timer is at least ten bytes. The position overwrites a near one's top two.
            unsafe { at.cast::<[u8; 8]>().write(timer.deadline.to_le_bytes()) }
        }
        self.set_position(timer.position);
    }

    #[inline(always)]
    pub(super) fn set_position(self, position: u32) {
        if let Some((at, far)) = self.timer_at() {
            // SAFETY: these are the last four bytes of the timer.
            unsafe { at.add(if far { 8 } else { 6 }).cast::<u32>().write_unaligned(position) }
        }
    }
}
