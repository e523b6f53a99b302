//! The documents that have one term, and how each has it.
//!
//! ```text
//! count | size of the tail | size of the blocks | size of the bitmap | bitmap
//!       | table | blocks | tail | positions
//! ```
//!
//! A block is 128 documents, as bit-packed gaps and then bit-packed [`Shape`] numbers. Its entry in
//! the table lets a query skip it, and bounds the score of any document in it. The tail has the last
//! documents as varints. A term that many documents have also gets a bitmap. With fewer documents
//! than a block, the table, the bitmap and their sizes are left out.

mod cursor;
mod writer;

use bitpacking::{BitPacker, BitPacker4x};

pub(crate) use self::cursor::{Cursor, Place};
pub(super) use self::writer::PostingsWriter;
use crate::bytes::take_varint;
use crate::schema::FieldMask;

pub(crate) const BLOCK: usize = BitPacker4x::BLOCK_LEN;
/// No document has this number.
pub(crate) const END: u32 = u32::MAX;
const ENTRY_BYTES: usize = 24;

/// How a document has a term. A part has few different ones, so a posting holds only a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// The occurrences, each counted by its field's weight.
    pub(crate) frequency: u32,
    pub(crate) fields: FieldMask,
    /// How many varints its positions take. Each is the gap from the last, followed by the number of
    /// its field if there are several.
    pub(crate) varints: u32,
}

/// What bounds the scores in a block: the shortest document with a frequency of 1, of 2, of 3 and
/// of more, and the largest frequency.
#[derive(Clone, Copy)]
pub(crate) struct Peaks {
    shortest: [u16; 4],
    frequency: u16,
}

impl Peaks {
    const NONE: Self = Self { shortest: [u16::MAX; 4], frequency: 0 };

    fn add(&mut self, frequency: u32, length: u32) {
        let shortest = &mut self.shortest[frequency.clamp(1, 4) as usize - 1];
        *shortest = length.min(u32::from(*shortest).min(u32::from(u16::MAX) - 1)) as u16;
        self.frequency = frequency.clamp(self.frequency.into(), u16::MAX.into()) as u16;
    }

    /// The most that `value` gives for a frequency and a length. It must rise with the first and fall
    /// with the second.
    #[inline]
    pub(crate) fn most(self, value: impl Fn(u32, u32) -> f64) -> f64 {
        let largest = if self.frequency == u16::MAX { u32::MAX } else { self.frequency.into() };
        let peaks = [1, 2, 3, largest].into_iter().zip(self.shortest);
        let present = peaks.filter(|&(_, length)| length != u16::MAX);
        present.map(|(frequency, length)| value(frequency, length.into())).fold(0.0, f64::max)
    }
}

/// One term's encoded postings.
#[derive(Clone, Copy)]
pub(crate) struct Postings<'a> {
    pub(crate) count: u32,
    bitmap: &'a [[u8; 8]],
    table: &'a [[u8; ENTRY_BYTES]],
    blocks: &'a [u8],
    tail: &'a [u8],
    /// It runs on into the terms that follow.
    positions: &'a [u8],
}

#[inline(always)]
fn word_at(entry: &[u8; ENTRY_BYTES], index: usize) -> u32 {
    u32::from_le_bytes(entry.as_chunks().0[index])
}

impl<'a> Postings<'a> {
    #[inline]
    pub(super) fn read(mut bytes: &'a [u8]) -> Self {
        let (count, tail_len) = (take_varint(&mut bytes), take_varint(&mut bytes) as usize);
        let (mut bitmap, mut table, mut blocks): (&[u8], &[u8], &[u8]) = Default::default();
        if count as usize >= BLOCK {
            let (blocks_len, words) = (take_varint(&mut bytes), take_varint(&mut bytes));
            (bitmap, bytes) = bytes.split_at(words as usize * 8);
            (table, bytes) = bytes.split_at((count as usize).div_ceil(BLOCK) * ENTRY_BYTES);
            (blocks, bytes) = bytes.split_at(blocks_len as usize);
        }
        let (tail, positions) = bytes.split_at(tail_len);
        let (bitmap, table) = (bitmap.as_chunks().0, table.as_chunks().0);
        Self { count, bitmap, table, blocks, tail, positions }
    }

