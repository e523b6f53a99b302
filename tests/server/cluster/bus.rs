//! Who may speak on the bus.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

#[test]
fn only_a_node_that_knows_the_password_is_let_in() {
    let nodes = cluster(2, 1, &format!("{PATIENT} --requirepass one --masterauth one"));
    for args in ["", "--requirepass two"] {
        let stranger = Node::start(args);
        stranger.meet(&nodes[0]);
        nodes[1].meet(&stranger);
        wait_until(|| stranger.log().contains("No cluster link"));
        assert_eq!([stranger.fact("known_nodes"), nodes[0].fact("known_nodes")], ["1", "2"]);
    }
    wait_until(|| nodes[0].log().contains("has proved none of this node's passwords"));
}

/// Fails unless a new node with these settings is kept out.
fn keeps_out(nodes: &[Node], args: &str) {
    let stranger = Node::start(args);
    stranger.meet(&nodes[0]);
    nodes[0].meet(&stranger);
    wait_until(|| stranger.log().contains("No cluster link"));
    assert_eq!(stranger.fact("known_nodes"), "1");
    assert_eq!(nodes[0].fact("known_nodes"), nodes.len().to_string());
}

#[test]
fn a_cluster_forms_with_its_passwords_in_acl_rules_alone() {
    for rules in [
        "--user default on >secret ~* +@all",
        "--user default off --user admin on >secret ~* +@all",
        "--user default on nopass +ping --user admin on >secret ~* +@all",
    ] {
        let args = format!("{PATIENT} --user reader on >weak ~* +@read {rules}");
        let nodes = cluster(2, 2, &args);
        keeps_out(&nodes, "");
        // This user could not send CLUSTER MEET.
        keeps_out(&nodes, "--requirepass weak");
    }
}

#[test]
fn a_password_is_added_and_changed_node_by_node_while_the_cluster_serves() {
    let mut nodes = cluster(3, 3, QUICK);
    for password in ["one", "two"] {
        for at in 0..3 {
            // A restart makes the node open all its links anew.
            nodes[at].add_args(&format!("--requirepass {password}"));
            nodes[at].login = Some(password.into());
            nodes[at].restart();
            settle(&nodes);
            nodes[at].check("CLUSTER BUMPEPOCH -> ...\nCLUSTER SAVECONFIG -> OK");
            nodes[0].check("SET b 1 -> OK");
        }
    }
    keeps_out(&nodes, "--requirepass one");
    nodes.push(Node::start("--requirepass two"));
    nodes[3].meet(&nodes[0]);
    settle(&nodes);
}

#[test]
fn anything_else_on_the_bus_is_closed_and_harms_nothing() {
    let nodes = cluster(1, 1, PATIENT);
    let opening = [&b"RUSSET01"[..], &[0; 16]].concat();
    for bytes in [
        b"RCmb\0\0\x08\xd0".to_vec(),
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        [&opening, &b"\xff\xff\xff\xff"[..]].concat(),
        [&opening, &b"\0\0\0\x02{}"[..]].concat(),
    ] {
        let mut stream =
            TcpStream::connect((nodes[0].address.ip(), nodes[0].address.port() + 10_000)).unwrap();
        stream.write_all(&bytes).unwrap();
        let mut answer = Vec::new();
        _ = stream.read_to_end(&mut answer);
        assert!(answer.len() <= opening.len());
    }
    assert!(nodes[0].log().contains("it is a Redis or Valkey node"));
    nodes[0].check("SET b 1 -> OK");
}

/// The procedure in docs/cluster.md.
#[test]
fn replicas_follow_on_while_a_password_is_changed() {
    let mut nodes = cluster(4, 2, &format!("{QUICK} --requirepass old --masterauth old"));
    let mut count = 0;
    for step in
        ["ACL SETUSER default >new", "CONFIG SET masterauth new", "ACL SETUSER default <old"]
    {
        for at in 0..nodes.len() {
            nodes[at].check(&format!("{step} -> OK\nCLIENT KILL TYPE master"));
            nodes[at].login = Some("new".into());
            count += 1;
            nodes[0].check(&format!("INCR b -> {count}\nWAIT 1 0 -> 1"));
        }
    }
    settle(&nodes);
}
