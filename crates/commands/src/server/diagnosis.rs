//! LATENCY and MONITOR: finding out what causes delays, and what clients are doing.

use std::collections::BTreeSet;
use std::fmt::Write;

use engine::prelude::*;
use stats::Series;

const PER_NODE: &str = "nondeterministic_output request_policy:all_nodes response_policy:special";

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[
        Command::container("latency", LATENCY).doc("2.8.13", "", "Tells of delays."),
        Command::new("monitor", 1, ADMIN | ANY_STATE, monitor).doc(
            "1.0.0",
            "",
            "Shows every command that the server runs.",
        ),
    ],
};

const LATENCY: &[Command] = &[
    Command::new("latency|latest", 2, ADMIN | ANY_STATE, latest).tips(PER_NODE).doc(
        "2.8.13",
        "",
        "Gives the latest and the longest delay of each cause.",
    ),
    Command::new("latency|history", 3, ADMIN | ANY_STATE, history).tips(PER_NODE).doc(
        "2.8.13",
        "event",
        "Gives the delays of one cause.",
    ),
    Command::new("latency|graph", 3, ADMIN | ANY_STATE, graph).tips(PER_NODE).doc(
        "2.8.13",
        "event",
        "Draws the delays of one cause.",
    ),
    Command::new("latency|doctor", 2, ADMIN | ANY_STATE, doctor).tips(PER_NODE).doc(
        "2.8.13",
        "",
        "Sums up the delays, with advice.",
    ),
    Command::new("latency|histogram", -2, ADMIN | ANY_STATE, histogram).tips(PER_NODE).doc(
        "7.0.0",
        "[command...]",
        "Tells how the running times of commands are distributed.",
    ),
    Command::new("latency|reset", -2, ADMIN | ANY_STATE, reset)
        .tips("request_policy:all_nodes response_policy:agg_sum")
        .doc("2.8.13", "[event...]", "Forgets the delays of some causes, or of all."),
    Command::help("latency|help", "2.8.13"),
];

fn monitor(ctx: &mut Context, _: Args) -> Result {
    if !ctx.can_block() {
        return Err(Error::message("MONITOR isn't allowed for DENY BLOCKING client"));
    }
    ctx.set_monitoring(true);
    ctx.reply.ok();
    Ok(())
}

fn latest(ctx: &mut Context, _: Args) -> Result {
    let (events, reply) = (ctx.engine.keyspace.stats.latency.0.lock(), &mut *ctx.reply);
    reply.array(events.len());
    for (event, series) in &*events {
        let (second, millis) = series.samples.back().copied().unwrap_or_default();
        reply.array(4);
        reply.bulk(event);
        [second, millis, series.longest_ever].iter().for_each(|&it| reply.integer(it as i64));
    }
    Ok(())
}

fn history(ctx: &mut Context, args: Args) -> Result {
    let series = ctx.engine.keyspace.stats.latency.series(args[2]).unwrap_or_default();
    ctx.reply.array(series.samples.len());
    for (second, millis) in series.samples {
        ctx.reply.array(2);
        ctx.reply.integer(second as i64);
        ctx.reply.integer(millis as i64);
    }
    Ok(())
}

fn delays(series: &Series) -> impl Iterator<Item = u64> {
    series.samples.iter().map(|(_, millis)| *millis)
}

fn graph(ctx: &mut Context, args: Args) -> Result {
    const WIDTH: u64 = 56;
    let event = quoted(args[2]);
    let missing = || Error::message(format!("No samples available for event '{event}'"));
    let series = ctx.engine.keyspace.stats.latency.series(args[2]).ok_or_else(missing)?;
    let (high, low) = (delays(&series).max().unwrap_or(0), delays(&series).min().unwrap_or(0));
    let ever = series.longest_ever;
    let mut text = format!("{event} - high {high} ms, low {low} ms (all time high {ever} ms)\n");
    for (second, millis) in series.samples {
        let age = (ctx.step.now().0 / 1000).saturating_sub(second);
        let bar = "#".repeat((millis * WIDTH).div_ceil(high.max(1)) as usize);
        _ = writeln!(text, "{age:>6} s ago {millis:>6} ms {bar}");
    }
    ctx.reply.verbatim(text);
    Ok(())
}

fn advice(event: &str) -> &'static str {
    match event {
        "command" => "SLOWLOG GET names the commands. Walk large values with the SCAN family.",
        "fast-command" => "These commands are cheap, so the process was likely short of CPU.",
        "eviction-cycle" => "Raise maxmemory, or lower maxmemory-eviction-tenacity.",
        "expire-cycle" => "Very many keys expire at the same moment. Spread their deadlines.",
        _ => "The disk is slow. Consider a faster one, or appendfsync everysec.",
    }
}

fn doctor(ctx: &mut Context, _: Args) -> Result {
    let mut text = String::new();
    for (event, series) in &*ctx.engine.keyspace.stats.latency.0.lock() {
        let (count, ever) = (series.samples.len() as u64, series.longest_ever);
        let mean = delays(series).sum::<u64>() / count.max(1);
        _ = writeln!(text, "{event}: {count} delays, {mean} ms on average, {ever} ms at worst.");
        _ = writeln!(text, "    {}", advice(event));
    }
    ctx.reply.verbatim(match ctx.config.latency_monitor_threshold {
        _ if !text.is_empty() => text,
        0 => "Delays are not recorded. Set latency-monitor-threshold to turn that on.\n".into(),
        millis => format!("Nothing has taken {millis} ms or longer.\n"),
    });
    Ok(())
}

fn histogram(ctx: &mut Context, args: Args) -> Result {
    let names: BTreeSet<_> = args[2..].iter().map(|name| name.to_ascii_lowercase()).collect();
    let is_wanted = |name: &str| {
        let container = name.split('|').next().unwrap_or(name);
        names.is_empty() || names.contains(name.as_bytes()) || names.contains(container.as_bytes())
    };
    let commands = ctx.engine.commands.all().filter(|it| is_wanted(it.command.name));
    let found: Vec<_> = commands
        .filter_map(|it| Some((it.command.name, ctx.engine.keyspace.stats.distribution(it.id)?)))
        .collect();
    let reply = &mut *ctx.reply;
    reply.map(found.len());
    for (name, distribution) in found {
        reply.bulk(name);
        reply.map(2);
        reply.bulk("calls");
        reply.integer(distribution.calls() as i64);
        reply.bulk("histogram_usec");
        let steps = distribution.doublings();
        reply.map(steps.len());
        steps.iter().flat_map(|&step| <[_; 2]>::from(step)).for_each(|it| reply.integer(it as i64));
    }
    Ok(())
}

fn reset(ctx: &mut Context, args: Args) -> Result {
    let mut events = ctx.engine.keyspace.stats.latency.0.lock();
    let is_named = |event: &str| args.len() == 2 || args[2..].contains(&event.as_bytes());
    ctx.reply.count(events.extract_if(.., |event, _| is_named(event)).count());
    Ok(())
}
