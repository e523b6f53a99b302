//! An index is defined once, and any node answers for all shards.

use std::thread;

use super::node::Node;
use super::{PATIENT, QUICK, cluster, reshard, settle, start, successor};
use crate::search::{UNHURRIED, fact, found};
use crate::support::{Client, TestServer, wait_until};

const INDEX: &str = "FT.CREATE i SCHEMA t TEXT g TAG n NUMERIC SORTABLE \
    v VECTOR HNSW 6 TYPE UINT8 DIM 2 DISTANCE_METRIC L2 -> OK";

/// The keys with the tag `b` are in the first of two shards, and those with `a` in the second.
fn writes(tag: &str) -> impl Iterator<Item = String> {
    let extra = if tag == "a" { "rare" } else { "" };
    (0..20).map(move |at| {
        let text = format!("word {} {extra}", "more ".repeat(at));
        let n = 2 * at + usize::from(tag == "a");
        // The vector is the square of `n` away from `0a`.
        let v = char::from(b'0' + n as u8);
        format!("HSET {{{tag}}}{at} t '{text}' g {tag},g{} n {n} v {v}a", at % 3)
    })
}

fn fill(nodes: &[Node]) {
    for (node, tag) in nodes.iter().zip(["b", "a"]) {
        assert!(node.client().pipeline(writes(tag)).iter().all(|reply| !reply.is_error()));
    }
}

#[test]
fn every_node_answers_as_one_server_with_all_keys_would() {
    let mut nodes = cluster(3, 2, &format!("{PATIENT} {UNHURRIED}"));
    let single = TestServer::with(UNHURRIED);
    let mut single = single.client();
    single.pipeline(writes("b").chain(writes("a")));
    fill(&nodes);
    let definitions = format!("{INDEX}\nFT.ALIASADD live i -> OK\nFT.DICTADD d ward wore -> 2");
    single.check(&definitions);
    nodes[1].check(&definitions);
    nodes[0].check(&INDEX.replace("OK", "-SEARCH_INDEX_EXISTS Index already exists"));
    for command in [
        "FT.SEARCH live 'more rare' WITHSCORES LIMIT 2 3",
        "FT.SEARCH i '@g:{g1}' SORTBY n DESC RETURN 1 n LIMIT 1 4",
        "FT.AGGREGATE i * GROUPBY 1 @g REDUCE SUM 1 @n REDUCE QUANTILE 2 @n 0.5 SORTBY 1 @g",
        "FT.AGGREGATE i rare ADDSCORES SORTBY 1 @n MAX 2 LOAD 1 g",
        "FT.SEARCH i '*=>[KNN 5 @v $p]' SORTBY n DESC LIMIT 1 3 PARAMS 2 p 0a DIALECT 2",
        "FT.SEARCH i '@g:{g1}=>[KNN 3 @v $p AS d]' SORTBY d RETURN 1 d PARAMS 2 p 0a DIALECT 2",
        "FT.SEARCH i '@v:[VECTOR_RANGE 9 $p]' SORTBY n NOCONTENT PARAMS 2 p 0a DIALECT 2",
        "FT.AGGREGATE i '*=>[KNN 7 @v $p AS d]' LOAD 1 g FILTER '@d > 0' PARAMS 2 p 0a DIALECT 2",
        "FT.AGGREGATE i '*=>[KNN 7 @v $p]' GROUPBY 0 REDUCE SUM 1 @n PARAMS 2 p 0a DIALECT 2",
        "FT.HYBRID i SEARCH 'more rare' VSIM @v $p COMBINE RRF 2 WINDOW 6 \
            SORTBY 3 @__score DESC @__key PARAMS 2 p 0a",
        "FT.HYBRID i SEARCH rare VSIM @v $p KNN 2 K 3 COMBINE LINEAR 0 LOAD 2 g __score PARAMS 2 p 0a",
        "FT.TAGVALS i g",
        "FT.SPELLCHECK i 'rare wort' TERMS INCLUDE d",
        "FT.SEARCH i '('",
        "FT._LIST",
    ] {
        let answer = |client: &mut Client| {
            client.call(command).to_string().split("execution_time").next().unwrap().to_owned()
        };
        let wanted = answer(&mut single);
        assert_eq!(wanted.starts_with('-'), command.ends_with("'('"), "{wanted}");
        nodes.iter().for_each(|node| assert_eq!(answer(&mut node.client()), wanted, "{command}"));
    }
    let mut client = nodes[2].client();
    assert_eq!(fact(&mut client, "i", "num_docs"), "40");
    let id =
        client.call("FT.AGGREGATE i * SORTBY 1 @n MAX 3 WITHCURSOR COUNT 2").items()[1].integer();
    client.check(&format!(r#"FT.CURSOR READ i {id} -> [[40, ["n", "2"]], 0]"#));
    client.check("MULTI\nFT.SEARCH i word\nEXEC -> [-ERR In a cluster, this cannot be done...]");

    nodes.extend(start(1, &format!("{PATIENT} {UNHURRIED}")));
    nodes[3].meet(&nodes[0]);
    settle(&nodes);
    nodes[3].wait_for("FT.SEARCH live word LIMIT 0 0", "[40]");
    // A flush is one shard's business, and the index is the cluster's.
    nodes[1].check("FLUSHALL\nFT.SEARCH i word LIMIT 0 0 -> [20]");
    nodes[1].check("HSET {a}0 t word\nFT.DROPINDEX i DD -> OK");
    nodes[..2].iter().for_each(|node| node.check("FT._LIST -> []\nDBSIZE -> 0"));
}

#[test]
fn no_document_is_missed_or_doubled_while_its_slot_moves() {
    let nodes = cluster(2, 2, &format!("{PATIENT} {UNHURRIED}"));
    nodes[0].check(INDEX);
    fill(&nodes);
    let mut client = nodes[1].client();
    let all = found(&mut client, "i", "word");
    assert_eq!(all.split(' ').count(), 40);
    thread::scope(|scope| {
        let mover = scope.spawn(|| {
            reshard(&nodes[0], &nodes[1]);
            reshard(&nodes[1], &nodes[0]);
        });
        while !mover.is_finished() {
            assert_eq!(found(&mut client, "i", "word"), all);
            let nearest = "FT.AGGREGATE i '*=>[KNN 7 @v $p]' GROUPBY 0 REDUCE SUM 1 @n AS sum";
            client.check(&format!(r#"{nearest} PARAMS 2 p 0a DIALECT 2 -> [1, ["sum", "21"]]"#));
        }
    });
    assert_eq!(found(&mut client, "i", "word"), all);
}

#[test]
fn an_index_lasts_through_a_failover_and_a_restart() {
    let mut nodes = cluster(3, 2, &format!("{QUICK} {UNHURRIED} --appendonly yes"));
    nodes[0].check(INDEX);
    fill(&nodes);
    wait_until(|| nodes[2].client().call("DBSIZE").integer() == 20);
    nodes[0].kill();
    // A shard that cannot answer makes an error, and never a smaller total.
    let has_all = |node: &Node| {
        let reply = node.client().call("FT.SEARCH i word LIMIT 0 0");
        assert!(reply.is_error() || reply.to_string() == "[40]", "{reply}");
        !reply.is_error()
    };
    wait_until(|| has_all(&nodes[1]));
    successor([&nodes[2]]);
    nodes[0].restart();
    nodes[1].restart();
    nodes.iter().for_each(|node| wait_until(|| has_all(node)));
}
