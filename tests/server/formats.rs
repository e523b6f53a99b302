//! Files that Russet has written must open in every later release. Never regenerate them: add a
//! folder for each new format.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::{TestServer, wait_until};

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

pub fn copy_of(folder: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    copy_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/formats").join(folder),
        dir.path(),
    );
    dir
}

fn start_on_copy(folder: &str, args: &str) -> TestServer {
    TestServer::within(copy_of(folder), args)
}

/// Opens a folder, which holds a key of every basic type and what `extra` checks.
fn opens(folder: &str, args: &str, extra: &str) {
    let server = start_on_copy(folder, args);
    let mut client = server.client();
    client.check(
        r#"
        MGET text number long -> ["a\x00b", "-70000", "abcabcabcabcabcabcabcabcabcabcabcabc"]
        PEXPIRETIME text -> 9000000000123
        LRANGE list 0 -1 -> ["a", "1"]
        SORT set ALPHA -> ["a", "b"]
        ZRANGE zset 0 -1 WITHSCORES -> ["a", "-1.5", "b", "inf"]
        HGETALL hash -> ["f", "1", "g", "x"]
        PFCOUNT hll -> 3
        XRANGE stream - + -> [["1-1", ["f", "v"]], ["2-5", ["g", "7"]]]
        XPENDING stream group - + 1 -> [["1-1", "reader", ..., 1]]
        SELECT 3
        GET other -> "3"
        SELECT 0
        "#,
    );
    client.check(extra);
}

const FIELD_DEADLINE: &str = "HPEXPIRETIME hash FIELDS 2 f g -> [9000000000456, -1]";
const RELEASED: &str = r#"XPENDING stream group 2 + 1 -> [["2-5", "", -1, 1]]"#;

#[test]
fn snapshots_of_each_version_open() {
    opens("rdb-11", "", "");
    opens("rdb-12", "", FIELD_DEADLINE);
    opens("rdb-14", "", &format!("{FIELD_DEADLINE}\n{RELEASED}"));
}

#[test]
fn an_append_only_file_opens() {
    opens(
        "aof",
        "--appendonly yes",
        &format!("{FIELD_DEADLINE}\n{RELEASED}\nGET counter -> \"2.5\""),
    );
}

#[test]
fn deadlines_of_members_open() {
    for (folder, args) in [("members-rdb", ""), ("members-aof", "--appendonly yes")] {
        start_on_copy(folder, args).client().check(
            r#"
            SPEXPIRETIME set MEMBERS 3 a b 7 -> [9000000000123, -1, 9000000000456]
            ZPEXPIRETIME zset MEMBERS 2 a b -> [-1, 9000000000789]
            ZRANGE zset 0 -1 WITHSCORES -> ["a", "-1.5", "b", "inf"]
            XNOTIFY LIST -> [["stream", "due", "match", ["set", "z*"], "events", ["sexpired"], "withvalue", 0, "maxlen", nil]]
            "#,
        );
    }
    let payload = fs::read(copy_of("members-rdb").path().join("zset.dump")).unwrap();
    let server = TestServer::start();
    server.client().call_words(&[&b"RESTORE"[..], b"zset", b"0", &payload]);
    server.client().check("ZPEXPIRETIME zset MEMBERS 2 a b -> [-1, 9000000000789]");
}

#[test]
fn arrays_and_idempotent_ids_open() {
    for (folder, args) in [("arrays-rdb", ""), ("arrays-aof", "--appendonly yes")] {
        start_on_copy(folder, args).client().check(
            r#"
            ARSCAN array 0 18446744073709551614 -> [[0, "12"], [1, "1.5"], [2, "short"], [3, "longer-than-seven"], [4294967296, "far"]]
            ARNEXT array -> 4
            XADD stream IDMP p first * f v -> "9000000000000-1"
            XADD stream IDMPAUTO p * f w -> "9000000000000-2"
            XINFO STREAM stream -> [..., "idmp-duration", 500, "idmp-maxsize", 7, ...]
            "#,
        );
    }
}

