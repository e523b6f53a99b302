//! MEMORY: what keys cost, and where the rest goes.

use engine::Usage;
use engine::prelude::*;
use store::Entry;

use super::databases_with_keys;
use crate::common::tips::ON_EVERY_SHARD;

const PER_SHARD: &str = "nondeterministic_output request_policy:all_shards response_policy:special";

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container(
        "memory",
        &[
            Command::new("memory|usage", -3, READONLY, usage).keys(Keys::at(2, RO)).doc(
                "4.0.0",
                "key [SAMPLES count:integer]",
                "Gives the bytes that a key and its value take. The figure is kept, not sampled.",
            ),
            Command::new("memory|stats", 2, 0, stats)
                .locks(|ctx, _| ctx.step.try_lock_for_totals())
                .tips(PER_SHARD)
                .doc("4.0.0", "", "Tells what the memory is used for."),
            Command::new("memory|doctor", 2, 0, doctor).tips(PER_SHARD).doc(
                "4.0.0",
                "",
                "Points out memory that may be wasted.",
            ),
            Command::new("memory|malloc-stats", 2, 0, malloc_stats).tips(PER_SHARD).doc(
                "4.0.0",
                "",
                "Says that the allocator keeps no statistics.",
            ),
            Command::new("memory|purge", 2, 0, purge).tips(ON_EVERY_SHARD).doc(
                "4.0.0",
                "",
                "Gives free memory back to the system.",
            ),
            Command::help("memory|help", "4.0.0"),
        ],
    )
    .doc("4.0.0", "", "Tells where memory goes.")],
};

fn usage(ctx: &mut Context, args: Args) -> Result {
    let mut options = args.options(3);
    while let Some(keyword) = options.keyword() {
        if keyword.bytes() != b"SAMPLES" || options.integer()? < 0 {
            return Err(Error::Syntax);
        }
    }
    match ctx.step.quiet_key_mut(args.key(2))?.entry() {
        Some(entry) => ctx.reply.count(size_of::<Entry>() + entry.bytes()),
        None => ctx.reply.null(),
    }
    Ok(())
}

fn stats(ctx: &mut Context, _: Args) -> Result {
    let (usage, databases) = (Usage::of(ctx.engine, ctx.step), databases_with_keys(ctx));
    let (used, keys) = (usage.total(), databases.values().map(|db| db.keys as usize).sum());
    let (peak, grown) = (ctx.engine.keyspace.totals.peak().0.max(used), used - usage.fixed);
    let resident = ctx.engine.host.resident_bytes().unwrap_or(used);
    let sizes = [
        ("peak.allocated", peak),
        ("total.allocated", used),
        ("startup.allocated", usage.fixed),
        ("clients.normal", usage.clients),
        ("log.buffers", usage.log),
        ("lua.caches", usage.scripts),
        ("tracking.table", usage.tracking),
        ("search.indexes", usage.indexes.in_use + usage.indexes.passing),
        ("overhead.total", used - usage.dataset),
        ("keys.count", keys),
        ("keys.bytes-per-key", grown.checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", usage.dataset),
        ("fragmentation.bytes", resident.saturating_sub(used)),
    ];
    let ratios = [
        ("dataset.percentage", usage.dataset * 100, grown),
        ("peak.percentage", used * 100, peak),
        ("fragmentation", resident, used),
    ];
    let reply = &mut *ctx.reply;
    reply.map(sizes.len() + ratios.len() + databases.len());
    for (name, size) in sizes {
        reply.bulk(name);
        reply.count(size);
    }
    for (name, part, whole) in ratios {
        reply.bulk(name);
        reply.double(part as f64 / whole.max(1) as f64);
    }
    for (index, db) in databases {
        reply.bulk(format!("db.{index}"));
        reply.map(2);
        reply.bulk("overhead.hashtable.main");
        reply.integer((db.overhead_bytes - db.deadline_bytes) as i64);
        reply.bulk("overhead.hashtable.expires");
        reply.integer(db.deadline_bytes as i64);
    }
    Ok(())
}

fn doctor(ctx: &mut Context, _: Args) -> Result {
    /// Less than this is not worth anybody's attention.
    const NOTABLE: usize = 32 << 20;
    let usage = Usage::of(ctx.engine, ctx.step);
    let used = usage.total();
    let unused = ctx.engine.host.resident_bytes().unwrap_or(0).saturating_sub(used);
    let findings = [
        (unused, "is resident but not in use. MEMORY PURGE gives back what it can"),
        (usage.clients, "is in clients' buffers. CLIENT LIST shows whose; see maxmemory-clients"),
        (usage.log, "is in the log for the AOF and the replicas. See repl-backlog-size"),
        (usage.scripts, "is in loaded scripts. Pass what varies as arguments, not as source"),
        (usage.tracking, "is in the table of tracked keys. See tracking-table-max-keys"),
    ];
    let notable = findings.iter().filter(|(bytes, _)| *bytes > NOTABLE.max(used / 4));
    let text: String =
        notable.map(|(bytes, what)| format!("{} MB {what}.\n", bytes >> 20)).collect();
    ctx.reply.verbatim(if text.is_empty() { "No memory seems to be wasted.\n" } else { &text });
    Ok(())
}

fn malloc_stats(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.verbatim("The allocator keeps no statistics. See MEMORY STATS.\n");
    Ok(())
}

fn purge(ctx: &mut Context, _: Args) -> Result {
    store::release_own_free_pages();
    ctx.engine.keyspace.lazyfree.return_free_memory();
    ctx.reply.ok();
    Ok(())
}
