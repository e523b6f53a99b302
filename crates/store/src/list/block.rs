//! A run of elements in one buffer, with spare room at either end.

use std::ops::Range;

use smallvec::SmallVec;

use super::End;
use crate::framed::{Frames, framed_size, write_frame};
use crate::memory::shared_bytes::SharedBytes;

/// The largest buffer that holds more than one element, or one that does not start at 0. It keeps
/// `start` and `count` within 16 bits.
const MAX_CAPACITY: usize = (64 << 10) - SharedBytes::OVERHEAD;

/// Buffers up to this size are not worth shrinking.
const SMALL_CAPACITY: usize = 256;

/// The bounds are kept outside the buffer, so a pop copies nothing even from a shared block, and a
/// search by index touches only the block that it ends in.
///
/// Offsets in the methods count from the first element.
#[derive(Clone, Default)]
pub(super) struct Block {
    buffer: SharedBytes,
    end: u32,
    start: u16,
    count: u16,
}

impl Block {
    /// An empty block with room for `size` bytes to be pushed at `end`, within a limit.
    pub(super) fn with_room(size: usize, end: End) -> Self {
        let mut block = Self::default();
        block.make_room(end, size);
        block
    }

    /// A block of one element, however long.
    pub(super) fn of(element: &[u8]) -> Self {
        let size = framed_size(element.len());
        let mut buffer = SharedBytes::assemble(size, 0, &[]);
        write_frame(&mut writable(&mut buffer)[..size], element.len()).copy_from_slice(element);
        Self { buffer, start: 0, end: size as u32, count: 1 }
    }

