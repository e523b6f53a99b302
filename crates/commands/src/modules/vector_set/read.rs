//! Reading a vector set's elements by name, and its figures.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::{Bound, RangeBounds};

use engine::prelude::*;
use resp::Reply;
use vector::{NodeId, Quantisation, VectorSet};

use super::{SINCE, family, score};
use crate::common::work::noting_progress;

const QUICK: u32 = READONLY | FAST;
const READS: u32 = RO | ACCESS;
/// No reply holds more empty names than this.
const MAX_RANDOM: u64 = (Reply::MAX_BYTES / "$0\r\n\r\n".len()) as u64;

pub(super) static FAMILY: Family = family(&[
    Command::new("vcard", 2, QUICK, vcard).key(READS).doc(
        SINCE,
        "key",
        "Counts the elements of a vector set.",
    ),
    Command::new("vdim", 2, QUICK, vdim).key(READS).doc(
        SINCE,
        "key",
        "Gives the dimensions of a vector set.",
    ),
    Command::new("vinfo", 2, QUICK, vinfo).key(READS).doc(SINCE, "key", "Describes a vector set."),
    Command::new("vismember", 3, READONLY, vismember).key(READS).doc(
        "8.2.0",
        "key element",
        "Tells whether a vector set has an element.",
    ),
    Command::new("vgetattr", 3, QUICK, vgetattr).key(READS).doc(
        SINCE,
        "key element",
        "Gives an element's attributes.",
    ),
    Command::new("vemb", -3, QUICK, vemb).key(READS).doc(
        SINCE,
        "key element [RAW]",
        "Gives an element's vector, as nearly as it is stored.",
    ),
    Command::new("vlinks", -3, QUICK, vlinks).key(READS).doc(
        SINCE,
        "key element [WITHSCORES]",
        "Gives an element's neighbours on each level of the graph.",
    ),
    Command::new("vrandmember", -2, READONLY, vrandmember)
        .key(READS)
        .tips("nondeterministic_output")
        .doc(SINCE, "key [count:integer]", "Gives random elements of a vector set."),
    Command::new("vrange", -4, READONLY, vrange).key(READS).doc(
        "8.4.0",
        "key start stop [count:integer]",
        "Gives the elements of a vector set in a range of names.",
    ),
]);

/// The set and the element that a command's first two arguments name.
fn element<'a>(step: &'a mut Step, args: Args<'a>) -> Result<Option<(&'a VectorSet, NodeId)>> {
    let set = step.read::<VectorSet>(args.key(1))?;
    Ok(set.and_then(|set| Some((set, set.find(args[2])?))))
}

/// Whether the one option that a command has comes after its element. `None` if anything else does.
fn has_option(args: Args, name: &[u8]) -> Option<bool> {
    match args[3..] {
        [] => Some(false),
        [word] => word.eq_ignore_ascii_case(name).then_some(true),
        _ => None,
    }
}

fn type_name(set: &VectorSet) -> &'static str {
    match set.layout().quantisation {
        Quantisation::None => "f32",
        Quantisation::Q8 => "int8",
        Quantisation::Binary => "bin",
    }
}

fn vcard(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read(args.key(1))?.map_or(0, VectorSet::len));
    Ok(())
}

fn vdim(ctx: &mut Context, args: Args) -> Result {
    let set =
        ctx.step.read::<VectorSet>(args.key(1))?.ok_or(Error::message("key does not exist"))?;
    ctx.reply.count(set.layout().dimensions);
    Ok(())
}

fn vinfo(ctx: &mut Context, args: Args) -> Result {
    let Some(set) = ctx.step.read::<VectorSet>(args.key(1))? else {
        ctx.reply.null_array();
        return Ok(());
    };
    let figures = [
        ("hnsw-m", set.layout().m),
        ("vector-dim", set.layout().dimensions),
        ("projection-input-dim", set.layout().input_dimensions.unwrap_or(0)),
        ("size", set.len()),
        ("max-level", set.graph().top_level()),
        ("attributes-count", set.count_with_attributes()),
        ("vset-uid", set.uid()),
        ("hnsw-max-node-uid", set.graph().added() as usize),
    ];
    ctx.reply.map(1 + figures.len());
    ctx.reply.status("quant-type");
    ctx.reply.status(type_name(set));
    for (name, figure) in figures {
        ctx.reply.status(name);
        ctx.reply.count(figure);
    }
    Ok(())
}

fn vismember(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.boolean(element(ctx.step, args)?.is_some());
    Ok(())
}

fn vgetattr(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.bulk_or_null(element(ctx.step, args)?.and_then(|(set, id)| set.attributes(id)));
    Ok(())
}

