//! MULTI, EXEC and WATCH.

use engine::prelude::*;
use store::Conflict;

const CONTROLS: u32 = ANY_STATE | FAST | ALLOW_BUSY;

pub(crate) static FAMILY: Family = Family {
    group: "transactions",
    category: acl::TRANSACTION,
    commands: &[
        Command::new("multi", 1, CONTROLS | UNQUEUED, multi).traits(Traits::OPENS_TRANSACTION).doc(
            "1.2.0",
            "",
            "Starts queueing commands for a transaction.",
        ),
        Command::new("exec", 1, ANY_STATE | SKIP_SLOWLOG | UNQUEUED, |ctx, _| {
            ctx.run_transaction()
        })
        .traits(Traits::RUNS_TRANSACTION)
        .locks(|ctx, _| ctx.try_lock_transaction())
        .doc("1.2.0", "", "Runs the queued commands as one step."),
        Command::new("discard", 1, CONTROLS | UNQUEUED, discard).locks(lock_watched).doc(
            "2.0.0",
            "",
            "Drops the queued commands.",
        ),
        Command::new("watch", -2, CONTROLS | UNQUEUED, watch)
            .keys(Keys::at(1, RO).through(-1))
            .doc("2.2.0", "key...", "Has the next transaction fail if any of these keys changes."),
        Command::new("unwatch", 1, CONTROLS, unwatch).locks(lock_watched).doc(
            "2.2.0",
            "",
            "Forgets the watched keys.",
        ),
    ],
};

pub(super) fn lock_watched(ctx: &mut Context, _: Args) -> std::result::Result<(), Conflict> {
    ctx.try_lock_watched()
}

fn multi(ctx: &mut Context, _: Args) -> Result {
    if ctx.client.transaction.is_some() {
        return Err(Error::message("MULTI calls can not be nested"));
    }
    ctx.open_transaction();
    ctx.reply.ok();
    Ok(())
}

fn discard(ctx: &mut Context, _: Args) -> Result {
    if ctx.client.transaction.is_none() {
        return Err(Error::message("DISCARD without MULTI"));
    }
    ctx.abandon_transaction();
    ctx.reply.ok();
    Ok(())
}

fn watch(ctx: &mut Context, args: Args) -> Result {
    if ctx.client.transaction.is_some() {
        return Err(Error::message("WATCH inside MULTI is not allowed"));
    }
    ctx.watch(args)?;
    ctx.reply.ok();
    Ok(())
}

fn unwatch(ctx: &mut Context, _: Args) -> Result {
    ctx.unwatch();
    ctx.reply.ok();
    Ok(())
}
