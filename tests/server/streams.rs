use std::net::Shutdown;

use crate::support::{TestServer, check, check_events};

/// Three entries, of which consumer `c` of group `g` has read two.
const READ_TWO: &str = "
    XADD s 1 f a
    XADD s 2 f b
    XADD s 3 f c
    XGROUP CREATE s g 0
    XREADGROUP GROUP g c COUNT 2 STREAMS s >
";

#[track_caller]
fn check_group(transcript: &str) {
    check(&format!("{READ_TWO}{transcript}"));
}

#[test]
fn ids_only_grow() {
    check(
        r#"
        XADD s NOMKSTREAM * f v -> nil
        XADD s 0-0 f v -> -ERR The ID specified in XADD must be greater than 0-0
        XADD s 1 f v g -> -ERR wrong number of arguments for 'xadd' command
        XADD s 1-x f v -> -ERR Invalid stream ID specified as stream command argument
        EXISTS s -> 0
        XADD s 0-* f v -> "0-1"
        XADD s 5 f v -> "5-0"
        XADD s 5-* f v -> "5-1"
        XADD s 4-* f v -> -ERR The ID specified in XADD is equal or smaller...
        XADD s 5-1 f v -> -ERR The ID specified in XADD is equal or smaller...
        XSETID s 5-0 -> -ERR The ID specified in XSETID is smaller than the target stream top item
        XSETID s 9 ENTRIESADDED 2 -> -ERR The entries_added specified in XSETID is smaller...
        XSETID s 9 MAXDELETEDID 10 -> -ERR The ID specified in XSETID is smaller than the provided...
        XSETID s 99999999999999-18446744073709551615 -> OK
        XADD s * f v -> "100000000000000-0"
        XADD s 18446744073709551615-18446744073709551615 f v
        XADD s * f v -> -ERR The stream has exhausted the last possible ID...
        XREAD STREAMS s 18446744073709551615-18446744073709551615 -> nil[]
        XLEN s -> 5
        "#,
    );
}

