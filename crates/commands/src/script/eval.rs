//! EVAL and SCRIPT.

use engine::prelude::*;
use engine::scripting::ScriptKind;
use engine::scripting::cache::Arrival;

use super::{ONE_SUCCEEDS, family, key_range, runner};
use crate::common::is_flush_mode;
use crate::common::tips::ON_EVERY_NODE;

const BY_SOURCE: &str = "script numkeys:integer [key...] [arg...]";
const BY_SHA: &str = "sha1 numkeys:integer [key...] [arg...]";

pub(crate) static FAMILY: Family = family(&[
    runner("eval", false, Traits::RUNS_SOURCE.union(Traits::IN_LOGS), eval).doc(
        "2.6.0",
        BY_SOURCE,
        "Runs a Lua script as one step.",
    ),
    runner("eval_ro", true, Traits::RUNS_SOURCE, eval).doc(
        "7.0.0",
        BY_SOURCE,
        "Runs a Lua script that may not write.",
    ),
    runner("evalsha", false, Traits::RUNS_SHA.union(Traits::IN_LOGS), evalsha).doc(
        "2.6.0",
        BY_SHA,
        "Runs a script that is known by its SHA-1.",
    ),
    runner("evalsha_ro", true, Traits::RUNS_SHA, evalsha).doc(
        "7.0.0",
        BY_SHA,
        "Runs a known script, which may not write.",
    ),
    Command::container("script", SUBCOMMANDS).doc("2.6.0", "", "Manages the known scripts."),
]);

const SUBCOMMANDS: &[Command] = &[
    Command::new("script|load", 3, NO_SCRIPT | STALE, load)
        .traits(Traits::IN_LOGS)
        .tips(ON_EVERY_NODE)
        .doc("2.6.0", "script", "Remembers a script and gives its SHA-1."),
    Command::new("script|exists", -3, NO_SCRIPT, exists)
        .tips("request_policy:all_shards response_policy:agg_logical_and")
        .doc("2.6.0", "sha1...", "Tells which scripts are known."),
    Command::new("script|show", 3, NO_SCRIPT | STALE, show).doc(
        "8.0.0",
        "sha1",
        "Gives a script's source, as in Valkey.",
    ),
    Command::new("script|flush", -2, NO_SCRIPT, flush)
        .traits(Traits::IN_LOGS)
        .tips(ON_EVERY_NODE)
        .doc("2.6.0", "[ASYNC|SYNC]", "Forgets every script."),
    Command::new("script|kill", 2, NO_SCRIPT | ALLOW_BUSY, kill).tips(ONE_SUCCEEDS).doc(
        "2.6.0",
        "",
        "Ends the running scripts that have not written.",
    ),
    Command::help("script|help", "5.0.0"),
];

fn eval(ctx: &mut Context, args: Args) -> Result {
    let keys = key_range(args, args.integer(2)?)?;
    ctx.eval(args, keys)
}

fn evalsha(ctx: &mut Context, args: Args) -> Result {
    // Redis gives this error before any about the keys.
    if args[1].len() != 40 {
        return Err(Error::coded("NOSCRIPT No matching script. Please use EVAL."));
    }
    eval(ctx, args)
}

fn load(ctx: &mut Context, args: Args) -> Result {
    let arrival = if ctx.step.source().is_replayed() { Arrival::Replay } else { Arrival::Load };
    let cache = &ctx.engine.scripting.cache;
    expect_work(args[2].len());
    let script = cache.load(args[2], arrival, ctx.step.worker(), &ctx.engine.commands)?;
    ctx.reply.bulk(script.sha);
    Ok(())
}

fn exists(ctx: &mut Context, args: Args) -> Result {
    let (cache, worker) = (&ctx.engine.scripting.cache, ctx.step.worker());
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|sha| ctx.reply.flag(cache.get(sha, worker).is_some()));
    Ok(())
}

fn show(ctx: &mut Context, args: Args) -> Result {
    let source = ctx.engine.scripting.cache.source(args[2], ctx.step.worker());
    ctx.reply.bulk(source.ok_or(Error::coded("NOSCRIPT No matching script."))?);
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
    ctx.engine.scripting.kill(ScriptKind::Script)?;
    ctx.reply.ok();
    Ok(())
}
