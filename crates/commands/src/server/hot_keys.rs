//! HOTKEYS: finding the keys that take the most time or the most bytes.

use std::collections::BTreeSet;

use engine::Fields;
use engine::diagnostics::hot_keys::{Plan, Report};
use engine::prelude::*;
use resp::Reply;
use store::SLOTS;

use crate::common::parse_slot;

const FLAGS: u32 = ADMIN | NO_SCRIPT;
const TIPS: &str = "request_policy:special";

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container("hotkeys", SUBCOMMANDS).doc(
        "8.6.0",
        "",
        "Finds the busiest keys.",
    )],
};

const SUBCOMMANDS: &[Command] = &[
    Command::new("hotkeys|start", -2, FLAGS, start).tips(TIPS).doc(
        "8.6.0",
        "METRICS (count:integer [CPU] [NET]) [COUNT k:integer] [DURATION seconds:integer] \
         [SAMPLE ratio:integer] [SLOTS (count:integer slot:integer...)]",
        "Starts counting the time or the bytes that each key takes.",
    ),
    Command::new("hotkeys|stop", 2, FLAGS, stop).tips(TIPS).doc(
        "8.6.0",
        "",
        "Stops counting, and keeps the results.",
    ),
    Command::new("hotkeys|get", 2, FLAGS, get)
        .tips("nondeterministic_output request_policy:special response_policy:special")
        .doc("8.6.0", "", "Gives the busiest keys."),
    Command::new("hotkeys|reset", 2, FLAGS, reset).tips(TIPS).doc(
        "8.6.0",
        "",
        "Forgets the results.",
    ),
    Command::help("hotkeys|help", "8.6.1"),
];

/// A number from 1 through `most`.
fn positive(word: &[u8], most: u64, message: &'static str) -> Result<u64> {
    let number = integer_within(word, 1..=most as i64).map_err(|_| Error::message(message))?;
    Ok(number as u64)
}

/// Whether CPU and NET are asked for.
fn parse_metrics(options: &mut Options) -> Result<[bool; 2]> {
    let is_named = options.keyword().is_some_and(|name| name.bytes() == b"METRICS");
    let count = options.value().ok().filter(|_| is_named);
    let count = count.ok_or(Error::message("METRICS parameter is required"))?;
    let mut asked = [false; 2];
    for _ in 0..positive(count, 2, "METRICS count must be > 0 and <= 2")? {
        const TOO_FEW: &str = "METRICS count does not match number of metric types provided";
        let (name, index) = match options.keyword().ok_or(Error::message(TOO_FEW))?.bytes() {
            b"CPU" => ("CPU", 0),
            b"NET" => ("NET", 1),
            _ => continue,
        };
        if std::mem::replace(&mut asked[index], true) {
            return Err(Error::message(format!("METRICS {name} defined more than once!")));
        }
    }
    if asked == [false; 2] {
        return Err(Error::message("METRICS no valid metrics passed. Supported: CPU|NET"));
    }
    Ok(asked)
}

fn parse_slots(ctx: &Context, count: &[u8], options: &mut Options) -> Result<BTreeSet<u16>> {
    if !ctx.config.cluster_enabled {
        return Err(Error::message("SLOTS parameter cannot be used in non-cluster mode"));
    }
    let mut slots = BTreeSet::new();
    for _ in 0..positive(count, SLOTS as u64, "SLOTS count must be between 1 and 16384")? {
        let word =
            options.value().map_err(|_| Error::message("not enough slot numbers provided"))?;
        let slot = parse_slot(word)?;
        if !ctx.has_keys_of_slot(slot) {
            return Err(Error::message(format!("slot {slot} not handled by this node")));
        }
        if !slots.insert(slot) {
            return Err(Error::message("duplicate slot number"));
        }
    }
    Ok(slots)
}

fn parse_plan(ctx: &Context, mut options: Options) -> Result<Plan> {
    let [by_time, by_bytes] = parse_metrics(&mut options)?;
    let mut plan =
        Plan { by_time, by_bytes, count: 10, duration_millis: None, sample_ratio: 1, slots: None };
    while let Some(option) = options.keyword() {
        match (option.bytes(), options.value()?) {
            (b"COUNT", word) => {
                plan.count = positive(word, 64, "COUNT must be between 1 and 64")? as usize
            }
            (b"DURATION", word) => {
                let seconds = positive(word, 1_000_000, "DURATION must be between 1 and 1000000")?;
                plan.duration_millis = Some(seconds * 1000);
            }
            (b"SAMPLE", word) => {
                plan.sample_ratio =
                    positive(word, i32::MAX as u64, "SAMPLE ratio must be positive")?
            }
            (b"SLOTS", _) if plan.slots.is_some() => {
                return Err(Error::message("SLOTS parameter already specified"));
            }
            (b"SLOTS", count) => plan.slots = Some(parse_slots(ctx, count, &mut options)?),
            _ => return Err(Error::Syntax),
        }
    }
    Ok(plan)
}

