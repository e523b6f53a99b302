//! The figures that the engine itself knows.

use std::sync::atomic::Ordering::Relaxed;

use super::{Fields, Section};
use crate::REDIS_VERSION;
use crate::commands::server::modules;
use crate::context::Context;
use crate::pubsub::Kind;
use crate::stats::Stat;

pub(super) const SECTIONS: &[Section] = &[
    Section { title: "Server", write: server },
    Section { title: "Clients", write: clients },
    Section { title: "Memory", write: memory },
    Section { title: "Stats", write: stats },
    Section { title: "Modules", write: modules::info },
    Section { title: "Commandstats", write: commandstats },
    Section { title: "Errorstats", write: errorstats },
    Section { title: "Keyspace", write: keyspace },
];

fn server(ctx: &Context, fields: &mut Fields) {
    fields
        .add("redis_version", REDIS_VERSION)
        .add("russet_version", env!("CARGO_PKG_VERSION"))
        // What Redis says when it is not built from a git checkout.
        .add("redis_git_sha1", "00000000")
        .add("redis_git_dirty", 0)
        .add("redis_mode", "standalone")
        .add("arch_bits", usize::BITS)
        .add("server_time_usec", ctx.frozen_nanos / 1000)
        .add("io_threads_active", u8::from(ctx.config.io_threads > 1));
}

fn clients(ctx: &Context, fields: &mut Fields) {
    let peers = ctx.engine.peers.all();
    let waiters = peers.iter().filter_map(|peer| peer.profile.lock().waiter.clone());
    let interests =
        || ctx.db.locks.iter().flat_map(|stripe| stripe.interest.iter()).map(|(_, it)| it);
    fields
        .add("connected_clients", peers.len())
        .add("maxclients", ctx.config.maxclients)
        .add("blocked_clients", ctx.engine.stats.blocked_clients.load(Relaxed))
        .add("pubsub_clients", peers.iter().filter(|peer| peer.is_subscribed()).count())
        .add(
            "watching_clients",
            peers.iter().filter(|peer| peer.activity.watched.get() > 0).count(),
        )
        .add(
            "clients_in_timeout_table",
            waiters.filter(|it| it.has_timeout() && it.is_waiting()).count(),
        )
        .add("total_watched_keys", interests().filter(|it| !it.watchers.is_empty()).count())
        .add("total_blocking_keys", interests().filter(|it| it.has_waiters()).count())
        .add("total_blocking_keys_on_nokey", interests().filter(|it| it.needing_key > 0).count());
}

/// Where the memory is, in bytes.
pub struct Usage {
    pub dataset: usize,
    pub tables: usize,
    pub clients: usize,
    pub stripes: usize,
}

impl Usage {
    /// Every stripe must be held.
    pub fn of(ctx: &Context) -> Self {
        let census = ctx.db.census();
        Self {
            dataset: census.values().map(|db| db.entry_bytes).sum(),
            tables: census.values().map(|db| db.overhead_bytes).sum(),
            clients: ctx.engine.peers.all().iter().map(|peer| peer.buffer_bytes()).sum(),
            stripes: ctx.engine.keyspace.bytes(),
        }
    }

    pub fn total(&self) -> usize {
        self.dataset + self.tables + self.clients + self.stripes
    }
}

fn memory(ctx: &Context, fields: &mut Fields) {
    let usage = Usage::of(ctx);
    fields
        .add_size("used_memory", usage.total())
        .add("used_memory_overhead", usage.total() - usage.dataset)
        .add("used_memory_startup", usage.stripes)
        .add("used_memory_dataset", usage.dataset)
        .add_size("maxmemory", ctx.config.maxmemory as usize)
        .add("maxmemory_policy", ctx.config.maxmemory_policy.as_str())
        .add("mem_clients_normal", usage.clients)
        .add("lazyfree_pending_objects", ctx.engine.disposal.pending());
    let (cache, functions) = (&ctx.engine.scripting.cache, &ctx.engine.scripting.functions);
    let ([sources, states], libraries) = (cache.bytes(), functions.libraries.read());
    fields
        .add_size("used_memory_lua", states)
        .add("used_memory_vm_eval", states)
        .add("used_memory_scripts_eval", sources)
        .add("number_of_cached_scripts", cache.len())
        .add("number_of_functions", libraries.function_count())
        .add("number_of_libraries", libraries.by_name.len());
    if let Some(machine) = functions.machine.try_lock() {
        fields.add("used_memory_vm_functions", machine.bytes());
    }
}

