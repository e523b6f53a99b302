//! The sections of INFO that need nothing but the engine, apart from that on memory.

use std::fmt::{self, Display};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use engine::{ChannelKind, Context, Cron, Fields, Link, REDIS_VERSION};
use keyspace::Access;
use stats::Stat;
use store::Type;

use crate::server::databases_with_keys;

pub(super) fn server(ctx: &Context, fields: &mut Fields) {
    fields
        .add("redis_version", REDIS_VERSION)
        .add("russet_version", env!("CARGO_PKG_VERSION"))
        // What Redis says when it is not built from a git checkout.
        .add("redis_git_sha1", "00000000")
        .add("redis_git_dirty", 0)
        .add("redis_mode", ctx.config.mode())
        .add("arch_bits", usize::BITS)
        .add("gcc_version", lua::GCC_VERSION)
        .add("server_time_usec", ctx.step.began_nanos() / 1000)
        .add("hz", Duration::from_secs(1).div_duration_f64(Cron::SAMPLE_EVERY).round())
        .add("lru_clock", Access::Recency.initial(ctx.step.now()))
        .add("io_threads_active", u8::from(ctx.config.io_threads > 1));
}

pub(super) fn clients(ctx: &Context, fields: &mut Fields) {
    let [mut connected, mut blocked, mut timed, mut subscribed, mut watching] = [0_usize; 5];
    let (mut largest_input, mut largest_output) = (0, 0);
    for client in ctx.engine.clients.all() {
        let is_blocked = client.is_blocked();
        let has_timeout = || client.waiter().is_some_and(|it| it.has_timeout() && it.is_waiting());
        connected += usize::from(client.link() != Some(Link::Replica));
        blocked += usize::from(is_blocked);
        timed += usize::from(is_blocked && has_timeout());
        subscribed += usize::from(client.is_subscribed());
        watching += usize::from(client.activity.watched.get() > 0);
        largest_input = client.activity.input_bytes.get().max(largest_input);
        largest_output = client.activity.output_bytes.get().max(largest_output);
    }
    let audience = &ctx.engine.audience;
    fields
        .add("connected_clients", connected)
        .add("maxclients", ctx.config.maxclients)
        .add("client_recent_max_input_buffer", largest_input)
        .add("client_recent_max_output_buffer", largest_output)
        .add("blocked_clients", blocked)
        .add("tracking_clients", audience.tracking.client_count())
        .add("pubsub_clients", subscribed)
        .add("watching_clients", watching)
        .add("clients_in_timeout_table", timed)
        .add("total_watched_keys", audience.totals.watched_keys())
        .add("total_blocking_keys", audience.totals.blocking_keys())
        .add("total_blocking_keys_on_nokey", audience.totals.blocking_keys_on_nokey());
}

pub(super) fn stats(ctx: &Context, fields: &mut Fields) {
    let (stats, channels) = (&ctx.engine.keyspace.stats, &ctx.engine.audience.channels);
    let total = stats.totals();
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
        ("scripts_tentative", Stat::TentativeScripts),
        ("scripts_rolled_back", Stat::RolledBackScripts),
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
        fields.add(name, total(stat));
    }
    if let Some(lateness) = stats.lateness() {
        let (sum, steps) = (total(Stat::LatenessMicros), lateness.doublings());
        let steps = with_commas(&steps, |out, (most, count)| write!(out, "le_{most}={count}"));
        fields.add("expiry_lateness_usec", format_args!("sum={sum},{steps}"));
    }
    let [commands, read, written] = stats.rates();
    let (outbox_entries, outbox_bytes) = ctx.engine.keyspace.outbox.size();
    fields
        .add("instantaneous_ops_per_sec", commands as u64)
        .add("instantaneous_input_kbps", format_args!("{:.2}", read / 1024.0))
        .add("instantaneous_output_kbps", format_args!("{:.2}", written / 1024.0))
        .add("tracking_total_keys", ctx.engine.audience.tracking.keys.get())
        .add("tracking_total_items", ctx.engine.audience.tracking.items.get())
        .add("tracking_total_prefixes", ctx.engine.audience.tracking.prefix_count())
        .add("evicted_scripts", ctx.engine.scripting.cache.evicted.load(Relaxed))
        .add("lock_wakeups_by_timer", ctx.engine.keyspace.lock_wakeups_by_timer())
        .add("xnotify_rules", ctx.engine.keyspace.rules().all().len())
        .add("xnotify_outbox_entries", outbox_entries)
        .add("xnotify_outbox_bytes", outbox_bytes)
        .add("pubsub_channels", channels.count(ChannelKind::Channel))
        .add("pubsub_patterns", channels.count(ChannelKind::Pattern))
        .add("pubsubshard_channels", channels.count(ChannelKind::Shard));
}

