//! Requests, as arrays of bulk strings or as inline text, parsed without copying.

use std::ops::Range;

use smallvec::SmallVec;

use crate::split_words;

/// The longest inline request, and the longest length line.
pub const MAX_LINE: usize = 64 * 1024;
const MAX_WORDS: i64 = i32::MAX as i64;
const MAX_WORDS_BEFORE_AUTH: i64 = 10;
const MAX_BULK_BEFORE_AUTH: i64 = 16 * 1024;

/// The words of several requests, end to end.
pub type Words<'a> = SmallVec<[&'a [u8]; 256]>;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_bulk: usize,
    pub authenticated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("too big inline request")]
    LongInline,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("too big mbulk count string")]
    LongCountLine,
    #[error("invalid multibulk length")]
    InvalidCount,
    #[error("unauthenticated multibulk length")]
    CountBeforeAuth,
    #[error("too big bulk count string")]
    LongLengthLine,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("invalid bulk length")]
    InvalidLength,
    #[error("unauthenticated bulk length")]
    LengthBeforeAuth,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// A request of this many bytes, whose words were appended. An empty request has none.
    Borrowed(usize),
    /// An inline request of this many bytes with quotes, whose words are not in the input as is.
    Unquoted(usize, Vec<Vec<u8>>),
    Incomplete,
}

/// Remembers how much of an incomplete request is known to be whole, so that one that arrives
/// in many pieces is still parsed in linear time.
#[derive(Default)]
pub struct Parser {
    checked_bytes: usize,
    missing_words: usize,
}

impl Parser {
    /// Parses the request at the start of `input`. After [`Parsed::Incomplete`], the next input
    /// must start at the same request.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        words: &mut Words<'a>,
    ) -> Result<Parsed, ProtocolError> {
        if self.missing_words > 0 && !self.catch_up(input, limits)? {
            return Ok(Parsed::Incomplete);
        }
        match input.first() {
            Some(b'*') => {}
            Some(_) => return inline(input, words),
            None => return Ok(Parsed::Incomplete),
        }
        let Some((count, mut at)) = count(input, limits)? else { return Ok(Parsed::Incomplete) };
        for done in 0..count {
            let Some((word, next)) = bulk(input, at, limits)? else {
                words.truncate(words.len() - done);
                *self = Self { checked_bytes: at, missing_words: count - done };
                return Ok(Parsed::Incomplete);
            };
            words.push(word);
            at = next;
        }
        Ok(Parsed::Borrowed(at))
    }

    /// Where in the incomplete request its next word will lie, once the length of that has come.
    pub fn awaited_word(&self, input: &[u8], limits: Limits) -> Option<Range<usize>> {
        let line = input.get(self.checked_bytes..).filter(|_| self.missing_words > 0)?;
        let (length, used) = long_length(line, limits).ok()??;
        let start = self.checked_bytes + used;
        Some(start..start + length as usize)
    }

    /// Forgets an incomplete request, for a caller that goes back to an earlier one.
    pub fn rewind(&mut self) {
        *self = Self::default();
    }

    #[cold]
    fn catch_up(&mut self, input: &[u8], limits: Limits) -> Result<bool, ProtocolError> {
        while self.missing_words > 0 {
            let Some((_, next)) = bulk(input, self.checked_bytes, limits)? else {
                return Ok(false);
            };
            self.checked_bytes = next;
            self.missing_words -= 1;
        }
        Ok(true)
    }
}

/// The number of words in an array, and where the first starts.
#[inline(always)]
fn count(input: &[u8], limits: Limits) -> Result<Option<(usize, usize)>, ProtocolError> {
    let line = match short_number(input) {
        Some(line) => Some(line),
        None => number(input, ProtocolError::LongCountLine, ProtocolError::InvalidCount)?,
    };
    match line {
        Some((count, _)) if count > MAX_WORDS => Err(ProtocolError::InvalidCount),
        Some((count, _)) if !limits.authenticated && count > MAX_WORDS_BEFORE_AUTH => {
            Err(ProtocolError::CountBeforeAuth)
        }
        _ => Ok(line.map(|(count, used)| (count.max(0) as usize, used))),
    }
}

/// The bulk string at `at`, and where the next starts.
#[inline(always)]
fn bulk(input: &[u8], at: usize, limits: Limits) -> Result<Option<(&[u8], usize)>, ProtocolError> {
    let rest = input.get(at..).unwrap_or_default();
    let line = match (rest.first(), short_number(rest)) {
        (Some(b'$'), Some(line)) => Some(line),
        _ => long_length(rest, limits)?,
    };
    Ok(line.and_then(|(length, used)| {
        let end = used + length as usize;
        Some((&rest.get(..end + 2)?[used..end], at + end + 2))
    }))
}

/// One or two digits after the type byte, which is nearly every length, and below every limit.
#[inline(always)]
fn short_number(line: &[u8]) -> Option<(i64, usize)> {
    match *line {
        [_, ones @ b'0'..=b'9', b'\r', _, ..] => Some((i64::from(ones - b'0'), 4)),
        [_, tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ..] => {
            Some((i64::from((tens - b'0') * 10 + (ones - b'0')), 5))
        }
        _ => None,
    }
}

fn long_length(line: &[u8], limits: Limits) -> Result<Option<(i64, usize)>, ProtocolError> {
    let parsed = number(line, ProtocolError::LongLengthLine, ProtocolError::InvalidLength);
    match parsed {
        Ok(None) | Err(ProtocolError::LongLengthLine) => parsed,
        _ if line[0] != b'$' => Err(ProtocolError::NotBulk(line[0])),
        Ok(Some((length, _))) if length < 0 || length as usize > limits.max_bulk => {
            Err(ProtocolError::InvalidLength)
        }
        Ok(Some((length, _))) if !limits.authenticated && length > MAX_BULK_BEFORE_AUTH => {
            Err(ProtocolError::LengthBeforeAuth)
        }
        _ => parsed,
    }
}

/// The number after a line's type byte, and the size of the line.
fn number(
    line: &[u8],
    too_long: ProtocolError,
    invalid: ProtocolError,
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let Some(end) = line.iter().take(MAX_LINE + 1).position(|&byte| byte == b'\r') else {
        return if line.len() > MAX_LINE { Err(too_long) } else { Ok(None) };
    };
    if end + 1 == line.len() {
        return Ok(None);
    }
    let digits = line.get(1..end).unwrap_or_default();
    let canonical = matches!(digits, b"0" | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    let value = str::from_utf8(digits).ok().filter(|_| canonical).and_then(|s| s.parse().ok());
    Ok(Some((value.ok_or(invalid)?, end + 2)))
}

fn inline<'a>(input: &'a [u8], words: &mut Words<'a>) -> Result<Parsed, ProtocolError> {
    let Some(end) = memchr::memchr(b'\n', &input[..input.len().min(MAX_LINE + 1)]) else {
        let too_long = input.len() > MAX_LINE;
        return if too_long { Err(ProtocolError::LongInline) } else { Ok(Parsed::Incomplete) };
    };
    let line = input[..end].strip_suffix(b"\r").unwrap_or(&input[..end]);
    if line.iter().any(|&byte| byte < b' ' || byte == b'"' || byte == b'\'') {
        let unquoted = split_words(line).ok_or(ProtocolError::UnbalancedQuotes)?;
        return Ok(Parsed::Unquoted(end + 1, unquoted));
    }
    words.extend(line.split(|&byte| byte == b' ').filter(|word| !word.is_empty()));
    Ok(Parsed::Borrowed(end + 1))
}