fn start(ctx: &mut Context, args: Args) -> Result {
    let hot_keys = &ctx.engine.hot_keys;
    let is_active = hot_keys.is_active(ctx.step.worker()) == Some(true);
    if is_active || !hot_keys.restart(Some(parse_plan(ctx, args.options(2))?)) {
        return Err(Error::message("hotkey tracking session already in progress"));
    }
    ctx.engine.keyspace.announce_change();
    ctx.reply.ok();
    Ok(())
}

fn stop(ctx: &mut Context, _: Args) -> Result {
    if ctx.engine.hot_keys.stop() {
        ctx.engine.keyspace.announce_change();
        ctx.reply.ok();
    } else {
        ctx.reply.null();
    }
    Ok(())
}

fn reset(ctx: &mut Context, _: Args) -> Result {
    if !ctx.engine.hot_keys.restart(None) {
        return Err(Error::message("hotkey tracking session in progress, stop tracking first"));
    }
    ctx.reply.ok();
    Ok(())
}

/// The figures after the slots. Each is given only if it says something that another does not.
fn figures(report: &Report) -> Vec<(&'static str, u64)> {
    let Report { plan, start, end, totals, .. } = report;
    let selects = plan.slots.is_some();
    let samples = selects && plan.sample_ratio > 1;
    let all = [
        (samples, "sampled-commands-selected-slots-us", totals.sampled.nanos / 1000),
        (selects, "all-commands-selected-slots-us", totals.in_slots.nanos / 1000),
        (true, "all-commands-all-slots-us", totals.all.nanos / 1000),
        (samples, "net-bytes-sampled-commands-selected-slots", totals.sampled.bytes),
        (selects, "net-bytes-all-commands-selected-slots", totals.in_slots.bytes),
        (true, "net-bytes-all-commands-all-slots", totals.all.bytes),
        (true, "collection-start-time-unix-ms", start.unix),
        (true, "collection-duration-ms", end.unix.saturating_sub(start.unix)),
        (plan.by_time, "total-cpu-time-user-ms", end.user.saturating_sub(start.user)),
        (plan.by_time, "total-cpu-time-sys-ms", end.system.saturating_sub(start.system)),
        (plan.by_bytes, "total-net-bytes", totals.sampled.bytes),
    ];
    all.into_iter()
        .filter(|(is_given, ..)| *is_given)
        .map(|(_, name, value)| (name, value))
        .collect()
}

/// Consecutive slots are given by the first and the last.
fn reply_slots(reply: &mut Reply, slots: &[u16]) {
    let runs = slots.chunk_by(|left, right| left + 1 == *right);
    reply.array(runs.clone().count());
    for run in runs {
        let ends = [run[0], run[run.len() - 1]];
        reply.array(run.len().min(2));
        ends.iter().take(run.len()).for_each(|&slot| reply.integer(slot.into()));
    }
}

fn reply_keys(reply: &mut Reply, name: &str, keys: &[(Vec<u8>, u64)], unit: u64) {
    reply.bulk(name);
    reply.array(2 * keys.len());
    for (key, sum) in keys {
        reply.bulk(key);
        reply.integer(sum.div_ceil(unit) as i64);
    }
}

fn get(ctx: &mut Context, _: Args) -> Result {
    let Some(report) = ctx.engine.hot_keys.report(ctx.step.worker()) else {
        ctx.reply.null();
        return Ok(());
    };
    let (plan, figures) = (&report.plan, figures(&report));
    let slots: Vec<u16> = match &plan.slots {
        Some(slots) => slots.iter().copied().collect(),
        None => (0..SLOTS as u16).filter(|&slot| ctx.has_keys_of_slot(slot)).collect(),
    };
    let reply = &mut *ctx.reply;
    reply.array(1);
    reply.map(3 + figures.len() + usize::from(plan.by_time) + usize::from(plan.by_bytes));
    reply.bulk("tracking-active");
    reply.flag(report.is_active);
    reply.bulk("sample-ratio");
    reply.integer(plan.sample_ratio as i64);
    reply.bulk("selected-slots");
    reply_slots(reply, &slots);
    for (name, value) in figures {
        reply.bulk(name);
        reply.integer(value as i64);
    }
    if plan.by_time {
        reply_keys(reply, "by-cpu-time-us", &report.by_nanos, 1000);
    }
    if plan.by_bytes {
        reply_keys(reply, "by-net-bytes", &report.by_bytes, 1);
    }
    Ok(())
}

pub(super) fn info(ctx: &Context, fields: &mut Fields) {
    if let Some(is_active) = ctx.engine.hot_keys.is_active(ctx.step.worker()) {
        fields.add("hotkeys-tracking-active", u8::from(is_active));
    }
}
