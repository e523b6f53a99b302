//! The commands and options that Valkey has added.

use crate::replication::{replica_of, server};
use crate::support::{TestServer, check};

#[test]
fn delifeq_script_show_and_noscores() {
    check(
        r#"
        SET lock 7
        DELIFEQ lock 8 -> 0
        DELIFEQ lock 7 -> 1
        DELIFEQ lock 7 -> 0
        ZADD z 1 a
        DELIFEQ z a -> -WRONGTYPE...
        ZSCAN z 0 NOSCORES -> ["0", ["a"]]
        SCRIPT SHOW e0e1f9fabfc9d4800c877a703b823ac0578ff8db -> -NOSCRIPT No matching script.
        EVAL "return 1" 0
        SCRIPT SHOW E0E1f9fabfc9d4800c877a703b823ac0578ff8db -> "return 1"
        "#,
    );
}

#[test]
fn places_are_found_within_a_polygon() {
    check(
        r#"
        GEOADD g 13 38 a 15 37 b 20 20 c 14 38.5 d
        GEOSEARCH g BYPOLYGON 4 12 36 16 36 16 39 12 39 WITHDIST ASC -> [["a", "103054.2826"], ["b", "105554.0534"], ["d", "109350.6630"]]
        GEOSEARCH g BYPOLYGON 5 12 36 16 36 16 39 14 37.5 12 39 ASC -> ["a", "b"]
        GEOSEARCHSTORE all g BYPOLYGON 4 -179 -80 179 -80 179 80 -179 80 -> 4
        GEOSEARCH g BYPOLYGON 4 1 1 2 2 3 3 -> -ERR GEOSEARCH BYPOLYGON must have at least 3 vertices
        GEOSEARCH g BYPOLYGON 3 1 1 2 2 3 3 FROMLONLAT 1 1 -> -ERR syntax error
        GEOSEARCH g BYPOLYGON 3 1 1 2 2 3 3 FROMMEMBER a -> -ERR syntax error
        "#,
    );
}

#[test]
fn the_command_log_has_large_requests_and_replies() {
    let server = TestServer::with("--slowlog-log-slower-than -1");
    let mut client = server.client();
    client.call_words(&["SET", "k", &"x".repeat(1 << 20)]);
    client.call("GET k");
    client.check(
        r#"
        COMMANDLOG GET -1 large-request -> [[0, ..., 1048608, ["SET", "k", "xxx...more bytes)"], "127.0.0.1:...", ""]]
        COMMANDLOG GET 1 large-reply -> [[0, ..., 1048588, ["GET", "k"], ...]]
        COMMANDLOG RESET large-reply -> OK
        COMMANDLOG LEN large-reply -> 0
        COMMANDLOG LEN large-request -> 1
        COMMANDLOG LEN slow -> 0
        COMMANDLOG LEN fast -> -ERR type should be one of the following: slow, large-request, large-reply
        CONFIG SET commandlog-request-larger-than 0 commandlog-large-request-max-len 1
        AUTH secret -> -ERR...
        COMMANDLOG GET -1 large-request -> [[..., ["AUTH", "(redacted)"], ...]]
        "#,
    );
}

#[test]
fn clients_are_listed_and_killed_by_filters() {
    let server = TestServer::start();
    let (mut admin, mut worker, mut listener) = (server.client(), server.client(), server.client());
    admin.call("CLIENT SETNAME admin");
    worker.check(
        "CLIENT SETNAME worker\nCLIENT SETINFO LIB-NAME glide\nCLIENT CAPA redirect x\nSELECT 3",
    );
    listener.check("CLIENT SETNAME listener\nSUBSCRIBE news");
    let own = admin.call("CLIENT ID").integer();
    let mut names = |filters: &str| {
        let list = admin.call(&format!("CLIENT LIST {filters}")).text();
        let mut names: Vec<_> = list.split(' ').filter_map(|it| it.strip_prefix("name=")).collect();
        names.sort_unstable();
        names.join(" ")
    };
    for filters in ["NAME worker", "LIB-NAME glide", "DB 3", "CAPA r", "NOT-TYPE pubsub SKIPME yes"]
    {
        assert_eq!(names(filters), "worker", "{filters}");
    }
    assert_eq!(names("FLAGS P IP 127.0.0.1"), "listener");
    assert_eq!(names(&format!("NOT-ID {own} 99999 USER default")), "listener worker");
    assert_eq!(names("IDLE 1000"), "");
    admin.check(
        "
        CLIENT LIST FLAGS q -> -ERR Unknown flags found in the provided filter: q
        CLIENT KILL DB 99 -> -ERR DB number should be between 0 and 15
        CLIENT KILL NOT-DB 3 -> 1
        ",
    );
    listener.expect_closed();
    worker.check("PING -> PONG");
}

#[test]
fn a_replica_redirects_a_client_that_can_follow() {
    let primary = server("");
    let replica = replica_of(primary.address(), "");
    let redirect = format!("-REDIRECT 127.0.0.1:{}", primary.address().port());
    replica.client().check(&format!(
        "
        SET k v -> -READONLY...
        CLIENT CAPA redirect -> OK
        SET k v -> {redirect}
        GET k -> {redirect}
        PING -> PONG
        READONLY -> OK
        GET k -> nil
        SET k v -> {redirect}
        REPLICAOF NO ONE
        SET k v -> OK
        "
    ));
}
