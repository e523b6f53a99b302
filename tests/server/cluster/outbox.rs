//! XNOTIFY rules that hold on every shard, and the outboxes that bring their entries to the stream.
//!
//! The stream `{b}due` is in the first shard.

use std::collections::BTreeSet;

use super::node::Node;
use super::{PATIENT, QUICK, cluster, reshard, settle, start, successor};
use crate::support::{Frame, wait_until};

const RULE: &str = "XNOTIFY CREATE {b}due MATCH *order:* EVENTS 1 expired WITHVALUE -> OK";

/// The key of each entry.
fn recorded(node: &Node) -> Vec<String> {
    let key = |entry: Frame| entry.items().remove(1).items()[3].text();
    node.client().call("XRANGE {b}due - +").items().into_iter().map(key).collect()
}

fn waiting(node: &Node) -> usize {
    node.client().info_number("xnotify_outbox_entries")
}

#[test]
fn a_rule_holds_on_every_shard_and_on_those_that_join() {
    let mut nodes = cluster(3, 2, PATIENT);
    nodes[1].check(&RULE.replace("OK", "-MOVED 3300..."));
    nodes[0].check(RULE);
    nodes[1].check("SET {a}order:1 unpaid PXAT 1");
    let read = nodes[0].client().call("XREAD BLOCK 0 STREAMS {b}due 0").to_string();
    assert!(
        read.contains(r#""event", "expired", "key", "{a}order:1", "value", "unpaid""#),
        "{read}"
    );
    // The stream's own shard needs no outbox.
    nodes[0].check("SET {b}order:2 unpaid PXAT 1\nXLEN {b}due -> 2");
    for node in &nodes {
        assert_eq!(node.client().call("XNOTIFY LIST").items().len(), 1);
    }
    nodes[0].check(
        "
        XNOTIFY CREATE {b}due MATCH {b}* EVENTS 1 set -> -ERR A rule of one slot and...
        XNOTIFY DEQUEUE {b}due 1 -> -ERR This subcommand is only for the AOF and for replicas
        MULTI
        XNOTIFY DELETE {b}due
        EXEC -> [-ERR In a cluster, this cannot be done in a transaction or a script]
        ",
    );

    nodes.extend(start(1, PATIENT));
    nodes[3].meet(&nodes[0]);
    settle(&nodes);
    nodes[3].check(&format!("CLUSTER SETSLOT 7365 NODE {} -> OK", nodes[3].id));
    nodes[3].check("SET {c}order:3 unpaid PX 1 -> OK");
    nodes[0].wait_for("XLEN {b}due", "3");

    nodes[0].check("XNOTIFY DELETE {b}due -> 1\nXNOTIFY DELETE {b}due -> 0");
    nodes.iter().for_each(|node| node.check("XNOTIFY LIST -> []"));
}

#[test]
fn events_wait_for_the_streams_shard_through_a_restart_and_none_is_dropped_at_the_limit() {
    let args = "--appendonly yes --cluster-require-full-coverage no --xnotify-outbox-limit 20kb";
    let mut nodes = cluster(3, 3, &format!("{PATIENT} {args}"));
    nodes[0].check(RULE);
    nodes[0].check("XNOTIFY CREATE {b}log MATCH *logged EVENTS 1 set -> OK");
    nodes[0].check("CLIENT PAUSE 600000 WRITE");
    let mut client = nodes[2].client();
    client.check("DEBUG SET-ACTIVE-EXPIRE 0");
    client.pipeline((0..3000).map(|at| format!("SET {{a}}order:{at} unpaid PX 1")));
    client.check("DEBUG SET-ACTIVE-EXPIRE 1");
    wait_until(|| client.info_number("xnotify_outbox_bytes") >= 20 << 10);
    assert!(waiting(&nodes[2]) < 1500);
    let held = client.call("CLUSTER GETKEYSINSLOT 15495 3000").items().pop().unwrap().text();
    client.check(&format!(
        "
        GET {held} -> nil
        SET {held} again -> -OUTBOXFULL...
        SET {{a}}logged 1 -> -OUTBOXFULL...
        EVAL \"return redis.call('SET', '{{a}}logged', 1)\" 1 a -> -OUTBOXFULL...
        SET {{a}}order:later unpaid EX 1000 -> OK
        SET {{a}}other 1 PX 1 -> OK
        "
    ));
    // Other keys of the stripe still go on time.
    wait_until(|| !client.call("CLUSTER GETKEYSINSLOT 15495 4000").to_string().contains("other"));

    client.check("BGREWRITEAOF");
    client.wait_for_jobs();
    nodes[2].restart();
    assert!(waiting(&nodes[2]) > 0);
    nodes[0].check("CLIENT UNPAUSE");
    nodes[0].wait_for("XLEN {b}due", "3000");
    wait_until(|| waiting(&nodes[2]) == 0);
    assert_eq!(BTreeSet::from_iter(recorded(&nodes[0])).len(), 3000);
    nodes[2].wait_for("SET {a}logged 1", "OK");
    nodes[0].wait_for("XLEN {b}log", "1");
}

#[test]
fn a_shard_is_not_removed_before_its_events_are_sent() {
    let nodes = cluster(2, 2, PATIENT);
    nodes[0].check(RULE);
    nodes[0].check("CLIENT PAUSE 600000 WRITE");
    nodes[1].check("SET {a}order:1 unpaid PXAT 1\nCLUSTER FLUSHSLOTS -> OK");
    nodes[0].check(&format!("CLUSTER FORGET {} -> -TRYAGAIN That shard has...", nodes[1].id));
    nodes[0].check("CLIENT UNPAUSE\nCONFIG SET cluster-require-full-coverage no");
    nodes[0].check(&format!("CLUSTER FORGET {} -> OK", nodes[1].id));
    nodes[0].wait_for("XLEN {b}due", "1");
}

#[test]
fn entries_follow_the_stream_while_its_slot_is_half_moved() {
    let nodes = cluster(3, 3, PATIENT);
    let (source, target) = (&nodes[0], &nodes[1]);
    source.check(RULE);
    source.check("XADD {b}due * event none key first");
    target.check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", source.id));
    source.check(&format!("CLUSTER SETSLOT 3300 MIGRATING {} -> OK", target.id));
    nodes[2].check("SET {a}order:1 unpaid PXAT 1");
    source.wait_for("XLEN {b}due", "2");
    let (ip, port) = (target.address.ip(), target.address.port());
    source.check(&format!("MIGRATE {ip} {port} {{b}}due 0 60000 -> OK"));
    nodes[2].check("SET {a}order:2 unpaid PXAT 1");
    wait_until(|| target.client().pipeline(["ASKING", "XLEN {b}due"])[1].integer() == 3);
    for node in [target, source] {
        node.check(&format!("CLUSTER SETSLOT 3300 NODE {} -> OK", target.id));
    }
    nodes[2].check("SET {a}order:3 unpaid PXAT 1");
    target.wait_for("XLEN {b}due", "4");
    assert_eq!(recorded(target), ["first", "{a}order:1", "{a}order:2", "{a}order:3"]);
}

#[test]
fn a_rule_in_a_snapshot_becomes_the_clusters() {
    let mut node = start(1, PATIENT).remove(0);
    node.check("CLUSTER ADDSLOTSRANGE 0 16383");
    node.wait_for("SET {a}order:1 unpaid EX 1000", "OK");
    node.check(RULE);
    node.check("SAVE");
    node.stop();
    std::fs::remove_file(node.path("nodes.conf")).unwrap();
    node.restart();
    node.wait_for("CLUSTER ADDSLOTS 3300", "OK");
    let journal = || std::fs::read_to_string(node.path("nodes.conf.raft/journal")).unwrap();
    wait_until(|| journal().contains("Define"));
    std::fs::remove_file(node.path("dump.rdb")).unwrap();
    node.restart();
    wait_until(|| node.client().call("XNOTIFY LIST").items().len() == 1);
}

/// Orders without hash tags, whose deadlines pass during two crashes and a reshard.
fn each_order_has_one_entry(durability: &str, orders: usize) {
    let mut nodes = cluster(6, 3, &format!("{QUICK} --cluster-durability {durability}"));
    nodes[0].check(RULE);
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as usize;
    let mut stored = 0;
    for node in &nodes[..3] {
        let set = |at| format!("SET order:{at} unpaid PXAT {}", now + 5000 + at * 20_000 / orders);
        let mut client = node.client();
        for first in (0..orders).step_by(5000) {
            let replies = client.pipeline((first..first + 5000).map(set));
            stored += replies.iter().filter(|reply| !reply.is_error()).count();
        }
        client.check("WAIT 1 0 -> 1");
    }
    assert_eq!(stored, orders);
    let len = |node: &Node| {
        let mut client = node.client();
        client.send("XLEN {b}due");
        client.try_read().ok().filter(|reply| !reply.is_error()).map(|it| it.integer() as usize)
    };
    wait_until(|| len(&nodes[0]) > Some(orders / 20));
    for killed in [0, 2] {
        nodes[killed].kill();
        wait_until(|| nodes[killed + 3].is_primary());
        nodes[killed].restart();
        settle(&nodes);
    }
    // On a busy machine, MIGRATE holds the long stream for seconds, which must not count as a failure.
    nodes.iter().for_each(|node| node.check("CONFIG SET cluster-node-timeout 60000 -> OK"));
    let target = [&nodes[1], &nodes[4]].into_iter().find(|node| node.is_primary()).unwrap();
    reshard(successor([&nodes[0], &nodes[3]]), target);

    let primaries = || nodes.iter().filter(|node| node.is_primary());
    wait_until(|| primaries().map(|it| it.client().call("DBSIZE").integer()).sum::<i64>() == 1);
    wait_until(|| nodes.iter().all(|node| waiting(node) == 0));
    let keys = recorded(successor([&nodes[1], &nodes[4]]));
    assert_eq!((keys.len(), BTreeSet::from_iter(&keys).len()), (orders, orders));
}

#[test]
fn in_strong_mode_each_order_has_one_entry_through_crashes_and_a_reshard() {
    each_order_has_one_entry("strong", 100_000);
}

#[test]
fn in_async_mode_each_order_has_one_entry_through_crashes_and_a_reshard() {
    each_order_has_one_entry("async", 100_000);
}
