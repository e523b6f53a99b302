//! Count-min sketches.

use engine::prelude::*;
use keyspace::typed;
use sketch::CountMin;
use sketch::count_min::MergeError;
use smallvec::SmallVec;
use store::{Entry, parse_integer};

use super::{GROWS, create, family, limit};
use crate::common::number::parse_double;
use crate::modules::common::reply_figures;

pub(super) static FAMILY: Family = family(
    "cms",
    &[
        Command::new("cms.initbydim", 4, GROWS | FAST, init_by_dimensions).key(RW | INSERT).doc(
            "8.0.0",
            "key width:integer depth:integer",
            "Creates a sketch of a given size.",
        ),
        Command::new("cms.initbyprob", 4, GROWS | FAST, init_by_probability).key(RW | INSERT).doc(
            "8.0.0",
            "key error:double probability:double",
            "Creates a sketch of a given accuracy.",
        ),
        Command::new("cms.incrby", -4, GROWS, increment).key(RW | ACCESS | UPDATE).member(2).doc(
            "8.0.0",
            "key (item increment:integer)...",
            "Adds to the counts of items, and gives their estimates.",
        ),
        Command::new("cms.query", -3, READONLY, query).key(RO | ACCESS).member(2).doc(
            "8.0.0",
            "key item...",
            "Estimates the counts of items.",
        ),
        Command::new("cms.merge", -4, GROWS, merge)
            .keys(Keys::at(1, RW | UPDATE))
            .keys(Keys::at(2, RO | ACCESS).counted())
            .doc(
                "8.0.0",
                "destination:key numkeys:integer source:key... [WEIGHTS weight:integer...]",
                "Replaces a sketch with a weighted sum of sketches.",
            ),
        Command::new("cms.info", 2, READONLY | FAST, info).key(RO).doc(
            "8.0.0",
            "key",
            "Describes a sketch.",
        ),
    ],
);

fn error(text: &str) -> Error {
    Error::coded(format!("CMS: {text}"))
}

fn missing() -> Error {
    error("key does not exist")
}

fn existing(entry: Option<&Entry>) -> Result<&CountMin> {
    typed(entry)?.ok_or_else(missing)
}

fn init_by_dimensions(ctx: &mut Context, args: Args) -> Result {
    let size =
        |word, problem| parse_integer(word).filter(|&size| size > 0).ok_or_else(|| error(problem));
    let (width, depth) = (size(args[2], "invalid width")?, size(args[3], "invalid depth")?);
    init(ctx, args.key(1), (width as u64, depth as u64), "cms.initbydim")
}

fn init_by_probability(ctx: &mut Context, args: Args) -> Result {
    let share = |word, problem| {
        parse_double(word).filter(|&share| share > 0.0 && share < 1.0).ok_or_else(|| error(problem))
    };
    let overestimate = share(args[2], "invalid overestimation value")?;
    let dimensions = CountMin::dimensions_for(overestimate, share(args[3], "invalid prob value")?);
    init(ctx, args.key(1), dimensions, "cms.initbyprob")
}

fn init(ctx: &mut Context, key: Key, (width, depth): (u64, u64), event: &'static str) -> Result {
    if ctx.step.exists(key)? {
        return Err(error("key already exists"));
    }
    let sketch = CountMin::new(width, depth, limit(ctx.step));
    create(ctx, key, sketch.map_err(|_| error("the sketch would pass its limit on size"))?, event)?;
    // Another machine's logarithm might round the other way.
    ctx.log.instead(|log| _ = log.word("CMS.INITBYDIM").word(key.name).number(width).number(depth));
    Ok(())
}

fn increment(ctx: &mut Context, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(ctx.wrong_arity()) };
    let mut edit = ctx.step.edit::<CountMin>(args.key(1))?.ok_or_else(missing)?;
    let mut counts = SmallVec::<[u64; 4]>::new();
    for [_, word] in pairs {
        let increment = parse_integer(word).ok_or_else(|| error("Cannot parse number"))?;
        counts.push(increment.try_into().map_err(|_| error("Number cannot be negative"))?);
    }
    let sketch = &mut *edit;
    expect_work(pairs.len() * sketch.depth());
    for ([item, _], count) in pairs.iter().zip(&mut counts) {
        *count = sketch.add(item, *count).into();
    }
    edit.changed(Event::module("cms.incrby"));
    drop(edit);
    ctx.reply.array(counts.len());
    for &count in &counts {
        if count == u64::from(u32::MAX) {
            ctx.reply_error(&error("INCRBY overflow"));
        } else {
            ctx.reply.count(count as usize);
        }
    }
    Ok(())
}

fn query(ctx: &mut Context, args: Args) -> Result {
    let sketch = existing(ctx.step.find(args.key(1))?)?;
    expect_work(args.len() * sketch.depth());
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|item| ctx.reply.integer(sketch.estimate(item).into()));
    Ok(())
}

/// One for each source.
fn weights(args: Args) -> Result<Vec<i64>> {
    let sources = match parse_integer(args[2]).ok_or_else(|| error("invalid numkeys"))? {
        ..=0 => return Err(error("Number of keys must be positive")),
        sources => sources as usize,
    };
    match args[3..].get(sources..) {
        Some([]) => Ok(vec![1; sources]),
        Some([keyword, words @ ..]) if keyword.eq_ignore_ascii_case(b"WEIGHTS") => {
            if words.len() != sources {
                return Err(error("wrong number of keys/weights"));
            }
            let weight =
                |word: &&[u8]| parse_integer(word).ok_or_else(|| error("invalid weight value"));
            words.iter().map(weight).collect()
        }
        _ => Err(error("wrong number of keys")),
    }
}

fn merge(ctx: &mut Context, args: Args) -> Result {
    let weights = weights(args)?;
    let keys = args.keys(1..2).chain(args.keys(3..3 + weights.len()));
    let sketches =
        ctx.step.find_all(keys)?.into_iter().map(existing).collect::<Result<Vec<_>>>()?;
    let (target, sources) = (sketches[0], sketches[1..].iter().copied().zip(weights));
    expect_work(target.width() * target.depth() * sketches.len() / 8);
    let sum = target.weighted_sum(&sources.collect::<Vec<_>>()).map_err(|fault| match fault {
        MergeError::DifferentSizes => error("width/depth is not equal"),
        MergeError::Overflow => error("MERGE overflow"),
    })?;
    let mut target = ctx.step.edit::<CountMin>(args.key(1))?.ok_or_else(missing)?;
    *target = sum;
    target.changed(Event::module("cms.merge"));
    ctx.reply.ok();
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    let sketch = existing(ctx.step.find(args.key(1))?)?;
    let (width, depth) = (sketch.width() as u64, sketch.depth() as u64);
    let total = sketch.total().min(i64::MAX as u64);
    reply_figures(ctx.reply, &[("width", width), ("depth", depth), ("count", total)]);
    Ok(())
}
