//! Compaction rules, and what reaches replicas.

use std::thread;

use crate::json::payloads::dump;
use crate::replication::{catch_up, replica_of, server};
use crate::support::{TestServer, check, check_events};

const RULE: &str = "
    TS.CREATE a DUPLICATE_POLICY LAST
    TS.CREATE b
    TS.CREATERULE a b AGGREGATION sum 10
";

#[test]
fn a_rule_closes_buckets_and_corrects_them() {
    check(&format!(
        "
        {RULE}
        TS.MADD a 1 1 a 2 2 a 11 4 a 21 8
        TS.RANGE b - + -> [[0, 3], [10, 4]]
        TS.GET b LATEST -> [20, 8]
        TS.MADD a 3 nan a 2 16
        TS.DEL a 21 21 -> 1
        TS.RANGE b - + -> [[0, 17]]
        DEBUG RELOAD
        TS.MADD a 12 1 a 30 0
        TS.RANGE b - + -> [[0, 17], [10, 5]]
        TS.CREATERULE b a AGGREGATION sum 10 -> -ERR TSDB: the source key already has a source rule
        TS.DELETERULE a b -> OK
        TS.DELETERULE a b -> -ERR TSDB: compaction rule does not exist
        "
    ));
}

#[test]
fn a_rule_follows_a_rename_and_ends_with_either_key() {
    check(&format!(
        r#"
        {RULE}
        RENAME a source
        RENAMENX b target
        TS.INFO target -> [...sourceKey, "source", rules, [], ...]
        COPY source copy
        TS.INFO copy -> [...rules, [], ...]
        TS.MADD source 1 1 source 11 1
        TS.RANGE target - + -> [[0, 1]]
        DEL target
        TS.CREATE target
        TS.ADD source 21 1
        TS.RANGE target - + -> []
        TS.CREATERULE source target AGGREGATION max 5
        TS.INFO source -> [...rules, [["target", 5, MAX, 0]], ...]
        RENAME copy source
        TS.INFO target -> [...sourceKey, nil, ...]
        "#
    ));
}

#[test]
fn a_transaction_and_a_script_hold_the_targets_that_they_come_to_write() {
    check(&format!(
        r#"
        SELECT 1
        {RULE}
        TS.ADD a 1 1
        SELECT 0
        MULTI
        SELECT 1
        RENAME a c
        TS.ADD c 11 2
        EXEC -> [OK, OK, 11]
        EVAL "return redis.call('TS.ADD', KEYS[1], 21, 3)" 1 c -> 21
        TS.RANGE b - + -> [[0, 1], [10, 2]]
        "#
    ));
}

#[test]
fn writers_of_a_source_and_readers_of_its_target_do_not_get_in_each_others_way() {
    let server = TestServer::start();
    server.client().check(RULE);
    thread::scope(|scope| {
        for first in 0..2 {
            let mut client = server.client();
            scope.spawn(move || {
                let commands = (0..500).map(|n| format!("TS.ADD a {} 1", 2 * n + first));
                let commands = commands.flat_map(|add| [add, "TS.GET b LATEST".into()]);
                assert!(client.pipeline(commands).iter().all(|reply| !reply.is_error()));
            });
        }
    });
    server.client().check("TS.RANGE b - + LATEST AGGREGATION sum 1000 -> [[0, 1000]]");
}

#[test]
fn each_change_sends_its_event() {
    check_events(
        "
        TS.CREATE a -> new a, ts.create a
        TS.INCRBY b 1 TIMESTAMP 0 -> new b, ts.incrby b
        TS.CREATERULE a b AGGREGATION sum 10 -> ts.createrule:src a, ts.createrule:dest b
        TS.MADD a 11 1 a 21 1 -> ts.add a, ts.add:dest b, ts.add a
        TS.ADD a 21 1 ->
        TS.DELETERULE a b -> ts.deleterule:src a, ts.deleterule:dest b
        TS.ALTER a RETENTION 50 -> ts.alter a
        TS.DEL a 0 5 ->
        TS.DEL a - + -> ts.del a
        ",
    );
}

#[test]
fn neither_the_clock_nor_the_settings_make_a_replica_or_an_aof_drift() {
    let primary = server(
        "--appendonly yes --ts-duplicate-policy max --ts-chunk-size-bytes 64 \
         --loadmodule redistimeseries.so COMPACTION_POLICY avg:10m:1h;twa:1s:0:5 RETENTION_POLICY 500",
    );
    let mut client = primary.client();
    client.check("TS.ADD a 1 1 LABELS l v\nTS.MADD a 5 2 a 12 3");
    let replica = replica_of(primary.address(), "--ts-compaction-policy sum:1s:0");
    client.check(
        r#"
        TS.MADD a 12 9 a 3 4 a x 1 a 1200 5 a 2 1
        TS.MADD a_AVG_10 0 7
        TS.ADD now * 1
        TS.INCRBY counter 2
        TS.CREATE plain
        TS.MADD plain * 1
        RENAME a_TWA_1000_5 renamed
        TS.ADD a 2300 1
        TS.RANGE a_AVG_10 - + -> [[0, 7], [10, 9], [1200, 5]]
        TS.QUERYINDEX l=v aggregation=TWA time_bucket=1000 -> ["renamed"]
        DBSIZE -> 10
        "#,
    );
    catch_up(&mut client, &mut replica.client());

    let contents = |server: &TestServer| {
        let mut client = server.client();
        let keys = client.call("KEYS *").sorted();
        let dumps: Vec<_> = keys.iter().map(|key| dump(&mut client, key)).collect();
        (dumps, client.call("DEBUG DIGEST"))
    };
    let expected = contents(&primary);
    assert_eq!(contents(&replica), expected);
    assert_eq!(contents(&primary.restart("--appendonly yes")), expected);
}
