//! Sentinels under random faults. `SEEDS=0..10000` chooses the seeds.

mod network;
mod referee;
mod scenarios;
mod server;
mod world;

use std::panic::catch_unwind;

use server::Disk;
use world::{Plan, World};

const TILT_PERIOD: u64 = 30_000;

#[test]
fn sentinels_keep_their_promises_and_converge() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..300".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut totals = [0; 5];
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let counts =
            catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("seed {seed} fails"));
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    let [elections, leaders, promotions, tilts, refusals] = totals;
    println!("{elections} elections, {leaders} won, {promotions} promotions, {tilts} TILTs");
    println!("{refusals} seeds were left without a fit replica");
}

fn simulate(seed: u64) -> [usize; 5] {
    let mut random = fastrand::Rng::with_seed(!seed);
    let sentinels = random.choice([2, 3, 3, 3, 4, 5]).unwrap();
    let plan = Plan {
        servers: random.usize(2..=4),
        sentinels,
        quorum: random.usize(1..=sentinels / 2 + 1),
        down_after: random.choice([300, 1000, 3000]).unwrap(),
        failover_timeout: random.choice([2000, 5000, 10_000]).unwrap(),
    };
    let mut world = World::new(seed, plan);
    for (node, server) in world.servers.iter_mut().enumerate() {
        (server.can_rewrite, server.sync_time) = (random.u8(..4) > 0, random.u64(..1500));
        server.disk = random.choice([Disk::Aof, Disk::Snapshot(500), Disk::Nothing]).unwrap();
        server.priority =
            random.choice(&[0, 10, 100, 100][usize::from(node < 2)..]).copied().unwrap();
    }
    world.run(10_100);
    for _ in 0..random.usize(5..30) {
        disturb(&mut world);
        world.run(
            random.choice([5, 50, 1000, 1000, 3000, 8000]).map(|it| random.u64(..it)).unwrap(),
        );
    }

    calm(&mut world);
    let patience = TILT_PERIOD + 60_000 + 8 * plan.failover_timeout;
    let is_stranded = !settles(&mut world, patience);
    if is_stranded {
        restore_primary(&mut world, plan);
        assert!(settles(&mut world, patience), "no calm");
    }

    // The largest minority of sentinels that leaves a majority dies with the primary.
    let primary = world.agreed_primary().unwrap();
    let others = || (0..plan.servers).filter(|&node| node != primary);
    let best = others().map(|node| world.servers[node].priority).filter(|&it| it > 0).min();
    for node in random.choose_multiple(world.sentinels(), (sentinels - 1) / 2) {
        world.kill(node);
    }
    world.kill(primary);
    assert!(world.run_until(patience, |it| it.agreed_primary().is_some()), "no failover comes");
    assert_eq!(Some(world.servers[world.agreed_primary().unwrap()].priority), best);
    let [elections, leaders, promotions, tilts] =
        ["+try-failover", "+elected-leader", "+promoted-slave", "+tilt"]
            .map(|it| world.times(it).len());
    [elections, leaders, promotions, tilts, is_stranded.into()]
}

fn disturb(world: &mut World) {
    let (count, sentinels) = (world.nodes.len(), world.sentinels());
    let (node, sentinel) = (world.random.usize(..count), world.random.usize(sentinels));
    let primaries = (0..world.servers.len()).filter(|&it| world.servers[it].upstream.is_none());
    let primary = world.random.choice(primaries.collect::<Vec<_>>()).unwrap_or(0);
    match world.random.u8(..20) {
        0..3 => world.kill(primary),
        3 => world.kill(node),
        4..7 => (0..count).for_each(|node| world.start(node)),
        7 | 8 => {
            // At the worst moment: just as it has voted, or has been elected.
            let event = if world.random.bool() { "+vote-for-leader" } else { "+elected-leader" };
            let (seen, end) = (world.events.len(), world.now + 4000);
            let find =
                |it: &World| it.events[seen..].iter().find(|it| it.2 == event).map(|it| it.1);
            world.kill(primary);
            while world.now < end && find(world).is_none() {
                world.run(2);
            }
            let (victim, delay) = (find(world).unwrap_or(sentinel), world.random.u64(..20));
            world.run(delay);
            world.kill(victim);
            world.start(victim);
        }
        9 | 10 => {
            let side: Vec<_> = (0..count).filter(|_| world.random.bool()).collect();
            world.isolate(&side);
        }
        11 => _ = world.cuts.insert((node, world.random.usize(..count))),
        12..15 => world.cuts.clear(),
        15 => {
            world.max_delay = world.random.choice([2, 30, 400]).unwrap();
            world.max_save_time = world.random.choice([5, 100, 800]).unwrap();
            world.loss = world.random.choice([0.0, 0.05, 0.3]).unwrap();
        }
        16 => world.nodes[node].stalls_until = world.now + world.random.u64(..4000),
        17 => {
            let jump = world.random.choice([100, 5000, 3_600_000]).unwrap();
            let offset = &mut world.nodes[sentinel].clock_offset;
            *offset = offset.strict_add_signed(world.random.i64(-jump..jump));
        }
        18 => world.nodes[sentinel].has_full_disk ^= true,
        _ => world.nodes[node].accepted.clone().into_iter().for_each(|it| world.hang_up(it)),
    }
}

fn calm(world: &mut World) {
    world.cuts.clear();
    (world.max_delay, world.max_save_time, world.loss) = (10, 20, 0.0);
    for node in 0..world.nodes.len() {
        world.nodes[node].has_full_disk = false;
        world.start(node);
    }
}

/// Waits until all agree, and have done so for a while without any event.
fn settles(world: &mut World, patience: u64) -> bool {
    let since = world.now;
    let is_quiet = |it: &World| it.now > it.events.last().unwrap().0.max(since) + 5000;
    world.run_until(patience, |it| is_quiet(it) && it.agreed_primary().is_some())
}

/// A primary that cannot rewrite its file may restart as a replica. If every other server had long
/// been cut off by then, the sentinels must say so and leave the choice to an operator.
fn restore_primary(world: &mut World, plan: Plan) {
    let last = (0..plan.servers).max_by_key(|&node| world.servers[node].wrote_at).unwrap();
    for (node, server) in world.servers.iter().enumerate() {
        let cut_off_at = server.unlinked_at.unwrap_or(server.started_at);
        let is_stale = cut_off_at + 10 * plan.down_after < world.servers[last].wrote_at;
        assert!(server.upstream.is_some(), "no calm, though {node} is a primary");
        assert!(node == last || server.priority == 0 || is_stale, "no calm, though {node} is fit");
    }
    assert!(!world.times("-failover-abort-no-good-slave").is_empty());
    world.servers[last].run(world.now, &["SLAVEOF", "NO", "ONE"]);
}
