//! T-digests.

use engine::prelude::*;
use keyspace::typed;
use resp::Reply;
use sketch::t_digest::{Estimates, MAX_COMPRESSION};
use sketch::{TDigest, TooLarge};
use store::{ModuleValue, parse_integer};

use super::{GROWS, family};
use crate::common::number::parse_double;
use crate::modules::common::reply_figures;

const DEFAULT_COMPRESSION: u64 = 100;

const fn read(name: &'static str, arity: i32, handler: engine::Handler) -> Command {
    Command::new(name, arity, READONLY, handler).key(RO | ACCESS)
}

pub(super) static FAMILY: Family = family(
    "tdigest",
    &[
        Command::new("tdigest.create", -2, GROWS, create).key(RW | INSERT).doc(
            "8.0.0",
            "key [COMPRESSION compression:integer]",
            "Creates an empty digest.",
        ),
        Command::new("tdigest.reset", 2, WRITE | FAST, reset).key(RW | DELETE).doc(
            "8.0.0",
            "key",
            "Empties a digest.",
        ),
        Command::new("tdigest.add", -3, GROWS, add).key(RW | INSERT).doc(
            "8.0.0",
            "key value:double...",
            "Adds observations.",
        ),
        Command::new("tdigest.merge", -4, GROWS, merge)
            .keys(Keys::at(1, RW | UPDATE))
            .keys(Keys::at(2, RO | ACCESS).counted())
            .doc(
                "8.0.0",
                "destination:key numkeys:integer source:key... [COMPRESSION compression:integer] \
                 [OVERRIDE]",
                "Adds the observations of several digests to one.",
            ),
        read("tdigest.min", 2, |ctx, args| end(ctx, args, TDigest::min)).doc(
            "8.0.0",
            "key",
            "Gives the least observation.",
        ),
        read("tdigest.max", 2, |ctx, args| end(ctx, args, TDigest::max)).doc(
            "8.0.0",
            "key",
            "Gives the greatest observation.",
        ),
        read("tdigest.quantile", -3, quantile).doc(
            "8.0.0",
            "key quantile:double...",
            "Estimates the value below which each share of the observations lies.",
        ),
        read("tdigest.cdf", -3, cdf).doc(
            "8.0.0",
            "key value:double...",
            "Estimates the share of the observations below each value.",
        ),
        read("tdigest.rank", -3, |ctx, args| rank(ctx, args, Estimates::rank)).doc(
            "8.0.0",
            "key value:double...",
            "Estimates how many observations lie below each value.",
        ),
        read("tdigest.revrank", -3, |ctx, args| rank(ctx, args, Estimates::reverse_rank)).doc(
            "8.0.0",
            "key value:double...",
            "Estimates how many observations lie above each value.",
        ),
        read("tdigest.byrank", -3, |ctx, args| by_rank(ctx, args, From::Least)).doc(
            "8.0.0",
            "key rank:integer...",
            "Estimates the value at each rank.",
        ),
        read("tdigest.byrevrank", -3, |ctx, args| by_rank(ctx, args, From::Greatest)).doc(
            "8.0.0",
            "key reverse-rank:integer...",
            "Estimates the value at each rank from the top.",
        ),
        read("tdigest.trimmed_mean", 4, trimmed_mean).doc(
            "8.0.0",
            "key low-cut-quantile:double high-cut-quantile:double",
            "Estimates the mean of the observations between two quantiles.",
        ),
        read("tdigest.info", 2, info).doc("8.0.0", "key", "Describes a digest."),
    ],
);

fn error(text: &str) -> Error {
    Error::message(format!("T-Digest: {text}"))
}

fn missing() -> Error {
    error("key does not exist")
}

fn overflow(_: TooLarge) -> Error {
    error("overflow detected")
}

fn existing<'a>(step: &'a mut Step, key: Key<'a>) -> Result<&'a TDigest> {
    let digest: &TDigest = step.read(key)?.ok_or_else(missing)?;
    expect_work(digest.centroids() / 8);
    Ok(digest)
}