fn stats(ctx: &Context, fields: &mut Fields) {
    let (stats, channels) = (&ctx.engine.stats, &ctx.engine.channels);
    for (name, stat) in [
        ("total_connections_received", Stat::Connections),
        ("total_commands_processed", Stat::Commands),
        ("total_net_input_bytes", Stat::BytesRead),
        ("total_net_output_bytes", Stat::BytesWritten),
        ("rejected_connections", Stat::RejectedConnections),
        ("expired_subkeys", Stat::ExpiredFields),
        ("expired_keys", Stat::ExpiredKeys),
        ("keyspace_hits", Stat::Hits),
        ("keyspace_misses", Stat::Misses),
        ("total_error_replies", Stat::Errors),
        ("total_reads_processed", Stat::Reads),
        ("total_writes_processed", Stat::Writes),
        ("client_query_buffer_limit_disconnections", Stat::InputLimitDisconnections),
        ("client_output_buffer_limit_disconnections", Stat::OutputLimitDisconnections),
        ("acl_access_denied_auth", Stat::FailedLogins),
    ] {
        fields.add(name, stats.total(stat));
    }
    let [commands, read, written] = stats.rates();
    fields
        .add("instantaneous_ops_per_sec", commands as u64)
        .add("instantaneous_input_kbps", format_args!("{:.2}", read / 1024.0))
        .add("instantaneous_output_kbps", format_args!("{:.2}", written / 1024.0))
        // Nothing is ever evicted.
        .add("evicted_keys", 0)
        .add("evicted_scripts", ctx.engine.scripting.cache.evicted.load(Relaxed))
        .add("pubsub_channels", channels.count(Kind::Channel))
        .add("pubsub_patterns", channels.count(Kind::Pattern))
        .add("pubsubshard_channels", channels.count(Kind::Shard));
}

fn commandstats(ctx: &Context, fields: &mut Fields) {
    for registered in ctx.engine.commands.all() {
        let total = |pick| ctx.engine.stats.command_total(registered.id, pick);
        let (calls, nanos) = (total(|it| &it.calls), total(|it| &it.nanos));
        let (rejected, failed) = (total(|it| &it.rejected), total(|it| &it.failed));
        if calls + rejected + failed > 0 {
            let (micros, each) = (nanos / 1000, nanos as f64 / 1000.0 / calls.max(1) as f64);
            fields.add(
                format_args!("cmdstat_{}", registered.command.name),
                format_args!(
                    "calls={calls},usec={micros},usec_per_call={each:.2},\
                     rejected_calls={rejected},failed_calls={failed}"
                ),
            );
        }
    }
}

fn errorstats(ctx: &Context, fields: &mut Fields) {
    for (code, count) in ctx.engine.stats.errors() {
        fields.add(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn keyspace(ctx: &Context, fields: &mut Fields) {
    for (db, census) in ctx.db.census() {
        // The sum drops each deadline's milliseconds, which average half a second.
        let mean =
            (census.deadline_sum * 1000).checked_div(census.expiring as u128).map(|it| it + 500);
        let ttl = mean.map_or(0, |deadline| ctx.db.now().until(deadline as u64));
        let (keys, expiring) = (census.keys, census.expiring);
        fields.add(
            format_args!("db{db}"),
            format_args!("keys={keys},expires={expiring},avg_ttl={ttl}"),
        );
    }
}
