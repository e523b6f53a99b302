//! Definitions in snapshots and logs, Redis's among them.

use std::fs;

use tempfile::TempDir;

use super::{UNHURRIED, found, server};
use crate::formats::copy_of;
use crate::support::{Client, Process, TestServer};

/// What the folders `search-rdb` and `search-aof` were made of.
const DEFINITIONS: &str = r#"
    FT.CREATE shop PREFIX 1 p: FILTER "@price > 0" STOPWORDS 1 very SCHEMA name TEXT WEIGHT 2 price NUMERIC SORTABLE
    HSET p:1 name "the green sofa" price 499 color green
    HSET p:2 name sample price 0
    FT.ALTER shop SCHEMA ADD color TAG
    FT.ALIASADD live shop
    FT.SYNUPDATE shop seat sofa couch
    FT.CREATE notes ON JSON SKIPINITIALSCAN SCHEMA $.title AS title TEXT
    JSON.SET note $ '{"title":"camping"}'
    FT.DICTADD brands acme
    FT.SUGADD complete "Green sofa" 2 PAYLOAD p:1
"#;

fn check_definitions(client: &mut Client) {
    client.check(
        r#"
        FT._LIST -> [notes, shop]
        FT.SEARCH live "the very couch @color:{green}" NOCONTENT -> [1, "p:1"]
        FT.SEARCH shop sample -> [0]
        FT.SEARCH notes camp NOCONTENT -> [1, "note"]
        FT.DICTDUMP brands -> ["acme"]
        FT.SUGGET complete gr WITHPAYLOADS -> ["Green sofa", "p:1"]
        HSET p:3 name couch price 1
        FT.SEARCH shop sofa LIMIT 0 0 -> [2]
        DEL p:3
        "#,
    );
}

#[test]
fn definitions_last_through_restarts() {
    for (args, save) in
        [("", "SAVE"), ("--appendonly yes", "PING"), ("--appendonly yes", "BGREWRITEAOF")]
    {
        let server = server(args);
        let mut client = server.client();
        client.check(&format!("{DEFINITIONS}\n{save}"));
        client.wait_for_jobs();
        check_definitions(&mut server.restart(&format!("{UNHURRIED} {args}")).client());
    }
}

#[test]
fn the_first_stored_format_opens() {
    for (folder, args) in [("search-rdb", ""), ("search-aof", "--appendonly yes")] {
        check_definitions(
            &mut TestServer::within(copy_of(folder), &format!("{UNHURRIED} {args}")).client(),
        );
    }
}

#[test]
fn definitions_larger_than_a_chunk_of_the_file_load() {
    let server = server("--rdbcompression no");
    let mut client = server.client();
    let words: Vec<_> = (0..60_000).map(|at| format!("word{at}")).collect();
    client.check(&format!("FT.DICTADD many {} -> 60000\nDEBUG RELOAD", words.join(" ")));
    assert_eq!(client.call("FT.DICTDUMP many").items().len(), 60_000);
}

