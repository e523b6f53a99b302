//! Reading, writing and listing fields.

use engine::prelude::*;
use store::{Field, Hash};

use super::{HSET, edit, family, limits};
use crate::common::collection::{self, random};

const ADDS: u32 = WRITE | DENY_OOM | FAST;

pub(crate) static FAMILY: Family = family(&[
    Command::new("hget", 3, READONLY | FAST, hget).key(RO | ACCESS).member(2).doc(
        "2.0.0",
        "key field",
        "Gives a field's value.",
    ),
    Command::new("hmget", -3, READONLY | FAST, hmget).key(RO | ACCESS).member(2).doc(
        "2.0.0",
        "key field...",
        "Gives the values of several fields.",
    ),
    Command::new("hset", -4, ADDS, hset).key(RW | UPDATE).member(2).doc(
        "2.0.0",
        "key (field value)...",
        "Stores fields, and counts the new ones.",
    ),
    Command::new("hmset", -4, ADDS, hmset).key(RW | UPDATE).doc(
        "2.0.0",
        "key (field value)...",
        "Stores fields.",
    ),
    Command::new("hsetnx", 4, ADDS, hsetnx).key(RW | INSERT).member(2).doc(
        "2.0.0",
        "key field value",
        "Stores a field if the hash does not have it.",
    ),
    Command::new("hdel", -3, WRITE | FAST, hdel).key(RW | DELETE).member(2).doc(
        "2.0.0",
        "key field...",
        "Removes fields.",
    ),
    Command::new("hexists", 3, READONLY | FAST, hexists).key(RO).member(2).doc(
        "2.0.0",
        "key field",
        "Says whether a hash has a field.",
    ),
    Command::new("hstrlen", 3, READONLY | FAST, hstrlen).key(RO).member(2).doc(
        "3.2.0",
        "key field",
        "Gives the length of a field's value.",
    ),
    Command::new("hlen", 2, READONLY | FAST, collection::len::<Hash>).key(RO).doc(
        "2.0.0",
        "key",
        "Counts a hash's fields.",
    ),
    Command::new("hgetall", 2, READONLY, hgetall)
        .key(RO | ACCESS)
        .tips("nondeterministic_output_order")
        .doc("2.0.0", "key", "Lists a hash's fields with their values."),
    Command::new("hkeys", 2, READONLY, |ctx, args| list(ctx, args, |field| field.name))
        .key(RO | ACCESS)
        .tips("nondeterministic_output_order")
        .doc("2.0.0", "key", "Lists the names of a hash's fields."),
    Command::new("hvals", 2, READONLY, |ctx, args| list(ctx, args, |field| field.value))
        .key(RO | ACCESS)
        .tips("nondeterministic_output_order")
        .doc("2.0.0", "key", "Lists a hash's values."),
    Command::new("hrandfield", -2, READONLY, hrandfield)
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc(
            "6.2.0",
            "key [count:integer [WITHVALUES]]",
            "Picks fields at random; a negative count allows repeats.",
        ),
    Command::new("hscan", -3, READONLY, collection::scan::<Hash>)
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc(
            "2.8.0",
            "key cursor:integer [MATCH pattern:pattern] [COUNT count:integer] [NOVALUES]",
            "Walks a hash a few fields at a time.",
        ),
]);

/// The value of the field that follows the key.
#[inline(always)]
fn value<'a>(step: &'a mut Step, args: Args<'a>) -> Result<Option<&'a [u8]>> {
    Ok(step.read::<Hash>(args.key(1))?.and_then(|hash| hash.get(args[2])))
}

fn hget(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.bulk_or_null(value(ctx.step, args)?);
    Ok(())
}

fn hexists(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.flag(value(ctx.step, args)?.is_some());
    Ok(())
}

fn hstrlen(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(value(ctx.step, args)?.map_or(0, <[u8]>::len));
    Ok(())
}

fn hmget(ctx: &mut Context, args: Args) -> Result {
    let hash = ctx.step.read::<Hash>(args.key(1))?;
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|name| ctx.reply.bulk_or_null(hash.and_then(|hash| hash.get(name))));
    Ok(())
}

/// Stores the pairs that follow the key, and returns how many fields are new.
#[inline(always)]
fn store_pairs(ctx: &mut Context, args: Args) -> Result<usize> {
    let (pairs, []) = args[2..].as_chunks() else { return Err(ctx.wrong_arity()) };
    let limits = limits(ctx.config);
    let mut guard = edit(ctx.step, args)?;
    let hash = &mut *guard;
    let added = pairs.iter().filter(|[name, value]| hash.insert(name, value, limits)).count();
    guard.changed_members(HSET, pairs.iter().map(|[name, _]| *name));
    Ok(added)
}

fn hset(ctx: &mut Context, args: Args) -> Result {
    store_pairs(ctx, args).map(|added| ctx.reply.count(added))
}

fn hmset(ctx: &mut Context, args: Args) -> Result {
    store_pairs(ctx, args).map(|_| ctx.reply.ok())
}

fn hsetnx(ctx: &mut Context, args: Args) -> Result {
    let mut hash = edit(ctx.step, args)?;
    let absent = hash.get(args[2]).is_none();
    if absent {
        hash.insert(args[2], args[3], limits(ctx.config));
        hash.changed_members(HSET, [args[2]]);
    }
    ctx.reply.flag(absent);
    Ok(())
}

fn hdel(ctx: &mut Context, args: Args) -> Result {
    collection::remove::<Hash>(ctx, args)
}

fn hgetall(ctx: &mut Context, args: Args) -> Result {
    let hash = ctx.step.read::<Hash>(args.key(1))?;
    expect_work(hash.map_or(0, Hash::len));
    ctx.reply.map(hash.map_or(0, Hash::len));
    hash.into_iter().flat_map(Hash::iter).for_each(|field| {
        ctx.reply.bulk(field.name);
        ctx.reply.bulk(field.value);
    });
    Ok(())
}

fn list(ctx: &mut Context, args: Args, part: impl Fn(Field<'_>) -> &[u8]) -> Result {
    let hash = ctx.step.read::<Hash>(args.key(1))?;
    expect_work(hash.map_or(0, Hash::len));
    ctx.reply.array(hash.map_or(0, Hash::len));
    hash.into_iter().flat_map(Hash::iter).for_each(|field| ctx.reply.bulk(part(field)));
    Ok(())
}

fn hrandfield(ctx: &mut Context, args: Args) -> Result {
    random::members::<Hash>(ctx, args, Some("WITHVALUES"))
}
