//! `nodes.conf`: what people and scripts do with it, and moves from and to Redis.

use std::fs;
use std::time::{Duration, SystemTime};

use super::*;
use crate::support::{TestServer, peer_program};

const RUSSET: &str = env!("CARGO_BIN_EXE_russet");

fn conf(node: &Node) -> String {
    fs::read_to_string(node.path("nodes.conf")).unwrap()
}

fn write_conf(node: &Node, text: &str) {
    fs::write(node.path("nodes.conf"), text).unwrap();
}

#[test]
fn it_follows_the_topology() {
    let nodes = cluster(3, 2, PATIENT);
    reshard(&nodes[0], &nodes[1]);
    for node in &nodes {
        wait_until(|| conf(node).contains(" 3300 8192-16383\n"));
    }
    fs::remove_file(nodes[0].path("nodes.conf")).unwrap();
    nodes[0].check("CLUSTER SAVECONFIG -> OK");
    let text = conf(&nodes[0]);
    let line = |node: &Node| text.lines().find(|line| line.starts_with(&node.id)).unwrap();
    let own = format!(
        "{} {}@{},,tls-port=0,",
        nodes[0].id,
        nodes[0].address,
        nodes[0].address.port() + 10_000
    );
    assert!(line(&nodes[0]).starts_with(&own) && line(&nodes[0]).contains(" myself,master - "));
    assert!(line(&nodes[0]).ends_with(" connected 0-3299 3301-8191"));
    assert!(line(&nodes[2]).contains(&format!(" slave {} ", nodes[0].id)));
    assert!(text.lines().nth(3).unwrap().starts_with("vars currentEpoch "));
}

#[test]
fn without_it_a_node_starts_as_a_new_one() {
    let mut nodes = cluster(2, 2, PATIENT);
    nodes.iter_mut().for_each(Node::stop);
    fs::remove_file(nodes[0].path("nodes.conf")).unwrap();
    write_conf(&nodes[1], "");
    for node in &mut nodes {
        let id = node.id.clone();
        node.restart();
        assert_ne!(node.id, id);
        assert_eq!([node.fact("known_nodes"), node.fact("slots_assigned")], ["1", "0"]);
    }
    form(&nodes, 2);
}

#[test]
fn corrected_addresses_bring_a_cluster_together_when_all_have_moved() {
    let mut nodes = cluster(4, 3, &format!("{PATIENT} --appendonly yes"));
    nodes[0].check("SET b 1\nWAIT 1 0 -> 1");
    nodes.iter().for_each(|node| node.check("CLUSTER SAVECONFIG -> OK"));
    nodes.iter_mut().for_each(Node::kill);
    for at in 0..nodes.len() {
        let (old, new) = (nodes[at].address, node::free_address());
        let [from, to] = [old, new].map(|it| format!(" {it}@{}", it.port() + 10_000));
        nodes.iter().for_each(|node| write_conf(node, &conf(node).replace(&from, &to)));
        nodes[at].address = new;
    }
    // As an editor on Windows saves it.
    write_conf(&nodes[0], &format!("\u{feff}{}\r\n", conf(&nodes[0]).replace('\n', "\r\n")));
    nodes.iter_mut().for_each(Node::restart);
    settle(&nodes);
    nodes[0].check("INCR b -> 2\nWAIT 1 0 -> 1");
    nodes[1].check(&format!("GET a -> -MOVED 15495 {}", nodes[2].address));
}

#[test]
fn any_other_edit_is_refused_by_name() {
    let mut nodes = cluster(3, 2, PATIENT);
    nodes[0].stop();
    let (text, ids) = (conf(&nodes[0]), Vec::from_iter(nodes.iter().map(|node| node.id.clone())));
    let without_replica = text.lines().filter(|line| !line.starts_with(&ids[2]));
    for (edited, reason) in [
        (text.replace(" 0-8191", " 0-8000"), format!("node {} has a change in its slots", ids[0])),
        (text.replace(&format!("slave {}", ids[0]), "master -"), "a change in its role".into()),
        (Vec::from_iter(without_replica).join("\n"), format!("node {} has been removed", ids[2])),
        (text.replace(&ids[0], &"a".repeat(40)), "this node's id has changed".into()),
        (text.replace("currentEpoch ", "currentEpoch 9"), "currentEpoch has changed".into()),
        (format!("{text}nonsense\n"), "line 5 has fewer than eight fields".into()),
    ] {
        write_conf(&nodes[0], &edited);
        let refusal = nodes[0].refusal();
        assert!(refusal.contains("nodes.conf: ") && refusal.contains(&reason), "{refusal}");
        assert_eq!(conf(&nodes[0]), edited);
    }
    fs::copy(nodes[0].path("nodes.conf.raft/last-written.conf"), nodes[0].path("nodes.conf"))
        .unwrap();
    nodes[0].restart();
    settle(&nodes);
}

