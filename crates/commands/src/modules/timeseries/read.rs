//! Reading one series.

use engine::prelude::*;
use resp::Reply;
use store::ModuleValue;
use timeseries::{Query, Rows, Sample, Series, TooManyValues};

use super::options::name_of;
use super::replies::{reply_labels, reply_last_row, reply_rows, start_entry, start_nested_map};
use super::request::{Request, Scope};
use super::ties::{Locked, holding_rules, latest, lock_ties, lock_ties_of_keys, source_of};
use super::{error, existing, expect_work_on_samples, family};

/// The most values in the reply of one command. They take up to 1 GB while it is made.
pub(super) const MAX_VALUES: usize = 1 << 26;

const RANGE_SYNTAX: &str = "key from-timestamp:integer to-timestamp:integer [LATEST] \
    [FILTER_BY_TS timestamp:integer...] [FILTER_BY_VALUE (min:double max:double)] \
    [COUNT count:integer] [ALIGN align] [AGGREGATION (aggregators bucket-duration:integer)] \
    [BUCKETTIMESTAMP <START|MID|END>] [EMPTY]";

pub(super) static FAMILY: Family = family(&[
    Command::new("ts.get", -2, READONLY | FAST, get).key(RO | ACCESS).locks(lock_for_latest).doc(
        "8.0.0",
        "key [LATEST]",
        "Gives the last sample.",
    ),
    Command::new("ts.range", -4, READONLY, |ctx, args| range(ctx, args, false))
        .key(RO | ACCESS)
        .locks(lock_for_latest)
        .doc("8.0.0", RANGE_SYNTAX, "Gives the samples in a range, or their aggregates."),
    Command::new("ts.revrange", -4, READONLY, |ctx, args| range(ctx, args, true))
        .key(RO | ACCESS)
        .locks(lock_for_latest)
        .doc("8.0.0", RANGE_SYNTAX, "Gives a range from its latest sample to its earliest."),
    Command::new("ts.info", -2, READONLY, info).key(RO).locks(lock_ties_of_keys).doc(
        "8.0.0",
        "key [DEBUG]",
        "Describes a series.",
    ),
]);

fn lock_for_latest(ctx: &mut Context, args: Args) -> Locked {
    let wants_latest = args[2..].iter().any(|word| word.eq_ignore_ascii_case(b"LATEST"));
    if wants_latest { lock_ties(ctx, args.key(1)) } else { Ok(()) }
}

/// The last sample as one row, or none. `latest` is the open bucket of the rule that writes it.
pub(super) fn last_row(series: &Series, latest: Option<Sample>) -> Rows {
    let mut rows = Rows::new(1);
    if let Some(last) = [series.last(), latest].into_iter().flatten().max_by_key(|it| it.time) {
        rows.push(last.time, [last.value]);
    }
    rows
}

pub(super) fn run(
    query: &Query,
    series: &Series,
    latest: Option<Sample>,
    room: usize,
) -> Result<Rows> {
    let width = query.aggregation.as_ref().map_or(1, |it| it.aggregators.len());
    let is_filtered = query.only_values.is_some() || query.only_times.is_some();
    let most = if query.aggregation.is_none() && !is_filtered { query.count } else { usize::MAX };
    expect_work_on_samples(series.samples_to_scan(&query.times).min(most) * width);
    if let Some(aggregation) = query.aggregation.as_ref().filter(|it| it.reports_empty) {
        let span = series.last().map_or(0, |last| last.time.min(*query.times.end()));
        let buckets = span.saturating_sub(*query.times.start()) / aggregation.buckets.duration;
        expect_work((buckets as usize).min(query.count));
    }
    let rows = query.run(series, latest, room);
    rows.map_err(|TooManyValues| error("the reply would have more than 67,108,864 values"))
}

