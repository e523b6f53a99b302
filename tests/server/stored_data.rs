//! What a server has once accepted always loads, and `russet check` agrees with it.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::append_only::{increment, log_of};
use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, Process, TestServer, russet};

const ON: &str = "--appendonly yes";
const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";

/// What `russet check` prints, as an error if it fails.
fn checked(dir: &Path, args: &str) -> Result<String, String> {
    let output = russet(dir).arg("check").args(args.split_whitespace()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

fn folder_with_log(log: &[u8]) -> TempDir {
    let dir = TempDir::new().unwrap();
    drop(Process::start(dir.path(), ON));
    fs::write(increment(dir.path()), log).unwrap();
    dir
}

#[test]
fn limits_for_clients_do_not_apply_to_files_or_to_a_primary() {
    let strict = "--proto-max-bulk-len 1mb --client-output-buffer-limit normal 1kb 0 0";
    let primary = server(ON);
    let replica = replica_of(primary.address(), "--proto-max-bulk-len 1mb");
    let mut client = primary.client();
    client.check(
        r#"
        SETRANGE a 2000000 x
        APPEND a y
        SETBIT b 16000000 1
        BITFIELD c SET u8 16000000 1
        SETRANGE d 5000 x
        GETSET d y
        "#,
    );
    let lengths = "STRLEN a -> 2000002\nSTRLEN b -> 2000001\nSTRLEN c -> 2000001\nSTRLEN d -> 1";
    catch_up(&mut client, &mut replica.client());
    replica.client().check(lengths);
    assert_eq!(client.info("sync_full"), "1");
    let restarted = primary.restart(&format!("{ON} {strict}"));
    restarted.client().check(&format!("{lengths}\nSAVE\nAPPEND a z -> -ERR string exceeds..."));
    restarted.restart(strict).client().check(lengths);
}

#[test]
fn a_stored_library_may_take_any_time_to_load() {
    let source = "#!lua name=slow\nfor i = 1, 3e8 do end\n\
        redis.register_function('one', function() return 1 end)";
    let dir = folder_with_log(&Client::encode(&["FUNCTION", "LOAD", source]));
    let server = TestServer::within(dir, ON);
    let refusal = server.client().call_words(&["FUNCTION", "LOAD", "REPLACE", source]).text();
    assert!(refusal.contains("timeout"), "{refusal}");
    server.client().check("SAVE");
    server.restart("").client().check("FCALL one 0 -> 1");
}

#[test]
fn a_streams_counters_stop_at_what_can_be_replayed() {
    let server = TestServer::with(ON);
    let mut client = server.client();
    client.check(
        r#"
        XADD s 5-1 a 1
        XSETID s 6-1 ENTRIESADDED 9223372036854775807
        XADD s 7-1 a 1
        XGROUP CREATE s g 0
        XREADGROUP GROUP g c STREAMS s >
        XCLAIM s g c 0 5-1 RETRYCOUNT 9223372036854775807
        XCLAIM s g d 0 5-1
        XADD s 8-1 a 1
        XREADGROUP GROUP g c STREAMS s >
        "#,
    );
    let before = client.fingerprint();
    assert!(before.iter().all(|part| !part.contains(" -9223")), "{before:?}");
    assert_eq!(server.restart(ON).client().fingerprint(), before);

    // Version 0.1.0 has logged this.
    let old = [
        "XADD s 1-1 a 1",
        "XGROUP CREATE s g 0",
        "XGROUP SETID s g 1-1 ENTRIESREAD -9223372036854775808",
        "SET after 1",
    ];
    TestServer::within(folder_with_log(&log_of(&old)), ON).client().check("EXISTS s after -> 2");
}

#[test]
fn a_scripts_error_is_no_failure_but_another_commands_is() {
    let script = |body: &str| Client::encode(&["EVAL", body, "0"]);
    let log = [
        script("redis.call('SET', 'a', 1) return redis.error_reply('no stock')"),
        script("redis.call('INCR', 'a') redis.call('LPUSH', 'a', 1)"),
        log_of(&["INCR a"]),
    ]
    .concat();
    let dir = folder_with_log(&log);
    assert!(checked(dir.path(), MANIFEST).unwrap().contains("sound, 3 commands"));
    Process::start(dir.path(), ON).client().check(r#"GET a -> "3""#);

    for (command, cause) in [
        ("LPUSH a 1", "LPUSH fails: WRONGTYPE"),
        ("GRAPH.DELETE a", "unknown command 'GRAPH.DELETE'"),
        ("SELECT 99", "DB index is out of range"),
        (&format!("EVALSHA {} 0", "0".repeat(40)), "NOSCRIPT"),
    ] {
        fs::write(increment(dir.path()), [&log[..], &log_of(&[command])].concat()).unwrap();
        let refusals =
            [Process::try_start(dir.path(), ON).err(), checked(dir.path(), MANIFEST).err()];
        assert!(
            refusals.iter().all(|it| it.as_ref().is_some_and(|it| it.contains(cause))),
            "{refusals:?}"
        );
    }
}

#[test]
fn check_takes_the_servers_settings_and_an_increments_base() {
    let server = TestServer::with(&format!("{ON} --databases 32"));
    let mut client = server.client();
    client.check("SELECT 20\nRPUSH l a\nSAVE\nBGREWRITEAOF");
    client.wait_for_jobs();
    client.check("LSET l 0 b");
    let dir = server.dir.path();
    fs::write(dir.join("russet.conf"), "databases 32\n").unwrap();
    for (file, report) in [
        ("dump.rdb", "sound, RDB version 9, 1 keys"),
        (MANIFEST, "sound, 2 commands"),
        ("appendonlydir/appendonly.aof.2.incr.aof", "sound, 2 commands"),
    ] {
        assert!(checked(dir, file).unwrap_err().contains("`databases` is 16"));
        for settings in ["--databases 32", "russet.conf"] {
            assert!(checked(dir, &format!("{file} {settings}")).unwrap().contains(report));
        }
    }
}
