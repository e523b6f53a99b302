//! Reading an array by index.

use engine::prelude::*;
use smallvec::SmallVec;
use store::Array;

use super::{SINCE, Span, family, insert, parse_index, parse_limit, reply_index};

/// ARGETRANGE answers for every index, so a small array could otherwise make a reply of any size.
const MAX_RANGE: u64 = 1_000_000;

pub(crate) static FAMILY: Family = family(&[
    Command::new("arget", 3, READONLY | FAST, arget).key(RO | ACCESS).member(2).doc(
        SINCE,
        "key index:integer",
        "Gives the value at an index of an array.",
    ),
    Command::new("armget", -3, READONLY | FAST, armget).key(RO | ACCESS).member(2).doc(
        SINCE,
        "key index:integer...",
        "Gives the values at some indexes of an array.",
    ),
    Command::new("argetrange", 4, READONLY, argetrange).key(RO | ACCESS).doc(
        SINCE,
        "key start:integer end:integer",
        "Gives a value or a null for each index in a range of an array.",
    ),
    Command::new("arscan", -4, READONLY, arscan).key(RO | ACCESS).doc(
        SINCE,
        "key start:integer end:integer [LIMIT limit:integer]",
        "Gives the values in a range of an array with their indexes, and skips the gaps.",
    ),
    Command::new("arlen", 2, READONLY | FAST, arlen).key(RO | ACCESS).doc(
        SINCE,
        "key",
        "Gives one more than the highest index of an array that has a value.",
    ),
    Command::new("arcount", 2, READONLY | FAST, arcount).key(RO | ACCESS).doc(
        SINCE,
        "key",
        "Counts the values of an array.",
    ),
    Command::new("arinfo", -2, READONLY, arinfo).key(RO | ACCESS).doc(
        SINCE,
        "key [FULL]",
        "Describes an array and how it is stored.",
    ),
]);

fn arget(ctx: &mut Context, args: Args) -> Result {
    let array = ctx.step.read::<Array>(args.key(1))?;
    let index = parse_index(args[2])?;
    ctx.reply.bulk_or_null(array.and_then(|array| array.get(index)));
    Ok(())
}

fn armget(ctx: &mut Context, args: Args) -> Result {
    let array = ctx.step.read::<Array>(args.key(1))?;
    let indexes = args[2..].iter().map(|word| parse_index(word));
    let indexes: SmallVec<[_; 16]> = indexes.collect::<Result<_>>()?;
    ctx.reply.array(indexes.len());
    for index in indexes {
        ctx.reply.bulk_or_null(array.and_then(|array| array.get(index)));
    }
    Ok(())
}

fn argetrange(ctx: &mut Context, args: Args) -> Result {
    let span = Span::parse(args[2], args[3])?;
    let array = ctx.step.read::<Array>(args.key(1))?;
    let len = span.start.abs_diff(span.end) + 1;
    if len > MAX_RANGE {
        return Err(Error::message(format!("range exceeds maximum of {MAX_RANGE} items")));
    }
    expect_work(len as usize);
    ctx.reply.array(len as usize);
    let mut answered = 0;
    for (index, value) in span.values(array) {
        let distance = index.abs_diff(span.start);
        (answered..distance).for_each(|_| ctx.reply.null());
        ctx.reply.bulk(value);
        answered = distance + 1;
    }
    (answered..len).for_each(|_| ctx.reply.null());
    Ok(())
}

fn arscan(ctx: &mut Context, args: Args) -> Result {
    let span = Span::parse(args[2], args[3])?;
    let limit = match args[4..] {
        [] => usize::MAX,
        [name, limit] if name.eq_ignore_ascii_case(b"LIMIT") => parse_limit(limit)?,
        [_, _] => return Err(Error::Syntax),
        _ => return Err(ctx.wrong_arity()),
    };
    let (array, mark) = (ctx.step.read(args.key(1))?, ctx.reply.mark());
    let mut found = 0;
    for (index, value) in span.values(array).take(limit) {
        ctx.reply.array(2);
        reply_index(ctx.reply, index);
        ctx.reply.bulk(value);
        found += 1;
    }
    ctx.reply.insert(mark, |reply| reply.array(found));
    Ok(())
}

fn arlen(ctx: &mut Context, args: Args) -> Result {
    reply_index(ctx.reply, ctx.step.read(args.key(1))?.map_or(0, Array::len));
    Ok(())
}

fn arcount(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read(args.key(1))?.map_or(0, Array::count));
    Ok(())
}

/// Some of an array's slices, and the values in them.
#[derive(Default)]
struct Slices {
    count: usize,
    values: usize,
}

impl Slices {
    fn mean_size(&self) -> f64 {
        self.values as f64 / self.count.max(1) as f64
    }
}

/// The names are Redis's, and the figures are about Russet's own slices. One counts as dense when
/// at least half of its indexes have a value.
fn arinfo(ctx: &mut Context, args: Args) -> Result {
    let is_full = match args[2..] {
        [] => false,
        [word] if word.eq_ignore_ascii_case(b"FULL") => true,
        _ => return Err(Error::Syntax),
    };
    let array = ctx.step.read::<Array>(args.key(1))?.ok_or(Error::NoSuchKey)?;
    expect_work(array.count() / Array::SLICE_SIZE);
    let (mut dense, mut sparse) = (Slices::default(), Slices::default());
    for values in array.slices().map(|present| present.count_ones() as usize) {
        let slices = if 2 * values >= Array::SLICE_SIZE { &mut dense } else { &mut sparse };
        slices.count += 1;
        slices.values += values;
    }
    let slices = (dense.count + sparse.count) as u64;
    let mut counts = vec![
        ("count", array.count() as u64),
        ("len", array.len()),
        ("next-insert-index", insert::cursor(array).unwrap_or(0)),
        ("slices", slices),
        // The trie has a place for each slice that there is, and no second directory.
        ("directory-size", slices),
        ("super-dir-entries", 0),
        ("slice-size", Array::SLICE_SIZE as u64),
    ];
    let mut means = Vec::new();
    if is_full {
        counts.push(("dense-slices", dense.count as u64));
        counts.push(("sparse-slices", sparse.count as u64));
        means.push(("avg-dense-size", dense.mean_size()));
        means.push(("avg-dense-fill", dense.mean_size() / Array::SLICE_SIZE as f64));
        means.push(("avg-sparse-size", sparse.mean_size()));
    }
    ctx.reply.map(counts.len() + means.len());
    for (name, count) in counts {
        ctx.reply.bulk(name);
        reply_index(ctx.reply, count);
    }
    for (name, mean) in means {
        ctx.reply.bulk(name);
        ctx.reply.double(mean);
    }
    Ok(())
}
