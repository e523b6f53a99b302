//! A command's words, and reading values and options from them.

use std::ops::{Deref, Range, RangeInclusive};

use keyspace::{Error, Result};
use store::{Key, KeyHash, Placement, parse_integer};

/// What [`Args`] refers to.
pub struct HashedWords<'a> {
    words: &'a [&'a [u8]],
    /// Beside each word that is a declared key, its hash.
    hashes: &'a [Option<KeyHash>],
    placement: Placement,
}

impl<'a> HashedWords<'a> {
    #[inline(always)]
    pub fn new(words: &'a [&'a [u8]], hashes: &'a [Option<KeyHash>], placement: Placement) -> Self {
        Self { words, hashes, placement }
    }

    #[inline(always)]
    pub fn args(&self) -> Args<'_> {
        Args(self)
    }
}

/// The words of a command, with its name at index 0. It is a slice of them.
///
/// It fits a register. Copying a larger one just after it is built stalls the processor.
#[derive(Clone, Copy)]
pub struct Args<'a>(&'a HashedWords<'a>);

impl<'a> Deref for Args<'a> {
    type Target = [&'a [u8]];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.0.words
    }
}

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn key(self, index: usize) -> Key<'a> {
        let name = self.0.words[index];
        match self.0.hashes.get(index) {
            Some(&Some(hash)) => Key { name, hash },
            _ => self.0.placement.key(name),
        }
    }

    pub fn keys(self, range: Range<usize>) -> impl ExactSizeIterator<Item = Key<'a>> + Clone {
        range.map(move |index| self.key(index))
    }

    /// The keys that the command's declaration finds.
    #[inline(always)]
    pub fn declared_keys(self) -> impl Iterator<Item = Key<'a>> {
        let pairs = self.0.words.iter().zip(self.0.hashes);
        pairs.filter_map(|(&name, &hash)| Some(Key { name, hash: hash? }))
    }

    #[inline]
    pub fn integer(self, index: usize) -> Result<i64> {
        integer(self.0.words[index])
    }

    /// The words from `index` on, to be read as options.
    #[inline]
    pub fn options(self, index: usize) -> Options<'a> {
        Options { words: self.0.words, next: index }
    }
}

#[inline]
pub fn integer(word: &[u8]) -> Result<i64> {
    parse_integer(word).ok_or(Error::NotInteger)
}

pub fn integer_within(word: &[u8], range: RangeInclusive<i64>) -> Result<i64> {
    let error = || Error::OutOfRange(*range.start(), *range.end());
    Some(integer(word)?).filter(|value| range.contains(value)).ok_or_else(error)
}

/// An integer of at least `least`, with one message for every fault.
pub fn at_least(word: &[u8], least: usize, message: &'static str) -> Result<usize> {
    let value = parse_integer(word).and_then(|value| usize::try_from(value).ok());
    value.filter(|&value| value >= least).ok_or(Error::message(message))
}

/// A word in upper case, to match on. One too long to be a keyword is empty.
pub struct Keyword {
    bytes: [u8; Self::LONGEST],
    len: usize,
}

impl Keyword {
    const LONGEST: usize = 32;

    #[inline]
    pub fn new(word: &[u8]) -> Self {
        let len = if word.len() <= Self::LONGEST { word.len() } else { 0 };
        let mut bytes = [0; Self::LONGEST];
        bytes.iter_mut().zip(word).for_each(|(upper, byte)| *upper = byte.to_ascii_uppercase());
        Self { bytes, len }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// Reads options one by one.
pub struct Options<'a> {
    words: &'a [&'a [u8]],
    next: usize,
}

impl<'a> Options<'a> {
    /// The next word, as an option's name.
    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword> {
        let word = self.words.get(self.next)?;
        self.next += 1;
        Some(Keyword::new(word))
    }

    /// The next word, as an option's value. Its absence is a syntax error.
    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8]> {
        let word = self.words.get(self.next).ok_or(Error::Syntax)?;
        self.next += 1;
        Ok(word)
    }

    /// The next `count` words, if there are that many.
    pub fn take(&mut self, count: usize) -> Option<&'a [&'a [u8]]> {
        let words = self.rest().get(..count)?;
        self.next += count;
        Some(words)
    }

    pub fn integer(&mut self) -> Result<i64> {
        integer(self.value()?)
    }

    /// The word last read, as it was sent.
    pub fn last(&self) -> &'a [u8] {
        self.words[self.next - 1]
    }

    /// The index of the next word in the command.
    pub fn position(&self) -> usize {
        self.next
    }

    /// The words not read yet.
    pub fn rest(&self) -> &'a [&'a [u8]] {
        self.words.get(self.next..).unwrap_or_default()
    }
}
