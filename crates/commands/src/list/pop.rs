//! Taking elements from the ends of lists, at once or when there are some.

use std::ops::Range;

use engine::BlockOn;
use engine::prelude::*;
use resp::Reply;
use store::{End, List, ListLimit};

use super::{family, limit, parse_end, pop_event};
use crate::common::collection::multi_pop;
use crate::common::deadline::blocking_timeout;

const TAKES: u32 = RW | ACCESS | DELETE;
const COUNTED: &str = "key [count:integer]";
const TIMED: &str = "key... timeout:double";

pub(crate) static FAMILY: Family = family(&[
    Command::new("lpop", -2, WRITE | FAST, |ctx, args| pop(ctx, args, End::Front)).key(TAKES).doc(
        "1.0.0",
        COUNTED,
        "Takes elements from the front of a list.",
    ),
    Command::new("rpop", -2, WRITE | FAST, |ctx, args| pop(ctx, args, End::Back)).key(TAKES).doc(
        "1.0.0",
        COUNTED,
        "Takes elements from the back of a list.",
    ),
    Command::new("blpop", -3, WRITE | BLOCKING, |ctx, args| blocking_pop(ctx, args, End::Front))
        .keys(Keys::at(1, TAKES).through(-2))
        .doc("2.0.0", TIMED, "Takes the front element of the first list to have one, or waits."),
    Command::new("brpop", -3, WRITE | BLOCKING, |ctx, args| blocking_pop(ctx, args, End::Back))
        .keys(Keys::at(1, TAKES).through(-2))
        .doc("2.0.0", TIMED, "Takes the back element of the first list to have one, or waits."),
    Command::new("lmpop", -4, WRITE, lmpop).keys(Keys::at(1, TAKES).counted()).doc(
        "7.0.0",
        "numkeys:integer key... <LEFT|RIGHT> [COUNT count:integer]",
        "Takes elements from the first list that has any.",
    ),
    Command::new("blmpop", -5, WRITE | BLOCKING, blmpop).keys(Keys::at(2, TAKES).counted()).doc(
        "7.0.0",
        "timeout:double numkeys:integer key... <LEFT|RIGHT> [COUNT count:integer]",
        "Takes elements from the first list that has any, or waits.",
    ),
]);

/// Replies with one element, or with a `count` with an array of up to that many.
#[inline(always)]
fn take(
    list: &mut Edit<List>,
    reply: &mut Reply,
    end: End,
    count: Option<usize>,
    limit: ListLimit,
) {
    let taken = count.map_or(1, |count| count.min(list.len()));
    expect_work(taken);
    if count.is_some() {
        reply.array(taken);
    }
    list.iter(end).take(taken).for_each(|element| reply.bulk(element));
    // A reply that is too large becomes an error, and then the elements must stay.
    if taken > 0 && !reply.overflowed() {
        list.discard(end, taken, limit);
        list.changed(pop_event(end));
    }
}

#[inline(always)]
fn pop(ctx: &mut Context, args: Args, end: End) -> Result {
    let count = match args[2..] {
        [] => None,
        [count] => Some(at_least(count, 0, "value is out of range, must be positive")?),
        _ => return Err(ctx.wrong_arity()),
    };
    match &mut ctx.step.edit::<List>(args.key(1))? {
        Some(list) => take(list, ctx.reply, end, count, limit(ctx.config)),
        None if count.is_some() => ctx.reply.null_array(),
        None => ctx.reply.null(),
    }
    Ok(())
}

/// A pop from the first of several lists that exists.
struct Choice {
    keys: Range<usize>,
    end: End,
    count: Option<usize>,
}

impl Choice {
    /// Reads LMPOP's arguments, which start at `index`.
    fn parse(args: Args, index: usize) -> Result<Self> {
        let (keys, end, count) = multi_pop(args, index, parse_end)?;
        Ok(Self { keys, end, count: Some(count) })
    }

    /// Says whether there was a list, and so a reply.
    fn try_pop(&self, ctx: &mut Context, args: Args) -> Result<bool> {
        for key in args.keys(self.keys.clone()) {
            if ctx.step.holds(key)
                && let Some(list) = &mut ctx.step.edit::<List>(key)?
            {
                ctx.log.instead(|log| {
                    log.word(if self.end == End::Front { "LPOP" } else { "RPOP" }).word(key.name);
                    if let Some(count) = self.count {
                        log.number(count.min(list.len()));
                    }
                });
                ctx.reply.array(2);
                ctx.reply.bulk(key.name);
                take(list, ctx.reply, self.end, self.count, limit(ctx.config));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn pop_or_wait(self, ctx: &mut Context, args: Args, timeout: &[u8]) -> Result {
        let timeout = blocking_timeout(timeout, ctx.step.now())?;
        if self.try_pop(ctx, args)? {
            return Ok(());
        }
        ctx.block(&args, BlockOn::new(self.keys, Type::List, timeout))
    }
}

fn blocking_pop(ctx: &mut Context, args: Args, end: End) -> Result {
    let last = args.len() - 1;
    Choice { keys: 1..last, end, count: None }.pop_or_wait(ctx, args, args[last])
}

fn lmpop(ctx: &mut Context, args: Args) -> Result {
    if !Choice::parse(args, 1)?.try_pop(ctx, args)? {
        ctx.reply.null_array();
    }
    Ok(())
}

fn blmpop(ctx: &mut Context, args: Args) -> Result {
    Choice::parse(args, 2)?.pop_or_wait(ctx, args, args[1])
}
