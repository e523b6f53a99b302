//! Members of sets and sorted sets that expire.

use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, Frame, PeerServer, TestServer, check, check_events, wait_until};

/// The year 2100.
const FAR: u64 = 4_102_444_800_000;

/// Runs a transcript that is written for sets, and then the same for sorted sets.
fn check_both(transcript: &str) {
    check(&transcript.replace("ADD k", "SADD k a b c").replace('@', "S"));
    check(&transcript.replace("ADD k", "ZADD k 1 a 2 b 3 c").replace('@', "Z"));
}

#[test]
fn the_commands_answer_as_those_of_hashes() {
    check_both(&format!(
        "
        @TTL k MEMBERS 2 a b -> [-2, -2]
        @EXPIRE k 100 MEMBERS 1 a -> [-2]
        EXISTS k -> 0
        ADD k
        @EXPIRE k 100 XX MEMBERS 1 a -> [0]
        @EXPIRE k 100 GT MEMBERS 1 a -> [0]
        @EXPIRE k 100 NX MEMBERS 3 a a x -> [1, 0, -2]
        @PEXPIREAT k {FAR} LT MEMBERS 2 a b -> [0, 1]
        @PEXPIRETIME k MEMBERS 3 b c x -> [{FAR}, -1, -2]
        @EXPIREAT k 4102444801 GT MEMBERS 1 b -> [1]
        @EXPIRETIME k MEMBERS 1 b -> [4102444801]
        @PERSIST k MEMBERS 3 a c x -> [1, -1, -2]
        @PTTL k MEMBERS 1 a -> [-1]
        @PEXPIRE k 0 MEMBERS 1 a -> [2]
        @CARD k -> 2
        @EXPIREAT k 1 MEMBERS 2 b c -> [2, 2]
        EXISTS k -> 0
        @EXPIRE k 1 FIELDS 1 a -> -ERR unknown argument: FIELDS
        @EXPIRE k -1 MEMBERS 1 a -> -ERR invalid expire time, must be >= 0
        @EXPIRE k 1 MEMBERS 0 a -> -ERR Parameter `numMembers` should be greater than 0
        @EXPIRE k 1 NX XX MEMBERS 1 a -> -ERR Multiple condition flags specified
        @TTL k MEMBERS 2 a -> -ERR The `nummembers` parameter must match the number of arguments
        @PERSIST k FIELDS 1 a -> -ERR Mandatory argument MEMBERS is missing...
        SET k text
        @TTL k MEMBERS 1 a -> -WRONGTYPE...
        @EXPIRE k 1 MEMBERS 1 a -> -WRONGTYPE...
        "
    ));
}

#[test]
fn saddex_adds_and_sets_in_one_step() {
    check(&format!(
        "
        SADD k plain
        SADDEX k 100 a b -> 2
        SPEXPIREAT k {FAR} MEMBERS 2 a b
        SADDEX k KEEPTTL 100 a plain c -> 1
        SPEXPIRETIME k MEMBERS 2 a plain -> [{FAR}, -1]
        SADDEX k 100 b plain -> 0
        SEXPIRE k 1000 GT MEMBERS 4 a b c plain -> [0, 1, 1, 1]
        SADDEX k 0 a -> -ERR invalid expire time in 'saddex' command
        SADDEX k soon a -> -ERR value is not an integer or out of range
        SADDEX k 9223372036854775807 a -> -ERR invalid expire time in 'saddex' command
        SADDEX k KEEPTTL 5 -> -ERR wrong number of arguments for 'saddex' command
        "
    ));
}

#[test]
fn a_deadline_stays_with_its_member_but_not_in_a_stored_result() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(&format!(
        "
        SADD s 1 2 3
        ZADD z 1 a 2 b
        SPEXPIREAT s {FAR} MEMBERS 2 1 2
        ZPEXPIREAT z {FAR} MEMBERS 1 a
        SADD s 1 -> 0
        ZADD z 5 a
        ZINCRBY z 1 a
        SMOVE s t 2 -> 1
        SPEXPIRETIME t MEMBERS 1 2 -> [{FAR}]
        COPY s s2
        RENAME z z2
        SUNIONSTORE su s
        ZUNIONSTORE zu 1 z2
        ZRANGESTORE zr z2 0 -1
        STTL su MEMBERS 1 1 -> [-1]
        ZTTL zu MEMBERS 1 a -> [-1]
        ZTTL zr MEMBERS 1 a -> [-1]
        "
    ));
    for (from, to) in [("s2", "s3"), ("z2", "z3")] {
        let Frame::Bulk(payload) = client.call(&format!("DUMP {from}")) else { panic!() };
        client.call_words(&[b"RESTORE", to.as_bytes(), b"0", &payload]);
    }
    client.check(&format!(
        "
        DEBUG RELOAD
        SPEXPIRETIME s3 MEMBERS 2 1 3 -> [{FAR}, -1]
        ZPEXPIRETIME z3 MEMBERS 2 a b -> [{FAR}, -1]
        SREM s3 1
        SADD s3 1
        STTL s3 MEMBERS 1 1 -> [-1]
        "
    ));
}

