//! Finding and removing single members.

use engine::prelude::*;
use resp::Reply;
use store::SortedSet;

use super::family;
use crate::common::collection::{self, random};

pub(crate) static FAMILY: Family = family(&[
    Command::new("zscore", 3, READONLY | FAST, zscore).key(RO | ACCESS).member(2).doc(
        "1.2.0",
        "key member",
        "Gives a member's score.",
    ),
    Command::new("zmscore", -3, READONLY | FAST, zmscore).key(RO | ACCESS).doc(
        "6.2.0",
        "key member...",
        "Gives the scores of several members.",
    ),
    Command::new("zrank", -3, READONLY | FAST, |ctx, args| rank(ctx, args, false))
        .key(RO | ACCESS)
        .member(2)
        .doc(
            "2.0.0",
            "key member [WITHSCORE]",
            "Gives a member's position, counted from the lowest score.",
        ),
    Command::new("zrevrank", -3, READONLY | FAST, |ctx, args| rank(ctx, args, true))
        .key(RO | ACCESS)
        .member(2)
        .doc(
            "2.0.0",
            "key member [WITHSCORE]",
            "Gives a member's position, counted from the highest score.",
        ),
    Command::new("zcard", 2, READONLY | FAST, collection::len::<SortedSet>).key(RO).doc(
        "1.2.0",
        "key",
        "Counts a sorted set's members.",
    ),
    Command::new("zrem", -3, WRITE | FAST, zrem).key(RW | DELETE).member(2).doc(
        "1.2.0",
        "key member...",
        "Removes members from a sorted set.",
    ),
    Command::new("zrandmember", -2, READONLY, zrandmember)
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc(
            "6.2.0",
            "key [count:integer [WITHSCORES]]",
            "Picks members at random; a negative count allows repeats.",
        ),
    Command::new("zscan", -3, READONLY, collection::scan::<SortedSet>)
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc(
            "2.8.0",
            "key cursor:integer [MATCH pattern:pattern] [COUNT count:integer] [NOSCORES]",
            "Walks a sorted set a few members at a time.",
        ),
]);

#[inline(always)]
fn reply_score(reply: &mut Reply, set: Option<&SortedSet>, member: &[u8]) {
    match set.and_then(|set| set.score(member)) {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

fn zscore(ctx: &mut Context, args: Args) -> Result {
    reply_score(ctx.reply, ctx.step.read(args.key(1))?, args[2]);
    Ok(())
}

fn zmscore(ctx: &mut Context, args: Args) -> Result {
    let set = ctx.step.read(args.key(1))?;
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|member| reply_score(ctx.reply, set, member));
    Ok(())
}

fn rank(ctx: &mut Context, args: Args, reversed: bool) -> Result {
    let with_score = match args[3..] {
        [] => false,
        [word] if word.eq_ignore_ascii_case(b"WITHSCORE") => true,
        [_] => return Err(Error::Syntax),
        _ => return Err(ctx.wrong_arity()),
    };
    let found = ctx.step.read::<SortedSet>(args.key(1))?.and_then(|set| {
        let (rank, score) = set.rank(args[2])?;
        Some((if reversed { set.len() - 1 - rank } else { rank }, score))
    });
    match (found, with_score) {
        (Some((rank, _)), false) => ctx.reply.count(rank),
        (Some((rank, score)), true) => {
            ctx.reply.array(2);
            ctx.reply.count(rank);
            ctx.reply.double(score);
        }
        (None, false) => ctx.reply.null(),
        (None, true) => ctx.reply.null_array(),
    }
    Ok(())
}

fn zrem(ctx: &mut Context, args: Args) -> Result {
    collection::remove::<SortedSet>(ctx, args)
}

fn zrandmember(ctx: &mut Context, args: Args) -> Result {
    random::members::<SortedSet>(ctx, args, Some("WITHSCORES"))
}
