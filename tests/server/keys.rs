use std::collections::BTreeSet;

use crate::support::{Client, TestServer, check, check_events};

#[test]
fn keys_are_renamed_copied_and_moved_with_their_deadlines() {
    check(
        r#"
        SET a 1 EXAT 4000000000
        SET b 2
        RENAME none a -> -ERR no such key
        RENAMENX a b -> 0
        RENAME a a -> OK
        RENAME a b -> OK
        EXISTS a b b -> 2
        COPY b c -> 1
        COPY b c -> 0
        COPY b b -> -ERR source and destination objects are the same
        COPY b b DB 1 -> 1
        MOVE b 1 -> 0
        MOVE c 1 -> 1
        MOVE b 16 -> -ERR DB index is out of range
        SELECT 1
        GET c -> "1"
        EXPIRETIME c -> 4000000000
        TYPE c -> string
        UNLINK b c none -> 2
        TYPE c -> none
        "#,
    );
}

#[test]
fn databases_are_counted_swapped_and_flushed() {
    check(
        r#"
        MSET a 1 b 2
        SELECT 9
        RANDOMKEY -> nil
        SET c 3
        RANDOMKEY -> "c"
        SWAPDB 0 9 -> OK
        DBSIZE -> 2
        SWAPDB 0 x -> -ERR invalid second DB index
        FLUSHDB ASYNC
        DBSIZE -> 0
        SELECT 0
        KEYS * -> ["c"]
        FLUSHALL now -> -ERR syntax error
        FLUSHALL
        KEYS * -> []
        "#,
    );
}

#[test]
fn object_tells_recency_or_frequency() {
    check(
        r#"
        SET a 1
        OBJECT REFCOUNT a -> 1
        OBJECT ENCODING none -> nil
        OBJECT FREQ a -> -ERR An LFU maxmemory policy is not selected...
        CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0
        SET b 1
        GET b
        TOUCH b
        TYPE b
        OBJECT FREQ b -> 7
        OBJECT IDLETIME b -> -ERR An LFU maxmemory policy is selected...
        "#,
    );
}

#[test]
fn moves_send_their_events_in_the_order_of_redis() {
    check_events(
        "
        MSET a 1 b 2
        RENAME a b -> new b, rename_from a, rename_to b, overwritten b
        COPY b c DB 1 -> new c@1, copy_to c@1
        MOVE b 2 -> new b@2, move_from b, move_to b@2
        TYPE b -> keymiss b
        DEL b ->
        ",
    );
}

/// Scans to the end, calling `between` after each step.
fn scan_all(
    client: &mut Client,
    options: &str,
    mut between: impl FnMut(&mut Client),
) -> BTreeSet<String> {
    let (mut seen, mut cursor) = (BTreeSet::new(), 0);
    loop {
        let mut reply = client.call(&format!("SCAN {cursor} {options}")).items();
        seen.extend(reply.remove(1).sorted());
        cursor = reply[0].integer();
        assert!(cursor < 1 << 53);
        if cursor == 0 {
            return seen;
        }
        between(client);
    }
}

#[test]
fn scan_finds_every_key_that_stays_while_others_come_and_go() {
    let server = TestServer::start();
    let mut client = server.client();
    let staying: BTreeSet<_> = (0..3000).map(|n| format!("stay:{n}")).collect();
    client.pipeline(staying.iter().map(|key| format!("SET {key} v")));
    let mut round = 0;
    let seen = scan_all(&mut client, "MATCH stay:* COUNT 500", |client| {
        round += 1;
        let command = if round % 2 == 1 { "INCR" } else { "DEL" };
        client.pipeline((0..5000).map(|n| format!("{command} other:{n}")));
    });
    assert_eq!(seen, staying);
    assert!(scan_all(&mut client, "TYPE list COUNT 1000", |_| ()).is_empty());
    assert_eq!(client.call("KEYS stay:29[0-1]?").items().len(), 20);
    client.check("SCAN x -> -ERR invalid cursor\nSCAN 18446744073709551615 -> [\"0\", []]");
}

#[test]
fn a_pathological_pattern_takes_bounded_time() {
    check(&format!("SET {} v\nKEYS {}b -> []", "a".repeat(2000), "a*".repeat(500)));
}
