//! Whatever failures a Redis Cluster of the same shape survives, this one does.

use std::time::Duration;

use russet_cluster::{Address, Failover, Id, Order, SLOTS, Slots};

use crate::world::{TICK, World, name};
use crate::{asked_for, form, is_in_sync, is_settled};

const NODE_TIMEOUT: Duration = Duration::from_secs(1);

/// Each shard's nodes, with its primary first, as a working node sees them.
fn shards(world: &World, failed: &[usize]) -> Vec<Vec<usize>> {
    let working = (0..world.size).find(|at| !failed.contains(at)).unwrap();
    let topology = &world.view(working).unwrap().topology;
    let place = |node: Id| world.ids.iter().position(|id| *id == node).unwrap();
    let shards = topology.shards.values().map(|shard| {
        let replicas = topology.replicas(shard).map(|(node, _)| node);
        [shard.primary].into_iter().chain(replicas).map(place).collect()
    });
    shards.collect()
}

/// Redis needs a majority of the primaries, and a working node in each shard.
fn redis_survives(shards: &[Vec<usize>], failed: &[usize]) -> bool {
    let primaries = shards.iter().filter(|nodes| !failed.contains(&nodes[0])).count();
    primaries * 2 > shards.len()
        && shards.iter().all(|nodes| nodes.iter().any(|at| !failed.contains(at)))
}

/// The one exception: a single shard loses both of its voting replicas at once.
fn is_excepted(world: &World, shards: &[Vec<usize>], failed: &[usize]) -> bool {
    let view = world.view(shards[0][0]);
    let votes = |at: &&usize| {
        view.as_ref().is_some_and(|view| view.is_voter(&view.topology.members[&world.ids[**at]]))
    };
    shards.len() == 1 && failed.iter().filter(votes).count() >= 2
}

fn serves_every_slot(world: &World, failed: &[usize]) -> bool {
    let servers = world.servers.lock();
    let working = servers.all.iter().enumerate().filter(|(at, _)| !failed.contains(at));
    let serving = working.map(|(_, it)| it).filter(|it| it.has_lease(servers.now));
    let served = serving.filter_map(|it| Some(it.view()?.served().len()));
    served.sum::<usize>() == usize::from(SLOTS)
}

/// Adds to `failed` as many nodes as Redis could lose now, or a share of them.
fn fail_some(world: &mut World, failed: &mut Vec<usize>) {
    let shards = shards(world, failed);
    let mut candidates: Vec<_> = (0..world.size).filter(|at| !failed.contains(at)).collect();
    world.rng.shuffle(&mut candidates);
    if world.rng.bool() {
        candidates.truncate(world.rng.usize(1..=candidates.len()));
    }
    let before = failed.len();
    for at in candidates {
        failed.push(at);
        if !redis_survives(&shards, failed) || is_excepted(world, &shards, failed) {
            failed.pop();
        }
    }
    for &at in &failed[before..] {
        match world.rng.u8(..4) {
            0 => world.stall(at),
            1 => world.isolate(at),
            _ => world.crash(at),
        }
    }
}

fn formed(seed: u64, shards: usize, replicas: usize) -> World {
    let mut world = World::new(seed, shards + replicas, NODE_TIMEOUT, seed % 4 == 3);
    form(&mut world, shards);
    world.run(NODE_TIMEOUT / 2);
    world
}

/// Failures come in up to three waves, and nothing is repaired between them.
#[test]
fn every_shape_survives_what_redis_survives() {
    for seed in asked_for().map_or(0..27, |(seeds, _)| seeds) {
        let shards = 1 + seed as usize % 9;
        let replicas = match seed / 9 % 3 {
            0 => shards,
            1 => 2 * shards,
            _ => fastrand::Rng::with_seed(seed).usize(..=(shards + 3)),
        };
        let (mut world, mut failed) = (formed(seed, shards, replicas), Vec::new());
        for _ in 0..3 {
            fail_some(&mut world, &mut failed);
            world.run(NODE_TIMEOUT * 2);
            world.run_within(NODE_TIMEOUT * 3, "every slot is served", |world| {
                serves_every_slot(world, &failed)
            });
            // Redis too needs a moment before the successors count as primaries everywhere.
            for _ in 0..NODE_TIMEOUT.div_duration_f64(TICK) as u32 {
                world.run(TICK);
                assert!(serves_every_slot(&world, &failed), "a slot is no longer served");
            }
        }
        world.heal();
        world.run_until("the cluster has settled", |world| is_settled(world) && is_in_sync(world));
    }
}

