//! The array type.

use crate::replication::{catch_up, replica_of, server};
use crate::support::{Frame, PeerServer, TestServer, check, check_events, wait_until};

#[test]
fn values_are_set_read_and_deleted_by_index() {
    check(
        r#"
        ARSET a 1 x y -> 2
        ARMSET a 2 z 5000 far 007 "" -> 2
        TYPE a -> array
        OBJECT ENCODING a -> "sliced-array"
        ARMGET a 0 2 7 -> [nil, "z", ""]
        ARGETRANGE a 3 0 -> [nil, "z", "x", nil]
        ARSCAN a 9999 0 LIMIT 2 -> [[5000, "far"], [7, ""]]
        ARLEN a -> 5001
        ARCOUNT a -> 4
        ARINFO a FULL -> ["count", 4, "len", 5001, "next-insert-index", 0, "slices", 2, ..., "dense-slices", 0, "sparse-slices", 2, ..., "avg-sparse-size", "2"]
        ARMSET a 1 changed -1 bad -> -ERR invalid array index
        ARGET a 1 -> "x"
        ARSET a 18446744073709551614 x y -> -ERR array index overflow
        ARSET a 18446744073709551614 last -> 1
        ARLEN a -> "18446744073709551615"
        ARGETRANGE a 0 1000000 -> -ERR range exceeds maximum of 1000000 items
        ARDEL a 1 1 3 -> 1
        ARDELRANGE a 18446744073709551614 8 -> 2
        ARLEN a -> 8
        ARDELRANGE a 0 2 3 7 -> 2
        EXISTS a -> 0
        ARGETRANGE a 0 1 -> [nil, nil]
        "#,
    );
}

#[test]
fn the_cursor_makes_a_log_or_a_ring() {
    check(
        r#"
        ARSEEK log 5 -> 0
        ARINSERT log a b -> 1
        ARSEEK log 5 -> 1
        ARINSERT log c -> 5
        ARLASTITEMS log 9 -> [nil, nil, "c"]
        ARSEEK log 18446744073709551614
        ARINSERT log a b -> -ERR insert index overflow
        ARINSERT log z -> "18446744073709551614"
        ARNEXT log -> nil
        ARRING ring 3 a b c d -> 0
        ARLASTITEMS ring 3 REV -> ["d", "c", "b"]
        ARRING ring 5 e -> 3
        ARGETRANGE ring 0 3 -> ["b", "c", "d", "e"]
        ARRING ring 2 f -> 0
        ARGETRANGE ring 0 2 -> ["f", "e", nil]
        ARRING ring 0 f -> -ERR size must be positive
        "#,
    );
}

#[test]
fn ranges_are_reduced_and_searched() {
    check(
        r#"
        ARSET n 0 0.1 0.2 text -6.9 1e20 0.00001
        AROP n 0 2 SUM -> "0.3"
        AROP n 4 0 MAX -> "1e+20"
        AROP n 5 5 MIN -> "1e-05"
        AROP n 2 2 SUM -> nil
        AROP n 0 9 OR -> -6
        AROP n 0 9 MATCH text -> 1
        AROP n 0 9 USED -> 6
        ARSET t 0 "Disk full" "disk ok" "a\nb" "a\\" "\xff"
        ARGREP t - + MATCH DISK GLOB *FULL AND NOCASE WITHVALUES -> [[0, "Disk full"]]
        ARGREP t + - EXACT "disk ok" RE ^D LIMIT 1 -> [1]
        ARGREP t - + RE ^a.b$ RE "[\\]" RE "\xff" -> [2, 3, 4]
        ARGREP t - + RE "[[:upper:]]{1,2}(is|x)k" -> [0]
        ARGREP t - + RE "(a)\\1" -> -ERR regular expression backreferences are not supported
        ARGREP t - + RE "(a" -> -ERR invalid regular expression: Missing ')'
        ARGREP t - + RE "((a{255}){255}){255}" -> -ERR invalid regular expression: Too large
        "#,
    );
}

#[test]
fn changes_have_events_and_the_commands_a_category() {
    check_events(
        "
        ARSET a 0 x -> new a, arset a
        ARMSET a 1 x -> armset a
        ARSEEK a 2 -> arseek a
        ARINSERT a x -> arinsert a
        ARRING a 9 x -> arring a
        ARDEL a 0 -> ardel a
        ARDELRANGE a 0 9 -> ardelrange a, del a
        ",
    );
    check(
        "
        ACL SETUSER u on nopass ~* +@array
        AUTH u any
        ARSET a 0 x -> 1
        GET a -> -NOPERM...
        ",
    );
}

#[test]
fn a_copy_a_restart_and_a_replica_have_the_values_and_the_cursor() {
    let primary = server("--appendonly yes");
    let (mut client, long) = (primary.client(), "x".repeat(5000));
    client.check(&format!("ARRING a 3 1 {long} 2.5 -0.0\nCOPY a b\nARSET a 1 changed"));
    client.call("BGREWRITEAOF");
    client.wait_for_jobs();
    let replica = replica_of(primary.address(), "");
    client.check("ARINSERT a 7\nARSET b 9223372036854775808 high");
    catch_up(&mut client, &mut replica.client());
    let expected = client.fingerprint();
    assert_eq!(replica.client().fingerprint(), expected);
    let restarted = primary.restart("--appendonly yes");
    assert_eq!(restarted.client().fingerprint(), expected);
    restarted.client().check(&format!("ARGET b 1 -> \"{long}\"\nARNEXT a -> 2"));
}

#[test]
fn many_short_values_take_little_more_than_their_bytes() {
    let server = TestServer::start();
    let (mut client, values) = (server.client(), " 12345678".repeat(1000));
    client.pipeline((0..100).map(|_| format!("ARINSERT a{values}")));
    assert!((1_000_000..1_300_000).contains(&client.call("MEMORY USAGE a").integer()));
}

#[test]
#[ignore = "needs Redis"]
fn payloads_digests_and_replication_agree_with_redis() {
    let dir = tempfile::TempDir::new().unwrap();
    let redis = PeerServer::start("redis-server", dir.path(), "--enable-debug-command yes");
    let (ours, mut theirs) = (server(""), redis.client());
    let mut client = ours.client();
    let fill = "ARSET a 3 12 -3 1.5 0.1 100.0 -0.0 007 1e+21 0.25 5000000000.0 longer-than-seven \
                2305843009213693952 -2305843009213693952 0.0009765625 \"\"\nARINSERT a x\nARSET a 5000 z";
    client.check(fill);
    theirs.check(fill);
    let payload = theirs.call("DUMP a");
    assert_eq!(client.call("DUMP a"), payload);
    assert_eq!(client.call("DEBUG DIGEST"), theirs.call("DEBUG DIGEST"));
    let Frame::Bulk(payload) = payload else { panic!("no payload") };
    client.call_words(&[&b"RESTORE"[..], b"b", b"0", &payload]);
    assert_eq!(client.call("ARSCAN b 0 9999"), theirs.call("ARSCAN a 0 9999"));

    theirs.call(&format!("REPLICAOF 127.0.0.1 {}", ours.address().port()));
    wait_until(|| theirs.info("master_link_status") == "up");
    client.check("ARRING b 4 p q\nARDELRANGE a 4 6");
    wait_until(|| theirs.fingerprint() == client.fingerprint());
}
