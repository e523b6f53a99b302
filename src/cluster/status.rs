//! What a node tells the others of its server: its settings, and what its data is worth.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cluster::{Profile, Status};
use config::Config;
use engine::{Engine, Step};

use super::Cluster;

/// Below this, the nodes could not keep their leases.
const LEAST_NODE_TIMEOUT: u64 = 200;
const MOST_NODE_TIMEOUT: u64 = 86_400_000;

/// Puts in what the settings say of this node. Where they name no address, it stays.
pub fn apply_settings(profile: &mut Profile, config: &Config) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let or = |announced: u16, own: u16| if announced == 0 { own } else { announced };
    if !config.cluster_announce_ip.is_empty() {
        profile.ip = text(&config.cluster_announce_ip);
    }
    profile.hostname = text(&config.cluster_announce_hostname);
    profile.name = text(&config.cluster_announce_human_nodename);
    profile.zone = text(&config.availability_zone);
    profile.port = or(config.cluster_announce_port, config.port);
    profile.tls_port = or(config.cluster_announce_tls_port, config.tls_port);
    profile.bus_port = or(config.cluster_announce_bus_port, profile.bus_port);
    let millis = config.cluster_node_timeout.clamp(LEAST_NODE_TIMEOUT, MOST_NODE_TIMEOUT);
    profile.node_timeout = Duration::from_millis(millis);
    profile.is_strong = config.is_strong();
    profile.declines_promotion = config.cluster_replica_no_failover;
    profile.migration_barrier =
        config.cluster_allow_replica_migration.then_some(config.cluster_migration_barrier);
}

/// What the leader goes by when it chooses a primary. The caller is alone with the keyspace.
pub fn of_data(cluster: &Cluster, engine: &Arc<Engine>, step: &mut Step) -> Status {
    let replication = &cluster.replication;
    let (config, is_whole) = (engine.config(), !engine.restrictions().loading);
    let standing = replication.standing().filter(|_| is_whole);
    let factor = u64::from(config.cluster_replica_validity_factor);
    let valid_seconds = config.cluster_node_timeout.saturating_mul(factor + 1) / 1000
        + config.repl_ping_replica_period;
    let is_stale = |linked: Instant| factor > 0 && linked.elapsed().as_secs() > valid_seconds;
    let term_began = *cluster.term_began.lock();
    // Once a primary has freed its backlog, its snapshots have no position though they are newer.
    let backlog_seconds =
        if config.repl_backlog_ttl == 0 { u64::MAX } else { config.repl_backlog_ttl };
    let has_followed = standing.is_some_and(|(_, linked)| {
        Some(linked) > term_began && linked.elapsed().as_secs() < backlog_seconds
    });
    let term = cluster.view().and_then(|view| Some(view.shard()?.term));
    let began_with_aof = cluster.persistence.began_with_aof();
    Status {
        is_whole,
        has_data: is_whole && (step.key_count() > 0 || began_with_aof),
        offset: standing.map(|(offset, _)| offset),
        is_stale: standing.is_some_and(|(_, linked)| is_stale(linked)),
        position: replication.position_of_data(),
        began_with_aof,
        followed_term: term.filter(|_| has_followed),
    }
}

/// Whether the server is a primary, or a replica that has synced with its primary.
pub fn has_copy(cluster: &Cluster, engine: &Engine) -> bool {
    let restrictions = engine.restrictions();
    restrictions.replica.is_none()
        || !restrictions.loading && cluster.replication.standing().is_some()
}
