//! What a node keeps on disk.

use std::fs;

use super::*;
use crate::support::{Process, TestServer, peer_program};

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
    fs::remove_dir_all(nodes[0].dir.path().join("nodes.conf.raft")).unwrap();
    nodes[0].restart();
    wait_until(|| nodes[1].client().call("INFO").text().contains("appointed primary"));
    nodes[1].check("DBSIZE -> 1");
}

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
    let journal = node.dir.path().join("nodes.conf.raft/journal");
    fs::write(
        &journal,
        fs::read_to_string(&journal).unwrap().replacen("\"boot\":1", "\"boot\":2", 1),
    )
    .unwrap();
    assert!(start(&node).contains("journal: line 2 does not match its checksum"));
}

#[test]
fn a_journal_of_version_1_opens() {
    let dir = crate::formats::copy_of("cluster");
    // With a source of the other family, it cannot dial the addresses in the journal.
    let server = TestServer::within(dir, "--cluster-enabled yes --bind-source-addr ::1");
    let nodes = server.client().call("CLUSTER NODES").text();
    let words = |line: &str| {
        line.split(' ')
            .enumerate()
            .filter(|(at, _)| matches!(at, 0 | 3 | 8..))
            .map(|it| it.1.to_owned())
            .collect::<Vec<_>>()
    };
    let expected = include_str!("../formats/cluster/nodes.txt");
    assert_eq!(
        Vec::from_iter(nodes.lines().map(words)),
        Vec::from_iter(expected.lines().map(words))
    );
}

#[test]
#[ignore = "needs Redis"]
fn the_files_of_a_redis_cluster_become_a_russet_cluster() {
    let program = peer_program("redis-server").get_program().to_str().unwrap().to_owned();
    let redis = |_| {
        let (address, dir) = (node::free_address(), tempfile::tempdir().unwrap());
        let args = format!(
            "--bind-source-addr {0} --cluster-announce-ip {0} --io-threads 1",
            address.ip()
        );
        Node::start_with(&[&program], address, dir, &args)
    };
    let mut old: Vec<_> = (0..3).map(redis).collect();
    old[0].check("CLUSTER ADDSLOTSRANGE 0 8191");
    old[1].check("CLUSTER ADDSLOTSRANGE 8192 16383");
    [(0, 1), (0, 2), (1, 2)].iter().for_each(|&(a, b)| old[a].meet(&old[b]));
    old[2].wait_for(&format!("CLUSTER REPLICATE {}", old[0].id), "OK");
    old[0].wait_for("SET b 1", "OK");
    old.iter().for_each(|node| node.check("SAVE\nCLUSTER SAVECONFIG"));

    let stranger = Node::start(PATIENT);
    stranger.meet(&old[0]);
    wait_until(|| stranger.log().contains("cannot share a cluster with Russet"));
    drop(stranger);

    old.iter_mut().for_each(Node::kill);
    let replace = |old: &mut Node| {
        let dir = tempfile::tempdir().unwrap();
        for file in ["nodes.conf", "dump.rdb"] {
            fs::copy(old.dir.path().join(file), dir.path().join(file)).unwrap();
        }
        Node::start_with(&[env!("CARGO_BIN_EXE_russet")], old.address, dir, PATIENT)
    };
    let nodes: Vec<_> = old.iter_mut().map(replace).collect();
    wait_until(|| !nodes[2].is_primary());
    settle(&nodes);
    nodes[0]
        .check(&format!("INCR b -> 2\nWAIT 1 0 -> 1\nGET a -> -MOVED 15495 {}", nodes[1].address));
}
