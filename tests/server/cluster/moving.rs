//! A slot on its way from one node to another.

use super::*;

fn open(nodes: &[Node]) {
    nodes[1].check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", nodes[0].id));
    nodes[0].check(&format!("CLUSTER SETSLOT 3300 MIGRATING {} -> OK", nodes[1].id));
}

fn migrate(nodes: &[Node], key: &str) {
    let (ip, port) = (nodes[1].address.ip(), nodes[1].address.port());
    nodes[0].check(&format!("MIGRATE {ip} {port} {key} 0 60000 -> OK"));
}

fn close(nodes: &[Node]) {
    for node in nodes.iter().rev() {
        node.check(&format!("CLUSTER SETSLOT 3300 NODE {} -> OK", nodes[1].id));
    }
}

#[test]
fn clients_follow_each_key_and_then_the_slot() {
    let mut nodes = cluster(2, 2, PATIENT);
    let (source, target) = (nodes[0].address, nodes[1].address);
    open(&nodes);
    nodes[0].restart();
    nodes[0].wait_for("GET b", &format!("-ASK 3300 {target}"));
    nodes[0].check("CLUSTER SETSLOT 3300 STABLE\nMSET {b}1 1 {b}2 2 -> OK");
    let (mut waiter, mut listener) = (nodes[0].client(), nodes[0].client());
    waiter.send("BLPOP {b}list 0");
    listener.check("SSUBSCRIBE b");
    wait_until(|| nodes[0].client().info("blocked_clients") == "1");
    open(&nodes);
    migrate(&nodes, "{b}1");
    nodes[0].check(&format!(
        r#"
        GET {{b}}2 -> "2"
        GET {{b}}1 -> -ASK 3300 {target}
        MGET {{b}}1 {{b}}2 -> -TRYAGAIN...
        EVAL "redis.call('del', KEYS[1]) return redis.call('set', KEYS[1], 3)" 1 {{b}}2 -> OK
        MULTI
        GET {{b}}1
        EXEC -> -ASK 3300 {target}
        CLUSTER SETSLOT 3300 NODE {} -> -ERR Can't assign hashslot 3300...
        "#,
        nodes[1].id
    ));
    nodes[1].check(&format!(
        r#"
        GET {{b}}1 -> -MOVED 3300 {source}
        ASKING
        GET {{b}}1 -> "1"
        GET {{b}}1 -> -MOVED 3300 {source}
        ASKING
        MGET {{b}}1 {{b}}2 -> -TRYAGAIN...
        ASKING
        MULTI
        INCR {{b}}1
        INCR {{b}}1
        EXEC -> [2, 3]
        "#
    ));
    assert_eq!(nodes[0].sees(&nodes[0])[9], format!("[3300->-{}]", nodes[1].id));
    migrate(&nodes, "{b}2");
    close(&nodes);
    waiter.expect(&format!("-MOVED 3300 {target}"));
    listener.expect(r#"["sunsubscribe", "b", 0]"#);
    nodes[1].check(r#"MGET {b}1 {b}2 -> ["3", "3"]"#);
    assert_eq!(nodes[0].sees(&nodes[0])[8..], ["0-3299", "3301-8191"]);
}

#[test]
fn a_rule_moves_with_its_slot_and_no_event_is_lost() {
    let nodes = cluster(2, 2, PATIENT);
    nodes[0].check(
        r#"
        XNOTIFY CREATE {b}events MATCH {b}order:* EVENTS 1 set -> OK
        SET {b}order:1 before
        XGROUP CREATE {b}events readers 0
        "#,
    );
    open(&nodes);
    nodes[1].check("ASKING\nSET {b}order:2 there -> OK");
    nodes[0].check(
        r#"
        SET {b}order:1 here -> OK
        XNOTIFY DELETE {b}events -> -TRYAGAIN...
        CLUSTER GETKEYSINSLOT 3300 9 -> ["{b}order:1", "{b}events"]
        "#,
    );
    ["{b}order:1", "{b}events"].iter().for_each(|key| migrate(&nodes, key));
    close(&nodes);
    nodes[1].check("SET {b}order:3 after");
    let read = nodes[1].client().call("XREADGROUP GROUP readers r STREAMS {b}events >").to_string();
    let orders: Vec<_> = read.split("order:").skip(1).map(|rest| &rest[..1]).collect();
    assert_eq!(orders, ["1", "1", "2", "3"]);
    nodes[0].wait_for("XNOTIFY LIST", "[]");

    // A slot without keys needs no MIGRATING.
    nodes[0].check("XNOTIFY CREATE {c}events MATCH {c}* EVENTS 1 set -> OK");
    nodes[1].check(&format!("CLUSTER SETSLOT 7365 NODE {} -> OK", nodes[1].id));
    nodes[1].check("SET {c}1 1\nXLEN {c}events -> 1");
}

#[test]
fn a_move_survives_a_failover_on_either_side() {
    let nodes = cluster(4, 2, &format!("{PATIENT} --cluster-durability strong"));
    nodes[0].check("SET {b}lock one -> OK");
    open(&nodes);
    migrate(&nodes, "{b}lock");
    for replica in &nodes[2..] {
        replica.check("CLUSTER FAILOVER -> OK");
        wait_until(|| nodes.iter().all(|node| node.sees(replica)[2].contains("master")));
    }
    settle(&nodes);
    nodes[2].check(&format!("SET {{b}}lock two NX -> -ASK 3300 {}", nodes[3].address));
    nodes[3].check("ASKING\nSET {b}lock two NX -> nil");
    close(&nodes[2..]);
    nodes[3].check(r#"GET {b}lock -> "one""#);
}

#[test]
fn a_new_shard_keeps_its_first_keys_when_its_primary_restarts_empty() {
    let mut nodes = cluster(3, 1, PATIENT);
    nodes.extend(start(2, PATIENT));
    nodes[3..].iter().for_each(|node| node.meet(&nodes[0]));
    settle(&nodes);
    nodes[4].check(&format!("CLUSTER REPLICATE {} -> OK", nodes[3].id));
    nodes.swap(1, 3);
    nodes[0].check("SET b 1");
    open(&nodes);
    migrate(&nodes, "b");
    nodes[4].wait_for("DBSIZE", "1");
    nodes[1].restart();
    wait_until(|| nodes[4].is_primary());
    nodes[1].wait_for("DBSIZE", "1");
}
