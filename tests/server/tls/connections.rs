//! The life of a connection, from its handshake to its closing alert.

use std::io::Read;
use std::net::Shutdown;

use super::{Link, serve};
use crate::support::certificates::Identity;
use crate::support::{Client, wait_until};

#[test]
fn large_replies_arrive_whole_also_before_a_close() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "");
    let mut link = Link::open(address, ours.client(Some(&ours.issue()))).unwrap();
    let (value, mut observer) = ("0123456789".repeat(100_000), server.client());
    link.send(&["SET", "k", &value]).unwrap();
    link.read();
    for (round, last) in ["PING", "QUIT"].into_iter().enumerate() {
        (0..10).for_each(|_| link.send(&["GET", "k"]).unwrap());
        link.send(&["INCR", "rounds"]).unwrap();
        link.send(&[last]).unwrap();
        // By now the socket is full, and the rest waits in the server.
        wait_until(|| observer.call("GET rounds").to_string() == format!("\"{}\"", round + 1));
        (0..10).for_each(|_| assert!(link.read().text() == value));
        assert!(link.read().integer() > 0 && !link.read().is_error());
    }
    assert_eq!(link.0.read(&mut [0]).unwrap(), 0, "the closing alert comes");
}

#[test]
fn a_client_that_stops_sending_without_the_closing_alert_gets_its_replies() {
    let ours = Identity::authority();
    let (_server, address) = serve(&ours, "--tls-auth-clients no");
    let mut link = Link::open(address, ours.client(None)).unwrap();
    let value = "x".repeat(100_000);
    (0..100).for_each(|_| link.send(&["ECHO", &value]).unwrap());
    link.0.get_ref().get_ref().shutdown(Shutdown::Write).unwrap();
    (0..100).for_each(|_| assert!(link.read().text() == value));
}

#[test]
fn a_stalled_handshake_holds_up_nobody_and_is_ended() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "--io-threads 1 --tls-auth-clients no");
    let mut stalled = Client::connect(address);
    stalled.send_bytes([22, 3, 1]);
    let mut plain = Client::connect(address);
    plain.send("PING");
    plain.expect_closed();
    assert!(Link::open(address, ours.client(None)).is_ok());
    server.client().check("CONFIG SET timeout 1");
    Client::connect(address).expect_closed();
}

#[test]
fn a_client_too_many_is_told_so() {
    let ours = Identity::authority();
    let (server, address) = serve(&ours, "--tls-auth-clients no");
    let mut only = server.client();
    only.check("CONFIG SET maxclients 1");
    let refusal = Link::open(address, ours.client(None)).err().unwrap();
    assert!(refusal.to_string().contains("max number of clients"), "{refusal}");
}

#[test]
fn the_two_ports_can_trade_places_but_not_share_one() {
    let ours = Identity::authority();
    let (server, secure) = serve(&ours, "--tls-auth-clients no");
    let plain = server.address();
    server.client().check(&format!(
        "CONFIG SET tls-port {0} -> ...ask for it twice\nCONFIG SET tls-port {0} port {1} -> OK",
        plain.port(),
        secure.port()
    ));
    Client::connect(secure).check("PING -> PONG");
    assert!(Link::open(plain, ours.client(None)).is_ok());
}
