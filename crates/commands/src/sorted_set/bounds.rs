//! The three ways to name a range of a sorted set, and the ranks that each comes to.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::Range;

use engine::prelude::*;
use store::SortedSet;

use crate::common::number::parse_double;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    Rank,
    Score,
    Name,
}

#[derive(Clone, Copy)]
pub(super) enum Bounds<'a> {
    /// Both are included, and a negative one counts from the end.
    Ranks(i64, i64),
    Scores(Bound<f64>, Bound<f64>),
    Names(Bound<&'a [u8]>, Bound<&'a [u8]>),
    Nothing,
}

impl<'a> Bounds<'a> {
    #[inline]
    pub(super) fn parse(by: By, min: &'a [u8], max: &'a [u8]) -> Result<Self> {
        Ok(match by {
            By::Rank => Self::Ranks(integer(min)?, integer(max)?),
            By::Score => Self::Scores(score_bound(min)?, score_bound(max)?),
            By::Name => {
                let names = Self::Names(name_bound(min)?, name_bound(max)?);
                if min == b"+" || max == b"-" { Self::Nothing } else { names }
            }
        })
    }

    /// `reversed` is for a command that starts from the highest member.
    #[inline]
    pub(super) fn ranks(self, set: &SortedSet, reversed: bool) -> Range<usize> {
        match self {
            Self::Ranks(first, last) => {
                let len = set.len() as i64;
                let from_start = |rank: i64| if rank < 0 { rank + len } else { rank };
                let start = from_start(first).clamp(0, len);
                let end = from_start(last).saturating_add(1).clamp(start, len);
                let (start, end) = if reversed { (len - end, len - start) } else { (start, end) };
                start as usize..end as usize
            }
            Self::Scores(min, max) => set.ranks_by_score(min, max),
            Self::Names(min, max) => set.ranks_by_member(min, max, reversed),
            Self::Nothing => 0..0,
        }
    }
}

/// Unlike a score, a bound may be empty, start with a space, or be beyond a double's range.
fn score_bound(word: &[u8]) -> Result<Bound<f64>> {
    let number = word.strip_prefix(b"(").unwrap_or(word);
    let digits = if number.is_empty() { b"0" } else { number.trim_ascii_start() };
    let rounded =
        || str::from_utf8(digits).ok()?.parse().ok().filter(|score: &f64| !score.is_nan());
    let score =
        parse_double(digits).or_else(rounded).ok_or(Error::message("min or max is not a float"))?;
    Ok(if number.len() < word.len() { Excluded(score) } else { Included(score) })
}

fn name_bound(word: &[u8]) -> Result<Bound<&[u8]>> {
    match word {
        b"-" | b"+" => Ok(Unbounded),
        [b'[', name @ ..] => Ok(Included(name)),
        [b'(', name @ ..] => Ok(Excluded(name)),
        _ => Err(Error::message("min or max not valid string range item")),
    }
}
