//! Adding, removing and finding the members of a set.

use std::iter;

use engine::prelude::*;
use fastrand::Rng;
use keyspace::typed;
use store::Set;

use super::{family, limits, reply_set};
use crate::common::collection::{self, pop_count, random};

const SADD: Event = Event::set("sadd");
const SREM: Event = Event::set("srem");
const SPOP: Event = Event::set("spop");

/// Keeps a replica from having to read one enormous command.
const MEMBERS_PER_LOGGED_SREM: usize = 1024;

pub(crate) static FAMILY: Family = family(&[
    Command::new("sadd", -3, WRITE | DENY_OOM | FAST, sadd).key(RW | INSERT).member(2).doc(
        "1.0.0",
        "key member...",
        "Adds members to a set.",
    ),
    Command::new("srem", -3, WRITE | FAST, srem).key(RW | DELETE).member(2).doc(
        "1.0.0",
        "key member...",
        "Removes members from a set.",
    ),
    Command::new("smove", 4, WRITE | FAST, smove)
        .keys(Keys::at(1, RW | ACCESS | DELETE))
        .keys(Keys::at(2, RW | INSERT))
        .doc("1.0.0", "source:key destination:key member", "Moves a member to another set."),
    Command::new("spop", -2, WRITE | FAST, spop)
        .key(RW | ACCESS | DELETE)
        .tips("nondeterministic_output")
        .doc("1.0.0", "key [count:integer]", "Takes members out of a set at random."),
    Command::new("scard", 2, READONLY | FAST, collection::len::<Set>).key(RO).doc(
        "1.0.0",
        "key",
        "Counts a set's members.",
    ),
    Command::new("sismember", 3, READONLY | FAST, sismember).key(RO).member(2).doc(
        "1.0.0",
        "key member",
        "Says whether a set has a member.",
    ),
    Command::new("smismember", -3, READONLY | FAST, smismember).key(RO | ACCESS).doc(
        "6.2.0",
        "key member...",
        "Says which of several members a set has.",
    ),
    Command::new("smembers", 2, READONLY, smembers)
        .key(RO | ACCESS)
        .tips("nondeterministic_output_order")
        .doc("1.0.0", "key", "Lists a set's members."),
    Command::new("srandmember", -2, READONLY, |ctx, args| random::members::<Set>(ctx, args, None))
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc(
            "1.0.0",
            "key [count:integer]",
            "Picks members at random; a negative count allows repeats.",
        ),
    Command::new("sscan", -3, READONLY, collection::scan::<Set>)
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc(
            "2.8.0",
            "key cursor:integer [MATCH pattern:pattern] [COUNT count:integer]",
            "Walks a set a few members at a time.",
        ),
]);

/// Returns how many of the members are new.
#[inline(always)]
fn add(ctx: &mut Context, key: Key, members: &[&[u8]]) -> Result<usize> {
    let limits = limits(ctx.config);
    let mut edit = ctx.step.edit_or_create::<Set>(key)?;
    let set = &mut *edit;
    let added = members.iter().filter(|member| set.insert(member, limits)).count();
    if added > 0 {
        edit.changed(SADD);
    }
    Ok(added)
}

fn sadd(ctx: &mut Context, args: Args) -> Result {
    add(ctx, args.key(1), &args[2..]).map(|added| ctx.reply.count(added))
}

fn srem(ctx: &mut Context, args: Args) -> Result {
    collection::remove::<Set>(ctx, args, SREM)
}

fn smove(ctx: &mut Context, args: Args) -> Result {
    let (source, destination, member) = (args.key(1), args.key(2), args[3]);
    let found = typed::<Set>(ctx.step.peek(source)?)?.map(|set| set.contains(member));
    if found.is_some() {
        typed::<Set>(ctx.step.peek(destination)?)?;
    }
    if found == Some(true) && source.name != destination.name {
        if let Some(mut set) = ctx.step.edit::<Set>(source)? {
            set.remove(member);
            set.changed(SREM);
        }
        add(ctx, destination, &[member])?;
    }
    ctx.reply.flag(found == Some(true));
    Ok(())
}

fn spop(ctx: &mut Context, args: Args) -> Result {
    let count = pop_count(args)?;
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let whole = typed::<Set>(guard.entry())?;
    if count.is_some_and(|count| count >= whole.map_or(0, Set::len)) {
        reply_set(ctx.reply, whole);
        if guard.exists() {
            guard.notify(SPOP);
            guard.delete();
            ctx.log.instead(|log| _ = log.deletion(args[1], ctx.config.lazyfree_lazy_server_del));
        }
        return Ok(());
    }
    let Some(mut set) = guard.edit::<Set>()? else {
        ctx.reply.null();
        return Ok(());
    };
    expect_work(count.unwrap_or(1));
    let mut rng = Rng::new();
    let popped: Vec<_> =
        iter::from_fn(|| set.pop_random(&mut rng)).take(count.unwrap_or(1)).collect();
    if count.is_some() {
        ctx.reply.set(popped.len());
    }
    popped.iter().for_each(|member| ctx.reply.bulk(member));
    if !popped.is_empty() {
        set.changed(SPOP);
    }
    for members in popped.chunks(MEMBERS_PER_LOGGED_SREM) {
        ctx.log.instead(|log| _ = log.word("SREM").word(args[1]).words(members));
    }
    Ok(())
}

fn sismember(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.flag(ctx.step.read::<Set>(args.key(1))?.is_some_and(|set| set.contains(args[2])));
    Ok(())
}

fn smismember(ctx: &mut Context, args: Args) -> Result {
    let set = ctx.step.read::<Set>(args.key(1))?;
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|member| ctx.reply.flag(set.is_some_and(|set| set.contains(member))));
    Ok(())
}

fn smembers(ctx: &mut Context, args: Args) -> Result {
    reply_set(ctx.reply, ctx.step.read(args.key(1))?);
    Ok(())
}
