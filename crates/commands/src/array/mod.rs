//! Arrays.

pub(super) mod aggregate;
pub(super) mod change;
pub(super) mod grep;
pub(super) mod insert;
mod posix_regex;
pub(super) mod read;

use std::ops::RangeInclusive;

use engine::prelude::*;
use resp::Reply;
use store::{Array, End};

use crate::common::work::noting_progress;

const SINCE: &str = "8.8.0";

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "array", category: acl::ARRAY, commands }
}

fn invalid_index() -> Error {
    Error::message("invalid array index")
}

/// Any unsigned number, which as in Redis may have a sign or zeros before it.
fn parse_unsigned(word: &[u8]) -> Result<u64> {
    let number =
        str::from_utf8(word.trim_ascii_start()).ok().and_then(|it| it.parse::<i128>().ok());
    number.and_then(|number| u64::try_from(number).ok()).ok_or_else(invalid_index)
}

#[inline(always)]
fn parse_index(word: &[u8]) -> Result<u64> {
    if let Some(index @ 0..) = store::parse_integer(word) {
        return Ok(index as u64);
    }
    Some(parse_unsigned(word)?).filter(|&index| index <= Array::MAX_INDEX).ok_or_else(invalid_index)
}

fn parse_limit(word: &[u8]) -> Result<usize> {
    let limit = usize::try_from(integer(word)?).ok().filter(|&limit| limit > 0);
    limit.ok_or(Error::message("LIMIT must be positive"))
}

/// An index or a length, which may be too large for an integer reply.
fn reply_index(reply: &mut Reply, index: u64) {
    match i64::try_from(index) {
        Ok(index) => reply.integer(index),
        Err(_) => reply.big_number(itoa::Buffer::new().format(index).as_bytes()),
    }
}

/// The indexes from one through another, which may be the lower.
#[derive(Clone, Copy)]
struct Span {
    start: u64,
    end: u64,
}

impl Span {
    fn parse(start: &[u8], end: &[u8]) -> Result<Self> {
        Ok(Self { start: parse_index(start)?, end: parse_index(end)? })
    }

    fn indexes(self) -> RangeInclusive<u64> {
        self.start.min(self.end)..=self.start.max(self.end)
    }

    /// The values that there are, from the start towards the end.
    fn values(self, array: Option<&Array>) -> impl Iterator<Item = (u64, &[u8])> {
        let from = if self.start <= self.end { End::Front } else { End::Back };
        noting_progress(array.into_iter().flat_map(move |array| array.iter(self.indexes(), from)))
    }
}
