//! A small set of integers: sorted, and all as wide as the widest needs.

use crate::memory::thin_bytes::ThinBytes;

/// Little-endian numbers of 2, 4 or 8 bytes.
#[derive(Clone, Default)]
pub(super) struct Integers(pub(super) ThinBytes);

fn width_of(number: i64) -> usize {
    match number {
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

#[inline(always)]
fn decode<const WIDTH: usize>(bytes: &[u8; WIDTH]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - WIDTH..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * WIDTH)
}

impl Integers {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.count()
    }

    #[inline]
    fn width(&self) -> usize {
        match self.0.bytes().len() {
            size if size == 2 * self.len() => 2,
            size if size == 4 * self.len() => 4,
            _ => 8,
        }
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> i64 {
        let bytes = self.0.bytes();
        match self.width() {
            2 => decode::<2>(&bytes.as_chunks().0[index]),
            4 => decode::<4>(&bytes.as_chunks().0[index]),
            _ => decode::<8>(&bytes.as_chunks().0[index]),
        }
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = i64> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The index of `number`, or else the index that it would get.
    #[inline]
    pub(super) fn search(&self, number: i64) -> Result<usize, usize> {
        let bytes = self.0.bytes();
        match self.width() {
            2 => bytes.as_chunks().0.binary_search_by_key(&number, decode::<2>),
            4 => bytes.as_chunks().0.binary_search_by_key(&number, decode::<4>),
            _ => bytes.as_chunks().0.binary_search_by_key(&number, decode::<8>),
        }
    }

    /// Adds a number at the index that [`Self::search`] gave.
    pub(super) fn insert(&mut self, index: usize, number: i64) {
        let width = self.width().max(width_of(number));
        if width > self.width() {
            self.widen(width);
        }
        let gap = self.0.splice(index * width..index * width, width, self.len() + 1);
        gap.copy_from_slice(&number.to_le_bytes()[..width]);
    }

    pub(super) fn remove(&mut self, index: usize) {
        let width = self.width();
        self.0.splice(index * width..(index + 1) * width, 0, self.len() - 1);
    }

    #[cold]
    fn widen(&mut self, width: usize) {
        let mut wide = ThinBytes::default();
        let slots = wide.splice(0..0, self.len() * width, self.len()).chunks_exact_mut(width);
        for (slot, number) in slots.zip(self.iter()) {
            slot.copy_from_slice(&number.to_le_bytes()[..width]);
        }
        self.0 = wide;
    }
}
