use crate::support::{Frame, TestServer, check, check_events};

#[test]
fn a_counter_keeps_its_value_and_deadline_as_it_crosses_32_bits() {
    check(
        r#"
        SET n 2147483647 EXAT 4000000000
        INCR n -> 2147483648
        DECRBY n 4294967296 -> -2147483648
        DECR n -> -2147483649
        INCR n -> -2147483648
        GET n -> "-2147483648"
        OBJECT ENCODING n -> "int"
        EXPIRETIME n -> 4000000000
        "#,
    );
}

#[test]
fn strlen_counts_bytes() {
    check(
        r#"
        STRLEN a -> 0
        SET a "\xc3\xa9"
        STRLEN a -> 2
        RPUSH list x
        STRLEN list -> -WRONGTYPE...
        "#,
    );
}

#[test]
fn set_obeys_its_conditions() {
    check(
        r#"
        SET a 1 XX -> nil
        SET a 1 NX -> OK
        SET a 2 NX GET -> "1"
        SET a 2 IFEQ 0 -> nil
        SET a 2 IFEQ 1 GET -> "1"
        SET a 1 IFNE 2 -> nil
        SET a 1 IFNE 3 -> OK
        DIGEST a -> "65cd25028f98f158"
        SET a 3 IFDNE 65CD25028F98F158 -> nil
        SET a 3 IFDEQ 65cd25028f98f158 -> OK
        SET a 4 IFDEQ short GET -> -ERR must be exactly 16 hexadecimal characters
        SET a 4 NX XX -> -ERR syntax error
        SETNX a 5 -> 0
        GETSET a 5 -> "3"
        DELEX a IFEQ 4 -> 0
        DELEX a NX 4 -> -ERR Invalid condition...
        DELEX a IFNE 4 -> 1
        GETDEL a -> nil
        "#,
    );
}

#[test]
fn deadlines_come_stay_and_go_with_a_string() {
    check(
        r#"
        SET a 1 PXAT 4000000000123
        SET a 2 KEEPTTL
        INCR a
        APPEND a 0
        PEXPIRETIME a -> 4000000000123
        GETEX a PERSIST -> "30"
        TTL a -> -1
        GETEX a EXAT 4000000000 -> "30"
        EXPIRETIME a -> 4000000000
        SET a 1
        TTL a -> -1
        SET a 1 EX 0 -> -ERR invalid expire time in 'set' command
        SETEX a 9223372036854775807 1 -> -ERR invalid expire time in 'setex' command
        SET a 1 EX 1 PX 1 -> -ERR syntax error
        SET a 2 PXAT 1 GET -> "1"
        EXISTS a -> 0
        "#,
    );
}

#[test]
fn several_keys_change_together_or_not_at_all() {
    check(
        r#"
        MSET a 1 b 2 -> OK
        MSET a 1 b -> -ERR wrong number of arguments for 'mset' command
        MSETNX c 3 a 9 -> 0
        MSETEX 2 a 7 c 3 XX -> 0
        MGET a b c -> ["1", "2", nil]
        MSETEX 2 a 7 c 3 EXAT 4000000000 -> 1
        EXPIRETIME c -> 4000000000
        MSETEX 3 a 1 -> -ERR wrong number of key-value pairs
        "#,
    );
}

#[test]
fn counters_are_exact() {
    check(
        r#"
        INCRBY n 9223372036854775807 -> 9223372036854775807
        INCR n -> -ERR increment or decrement would overflow
        DECRBY n -9223372036854775808 -> -ERR decrement would overflow
        SET n 007
        DECR n -> -ERR value is not an integer or out of range
        INCRBYFLOAT f 0.1 -> "0.1"
        INCRBYFLOAT f 0.2 -> "0.3"
        INCRBYFLOAT f -0.3 -> "0"
        INCRBYFLOAT f 0x10 -> "16"
        INCRBYFLOAT f 1e30 -> "1000000000000000000024696061952"
        INCRBYFLOAT f inf -> -ERR increment would produce NaN or Infinity
        INCRBYFLOAT f 1e5000 -> -ERR value is not a valid float
        INCREX i BYINT 5 UBOUND 3 -> [0, 0]
        EXISTS i -> 0
        INCREX i BYINT 5 UBOUND 3 SATURATE EXAT 4000000000 -> [3, 3]
        INCREX i BYFLOAT -0.5 EX 5 ENX -> ["2.5", "-0.5"]
        EXPIRETIME i -> 4000000000
        "#,
    );
}

