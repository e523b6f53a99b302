//! The cluster as Redis Cluster's replies show it.

use std::sync::Arc;

use cluster::{Health, Id, Profile, Shard, View, node_line};
use engine::prelude::*;
use replication::port_of;

use super::commands::{member, view};
use super::routes::{coverage, endpoint, is_down};
use super::{Cluster, status};

/// This node shows its settings at once, before they are in the log. A node that has met no other
/// is where its client has found it.
fn profile(ctx: &Context, view: &View, node: Id) -> Profile {
    let mut profile = view.topology.members[&node].profile.clone();
    if node == view.me {
        status::apply_settings(&mut profile, ctx.config);
    }
    if let Ok(address) = ctx.client.handle.origin.local_address.parse::<std::net::SocketAddr>()
        && profile.ip.is_empty()
    {
        profile.ip = address.ip().to_string();
    }
    profile
}

/// A node's `health` in CLUSTER SHARDS. A replica is loading until it has its shard's data.
fn health(cluster: &Arc<Cluster>, ctx: &Context, view: &View, node: Id) -> &'static str {
    let member = &view.topology.members[&node];
    let has_copy =
        if node == view.me { status::has_copy(cluster, ctx.engine) } else { member.has_copy() };
    if member.health != Health::Up {
        "fail"
    } else if has_copy || view.topology.is_primary(node) {
        "online"
    } else {
        "loading"
    }
}

/// The primary first.
fn members<'a>(view: &'a View, shard: &Shard) -> impl Iterator<Item = Id> + use<'a> {
    [shard.primary].into_iter().chain(view.topology.replicas(shard).map(|(node, _)| node))
}

fn line(ctx: &Context, view: &View, node: Id) -> String {
    let mut member = view.topology.members[&node].clone();
    member.profile = profile(ctx, view, node);
    let Profile { ip, hostname, bus_port, .. } = &member.profile;
    let port = port_of(&member.profile, ctx.client.handle.origin.is_tls);
    let comma = if hostname.is_empty() { "" } else { "," };
    node_line(view, node, &member, &format!("{ip}:{port}@{bus_port}{comma}{hostname}"))
}

pub fn nodes(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let (view, mut text) = (view(cluster, ctx)?, String::new());
    for shard in view.topology.shards.values() {
        text.extend(members(&view, shard).map(|node| line(ctx, &view, node) + "\n"));
    }
    ctx.reply.verbatim(text);
    Ok(())
}

pub fn replicas(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    let node = member(&view, args[2])?;
    let shard = view.topology.shard_led_by(node);
    let shard = shard.ok_or(Error::message("The specified node is not a master"))?;
    let replicas = view.topology.replicas(shard);
    let lines: Vec<_> = replicas.map(|(node, _)| line(ctx, &view, node)).collect();
    ctx.reply.bulks(lines);
    Ok(())
}

pub fn slots(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let (view, is_tls) = (view(cluster, ctx)?, ctx.client.handle.origin.is_tls);
    let shards = view.topology.shards.values();
    let mut ranges: Vec<_> =
        shards.flat_map(|it| it.slots.ranges().map(move |range| (range, it))).collect();
    ranges.sort_by_key(|(range, _)| *range.start());
    ctx.reply.array(ranges.len());
    for (range, shard) in ranges {
        let is_offered =
            |&node: &Id| node == shard.primary || health(cluster, ctx, &view, node) == "online";
        let offered: Vec<_> = members(&view, shard).filter(is_offered).collect();
        ctx.reply.array(2 + offered.len());
        [range.start(), range.end()].iter().for_each(|&&slot| ctx.reply.count(slot.into()));
        for node in offered {
            let profile = profile(ctx, &view, node);
            ctx.reply.array(4);
            ctx.reply.bulk_or_null(endpoint(&profile).host(ctx.config));
            ctx.reply.count(port_of(&profile, is_tls).into());
            ctx.reply.bulk(node);
            let mut others = vec![
                ["ip", &profile.ip],
                ["hostname", &profile.hostname],
                ["availability-zone", &profile.zone],
            ];
            let preferred = ctx.config.cluster_preferred_endpoint_type;
            others.retain(|[name, value]| *name != preferred && !value.is_empty());
            ctx.reply.map(others.len());
            others.as_flattened().iter().for_each(|word| ctx.reply.bulk(word));
        }
    }
    Ok(())
}

