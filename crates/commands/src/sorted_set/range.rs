//! Reading, counting, copying and removing ranges.

use std::ops::Range;

use engine::Handler;
use engine::prelude::*;
use keyspace::typed;
use store::SortedSet;

use super::bounds::{Bounds, By};
use super::{family, limits, remove_ranks, reply_members, store_result};

const fn reading(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -4, READONLY, handler).key(RO | ACCESS)
}

const fn counting(name: &'static str, handler: Handler) -> Command {
    Command::new(name, 4, READONLY | FAST, handler).key(RO | ACCESS)
}

const fn removing(name: &'static str, handler: Handler) -> Command {
    Command::new(name, 4, WRITE, handler).key(RW | DELETE)
}

pub(crate) static FAMILY: Family = family(&[
    reading("zrange", |ctx, args| list(ctx, args, None)).doc(
        "1.2.0",
        "key start stop [BYSCORE|BYLEX] [REV] [LIMIT (offset:integer count:integer)] [WITHSCORES]",
        "Lists the members in a range of ranks, scores or names.",
    ),
    reading("zrevrange", |ctx, args| list(ctx, args, Some((By::Rank, true)))).doc(
        "1.2.0",
        "key start:integer stop:integer [WITHSCORES]",
        "Lists the members in a range of ranks, counted from the highest score.",
    ),
    reading("zrangebyscore", |ctx, args| list(ctx, args, Some((By::Score, false)))).doc(
        "1.0.5",
        "key min:double max:double [WITHSCORES] [LIMIT (offset:integer count:integer)]",
        "Lists the members in a range of scores.",
    ),
    reading("zrevrangebyscore", |ctx, args| list(ctx, args, Some((By::Score, true)))).doc(
        "2.2.0",
        "key max:double min:double [WITHSCORES] [LIMIT (offset:integer count:integer)]",
        "Lists the members in a range of scores, highest first.",
    ),
    reading("zrangebylex", |ctx, args| list(ctx, args, Some((By::Name, false)))).doc(
        "2.8.9",
        "key min max [LIMIT (offset:integer count:integer)]",
        "Lists the members in a range of names, when all scores are equal.",
    ),
    reading("zrevrangebylex", |ctx, args| list(ctx, args, Some((By::Name, true)))).doc(
        "2.8.9",
        "key max min [LIMIT (offset:integer count:integer)]",
        "Lists the members in a range of names, last first.",
    ),
    Command::new("zrangestore", -5, WRITE | DENY_OOM, zrangestore)
        .keys(Keys::at(1, OW | UPDATE))
        .keys(Keys::at(2, RO | ACCESS))
        .doc(
            "6.2.0",
            "dst:key src:key min max [BYSCORE|BYLEX] [REV] [LIMIT (offset:integer count:integer)]",
            "Stores a range of a sorted set as another.",
        ),
    counting("zcount", |ctx, args| count(ctx, args, By::Score)).doc(
        "2.0.0",
        "key min:double max:double",
        "Counts the members in a range of scores.",
    ),
    counting("zlexcount", |ctx, args| count(ctx, args, By::Name)).doc(
        "2.8.9",
        "key min max",
        "Counts the members in a range of names.",
    ),
    removing("zremrangebyrank", |ctx, args| remove(ctx, args, By::Rank)).doc(
        "2.0.0",
        "key start:integer stop:integer",
        "Removes the members in a range of ranks.",
    ),
    removing("zremrangebyscore", |ctx, args| remove(ctx, args, By::Score)).doc(
        "1.2.0",
        "key min:double max:double",
        "Removes the members in a range of scores.",
    ),
    removing("zremrangebylex", |ctx, args| remove(ctx, args, By::Name)).doc(
        "2.8.9",
        "key min max",
        "Removes the members in a range of names.",
    ),
]);

/// The kind of range and whether it is reversed, for a command whose name says so.
type Preset = Option<(By, bool)>;

