//! CLUSTER SLOT-STATS.

use super::*;

#[test]
fn it_counts_the_keys_of_the_shards_own_slots() {
    let nodes = cluster(2, 2, PATIENT);
    fill(&nodes[0], 300);
    nodes[0].check(
        r#"
        SET c 1
        CLUSTER SLOT-STATS SLOTSRANGE 3300 3301 -> [[3300, ["key-count", 300]], [3301, ["key-count", 0]]]
        CLUSTER SLOT-STATS SLOTSRANGE 8191 9000 -> [[8191, ["key-count", 0]]]
        CLUSTER SLOT-STATS ORDERBY key-count LIMIT 3 -> [[3300, ["key-count", 300]], [7365, ["key-count", 1]], [0, ["key-count", 0]]]
        CLUSTER SLOT-STATS ORDERBY key-count ASC LIMIT 1 -> [[0, ["key-count", 0]]]
        CLUSTER SLOT-STATS ORDERBY cpu-usec -> -ERR Unrecognized sort metric for ORDERBY.
        CLUSTER SLOT-STATS ORDERBY key-count LIMIT 0 -> -ERR Limit has to lie in between 1 and 16384 (maximum number of slots).
        CLUSTER SLOT-STATS ORDERBY key-count LIMIT -> -ERR syntax error
        CLUSTER SLOT-STATS ORDERBY key-count ASC DESC -> -ERR Multiple filters of the same type are disallowed.
        CLUSTER SLOT-STATS SLOTSRANGE 5 1 -> -ERR Start slot number 5 is greater than end slot number 1
        CLUSTER SLOT-STATS SLOTSRANGE 1 2 3 -> -ERR unknown subcommand or wrong number of arguments...
        "#,
    );
    assert_eq!(nodes[0].client().call("CLUSTER SLOT-STATS ORDERBY key-count").items().len(), 16);
}

#[test]
fn a_slots_costs_are_counted_until_it_leaves_or_they_are_reset() {
    let nodes = cluster(2, 2, &format!("{PATIENT} --cluster-slot-stats-enabled net"));
    let counted = |bytes_in, bytes_out| {
        nodes[0].check(&format!(
            r#"CLUSTER SLOT-STATS SLOTSRANGE 3300 3300 -> [[3300, ["key-count", 1, "network-bytes-in", {bytes_in}, "network-bytes-out", {bytes_out}]]]"#
        ));
    };
    nodes[0].check("SET b 1\nGET b\nGET c\nPING");
    counted(47, 12);
    nodes[0].check("CONFIG RESETSTAT\nGET b");
    counted(20, 7);
    migration::migrate(&nodes[0], &nodes[1]);
    migration::migrate(&nodes[1], &nodes[0]);
    counted(0, 0);

    nodes[0].check("CONFIG SET cluster-slot-stats-enabled yes -> OK\nSETRANGE c 100000 x");
    nodes[0].check("EVAL 'for n = 1, 1e6 do end' 1 b");
    for (metric, slot) in [("memory-bytes", 7365), ("cpu-usec", 3300)] {
        nodes[0].check(&format!("CLUSTER SLOT-STATS ORDERBY {metric} LIMIT 1 -> [[{slot}, ..."));
    }
}
