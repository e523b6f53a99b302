//! INFO replication and ROLE.

use std::sync::Arc;

use config::Config;
use engine::Fields;
use engine::prelude::*;

use super::Replication;
use super::replicas::Phase;
use super::role::{Stage, Upstream};
use super::spool::Spool;

impl Replication {
    pub fn write_info(&self, ctx: &Context, fields: &mut Fields) {
        let (state, config) = (self.current(ctx.engine), &**ctx.config);
        let history = &state.history;
        fields.add("role", if state.upstream.is_some() { "slave" } else { "master" });
        if let Some(upstream) = &state.upstream {
            self.describe_link(upstream, history.now.offset, config, fields);
        }
        let replicas = || state.replicas.values().filter(|replica| !replica.handle.is_killed());
        fields.add("connected_slaves", replicas().count());
        if config.min_replicas_to_write > 0 && config.min_replicas_max_lag > 0 {
            fields.add("min_slaves_good_slaves", state.good_replicas(config));
        }
        for (index, replica) in replicas().enumerate() {
            let (phase, lag) = match replica.phase {
                Phase::Waiting => ("wait_bgsave", 0),
                Phase::Receiving => ("send_bulk", 0),
                Phase::Online => ("online", replica.heard.elapsed().as_secs()),
            };
            let host = replica.host();
            let port = replica.handshake.port;
            let offset = replica.acked.unwrap_or(0);
            fields.add(
                format_args!("slave{index}"),
                format_args!("ip={host},port={port},state={phase},offset={offset},lag={lag}"),
            );
        }
        let failover = match &state.failover {
            None => "no-failover",
            Some(failover) if failover.is_asking => "failover-in-progress",
            Some(_) => "waiting-for-sync",
        };
        let (previous, backlog) = (history.previous.as_ref(), history.backlog.as_ref());
        fields
            .add("master_failover_state", failover)
            .add("master_replid", &history.now.id)
            .add("master_replid2", previous.map_or(&"0".repeat(40), |(id, _)| id))
            .add("master_repl_offset", history.now.offset)
            .add("second_repl_offset", previous.map_or(-1, |&(_, end)| end as i64 + 1))
            .add("repl_backlog_active", u8::from(backlog.is_some()))
            .add("repl_backlog_size", config.repl_backlog_size)
            .add("repl_backlog_first_byte_offset", backlog.map_or(0, |it| it.start() + 1))
            .add("repl_backlog_histlen", backlog.map_or(0, |it| it.end() - it.start()))
            .add("repl_backlog_on_disk", backlog.map_or(0, Spool::disk_bytes));
    }

    fn describe_link(
        &self,
        upstream: &Upstream,
        offset: u64,
        config: &Config,
        fields: &mut Fields,
    ) {
        let is_up = upstream.stage == Stage::Connected;
        let silence = upstream.heard.elapsed().as_secs();
        fields
            .add("master_host", &upstream.host)
            .add("master_port", upstream.port)
            .add("master_link_status", if is_up { "up" } else { "down" })
            .add("master_last_io_seconds_ago", if is_up { silence as i64 } else { -1 })
            .add("master_sync_in_progress", u8::from(upstream.stage == Stage::Sync))
            .add("slave_read_repl_offset", offset + upstream.unapplied)
            .add("slave_repl_offset", offset);
        if upstream.stage == Stage::Sync {
            let (read, total) = (upstream.received.0, upstream.received.1.unwrap_or(0));
            let percent = if total == 0 { 0.0 } else { read as f64 * 100.0 / total as f64 };
            fields
                .add("master_sync_total_bytes", total)
                .add("master_sync_read_bytes", read)
                .add("master_sync_left_bytes", total.saturating_sub(read))
                .add("master_sync_perc", format_args!("{percent:.2}"))
                .add("master_sync_last_io_seconds_ago", silence);
        }
        if !is_up {
            let down = upstream.down_since.map_or(-1, |since| since.elapsed().as_secs() as i64);
            fields.add("master_link_down_since_seconds", down);
            fields.add("master_sync_delayed", u8::from(upstream.is_delaying));
        }
        if let Some(error) = &upstream.error {
            fields.add("master_link_error", self.host.screened(error));
        }
        fields
            .add("slave_priority", config.replica_priority)
            .add("slave_read_only", u8::from(config.replica_read_only))
            .add("replica_announced", u8::from(config.replica_announced));
    }

    pub fn write_memory_info(&self, ctx: &Context, fields: &mut Fields) {
        let total = self.memory_bytes();
        let backlog = total.min(ctx.config.repl_backlog_size);
        fields
            .add("mem_replication_backlog", backlog)
            .add("mem_total_replication_buffers", total)
            .add("mem_clients_slaves", total - backlog);
    }
}

pub fn role(replication: &Arc<Replication>, ctx: &mut Context, _: Args) -> Result {
    let (state, reply) = (replication.current(ctx.engine), &mut *ctx.reply);
    let offset = state.history.now.offset as i64;
    if let Some(upstream) = &state.upstream {
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&upstream.host);
        reply.integer(upstream.port.into());
        reply.bulk(match upstream.stage {
            Stage::Connect => "connect",
            Stage::Connecting => "connecting",
            Stage::Handshake => "handshake",
            Stage::Sync => "sync",
            Stage::Connected => "connected",
        });
        reply.integer(if upstream.stage == Stage::Connected { offset } else { -1 });
        return Ok(());
    }
    let online: Vec<_> = state.replicas.values().filter(|replica| replica.is_online()).collect();
    reply.array(3);
    reply.bulk("master");
    reply.integer(offset);
    reply.array(online.len());
    for replica in online {
        let (port, acked) = (replica.handshake.port, replica.acked.unwrap_or(0));
        reply.bulks([replica.host(), &port.to_string(), &acked.to_string()]);
    }
    Ok(())
}
