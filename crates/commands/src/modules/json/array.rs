//! Changing arrays.

use engine::prelude::*;
use json::{Path, Value};
use resp::Reply;

use super::each::Targets;
use super::format::Format;
use super::{GROWS, at_most, budget, family, parse, parse_index, path_at};
use crate::common::from_front;
use crate::modules::common::refuse_surplus;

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
        "key [FORMAT <STRINGS|EXPAND1|EXPAND>] [path [index:integer]]",
        "Takes a value out of arrays.",
    ),
    Command::new("json.arrtrim", 5, WRITE, trim).key(RW | DELETE).doc(
        "8.0.0",
        "key path start:integer stop:integer",
        "Cuts arrays down to a range.",
    ),
]);

const UNLIKE: &str = "not an array";

fn arrays<'a>(ctx: &'a mut Context, key: Key<'a>, path: &Path) -> Result<Targets<'a>> {
    Ok(Targets::find(ctx, key, path, UNLIKE, |value| Ok(value.as_array().is_some()))?.inner_first())
}

fn append(ctx: &mut Context, args: Args) -> Result {
    add(ctx, args, &args[3..], None, "json.arrappend")
}

fn insert(ctx: &mut Context, args: Args) -> Result {
    add(ctx, args, &args[4..], Some(parse_index(args[3])?), "json.arrinsert")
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
        let value = parse(ctx, text)?;
        budget(ctx).check_growth(&value, bytes, 0).map_err(Error::of)?;
        bytes += value.total_bytes();
        values.push(value);
    }
    let position = |len: usize| {
        let at = usize::try_from(index.map_or(len as i64, |index| from_front(index, len)));
        at.ok().filter(|&at| at <= len).ok_or(Error::message("index out of bounds"))
    };
    let targets = Targets::find(ctx, args.key(1), &path, UNLIKE, |value| {
        value.as_array().map_or(Ok(false), |array| position(array.len()).map(|_| true))
    })?;
    targets.check_growth(bytes, 1 + values.iter().map(Value::depth).max().unwrap_or(0))?;
    let targets = if index.is_some() { targets.inner_first() } else { targets };
    let lengths = targets.change(event, |value| {
        let array = value.as_array_mut()?;
        array.insert(position(array.len()).ok()?, &values);
        Some(array.len())
    });
    lengths.reply(ctx.reply, &path, Reply::count)
}

/// The format of ARRPOP's reply, and the index of its path.
fn format_of_pop(ctx: &Context, args: Args) -> Result<(Format, usize)> {
    let has_format = args.len() > 3 && args[2].eq_ignore_ascii_case(b"FORMAT");
    if !has_format || ctx.client.replays_release_0_1 {
        return Ok((Format::Text, 2));
    }
    let format = Format::parse(args[3], b"STRINGS")?;
    if !ctx.step.source().is_replayed() {
        Format::check_protocol(ctx.reply)?;
    }
    Ok((format, 4))
}

fn pop(ctx: &mut Context, args: Args) -> Result {
    let (format, first) = format_of_pop(ctx, args)?;
    at_most(ctx, args, first + 2)?;
    let root = if format == Format::Text { b"." } else { b"$" };
    let path = Path::parse(args.get(first).copied().unwrap_or(root)).map_err(Error::of)?;
    if path.is_legacy() && format != Format::Text {
        return Err(Error::coded("Legacy paths are supported only with FORMAT STRINGS"));
    }
    let index = match args.get(first + 1).map_or(Ok(-1), |word| parse_index(word)) {
        Ok(index) => index,
        Err(error) => refuse_surplus(ctx.step, error).map(|()| -1)?,
    };
    // A Redis replica speaks RESP2 with its primary, and so would refuse FORMAT.
    ctx.log.instead(|log| _ = log.words(&args[..2]).word(path.text()).number(index));
    let popped = arrays(ctx, args.key(1), &path)?.change("json.arrpop", |value| {
        let array = value.as_array_mut()?;
        let at = (from_front(index, array.len()).max(0) as usize).min(array.len().checked_sub(1)?);
        let item = array[at].clone();
        array.remove(at..at + 1);
        Some(item)
    });
    popped.reply(ctx.reply, &path, |reply, item| format.reply(reply, &item))
}

fn trim(ctx: &mut Context, args: Args) -> Result {
    let (path, start, stop) = (path_at(args, 2)?, parse_index(args[3])?, parse_index(args[4])?);
    let lengths = arrays(ctx, args.key(1), &path)?.change("json.arrtrim", |value| {
        let array = value.as_array_mut()?;
        let len = array.len();
        let end = (from_front(stop, len).max(0) as usize + 1).min(len);
        array.remove(end..len);
        array.remove(0..(from_front(start, len).max(0) as usize).min(end));
        Some(array.len())
    });
    lengths.reply(ctx.reply, &path, Reply::count)
}
