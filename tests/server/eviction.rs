//! `maxmemory` and `maxmemory-clients`.

use crate::support::{Client, TestServer, wait_until};

fn used(client: &mut Client) -> usize {
    client.info("used_memory").parse().unwrap()
}

/// Leaves room for about this many more bytes.
fn limit(client: &mut Client, room: usize, policy: &str) -> usize {
    let limit = used(client) + room;
    client.check(&format!("CONFIG SET maxmemory {limit} maxmemory-policy {policy}"));
    limit
}

fn fill(client: &mut Client, prefix: &str, count: usize, options: &str) {
    let value = "v".repeat(1000);
    let replies = client.pipeline((0..count).map(|n| format!("SET {prefix}{n} {value} {options}")));
    assert!(replies.iter().all(|reply| reply.text() == "OK"), "{prefix}");
}

fn count(client: &mut Client, prefix: &str) -> usize {
    client.call(&format!("KEYS {prefix}*")).items().len()
}

#[test]
fn every_policy_keeps_to_the_limit_and_to_its_keys() {
    let server = TestServer::start();
    let mut client = server.client();
    for scope in ["allkeys", "volatile"] {
        let kinds = ["lru", "lfu", "lrm", "random", "ttl"];
        for kind in kinds.into_iter().filter(|&kind| (scope, kind) != ("allkeys", "ttl")) {
            client.check("CONFIG SET maxmemory 0\nFLUSHALL\nCONFIG RESETSTAT");
            fill(&mut client, "lasting", 50, "");
            let limit = limit(&mut client, 300_000, &format!("{scope}-{kind}"));
            fill(&mut client, "passing", 1500, "EX 1000");
            assert!(used(&mut client) < limit + 40_000, "{scope}-{kind}");
            let (lasting, passing) = (count(&mut client, "lasting"), count(&mut client, "passing"));
            assert!(passing > 100 && (scope == "allkeys" || lasting == 50), "{scope}-{kind}");
            client.check("CONFIG SET maxmemory 0");
            let left = client.call("DBSIZE").integer();
            assert_eq!(client.info("evicted_keys"), (1550 - left).to_string());
        }
    }
}

#[test]
fn each_policy_spares_the_keys_that_it_values() {
    let value = "v".repeat(1000);
    for (policy, dear, cheap) in [
        ("allkeys-lru", "IDLETIME 0", "IDLETIME 5000"),
        ("allkeys-lrm", "IDLETIME 0", "IDLETIME 5000"),
        ("allkeys-lfu", "FREQ 200", "FREQ 1"),
        ("volatile-ttl", "", ""),
    ] {
        let server = TestServer::with(&format!("--maxmemory-policy {policy}"));
        let mut client = server.client();
        client.check(&format!("SET model {value}"));
        let crate::support::Frame::Bulk(dump) = client.call("DUMP model") else { panic!() };
        for (prefix, ttl, usage) in [("dear", "9000000", dear), ("cheap", "1000000", cheap)] {
            for name in (0..300).map(|n| format!("{prefix}{n}")) {
                let mut words = vec![b"RESTORE", name.as_bytes(), ttl.as_bytes(), &dump];
                words.extend(usage.split_whitespace().map(str::as_bytes));
                assert_eq!(client.call_words(&words).text(), "OK");
            }
        }
        if policy == "allkeys-lrm" {
            client.pipeline((0..300).map(|n| format!("STRLEN cheap{n}")));
        }
        let lower = used(&mut client) - 150_000;
        client.check(&format!("CONFIG SET maxmemory {lower} maxmemory-eviction-tenacity 100"));
        wait_until(|| count(&mut client, "cheap") < 210);
        assert!(count(&mut client, "dear") > 280, "{policy}");
    }
}

