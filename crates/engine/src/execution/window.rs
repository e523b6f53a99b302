//! Pipelined commands, taken some at a time. Their keys are hashed, and the stripes, buckets and
//! entries are prefetched in turn, so that the cache misses overlap.

use keyspace::Target;
use resp::Words;
use smallvec::SmallVec;
use store::{KeyHash, Placement};

use crate::command::flags::WRITE;
use crate::command::{Registered, Table};
use crate::observers::Step;

const WINDOW_COMMANDS: usize = 32;
/// What more keys than this touch does not stay in the first-level cache until they are run.
const WINDOW_WORDS: usize = 96;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) called: Option<Registered>,
    pub(crate) words_end: usize,
    pub(crate) input_end: usize,
}

#[derive(Default)]
pub(crate) struct Window<'a> {
    pub(crate) words: Words<'a>,
    pub(crate) hashes: SmallVec<[Option<KeyHash>; 256]>,
    pub(crate) calls: SmallVec<[Call; WINDOW_COMMANDS]>,
    collections: SmallVec<[Target<'a>; WINDOW_COMMANDS]>,
    writes: bool,
}

impl Window<'_> {
    /// Makes a call of the words added since the last one.
    #[inline(always)]
    pub(crate) fn finish_call(&mut self, commands: &Table, placement: Placement, input_end: usize) {
        let start = self.hashes.len();
        let words = &self.words[start..];
        words.iter().for_each(|_| self.hashes.push(None));
        let called = commands.called_by(words);
        if let Some(Registered { command, on_collection, .. }) = called
            && command.accepts(words.len())
        {
            command.hash_keys(words, &mut self.hashes[start..], placement);
            self.writes |= command.has(WRITE);
            if on_collection && let Some(&Some(hash)) = self.hashes.get(start + 1) {
                self.collections.push((hash, command.member_in(words)));
            }
        }
        self.calls.push(Call { called, words_end: self.words.len(), input_end });
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.calls.len() >= WINDOW_COMMANDS || self.words.len() >= WINDOW_WORDS
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, step: &Step) {
        step.prefetch(&self.hashes, self.writes);
        if self.collections.len() > 1 {
            step.prefetch_values(&self.collections);
        }
    }
}
