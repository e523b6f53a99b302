use std::collections::BTreeSet;

use crate::support::{Client, TestServer, check, check_events};

fn fill(client: &mut Client, key: &str, count: usize) -> BTreeSet<String> {
    let members: Vec<_> = (0..count).map(|number| format!("m{number}")).collect();
    client.check(&format!("SADD {key} {} -> {count}", members.join(" ")));
    members.into_iter().collect()
}

#[test]
fn members_are_added_found_moved_and_removed() {
    check(
        r#"
        SADD s 3 1 3 -> 2
        SMEMBERS s -> ["1", "3"]
        OBJECT ENCODING s -> "intset"
        SADD s b a -> 2
        SMEMBERS s -> ["1", "3", "b", "a"]
        SISMEMBER s 01 -> 0
        SMISMEMBER s a z 1 -> [1, 0, 1]
        SREM s 1 3 z -> 2
        SET text 1
        SMOVE s text a -> -WRONGTYPE...
        SMOVE none text a -> 0
        SMOVE s s a -> 1
        SMOVE s t z -> 0
        SMOVE s t a -> 1
        SCARD s -> 1
        SSCAN t 0 -> ["0", ["a"]]
        SSCAN t 0 NOVALUES -> -ERR NOVALUES option can only be used in HSCAN
        HELLO 3
        SMEMBERS t -> ~["a"]
        SRANDMEMBER t -2 -> ["a", "a"]
        SPOP t 0 -> ~[]
        SPOP t -1 -> -ERR value is out of range, must be positive
        SPOP t 9223372036854775807 -> ~["a"]
        SPOP t 1 -> ~[]
        SPOP s -> "b"
        SPOP s -> nil
        "#,
    );
}

#[test]
fn sets_combine() {
    check(
        r#"
        SADD a 1 2 3 4
        SADD b 3 4 5
        SET text 1
        SINTER a b a -> ["3", "4"]
        SINTER a none -> []
        SINTER none text -> -WRONGTYPE...
        SUNION b none a -> ["1", "2", "3", "4", "5"]
        SDIFF a none b -> ["1", "2"]
        SDIFF none a -> []
        SINTERCARD 2 a b LIMIT 0 -> 2
        SINTERCARD 2 a b LIMIT 1 -> 1
        SINTERCARD 3 a b -> -ERR Number of keys can't be greater than number of args
        SINTERCARD 0 a -> -ERR numkeys should be greater than 0
        SINTERCARD 1 a LIMIT -1 -> -ERR LIMIT can't be negative
        SUNIONSTORE text a b -> 5
        SINTERSTORE a a b -> 2
        SDIFFSTORE text a b -> 0
        EXISTS text -> 0
        "#,
    );
}

#[test]
fn a_large_set_less_many_small_ones_keeps_the_rest() {
    let server = TestServer::start();
    let mut client = server.client();
    let (all, few) = (fill(&mut client, "all", 300), fill(&mut client, "few", 3));
    let rest = client.call(&format!("SDIFF all{}", " few".repeat(10))).sorted();
    assert!(rest.iter().eq(all.difference(&few)));
}

#[test]
fn random_picks_are_distinct_and_reach_every_member() {
    let server = TestServer::start();
    let mut client = server.client();
    for (size, count) in [(20, 5), (200, 40), (200, 150)] {
        client.call("DEL s");
        let mut unseen = fill(&mut client, "s", size);
        for reply in client.pipeline(vec![format!("SRANDMEMBER s {count}"); 200]) {
            let picked = BTreeSet::from_iter(reply.sorted());
            assert_eq!(picked.len(), count);
            unseen.retain(|member| !picked.contains(member));
        }
        assert!(unseen.is_empty(), "never picked: {unseen:?}");
        assert_eq!(client.call("SRANDMEMBER s -500").items().len(), 500);
        let popped = client.call(&format!("SPOP s {count}")).sorted().join(" ");
        client.check(&format!("SCARD s -> {}\n SADD s {popped} -> {count}", size - count));
    }
}

#[test]
fn a_huge_negative_count_is_refused_or_stopped() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(
        r#"
        SADD s a
        SRANDMEMBER s -9223372036854775807 -> -ERR the reply would be larger than 2 GB
        SRANDMEMBER s -9223372036854775808 -> -ERR value is out of range...
        CONFIG SET client-output-buffer-limit "normal 100000 0 0"
        "#,
    );
    client.send("SRANDMEMBER s -9223372036854775807");
    client.expect_closed();
}

#[test]
fn a_scan_finds_every_member_that_stays_while_the_set_grows() {
    let server = TestServer::start();
    let mut client = server.client();
    let (mut unseen, mut cursor) = (fill(&mut client, "s", 1000), "0".to_owned());
    for step in 0.. {
        let mut reply = client.call(&format!("SSCAN s {cursor} COUNT 20")).items();
        reply.remove(1).sorted().iter().for_each(|member| _ = unseen.remove(member));
        cursor = reply[0].text();
        if cursor == "0" {
            assert!(step > 10 && unseen.is_empty(), "after {step} steps: {unseen:?}");
            break;
        }
        client.pipeline((0..10).map(|number| format!("SADD s {step}-{number}")));
    }
}

#[test]
fn each_change_sends_its_events() {
    check_events(
        "
        SADD s a b c d -> new s, sadd s
        SADD s a ->
        SREM s d -> srem s
        SMOVE s t a -> srem s, new t, sadd t
        SUNIONSTORE u s t -> new u, sunionstore u
        SDIFFSTORE u s t -> overwritten u, sdiffstore u
        SINTERSTORE u s t -> del u
        SMOVE t s a -> srem t, del t, sadd s
        SPOP s 0 ->
        SPOP s -> spop s
        SPOP s 2 -> spop s, del s
        ",
    );
}
