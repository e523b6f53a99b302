//! Whole clusters on a simulated network. The seed fixes the faults, though not Raft's own timers.
//!
//! `CLUSTER_SEEDS=first..end` and `CLUSTER_NODES=n` ask for a longer run, best with `--release`.

mod data;
mod host;
mod migration;
mod outbox;
mod survival;
mod world;

use std::ops::Range;
use std::time::Duration;

use russet_cluster::{Address, Failover, Order, SLOTS, Slots, View};
use world::{TICK, World, name};

fn range_of(shard: usize, shards: usize) -> Slots {
    let bound = |shard: usize| (shard * usize::from(SLOTS) / shards) as u16;
    (bound(shard)..bound(shard + 1)).collect()
}

/// Every node has the same topology, counts all as up, and every slot is served.
fn is_settled(world: &World) -> bool {
    let Some(views) = (0..world.size).map(|at| world.view(at)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let topology = &views[0].topology;
    views.iter().all(|view| view.has_lease && view.topology == *topology && topology.is_up(view.me))
        && views.iter().all(|view| view.member().is_some_and(|member| member.boot == view.boot))
        && views.iter().map(|view| view.served().len()).sum::<usize>() == usize::from(SLOTS)
        && topology.members.len() == world.size
        && has_its_voters(&views[0])
}

/// Whether a cluster whose nodes are all up has the voters that its shape calls for.
fn has_its_voters(view: &View) -> bool {
    let topology = &view.topology;
    let shards = topology.shards.values().filter(|shard| !shard.slots.is_empty());
    let seated = shards.clone().filter(|it| view.is_voter(&topology.members[&it.primary])).count();
    let voters = topology.members.values().filter(|member| view.is_voter(member)).count();
    let (primaries, replicas) =
        (shards.count().min(9), topology.members.len() - topology.shards.len());
    let voting_replicas = match (primaries, replicas) {
        (1, 2..) => 2,
        (2 | 4 | 6 | 8, 1..) => 1,
        _ => 0,
    };
    (seated, voters) == (primaries, primaries + voting_replicas)
}

fn is_in_sync(world: &World) -> bool {
    let topology = &world.view(0).unwrap().topology;
    let mut strong = topology.shards.values().filter(|shard| shard.is_strong);
    strong.all(|shard| shard.in_sync.len() == topology.replicas(shard).count())
}

/// Nodes meet at random and all at once, while faults come.
fn form(world: &mut World, shards: usize) {
    world.run(Duration::from_millis(100));
    (0..shards).for_each(|at| world.order(at, Order::AddSlots(range_of(at, shards))));
    world.run_until("the primaries have slots", |world| {
        (0..shards).all(|at| world.view(at).is_some_and(|view| !view.served().is_empty()))
    });
    let mut meetings: Vec<_> = (1..world.size).map(|at| [at, world.rng.usize(..at)]).collect();
    meetings.extend((0..3).map(|_| [(); 2].map(|()| world.rng.usize(..world.size))));
    for mut pair in meetings {
        world.rng.shuffle(&mut pair);
        world.order(pair[0], Order::Meet(Address { host: name(pair[1]), port: 1 }));
    }
    world.run(Duration::from_millis(100));
    for _ in 0..world.rng.u8(..8) {
        world.cause_fault();
        let pause = world.rng.u64(..300);
        world.run(Duration::from_millis(pause));
    }
    world.heal();
    world.run_until("the groups have merged", |world| is_settled(world));
    for at in shards..world.size {
        world.order(at, Order::Replicate(world.view(at % shards).unwrap().me));
    }
    world.run_until("the replicas follow", |world| {
        world.view(0).unwrap().topology.shards.len() == shards
            && is_settled(world)
            && is_in_sync(world)
    });
    world.ids = (0..world.size).map(|at| world.view(at).unwrap().me).collect();
    world.is_formed = true;
}

fn give_random_order(world: &mut World) {
    let (at, other) = (world.rng.usize(..world.size), world.rng.usize(..world.size));
    let is_strong = world.servers.lock().is_strong;
    let order = match (world.rng.u8(..3), world.view(other)) {
        (0, Some(other)) => Order::Assign(world.rng.u16(..4), other.shard().unwrap().primary),
        (1, _) if !is_strong => Order::Failover(Failover::Force),
        _ => Order::Failover(Failover::Plain),
    };
    world.order(at, order);
}

fn simulate(seed: u64, size: usize) -> usize {
    let node_timeout = Duration::from_secs(if size > 20 { 2 } else { 1 });
    let mut world = World::new(seed, size, node_timeout, !seed.is_multiple_of(3));
    form(&mut world, (size / (2 + seed as usize % 2)).max(1));
    for _ in 0..14 {
        if world.rng.u8(..4) == 0 {
            give_random_order(&mut world)
        } else {
            world.cause_fault()
        }
        let pause = world.rng.f64().powi(2) * 2.0;
        world.run(node_timeout.mul_f64(pause));
    }
    world.heal();
    world.run_until("the cluster has settled", |world| is_settled(world) && is_in_sync(world));
    world.referee.acknowledgements
}

fn asked_for() -> Option<(Range<u64>, usize)> {
    let seeds = std::env::var("CLUSTER_SEEDS").ok()?;
    let (first, end) = seeds.split_once("..").expect("CLUSTER_SEEDS is first..end");
    let size = std::env::var("CLUSTER_NODES").map_or(6, |it| it.parse().unwrap());
    Some((first.parse().unwrap()..end.parse().unwrap(), size))
}

#[test]
fn one_node_serves_each_slot_no_acknowledged_write_is_lost_and_all_settles() {
    let (seeds, size) = asked_for().unwrap_or((0..6, 6));
    let acknowledged: usize = seeds.clone().map(|seed| simulate(seed, size)).sum();
    println!("seeds {seeds:?} with {size} nodes: {acknowledged} strong acknowledgements");
    assert!(acknowledged > 0 || seeds.into_iter().all(|seed| seed.is_multiple_of(3)));
}

/// A node may get its lease from voters other than the leader, and must still find that one.
#[test]
fn nodes_find_their_leader_when_all_but_one_have_moved() {
    for seed in asked_for().map_or(0..20, |(seeds, _)| seeds) {
        let mut world = World::new(seed, 4, Duration::from_secs(10), false);
        form(&mut world, 2);
        for _ in 0..5 {
            world.move_all_but_one();
            world.run_until("the cluster has settled", |world| is_settled(world));
        }
    }
}

/// Back in the group of one that it came from, a replica would count as a primary with keys.
#[test]
fn a_node_that_is_forgotten_as_it_arrives_does_not_fall_back_to_its_old_group() {
    for seed in asked_for().map_or(0..20, |(seeds, _)| seeds) {
        let mut world = World::new(seed, 3, Duration::from_secs(10), false);
        let meet_first = || Order::Meet(Address { host: name(0), port: 1 });
        let size_seen_by = |world: &World, at| world.view(at).unwrap().topology.members.len();
        world.run(Duration::from_millis(100));
        world.order(1, meet_first());
        world.run_until("two have met", |world| {
            (0..2).all(|at| size_seen_by(world, at) == 2 && world.view(at).unwrap().has_lease)
        });
        world.order(2, meet_first());
        assert!((0..2000).any(|_| {
            world.run(TICK);
            size_seen_by(&world, 2) == 3
        }));
        let arrived = world.view(2).unwrap();
        world.order(0, Order::Forget(arrived.me));
        for _ in 0..200 {
            world.run(TICK);
            assert_eq!(world.view(2).unwrap().topology.group, arrived.topology.group);
        }
        assert_eq!(size_seen_by(&world, 0), 2);
    }
}
