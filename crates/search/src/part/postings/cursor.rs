//! Going through postings one document at a time.

use super::{BLOCK, END, Postings, Shape, varints_len};
use crate::bytes::take_varint;
use crate::schema::FieldMask;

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
    use super::PostingsWriter;
    use crate::bytes::put_varint;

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
