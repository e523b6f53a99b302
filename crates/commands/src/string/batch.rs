//! Reading and writing several strings in one step.

use std::ops::Range;

use engine::prelude::*;
use keyspace::Ttl;

use super::condition::Condition;
use super::get_set::put;
use super::{family, reply_value};
use crate::common::deadline::TtlOption;

const ALL_SUCCEED: &str = "request_policy:multi_shard response_policy:all_succeeded";

pub(crate) static FAMILY: Family = family(&[
    Command::new("mget", -2, READONLY | FAST, mget)
        .keys(Keys::at(1, RO | ACCESS).through(-1))
        .tips("request_policy:multi_shard")
        .doc("1.0.0", "key...", "Gives the strings of several keys."),
    Command::new("mset", -3, WRITE | DENY_OOM, mset)
        .keys(Keys::at(1, OW | UPDATE).through(-1).step(2))
        .tips(ALL_SUCCEED)
        .doc("1.0.1", "(key value)...", "Stores several strings."),
    Command::new("msetnx", -3, WRITE | DENY_OOM, msetnx)
        .keys(Keys::at(1, OW | INSERT).through(-1).step(2))
        .doc("1.0.1", "(key value)...", "Stores several strings if none of the keys exists."),
    Command::new("msetex", -4, WRITE | DENY_OOM, msetex)
        .keys(Keys::at(1, OW | UPDATE).counted().step(2))
        .tips(ALL_SUCCEED)
        .doc(
            "8.4.0",
            "numkeys:integer (key value)... [NX|XX] [EX seconds:integer|PX milliseconds:integer|\
             EXAT unix-time-seconds:unix-time|PXAT unix-time-milliseconds:unix-time|KEEPTTL]",
            "Stores several strings with one deadline.",
        ),
]);

fn mget(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.array(args.len() - 1);
    for key in args.keys(1..args.len()) {
        if reply_value(ctx.reply, ctx.step.find(key)?).is_err() {
            ctx.reply.null();
        }
    }
    Ok(())
}

fn all_pairs(ctx: &Context, args: Args) -> Result<Range<usize>> {
    if args.len().is_multiple_of(2) { Err(ctx.wrong_arity()) } else { Ok(1..args.len()) }
}

fn holds_for_all(
    ctx: &mut Context,
    args: Args,
    pairs: Range<usize>,
    condition: Condition,
) -> Result<bool> {
    for index in pairs.step_by(2) {
        if !condition.holds(&ctx.step.key_mut(args.key(index))?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn put_all(ctx: &mut Context, args: Args, pairs: Range<usize>) -> Result {
    for index in pairs.step_by(2) {
        put(&mut ctx.step.key_mut(args.key(index))?, args[index + 1], Ttl::None);
    }
    Ok(())
}

fn mset(ctx: &mut Context, args: Args) -> Result {
    put_all(ctx, args, all_pairs(ctx, args)?)?;
    ctx.reply.ok();
    Ok(())
}

fn msetnx(ctx: &mut Context, args: Args) -> Result {
    let pairs = all_pairs(ctx, args)?;
    let goes_ahead = holds_for_all(ctx, args, pairs.clone(), Condition::Absent)?;
    ctx.reply.flag(goes_ahead);
    if goes_ahead { put_all(ctx, args, pairs) } else { Ok(()) }
}

fn msetex(ctx: &mut Context, args: Args) -> Result {
    let count = integer_within(args[1], 1..=i32::MAX.into());
    let pairs = 2..2 + 2 * count.map_err(|_| Error::message("invalid numkeys value"))? as usize;
    if pairs.end > args.len() {
        return Err(Error::message("wrong number of key-value pairs"));
    }
    let (mut condition, mut ttl, mut options) =
        (Condition::Always, TtlOption::Unsaid, args.options(pairs.end));
    while let Some(keyword) = options.keyword() {
        if !condition.read(&keyword, &mut options)? {
            ttl.read(&keyword, &mut options)?;
        }
    }
    if condition.compares() || ttl == TtlOption::Persist {
        return Err(Error::Syntax);
    }
    let deadline = ttl.deadline(ctx.step.now(), "msetex")?;
    let goes_ahead = holds_for_all(ctx, args, pairs.clone(), condition)?;
    ctx.reply.flag(goes_ahead);
    if !goes_ahead {
        return Ok(());
    }
    let keep = ttl == TtlOption::Keep;
    for index in pairs.step_by(2) {
        let mut guard = ctx.step.key_mut(args.key(index))?;
        let plain = if keep { Ttl::Keep } else { Ttl::None };
        guard.set_text(Text::compact(args[index + 1]), deadline.map_or(plain, Ttl::At));
        if deadline.is_some() {
            guard.notify(Event::EXPIRE);
        }
        guard.notify(Event::string("set"));
        // As SET, which every reader of the log knows.
        ctx.log.instead(|log| {
            log.word("SET").words(&args[index..index + 2]).words(keep.then_some("KEEPTTL"));
            if let Some(deadline) = deadline {
                log.word("PXAT").number(deadline);
            }
        });
    }
    Ok(())
}