#[test]
fn parts_of_strings_and_their_encodings() {
    check(
        r#"
        SET s 12345
        OBJECT ENCODING s -> "int"
        GETRANGE s 1 -2 -> "234"
        GETRANGE s -1 -5 -> ""
        SETRANGE s 7 x -> 8
        GET s -> "12345\x00\x00x"
        OBJECT ENCODING s -> "raw"
        SETRANGE s 100000 y -> 100001
        APPEND s z -> 100002
        GETRANGE s -3 9223372036854775807 -> "\x00yz"
        SETRANGE s 536870912 x -> -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        SETRANGE none 5 "" -> 0
        SET s 0123456789012345678901234567890123456789abcd
        OBJECT ENCODING s -> "embstr"
        SET s 0123456789012345678901234567890123456789abcde
        OBJECT ENCODING s -> "raw"
        "#,
    );
}

#[test]
fn lcs_finds_the_subsequence_and_its_runs() {
    check(
        r#"
        MSET a russetapple b rustyample
        LCS a b -> "rustaple"
        LCS a b LEN -> 8
        LCS a b IDX MINMATCHLEN 3 WITHMATCHLEN -> ["matches", [[[8, 10], [7, 9], 3]], "len", 8]
        LCS a none -> ""
        SETRANGE big 20000 x
        LCS big big -> -ERR Insufficient memory...
        "#,
    );
}

#[test]
fn a_reply_keeps_the_large_value_that_was_read() {
    let server = TestServer::start();
    let (mut client, value) = (server.client(), vec![b'v'; 8 << 20]);
    client.call_words(&[b"SET", &b"big"[..], &value]);
    let replies = client.pipeline(["GET big", "SETRANGE big 0 changed", "GETRANGE big 0 7"]);
    assert!(replies[0] == Frame::Bulk(value));
    assert_eq!(replies[2].text(), "changedv");
}

#[test]
fn overwriting_a_long_value_spares_its_readers_and_copies() {
    let server = TestServer::start();
    let mut client = server.client();
    for len in [600, 20_000, 100_000, 5 << 20] {
        let [a, b, c] = ["a", "b", "c"].map(|letter| letter.repeat(len));
        client.call_words(&[b"SET", &b"key"[..], a.as_bytes(), b"EX", b"100"]);
        client.call("COPY key copy REPLACE");
        client.call("MULTI");
        for value in [&b, &c] {
            client.call_words(&[b"SET", &b"key"[..], value.as_bytes(), b"GET"]);
        }
        let bulks = [&a, &b].map(|value| Frame::Bulk(value.clone().into_bytes()));
        assert!(client.call("EXEC") == Frame::Many(b'*', bulks.into()));
        client.call_words(&[b"SET", &b"key"[..], b.as_bytes()]);
        assert!(client.call("GET key").text() == b && client.call("GET copy").text() == a);
        assert_eq!(client.call("TTL key").text(), "-1");
    }
}

#[test]
fn events_come_in_the_order_of_redis() {
    check_events(
        "
        SET a 1 -> new a, set a
        SET a 2 EX 100 -> overwritten a, set a, expire a
        MSETEX 1 b 1 EX 100 -> new b, expire b, set b
        GETEX a PERSIST -> persist a
        INCR a -> incrby a
        SET a 3 NX ->
        GETDEL a -> del a
        GETSET a 1 -> keymiss a, new a, set a
        ",
    );
}
