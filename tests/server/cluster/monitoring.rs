//! What probes and Prometheus are told.

use super::*;
use crate::http::Browser;

#[test]
fn readiness_and_metrics_follow_the_quorum() {
    let mut nodes = cluster(3, 3, QUICK);
    let browser = Browser::open_at(&mut nodes[0].client(), nodes[0].address.ip());
    let shows = |lines: &[&str]| {
        let text = browser.text("/metrics");
        lines.iter().all(|line| text.lines().any(|it| it == *line))
    };
    nodes[0].check("XNOTIFY CREATE {b}events MATCH {b}:* EVENTS 1 set -> OK\nSET {b}:1 1 -> OK");
    assert_eq!(browser.status("/readyz"), 200);
    assert!(shows(&[
        "redis_cluster_enabled 1",
        "redis_cluster_state 1",
        "redis_cluster_slots_ok 16384",
        "redis_cluster_known_nodes 3",
        "redis_cluster_size 3",
        "russet_cluster_has_quorum 1",
        "russet_cluster_voters 3",
        "russet_cluster_failed_voters 0",
        "russet_xnotify_rules 1",
        "russet_xnotify_recorded_events_total 1",
        "russet_xnotify_lost_events_total 0",
    ]));
    assert!(browser.text("/metrics").contains("\nredis_cluster_messages_sent_total "));

    nodes[2].kill();
    wait_until(|| shows(&["redis_cluster_slots_fail 5462", "russet_cluster_failed_voters 1"]));
    assert!(shows(&["redis_cluster_state 0"]));
    assert_eq!(browser.status("/readyz"), 503);
    nodes[0].check("CONFIG SET cluster-require-full-coverage no");
    assert_eq!(browser.status("/readyz"), 200);

    nodes[1].kill();
    nodes[0].wait_for("GET b", "-CLUSTERDOWN");
    assert!(shows(&["redis_cluster_state 0", "russet_cluster_has_quorum 0"]));
    assert_eq!([browser.status("/readyz"), browser.status("/healthz")], [503, 200]);
}