fn vemb(ctx: &mut Context, args: Args) -> Result {
    let is_raw = has_option(args, b"RAW").ok_or(Error::message("invalid option"))?;
    let reply = &mut *ctx.reply;
    match element(ctx.step, args)? {
        None => reply.null(),
        Some((set, id)) if is_raw => {
            let (length, range) = set.length_and_range(id);
            let has_range = set.layout().quantisation == Quantisation::Q8;
            reply.array(3 + usize::from(has_range));
            reply.status(type_name(set));
            reply.bulk(set.graph().vector(id));
            reply.double(length.into());
            if has_range {
                reply.double(range.into());
            }
        }
        Some((set, id)) => {
            reply.array(set.layout().dimensions);
            set.restored_vector(id).into_iter().for_each(|value| reply.double(value.into()));
        }
    }
    Ok(())
}

fn vlinks(ctx: &mut Context, args: Args) -> Result {
    let with_scores = has_option(args, b"WITHSCORES").ok_or(ctx.wrong_arity())?;
    let Some((set, id)) = element(ctx.step, args)? else {
        ctx.reply.null();
        return Ok(());
    };
    let (graph, reply) = (set.graph(), &mut *ctx.reply);
    let probe = graph.probe_of(id);
    reply.array(graph.level_of(id) + 1);
    for links in (0..=graph.level_of(id)).rev().map(|level| graph.links(id, level)) {
        if with_scores {
            reply.map(links.len())
        } else {
            reply.array(links.len())
        }
        for &link in links {
            reply.bulk(set.name(link));
            if with_scores {
                reply.double(score(graph.measure(&probe, link).distance));
            }
        }
    }
    Ok(())
}

fn vrandmember(ctx: &mut Context, args: Args) -> Result {
    let count = match args[2..] {
        [] => None,
        [count] => {
            Some(integer(count).map_err(|_| Error::message("COUNT value is not an integer"))?)
        }
        _ => return Err(ctx.wrong_arity()),
    };
    let (set, reply) = (ctx.step.read::<VectorSet>(args.key(1))?, &mut *ctx.reply);
    let any = |set: &VectorSet| fastrand::u32(set.graph().ids());
    match (set, count) {
        (_, None) => reply.bulk_or_null(set.map(|set| set.name(any(set)))),
        (None, Some(_)) => reply.array(0),
        (Some(set), Some(count @ 0..)) => {
            // Floyd's way of drawing distinct numbers takes one step for each.
            let (len, mut drawn) = (set.len() as u32, ahash::HashSet::default());
            let count = count.min(len.into()) as u32;
            expect_work(count as usize);
            for highest in len - count..len {
                _ = drawn.insert(fastrand::u32(..=highest)) || drawn.insert(highest);
            }
            reply.bulks(drawn.into_iter().map(|id| set.name(id)));
        }
        (Some(_), Some(count)) if count.unsigned_abs() > MAX_RANDOM => {
            return Err(Error::ReplyTooLarge);
        }
        (Some(set), Some(count)) => {
            let count = count.unsigned_abs() as usize;
            expect_work(count);
            reply.array(count);
            for _ in 0..count {
                reply.bulk(set.name(any(set)));
                if reply.overflowed() {
                    break;
                }
            }
        }
    }
    Ok(())
}

fn parse_bound<'a>(word: &'a [u8], which: &str) -> Result<Bound<&'a [u8]>> {
    match word {
        b"-" | b"+" => Ok(Unbounded),
        [b'[', name @ ..] if !name.is_empty() => Ok(Included(name)),
        [b'(', name @ ..] if !name.is_empty() => Ok(Excluded(name)),
        _ => Err(Error::message(format!("invalid {which} range format"))),
    }
}

fn vrange(ctx: &mut Context, args: Args) -> Result {
    let count = match args[4..] {
        [] => -1,
        [count] => integer(count).map_err(|_| Error::message("invalid COUNT value"))?,
        _ => return Err(ctx.wrong_arity()),
    };
    let range = (parse_bound(args[2], "start")?, parse_bound(args[3], "end")?);
    if args[2] == b"+" || args[3] == b"-" {
        return Err(Error::message("'-' can only be used as first argument, '+' only as second"));
    }
    let set = ctx.step.read::<VectorSet>(args.key(1))?;
    let names = set.into_iter().flat_map(|set| set.ids_from(range.0).map(|id| set.name(id)));
    let names =
        noting_progress(names).take_while(|name| RangeBounds::<[u8]>::contains(&range, *name));
    ctx.reply.bulks(names.take(usize::try_from(count).unwrap_or(usize::MAX)).collect::<Vec<_>>());
    Ok(())
}
