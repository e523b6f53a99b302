//! What reaches a replica, and what its clients may do.

use std::thread;

use super::*;

#[test]
fn data_functions_and_messages_reach_a_chain_of_replicas() {
    let primary = server("");
    let mut first = primary.client();
    first.check(
        r##"
        SELECT 2
        HSETEX h EX 1000 FIELDS 1 a 1
        JSON.SET j $ [1]
        FUNCTION LOAD "#!lua name=old\nredis.register_function{function_name='f', callback=function() return 1 end, flags={'no-writes'}}"
        "##,
    );
    let middle = replica_of(primary.address(), "");
    first.check("SET before 1");
    catch_up(&mut first, &mut middle.client());
    // The middle one's snapshot must say that database 2 is selected.
    let end = replica_of(middle.address(), "");
    let (mut last, mut listener) = (end.client(), end.client());
    listener.check("SUBSCRIBE news");
    first.check(
        r##"
        SET after 1
        EVAL "redis.call('SET', 'sent', 1) redis.set_repl(redis.REPL_AOF) redis.call('SET', 'kept', 1)" 0
        FUNCTION LOAD "#!lua name=new\nredis.register_function{function_name='g', callback=function() return 2 end, flags={'no-writes'}}"
        PUBLISH news hello -> 0
        "##,
    );
    listener.expect(r#"["message", "news", "hello"]"#);
    last.check(
        r#"
        SELECT 2
        MGET before after sent kept -> ["1", "1", "1", nil]
        JSON.GET j -> "[1]"
        FCALL f 0 -> 1
        FCALL g 0 -> 2
        ROLE -> ["slave", "127.0.0.1", ..., "connected", ...]
        HELLO -> ..."role", "replica"...
        "#,
    );
    assert_eq!(
        last.call("HPEXPIRETIME h FIELDS 1 a").to_string(),
        first.call("HPEXPIRETIME h FIELDS 1 a").to_string()
    );
    let port = middle.address().port();
    first.check(&format!(r#"ROLE -> ["master", ..., [["127.0.0.1", "{port}", ...]]]"#));
    assert!(
        first.info("slave0").starts_with(&format!("ip=127.0.0.1,port={port},state=online,offset="))
    );
    middle.client().check(
        "CLIENT LIST TYPE master -> ...flags=M...\nCLIENT LIST TYPE replica -> ...flags=S...",
    );
}

#[test]
fn a_replica_refuses_writes_and_stale_reads() {
    let primary = server("");
    primary.client().check("PFADD h a b\nSET k v");
    let replica = replica_of(primary.address(), "--replica-serve-stale-data no");
    let mut client = replica.client();
    client.check(
        r##"
        SET k w -> -READONLY You can't write against a read only replica.
        EVAL "return redis.call('DEL', 'k')" 0 -> -READONLY ...
        EVAL "#!lua\nreturn 1" 0 -> -READONLY ...
        EVAL "return redis.call('GET', 'k')" 0 -> "v"
        MULTI
        DEL k -> -READONLY ...
        EXEC -> -EXECABORT ...
        PFCOUNT h -> 2
        WAIT 0 0 -> -ERR WAIT cannot be used with replica instances...
        "##,
    );
    assert_eq!(client.fingerprint(), primary.client().fingerprint());
    drop(primary);
    wait_for(&mut client, "master_link_status:down");
    wait_until(|| client.call("GET k").is_error());
    client.check(
        r##"
        GET k -> -MASTERDOWN ...
        EVAL "return 1" 0 -> -MASTERDOWN ...
        EVAL "#!lua flags=no-writes,allow-stale\nreturn 1" 0 -> 1
        EVAL "#!lua flags=no-writes,allow-stale\nreturn redis.call('GET', 'k')" 0 -> ...on a stale replica...
        CONFIG SET replica-serve-stale-data yes
        PSYNC ? -1 -> -NOMASTERLINK ...
        GET k -> "v"
        "##,
    );
}

#[test]
fn a_replica_hides_what_is_due_until_it_is_promoted() {
    let primary = server("");
    let replica = replica_of(primary.address(), "--notify-keyspace-events Ex");
    let (mut first, mut second, mut listener) =
        (primary.client(), replica.client(), replica.client());
    first.check(
        "DEBUG SET-ACTIVE-EXPIRE 0\nHSET h a 1 b 2\nHPEXPIRE h 30 FIELDS 1 a\nSET k v PX 30",
    );
    listener.check("SUBSCRIBE __keyevent@0__:expired");
    catch_up(&mut first, &mut second);
    wait_until(|| second.call("EXISTS k").integer() == 0);
    second.check(r#"HGETALL h -> ["b", "2"]"#);
    second.check("KEYS * -> [\"h\"]\nDBSIZE -> 2");
    assert_eq!([second.info("expired_keys"), second.info("expired_subkeys")], ["0", "0"]);
    second.check("REPLICAOF NO ONE");
    listener.expect(r#"["message", "__keyevent@0__:expired", "k"]"#);
    wait_for(&mut second, "expired_subkeys:1");
}

#[test]
fn a_writable_replica_expires_its_own_keys() {
    let primary = server("");
    let replica = replica_of(primary.address(), "--replica-read-only no");
    let (mut first, mut second) = (primary.client(), replica.client());
    second.check("SET own 1 PX 10\nRPUSH clash 1");
    // That this fails on the replica is its clients' doing, and so no reason to start over.
    first.check("INCR clash\nSET later 1");
    catch_up(&mut first, &mut second);
    wait_for(&mut second, "expired_keys:1");
    second.check("DBSIZE -> 2");
    assert_eq!(syncs(&mut first), ["1", "0"]);
}

#[test]
fn readers_of_a_replica_see_whole_transactions_and_are_woken() {
    let primary = server("");
    let replica = replica_of(primary.address(), "");
    let mut blocked = replica.blocked("XREAD BLOCK 0 STREAMS s 0");
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.check("MSET a 0 b 0");
    catch_up(&mut writer, &mut reader);
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..1000).for_each(|_| _ = writer.pipeline(["MULTI", "INCR a", "DECR b", "EXEC"]))
        });
        wait_until(|| {
            let [a, b] = &reader.call("MGET a b").items()[..] else { panic!() };
            assert_eq!(a.integer(), -b.integer());
            a.integer() == 1000
        });
    });
    // This one is many reads long.
    let large = (0..3000).map(|n| format!("SET k{n} {}", "v".repeat(500)));
    writer.pipeline(
        ["MULTI".into()].into_iter().chain(large).chain(["XADD s 1 a b".into(), "EXEC".into()]),
    );
    blocked.expect(r#"[["s", [["1-0", ["a", "b"]]]]]"#);
    reader.check("DBSIZE -> 3003");
}

#[test]
fn a_replica_logs_in_and_announces_itself() {
    let primary = server("--requirepass secret --user copier on >word +ping +psync +replconf");
    let replica = server("--replica-announce-ip spare.example --replica-announce-port 7");
    let (mut first, mut second) = (primary.client(), replica.client());
    second.check(&format!("REPLICAOF 127.0.0.1 {}", primary.address().port()));
    wait_for(&mut second, "master_link_error:the primary answers PSYNC with: -NOAUTH");
    second.check("CONFIG SET masteruser copier masterauth wrong");
    wait_for(&mut second, "master_link_error:the primary answers AUTH with: -WRONGPASS");
    second.check("CONFIG SET masterauth word");
    wait_for_link(&mut second);
    first.check("AUTH secret");
    assert!(first.info("slave0").starts_with("ip=spare.example,port=7,"));
    first.check(
        r#"
        REPLCONF ip-address "a,port=1" -> -ERR 'a,port=1' is not a host name or an address
        REPLCONF what 1 -> -ERR Unrecognized REPLCONF option: what
        REPLICAOF "a\nb" 1 -> -ERR ... is not a host name or an address
        REPLICAOF a 65536 -> -ERR Invalid master port
        "#,
    );
}

#[test]
fn replicas_that_come_together_share_a_snapshot() {
    let primary = server("--repl-diskless-sync-delay 1000 --repl-diskless-sync-max-replicas 2");
    primary.client().check("SET k v");
    let early = server(&format!("--replicaof 127.0.0.1 {}", primary.address().port()));
    wait_for(&mut primary.client(), "state=wait_bgsave");
    let late = replica_of(primary.address(), "");
    wait_for_link(&mut early.client());
    [early, late].iter().for_each(|replica| replica.client().check(r#"GET k -> "v""#));
}
