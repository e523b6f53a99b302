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

/// Its socket fills while it is idle, in the middle of a message, and drains again, many times.
#[test]
fn a_slow_subscriber_gets_every_message_whole_and_in_order() {
    let server = TestServer::with("--client-output-buffer-limit pubsub 0 0 0");
    let (mut publisher, mut slow) = (server.client(), server.client());
    socket2::SockRef::from(&*slow.socket()).set_recv_buffer_size(128 * 1024).unwrap();
    slow.call("SUBSCRIBE c");
    let mut rng = fastrand::Rng::with_seed(1);
    for longest in [4000, 100, 4000, 6000] {
        let message = |n| format!("{n}{}", "m".repeat(rng.usize(longest / 2..longest)));
        let messages: Vec<_> = (0..2500).map(message).collect();
        for batch in messages.chunks(10) {
            publisher.pipeline(batch.iter().map(|message| format!("PUBLISH c {message}")));
        }
        slow.send("PING");
        messages.iter().for_each(|message| assert_eq!(slow.read().items()[2].text(), *message));
        slow.expect(r#"["pong", ""]"#);
    }
}

#[test]
fn a_message_comes_before_the_reply_to_a_later_command() {
    let server = TestServer::with("--io-threads 2");
    let (mut publisher, mut listeners) = (server.client(), [(); 4].map(|()| server.client()));
    listeners.iter_mut().for_each(|listener| listener.check("SUBSCRIBE c"));
    for n in 0..300 {
        publisher.check(&format!("PUBLISH c {n} -> 4"));
        listeners.iter_mut().for_each(|listener| listener.send("PING"));
        for listener in &mut listeners {
            listener.expect(&format!(r#"["message", "c", "{n}"]"#));
            listener.expect(r#"["pong", ""]"#);
        }
    }
}
