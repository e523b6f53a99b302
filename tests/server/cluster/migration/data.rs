//! What arrives, and what clients see meanwhile.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::signal::Signal;

use super::*;
use crate::support::{Client, Generator};

fn add_large_values(client: &mut Client) {
    let members: String = (0..3000).map(|n| format!(" {n} member-{n}")).collect();
    let fill = ["ZADD", "HSET", "SADD", "RPUSH"].map(|it| format!("{it} {{b}}large-{it}{members}"));
    client.pipeline(fill);
    client.call("DEL {b}large-stream {b}large-filter");
    client.pipeline((1..2000).map(|n| format!("XADD {{b}}large-stream {n}-1 field {n}")));
    client.check(
        "
        XGROUP CREATE {b}large-stream g 0 -> OK
        XREADGROUP GROUP g a COUNT 5 STREAMS {b}large-stream >
        SETRANGE {b}large-string 3000000 end
        BF.RESERVE {b}large-filter 0.001 100000 -> OK
        HPEXPIREAT {b}large-HSET 4000000000000 FIELDS 1 7 -> [1]
        PEXPIREAT {b}large-string 4000000000000 -> 1
        PEXPIREAT {b}large-SADD 4000000000000 -> 1
        ",
    );
}

#[test]
fn every_type_arrives_with_the_writes_meanwhile_also_on_the_replica_and_in_the_log() {
    let mut nodes = cluster(4, 2, &format!("{PATIENT} --appendonly yes"));
    for (source, target, replica) in [(0, 1, 3), (1, 0, 2)] {
        let (mut client, seed) = (nodes[source].client(), fastrand::u64(..));
        println!("seed {seed}");
        let mut generator = Generator::new(&mut client, seed).with_hash_tag("{b}");
        generator.add_keys(&mut client);
        add_large_values(&mut client);
        let id = import_until_copied(&nodes[source], &nodes[target], &nodes[replica]);
        for _ in 0..1500 {
            let command = generator.command();
            if !command[0].starts_with("flush") {
                generator.run(&mut client, &command);
            }
        }
        client.check(
            "EVAL 'redis.set_repl(redis.REPL_NONE) redis.call(\"INCR\", KEYS[1])' 1 {b}unsent",
        );
        let expected = client.fingerprint();
        nodes[replica].signal(Signal::SIGCONT);
        assert_eq!(ending(&nodes[target], &id), "completed");
        assert_eq!(nodes[target].client().fingerprint(), expected);
        nodes[replica].wait_for("DEBUG DIGEST", &expected[0]);
        nodes[target].check("DEBUG LOADAOF -> OK");
        assert_eq!(nodes[target].client().fingerprint(), expected);
        wait_until(|| keys_in_slot(&nodes[source]) == 0);
    }
    nodes[0].restart();
    nodes[0].wait_for("HPEXPIRETIME {b}large-HSET FIELDS 1 7", "[4000000000000]");
}

#[test]
fn compaction_rules_and_functions_come_along() {
    let nodes = cluster(4, 2, PATIENT);
    nodes[0].check(
        r##"
        TS.CREATE {b}raw
        TS.CREATE {b}sums
        TS.CREATERULE {b}raw {b}sums AGGREGATION sum 10 -> OK
        TS.MADD {b}raw 1 1 {b}raw 2 2
        FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return 7 end)"
        "##,
    );
    migrate(&nodes[0], &nodes[1]);
    nodes[1].check("FCALL f 1 b -> 7\nTS.ADD {b}raw 11 5\nWAIT 1 0 -> 1");
    for node in [&nodes[1], &nodes[3]] {
        node.wait_for("CLUSTER COUNTKEYSINSLOT 3300", "2");
        wait_until(|| {
            node.client().pipeline(["READONLY", "TS.GET {b}sums"])[1].to_string() == "[0, 3]"
        });
    }
}

/// Increments counters of one crowded slot, and follows MOVED. Returns the count of each.
fn count_up(nodes: &[Node], is_over: &AtomicBool) -> Vec<i64> {
    let (mut counts, mut at) = (vec![0; 3000], 0);
    let mut clients: Vec<_> = nodes.iter().map(Node::client).collect();
    while !is_over.load(Relaxed) {
        let key = fastrand::usize(..counts.len());
        let reply = clients[at].call(&format!("INCR {{b}}count-{key}"));
        if reply.is_error() {
            assert_eq!(reply.to_string(), format!("-MOVED 3300 {}", nodes[1 - at].address));
            at = 1 - at;
        } else {
            counts[key] += 1;
            assert_eq!(reply.integer(), counts[key]);
        }
    }
    counts
}

