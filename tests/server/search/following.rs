//! An index follows every way in which a key can change.

use super::{UNHURRIED, check, fact, found, server};
use crate::replication::{catch_up, replica_of};
use crate::support::{Client, wait_until};

const INDEX: &str = "FT.CREATE i PREFIX 1 d: SCHEMA t TEXT n NUMERIC";

fn fill(client: &mut Client, keys: std::ops::Range<usize>) {
    let text = "some words that take up a little room";
    let replies = client.pipeline(keys.map(|at| format!("HSET d:{at} t 'w{at} {text}' n {at}")));
    assert!(replies.iter().all(|reply| !reply.is_error()));
}

#[test]
fn keys_move_in_and_out() {
    let server = server("");
    let mut client = server.client();
    client.check(&format!("{INDEX}\nHSET d:1 t x\nHSET out t x"));
    let payload = client.call("DUMP out");
    let crate::support::Frame::Bulk(payload) = payload else { panic!("{payload}") };
    client.call_words(&[&b"RESTORE"[..], b"d:2", b"0", &payload]);
    for (commands, keys) in [
        ("PING", "d:1 d:2"),
        ("RENAME d:1 d:3", "d:2 d:3"),
        ("COPY out d:4", "d:2 d:3 d:4"),
        ("SET d:4 text", "d:2 d:3"),
        ("MOVE d:3 1", "d:2"),
        ("SWAPDB 1 0", "d:3"),
        ("SELECT 1\nHSET d:5 t x\nMOVE d:2 0\nFLUSHDB\nSELECT 0", "d:2 d:3"),
        ("EVAL \"return redis.call('HSET', 'd:2', 't', 'y')\" 0", "d:3"),
        ("HSET d:3 n broken", ""),
        ("HDEL d:3 n\nDEBUG RELOAD", "d:3"),
    ] {
        client.check(commands);
        assert_eq!(found(&mut client, "i", "x"), keys, "{commands}");
    }
    client.check("FT.DICTADD words a\nFLUSHDB\nFT._LIST -> []\nFT.DICTDUMP words -> []");
}

#[test]
fn a_transaction_and_a_script_see_their_own_writes() {
    check(&format!(
        r#"
        HSET d:0 t x
        MULTI
        {INDEX}
        HSET d:1 t x
        FT.SEARCH i x RETURN 1 t LIMIT 1 1
        DEL d:0
        FT.SEARCH i x NOCONTENT
        EXEC -> [OK, 1, [2, "d:1", ["t", "x"]], 1, [1, "d:1"]]
        EVAL "redis.call('HSET', KEYS[1], 't', 'y') return redis.call('FT.SEARCH', 'i', 'y')" 1 d:2 -> [1, "d:2", ["t", "y"]]
        EVAL_RO "return redis.call('FT.AGGREGATE', 'i', 'y', 'LOAD', 1, 't')" 0 -> [1, ["t", "y"]]
        "#
    ));
}

