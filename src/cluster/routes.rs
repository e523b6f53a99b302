//! From a view of the cluster to the engine's route for each slot.

use cluster::{Id, Moving, Profile, SLOTS, View};
use config::Config;
use engine::{Endpoint, Engine, Health, Route, Routing, Step};
use replication::port_of;

use super::Cluster;

pub fn endpoint(profile: &Profile) -> Endpoint {
    Endpoint {
        ip: profile.ip.clone(),
        hostname: profile.hostname.clone(),
        ports: [false, true].map(|is_tls| port_of(profile, is_tls)),
    }
}

/// How many slots have a working primary, and how many a failed one.
pub fn coverage(view: &View) -> [usize; 2] {
    [true, false].map(|is_up| {
        let shards = view.topology.shards.values();
        shards.filter(|it| view.topology.is_up(it.primary) == is_up).map(|it| it.slots.len()).sum()
    })
}

fn health(view: &View) -> Health {
    let [working_slots, _] = coverage(view);
    Health { has_quorum: view.has_lease, working_slots }
}

/// Whether CLUSTER INFO gives the state as `fail`.
pub fn is_down(view: &View, config: &Config) -> bool {
    let is_primary = view.topology.is_primary(view.me);
    health(view).is_down(config) || is_primary && view.command().is_none()
}

/// The caller is alone with the keyspace.
pub fn install(cluster: &Cluster, engine: &Engine, step: &Step, view: &View) {
    let (topology, served) = (&view.topology, view.served());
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
    let mut paused = cluster.paused_migrations.lock();
    paused.retain(|&migration| topology.is_running(migration));
    for migration in view.exports().filter(|it| paused.contains(&it.id)) {
        migration.slots.ranges().for_each(|range| slice(&mut routes, range).fill(Route::Held));
    }
    for migration in view.imports() {
        let route = match index(migration.source.primary) {
            Some(source) if !paused.contains(&migration.id) => Route::Arriving(source),
            _ => Route::Arrived,
        };
        migration.slots.ranges().for_each(|range| slice(&mut routes, range).fill(route));
    }
    let endpoints = topology.members.values().map(|member| endpoint(&member.profile)).collect();
    let tenure = cluster.replication.gate.tenure();
    let routing = Routing::new(routes, endpoints, health(view), tenure);
    let outdated = cluster.lost_slots.lock().hidden();
    engine.set_routing(step, routing, |slot| outdated.contains(slot));
}

fn slice(routes: &mut [Route], slots: std::ops::RangeInclusive<u16>) -> &mut [Route] {
    &mut routes[usize::from(*slots.start())..=usize::from(*slots.end())]
}
