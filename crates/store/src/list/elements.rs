//! Walking a list in either direction.

use super::{End, List};
use crate::framed::Frames;

/// The elements of a [`List`] from some place to one of its ends.
#[derive(Clone)]
pub struct Elements<'a> {
    list: &'a List,
    /// The end that the walk leads away from.
    origin: End,
    position: usize,
    frames: Frames<'a>,
}

impl List {
    /// Every element, starting at `end`.
    #[inline]
    pub fn iter(&self, end: End) -> Elements<'_> {
        let position = if end == End::Front { 0 } else { self.block_count().saturating_sub(1) };
        let frames = Frames(self.block(position).map_or(&[], |block| block.bytes()));
        Elements { list: self, origin: end, position, frames }
    }

    /// The element at `index` and those after it. There are none if `index` is out of range.
    #[inline]
    pub fn iter_from(&self, index: usize) -> Elements<'_> {
        let (position, frames) = match self.locate(index) {
            Some((position, block, index)) => {
                (position, Frames(&block.bytes()[block.offset_of(index)..]))
            }
            None => (self.block_count(), Frames::default()),
        };
        Elements { list: self, origin: End::Front, position, frames }
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        if self.frames.0.is_empty() {
            let next = match self.origin {
                End::Front => self.position + 1,
                End::Back => self.position.checked_sub(1)?,
            };
            self.frames = Frames(self.list.block(next)?.bytes());
            self.position = next;
        }
        self.origin.take(&mut self.frames)
    }
}
