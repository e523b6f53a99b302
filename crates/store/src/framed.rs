//! Byte strings with their length on both sides, so that a run of them reads from either end.
//!
//! A length below 255 is one byte. Any other is the byte 255 on the outside, and four bytes between
//! it and the string.

const LONG: u8 = u8::MAX;
const LONG_WIDTH: usize = 5;

/// The bytes that a string of `len` takes with its frame.
#[inline(always)]
pub(crate) fn framed_size(len: usize) -> usize {
    len + if len < usize::from(LONG) { 2 } else { 2 * LONG_WIDTH }
}

/// Frames a string of `len` in `target`, which has its `framed_size`, and returns the room for it.
#[inline(always)]
pub(crate) fn write_frame(target: &mut [u8], len: usize) -> &mut [u8] {
    if len < usize::from(LONG) {
        (target[0], target[len + 1]) = (len as u8, len as u8);
        return &mut target[1..][..len];
    }
    let [a, b, c, d] = u32::try_from(len).expect("a string is under 4 GB").to_le_bytes();
    target[..LONG_WIDTH].copy_from_slice(&[LONG, a, b, c, d]);
    target[LONG_WIDTH + len..].copy_from_slice(&[a, b, c, d, LONG]);
    &mut target[LONG_WIDTH..][..len]
}

/// The strings in a run of whole frames. It holds the part that has not been read.
#[derive(Clone, Default)]
pub(crate) struct Frames<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (width, len) = match *self.0 {
            [] => return None,
            [LONG, a, b, c, d, ..] => (LONG_WIDTH, u32::from_le_bytes([a, b, c, d]) as usize),
            [len, ..] => (1, usize::from(len)),
        };
        let frame;
        (frame, self.0) = self.0.split_at(len + 2 * width);
        Some(&frame[width..width + len])
    }
}

impl<'a> DoubleEndedIterator for Frames<'a> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<&'a [u8]> {
        let (width, len) = match *self.0 {
            [] => return None,
            [.., a, b, c, d, LONG] => (LONG_WIDTH, u32::from_le_bytes([a, b, c, d]) as usize),
            [.., len] => (1, usize::from(len)),
        };
        let frame;
        (self.0, frame) = self.0.split_at(self.0.len() - len - 2 * width);
        Some(&frame[width..width + len])
    }
}