#[test]
fn each_change_has_its_event() {
    check_events(
        "
        SADDEX s 100 a b -> new s, sadd s, sexpire s
        SPERSIST s MEMBERS 1 a -> spersist s
        SEXPIRE s 0 MEMBERS 2 a b -> srem s, del s
        ZADD z 1 a
        ZEXPIRE z 100 MEMBERS 1 a -> zexpire z
        ZPERSIST z MEMBERS 1 a -> zpersist z
        ",
    );
}

fn messages(listener: &mut Client, count: usize) -> Vec<String> {
    let read = |_| {
        let message = listener.read().items();
        format!("{} {}", message[2].text(), message[3].text())
    };
    (0..count).map(read).collect()
}

#[test]
fn subkey_events_name_the_fields_and_members() {
    let server = TestServer::with("--notify-keyspace-events hszSTIV");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("PSUBSCRIBE *");
    client.call("HSET h a 1 bc 2");
    let expected = [
        "__subkeyspace@0__:h hset|1:a,2:bc",
        "__subkeyevent@0__:hset 1:h|1:a,2:bc",
        "__subkeyspaceitem@0__:h\na hset",
        "__subkeyspaceitem@0__:h\nbc hset",
        "__subkeyspaceevent@0__:hset|h 1:a,2:bc",
    ];
    assert_eq!(messages(&mut listener, 5), expected);

    client.check(
        r#"
        CONFIG SET notify-keyspace-events hI
        HSET "a\nb" f 1
        CONFIG SET notify-keyspace-events AT
        HDEL h a x a
        HSETEX h PXAT 1 FIELDS 1 q 1
        SADD s a b
        ZADD z 1 a
        ZEXPIRE z 100 MEMBERS 2 a x
        SPEXPIRE s 1 MEMBERS 1 b
        "#,
    );
    let expected = [
        "hdel 1:h|1:a",
        "hset 1:h|1:q",
        "hdel 1:h|1:q",
        "zexpire 1:z|1:a",
        "sexpire 1:s|1:b",
        "sexpired 1:s|1:b",
    ];
    assert_eq!(messages(&mut listener, 6), expected.map(|it| format!("__subkeyevent@0__:{it}")));
}

#[test]
fn a_rule_gets_an_entry_for_each_member() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(
        "
        XNOTIFY CREATE log MATCH s MATCH z EVENTS 3 sexpired zexpired zexpire WITHVALUE
        SADD s a
        ZADD z 1.5 a 2 b
        SADD other a
        SEXPIRE other 0 MEMBERS 1 a
        SEXPIRE s 0 MEMBERS 1 a
        ZPEXPIRE z 1 MEMBERS 2 a b
        ",
    );
    wait_until(|| client.call("XLEN log").integer() == 5);
    let entries = client.call("XRANGE log - +").items().into_iter().map(|entry| {
        let words = entry.items().remove(1).items();
        words.iter().map(Frame::text).collect::<Vec<_>>().join(" ")
    });
    let expected = [
        "event sexpired key s member a",
        "event zexpire key z member a score 1.5",
        "event zexpire key z member b score 2",
        "event zexpired key z member a score 1.5",
        "event zexpired key z member b score 2",
    ];
    assert_eq!(entries.collect::<Vec<_>>(), expected);
    client.check("EXISTS s z -> 0");
}

const DUE: usize = 1000;

/// Makes `s` and `z` with the members a, b and c among many that are due, and `gone` with none.
fn fill(client: &mut Client) {
    let names = (0..DUE).map(|name| name.to_string()).collect::<Vec<_>>().join(" ");
    let scored = (0..DUE).map(|name| format!("{name} {name}")).collect::<Vec<_>>().join(" ");
    client.check(&format!(
        "DEBUG SET-ACTIVE-EXPIRE 0
        MULTI
        SADD s a b c {names}
        ZADD z 100.5 a 500.5 b 900.5 c {scored}
        ZADD gone {scored}
        SPEXPIREAT s {FAR} MEMBERS 1 b
        ZPEXPIREAT z {FAR} MEMBERS 1 b
        SPEXPIRE s 1 MEMBERS {DUE} {names}
        ZPEXPIRE z 1 MEMBERS {DUE} {names}
        ZPEXPIRE gone 1 MEMBERS {DUE} {names}
        EXEC"
    ));
    wait_until(|| client.call("SISMEMBER s 0").integer() == 0);
}

