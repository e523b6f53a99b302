//! The documents that have one term, and how each has it.
//!
//! ```text
//! count | size of the table's blocks | size of the tail | size of the bitmap | bitmap
//!       | table | blocks | tail | positions
//! ```
//!
//! A block is 128 documents, as bit-packed gaps and then bit-packed [`Shape`] numbers. Its entry in
//! the table lets a query skip it, and bounds the score of any document in it. The tail has the last
//! documents as varints. A term that many documents have also gets a bitmap. With fewer documents
//! than a block, the table, the bitmap and their sizes are left out.

use bitpacking::{BitPacker, BitPacker4x};

use super::bits::Bits;
use crate::bytes::{put_varint, take_varint};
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

/// Collects one term's postings, and encodes them.
#[derive(Default)]
pub(super) struct PostingsWriter {
    docs: Vec<u32>,
    shapes: Vec<u32>,
    /// The caller adds each document's after [`Self::add`].
    pub(super) positions: Vec<u8>,
    /// Where the positions of each block start.
    block_positions: Vec<u32>,
    table: Vec<u8>,
    blocks: Vec<u8>,
    tail: Vec<u8>,
}

impl PostingsWriter {
    pub(super) fn len(&self) -> usize {
        self.docs.len()
    }

    #[inline]
    pub(super) fn add(&mut self, doc: u32, shape: u32) {
        debug_assert!(self.docs.last().is_none_or(|&last| last < doc));
        if self.docs.len().is_multiple_of(BLOCK) {
            self.block_positions.push(self.positions.len() as u32);
        }
        self.docs.push(doc);
        self.shapes.push(shape);
    }

    /// `lengths` has every document of the part. A term that one in `dense_from` has gets a bitmap.
    pub(super) fn finish(
        &mut self,
        out: &mut Vec<u8>,
        shapes: &[Shape],
        lengths: &[u32],
        dense_from: usize,
    ) {
        let count = self.docs.len();
        let whole = count - count % BLOCK;
        let mut last = if whole == 0 { 0 } else { self.docs[whole - 1] };
        for (&doc, &shape) in self.docs[whole..].iter().zip(&self.shapes[whole..]) {
            put_varint(&mut self.tail, doc - last);
            put_varint(&mut self.tail, shape);
            last = doc;
        }
        put_varint(out, count as u32);
        put_varint(out, self.tail.len() as u32);
        if count >= BLOCK {
            self.pack_blocks(shapes, lengths);
            let mut bitmap = Bits::default();
            if count * dense_from >= lengths.len() {
                bitmap = Bits::empty(lengths.len() as u32);
                self.docs.iter().for_each(|&doc| bitmap.insert(doc));
            }
            put_varint(out, self.blocks.len() as u32);
            put_varint(out, bitmap.0.len() as u32);
            out.extend(bitmap.words().flat_map(u64::to_le_bytes));
            out.append(&mut self.table);
            out.append(&mut self.blocks);
        }
        out.append(&mut self.tail);
        out.append(&mut self.positions);
        self.docs.clear();
        self.shapes.clear();
        self.block_positions.clear();
    }

