//! Adding to HyperLogLogs, merging them and counting.

use engine::prelude::*;

use super::registers::{Observation, REGISTERS, Registers, estimate, histogram};
use super::{family, sketch, sketch_of};
use crate::common::work::expect_work_on_bytes;

const PFADD: Event = Event::string("pfadd");

pub(crate) static FAMILY: Family = family(&[
    Command::new("pfadd", -2, WRITE | DENY_OOM | FAST, pfadd).key(RW | INSERT).doc(
        "2.8.9",
        "key [element...]",
        "Adds elements to a HyperLogLog.",
    ),
    Command::new("pfcount", -2, READONLY, pfcount)
        .traits(Traits::REPLICATES)
        .keys(Keys::at(1, RW | ACCESS).through(-1))
        .doc(
            "2.8.9",
            "key...",
            "Estimates how many distinct elements HyperLogLogs have between them.",
        ),
    Command::new("pfmerge", -2, WRITE | DENY_OOM, pfmerge)
        .keys(Keys::at(1, RW | ACCESS | INSERT))
        .keys(Keys::at(2, RO | ACCESS).through(-1))
        .doc("2.8.9", "destkey:key [sourcekey:key...]", "Adds HyperLogLogs to another."),
]);

fn pfadd(ctx: &mut Context, args: Args) -> Result {
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let mut changed = sketch_of(guard.text()?)?.is_none();
    if changed {
        sketch::create(&mut guard)?;
    }
    for element in &args[2..] {
        let observation = Observation::of(element);
        changed |= sketch::observe(&mut guard, observation, ctx.config.hll_sparse_max_bytes)?;
    }
    if changed {
        guard.notify(PFADD);
    }
    ctx.reply.flag(changed);
    Ok(())
}

/// Merges all the keys into `registers`, and says whether any is dense.
fn merge_keys(ctx: &mut Context, args: Args, registers: &mut Registers) -> Result<bool> {
    expect_work_on_bytes((args.len() - 1) * REGISTERS);
    let mut any_dense = false;
    for key in args.keys(1..args.len()) {
        if let Some(sketch) = sketch_of(ctx.step.read_text(key)?)? {
            sketch.merge_into(registers)?;
            any_dense |= sketch.is_dense();
        }
    }
    Ok(any_dense)
}

#[inline(never)]
fn count_union(ctx: &mut Context, args: Args) -> Result<i64> {
    let mut registers = [0; REGISTERS];
    merge_keys(ctx, args, &mut registers)?;
    Ok(estimate(&histogram(&registers)))
}

fn count_one(ctx: &mut Context, key: Key) -> Result<i64> {
    // A replica's data changes only as its primary says.
    let may_cache = !ctx.step.keeps_expired() || ctx.step.source().is_replayed();
    let mut guard = ctx.step.key_mut(key)?;
    guard.count_read();
    let Some(sketch) = sketch_of(guard.text()?)? else { return Ok(0) };
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = sketch.count()?;
    // GET shows the cache, so this is a change like any other, and the command is logged.
    if may_cache {
        sketch::cache_count(&mut guard, count)?;
    }
    Ok(count)
}

fn pfcount(ctx: &mut Context, args: Args) -> Result {
    let count = if args.len() == 2 { count_one(ctx, args.key(1)) } else { count_union(ctx, args) };
    ctx.reply.integer(count?);
    Ok(())
}

fn pfmerge(ctx: &mut Context, args: Args) -> Result {
    let mut registers = [0; REGISTERS];
    let any_dense = merge_keys(ctx, args, &mut registers)?;
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let max_sparse = (!any_dense).then_some(ctx.config.hll_sparse_max_bytes);
    sketch::replace(&mut guard, &registers, max_sparse)?;
    guard.notify(PFADD);
    ctx.reply.ok();
    Ok(())
}
