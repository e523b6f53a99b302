//! Lets a large string keep the buffer that it was read into.

use store::{Blob, Fitted};

#[derive(Default)]
pub(crate) struct Intake {
    /// The buffer of the request that is running.
    pub(crate) offered: Option<Fitted>,
    /// The address of the last string to be stored that a fitted buffer would suit, or 0.
    stored_from: usize,
}

impl Intake {
    /// Room for a request's words before a value, and for its options after it.
    pub(crate) const MARGIN: usize = 256;

    /// Notes a string that is to be stored, and gives its buffer if that is on offer.
    pub(crate) fn adopt(&mut self, string: &[u8]) -> Option<Blob> {
        if Fitted::suits(string.len() + 2 * Self::MARGIN, string.len()) {
            self.stored_from = string.as_ptr().addr();
        }
        self.offered.as_ref()?.adopt(string)
    }

    #[inline]
    pub(crate) fn has_stored_from(&mut self, input: &[u8]) -> bool {
        std::mem::take(&mut self.stored_from).wrapping_sub(input.as_ptr().addr()) < input.len()
    }
}