/// The shapes in docs/cluster.md that lose more primaries at once than Redis can.
#[test]
fn a_voting_replica_lets_half_of_the_primaries_fail() {
    for seed in asked_for().map_or(0..4, |(seeds, _)| seeds) {
        let (count, replicas) = [(1, 2), (2, 2), (4, 4), (6, 6)][seed as usize % 4];
        let mut world = formed(seed, count, replicas);
        let primaries = shards(&world, &[]).into_iter().map(|nodes| nodes[0]);
        let failed = world.rng.choose_multiple(primaries, count.div_ceil(2));
        failed.iter().for_each(|&at| world.crash(at));
        world.run_within(NODE_TIMEOUT * 5, "every slot is served", |world| {
            serves_every_slot(world, &failed)
        });
    }
}

#[test]
fn a_primary_that_restarts_at_once_on_old_data_costs_no_write_that_a_replica_has() {
    for seed in asked_for().map_or(0..8, |(seeds, _)| seeds) {
        let shards = 1 + seed as usize % 3;
        let mut world = formed(seed, shards, shards * (1 + seed as usize / 3 % 2));
        for _ in 0..3 {
            let nodes = self::shards(&world, &[]).swap_remove(0);
            let copies = nodes[1..].iter().map(|&at| world.servers.lock().all[at].writes.clone());
            let kept = copies.max_by_key(Vec::len).unwrap();
            assert!(!kept.is_empty());
            world.crash(nodes[0]);
            world.restart(nodes[0]);
            world.run_until("the cluster has settled", |it| is_settled(it) && is_in_sync(it));
            world.run(NODE_TIMEOUT / 2);
            for at in nodes {
                let has_kept = world.servers.lock().all[at].writes.starts_with(&kept);
                assert!(has_kept, "n{at} has lost writes");
            }
        }
    }
}

#[test]
fn a_primary_serves_on_while_new_nodes_join_it_whoever_sends_the_meet() {
    for seed in asked_for().map_or(0..12, |(seeds, _)| seeds) {
        let mut world = World::new(seed, 3, NODE_TIMEOUT, false);
        let meet = |at| Order::Meet(Address { host: name(at), port: 1 });
        world.run(Duration::from_millis(100));
        world.order(0, Order::AddSlots(Slots::all()));
        // Together, the new nodes outnumber it.
        world.order(1, meet(2));
        world.run_until("it serves, and the others have met", |world| {
            serves_every_slot(world, &[]) && world.view(1).unwrap().topology.members.len() == 2
        });
        let (from, to) = if seed % 2 == 0 { (0, 1) } else { (1, 0) };
        world.order(from, meet(to));
        for _ in 0..(NODE_TIMEOUT * 2).div_duration_f64(TICK) as u32 {
            world.run(TICK);
            assert!(serves_every_slot(&world, &[]), "it has stopped serving");
        }
        world.run_until("the cluster has settled", |world| is_settled(world));
    }
}

#[test]
fn force_replaces_a_stalled_primary_long_before_it_has_failed() {
    for seed in asked_for().map_or(0..3, |(seeds, _)| seeds) {
        let shards = 1 + seed as usize % 3;
        let mut world = World::new(seed, 2 * shards, Duration::from_secs(30), false);
        form(&mut world, shards);
        world.stall(0);
        world.order(shards, Order::Failover(Failover::Force));
        world.run_within(Duration::from_secs(3), "the replica serves", |world| {
            serves_every_slot(world, &[0])
        });
        world.heal();
        world.run_until("the cluster has settled", |world| is_settled(world));
    }
}
