//! The figures that the engine itself knows.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use store::Type;

use super::{Fields, Section};
use crate::REDIS_VERSION;
use crate::commands::server::modules;
use crate::context::Context;
use crate::db::Access;
use crate::housekeeping::SAMPLE_EVERY;
use crate::peer::{Activity, Link};
use crate::pubsub::Kind;
use crate::stats::{Counter, Stat};

pub(super) const SECTIONS: &[Section] = &[
    Section { title: "Server", write: server },
    Section { title: "Clients", write: clients },
    Section { title: "Memory", write: super::memory::section },
    Section { title: "Stats", write: stats },
    Section { title: "Modules", write: modules::info },
    Section { title: "Commandstats", write: commandstats },
    Section { title: "Errorstats", write: errorstats },
    Section { title: "Latencystats", write: latencystats },
    Section { title: "Keyspace", write: keyspace },
    Section { title: "Keysizes", write: keysizes },
];

fn server(ctx: &Context, fields: &mut Fields) {
    fields
        .add("redis_version", REDIS_VERSION)
        .add("russet_version", env!("CARGO_PKG_VERSION"))
        // What Redis says when it is not built from a git checkout.
        .add("redis_git_sha1", "00000000")
        .add("redis_git_dirty", 0)
        .add("redis_mode", ctx.config.mode())
        .add("arch_bits", usize::BITS)
        .add("gcc_version", lua::GCC_VERSION)
        .add("server_time_usec", ctx.frozen_nanos / 1000)
        .add("hz", Duration::from_secs(1).div_duration_f64(SAMPLE_EVERY).round())
        .add("lru_clock", Access::Recency.initial(ctx.db.now()))
        .add("io_threads_active", u8::from(ctx.config.io_threads > 1));
}

fn clients(ctx: &Context, fields: &mut Fields) {
    let peers = ctx.engine.peers.all();
    let waiters = peers.iter().filter_map(|peer| peer.profile.lock().waiter.clone());
    let postponed = peers.iter().filter(|peer| peer.is_postponed()).count();
    let largest = |pick: fn(&Activity) -> &Counter| {
        peers.iter().map(|peer| pick(&peer.activity).get()).max().unwrap_or(0)
    };
    let interests =
        || ctx.db.locks.iter().flat_map(|stripe| stripe.interest.iter()).map(|(_, it)| it);
    fields
        .add(
            "connected_clients",
            peers.iter().filter(|it| it.link() != Some(Link::Replica)).count(),
        )
        .add("maxclients", ctx.config.maxclients)
        .add("client_recent_max_input_buffer", largest(|it| &it.input_bytes))
        .add("client_recent_max_output_buffer", largest(|it| &it.output_bytes))
        .add("blocked_clients", ctx.engine.stats.blocked_clients.load(Relaxed) + postponed)
        .add("tracking_clients", ctx.engine.tracking.client_count())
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
        ("evicted_keys", Stat::EvictedKeys),
        ("evicted_clients", Stat::EvictedClients),
        ("total_net_repl_input_bytes", Stat::ReplicatedBytesRead),
        ("total_net_repl_output_bytes", Stat::ReplicatedBytesWritten),
        ("sync_full", Stat::FullSyncs),
        ("sync_partial_ok", Stat::PartialSyncs),
        ("sync_partial_err", Stat::RefusedPartialSyncs),
        ("xnotify_recorded_events", Stat::RecordedEvents),
        ("xnotify_lost_events", Stat::LostEvents),
        ("keyspace_hits", Stat::Hits),
        ("keyspace_misses", Stat::Misses),
        ("total_error_replies", Stat::Errors),
        ("total_reads_processed", Stat::Reads),
        ("total_writes_processed", Stat::Writes),
        ("client_query_buffer_limit_disconnections", Stat::InputLimitDisconnections),
        ("client_output_buffer_limit_disconnections", Stat::OutputLimitDisconnections),
        ("acl_access_denied_auth", Stat::FailedLogins),
        ("acl_access_denied_cmd", Stat::DeniedCommands),
        ("acl_access_denied_key", Stat::DeniedKeys),
        ("acl_access_denied_channel", Stat::DeniedChannels),
        ("acl_access_denied_tls_cert", Stat::DeniedCertificates),
    ] {
        fields.add(name, stats.total(stat));
    }
    if let Some(lateness) = stats.lateness() {
        let steps = lateness.doublings().into_iter().map(|(most, n)| format!(",le_{most}={n}"));
        let (sum, steps) = (stats.total(Stat::LatenessMicros), steps.collect::<String>());
        fields.add("expiry_lateness_usec", format_args!("sum={sum}{steps}"));
    }
    let [commands, read, written] = stats.rates();
    fields
        .add("instantaneous_ops_per_sec", commands as u64)
        .add("instantaneous_input_kbps", format_args!("{:.2}", read / 1024.0))
        .add("instantaneous_output_kbps", format_args!("{:.2}", written / 1024.0))
        .add("tracking_total_keys", ctx.engine.tracking.keys.load(Relaxed))
        .add("tracking_total_items", ctx.engine.tracking.items.load(Relaxed))
        .add("tracking_total_prefixes", ctx.engine.tracking.prefix_count())
        .add("evicted_scripts", ctx.engine.scripting.cache.evicted.load(Relaxed))
        .add("lock_wakeups_by_timer", ctx.engine.keyspace.wakeups_by_timer())
        .add("xnotify_rules", ctx.engine.rule_count())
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

fn latencystats(ctx: &Context, fields: &mut Fields) {
    for registered in ctx.engine.commands.all().filter(|_| ctx.config.latency_tracking) {
        let Some(distribution) = ctx.engine.stats.distribution(registered.id) else { continue };
        let percentiles = ctx.config.latency_tracking_info_percentiles.iter().map(|&percent| {
            format!("p{percent}={:.3}", distribution.percentile(percent) as f64 / 1000.0)
        });
        fields.add(
            format_args!("latency_percentiles_usec_{}", registered.command.name),
            percentiles.collect::<Vec<_>>().join(","),
        );
    }
}

fn keysizes(ctx: &Context, fields: &mut Fields) {
    let sizes: Vec<_> = ctx.db.sizes().into_iter().collect();
    for same_type in sizes.chunk_by(|((a, x), _), ((b, y), _)| (a, x.0) == (b, y.0)) {
        let ((db, class), _) = same_type[0];
        let name = match class.0 {
            Type::String => "strings_sizes",
            Type::List => "lists_items",
            Type::Set => "sets_items",
            Type::SortedSet => "zsets_items",
            Type::Hash => "hashes_items",
            _ => continue,
        };
        let counts = same_type.iter().map(|((_, class), count)| {
            let unit = class.least().checked_ilog2().unwrap_or(0) as usize / 10;
            let suffix = ["", "K", "M", "G", "T", "P", "E"][unit];
            format!("{}{suffix}={count}", class.least() >> (10 * unit))
        });
        fields.add(format_args!("db{db}_distrib_{name}"), counts.collect::<Vec<_>>().join(","));
    }
}
