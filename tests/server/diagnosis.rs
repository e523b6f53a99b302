//! SLOWLOG, LATENCY and MONITOR.

use crate::support::{TestServer, check};

const WITH_SECRETS: &[&str] = &[
    "AUTH hunter2",
    "AUTH hunter2 hunter2",
    "HELLO 2 SETNAME n AUTH hunter2 hunter2",
    "MIGRATE 127.0.0.1 1 absent 0 10 AUTH hunter2",
    "MIGRATE 127.0.0.1 1 \"\" 0 10 AUTH2 hunter2 hunter2 KEYS absent",
    "CONFIG SET timeout 0 masterauth hunter2 tls-key-file-pass hunter2",
    "CONFIG SET REQUIREPASS hunter2",
];

#[test]
fn the_slow_log_keeps_the_latest_slow_commands_shortened() {
    check(
        "CLIENT SETNAME me
        CONFIG SET slowlog-max-len 2 slowlog-entry-max-argc 3 slowlog-entry-max-string-len 5
        CONFIG SET slowlog-log-slower-than 0
        MSET a 1 b 2
        ECHO 12345678
        SLOWLOG GET -> [[2, ..., [\"ECHO\", \"12345... (3 more bytes)\"], \"127.0.0.1:...\", \"me\"], [1, ..., [\"MSET\", \"a\", \"... (3 more arguments)\"], ...]]
        CONFIG SET slowlog-log-slower-than -1
        SLOWLOG LEN -> 2
        SLOWLOG RESET
        DEBUG SLEEP 0.02
        SLOWLOG GET -1 -> []
        SLOWLOG GET -2 -> -ERR count should be greater than or equal to -1",
    );
}

#[test]
fn passwords_reach_neither_the_slow_log_nor_a_monitor() {
    let server = TestServer::with("--slowlog-log-slower-than 0");
    let (mut client, mut monitor) = (server.client(), server.client());
    monitor.check("MONITOR -> OK");
    WITH_SECRETS.iter().for_each(|command| _ = client.call(command));
    let log = client.call("SLOWLOG GET -1").to_string();
    assert!(!log.contains("hunter2") && log.matches("(redacted)").count() == 11, "{log}");
    client.call("ECHO end");
    let lines = std::iter::repeat_with(|| monitor.read().text());
    let seen: String = lines.take_while(|line| !line.contains("ECHO")).collect();
    assert!(!seen.contains("hunter2") && seen.matches("(redacted)").count() == 8, "{seen}");
}

#[test]
fn a_monitor_sees_commands_in_order_and_as_text() {
    let server = TestServer::start();
    let (mut client, mut monitor) = (server.client(), server.client());
    monitor.check("MONITOR -> OK");
    client.check(
        "SELECT 2
        SET \"a\\r\\n+b\" \"\\\"\\xff\"
        CONFIG GET port
        EVAL \"redis.call('get', 'k')\" 0
        MULTI
        PING
        EXEC",
    );
    for line in [
        r#"... [2 127.0.0.1:...] "SELECT" "2""#,
        r#"... "SET" "a\r\n+b" "\"\xff""#,
        r#"... "EVAL" "redis.call('get', 'k')" "0""#,
        r#"... [2 lua] "get" "k""#,
        r#"... "MULTI""#,
        r#"... "PING""#,
        r#"... "EXEC""#,
    ] {
        monitor.expect(line);
    }
    monitor.check("RESET -> RESET");
    client.check("PING");
    monitor.check("ECHO quiet -> \"quiet\"");
}

#[test]
fn delays_are_recorded_by_their_cause() {
    check(
        "LATENCY DOCTOR -> \"Delays are not recorded...
        CONFIG SET latency-monitor-threshold 20
        DEBUG SLEEP 0.03
        LATENCY LATEST -> [[\"command\", ...
        LATENCY HISTORY command -> [[...]]
        LATENCY GRAPH command -> \"command - high ... ms, low ...#...
        LATENCY DOCTOR -> \"command: ... delays, ...
        LATENCY GRAPH other -> -ERR No samples available for event 'other'
        CONFIG SET latency-monitor-threshold 0
        LATENCY RESET other command -> 1
        LATENCY HISTORY command -> []",
    );
}

#[test]
fn running_times_are_counted_for_each_command() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(
        "DEBUG SLEEP 0.02
        CLIENT ID
        CLIENT ID
        LATENCY HISTOGRAM CLIENT nonsense -> [\"client|id\", [\"calls\", 2, \"histogram_usec\", [..., 2]]]",
    );
    let line = client.info("latency_percentiles_usec_debug");
    let median: f64 =
        line.strip_prefix("p50=").unwrap().split(',').next().unwrap().parse().unwrap();
    assert!(median >= 20_000.0 && line.contains(",p99.9="), "{line}");
    client.check("CONFIG SET latency-tracking no\nCONFIG RESETSTAT\nPING\nLATENCY HISTOGRAM -> []");
}
