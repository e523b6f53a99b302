//! XADD's IDMP options, XCFGSET and XIDMPRECORD.

use crate::replication::{catch_up, follow, replica_of, server, wait_for_link};
use crate::support::{Client, PeerServer, TestServer, check, wait_until};

const RETRIED: [&str; 2] = ["XADD s IDMP p 1 * f v", "XADD s IDMPAUTO p * name value other x"];

fn ids(client: &mut Client) -> [String; 2] {
    RETRIED.map(|command| client.call(command).text())
}

#[test]
fn a_retry_gets_the_first_id_and_adds_nothing() {
    let server = TestServer::with("--stream-idmp-maxsize 2");
    let mut client = server.client();
    let [named, automatic] = ids(&mut client);
    client.check(&format!(
        r#"
        CONFIG SET stream-idmp-maxsize 50
        XADD s IDMP p 1 MAXLEN 0 * other content -> "{named}"
        XADD s IDMPAUTO p * other x name value -> "{automatic}"
        XADD s IDMP q 1 * f v
        XINFO STREAM s -> ["length", 3, ..., "idmp-duration", 100, "idmp-maxsize", 2, "pids-tracked", 2, "iids-tracked", 3, "iids-added", 3, "iids-duplicates", 2, ...]
        XADD s IDMP p 2 * f v
        XADD s IDMP p 1 * f v
        XLEN s -> 5
        XCFGSET s IDMP-MAXSIZE 2 -> OK
        XADD s IDMP p 1 * f v
        XLEN s -> 5
        XCFGSET s IDMP-DURATION 1 -> OK
        XADD s IDMP p 1 * f v
        XLEN s -> 6
        "#
    ));
    wait_until(|| client.call("XINFO STREAM s").to_string().contains(r#""iids-tracked", 0"#));
    client.check("XADD s IDMP p 1 * f v\nXLEN s -> 7");
}

#[test]
fn bad_options_change_nothing() {
    check(
        r#"
        XADD s IDMP p i 1-1 f v -> -ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs
        XADD s IDMP p i IDMPAUTO p * f v -> -ERR syntax error, IDMP/IDMPAUTO specified multiple times
        XADD s IDMP p "" * f v -> -ERR syntax error, IDMP requires a non-empty idempotent ID
        XCFGSET s IDMP-MAXSIZE 1 -> -ERR no such key
        XADD s 1-1 f v
        XADD s 2-1 f v
        XCFGSET s IDMP-MAXSIZE 5 IDMP-DURATION 0 -> -ERR IDMP-DURATION must be between 1 and 86400 seconds
        XIDMPRECORD s p i 3-1 -> -ERR No such message in stream
        XIDMPRECORD s p i 1-1 -> OK
        XIDMPRECORD s p i 2-1 -> -ERR IID already exists for this producer with a different stream ID
        XADD s IDMP p i * f v -> "1-1"
        XINFO STREAM s -> [..., "idmp-maxsize", 100, ...]
        "#,
    );
}

#[test]
fn a_retry_is_recognised_after_a_restart_and_a_promotion() {
    let primary = server("--appendonly yes");
    let mut client = primary.client();
    client.check(RETRIED[0]);
    client.call("BGREWRITEAOF");
    client.wait_for_jobs();
    let replica = replica_of(primary.address(), "");
    let first = ids(&mut client);
    catch_up(&mut client, &mut replica.client());
    replica.client().call("REPLICAOF NO ONE");
    assert_eq!(ids(&mut replica.client()), first);
    assert_eq!(ids(&mut primary.restart("--appendonly yes").client()), first);
}

#[test]
#[ignore = "needs Redis"]
fn a_retry_is_recognised_after_a_move_from_redis_and_back() {
    let dir = tempfile::TempDir::new().unwrap();
    let redis = PeerServer::start("redis-server", dir.path(), "--repl-diskless-sync-delay 0");
    let (ours, mut theirs) = (server(""), redis.client());
    let (mut client, first) = (ours.client(), ids(&mut theirs));
    follow(&mut client, redis.address);
    assert_eq!(ids(&mut theirs), first);
    let streamed = theirs.call("XADD s IDMPAUTO q * a b");
    wait_until(|| client.call("XREVRANGE s + - COUNT 1").to_string().contains(&streamed.text()));
    client.check("REPLICAOF NO ONE\nXLEN s -> 3");
    assert_eq!(ids(&mut client), first);
    assert_eq!(client.call("XADD s IDMPAUTO q * a b"), streamed);

    client.call("DEL s");
    let first = ids(&mut client);
    theirs.call(&format!("REPLICAOF 127.0.0.1 {}", ours.address().port()));
    wait_for_link(&mut theirs);
    let streamed = client.call("XADD s IDMPAUTO q * a b");
    wait_until(|| theirs.call("XLEN s").integer() == 3);
    theirs.call("REPLICAOF NO ONE");
    assert_eq!(ids(&mut theirs), first);
    assert_eq!(theirs.call("XADD s IDMPAUTO q * a b"), streamed);
}
