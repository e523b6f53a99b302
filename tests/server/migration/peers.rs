//! Moves from and to a real Redis or Valkey. With `--nocapture`, they show how long writers waited.

use super::following::wait_until_applied;
use super::writers::{Router, Writers};
use super::*;
use crate::cluster::node::{Node, free_address};
use crate::cluster::{PATIENT, cluster};
use crate::replication::churn;
use crate::sentinel::deployment::{Deployment, Make};
use crate::support::{Generator, PeerServer, peer_program};

struct Peer {
    server: PeerServer,
    _dir: TempDir,
}

fn peer(program: &str, args: &str) -> Peer {
    let dir = TempDir::new().unwrap();
    let args = format!("--repl-diskless-sync-delay 0 --enable-debug-command yes {args}");
    Peer { server: PeerServer::start(program, dir.path(), &args), _dir: dir }
}

fn redis_cluster(shards: usize) -> Vec<Node> {
    let program = peer_program("redis-server");
    let start = |index| {
        let address = free_address();
        let args = format!("{PATIENT} --io-threads 1 --cluster-announce-ip {}", address.ip());
        let launcher = [program.get_program().to_str().unwrap()];
        let node = Node::start_with(&launcher, address, TempDir::new().unwrap(), &args);
        let (first, end) = (index * 16384 / shards, (index + 1) * 16384 / shards);
        node.check(&format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1));
        node
    };
    let nodes: Vec<_> = (0..shards).map(start).collect();
    for (index, node) in nodes.iter().enumerate() {
        nodes[..index].iter().for_each(|other| node.meet(other));
    }
    wait_until(|| nodes.iter().all(|node| node.fact("state") == "ok"));
    nodes
}

/// Enough keys that they are not all compared under the pause.
fn fill(node: &Node) {
    let mut client = node.client();
    client.pipeline((0..5000).map(|at| format!("HSET filler:{at} field {at}")));
}

/// Moves under writers, and makes sure that the target has all that they were told.
fn move_under_writers(source: SocketAddr, source_url: &str, target: SocketAddr, prefix: &str) {
    let writers = Writers::start(source, prefix);
    let output = Tool::with(&format!("--cut-over {source_url} {}", url(target))).ends_with(0);
    println!("{output}");
    assert_followed(&output);
    writers.refused().assert_all_on(target);
}

fn key_count(nodes: &[Node]) -> i64 {
    nodes.iter().map(|node| node.client().call("DBSIZE").integer()).sum()
}

#[test]
#[ignore = "needs Redis"]
fn a_redis_cluster_of_three_goes_to_two_shards_and_back() {
    let (redis, russet) = (redis_cluster(3), cluster(2, 2, PATIENT));
    for node in &redis {
        fill(node);
        node.check(&format!("FUNCTION LOAD {LIBRARY}"));
    }
    move_under_writers(redis[0].address, &url(redis[1].address), russet[0].address, "forth");
    assert_eq!(key_count(&russet), key_count(&redis));

    redis.iter().for_each(|node| node.check(&format!("{UNDO}\nFLUSHALL\nFUNCTION FLUSH")));
    move_under_writers(russet[0].address, &url(russet[1].address), redis[0].address, "back");
    assert_eq!(key_count(&redis), key_count(&russet));
    redis.iter().for_each(|node| node.check("FCALL seven 0 -> 7"));
}

#[test]
#[ignore = "needs Valkey"]
fn one_valkey_goes_to_a_cluster_and_back() {
    let (valkey, russet) = (peer("valkey-server", ""), cluster(3, 3, PATIENT));
    let (address, mut client) = (valkey.server.address, valkey.server.client());
    client.check(
        "DEBUG POPULATE 5000\nHSET timed a 1 b 2\nHPEXPIREAT timed 9999999999999 FIELDS 1 a",
    );
    client.check("HSET far a 1\nHPEXPIREAT far 99999999999999 FIELDS 1 a");
    let output = Tool::start("--check", address, russet[0].address).ends_with(1);
    assert_says(&output, &["past the year 4199, the target's last: 1 (far)"]);
    client.check("DEL far");
    move_under_writers(address, &url(address), russet[0].address, "forth");
    assert_eq!(key_count(&russet), client.call("DBSIZE").integer());

    client.check(&format!("{UNDO}\nFLUSHALL"));
    move_under_writers(russet[0].address, &url(russet[0].address), address, "back");
    assert_eq!(key_count(&russet), client.call("DBSIZE").integer());
    client.check("HPEXPIRETIME timed FIELDS 2 a b -> [9999999999999, -1]");
}

