//! Vector sets.

use std::thread;

use fastrand::Rng;

use crate::replication::{catch_up, follow, replica_of, server};
use crate::support::{Client, Frame, PeerServer, TestServer, check, check_events, wait_until};

const DIMENSIONS: usize = 12;

fn values(rng: &mut Rng) -> String {
    let numbers: String = (0..DIMENSIONS).map(|_| format!(" {}", rng.i32(-99..100))).collect();
    format!("VALUES {DIMENSIONS}{numbers}")
}

/// Adds, replaces and removes elements. Each has its number as the attribute `n`.
fn churn(client: &mut Client, key: &str, options: &str, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let command = |_| match (rng.u8(..5), rng.u32(..2000)) {
        (0, n) => format!("VREM {key} e{n}"),
        (_, n) => format!("VADD {key} {} e{n} {options} SETATTR '{{\"n\":{n}}}'", values(&mut rng)),
    };
    assert!(!client.pipeline((0..1500).map(command)).iter().any(Frame::is_error));
}

/// The share of the ten nearest that searches of the graph find.
fn recall(client: &mut Client, key: &str, options: &str) -> f64 {
    let (mut rng, mut hits) = (Rng::with_seed(9), 0);
    for _ in 0..30 {
        let query = format!("VSIM {key} {} {options}", values(&mut rng));
        let exact = client.call(&format!("{query} TRUTH")).sorted();
        hits += client.call(&query).sorted().iter().filter(|name| exact.contains(name)).count();
    }
    hits as f64 / 300.0
}

