//! Single stories on the simulated clock, where times can be asserted exactly.

use resp::Value;

use crate::server::{Disk, text};
use crate::world::{PORT, Plan, World, host};

/// Nodes 0 to 3 are servers, and 4 to 6 sentinels.
const USUAL: Plan =
    Plan { servers: 4, sentinels: 3, quorum: 2, down_after: 1000, failover_timeout: 180_000 };

fn fail_over(world: &mut World) -> usize {
    world.kill(0);
    assert!(world.run_until(20_000, |it| it.agreed_primary().is_some()));
    world.agreed_primary().unwrap()
}

fn ask_vote(world: &mut World, node: usize, epoch: u64, letter: &str) -> Value {
    let (primary, id) = (host(0), letter.repeat(40));
    world.call(node, &format!("SENTINEL is-master-down-by-addr {primary} {PORT} {epoch} {id}"))
}

fn vote(leader: String, epoch: i64) -> Value {
    Value::Array(vec![Value::Integer(0), text(leader), Value::Integer(epoch)])
}

#[test]
fn a_failover_waits_for_no_poll_and_needs_one_election() {
    for seed in 0..20 {
        let mut world = World::new(seed, USUAL);
        world.run(seed * 137);
        let killed_at = world.now;
        fail_over(&mut world);
        assert!((1000..1100).contains(&(world.times("+promoted-slave")[0] - killed_at)));
        assert!(world.times("+config-update-from")[1] - killed_at < 1150);
        assert_eq!(world.times("+try-failover").len(), 1);
    }
}

#[test]
fn the_choice_goes_by_priority_then_offset_then_run_id() {
    for (priorities, offsets, best) in [
        ([0, 50, 20], [9, 8, 7], 3),
        ([100, 100, 200], [7, 8, 9], 2),
        ([100, 100, 100], [8, 8, 8], 3),
        ([0, 100, 0], [9, 1, 9], 2),
    ] {
        let mut world = World::new(1, USUAL);
        world.kill(0);
        for (index, server) in world.servers[1..].iter_mut().enumerate() {
            (server.priority, server.offset) = (priorities[index], offsets[index]);
        }
        for (node, letter) in [(1, "c"), (2, "b"), (3, "a")] {
            world.servers[node].run_id = letter.repeat(40);
        }
        assert_eq!(fail_over(&mut world), best);
    }
}

#[test]
fn a_replica_that_has_long_been_cut_off_is_left_out() {
    let mut world = World::new(2, USUAL);
    (world.servers[1].priority, world.servers[2].priority) = (1, 2);
    world.cuts.insert((0, 1));
    world.run(6000);
    world.cuts.insert((0, 2));
    world.run(6000);
    assert_eq!(fail_over(&mut world), 2);
}

#[test]
fn with_no_fit_replica_nothing_changes_until_there_is_one() {
    let mut world = World::new(3, USUAL);
    (world.servers[1].priority, world.servers[2].priority) = (0, 0);
    world.kill(3);
    world.kill(0);
    world.run(60_000);
    assert_eq!((world.times("-failover-abort-no-good-slave").len(), world.orders), (1, 0));
    assert_eq!(
        world.call(4, "SENTINEL FAILOVER m"),
        Value::Error("NOGOODSLAVE No suitable replica to promote".into())
    );
    world.servers[2].priority = 1;
    assert_eq!(fail_over(&mut world), 2);
}

#[test]
fn a_minority_never_fails_over_whatever_its_quorum() {
    let mut world =
        World::new(4, Plan { sentinels: 5, quorum: 1, failover_timeout: 5000, ..USUAL });
    world.isolate(&[1, 4, 5]);
    world.run(120_000);
    assert!(world.times("-failover-abort-not-elected").len() > 5);
    world.cuts.clear();
    world.run(30_000);
    assert_eq!((world.orders, world.agreed_primary()), (0, Some(0)));
}

#[test]
fn a_split_vote_is_soon_held_again() {
    let mut splits = 0;
    for seed in 0..10 {
        let mut world = World::new(seed, USUAL);
        // Each then stands before it hears of the others.
        world.max_save_time = 700;
        fail_over(&mut world);
        splits += usize::from(!world.referee.leaders.contains_key(&1));
    }
    assert!(splits > 0);
}

