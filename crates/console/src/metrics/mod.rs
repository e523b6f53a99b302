//! `/metrics`, under redis_exporter's names.

mod exposition;
mod names;

use std::collections::BTreeMap;

use analyzer::live::{Link, parsed, part, parts};
use axum::http::header;
use axum::response::IntoResponse;
use exposition::{Exposition, Labels};
use redis::Value;

use super::client::{Client, Steps};
use super::failure::Result;

const SECTIONS: &str = "server clients memory persistence stats replication cpu commandstats \
                        errorstats latencystats cluster keyspace sentinel";

type Info = BTreeMap<String, String>;

pub(super) async fn serve(client: Client) -> Result<impl IntoResponse> {
    let text = client.run(collect).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

fn collect(mut client: Client) -> Result<String> {
    let (info, mut out) = (Info::from_iter(client.info(SECTIONS)?), Exposition::default());
    fields(&mut out, &info, "gauge", names::GAUGES, &[]);
    fields(&mut out, &info, "counter", names::COUNTERS, &[]);
    identity(&mut out, &info);
    commands(&mut out, &info);
    keyspace(&mut out, &info);
    replication(&mut out, &info);
    xnotify(&mut out, &info);
    if text(&info, "cluster_enabled") == "1" {
        cluster(&mut out, &mut client)?;
    }
    if text(&info, "redis_mode") != "sentinel" {
        latencies(&mut out, &info, &mut client)?;
        slow_log(&mut out, &mut client)?;
    }
    Ok(out.finish())
}

fn text<'a>(info: &'a Info, field: &str) -> &'a str {
    info.get(field).map_or("", String::as_str)
}

fn number(text: &str) -> Option<f64> {
    match text {
        "ok" | "up" => Some(1.0),
        "err" | "fail" | "down" | "sdown" | "odown" => Some(0.0),
        _ => text.parse().ok(),
    }
}

fn figure(value: &str, name: &str) -> f64 {
    part(value, name).and_then(number).unwrap_or(0.0)
}

/// The rest of the name, and the value, of each field that starts so.
fn starting<'a>(info: &'a Info, start: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    info.iter().filter_map(move |(name, value)| Some((name.strip_prefix(start)?, value.as_str())))
}

fn numbered<'a>(info: &'a Info, start: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    starting(info, start).filter(|(rest, _)| rest.parse::<u32>().is_ok())
}

fn fields(out: &mut Exposition, info: &Info, kind: &str, list: &str, labels: Labels) {
    for (field, metric) in names::pairs(list) {
        if let Some(value) = number(text(info, field)) {
            out.metric(kind, &metric, &format!("The field {field}.")).add(labels, value);
        }
    }
}

fn identity(out: &mut Exposition, info: &Info) {
    let labels = "maxmemory_policy os process_id redis_build_id redis_mode redis_version role run_id \
                  tcp_port";
    let labels: Vec<_> = labels.split(' ').map(|name| (name, text(info, name))).collect();
    out.gauge("redis_instance_info", "What the server is.").add(&labels, 1);
    out.gauge("redis_up", "1 whenever the server answers.").add(&[], 1);
    let version = [("version", text(info, "russet_version"))];
    out.gauge("russet_build_info", "Russet's own version.").add(&version, 1);
    let [now, uptime] = ["server_time_usec", "uptime_in_seconds"].map(|it| number(text(info, it)));
    if let Some((now, uptime)) = now.zip(uptime) {
        let started = (now / 1e6 - uptime).floor();
        out.gauge("redis_start_time_seconds", "When the server started.").add(&[], started);
    }
    if let Some(micros) = number(text(info, "latest_fork_usec")) {
        out.gauge("redis_latest_fork_seconds", "The field latest_fork_usec.")
            .add(&[], micros / 1e6);
    }
}

