//! CLUSTER SLOT-STATS: what each slot of this node's shard holds, and what its commands have cost.

use std::cmp::Reverse;
use std::sync::Arc;

use cluster::{SLOTS, Slots};
use engine::diagnostics::slot_stats::SlotStats;
use engine::prelude::*;

use super::Cluster;
use super::commands::{slot, view};

/// Each with the word of `cluster-slot-stats-enabled` that turns it on.
const METRICS: [(&str, Option<&str>); 5] = [
    ("key-count", None),
    ("memory-bytes", Some("mem")),
    ("cpu-usec", Some("cpu")),
    ("network-bytes-in", Some("net")),
    ("network-bytes-out", Some("net")),
];
/// The index of that metric in [`METRICS`].
const MEMORY_BYTES: usize = 1;
const DEFAULT_LIMIT: usize = 16;

struct Ranking {
    /// An index of [`METRICS`].
    metric: usize,
    limit: usize,
    is_ascending: bool,
}

pub fn slot_stats(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let own = view(cluster, ctx)?.shard().map(|shard| shard.slots.clone()).unwrap_or_default();
    let is_enabled =
        |index: &usize| METRICS[*index].1.is_none_or(|it| SlotStats::is_enabled(ctx.config, it));
    let enabled: Vec<usize> = (0..METRICS.len()).filter(is_enabled).collect();
    let (slots, ranking) = match (Keyword::new(args[2]).bytes(), args.len()) {
        (b"SLOTSRANGE", 5) => (own.common(&range(args)?), None),
        (b"ORDERBY", _) => (own, Some(ranking(args, &enabled)?)),
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    // The slots of a stripe with few keys share a table, which is gone through for each.
    expect_work(slots.len() * 16);
    let mut rows = Vec::with_capacity(slots.len());
    for slot in slots.ranges().flatten() {
        rows.push((slot, measure(ctx, slot, enabled.contains(&MEMORY_BYTES))?));
    }
    if let Some(Ranking { metric, limit, is_ascending }) = ranking {
        // The sort is stable, so slots that are level stay in their order.
        match is_ascending {
            true => rows.sort_by_key(|(_, figures)| figures[metric]),
            false => rows.sort_by_key(|(_, figures)| Reverse(figures[metric])),
        }
        rows.truncate(limit);
    }
    ctx.reply.array(rows.len());
    for (slot, figures) in rows {
        ctx.reply.array(2);
        ctx.reply.count(slot.into());
        ctx.reply.map(enabled.len());
        for &index in &enabled {
            ctx.reply.bulk(METRICS[index].0);
            ctx.reply.count(figures[index] as usize);
        }
    }
    Ok(())
}

/// The figures, in the order of [`METRICS`].
fn measure(ctx: &mut Context, slot: u16, wants_memory: bool) -> Result<[u64; METRICS.len()]> {
    ctx.leave_stripes();
    ctx.step.try_lock_slot(slot)?;
    let keys = ctx.step.count_keys_in_slot(slot);
    let bytes = if wants_memory { ctx.step.bytes_in_slot(slot) } else { 0 };
    let cost = ctx.engine.slot_stats.of(slot);
    Ok([keys as u64, bytes as u64, cost.nanos / 1000, cost.bytes_in, cost.bytes_out])
}

fn range(args: Args) -> Result<Slots> {
    let (first, last) = (slot(args[3])?, slot(args[4])?);
    if first > last {
        return Err(Error::message(format!(
            "Start slot number {first} is greater than end slot number {last}"
        )));
    }
    Ok((first..=last).collect())
}

fn ranking(args: Args, enabled: &[usize]) -> Result<Ranking> {
    let is_named = |index: &usize| args[3].eq_ignore_ascii_case(METRICS[*index].0.as_bytes());
    let metric = enabled.iter().copied().find(is_named);
    let metric = metric.ok_or(Error::message("Unrecognized sort metric for ORDERBY."))?;
    let (mut options, mut limit, mut is_ascending) = (args.options(4), None, None);
    while let Some(keyword) = options.keyword() {
        let is_repeated = match keyword.bytes() {
            b"LIMIT" => {
                let count = integer_within(options.value()?, 1..=SLOTS.into()).map_err(|_| {
                    Error::message(
                        "Limit has to lie in between 1 and 16384 (maximum number of slots).",
                    )
                })?;
                limit.replace(count as usize).is_some()
            }
            word @ (b"ASC" | b"DESC") => is_ascending.replace(word == b"ASC").is_some(),
            _ => return Err(Error::Syntax),
        };
        if is_repeated {
            return Err(Error::message("Multiple filters of the same type are disallowed."));
        }
    }
    Ok(Ranking {
        metric,
        limit: limit.unwrap_or(DEFAULT_LIMIT),
        is_ascending: is_ascending == Some(true),
    })
}