#[test]
fn replacing_a_value_counts_as_a_change() {
    let server = TestServer::with("--maxmemory-policy allkeys-lrm");
    let mut client = server.client();
    client.check("SADD model member");
    let crate::support::Frame::Bulk(dump) = client.call("DUMP model") else { panic!() };
    for command in ["SET key text", "SUNIONSTORE key model", "COPY model key REPLACE"] {
        let words: [&[u8]; 7] = [b"RESTORE", b"key", b"0", &dump, b"REPLACE", b"IDLETIME", b"5000"];
        assert_eq!(client.call_words(&words).text(), "OK");
        client.check(command);
        assert!(client.call("OBJECT IDLETIME key").integer() < 100, "{command}");
    }
}

/// Among this many keys, victims are chosen several at a time, ahead of need.
#[test]
fn a_chosen_victim_is_spared_if_it_is_used_before_its_turn() {
    const KEYS: usize = 80_000;
    let server = TestServer::with(
        "--io-threads 1 --maxmemory-policy allkeys-lfu --lfu-log-factor 0 --lfu-decay-time 0",
    );
    let mut client = server.client();
    let evict = |client: &mut Client, bytes: usize| {
        let lower = used(client) - bytes;
        client.check(&format!("CONFIG RESETSTAT\nCONFIG SET maxmemory {lower}"));
        wait_until(|| client.info("evicted_keys") != "0" && used(client) <= lower + 10_000);
        client.check("CONFIG SET maxmemory 0");
    };
    client.pipeline((0..KEYS).map(|n| format!("SET dear{n} v")));
    evict(&mut client, 20_000);
    client.pipeline((0..KEYS).flat_map(|n| [format!("GET dear{n}"), format!("SET cheap{n} v")]));
    let dear = count(&mut client, "dear");
    evict(&mut client, 20_000);
    assert_eq!(count(&mut client, "dear"), dear);
    assert!((KEYS - 5000..KEYS).contains(&count(&mut client, "cheap")));
}