#[test]
#[ignore = "needs Redis"]
fn a_redis_under_its_sentinels_goes_to_russet_under_ours_and_back() {
    let redis = Deployment::new(Make::Redis, &[Make::Redis; 3]);
    let russet = Deployment::new(Make::Russet, &[Make::Russet]);
    let (old, new) = (redis.servers[0].address(), russet.servers[0].address());
    russet.servers[0].call("FLUSHALL");
    move_under_writers(old, &format!("{}/m", url(redis.sentinels[0].address())), new, "forth");
    redis.expect_primary(0);
    // A failover afterwards does not make the old side take writes again.
    assert!(redis.servers.iter().all(|server| server.call("SET a 1").is_error()));
    for server in &redis.servers {
        server.client().check("CONFIG GET min-replicas-to-write -> [..., \"1000000\"]");
        server.client().check(UNDO);
    }

    redis.servers[0].call("FLUSHALL");
    move_under_writers(new, &url(russet.sentinels[0].address()), old, "back");
    russet.expect_primary(0);
    redis.servers[0].client().check(r#"GET greeting -> "hello""#);
}

#[test]
#[ignore = "needs Redis"]
fn it_goes_on_when_sentinels_replace_a_dead_primary() {
    let (mut redis, target) = (Deployment::new(Make::Redis, &[Make::Redis]), server(""));
    let tool = Tool::following(redis.servers[0].address(), target.address());
    redis.servers[0].client().check("INCR counter\nWAIT 2 0 -> 2");
    redis.kill_server(0);
    redis.expect_primary(1);
    redis.sentinels[0].client().check("SENTINEL SET m down-after-milliseconds 60000");
    let writers = Writers::start(redis.servers[1].address(), "w");
    println!("{}", tool.cut_over());
    writers.refused().assert_all_on(target.address());
    target.client().check(r#"GET counter -> "1""#);
}

#[test]
#[ignore = "needs Redis"]
fn random_commands_of_redis_arrive_in_a_cluster() {
    // This also sends the snapshot with a length, and not with a mark.
    let (redis, russet) =
        (peer("redis-server", "--repl-diskless-sync no --databases 1"), cluster(2, 2, PATIENT));
    let (mut client, mut target) = (redis.server.client(), Router::new(russet[0].address));
    let mut generator = Generator::new(&mut server("").client(), 2).portable();
    let mut tool = Tool::start("", redis.server.address, russet[0].address);
    tool.wait_for("Following the source");
    for _ in 0..12 {
        churn(&mut client, &mut generator, 120);
        wait_until_applied(&mut client, russet[0].address);
        for key in client
            .call("KEYS *")
            .sorted()
            .iter()
            .filter(|key| key.chars().all(char::is_alphanumeric))
        {
            let digest = format!("EXISTS \"{key}\"\nDEBUG DIGEST-VALUE \"{key}\"");
            wait_until(|| target.call(&digest) == client.pipeline(digest.lines())[1]);
        }
    }
    tool.cut_over();
}

#[test]
#[ignore = "needs Redis"]
fn a_vector_that_redis_replaces_without_telling_arrives() {
    let (redis, target) = (peer("redis-server", ""), server(""));
    let mut client = redis.server.client();
    client.check("DEBUG POPULATE 10000");
    let mut tool = Tool::following(redis.server.address, target.address());
    client.check("VADD first VALUES 2 1 0 a NOQUANT\nRENAME first vectors");
    tool.signal(Signal::SIGUSR1);
    // It goes on until the pause, so the last replacement comes after every other comparison.
    let mut last = 1;
    while !client.call(&format!("VADD vectors VALUES 2 {} 0 a NOQUANT", last + 1)).is_error() {
        last += 1;
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    tool.wait_for("Cut over");
    tool.ends_with(0);
    target.client().check(&format!(r#"VEMB vectors a -> ["{last}", "0"]"#));
}

#[test]
#[ignore = "needs Redis"]
fn a_check_lists_all_of_ours_that_redis_or_valkey_lacks() {
    let source = server("");
    source.client().check(
        "JSON.SET document $ 1
        BF.ADD filter a
        SADD online ann
        SEXPIRE online 100000 MEMBERS 1 ann
        ARSET slots 5 x
        FT.CREATE shop SCHEMA name TEXT
        XNOTIFY CREATE timeouts MATCH * EVENTS 1 expired",
    );
    for program in ["redis-server", "valkey-server"] {
        let target = peer(program, "");
        let options = "--ignore-command BF.ADD";
        let output = Tool::start(options, source.address(), target.server.address).ends_with(1);
        println!("{output}");
        assert_says(
            &output,
            &[
                "- keys of the type ReJSON-RL, which the target lacks: 1 (document)",
                "- keys of the type MBbloom--, which the target lacks: 1 (filter)",
                "with deadlines of members, which the target lacks: 1 (online)",
                "- search indexes, which the target lacks: 1 (shop)",
                "- XNOTIFY rules, which the target lacks: 1 (timeouts)",
                "- Calls of JSON.SET, a command that the target lacks: 1.",
            ],
        );
        assert!(!output.contains("Calls of BF.ADD"));
        assert_eq!(
            output.contains("type array, which the target lacks"),
            program == "valkey-server"
        );
        target.server.client().check("DBSIZE -> 0");
    }
}