fn commands(out: &mut Exposition, info: &Info) {
    for (command, value) in starting(info, "cmdstat_") {
        for (metric, help, name, scale) in [
            ("redis_commands_total", "Calls.", "calls", 1.0),
            ("redis_commands_duration_seconds_total", "The time that calls took.", "usec", 1e6),
            ("redis_commands_rejected_calls_total", "Calls refused.", "rejected_calls", 1.0),
            ("redis_commands_failed_calls_total", "Calls that failed.", "failed_calls", 1.0),
        ] {
            let total = figure(value, name) / scale;
            out.metric("counter", metric, help).add(&[("cmd", command)], total);
        }
    }
    for (code, value) in starting(info, "errorstat_") {
        let mut errors = out.metric("counter", "redis_errors_total", "Error replies, by code.");
        errors.add(&[("err", code)], figure(value, "count"));
    }
}

fn keyspace(out: &mut Exposition, info: &Info) {
    // As with redis_exporter, the series of an empty database go on.
    let count = if text(info, "cluster_enabled") == "1" { 1 } else { 16 };
    let mut databases = BTreeMap::from_iter((0..count).map(|db| (format!("db{db}"), "")));
    databases.extend(numbered(info, "db").map(|(db, value)| (format!("db{db}"), value)));
    if text(info, "redis_mode") == "sentinel" {
        return;
    }
    for (db, value) in databases {
        for (metric, help, name, scale) in [
            ("redis_db_keys", "Keys.", "keys", 1.0),
            ("redis_db_keys_expiring", "Keys with a TTL.", "expires", 1.0),
            ("redis_db_avg_ttl_seconds", "Their average TTL.", "avg_ttl", 1e3),
        ] {
            out.gauge(metric, help).add(&[("db", &db)], figure(value, name) / scale);
        }
    }
    let lateness = text(info, "expiry_lateness_usec");
    let step =
        |(name, keys): (&str, &str)| name.strip_prefix("le_")?.parse().ok().zip(keys.parse().ok());
    let steps: Steps = parts(lateness).filter_map(step).collect();
    let help = "How long after their deadlines keys were removed.";
    let mut metric = out.metric("histogram", "russet_expiry_lateness_seconds", help);
    metric.add_histogram(&[], &steps, figure(lateness, "sum"), 1e6);
}

fn replication(out: &mut Exposition, info: &Info) {
    let primary = ["master_host", "master_port"].map(|name| (name, text(info, name)));
    fields(out, info, "gauge", names::LINK_GAUGES, &primary);
    if text(info, "role") == "slave" {
        let labels = [primary[0], primary[1], ("read_only", text(info, "slave_read_only"))];
        out.gauge("redis_slave_info", "Whose replica the server is.").add(&labels, 1);
    }
    // Replicas that announce the same address would be the same series twice.
    let replicas = numbered(info, "slave").map(|(_, value)| {
        let labels = [("slave_ip", "ip"), ("slave_port", "port"), ("slave_state", "state")];
        (labels.map(|(label, name)| (label, part(value, name).unwrap_or(""))), value)
    });
    for (labels, value) in BTreeMap::from_iter(replicas) {
        for (metric, help, name) in [
            ("redis_connected_slave_offset_bytes", "What a replica has confirmed.", "offset"),
            ("redis_connected_slave_lag_seconds", "How long ago it did.", "lag"),
        ] {
            out.gauge(metric, help).add(&labels, figure(value, name));
        }
    }
    for (_, value) in numbered(info, "master") {
        let names =
            [("master_address", "address"), ("master_name", "name"), ("master_status", "status")];
        let labels = names.map(|(label, name)| (label, part(value, name).unwrap_or("")));
        for (metric, help, name, labels) in [
            ("redis_sentinel_master_status", "1 if a primary is up.", "status", &labels[..]),
            ("redis_sentinel_master_slaves", "Its replicas.", "slaves", &labels[..2]),
            ("redis_sentinel_master_sentinels", "Its sentinels.", "sentinels", &labels[..2]),
        ] {
            out.gauge(metric, help).add(labels, figure(value, name));
        }
    }
}

