//! What one command may spend, on all its documents together.

use std::collections::BTreeMap;

use regex::bytes::Regex;

use crate::{Error, MAX_BYTES, MAX_DEPTH, Result, Value};

const MAX_WORK: usize = 100_000_000;

pub struct Budget {
    /// The work that is left. A unit is about a visit to one value.
    work: usize,
    /// The size of the largest document that may be made.
    pub(crate) document_bytes: usize,
    /// Patterns that have been compiled, or have failed to, and so need not be paid for again.
    pub(crate) patterns: BTreeMap<Vec<u8>, Option<Regex>>,
    pub(crate) is_of_release_0_1: bool,
}

/// A client's.
impl Default for Budget {
    fn default() -> Self {
        Self {
            work: MAX_WORK,
            document_bytes: MAX_BYTES,
            patterns: BTreeMap::new(),
            is_of_release_0_1: false,
        }
    }
}

impl Budget {
    /// For what has been accepted before: a file, a primary's stream, or a rehearsed change.
    pub fn unlimited() -> Self {
        Self { work: usize::MAX, document_bytes: usize::MAX, ..Self::default() }
    }

    /// For a command in an AOF of Russet 0.1.0. An index before an array's start matched nothing
    /// then, and a comparison was false unless each side had exactly one value.
    pub fn of_release_0_1() -> Self {
        Self { is_of_release_0_1: true, ..Self::unlimited() }
    }

    pub(crate) fn spend(&mut self, work: usize) -> Result<()> {
        self.work = self.work.checked_sub(work).ok_or(Error::TooMuchWork)?;
        Ok(())
    }

    /// Pays for looking at all of a value.
    pub fn read(&mut self, value: &Value) -> Result<()> {
        self.spend(value.total_bytes() / size_of::<Value>())
    }

    /// Checks that a document can take `bytes` more, and containers nested `depth` deep.
    pub fn check_growth(&self, root: &Value, bytes: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            Err(Error::TooDeep)
        } else if root.heap_bytes().saturating_add(bytes) > self.document_bytes {
            Err(Error::TooLarge)
        } else {
            Ok(())
        }
    }
}
