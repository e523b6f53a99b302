//! Counting, emptying and swapping whole databases.

use engine::prelude::*;

use crate::common::tips::ON_EVERY_SHARD;
use crate::common::{database_index, is_flush_mode};

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: acl::KEYSPACE,
    commands: &[
        Command::new("dbsize", 1, READONLY | FAST, dbsize)
            .locks(lock_to_count)
            .tips("request_policy:all_shards response_policy:agg_sum")
            .doc("1.0.0", "", "Counts the keys of the selected database."),
        Command::new("flushdb", -1, WRITE, |ctx, args| flush(ctx, args, Some(ctx.step.db())))
            .locks_everything()
            .acl(acl::DANGEROUS)
            .tips(ON_EVERY_SHARD)
            .doc("1.0.0", "[ASYNC|SYNC]", "Deletes the keys of the selected database."),
        Command::new("flushall", -1, WRITE, |ctx, args| flush(ctx, args, None))
            .locks_everything()
            .acl(acl::DANGEROUS)
            .tips(ON_EVERY_SHARD)
            .doc("1.0.0", "[ASYNC|SYNC]", "Deletes the keys of every database."),
        Command::new("swapdb", 3, WRITE | FAST, swapdb).locks_everything().acl(acl::DANGEROUS).doc(
            "4.0.0",
            "index1:integer index2:integer",
            "Exchanges the keys of two databases.",
        ),
    ],
};

/// The totals need no stripe, but they include the keys of slots that come or go.
fn lock_to_count(ctx: &mut Context, args: Args) -> std::result::Result<(), store::Conflict> {
    if ctx.step.slot_states().are_ordinary() {
        lock_all_if_nested(ctx, args)?;
        return ctx.step.try_lock_for_totals();
    }
    ctx.step.try_lock_all()
}

fn dbsize(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(ctx.step.key_count() - ctx.step.count_hidden_keys());
    Ok(())
}

fn flush(ctx: &mut Context, args: Args, only: Option<u32>) -> Result {
    if !is_flush_mode(&args[1..]) {
        return Err(Error::Syntax);
    }
    ctx.step.flush(only);
    if only.is_none() && !ctx.step.source().is_replayed() {
        // Counted first, so that a snapshot taken now includes it.
        ctx.record_effects(args);
        ctx.engine.host.finish_flushall(ctx);
    } else {
        ctx.reply.ok();
    }
    Ok(())
}

fn swapdb(ctx: &mut Context, args: Args) -> Result {
    ctx.check_standalone("SWAPDB")?;
    for (word, message) in
        [(args[1], "invalid first DB index"), (args[2], "invalid second DB index")]
    {
        integer_within(word, i32::MIN.into()..=i32::MAX.into())
            .map_err(|_| Error::message(message))?;
    }
    let (first, second) = (database_index(ctx, args[1])?, database_index(ctx, args[2])?);
    ctx.step.swap(first, second);
    ctx.reply.ok();
    Ok(())
}
