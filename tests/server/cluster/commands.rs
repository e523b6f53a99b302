//! What CLUSTER shows, and what it refuses.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;
use crate::support::{Client, PeerServer, TestServer};

/// On a node that is alone, the replies are Redis's own.
const ALONE: &str = r#"
    CLUSTER KEYSLOT foo -> 12182
    CLUSTER KEYSLOT {b}.c -> 3300
    GET b -> -CLUSTERDOWN Hash slot not served
    CLUSTER SLOTS -> []
    CLUSTER ADDSLOTS 1 1 -> -ERR Slot 1 specified multiple times
    CLUSTER ADDSLOTS 16384 -> -ERR Invalid or out of range slot
    CLUSTER ADDSLOTSRANGE 5 4 -> -ERR start slot number 5 is greater than end slot number 4
    CLUSTER ADDSLOTSRANGE 1 2 3 -> -ERR wrong number of arguments for 'cluster|addslotsrange' command
    CLUSTER ADDSLOTS 3300 -> OK
    CLUSTER ADDSLOTS 3300 -> -ERR Slot 3300 is already busy
    GET b -> -CLUSTERDOWN The cluster is down
    CLUSTER SET-CONFIG-EPOCH -1 -> -ERR Invalid config epoch specified: -1
    CLUSTER SET-CONFIG-EPOCH 7 -> OK
    CLUSTER SET-CONFIG-EPOCH 8 -> -ERR Node config epoch is already non-zero
    CLUSTER BUMPEPOCH -> STILL 7
    CLUSTER SETSLOT 1 MIGRATING x -> -ERR I'm not the owner of hash slot 1
    CLUSTER SETSLOT 3300 IMPORTING x -> -ERR I'm already the owner of hash slot 3300
    CLUSTER SETSLOT 3300 MIGRATING x -> -ERR I don't know about node x
    CLUSTER SETSLOT 3300 NODE x -> -ERR Unknown node x
    CLUSTER SETSLOT 3300 GONE -> -ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP
    CLUSTER SETSLOT 3300 STABLE -> OK
    CLUSTER COUNTKEYSINSLOT 16384 -> -ERR Invalid slot
    CLUSTER GETKEYSINSLOT 1 -1 -> -ERR Invalid slot or number of keys
    CLUSTER MEET nowhere 1 -> -ERR Invalid node address specified: nowhere:1
    CLUSTER MEET 127.0.0.1 x -> -ERR Invalid base port specified: x
    CLUSTER FORGET x -> -ERR Unknown node x
    CLUSTER REPLICATE x -> -ERR Unknown node x
    CLUSTER FAILOVER -> -ERR You should send CLUSTER FAILOVER to a replica
    CLUSTER FAILOVER NOW -> -ERR syntax error
    CLUSTER SAVECONFIG -> OK
    CLUSTER FLUSHSLOTS -> OK
    CLUSTER SLOTS -> []
    SELECT 0 -> OK
    SELECT 1 -> -ERR SELECT is not allowed in cluster mode
    SWAPDB 0 1 -> -ERR SWAPDB is not allowed in cluster mode
    CONFIG GET databases -> ["databases", "1"]
"#;

#[test]
fn a_node_that_is_alone_answers_as_redis_does() {
    TestServer::with("--cluster-enabled yes").client().check(ALONE);
}

#[test]
#[ignore = "needs Redis"]
fn redis_gives_those_answers() {
    let dir = tempfile::tempdir().unwrap();
    let bus = node::free_address().port() + fastrand::u16(11_000..20_000);
    let args = format!("--cluster-enabled yes --cluster-port {bus}");
    PeerServer::start("redis-server", dir.path(), &args).client().check(ALONE);
}

