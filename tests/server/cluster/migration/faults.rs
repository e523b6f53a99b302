//! Whatever ends a migration early, the slots stay whole on one shard.

use nix::sys::signal::Signal;

use super::*;

/// Once the migration has failed, only the first shard has the slot's keys.
#[track_caller]
fn check_stayed(source: &Node, target: &Node, keys: i64) {
    source.wait_for("GET {b}7", "\"7\"");
    assert_eq!(keys_in_slot(source), keys);
    target.wait_for("GET {b}7", &format!("-MOVED 3300 {}", source.address));
    wait_until(|| keys_in_slot(target) == 0);
}

#[test]
fn a_flush_or_another_move_makes_it_fail() {
    let nodes = cluster(4, 2, PATIENT);
    let [source, target, _, replica] = &nodes[..] else { unreachable!() };
    let fail = |node: &Node, command: &str| {
        fill(source, 10);
        let id = import_until_copied(source, target, replica);
        node.check(command);
        replica.signal(Signal::SIGCONT);
        ending(target, &id)
    };
    assert_eq!(fail(target, "FLUSHALL"), "failed the target has been flushed");
    check_stayed(source, target, 10);
    assert_eq!(fail(source, "FLUSHALL"), "failed the source has been flushed");
    wait_until(|| keys_in_slot(target) == 0);
    // The half of a copy must not be served.
    let seize = format!("CLUSTER SETSLOT 3300 NODE {} -> OK\nGET {{b}}7 -> nil", target.id);
    assert_eq!(fail(target, &seize), "failed the source does not have slot 3300");
}

#[test]
fn a_target_that_does_not_keep_up_makes_it_fail() {
    let nodes =
        cluster(2, 2, &format!("{PATIENT} --cluster-slot-migration-sync-buffer-drain-timeout 300"));
    fill(&nodes[0], 10);
    nodes[1].check(HOLD);
    let id = import(&nodes[1], "3300 3300");
    assert_eq!(ending(&nodes[1], &id), "failed the target has not answered in time");
    nodes[1].check(RESUME);
    check_stayed(&nodes[0], &nodes[1], 10);
}

#[test]
fn a_restart_of_either_side_leaves_the_slot_where_it_was() {
    let mut nodes = cluster(5, 3, &format!("{PATIENT} --appendonly yes"));
    fill(&nodes[0], 500);
    for (restarted, name) in [(1, "target"), (0, "source")] {
        let id = import_until_copied(&nodes[0], &nodes[1], &nodes[4]);
        nodes[restarted].restart();
        nodes[4].signal(Signal::SIGCONT);
        assert_eq!(ending(&nodes[1], &id), format!("failed the {name} has restarted"));
        settle(&nodes);
        check_stayed(&nodes[0], &nodes[1], 500);
        wait_until(|| keys_in_slot(&nodes[4]) == 0);
    }
    migrate(&nodes[0], &nodes[1]);
    nodes.iter_mut().for_each(Node::kill);
    nodes.iter_mut().for_each(Node::restart);
    settle(&nodes);
    check_stayed(&nodes[1], &nodes[0], 500);
}

#[test]
fn successors_of_either_side_have_the_slot_whole_or_not_at_all() {
    let mut nodes = cluster(6, 3, QUICK);
    fill(&nodes[0], 500);
    nodes[0].check("SET {b}7 7\nWAIT 1 0 -> 1");
    nodes[1].check(HOLD);
    let id = import(&nodes[1], "3300 3300");
    nodes[0].kill();
    assert_eq!(ending(&nodes[1], &id), "failed the source has failed");
    nodes[1].check(RESUME);
    check_stayed(&nodes[3], &nodes[1], 500);
    nodes[0].restart();
    settle(&nodes);

    migrate(&nodes[3], &nodes[1]);
    nodes[1].kill();
    check_stayed(&nodes[4], &nodes[3], 500);
}

#[test]
fn a_strong_target_needs_an_in_sync_replica() {
    let nodes = cluster(3, 2, &format!("{PATIENT} --cluster-durability strong"));
    fill(&nodes[0], 10);
    let id = import(&nodes[1], "3300 3300");
    assert_eq!(ending(&nodes[1], &id), "failed the target has no in-sync replica");
    check_stayed(&nodes[0], &nodes[1], 10);
}
