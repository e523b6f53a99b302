//! Intersections, unions and differences of sets.

use std::cmp::Reverse;
use std::ops::Range;
use std::ptr;

use engine::Handler;
use engine::prelude::*;
use keyspace::typed;
use store::{Set, SetLimits, SetMember};

use super::{family, limits, reply_set};
use crate::common::collection::{self, count_limit, probing_is_cheaper};
use crate::common::work::noting_progress;

const fn reading(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, -2, READONLY, handler)
        .keys(Keys::at(1, RO | ACCESS).through(-1))
        .tips("nondeterministic_output_order")
        .doc("1.0.0", "key...", summary)
}

const fn storing(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, -3, WRITE | DENY_OOM, handler)
        .keys(Keys::at(1, OW | UPDATE))
        .keys(Keys::at(2, RO | ACCESS).through(-1))
        .doc("1.0.0", "destination:key key...", summary)
}

pub(crate) static FAMILY: Family = family(&[
    reading("sinter", sinter, "Lists the members that are in all the sets."),
    reading(
        "sunion",
        |ctx, args| list(ctx, args, union),
        "Lists the members that are in any of the sets.",
    ),
    reading(
        "sdiff",
        |ctx, args| list(ctx, args, difference),
        "Lists the members that are in the first set only.",
    ),
    storing(
        "sinterstore",
        |ctx, args| store(ctx, args, intersection),
        "Stores the members that are in all the sets.",
    ),
    storing(
        "sunionstore",
        |ctx, args| store(ctx, args, union),
        "Stores the members that are in any of the sets.",
    ),
    storing(
        "sdiffstore",
        |ctx, args| store(ctx, args, difference),
        "Stores the members that are in the first set only.",
    ),
    Command::new("sintercard", -3, READONLY | MOVABLE_KEYS, sintercard)
        .keys(Keys::at(1, RO | ACCESS).counted())
        .doc(
            "7.0.0",
            "numkeys:integer key... [LIMIT limit:integer]",
            "Counts the members that are in all the sets.",
        ),
]);

/// At least one set, with `None` for a missing key.
type Sources<'a> = Vec<Option<&'a Set>>;
type Operation = fn(Sources, SetLimits) -> Set;

fn sources<'a>(step: &'a mut Step, args: Args, keys: Range<usize>) -> Result<Sources<'a>> {
    step.find_all(args.keys(keys))?.into_iter().map(typed).collect()
}

fn collect<'a>(members: impl Iterator<Item = SetMember<'a>>, limits: SetLimits) -> Set {
    let mut set = Set::default();
    members.for_each(|member| _ = set.insert(&member, limits));
    set
}

fn common_members(sources: Sources<'_>) -> impl Iterator<Item = SetMember<'_>> {
    let mut sets: Vec<_> = sources.into_iter().collect::<Option<_>>().unwrap_or_default();
    sets.sort_by_key(|set| set.len());
    let smallest = sets.first().copied();
    sets.retain(|&set| smallest.is_some_and(|smallest| !ptr::eq(set, smallest)));
    let candidates = noting_progress(smallest.into_iter().flat_map(Set::iter));
    candidates.filter(move |member| sets.iter().all(|set| set.contains(member)))
}

fn intersection(sources: Sources, limits: SetLimits) -> Set {
    collect(common_members(sources), limits)
}

fn union(sources: Sources, limits: SetLimits) -> Set {
    expect_work(sources.iter().flatten().map(|set| set.len()).sum());
    collect(sources.into_iter().flatten().flat_map(Set::iter), limits)
}

fn difference(sources: Sources, limits: SetLimits) -> Set {
    let Some(first) = sources[0] else { return Set::default() };
    let mut others: Vec<&Set> = sources[1..].iter().flatten().copied().collect();
    expect_work(first.len().saturating_mul(others.len().max(1)));
    if probing_is_cheaper(first.len(), others.iter().map(|set| set.len())) {
        others.sort_by_key(|set| Reverse(set.len()));
        let kept = first.iter().filter(|member| !others.iter().any(|set| set.contains(member)));
        return collect(kept, limits);
    }
    let mut rest = collect(first.iter(), limits);
    others.into_iter().flat_map(Set::iter).for_each(|member| _ = rest.remove(&member));
    rest
}

fn list(ctx: &mut Context, args: Args, operation: Operation) -> Result {
    let result = operation(sources(ctx.step, args, 1..args.len())?, limits(ctx.config));
    reply_set(ctx.reply, Some(&result));
    Ok(())
}

fn store(ctx: &mut Context, args: Args, operation: Operation) -> Result {
    let event = Event::set(ctx.command_name());
    let result = operation(sources(ctx.step, args, 2..args.len())?, limits(ctx.config));
    ctx.reply.count(result.len());
    collection::store(ctx, args.key(1), result, event)
}

fn sinter(ctx: &mut Context, args: Args) -> Result {
    let (mark, mut count) = (ctx.reply.mark(), 0);
    for member in common_members(sources(ctx.step, args, 1..args.len())?) {
        ctx.reply.bulk(member);
        count += 1;
    }
    ctx.reply.insert(mark, |reply| reply.set(count));
    Ok(())
}

fn sintercard(ctx: &mut Context, args: Args) -> Result {
    let count = at_least(args[1], 1, "numkeys should be greater than 0")?;
    if count > args.len() - 2 {
        return Err(Error::message("Number of keys can't be greater than number of args"));
    }
    let limit = count_limit(args.options(2 + count))?;
    ctx.reply.count(common_members(sources(ctx.step, args, 2..2 + count)?).take(limit).count());
    Ok(())
}
