use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use super::deployment::Make::{Redis, Russet};
use super::deployment::{Node, Port, monitor};
use crate::support::russet;

fn refusal(node: &Node, args: &str) -> String {
    let output = russet(node.dir.path()).args(args.split(' ')).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

/// The stored file, with its servers and sentinels on ports that the test holds.
fn stored_file(ports: &[Port; 5]) -> String {
    let text = include_str!("../formats/sentinel/sentinel.conf");
    let stored = ["27101", "27102", "27103", "27112", "27113"];
    let lines = text.lines().filter(|line| line.starts_with("sentinel")).map(|line| {
        let moved = |word| stored.iter().position(|&it| it == word).map(|it| ports[it].number);
        let words =
            line.split(' ').map(|word| moved(word).map_or(word.into(), |it| it.to_string()));
        words.collect::<Vec<_>>().join(" ") + "\n"
    });
    lines.collect()
}

fn has_stored_state(sentinel: &Node, ports: &[Port; 5]) {
    let (port, id) = (ports[1].number, "a".repeat(40));
    sentinel.client().check(&format!(
        r#"
        SENTINEL MYID -> "8c3d4a2cfb9de5520fd8ba144b4b0874cbc3fcab"
        SENTINEL MASTER m -> [..."port", "{port}"..."down-after-milliseconds", "60000"..."config-epoch", "1", "num-slaves", "2", "num-other-sentinels", "2", "quorum", "2", "failover-timeout", "10000"...]
        SENTINEL CONFIG GET sentinel-pass -> ["sentinel-pass", "a \"b\"\xff"]
        SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} 1 {id} -> [0, "*", 1]
        "#
    ));
}

#[test]
fn the_stored_format_opens() {
    let ports = [(); 5].map(|()| Port::new());
    has_stored_state(&Node::sentinel(Russet, &stored_file(&ports)), &ports);
}

#[test]
#[ignore = "needs Redis"]
fn redis_reads_our_file_and_we_read_its_rewrite() {
    let ports = [(); 5].map(|()| Port::new());
    let real = Node::sentinel(Redis, &stored_file(&ports));
    has_stored_state(&real, &ports);
    real.client().check("SENTINEL FLUSHCONFIG");
    let mut ours = Node::new(Russet, "", "");
    fs::write(ours.path("conf"), real.read("conf")).unwrap();
    ours.args = ["--sentinel", "--port", &ours.port().to_string()].map(String::from).into();
    has_stored_state(&ours.started(), &ports);
}

#[test]
fn a_rewrite_keeps_the_users_text_and_every_change() {
    let absent = Port::new();
    let port = absent.number;
    let config = format!(
        "# patience\r\nSENTINEL Down-After-Milliseconds m 50000\r\n\r\n# the primary\r\n{}",
        monitor(port, 2)
    );
    let mut sentinel = Node::sentinel(Russet, &config);
    assert!(
        sentinel.read("conf").contains("# patience\r\nsentinel down-after-milliseconds m 50000")
    );
    let (id, voted) = (sentinel.call("SENTINEL MYID"), "a".repeat(40));
    let ask = format!("SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} 9");
    sentinel.client().check(&format!(
        r#"
        SENTINEL SET m quorum 3 auth-pass "x\nport 1" rename-command config hidden
        SENTINEL MONITOR "other one" 127.0.0.1 {port} 1
        ACL SETUSER bob on >secret +sentinel|masters
        SENTINEL CONFIG SET loglevel warning
        {ask} {voted} -> [0, "{voted}", 9]
        "#
    ));
    sentinel.kill();
    let saved = sentinel.read("conf");
    assert!(saved.contains(&format!("# the primary\r\n{}", monitor(port, 3))), "{saved}");

    sentinel.start();
    assert_eq!(sentinel.read("conf"), saved);
    fs::remove_file(sentinel.path("conf")).unwrap();
    sentinel.client().check(&format!(
        r#"
        SENTINEL MYID -> {id}
        ROLE -> ["sentinel", ["m", "other one"]]
        SENTINEL CONFIG GET loglevel -> ["loglevel", "warning"]
        {ask} {} -> [0, "*", 9]
        SENTINEL FLUSHCONFIG
        AUTH bob secret
        SENTINEL MYID -> -NOPERM...
        "#,
        "b".repeat(40)
    ));
    assert_eq!(sentinel.read("conf"), saved);
}