fn xnotify(out: &mut Exposition, info: &Info) {
    for (kind, field, suffix, help) in [
        ("gauge", "xnotify_rules", "", "XNOTIFY rules."),
        ("gauge", "xnotify_outbox_entries", "", "Events that wait for another shard."),
        ("gauge", "xnotify_outbox_bytes", "", "The memory of those events."),
        ("counter", "xnotify_recorded_events", "_total", "Events appended to streams."),
        ("counter", "xnotify_lost_events", "_total", "Events that no stream could take."),
    ] {
        if let Some(value) = number(text(info, field)) {
            out.metric(kind, &format!("russet_{field}{suffix}"), help).add(&[], value);
        }
    }
}

fn cluster(out: &mut Exposition, client: &mut Client) -> Result<()> {
    let Some(reply) = client.try_ask::<String>(&[b"CLUSTER", b"INFO"])? else { return Ok(()) };
    let lines = reply.lines().filter_map(|line| line.split_once(':'));
    let info: Info = lines.map(|(name, value)| (name.into(), value.into())).collect();
    fields(out, &info, "gauge", names::CLUSTER_GAUGES, &[]);
    let mut quorum = out.gauge("russet_cluster_has_quorum", "1 if most voters are in touch.");
    quorum.add(&[], text(&info, "cluster_has_quorum"));
    for (metric, field, help) in [
        ("russet_cluster_has_leader", "cluster_raft_leader", "1 if Raft has a leader."),
        ("russet_cluster_voters", "cluster_raft_voters", "The nodes that vote."),
        ("russet_cluster_failed_voters", "cluster_raft_failed_voters", "Those that have failed."),
        ("russet_cluster_in_sync_replicas", "cluster_in_sync_replicas", "In strong mode."),
    ] {
        out.gauge(metric, help).add(&[], text(&info, field).split_terminator(',').count());
    }
    Ok(())
}

fn latencies(out: &mut Exposition, info: &Info, client: &mut Client) -> Result<()> {
    let help = "The microseconds that calls took.";
    let total = |command: &str, name| figure(text(info, &format!("cmdstat_{command}")), name);
    for (command, value) in starting(info, "latency_percentiles_usec_") {
        let mut summary = out.metric("summary", "redis_latency_percentiles_usec", help);
        for (percent, micros) in BTreeMap::from_iter(parts(value)) {
            summary.add(&[("cmd", command), ("quantile", percent.trim_start_matches('p'))], micros);
        }
        summary.add_part("_sum", &[("cmd", command)], total(command, "usec"));
        summary.add_part("_count", &[("cmd", command)], total(command, "calls"));
    }
    for (command, steps) in client.latencies()?.unwrap_or_default() {
        let mut histogram = out.metric("histogram", "redis_commands_latencies_usec", help);
        histogram.add_histogram(&[("cmd", &command)], &steps, total(&command, "usec"), 1.0);
    }
    for spike in client.try_ask::<Vec<Value>>(&[b"LATENCY", b"LATEST"])?.unwrap_or_default() {
        let (event, second, millis, _): (String, u64, f64, u64) = parsed(spike)?;
        let labels = [("event_name", event.as_str())];
        out.gauge("redis_latency_spike_last", "When the latest delay was.").add(&labels, second);
        let mut length = out.gauge("redis_latency_spike_duration_seconds", "How long it was.");
        length.add(&labels, millis / 1e3);
    }
    Ok(())
}

fn slow_log(out: &mut Exposition, client: &mut Client) -> Result<()> {
    if let Some(len) = client.try_ask::<u64>(&[b"SLOWLOG", b"LEN"])? {
        out.gauge("redis_slowlog_length", "Entries in the slow log.").add(&[], len);
    }
    if let Some(entries) = client.try_ask::<Vec<Vec<Value>>>(&[b"SLOWLOG", b"GET", b"1"])? {
        let (id, micros) = match entries.concat()[..] {
            [Value::Int(id), _, Value::Int(micros), ..] => (id, micros),
            _ => (0, 0),
        };
        out.gauge("redis_slowlog_last_id", "The id of the latest slow command.").add(&[], id);
        let mut last = out.gauge("redis_last_slow_execution_duration_seconds", "What it took.");
        last.add(&[], micros as f64 / 1e6);
    }
    Ok(())
}
