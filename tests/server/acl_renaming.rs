use std::fs;

use tempfile::TempDir;

use crate::support::Process;

const RENAMES: &str = "
    rename-command SET first
    rename-command first a-long-new-name
    rename-command XGROUP groups
    rename-command BLPOP wait-for
    rename-command RPUSH push
    rename-command DEL ''
    rename-command PEXPIREAT ''
    rename-command SLOWLOG ''
";

fn start(dir: &TempDir, settings: &str) -> Result<Process, String> {
    fs::write(dir.path().join("redis.conf"), settings).unwrap();
    Process::try_start(dir.path(), "redis.conf --appendonly yes --appendfsync always")
}

#[test]
fn clients_know_only_the_new_names_and_rules_only_the_old() {
    let dir = TempDir::new().unwrap();
    start(&dir, RENAMES).unwrap().client().check(
        r#"
        SET a 1 -> -ERR unknown command 'SET', with args beginning with: 'a' '1'...
        first a 1 -> -ERR unknown command 'first'...
        A-LONG-NEW-NAME a 1 -> OK
        DEL -> -ERR unknown command 'DEL'
        "" a -> -ERR unknown command ''...
        XGROUP HELP -> -ERR unknown command 'XGROUP'...
        XGROUP nope -> -ERR unknown command 'XGROUP'...
        groups nope -> -ERR unknown subcommand 'nope'. Try GROUPS HELP.
        groups HELP -> [XGROUP ...]
        MULTI
        DEL a -> -ERR unknown command 'DEL'...
        EXEC -> -EXECABORT ...
        EVAL "return redis.pcall('DEL', KEYS[1])" 1 a -> -ERR Unknown Redis command called from script
        COMMAND INFO del slowlog|get a-long-new-name -> [nil, nil, nil]
        COMMAND LIST FILTERBY PATTERN slowlog* -> []
        COMMAND GETKEYS DEL a -> -ERR Invalid command specified
        ACL SETUSER default +push -> -ERR ...Unknown command or category name in ACL
        ACL SETUSER default -set -del
        a-long-new-name a 2 -> -NOPERM User default has no permissions to run the 'set' command
        GET a -> "1"
        "#,
    );
}

#[test]
fn the_append_only_file_replays_under_any_names() {
    let dir = TempDir::new().unwrap();
    let process = start(&dir, RENAMES).unwrap();
    let (mut client, mut waiter) = (process.client(), process.client());
    waiter.send("wait-for list 0");
    client.check(
        r#"
        a-long-new-name a 1
        a-long-new-name gone 1
        EXPIRE a 100000
        EXPIRE gone -1
        groups CREATE stream g $ MKSTREAM
        MULTI
        push list x y
        EVAL "redis.call('push', KEYS[1], 'z')" 1 list
        EXEC
        "#,
    );
    waiter.expect(r#"["list", "x"]"#);
    drop(process);
    for settings in [RENAMES, "", "rename-command SET ''\nrename-command RPUSH other"] {
        start(&dir, settings).unwrap().client().check(
            r#"
            MGET a gone -> ["1", nil]
            EXPIRE a 5 NX -> 0
            LRANGE list 0 -1 -> ["y", "z"]
            XINFO GROUPS stream -> [["name", "g", ...]]
            "#,
        );
    }
}

#[test]
fn a_file_from_redis_may_hold_the_new_names() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("appendonly.aof"), "*3\r\n$4\r\npush\r\n$1\r\na\r\n$1\r\nx\r\n")
        .unwrap();
    start(&dir, RENAMES).unwrap().client().check("LLEN a -> 1");
}

#[test]
fn a_doubtful_renaming_stops_the_start() {
    let dir = TempDir::new().unwrap();
    for (settings, fault) in [
        ("rename-command nope hunter2", "directive 1: no such command"),
        ("rename-command get", "directive 1: wrong number of arguments"),
        ("rename-command get hunter2\nrename-command set HUNTER2", "directive 2: the new name is"),
        ("rename-command del ''\nrename-command unlink del", "cannot take the name 'del'"),
    ] {
        let error = start(&dir, settings).err().unwrap();
        assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
    }
}
