//! What the stream may hold, and what may happen to the links.

use std::sync::{Arc, Mutex};

use super::writers::{Router, Writers};
use super::*;
use crate::cluster::{PATIENT, cluster, reshard};
use crate::replication::churn;
use crate::replication::proxy::{Mishap, Proxy};
use crate::support::{Client, Generator};

/// Returns once the target has all that the source has now.
pub fn wait_until_applied(source: &mut Client, target: SocketAddr) {
    let mark = fastrand::u64(..).to_string();
    source.check(&format!("SET mark {mark}"));
    let mut target = Router::new(target);
    wait_until(|| target.call("GET mark").text() == mark);
}

#[test]
fn random_commands_arrive_by_the_stream_alone() {
    let (source, target) = (server(""), server(""));
    let mut client = source.client();
    let mut generator = Generator::new(&mut client, 1).portable();
    churn(&mut client, &mut generator, 200);
    let tool = Tool::following(source.address(), target.address());
    let mut copy = target.client();
    for _ in 0..15 {
        churn(&mut client, &mut generator, 150);
        wait_until_applied(&mut client, target.address());
        // A key that is in doubt comes a moment later.
        wait_until(|| copy.call("DEBUG DIGEST") == client.call("DEBUG DIGEST"));
    }
    assert_followed(&tool.cut_over());
    wait_until(|| copy.fingerprint() == client.fingerprint());
}

