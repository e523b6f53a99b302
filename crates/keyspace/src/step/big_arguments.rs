//! Lets a large string keep the buffer that it was read into.

use store::{BigArgument, Blob};

use super::Step;
use super::changes::Observer;

/// Room in such a buffer for a request's words before the value, and again for its options after it.
pub const BIG_ARGUMENT_MARGIN: usize = 256;

#[derive(Default)]
pub(crate) struct BigArguments {
    /// The buffer of the request that is running.
    offered: Option<BigArgument>,
    /// The address of the last string to be stored that such a buffer would suit, or 0.
    stored_from: usize,
}

impl BigArguments {
    /// Notes a string that is to be stored, and gives its buffer if that is on offer.
    pub(super) fn adopt(&mut self, string: &[u8]) -> Option<Blob> {
        if BigArgument::suits(string.len() + 2 * BIG_ARGUMENT_MARGIN, string.len()) {
            self.stored_from = string.as_ptr().addr();
        }
        self.offered.as_ref()?.adopt(string)
    }
}

impl<O: Observer> Step<O> {
    /// Lets the commands that follow store a string in this buffer instead of in a copy.
    pub fn offer_big_argument(&mut self, buffer: Option<BigArgument>) {
        self.state.big_arguments.offered = buffer;
    }

    /// Whether a string that could have kept its buffer has just been stored from `input`.
    #[inline]
    pub fn has_stored_big_argument(&mut self, input: &[u8]) -> bool {
        let stored_from = std::mem::take(&mut self.state.big_arguments.stored_from);
        stored_from.wrapping_sub(input.as_ptr().addr()) < input.len()
    }
}
