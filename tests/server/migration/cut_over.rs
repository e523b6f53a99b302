//! The cut-over: nothing is lost, and a failure leaves the source writable.

use super::following::wait_until_applied;
use super::writers::{Router, Writers};
use super::*;
use crate::cluster::{PATIENT, cluster};

#[test]
fn no_acknowledged_write_is_lost_and_the_way_back_is_the_same() {
    let (first, second) = (server(""), server(""));
    let replica = server(&format!("--replicaof 127.0.0.1 {}", first.address().port()));
    first.client().check("DEBUG POPULATE 5000\nWAIT 1 0 -> 1");
    let writers = Writers::start(first.address(), "forth");
    let output = Tool::start("--cut-over", first.address(), second.address()).ends_with(0);
    assert_followed(&output);
    let forth = writers.refused();
    forth.assert_all_on(second.address());
    for server in [&first, &replica] {
        let port = server.address().port();
        assert_says(&output, &[&format!("-p {port} CONFIG SET min-replicas-to-write 0\n")]);
    }
    replica.client().check("REPLICAOF NO ONE\nSET a 1 -> -NOREPLICAS...");

    first.client().check(&format!("GET key:1 -> \"value:1\"\n{UNDO}\nFLUSHALL"));
    let writers = Writers::start(second.address(), "back");
    assert_followed(&Tool::start("--cut-over", second.address(), first.address()).ends_with(0));
    writers.refused().assert_all_on(first.address());
    forth.assert_all_on(first.address());
}

#[test]
fn a_strong_cluster_with_events_across_shards_goes_to_one_server() {
    let nodes = cluster(4, 2, &format!("{PATIENT} --cluster-durability strong"));
    let target = server("");
    let mut source = Router::new(nodes[0].address);
    assert!(!source.call("XNOTIFY CREATE events MATCH w* EVENTS 1 set").is_error());
    let writers = Writers::start(nodes[0].address, "w");
    let mut tool = Tool::following(nodes[3].address, target.address());
    // While the stream's shard is paused, the other one's entries must wait in its outbox.
    let owner =
        nodes.iter().position(|node| !node.client().call("XLEN events").is_error()).unwrap();
    let key = ["w{a}1", "w{b}1"][owner];
    nodes[owner].check("CLIENT PAUSE 100000 WRITE");
    nodes[1 - owner].check(&format!("SET {key} 1"));
    tool.signal(Signal::SIGUSR1);
    tool.wait_for("The target has every write");
    assert_followed(&tool.ends_with(0));
    writers.refused().assert_all_on(target.address());
    let mut copy = target.client();
    let sets = copy.call("KEYS w*[0-9]").items().len();
    copy.check(&format!("XLEN events -> {sets}\nSET w 1\nXLEN events -> {}", sets + 1));
}

#[test]
fn a_target_that_has_drifted_is_mended() {
    let (source, target) = (server(""), server(""));
    source.client().check(
        "MSET changed 1 lost 2\nSET timed 1 EX 100000\nXADD log 1-1 a 1\nXGROUP CREATE log g 0",
    );
    let tool = Tool::following(source.address(), target.address());
    target.client().check(
        "SET changed 0\nDEL lost\nSET extra 1\nEXPIRE timed 200000\nXREADGROUP GROUP g c STREAMS log >",
    );
    let output = tool.cut_over();
    assert_says(&output, &[&format!("{DRIFT}: 4"), &format!("{DRIFT}: 1 (extra)")]);
    assert_eq!(target.client().fingerprint(), source.client().fingerprint());
}

/// Gives a run that holds the source's writers and cannot go on, as the target is paused.
fn stuck_in_pause(source: &TestServer, target: &TestServer, options: &str) -> Tool {
    source.client().check("SET a 1\nXNOTIFY CREATE events MATCH none EVENTS 1 set");
    let mut tool = Tool::start(options, source.address(), target.address());
    tool.wait_for("Following the source");
    wait_until_applied(&mut source.client(), target.address());
    target.client().check("CLIENT PAUSE 100000 WRITE");
    tool.signal(Signal::SIGUSR1);
    tool.wait_for("Holding the source's writers");
    tool
}

#[test]
fn a_step_that_fails_leaves_the_source_writable() {
    let (source, target) = (server("--min-replicas-max-lag 0"), server(""));
    // The very last step is to make the source's rule on the target.
    let tool = stuck_in_pause(&source, &target, "");
    let mut client = source.client();
    wait_until(|| client.call("CONFIG GET min-replicas-to-write").items()[1].text() != "0");
    target.client().check("ACL SETUSER default -xnotify\nCLIENT UNPAUSE");
    assert_says(&tool.ends_with(1), &["NOPERM"]);
    client.check("SET a 2 -> OK\nCONFIG GET min-replicas-max-lag -> [..., \"0\"]");
}

#[test]
fn ctrl_c_in_the_last_step_leaves_the_source_writable() {
    let (source, target) = (server(""), server(""));
    let mut tool = stuck_in_pause(&source, &target, "");
    tool.wait_for("The source will now refuse writes");
    tool.signal(Signal::SIGINT);
    let mut client = source.client();
    wait_until(|| !client.call("SET a 2").is_error());
    target.client().check("CLIENT UNPAUSE");
    assert_says(&tool.ends_with(1), &["it was stopped"]);
    client.check("SET a 3 -> OK");
}

#[test]
fn a_pause_that_runs_out_leaves_the_source_writable() {
    let (source, target) = (server(""), server(""));
    let tool = stuck_in_pause(&source, &target, "--max-pause 1");
    // It has come at least this far, unless the machine is so busy that it has given up sooner.
    wait_until(|| ["To undo that", "--max-pause"].iter().any(|it| tool.output().contains(it)));
    let mut client = source.client();
    wait_until(|| !client.call("SET a 2").is_error());
    wait_until(|| client.call("CONFIG GET min-replicas-to-write").items()[1].text() == "0");
    target.client().check("CLIENT UNPAUSE");
    assert_says(&tool.ends_with(1), &["see --max-pause"]);
    client.check("SET a 3 -> OK");
}

#[test]
fn a_target_that_evicts_or_is_full_is_no_success() {
    let source = server("");
    source.client().check("DEBUG POPULATE 2000 key 5000");
    for (policy, expected) in [("noeviction", "OOM"), ("allkeys-lru", "has evicted keys")] {
        let target = server(&format!("--maxmemory 5mb --maxmemory-policy {policy}"));
        let output = Tool::start("--cut-over", source.address(), target.address()).ends_with(1);
        assert_says(&output, &["the target's maxmemory is 5.00 MiB", expected]);
        source.client().check("SET a 1 -> OK");
    }
}
