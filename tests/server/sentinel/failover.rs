use super::deployment::Deployment;
use super::deployment::Make::{self, Redis, Russet};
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
