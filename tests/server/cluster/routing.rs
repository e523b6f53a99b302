//! Which node runs a command.

use super::*;

#[test]
fn commands_transactions_and_scripts_keep_to_one_slot_of_this_node() {
    let nodes = cluster(2, 2, PATIENT);
    let moved = format!("-MOVED 15495 {}", nodes[1].address);
    let crosses = "-CROSSSLOT Keys in request don't hash to the same slot";
    nodes[0].check(&format!(
        r##"
        MSET b 1 {{b}}2 2 -> OK
        GET a -> {moved}
        MGET b c -> {crosses}
        MULTI
        GET a -> {moved}
        EXEC -> -EXECABORT...
        MULTI
        SET b 2
        SET c 2
        EXEC -> {crosses}
        GET b -> "1"
        WATCH b
        MULTI
        INCR b
        EXEC -> [2]
        EVAL "return 1" 1 a -> {moved}
        EVAL "return redis.call('get', 'a')" 0 -> -ERR Script attempted to access a non local key...
        EVAL "return redis.call('mget', 'b', 'c')" 0 -> -ERR Command 'mget' in script attempted...
        EVAL "return redis.call('set', 'c', 1)" 1 b -> OK
        EVAL "#!lua\nreturn redis.call('get', 'c')" 1 b -> -ERR Script attempted to access keys that do not...
        EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('get', 'c')" 1 b -> "1"
        EVAL "#!lua flags=no-cluster\nreturn 1" 0 -> -ERR Can not run script on cluster...
        EVAL "return redis.call('cluster', 'saveconfig')" 1 b -> -ERR This cannot be done in a script...
        RPUSH {{b}}list 2
        SORT {{b}}list GET {{b}}* -> ["2"]
        SORT {{b}}list BY w* -> -ERR BY option of SORT denied in Cluster mode...
        MOVE b 1 -> -ERR MOVE is not allowed in cluster mode
        CLUSTER COUNTKEYSINSLOT 3300 -> 3
        CLUSTER GETKEYSINSLOT 7365 5 -> ["c"]
        CLUSTER COUNTKEYSINSLOT 4324 -> 0
        DEBUG RELOAD -> OK
        MGET b {{b}}2 -> ["2", "2"]
        PEXPIRE c 1 -> 1
        "##
    ));
    nodes[0].wait_for("CLUSTER COUNTKEYSINSLOT 7365", "0");
}

#[test]
fn a_replica_answers_reads_only_when_asked_to() {
    let nodes = cluster(2, 1, PATIENT);
    nodes[0].check("SET b 1\nWAIT 1 0 -> 1");
    let moved = format!("-MOVED 3300 {}", nodes[0].address);
    nodes[1].check(&format!(
        r#"
        GET b -> {moved}
        READONLY -> OK
        GET b -> "1"
        SET b 2 -> {moved}
        FLUSHALL -> -READONLY...
        READWRITE -> OK
        GET b -> {moved}
        "#
    ));
}

#[test]
fn a_slot_without_a_primary_takes_the_cluster_down_unless_that_is_turned_off() {
    let nodes = cluster(1, 1, PATIENT);
    nodes[0]
        .check("SET b 1\nCLUSTER DELSLOTS 15495 -> OK\nGET b -> -CLUSTERDOWN The cluster is down");
    nodes[0].check(
        r#"
        CONFIG SET cluster-allow-reads-when-down yes
        GET b -> "1"
        DEL b -> -CLUSTERDOWN The cluster is down and only accepts read commands
        CONFIG SET cluster-require-full-coverage no
        "#,
    );
    nodes[0].wait_for("DEL b", "1");
    nodes[0].check("GET a -> -CLUSTERDOWN Hash slot not served");
}

#[test]
fn messages_reach_the_whole_cluster_or_their_shard() {
    let nodes = cluster(3, 2, PATIENT);
    let mut listeners: Vec<_> = nodes.iter().map(Node::client).collect();
    for (at, listener) in listeners.iter_mut().enumerate() {
        let moved = format!("-MOVED 3300 {}", nodes[0].address);
        listener.check(&format!("SSUBSCRIBE b -> {}", if at == 1 { &moved } else { "[..." }));
        listener.check("SUBSCRIBE news");
    }
    nodes[0].check("SPUBLISH b near -> 1");
    nodes[0].client().pipeline((0..100).map(|count| format!("PUBLISH news {count}")));
    for (at, listener) in listeners.iter_mut().enumerate() {
        if at != 1 {
            listener.expect(r#"["smessage", "b", "near"]"#);
        }
        (0..100).for_each(|count| listener.expect(&format!(r#"["message", "news", "{count}"]"#)));
    }
    nodes[2].check("PUBLISH news back -> 1");
    listeners[1].expect(r#"["message", "news", "back"]"#);
}