fn sees_only_what_lasts(client: &mut Client) {
    client.check(
        r#"
        SCARD s -> 3
        SMISMEMBER s a 7 -> [1, 0]
        SINTERCARD 2 s s -> 3
        ZCARD z -> 3
        ZRANK z c -> 2
        ZREVRANK z a -> 2
        ZMSCORE z 7 b -> [nil, "500.5"]
        ZCOUNT z 0 600 -> 2
        ZRANGE z 1 -1 -> ["b", "c"]
        ZRANGE z +inf 0 BYSCORE REV LIMIT 1 5 -> ["b", "a"]
        ZUNION 3 z s gone -> ["a", "b", "c"]
        ZTTL z MEMBERS 2 7 a -> [-2, -1]
        GEOSEARCH z FROMMEMBER a BYRADIUS 10 km COUNT 1 ASC -> ["a"]
        SORT_RO s ALPHA -> ["a", "b", "c"]
        EXISTS gone -> 0
        "#,
    );
    for command in ["SMEMBERS s", "SRANDMEMBER s 10", "ZRANDMEMBER z 10"] {
        assert_eq!(client.call(command).sorted(), ["a", "b", "c"], "{command}");
    }
    assert_eq!(client.call("GEOSEARCH z FROMMEMBER a BYRADIUS 10 km").sorted(), ["a", "b", "c"]);
    assert_eq!(client.call("SSCAN s 0 COUNT 100000").items().remove(1).items().len(), 3);
    assert_eq!(client.call("ZSCAN z 0 COUNT 100000").items().remove(1).items().len(), 6);
}

/// Writes that a replica would get wrong, if it ran them with the due members in place.
const WRITES: &str = r#"
    SUNIONSTORE su s -> 3
    ZRANGESTORE zr z 0 1 -> 2
    ZINTERSTORE zi 2 z s -> 3
    SORT z ALPHA STORE sorted -> 3
    SADD s 1 -> 1
    SMOVE s t 2 -> 0
    SMOVE s t b -> 1
    ZINCRBY z 7.5 3 -> "7.5"
    ZPOPMIN z 2 -> ["3", "7.5", "a", "100.5"]
    ZREMRANGEBYRANK z 1 1 -> 1
    ZREMRANGEBYSCORE z 0 400 -> 0
    ZRANGE z 0 -1 -> ["b"]
    SPOP s
    SCARD s -> 2
"#;

#[test]
fn no_command_pays_for_many_due_members_and_replicas_agree() {
    let primary = server("--appendonly yes");
    let replica = replica_of(primary.address(), "");
    let (mut first, mut second) = (primary.client(), replica.client());
    fill(&mut first);
    catch_up(&mut first, &mut second);
    sees_only_what_lasts(&mut second);
    sees_only_what_lasts(&mut first);
    first.check(WRITES);
    first.check("EXPIRE s 1000 -> 1\nRENAME z renamed\nZCARD renamed -> 1");
    assert_eq!(first.info_number("expired_subkeys"), 3);

    first.check("DEBUG SET-ACTIVE-EXPIRE 1");
    wait_until(|| first.info_number("expired_subkeys") == 3 * DUE);
    catch_up(&mut first, &mut second);
    let expected = first.fingerprint();
    assert_eq!(second.fingerprint(), expected);
    second.check(&format!("SPEXPIRETIME t MEMBERS 1 b -> [{FAR}]"));
    assert_eq!(primary.restart("--appendonly yes").client().fingerprint(), expected);
}

#[test]
fn a_rule_misses_no_due_member_whatever_is_written() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("XNOTIFY CREATE log MATCH s MATCH z MATCH gone EVENTS 2 sexpired zexpired");
    fill(&mut client);
    client.check("ZPOPMIN gone -> []\nZADD gone 0.5 new -> 1\nZCARD gone -> 1\nXLEN log -> 0");
    client.check("DEL s -> 1\nSET z text\nDEBUG SET-ACTIVE-EXPIRE 1");
    wait_until(|| client.call("XLEN log").integer() == 3 * DUE as i64);
    client.check(r#"ZRANGE gone 0 -1 -> ["new"]"#);
}

#[test]
fn a_rule_keeps_a_set_with_deadlines_from_eviction() {
    let server = TestServer::with("--maxmemory-policy allkeys-lru");
    let mut client = server.client();
    client.check(
        "
        XNOTIFY CREATE log MATCH * EVENTS 1 sexpired
        SADDEX timed 1000 a
        SADD plain a
        CONFIG SET maxmemory 1
        ",
    );
    // A write is let through while eviction has run out of time and not out of keys.
    wait_until(|| client.call("SET k v").is_error());
    client.check("KEYS * -> [\"timed\"]");
}

#[test]
#[ignore = "needs Redis"]
fn redis_loads_the_snapshot_and_follows_the_removals() {
    let primary = server("");
    let mut client = primary.client();
    client.check("SADDEX before 1000 a b\nZADD z 1 a 2 b\nZEXPIRE z 1000 MEMBERS 1 a");
    let dir = tempfile::TempDir::new().unwrap();
    let args = format!("--replicaof 127.0.0.1 {}", primary.address().port());
    let redis = PeerServer::start("redis-server", dir.path(), &args);
    let mut replica = redis.client();
    wait_until(|| replica.info("master_link_status") == "up");
    client.check(
        "
        SADDEX after 1000 a b
        MULTI
        SET plain 1
        SPEXPIRE before 1 MEMBERS 1 a
        ZPEXPIRE z 1 MEMBERS 1 a
        EXEC
        ",
    );
    wait_until(|| replica.call("ZCARD z").integer() + replica.call("SCARD before").integer() == 2);
    replica.check("SCARD after -> 2\nGET plain -> \"1\"\nSMEMBERS before -> [\"b\"]");
    assert_eq!(replica.info_number("unexpected_error_replies"), 0);
}
