//! A sequence of byte strings in one allocation: the small form of every collection.
//!
//! Each string follows its length, written seven bits to a byte. A string is addressed by its
//! *offset*, the position of that length in the buffer, which holds until a write before it.

use std::ops::Range;

use crate::memory::thin_bytes::ThinBytes;

/// One word. An empty buffer allocates nothing, and any other takes the smallest size class that
/// holds its strings and 8 bytes more. The strings must stay under 4 GB in all.
#[derive(Clone, Default)]
pub struct Packed(pub(crate) ThinBytes);

impl Packed {
    /// The bytes that a string of `len` takes in a buffer.
    #[inline]
    pub const fn size_of_string(len: usize) -> usize {
        varint_size(len) + len
    }

    /// How many strings there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.count()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The offset after the last string, which is also the bytes in use.
    #[inline]
    pub fn end(&self) -> usize {
        self.0.bytes().len()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    /// Starts loading the first three cache lines, without reading any.
    #[inline]
    pub fn prefetch(&self) {
        self.0.prefetch();
    }

    #[inline]
    pub fn iter(&self) -> Strings<'_> {
        self.iter_from(0)
    }

    #[inline]
    pub fn iter_from(&self, offset: usize) -> Strings<'_> {
        let bytes = self.0.bytes();
        Strings { rest: &bytes[offset..], end: bytes.len() }
    }

    /// The offset `count` strings after `offset`, or the end if there are fewer.
    #[inline]
    pub fn skip(&self, offset: usize, count: usize) -> usize {
        let mut strings = self.iter_from(offset);
        strings.by_ref().take(count).for_each(drop);
        strings.offset()
    }

    /// The offset of the first string equal to `wanted`, looking only at the first of every
    /// `stride` strings.
    #[inline]
    pub fn find(&self, wanted: &[u8], stride: usize) -> Option<usize> {
        let mut strings = self.iter();
        loop {
            let offset = strings.offset();
            if same_bytes(strings.next()?, wanted) {
                return Some(offset);
            }
            for _ in 1..stride {
                strings.next();
            }
        }
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        self.insert(self.end(), string);
    }

    #[inline]
    pub fn insert(&mut self, offset: usize, string: &[u8]) {
        self.splice(offset, 0, &[string]);
    }

    #[inline]
    pub fn replace(&mut self, offset: usize, string: &[u8]) {
        self.splice(offset, 1, &[string]);
    }

    /// Removes `count` strings from `offset` on, or as many as there are.
    #[inline]
    pub fn remove(&mut self, offset: usize, count: usize) {
        self.splice(offset, count, &[]);
    }

    /// Puts `strings` in the place of up to `count` strings from `offset` on.
    #[inline]
    pub fn splice(&mut self, offset: usize, count: usize, strings: &[&[u8]]) {
        let mut old = self.iter_from(offset);
        let removed = old.by_ref().take(count).count();
        self.write(offset..old.offset(), self.len() - removed + strings.len(), strings);
    }

    fn write(&mut self, range: Range<usize>, count: usize, strings: &[&[u8]]) {
        let size = strings.iter().map(|string| Self::size_of_string(string.len())).sum();
        let gap = if size == range.len() && count == self.len() {
            &mut self.0.bytes_mut()[range]
        } else {
            self.0.splice(range, size, count)
        };
        let mut at = 0;
        for string in strings {
            let mut len = string.len();
            while len >= 0x80 {
                gap[at] = len as u8 | 0x80;
                (at, len) = (at + 1, len >> 7);
            }
            gap[at] = len as u8;
            gap[at + 1..][..string.len()].copy_from_slice(string);
            at += 1 + string.len();
        }
    }
}

/// The bytes that `number` takes at seven bits to a byte.
#[inline]
pub(crate) const fn varint_size(number: usize) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

/// Names tend to share their start, so the last byte spares most calls to `memcmp`.
#[inline(always)]
pub(crate) fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && left.last() == right.last() && left == right
}

/// The strings of a [`Packed`], first to last.
#[derive(Clone, Default)]
pub struct Strings<'a> {
    rest: &'a [u8],
    end: usize,
}

impl Strings<'_> {
    /// The offset of the string that comes next.
    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }
}

impl<'a> Iterator for Strings<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (len, rest) = match self.rest.split_first()? {
            (&len @ ..0x80, rest) => (usize::from(len), rest),
            _ => read_long_length(self.rest),
        };
        let string;
        (string, self.rest) = rest.split_at(len);
        Some(string)
    }
}

#[inline]
fn read_long_length(bytes: &[u8]) -> (usize, &[u8]) {
    let (digits, rest) = bytes.split_at(bytes.iter().take_while(|&&byte| byte >= 0x80).count() + 1);
    (digits.iter().rfold(0, |len, digit| len << 7 | usize::from(digit & 0x7f)), rest)
}

#[cfg(test)]
mod tests {
    use super::Packed;
    use crate::allocated;

    #[test]
    fn is_one_word_and_wastes_nothing() {
        assert_eq!(size_of::<Packed>(), 8);
        let mut packed = Packed::default();
        (0..10).for_each(|_| packed.splice(0, 0, &[b"field0", b"value-0"]));
        assert_eq!(packed.heap_bytes(), 160);
        packed.remove(0, usize::MAX);
        assert_eq!(packed.heap_bytes(), 0);
    }

    #[test]
    fn behaves_like_a_vector_of_strings() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut packed, mut model) = (Packed::default(), Vec::<Vec<u8>>::new());
        for _ in 0..if cfg!(miri) { 60 } else { 3000 } {
            let lengths = [0, 1, 1, 5, 5, 20, 127, 128, 300, 16_383, 16_384];
            let new: Vec<_> = (0..rng.usize(..3))
                .map(|_| vec![rng.u8(126..130); rng.choice(lengths).unwrap()])
                .collect();
            let (index, count) = (rng.usize(..=model.len()), rng.usize(..4));
            let offset = packed.skip(0, index);
            packed.splice(offset, count, &new.iter().map(Vec::as_slice).collect::<Vec<_>>());
            model.splice(index..model.len().min(index + count), new);

            assert!(packed.iter().eq(&model) && packed.len() == model.len());
            let size: usize = model.iter().map(|s| Packed::size_of_string(s.len())).sum();
            assert_eq!(packed.heap_bytes(), if size == 0 { 0 } else { allocated(size + 8) });
            let (wanted, stride) = ([rng.u8(126..130)], rng.usize(1..3));
            let found = model.iter().step_by(stride).position(|string| *string == wanted);
            assert_eq!(packed.find(&wanted, stride), found.map(|n| packed.skip(0, n * stride)));
        }
    }
}