#[test]
fn ranges_run_both_ways_and_may_leave_out_their_ends() {
    check(
        r#"
        XADD s 1-1 f a f b
        XADD s 1-2 g c
        XADD s 2-1 h d
        XRANGE s 1 1 -> [["1-1", ["f", "a", "f", "b"]], ["1-2", ["g", "c"]]]
        XRANGE s (1-1 (2-1 -> [["1-2", ["g", "c"]]]
        XREVRANGE s + - COUNT 1 -> [["2-1", ["h", "d"]]]
        XRANGE s + - -> []
        XRANGE s - + COUNT 0 -> nil[]
        XRANGE none - + -> []
        XRANGE s - (0-0 -> -ERR invalid end ID for the interval
        XRANGE s (- + -> -ERR Invalid stream ID...
        "#,
    );
}

#[test]
fn trimming_is_exact_or_by_whole_blocks() {
    let adds: String = (1..=10).map(|id| format!("XADD s {id} f v\n")).collect();
    check(&format!(
        r#"
        CONFIG SET stream-node-max-entries 3
        {adds}
        XTRIM s MAXLEN ~ 8 -> 0
        XTRIM s MAXLEN ~ 0 LIMIT 4 -> 3
        XTRIM s MINID = 5 -> 1
        XADD s MAXLEN 2 11 f v
        XRANGE s - + -> [["10-0", ["f", "v"]], ["11-0", ["f", "v"]]]
        XTRIM s MAXLEN 0 LIMIT 1 -> -ERR syntax error, LIMIT cannot be used without the special ~...
        XTRIM s MAXLEN -1 -> -ERR The MAXLEN argument must be >= 0.
        XTRIM s MAXLEN 1 MINID 1 -> -ERR syntax error, MAXLEN and MINID options at the same time...
        XTRIM s MAXLEN 0 -> 2
        EXISTS s -> 1
        "#
    ));
}

#[test]
fn deleting_keeps_drops_or_respects_references() {
    check_group(
        r#"
        XTRIM s MAXLEN 0 ACKED -> 0
        XDELEX s ACKED IDS 2 1 3 -> [2, 2]
        XDEL s 1 x -> -ERR Invalid stream ID...
        XDEL s 1 1 9 -> 1
        XPENDING s g -> [2, "1-0", "2-0", [["c", "2"]]]
        XDELEX s DELREF IDS 1 1 -> [-1]
        XACKDEL s g ACKED IDS 2 2 3 -> [1, -1]
        XPENDING s g -> [0, nil, nil, nil[]]
        XACKDEL s other IDS 1 3 -> [-1]
        XDELEX s IDS 9223372036854775807 3 -> -ERR The `numids` parameter must match...
        XDELEX s IDS 1 3 -> [1]
        "#,
    );
}

#[test]
fn xread_reads_on_from_an_id() {
    check_group(
        r#"
        XREAD COUNT 1 STREAMS none s 0 1 -> [["s", [["2-0", ["f", "b"]]]]]
        XREAD STREAMS s $ -> nil[]
        XREAD BLOCK 1 STREAMS s $ -> nil[]
        XDEL s 3
        XREAD STREAMS s none 0 -> -ERR Unbalanced 'xread' list of streams...
        XREAD STREAMS s > -> -ERR The > ID can be specified only...
        XREAD NOACK STREAMS s 0 -> -ERR The NOACK option is only supported by XREADGROUP...
        HELLO 3
        XREAD STREAMS s + -> {"s": [["2-0", ["f", "b"]]]}
        "#,
    );
}

#[test]
fn a_group_delivers_each_entry_once_and_remembers_it() {
    check_group(
        r#"
        XREADGROUP GROUP g d STREAMS s none > > -> -NOGROUP No such key 'none' or consumer group...
        XREADGROUP GROUP g d NOACK STREAMS s > -> [["s", [["3-0", ["f", "c"]]]]]
        XREADGROUP GROUP g d STREAMS s > -> nil[]
        XREADGROUP GROUP g d STREAMS s 0 -> [["s", []]]
        XDEL s 1
        XREADGROUP GROUP g c STREAMS s 0 -> [["s", [["1-0", nil[]], ["2-0", ["f", "b"]]]]]
        XREADGROUP GROUP g c STREAMS s 18446744073709551615-18446744073709551615 -> [["s", []]]
        XPENDING s g - + 9 c -> [["1-0", "c", ..., 1], ["2-0", "c", ..., 2]]
        XPENDING s g IDLE 100000 - + 9 -> []
        XACK s g 1 1 3 -> 1
        XGROUP SETID s g 0
        XREADGROUP GROUP g d COUNT 1 STREAMS s > -> [["s", [["2-0", ["f", "b"]]]]]
        XGROUP DELCONSUMER s g c -> 0
        XGROUP DELCONSUMER s g d -> 1
        XGROUP CREATE s g $ -> -BUSYGROUP...
        XGROUP DESTROY s g -> 1
        XGROUP CREATECONSUMER s g c -> -NOGROUP No such consumer group 'g' for key name 's'
        XGROUP CREATE t g x MKSTREAM -> -ERR Invalid stream ID...
        XGROUP CREATE t g $ -> -ERR The XGROUP subcommand requires the key to exist...
        "#,
    );
}

#[test]
fn a_group_may_be_named_like_the_keyword() {
    check(
        r#"
        XGROUP CREATE s STREAMS 0 MKSTREAM
        XADD s 1 f v
        XREADGROUP COUNT 1 GROUP STREAMS STREAMS STREAMS s > -> [["s", [["1-0", ["f", "v"]]]]]
        COMMAND GETKEYS XREADGROUP COUNT 1 GROUP STREAMS STREAMS STREAMS s > -> ["s"]
        "#,
    );
}

#[test]
fn idle_entries_are_claimed() {
    check_group(
        r#"
        XCLAIM s g d 100000 1 2 3 -> []
        XCLAIM s g c 0 2 IDLE 200000 RETRYCOUNT 7 JUSTID -> ["2-0"]
        XCLAIM s g d 100000 1 2 -> [["2-0", ["f", "b"]]]
        XCLAIM s g d 0 3 9 FORCE JUSTID TIME 5 LASTID 3 -> ["3-0"]
        XCLAIM s g d 0 2 IDLE -9223372036854775808 JUSTID -> ["2-0"]
        XCLAIM s g d 0 2 SOON -> -ERR Unrecognized XCLAIM option 'SOON'
        XREADGROUP GROUP g d STREAMS s > -> nil[]
        XPENDING s g 2 2 1 -> [["2-0", "d", ..., 8]]
        XAUTOCLAIM s g e 100000 - -> ["0-0", [["3-0", ["f", "c"]]], []]
        XDEL s 1
        XAUTOCLAIM s g e 0 - COUNT 2 JUSTID -> ["3-0", ["2-0"], ["1-0"]]
        XAUTOCLAIM s g e 0 (2 COUNT 576460752303423487 JUSTID -> ["0-0", ["3-0"], []]
        XAUTOCLAIM s g e 0 - COUNT 9223372036854775807 -> -ERR COUNT must be > 0
        "#,
    );
}

#[test]
fn entries_that_are_given_back_are_claimed_first() {
    check_group(
        r#"
        XCLAIM s g c 0 1 TIME 5 JUSTID
        XNACK s g SILENT IDS 2 2 3 -> 1
        XPENDING s g 2 + 9 -> [["2-0", "", -1, 0]]
        XREADGROUP GROUP g d CLAIM 100000 STREAMS s > -> [["s", [["2-0", ["f", "b"], ..., 0], ["1-0", ["f", "a"], ..., 1], ["3-0", ["f", "c"], 0, 0]]]]
        XREADGROUP GROUP g d CLAIM 100000 STREAMS s > -> nil[]
        XACK s g 3
        XNACK s g FAIL IDS 2 3 4 FORCE RETRYCOUNT 4 -> 1
        XNACK s g FATAL IDS 1 1 -> 1
        XCLAIM s g e 100000 1
        XPENDING s g - + 9 -> [["1-0", "e", ..., 9223372036854775807], ..., ["3-0", "", -1, 4]]
        XNACK s g LATER IDS 1 1 -> -ERR mode must be SILENT, FAIL, or FATAL
        "#,
    );
}

#[test]
fn xinfo_describes_streams_groups_and_consumers() {
    check_group(
        r#"
        HELLO 3
        XGROUP CREATECONSUMER s g d -> 1
        XINFO GROUPS s -> [{"name": "g", "consumers": 2, "pending": 2, "last-delivered-id": "2-0", "entries-read": 2, "lag": 1}]
        XINFO CONSUMERS s g -> [{"name": "c", "pending": 2, ...}, {"name": "d", ..."inactive": -1}]
        XDEL s 3
        XINFO GROUPS s -> [{..."lag": nil}]
        XINFO STREAM s -> {"length": 2, ..."max-deleted-entry-id": "3-0", "entries-added": 3, ..."groups": 1, "first-entry": ["1-0", ["f", "a"]], "last-entry": ["2-0", ["f", "b"]]}
        XNACK s g FAIL IDS 1 1
        XINFO STREAM s FULL COUNT 1 -> {..."entries": [["1-0", ["f", "a"]]], ..."pel-count": 2, "nacked-count": 1, "pending": [["1-0", "", 0, 1]], ..."pel-count": 0, "pending": []}]}]}
        XINFO STREAM none -> -ERR no such key
        "#,
    );
}

#[test]
fn changes_send_their_events() {
    check_events(
        "
        XGROUP CREATE s g 0 MKSTREAM -> new s, xgroup-create s
        XADD s MAXLEN 1 1 f v -> xadd s
        XADD s MAXLEN 1 2 f v -> xadd s, xtrim s
        XREADGROUP GROUP g c STREAMS s > -> xgroup-createconsumer s
        XCLAIM s g c 0 2 ->
        XAUTOCLAIM s g d 0 - -> xgroup-createconsumer s
        XNACK s g FAIL IDS 1 2 ->
        XACKDEL s g IDS 1 2 -> xdel s
        XDEL s 2 ->
        XTRIM s MAXLEN 0 ->
        XSETID s 9 -> xsetid s
        XGROUP SETID s g $ -> xgroup-setid s
        XGROUP DELCONSUMER s g c -> xgroup-delconsumer s
        XGROUP DESTROY s g -> xgroup-destroy s
        ",
    );
}

#[test]
fn every_waiting_reader_gets_an_entry_but_only_one_of_a_group() {
    let server = TestServer::start();
    let mut writer = server.client();
    writer.check("XADD s 1 f a \n XGROUP CREATE s g $ \n XADD other 5 f a");
    let mut gone = server.blocked("XREADGROUP GROUP g gone BLOCK 0 STREAMS s >");
    let mut waiters = [
        "XREAD BLOCK 0 STREAMS other s $ $",
        "XREADGROUP GROUP g first BLOCK 0 STREAMS s >",
        "XREAD BLOCK 0 STREAMS s 1",
    ]
    .map(|command| server.blocked(command));
    let mut later = ["XREAD BLOCK 0 STREAMS s 2", "XREADGROUP GROUP g second BLOCK 0 STREAMS s >"]
        .map(|command| server.blocked(command));
    gone.socket().shutdown(Shutdown::Write).unwrap();
    gone.expect_closed();
    writer.check("XADD s 2 f b \n XADD s 3 f c");
    waiters.iter_mut().for_each(|waiter| waiter.expect(r#"[["s", [["2-0", ["f", "b"]]]]]"#));
    later.iter_mut().for_each(|waiter| waiter.expect(r#"[["s", [["3-0", ["f", "c"]]]]]"#));
}

#[test]
fn a_waiting_consumer_hears_that_its_group_is_gone() {
    let server = TestServer::start();
    for (removal, error) in [
        ("XGROUP DESTROY s g", "-NOGROUP..."),
        ("DEL s", "-NOGROUP..."),
        ("FLUSHALL", "-NOGROUP..."),
        ("SET s text", "-WRONGTYPE..."),
    ] {
        server.client().check("XGROUP CREATE s g $ MKSTREAM");
        let mut waiter = server.blocked("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
        server.client().check(removal);
        waiter.expect(error);
    }
}

#[test]
fn a_waiting_claimer_gets_an_entry_that_is_given_back() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(&format!("{READ_TWO} XDEL s 3"));
    let mut waiter = server.blocked("XREADGROUP GROUP g d BLOCK 0 CLAIM 100000 STREAMS s >");
    client.check("XNACK s g FAIL IDS 1 2");
    waiter.expect(r#"[["s", [["2-0", ["f", "b"], ..., 1]]]]"#);
}

#[test]
fn nothing_blocks_in_a_transaction() {
    check(
        "
        XGROUP CREATE s g $ MKSTREAM
        MULTI
        XREAD BLOCK 0 STREAMS s $
        XREADGROUP GROUP g c BLOCK 0 STREAMS s >
        EXEC -> [nil[], nil[]]
        ",
    );
}

#[test]
fn a_read_stops_delivering_once_its_reply_is_too_large() {
    let server = TestServer::start();
    let (mut client, mut greedy) = (server.client(), server.client());
    client.check(&format!(
        "
        XGROUP CREATE s g 0 MKSTREAM
        XADD s 1 f {}
        XREADGROUP GROUP g c STREAMS s >
        CONFIG SET client-output-buffer-limit \"normal 1mb 0 0\"
        ",
        "v".repeat(100_000)
    ));
    greedy.send(&format!("XREADGROUP GROUP g c STREAMS {}{}", "s ".repeat(500), "0 ".repeat(500)));
    greedy.expect_closed();
    let pending = client.call("XPENDING s g - + 1").items().remove(0).items();
    assert!(pending[3].integer() < 50);
}

#[test]
fn a_blocked_reader_claims_an_entry_once_it_has_been_idle_long_enough() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("XGROUP CREATE s g 0 MKSTREAM");
    let mut first = server.blocked("XREADGROUP GROUP g first BLOCK 0 STREAMS s >");
    let mut second = server.blocked("XREADGROUP GROUP g second BLOCK 0 CLAIM 30 STREAMS s >");
    client.check("XADD s 1-1 f v");
    first.expect(r#"[["s", [["1-1", ["f", "v"]]]]]"#);
    second.expect(r#"[["s", [["1-1", ["f", "v"], ..., 1]]]]"#);
    client.check(
        r#"XREADGROUP GROUP g third BLOCK 0 CLAIM 30 STREAMS s > -> [["s", [["1-1", ..., 2]]]]"#,
    );
}
