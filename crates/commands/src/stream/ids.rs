//! Entry ids as clients write them.

use std::ops::RangeInclusive;

use engine::prelude::*;
use smallvec::SmallVec;
use store::StreamId;

pub(super) type Ids = SmallVec<[StreamId; 8]>;

fn invalid() -> Error {
    Error::message("Invalid stream ID specified as stream command argument")
}

/// One half of an id.
#[inline]
pub(super) fn parse_number(word: &[u8]) -> Result<u64> {
    let text = str::from_utf8(word.trim_ascii_start()).ok();
    text.and_then(|text| text.parse().ok()).ok_or_else(invalid)
}

#[inline]
fn parse_numbers(word: &[u8], default_seq: u64) -> Result<StreamId> {
    Ok(match word.iter().position(|&byte| byte == b'-') {
        Some(dash) => StreamId::new(parse_number(&word[..dash])?, parse_number(&word[dash + 1..])?),
        None => StreamId::new(parse_number(word)?, default_seq),
    })
}

/// `ms-seq`, or `ms` for that millisecond's first id.
#[inline]
pub(super) fn parse(word: &[u8]) -> Result<StreamId> {
    parse_numbers(word, 0)
}

pub(super) fn parse_all(words: &[&[u8]]) -> Result<Ids> {
    words.iter().map(|word| parse(word)).collect()
}

/// An id, or `-` or `+` for the least or the greatest.
pub(super) fn parse_bound(word: &[u8], default_seq: u64) -> Result<StreamId> {
    match word {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => parse_numbers(word, default_seq),
    }
}

/// The first id of an interval. A `(` leaves out the one that is named.
pub(super) fn parse_start(word: &[u8]) -> Result<StreamId> {
    let Some(excluded) = word.strip_prefix(b"(") else { return parse_bound(word, 0) };
    parse(excluded)?.successor().ok_or(Error::message("invalid start ID for the interval"))
}

fn parse_end(word: &[u8]) -> Result<StreamId> {
    let Some(excluded) = word.strip_prefix(b"(") else { return parse_bound(word, u64::MAX) };
    let end = parse_numbers(excluded, u64::MAX)?.predecessor();
    end.ok_or(Error::message("invalid end ID for the interval"))
}

pub(super) fn parse_interval(start: &[u8], end: &[u8]) -> Result<RangeInclusive<StreamId>> {
    Ok(parse_start(start)?..=parse_end(end)?)
}

/// The ids above `id`. Above the greatest, the range is inverted and so empty.
pub(super) fn after(id: StreamId) -> RangeInclusive<StreamId> {
    id.successor().map_or(StreamId::MAX..=StreamId::MIN, |next| next..=StreamId::MAX)
}

/// `ms-seq`, on the stack.
#[inline]
pub(super) fn spell(id: StreamId) -> SmallVec<[u8; 48]> {
    let (mut text, mut digits) = (SmallVec::new(), itoa::Buffer::new());
    text.extend_from_slice(digits.format(id.ms).as_bytes());
    text.push(b'-');
    text.extend_from_slice(digits.format(id.seq).as_bytes());
    text
}
