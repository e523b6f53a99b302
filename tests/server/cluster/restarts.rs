//! Nodes that come back, with their data or with less.

use std::fs;
use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::*;
use crate::support::{Frame, TestServer};

#[test]
fn a_whole_cluster_restarts_by_itself_also_on_other_addresses() {
    for mode in ["async", "strong"] {
        let mut nodes =
            cluster(4, 2, &format!("{PATIENT} --appendonly yes --cluster-durability {mode}"));
        nodes[0].check("SET b 1\nWAIT 1 0 -> 1");
        nodes.iter_mut().for_each(Node::kill);
        nodes[..3].iter_mut().for_each(|node| node.address = node::free_address());
        nodes.iter_mut().for_each(Node::restart);
        settle(&nodes);
        successor(&nodes).check("INCR b -> 2\nWAIT 1 0 -> 1");
        assert!(nodes[3].sees(&nodes[0])[1].starts_with(&nodes[0].address.to_string()));
    }
}

#[test]
fn a_new_node_at_a_primary_s_address_does_not_wipe_its_replica() {
    let mut nodes = cluster(2, 1, PATIENT);
    nodes[0].check("SET b 1\nWAIT 1 0 -> 1");
    nodes[0].kill();
    fs::remove_file(nodes[0].path("nodes.conf")).unwrap();
    nodes[0].restart();
    wait_until(|| nodes[1].client().call("INFO").text().contains("appointed primary"));
    nodes[1].check("DBSIZE -> 1");
}

#[test]
fn a_primary_that_restarts_at_once_on_an_old_snapshot_gives_way_to_a_replica() {
    for (size, is_from_before_replicas) in [(2, false), (3, false), (2, true)] {
        let mut nodes = cluster(if is_from_before_replicas { 1 } else { size }, 1, PATIENT);
        nodes[0].check("SET b old\nSAVE -> OK");
        if is_from_before_replicas {
            nodes.push(Node::start(PATIENT));
            nodes[1].meet(&nodes[0]);
            nodes[1].wait_for(&format!("CLUSTER REPLICATE {}", nodes[0].id), "OK");
        }
        fill(&nodes[0], 1000);
        nodes[1..].iter().for_each(|node| node.wait_for("DBSIZE", "1001"));
        settle(&nodes);
        nodes[0].restart();
        assert_ne!(successor(&nodes).id, nodes[0].id);
        settle(&nodes);
        nodes.iter().for_each(|node| node.check("DBSIZE -> 1001"));
    }
}

#[test]
fn a_primary_whose_files_have_more_than_its_replica_stays_the_primary() {
    for (args, save) in [("", "SAVE"), ("--appendonly yes", "PING")] {
        let mut nodes = cluster(2, 1, &format!("{PATIENT} {args}"));
        nodes[0].check("SET b 1\nWAIT 1 0 -> 1");
        nodes[1].check("CONFIG SET masterauth wrong\nCLIENT KILL TYPE master -> 1");
        wait_until(|| nodes[0].client().info("connected_slaves") == "0");
        nodes[0].check(&format!("SET b 2 -> OK\n{save}"));
        nodes[0].restart();
        assert_eq!(successor(&nodes).id, nodes[0].id);
        nodes[0].check(r#"GET b -> "2""#);
    }
}

#[test]
fn a_stopped_shard_is_restored_from_a_backup() {
    for mode in ["async", "strong"] {
        let mut nodes = cluster(4, 2, &format!("{PATIENT} --cluster-durability {mode}"));
        nodes[0].check("SET b old\nSAVE -> OK");
        let backup = fs::read(nodes[0].path("dump.rdb")).unwrap();
        nodes[0].check("SET b new\nWAIT 1 0 -> 1");
        nodes[2].check("SAVE -> OK");
        [2, 0].iter().for_each(|&at| nodes[at].stop());
        fs::write(nodes[0].path("dump.rdb"), backup).unwrap();
        [0, 2].iter().for_each(|&at| nodes[at].restart());
        settle(&nodes);
        nodes[0].check(r#"GET b -> "old""#);
        nodes[2].check("READONLY\nGET b -> \"old\"");
    }
}

/// The procedure in docs/cluster.md.
#[test]
fn a_rolling_restart_under_writes_loses_and_repeats_nothing() {
    for (size, shards, mode) in [(2, 1, "async"), (6, 3, "async"), (3, 1, "strong")] {
        let mut nodes = cluster(size, shards, &format!("{PATIENT} --cluster-durability {mode}"));
        let (addresses, is_over) =
            (Vec::from_iter(nodes.iter().map(|it| it.address)), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| count_up(&addresses, &is_over));
            let restarted = catch_unwind(AssertUnwindSafe(|| {
                for at in (0..size).rev() {
                    if nodes[at].is_primary() {
                        let is_its = |node: &&Node| node.sees(node)[3] == nodes[at].id;
                        nodes.iter().find(is_its).unwrap().check("CLUSTER FAILOVER -> OK");
                        wait_until(|| !nodes[at].is_primary());
                    }
                    nodes[at].stop();
                    nodes[at].restart();
                    settle(&nodes);
                }
            }));
            is_over.store(true, Relaxed);
            restarted.unwrap();
            successor(&nodes).check(&format!("GET b -> \"{}\"", writer.join().unwrap()));
        });
    }
}

/// Increments `b` wherever it is served, and returns the count.
fn count_up(addresses: &[SocketAddr], is_over: &AtomicBool) -> i64 {
    let (mut count, mut at) = (0, addresses[0]);
    while !is_over.load(Relaxed) {
        // A node that has just handed over may be down already.
        let reply = TcpStream::connect(at).and_then(|mut stream| {
            stream.write_all(b"INCR b\r\n")?;
            Frame::read(&mut BufReader::new(stream))
        });
        match reply.map(|reply| reply.to_string()) {
            Ok(reply) if reply.starts_with("-MOVED") => at = reply[12..].parse().unwrap(),
            // The node is one that has just been restarted, and is not the primary.
            Ok(reply) if reply.starts_with('-') => at = *fastrand::choice(addresses).unwrap(),
            Ok(reply) => {
                count += 1;
                assert_eq!(reply, count.to_string());
            }
            Err(_) => at = *fastrand::choice(addresses).unwrap(),
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    count
}

#[test]
fn a_new_node_takes_the_slots_of_the_keys_in_its_snapshot() {
    let origin = TestServer::start();
    origin.client().check("MSET a 1 b 2\nSAVE -> OK");
    let dir = tempfile::tempdir().unwrap();
    fs::copy(origin.dir.path().join("dump.rdb"), dir.path().join("dump.rdb")).unwrap();
    let args = format!("{PATIENT} --cluster-require-full-coverage no");
    let node = Node::start_with(&[env!("CARGO_BIN_EXE_russet")], node::free_address(), dir, &args);
    node.wait_for("GET a", "\"1\"");
    assert_eq!(node.sees(&node)[8..], ["3300", "15495"]);
}