#[test]
fn every_type_and_definition_arrives() {
    let (source, nodes) = (server(""), cluster(2, 2, PATIENT));
    let mut client = source.client();
    Generator::new(&mut client, 1).add_keys(&mut client);
    client.check(&format!(
        r#"DEL compacted timeseries
        TS.ADD series 1 1.5
        SADD online ann bob
        SEXPIRE online 100000 MEMBERS 1 ann
        FUNCTION LOAD {LIBRARY}
        FT.CREATE shop PREFIX 1 p: SCHEMA name TEXT
        FT.ALTER shop SCHEMA ADD price NUMERIC
        FT.ALIASADD store shop
        FT.SYNUPDATE shop group mug cup
        FT.DICTADD words mug
        HSET p:1 name mug price 3
        XNOTIFY CREATE {{o}}log MATCH {{o}}:* EVENTS 1 set WITHVALUE MAXLEN 100
        SET {{o}}:1 x"#
    ));
    let tool = Tool::following(source.address(), nodes[0].address);
    client.check(
        "SET {o}:2 y\nHSET p:2 name cup price 4\nFT.CREATE later PREFIX 1 p: SCHEMA price NUMERIC",
    );
    assert_followed(&tool.cut_over());

    let mut target = Router::new(nodes[0].address);
    for key in client.call("KEYS *").sorted() {
        let digest = format!("EXISTS {key}\nDEBUG DIGEST-VALUE {key}");
        assert_eq!(target.call(&digest), client.pipeline(digest.lines())[1], "{key}");
    }
    for node in &nodes {
        node.check("FCALL seven 0 -> 7");
        node.wait_for("FT.SEARCH store mug LIMIT 0 0", "[2]");
        node.wait_for("FT.SEARCH later \"@price:[4 4]\" LIMIT 0 0", "[1]");
        node.check(r#"FT.DICTDUMP words -> ["mug"]"#);
    }
    assert_eq!(target.call("SET {o}:3 z\nXLEN {o}log").integer(), 3);
}

#[test]
fn commands_across_slots_reach_a_cluster() {
    let (source, nodes) = (server(""), cluster(2, 2, PATIENT));
    let tool = Tool::following(source.address(), nodes[0].address);
    let mut client = source.client();
    client.check("MSET gone 1 too 2\nFLUSHALL\nMSET a 1 b 2 c 3 d 4\nDEL c d");
    for round in 0..300 {
        client.check(&format!(
            "RPUSH jobs {round} {round}
            LMOVE jobs taken LEFT RIGHT
            RPUSH taken done
            SADD left {round}
            SUNIONSTORE both left right
            INCR a
            RENAME a b
            COPY b a"
        ));
    }
    assert_followed(&tool.cut_over());
    let mut target = Router::new(nodes[0].address);
    for question in [
        "GET a",
        "GET b",
        "GET c",
        "GET gone",
        "LRANGE jobs 0 -1",
        "LRANGE taken 0 -1",
        "SCARD both",
    ] {
        assert_eq!(target.call(question), client.call(question), "{question}");
    }
}

#[test]
fn commands_across_databases_are_followed() {
    let (source, target) = (server(""), server("--databases 4"));
    let mut client = source.client();
    client.check("SELECT 2\nRPUSH list a");
    let tool = Tool::following(source.address(), target.address());
    client.check(
        "RPUSH list b
        MOVE list 1
        SET kept 1
        COPY kept copied DB 3
        SWAPDB 1 3
        SELECT 3
        RPUSH list c
        SELECT 2
        FLUSHDB",
    );
    assert_followed(&tool.cut_over());
    target.client().check(
        r#"SELECT 3
        LRANGE list 0 -1 -> ["a", "b", "c"]
        SELECT 1
        KEYS * -> ["copied"]
        SELECT 2
        DBSIZE -> 0"#,
    );
}

#[test]
fn a_database_that_the_target_lacks_ends_it() {
    let (source, target) = (server(""), server("--databases 1"));
    let tool = Tool::following(source.address(), target.address());
    source.client().check("SELECT 1\nSET a 1");
    assert_says(&tool.ends_with(1), &["has begun to use database 1, which the target lacks"]);
}

#[test]
fn what_expires_on_a_lagging_target_comes_back() {
    let (source, target) = (server(""), server(""));
    let (mut client, mut copy) = (source.client(), target.client());
    let tool = Tool::following(source.address(), target.address());
    // Only the target is to reach the deadlines, so they pass there early, as if its clock were fast.
    client.check(
        "HSET session user ann
        SET counter 41
        RPUSH list a
        HSET fields kept 1 counted 41 other 1
        HEXPIRE fields 100000 FIELDS 2 kept counted
        EXPIRE session 100000
        EXPIRE counter 100000
        EXPIRE list 100000",
    );
    wait_until_applied(&mut client, target.address());
    copy.check("DEL session counter list -> 3\nHDEL fields kept counted -> 2");
    client.check(
        "HSET session seen now
        EXPIRE session 200000
        INCR counter
        PERSIST counter
        RENAME list renamed
        HPERSIST fields FIELDS 1 kept
        HINCRBY fields counted 1",
    );
    wait_until(|| copy.call("DEBUG DIGEST") == client.call("DEBUG DIGEST"));
    assert_followed(&tool.cut_over());
    assert_eq!(copy.fingerprint(), client.fingerprint());
}

#[test]
fn a_huge_key_arrives() {
    let (source, target) = (server(""), server(""));
    let mut client = source.client();
    client.check("SETRANGE text 5000000 end");
    client
        .pipeline((0..50).map(|at| format!("RPUSH list{}", format!(" element-{at}").repeat(1000))));
    let tool = Tool::following(source.address(), target.address());
    client.call_words(&["APPEND", "text", &"x".repeat(1 << 20)]);
    assert_followed(&tool.cut_over());
    assert_eq!(target.client().call("DEBUG DIGEST"), client.call("DEBUG DIGEST"));
}

#[test]
fn broken_links_resume_on_either_side() {
    let (source, target) = (server("--repl-backlog-size 50mb"), server(""));
    source.client().check("DEBUG POPULATE 5000");
    // Of the first connections, those for the snapshot and for writing it carry enough to be cut.
    let mut cuts = 0;
    let from = Proxy::start(source.address(), move || {
        cuts += 1;
        if cuts <= 5 { Mishap::Cut(50_000) } else { Mishap::None }
    });
    let mut links = 0;
    let to = Proxy::start(target.address(), move || {
        links += 1;
        if links <= 12 { Mishap::Cut(60_000) } else { Mishap::None }
    });
    let writers = Writers::start(source.address(), "w");
    let mut tool = Tool::following(from.address, to.address);
    tool.wait_for("The link to the source is down");
    tool.wait_for("The link to the target");
    for _ in 0..3 {
        let resumed = tool.output().matches("The link has resumed").count();
        source.client().check("CLIENT KILL TYPE replica -> 1");
        target.client().check("CLIENT KILL TYPE normal");
        wait_until(|| tool.output().matches("The link has resumed").count() > resumed);
        writers.wait_for_more();
    }
    assert_followed(&tool.cut_over());
    writers.refused().assert_all_on(target.address());
    assert_eq!(target.client().call("DEBUG DIGEST"), source.client().call("DEBUG DIGEST"));
}

#[test]
fn a_link_to_the_target_that_breaks_while_it_is_made_resumes() {
    let (source, target) = (server(""), server(""));
    let mishaps = Arc::new(Mutex::new(Vec::new()));
    let planned = Arc::clone(&mishaps);
    let to = Proxy::start(target.address(), move || {
        planned.lock().unwrap().pop().unwrap_or(Mishap::None)
    });
    let mut client = source.client();
    client.check("SET before 1");
    let tool = Tool::following(source.address(), to.address);
    let own_id = "*2\r\n$6\r\nCLIENT\r\n$2\r\nID\r\n";
    for request in ["INFO", "KILL", own_id] {
        mishaps.lock().unwrap().push(Mishap::CutAtRequest(request));
        target.client().check("CLIENT KILL TYPE normal");
        wait_until_applied(&mut client, target.address());
        assert!(mishaps.lock().unwrap().is_empty());
    }
    assert_followed(&tool.cut_over());
}

#[test]
fn it_follows_the_source_through_a_failover() {
    let (source, target) = (server("--repl-backlog-size 10mb"), server(""));
    let replica = server(&format!("--replicaof 127.0.0.1 {}", source.address().port()));
    source.client().check("INCR counter\nWAIT 1 0 -> 1");
    let mut tool = Tool::following(source.address(), target.address());
    source.client().check("INCR counter\nFAILOVER");
    wait_until(|| replica.client().info("role") == "master");
    source.client().call("CLIENT KILL TYPE replica");
    tool.wait_for(&format!("The link has resumed, from {}", replica.address()));
    replica.client().check("INCR counter -> 3");
    assert_followed(&tool.cut_over());
    target.client().check(r#"GET counter -> "3""#);
    replica.client().check("INCR counter -> -NOREPLICAS...");
}

#[test]
fn it_starts_over_when_the_stream_cannot_resume() {
    let (source, target) = (server(""), server(""));
    let mut client = source.client();
    client.check("SET old 1\nFT.CREATE index SCHEMA a TEXT");
    let mut tool = Tool::following(source.address(), target.address());
    client.check("CONFIG SET repl-backlog-size 16kb");
    tool.signal(Signal::SIGSTOP);
    client.check("CLIENT KILL TYPE replica -> 1\nRENAME old new");
    let missed = client.info_number("master_repl_offset");
    wait_until(|| {
        client.call_words(&["SET", "new", &"x".repeat(100_000)]);
        client.info_number("repl_backlog_first_byte_offset") > missed + 1
    });
    tool.signal(Signal::SIGCONT);
    tool.wait_for("Starting over, because");
    tool.cut_over();
    target.client().check("KEYS * -> [\"new\"]\nFT._LIST -> [...index...]");
}

#[test]
fn it_starts_over_when_a_slot_moves_or_a_shard_is_flushed() {
    let nodes = cluster(2, 2, PATIENT);
    let target = server("");
    nodes[0].check("SET b 1");
    nodes[1].check("SET a 1");
    let mut tool = Tool::following(nodes[1].address, target.address());
    reshard(&nodes[0], &nodes[1]);
    tool.wait_for("Starting over, because slots are moving");
    wait_until(|| tool.output().matches("Following the source").count() >= 2);
    nodes[0].check("SET {f}1 1\nFLUSHALL");
    tool.wait_for("has been flushed");
    nodes[1].check("INCR b -> 2");
    tool.cut_over();
    target.client().check("MGET a b -> [\"1\", \"2\"]\nDBSIZE -> 2");
}