#[test]
fn a_node_that_has_kept_only_that_file_gets_its_place_back() {
    let mut nodes = cluster(4, 3, &format!("{PATIENT} --appendonly yes"));
    nodes[1].check("SET c 1 -> OK");
    for at in [1, 3] {
        let id = nodes[at].id.clone();
        nodes[at].stop();
        fs::remove_dir_all(nodes[at].path("nodes.conf.raft")).unwrap();
        nodes[at].restart();
        assert_eq!(nodes[at].id, id);
        wait_until(|| nodes[at].log().contains("has taken the place"));
        settle(&nodes);
    }
    nodes[1].check(r#"GET c -> "1""#);
    assert_eq!(nodes[1].sees(&nodes[3])[3], nodes[0].id);
}

#[test]
fn a_move_that_it_shows_goes_on_even_if_the_source_starts_late() {
    let mut nodes = cluster(3, 3, &format!("{QUICK} --appendonly yes"));
    nodes[0].check("SET b 1 -> OK");
    nodes[1].check(&format!("CLUSTER SETSLOT 3300 IMPORTING {} -> OK", nodes[0].id));
    nodes[0].check(&format!("CLUSTER SETSLOT 3300 MIGRATING {} -> OK", nodes[1].id));
    let target = nodes[1].address;
    nodes[0].check(&format!("MIGRATE {} {} b 0 60000 -> OK", target.ip(), target.port()));
    for node in &mut nodes {
        node.stop();
        fs::remove_dir_all(node.path("nodes.conf.raft")).unwrap();
    }
    nodes[1..].iter_mut().for_each(Node::restart);
    wait_until(|| nodes[1].fact("size") == "2");
    nodes[0].restart();
    settle(&nodes);
    wait_until(|| nodes.iter().all(|node| node.log().contains("has taken the place")));
    nodes[0].check(&format!("GET b -> -ASK 3300 {target}"));
    nodes[1].check("ASKING\nGET b -> \"1\"");
}

#[test]
fn one_that_redis_left_to_a_journal_of_version_1_counts_only_if_it_is_newer() {
    let dir = crate::formats::copy_of("cluster");
    let (path, day) = (dir.path().join("nodes.conf"), Duration::from_secs(86_400));
    let text = format!("{} :0@0 myself,master - 0 0 0 connected 1\n", "a".repeat(40));
    fs::write(&path, text).unwrap();
    let date = |time| fs::File::open(&path).unwrap().set_modified(time).unwrap();
    // With a source of the other family, it cannot dial the addresses in the journal.
    let args = "--cluster-enabled yes --bind-source-addr ::1";
    date(SystemTime::now() + day);
    let usual = ["--dir", dir.path().to_str().unwrap(), "--save", ""];
    let started = russet::Server::start_on_free_port(usual.into_iter().chain(args.split(' ')));
    assert!(
        started.err().unwrap().to_string().contains("nodes.conf: it is newer than the journal")
    );
    date(SystemTime::now() - day);
    let server = TestServer::within(dir, args);
    server.client().check(r#"CLUSTER MYID -> "3dcaf541f15b8888229eb2f0579f64904ed3b7fb""#);
    wait_until(|| fs::read_to_string(&path).unwrap().contains("3dcaf541"));
}

/// Stops all, and starts `program` on their files.
fn switch(nodes: &mut [Node], program: &str) {
    nodes.iter_mut().for_each(Node::stop);
    for node in nodes {
        node.use_program(program);
        node.restart();
    }
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn a_cluster_moves_from_redis_and_back_with_a_reshard_on_either_side() {
    for peer in ["redis-server", "valkey-server"] {
        let program = peer_program(peer).get_program().to_str().unwrap().to_owned();
        let start = |_| {
            let (address, dir) = (node::free_address(), tempfile::tempdir().unwrap());
            let args = format!(
                "--bind-source-addr {0} --cluster-announce-ip {0} --io-threads 1 --appendonly yes",
                address.ip()
            );
            Node::start_with(&[&program], address, dir, &args)
        };
        let mut nodes: Vec<_> = (0..3).map(start).collect();
        let ids: Vec<_> = nodes.iter().map(|node| node.id.clone()).collect();
        nodes[0].check("CLUSTER SET-CONFIG-EPOCH 1\nCLUSTER ADDSLOTSRANGE 0 8191");
        nodes[1].check("CLUSTER SET-CONFIG-EPOCH 2\nCLUSTER ADDSLOTSRANGE 8192 16383");
        [(0, 1), (0, 2), (1, 2)].iter().for_each(|&(a, b)| nodes[a].meet(&nodes[b]));
        nodes[2].wait_for(&format!("CLUSTER REPLICATE {}", ids[0]), "OK");
        let is_known_to_all = |nodes: &[Node], text: &str| {
            wait_until(|| nodes.iter().all(|node| conf(node).contains(text)));
        };
        is_known_to_all(&nodes, "slave ");
        nodes[0].wait_for("SET b 1", "OK");

        let stranger = Node::start(PATIENT);
        stranger.meet(&nodes[0]);
        wait_until(|| stranger.log().contains("cannot share a cluster with Russet"));
        drop(stranger);

        switch(&mut nodes, RUSSET);
        wait_until(|| !nodes[2].is_primary());
        settle(&nodes);
        assert!(nodes.iter().map(|node| &node.id).eq(&ids));
        nodes[0].check("INCR b -> 2\nWAIT 1 0 -> 1");
        reshard(&nodes[0], &nodes[1]);
        settle(&nodes);

        switch(&mut nodes, &program);
        nodes[1].wait_for("INCR b", "3");
        nodes[0].wait_for("GET b", &format!("-MOVED 3300 {}", nodes[1].address));
        reshard(&nodes[1], &nodes[0]);
        is_known_to_all(&nodes, " 0-8191");

        // The journals are now those of a rehearsal.
        nodes.iter_mut().for_each(Node::stop);
        for node in &mut nodes {
            node.use_program(RUSSET);
            let refusal = node.refusal();
            assert!(refusal.contains("remove each one's nodes.conf.raft"), "{refusal}");
            fs::remove_dir_all(node.path("nodes.conf.raft")).unwrap();
        }
        nodes.iter_mut().for_each(Node::restart);
        wait_until(|| !nodes[2].is_primary());
        settle(&nodes);
        nodes[0].check("INCR b -> 4");
    }
}
