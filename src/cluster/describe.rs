//! The cluster as Redis Cluster's replies show it, and as the log does.

use std::fmt::Write;

use cluster::{Health, Id, Member, Moving, Profile, Shard, View};
use engine::prelude::*;

use super::Cluster;
use super::commands::{member, view};
use super::routes::{coverage, endpoint, outage, port};
use crate::replication::Replication;

/// A node that has met no other is where its client has found it.
fn profile(ctx: &Context, member: &Member) -> Profile {
    let (mut profile, origin) = (member.profile.clone(), &ctx.client.peer.origin);
    if let Ok(address) = origin.local_address.parse::<std::net::SocketAddr>()
        && profile.ip.is_empty()
    {
        profile.ip = address.ip().to_string();
    }
    profile
}

/// The primary first.
fn members<'a>(view: &'a View, shard: &Shard) -> impl Iterator<Item = (Id, &'a Member)> {
    let primary = view.topology.members.get(&shard.primary).map(|member| (shard.primary, member));
    primary.into_iter().chain(view.topology.replicas(shard))
}

fn line(ctx: &Context, view: &View, node: Id, member: &Member, shard: &Shard) -> String {
    let (profile, is_primary) = (profile(ctx, member), shard.primary == node);
    let is_failed = member.health != Health::Up;
    let flags = [
        ("myself", node == view.me),
        (if is_primary { "master" } else { "slave" }, true),
        ("fail", is_failed),
        ("nofailover", profile.declines_promotion),
    ];
    let flags: Vec<_> = flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
    let mut line = format!(
        "{node} {}:{}@{}{}{} {} {} 0 0 {} {}",
        profile.ip,
        port(&profile, ctx.client.peer.origin.is_tls),
        profile.bus_port,
        if profile.hostname.is_empty() { "" } else { "," },
        profile.hostname,
        flags.join(","),
        if is_primary { "-".into() } else { shard.primary.to_string() },
        shard.epoch,
        if is_failed { "disconnected" } else { "connected" },
    );
    for (first, last) in shard.slots.ranges().filter(|_| is_primary).map(|it| it.into_inner()) {
        _ = if first == last { write!(line, " {first}") } else { write!(line, " {first}-{last}") };
    }
    for (slot, moving) in view.moving.iter().filter(|_| node == view.me) {
        _ = match moving {
            Moving::To(target) => write!(line, " [{slot}->-{target}]"),
            Moving::From(source) => write!(line, " [{slot}-<-{source}]"),
        };
    }
    line
}

pub fn nodes(ctx: &mut Context, _: Args) -> Result {
    let (view, mut text) = (view(ctx)?, String::new());
    for shard in view.topology.shards.values() {
        text.extend(
            members(&view, shard).map(|(node, it)| line(ctx, &view, node, it, shard) + "\n"),
        );
    }
    ctx.reply.verbatim(text);
    Ok(())
}

pub fn replicas(ctx: &mut Context, args: Args) -> Result {
    let view = view(ctx)?;
    let node = member(&view, args[2])?;
    let shard = view.topology.shard_of(node).filter(|shard| shard.primary == node);
    let shard = shard.ok_or(Error::message("The specified node is not a master"))?;
    let replicas = view.topology.replicas(shard);
    let lines: Vec<_> = replicas.map(|(node, it)| line(ctx, &view, node, it, shard)).collect();
    ctx.reply.bulks(lines);
    Ok(())
}

pub fn slots(ctx: &mut Context, _: Args) -> Result {
    let (view, is_tls) = (view(ctx)?, ctx.client.peer.origin.is_tls);
    let shards = view.topology.shards.values();
    let mut ranges: Vec<_> =
        shards.flat_map(|it| it.slots.ranges().map(move |range| (range, it))).collect();
    ranges.sort_by_key(|(range, _)| *range.start());
    ctx.reply.array(ranges.len());
    for (range, shard) in ranges {
        let is_shown =
            |(node, it): &(Id, &Member)| *node == shard.primary || it.health == Health::Up;
        ctx.reply.array(2 + members(&view, shard).filter(is_shown).count());
        [range.start(), range.end()].iter().for_each(|&&slot| ctx.reply.count(slot.into()));
        for (node, member) in members(&view, shard).filter(is_shown) {
            let (profile, preferred) =
                (profile(ctx, member), ctx.config.cluster_preferred_endpoint_type);
            ctx.reply.array(4);
            ctx.reply.bulk_or_null(endpoint(&profile, &ctx.config));
            ctx.reply.count(port(&profile, is_tls).into());
            ctx.reply.bulk(node);
            let mut others = vec![["ip", &profile.ip], ["hostname", &profile.hostname]];
            others.retain(|[name, value]| *name != preferred && !value.is_empty());
            ctx.reply.map(others.len());
            others.as_flattened().iter().for_each(|word| ctx.reply.bulk(word));
        }
    }
    Ok(())
}

