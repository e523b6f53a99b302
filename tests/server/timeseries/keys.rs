//! The index of labels, beside every way in which a key comes and goes.

use std::thread;

use crate::json::payloads::{dump, restore, trusting_client};
use crate::replication::{catch_up, follow, server};
use crate::support::{TestServer, wait_until};

#[test]
fn the_index_follows_the_commands_on_keys() {
    let server = TestServer::start();
    let mut client = trusting_client(&server);
    client.check("TS.CREATE a LABELS l v");
    let payload = dump(&mut client, "a");
    assert_eq!(restore(&mut client, &payload), "OK");
    client.check(
        r#"
        COPY a b
        RENAME a c
        TS.QUERYINDEX l=v -> ["b", "c", "r"]
        SET b text
        TS.ALTER r LABELS l w
        TS.QUERYINDEX l=v -> ["c"]
        MOVE c 1
        COPY r c
        TS.QUERYINDEX l=v -> []
        SWAPDB 0 1
        DEBUG RELOAD
        TS.QUERYINDEX l=(v,w) -> ["c"]
        FLUSHDB ASYNC
        TS.QUERYINDEX l=(v,w) -> []
        SELECT 1
        DEBUG SET-ACTIVE-EXPIRE 0
        TS.QUERYINDEX l=w -> ["c", "r"]
        PEXPIRE r 1
        "#,
    );
    wait_until(|| client.call("TS.MGET FILTER l=w").items().len() == 1);
    client.check("CONFIG SET maxmemory-policy allkeys-random maxmemory 1");
    wait_until(|| client.call("TS.QUERYINDEX l=w").items().is_empty());
}

#[test]
fn a_replica_has_the_index_of_its_primary() {
    let (primary, replica) = (server(""), server("--repl-diskless-load swapdb"));
    let (mut client, mut reader) = (primary.client(), replica.client());
    client.check("TS.CREATE synced LABELS l v");
    reader.check("TS.CREATE own LABELS l v");
    follow(&mut reader, primary.address());
    client.check("TS.ADD streamed 1 1 LABELS l v");
    catch_up(&mut client, &mut reader);
    reader.check(r#"TS.QUERYINDEX l=v -> ["streamed", "synced"]"#);
}

#[test]
fn a_query_never_sees_half_a_transaction() {
    let server = TestServer::start();
    let (mut writer, mut reader) = (server.client(), server.client());
    writer.check("TS.CREATE key0 LABELS l v");
    thread::scope(|scope| {
        let moves = scope.spawn(move || {
            for number in 0..1000 {
                let (old, new) =
                    (format!("DEL key{number}"), format!("TS.CREATE key{} LABELS l v", number + 1));
                writer.pipeline(["MULTI", &old, &new, "EXEC"]);
            }
        });
        while !moves.is_finished() {
            assert_eq!(reader.call("TS.QUERYINDEX l=v").items().len(), 1);
        }
    });
}
