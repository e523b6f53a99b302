//! Keeping a request within its limit on memory.

use crate::error::{Error, Result};
use crate::limits;

/// Counts the memory that a request holds.
#[derive(Default)]
pub(crate) struct Held(pub(crate) usize);

impl Held {
    #[inline]
    pub(crate) fn add(&mut self, bytes: usize) -> Result {
        self.0 += bytes;
        if self.0 > limits::HELD_BYTES {
            return Err(Error::limit("The results would take more than 1 GB"));
        }
        Ok(())
    }

    /// As [`Self::add`], for a new one among `items`, from which some that were counted may have gone.
    #[inline]
    pub(crate) fn add_among<T>(
        &mut self,
        bytes: usize,
        items: &[T],
        size: impl Fn(&T) -> usize,
    ) -> Result {
        if self.add(bytes).is_err() {
            self.0 = 0;
            // Counting double leaves room, so that this is not done again for every item.
            self.add(2 * items.iter().map(size).sum::<usize>())?;
            self.0 /= 2;
        }
        Ok(())
    }
}
