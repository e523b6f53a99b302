//! Eviction where hash tags put most keys into one slot.

use super::*;
use crate::support::TestServer;

#[test]
fn cold_keys_that_share_a_hash_tag_go_before_hot_ones_in_other_slots() {
    for (policy, ttl) in [("allkeys-lru", ""), ("allkeys-lfu", ""), ("volatile-lru", "EX 9999")] {
        let args = format!("--cluster-enabled yes --maxmemory-policy {policy} {PATIENT}");
        let server = TestServer::with(&args);
        let (mut client, value) = (server.client(), "x".repeat(200));
        client.check("CLUSTER ADDSLOTSRANGE 0 16383 -> OK");
        wait_until(|| !client.call("GET b").is_error());
        if !ttl.is_empty() {
            client.check("DEBUG POPULATE 100000 {lasting}");
        }
        for batch in 0..30 {
            client.pipeline((0..1000).map(|at| format!("SET {{big}}{batch}:{at} {value} {ttl}")));
        }
        if policy.ends_with("lru") {
            wait_until(|| client.call("OBJECT IDLETIME {big}29:999").integer() >= 2);
        }
        let hot = |command: &'static str| (0..1000).map(move |at| format!("{command} hot:{at}"));
        client.pipeline(hot("SET").map(|start| format!("{start} {value} {ttl}")));
        let used = client.info("used_memory");
        client.pipeline(hot("GET"));
        client.check(&format!("CONFIG SET maxmemory {used} -> OK"));
        for turn in 0..6 {
            client.pipeline(hot("GET"));
            client.pipeline((0..500).map(|at| format!("SET {{big}}new{turn}:{at} {value} {ttl}")));
        }
        let kept: i64 = client.pipeline(hot("EXISTS")).iter().map(|it| it.integer()).sum();
        let evicted: usize = client.info("evicted_keys").parse().unwrap();
        assert!(evicted > 2000 && kept > 950, "{policy}: {kept} hot keys kept, {evicted} evicted");
    }
}
