//! `cluster-durability strong`.

use nix::sys::signal::Signal;

use super::*;

fn strong(size: usize, shards: usize) -> Vec<Node> {
    cluster(size, shards, &format!("{QUICK} --cluster-durability strong"))
}

#[test]
fn a_primary_that_dies_ahead_of_its_replicas_has_acknowledged_nothing_that_they_lack() {
    let mut nodes = strong(3, 1);
    let mut client = nodes[0].client();
    client.check("INCR b -> 1");
    nodes[1..].iter().for_each(|node| node.check("CLIENT PAUSE 600000 WRITE"));
    let mut reader = nodes[0].client();
    client.send("INCR b\nSET {b}late 1");
    nodes[0].wait_for("DBSIZE", "2");
    reader.send("GET b");
    nodes[0].kill();
    assert!(client.try_read().is_err() && reader.try_read().is_err());
    let successor = successor(&nodes[1..]);
    successor.check("MGET b {b}late -> [\"1\", nil]");
}

#[test]
fn a_primary_that_restarts_empty_before_it_is_missed_wipes_nobody() {
    let args = ["strong", "async"].map(|mode| {
        format!("{PATIENT} --cluster-durability {mode} --cluster-replica-no-failover yes")
    });
    for mut nodes in args.iter().map(|args| cluster(3, 1, args)) {
        fill(&nodes[0], 201);
        nodes[1..].iter().for_each(|node| node.wait_for("DBSIZE", "201"));
        nodes[0].restart();
        assert_ne!(successor(&nodes).id, nodes[0].id);
        settle(&nodes);
        nodes.iter().for_each(|node| node.check("DBSIZE -> 201"));
    }
}

#[test]
fn with_no_replica_in_sync_writes_are_refused_and_reads_go_on() {
    let mut nodes = strong(3, 2);
    nodes[1].check("SET a 1 -> -NOREPLICAS...\nGET a -> nil");
    nodes[0].check("SET b 1 -> OK\nPFADD {b}log x -> 1");
    nodes[2].signal(Signal::SIGSTOP);
    wait_until(|| nodes[0].count("in_sync_replicas") == 0);
    nodes[0]
        .check("SET b 2 -> -NOREPLICAS...\nEVAL \"redis.call('del', 'b')\" 1 b -> -NOREPLICAS...");
    nodes[0].check("GET b -> \"1\"\nPFCOUNT {b}log -> 1");

    // The replica that left last has every acknowledged write.
    nodes[0].restart();
    nodes[0].check("FLUSHALL -> -CLUSTERDOWN The cluster is down");
    nodes[2].signal(Signal::SIGCONT);
    nodes[2].wait_for("GET b", "\"1\"");
    nodes[2].wait_for("INCR b", "2");
}

#[test]
fn a_blocked_client_is_answered_only_once_the_replicas_have_its_pop() {
    let nodes = cluster(2, 1, &format!("{PATIENT} --cluster-durability strong"));
    let (mut waiter, mut pusher) = (nodes[0].client(), nodes[0].client());
    waiter.send("BLPOP b 0");
    wait_until(|| nodes[0].client().info("blocked_clients") == "1");
    nodes[1].check("CLIENT PAUSE 600000 WRITE");
    pusher.send("RPUSH b x y");
    nodes[0].wait_for("DBSIZE", "1");
    waiter.socket().set_nonblocking(true).unwrap();
    assert!(waiter.socket().peek(&mut [0]).is_err());
    waiter.socket().set_nonblocking(false).unwrap();
    nodes[1].check("CLIENT UNPAUSE");
    waiter.expect(r#"["b", "x"]"#);
    nodes[1].check("READONLY\nLRANGE b 0 -1 -> [\"y\"]");
}

#[test]
fn a_primary_that_its_append_only_file_shows_to_be_empty_stays_the_primary() {
    let args =
        format!("{PATIENT} --cluster-durability strong --appendonly yes --appendfsync always");
    let mut nodes = cluster(3, 1, &args);
    nodes[0].check("SET b lock\nWAITAOF 1 2 0 -> [1, 2]");
    nodes[2].kill();
    nodes[0].check("DEL b -> 1");
    nodes.iter_mut().for_each(Node::kill);
    nodes.iter_mut().rev().for_each(Node::restart);
    settle(&nodes);
    successor(&nodes).check("GET b -> nil");
}