pub fn shards(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let (view, progress) = (view(cluster, ctx)?, cluster.replication.progress(ctx.engine, false));
    let own = cluster.node();
    let offset_of = |node: Id| {
        let confirmed = progress.confirmed.get(&(node, view.topology.members[&node].boot)).copied();
        let heard = own.as_ref().and_then(|own| own.offset_of(node));
        if node == view.me { progress.offset } else { confirmed.or(heard).unwrap_or(0) }
    };
    ctx.reply.array(view.topology.shards.len());
    for shard in view.topology.shards.values() {
        ctx.reply.map(2);
        ctx.reply.bulk("slots");
        ctx.reply.array(shard.slots.ranges().count() * 2);
        let ends = shard.slots.ranges().flat_map(|range| [*range.start(), *range.end()]);
        ends.for_each(|slot| ctx.reply.count(slot.into()));
        ctx.reply.bulk("nodes");
        ctx.reply.array(members(&view, shard).count());
        for node in members(&view, shard) {
            describe_node(cluster, ctx, &view, node, offset_of(node));
        }
    }
    Ok(())
}

fn describe_node(cluster: &Arc<Cluster>, ctx: &mut Context, view: &View, node: Id, offset: u64) {
    let (profile, health) = (profile(ctx, view, node), health(cluster, ctx, view, node));
    let mut ports = vec![("port", profile.port), ("tls-port", profile.tls_port)];
    ports.retain(|(_, port)| *port != 0);
    let endpoint = endpoint(&profile);
    let mut texts =
        vec![["ip", &profile.ip], ["endpoint", endpoint.host(ctx.config).unwrap_or("")]];
    texts.extend((!profile.hostname.is_empty()).then_some(["hostname", &profile.hostname]));
    texts.push(["role", if view.topology.is_primary(node) { "master" } else { "replica" }]);
    let mut last = vec![["health", health]];
    last.extend((!profile.zone.is_empty()).then_some(["availability-zone", &profile.zone]));
    let reply = &mut *ctx.reply;
    reply.map(2 + ports.len() + texts.len() + last.len());
    reply.bulk("id");
    reply.bulk(node);
    for (name, port) in ports {
        reply.bulk(name);
        reply.count(port.into());
    }
    texts.as_flattened().iter().for_each(|word| reply.bulk(word));
    reply.bulk("replication-offset");
    reply.count(offset as usize);
    last.as_flattened().iter().for_each(|word| reply.bulk(word));
}

pub fn info(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let view = view(cluster, ctx)?;
    let (topology, shard, [working, failed]) = (&view.topology, view.shard(), coverage(&view));
    let (sent, received) = cluster.node().map(|it| it.traffic()).unwrap_or_default();
    let list =
        |nodes: Vec<&Id>| nodes.iter().map(|it| it.to_string()).collect::<Vec<_>>().join(",");
    let voters = topology.members.iter().filter(|(_, member)| view.is_voter(member));
    let failed_voters = voters.clone().filter(|(_, member)| member.health != Health::Up);
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("state", if is_down(&view, ctx.config) { &"fail" } else { &"ok" }),
        ("slots_assigned", &(working + failed)),
        ("slots_ok", &working),
        ("slots_pfail", &0),
        ("slots_fail", &failed),
        ("known_nodes", &topology.members.len()),
        ("size", &topology.count_shards_with_slots()),
        ("current_epoch", &topology.epoch),
        ("my_epoch", &shard.map_or(0, |shard| shard.epoch)),
        ("stats_messages_sent", &sent),
        ("stats_messages_received", &received),
        ("slot_migration_active_tasks", &(view.exports().count() + view.imports().count())),
        ("durability", &ctx.config.cluster_durability),
        ("in_sync_replicas", &list(shard.iter().flat_map(|shard| &shard.in_sync).collect())),
        ("has_quorum", &u8::from(view.has_lease)),
        ("raft_leader", &list(view.leader.iter().collect())),
        ("raft_voters", &list(voters.map(|(node, _)| node).collect())),
        ("raft_failed_voters", &list(failed_voters.map(|(node, _)| node).collect())),
    ];
    let lines = fields.iter().map(|(name, value)| format!("cluster_{name}:{value}\r\n"));
    let text: String = lines.collect();
    ctx.reply.verbatim(text);
    Ok(())
}

pub fn own_id(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulk(view(cluster, ctx)?.me);
    Ok(())
}

pub fn own_shard(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulk_or_null(view(cluster, ctx)?.member().map(|member| member.shard));
    Ok(())
}

pub fn failure_reports(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    ctx.reply.flag(!view.topology.is_up(member(&view, args[2])?));
    Ok(())
}

pub fn links(ctx: &mut Context, _: Args) -> Result {
    ctx.check_cluster()?;
    ctx.reply.array(0);
    Ok(())
}
