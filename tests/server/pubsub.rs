use crate::support::{TestServer, check, wait_until};

#[test]
fn messages_reach_channels_patterns_and_shard_channels() {
    let server = TestServer::start();
    let (mut publisher, mut old, mut new) = (server.client(), server.client(), server.client());
    old.check(
        r#"
        SUBSCRIBE news -> ["subscribe", "news", 1]
        PSUBSCRIBE n* -> ["psubscribe", "n*", 2]
        PING -> ["pong", ""]
        GET a -> -ERR Can't execute 'get': only...
        "#,
    );
    new.check("HELLO 3\nSSUBSCRIBE news -> >[\"ssubscribe\", \"news\", 1]\nGET a -> nil");
    publisher.check(
        r#"
        PUBLISH news hello -> 2
        SPUBLISH news shard -> 1
        PUBSUB CHANNELS n?ws -> ["news"]
        PUBSUB SHARDCHANNELS x* -> []
        PUBSUB NUMSUB news none -> ["news", 1, "none", 0]
        PUBSUB SHARDNUMSUB news -> ["news", 1]
        PUBSUB NUMPAT -> 1
        "#,
    );
    old.expect(r#"["message", "news", "hello"]"#);
    old.expect(r#"["pmessage", "n*", "news", "hello"]"#);
    new.expect(r#">["smessage", "news", "shard"]"#);
    old.check(
        r#"
        UNSUBSCRIBE -> ["unsubscribe", "news", 1]
        PUNSUBSCRIBE -> ["punsubscribe", "n*", 0]
        UNSUBSCRIBE -> ["unsubscribe", nil, 0]
        GET a -> nil
        "#,
    );
    drop(new);
    wait_until(|| publisher.call("PUBSUB SHARDCHANNELS").items().is_empty());
}

#[test]
fn a_push_follows_the_reply_that_caused_it() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("HELLO 3\nSUBSCRIBE c");
    client.send("PUBLISH c m\nPING");
    ["1", r#">["message", "c", "m"]"#, "PONG"].iter().for_each(|reply| client.expect(reply));
}

#[test]
fn keyspace_events_go_by_their_classes() {
    let server = TestServer::with("--notify-keyspace-events KEg");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("PSUBSCRIBE __key*");
    client.check("SET a 1\nDEL a");
    listener.expect(r#"[..., "__keyspace@0__:a", "del"]"#);
    listener.expect(r#"[..., "__keyevent@0__:del", "a"]"#);
    check("CONFIG SET notify-keyspace-events KEA\nCONFIG GET notify-* -> [..., \"AKE\"]");
}

#[test]
fn a_subscriber_that_never_reads_is_dropped() {
    let server = TestServer::with("--client-output-buffer-limit pubsub 1mb 0 0");
    let (mut publisher, mut deaf) = (server.client(), server.client());
    deaf.call("SUBSCRIBE c");
    let message = "m".repeat(200_000);
    wait_until(|| publisher.call_words(&["PUBLISH", "c", &message]).integer() == 0);
    deaf.expect_closed();
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections"), "1");
}
