//! Strings that are read into the buffers that they stay in.

use std::io::Write;
use std::thread;

use crate::support::{Client, Frame, TestServer};

/// Below the least, at the top of a size class, inside one, and past the classes.
const SIZES: [usize; 7] = [10, 20_000, 33_000, 65_536, 100_000, 300_000, 700_001];

fn random_value(rng: &mut fastrand::Rng) -> Vec<u8> {
    let (period, size) = (rng.usize(7..500), rng.choice(SIZES).unwrap());
    let pattern: Vec<u8> = (0..period).map(|_| rng.u8(..)).collect();
    pattern.repeat(size / period + 1)[..size].to_vec()
}

#[test]
fn they_match_a_model_however_the_requests_are_split() {
    let server = TestServer::start();
    let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(1));
    let (mut model, mut input, mut expected) = (vec![Vec::new(); 4], Vec::new(), Vec::new());
    let names = ["a".to_owned(), "b".into(), "c".into(), "long".repeat(300)];
    names.iter().for_each(|name| client.check(&format!("SET {name} \"\"")));
    let (ok, count) = (Frame::Line(b'+', "OK".into()), |n: usize| Frame::Line(b':', n.to_string()));
    for _ in 0..400 {
        let (key, value) = (rng.usize(..4), random_value(&mut rng));
        let (name, held) = (names[key].as_bytes(), &mut model[key]);
        let old = held.clone();
        let (words, reply): (Vec<&[u8]>, _) = match rng.u8(..10) {
            0 => (vec![b"GET", name], Frame::Bulk(old)),
            1 => {
                held.extend(&value);
                (vec![b"APPEND", name, &value], count(held.len()))
            }
            2 => (vec![b"SETNX", name, &value], count(0)),
            kind => {
                held.clone_from(&value);
                match kind {
                    3 => (vec![b"SET", name, &value, b"GET", b"EX", b"1000"], Frame::Bulk(old)),
                    4 => (vec![b"SET", name, &value, b"IFEQ", &old], ok.clone()),
                    5 => (vec![b"MSET", name, &value, b"other", &value], ok.clone()),
                    _ => (vec![b"SET", name, &value], ok.clone()),
                }
            }
        };
        input.push(Client::encode(&words));
        expected.push(reply);
    }
    // In turn a request at a time, and many in pieces that end anywhere.
    for (round, (input, expected)) in input.chunks(20).zip(expected.chunks(20)).enumerate() {
        let together = if round % 2 == 0 { 1 } else { 20 };
        for (input, expected) in input.chunks(together).zip(expected.chunks(together)) {
            let (mut socket, piece) = (client.socket().try_clone().unwrap(), 1 << rng.u8(9..22));
            let input = input.concat();
            let sender = thread::spawn(move || {
                input.chunks(piece + 1).try_for_each(|it| socket.write_all(it))
            });
            expected.iter().for_each(|reply| assert!(client.read() == *reply, "round {round}"));
            sender.join().unwrap().unwrap();
        }
    }
    for (name, held) in names.iter().zip(model) {
        assert!(client.call_words(&["GET", name]) == Frame::Bulk(held));
    }
}

#[test]
fn they_take_no_more_memory_than_a_copy() {
    let server = TestServer::start();
    let mut client = server.client();
    for size in SIZES {
        let value = "v".repeat(size);
        // The first tells the connection to expect more of the kind.
        client.check(&format!("SET a {value}\nSET a {value}\nMULTI\nSET b {value}\nEXEC"));
        let [read, copied] = ["a", "b"].map(|key| client.call(&format!("MEMORY USAGE {key}")));
        assert!((0..=4096).contains(&(read.integer() - copied.integer())), "{size}");
    }
}

#[test]
fn they_send_the_events_and_keep_the_deadlines_of_any_string() {
    let server = TestServer::with("--notify-keyspace-events K$gnoc");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("SUBSCRIBE __keyspace@0__:k");
    let mut events_of = |size: usize| {
        let value = "v".repeat(size);
        client.check(&format!(
            "SET first {value}
            SET k {value} EX 1000
            SET k {value} KEEPTTL
            PERSIST k -> 1
            DEL k
            RPUSH k item
            SET k {value}
            DEL k
            PUBLISH __keyspace@0__:k end"
        ));
        let events = std::iter::repeat_with(|| listener.read().items()[2].text());
        events.take_while(|event| event != "end").collect::<Vec<_>>()
    };
    assert_eq!(events_of(100_000), events_of(10));
}