#[test]
fn without_eviction_only_what_needs_room_is_refused() {
    for policy in ["noeviction", "volatile-lru"] {
        TestServer::with(&format!("--maxmemory-policy {policy}")).client().check(
            "SET a 1
            SET b 1
            CONFIG SET maxmemory 1
            SET c 1 -> -OOM command not allowed when used memory > 'maxmemory'.
            GET a -> \"1\"
            DEL b -> 1
            MULTI
            INCR a -> -OOM ...
            EXEC -> -EXECABORT ...
            MULTI
            GET a -> QUEUED
            EXEC -> [\"1\"]
            CONFIG SET maxmemory 0
            SET c 1 -> OK",
        );
    }
}

#[test]
fn a_writer_waits_for_flushed_data_to_be_freed_and_loses_nothing() {
    let server = TestServer::start();
    let mut client = server.client();
    limit(&mut client, 12_000_000, "noeviction");
    let value = "v".repeat(100);
    client.pipeline((0..60_000).map(|n| format!("SET {n} {value}")));
    let replies = client.pipeline(["FLUSHALL", "SETRANGE big 9000000 x", "SET a 1", "INFO memory"]);
    assert_eq!(replies[2].text(), "OK");
    assert!(replies[3].text().contains("lazyfree_pending_objects:0"));
    client.check("DBSIZE -> 2");
}

#[test]
fn an_eviction_is_announced_logged_and_breaks_a_watch() {
    let args = "--appendonly yes --notify-keyspace-events Ee";
    let server = TestServer::with(args);
    let (mut client, mut watcher, mut listener) =
        (server.client(), server.client(), server.client());
    listener.call("SUBSCRIBE __keyevent@3__:evicted");
    client.check("SET lasting 1\nSELECT 3\nSET passing 1 EX 1000");
    watcher.check("SELECT 3\nWATCH passing");
    client.check("CONFIG SET maxmemory 1 maxmemory-policy volatile-random");
    listener.expect(r#"["message", "__keyevent@3__:evicted", "passing"]"#);
    watcher.check("MULTI\nPING\nEXEC -> nil[]");
    server.restart(args).client().check("DBSIZE -> 1\nSELECT 3\nDBSIZE -> 0");
}

#[test]
fn the_running_total_follows_every_kind_of_change() {
    let server = TestServer::start();
    let mut client = server.client();
    let mut generator = crate::support::Generator::new(&mut client, 7);
    generator.populate(&mut client);
    for _ in 0..3000 {
        let command = generator.command();
        generator.run(&mut client, &command);
    }
    // The limit goes by the running total, and INFO by a count of its own.
    client.check("DEBUG SET-ACTIVE-EXPIRE 0");
    let counted = used(&mut client);
    client.check(&format!(
        "CONFIG SET maxmemory {}
        SET probe 1 -> OK
        CONFIG SET maxmemory {}
        SET probe 1 -> -OOM ...",
        counted + 2000,
        counted - 2000
    ));
}

#[test]
fn the_largest_clients_go_first_unless_they_are_exempt() {
    let server = TestServer::with("--maxmemory-clients 1mb");
    let (mut exempt, mut large, mut small) = (server.client(), server.client(), server.client());
    exempt.check("CLIENT NO-EVICT ON");
    for (client, bytes) in [(&mut exempt, 2_000_000), (&mut small, 300_000), (&mut large, 900_000)]
    {
        client.send_bytes(format!("*2\r\n$4\r\nECHO\r\n${}\r\n{}", bytes + 1, "x".repeat(bytes)));
    }
    large.expect_closed();
    for client in [&mut exempt, &mut small] {
        client.send_bytes("x\r\n");
        assert!(!client.read().is_error());
    }
    assert_eq!(small.info("evicted_clients"), "1");
}

#[test]
fn key_sizes_follow_the_data() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(
        "SET a 999
        INCR a
        SET b \"\"
        SETRANGE c 1023 x
        RPUSH l 1 2 3 4 5
        LPOP l 2
        HSET h a 1
        SADD s 1
        SET s x
        SWAPDB 0 2",
    );
    assert_eq!(
        client.call("INFO keysizes").text().lines().collect::<Vec<_>>(),
        [
            "# Keysizes",
            "db2_distrib_strings_sizes:0=1,1=1,4=1,1K=1",
            "db2_distrib_lists_items:2=1",
            "db2_distrib_hashes_items:1=1"
        ]
    );
    client.check("MEMORY STATS -> [...\"keys.count\", 6, ...]\nMEMORY PURGE -> OK\nMEMORY DOCTOR");
}

#[test]
fn a_script_is_refused_for_memory_only_before_it_has_written() {
    TestServer::start().client().check(
        r##"
        SET a 1
        FUNCTION LOAD "#!lua name=l\nlocal function put() return redis.call('SET', 'f', 1) end\nredis.register_function('plain', put)\nredis.register_function{function_name = 'allowed', callback = put, flags = {'allow-oom'}}"
        CONFIG SET maxmemory 1
        EVAL "return redis.call('GET', 'a')" 0 -> "1"
        EVAL "return redis.call('SET', 'b', 1)" 0 -> -OOM command not allowed...
        EVAL "redis.call('DEL', 'a') return redis.call('SET', 'a', 2)" 0 -> OK
        EVAL "#!lua\nreturn 1" 0 -> -OOM command not allowed when used memory > 'maxmemory'.
        EVAL "#!lua flags=no-writes\nreturn redis.call('GET', 'a')" 0 -> "2"
        EVAL "#!lua flags=allow-oom\nreturn redis.call('SET', 'b', 1)" 0 -> OK
        FCALL plain 0 -> -OOM ...
        FCALL allowed 0 -> OK
        MULTI
        EVAL "return redis.call('SET', 'c', 1)" 0 -> QUEUED
        EXEC -> [-OOM ...]
        CONFIG SET maxmemory 0
        EVAL "return redis.call('SET', 'c', 1)" 0 -> OK
        "##,
    );
}
