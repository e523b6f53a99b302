//! Keyspace events from every shard, on any node.

use super::{PATIENT, cluster};
use crate::support::{Client, wait_until};

/// The keys of the events so far, of which `last` ends each of the two shards' share.
fn heard(listener: &mut Client, last: [&str; 2]) -> Vec<String> {
    let mut keys = Vec::new();
    while !last.iter().all(|key| keys.iter().any(|it| it == key)) {
        keys.push(listener.read().items().pop().unwrap().text());
    }
    keys.sort();
    keys
}

#[test]
fn any_node_hears_every_shards_events_once() {
    let args = "--notify-keyspace-events Exg --cluster-keyspace-events all";
    let nodes = cluster(4, 2, &format!("{PATIENT} {args}"));
    for node in &nodes {
        let mut listener = node.client();
        listener.check("PSUBSCRIBE __keyevent@0__:[ed]??*");
        nodes[0].check("SET b 1\nDEL b\nSET {b}last 1 PX 1");
        nodes[1].check("SET a 1\nDEL a\nSET {a}last 1 PX 1");
        let mut keys = heard(&mut listener, ["{a}last", "{b}last"]);
        // Each of the last two has an `expire` and an `expired`.
        while keys.len() < 6 {
            keys.push(listener.read().items().pop().unwrap().text());
        }
        nodes[0].check("SET {b}end 1\nDEL {b}end");
        nodes[1].check("SET {a}end 1\nDEL {a}end");
        keys.extend(heard(&mut listener, ["{a}end", "{b}end"]));
        keys.sort();
        assert_eq!(
            keys,
            ["a", "b", "{a}end", "{a}last", "{a}last", "{b}end", "{b}last", "{b}last"]
        );
    }
}

#[test]
fn events_cross_the_bus_only_to_a_listener_that_wants_all() {
    let nodes = cluster(2, 2, &format!("{PATIENT} --notify-keyspace-events E$"));
    let crosses = || {
        let sent = || nodes[0].fact("stats_messages_sent").parse::<usize>().unwrap();
        let before = sent();
        nodes[0].client().pipeline((0..5000).map(|_| "SET b 1"));
        // Messages keep their order, so the events have gone when this one has come.
        let mut listener = nodes[1].client();
        listener.check("SUBSCRIBE end");
        for _ in 0..2 {
            nodes[0].check("PUBLISH end 1");
            listener.read();
        }
        sent() - before >= 5000
    };
    let mut listener = nodes[1].client();
    listener.check("SUBSCRIBE __keyevent@0__:set");
    assert!(!crosses());
    nodes[1].check("CONFIG SET cluster-keyspace-events all -> OK");
    wait_until(crosses);
    drop(listener);
    wait_until(|| !crosses());
    let mut listener = nodes[1].client();
    listener.check("PSUBSCRIBE news.*");
    assert!(!crosses());
}
