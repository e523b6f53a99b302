//! Moving a Bloom or cuckoo filter in chunks. The first is a header. The iterator of any other is one
//! more than the offset of its end.

use engine::prelude::*;
use sketch::{Bloom, Chunked, Cuckoo};
use store::{ModuleValue, parse_integer};

use super::{GROWS, create, existing_filter, family, limit, not_found};
use crate::common::work::expect_work_on_bytes;

pub(super) static BLOOM_FAMILY: Family = family(
    "bf",
    &[
        Command::new("bf.scandump", 3, READONLY, scan_bloom).key(RO | ACCESS).doc(
            "8.0.0",
            "key iterator:integer",
            "Gives the next chunk of a filter.",
        ),
        Command::new("bf.loadchunk", 4, GROWS, |ctx, args| load::<Bloom>(ctx, args, &BLOOM))
            .key(RW | UPDATE)
            .doc("8.0.0", "key iterator:integer data", "Restores a chunk that BF.SCANDUMP gave."),
    ],
);

pub(super) static CUCKOO_FAMILY: Family = family(
    "cf",
    &[
        Command::new("cf.scandump", 3, READONLY, scan_cuckoo).key(RO | ACCESS).doc(
            "8.0.0",
            "key iterator:integer",
            "Gives the next chunk of a filter.",
        ),
        Command::new("cf.loadchunk", 4, GROWS, |ctx, args| load::<Cuckoo>(ctx, args, &CUCKOO))
            .key(RW | UPDATE)
            .doc("8.0.0", "key iterator:integer data", "Restores a chunk that CF.SCANDUMP gave."),
    ],
);

/// What LOADCHUNK says for one kind of filter.
struct Wording {
    event: &'static str,
    bad_iterator: &'static str,
    bad_header: &'static str,
    bad_chunk: &'static str,
}

const BLOOM: Wording = Wording {
    event: "bf.loadchunk",
    bad_iterator: "ERR Second argument must be numeric",
    bad_header: "ERR received bad data",
    bad_chunk: "ERR invalid offset - no link found",
};

const CUCKOO: Wording = Wording {
    event: "cf.loadchunk",
    bad_iterator: "Invalid position",
    bad_header: "Invalid header",
    bad_chunk: "Couldn't load chunk!",
};

fn iterator(word: &[u8], least: i64, error: &'static str) -> Result<usize> {
    let number = parse_integer(word).filter(|&number| number >= least);
    number.map(|number| number as usize).ok_or(Error::coded(error))
}

/// The next iterator and its chunk, which at the end are 0 and empty.
fn next_chunk(filter: &(impl Chunked + ModuleValue), iterator: usize) -> (usize, Vec<u8>) {
    let Some(offset) = iterator.checked_sub(1) else { return (1, filter.header()) };
    expect_work_on_bytes(filter.heap_bytes().saturating_sub(offset));
    let chunk = filter.chunk(offset);
    (if chunk.is_empty() { 0 } else { iterator + chunk.len() }, chunk)
}

fn scan_bloom(ctx: &mut Context, args: Args) -> Result {
    let iterator = iterator(args[2], 0, "Second argument must be numeric")?;
    let (next, chunk) = next_chunk(existing_filter::<Bloom>(ctx.step, args.key(1))?, iterator);
    ctx.reply.array(2);
    ctx.reply.count(next);
    ctx.reply.bulk(chunk);
    Ok(())
}

fn scan_cuckoo(ctx: &mut Context, args: Args) -> Result {
    let iterator = iterator(args[2], 0, CUCKOO.bad_iterator)?;
    let cuckoo: &Cuckoo = existing_filter(ctx.step, args.key(1))?;
    let (next, chunk) =
        if cuckoo.items() == 0 { (0, Vec::new()) } else { next_chunk(cuckoo, iterator) };
    ctx.reply.array(2);
    ctx.reply.count(next);
    ctx.reply.bulk_or_null((next != 0).then_some(chunk));
    Ok(())
}

fn load<T: Chunked + ModuleValue>(ctx: &mut Context, args: Args, wording: &Wording) -> Result {
    let (key, iterator, chunk) =
        (args.key(1), iterator(args[2], 1, wording.bad_iterator)?, args[3]);
    expect_work_on_bytes(chunk.len());
    if let Some(mut filter) = ctx.step.edit::<T>(key)? {
        if !iterator.checked_sub(chunk.len() + 1).is_some_and(|at| filter.write_chunk(at, chunk)) {
            return Err(Error::coded(wording.bad_chunk));
        }
        filter.changed(Event::module(wording.event));
        ctx.reply.ok();
        return Ok(());
    }
    if iterator != 1 {
        return Err(not_found());
    }
    let filter = T::from_header(chunk, limit(ctx.step)).ok_or(Error::coded(wording.bad_header))?;
    create(ctx, key, filter, wording.event)
}
