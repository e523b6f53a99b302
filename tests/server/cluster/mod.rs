//! Clusters of real processes.
//!
//! The keys `b`, `c` and `a` are in slots 3300, 7365 and 15495: one for each of three shards.

mod availability;
mod bus;
mod commands;
mod events;
mod eviction;
mod failover;
mod histories;
mod journal;
mod lost_slots;
mod migration;
mod monitoring;
mod moving;
pub mod node;
mod nodes_conf;
mod outbox;
mod redirections;
mod restarts;
mod routing;
mod scanning;
mod search;
mod slot_stats;
mod strong;
mod timeseries;
mod tools;

use node::Node;

use crate::support::wait_until;

/// For tests without faults, in which a busy machine must not look like one.
pub const PATIENT: &str = "--cluster-node-timeout 60000";
const QUICK: &str = "--cluster-node-timeout 3000";

fn start(size: usize, args: &str) -> Vec<Node> {
    (0..size).map(|_| Node::start(args)).collect()
}

/// The first `shards` nodes share the slots, and the others are their replicas in turn.
pub fn cluster(size: usize, shards: usize, args: &str) -> Vec<Node> {
    let nodes = start(size, args);
    form(&nodes, shards);
    nodes
}

fn form(nodes: &[Node], shards: usize) {
    for (at, node) in nodes[..shards].iter().enumerate() {
        let (first, end) = (at * 16384 / shards, (at + 1) * 16384 / shards);
        node.check(&format!("CLUSTER ADDSLOTSRANGE {first} {} -> OK", end - 1));
    }
    nodes[1..].iter().for_each(|node| node.meet(&nodes[0]));
    settle(nodes);
    for (at, node) in nodes.iter().enumerate().skip(shards) {
        node.wait_for(&format!("CLUSTER REPLICATE {}", nodes[at % shards].id), "OK");
    }
    for replica in &nodes[shards..] {
        wait_until(|| nodes.iter().all(|node| node.sees(replica)[2].contains("slave")));
    }
    settle(nodes);
}

/// Waits until all know each other as up and in their roles, have their voters, and every replica
/// has caught up.
#[track_caller]
fn settle(nodes: &[Node]) {
    wait_until(|| {
        nodes.iter().all(|node| {
            let (list, mut client) = (node.client().call("CLUSTER NODES").text(), node.client());
            let replicas = list.matches(&format!(" {} ", node.id)).count();
            let role = client.info("role");
            let has_role =
                |other: &Node| other.sees(node).get(2).is_some_and(|it| it.contains(&role));
            let is_linked = match role.as_str() {
                "slave" => client.call("INFO").text().contains("master_link_status:up"),
                _ => {
                    node.fact("durability") == "async" || node.count("in_sync_replicas") == replicas
                }
            };
            list.matches(" connected").count() == nodes.len()
                && has_its_voters(&list, &node.fact("raft_voters"))
                && list.lines().all(|line| !line.contains(" :"))
                && node.fact("state") == "ok"
                && is_linked
                && nodes.iter().all(has_role)
        })
    });
}

/// Whether the voters are those that a list of nodes calls for, once all are up.
fn has_its_voters(list: &str, voters: &str) -> bool {
    let primaries: Vec<_> = list.lines().filter(|line| line.split(' ').count() > 8).collect();
    let voting_replicas = match (primaries.len(), list.matches("slave").count()) {
        (1, 2..) => 2,
        (2 | 4, 1..) => 1,
        _ => 0,
    };
    primaries.iter().all(|line| voters.contains(&line[..40]))
        && voters.split(',').count() == primaries.len() + voting_replicas
}

/// Gives the slot of `b` to another node in the steps of a reshard, with all that is in it.
pub fn reshard(source: &Node, target: &Node) {
    target.check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", source.id));
    source.check(&format!("CLUSTER SETSLOT 3300 MIGRATING {} -> OK", target.id));
    let (ip, port) = (target.address.ip(), target.address.port());
    for key in source.client().call("CLUSTER GETKEYSINSLOT 3300 1000").items() {
        source.check(&format!("MIGRATE {ip} {port} {} 0 60000 -> OK", key.text()));
    }
    for node in [target, source] {
        node.check(&format!("CLUSTER SETSLOT 3300 NODE {} -> OK", target.id));
    }
}

fn fill(node: &Node, keys: usize) {
    let replies = node.client().pipeline((0..keys).map(|at| format!("SET {{b}}{at} {at}")));
    assert!(replies.iter().all(|reply| reply.to_string() == "OK"), "{}", replies[0]);
}

/// Waits until one of these is a primary that serves `b`.
#[track_caller]
fn successor<'a>(nodes: impl IntoIterator<Item = &'a Node> + Clone) -> &'a Node {
    let serves = |node: &&Node| {
        let mut client = node.client();
        client.send("EXISTS b");
        client.try_read().is_ok_and(|reply| !reply.is_error())
    };
    let mut found = None;
    wait_until(|| {
        found = nodes.clone().into_iter().find(serves);
        found.is_some()
    });
    found.unwrap()
}
