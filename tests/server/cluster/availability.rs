//! The failures through which a cluster serves on.

use super::*;
use crate::support::FaultyDisk;

#[test]
fn primaries_serve_on_when_all_replicas_die_though_those_voted_at_first() {
    for shards in [1, 2, 3] {
        let mut nodes = start(2 * shards, QUICK);
        nodes[1..].iter().for_each(|node| node.meet(&nodes[0]));
        let (size, voters) = (nodes.len().to_string(), 2 * shards - 1);
        wait_until(|| {
            nodes
                .iter()
                .all(|it| it.fact("known_nodes") == size && it.count("raft_voters") == voters)
        });
        let voters = nodes[0].fact("raft_voters");
        nodes.sort_by_key(|node| voters.contains(&node.id));
        form(&nodes, shards);
        nodes[shards..].iter_mut().for_each(Node::kill);
        for dead in &nodes[shards..] {
            wait_until(|| nodes[0].sees(dead)[2] == "slave,fail");
        }
        successor(&nodes[..shards]).wait_for("SET b 1", "OK");
    }
}

#[test]
fn a_single_shard_outlives_its_replicas_one_after_the_other() {
    let mut nodes = cluster(3, 1, QUICK);
    nodes[1].kill();
    wait_until(|| nodes[0].fact("raft_voters") == nodes[0].id);
    nodes[2].kill();
    wait_until(|| nodes[0].sees(&nodes[2])[2] == "slave,fail");
    nodes[0].wait_for("SET b 1", "OK");
}

#[test]
fn a_successor_takes_its_primary_s_seat() {
    let mut nodes = cluster(4, 3, QUICK);
    nodes[0].kill();
    wait_until(|| nodes[1].sees_voting(&nodes[3]) && !nodes[1].sees_voting(&nodes[0]));
    nodes[1].kill();
    nodes[3].check("CONFIG SET cluster-require-full-coverage no");
    wait_until(|| nodes[3].sees(&nodes[1])[2] == "master,fail");
    nodes[3].wait_for("SET b 1", "OK");
}

#[test]
fn the_replica_that_votes_is_in_a_zone_of_its_own() {
    let nodes = cluster(4, 2, &format!("{PATIENT} --availability-zone east"));
    let other = nodes[2..].iter().find(|node| !nodes[0].sees_voting(node)).unwrap();
    other.check(
        r#"
        CONFIG SET availability-zone "a\nb" -> -ERR CONFIG SET failed...
        CONFIG SET availability-zone west -> OK
        HELLO 2 -> [..."availability_zone", "west"]
        "#,
    );
    assert_eq!(other.client().info("availability_zone"), "west");
    wait_until(|| nodes[0].sees_voting(other) && nodes[0].count("raft_voters") == 3);
    nodes[0].check(
        r#"
        CLUSTER SHARDS -> [..."availability-zone", "west"...
        CLUSTER SLOTS -> [..."availability-zone", "east"...
        "#,
    );
}

const STALLS: [&str; 2] = ["DEBUG SLEEP 600", r#"EVAL "while true do end" 0"#];

#[test]
fn a_primary_that_runs_no_commands_is_replaced() {
    for (stall, mode) in STALLS.into_iter().zip(["strong", "async"]) {
        let args = format!("{QUICK} --cluster-durability {mode} --busy-reply-threshold 100");
        let nodes = cluster(2, 1, &args);
        let mut client = nodes[0].client();
        client.check("SET b 1\nWAIT 1 0 -> 1");
        client.send(stall);
        wait_until(|| nodes[1].is_primary());
        nodes[1].wait_for("GET b", "\"1\"");
    }
}

#[test]
fn a_primary_whose_append_only_file_hangs_is_replaced() {
    let (disk, args) = (FaultyDisk::new(), format!("{QUICK} --appendonly yes"));
    let [preload, switches] = disk.environment().map(|(name, value)| format!("{name}={value}"));
    let launcher = ["env", &preload, &switches, env!("CARGO_BIN_EXE_russet")];
    let dir = tempfile::tempdir().unwrap();
    let nodes = [Node::start_with(&launcher, node::free_address(), dir, &args), Node::start(&args)];
    form(&nodes, 1);
    let mut client = nodes[0].client();
    client.check("SET b 1\nWAIT 1 0 -> 1");
    disk.turn_on("hang");
    client.send("SET c 1");
    nodes[1].wait_for("INCR b", "2");
}

#[test]
fn a_busy_primary_that_nobody_could_replace_does_not_count_as_failed() {
    let mut nodes = cluster(3, 2, &format!("{QUICK} --busy-reply-threshold 100"));
    let mut client = nodes[1].client();
    client.send(STALLS[1]);
    nodes[1].wait_for("PING", "-BUSY");
    // This node's failure shows that a node timeout has passed.
    nodes[2].kill();
    wait_until(|| nodes[0].sees(&nodes[2])[2] == "slave,fail");
    assert_eq!(nodes[0].sees(&nodes[1])[2], "master");
    nodes[0].wait_for("SET b 1", "OK");
}

#[test]
fn force_does_not_wait_for_a_primary_that_runs_no_commands() {
    let nodes = cluster(2, 1, "--cluster-node-timeout 600000");
    let mut client = nodes[0].client();
    client.check("SET b 1\nWAIT 1 0 -> 1");
    let mut probe = nodes[0].client();
    client.send(STALLS[0]);
    probe.socket().set_read_timeout(Some(std::time::Duration::from_millis(500))).unwrap();
    wait_until(|| {
        probe.send("GET b");
        probe.try_read().is_err()
    });
    nodes[1].check("CLUSTER FAILOVER FORCE -> OK");
    nodes[1].wait_for("INCR b", "2");
}
