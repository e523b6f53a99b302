//! Lists.

pub(super) mod change;
pub(super) mod pop;
pub(super) mod read;
pub(super) mod transfer;

use std::ops::Range;

use config::Config;
use engine::prelude::*;
use store::{End, ListLimit};

use crate::common::from_front;
use crate::common::work::note_progress;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "list", category: acl::LIST, commands }
}

#[inline(always)]
fn limit(config: &Config) -> ListLimit {
    keyspace::small_form_limits(config).list
}

#[inline(always)]
fn push_event(end: End) -> Event {
    Event::list(if end == End::Front { "lpush" } else { "rpush" })
}

#[inline(always)]
fn pop_event(end: End) -> Event {
    Event::list(if end == End::Front { "lpop" } else { "rpop" })
}

fn parse_end(word: &[u8]) -> Result<End> {
    match Keyword::new(word).bytes() {
        b"LEFT" => Ok(End::Front),
        b"RIGHT" => Ok(End::Back),
        _ => Err(Error::Syntax),
    }
}

/// A count whose sign names the end to start from.
fn parse_directed(word: &[u8]) -> Result<(End, usize)> {
    let count = integer_within(word, -i64::MAX..=i64::MAX)?;
    Ok((if count < 0 { End::Back } else { End::Front }, count.unsigned_abs() as usize))
}

/// The indexes from `start` through `stop` that a list of `len` elements has.
#[inline]
fn span(start: i64, stop: i64, len: usize) -> Range<usize> {
    let clamped = |index: i64| index.clamp(0, len as i64) as usize;
    clamped(from_front(start, len))..clamped(from_front(stop, len).saturating_add(1))
}

/// The index of each element that equals `wanted`.
#[inline(always)]
fn positions<'a>(
    elements: impl Iterator<Item = &'a [u8]>,
    wanted: &[u8],
) -> impl Iterator<Item = usize> {
    // Elements often share a length and a prefix, and the last byte saves a call to compare them.
    let last = wanted.last().copied();
    let matches = move |element: &[u8]| element.last().copied() == last && element == wanted;
    elements.enumerate().filter_map(move |(index, element)| {
        note_progress(index);
        matches(element).then_some(index)
    })
}

fn all_if_zero(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}
