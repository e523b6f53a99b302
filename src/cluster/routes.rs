//! From a view of the cluster to the engine's route for each slot.

use cluster::{Id, Moving, Profile, SLOTS, View};
use engine::config::Config;
use engine::prelude::Context;
use engine::{Outage, Route, Routing};

use super::Cluster;

/// A node's port for plain clients or for those over TLS, or the one that it has.
pub fn port(profile: &Profile, is_tls: bool) -> u16 {
    if is_tls && profile.tls_port != 0 || profile.port == 0 {
        profile.tls_port
    } else {
        profile.port
    }
}

/// How clients are to name a node. `None` is the host that they have asked.
pub fn endpoint<'a>(profile: &'a Profile, config: &Config) -> Option<&'a str> {
    match config.cluster_preferred_endpoint_type {
        "hostname" if profile.hostname.is_empty() => Some("?"),
        "hostname" => Some(&profile.hostname),
        "ip" => Some(&profile.ip),
        _ => None,
    }
}

/// How many slots have a working primary, and how many a failed one.
pub fn coverage(view: &View) -> [usize; 2] {
    [true, false].map(|is_up| {
        let shards = view.topology.shards.values();
        shards.filter(|it| view.topology.is_up(it.primary) == is_up).map(|it| it.slots.len()).sum()
    })
}

pub fn outage(view: &View, config: &Config) -> Option<Outage> {
    let least = if config.cluster_require_full_coverage { SLOTS.into() } else { 1 };
    match coverage(view) {
        _ if !view.has_lease => Some(Outage::Quorum),
        [working, _] => (working < least).then_some(Outage::Coverage),
    }
}

/// The caller is alone with the keyspace.
pub fn install(ctx: &mut Context, view: &View) {
    let (topology, config, served) = (&view.topology, ctx.engine.config(), view.served());
    let index = |node: Id| topology.members.keys().position(|it| *it == node).map(|it| it as u16);
    let mut routes = vec![Route::Unassigned; SLOTS.into()];
    for shard in topology.shards.values() {
        let route = match index(shard.primary) {
            _ if shard.primary == view.me && view.command().is_some() => Route::Held,
            Some(_) if shard.primary == view.me => Route::Unserved,
            Some(owner) if view.shard() == Some(shard) => Route::Mirrored(owner),
            owner => owner.map_or(Route::Unassigned, Route::Elsewhere),
        };
        shard.slots.ranges().for_each(|range| slice(&mut routes, range).fill(route));
    }
    served.ranges().for_each(|range| slice(&mut routes, range).fill(Route::Here));
    for (&slot, &moving) in &view.moving {
        let Some(route) = routes.get_mut(usize::from(slot)) else { continue };
        *route = match (*route, moving) {
            (Route::Here, Moving::To(target)) => {
                index(target).map_or(Route::Here, Route::Migrating)
            }
            (Route::Elsewhere(_), Moving::From(_)) if view.is_handing_over() => Route::Held,
            (Route::Elsewhere(owner), Moving::From(_)) if view.command().is_some() => {
                Route::Importing(owner)
            }
            (route, _) => route,
        };
    }
    let endpoints = topology.members.values().map(|member| {
        let host = endpoint(&member.profile, &config).unwrap_or("");
        [false, true].map(|is_tls| format!("{host}:{}", port(&member.profile, is_tls)))
    });
    let tenure = Cluster::of(&ctx.engine).gate.tenure();
    ctx.set_routing(Routing::new(
        routes,
        endpoints.collect(),
        outage(view, &config),
        tenure,
        &config,
    ));
}

fn slice(routes: &mut [Route], slots: std::ops::RangeInclusive<u16>) -> &mut [Route] {
    &mut routes[usize::from(*slots.start())..=usize::from(*slots.end())]
}
