use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use crate::support::{Client, TestServer};

/// Sets a port setting to a free port, and returns its address.
pub fn open_port(client: &mut Client, setting: &str) -> SocketAddr {
    loop {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let reply = client.call(&format!("CONFIG SET {setting} {}", address.port()));
        if !reply.is_error() {
            return address;
        }
        // Another test may have taken the port in between.
        assert!(reply.to_string().contains("in use"), "{reply}");
    }
}

#[test]
fn the_port_moves_and_clients_stay() {
    let server = TestServer::start();
    let mut client = server.client();
    let moved = open_port(&mut client, "port");
    assert_eq!(server.address(), moved);
    Client::connect(moved).check(&format!("CONFIG GET port -> [\"port\", \"{}\"]", moved.port()));
    client.check("PING -> PONG");
}

#[test]
fn an_address_that_is_dropped_is_free_at_once() {
    let server = TestServer::start();
    let (mut client, port) = (server.client(), server.address().port());
    client.check("CONFIG SET bind \"127.0.0.1 127.0.0.77\" -> OK");
    let second = SocketAddr::from(([127, 0, 0, 77], port));
    Client::connect(second).check("PING -> PONG");
    client.check("CONFIG SET bind 127.0.0.1 -> OK");
    TcpListener::bind(second).unwrap();
    server.client().check("PING -> PONG");
}

#[test]
fn a_failed_change_keeps_the_old_sockets_and_settings() {
    let server = TestServer::start();
    let (mut client, port) = (server.client(), server.address().port());
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let _taken_too = TcpListener::bind(("127.0.0.78", port)).unwrap();
    client.check(&format!(
        r#"
        CONFIG SET timeout 500 port {} -> ...'port') - Unable to listen on this port...in use...
        CONFIG SET bind "127.0.0.79 127.0.0.78" -> ...'bind') - Failed to bind to specified addresses...
        CONFIG SET bind "127.0.0.1 127.0.0.1" -> ...ask for it twice
        CONFIG GET timeout bind -> ["timeout", "0", "bind", "127.0.0.1"]
        "#,
        taken.local_addr().unwrap().port()
    ));
    TcpListener::bind(("127.0.0.79", port)).unwrap();
    server.client().check("PING -> PONG");
}

#[test]
fn a_unix_socket_has_the_mode_that_is_asked_for() {
    let server = TestServer::with("--unixsocket s --unixsocketperm 660");
    let path = server.dir.path().join("s");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o660);
    let (mut socket, mut reply) = (UnixStream::connect(path).unwrap(), [0; 7]);
    socket.write_all(b"PING\r\n").unwrap();
    socket.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"+PONG\r\n");
}
