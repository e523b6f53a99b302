//! Commands that have waited or been queued while their keys moved, and what clients are offered.

use super::*;
use crate::support::Frame;

#[test]
fn all_that_waits_on_a_primary_is_sent_to_its_successor() {
    let nodes = cluster(2, 1, PATIENT);
    nodes[0].check("XGROUP CREATE {b}stream group $ MKSTREAM -> OK");
    let queued = ["SET b 1", "GET b", r#"EVAL "return 1" 1 b"#].map(|command| {
        let mut client = nodes[0].client();
        client.check(&format!("WATCH b\nMULTI\n{command} -> QUEUED"));
        client
    });
    let blocked = [
        "BLPOP {b}list 0",
        "BLMOVE {b}list {b}other LEFT LEFT 0",
        "BZMPOP 0 1 {b}set MIN",
        "XREADGROUP GROUP group reader BLOCK 0 STREAMS {b}stream >",
    ];
    // READONLY must not keep a command that writes on a replica.
    let blocked = blocked.map(|command| nodes[0].blocked(&format!("READONLY\n{command}")));
    let mut reader = nodes[0].blocked("READONLY\nXREAD BLOCK 0 STREAMS {b}stream $");
    nodes[1].check("CLUSTER FAILOVER -> OK");
    wait_until(|| !nodes[0].is_primary());
    settle(&nodes);
    let moved = format!("-MOVED 3300 {}", nodes[1].address);
    for mut client in queued {
        client.check(&format!("EXEC -> {moved}\nEXEC -> -ERR EXEC without MULTI"));
    }
    for mut client in blocked {
        client.expect("OK");
        client.expect(&moved);
    }
    nodes[1].check("XADD {b}stream 1-1 f v");
    reader.expect("OK");
    reader.expect(r#"[["{b}stream", [["1-1", ["f", "v"]]]]]"#);
}

#[test]
fn a_blocked_command_whose_key_migrates_is_sent_after_it() {
    let nodes = cluster(2, 2, PATIENT);
    nodes[0].check("XGROUP CREATE {b}1 group $ MKSTREAM\nXGROUP CREATE {b}2 group $ MKSTREAM");
    let readers =
        ["XREADGROUP GROUP group reader BLOCK 0 STREAMS {b}1 >", "XREAD BLOCK 0 STREAMS {b}1 $"];
    let readers = readers.map(|command| nodes[0].blocked(command));
    let mut of_both = nodes[0].blocked("XREAD BLOCK 0 STREAMS {b}2 {b}1 $ $");
    let mut of_the_other = nodes[0].blocked("XREAD BLOCK 0 STREAMS {b}2 $");
    nodes[1].check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", nodes[0].id));
    nodes[0].check(&format!("CLUSTER SETSLOT 3300 MIGRATING {} -> OK", nodes[1].id));
    let (ip, port) = (nodes[1].address.ip(), nodes[1].address.port());
    nodes[0].check(&format!("MIGRATE {ip} {port} {{b}}1 0 60000 -> OK"));
    for mut reader in readers {
        reader.expect(&format!("-ASK 3300 {}", nodes[1].address));
    }
    of_both.expect("-TRYAGAIN...");
    nodes[0].check("XADD {b}2 1-1 f v");
    of_the_other.expect(r#"[["{b}2", [["1-1", ["f", "v"]]]]]"#);
}

#[test]
fn a_setting_that_shapes_redirections_holds_from_its_reply_on() {
    let nodes = cluster(2, 2, &format!("{PATIENT} --cluster-announce-hostname host.test"));
    let (ip, port) = (nodes[1].address.ip().to_string(), nodes[1].address.port());
    let mut client = nodes[0].client();
    let mut after = |setting: &str, command: &str| {
        client.pipeline([&format!("CONFIG SET {setting}"), command])[1].to_string()
    };
    for _ in 0..20 {
        for (kind, host) in [("hostname", "host.test"), ("unknown-endpoint", ""), ("ip", &ip)] {
            let reply = after(&format!("cluster-preferred-endpoint-type {kind}"), "GET a");
            assert_eq!(reply, format!("-MOVED 15495 {host}:{port}"));
        }
    }
    nodes[0].check("CLUSTER DELSLOTS 1 -> OK");
    for _ in 0..20 {
        assert_eq!(after("cluster-require-full-coverage no", "GET b"), "nil");
        assert!(after("cluster-require-full-coverage yes", "GET b").starts_with("-CLUSTERDOWN"));
    }
}

/// A field of each node in the shard that has slot 0, by CLUSTER SHARDS.
fn first_shard(asked: &Node, field: &str) -> Vec<String> {
    let shards = asked.client().call("CLUSTER SHARDS").items().into_iter().map(Frame::items);
    let mut shards = shards.filter(|shard| shard[1].to_string().starts_with("[0,"));
    let value = |member: Frame| {
        let fields = member.items();
        fields.chunks(2).find(|pair| pair[0].text() == field).unwrap()[1].to_string()
    };
    shards.next().unwrap().remove(3).items().into_iter().map(value).collect()
}

#[test]
fn a_replica_is_offered_only_once_it_has_data() {
    let mut nodes = cluster(2, 2, PATIENT);
    nodes[0].check("SET b 1\nCONFIG SET repl-diskless-sync-delay 1000 -> OK");
    nodes.push(Node::start(PATIENT));
    nodes[2].meet(&nodes[0]);
    nodes[2].wait_for(&format!("CLUSTER REPLICATE {}", nodes[0].id), "OK");
    let is_offered_by =
        |node: &Node| node.client().call("CLUSTER SLOTS").to_string().contains(&nodes[2].id);
    for node in &nodes {
        wait_until(|| first_shard(node, "health").len() == 2);
        assert_eq!(first_shard(node, "health"), [r#""online""#, r#""loading""#]);
        assert!(!is_offered_by(node));
    }
    nodes[0].check("CONFIG SET repl-diskless-sync-delay 0 -> OK");
    for node in &nodes {
        wait_until(|| is_offered_by(node));
        assert_eq!(first_shard(node, "health"), [r#""online""#; 2]);
        nodes[2].check("DBSIZE -> 1");
    }
}

#[test]
fn every_node_knows_every_node_s_offset() {
    let nodes = cluster(5, 2, QUICK);
    for value in 0..2 {
        nodes[0].check(&format!("SET b {value}\nWAIT 2 0 -> 2"));
        wait_until(|| {
            let offset = nodes[0].client().info("master_repl_offset");
            nodes.iter().all(|node| first_shard(node, "replication-offset") == [&*offset; 3])
        });
    }
}
