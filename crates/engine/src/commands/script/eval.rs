//! EVAL and SCRIPT.

use std::sync::Arc;

use super::{ONE_SUCCEEDS, family, is_flush_mode, key_range, runner};
use crate::commands::prelude::*;
use crate::scripting::Kind;
use crate::scripting::cache::Arrival;
use crate::scripting::run::Plan;

const BY_SOURCE: &str = "script numkeys:integer [key...] [arg...]";
const BY_SHA: &str = "sha1 numkeys:integer [key...] [arg...]";
const ON_EVERY_NODE: &str = "request_policy:all_nodes response_policy:all_succeeded";

pub(crate) static FAMILY: Family = family(&[
    runner("eval", false, |ctx, args| eval(ctx, args, false, false)).doc(
        "2.6.0",
        BY_SOURCE,
        "Runs a Lua script as one step.",
    ),
    runner("eval_ro", true, |ctx, args| eval(ctx, args, false, true)).doc(
        "7.0.0",
        BY_SOURCE,
        "Runs a Lua script that may not write.",
    ),
    runner("evalsha", false, |ctx, args| eval(ctx, args, true, false)).doc(
        "2.6.0",
        BY_SHA,
        "Runs a script that is known by its SHA-1.",
    ),
    runner("evalsha_ro", true, |ctx, args| eval(ctx, args, true, true)).doc(
        "7.0.0",
        BY_SHA,
        "Runs a known script, which may not write.",
    ),
    Command::container("script", SUBCOMMANDS).doc("2.6.0", "", "Manages the known scripts."),
]);

const SUBCOMMANDS: &[Command] = &[
    Command::new("script|load", 3, NO_SCRIPT | STALE, load).tips(ON_EVERY_NODE).doc(
        "2.6.0",
        "script",
        "Remembers a script and gives its SHA-1.",
    ),
    Command::new("script|exists", -3, NO_SCRIPT, exists)
        .tips("request_policy:all_shards response_policy:agg_logical_and")
        .doc("2.6.0", "sha1...", "Tells which scripts are known."),
    Command::new("script|flush", -2, NO_SCRIPT, flush).tips(ON_EVERY_NODE).doc(
        "2.6.0",
        "[ASYNC|SYNC]",
        "Forgets every script.",
    ),
    Command::new("script|kill", 2, NO_SCRIPT | ALLOW_BUSY, kill).tips(ONE_SUCCEEDS).doc(
        "2.6.0",
        "",
        "Ends the running scripts that have not written.",
    ),
    Command::help("script|help", "5.0.0"),
];

fn arrival(ctx: &Context, from_client: Arrival) -> Arrival {
    if ctx.db.now().is_replaying() { Arrival::Replay } else { from_client }
}

fn eval(ctx: &mut Context, args: Args, by_sha: bool, read_only_call: bool) -> Result {
    let unknown = || Error::coded("NOSCRIPT No matching script. Please use EVAL.");
    if by_sha && args[1].len() != 40 {
        return Err(unknown());
    }
    let keys = key_range(args, args.integer(2)?)?;
    let (engine, worker) = (Arc::clone(&ctx.engine), ctx.client.peer.origin.worker);
    let cache = &engine.scripting.cache;
    let script = if by_sha {
        cache.get(args[1]).ok_or_else(unknown)
    } else {
        cache.load(args[1], arrival(ctx, Arrival::Eval), worker, &engine.commands)
    }?;
    let plan = Plan {
        kind: Kind::Script,
        flags: script.flags,
        read_only_call,
        keeps_to_keys: script.keeps_to_keys,
        keys,
    };
    ctx.run_script(&plan, args, |call| {
        cache.with_machine(worker, |machine| {
            machine.prepare(&script).map(|()| machine.vm.eval(&script.sha, call))
        })
    })
}

fn load(ctx: &mut Context, args: Args) -> Result {
    let script = ctx.engine.scripting.cache.load(
        args[2],
        arrival(ctx, Arrival::Load),
        ctx.client.peer.origin.worker,
        &ctx.engine.commands,
    )?;
    ctx.reply.bulk(script.sha);
    Ok(())
}

fn exists(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|sha| ctx.reply.flag(ctx.engine.scripting.cache.get(sha).is_some()));
    Ok(())
}

fn flush(ctx: &mut Context, args: Args) -> Result {
    if !is_flush_mode(&args[2..]) {
        return Err(Error::message("SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    ctx.engine.scripting.cache.flush();
    ctx.reply.ok();
    Ok(())
}

fn kill(ctx: &mut Context, _: Args) -> Result {
    ctx.engine.scripting.kill(Kind::Script)?;
    ctx.reply.ok();
    Ok(())
}