#[test]
fn the_oldest_versions_and_a_base_of_commands_open() {
    for (folder, args) in [("rdb-9", ""), ("rdb-10", ""), ("plain-aof", "--appendonly yes")] {
        let server = start_on_copy(folder, args);
        let mut client = server.client();
        client.check("PEXPIRETIME text -> 9000000000123\nZSCORE zset a -> \"-1.5\"");
        if folder != "rdb-9" {
            client.check(r#"XPENDING stream group - + 1 -> [["1-1", "reader", ..., 1]]"#);
        }
        if folder == "plain-aof" {
            client.check("HSET doc:1 f v\nXLEN changes -> 1");
            client.check("TS.ADD raw 10 0\nTS.GET sums -> [0, 5]");
        }
    }
}

#[test]
fn vector_sets_open() {
    for (folder, args) in [("vectors-rdb", ""), ("vectors-aof", "--appendonly yes")] {
        start_on_copy(folder, args).client().check(
            r#"
            VEMB q8 b -> ["0", "2.992125988006592", "-4"]
            VSIM q8 ELE a FILTER ".year > 0" -> ["c", "b"]
            VSIM exact ELE e0 COUNT 1 EF 1 -> ["e0"]
            VSIM exact ELE e0 COUNT 3 -> ["e0", "e2", "e3"]
            VEMB bits a -> ["1", "-1", "-1", "1"]
            VADD reduced REDUCE 2 VALUES 4 1 2 3 4 b NOQUANT -> 1
            VEMB reduced b -> ["5", "-1"]
            "#,
        );
    }
}

/// One of two nodes. Its journal has rules, its base has a receipt and an entry, and its
/// increment has another entry.
#[test]
fn an_outbox_and_its_receipts_open() {
    let args = "--cluster-enabled yes --appendonly yes --bind-source-addr ::1";
    let server = start_on_copy("outbox", args);
    let mut client = server.client();
    assert_eq!(client.info_number("xnotify_outbox_entries"), 2);
    wait_until(|| client.call("XNOTIFY LIST").items().len() == 2);
    client.check("CLUSTER FAILOVER TAKEOVER -> OK");
    let nodes = client.call("CLUSTER NODES").text();
    let other = nodes.lines().find(|line| !line.contains("myself")).unwrap();
    wait_until(|| !client.call(&format!("CLUSTER FORGET {}", &other[..40])).is_error());
    client.check("CLUSTER ADDSLOTSRANGE 0 8191 -> OK");
    wait_until(|| client.info_number("xnotify_outbox_entries") == 0);
    client.check(
        r#"
        XRANGE {b}due - + -> [[..., ["event", "expired", "key", "{a}order:1"]], [..., ["event", "expired", "key", "{a}order:2"]]]
        XLEN {a}log -> 1
        "#,
    );
}

const MODULES: &str = r#"
    JSON.GET document -> "{\"z\":[1,2.0,-0.5,18446744073709551615,null,true],\"a\":{\"text\":\"caf\xc3\xa9\\n\"}}"
    PEXPIRETIME document -> 9000000000123
    JSON.GET scalar -> "7"
    BF.MEXISTS scaling a b c d e f g -> [1, 1, 1, 1, 1, 0, 0]
    BF.INFO scaling -> [Capacity, 8, Size, ..., Number of filters, 2, Number of items inserted, 5, Expansion rate, 3]
    BF.MEXISTS fixed a b -> [1, 0]
    BF.MADD fixed b c -> [1, -ERR non scaling filter is full]
    FCALL_RO peek 1 scalar -> "7"
"#;

#[test]
fn documents_filters_and_libraries_open_from_a_snapshot() {
    start_on_copy("modules-rdb", "").client().check(MODULES);
}

#[test]
fn documents_filters_and_libraries_open_from_an_append_only_file() {
    let server = start_on_copy("modules-aof", "--appendonly yes");
    server.client().check(MODULES);
    server.client().check(
        r#"
        JSON.GET logged -> "{\"n\":7.5,\"s\":\"ab\",\"t\":false,\"l\":[0,1],\"e\":[],\"m\":{\"k\":1}}"
        JSON.GET rounded -> "[0.099975586]"
        JSON.GET scripted -> "[1]"
        BF.MEXISTS added a b c d -> [1, 1, 1, 0]
        BF.MEXISTS chunked a b c d e f g -> [1, 1, 1, 1, 1, 0, 0]
        FCALL later 0 -> 2
        FCALL deleted 0 -> -ERR Function not found
        "#,
    );
}

/// `order:1` had expired when the files were written, and `order:2` had not.
fn rules_open(folder: &str, args: &str, extra: &str) {
    let server = start_on_copy(folder, args);
    let mut client = server.client();
    client.check("PEXPIRETIME order:2 -> 9000000000123\nPEXPIRE order:2 1 -> 1");
    wait_until(|| client.call("XLEN timeouts").integer() >= 2);
    client.check(
        r#"
        XNOTIFY LIST -> [["stream", "timeouts", "match", "order:*", "events", ["expired", "hexpired"], "withvalue", 1, "maxlen", nil]]
        XRANGE timeouts - + -> [[..., ["event", "expired", "key", "order:1", "value", "first"]], [..., ["event", "expired", "key", "order:2", "value", "second"]]]
        XLEN timeouts -> 2
        SELECT 3
        XNOTIFY LIST -> [["stream", "a\x00\r\n\xff", "match", "k ?", "events", ["set", "del"], "withvalue", 0, "maxlen", 2]]
        MSET "k 1" a "k 2" b "k 3" c
        XLEN "a\x00\r\n\xff" -> 2
        "#,
    );
    client.check(extra);
}

#[test]
fn rules_open_from_a_snapshot() {
    rules_open("rules-rdb", "", "");
}

#[test]
fn rules_open_from_an_append_only_file() {
    // The increment deletes one rule of the base, and replaces another within a transaction.
    rules_open(
        "rules-aof",
        "--appendonly yes",
        r#"
        SELECT 5
        XNOTIFY LIST -> [["stream", "replaced", "match", "new:*", "events", ["set"], "withvalue", 1, "maxlen", 9]]
        XRANGE replaced - + -> [[..., ["event", "set", "key", "new:1", "value", "logged"]]]
        XLEN replaced -> 1
        "#,
    );
}

/// Russet 0.1.0 wrote the file and gave these replies. It has each command that meant something else then.
const AS_IN_RELEASE_0_1: &str = r#"
    JSON.GET merged -> "{\"l\":[2],\"b\":{\"b\":{},\"f\":3},\"z\":{}}"
    JSON.GET filtered -> "[{\"k\":1},{\"k\":0},{},{\"k\":0}]"
    JSON.GET twice -> "[2,[1,2],\"st\",false,6]"
    JSON.GET ordered -> "{\"w\":4,\"v\":5,\"n\":3}"
    JSON.GET several -> "{\"a\":{\"b\":1}}"
    JSON.GET large -> "{\"n\":9223372036854775807}"
    JSON.GET narrow -> "{\"v\":[0.30004883,1.6],\"i\":[2049],\"m\":[0.3,\"s\"]}"
    JSON.GET restored -> "[0.30004883,1.6]"
    BF.DEBUG base -> ["size:10", "bytes:8 bits:64 hashes:3 hashwidth:64 capacity:2 size:2 ratio:0.125", "bytes:8 bits:64 hashes:4 hashwidth:64 capacity:4 size:4 ratio:0.0625", "bytes:8 bits:64 hashes:5 hashwidth:64 capacity:8 size:4 ratio:0.03125"]
    BF.DEBUG logged -> ["size:6", "bytes:8 bits:64 hashes:3 hashwidth:64 capacity:4 size:4 ratio:0.125", "bytes:8 bits:64 hashes:4 hashwidth:64 capacity:8 size:2 ratio:0.0625"]
    BF.DEBUG chunked -> ["size:6", "bytes:8 bits:64 hashes:3 hashwidth:64 capacity:4 size:4 ratio:0.125", "bytes:8 bits:64 hashes:4 hashwidth:64 capacity:8 size:2 ratio:0.0625"]
    BF.DEBUG default -> ["size:1", "bytes:144 bits:1152 hashes:8 hashwidth:64 capacity:100 size:1 ratio:0.005"]
    DEBUG DIGEST -> f85cda18937389afe95f4b4763feccd42acaeff8
"#;

#[test]
fn an_append_only_file_of_the_first_release_keeps_its_meaning_and_is_rewritten() {
    let args = "--appendonly yes --bf-initial-size 7";
    let server = start_on_copy("meanings-aof", args);
    let mut client = server.client();
    client.check(AS_IN_RELEASE_0_1);
    client.check("SELECT 1\nJSON.SET new $ [1]\nJSON.MERGE new $[0] null");
    let server = server.restart(args);
    let mut client = server.client();
    client.check("SELECT 1\nJSON.GET new -> \"[null]\"\nFLUSHDB\nSELECT 0");
    client.check(AS_IN_RELEASE_0_1);
}

#[test]
fn check_finds_such_a_file_sound() {
    let folder = copy_of("meanings-aof");
    let mut check = crate::support::russet(folder.path());
    let output = check.args(["check", "appendonlydir/appendonly.aof.manifest"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

const SKETCHES_AND_SERIES: &str = r#"
    JSON.GET json-cbor -> "{\"v\":[0.3,1.5],\"s\":[\"x\",-7]}"
    JSON.GET json-cbor v[0] -> "0.300048828125"
    JSON.GET json-text -> "[1,{\"a\":null}]"
    BF.MEXISTS sketch-bloom a c z -> [1, 1, 0]
    CF.MEXISTS sketch-cuckoo a f z -> [1, 1, 0]
    CMS.QUERY sketch-cms a b -> [5, 70000]
    TOPK.LIST sketch-topk WITHCOUNT -> ["a", 50, "b", 20]
    TDIGEST.QUANTILE sketch-digest 0 0.5 1 -> ["1", "10.5", "20"]
    TS.QUERYINDEX kind=source -> ["series-packed"]
    TS.RANGE series-packed 20 + -> [[20, 3E-1], [21, NaN], [30, 9E-1], [40, 1E300], [50, 2], [54, 4]]
    TS.RANGE series-plain 10 30 -> [[10, 5E-1], [20, 6.000000000000001E-1], [30, 5E299]]
"#;

#[test]
fn sketches_and_series_open_from_a_snapshot_and_from_an_append_only_file() {
    for (folder, args) in [("modules-2-rdb", ""), ("modules-2-aof", "--appendonly yes")] {
        let server = start_on_copy(folder, args);
        server.client().check(SKETCHES_AND_SERIES);
        server.client().check("TS.ADD series-packed 60 4\nTS.GET series-plain -> [50, 3.6]");
    }
}

#[test]
fn their_payloads_and_the_headers_of_chunks_load() {
    let (server, folder) = (TestServer::start(), copy_of("payloads"));
    let mut client = server.client();
    for path in fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()) {
        let (key, bytes) = (path.file_stem().unwrap().as_encoded_bytes(), fs::read(&path).unwrap());
        let (command, number): (&[u8], &[u8]) = match key {
            b"bloom" => (b"BF.LOADCHUNK", b"1"),
            b"cuckoo" => (b"CF.LOADCHUNK", b"1"),
            _ => (b"RESTORE", b"0"),
        };
        assert_eq!(client.call_words(&[command, key, number, &bytes]).to_string(), "OK");
    }
    client.check(SKETCHES_AND_SERIES);
    client.check("BF.CARD bloom -> 3\nCF.DEBUG cuckoo -> \"bktsize:2 buckets:2 items:6 ...");
}
