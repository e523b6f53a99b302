//! Queries by label, which answer for all shards.

use super::{PATIENT, cluster};

#[test]
fn any_node_finds_and_reduces_the_series_of_every_shard() {
    let mut nodes = cluster(3, 3, &format!("{PATIENT} --ts-compaction-policy sum:10m:0"));
    for (node, key, value) in [(0, "{b}", 1), (1, "{c}", 2), (2, "a", 4)] {
        nodes[node].check(&format!("TS.ADD {key} 1 {value} LABELS kind cpu host {key} -> 1"));
        nodes[node].check(&format!("TS.ADD {key} 12 0.5 -> 12"));
    }
    nodes[0].check(
        r#"
        TS.QUERYINDEX kind=cpu aggregation= -> ["a", "{b}", "{c}"]
        TS.QUERYINDEX aggregation=SUM -> ["{b}_SUM_10", "{c}_SUM_10"]
        TS.MGET LATEST SELECTED_LABELS host FILTER host={c} aggregation=SUM -> [["{c}_SUM_10", [["host", "{c}"]], [10, 5E-1]]]
        TS.MRANGE - + AGGREGATION min,count 100 FILTER host=a -> [["a", [], [[0, 5E-1, 2]]]]
        TS.MREVRANGE - + FILTER kind=cpu aggregation= GROUPBY kind REDUCE sum -> [["kind=cpu", [], [[12, 1.5], [1, 7]]]]
        TS.MRANGE - + FILTER kind -> -ERR TSDB: failed parsing labels
        HELLO 3
        TS.MGET WITHLABELS FILTER host=a -> {"a": [{"kind": "cpu", "host": "a"}, [12, ,0.5]]}
        "#,
    );

    nodes.iter().for_each(|node| node.check("ACL SETUSER reader on nopass +@timeseries ~a"));
    nodes[1].check(
        r#"
        AUTH reader any
        TS.QUERYINDEX kind=cpu -> ["a"]
        TS.MGET FILTER kind=cpu -> -ERR TSDB: current user doesn't have read permission...
        "#,
    );
    nodes[2].kill();
    assert!(nodes[0].client().call("TS.QUERYINDEX kind=cpu").is_error());
}
