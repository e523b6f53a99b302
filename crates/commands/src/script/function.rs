//! FCALL and FUNCTION.

use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::Handler;
use engine::prelude::*;
use engine::scripting::functions::{Libraries, Library, Machine, Source};
use engine::scripting::{ScriptKind, header};
use rdb::{Decoder, Encoder};
use resp::Reply;
use store::STRIPES;

use super::{ONE_SUCCEEDS, family, key_range, runner};
use crate::common::is_flush_mode;
use crate::common::tips::ON_EVERY_SHARD;

const CALL: &str = "function numkeys:integer [key...] [arg...]";
/// Each library has a limit of its own, and this is the one for all of a FUNCTION RESTORE.
const RESTORE_TIME: Duration = Duration::from_secs(5);

/// Libraries are in snapshots and in the log, so a change to them is ordered with every other.
const fn changer(name: &'static str, arity: i32, flags: u32, handler: Handler) -> Command {
    Command::new(name, arity, flags | WRITE | NO_SCRIPT, handler)
        .locks_all_writers()
        .tips(ON_EVERY_SHARD)
}

pub(crate) static FAMILY: Family = family(&[
    runner("fcall", false, Traits::RUNS_FUNCTION, fcall).doc(
        "7.0.0",
        CALL,
        "Runs a library's function as one step.",
    ),
    runner("fcall_ro", true, Traits::RUNS_FUNCTION, fcall).doc(
        "7.0.0",
        CALL,
        "Runs a function that has the no-writes flag.",
    ),
    Command::container("function", SUBCOMMANDS).doc("7.0.0", "", "Manages libraries of functions."),
]);

const SUBCOMMANDS: &[Command] = &[
    changer("function|load", -3, DENY_OOM, load).doc(
        "7.0.0",
        "[REPLACE] function-code",
        "Adds a library.",
    ),
    changer("function|delete", 3, 0, delete).doc("7.0.0", "library-name", "Removes a library."),
    changer("function|flush", -2, 0, flush).doc("7.0.0", "[ASYNC|SYNC]", "Removes every library."),
    changer("function|restore", -3, DENY_OOM, restore).doc(
        "7.0.0",
        "serialized-value [FLUSH|APPEND|REPLACE]",
        "Adds the libraries that FUNCTION DUMP gave.",
    ),
    Command::new("function|dump", 2, NO_SCRIPT, dump).doc(
        "7.0.0",
        "",
        "Gives every library, for FUNCTION RESTORE.",
    ),
    Command::new("function|list", -2, NO_SCRIPT, list).tips("nondeterministic_output_order").doc(
        "7.0.0",
        "[LIBRARYNAME library-name-pattern] [WITHCODE]",
        "Describes the libraries and their functions.",
    ),
    Command::new("function|stats", 2, NO_SCRIPT | ALLOW_BUSY, stats)
        .tips("nondeterministic_output request_policy:all_shards response_policy:special")
        .doc("7.0.0", "", "Describes the running function, and counts the libraries."),
    Command::new("function|kill", 2, NO_SCRIPT | ALLOW_BUSY, kill).tips(ONE_SUCCEEDS).doc(
        "7.0.0",
        "",
        "Ends the running function, if it has not written.",
    ),
    Command::help("function|help", "7.0.0"),
];

/// Finds a function, with the locks that it needs to start. A change to the libraries takes the
/// token and every stripe, so either one keeps the function from being replaced.
fn find(ctx: &mut Context, args: Args) -> Result<(Arc<Library>, usize)> {
    if args.declared_keys().next().is_none() && !ctx.step.has_token() {
        ctx.step.try_lock(ctx.step.worker() % STRIPES)?;
    }
    let found = ctx.engine.scripting.functions.libraries.read().function(args[1]);
    let (library, index) = found.ok_or(Error::message("Function not found"))?;
    if !library.runs_in_parallel(index, ctx.config.lua_enable_deprecated_api) {
        ctx.step.try_take_token()?;
    }
    Ok((library, index))
}

fn fcall(ctx: &mut Context, args: Args) -> Result {
    let (library, index) = find(ctx, args)?;
    let keys = key_range(
        args,
        args.integer(2).map_err(|_| Error::message("Bad number of keys provided"))?,
    )?;
    ctx.call_function(&library, index, args, keys)
}

fn change<T>(
    ctx: &mut Context,
    change: impl FnOnce(&mut Libraries, &mut Machine) -> Result<T>,
) -> Result<T> {
    let result = ctx.engine.scripting.functions.change(change)?;
    ctx.step.count_change();
    Ok(result)
}

fn source_of(ctx: &Context) -> Source {
    if ctx.step.source().is_replayed() { Source::Stored } else { Source::Client }
}

fn load(ctx: &mut Context, args: Args) -> Result {
    let (options, source) = (&args[2..args.len() - 1], args[args.len() - 1]);
    if let Some(unknown) = options.iter().find(|word| !word.eq_ignore_ascii_case(b"replace")) {
        return Err(Error::message(format!("Unknown option given: {}", quoted(unknown))));
    }
    let (replaces, from) = (!options.is_empty(), source_of(ctx));
    // Loading runs the library's code, for as long as that takes.
    ctx.leave_worker();
    let name = change(ctx, |libraries, machine| machine.load(libraries, source, replaces, from))?;
    ctx.reply.bulk(name);
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let name = String::from_utf8_lossy(args[2]);
    change(ctx, |libraries, _| {
        libraries.remove(&name).then_some(()).ok_or(Error::message("Library not found"))
    })?;
    ctx.reply.ok();
    Ok(())
}

