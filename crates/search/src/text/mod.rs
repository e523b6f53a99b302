//! From text to words: tokens, languages, stop words, and words that are nearly alike.

mod distance;
mod language;
mod tokens;

use ahash::HashSet;
pub(crate) use distance::{EditRows, Verdict, characters};
pub use language::Language;
pub(crate) use language::sound_of;
pub(crate) use tokens::{is_separator, tokenize};

use crate::words::Name;

const USUAL_STOP_WORDS: &str = "a an and are as at be but by for if in into is it no not of on or \
    such that the their then there these they this to was will with";

/// The words that are left out of documents and queries.
#[derive(Clone, Debug)]
pub struct StopWords {
    words: HashSet<Name>,
    longest: usize,
}

impl Default for StopWords {
    fn default() -> Self {
        Self::new(USUAL_STOP_WORDS.split(' ').map(str::as_bytes))
    }
}

impl StopWords {
    pub(crate) fn new<'a>(words: impl Iterator<Item = &'a [u8]>) -> Self {
        let words: HashSet<Name> = words.map(|word| lowered(word).into()).collect();
        Self { longest: words.iter().map(|word| word.len()).max().unwrap_or(0), words }
    }

    #[inline]
    pub(crate) fn contains(&self, word: &[u8]) -> bool {
        word.len() <= self.longest && self.words.contains(word)
    }

    pub fn sorted(&self) -> Vec<&[u8]> {
        let mut words: Vec<&[u8]> = self.words.iter().map(|word| &**word).collect();
        words.sort_unstable();
        words
    }
}

/// Lower-cases by Unicode's rules, one character at a time. Bytes that are not UTF-8 stay.
pub(crate) fn push_lowered(out: &mut Vec<u8>, text: &[u8]) {
    if text.is_ascii() {
        out.extend(text.iter().map(u8::to_ascii_lowercase));
        return;
    }
    for chunk in text.utf8_chunks() {
        for lower in chunk.valid().chars().flat_map(char::to_lowercase) {
            out.extend_from_slice(lower.encode_utf8(&mut [0; 4]).as_bytes());
        }
        out.extend_from_slice(chunk.invalid());
    }
}

pub(crate) fn lowered(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    push_lowered(&mut out, text);
    out
}
