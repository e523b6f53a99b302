//! Top-k sketches.

use engine::prelude::*;
use sketch::TopK;
use sketch::top_k::Settings;
use store::parse_integer;

use super::{GROWS, create, family, limit};
use crate::common::number::parse_double;

const MAX_INCREMENT: i64 = 100_000;

pub(super) static FAMILY: Family = family(
    "topk",
    &[
        Command::new("topk.reserve", -3, GROWS, reserve).key(RW | INSERT).doc(
            "8.0.0",
            "key topk:integer [width:integer depth:integer decay:double]",
            "Creates a sketch that lists so many items.",
        ),
        Command::new("topk.add", -3, GROWS, add).key(RW | ACCESS | UPDATE).doc(
            "8.0.0",
            "key item...",
            "Counts items, and gives those that leave the list for them.",
        ),
        Command::new("topk.incrby", -4, GROWS, increment).key(RW | ACCESS | UPDATE).doc(
            "8.0.0",
            "key (item increment:integer)...",
            "Counts items several times each.",
        ),
        Command::new("topk.query", -3, READONLY, query).key(RO | ACCESS).doc(
            "8.0.0",
            "key item...",
            "Says whether each item is listed.",
        ),
        Command::new("topk.count", -3, READONLY, count).key(RO | ACCESS).doc(
            "8.0.0",
            "key item...",
            "Estimates the counts of items.",
        ),
        Command::new("topk.list", -2, READONLY, list).key(RO | ACCESS).doc(
            "8.0.0",
            "key [WITHCOUNT]",
            "Gives the most frequent items.",
        ),
        Command::new("topk.info", 2, READONLY | FAST, info).key(RO).doc(
            "8.0.0",
            "key",
            "Describes a sketch.",
        ),
    ],
);

fn error(text: &str) -> Error {
    Error::coded(format!("TopK: {text}"))
}

fn missing() -> Error {
    error("key does not exist")
}

/// For a command that has the items after its key.
fn existing<'a>(step: &'a mut Step, args: Args<'a>) -> Result<&'a TopK> {
    let sketch: &TopK = step.read(args.key(1))?.ok_or_else(missing)?;
    expect_work_on(sketch, args.len(), 0);
    Ok(sketch)
}

/// Each item may pass over the heap, and roll the dice in each row for each of its `times`.
fn expect_work_on(sketch: &TopK, items: usize, times: usize) {
    let Settings { k, depth, .. } = sketch.settings();
    expect_work(items + (items * k as usize + (items + times) * depth as usize) / 16);
}

fn reserve(ctx: &mut Context, args: Args) -> Result {
    let size = |word, problem| {
        let size = parse_integer(word).filter(|&size| size > 0);
        size.map(|size| size as u64).ok_or_else(|| error(problem))
    };
    let settings = match args[2..] {
        [k] => Settings { k: size(k, "invalid k")?, width: 8, depth: 7, decay: 0.9 },
        [k, width, depth, decay] => Settings {
            k: size(k, "invalid k")?,
            width: size(width, "invalid width")?,
            depth: size(depth, "invalid depth")?,
            decay: parse_double(decay)
                .filter(|&decay| decay > 0.0 && decay <= 1.0)
                .ok_or_else(|| error("invalid decay value. must be '<= 1' & '> 0'"))?,
        },
        _ => return Err(ctx.wrong_arity()),
    };
    if ctx.step.exists(args.key(1))? {
        return Err(error("key already exists"));
    }
    let sketch = TopK::new(settings, limit(ctx.step));
    let sketch = sketch.map_err(|_| error("the sketch would pass its limit on size"))?;
    create(ctx, args.key(1), sketch, "topk.reserve")
}

fn add(ctx: &mut Context, args: Args) -> Result {
    let mut edit = ctx.step.edit::<TopK>(args.key(1))?.ok_or_else(missing)?;
    let sketch = &mut *edit;
    expect_work_on(sketch, args.len(), 0);
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|item| ctx.reply.bulk_or_null(sketch.add(item, 1)));
    edit.changed(Event::module("topk.add"));
    Ok(())
}

/// As in Redis, the items before a bad increment are counted, and the reply ends with its error.
fn increment(ctx: &mut Context, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(ctx.wrong_arity()) };
    let parse = |&[item, word]: &[_; 2]| {
        let times = parse_integer(word).filter(|times| (0..=MAX_INCREMENT).contains(times))?;
        Some((item, times as u32))
    };
    let sound: Vec<_> = pairs.iter().map_while(parse).collect();
    let mut sketch = ctx.step.edit::<TopK>(args.key(1))?.ok_or_else(missing)?;
    expect_work_on(&sketch, sound.len(), sound.iter().map(|&(_, times)| times as usize).sum());
    ctx.reply.array(pairs.len().min(sound.len() + 1));
    sound.iter().for_each(|&(item, times)| ctx.reply.bulk_or_null(sketch.add(item, times)));
    if !sound.is_empty() {
        sketch.changed(Event::module("topk.incrby"));
    }
    drop(sketch);
    if sound.len() < pairs.len() {
        // Redis's message has these 28 spaces in its middle.
        ctx.reply_error(&error(&format!(
            "increment must be an integer greater or equal to 0{:28}and smaller or equal to 100,000",
            ""
        )));
    }
    Ok(())
}

fn query(ctx: &mut Context, args: Args) -> Result {
    let sketch = existing(ctx.step, args)?;
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|item| ctx.reply.boolean(sketch.is_listed(item)));
    Ok(())
}

fn count(ctx: &mut Context, args: Args) -> Result {
    let sketch = existing(ctx.step, args)?;
    ctx.reply.array(args.len() - 2);
    args[2..].iter().for_each(|item| ctx.reply.integer(sketch.count(item).into()));
    Ok(())
}

fn list(ctx: &mut Context, args: Args) -> Result {
    let with_counts = match args[2..] {
        [] => false,
        [word] if word.eq_ignore_ascii_case(b"WITHCOUNT") => true,
        [_] => return Err(Error::coded("WITHCOUNT keyword expected")),
        _ => return Err(ctx.wrong_arity()),
    };
    let sketch = existing(ctx.step, args)?;
    expect_work(sketch.settings().k as usize);
    let list = sketch.list();
    ctx.reply.array(list.len() * (1 + usize::from(with_counts)));
    for (item, count) in list {
        ctx.reply.bulk(item);
        if with_counts {
            ctx.reply.integer(count.into());
        }
    }
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    let Settings { k, width, depth, decay } = existing(ctx.step, args)?.settings();
    ctx.reply.map(4);
    for (name, figure) in [("k", k), ("width", width), ("depth", depth)] {
        ctx.reply.status(name);
        ctx.reply.count(figure as usize);
    }
    ctx.reply.status("decay");
    ctx.reply.double(decay);
    Ok(())
}
