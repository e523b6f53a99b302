//! CLUSTERSCAN, and HOTKEYS for chosen slots.

use std::collections::BTreeSet;

use super::{PATIENT, cluster};

#[test]
fn a_scan_follows_its_cursor_through_every_shard() {
    let nodes = cluster(3, 3, PATIENT);
    let mut clients: Vec<_> = nodes.iter().map(|node| node.client()).collect();
    let keys: BTreeSet<_> = (0..600).flat_map(|n| [format!("k{n}"), format!("{{a}}{n}")]).collect();
    for client in &mut clients {
        client.pipeline(keys.iter().map(|key| format!("SET {key} 1")));
    }
    let mut scan = |options: &str| {
        let (mut cursor, mut node, mut found) = ("0".to_owned(), 0, Vec::new());
        loop {
            let reply = clients[node].call(&format!("CLUSTERSCAN {cursor} {options}"));
            if reply.is_error() {
                assert!(reply.to_string().starts_with("-MOVED"), "{reply}");
                node = (node + 1) % 3;
                continue;
            }
            let [next, names] = <[_; 2]>::try_from(reply.items()).unwrap();
            found.extend(names.sorted());
            cursor = next.text();
            if cursor == "0" {
                found.sort();
                return found;
            }
        }
    };
    assert!(scan("COUNT 50").iter().eq(&keys));
    assert_eq!(scan("SLOT 15495").len(), 600);
    assert_eq!(scan("MATCH {a}1? TYPE string").len(), 10);
    assert_eq!(scan("MATCH {a}* SLOT 1").len(), 0);
    nodes[2].check(
        r#"
        CLUSTERSCAN 0 -> ["0-{06S}-0", []]
        CLUSTERSCAN 7 -> -ERR Invalid cursor
        CLUSTERSCAN other-{a}-99 COUNT 9999 MATCH {a}7 -> ["0", ["{a}7"]]
        HOTKEYS START METRICS 1 NET SLOTS 1 0 -> -ERR slot 0 not handled by this node
        HOTKEYS START METRICS 1 NET SLOTS 3 15495 16001 16000 -> OK
        GET a
        GET foo
        HOTKEYS GET -> [[..., "selected-slots", [[15495], [16000, 16001]], ..., "by-net-bytes", ["a", 25]]]
        "#,
    );
}