fn number(word: &[u8], name: &str) -> Result<f64> {
    parse_double(word).ok_or_else(|| error(&format!("error parsing {name}")))
}

fn numbers(words: &[&[u8]], name: &str) -> Result<Vec<f64>> {
    expect_work(words.len());
    words.iter().map(|word| number(word, name)).collect()
}

fn compression(word: &[u8], step: &Step) -> Result<u64> {
    let most = if step.source().is_replayed() { u32::MAX.into() } else { MAX_COMPRESSION };
    match parse_integer(word).ok_or_else(|| error("error parsing compression parameter"))? {
        ..=0 => Err(error("compression parameter needs to be a positive integer")),
        compression if compression as u64 <= most => Ok(compression as u64),
        _ => Err(error(&format!("compression parameter may be at most {most}"))),
    }
}

fn create(ctx: &mut Context, args: Args) -> Result {
    let compression = match args[2..] {
        [] => DEFAULT_COMPRESSION,
        [name, word] if name.eq_ignore_ascii_case(b"COMPRESSION") => compression(word, ctx.step)?,
        [_, _] => return Err(error("wrong keyword")),
        _ => return Err(ctx.wrong_arity()),
    };
    if typed::<TDigest>(ctx.step.peek(args.key(1))?)?.is_some() {
        return Err(error("key already exists"));
    }
    super::create(ctx, args.key(1), TDigest::new(compression), "tdigest.create")
}

fn reset(ctx: &mut Context, args: Args) -> Result {
    let mut digest = ctx.step.edit::<TDigest>(args.key(1))?.ok_or_else(missing)?;
    *digest = TDigest::new(digest.compression());
    digest.changed(Event::module("tdigest.reset"));
    ctx.reply.ok();
    Ok(())
}

fn add(ctx: &mut Context, args: Args) -> Result {
    let mut digest = ctx.step.edit::<TDigest>(args.key(1))?.ok_or_else(missing)?;
    let values = numbers(&args[2..], "val parameter")?;
    if !values.iter().all(|value| value.is_finite()) {
        return Err(error("val parameter needs to be a finite number"));
    }
    expect_work(digest.centroids() / 8);
    digest.add(&values).map_err(overflow)?;
    digest.changed(Event::module("tdigest.add"));
    ctx.reply.ok();
    Ok(())
}

fn merge(ctx: &mut Context, args: Args) -> Result {
    let end = match parse_integer(args[2]).ok_or_else(|| error("error parsing numkeys"))? {
        ..=0 => return Err(error("numkeys needs to be a positive integer")),
        sources if sources as usize <= args.len() - 3 => 3 + sources as usize,
        _ => return Err(ctx.wrong_arity()),
    };
    let (mut asked, mut overrides, mut options) = (None, false, args.options(end));
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"COMPRESSION" => {
                let word = options.value().map_err(|_| ctx.wrong_arity())?;
                asked = Some(compression(word, ctx.step)?);
            }
            b"OVERRIDE" => overrides = true,
            _ => return Err(error("wrong keyword")),
        }
    }
    let key = args.key(1);
    let kept = typed::<TDigest>(ctx.step.peek(key)?)?.filter(|_| !overrides).cloned();
    let entries = ctx.step.find_all(args.keys(3..end))?.into_iter();
    let sources = entries.map(|entry| typed::<TDigest>(entry)?.ok_or_else(missing));
    let sources = kept.iter().map(Ok).chain(sources).collect::<Result<Vec<_>>>()?;
    expect_work(sources.iter().map(|source| source.centroids()).sum());
    let finest = sources.iter().map(|source| source.compression()).max();
    let compression = asked.or(kept.as_ref().map(TDigest::compression)).or(finest);
    let merged = TDigest::merged(compression.expect("there is a source"), &sources);
    let merged = merged.map_err(overflow)?;
    if let Some(mut target) = ctx.step.edit::<TDigest>(key)? {
        *target = merged;
        target.changed(Event::module("tdigest.merge"));
        ctx.reply.ok();
        return Ok(());
    }
    super::create(ctx, key, merged, "tdigest.merge")
}

