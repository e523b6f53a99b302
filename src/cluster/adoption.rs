//! Having the server go by a new view of the cluster: its role, its routes and its definitions.

use std::sync::Arc;
use std::time::Instant;

use cluster::{Profile, View};
use engine::Engine;
use engine::prelude::*;

use super::{Cluster, routes};

/// The caller is alone with the keyspace. With `is_level`, this node has handed its shard over to a
/// successor that has all its writes, so the replies that still wait may leave.
pub fn adopt(
    cluster: &Cluster,
    engine: &Arc<Engine>,
    step: &mut Step,
    view: Arc<View>,
    is_level: bool,
) -> Result {
    let old = cluster
        .replication
        .view
        .write()
        .replace(Arc::clone(&view))
        .unwrap_or_else(|| Arc::clone(&view));
    // A node that knows of its failure gets leases again, which must not let its old replies out.
    let term = |view: &View| Some((view.boot, view.command()?.term));
    if term(&old).is_some() && term(&old) != term(&view) && !is_level {
        cluster.replication.gate.end_tenure();
    }
    log_changes(&old, &view);
    let returning = cluster.lost_slots.lock().follow(&view);
    if !returning.is_empty() {
        Engine::delete_keys_of_slots(step, |slot| returning.contains(slot));
    }
    cluster.definitions.lock().follow(engine, step, &view);
    engine.keyspace.hold_expiry(view.upstream().is_none() && view.appointment().is_none());
    let was_replica = engine.restrictions().replica.is_some();
    // Commands are checked before they lock, and must not meet a replica that claims their slot.
    if view.upstream().is_some() {
        routes::install(cluster, engine, step, &view);
        cluster.replication.take_role(engine, step, &old, &view)?;
    } else {
        cluster.replication.take_role(engine, step, &old, &view)?;
        routes::install(cluster, engine, step, &view);
    }
    let shard_term = |view: &View| Some((view.member()?.shard, view.shard()?.term));
    if shard_term(&old) != shard_term(&view) {
        *cluster.term_began.lock() = Some(Instant::now());
    }
    cluster.adopted.notify_one();
    // A reset starts a new boot.
    if old.boot != view.boot && was_replica {
        engine.run_own(step, &[b"FLUSHALL"])?;
        engine.keyspace.clear_outbox();
    }
    Ok(())
}

fn log_changes(old: &View, new: &View) {
    match (old.has_lease, new.has_lease) {
        _ if old.topology.group != new.topology.group || !new.is_in_group() => {}
        (true, false) => tracing::warn!("This node is out of touch with the cluster's majority"),
        (false, true) => tracing::info!("This node is in touch with the cluster's majority"),
        _ => {}
    }
    for (&node, member) in &new.topology.members {
        let Profile { name, ip, port, .. } = &member.profile;
        let news = match old.topology.members.get(&node) {
            None => "has joined",
            Some(_) if old.topology.is_up(node) && !new.topology.is_up(node) => "has failed",
            Some(_) if !old.topology.is_up(node) && new.topology.is_up(node) => "is back",
            Some(_) if !old.topology.is_primary(node) && new.topology.is_primary(node) => {
                "is promoted"
            }
            Some(_) => continue,
        };
        tracing::info!("Node {node} ({}) {news}", format!("{name} {ip}:{port}").trim_start());
    }
    let in_sync = |view: &View| view.appointment().map(|shard| shard.in_sync.len());
    if let (Some(before), Some(count)) = (in_sync(old), in_sync(new))
        && before != count
    {
        tracing::info!("Replicas in sync: {count}");
    }
}
