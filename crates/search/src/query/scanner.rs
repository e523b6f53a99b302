//! Reading the small pieces of a query, and saying where an error is.

use std::ops::Range;

use crate::error::{Error, Result, shown};
use crate::text::is_separator;

/// The punctuation with a meaning. Any other only separates words.
const OPERATORS: &[u8] = b"(){}[]|-~@:;\"%*$";

pub(super) struct Scanner<'a> {
    text: &'a [u8],
    pub(super) at: usize,
    /// The last word that was read.
    last_word: Range<usize>,
    /// From dialect 2 on, single quotes are quotes.
    pub(super) is_modern: bool,
}

pub(super) fn is_in_word(byte: u8) -> bool {
    !is_separator(byte) && !byte.is_ascii_control()
}

/// Without the backslashes that escape a byte.
pub(super) fn unescaped(raw: &[u8]) -> Vec<u8> {
    let (mut bytes, mut out) = (raw.iter(), Vec::with_capacity(raw.len()));
    while let Some(byte) = bytes.next() {
        out.extend(if *byte == b'\\' { bytes.next() } else { Some(byte) });
    }
    out
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a [u8], is_modern: bool) -> Self {
        Self { text, at: 0, last_word: 0..0, is_modern }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub(super) fn error(&self) -> Error {
        let word = self.rest().iter().take_while(|&&byte| is_in_word(byte)).count();
        let last = &self.text[self.last_word.clone()];
        match self.rest() {
            [] => error_at("Syntax error", self.last_word.start, last),
            rest if word > 0 => error_at("Syntax error", self.at, &rest[..word]),
            _ => error_at("Syntax error", self.at, last),
        }
    }

    pub(super) fn skip_blanks(&mut self) {
        self.at = self.text.len() - self.rest().trim_ascii_start().len();
    }

    /// Passes what has no meaning, and gives the next byte.
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.rest().first()?;
            // An apostrophe in a word or at its end opens no quote.
            let is_quote = byte == b'\''
                && self.is_modern
                && !(self.last_word.end == self.at && self.at > 0)
                && self.rest()[1..].contains(&byte);
            let is_parameter = byte == b'$' && self.is_modern;
            if is_in_word(byte)
                || OPERATORS.contains(&byte) && byte != b'$'
                || is_quote
                || is_parameter
                || self.rest().starts_with(b"=>")
            {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    /// Takes `token` if it is the very next thing.
    pub(super) fn eat_adjacent(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token.as_bytes());
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    /// Takes `token` if it is next, after any blanks.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.eat_adjacent(token)
    }

    pub(super) fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) { Ok(()) } else { Err(self.error()) }
    }

    /// The bytes that are wanted or escaped, as they are written.
    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        while let Some(&byte) = self.rest().first().filter(|&&it| it == b'\\' || wanted(it)) {
            self.at = self.text.len().min(self.at + 1 + usize::from(byte == b'\\'));
        }
        if self.at > start {
            self.last_word = start..self.at;
        }
        &self.text[start..self.at]
    }

    /// The word that starts here, with its escapes.
    pub(super) fn word(&mut self) -> Result<&'a [u8]> {
        Some(self.take_while(is_in_word))
            .filter(|word| !word.is_empty())
            .ok_or_else(|| self.error())
    }

    /// What is between the quote that is next and its partner, with its escapes.
    pub(super) fn quoted(&mut self) -> Result<&'a [u8]> {
        let quote = self.rest()[0];
        self.at += 1;
        let inside = self.take_while(|byte| byte != quote);
        if self.rest().is_empty() {
            return Err(self.error());
        }
        self.at += 1;
        Ok(inside)
    }

    /// Whether a glob, `w'…'`, is next.
    pub(super) fn is_at_glob(&self) -> bool {
        self.is_modern && matches!(self.rest(), [b'w', b'\'', rest @ ..] if rest.contains(&b'\''))
    }
}

pub(super) fn error_at(problem: &str, offset: usize, near: &[u8]) -> Error {
    Error::syntax(format_args!("{problem} at offset {offset} near {}", shown(near)))
}