fn end(ctx: &mut Context, args: Args, end: fn(&TDigest) -> Option<f64>) -> Result {
    ctx.reply.double(end(existing(ctx.step, args.key(1))?).unwrap_or(f64::NAN));
    Ok(())
}

/// An empty digest gives NaN for each question.
fn reply_estimates<T>(
    reply: &mut Reply,
    digest: &TDigest,
    questions: Vec<T>,
    answer: impl Fn(&Estimates, T) -> f64,
) -> Result {
    let estimates = digest.estimates();
    reply.array(questions.len());
    for question in questions {
        reply.double(estimates.as_ref().map_or(f64::NAN, |it| answer(it, question)));
    }
    Ok(())
}

fn is_share(number: &f64) -> bool {
    (0.0..=1.0).contains(number)
}

fn quantile(ctx: &mut Context, args: Args) -> Result {
    let digest = existing(ctx.step, args.key(1))?;
    let shares = numbers(&args[2..], "quantile")?;
    if !shares.iter().all(is_share) {
        return Err(error("quantile should be in [0,1]"));
    }
    reply_estimates(ctx.reply, digest, shares, Estimates::quantile)
}

fn cdf(ctx: &mut Context, args: Args) -> Result {
    let digest = existing(ctx.step, args.key(1))?;
    reply_estimates(ctx.reply, digest, numbers(&args[2..], "cdf")?, Estimates::cdf)
}

fn rank(ctx: &mut Context, args: Args, rank: fn(&Estimates, f64) -> i64) -> Result {
    const OF_EMPTY: i64 = -2;
    let estimates = existing(ctx.step, args.key(1))?.estimates();
    ctx.reply.array(args.len() - 2);
    for value in numbers(&args[2..], "value")? {
        ctx.reply.integer(estimates.as_ref().map_or(OF_EMPTY, |it| rank(it, value)));
    }
    Ok(())
}

/// The observation that has rank 0.
#[derive(Clone, Copy)]
enum From {
    Least,
    Greatest,
}

fn by_rank(ctx: &mut Context, args: Args, from: From) -> Result {
    let digest = existing(ctx.step, args.key(1))?;
    let parse = |word: &&[u8]| {
        let rank = parse_integer(word).ok_or_else(|| error("error parsing rank"))?;
        u64::try_from(rank).map_err(|_| error("rank needs to be non negative"))
    };
    let ranks = args[2..].iter().map(parse).collect::<Result<_>>()?;
    let total = digest.observations();
    reply_estimates(ctx.reply, digest, ranks, |estimates, rank| match from {
        From::Least if rank >= total => f64::INFINITY,
        From::Least => estimates.value_at(rank as f64),
        From::Greatest if rank >= total => f64::NEG_INFINITY,
        From::Greatest if rank == 0 => estimates.quantile(1.0),
        From::Greatest => estimates.value_at((total - 1 - rank) as f64),
    })
}

fn trimmed_mean(ctx: &mut Context, args: Args) -> Result {
    let digest = existing(ctx.step, args.key(1))?;
    let low = number(args[2], "low_cut_percentile")?;
    let high = number(args[3], "high_cut_percentile")?;
    if !(is_share(&low) && is_share(&high)) {
        return Err(error("low_cut_percentile and high_cut_percentile should be in [0,1]"));
    }
    if low >= high {
        return Err(error("low_cut_percentile should be lower than high_cut_percentile"));
    }
    ctx.reply.double(digest.trimmed_mean(low, high));
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    let digest = existing(ctx.step, args.key(1))?;
    let figures = [
        ("Compression", digest.compression()),
        ("Capacity", digest.capacity()),
        ("Merged nodes", digest.centroids() as u64),
        ("Unmerged nodes", 0),
        ("Merged weight", digest.observations()),
        ("Unmerged weight", 0),
        ("Observations", digest.observations()),
        ("Total compressions", digest.compressions()),
        ("Memory usage", (size_of::<TDigest>() + digest.heap_bytes()) as u64),
    ];
    reply_figures(ctx.reply, &figures);
    Ok(())
}
