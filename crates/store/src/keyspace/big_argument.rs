//! A buffer that holds little but one large string, and so can become that string without a copy.

use std::ops::Range;
use std::sync::Arc;

use super::blob::Blob;
use crate::memory::footprint::allocated;

/// The most that a string's buffer may exceed a copy of it by: one page.
const MOST_WASTE: usize = 4096;

/// A string, between bytes that are not part of it.
#[derive(Clone)]
pub(super) struct Buffer {
    pub(super) whole: Vec<u8>,
    before: u32,
    after: u32,
}

impl Buffer {
    pub(super) fn of(string: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { whole: string, before: 0, after: 0 })
    }

    #[inline]
    fn range(&self) -> Range<usize> {
        self.before as usize..self.whole.len() - self.after as usize
    }

    #[inline]
    pub(super) fn string(&self) -> &[u8] {
        &self.whole[self.range()]
    }

    pub(super) fn string_mut(&mut self) -> &mut [u8] {
        let range = self.range();
        &mut self.whole[range]
    }

    /// Drops all but the string, which can then change its length.
    #[inline]
    pub(super) fn trim(&mut self) -> &mut Vec<u8> {
        if (self.before, self.after) != (0, 0) {
            let Range { start, end } = self.range();
            self.whole.truncate(end);
            self.whole.drain(..start);
            (self.before, self.after) = (0, 0);
        }
        &mut self.whole
    }
}

#[derive(Clone)]
pub struct BigArgument(Arc<Buffer>);

impl BigArgument {
    /// A shorter string is copied in less time than a read of its own takes.
    pub const LEAST: usize = 32 * 1024;

    /// Whether a buffer of this capacity may stand for a string of this length.
    pub fn suits(capacity: usize, len: usize) -> bool {
        len >= Self::LEAST && allocated(capacity) <= allocated(len) + MOST_WASTE
    }

    /// Takes a buffer with the place of the string in it, or gives it back if it does not suit.
    pub fn new(whole: Vec<u8>, string: Range<usize>) -> Result<Self, Vec<u8>> {
        if string.end > whole.len() || !Self::suits(whole.capacity(), string.len()) {
            return Err(whole);
        }
        let (before, after) = (string.start as u32, (whole.len() - string.end) as u32);
        Ok(Self(Arc::new(Buffer { whole, before, after })))
    }

    pub fn whole(&self) -> &[u8] {
        &self.0.whole
    }

    /// The buffer as a value, if these are the very bytes of its string.
    pub fn adopt(&self, string: &[u8]) -> Option<Blob> {
        std::ptr::eq(self.0.string(), string).then(|| Blob::counted(Arc::clone(&self.0)))
    }

    /// The buffer, unless a value has adopted it.
    pub fn reclaim(self) -> Result<Vec<u8>, Self> {
        Arc::try_unwrap(self.0).map(|buffer| buffer.whole).map_err(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 100_000;

    fn request(capacity: usize) -> Vec<u8> {
        let mut whole = Vec::with_capacity(capacity);
        whole.extend((0..LEN + 30).map(|at| (at % 251) as u8));
        whole
    }

    #[test]
    fn a_buffer_is_taken_only_if_it_is_whole_and_no_larger_than_a_copy() {
        assert!(BigArgument::new(request(allocated(LEN)), 20..LEN + 20).is_ok());
        assert!(BigArgument::new(request(allocated(LEN) + 1), 20..LEN + 20).is_err());
        assert!(BigArgument::new(request(allocated(LEN)), 40..LEN + 40).is_err());
    }

    #[test]
    fn an_adopted_string_acts_as_a_copy_does() {
        let argument = BigArgument::new(request(allocated(LEN)), 20..LEN + 20).unwrap();
        let mut model = argument.whole()[20..LEN + 20].to_vec();
        assert!(argument.adopt(&model).is_none());
        let mut blob = argument.adopt(&argument.whole()[20..LEN + 20]).unwrap();
        assert!(argument.reclaim().is_err());
        assert_eq!(blob.heap_bytes(), Blob::new(&model).heap_bytes());
        assert_eq!(blob.lend().unwrap(), model);
        model.reverse();
        assert!(blob.overwrite(&model));
        let (before, earlier) = (model.clone(), blob.share());
        model.resize(LEN + 5, 0);
        assert_eq!(blob.resize(LEN + 5), model);
        assert_eq!(earlier.bytes(), before);
    }
}
