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

/// For a command about a whole database. By itself it takes no stripe, or takes each as it meets it and
/// starts over on a conflict. A transaction or a script can do neither, as it must stay atomic.
pub(crate) fn lock_all_if_nested(
    ctx: &mut Context,
    _: Args,
) -> std::result::Result<(), store::Conflict> {
    if ctx.client.is_nested { ctx.step.try_lock_all() } else { Ok(()) }
}

/// For a command that may need any key. Within a transaction or a script it cannot start over, so that
/// needs the wide token.
pub(crate) fn token_if_nested(
    ctx: &mut Context,
    _: Args,
) -> std::result::Result<(), store::Conflict> {
    if ctx.client.is_nested { ctx.step.try_take_token() } else { Ok(()) }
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
