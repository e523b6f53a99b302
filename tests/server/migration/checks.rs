//! What is refused before anything is written, and the copy by SCAN.

use super::*;
use crate::cluster::{PATIENT, cluster};
use crate::support::certificates::Identity;

#[test]
fn a_check_lists_every_obstacle_at_once_and_changes_nothing() {
    let (source, nodes) = (server(""), cluster(1, 1, PATIENT));
    source.client().check(
        "SET fine 1
        TS.CREATE raw
        TS.CREATE hourly
        TS.CREATERULE raw hourly AGGREGATION avg 3600000
        SWAPDB 5 6
        SELECT 3
        MSET a 1 b 2 c 3 d 4",
    );
    nodes[0].check(&format!("SET present 1\nFUNCTION LOAD {LIBRARY}"));
    let before = nodes[0].client().fingerprint();
    for options in ["--check", "--cut-over"] {
        assert_says(
            &Tool::start(options, source.address(), nodes[0].address).ends_with(1),
            &[
                "Checked 7 keys.",
                "- keys in databases past 0, the target's last: 4 (",
                " in database 3, ...)",
                "- time series with compaction rules: 2 (",
                "- Calls of SWAPDB, a command that the target lacks: 1.",
                "- The target is not empty. Its keys: 1 (present)",
                "- The target is not empty. Its libraries of functions: 1 (lib)",
            ],
        );
    }
    assert_eq!(nodes[0].client().fingerprint(), before);
    source.client().check("SET fine 2 -> OK");

    source.client().check("SAVE");
    let file = source.dir.path().join("dump.rdb");
    let args = format!("--check {} {}", file.display(), url(nodes[0].address));
    assert_says(&Tool::with(&args).ends_with(1), &["the target's last: 4 ("]);
}

#[test]
fn a_check_that_passes_writes_nothing() {
    let (source, target) = (server(""), server(""));
    source.client().check("SET a 1\nSAVE");
    let file = source.dir.path().join("dump.rdb").display().to_string();
    for source in [url(source.address()), file] {
        let output =
            Tool::with(&format!("--check {source} {}", url(target.address()))).ends_with(0);
        assert_says(&output, &["Checked 1 key: everything can arrive."]);
    }
    target.client().check("DBSIZE -> 0");
}

#[test]
fn a_file_may_hold_a_type_that_no_target_can_get() {
    let target = server("");
    // A key `k` of the type `AAAAAAAAA`, with no field, and no checksum.
    let file = [&b"REDIS0011\xfe\x00\x07\x01k\x81"[..], &[0; 8], b"\x00\xff", &[0; 8]].concat();
    let path = target.dir.path().join("foreign.rdb");
    let args = format!("--check {} {}", path.display(), url(target.address()));
    fs::write(&path, &file).unwrap();
    let expected = "keys of the type AAAAAAAAA, which Russet cannot read: 1 (k)";
    assert_says(&Tool::with(&args).ends_with(1), &[expected]);
    fs::write(&path, &file[..18]).unwrap();
    assert_says(&Tool::with(&args).ends_with(1), &["it ends in the middle of a record"]);
}

#[test]
fn what_cannot_be_a_source_or_a_target_is_named() {
    let (source, locked) = (server(""), server("--requirepass secret"));
    let replica = server(&format!("--replicaof 127.0.0.1 {}", source.address().port()));
    let fenced = server("--min-replicas-to-write 5");
    let [source, locked, replica, fenced] =
        [&source, &locked, &replica, &fenced].map(|it| url(it.address()));
    for (args, expected) in [
        (format!("{source} {source}"), "the source and the target are the same"),
        (format!("{source} {replica}"), "is a replica; give the URL of 127.0.0.1:"),
        (format!("{source} {locked}"), "it needs a password"),
        (format!("{source} {}", locked.replace("//", "//:wrong@")), "the login is refused"),
        (format!("{source} {fenced}"), "takes no writes: its min-replicas-to-write is 5"),
        (format!("{source}/2 {fenced}"), "every database moves"),
        (format!("dump.rdb {source}"), "a file can only be checked"),
        (format!("--spool-dir absent {source} {fenced}"), "the folder of --spool-dir"),
        (format!("{source} http://host"), "the URL is not of the form"),
    ] {
        let output = Tool::with(&args).ends_with(1);
        assert_says(&output, &[expected]);
        assert!(!output.contains("wrong@"), "{output}");
    }
}

#[test]
fn a_source_that_forbids_psync_and_config_is_copied_by_scan() {
    let (source, target) = (server(""), server(""));
    let mut client = source.client();
    client.check(&format!(
        "ACL SETUSER tenant on >secret ~* &* +@all -psync -config
        FUNCTION LOAD {LIBRARY}
        DEBUG POPULATE 3000
        HSET hash a 1 b 2
        HEXPIRE hash 100000 FIELDS 1 a
        SET brief 1 EX 100000"
    ));
    let urls = format!("redis://tenant:secret@{} {}", source.address(), url(target.address()));
    for options in ["--check", "--cut-over"] {
        let output = Tool::with(&format!("{options} {urls}")).ends_with(1);
        assert_says(&output, &["forbids PSYNC", "forbids CONFIG", "--scan copies it by SCAN"]);
    }
    target.client().check("DBSIZE -> 0");
    assert_says(&Tool::with(&format!("--scan {urls}")).ends_with(0), &["Every key is verified"]);
    target.client().check("FCALL seven 0 -> 7");
    assert_eq!(target.client().call("DEBUG DIGEST"), client.call("DEBUG DIGEST"));
}

#[test]
fn a_copy_by_scan_fails_if_the_source_is_not_idle() {
    let (source, target) = (server(""), server(""));
    source.client().check("SET counter 0");
    let (mut client, mut observer) = (source.client(), target.client());
    // The target keeps the copy waiting, which has read the source by then.
    observer.check("CLIENT PAUSE 100000 WRITE");
    let tool = Tool::start("--scan", source.address(), target.address());
    wait_until(|| observer.call("CLIENT LIST").text().contains("flags=b"));
    client.check("INCR counter");
    observer.check("CLIENT UNPAUSE");
    assert_says(&tool.ends_with(1), &["the source was not idle: the key counter has changed"]);
}

#[test]
fn both_sides_may_need_tls_and_a_password() {
    let authority = Identity::authority();
    let args = "--repl-diskless-sync-delay 0 --tls-auth-clients no";
    let [(source, from), (target, to)] = [(); 2].map(|()| crate::tls::serve(&authority, args));
    source.client().check("SET a 1\nCONFIG SET requirepass one");
    target.client().check("CONFIG SET requirepass two");
    let trusted = source.dir.path().join("ca");
    let urls = format!("rediss://:one@{from} rediss://:two@{to}");
    Tool::with(&format!("--cut-over --cacert {} {urls}", trusted.display())).ends_with(0);
    target.client().check("AUTH two\nGET a -> \"1\"");
}
