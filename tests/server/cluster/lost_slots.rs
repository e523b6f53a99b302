//! The keys that a node has in a slot that it has lost.

use super::*;

/// Gives a node the slot of `b` without its keys.
fn seize(taker: &Node, loser: &Node) {
    taker.check(&format!("CLUSTER SETSLOT 3300 NODE {} -> OK", taker.id));
    loser.wait_for("GET b", &format!("-MOVED 3300 {}", taker.address));
}

#[test]
fn they_are_deleted_on_its_replica_and_in_its_log_too_without_an_event() {
    let args = format!("{PATIENT} --appendonly yes --notify-keyspace-events KEA");
    let mut nodes = cluster(3, 2, &args);
    fill(&nodes[0], 2000);
    // The slot of this key is in the same stripe.
    nodes[0].check("CLUSTER KEYSLOT 3431 -> 6372\nSET 3431 stays\nWAIT 1 0 -> 1");
    let mut listener = nodes[0].client();
    listener.check("PSUBSCRIBE __key*");
    seize(&nodes[1], &nodes[0]);
    [0, 2].iter().for_each(|&at| nodes[at].wait_for("CLUSTER COUNTKEYSINSLOT 3300", "0"));
    listener.check(r#"PING -> ["pong", ""]"#);
    nodes[0].stop();
    nodes[0].restart();
    nodes[0].check("DBSIZE -> 1");
}

#[test]
fn they_are_gone_before_the_slot_comes_back_in_any_way() {
    let nodes = cluster(2, 2, PATIENT);
    for comes_back in [|from: &Node, to: &Node| seize(to, from), reshard] {
        nodes[0].check("SET b old -> OK");
        // The pause holds up the deletion in the background.
        nodes[0].check("CLIENT PAUSE 600000 WRITE");
        seize(&nodes[1], &nodes[0]);
        nodes[0].check("CLUSTER COUNTKEYSINSLOT 3300 -> 1\nDBSIZE -> 0");
        comes_back(&nodes[1], &nodes[0]);
        nodes[0].check("CLIENT UNPAUSE\nGET b -> nil");
    }
}

#[test]
fn a_snapshot_does_not_bring_them_back() {
    let mut nodes = cluster(2, 2, PATIENT);
    nodes[0].check("SET b old\nSET c stays\nSAVE -> OK");
    reshard(&nodes[0], &nodes[1]);
    nodes[1].check("DEL b -> 1");
    nodes[0].restart();
    settle(&nodes);
    reshard(&nodes[1], &nodes[0]);
    nodes[0].check("GET b -> nil\nGET c -> \"stays\"");
}

#[test]
fn a_slot_that_was_only_unassigned_keeps_its_keys() {
    let nodes = cluster(2, 2, PATIENT);
    nodes[0].check("SET b 1\nSET c 1\nCLUSTER DELSLOTS 3300 -> OK");
    nodes[1].check(&format!("CLUSTER SETSLOT 7365 NODE {} -> OK", nodes[1].id));
    nodes[0].wait_for("CLUSTER COUNTKEYSINSLOT 7365", "0");
    nodes[0].check("CLUSTER ADDSLOTS 3300 -> OK\nGET b -> \"1\"");
}
