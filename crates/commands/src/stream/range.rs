//! Reading a stream by position.

use engine::prelude::*;
use store::Stream;

use super::{family, ids, non_negative, replies};

pub(crate) static FAMILY: Family = family(&[
    Command::new("xlen", 2, READONLY | FAST, xlen).key(RO).doc(
        "5.0.0",
        "key",
        "Counts the entries of a stream.",
    ),
    Command::new("xrange", -4, READONLY, |ctx, args| range(ctx, args, false)).key(RO | ACCESS).doc(
        "5.0.0",
        "key start end [COUNT count:integer]",
        "Gives the entries between two ids, oldest first.",
    ),
    Command::new("xrevrange", -4, READONLY, |ctx, args| range(ctx, args, true))
        .key(RO | ACCESS)
        .doc(
            "5.0.0",
            "key end start [COUNT count:integer]",
            "Gives the entries between two ids, newest first.",
        ),
]);

fn xlen(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read(args.key(1))?.map_or(0, Stream::len));
    Ok(())
}

fn range(ctx: &mut Context, args: Args, newest_first: bool) -> Result {
    let (start, end) = if newest_first { (args[3], args[2]) } else { (args[2], args[3]) };
    let interval = ids::parse_interval(start, end)?;
    let (mut options, mut most) = (args.options(4), usize::MAX);
    while let Some(name) = options.keyword() {
        if name.bytes() != b"COUNT" {
            return Err(Error::Syntax);
        }
        most = non_negative(options.integer()?) as usize;
    }
    let reply = &mut *ctx.reply;
    match ctx.step.read::<Stream>(args.key(1))?.map(|stream| stream.entries().range(interval)) {
        None => reply.array(0),
        Some(_) if most == 0 => reply.null_array(),
        Some(found) if newest_first => {
            replies::array(reply, found.rev().take(most), replies::entry)
        }
        Some(found) => replies::array(reply, found.take(most), replies::entry),
    }
    Ok(())
}