struct Query<'a> {
    bounds: Bounds<'a>,
    reversed: bool,
    offset: usize,
    most: usize,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// `options` start with the two ends of the range.
    #[inline]
    fn parse(mut options: Options<'a>, preset: Preset, stores: bool) -> Result<Self> {
        let (from, to) = (options.value()?, options.value()?);
        let (mut by, mut reversed) = preset.unzip();
        let (mut offset, mut most, mut with_scores) = (0, -1, false);
        while let Some(keyword) = options.keyword() {
            match keyword.bytes() {
                b"WITHSCORES" if !stores => with_scores = true,
                b"LIMIT" if options.rest().len() >= 2 => {
                    (offset, most) = (options.integer()?, options.integer()?)
                }
                b"REV" if reversed.is_none() => reversed = Some(true),
                b"BYSCORE" if by.is_none() => by = Some(By::Score),
                b"BYLEX" if by.is_none() => by = Some(By::Name),
                _ => return Err(Error::Syntax),
            }
        }
        let (by, reversed) = (by.unwrap_or(By::Rank), reversed.unwrap_or(false));
        match by {
            By::Rank if most != -1 => {
                return Err(Error::message(
                    "syntax error, LIMIT is only supported in combination with either BYSCORE or \
                     BYLEX",
                ));
            }
            By::Rank => offset = 0,
            By::Name if with_scores => {
                return Err(Error::message(
                    "syntax error, WITHSCORES not supported in combination with BYLEX",
                ));
            }
            _ => {}
        }
        let (min, max) = if reversed && by != By::Rank { (to, from) } else { (from, to) };
        // A negative offset skips everything, and a negative count takes everything.
        let [offset, most] =
            [offset, most].map(|number| usize::try_from(number).unwrap_or(usize::MAX));
        Ok(Self { bounds: Bounds::parse(by, min, max)?, reversed, offset, most, with_scores })
    }

    #[inline]
    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let within = self.bounds.ranks(set, self.reversed);
        let skipped = self.offset.min(within.len());
        let taken = self.most.min(within.len() - skipped);
        let start =
            if self.reversed { within.end - skipped - taken } else { within.start + skipped };
        expect_work(taken);
        start..start + taken
    }
}

fn list(ctx: &mut Context, args: Args, preset: Preset) -> Result {
    let query = Query::parse(args.options(2), preset, false)?;
    match ctx.step.read::<SortedSet>(args.key(1))?.map(|set| set.range(query.ranks(set))) {
        Some(members) if query.reversed => {
            reply_members(ctx.reply, members.rev(), query.with_scores)
        }
        Some(members) => reply_members(ctx.reply, members, query.with_scores),
        None => ctx.reply.array(0),
    }
    Ok(())
}

fn zrangestore(ctx: &mut Context, args: Args) -> Result {
    let query = Query::parse(args.options(3), None, true)?;
    let copy =
        |set: &SortedSet| SortedSet::from_members(set.range(query.ranks(set)), limits(ctx.config));
    let result = ctx.step.read(args.key(2))?.map(copy).unwrap_or_default();
    store_result(ctx, args.key(1), result, "zrangestore")
}

fn count(ctx: &mut Context, args: Args, by: By) -> Result {
    let bounds = Bounds::parse(by, args[2], args[3])?;
    ctx.reply.count(ctx.step.read(args.key(1))?.map_or(0, |set| bounds.ranks(set, false).len()));
    Ok(())
}

fn remove(ctx: &mut Context, args: Args, by: By) -> Result {
    let (bounds, event) =
        (Bounds::parse(by, args[2], args[3])?, Event::sorted_set(ctx.command_name()));
    let guard = ctx.step.key_mut_for_members::<SortedSet>(args.key(1), &[])?;
    let ranks = typed::<SortedSet>(guard.entry())?.map_or(0..0, |set| bounds.ranks(set, false));
    expect_work(ranks.len());
    ctx.reply.count(ranks.len());
    remove_ranks(guard, args[1], ranks, event, ctx.log).map(drop)
}
