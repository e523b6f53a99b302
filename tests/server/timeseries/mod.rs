//! Time series.

mod keys;
mod rules;

use crate::json::payloads::{check_damage, dump, restore, trusting_client};
use crate::support::{TestServer, check};

#[test]
fn samples_follow_retention_duplicate_policies_and_ignore() {
    check(
        "
        TS.CREATE a RETENTION 100 -> OK
        TS.MADD a 10 1 a 20 0.5 none 1 1 a 20 3 -> [10, 20, -ERR TSDB: the key is not a TSDB key, -ERR TSDB: Error at upsert...]
        TS.ADD a 20 3 ON_DUPLICATE SUM -> 20
        TS.ADD a 15 nan -> 15
        TS.ADD a 30 inf -> -ERR TSDB: invalid value
        TS.RANGE a - + -> [[10, 1], [15, NaN], [20, 3.5]]
        TS.INCRBY a 1e21 TIMESTAMP 115 -> 115
        TS.DECRBY a 1 TIMESTAMP 114 -> -TSDB: timestamp must be equal to or higher...
        TS.ADD a 14 1 -> -ERR TSDB: Timestamp is older than retention
        TS.REVRANGE a - + COUNT 2 -> [[115, 1E21], [20, 3.5]]
        TS.DEL a 0 15 -> 1
        TS.DEL a 100 + -> 1
        TS.ALTER a RETENTION 0 DUPLICATE_POLICY LAST IGNORE 5 1 -> OK
        TS.RANGE a - + -> [[20, 3.5]]
        TS.ADD a 25 4.5 -> 20
        TS.ADD a 26 0.25 -> 26
        TS.GET a -> [26, 2.5E-1]
        TS.INFO a -> [totalSamples, 2, ...firstTimestamp, 20, lastTimestamp, 26, retentionTime, 0, ...]
        TS.INFO a DEBUG -> [...Chunks, [[startTimestamp, 20, endTimestamp, 26, samples, 2, size, 4096, ...]]]
        ",
    );
}

#[test]
fn options_are_checked_and_may_follow_the_labels() {
    check(
        r#"
        TS.ADD a 1 1 LABELS retention long IGNORE 2 0.5 ON_DUPLICATE MAX -> 1
        TS.INFO a -> [...labels, [["retention", "long"]], ...ignoreMaxTimeDiff, 2, ignoreMaxValDiff, "0.5"]
        TS.CREATE b OTHER -> -ERR syntax error
        TS.CREATE b LABELS odd -> -ERR TSDB: Couldn't parse LABELS
        TS.CREATE b CHUNK_SIZE 50 -> -ERR TSDB: CHUNK_SIZE value must be...
        TS.ALTER a ENCODING UNCOMPRESSED -> -ERR TSDB: the ENCODING of a series cannot be changed
        EXISTS b -> 0
        "#,
    );
}

#[test]
fn ranges_are_filtered_aggregated_and_aligned() {
    check(
        "
        TS.CREATE a
        TS.MADD a 3 1 a 12 4 a 18 8 a 41 5
        TS.RANGE a - + FILTER_BY_TS 41 3 12 FILTER_BY_VALUE 2 9 -> [[12, 4], [41, 5]]
        TS.RANGE a - + AGGREGATION avg,count 10 -> [[0, 1, 1], [10, 6, 2], [40, 5, 1]]
        TS.RANGE a 12 + AGGREGATION sum,last,min 10 EMPTY COUNT 2 -> [[10, 12, 8, 4], [20, 0, 8, NaN]]
        TS.REVRANGE a 3 + ALIGN start AGGREGATION first 20 BUCKETTIMESTAMP end -> [[43, 5], [23, 1]]
        TS.RANGE a 12 18 AGGREGATION twa 100 -> [[0, 6]]
        TS.ADD a 9223372036854775807 1
        TS.RANGE a - + AGGREGATION sum 1 EMPTY -> -ERR TSDB: the reply would have more than...
        TS.MADD a 100 1000000001 a 101 1000000003
        TS.RANGE a 100 101 AGGREGATION std.p 10 -> [[100, 1]]
        HELLO 3
        TS.RANGE a 0 3 -> [[3, ,1]]
        ",
    );
}

const LABELLED: &str = "
    TS.ADD a 1 1 LABELS kind cpu room 1
    TS.ADD b 1 2 LABELS kind cpu room 2
    TS.ADD c 2 4 LABELS kind mem room 2
";

#[test]
fn several_series_are_read_by_their_labels() {
    check(&format!(
        r#"
        {LABELLED}
        TS.QUERYINDEX kind=(cpu,mem) room!=1 -> ["b", "c"]
        TS.QUERYINDEX room!=1 -> -ERR TSDB: please provide at least one matcher
        TS.MGET SELECTED_LABELS room none FILTER kind=mem -> [["c", [["room", "2"], ["none", nil]], [2, 4]]]
        TS.MRANGE - + FILTER room=2 -> [["b", [], [[1, 2]]], ["c", [], [[2, 4]]]]
        TS.MREVRANGE - + WITHLABELS FILTER kind=cpu GROUPBY kind REDUCE sum -> [["kind=cpu", [["kind", "cpu"], ["__reducer__", "sum"], ["__source__", "a,b"]], [[1, 3]]]]
        HELLO 3
        TS.MRANGE - + COUNT 1 FILTER room=2 GROUPBY room REDUCE max -> {{"room=2": [{{}}, {{"reducers": ["max"]}}, {{"sources": ["b", "c"]}}, [[1, ,2]]]}}
        "#
    ));
}

#[test]
fn a_user_finds_only_the_series_that_it_may_read() {
    check(&format!(
        r#"
        {LABELLED}
        ACL SETUSER reader on nopass +@timeseries %R~a %W~b "(+get ~*)"
        AUTH reader any
        TS.QUERYINDEX kind=cpu -> ["a"]
        TS.MGET FILTER room=1 -> [["a", [], [1, 1]]]
        TS.MGET FILTER kind=cpu -> -ERR TSDB: current user doesn't have read permission...
        TS.MRANGE - + FILTER kind=cpu GROUPBY kind REDUCE sum -> -ERR TSDB: current user...
        "#
    ));
}

#[test]
fn a_payload_comes_back_and_a_damaged_one_is_refused_or_works() {
    let server = TestServer::start();
    let mut client = trusting_client(&server);
    for encoding in ["COMPRESSED", "UNCOMPRESSED"] {
        client
            .check(&format!("FLUSHALL\nTS.CREATE r CHUNK_SIZE 48 ENCODING {encoding} LABELS a b"));
        client.pipeline((1..8).map(|n| format!("TS.ADD r {} 0.{n}", n * n)));
        let payload = dump(&mut client, "r");
        assert_eq!(restore(&mut client, &payload), "OK");
        assert_eq!(dump(&mut client, "r"), payload);
        let uses = "TS.RANGE r - + AGGREGATION twa 5\nTS.DEL r 3 20\nTS.INFO r DEBUG\nDUMP r";
        check_damage(&mut client, &payload, uses);
    }
}
