//! What several families share.

pub(crate) mod collection;
pub(crate) mod deadline;
pub(crate) mod member_deadlines;
pub(crate) mod number;
pub(crate) mod scan;
pub(crate) mod tips;
pub(crate) mod work;

use engine::prelude::*;

/// A word as the number of a database that exists.
pub(crate) fn database_index(ctx: &Context, word: &[u8]) -> Result<u32> {
    let index = u32::try_from(integer_within(word, i32::MIN.into()..=i32::MAX.into())?);
    index.ok().filter(|&index| (index as usize) < ctx.config.databases).ok_or(Error::NoSuchDatabase)
}

/// An index counted from the front, given one that counts from the back if it is negative.
#[inline]
pub(crate) fn from_front(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

/// Whether a FLUSH has no option, or one of the two that it may have.
pub(crate) fn is_flush_mode(words: &[&[u8]]) -> bool {
    words.len() <= 1
        && words.iter().all(|word| matches!(Keyword::new(word).bytes(), b"ASYNC" | b"SYNC"))
}

pub(crate) fn parse_slot(word: &[u8]) -> Result<u16> {
    let slot = integer_within(word, 0..=store::SLOTS as i64 - 1);
    Ok(slot.map_err(|_| Error::message("Invalid or out of range slot"))? as u16)
}