#[test]
fn elements_are_added_read_and_removed() {
    check(
        r#"
        VADD v VALUES 2 3 4 a NOQUANT -> 1
        VADD v VALUES 2 -1 0 b NOQUANT SETATTR '{"year":1999}' -> 1
        VADD v FP32 "\x00\x00\x00\x00\x00\x00\x00\x40" c NOQUANT CAS EF 10 -> 1
        VADD v VALUES 2 -2 0 b NOQUANT -> 0
        TYPE v -> vectorset
        VCARD v -> 3
        VDIM v -> 2
        VEMB v c -> ["0", "2"]
        VEMB v b RAW -> [f32, "\x00\x00\x80\xbf\x00\x00\x00\x00", "2"]
        VGETATTR v b -> "{\"year\":1999}"
        VINFO v -> [quant-type, f32, hnsw-m, 16, vector-dim, 2, projection-input-dim, 0, size, 3, max-level, ..., attributes-count, 1, ...]
        VSETATTR v b "" -> 1
        VGETATTR v b -> nil
        VSETATTR v absent {} -> 0
        VRANGE v (a + -> ["b", "c"]
        VRANGE v - [b 1 -> ["a"]
        VISMEMBER v a -> 1
        VREM v a -> 1
        VREM v a -> 0
        VLINKS v b WITHSCORES -> [...["c", "0.5"]]
        VREM v b -> 1
        VRANDMEMBER v -2 -> ["c", "c"]
        VRANDMEMBER v 2 -> ["c"]
        VREM v c -> 1
        EXISTS v -> 0
        VSIM v ELE a -> []
        "#,
    );
}

#[test]
fn vectors_are_quantised_and_reduced() {
    check(
        r#"
        VADD q8 VALUES 3 0 3 -4 a
        VEMB q8 a -> ["0", "2.992125988006592", "-4"]
        VADD bits VALUES 4 1 -1 0 2 a BIN
        VEMB bits a -> ["1", "-1", "-1", "1"]
        VADD reduced REDUCE 2 VALUES 4 1 2 3 4 a NOQUANT
        VEMB reduced a -> ["5", "-1"]
        VSIM reduced VALUES 4 1 2 3 4 -> ["a"]
        "#,
    );
}

#[test]
fn searches_are_ordered_bounded_and_filtered() {
    check(
        r#"
        VADD v VALUES 2 1 0 east NOQUANT SETATTR '{"year":1999,"genre":"drama"}'
        VADD v VALUES 2 0 1 north NOQUANT SETATTR '{"year":2010,"tags":["a"]}'
        VADD v VALUES 2 -1 0 west NOQUANT
        VSIM v ELE east WITHSCORES -> ["east", "1", "north", "0.5", "west", "0"]
        VSIM v VALUES 2 -5 1 COUNT 1 WITHATTRIBS -> ["west", nil]
        VSIM v ELE east EPSILON 0.6 COUNT 9223372036854775807 EF 1000000 -> ["east", "north"]
        VSIM v ELE west FILTER '.year >= 1990 and not (.year % 2 == 0)' -> ["east"]
        VSIM v ELE west FILTER '"a" in .tags' -> ["north"]
        VSIM v ELE west FILTER '.genre in ["drama", "comedy"]' -> ["east"]
        HELLO 3
        VSIM v ELE west COUNT 1 WITHSCORES WITHATTRIBS -> {"west": [..., nil]}
        "#,
    );
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    check(
        r#"
        VADD v VALUES 2 1 2 a
        VADD v VALUES 3 1 2 3 a -> -ERR Vector dimension mismatch - got 3 but set has 2
        VADD v VALUES 2 nan 2 a -> -ERR invalid vector specification
        VADD v VALUES 2 1e39 2 a -> -ERR invalid vector specification
        VADD v FP32 "\x00\x00\xc0\x7f\x00\x00\x00\x00" a -> -ERR invalid vector specification
        VADD v VALUES 65537 1 a -> -ERR invalid vector specification
        VADD v VALUES 2 1 1 a BIN -> -ERR asked quantization mismatch with existing vector set
        VADD v VALUES 2 1 1 a EF 1000001 -> -ERR invalid EF
        VADD w VALUES 2 1 1 a M 4097 -> -ERR invalid M
        VSIM v VALUES 1 1 -> -ERR Vector dimension mismatch - got 1 but set has 2
        VSIM v ELE b -> -ERR element not found in set
        VSIM v ELE a FILTER '.a = 1' -> -ERR syntax error in FILTER expression near: = 1
        VRANDMEMBER v -9223372036854775807 -> -ERR ...
        VEMB v a -> ["0.992...", "2"]
        EXISTS w -> 0
        "#,
    );
}

#[test]
fn changes_have_events_and_the_commands_a_category() {
    check_events(
        "
        VADD v VALUES 1 1 a -> new v, vadd v
        VSETATTR v a {} -> vsetattr v
        VREM v a -> vrem v, del v
        ",
    );
    check(
        "
        ACL SETUSER u on nopass ~v* +@vectorset
        AUTH u any
        VADD v VALUES 1 1 a -> 1
        VSIM other ELE a -> -NOPERM...
        GET v -> -NOPERM...
        ",
    );
}

#[test]
fn a_copy_a_replica_and_a_restart_have_the_elements_and_find_them() {
    let primary = server("--appendonly yes");
    let mut client = primary.client();
    churn(&mut client, "v", "", 1);
    client.check("COPY v copy -> 1\nBGREWRITEAOF");
    let (copied, replica) = (client.call("DUMP copy"), replica_of(primary.address(), ""));
    churn(&mut client, "v", "", 2);
    assert_eq!(client.call("DUMP copy"), copied);
    client.wait_for_jobs();
    catch_up(&mut client, &mut replica.client());
    let expected = client.call("DEBUG DIGEST");
    for server in [replica, primary.restart("--appendonly yes")] {
        let mut client = server.client();
        assert_eq!(client.call("DEBUG DIGEST"), expected);
        assert!(recall(&mut client, "v", "EF 30") > 0.95);
        assert!(recall(&mut client, "v", "EF 30 FILTER '.n % 50 == 0'") > 0.95);
    }
}

#[test]
fn searches_run_beside_writes() {
    let server = TestServer::with("--io-threads 4");
    churn(&mut server.client(), "v", "", 1);
    thread::scope(|scope| {
        let writer = scope.spawn(|| churn(&mut server.client(), "v", "", 2));
        let (mut client, mut rng) = (server.client(), Rng::with_seed(3));
        while !writer.is_finished() {
            let query = format!("VSIM v {} EF 20 WITHATTRIBS", values(&mut rng));
            let found = client.call(&query).items();
            assert_eq!(found.len(), 20);
            for pair in found.chunks(2) {
                assert_eq!(pair[1].text(), format!("{{\"n\":{}}}", &pair[0].text()[1..]));
            }
        }
    });
}

#[test]
fn removal_expiry_and_eviction_give_the_memory_back() {
    let server = TestServer::with("--maxmemory-policy allkeys-lru");
    let mut client = server.client();
    churn(&mut client, "v", "", 1);
    client.check("COPY v expiring\nCOPY v evicted");
    let full = client.call("MEMORY USAGE v").integer();
    client.pipeline((20..2000).map(|n| format!("VREM v e{n}")));
    assert!(client.call("MEMORY USAGE v").integer() < full / 3);
    client.check("PEXPIRE expiring 1");
    wait_until(|| client.call("VCARD expiring").integer() == 0);
    client.check("CONFIG SET maxmemory 1");
    wait_until(|| client.call("DBSIZE").integer() == 0);
}

/// What both servers must answer alike for a key.
fn answers(client: &mut Client, key: &str) -> Vec<Frame> {
    let names = client.call(&format!("VRANGE {key} - +")).sorted();
    let about = |name| ["VEMB", "VGETATTR"].map(|command| format!("{command} {key} {name}"));
    let mut answers = client.pipeline(names.iter().flat_map(about));
    // Bits tie too often to have one order.
    if key != "bits" {
        let nearest = |name| format!("VSIM {key} ELE {name} COUNT 3 TRUTH FILTER '.n % 3 == 1'");
        answers.extend(client.pipeline(names.iter().take(20).map(nearest)));
        assert!(recall(client, key, "") > 0.95, "{key}");
    }
    answers
}

/// Where two shortest texts read back as one double, the servers may choose differently.
fn by_value(reply: &Frame) -> Vec<String> {
    let Frame::Many(_, items) = reply else { return vec![reply.to_string()] };
    let value = |text: String| text.parse::<f64>().map_or(text, |number| number.to_string());
    items.iter().map(Frame::text).map(value).collect()
}

fn assert_alike(source: &mut Client, target: &mut Client, key: &str) {
    let (expected, found) = (answers(source, key), answers(target, key));
    assert_eq!(found.len(), expected.len(), "{key}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(by_value(found), by_value(&expected), "{key}");
    }
}

/// Each key with its options.
const KINDS: [(&str, &str); 3] = [("q8", ""), ("exact", "NOQUANT M 8"), ("bits", "BIN")];

/// The sets travel by DUMP, by a full sync, and as the commands that follow that.
fn sets_travel(source: &mut Client, target: &mut Client) {
    for (key, options) in KINDS {
        churn(source, key, options, 1);
        let Frame::Bulk(payload) = source.call(&format!("DUMP {key}")) else {
            panic!("no payload")
        };
        let restored = target.call_words(&[&b"RESTORE"[..], key.as_bytes(), b"0", &payload]);
        assert_eq!(restored.to_string(), "OK");
        assert_alike(source, target, key);
    }
    source.check("VADD reduced REDUCE 3 VALUES 5 1 2 3 4 5 a");
    follow(target, source.socket().peer_addr().unwrap());
    source.check("VADD reduced REDUCE 3 VALUES 5 5 -4 3 2 0.1 b");
    for (key, options) in KINDS {
        // Redis does not send its replicas a VADD that replaces a vector.
        let mut rng = Rng::with_seed(2);
        source.pipeline((0..300).flat_map(|n| {
            [format!("VREM {key} e{n}"), format!("VADD {key} {} e{n} {options}", values(&mut rng))]
        }));
        source.check("WAIT 1 0 -> 1");
        assert_alike(source, target, key);
    }
    assert_eq!(target.call("VEMB reduced b"), source.call("VEMB reduced b"));
}

#[test]
#[ignore = "needs Redis"]
fn sets_travel_both_ways_with_redis() {
    for is_from_redis in [true, false] {
        let dir = tempfile::TempDir::new().unwrap();
        let redis = PeerServer::start("redis-server", dir.path(), "--repl-diskless-sync-delay 0");
        let russet = server("");
        if is_from_redis {
            sets_travel(&mut redis.client(), &mut russet.client());
        } else {
            sets_travel(&mut russet.client(), &mut redis.client());
        }
    }
}
