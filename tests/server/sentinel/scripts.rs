use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::deployment::Make::Russet;
use super::deployment::{Node, Port, monitor};
use crate::support::wait_until;

/// Another process writes it: a file that this one has open while a test forks cannot be run.
fn install(sentinel: &Node, body: &str) {
    fs::write(sentinel.path("draft"), format!("#!/bin/sh\n{body}\n")).unwrap();
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.current_dir(&sentinel.dir).args(["draft", "a script"]).status().unwrap().success()
    );
    fs::set_permissions(sentinel.path("a script"), Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn scripts_get_their_arguments_as_they_are() {
    let ports = [(); 2].map(|()| Port::new());
    let [old, new] = ports.each_ref().map(|port| port.number);
    let name = "$(touch oops); *";
    let config = format!(
        "sentinel monitor '{name}' 127.0.0.1 {old} 2\n\
         sentinel notification-script '{name}' 'a script'\n\
         sentinel client-reconfig-script '{name}' 'a script'"
    );
    let sentinel = Node::new(Russet, "--sentinel", &config);
    install(&sentinel, r#"IFS='|'; echo "$*" >> calls"#);
    let sentinel = sentinel.started();
    let hello = format!("127.0.0.1,{old},{},1,{name},127.0.0.1,{new},1", "a".repeat(40));
    sentinel.client().call_words(&["PUBLISH", "__sentinel__:hello", &hello]);
    for call in [
        format!("+monitor|master {name} 127.0.0.1 {old} quorum 2"),
        format!("+switch-master|{name} 127.0.0.1 {old} 127.0.0.1 {new}"),
        format!("{name}|observer|start|127.0.0.1|{old}|127.0.0.1|{new}"),
    ] {
        wait_until(|| sentinel.read("calls").lines().any(|line| line == call));
    }
    assert!(!sentinel.path("oops").exists() && !sentinel.read("calls").contains("+slave"));
}

#[test]
fn a_script_is_retried_given_up_or_killed() {
    let absent = Port::new();
    let config = monitor(absent.number, 2) + "sentinel deny-scripts-reconfig no";
    let sentinel = Node::sentinel(Russet, &config);
    install(
        &sentinel,
        "echo $1 >> calls\ncase $1 in +set) exit 1;; +reset-master) exit 2;; -monitor) exec sleep 60;; esac",
    );
    let (mut client, mut listener) = (sentinel.client(), sentinel.client());
    listener.check("PSUBSCRIBE -script-*");
    client.check(
        "SENTINEL SET m notification-script missing -> -ERR Notification script seems non existing...
         SENTINEL DEBUG script-retry-delay 1
         SENTINEL SET m notification-script 'a script'",
    );
    listener.expect(r#"[..., "-script-error", "a script 0 1"]"#);
    client.check("SENTINEL RESET m");
    listener.expect(r#"[..., "-script-error", "a script 0 2"]"#);
    let count = |event| sentinel.read("calls").lines().filter(|line| *line == event).count();
    assert_eq!([count("+set"), count("+reset-master")], [10, 1]);

    client.check("SENTINEL REMOVE m");
    wait_until(|| count("-monitor") == 1);
    client.check(
        r#"SENTINEL PENDING-SCRIPTS -> [...["argv", ["a script", "-monitor", ...], "flags", "running", "pid", ..., "run-time", ..., "retry-num", "1"]]
           SENTINEL DEBUG script-max-runtime 1 script-retry-delay 600000"#,
    );
    listener.expect(r#"[..., "-script-timeout", "a script ..."]"#);
    wait_until(|| client.call("SENTINEL PENDING-SCRIPTS").to_string().contains("scheduled"));
}
