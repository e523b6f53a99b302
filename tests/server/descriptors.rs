//! The limit on open files.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use tempfile::TempDir;

use crate::listeners::open_port;
use crate::support::certificates::Identity;
use crate::support::{Client, PATIENCE, Process};

fn set_limit(process: &Process, soft: usize, hard: usize) {
    let args = [format!("--pid={}", process.id()), format!("--nofile={soft}:{hard}")];
    assert!(Command::new("prlimit").args(args).status().unwrap().success());
}

/// Opens more idle connections than the server may have files, and waits until it has seen all.
fn flood(address: SocketAddr) -> Vec<TcpStream> {
    let idle = (0..130).map(|_| TcpStream::connect(address).unwrap()).collect();
    let mut last = TcpStream::connect(address).unwrap();
    last.set_read_timeout(Some(PATIENCE)).unwrap();
    last.read_to_end(&mut Vec::new()).unwrap();
    idle
}

/// Each kind of port closes the connection after this request.
fn wait_until_served(address: SocketAddr) {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(b"POST / HTTP/1.0\r\n\r\n").unwrap();
    if let Err(error) = socket.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
}

#[track_caller]
fn writes_its_files(client: &mut Client) {
    client.wait_for_jobs();
    client.check("SAVE -> OK\nBGREWRITEAOF");
    client.wait_for_jobs();
    assert_eq!(client.info("aof_last_bgrewrite_status"), "ok");
}

#[test]
fn no_port_can_take_the_descriptors_that_files_need() {
    let (dir, authority) = (TempDir::new().unwrap(), Identity::authority());
    let own = authority.issue();
    fs::write(dir.path().join("cert"), own.certificate_pem()).unwrap();
    fs::write(dir.path().join("key"), own.key_pem()).unwrap();
    let tls = "--tls-cert-file cert --tls-key-file key --tls-auth-clients no";
    for setting in ["port", "tls-port", "http-port"] {
        let process = Process::start(dir.path(), &format!("--io-threads 1 --appendonly yes {tls}"));
        let mut client = process.client();
        let address = open_port(&mut client, setting);
        // An HTTP port that began to serve under the low limit would take too few connections to reach it.
        wait_until_served(address);
        set_limit(&process, 128, 128);
        let _idle = flood(address);
        writes_its_files(&mut client);
        assert_ne!(client.info("rejected_connections"), "0");
    }
}

#[test]
fn nor_can_the_bus() {
    let dir = TempDir::new().unwrap();
    // No other test listens on this address, so the port stays free.
    let bus = std::net::TcpListener::bind("127.0.0.77:0").unwrap().local_addr().unwrap();
    let cluster = format!("--cluster-enabled yes --cluster-port {}", bus.port());
    let args = format!("--io-threads 1 --appendonly yes --bind 127.0.0.77 {cluster}");
    let process = Process::start(dir.path(), &args);
    let mut client = Client::connect((bus.ip(), process.address.port()).into());
    // It must have been accepted before the descriptors run out.
    client.call("PING");
    set_limit(&process, 128, 128);
    let _idle = flood(bus);
    writes_its_files(&mut client);
}

#[test]
fn a_client_without_a_descriptor_is_told_so_and_a_link_still_gets_one() {
    let (dir, other) = (TempDir::new().unwrap(), crate::support::TestServer::start());
    let process = Process::start(dir.path(), "--io-threads 1");
    let mut client = process.client();
    set_limit(&process, 128, 128);
    let _idle = flood(process.address);
    process.client().expect("-ERR max number of clients reached");
    client.check(&format!("SET a 1\nMIGRATE 127.0.0.1 {} a 0 60000 -> OK", other.address().port()));
}

#[test]
fn a_higher_maxclients_raises_the_limit_or_is_refused() {
    let dir = TempDir::new().unwrap();
    let process = Process::start(dir.path(), "--io-threads 1 --maxclients 10");
    set_limit(&process, 128, 1024);
    process.client().check(
        r#"
        CONFIG SET maxclients 600 -> OK
        CONFIG SET timeout 5 maxclients 5000 -> -ERR ...specified number of clients, try with 891
        CONFIG GET maxclients timeout -> ["maxclients", "600", "timeout", "0"]
        CONFIG SET maxclients 891 -> OK
        "#,
    );
    let limits = fs::read_to_string(format!("/proc/{}/limits", process.id())).unwrap();
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert_eq!(files.split_whitespace().next(), Some("1024"));
}
