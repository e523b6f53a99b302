//! Taking members from either end, at once or when there are some.

use std::ops::Range;

use engine::BlockOn;
use engine::prelude::*;
use keyspace::typed;
use resp::Reply;
use store::SortedSet;

use super::{family, remove_ranks};
use crate::common::collection::{multi_pop, pop_count};
use crate::common::deadline::blocking_timeout;

const KEY: u32 = RW | ACCESS | DELETE;

pub(crate) static FAMILY: Family = family(&[
    Command::new("zpopmin", -2, WRITE | FAST, |ctx, args| zpop(ctx, args, End::Min)).key(KEY).doc(
        "5.0.0",
        "key [count:integer]",
        "Takes out the members with the lowest scores.",
    ),
    Command::new("zpopmax", -2, WRITE | FAST, |ctx, args| zpop(ctx, args, End::Max)).key(KEY).doc(
        "5.0.0",
        "key [count:integer]",
        "Takes out the members with the highest scores.",
    ),
    Command::new("bzpopmin", -3, WRITE | BLOCKING | FAST, |ctx, args| bzpop(ctx, args, End::Min))
        .keys(Keys::at(1, KEY).through(-2))
        .doc(
            "5.0.0",
            "key... timeout:double",
            "Takes out the member with the lowest score, or waits for one.",
        ),
    Command::new("bzpopmax", -3, WRITE | BLOCKING | FAST, |ctx, args| bzpop(ctx, args, End::Max))
        .keys(Keys::at(1, KEY).through(-2))
        .doc(
            "5.0.0",
            "key... timeout:double",
            "Takes out the member with the highest score, or waits for one.",
        ),
    Command::new("zmpop", -4, WRITE | MOVABLE_KEYS, zmpop).keys(Keys::at(1, KEY).counted()).doc(
        "7.0.0",
        "numkeys:integer key... <MIN|MAX> [COUNT count:integer]",
        "Takes members from one end of the first sorted set that has any.",
    ),
    Command::new("bzmpop", -5, WRITE | BLOCKING | MOVABLE_KEYS, bzmpop)
        .keys(Keys::at(2, KEY).counted())
        .doc(
            "7.0.0",
            "timeout:double numkeys:integer key... <MIN|MAX> [COUNT count:integer]",
            "Takes members from one end of the first sorted set that has any, or waits for some.",
        ),
]);

#[derive(Clone, Copy)]
enum End {
    Min,
    Max,
}

/// How the reply lays out what was taken.
#[derive(Clone, Copy)]
enum Layout {
    Flat,
    Pairs,
    KeyAndFlat,
    KeyAndPairs,
}

impl Layout {
    fn reply_header(self, reply: &mut Reply, key: &[u8], count: usize) {
        match self {
            Self::Flat => reply.array(2 * count),
            Self::Pairs => reply.array(count),
            Self::KeyAndFlat => {
                reply.array(1 + 2 * count);
                reply.bulk(key);
            }
            Self::KeyAndPairs => {
                reply.array(2);
                reply.bulk(key);
                reply.array(count);
            }
        }
    }
}

struct Pop {
    keys: Range<usize>,
    end: End,
    count: usize,
    layout: Layout,
}

impl Pop {
    /// Reads ZMPOP's arguments, which start at `first`.
    fn parse(args: Args, first: usize) -> Result<Self> {
        let (keys, end, count) = multi_pop(args, first, |word| match Keyword::new(word).bytes() {
            b"MIN" => Ok(End::Min),
            b"MAX" => Ok(End::Max),
            _ => Err(Error::Syntax),
        })?;
        Ok(Self { keys, end, count, layout: Layout::KeyAndPairs })
    }

    /// Pops from the first key that exists and replies, or says that none does.
    fn attempt(&self, ctx: &mut Context, args: Args) -> Result<bool> {
        for key in args.keys(self.keys.clone()) {
            if !ctx.step.holds(key) {
                continue;
            }
            let guard = ctx.step.key_mut_for_members::<SortedSet>(key, &[])?;
            let set = typed::<SortedSet>(guard.entry())?;
            let Some(set) = set.filter(|set| !set.is_empty()) else { continue };
            let (len, count) = (set.len(), self.count.min(set.len()));
            let (ranks, event, command) = match self.end {
                End::Min => (0..count, "zpopmin", "ZPOPMIN"),
                End::Max => (len - count..len, "zpopmax", "ZPOPMAX"),
            };
            expect_work(count);
            self.reply(ctx.reply, key.name, set, ranks.clone());
            if ctx.reply.overflowed() {
                return Ok(true);
            }
            let is_logged =
                remove_ranks(guard, key.name, ranks, Event::sorted_set(event), ctx.log)?;
            match self.layout {
                _ if is_logged => {}
                Layout::KeyAndFlat => ctx.log.instead(|log| _ = log.word(command).word(key.name)),
                Layout::KeyAndPairs => {
                    ctx.log.instead(|log| _ = log.word(command).word(key.name).number(count))
                }
                Layout::Flat | Layout::Pairs => {}
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn reply(&self, reply: &mut Reply, key: &[u8], set: &SortedSet, ranks: Range<usize>) {
        self.layout.reply_header(reply, key, ranks.len());
        let write = |(member, score): (&[u8], f64)| {
            if matches!(self.layout, Layout::Pairs | Layout::KeyAndPairs) {
                reply.array(2);
            }
            reply.bulk(member);
            reply.double(score);
        };
        match self.end {
            End::Min => set.range(ranks).for_each(write),
            End::Max => set.range(ranks).rev().for_each(write),
        }
    }

    fn attempt_or_block(self, ctx: &mut Context, args: Args, timeout: &[u8]) -> Result {
        let timeout = blocking_timeout(timeout, ctx.step.now())?;
        if self.attempt(ctx, args)? {
            return Ok(());
        }
        ctx.block(&args, BlockOn::new(self.keys, Type::SortedSet, timeout))
    }
}

fn zpop(ctx: &mut Context, args: Args, end: End) -> Result {
    let count = pop_count(args)?;
    let layout = if count.is_some() && ctx.reply.is_resp3() { Layout::Pairs } else { Layout::Flat };
    if !(Pop { keys: 1..2, end, count: count.unwrap_or(1), layout }).attempt(ctx, args)? {
        ctx.reply.array(0);
    }
    Ok(())
}

fn bzpop(ctx: &mut Context, args: Args, end: End) -> Result {
    let last = args.len() - 1;
    let pop = Pop { keys: 1..last, end, count: 1, layout: Layout::KeyAndFlat };
    pop.attempt_or_block(ctx, args, args[last])
}

fn zmpop(ctx: &mut Context, args: Args) -> Result {
    if !Pop::parse(args, 1)?.attempt(ctx, args)? {
        ctx.reply.null_array();
    }
    Ok(())
}

fn bzmpop(ctx: &mut Context, args: Args) -> Result {
    Pop::parse(args, 2)?.attempt_or_block(ctx, args, args[1])
}