fn get(ctx: &mut Context, args: Args) -> Result {
    let key = args.key(1);
    let latest = match args[2..] {
        [] => None,
        [word] if word.eq_ignore_ascii_case(b"LATEST") => latest(ctx.step, key)?,
        [_] => return Err(error("wrong 3rd argument")),
        _ => return Err(ctx.wrong_arity()),
    };
    reply_last_row(ctx.reply, &last_row(existing(ctx.step.find(key)?)?, latest));
    Ok(())
}

fn range(ctx: &mut Context, args: Args, is_reversed: bool) -> Result {
    let (key, request) = (args.key(1), Request::parse(args, Scope::OneRange, is_reversed)?);
    let latest = if request.wants_latest { latest(ctx.step, key)? } else { None };
    let rows = run(&request.query, existing(ctx.step.find(key)?)?, latest, MAX_VALUES)?;
    expect_work(rows.value_count());
    reply_rows(ctx.reply, &rows, is_reversed);
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    let is_debug = match args[2..] {
        [] => false,
        [word] if word.eq_ignore_ascii_case(b"DEBUG") => true,
        [_] => return Err(Error::Syntax),
        _ => return Err(ctx.wrong_arity()),
    };
    let key = args.key(1);
    let (source, holding) = (source_of(ctx.step, key)?, holding_rules(ctx.step, key)?);
    let (series, reply) = (existing(ctx.step.find(key)?)?, &mut *ctx.reply);
    let settings = series.settings();
    let time = |sample: Option<Sample>| sample.map_or(0, |sample| sample.time);
    reply.map(if is_debug { 16 } else { 14 });
    let figures = [
        ("totalSamples", series.sample_count() as u64),
        ("memoryUsage", (size_of::<Series>() + series.heap_bytes()) as u64),
        ("firstTimestamp", time(series.first())),
        ("lastTimestamp", time(series.last())),
        ("retentionTime", settings.retention),
        ("chunkCount", series.chunk_count().max(1) as u64),
        ("chunkSize", settings.chunk_size as u64),
    ];
    figures.into_iter().for_each(|(name, figure)| reply_figure(reply, name, figure));
    reply.status("chunkType");
    reply.status(name_of(settings.encoding));
    reply.status("duplicatePolicy");
    match settings.duplicate_policy {
        Some(policy) => reply.status(policy.name()),
        None => reply.null(),
    }
    reply.status("labels");
    reply_labels(reply, series.labels().iter().map(|(name, value)| (name, Some(value))));
    reply.status("sourceKey");
    reply.bulk_or_null(source);
    reply.status("rules");
    let rules = series.rules().iter().zip(holding).filter(|&(_, holds)| holds);
    start_nested_map(reply, rules.clone().count());
    for (rule, _) in rules {
        start_entry(reply, &rule.target, 3);
        reply.integer(rule.buckets.duration as i64);
        reply.status(&rule.aggregator().name().to_uppercase());
        reply.integer(rule.buckets.alignment as i64);
    }
    reply_figure(reply, "ignoreMaxTimeDiff", settings.ignored_time);
    reply.status("ignoreMaxValDiff");
    reply.double(settings.ignored_value);
    if is_debug {
        reply.status("keySelfName");
        reply.bulk(key.name);
        reply.status("Chunks");
        reply_chunks(reply, series);
    }
    Ok(())
}

fn reply_figure(reply: &mut Reply, name: &str, figure: u64) {
    reply.status(name);
    reply.integer(figure as i64);
}

fn reply_chunks(reply: &mut Reply, series: &Series) {
    expect_work(series.chunk_count());
    reply.array(series.chunk_count());
    for chunk in series.chunks() {
        reply.map(5);
        reply_figure(reply, "startTimestamp", chunk.first_time);
        reply_figure(reply, "endTimestamp", chunk.last_time);
        reply_figure(reply, "samples", chunk.samples as u64);
        reply_figure(reply, "size", chunk.size as u64);
        reply.status("bytesPerSample");
        reply.double(chunk.size as f64 / chunk.samples as f64);
    }
}
