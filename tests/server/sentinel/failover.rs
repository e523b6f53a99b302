use super::deployment::Make::{self, Redis, Russet};
use super::deployment::{Deployment, Node};
use crate::support::wait_until;

fn fails_over_and_takes_the_primary_back(servers: Make, sentinels: [Make; 3]) {
    let mut all = Deployment::new(servers, &sentinels);
    let [old, new] = [0, 1].map(|index| all.servers[index].port());
    let mut listeners: Vec<_> = all.sentinels.iter().map(|sentinel| sentinel.client()).collect();
    listeners.iter_mut().for_each(|listener| listener.check("SUBSCRIBE +switch-master"));

    all.kill_server(0);
    for listener in &mut listeners {
        let switch = format!("m 127.0.0.1 {old} 127.0.0.1 {new}");
        listener.expect(&format!(r#"["message", "+switch-master", "{switch}"]"#));
    }
    all.expect_primary(1);
    assert_eq!(all.servers[1].call("APPEND greeting !").integer(), 6);

    all.servers[0].start();
    all.expect_primary(1);
    for server in &all.servers {
        wait_until(|| server.call("GET greeting").text() == "hello!");
    }
    assert!(all.servers[0].read("conf").contains(&format!("replicaof 127.0.0.1 {new}")));
    assert!(!all.servers[1].read("conf").contains("replicaof"));
}

#[test]
fn our_sentinels_over_russet() {
    fails_over_and_takes_the_primary_back(Russet, [Russet; 3]);
}

#[test]
#[ignore = "needs Redis"]
fn our_sentinels_over_redis() {
    fails_over_and_takes_the_primary_back(Redis, [Russet; 3]);
}

#[test]
#[ignore = "needs Redis"]
fn real_sentinels_over_russet() {
    fails_over_and_takes_the_primary_back(Russet, [Redis; 3]);
}

#[test]
#[ignore = "needs Redis"]
fn a_mixed_quorum_over_russet() {
    fails_over_and_takes_the_primary_back(Russet, [Russet, Redis, Redis]);
}

#[test]
#[ignore = "needs Redis"]
fn each_make_of_sentinel_is_elected_by_the_other() {
    for makes in [[Russet, Redis], [Redis, Russet]] {
        let mut all = Deployment::new(Redis, &makes);
        // The second never sees a quorum, so it only votes.
        all.sentinels[1].client().check("SENTINEL SET m quorum 3");
        all.kill_server(0);
        all.expect_primary(1);
        let won = all.sentinels.iter().map(|it| it.read("log").contains("+elected-leader"));
        assert_eq!(won.collect::<Vec<_>>(), [true, false]);
    }
}

#[test]
fn a_minority_changes_nothing_until_a_majority_is_back() {
    let mut all = Deployment::new(Russet, &[Russet; 3]);
    all.sentinels[1..].iter_mut().for_each(|sentinel| sentinel.kill());
    all.sentinels[0].client().check("SENTINEL SET m quorum 1 failover-timeout 1000");
    all.kill_server(0);
    wait_until(|| all.sentinels[0].read("log").contains("-failover-abort-not-elected"));
    wait_until(|| all.sentinels[0].call("SENTINEL CKQUORUM m").text().starts_with("NOQUORUM 1"));
    assert!(all.servers[1..].iter().all(|it| it.call("ROLE").items()[0].text() == "slave"));

    all.sentinels[0].client().check("SENTINEL SET m failover-timeout 5000");
    all.sentinels[1].start();
    all.expect_primary(1);
}

#[test]
fn a_forced_failover_demotes_the_living_primary() {
    let mut all = Deployment::new(Russet, &[Russet; 2]);
    all.servers[1].call("CONFIG SET replica-priority 0");
    all.sentinels[0].client().check("SENTINEL DEBUG tilt-trigger 60000");
    wait_until(|| !all.sentinels[0].call("SENTINEL FAILOVER m").is_error());
    all.expect_primary(2);

    let port = all.servers[2].port().to_string();
    wait_until(|| all.sentinels[1].read("conf").contains(&format!("m 127.0.0.1 {port} 2")));
    all.sentinels.iter_mut().for_each(|sentinel| sentinel.kill());
    all.sentinels[1].start();
    let restarted = all.sentinels[1].primary();
    assert_eq!([&restarted["port"], &restarted["config-epoch"]], [&port, "1"]);
}

#[test]
fn the_others_finish_what_a_crashed_leader_began() {
    let mut all = Deployment::new(Russet, &[Russet; 3]);
    all.sentinels[0].client().check("SENTINEL SIMULATE-FAILURE crash-after-promotion");
    all.sentinels[1..].iter().for_each(|it| it.client().check("SENTINEL SET m quorum 4"));
    all.kill_server(0);
    assert_eq!(all.sentinels[0].exit_code(), Some(99));
    all.sentinels[1..].iter().for_each(|it| it.client().check("SENTINEL SET m quorum 2"));
    all.expect_primary(1);
}

/// Has the primary save or not, take one more write, and come back at once from a crash.
fn crash_and_restart(all: &mut Deployment, saves: bool) {
    let mut client = all.servers[0].client();
    client.check(if saves { "SAVE" } else { "PING" });
    client.check("APPEND greeting !\nWAIT 2 0 -> 2");
    all.servers[0].kill();
    all.servers[0].start();
}

#[test]
fn a_primary_that_restarts_with_less_data_gives_way_to_a_replica() {
    for saves in [false, true] {
        let mut all = Deployment::new(Russet, &[Russet; 3]);
        crash_and_restart(&mut all, saves);
        all.expect_primary(1);
        assert!(all.servers.iter().all(|server| server.call("GET greeting").text() == "hello!"));
    }
}

#[test]
fn a_primary_that_restarts_with_all_its_data_stays() {
    let mut all = Deployment::new(Russet, &[Russet; 3]);
    all.servers[0].client().check("CONFIG SET appendonly yes");
    all.servers[0].client().check("WAITAOF 1 0 0\nCONFIG REWRITE");
    crash_and_restart(&mut all, false);
    all.expect_primary(0);
    for server in &all.servers {
        assert_eq!(server.call("GET greeting").text(), "hello!");
        assert!(!server.read("log").contains("waits for Sentinel"));
    }
}

#[test]
fn a_replica_waits_for_the_sentinels_only_if_there_are_any_and_not_for_ever() {
    for has_sentinels in [false, true] {
        let mut all = Deployment::new(Russet, &[Russet]);
        all.sentinels[0].client().check("SENTINEL SET m quorum 2");
        if !has_sentinels {
            all.sentinels[0].kill();
            let is_watched = |it: &Node| it.call("CLIENT LIST").text().contains("name=sentinel");
            wait_until(|| !all.servers.iter().any(is_watched));
        }
        crash_and_restart(&mut all, false);
        wait_until(|| all.servers[1].call("DBSIZE").integer() == 0);
        assert_eq!(all.servers[1].read("log").contains("waits for Sentinel"), has_sentinels);
    }
}
