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
    wait_until(|| nodes[0].log().contains("has not proved this node's masterauth or requirepass"));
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
