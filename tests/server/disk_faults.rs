//! Disks that are full, fail, hang or lack something.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::replication::{catch_up, server, wait_for_link};
use crate::support::{Client, FaultyDisk, Process, TestServer, wait_until};

const ON: &str = "--appendonly yes";

/// Limits the size of the files that a process may write, which fails writes as a full disk does.
fn limit_files(client: &mut Client, bytes: &str) {
    let arguments = ["--pid", &client.info("process_id"), &format!("--fsize={bytes}:")];
    assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
}

#[test]
fn a_full_disk_refuses_writes_until_it_has_room_again() {
    for policy in ["always", "everysec", "no"] {
        let dir = TempDir::new().unwrap();
        let process = Process::start(dir.path(), &format!("{ON} --appendfsync {policy}"));
        let mut client = process.client();
        client.check("SET a 1");
        limit_files(&mut client, "60");
        client.check("SET b 2 -> -MISCONF Errors writing to the AOF file...");
        wait_until(|| client.call("PING").is_error());
        client.check(
            "SET c 3 -> -MISCONF Errors writing to the AOF file...\nMGET a b -> [\"1\", \"2\"]",
        );
        assert_eq!(client.info("aof_last_write_status"), "err");
        limit_files(&mut client, "unlimited");
        wait_until(|| !client.call("SET d 4").is_error());
        drop(process);
        Process::start(dir.path(), ON).client().check(r#"MGET a b c d -> ["1", "2", nil, "4"]"#);
    }
}

#[test]
fn a_failed_sync_at_the_end_of_a_rewrite_is_mended_only_by_the_next() {
    let disk = FaultyDisk::new();
    let process = disk.start(&format!("{ON} --appendfsync no"));
    let mut client = process.client();
    client.check("SET a 1\nCONFIG SET rdb-key-save-delay 500000\nBGREWRITEAOF");
    // The new increment is listed once the old one has been synced.
    let manifest = disk.dir().join("appendonlydir/appendonly.aof.manifest");
    wait_until(|| fs::read_to_string(&manifest).unwrap().contains(".2.incr"));
    disk.turn_on("fail-sync");
    client.call("SET during 1");
    // If the rewrite has been quicker than this test, it is this sync that fails.
    wait_until(|| {
        if client.info("aof_rewrite_in_progress") == "0" && disk.is_on("fail-sync") {
            client.call("WAITAOF 1 0 1");
        }
        !disk.is_on("fail-sync")
    });
    client.check("WAITAOF 1 0 0 -> [1, 0]");
    assert!(!fs::read_to_string(&manifest).unwrap().contains(".2.incr"));
    wait_until(|| !client.call("SET after 1").is_error());
    drop(process);
    disk.start(ON).client().check(r#"MGET a after -> ["1", "1"]"#);
}

#[test]
fn after_a_failed_sync_nothing_is_acknowledged_or_confirmed_until_a_rewrite() {
    let disk = FaultyDisk::new();
    let process = disk.start(&format!("{ON} --appendfsync always"));
    let mut client = process.client();
    client.check("SET a 1\nCONFIG SET rdb-key-save-delay 600000000");
    disk.turn_on("fail-sync");
    client.check(
        r#"
        SET b 1 -> -MISCONF Errors writing to the AOF file: Input/output error...
        SET c 1 -> -MISCONF...
        WAITAOF 1 0 300 -> [0, 0]
        GET a -> "1"
        "#,
    );
}

#[test]
fn a_disk_that_hangs_holds_up_only_those_who_need_it() {
    let disk = FaultyDisk::new();
    let process = disk.start(&format!("{ON} --io-threads 1"));
    let (mut writer, mut other) = (process.client(), process.client());
    other.check("SET earlier 1");
    disk.turn_on("hang");
    writer.send("SET {a}late 1");
    wait_until(|| disk.is_on("hanging"));
    other.check("BGREWRITEAOF\nPING -> PONG\nWAITAOF 1 1 50 -> [..., 0]\nMEMORY DOCTOR");
    assert!(other.info_number("aof_buffer_length") > 0);
    disk.turn_off("hang");
    writer.expect("OK");
}

#[test]
fn a_replica_keeps_a_bounded_part_of_the_stream_for_a_disk_that_hangs() {
    for ignores_disk in ["no", "yes"] {
        let (primary, disk) =
            (server("--client-output-buffer-limit replica 0 0 0"), FaultyDisk::new());
        let port = primary.address().port();
        let replica = disk.start(&format!(
            "{ON} --replica-ignore-disk-write-errors {ignores_disk} --replicaof 127.0.0.1 {port}"
        ));
        let (mut first, mut second) = (primary.client(), replica.client());
        wait_for_link(&mut second);
        second.wait_for_jobs();
        disk.turn_on("hang");
        let value = vec![b'x'; 1 << 20];
        (0..100).for_each(|_| _ = first.call_words(&[b"SET", &b"k"[..], &value]));
        first.check("SET k last");
        wait_until(|| second.info_number("aof_buffer_length") > 64 << 20);
        first.check(if ignores_disk == "yes" { "WAIT 1 0 -> 1" } else { "WAIT 1 300 -> 0" });
        assert!(second.info_number("aof_buffer_length") < 70 << 20);
        disk.turn_off("hang");
        catch_up(&mut first, &mut second);
        first.check("WAITAOF 0 1 0 -> [0, 1]");
        drop(replica);
        disk.start(ON).client().check(r#"GET k -> "last""#);
    }
}

#[test]
fn files_are_saved_where_folders_cannot_be_synced() {
    let disk = FaultyDisk::new();
    disk.turn_on("no-folder-sync");
    fs::write(disk.dir().join("russet.conf"), "appendonly yes\naclfile users.acl\n").unwrap();
    fs::write(disk.dir().join("users.acl"), "").unwrap();
    let process = disk.start("russet.conf");
    let mut client = process.client();
    client.check("SET a 1\nSAVE\nCONFIG REWRITE\nACL SAVE\nBGREWRITEAOF");
    client.wait_for_jobs();
    assert_eq!(client.info("aof_last_bgrewrite_status"), "ok");
    drop(process);
    disk.start("russet.conf").client().check(r#"GET a -> "1""#);
}

#[test]
fn the_start_removes_its_own_unfinished_files_and_no_others() {
    let server = TestServer::with(ON);
    let path = |name| server.dir.path().join(name);
    let own = [
        "temp-12-0-dump.rdb",
        "appendonlydir/temp-12-1-appendonly.aof.2.base.rdb",
        "appendonlydir/temp-12-2-appendonly.aof.manifest",
    ]
    .map(path);
    let others = ["temp-12-0-other.rdb", "temp-notes.txt", "temp-13-0-dump.rdb"].map(path);
    own.iter().chain(&others).for_each(|path| fs::write(path, "x").unwrap());
    let in_use = fs::File::open(&others[2]).unwrap();
    in_use.lock().unwrap();
    let _server = server.restart(ON);
    assert_eq!(own.map(|path| path.exists()), [false; 3]);
    assert_eq!(others.map(|path| path.exists()), [true; 3]);
}

#[test]
fn the_start_removes_drafts_of_the_configuration_and_acl_files() {
    let dir = tempfile::tempdir().unwrap();
    let drafts = ["temp-1-0-conf", "temp-1-1-users"].map(|name| dir.path().join(name));
    drafts.iter().for_each(|path| fs::write(path, "x").unwrap());
    fs::write(dir.path().join("conf"), "aclfile users").unwrap();
    fs::write(dir.path().join("users"), "").unwrap();
    let _process = crate::support::Process::start(dir.path(), "conf");
    assert_eq!(drafts.map(|path| path.exists()), [false; 2]);
}

#[test]
fn writers_that_outrun_a_snapshot_go_on_beside_it() {
    let server = TestServer::start();
    let (mut client, value) = (server.client(), "x".repeat(8000));
    // Past 32 MB of old values, a writer is slowed down, but it does not wait for the snapshot.
    client.pipeline((0..4400).map(|key| format!("SET {key} {value}")));
    client.check("CONFIG SET rdb-key-save-delay 600000000\nBGSAVE");
    client.pipeline((0..4400).map(|key| format!("SET {key} 1")));
    assert_eq!(client.info("rdb_bgsave_in_progress"), "1");
    client.check("BGSAVE CANCEL");
}