#[test]
fn replicas_sync_within_parallel_syncs() {
    for (parallel, gap) in [(1, 3000..3300), (2, 0..1)] {
        let mut world = World::new(5, USUAL);
        world.servers.iter_mut().for_each(|server| server.sync_time = 3000);
        for node in world.sentinels() {
            world.call(node, &format!("SENTINEL SET m parallel-syncs {parallel}"));
        }
        fail_over(&mut world);
        let sent = world.times("+slave-reconf-sent");
        assert!(gap.contains(&(sent[1] - sent[0])), "{sent:?}");
    }
}

#[test]
fn a_replica_that_never_syncs_does_not_hold_up_the_rest_for_ever() {
    let mut world = World::new(6, Plan { failover_timeout: 5000, ..USUAL });
    (world.servers[1].priority, world.servers[2].sync_time) = (1, 1 << 30);
    world.servers[3].sync_time = 1 << 30;
    world.kill(0);
    world.run(7000);
    for event in ["+failover-end-for-timeout", "+slave-reconf-sent-be", "+failover-end"] {
        assert_eq!(world.times(event).len(), 1, "{event}");
    }
    assert_eq!([2, 3].map(|node| world.servers[node].upstream), [Some(1); 2]);
}

#[test]
fn a_returning_primary_and_a_stray_replica_are_repointed() {
    let mut world = World::new(7, Plan { failover_timeout: 20_000, ..USUAL });
    world.kill(3);
    let primary = fail_over(&mut world);
    world.start(0);
    world.start(3);
    world.run(9500);
    assert_eq!([0, 3].map(|node| world.servers[node].upstream), [Some(primary), Some(0)]);
    world.run(12_000);
    assert_eq!(world.agreed_primary(), Some(primary));
    assert!(
        !world.times("+convert-to-slave").is_empty()
            && !world.times("+fix-slave-config").is_empty()
    );
}

#[test]
fn a_vote_is_given_once_even_across_a_restart_or_a_removal() {
    let mut world = World::new(8, USUAL);
    assert_eq!(ask_vote(&mut world, 4, 5, "a"), vote("a".repeat(40), 5));
    assert_eq!(ask_vote(&mut world, 4, 5, "b"), vote("a".repeat(40), 5));
    world.kill(4);
    world.start(4);
    assert_eq!(ask_vote(&mut world, 4, 5, "b"), vote("*".into(), 5));
    world.call(4, "SENTINEL RESET m");
    assert_eq!(ask_vote(&mut world, 4, 5, "b"), vote("*".into(), 5));
    world.call(4, "SENTINEL REMOVE m");
    world.call(4, &format!("SENTINEL MONITOR m {} {PORT} 2", host(0)));
    assert_eq!(ask_vote(&mut world, 4, 5, "b"), vote("*".into(), 5));
    assert_eq!(ask_vote(&mut world, 4, 6, "b"), vote("b".repeat(40), 6));
}

#[test]
fn a_sentinel_that_cannot_save_gives_no_vote() {
    let mut world = World::new(9, USUAL);
    world.nodes[4].has_full_disk = true;
    assert!(matches!(ask_vote(&mut world, 4, 5, "a"), Value::Error(_)));
    assert!(matches!(ask_vote(&mut world, 4, 5, "a"), Value::Error(_)));
    world.nodes[4].has_full_disk = false;
    assert_eq!(ask_vote(&mut world, 4, 5, "b"), vote("a".repeat(40), 5));
}

#[test]
fn one_sentinel_is_not_counted_twice_under_two_ids() {
    let mut world = World::new(10, Plan { quorum: 1, ..USUAL });
    world.kill(4);
    for line in world.nodes[4].file.iter_mut().filter(|line| line[0] == b"known-sentinel") {
        line[2] = host(4).into();
    }
    world.isolate(&[1, 4]);
    world.start(4);
    world.run(20_000);
    assert_eq!((world.times("+try-failover").len(), world.orders), (1, 0));
}

