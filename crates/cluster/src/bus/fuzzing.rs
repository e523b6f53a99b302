//! The way in for the fuzzer to what a node reads from the bus and from its journal.

use std::io::Cursor;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::io::{BufReader, join, sink};

use super::handshake::{Credentials, Greeting, accept};
use super::{Envelope, Link, Request, Response};
use crate::host::{Publication, Secrets};
use crate::journal::{Local, Stored, checksum};
use crate::keys::{Key, Seed};
use crate::topology::{Address, Change, Contact, Id, Profile, Topology};

const NODES: [u8; 4] = *b"ABCD";

/// The first byte says what the rest is. In JSON, `"A"` to `"D"` are short for the ids of four nodes.
pub fn fuzz(data: &[u8]) {
    fastrand::seed(1);
    match data {
        [b'h', bytes @ ..] => greet(bytes),
        [b'p', bytes @ ..] => _ = Publication::read(&mut link(bytes)).now_or_never(),
        [b'j', lines @ ..] => read_journal(&with_ids(lines)),
        lines => take_messages(&with_ids(lines)),
    }
}

fn with_ids(text: &[u8]) -> String {
    let expand = |text: String, node| {
        text.replace(&format!("\"{}\"", node as char), &format!("\"{}\"", id(node)))
    };
    NODES.into_iter().fold(String::from_utf8_lossy(text).into(), expand)
}

fn id(node: u8) -> Id {
    Id::parse(&[node; 40]).expect("it is a hexadecimal digit")
}

fn founder(node: u8) -> Topology {
    Topology::of_one(id(node), (node - b'A').into(), 1, Profile::default())
}

fn link(bytes: &[u8]) -> Link {
    BufReader::new(Box::new(join(Cursor::new(bytes.to_vec()), sink())))
}

fn greet(bytes: &[u8]) {
    let contact = Contact { seat: 0, boot: 1, address: Address { host: String::new(), port: 1 } };
    let secrets = Secrets { known: vec![b"secret".to_vec()], are_required: true };
    let key = Key::new(Seed::random());
    let credentials =
        Credentials { secrets, key: &key, trusted: Arc::new([(1, key.public())].into()) };
    let own = Greeting { contact, publishes: false };
    let greeting = accept(&mut link(bytes), &credentials, own).now_or_never();
    assert!(!matches!(greeting, Some(Ok(_))), "a stranger was let in");
}

/// Each line gets its checksum, which no fuzzer would find.
fn read_journal(lines: &str) {
    _ = Stored::decode(lines.as_bytes());
    let mut journal = Stored::founding(Local::new(), founder(b'A')).encode();
    journal.extend(
        lines.lines().flat_map(|it| format!("{}{it}\n", checksum(it.as_bytes())).into_bytes()),
    );
    if let Ok(stored) = Stored::decode(&journal) {
        let again = Stored::decode(&stored.encode()).expect("what a node writes, it can read");
        assert_eq!(again.encode(), stored.encode());
    }
}

fn take_messages(lines: &str) {
    let mut topology = founder(b'A');
    for &node in &NODES[1..3] {
        topology.apply(Change::Absorb(Box::new(founder(node))), 1).expect("there is room");
    }
    for (line, index) in lines.lines().zip(2..) {
        _ = serde_json::from_str::<Response>(line);
        let change = match serde_json::from_str(line) {
            Ok(Envelope::To { request: Request::Propose(change), .. }) => Ok(change),
            _ => serde_json::from_str(line),
        };
        let (Ok(change), before) = (change, topology.clone()) else { continue };
        match topology.apply(change, index) {
            Ok(()) => assert!(topology.is_whole(), "{topology:?}"),
            Err(_) => assert_eq!(topology, before, "a refused change has changed something"),
        }
    }
}