    fn pack_blocks(&mut self, shapes: &[Shape], lengths: &[u32]) {
        let (packer, mut last, mut packed) = (BitPacker4x::new(), None, [0; 4 * BLOCK]);
        let chunks = self.docs.chunks(BLOCK).zip(self.shapes.chunks(BLOCK));
        for ((docs, numbers), positions) in chunks.zip(&self.block_positions) {
            let mut peaks = Peaks::NONE;
            for (&doc, &number) in docs.iter().zip(numbers) {
                peaks.add(shapes[number as usize].frequency, lengths[doc as usize]);
            }
            let (start, mut widths) = (self.blocks.len() as u32, [0, 0]);
            if docs.len() == BLOCK {
                widths = [packer.num_bits_strictly_sorted(last, docs), packer.num_bits(numbers)];
                let len = packer.compress_strictly_sorted(last, docs, &mut packed, widths[0]);
                self.blocks.extend_from_slice(&packed[..len]);
                let len = packer.compress(numbers, &mut packed, widths[1]);
                self.blocks.extend_from_slice(&packed[..len]);
            }
            last = docs.last().copied();
            let words = [docs[docs.len() - 1], start, *positions];
            self.table.extend(words.into_iter().flat_map(u32::to_le_bytes));
            let halves = peaks.shortest.into_iter().chain([peaks.frequency]);
            self.table.extend(halves.flat_map(u16::to_le_bytes));
            self.table.extend(widths);
        }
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

/// An occurrence's position in its document, and the number of its field.
pub(crate) type Place = (u32, u8);

/// Goes through postings, and only forward.
pub(crate) struct Cursor<'a> {
    pub(crate) postings: Postings<'a>,
    shapes: &'a [Shape],
    /// The block that is decoded, if `len` is not 0.
    block: usize,
    len: usize,
    index: usize,
    docs: [u32; BLOCK],
    numbers: [u32; BLOCK],
    /// The positions from the document at this index on.
    positions: (usize, &'a [u8]),
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(postings: Postings<'a>, shapes: &'a [Shape]) -> Self {
        let (docs, numbers) = ([0; BLOCK], [0; BLOCK]);
        Self { postings, shapes, block: 0, len: 0, index: 0, docs, numbers, positions: (0, &[]) }
    }

    /// Moves to the first document that is not below `doc`, and gives it, or [`END`].
    #[inline(always)]
    pub(crate) fn seek(&mut self, doc: u32) -> u32 {
        if (self.len == 0 || self.docs[self.len - 1] < doc) && !self.load(doc) {
            return END;
        }
        while self.index + 8 < self.len && self.docs[self.index + 8] < doc {
            self.index += 8;
        }
        while self.docs[self.index] < doc {
            self.index += 1;
        }
        self.docs[self.index]
    }

    /// Passes over the documents from `doc` through `last` that are not wanted, as far as one block
    /// goes. Gives the first that may be, or else the one after `last`.
    #[inline]
    pub(crate) fn skip_unwanted(
        &mut self,
        (doc, last): (u32, u32),
        is_wanted: impl Fn(u32, &Shape) -> bool,
    ) -> u32 {
        let after = last.saturating_add(1);
        if self.seek(doc) >= after {
            return after;
        }
        let mut rest = self.docs[self.index..self.len].iter().zip(&self.numbers[self.index..]);
        let found =
            rest.position(|(&doc, &it)| doc > last || is_wanted(doc, &self.shapes[it as usize]));
        self.index = found.map_or(self.len - 1, |found| self.index + found);
        after.min(self.docs[self.index] + u32::from(found.is_none()))
    }

    /// Decodes the block that has `doc` or a later one, and says whether there is one.
    #[inline(never)]
    fn load(&mut self, doc: u32) -> bool {
        self.block = self.postings.block_for(doc, self.block + usize::from(self.len > 0));
        self.len = 0;
        if self.block >= self.postings.block_count() {
            return false;
        }
        self.len = self.postings.decode(self.block, &mut self.docs, Some(&mut self.numbers));
        self.index = 0;
        self.positions = (0, self.postings.positions_from(self.block));
        self.docs[self.len - 1] >= doc
    }

    /// Of the document that it is at.
    #[inline(always)]
    pub(crate) fn shape(&self) -> &'a Shape {
        &self.shapes[self.numbers[self.index] as usize]
    }

    /// Adds where the document that it is at has the term, within some fields.
    pub(crate) fn places(&mut self, fields: FieldMask, out: &mut Vec<Place>) {
        let (from, bytes) = self.positions;
        let passed = self.numbers[from..self.index].iter();
        let passed = passed.map(|&number| self.shapes[number as usize].varints).sum();
        let mut bytes = &bytes[varints_len(bytes, passed)..];
        self.positions = (self.index, bytes);
        let shape = self.shape();
        let only = shape.fields.is_power_of_two().then(|| shape.fields.trailing_zeros());
        let mut position = 0;
        for _ in 0..shape.varints / if only.is_some() { 1 } else { 2 } {
            position += take_varint(&mut bytes);
            let field = only.unwrap_or_else(|| take_varint(&mut bytes));
            if fields >> field & 1 != 0 {
                out.push((position, field as u8));
            }
        }
    }
}

#[test]
fn a_cursor_finds_what_was_written() {
    let mut rng = fastrand::Rng::with_seed(7);
    let shapes: Vec<_> = (1..6).map(|n| Shape { frequency: n, fields: 4, varints: n }).collect();
    let lengths: Vec<u32> = (0..5000).map(|_| rng.u32(1..100_000)).collect();
    for count in [1, 2, 127, 128, 129, 256, 1000, 5000] {
        let mut docs = rng.choose_multiple(0..5000_u32, count);
        docs.sort_unstable();
        let (mut writer, mut bytes) = (PostingsWriter::default(), Vec::new());
        for &doc in &docs {
            writer.add(doc, doc % 5);
            (0..=doc % 5).for_each(|_| put_varint(&mut writer.positions, doc + 1));
        }
        writer.finish(&mut bytes, &shapes, &lengths, 8);
        let postings = Postings::read(&bytes);
        assert_eq!(postings.has_bitmap(), count >= 625);
        let (mut cursor, mut wanted) = (Cursor::new(postings, &shapes), 0);
        while wanted < 6000 {
            let found = cursor.seek(wanted);
            assert_eq!(found, docs.iter().copied().find(|&doc| doc >= wanted).unwrap_or(END));
            if found != END {
                let mut places = Vec::new();
                cursor.places(FieldMask::MAX, &mut places);
                assert!(places.into_iter().eq((1..=found % 5 + 1).map(|n| (n * (found + 1), 2))));
                let value = |frequency, length| f64::from(frequency) / f64::from(length);
                let own = value(cursor.shape().frequency, lengths[found as usize]);
                let summary = postings.summary(postings.block_for(found, 0));
                assert!(summary.is_none_or(|(_, peaks)| peaks.most(value) >= own));
            }
            wanted += rng.u32(..if count > 500 { 400 } else { 40 });
        }
    }
}
