//! Adding and deleting samples.

use engine::prelude::*;
use keyspace::typed;
use store::parse_integer;
use timeseries::{Added, DuplicatePolicy, Refusal, Sample, Series};

use super::create::{lock_for_adding, make_for_adding};
use super::options::{Changes, default_policy};
use super::request::parse_range;
use super::ties::{change_with_targets, holding_rules, lock_ties_of_keys};
use super::{GROWS, error, existing, expect_work_on_samples, family, reword};
use crate::common::number::parse_double;

const INCREMENT_SYNTAX: &str = "key amount:double [TIMESTAMP timestamp] \
    [RETENTION retention:integer] [ENCODING <COMPRESSED|UNCOMPRESSED>] [CHUNK_SIZE size:integer] \
    [DUPLICATE_POLICY <BLOCK|FIRST|LAST|MIN|MAX|SUM>] \
    [IGNORE (max-time-diff:integer max-value-diff:double)] [LABELS (label value)...]";

pub(super) static FAMILY: Family = family(&[
    Command::new("ts.add", -4, GROWS, add).key(RW | INSERT).member(2).locks(lock_for_adding).doc(
        "8.0.0",
        "key timestamp value:double [RETENTION retention:integer] \
         [ENCODING <COMPRESSED|UNCOMPRESSED>] [CHUNK_SIZE size:integer] \
         [DUPLICATE_POLICY policy] [ON_DUPLICATE <BLOCK|FIRST|LAST|MIN|MAX|SUM>] \
         [IGNORE (max-time-diff:integer max-value-diff:double)] [LABELS (label value)...]",
        "Adds a sample, to a new series if there is none.",
    ),
    Command::new("ts.madd", -4, GROWS, madd)
        .keys(Keys::at(1, RW | INSERT).through(-1).step(3))
        .locks(lock_ties_of_keys)
        .doc("8.0.0", "(key timestamp value:double)...", "Adds samples to series that exist."),
    Command::new("ts.incrby", -3, GROWS, |ctx, args| increment(ctx, args, 1.0, "ts.incrby"))
        .key(RW | UPDATE)
        .locks(lock_for_adding)
        .doc("8.0.0", INCREMENT_SYNTAX, "Adds a sample that is so much more than the last."),
    Command::new("ts.decrby", -3, GROWS, |ctx, args| increment(ctx, args, -1.0, "ts.decrby"))
        .key(RW | UPDATE)
        .locks(lock_for_adding)
        .doc("8.0.0", INCREMENT_SYNTAX, "Adds a sample that is so much less than the last."),
    Command::new("ts.del", 4, WRITE, delete).key(RW | DELETE).locks(lock_ties_of_keys).doc(
        "8.0.0",
        "key from-timestamp:integer to-timestamp:integer",
        "Deletes the samples in a range.",
    ),
]);

#[inline]
fn parse_time(word: &[u8], step: &Step) -> Result<u64> {
    match parse_integer(word) {
        Some(time @ 0..) => Ok(time as u64),
        Some(_) => Err(error("invalid timestamp, must be a nonnegative integer")),
        None if word == b"*" => Ok(step.now().0),
        None => Err(error("invalid timestamp")),
    }
}

#[inline]
fn parse_sample(time: &[u8], value: &[u8], step: &Step) -> Result<Sample> {
    let is_nan =
        || ["nan", "-nan", "+nan"].iter().any(|it| value.eq_ignore_ascii_case(it.as_bytes()));
    let value = match parse_double(value) {
        Some(value) if value.is_finite() => value,
        None if is_nan() => f64::NAN,
        _ => return Err(error("invalid value")),
    };
    Ok(Sample { time: parse_time(time, step)?, value })
}

fn not_a_series() -> Error {
    error("the key is not a TSDB key")
}

/// What has come of a sample that was not refused.
#[derive(Clone, Copy)]
struct Outcome {
    /// What to reply.
    time: u64,
    is_stored: bool,
    /// The policy that a replay must be told, as it was not the series' own.
    policy: Option<DuplicatePolicy>,
}

/// Gives `None` if the key does not exist.
#[inline]
fn add_sample(
    ctx: &mut Context,
    key: Key,
    sample: Sample,
    asked: Option<DuplicatePolicy>,
    event: Event,
) -> Result<Option<Outcome>> {
    let Some(mut edit) = ctx.step.edit::<Series>(key).map_err(|_| not_a_series())? else {
        return Ok(None);
    };
    let series = &mut *edit;
    let own = series.settings().duplicate_policy;
    let policy = asked.or(own).unwrap_or_else(|| default_policy(ctx.config));
    let added = if series.stays_within_itself(sample.time) {
        let added = series.add(sample, policy, |_, _| {});
        if added == Ok(Added::Stored) {
            edit.changed(event);
        }
        added
    } else {
        drop(edit);
        change_with_targets(ctx.step, key, event, |series, tell| {
            let added = series.add(sample, policy, tell);
            let is_stored = added == Ok(Added::Stored);
            (added, is_stored)
        })?
    };
    let policy = Some(policy).filter(|&policy| own != Some(policy));
    match added {
        Ok(Added::Stored) => Ok(Some(Outcome { time: sample.time, is_stored: true, policy })),
        Ok(Added::Ignored(time)) => Ok(Some(Outcome { time, is_stored: false, policy })),
        Err(Refusal::TooOld) => Err(error("Timestamp is older than retention")),
        Err(Refusal::Duplicate) => Err(error(
            "Error at upsert, update is not supported when DUPLICATE_POLICY is set to BLOCK mode, \
             or either current or new value is NaN and DUPLICATE_POLICY is MAX/MIN/SUM",
        )),
    }
}

