//! A command waits only for the keys that it needs. Each test holds something for as long as it
//! likes, and the others must get through meanwhile.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::support::{Client, TestServer, wait_until};

const NEVER_BUSY: &str = "--busy-reply-threshold 0";

/// A client whose script holds the wide token and `key` until SCRIPT KILL.
fn holder(server: &TestServer, key: &str) -> Client {
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("SUBSCRIBE held");
    let script = "redis.call('exists', ARGV[1]) redis.call('publish', 'held', 1) while true do end";
    client.send_bytes(Client::encode(&["EVAL", script, "0", key]));
    listener.read();
    client
}

fn release(server: &TestServer, mut holder: Client) {
    // A script can be killed once it has run for a millisecond.
    wait_until(|| !server.client().call("SCRIPT KILL").is_error());
    assert!(holder.read().is_error());
}

/// In a cluster of one node a key's slot picks its stripe, so `{a}` and `{b}` are on different ones.
fn server_with_known_stripes() -> TestServer {
    let server = TestServer::with(&format!("{NEVER_BUSY} --cluster-enabled yes"));
    let mut client = server.client();
    client.check("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until(|| !client.call("SET {a} 0").is_error());
    server
}

#[test]
fn the_clients_of_a_hot_key_do_not_wait_for_a_script_on_another() {
    let server = server_with_known_stripes();
    let holder = holder(&server, "{b}");
    std::thread::scope(|scope| {
        for mut client in (0..16).map(|_| server.client()) {
            scope.spawn(move || client.pipeline(["INCR {a}"; 2000]));
        }
    });
    assert_eq!(server.client().call("GET {a}").text(), "32000");
    release(&server, holder);
}

#[test]
fn figures_need_no_stripe_and_a_wait_for_all_stripes_holds_none() {
    let server = server_with_known_stripes();
    let holder = holder(&server, "{b}");
    let (mut client, mut wide) = (server.client(), server.client());
    wide.send("KEYS *");
    wait_until(|| client.call("CLIENT LIST").text().contains("cmd=keys"));
    client.check("DBSIZE -> 1");
    assert!(client.call("INFO everything").text().contains("db0:keys=1,"));
    let stripe_of = |client: &mut Client, key: &str| {
        client.call(&format!("CLUSTER KEYSLOT {key}")).integer() % 1024
    };
    let held = stripe_of(&mut client, "{b}");
    for key in (0..2000).map(|number| format!("k{number}")) {
        if stripe_of(&mut client, &key) != held {
            assert!(!client.call(&format!("GET {key}")).is_error());
        }
    }
    release(&server, holder);
    assert_eq!(wide.read().items().len(), 1);
}

#[test]
fn a_push_does_not_wait_for_the_destination_of_a_blocked_move() {
    let server = TestServer::with(NEVER_BUSY);
    // The server runs in this process, and so hashes as this does.
    let stripe_of = |name: &str| store::Key::new(name.as_bytes()).hash.stripe();
    let mut targets = (0..).map(|number| format!("target{number}"));
    let target = targets.find(|name| stripe_of(name) != stripe_of("source")).unwrap();
    let mut mover = server.blocked(&format!("BLMOVE source {target} LEFT LEFT 0"));
    let holder = holder(&server, &target);
    let mut pusher = server.client();
    pusher.check("RPUSH source job -> 1");
    release(&server, holder);
    assert_eq!(mover.read().text(), "job");
    server.client().check(&format!("LLEN source -> 0\nLLEN {target} -> 1"));
}

#[test]
fn migrate_holds_only_its_own_keys_while_the_target_is_silent() {
    let server = TestServer::start();
    let target = TcpListener::bind("127.0.0.1:0").unwrap();
    let (mut mover, mut writer, mut other) = (server.client(), server.client(), server.client());
    mover.check("SET moving old");
    mover
        .send(&format!("MIGRATE 127.0.0.1 {} moving 0 60000", target.local_addr().unwrap().port()));
    let (mut link, _) = target.accept().unwrap();
    assert!(link.read(&mut [0; 1024]).unwrap() > 0);

    writer.send("APPEND moving new");
    // So many keys are on every stripe.
    other.pipeline((0..20_000).map(|number| format!("SET k{number} 1")));
    link.write_all(b"+OK\r\n+OK\r\n").unwrap();
    mover.expect("OK");
    writer.expect("3");
    assert_eq!(other.call("GET moving").text(), "new");
}
