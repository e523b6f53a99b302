//! Encoding postings.

use bitpacking::{BitPacker, BitPacker4x};

use super::{BLOCK, Peaks, Shape};
use crate::bytes::put_varint;
use crate::part::Bits;

/// Collects one term's postings, and encodes them.
#[derive(Default)]
pub(crate) struct PostingsWriter {
    docs: Vec<u32>,
    shapes: Vec<u32>,
    /// The caller adds each document's after [`Self::add`].
    pub(crate) positions: Vec<u8>,
    /// Where the positions of each block start.
    block_positions: Vec<u32>,
    table: Vec<u8>,
    blocks: Vec<u8>,
    tail: Vec<u8>,
}

impl PostingsWriter {
    pub(crate) fn len(&self) -> usize {
        self.docs.len()
    }

    #[inline]
    pub(crate) fn add(&mut self, doc: u32, shape: u32) {
        debug_assert!(self.docs.last().is_none_or(|&last| last < doc));
        if self.docs.len().is_multiple_of(BLOCK) {
            self.block_positions.push(self.positions.len() as u32);
        }
        self.docs.push(doc);
        self.shapes.push(shape);
    }

    /// `lengths` has every document of the part. A term that one in `dense_from` has gets a bitmap.
    pub(crate) fn finish(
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
