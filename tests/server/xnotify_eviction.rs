//! Eviction spares what XNOTIFY needs.

use crate::support::{Client, TestServer};
use crate::xnotify::{ORDERS, entries, wait_for_entries};

fn limit(client: &mut Client, room: usize, policy: &str) {
    let limit = client.info_number("used_memory") + room;
    client.check(&format!("CONFIG SET maxmemory {limit} maxmemory-policy {policy}"));
}

/// Stores 4 MB, a few keys at a time, and says how many writes were refused.
fn fill(client: &mut Client, prefix: &str) -> usize {
    let value = "x".repeat(1000);
    let batch = |first: usize| {
        let commands =
            (first..first + 20).map(|key| format!("SET {prefix}{key} {value} EX 100000"));
        client.pipeline(commands).iter().filter(|reply| reply.is_error()).count()
    };
    (0..4000).step_by(20).map(batch).sum()
}

#[test]
fn no_policy_evicts_a_rules_stream_or_a_key_that_it_waits_for() {
    for policy in
        ["volatile-lru", "volatile-ttl", "volatile-random", "allkeys-lfu", "allkeys-random"]
    {
        let server = TestServer::start();
        let mut client = server.client();
        client.check(&format!("{ORDERS}\nSET order:first 1 PXAT 1\nEXPIRE timeouts 1000"));
        client.check("XNOTIFY CREATE fields MATCH cart:* EVENTS 1 hexpired");
        client.check("HSETEX cart:1 EX 1000 FIELDS 1 a 1\nEXPIRE cart:1 2000");
        client.pipeline((0..500).map(|order| format!("SET order:{order} unpaid EX 1000")));
        limit(&mut client, 1 << 20, policy);
        assert_eq!(fill(&mut client, "cache:"), 0, "{policy}");
        assert!(client.info_number("evicted_keys") > 2000, "{policy}");
        client.check("EXISTS cart:1 -> 1\nXLEN timeouts -> 1");
        client.pipeline((0..500).map(|order| format!("PEXPIRE order:{order} 1")));
        wait_for_entries(&mut client, "timeouts", 501);
    }
}

#[test]
fn with_nothing_else_to_evict_writes_are_refused_until_a_key_may_go() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(ORDERS);
    limit(&mut client, 1 << 20, "allkeys-lru");
    assert!(fill(&mut client, "order:") > 2000);
    limit(&mut client, 0, "allkeys-lru");
    let lower = client.info_number("maxmemory") - (200 << 10);
    client.check(&format!("CONFIG SET maxmemory {lower}\nSET a 1 -> -OOM..."));
    assert_eq!(client.info_number("evicted_keys"), 0);
    (0..400).for_each(|order| _ = client.call(&format!("PERSIST order:{order}")));
    client.check("SET a 1 -> OK\nEXISTS order:400 -> 1");
}

#[test]
fn a_rule_that_records_evictions_lets_its_keys_go() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("XNOTIFY CREATE timeouts MATCH order:* EVENTS 2 expired evicted");
    limit(&mut client, 2 << 20, "volatile-lru");
    assert_eq!(fill(&mut client, "order:"), 0);
    client.check("CONFIG SET maxmemory 0");
    let evicted = client.info_number("evicted_keys");
    assert!(evicted > 1000);
    assert_eq!(entries(&mut client, "timeouts").len(), evicted);
}
