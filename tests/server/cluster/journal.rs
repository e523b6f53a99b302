//! A node's journal: its formats, and what may become of it.

use std::fs;

use super::*;
use crate::support::{Process, TestServer};

const JOURNAL: &str = "nodes.conf.raft/journal";

#[test]
fn a_damaged_or_shared_folder_stops_the_start() {
    let mut node = Node::start(PATIENT);
    let start = |node: &Node| {
        let args =
            format!("--cluster-enabled yes --cluster-port {}", fastrand::u16(20_000..30_000));
        Process::try_start(node.dir.path(), &args).err().unwrap()
    };
    node.check("CLUSTER ADDSLOTS 1 -> OK");
    assert!(start(&node).contains("another node has it"));
    node.kill();
    let journal = node.path(JOURNAL);
    fs::write(
        &journal,
        fs::read_to_string(&journal).unwrap().replacen("\"boot\":1", "\"boot\":2", 1),
    )
    .unwrap();
    assert!(start(&node).contains("journal: line 2 does not match its checksum"));
}

#[test]
fn a_hole_in_its_unsynced_end_is_no_damage() {
    let mut node = Node::start(PATIENT);
    node.check("CLUSTER ADDSLOTS 1 -> OK");
    node.stop();
    let (id, mut journal) = (node.id.clone(), fs::read(node.path(JOURNAL)).unwrap());
    journal.extend([0; 4096]);
    journal.extend(b"0123abcd 4096 {\"Commit");
    fs::write(node.path(JOURNAL), journal).unwrap();
    node.restart();
    assert_eq!((&node.id, &node.sees(&node)[8]), (&id, &"1".into()));
}

/// Each node's id, primary and slots.
fn places(nodes: &str) -> Vec<Vec<&str>> {
    let words = nodes.lines().map(|line| line.split(' ').enumerate());
    words
        .map(|it| it.filter(|(at, _)| matches!(at, 0 | 3 | 8..)).map(|it| it.1).collect())
        .collect()
}

#[test]
fn a_journal_of_each_version_opens() {
    for folder in ["cluster", "cluster-2", "cluster-3"] {
        let dir = crate::formats::copy_of(folder);
        let expected = fs::read_to_string(dir.path().join("nodes.txt")).unwrap();
        // With a source of the other family, it cannot dial the addresses in the journal.
        let args = "--cluster-enabled yes --bind-source-addr ::1";
        let mut server = TestServer::within(dir, args);
        for _ in 0..2 {
            assert_eq!(places(&server.client().call("CLUSTER NODES").text()), places(&expected));
            wait_until(|| server.dir.path().join("nodes.conf").exists());
            server = server.restart(args);
        }
    }
}

#[test]
fn a_node_whose_folder_is_put_back_from_a_backup_rejoins() {
    // A voter among three, a node without a vote, and the only voter.
    for (size, shards, restored) in [(3, 3, None), (2, 1, Some(1)), (2, 1, Some(0))] {
        let mut nodes = cluster(size, shards, PATIENT);
        let leader = nodes[0].fact("raft_leader");
        let at = restored.or(nodes.iter().position(|node| node.id != leader)).unwrap();
        nodes[at].stop();
        let paths = [JOURNAL, "nodes.conf"].map(|name| nodes[at].path(name));
        let backup = paths.clone().map(|path| fs::read(path).unwrap());
        nodes[at].restart();
        settle(&nodes);
        let primary = nodes.iter().position(Node::is_primary).unwrap();
        let slot = &nodes[primary].sees(&nodes[primary])[8].split('-').next().unwrap().to_owned();
        for _ in 0..5 {
            nodes[primary]
                .check(&format!("CLUSTER DELSLOTS {slot}\nCLUSTER ADDSLOTS {slot} -> OK"));
        }
        settle(&nodes);
        nodes[at].stop();
        paths.iter().zip(backup).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        nodes[at].restart();
        settle(&nodes);
        nodes[at].check("CONFIG SET cluster-announce-hostname back.test");
        wait_until(|| nodes.iter().all(|node| node.sees(&nodes[at])[1].ends_with("back.test")));
    }
}

#[test]
fn a_journal_keeps_its_migrations() {
    let args = "--cluster-enabled yes --bind-source-addr ::1";
    let server = TestServer::within(crate::formats::copy_of("cluster-3"), args);
    let state = |migration: crate::support::Frame| migration.items()[11].text();
    let migrations = server.client().call("CLUSTER MIGRATION STATUS ALL").items();
    let states: Vec<_> = migrations.into_iter().map(state).collect();
    assert_eq!(states[1..], ["failed", "canceled", "completed"]);
}