pub(super) fn commandstats(ctx: &Context, fields: &mut Fields) {
    for registered in ctx.engine.commands.all() {
        let total = |pick| ctx.engine.keyspace.stats.command_total(registered.id, pick);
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

pub(super) fn errorstats(ctx: &Context, fields: &mut Fields) {
    for (code, count) in ctx.engine.keyspace.stats.errors() {
        fields.add(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

pub(super) fn keyspace(ctx: &Context, fields: &mut Fields) {
    for (db, totals) in databases_with_keys(ctx) {
        let (keys, expiring) = (totals.keys, totals.expiring);
        // The sum drops each deadline's milliseconds, which average half a second.
        let millis = u128::from(totals.deadline_seconds as u64) * 1000;
        let mean = millis.checked_div(expiring as u128).map(|mean| mean + 500);
        let ttl = mean.map_or(0, |deadline| ctx.step.now().until(deadline as u64));
        fields.add(
            format_args!("db{db}"),
            format_args!("keys={keys},expires={expiring},avg_ttl={ttl}"),
        );
    }
}

pub(super) fn latencystats(ctx: &Context, fields: &mut Fields) {
    for registered in ctx.engine.commands.all().filter(|_| ctx.config.latency_tracking) {
        let Some(distribution) = ctx.engine.keyspace.stats.distribution(registered.id) else {
            continue;
        };
        let percentiles =
            with_commas(&ctx.config.latency_tracking_info_percentiles, |out, &percent| {
                write!(out, "p{percent}={:.3}", distribution.percentile(percent) as f64 / 1000.0)
            });
        fields
            .add(format_args!("latency_percentiles_usec_{}", registered.command.name), percentiles);
    }
}

pub(super) fn keysizes(ctx: &Context, fields: &mut Fields) {
    for (db, mut totals) in databases_with_keys(ctx) {
        totals.sizes.sort_unstable();
        for same_type in totals.sizes.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let (class, _) = same_type[0];
            let name = match class.0 {
                Type::String => "strings_sizes",
                Type::List => "lists_items",
                Type::Set => "sets_items",
                Type::SortedSet => "zsets_items",
                Type::Hash => "hashes_items",
                Type::Stream | Type::Array | Type::Module => continue,
            };
            let counts = with_commas(same_type, |out, (class, count)| {
                let power = class.least().checked_ilog2().unwrap_or(0) as usize / 10;
                let unit = ["", "K", "M", "G", "T", "P", "E"][power];
                write!(out, "{}{unit}={count}", class.least() >> (10 * power))
            });
            fields.add(format_args!("db{db}_distrib_{name}"), counts);
        }
    }
}

/// The items as one value, which is written straight into the report.
fn with_commas<T>(
    items: &[T],
    write: impl Fn(&mut fmt::Formatter, &T) -> fmt::Result,
) -> impl Display {
    fmt::from_fn(move |out| {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                out.write_str(",")?;
            }
            write(out, item)?;
        }
        Ok(())
    })
}