#[test]
fn a_crowded_slot_moves_under_writes_and_snapshots_with_nothing_but_moved() {
    let nodes = cluster(2, 2, &format!("{PATIENT} --rdb-key-save-delay 20"));
    fill(&nodes[0], 5000);
    let is_over = AtomicBool::new(false);
    let counts = std::thread::scope(|scope| {
        let writer = scope.spawn(|| count_up(&nodes, &is_over));
        let mover = scope.spawn(|| {
            for round in 0..6 {
                // One that is still running does as well.
                nodes.iter().for_each(|node| _ = node.client().call("BGSAVE"));
                migrate(&nodes[round % 2], &nodes[1 - round % 2]);
            }
        });
        let moved = mover.join();
        is_over.store(true, Relaxed);
        moved.and(writer.join()).unwrap()
    });
    let reads = (0..counts.len()).map(|key| format!("INCRBY {{b}}count-{key} 0"));
    assert!(nodes[0].client().pipeline(reads).iter().map(Frame::integer).eq(counts));
    nodes[0].check("DBSIZE -> 8000");
    nodes[1].check("DBSIZE -> 0");
}

#[test]
fn the_target_shows_no_key_before_the_slot_is_its_own() {
    let nodes = cluster(4, 2, &format!("{PATIENT} {}", crate::search::UNHURRIED));
    let [source, target, _, replica] = &nodes[..] else { unreachable!() };
    source.check("FT.CREATE i SCHEMA t TEXT -> OK\nHSET b t word -> 1");
    target.check("HSET a t word -> 1");
    let mut blocked = source.blocked("BLPOP {b}queue 0");
    let id = import_until_copied(source, target, replica);
    assert_eq!(keys_in_slot(target), 1);
    let counted = "FT.SEARCH i word LIMIT 0 0 -> [2]";
    target.check(&format!(
        r#"
        DBSIZE -> 1
        KEYS * -> ["a"]
        SCAN 0 COUNT 1000 -> ["0", ["a"]]
        RANDOMKEY -> "a"
        ASKING
        HGET b t -> -MOVED 3300 {}
        {counted}
        "#,
        source.address
    ));
    replica.signal(Signal::SIGCONT);
    assert_eq!(ending(source, &id), "completed");
    blocked.expect(&format!("-MOVED 3300 {}", target.address));
    source.check(&format!("DBSIZE -> 0\n{counted}"));
    target.check("HGET b t -> \"word\"\nDBSIZE -> 2");
}

#[test]
fn each_key_expires_once_with_its_rule_wherever_its_slot_is() {
    let nodes = cluster(2, 2, PATIENT);
    let mut client = nodes[0].client();
    client.check("XNOTIFY CREATE {b}due MATCH {b}order:* EVENTS 1 expired -> OK");
    client.check("XNOTIFY CREATE {b}all MATCH *order:* EVENTS 1 expired -> OK");
    client.pipeline((0..1000).map(|at| format!("SET {{b}}order:{at} 1 PX {}", 1 + 2 * at)));
    let mut owner = 0;
    while keys_in_slot(&nodes[owner]) > 2 || owner == 0 {
        migrate(&nodes[owner], &nodes[1 - owner]);
        owner = 1 - owner;
    }
    wait_until(|| nodes.iter().all(|it| it.client().info("xnotify_outbox_entries") == "0"));
    nodes[1].check("XLEN {b}due -> 1000\nXLEN {b}all -> 1000");
    wait_until(|| nodes[0].client().call("XNOTIFY LIST").items().len() == 1);
}

#[test]
fn the_target_evicts_only_its_own_keys_to_make_room() {
    let nodes = cluster(2, 2, &format!("{PATIENT} --maxmemory-policy allkeys-lru"));
    let value = "v".repeat(1000);
    for (node, tag) in nodes.iter().zip(["b", "a"]) {
        node.client().pipeline((0..2000).map(|at| format!("SET {{{tag}}}{at} {value}")));
    }
    let used = nodes[1].client().info_number("used_memory");
    nodes[1].check(&format!("CONFIG SET maxmemory {} -> OK", used + 1_000_000));
    migrate(&nodes[0], &nodes[1]);
    assert!(keys_in_slot(&nodes[1]) > 1900);
    assert!(nodes[1].client().call("CLUSTER COUNTKEYSINSLOT 15495").integer() < 1500);

    wait_until(|| keys_in_slot(&nodes[0]) == 0);
    let used = nodes[0].client().info_number("used_memory");
    nodes[0].check(&format!("CONFIG SET maxmemory {} -> OK", used + 500_000));
    let id = import(&nodes[0], "3300 3300");
    assert_eq!(ending(&nodes[0], &id), "failed the target has reached its maxmemory");
    wait_until(|| keys_in_slot(&nodes[0]) == 0);
}