pub fn shards(ctx: &mut Context, _: Args) -> Result {
    let (view, progress) = (view(ctx)?, Replication::of(&ctx.engine).progress(&ctx.engine, false));
    ctx.reply.array(view.topology.shards.len());
    for shard in view.topology.shards.values() {
        ctx.reply.map(2);
        ctx.reply.bulk("slots");
        ctx.reply.array(shard.slots.ranges().count() * 2);
        let ends = shard.slots.ranges().flat_map(|range| [*range.start(), *range.end()]);
        ends.for_each(|slot| ctx.reply.count(slot.into()));
        ctx.reply.bulk("nodes");
        ctx.reply.array(members(&view, shard).count());
        for (node, member) in members(&view, shard) {
            let known = progress.confirmed.get(&(node, member.boot)).copied();
            let offset = if node == view.me { progress.offset } else { known.unwrap_or(0) };
            describe_node(ctx, node, member, node == shard.primary, offset);
        }
    }
    Ok(())
}

fn describe_node(ctx: &mut Context, node: Id, member: &Member, is_primary: bool, offset: u64) {
    let profile = profile(ctx, member);
    let mut ports = vec![("port", profile.port), ("tls-port", profile.tls_port)];
    ports.retain(|(_, port)| *port != 0);
    let mut texts =
        vec![["ip", &profile.ip], ["endpoint", endpoint(&profile, &ctx.config).unwrap_or("")]];
    texts.extend((!profile.hostname.is_empty()).then_some(["hostname", &profile.hostname]));
    texts.push(["role", if is_primary { "master" } else { "replica" }]);
    let reply = &mut ctx.reply;
    reply.map(3 + ports.len() + texts.len());
    reply.bulk("id");
    reply.bulk(node);
    for (name, port) in ports {
        reply.bulk(name);
        reply.count(port.into());
    }
    texts.as_flattened().iter().for_each(|word| reply.bulk(word));
    reply.bulk("replication-offset");
    reply.count(offset as usize);
    reply.bulk("health");
    reply.bulk(if member.health == Health::Up { "online" } else { "fail" });
}

pub fn info(ctx: &mut Context, _: Args) -> Result {
    let view = view(ctx)?;
    let (topology, shard, [working, failed]) = (&view.topology, view.shard(), coverage(&view));
    let (sent, received) =
        Cluster::of(&ctx.engine).node().map(|it| it.traffic()).unwrap_or_default();
    let list =
        |nodes: Vec<&Id>| nodes.iter().map(|it| it.to_string()).collect::<Vec<_>>().join(",");
    let voters = topology.members.iter().filter(|(_, member)| view.is_voter(member));
    let is_down = outage(&view, &ctx.config).is_some()
        || view.command().is_none() && shard.is_some_and(|it| it.primary == view.me);
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("state", if is_down { &"fail" } else { &"ok" }),
        ("slots_assigned", &(working + failed)),
        ("slots_ok", &working),
        ("slots_pfail", &0),
        ("slots_fail", &failed),
        ("known_nodes", &topology.members.len()),
        ("size", &topology.shards.values().filter(|shard| !shard.slots.is_empty()).count()),
        ("current_epoch", &topology.epoch),
        ("my_epoch", &shard.map_or(0, |shard| shard.epoch)),
        ("stats_messages_sent", &sent),
        ("stats_messages_received", &received),
        ("durability", &ctx.config.cluster_durability),
        ("in_sync_replicas", &list(shard.iter().flat_map(|shard| &shard.in_sync).collect())),
        ("has_quorum", &u8::from(view.has_lease)),
        ("raft_leader", &list(view.leader.iter().collect())),
        ("raft_voters", &list(voters.map(|(node, _)| node).collect())),
    ];
    let lines = fields.iter().map(|(name, value)| format!("cluster_{name}:{value}\r\n"));
    let text: String = lines.collect();
    ctx.reply.verbatim(text);
    Ok(())
}

pub fn own_id(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulk(view(ctx)?.me);
    Ok(())
}

pub fn own_shard(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.bulk_or_null(view(ctx)?.member().map(|member| member.shard));
    Ok(())
}

pub fn failure_reports(ctx: &mut Context, args: Args) -> Result {
    let view = view(ctx)?;
    ctx.reply.flag(!view.topology.is_up(member(&view, args[2])?));
    Ok(())
}

pub fn links(ctx: &mut Context, _: Args) -> Result {
    ctx.check_cluster()?;
    ctx.reply.array(0);
    Ok(())
}

pub fn log_changes(old: &View, new: &View) {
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