#[test]
fn a_redis_without_search_loads_the_keys() {
    let server = server("");
    server.client().check("FT.CREATE i SCHEMA t TEXT\nHSET a t x\nSAVE");
    let redis = crate::support::PeerServer::start("redis-server", server.dir.path(), "");
    redis.client().check(r#"HGET a t -> "x""#);
}

#[test]
fn the_commands_in_a_log_of_redis_are_taken_over() {
    let commands = [
        "FT._CREATEIFNX i SCHEMA t TEXT shape GEOSHAPE FLAT",
        "_FT._CREATEIFNX i SCHEMA other TEXT",
        "FT._CREATEIFNX gone SCHEMA t TEXT",
        "HSET a t x g y",
        "_FT._ALTERIFNX i SCHEMA ADD g TAG",
        "FT._ALTERIFNX i SCHEMA ADD g TAG",
        "FT._ALIASADDIFNX live i",
        "FT._ALIASDELIFX none",
        "FT._DROPINDEXIFX gone _FORCEKEEPDOCS",
        "FT._DROPIFX gone",
    ];
    let dir = TempDir::new().unwrap();
    let log = commands.map(|command| Client::encode(&Vec::from_iter(command.split(' '))));
    fs::write(dir.path().join("appendonly.aof"), log.concat()).unwrap();
    let server = TestServer::within(dir, &format!("{UNHURRIED} --appendonly yes"));
    assert_eq!(found(&mut server.client(), "live", "x @g:{y}"), "a");
    server.client().check("FT._LIST -> [i]");
}

/// A module's aux record. Among its fields, a number is an integer, one with a point is a double, and
/// anything else is a string, which gets a NUL unless it starts with `'`.
fn record(id: u64, fields: &str) -> Vec<u8> {
    let length = |number: u64| [&[0x81][..], &number.to_be_bytes()].concat();
    let field = |word: &str| match (word.parse::<i64>(), word.parse::<f64>()) {
        (Ok(number), _) => [vec![2], length(number as u64)].concat(),
        (_, Ok(number)) => [&[4][..], &number.to_le_bytes()].concat(),
        _ => {
            let text = word.strip_prefix('\'').map_or(format!("{word}\0"), str::to_owned);
            [vec![5], length(text.len() as u64), text.into_bytes()].concat()
        }
    };
    [vec![0xf7], length(id), fields.split_whitespace().flat_map(field).collect(), vec![0]].concat()
}

const INDEXES: u64 = 0x7edf_e29d_d7b1_d000;
const DICTIONARIES: u64 = 0xb1c7_6dca_97b4_d001;

/// A folder with a snapshot of these records and of the hash `p:1`.
fn snapshot_with(records: &[Vec<u8>]) -> TempDir {
    let dir = TempDir::new().unwrap();
    let key = b"\xfe\x00\x04\x03p:1\x02\x05title\x04sofa\x01g\x03a|B";
    let file = [b"REDIS0009", &records.concat()[..], key, b"\xff", &[0; 8]].concat();
    fs::write(dir.path().join("dump.rdb"), file).unwrap();
    dir
}

#[test]
fn indexes_in_snapshots_of_redis_are_taken_over() {
    for (version, vector, indexes_all) in [
        (21, "1  0 2 2 0  1024 8 100 20", ""),
        (23, "2 1 0  0 2 2 0  1024 8 100 20", ""),
        (26, "2 1 0  0 2 2 0  8 100 20 0.05", "0"),
    ] {
        let index = format!(
            "1 1 shop 347 3
             name 1 title 1 1 0 0 2.0
             g 0 8 0 -1 1 '|
             look 0 16 0 -1 8 {vector}
             HASH 1 p: 0 0 0 0 1.0 0 {indexes_all}
             1 'very
             2 sofa 1 seat couch 1 seat
             0 1 live"
        );
        let records =
            [record(INDEXES | version, &index), record(DICTIONARIES, "2 1 brands 1 acme 1.0")];
        TestServer::within(snapshot_with(&records), UNHURRIED).client().check(
            r#"
            FT.SEARCH live "very @name:couch @g:{B}" NOCONTENT -> [1, "p:1"]
            FT.INFO shop -> [...WEIGHT, "2", SORTABLE]...distance_metric, COSINE, M, 8, ef_construction, 100]...]
            FT.DICTDUMP brands -> ["acme"]
            "#,
        );
    }
}

#[test]
fn empty_records_are_passed_over_and_damaged_ones_are_named() {
    let empty = [record(DICTIONARIES, "1"), record(INDEXES | 23, "1 0"), record(1 << 60, "2 0")];
    TestServer::within(snapshot_with(&empty), "").client().check("DBSIZE -> 1\nFT._LIST -> []");
    for (record, reason) in [
        (record(INDEXES | 23, "1 1 shop"), "the search indexes cannot be used: they are damaged"),
        (record(INDEXES | 99, "1 1 shop"), "version 99 of 'ft_index0' is unknown"),
    ] {
        let dir = snapshot_with(&[record]);
        let refusal = Process::try_start(dir.path(), "").err().unwrap();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn the_module_is_built_in_and_takes_its_arguments() {
    server("--loadmodule /opt/redis-stack/lib/redisearch.so MAXSEARCHRESULTS 10000 NOGC")
        .client()
        .check(r#"CONFIG GET search-max-search-results -> ["search-max-search-results", "10000"]"#);
}
