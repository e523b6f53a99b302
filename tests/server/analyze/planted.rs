use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::{report, rows, url};
use crate::support::{Client, PeerServer, TestServer, wait_until};

const OPTIONS: &str = "--top 6 --name-pattern ^[a-z用户]+:";

fn commands() -> Vec<String> {
    let words = |count, form: fn(u32) -> String| (0..count).map(form).collect::<Vec<_>>().join(" ");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = |len| (0..len).map(|_| rng.alphanumeric()).collect::<String>();
    let mut all = vec![
        format!("SET big:string {}", noise(300_000)),
        format!("HSET big:hash {}", words(3000, |it| format!("field{it} value{it}"))),
        format!("RPUSH big:list {}", words(9000, |it| format!("element{it}"))),
        format!("SADD big:set {}", words(4000, |it| format!("member{it}"))),
        format!("ZADD big:zset {}", words(2000, |it| format!("{it} member{it}"))),
        format!("SET edge:string {}", noise(10 * 1024)),
        format!("SADD edge:set {}", words(1000, |it| it.to_string())),
        format!("SET edge:{} 1", "n".repeat(39)),
        format!("SET edge:{} 1", "n".repeat(40)),
        r#"SET "odd:a b" 1"#.into(),
        r#"SET "odd:\x1b[2J" 1"#.into(),
        r#"SET "\xac\xed\x00\x05t\x00\x03foo" 1"#.into(),
        "SET 用户:1 张三 EX 200000".into(),
    ];
    all.extend((0..1500).map(|_| format!("XADD big:stream * text {}", noise(30))));
    all.extend((0..700).map(|id| format!("HSET user:{id}:profile name someone")));
    all.extend((0..300).map(|id| format!("SET user:{id}:cart:items 3 EX 3000")));
    all.extend((0..500).map(|_| format!("SET session:{} 1 EX 50000", noise(20))));
    all
}

fn plant(client: &mut Client) {
    assert!(client.pipeline(commands()).iter().all(|reply| !reply.is_error()));
}

#[track_caller]
fn finds_what_was_planted(report: &Value) {
    assert_eq!([&report["keys"], &report["keys_without_ttl"]], [1514, 713]);
    let counts = |list: &str| rows(&report[list], &["name", "keys"]);
    assert_eq!(
        counts("types"),
        ["hash 701", "list 1", "set 2", "stream 1", "string 808", "zset 1"]
    );
    let mut expiry = counts("expiry");
    expiry.retain(|row| !row.ends_with(" 0"));
    assert_eq!(expiry, ["never 713", "within a day 500", "within a week 1", "within an hour 300"]);
    let sizes = report["sizes"].as_array().unwrap().iter().map(|it| it["keys"].as_u64().unwrap());
    assert_eq!(sizes.sum::<u64>(), 1514);
    assert_eq!(
        rows(&report["biggest"], &["name", "type", "length"]),
        [
            "big:hash hash 3000",
            "big:list list 9000",
            "big:set set 4000",
            "big:stream stream 1500",
            "big:string string 300000",
            "big:zset zset 2000"
        ]
    );
    assert_eq!(
        rows(&report["prefixes"], &["name", "keys", "keys_without_ttl"]),
        [
            "big: 6 6",
            "edge: 4 4",
            "odd: 2 2",
            "session: 500 0",
            "user: 1000 700",
            "user:*: 1000 700",
            "user:*:cart: 300 0",
            "user:*:profile 700 700",
            "用户: 1 0"
        ]
    );
    assert_eq!(
        rows(&report["findings"], &["id", "keys"]),
        [
            "awkward-name 2",
            "big-collection 5",
            "big-string 1",
            "java-serialized-name 1",
            "long-name 1",
            "off-pattern-name 1"
        ]
    );
    let examples = |index: usize| rows(&report["findings"][index]["examples"], &["name"]);
    assert_eq!(examples(3), [r"odd:\x1b[2J", "odd:a b"]);
    assert_eq!(examples(5), [r"\xac\xed\x00\x05t\x00\x03foo"]);
}

#[test]
fn a_file_and_russet_itself_agree() {
    let server = TestServer::start();
    plant(&mut server.client());
    server.client().check("SAVE\nCONFIG RESETSTAT");
    let file = report(server.dir.path().join("dump.rdb").to_str().unwrap(), OPTIONS);
    let live = report(&url(server.address()), OPTIONS);
    finds_what_was_planted(&file);
    finds_what_was_planted(&live);
    let usage = server.client().call("MEMORY USAGE big:string").integer();
    assert_eq!([&file["biggest"][0]["bytes"], &live["biggest"][0]["bytes"]], [usage; 2]);
    assert_eq!(server.client().info("rdb_changes_since_last_save"), "0");
    assert_eq!(server.client().info("total_error_replies"), "0");

    let limits = "--max-string-bytes 10239 --max-elements 3000 --max-name-bytes 45 --depth 1";
    let strict = report(&url(server.address()), limits);
    assert_eq!(
        rows(&strict["findings"], &["id", "keys"]),
        ["awkward-name 2", "big-collection 2", "big-string 2", "java-serialized-name 1"]
    );
    assert_eq!(rows(&strict["prefixes"], &["depth"]), ["1"; 6]);
}

