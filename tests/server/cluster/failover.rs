//! A replica takes its primary's place.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::signal::Signal;

use super::*;

#[test]
fn the_most_current_replica_is_promoted_and_the_old_primary_follows_it() {
    let mut nodes = cluster(5, 1, QUICK);
    nodes[3..].iter().for_each(|it| it.check("CONFIG SET cluster-replica-no-failover yes"));
    wait_until(|| nodes[3..].iter().all(|it| nodes[1].sees(it)[2].contains("nofailover")));
    nodes[1].check("CLIENT PAUSE 600000 WRITE");
    fill(&nodes[0], 100);
    nodes[2].wait_for("DBSIZE", "100");
    nodes[0].kill();
    assert_eq!(successor(&nodes[1..]).id, nodes[2].id);
    assert_eq!(nodes[2].sees(&nodes[0])[2], "slave,fail");
    nodes[1].check("CLIENT UNPAUSE");
    nodes[0].restart();
    settle(&nodes);
    nodes.iter().for_each(|node| node.wait_for("DBSIZE", "100"));
}

#[test]
fn a_manual_failover_loses_and_repeats_nothing() {
    let (nodes, is_over) = (cluster(3, 1, PATIENT), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut clients, mut at, mut count) =
                (Vec::from_iter(nodes.iter().map(Node::client)), 0, 0);
            while !is_over.load(Relaxed) {
                match clients[at].call("INCR b") {
                    reply if reply.to_string().starts_with("-MOVED") => at = (at + 1) % 3,
                    reply => {
                        count += 1;
                        assert_eq!(reply.to_string(), count.to_string());
                    }
                }
            }
            count
        });
        for at in [1, 2, 0, 1] {
            nodes[at].check("CLUSTER FAILOVER -> OK");
            wait_until(|| nodes[at].is_primary());
            settle(&nodes);
        }
        is_over.store(true, Relaxed);
        nodes[1].check(&format!("GET b -> \"{}\"", writer.join().unwrap()));
    });
    let full_syncs = nodes.iter().map(|node| node.client().info("sync_full"));
    assert_eq!(full_syncs.collect::<Vec<_>>(), ["2", "0", "0"]);
}

#[test]
fn a_primary_that_wakes_after_it_was_replaced_acknowledges_nothing() {
    let nodes = cluster(3, 1, QUICK);
    let mut client = nodes[0].client();
    client.check("SET b old\nWAIT 2 0 -> 2");
    nodes[0].signal(Signal::SIGSTOP);
    let successor = successor(&nodes[1..]);
    client.send("SET b lost");
    nodes[0].signal(Signal::SIGCONT);
    assert!(client.try_read().map_or(true, |reply| reply.is_error()));
    settle(&nodes);
    successor.check(r#"GET b -> "old""#);
}

#[test]
fn without_a_majority_only_a_takeover_helps() {
    let mut nodes = cluster(5, 1, QUICK);
    nodes[0].check("SET b 1\nWAIT 4 0 -> 4");
    let voters = nodes[0].fact("raft_voters");
    nodes.sort_by_key(|node| !voters.contains(&node.id));
    nodes[..3].iter().for_each(|node| node.signal(Signal::SIGSTOP));
    nodes[..3].iter_mut().for_each(Node::kill);
    nodes[3].wait_for("GET b", "-CLUSTERDOWN");
    nodes[3].check("CLUSTER FAILOVER FORCE -> -CLUSTERDOWN No majority...");
    nodes[3].check("CLUSTER FAILOVER TAKEOVER -> OK");
    nodes[3].wait_for("INCR b", "2");
    nodes[4].wait_for("GET b", &format!("-MOVED 3300 {}", nodes[3].address));
    nodes[..3].iter_mut().for_each(Node::restart);
    settle(&nodes);
    nodes[0].check("READONLY\nGET b -> \"2\"");
}

#[test]
fn force_promotes_a_replica_that_would_not_be_chosen() {
    let mut nodes = cluster(3, 1, &format!("{QUICK} --cluster-replica-no-failover yes"));
    nodes[0].kill();
    wait_until(|| nodes[1].sees(&nodes[0])[2].contains("fail,"));
    nodes[1].check(
        "CLUSTER FAILOVER -> -ERR Master is down or failed, please use CLUSTER FAILOVER FORCE",
    );
    nodes[1].check("GET b -> -CLUSTERDOWN The cluster is down\nCLUSTER FAILOVER FORCE -> OK");
    nodes[1].wait_for("SET b 1", "OK");
}

#[test]
fn a_spare_replica_moves_to_a_primary_that_has_lost_its_own() {
    let mut nodes = cluster(5, 2, QUICK);
    nodes[3].kill();
    wait_until(|| [2, 4].iter().any(|&at| nodes[1].sees(&nodes[at])[3] == nodes[1].id));
    nodes[1].check("SET a 1\nWAIT 1 0 -> 1");
}