#[inline]
fn log_add(ctx: &mut Context, key: Key, value: &[u8], outcome: Outcome) {
    ctx.log.instead(|log| {
        log.word("TS.ADD").word(key.name).number(outcome.time).word(value);
        if let Some(policy) = outcome.policy {
            log.word("ON_DUPLICATE").word(policy.name());
        }
    });
}

fn add(ctx: &mut Context, args: Args) -> Result {
    let (key, sample) = (args.key(1), parse_sample(args[2], args[3], ctx.step)?);
    let parse = |step: &Step| Changes::parse(args.options(4), b"ON_DUPLICATE", step);
    let asked = if args.len() > 4 { parse(ctx.step)?.on_duplicate } else { None };
    loop {
        if let Some(outcome) = add_sample(ctx, key, sample, asked, Event::module("ts.add"))? {
            log_add(ctx, key, args[3], outcome);
            ctx.reply.integer(outcome.time as i64);
            return Ok(());
        }
        make_for_adding(ctx, key, &parse(ctx.step)?)?;
    }
}

fn madd(ctx: &mut Context, args: Args) -> Result {
    let (triples, []) = args[1..].as_chunks() else { return Err(ctx.wrong_arity()) };
    expect_work(triples.len());
    ctx.reply.array(triples.len());
    let (mut stored, mut is_as_sent) = (Vec::new(), true);
    for (index, &[_, time, value]) in triples.iter().enumerate() {
        let key = args.key(1 + 3 * index);
        let outcome = parse_sample(time, value, ctx.step).and_then(|sample| {
            add_sample(ctx, key, sample, None, Event::module("ts.add"))?.ok_or_else(not_a_series)
        });
        is_as_sent &=
            time != b"*" && outcome.as_ref().is_ok_and(|it| it.is_stored && it.policy.is_none());
        match outcome {
            Ok(outcome) => {
                stored.extend(
                    (outcome.is_stored && ctx.log.enabled).then_some((key, value, outcome)),
                );
                ctx.reply.integer(outcome.time as i64);
            }
            Err(error) => ctx.reply_error(&error),
        }
    }
    if !is_as_sent {
        stored.into_iter().for_each(|(key, value, outcome)| log_add(ctx, key, value, outcome));
    }
    Ok(())
}

fn increment(ctx: &mut Context, args: Args, sign: f64, name: &'static str) -> Result {
    let amount = parse_double(args[2]).filter(|amount| amount.is_finite());
    let amount = sign * amount.ok_or_else(|| error("invalid increase/decrease value"))?;
    let (key, changes) = (args.key(1), Changes::parse(args.options(3), b"TIMESTAMP", ctx.step)?);
    let word = changes.timestamp.unwrap_or(b"*");
    let (mut time, is_replayed) = (parse_time(word, ctx.step)?, ctx.step.source().is_replayed());
    let series = typed::<Series>(ctx.step.peek(key)?).map_err(reword)?;
    let (exists, last) = (series.is_some(), series.and_then(Series::last).unwrap_or_default());
    // A Redis primary leaves the time to its replicas, whose clocks may be behind its own.
    if is_replayed && word == b"*" {
        time = time.max(last.time);
    }
    if time < last.time {
        let text = "TSDB: timestamp must be equal to or higher than the maximum existing timestamp";
        return Err(Error::coded(text));
    }
    let value = last.value + amount;
    if value.is_nan() {
        return Err(error("cannot increment/decrement NaN value"));
    }
    if value.is_infinite() && !is_replayed {
        return Err(Error::NotFinite);
    }
    if !exists {
        make_for_adding(ctx, key, &changes)?;
    }
    let (sample, policy) = (Sample { time, value }, Some(DuplicatePolicy::Last));
    let outcome = add_sample(ctx, key, sample, policy, Event::generic(name))?;
    ctx.log.instead(|log| _ = log.word(name).words(&args[1..3]).word("TIMESTAMP").number(time));
    ctx.reply.integer(outcome.ok_or_else(not_a_series)?.time as i64);
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let (key, times) = (args.key(1), parse_range(args[2], args[3])?);
    let holding = holding_rules(ctx.step, key)?;
    let series = existing(ctx.step.peek(key)?)?;
    expect_work_on_samples(series.samples_to_scan(&times));
    let mut rules = series.rules().iter().zip(&holding);
    if rules.any(|(rule, &holds)| holds && !series.can_correct(rule, *times.start())) {
        return Err(error(
            "When a series has compactions, deleting samples or compaction buckets beyond the \
             series retention period is not possible",
        ));
    }
    let removed = change_with_targets(ctx.step, key, Event::module("ts.del"), |series, tell| {
        let removed = series.remove(times, tell);
        (removed, removed > 0)
    })?;
    ctx.reply.count(removed);
    Ok(())
}
