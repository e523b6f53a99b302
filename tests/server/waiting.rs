//! Clients that wait, for an element or for a key, while other things happen to them.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::{Client, Frame, TestServer, wait_until};

const INCR_UNDECLARED: &str = r#"EVAL "return redis.call('INCR', ARGV[1])" 0"#;

/// A MIGRATE that holds its key until its target refuses it.
struct HeldKey {
    client: Client,
    target: TcpStream,
}

impl HeldKey {
    fn new(server: &TestServer, key: &str) -> Self {
        let (listener, mut client) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.client());
        let port = listener.local_addr().unwrap().port();
        client.check(&format!("SET {key} 1"));
        client.send(&format!("MIGRATE 127.0.0.1 {port} {key} 0 60000"));
        let mut target = listener.accept().unwrap().0;
        target.read_exact(&mut [0]).unwrap();
        Self { client, target }
    }

    fn release(mut self) {
        self.target.write_all(b"+OK\r\n-ERR no\r\n").unwrap();
        self.client.expect("-ERR...");
    }
}

fn unix_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

fn next_reply(client: &mut Client) -> (usize, Frame) {
    let mut pushes = 0;
    loop {
        match client.read() {
            Frame::Many(b'>', _) => pushes += 1,
            reply => return (pushes, reply),
        }
    }
}

#[test]
fn a_script_that_is_woken_often_while_it_waits_leaves_the_token_free() {
    let server = TestServer::with("--busy-reply-threshold 600000");
    let (mut first, mut publisher) = (server.client(), server.client());
    let mut subscribers: Vec<_> = (0..12).map(|_| server.client()).collect();
    for (channel, subscriber) in subscribers.iter_mut().enumerate() {
        subscriber.check(&format!("HELLO 3\nSUBSCRIBE {channel}"));
    }
    let held = HeldKey::new(&server, "held");
    first.send(&format!("{INCR_UNDECLARED} held"));
    subscribers.iter_mut().for_each(|it| it.send(&format!("{INCR_UNDECLARED} count")));
    // Some get just over 256 messages, where a count of one byte would start over.
    for round in 0..250 + subscribers.len() {
        for channel in round.saturating_sub(249)..subscribers.len() {
            publisher.check(&format!("PUBLISH {channel} x"));
        }
    }
    held.release();
    first.expect("2");
    subscribers.iter_mut().for_each(|it| assert!(!next_reply(it).1.is_error()));
    first.check(&format!("{INCR_UNDECLARED} count -> 13\nCLIENT PAUSE 1"));
}

#[test]
fn a_scripts_clock_goes_on_while_it_waits_for_a_key() {
    let server = TestServer::with("--busy-reply-threshold 600000");
    let (mut client, held) = (server.client(), HeldKey::new(&server, "lock"));
    client.send(r#"EVAL "return redis.call('SET', ARGV[1], 'mine', 'PX', 100000)" 0 lock"#);
    let sent = unix_millis();
    wait_until(|| unix_millis() > sent + 300);
    let released = unix_millis();
    held.release();
    client.expect("OK");
    // The server's clock may differ from the system's by a little.
    assert!(client.call("PEXPIRETIME lock").integer() >= released + 100_000 - 50);
}

#[test]
fn the_totals_include_a_change_that_a_client_has_heard_of() {
    for (listen, tell) in [
        ("SUBSCRIBE __keyevent@0__:set", "PING"),
        ("SUBSCRIBE news", "PUBLISH news x"),
        ("CLIENT TRACKING ON\nGET k", "PING"),
    ] {
        for (ask, expected) in
            [("DBSIZE", "1"), ("INFO keyspace", "keys=1,"), ("RANDOMKEY", "\"k\"")]
        {
            let server = TestServer::with("--io-threads 4 --notify-keyspace-events E$");
            let (mut writer, mut listener) = (server.client(), server.client());
            listener.check(&format!("HELLO 3\n{listen}"));
            writer.send(&format!("MULTI\nSET k v\n{tell}\nDEBUG SLEEP 0.1\nEXEC"));
            assert!(matches!(listener.read(), Frame::Many(b'>', _)));
            let reply = listener.call(ask).to_string();
            assert!(reply.contains(expected), "{listen}, and then {ask}: {reply}");
        }
    }
}

#[test]
fn a_client_that_has_closed_is_given_no_element() {
    for (command, push, count) in [
        ("BLPOP k 0", "RPUSH k a", "LLEN k"),
        ("BLMOVE k other LEFT LEFT 0", "RPUSH k a", "LLEN k"),
        ("BZPOPMIN k 0", "ZADD k 1 a", "ZCARD k"),
    ] {
        let server = TestServer::with("--io-threads 1");
        let (mut pusher, waiter) = (server.client(), server.blocked(command));
        // The only worker is kept from seeing the close, unless that comes too late to be meant.
        pusher.send(&format!("TIME\nDEBUG SLEEP 0.3\n{push}"));
        drop(waiter);
        let closed = unix_millis();
        let time = pusher.read().items();
        pusher.expect("OK");
        pusher.expect("1");
        let left = pusher.call(count).integer();
        let pushed = time[0].integer() * 1000 + time[1].integer() / 1000 + 300;
        assert!(left == 1 || closed + 50 > pushed, "{command}");
    }
}

#[test]
fn a_client_that_closes_during_a_pause_pops_nothing() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("RPUSH k a\nCLIENT PAUSE 600000 WRITE");
    drop(server.blocked("BLPOP k 0"));
    client.check("CLIENT UNPAUSE");
    wait_until(|| client.info("connected_clients") == "1");
    client.check("LLEN k -> 1");
}

#[test]
fn a_woken_client_hears_of_earlier_writes_before_its_reply() {
    for (options, wake) in
        [("", "RPUSH jobs a"), ("BCAST PREFIX p", "RPUSH jobs a"), ("", "CLIENT UNBLOCK ID")]
    {
        let server = TestServer::start();
        let (mut reader, mut writer) = (server.client(), server.client());
        reader.check(&format!("HELLO 3\nCLIENT TRACKING ON {options}"));
        let wake = wake.replace("ID", &reader.call("CLIENT ID").to_string());
        for _ in 0..5 {
            reader.pipeline((0..500).map(|key| format!("GET p{key}")));
            reader.send("BLPOP jobs 0");
            wait_until(|| writer.info("blocked_clients") == "1");
            writer.pipeline((0..500).map(|key| format!("SET p{key} 1")).chain([wake.clone()]));
            assert_eq!(next_reply(&mut reader).0, 500, "{options} {wake}");
        }
    }
}

#[test]
fn a_client_that_waits_for_a_key_hears_of_earlier_writes_before_its_reply() {
    for command in ["GET held", r#"EVAL "return redis.call('GET', ARGV[1])" 0 held"#] {
        let server = TestServer::with("--busy-reply-threshold 600000");
        let mut reader = server.client();
        reader.check("HELLO 3\nCLIENT TRACKING ON BCAST PREFIX p");
        let held = HeldKey::new(&server, "held");
        reader.send(command);
        // One of these keys may share the held one's stripe, but hardly all do.
        let mut writers: Vec<_> = (0..4).map(|_| server.client()).collect();
        for (key, writer) in writers.iter_mut().enumerate() {
            writer.send(&format!("SET p{key} 1"));
            writer.socket().set_nonblocking(true).unwrap();
        }
        wait_until(|| writers.iter_mut().any(|writer| writer.socket().peek(&mut [0]).is_ok()));
        held.release();
        assert!(next_reply(&mut reader).0 >= 1, "{command}");
    }
}