#[test]
fn the_file_knows_better_than_an_include_or_an_option() {
    let ports = [(); 2].map(|()| Port::new());
    let [old, new] = ports.each_ref().map(|port| port.number);
    let args = format!("--sentinel monitor n 127.0.0.1 {old} 1");
    let mut sentinel = Node::new(Russet, &args, "include base");
    fs::write(sentinel.path("base"), monitor(old, 2)).unwrap();
    sentinel.start();
    let hello = format!("127.0.0.1,{old},{},1,m,127.0.0.1,{new},1", "a".repeat(40));
    sentinel.client().check(&format!("PUBLISH __sentinel__:hello {hello}\nSENTINEL FLUSHCONFIG"));
    sentinel.kill();
    sentinel.start();
    sentinel.client().check(r#"ROLE -> ["sentinel", ["m", "n"]]"#);
    assert_eq!(sentinel.primary()["port"], new.to_string());
}

#[test]
fn no_vote_is_given_while_the_file_cannot_be_saved() {
    let absent = Port::new();
    let sentinel = Node::sentinel(Russet, &monitor(absent.number, 2));
    let id = "a".repeat(40);
    let ask = format!("SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {} 1 {id}", absent.number);
    fs::remove_file(sentinel.path("conf")).unwrap();
    fs::create_dir(sentinel.path("conf")).unwrap();
    sentinel
        .client()
        .check(&format!("{ask} -> -ERR Failed to save config file...\nSENTINEL MASTERS"));
    fs::remove_dir(sentinel.path("conf")).unwrap();
    crate::support::wait_until(|| !sentinel.call(&ask).is_error());
    assert!(sentinel.read("conf").contains("sentinel leader-epoch m 1\n"));
}

#[test]
fn a_broken_or_read_only_file_stops_the_start() {
    let absent = Port::new();
    let (port, good) = (absent.number, monitor(absent.number, 2));
    for (line, reason) in [
        ("sentinel hunter2", "unknown directive"),
        ("sentinel auth-pass hunter2", "wrong number of arguments"),
        ("sentinel auth-pass x hunter2", "no 'sentinel monitor' line has a master of this name"),
        ("sentinel auth-pass m \"hunter2", "unbalanced quotes"),
        ("sentinel parallel-syncs m 0", "sentinel parallel-syncs: invalid value"),
        ("sentinel myid x", "40 letters or digits"),
        ("sentinel current-epoch -1", "an epoch must be"),
        ("sentinel notification-script m conf", "is not executable"),
        (good.trim(), "another line already monitors"),
        (&format!("sentinel monitor n localhost {port} 1"), "resolve-hostnames yes"),
        (&format!("sentinel monitor n 127.0.0.1 {port} 0"), "quorum must be 1 or greater"),
    ] {
        let node = Node::new(Russet, "", &format!("{good}{line}"));
        let (before, error) = (node.read("conf"), refusal(&node, "conf --sentinel"));
        assert!(error.starts_with("russet: conf, line 5: ") && error.contains(reason), "{error}");
        assert!(!error.contains("hunter2") && node.read("conf") == before);
    }
    let node = Node::new(Russet, "", &good);
    assert!(refusal(&node, "conf").contains("line 4: 'sentinel' lines need the option --sentinel"));
    assert!(refusal(&node, "--sentinel").contains("needs a configuration file"));

    fs::set_permissions(node.path("conf"), Permissions::from_mode(0o444)).unwrap();
    let read_only =
        "conf: a sentinel must be able to rewrite this file in its folder: it is read-only";
    assert!(refusal(&node, "--sentinel conf").contains(read_only));
    // By this name it needs no option.
    let output = russet(node.dir.path()).arg0("/usr/bin/redis-sentinel").arg("conf").output();
    assert!(String::from_utf8(output.unwrap().stderr).unwrap().contains(read_only));
}