fn flush(ctx: &mut Context, args: Args) -> Result {
    if args.len() > 3 {
        return Err(Error::subcommand_syntax(&args));
    }
    if !is_flush_mode(&args[2..]) {
        return Err(Error::message("FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    change(ctx, |libraries, _| Ok(std::mem::take(libraries)))?;
    ctx.reply.ok();
    Ok(())
}

fn dump(ctx: &mut Context, _: Args) -> Result {
    let mut encoder = Encoder::new(ctx.config.rdbcompression);
    ctx.engine.scripting.functions.sources().iter().for_each(|source| encoder.function(source));
    ctx.reply.bulk(encoder.into_payload());
    Ok(())
}

fn restore(ctx: &mut Context, args: Args) -> Result {
    let (flushes, replaces) = match args.options(3).keyword().as_ref().map(Keyword::bytes) {
        _ if args.len() > 4 => return Err(Error::subcommand_syntax(&args)),
        None | Some(b"APPEND") => (false, false),
        Some(b"REPLACE") => (false, true),
        Some(b"FLUSH") => (true, false),
        Some(_) => {
            return Err(Error::message(
                "Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    if !Decoder::is_intact(args[2], !ctx.engine.checks_checksums()) {
        return Err(Error::message("DUMP payload version or checksum are wrong"));
    }
    let sources =
        Decoder::functions(args[2]).map_err(|_| Error::message("given type is not a function"))?;
    ctx.leave_worker();
    let (from, began) = (source_of(ctx), Instant::now());
    change(ctx, |libraries, machine| {
        let mut changed = if flushes { Libraries::default() } else { libraries.clone() };
        for source in &sources {
            let (_, name) = header::of_library(source)?;
            if !replaces && changed.by_name.contains_key(&name) {
                return Err(Error::message(format!("Library {name} already exists")));
            }
            if from == Source::Client && began.elapsed() > RESTORE_TIME {
                return Err(Error::message("FUNCTION RESTORE timeout"));
            }
            machine.load(&mut changed, source, true, from)?;
        }
        *libraries = changed;
        Ok(())
    })?;
    ctx.reply.ok();
    Ok(())
}

fn list(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut with_code, mut pattern) = (args.options(2), false, None);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"WITHCODE" if !with_code => with_code = true,
            b"LIBRARYNAME" if pattern.is_none() => {
                pattern = Some(
                    options
                        .value()
                        .map_err(|_| Error::message("library name argument was not given"))?,
                );
            }
            _ => {
                return Err(Error::message(format!("Unknown argument {}", quoted(options.last()))));
            }
        }
    }
    let libraries = ctx.engine.scripting.functions.libraries.read();
    let is_wanted = |library: &&Arc<Library>| {
        pattern.is_none_or(|it| glob::matches_ignoring_case(it, library.name.as_bytes()))
    };
    ctx.reply.array(libraries.by_name.values().filter(is_wanted).count());
    libraries
        .by_name
        .values()
        .filter(is_wanted)
        .for_each(|library| describe(ctx.reply, library, with_code));
    Ok(())
}

fn describe(reply: &mut Reply, library: &Library, with_code: bool) {
    reply.map(3 + usize::from(with_code));
    ["library_name", &library.name, "engine", "LUA", "functions"]
        .iter()
        .for_each(|word| reply.bulk(word));
    reply.array(library.functions.len());
    for function in &library.functions {
        reply.map(3);
        ["name", &function.name, "description"].iter().for_each(|word| reply.bulk(word));
        reply.bulk_or_null(function.description.as_ref());
        reply.bulk("flags");
        reply.set(function.flags.len());
        function.flags.iter().for_each(|flag| reply.status(flag));
    }
    if with_code {
        reply.bulk("library_code");
        reply.bulk(&library.source);
    }
}

fn stats(ctx: &mut Context, _: Args) -> Result {
    if ctx.engine.restrictions().busy == Some(ScriptKind::Script) {
        return Err(ScriptKind::Script.busy());
    }
    let (scripting, reply) = (&ctx.engine.scripting, &mut *ctx.reply);
    reply.map(2);
    reply.bulk("running_script");
    match scripting.running.lock().iter().find(|running| running.kind == ScriptKind::Function) {
        Some(running) => {
            reply.map(3);
            [&b"name"[..], &running.words[1], b"command"].iter().for_each(|word| reply.bulk(word));
            reply.bulks(&running.words);
            reply.bulk("duration_ms");
            reply.count(ctx.step.now().0.saturating_sub(running.began) as usize);
        }
        None => reply.null(),
    }
    let libraries = scripting.functions.libraries.read();
    reply.bulk("engines");
    reply.map(1);
    reply.bulk("LUA");
    reply.map(2);
    for (name, count) in [
        ("libraries_count", libraries.by_name.len()),
        ("functions_count", libraries.function_count()),
    ] {
        reply.bulk(name);
        reply.count(count);
    }
    Ok(())
}

fn kill(ctx: &mut Context, _: Args) -> Result {
    ctx.engine.scripting.kill(ScriptKind::Function)?;
    ctx.reply.ok();
    Ok(())
}
