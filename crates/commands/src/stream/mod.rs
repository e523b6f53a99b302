//! Streams and their consumer groups.

pub(super) mod add;
pub(super) mod claim;
pub(super) mod delete;
mod delivery;
pub(super) mod group;
pub(super) mod idempotence;
mod ids;
pub(super) mod info;
pub(super) mod pending;
pub(super) mod range;
pub(super) mod read;
mod read_request;
mod replies;
pub(super) mod trim;

use engine::prelude::*;
use store::{References, Stream};

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "stream", category: acl::STREAM, commands }
}

const UNPREDICTABLE: &str = "nondeterministic_output";

fn parse_references(option: &Keyword) -> Option<References> {
    match option.bytes() {
        b"KEEPREF" => Some(References::Keep),
        b"DELREF" => Some(References::Delete),
        b"ACKED" => Some(References::Respect),
        _ => None,
    }
}

/// An integer, with its own message for a word that is none.
fn integer_or(word: &[u8], message: &'static str) -> Result<i64> {
    integer(word).map_err(|_| Error::message(message))
}

/// A count or a time, of which a negative one means the same as 0.
fn non_negative(value: i64) -> u64 {
    value.max(0).cast_unsigned()
}

/// The most that a COUNT allows, where 0 is no limit.
fn all_if_zero(count: u64) -> usize {
    if count == 0 { usize::MAX } else { count as usize }
}

/// `suffix` ends the message.
fn no_key_or_group(key: &[u8], group: &[u8], suffix: &str) -> Error {
    let (key, group) = (quoted(key), quoted(group));
    Error::coded(format!("NOGROUP No such key '{key}' or consumer group '{group}'{suffix}"))
}

fn no_group(key: &[u8], group: &[u8]) -> Error {
    let (key, group) = (quoted(key), quoted(group));
    Error::coded(format!("NOGROUP No such consumer group '{group}' for key name '{key}'"))
}

/// The stream to change, if it exists and has this group. It counts as a read.
fn edit_with_group<'a>(
    step: &'a mut Step,
    key: Key<'a>,
    group: &[u8],
) -> Result<Option<Edit<'a, Stream>>> {
    let mut guard = step.key_mut(key)?;
    guard.count_read();
    Ok(guard.edit::<Stream>()?.filter(|stream| stream.group(group).is_some()))
}

/// The stream of a command that starts `key group`, both of which must exist.
fn edit_named_group<'a>(step: &'a mut Step, args: Args<'a>) -> Result<Edit<'a, Stream>> {
    edit_with_group(step, args.key(1), args[2])?
        .ok_or_else(|| no_key_or_group(args[1], args[2], ""))
}