#[test]
#[ignore = "needs Redis"]
fn a_file_of_redis_and_redis_itself_agree() {
    for program in ["redis-server", "valkey-server"] {
        let dir = TempDir::new().unwrap();
        let server = PeerServer::start(program, dir.path(), "");
        plant(&mut server.client());
        server.client().check("SAVE");
        finds_what_was_planted(&report(dir.path().join("dump.rdb").to_str().unwrap(), OPTIONS));
        finds_what_was_planted(&report(&url(server.address), OPTIONS));
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_cluster_is_read_once_from_any_of_its_nodes() {
    let dirs = [(); 4].map(|()| TempDir::new().unwrap());
    let nodes = dirs.each_ref().map(|dir| {
        let bus = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let args =
            format!("--cluster-enabled yes --cluster-port {bus} --repl-diskless-sync-delay 0");
        (PeerServer::start("redis-server", dir.path(), &args), bus)
    });
    let mut clients = nodes.each_ref().map(|(node, _)| node.client());
    for (client, slots) in clients.iter_mut().zip(["0 4999", "5000 9999", "10000 16383"]) {
        client.check(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
    }
    for (index, (node, bus)) in nodes.iter().enumerate() {
        let meet = format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.address.port());
        clients[..index].iter_mut().for_each(|client| client.check(&meet));
    }
    let first = clients[0].call("CLUSTER MYID").text();
    wait_until(|| !clients[3].call(&format!("CLUSTER REPLICATE {first}")).is_error());
    for client in &mut clients {
        wait_until(|| client.call("CLUSTER INFO").text().contains("cluster_state:ok"));
        // Each takes its own share, and answers MOVED to the rest.
        client.pipeline(commands());
    }
    wait_until(|| clients[3].call("DBSIZE") == clients[0].call("DBSIZE"));
    wait_until(|| clients[1].call("CLUSTER NODES").text().contains("slave"));

    for seed in [1, 3] {
        let found = report(&url(nodes[seed].0.address), OPTIONS);
        finds_what_was_planted(&found);
        let replica = format!("[] {first}");
        assert_eq!(
            rows(&found["cluster"], &["slots", "primary"]),
            ["[[0,4999]] null", "[[10000,16383]] null", "[[5000,9999]] null", &replica]
        );
    }
    let [(seed, _), _second, (gone, _), _replica] = nodes;
    let address = gone.address;
    drop(gone);
    let output = super::run(&url(seed.address), "");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8(output.stderr).unwrap().starts_with(&format!("russet: {address}: ")));
}

#[test]
fn every_database_is_read_unless_the_url_names_one() {
    let server = TestServer::start();
    server.client().check("SET a 1\nSELECT 3\nJSON.SET b $ [1]\nBF.ADD c x\nSAVE");
    let (url, file) = (url(server.address()), server.dir.path().join("dump.rdb"));
    let keys = |source: &str| rows(&report(source, "")["biggest"], &["db", "name", "type"]);
    let all = ["0 a string", "3 b ReJSON-RL", "3 c MBbloom--"];
    assert_eq!([keys(&url), keys(file.to_str().unwrap())], [all; 2]);
    assert_eq!([keys(&format!("{url}/0")), keys(&format!("{url}/3"))], [&all[..1], &all[1..]]);
    assert_eq!(report(&format!("{url}/5"), "")["keys"], 0);
}

#[test]
fn sketches_and_series_are_counted_under_their_types() {
    let server = TestServer::start();
    server.client().check("CF.ADD a x\nCMS.INITBYDIM b 9 9\nTOPK.RESERVE c 1\nTDIGEST.CREATE d");
    server.client().check("TS.ADD e 1 1 LABELS l v\nSAVE");
    let file = server.dir.path().join("dump.rdb");
    for source in [&url(server.address()), file.to_str().unwrap()] {
        let types = ["a MBbloomCF", "b CMSk-TYPE", "c TopK-TYPE", "d TDIS-TYPE", "e TSDB-TYPE"];
        let mut found = rows(&report(source, "")["biggest"], &["name", "type"]);
        found.sort();
        assert_eq!(found, types);
    }
}

#[test]
fn the_rate_is_kept() {
    let server = TestServer::start();
    server.client().pipeline((0..300).map(|it| format!("SET {it} 1")));
    let began = Instant::now();
    assert_eq!(report(&url(server.address()), "--rate 1000")["keys"], 300);
    assert!(began.elapsed() >= Duration::from_millis(300));
}

#[test]
fn the_data_of_other_modules_is_counted() {
    // The type `graphdata`, and one field of each kind.
    let id = b"\x81\x82\xb6\xa9\x85\xd6\xad\x68\x01";
    let fields = b"\x01\x05\x02\x06\x03abcd\x04abcdefgh\x05\x02hi\x00";
    let parts: [&[u8]; 7] = [
        b"REDIS0012\xf7",
        id,
        b"\x02\x01\x00\x07\x04ts:1",
        id,
        fields,
        b"\x00\x01a\x01b\xff",
        &[0; 8],
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, parts.concat()).unwrap();
    let found = report(file.path().to_str().unwrap(), "");
    assert_eq!(rows(&found["types"], &["name", "keys"]), ["graphdata 1", "string 1"]);
    assert_eq!(found["biggest"][0]["bytes"], 4 + id.len() + fields.len());
}
