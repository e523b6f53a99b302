//! The list type: one packed block while small, then a deque of them.

mod block;
mod chain;
mod elements;
mod limit;
#[cfg(test)]
mod tests;

use std::ops::Range;

use block::Block;
use chain::Chain;
pub use elements::Elements;
pub use limit::ListLimit;

use crate::framed::framed_size;
use crate::memory::prefetch::prefetch;

/// The front is Redis's left, where index 0 is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    #[inline]
    fn opposite(self) -> Self {
        if self == Self::Front { Self::Back } else { Self::Front }
    }

    #[inline(always)]
    fn take<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        if self == Self::Front { items.next() } else { items.next_back() }
    }
}

/// A sequence of byte strings. Pushes and pops at either end take amortised constant time.
pub struct List(Form);

#[derive(Clone)]
enum Form {
    Small(Block),
    Large(Box<Chain>),
}

impl Default for List {
    fn default() -> Self {
        Self(Form::Small(Block::default()))
    }
}

impl List {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Small(block) => block.count(),
            Form::Large(chain) => chain.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A block that is shared counts in full for each list that has it.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Small(block) => block.heap_bytes(),
            Form::Large(chain) => chain.heap_bytes(),
        }
    }

    pub fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Small(_) => "listpack",
            Form::Large(_) => "quicklist",
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        match &self.0 {
            Form::Small(block) => block.prefetch(),
            Form::Large(chain) => prefetch::<Chain>(&raw const **chain),
        }
    }

    /// An independent copy. The two share each block until one of them writes to it.
    pub fn share(&mut self) -> Self {
        Self(self.0.clone())
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        match &self.0 {
            Form::Small(block) => usize::from(block.count() > 0),
            Form::Large(chain) => chain.blocks().len(),
        }
    }

    #[inline]
    pub fn peek(&self, end: End) -> Option<&[u8]> {
        self.iter(end).next()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        self.iter_from(index).next()
    }

    #[inline]
    pub fn push(&mut self, end: End, element: &[u8], limit: ListLimit) {
        match &mut self.0 {
            Form::Small(block)
                if limit.admits(block.count() + 1, block.size() + framed_size(element.len())) =>
            {
                block.push(end, element);
            }
            _ => self.enlarge().push(end, element, limit),
        }
    }

    /// Shows the element at `end` to `read`, then removes it.
    #[inline]
    pub fn pop<R>(
        &mut self,
        end: End,
        limit: ListLimit,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Option<R> {
        let result = read(self.peek(end)?);
        self.discard(end, 1, limit);
        Some(result)
    }

    /// Removes `count` elements at `end`, or all if there are fewer.
    #[inline]
    pub fn discard(&mut self, end: End, count: usize, limit: ListLimit) {
        match &mut self.0 {
            Form::Small(block) => block.discard(end, count.min(block.count())),
            Form::Large(chain) => chain.discard(end, count),
        }
        self.settle(limit);
    }

    /// Keeps only the elements whose indices are in `range`, which may overshoot or be empty.
    pub fn trim(&mut self, range: Range<usize>, limit: ListLimit) {
        self.discard(End::Back, self.len().saturating_sub(range.end), limit);
        self.discard(End::Front, range.start, limit);
    }

    /// Replaces the element at `index`, and says whether there was one.
    pub fn set(&mut self, index: usize, element: &[u8], limit: ListLimit) -> bool {
        let exists = index < self.len();
        if exists {
            self.splice(index, true, element, limit);
            self.settle(limit);
        }
        exists
    }

    /// Adds an element so that it has `index`, or at the back if there are too few for that. To
    /// insert after an element, give its index plus one.
    pub fn insert(&mut self, index: usize, element: &[u8], limit: ListLimit) {
        if index >= self.len() {
            self.push(End::Back, element, limit);
        } else if index == 0 {
            self.push(End::Front, element, limit);
        } else {
            self.splice(index, false, element, limit);
        }
    }

    /// Removes up to `most` elements equal to `unwanted`, those nearest to `end` first, and
    /// returns how many.
    pub fn remove_matches(
        &mut self,
        end: End,
        unwanted: &[u8],
        most: usize,
        limit: ListLimit,
    ) -> usize {
        let removed = match &mut self.0 {
            Form::Small(block) => block.remove_matches(end, unwanted, most),
            Form::Large(chain) => chain.remove_matches(end, unwanted, most, limit),
        };
        self.settle(limit);
        removed
    }

    /// Puts `element` before the one at `index`, or with `replace` in its place.
    fn splice(&mut self, index: usize, replace: bool, element: &[u8], limit: ListLimit) {
        let (position, block, inner) = self.locate(index).expect("the index is in range");
        let start = block.offset_of(inner);
        let old = start..if replace { block.offset_of(inner + 1) } else { start };
        let size = block.size() - old.len() + framed_size(element.len());
        if !limit.admits(block.count() + usize::from(!replace), size) {
            return self.enlarge().cut_in(index, replace, element, limit);
        }
        let shrinks = size < block.size();
        match &mut self.0 {
            Form::Small(block) => block.splice(old, element),
            Form::Large(chain) => {
                chain.edit(position, |block| block.splice(old, element));
                if shrinks {
                    chain.edit(position, Block::shrink_if_sparse);
                    chain.merge_around(position..position + 1, limit);
                }
            }
        }
    }

    #[inline(always)]
    fn block(&self, position: usize) -> Option<&Block> {
        match &self.0 {
            Form::Small(block) => (position == 0).then_some(block),
            Form::Large(chain) => chain.blocks().get(position),
        }
    }

    /// The position of the block that holds `index`, that block, and the index within it.
    #[inline]
    fn locate(&self, index: usize) -> Option<(usize, &Block, usize)> {
        let (position, index) = match &self.0 {
            _ if index >= self.len() => return None,
            Form::Small(_) => (0, index),
            Form::Large(chain) => chain.locate(index),
        };
        Some((position, self.block(position)?, index))
    }

    #[inline]
    fn enlarge(&mut self) -> &mut Chain {
        if let Form::Small(block) = &mut self.0 {
            self.0 = Form::Large(Box::new(Chain::starting_with(std::mem::take(block))));
        }
        let Form::Large(chain) = &mut self.0 else { unreachable!("the list was just enlarged") };
        chain
    }

    /// Gives memory back after the list has shrunk.
    #[inline]
    fn settle(&mut self, limit: ListLimit) {
        match &mut self.0 {
            Form::Small(block) => block.shrink_if_sparse(),
            Form::Large(chain) if chain.blocks().len() > 1 => {}
            Form::Large(chain) => match chain.blocks().front() {
                None => *self = Self::default(),
                Some(only) if limit.admits_twice(only.count(), only.size()) => {
                    let mut block = chain.edit(0, std::mem::take);
                    block.shrink_if_sparse();
                    self.0 = Form::Small(block);
                }
                Some(_) => {}
            },
        }
    }
}
