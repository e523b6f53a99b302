//! An array as a log or a ring: the commands that use its cursor.

use std::iter;

use engine::prelude::*;
use store::Array;

use super::{SINCE, family, parse_unsigned, reply_index};
use crate::common::work::noting_progress;

pub(crate) static FAMILY: Family = family(&[
    Command::new("arinsert", -3, WRITE | DENY_OOM | FAST, arinsert).key(RW | UPDATE).doc(
        SINCE,
        "key value...",
        "Sets values of an array from its cursor on, and moves the cursor past them.",
    ),
    Command::new("arring", -4, WRITE | DENY_OOM, arring).key(RW | UPDATE).doc(
        SINCE,
        "key size:integer value...",
        "Adds values to an array that is used as a ring, over its oldest.",
    ),
    Command::new("arseek", 3, WRITE | FAST, arseek).key(RW | UPDATE).doc(
        SINCE,
        "key index:integer",
        "Moves an array's cursor.",
    ),
    Command::new("arnext", 2, READONLY | FAST, arnext).key(RO | ACCESS).doc(
        SINCE,
        "key",
        "Gives the index of an array's cursor.",
    ),
    Command::new("arlastitems", -3, READONLY, arlastitems).key(RO | ACCESS).doc(
        SINCE,
        "key count:integer [REV]",
        "Gives the values before an array's cursor.",
    ),
]);

/// Where ARINSERT writes next, unless it has reached the last index.
pub(super) fn cursor(array: &Array) -> Option<u64> {
    let next = array.last_inserted().map_or(0, |last| last + 1);
    (next <= Array::MAX_INDEX).then_some(next)
}

/// The indexes from `newest` down, which after 0 go on at the end of an array of length `len`.
fn backwards(newest: u64, len: u64) -> impl Iterator<Item = u64> {
    iter::successors(Some(newest), move |index| Some(index.checked_sub(1).unwrap_or(len - 1)))
}

fn arinsert(ctx: &mut Context, args: Args) -> Result {
    let (mut array, values) = (ctx.step.edit_or_create::<Array>(args.key(1))?, &args[2..]);
    let more = values.len() as u64 - 1;
    let first = cursor(&array).filter(|first| more <= Array::MAX_INDEX - first);
    let first = first.ok_or(Error::message("insert index overflow"))?;
    for (value, index) in values.iter().zip(first..) {
        array.set(index, value);
    }
    array.set_last_inserted(Some(first + more));
    array.changed(Event::array("arinsert"));
    reply_index(ctx.reply, first + more);
    Ok(())
}

fn arring(ctx: &mut Context, args: Args) -> Result {
    let size = store::parse_integer(args[2]).ok_or(Error::message("invalid size"))?;
    let size = u64::try_from(size).ok().filter(|&size| size > 0);
    let size = size.ok_or(Error::message("size must be positive"))?;
    let mut array = ctx.step.edit_or_create::<Array>(args.key(1))?;
    let len = array.len();
    let has_wrapped = array.last_inserted().is_some_and(|last| last + 1 < len);
    if len > size || len < size && has_wrapped {
        *array = resized(&array, size);
    }
    let mut index = 0;
    for value in &args[3..] {
        index = array.last_inserted().map_or(0, |last| (last + 1) % size);
        array.set(index, value);
        array.set_last_inserted(Some(index));
    }
    array.changed(Event::array("arring"));
    reply_index(ctx.reply, index);
    Ok(())
}

/// The newest values of a ring that fit a new size, back to the first gap, from index 0 on.
fn resized(ring: &Array, size: u64) -> Array {
    let len = ring.len();
    let newest = ring.last_inserted().map_or(len - 1, |last| last % len);
    let kept = backwards(newest, len).take(size.min(len) as usize).map_while(|at| ring.get(at));
    let (kept, mut resized) = (noting_progress(kept).collect::<Vec<_>>(), Array::default());
    for (value, index) in kept.iter().rev().zip(0..) {
        resized.set(index, value);
    }
    resized.set_last_inserted((kept.len() as u64).checked_sub(1));
    resized
}

fn arseek(ctx: &mut Context, args: Args) -> Result {
    let next = parse_unsigned(args[2])?;
    let array = ctx.step.edit::<Array>(args.key(1))?;
    ctx.reply.flag(array.is_some());
    if let Some(mut array) = array {
        array.set_last_inserted(next.checked_sub(1));
        array.changed(Event::array("arseek"));
    }
    Ok(())
}

fn arnext(ctx: &mut Context, args: Args) -> Result {
    match ctx.step.read(args.key(1))?.map_or(Some(0), cursor) {
        Some(next) => reply_index(ctx.reply, next),
        None => ctx.reply.null(),
    }
    Ok(())
}

fn arlastitems(ctx: &mut Context, args: Args) -> Result {
    let count = store::parse_integer(args[2]).ok_or(Error::message("invalid COUNT"))?;
    let Ok(count @ 1..) = usize::try_from(count) else {
        ctx.reply.array(0);
        return Ok(());
    };
    let newest_first = match args[3..] {
        [] => false,
        [word] if word.eq_ignore_ascii_case(b"REV") => true,
        [_] => return Err(Error::Syntax),
        _ => return Err(ctx.wrong_arity()),
    };
    let Some(array) = ctx.step.read::<Array>(args.key(1))? else {
        ctx.reply.array(0);
        return Ok(());
    };
    let (len, count) = (array.len(), count.min(array.count()));
    expect_work(count);
    let indexes = backwards(array.last_inserted().unwrap_or(len - 1), len);
    let mut values: Vec<_> = indexes.take(count).map(|index| array.get(index)).collect();
    if !newest_first {
        values.reverse();
    }
    ctx.reply.array(count);
    values.into_iter().for_each(|value| ctx.reply.bulk_or_null(value));
    Ok(())
}
