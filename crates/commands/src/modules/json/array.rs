//! Changing arrays.

use engine::prelude::*;
use json::{Path, Value};
use resp::Reply;

use super::each::{Targets, reply_each};
use super::{GROWS, at_most, budget, family, parse, path_at};

pub(super) static FAMILY: Family = family(&[
    Command::new("json.arrappend", -4, GROWS, append).key(RW | INSERT).doc(
        "8.0.0",
        "key path json...",
        "Adds values to the end of arrays.",
    ),
    Command::new("json.arrinsert", -5, GROWS, insert).key(RW | INSERT).doc(
        "8.0.0",
        "key path index:integer json...",
        "Adds values to arrays, before an index.",
    ),
    Command::new("json.arrpop", -2, WRITE, pop).key(RW | ACCESS | DELETE).doc(
        "8.0.0",
        "key [path [index:integer]]",
        "Takes a value out of arrays.",
    ),
    Command::new("json.arrtrim", 5, WRITE, trim).key(RW | DELETE).doc(
        "8.0.0",
        "key path start:integer stop:integer",
        "Cuts arrays down to a range.",
    ),
]);

const UNLIKE: &str = "not an array";

/// An index that counts from the end if it is negative.
pub(super) fn from_start(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

fn arrays<'a>(step: &'a mut Step, key: Key<'a>, path: &Path) -> Result<Targets<'a>> {
    Targets::find(step, key, path, UNLIKE, |value| Ok(value.as_array().is_some()))
}

fn append(ctx: &mut Context, args: Args) -> Result {
    add(ctx, args, &args[3..], None, "json.arrappend")
}

fn insert(ctx: &mut Context, args: Args) -> Result {
    add(ctx, args, &args[4..], Some(args.integer(3)?), "json.arrinsert")
}

fn add(
    ctx: &mut Context,
    args: Args,
    texts: &[&[u8]],
    index: Option<i64>,
    event: &'static str,
) -> Result {
    let path = path_at(args, 2)?;
    let (mut values, mut bytes) = (Vec::new(), 0);
    for text in texts {
        let value = parse(ctx.step, text)?;
        budget(ctx.step).check_growth(&value, bytes, 0).map_err(Error::of)?;
        bytes += value.total_bytes();
        values.push(value);
    }
    let position = |len: usize| {
        let at = usize::try_from(index.map_or(len as i64, |index| from_start(index, len)));
        at.ok().filter(|&at| at <= len).ok_or(Error::message("index out of bounds"))
    };
    let targets = Targets::find(ctx.step, args.key(1), &path, UNLIKE, |value| {
        value.as_array().map_or(Ok(false), |array| position(array.len()).map(|_| true))
    })?;
    targets.check_growth(bytes, 1 + values.iter().map(Value::depth).max().unwrap_or(0))?;
    let lengths = targets.change(event, |value| {
        let array = value.as_array_mut()?;
        array.insert(position(array.len()).ok()?, &values);
        Some(array.len())
    });
    reply_each(ctx.reply, &path, lengths, Reply::count)
}

fn pop(ctx: &mut Context, args: Args) -> Result {
    at_most(ctx, args, 4)?;
    let (path, index) = (path_at(args, 2)?, args.get(3).map_or(Ok(-1), |word| integer(word))?);
    let popped = arrays(ctx.step, args.key(1), &path)?.change("json.arrpop", |value| {
        let array = value.as_array_mut()?;
        let at = (from_start(index, array.len()).max(0) as usize).min(array.len().checked_sub(1)?);
        let item = array[at].clone();
        array.remove(at..at + 1);
        Some(item)
    });
    reply_each(ctx.reply, &path, popped, |reply, item| {
        if !reply.overflowed() {
            reply.bulk(item.to_text());
        }
    })
}

fn trim(ctx: &mut Context, args: Args) -> Result {
    let (path, start, stop) = (path_at(args, 2)?, args.integer(3)?, args.integer(4)?);
    let lengths = arrays(ctx.step, args.key(1), &path)?.change("json.arrtrim", |value| {
        let array = value.as_array_mut()?;
        let len = array.len();
        let end = (from_start(stop, len).max(0) as usize + 1).min(len);
        array.remove(end..len);
        array.remove(0..(from_start(start, len).max(0) as usize).min(end));
        Some(array.len())
    });
    reply_each(ctx.reply, &path, lengths, Reply::count)
}