    /// A block of `count` elements, whose frames are `parts`, in the smallest buffer that fits.
    fn assemble(parts: &[&[u8]], count: usize) -> Self {
        let size = parts.iter().map(|part| part.len()).sum();
        let buffer = SharedBytes::assemble(size, 0, parts);
        Self { buffer, start: 0, end: size as u32, count: count as u16 }
    }

    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.count.into()
    }

    /// The bytes in use.
    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.used().len()
    }

    #[inline(always)]
    fn used(&self) -> Range<usize> {
        self.start.into()..self.end as usize
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[self.used()]
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.buffer.heap_bytes()
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        self.buffer.prefetch(self.used().start);
        self.buffer.prefetch(self.used().end);
    }

    /// Where the element at `index` starts, or the size for an index one past the last.
    #[inline]
    pub(super) fn offset_of(&self, index: usize) -> usize {
        let mut frames = Frames(self.bytes());
        if index <= self.count() / 2 {
            frames.by_ref().take(index).for_each(drop);
            self.size() - frames.0.len()
        } else {
            frames.by_ref().rev().take(self.count() - index).for_each(drop);
            frames.0.len()
        }
    }

    /// The block must stay within a limit.
    #[inline]
    pub(super) fn push(&mut self, end: End, element: &[u8]) {
        let frame = self.extend(end, framed_size(element.len()));
        write_frame(frame, element.len()).copy_from_slice(element);
        self.count += 1;
    }

    /// The block must stay within a limit, and `other` must not be empty.
    pub(super) fn append(&mut self, other: &Self) {
        self.extend(End::Back, other.size()).copy_from_slice(other.bytes());
        self.count += other.count;
    }

    /// Drops `count` elements, of which there must be as many.
    #[inline]
    pub(super) fn discard(&mut self, end: End, count: usize) {
        if count == self.count() {
            *self = Self::default();
            return;
        }
        match end {
            End::Front => self.start += self.offset_of(count) as u16,
            End::Back => {
                self.end = (self.used().start + self.offset_of(self.count() - count)) as u32
            }
        }
        self.count -= count as u16;
    }

    /// Puts `element` in the place of the one at `old`, or between two if `old` is empty. The block
    /// must stay within a limit.
    pub(super) fn splice(&mut self, old: Range<usize>, element: &[u8]) {
        let size = framed_size(element.len());
        let (used, new_size) = (self.used(), self.size() - old.len() + size);
        let start = match self.buffer.get_mut() {
            Some(buffer) if (used.start + new_size..=MAX_CAPACITY).contains(&buffer.len()) => {
                if size != old.len() {
                    buffer[used.start..].copy_within(old.end..used.len(), old.start + size);
                }
                used.start
            }
            _ => {
                let (head, tail) = (&self.bytes()[..old.start], &self.bytes()[old.end..]);
                let mut buffer = SharedBytes::assemble(new_size, 0, &[head]);
                writable(&mut buffer)[old.start + size..new_size].copy_from_slice(tail);
                self.buffer = buffer;
                0
            }
        };
        let frame = &mut writable(&mut self.buffer)[start + old.start..][..size];
        write_frame(frame, element.len()).copy_from_slice(element);
        (self.start, self.end) = (start as u16, (start + new_size) as u32);
        self.count += u16::from(old.is_empty());
    }

    /// A copy of the elements at `indices`.
    pub(super) fn slice(&self, indices: Range<usize>) -> Self {
        if indices.len() == self.count() {
            return self.clone();
        }
        let bytes = &self.bytes()[self.offset_of(indices.start)..self.offset_of(indices.end)];
        Self::assemble(&[bytes], indices.len())
    }

    /// Removes up to `most` elements equal to `unwanted`, those nearest to `end` first, and
    /// returns how many.
    pub(super) fn remove_matches(&mut self, end: End, unwanted: &[u8], most: usize) -> usize {
        let size = framed_size(unwanted.len());
        let mut kept = SmallVec::<[&[u8]; 4]>::new();
        let mut rest = self.bytes();
        let mut frames = Frames(rest);
        while kept.len() < most
            && let Some(element) = end.take(&mut frames)
        {
            if element.last() == unwanted.last() && element == unwanted {
                let unread = frames.0.len();
                kept.push(match end {
                    End::Front => &rest[..rest.len() - unread - size],
                    End::Back => &rest[unread + size..],
                });
                rest = frames.0;
            }
        }
        let removed = kept.len();
        if removed > 0 {
            kept.push(rest);
            if end == End::Back {
                kept.reverse();
            }
            let remaining = Self::assemble(&kept, self.count() - removed);
            drop(kept);
            *self = remaining;
        }
        removed
    }

    pub(super) fn shrink_to_fit(&mut self) {
        if SharedBytes::rounded(self.size()) < self.buffer.len() {
            *self = Self::assemble(&[self.bytes()], self.count());
        }
    }

    #[inline]
    pub(super) fn shrink_if_sparse(&mut self) {
        if self.buffer.len() > SMALL_CAPACITY.max(4 * self.size()) {
            self.shrink_to_fit();
        }
    }

    #[inline(always)]
    fn room(&self, end: End) -> usize {
        match end {
            End::Front => self.used().start,
            End::Back => self.buffer.len() - self.used().end,
        }
    }

    /// Takes `size` more bytes into use at `end`, and returns them to be filled in.
    #[inline(always)]
    fn extend(&mut self, end: End, size: usize) -> &mut [u8] {
        if self.room(end) < size || self.buffer.get_mut().is_none() {
            self.make_room(end, size);
        }
        let at = match end {
            End::Front => {
                self.start -= size as u16;
                self.used().start
            }
            End::Back => {
                self.end += size as u32;
                self.used().end - size
            }
        };
        &mut writable(&mut self.buffer)[at..at + size]
    }

    /// Moves the elements so that `size` bytes fit at `end` of a buffer that is not shared.
    ///
    /// A block that grows at one end steps through the size classes. Room at the other end shows
    /// that both are in use, as in a queue, and then slack in proportion to the size keeps moves
    /// rare.
    #[cold]
    fn make_room(&mut self, end: End, size: usize) {
        let (used, needed) = (self.used(), self.size() + size);
        let slack = if self.room(end.opposite()) > 0 { needed / 2 } else { 0 };
        let wanted = (needed + slack).min(MAX_CAPACITY);
        let reusable = self.buffer.len() >= wanted && self.buffer.get_mut().is_some();
        let capacity = if reusable { self.buffer.len() } else { SharedBytes::rounded(wanted) };
        let behind = (wanted - needed) / 4;
        let start = match end {
            End::Front => capacity - behind - used.len(),
            End::Back => behind,
        };
        match self.buffer.get_mut() {
            Some(buffer) if reusable => buffer.copy_within(used.clone(), start),
            _ => self.buffer = SharedBytes::assemble(capacity, start, &[self.bytes()]),
        }
        (self.start, self.end) = (start as u16, (start + used.len()) as u32);
    }
}

#[inline(always)]
fn writable(buffer: &mut SharedBytes) -> &mut [u8] {
    buffer.get_mut().expect("the buffer was just made or found unshared")
}
