//! Links whose other end is a real Redis or Valkey.

use std::thread;

use super::*;
use crate::support::{Frame, PeerServer, peer_program};

const PEER: &str = "--repl-diskless-sync-delay 0 --enable-debug-command yes --appendonly no";

fn peer(program: &str, dir: &tempfile::TempDir, args: &str) -> PeerServer {
    PeerServer::start(program, dir.path(), &format!("{PEER} {args}"))
}

/// Writes from before a full sync until after a partial one, and then compares the data.
fn replicate(primary: SocketAddr, replica: SocketAddr, seed: u64) {
    let (mut first, mut second) = (Client::connect(primary), Client::connect(replica));
    let mut generator = Generator::new(&mut server("").client(), seed).portable();
    if [&mut first, &mut second].into_iter().any(|it| it.call("ARLEN none").is_error()) {
        generator = generator.for_valkey();
    }
    first.check("SELECT 1");
    churn(&mut first, &mut generator, 149);
    first.check("HSET timed a 1 b 2\nHEXPIRE timed 10000 FIELDS 1 a\nSELECT 0");
    thread::scope(|scope| {
        scope.spawn(|| (0..10).for_each(|_| churn(&mut first, &mut generator, 150)));
        follow(&mut second, primary);
    });
    second.check("CLIENT KILL TYPE master -> 1");
    for _ in 0..25 {
        churn(&mut first, &mut generator, 120);
        first.check("WAIT 1 0 -> 1");
        assert_eq!(contents(&mut second), contents(&mut first), "seed {seed}");
    }
    first.check("SELECT 1");
    second.check("SELECT 1");
    assert_eq!(contents(&mut second), contents(&mut first));
    assert_eq!(syncs(&mut first), ["1", "1"]);
}

/// Each key's value and deadlines.
fn contents(client: &mut Client) -> Vec<String> {
    let keys = client.call("KEYS *").sorted();
    let describe = |key: &String| {
        let value = match client.call_words(&["TYPE", key]).text().as_str() {
            // Valkey's digest of a hash with deadlines is its own.
            "hash" => client.call_words(&["HGETALL", key]).sorted().join(" "),
            _ => client.call_words(&["DEBUG", "DIGEST-VALUE", key]).to_string(),
        };
        // Valkey's may be past the year 10889, where ours end.
        let fields = match client.call_words(&["HPEXPIRETIME", key, "FIELDS", "3", "a", "b", "c"]) {
            Frame::Many(_, times) => times.iter().map(|it| it.integer().min(1 << 47)).collect(),
            _ => Vec::new(),
        };
        format!("{key} {value} {} {fields:?}", client.call_words(&["PEXPIRETIME", key]))
    };
    keys.iter().map(describe).collect()
}

#[test]
#[ignore = "needs Redis"]
fn russet_follows_redis() {
    for (seed, args) in [(1, ""), (2, "--repl-diskless-sync no")] {
        let dir = tempfile::tempdir().unwrap();
        replicate(peer("redis-server", &dir, args).address, server("").address(), seed);
    }
}

#[test]
#[ignore = "needs Valkey"]
fn russet_follows_valkey() {
    let dir = tempfile::tempdir().unwrap();
    replicate(peer("valkey-server", &dir, "").address, server("").address(), 3);
}

#[test]
#[ignore = "needs Redis"]
fn redis_follows_russet() {
    for (seed, args) in [(4, ""), (5, "--repl-diskless-load swapdb")] {
        let dir = tempfile::tempdir().unwrap();
        replicate(server("").address(), peer("redis-server", &dir, args).address, seed);
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn redis_and_valkey_each_get_fields_deadlines_in_their_own_format() {
    let primary = server("--repl-diskless-sync-delay 1");
    let mut first = primary.client();
    let many: String = (0..300).map(|field| format!(" f{field} v")).collect();
    first.check(&format!("HSET small a 1 b 2\nHSET large a 1 {many}"));
    first.check("HEXPIRE small 10000 FIELDS 1 a\nHEXPIRE large 10000 FIELDS 1 a");
    let args = format!("--replicaof 127.0.0.1 {}", primary.address().port());
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let replicas = [peer("valkey-server", &dirs[0], &args), peer("redis-server", &dirs[1], &args)];
    replicas.iter().for_each(|replica| wait_for_link(&mut replica.client()));
    let Frame::Bulk(payload) = first.call("DUMP small") else { panic!("no payload") };
    assert!(!first.call_words(&[&b"RESTORE"[..], b"restored", b"0", &payload]).is_error());
    first
        .check("HSETEX set EX 10000 FIELDS 1 b 1\nHGETEX small EX 20000 FIELDS 1 b\nWAIT 2 0 -> 2");
    for replica in &replicas {
        assert_eq!(contents(&mut replica.client()), contents(&mut first));
    }
}

/// The steps of docs/migrating.md.
#[test]
#[ignore = "needs Redis"]
fn failover_moves_from_redis_to_russet_and_back() {
    let dir = tempfile::tempdir().unwrap();
    let (redis, russet) = (peer("redis-server", &dir, ""), server(""));
    let (mut old, mut new) = (redis.client(), russet.client());
    old.check("SET n 1");
    follow(&mut new, redis.address);
    for (count, port) in [(2, russet.address().port()), (3, redis.address.port())] {
        wait_for(&mut old, "state=online");
        old.check(&format!("FAILOVER TO 127.0.0.1 {port} TIMEOUT 60000"));
        wait_for_link(&mut old);
        new.check(&format!("INCR n -> {count}\nWAIT 1 0 -> 1"));
        old.check(&format!("GET n -> \"{count}\""));
        std::mem::swap(&mut old, &mut new);
    }
    assert_eq!([syncs(&mut old), syncs(&mut new)], [["1", "1"], ["0", "1"]]);
}

#[test]
#[ignore = "needs Redis"]
fn redis_cli_downloads_a_snapshot() {
    for (option, args, keys) in
        [("--rdb", "", 1), ("--rdb", "--repl-diskless-sync no", 1), ("--functions-rdb", "", 0)]
    {
        let (russet, dir) = (server(args), tempfile::tempdir().unwrap());
        russet.client().check(
            r##"
            HSETEX h EX 1000 FIELDS 1 a 1
            FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return 1 end)"
            "##,
        );
        let mut cli = peer_program("redis-cli");
        cli.args(["-p", &russet.address().port().to_string(), option, "dump.rdb"]);
        assert!(cli.current_dir(&dir).output().unwrap().status.success());
        let redis = peer("redis-server", &dir, "");
        wait_for(&mut redis.client(), "\nloading:0");
        redis.client().check(&format!("DBSIZE -> {keys}\nFCALL f 0 -> 1"));
    }
}
