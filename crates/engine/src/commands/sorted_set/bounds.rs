//! The three ways to name a range of a sorted set, and the ranks that each comes to.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::Range;

use store::SortedSet;

use crate::commands::prelude::*;
use crate::number::parse_double;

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

    #[inline]
    pub(super) fn ranks(self, set: &SortedSet) -> Range<usize> {
        match self {
            Self::Ranks(first, last) => {
                let len = set.len() as i64;
                let from_start = |rank: i64| if rank < 0 { rank + len } else { rank };
                let start = from_start(first).clamp(0, len);
                start as usize..from_start(last).saturating_add(1).clamp(start, len) as usize
            }
            Self::Scores(min, max) => set.ranks_by_score(min, max),
            Self::Names(min, max) => set.ranks_by_member(min, max),
            Self::Nothing => 0..0,
        }
    }
}

/// A number as Redis reads it in a range or for SORT: space may come first, and no text is zero.
pub(crate) fn loose_double(word: &[u8]) -> Option<f64> {
    if word.is_empty() { Some(0.0) } else { parse_double(word.trim_ascii_start()) }
}

fn score_bound(word: &[u8]) -> Result<Bound<f64>> {
    let number = word.strip_prefix(b"(").unwrap_or(word);
    // Unlike a score, a bound may be too large or too small for a double.
    let rounded =
        || str::from_utf8(number).ok()?.parse().ok().filter(|score: &f64| !score.is_nan());
    let score =
        loose_double(number).or_else(rounded).ok_or(Error::message("min or max is not a float"))?;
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