    pub(crate) fn has_bitmap(&self) -> bool {
        !self.bitmap.is_empty()
    }

    pub(crate) fn bitmap(&self) -> impl Iterator<Item = u64> {
        self.bitmap.iter().map(|word| u64::from_le_bytes(*word))
    }

    #[inline(always)]
    pub(crate) fn is_in_bitmap(&self, doc: u32) -> bool {
        self.bitmap.as_flattened()[doc as usize / 8] >> (doc % 8) & 1 != 0
    }

    /// The tail counts as one.
    pub(crate) fn block_count(&self) -> usize {
        (self.count as usize).div_ceil(BLOCK)
    }

    /// The first block from `block` on that may have `doc` or a later one.
    #[inline]
    pub(crate) fn block_for(&self, doc: u32, mut block: usize) -> usize {
        while self.table.get(block).is_some_and(|entry| word_at(entry, 0) < doc) {
            block += 1;
        }
        block
    }

    /// A block's last document and its peaks. Without a table, neither is known.
    #[inline]
    pub(crate) fn summary(&self, block: usize) -> Option<(u32, Peaks)> {
        let entry = self.table.get(block)?;
        let half = |index: usize| u16::from_le_bytes(entry.as_chunks().0[6 + index]);
        Some((word_at(entry, 0), Peaks { shortest: [0, 1, 2, 3].map(half), frequency: half(4) }))
    }

    /// Returns how many documents the block has.
    #[inline]
    pub(crate) fn decode(
        &self,
        block: usize,
        docs: &mut [u32; BLOCK],
        shapes: Option<&mut [u32; BLOCK]>,
    ) -> usize {
        let last = block.checked_sub(1).map(|before| word_at(&self.table[before], 0));
        let len = BLOCK.min(self.count as usize - block * BLOCK);
        if len == BLOCK {
            let (entry, packer) = (&self.table[block], BitPacker4x::new());
            let packed = &self.blocks[word_at(entry, 1) as usize..];
            let read = packer.decompress_strictly_sorted(last, packed, docs, entry[22]);
            if let Some(shapes) = shapes {
                packer.decompress(&packed[read..], shapes, entry[23]);
            }
            return len;
        }
        let (mut tail, mut doc, mut shapes) = (self.tail, last.unwrap_or(0), shapes);
        for index in 0..len {
            doc += take_varint(&mut tail);
            docs[index] = doc;
            let shape = take_varint(&mut tail);
            if let Some(shapes) = &mut shapes {
                shapes[index] = shape;
            }
        }
        len
    }

    /// Gives the documents a block at a time, with their shapes' numbers if those are wanted.
    #[inline]
    pub(crate) fn for_each_block(&self, with_shapes: bool, mut visit: impl FnMut(&[u32], &[u32])) {
        let (mut docs, mut shapes) = ([0; BLOCK], [0; BLOCK]);
        for block in 0..self.block_count() {
            let len = self.decode(block, &mut docs, with_shapes.then_some(&mut shapes));
            visit(&docs[..len], &shapes[..len]);
        }
    }

    /// The positions of a block's documents, and of all that follow.
    pub(crate) fn positions_from(&self, block: usize) -> &'a [u8] {
        &self.positions[self.table.get(block).map_or(0, |entry| word_at(entry, 2)) as usize..]
    }
}

/// The bytes that this many varints take.
#[inline]
pub(crate) fn varints_len(bytes: &[u8], mut varints: u32) -> usize {
    let mut len = 0;
    while varints > 0 {
        varints -= u32::from(bytes[len] < 0x80);
        len += 1;
    }
    len
}
