//! The commands about a whole database, which take few stripes or none.

use std::collections::BTreeSet;
use std::sync::Arc;

use config::Config;
use engine::{Connection, Engine, Origin, Wait};
use keyspace::unix_time;
use store::STRIPES;

fn connect(cluster_enabled: bool) -> (Arc<Engine>, Connection) {
    let engine = crate::bare_engine(Config { cluster_enabled, ..Config::default() }).unwrap();
    let connection = Connection::open(&engine, Origin::default()).unwrap();
    (engine, connection)
}

/// Runs a command that must not wait, and gives the lines of its reply without the lengths.
fn ask(connection: &mut Connection, command: &str) -> Vec<String> {
    let input = format!("{command}\r\n");
    let (taken, wait) = connection.run(input.as_bytes(), unix_time());
    assert!(
        taken == input.len() && matches!(wait, Wait::Input | Wait::Turn),
        "{command}: {wait:?}"
    );
    let reply = String::from_utf8(connection.reply().buffer().clone()).unwrap();
    connection.reply().clear();
    reply.lines().filter(|line| !line.starts_with(['*', '$'])).map(String::from).collect()
}

/// Adds keys of a few slots, enough for a cluster to give each of those a table.
fn fill(connection: &mut Connection) -> BTreeSet<String> {
    let in_last_stripe =
        |tag: &String| usize::from(store::slot_of(tag.as_bytes())) % STRIPES == STRIPES - 1;
    let tags: Vec<_> =
        (0..).map(|tag| format!("{{{tag}}}")).filter(in_last_stripe).take(20).collect();
    let names: BTreeSet<_> = (0..1000).map(|n| format!("{}{n}", tags[n % tags.len()])).collect();
    for name in &names {
        assert_eq!(ask(connection, &format!("SET {name} 1")), ["+OK"]);
    }
    names
}

#[test]
fn scan_finds_every_key_with_cursors_that_fit_a_double() {
    for cluster_enabled in [false, true] {
        let (_engine, mut connection) = connect(cluster_enabled);
        let names = fill(&mut connection);
        let (mut cursor, mut found) = (0_u64, BTreeSet::new());
        loop {
            let mut reply = ask(&mut connection, &format!("SCAN {cursor} COUNT 7"));
            cursor = reply.remove(0).parse().unwrap();
            assert!(cursor < 1 << 53);
            found.extend(reply);
            if cursor == 0 {
                break;
            }
        }
        assert_eq!(found, names);
    }
}

#[test]
fn randomkey_finds_a_key_whenever_there_is_one() {
    for cluster_enabled in [false, true] {
        let (_engine, mut connection) = connect(cluster_enabled);
        assert!(ask(&mut connection, "RANDOMKEY").is_empty());
        let names = fill(&mut connection);
        let drawn: BTreeSet<_> =
            (0..200).map(|_| ask(&mut connection, "RANDOMKEY").remove(0)).collect();
        assert!(drawn.is_subset(&names) && drawn.len() > 50);
    }
}

#[test]
fn counts_and_reports_wait_for_no_stripe() {
    let (engine, mut connection) = connect(false);
    fill(&mut connection);
    engine.background_step().with_everything(|_| {
        assert_eq!(ask(&mut connection, "DBSIZE"), [":1000"]);
        let info = ask(&mut connection, "INFO everything");
        assert!(info.contains(&"db0:keys=1000,expires=0,avg_ttl=0".into()));
        assert!(ask(&mut connection, "MEMORY STATS").contains(&":1000".into()));
        assert!(ask(&mut connection, "MEMORY DOCTOR")[0].starts_with("No memory"));
    });
}
