//! Passwords, TLS, and the addresses that go over the links.

use std::fs;

use super::deployment::Make::Russet;
use super::deployment::{Node, Port, monitor};
use crate::support::certificates::Identity;
use crate::support::wait_until;

/// Whether the sentinel has had good replies from the primary and from one other sentinel.
fn is_in_touch(sentinel: &Node) -> bool {
    let (primary, peers) = (sentinel.primary(), sentinel.members("SENTINELS"));
    let answers = |it: &std::collections::HashMap<String, String>| it["last-ping-sent"] == "0";
    primary["runid"].len() == 40 && answers(&primary) && peers.len() == 1 && answers(&peers[0])
}

#[test]
fn it_logs_in_to_servers_and_to_other_sentinels() {
    let rights = "&__sentinel__:hello +multi +slaveof +ping +exec +subscribe +config|rewrite +role \
                  +publish +info +client|setname +client|kill +script|kill";
    let server = Node::server(Russet, &format!("requirepass x\nuser watch on >right {rights}"));
    let config = monitor(server.port(), 2) + "sentinel auth-user m watch\nrequirepass shared\n";
    let mut first = Node::sentinel(Russet, &format!("{config}sentinel auth-pass m wrong"));
    first.client().check("SENTINEL MYID -> -NOAUTH...");
    wait_until(|| first.read("log").contains("refuses AUTH: WRONGPASS"));
    first.password = Some("shared");
    first.client().check("SENTINEL SET m auth-pass right\nACL SETUSER peer on >own +@all &*");

    // The first uses its own password on the second, which has a user on the first.
    let login = "sentinel sentinel-user peer\nsentinel sentinel-pass own";
    let mut second =
        Node::sentinel(Russet, &format!("{config}sentinel auth-pass m right\n{login}"));
    second.password = Some("shared");
    wait_until(|| is_in_touch(&first) && is_in_touch(&second));
    assert!(first.call("CLIENT LIST").text().contains("user=peer"));
    assert!(!first.read("log").contains("right"));
}

#[test]
fn a_failover_goes_over_tls_and_by_renamed_commands() {
    let authority = Identity::authority();
    let own = authority.issue().pem();
    let ports = [(); 4].map(|()| Port::new());
    let start = |index: usize, args, config: &str| {
        let tls = "tls-cert-file own\ntls-key-file own\ntls-ca-cert-file ca\ntls-replication yes";
        let port = ports[index].number;
        let node = Node::new(Russet, args, &format!("{tls}\ntls-port {port}\n{config}"));
        fs::write(node.path("ca"), authority.certificate_pem()).unwrap();
        fs::write(node.path("own"), &own).unwrap();
        node.started()
    };
    let usual = "save ''\nrename-command config hidden\nrepl-diskless-sync-delay 0";
    let mut primary = start(0, "", usual);
    let replica = start(1, "", &format!("{usual}\nreplicaof 127.0.0.1 {}", ports[0].number));
    wait_until(|| replica.call("INFO replication").text().contains("status:up"));
    let config = monitor(ports[0].number, 2) + "sentinel rename-command m CONFIG hidden";
    let sentinels = [2, 3].map(|index| start(index, "--sentinel", &config));
    wait_until(|| sentinels.iter().all(|it| is_in_touch(it) && it.members("REPLICAS").len() == 1));
    assert_eq!(sentinels[0].members("SENTINELS")[0]["port"], ports[3].number.to_string());

    primary.kill();
    for sentinel in &sentinels {
        let settings = "SENTINEL SET m down-after-milliseconds 2000 failover-timeout 5000";
        sentinel.client().check(&format!("SENTINEL DEBUG tilt-period 1000\n{settings}"));
    }
    wait_until(|| sentinels.iter().all(|it| it.primary()["port"] == ports[1].number.to_string()));
    assert!(!replica.read("conf").contains("replicaof"));
}

#[test]
fn host_names_are_resolved_and_announced_on_request() {
    let server = Node::server(Russet, "");
    let port = server.port();
    let named = Node::sentinel(
        Russet,
        "sentinel announce-ip localhost\nsentinel announce-hostnames yes\nsentinel resolve-hostnames yes",
    );
    named.client().check(&format!("SENTINEL MONITOR m localhost {port} 2"));
    let plain = Node::sentinel(Russet, &(monitor(port, 2) + "sentinel resolve-hostnames yes"));
    wait_until(|| is_in_touch(&named) && is_in_touch(&plain));
    assert_eq!(named.primary()["ip"], "localhost");
    assert_eq!(plain.members("SENTINELS")[0]["ip"], "127.0.0.1");

    let id = "a".repeat(40);
    plain.client().check(&format!(
        r#"SENTINEL IS-MASTER-DOWN-BY-ADDR localhost {port} 1 {id} -> [0, "{id}", 1]"#
    ));
    assert!(plain.read("conf").contains("known-sentinel m localhost"));
    plain.client().check("SENTINEL CONFIG SET resolve-hostnames no");
    assert!(!plain.read("conf").contains("localhost"));
}

#[test]
fn the_announced_address_goes_into_the_hello() {
    let (server, announced) = (Node::server(Russet, ""), Port::new());
    let mut listener = server.client();
    listener.check("SUBSCRIBE __sentinel__:hello");
    let (port, announced) = (server.port(), announced.number);
    let config = format!("sentinel announce-ip 127.0.0.2\nsentinel announce-port {announced}");
    let sentinel = Node::sentinel(Russet, &(monitor(port, 2) + &config));
    let id = sentinel.call("SENTINEL MYID").text();
    listener.expect(&format!(r#"[..., "127.0.0.2,{announced},{id},0,m,127.0.0.1,{port},0"]"#));
}