#[test]
fn what_is_due_is_not_found_even_before_it_is_removed() {
    let server = server("");
    let mut client = server.client();
    client.check(&format!(
        "
        DEBUG SET-ACTIVE-EXPIRE 0
        {INDEX}
        HSET d:key t x
        HSET d:field t x n 1
        HSET d:all t x other 1
        HSET d:kept t x
        MULTI
        PEXPIRE d:key 20
        HPEXPIRE d:field 20 FIELDS 1 t
        HPEXPIRE d:all 20 FIELDS 2 t other
        PEXPIRE d:kept 20
        FT.SEARCH i x LIMIT 0 0
        PERSIST d:kept
        SET clock 1 PX 21
        EXEC -> [1, [1], [1, 1], 1, [4], 1, OK]
        "
    ));
    wait_until(|| client.call("EXISTS clock").integer() == 0);
    client.check("DBSIZE -> 4");
    assert_eq!(found(&mut client, "i", "x"), "d:kept");
    assert_eq!(found(&mut client, "i", "*"), "d:field d:kept");
    client.check(r#"FT.SEARCH i "@n:[1 1]" -> [1, "d:field", ["n", "1"]]"#);
}

#[test]
fn a_query_during_the_first_scan_misses_nothing() {
    let server = server("");
    let mut client = server.client();
    fill(&mut client, 0..5000);
    client.send(&format!("{INDEX}\nDEL d:7\nFT.SEARCH i words LIMIT 0 0"));
    ["OK", "1", "[4999]"].into_iter().for_each(|reply| client.expect(reply));
    // The transaction holds every stripe, so no indexer can have begun.
    client.check(
        "
        MULTI
        FT.ALTER i SCHEMA ADD n AS tag TAG
        FT.SEARCH i w9 LIMIT 0 0
        FT.INFO i
        FT.SEARCH i @tag:{9} LIMIT 0 0
        EXEC -> [OK, [1], [...indexing, 1, percent_indexed, \"0\", ...], [1]]
        FT.CREATE later SCHEMA t TEXT
        ",
    );
    wait_until(|| fact(&mut client, "later", "indexing") == "0");
    assert_eq!(fact(&mut client, "later", "num_docs"), "4999");
}

#[test]
fn writers_help_so_that_the_backlog_stays_bounded() {
    let server = server("--search-max-backlog 20kb");
    let mut client = server.client();
    client.check(INDEX);
    for round in 0..5 {
        fill(&mut client, round * 1000..round * 1000 + 1000);
        assert!(client.info_number("search_backlog_bytes") < 22 << 10);
    }
    client.check("FT.SEARCH i words LIMIT 0 0 -> [5000]");
}

#[test]
fn an_index_counts_as_memory_and_follows_eviction() {
    let server = server("--maxmemory-policy allkeys-random");
    let mut client = server.client();
    fill(&mut client, 0..20_000);
    let bare = client.info_number("used_memory");
    client.check(&format!("{INDEX}\nFT.SEARCH i words LIMIT 0 0 -> [20000]"));
    let (indexed, index) =
        (client.info_number("used_memory"), client.info_number("search_used_memory_indexes"));
    assert!(index > 1 << 20 && indexed > bare + index / 2, "{bare} {indexed} {index}");

    // Evicting a key frees its share of the index too, so not all keys have to go.
    let dataset = client.info_number("used_memory_dataset").min(bare);
    let limit = indexed - (dataset + index) / 2;
    client.check(&format!("CONFIG SET maxmemory {limit}"));
    wait_until(|| client.info_number("used_memory") < limit + index / 4);
    client.check("CONFIG SET maxmemory 0");
    let left = client.call("DBSIZE").integer();
    assert!((3000..19_000).contains(&left), "{left}");
    wait_until(|| {
        let keys = client.call("KEYS *").sorted().join(" ");
        found(&mut client, "i", "words") == keys
    });
    client.check("FT.DROPINDEX i");
    assert_eq!(client.info_number("search_used_memory_indexes"), 0);
}

#[test]
fn a_replica_has_the_definitions_and_follows_the_stream() {
    let primary = crate::replication::server(UNHURRIED);
    let mut client = primary.client();
    client.check(&format!("{INDEX}\nFT.ALIASADD live i\nFT.DICTADD words a\nHSET d:first t x"));
    let replica = replica_of(primary.address(), UNHURRIED);
    let mut reader = replica.client();
    assert_eq!(found(&mut reader, "live", "x"), "d:first");

    fill(&mut client, 0..8000);
    client.check("FT.CREATE other PREFIX 1 d:1 SCHEMA n NUMERIC\nFT.SYNUPDATE i g x y\nDEL d:5");
    catch_up(&mut client, &mut reader);
    reader.check(
        r#"
        FT.SEARCH i words LIMIT 0 0 -> [7999]
        FT.SEARCH i y NOCONTENT -> [1, "d:first"]
        FT.DICTDUMP words -> ["a"]
        FT.DROPINDEX i -> -READONLY...
        "#,
    );
    client.check("FT.DROPINDEX other DD");
    catch_up(&mut client, &mut reader);
    reader.check("FT._LIST -> [i]\nFT.SEARCH i words LIMIT 0 0 -> [6888]\nDBSIZE -> 6889");
}

#[test]
fn a_temporary_index_takes_its_documents_with_it() {
    let server = server("--appendonly yes");
    let mut client = server.client();
    client.check("HSET d:1 t x\nSET other 1\nFT.CREATE i TEMPORARY 1 SCHEMA t TEXT");
    wait_until(|| client.call("FT._LIST").items().is_empty());
    client.check(r#"KEYS * -> ["other"]"#);
    server.restart("--appendonly yes").client().check("FT._LIST -> []\nDBSIZE -> 1");
}