#[test]
fn after_a_jump_of_the_clock_it_only_watches_for_a_while() {
    for jump in [-1000, 10_000] {
        let mut world = World::new(11, Plan { sentinels: 1, quorum: 1, ..USUAL });
        world.nodes[4].clock_offset = world.nodes[4].clock_offset.strict_add_signed(jump);
        world.kill(0);
        world.run(29_000);
        assert_eq!((world.times("+tilt").len(), world.times("+sdown").len()), (1, 0));
        world.run(2000);
        assert_eq!((world.times("-tilt").len(), world.times("+promoted-slave").len()), (1, 1));
    }
}

#[test]
fn a_restarted_primary_may_load_only_as_long_as_is_set() {
    for (period, promotions) in [(0, 0), (9000, 0), (2000, 1)] {
        let mut world = World::new(12, USUAL);
        for node in world.sentinels() {
            world.call(node, &format!("SENTINEL SET m master-reboot-down-after-period {period}"));
        }
        world.kill(0);
        world.servers[0].loads_until = world.now + 6000;
        world.start(0);
        world.run(12_000);
        assert_eq!(world.times("+reboot").len(), 3);
        assert_eq!(world.times("+promoted-slave").len(), promotions);
    }
}

#[test]
fn a_primary_that_comes_back_as_a_replica_of_its_replica_is_replaced() {
    let mut world = World::new(13, Plan { sentinels: 1, quorum: 1, ..USUAL });
    world.call(4, "SENTINEL SET m quorum 2");
    world.kill(0);
    world.run(30_000);
    world.servers[0].stored_upstream = Some(1);
    world.start(0);
    world.run(2000);
    world.call(4, "SENTINEL SET m quorum 1");
    assert!(world.run_until(30_000, |it| it.agreed_primary().is_some()));
}

/// Has the primary crash, come back before anyone finds it down, and load for a while.
fn restart_primary(world: &mut World, disk: Disk, load_time: u64) {
    world.run(12_000);
    world.kill(0);
    world.servers[0].disk = disk;
    world.servers[0].loads_until = world.now + load_time;
    world.start(0);
}

#[test]
fn a_primary_that_restarts_is_replaced_only_if_it_has_lost_data() {
    for (disk, load_time, promotions) in [
        (Disk::Nothing, 0, 1),
        (Disk::Snapshot(500), 0, 1),
        (Disk::Snapshot(500), 90_000, 1),
        (Disk::Snapshot(0), 0, 0),
        (Disk::Aof, 3000, 0),
    ] {
        let mut world = World::new(14, USUAL);
        restart_primary(&mut world, disk, load_time);
        let (offset, loaded_at) = (world.servers[1].offset, world.now + load_time);
        world.run(load_time + 40_000);
        let promoted = world.times("+promoted-slave");
        assert_eq!(promoted.len(), promotions);
        assert!(promoted.iter().all(|at| at - loaded_at < 1500), "{promoted:?}");
        let primary = world.agreed_primary().unwrap();
        assert!(world.servers[primary].offset >= offset + 38_000);
    }
}

#[test]
fn after_a_restart_a_replica_that_has_kept_the_data_comes_first() {
    let mut world = World::new(15, USUAL);
    world.servers[1].priority = 1;
    world.servers[1].disk = Disk::Nothing;
    world.servers[3].priority = 0;
    restart_primary(&mut world, Disk::Nothing, 0);
    world.kill(1);
    world.start(1);
    world.run(10_000);
    assert_eq!(world.agreed_primary(), Some(2));
}

#[test]
fn a_backup_is_restored_by_restarting_every_server() {
    let mut world = World::new(16, USUAL);
    restart_primary(&mut world, Disk::Snapshot(5000), 0);
    for node in 1..4 {
        world.kill(node);
        world.servers[node].disk = Disk::Snapshot(0);
        world.start(node);
    }
    world.run(40_000);
    assert_eq!((world.agreed_primary(), world.orders), (Some(0), 0));
}

#[test]
fn a_sentinel_that_restarts_with_the_primary_replaces_it_too() {
    let mut world = World::new(17, Plan { sentinels: 1, quorum: 1, ..USUAL });
    restart_primary(&mut world, Disk::Nothing, 0);
    world.kill(4);
    world.start(4);
    world.run(5000);
    assert_eq!(world.times("+promoted-slave").len(), 1);
}
