//! A command that outlives the input that it came in.

use smallvec::SmallVec;
use store::{KeyHash, Placement};

use super::Spec;
use crate::args::{Args, HashedWords};

/// A command kept for later: queued in a transaction, or blocked.
pub struct SavedCommand {
    bytes: Vec<u8>,
    ends: SmallVec<[usize; 4]>,
    hashes: SmallVec<[Option<KeyHash>; 4]>,
    placement: Placement,
}

impl SavedCommand {
    pub fn new(command: &Spec, words: &[&[u8]], placement: Placement) -> Self {
        let ends = words.iter().scan(0, |end, word| {
            *end += word.len();
            Some(*end)
        });
        let mut hashes = SmallVec::from_elem(None, words.len());
        command.hash_keys(words, &mut hashes, placement);
        Self { bytes: words.concat(), ends: ends.collect(), hashes, placement }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + self.ends.len() * 2 * size_of::<usize>()
    }

    pub fn with<T>(&self, call: impl FnOnce(Args) -> T) -> T {
        let mut start = 0;
        let words =
            self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]);
        let words: SmallVec<[_; 16]> = words.collect();
        call(HashedWords::new(&words, &self.hashes, self.placement).args())
    }
}
