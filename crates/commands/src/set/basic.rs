//! Adding, removing and finding the members of a set.

use engine::prelude::*;
use fastrand::Rng;
use keyspace::typed;
use smallvec::SmallVec;
use store::{Set, TimedMembers};

use super::{family, limits, reply_set};
use crate::common::collection::{self, pop_count, random};
use crate::common::deadline::Unit;
use crate::common::member_deadlines::{Retiming, block};

const SADD: Event = Event::set("sadd");
const SREM: Event = Event::set("srem");
const SPOP: Event = Event::set("spop");

pub(crate) static FAMILY: Family = family(&[
    Command::new("sadd", -3, WRITE | DENY_OOM | FAST, sadd).key(RW | INSERT).member(2).doc(
        "1.0.0",
        "key member...",
        "Adds members to a set.",
    ),
    Command::new("saddex", -4, WRITE | DENY_OOM | FAST, saddex).key(RW | INSERT | UPDATE).doc(
        "8.8.0",
        "key [KEEPTTL] seconds:integer member...",
        "Adds members to a set and gives them a TTL, with KEEPTTL only the new ones.",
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

fn sadd(ctx: &mut Context, args: Args) -> Result {
    let limits = limits(ctx.config);
    let mut edit = collection::edit::<Set>(ctx.step, args)?;
    let set = &mut *edit;
    let added = args[2..].iter().filter(|member| set.insert(member, limits)).count();
    if added > 0 {
        edit.changed(SADD);
    }
    ctx.reply.count(added);
    Ok(())
}

fn saddex(ctx: &mut Context, args: Args) -> Result {
    let keeps_ttl = args[2].eq_ignore_ascii_case(b"KEEPTTL");
    let [seconds, members @ ..] = &args[2 + usize::from(keeps_ttl)..] else {
        return Err(ctx.wrong_arity());
    };
    if members.is_empty() {
        return Err(ctx.wrong_arity());
    }
    if integer(seconds)? <= 0 {
        return Err(Error::InvalidExpireTime("saddex"));
    }
    let (now, limits) = (ctx.step.now(), limits(ctx.config));
    let deadline = block::deadline(Unit::Seconds, seconds, now, ctx.step.source(), "saddex")?;
    let mut set = collection::edit::<Set>(ctx.step, args)?;
    let mut retiming = Retiming::new(Some(deadline), now);
    let mut added = SmallVec::<[&[u8]; 8]>::new();
    for &member in members {
        let is_new = set.insert(member, limits);
        added.extend(is_new.then_some(member));
        if is_new || !keeps_ttl {
            retiming.apply(&mut *set, member, |_| true);
        }
    }
    if !added.is_empty() {
        set.changed(SADD);
        ctx.log.instead(|log| _ = log.word("SADD").word(args[1]).words(&added));
    }
    retiming.finish(&mut set, args[1], ctx.log);
    ctx.reply.count(added.len());
    Ok(())
}

fn srem(ctx: &mut Context, args: Args) -> Result {
    collection::remove::<Set>(ctx, args)
}

/// A member takes its deadline along, unless the destination has that member already.
fn smove(ctx: &mut Context, args: Args) -> Result {
    let (source, destination, member) = (args.key(1), args.key(2), args[3]);
    let guard = ctx.step.key_mut_for_members::<Set>(source, &[member])?;
    let set = typed::<Set>(guard.entry())?.filter(|set| !set.is_empty());
    let Some(found) = set.map(|set| set.deadline_of(member)) else {
        ctx.reply.flag(false);
        return Ok(());
    };
    typed::<Set>(ctx.step.key_mut_for_members::<Set>(destination, &[member])?.entry())?;
    ctx.reply.flag(found.is_some());
    let Some(deadline) = found.filter(|_| source.name != destination.name) else { return Ok(()) };
    if let Some(mut set) = ctx.step.key_mut_for_members::<Set>(source, &[member])?.edit::<Set>()? {
        set.remove(member);
        set.changed(SREM);
    }
    let guard = ctx.step.key_mut_for_members::<Set>(destination, &[member])?;
    let mut set = guard.edit_or_create::<Set>()?;
    if set.insert(member, limits(ctx.config)) {
        if deadline.is_some() {
            set.set_deadline(member, deadline);
        }
        set.changed(SADD);
    }
    Ok(())
}

fn spop(ctx: &mut Context, args: Args) -> Result {
    let count = pop_count(args)?;
    let mut guard = ctx.step.key_mut_for_members::<Set>(args.key(1), &[])?;
    let whole = typed::<Set>(guard.entry())?;
    let hides_members = whole.is_some_and(|set| set.hides_members());
    if !hides_members && count.is_some_and(|count| count >= whole.map_or(0, Set::len)) {
        reply_set(ctx.reply, whole);
        if guard.exists() && !ctx.reply.overflowed() {
            guard.notify(SPOP);
            guard.delete();
            ctx.log.instead(|log| _ = log.deletion(args[1], ctx.config.lazyfree_lazy_server_del));
        }
        return Ok(());
    }
    let wanted = count.unwrap_or(1).min(whole.map_or(0, Set::len));
    expect_work(wanted);
    let (mut rng, mut popped) = (Rng::new(), Vec::with_capacity(wanted));
    match whole {
        Some(set) if wanted == 1 => popped.extend(set.random(&mut rng).map(|it| it.to_vec())),
        Some(set) => random::pick_distinct(set, wanted, &mut rng, |it| popped.push(it.to_vec())),
        None => {}
    }
    match count {
        Some(_) => {
            ctx.reply.set(popped.len());
            popped.iter().for_each(|member| ctx.reply.bulk(member));
        }
        None => ctx.reply.bulk_or_null(popped.first()),
    }
    if popped.is_empty() || ctx.reply.overflowed() {
        return Ok(());
    }
    let mut set = guard.edit::<Set>()?.expect("it has these members");
    popped.iter().for_each(|member| _ = set.remove(member));
    set.changed(SPOP);
    collection::log_removal::<Set>(ctx.log, args[1], &popped);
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
