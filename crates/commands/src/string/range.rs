//! Parts of a string.

use engine::prelude::*;

use super::family;
use crate::common::work::expect_work_on_bytes;

const RANGE: &str = "key start:integer end:integer";

pub(crate) static FAMILY: Family = family(&[
    Command::new("strlen", 2, READONLY | FAST, strlen).key(RO).doc(
        "2.2.0",
        "key",
        "Gives the length of a string in bytes.",
    ),
    Command::new("append", 3, WRITE | DENY_OOM | FAST, append).key(RW | INSERT).doc(
        "2.0.0",
        "key value",
        "Adds bytes to the end of a string.",
    ),
    Command::new("getrange", 4, READONLY, getrange).key(RO | ACCESS).doc(
        "2.4.0",
        RANGE,
        "Gives a part of a string.",
    ),
    Command::new("substr", 4, READONLY, getrange).key(RO | ACCESS).doc(
        "1.0.0",
        RANGE,
        "The old name of GETRANGE.",
    ),
    Command::new("setrange", 4, WRITE | DENY_OOM, setrange).key(RW | UPDATE).doc(
        "2.2.0",
        "key offset:integer value",
        "Overwrites a part of a string, padding it with zeros as needed.",
    ),
]);

fn strlen(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read_text(args.key(1))?.map_or(0, Text::len));
    Ok(())
}

fn append(ctx: &mut Context, args: Args) -> Result {
    let max_len = ctx.max_string_len();
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let old = guard.text()?.map(Text::len);
    let len = old.unwrap_or(0) + args[2].len();
    match old {
        None => guard.update_text(Text::compact(args[2])),
        Some(_) if len > max_len => return Err(Error::StringTooLong),
        Some(old) => guard.resize_text(len)?[old..].copy_from_slice(args[2]),
    }
    guard.notify(Event::string("append"));
    ctx.reply.count(len);
    Ok(())
}

fn getrange(ctx: &mut Context, args: Args) -> Result {
    let (start, end, mut digits) = (args.integer(2)?, args.integer(3)?, itoa::Buffer::new());
    let bytes =
        ctx.step.read_text(args.key(1))?.map(|text| text.bytes(&mut digits)).unwrap_or_default();
    let index =
        |at: i64| if at < 0 { (at + bytes.len() as i64).max(0) as usize } else { at as usize };
    let backwards = start < 0 && end < 0 && start > end;
    let part = bytes.get(index(start)..bytes.len().min(index(end) + 1)).filter(|_| !backwards);
    expect_work_on_bytes(part.map_or(0, <[u8]>::len));
    ctx.reply.bulk(part.unwrap_or_default());
    Ok(())
}

fn setrange(ctx: &mut Context, args: Args) -> Result {
    let offset =
        usize::try_from(args.integer(2)?).map_err(|_| Error::message("offset is out of range"))?;
    let max_len = ctx.max_string_len();
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let (mut len, end) = (guard.text()?.map_or(0, Text::len), offset + args[3].len());
    if !args[3].is_empty() {
        if end > max_len {
            return Err(Error::StringTooLong);
        }
        expect_work_on_bytes(end.saturating_sub(len) + args[3].len());
        len = len.max(end);
        guard.resize_text(len)?[offset..end].copy_from_slice(args[3]);
        guard.notify(Event::string("setrange"));
    }
    ctx.reply.count(len);
    Ok(())
}