#[test]
fn nodes_slots_and_shards_describe_the_cluster() {
    let nodes = cluster(2, 1, &format!("{PATIENT} --cluster-announce-hostname host.test"));
    let [(ip, port, id), (other_ip, other_port, other)] =
        [0, 1].map(|at| (nodes[at].address.ip(), nodes[at].address.port(), &nodes[at].id));
    let address = format!("{ip}:{port}@{},host.test", port + 10_000);
    let mut line = nodes[0].sees(&nodes[0]);
    line.remove(6);
    assert_eq!(line, [id, &address, "myself,master", "-", "0", "0", "connected", "0-16383"]);
    assert_eq!(nodes[0].sees(&nodes[1])[2..4], ["slave", id]);
    let shard = nodes[1].client().call("CLUSTER MYSHARDID");
    wait_until(|| nodes[0].client().call("CLUSTER SLOTS").to_string().contains(other));
    let names = r#"["hostname", "host.test"]"#;
    nodes[0].check(&format!(
        r#"
        CLUSTER SLOTS -> [[0, 16383, ["{ip}", {port}, "{id}", {names}], ["{other_ip}", {other_port}, "{other}", {names}]]]
        CLUSTER SHARDS -> [["slots", [0, 16383], "nodes", [["id", "{id}", "port", {port}, "ip", "{ip}", "endpoint", "{ip}", "hostname", "host.test", "role", "master", "replication-offset", ..., "health", "online"], ["id", "{other}", ...
        CLUSTER MYSHARDID -> {shard}
        CLUSTER REPLICAS {id} -> ["{other} ...
        CLUSTER REPLICAS {other} -> -ERR The specified node is not a master
        CLUSTER FORGET {id} -> -ERR I tried hard but I can't forget myself...
        REPLICAOF NO ONE -> -ERR REPLICAOF is not allowed in cluster mode
        HELLO 2 -> [..."mode", "cluster"...
        "#
    ));
    nodes[1].check(&format!("CLUSTER FORGET {id} -> -ERR Can't forget my master!"));
    nodes[1].check("CONFIG SET cluster-preferred-endpoint-type hostname");
    nodes[1].check(&format!("GET b -> -MOVED 3300 host.test:{port}"));
    assert_eq!(nodes[0].client().info("cluster_enabled"), "1");
}

#[test]
fn a_node_is_forgotten_reset_and_met_again() {
    let nodes = cluster(3, 2, PATIENT);
    nodes[0]
        .check("SET b 1\nWAIT 1 0 -> 1\nCLUSTER RESET -> -ERR CLUSTER RESET can't be called...");
    nodes[0]
        .check(&format!("CLUSTER FORGET {} -> -ERR This node still serves slots...", nodes[1].id));
    for node in &nodes[..2] {
        node.check(&format!("CLUSTER FORGET {} -> OK", nodes[2].id));
    }
    nodes[2]
        .check(&format!("CLUSTER RESET -> OK\nDBSIZE -> 0\nCLUSTER MYID -> \"{}\"", nodes[2].id));
    settle(&nodes[..2]);
    assert_eq!(nodes[2].fact("known_nodes"), "1");
    nodes[0].meet(&nodes[2]);
    settle(&nodes);
    assert!(nodes[2].is_primary());
    nodes[2].check("CLUSTER RESET HARD -> OK");
    assert_ne!(nodes[2].client().call("CLUSTER MYID").text(), nodes[2].id);
}

#[test]
fn a_forgotten_node_can_be_reset_after_a_restart() {
    let mut nodes = cluster(2, 1, PATIENT);
    nodes[0].check(&format!("CLUSTER FORGET {} -> OK", nodes[1].id));
    nodes[1].stop();
    nodes[1].restart();
    nodes[1].check("CLUSTER RESET -> OK");
    nodes[1].meet(&nodes[0]);
    settle(&nodes);
}

#[test]
fn the_example_starts_six_nodes() {
    let address = node::free_address();
    let mut script =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/cluster/start.sh"));
    script.env("RUSSET", env!("CARGO_BIN_EXE_russet")).env("HOST", address.ip().to_string());
    script.env("PORT", "7100").args(PATIENT.split(' ')).stdout(Stdio::piped());
    let mut script = script.spawn().unwrap();
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
    let said = [lines.next(), lines.next()].map(|line| line.unwrap().unwrap());
    let nodes = Client::connect((address.ip(), 7105).into()).call("CLUSTER NODES").text();
    kill(Pid::from_raw(script.id() as i32), Signal::SIGTERM).unwrap();
    assert!(script.wait().unwrap().success() && said[0].starts_with("The cluster is up"));
    assert_eq!([nodes.matches("master").count(), nodes.matches("slave").count()], [3, 3]);
}
