use crate::support::{TestServer, check, wait_until};

#[test]
fn hello_chooses_the_protocol_and_reset_undoes_all() {
    check(
        r#"
        HELLO 4 -> -NOPROTO unsupported protocol version
        HELLO 3 SETNAME "a b" -> -ERR Client names cannot contain spaces...
        HELLO 3 SETNAME app -> {"server": "redis", "version": "8.8.0", "proto": 3, "id": ...}
        CLIENT SETINFO lib-name redis-py
        CLIENT MAINT_NOTIFICATIONS ON -> -ERR unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP.
        SELECT 2
        CLIENT INFO -> "id=... name=app ... db=2 ... cmd=client|info ... resp=3 lib-name=redis-py ..."
        MULTI
        RESET -> RESET
        CLIENT INFO -> "id=... name= ... flags=N db=0 ... resp=2 ..."
        ECHO "\xff" -> "\xff"
        "#,
    );
}

#[test]
fn a_password_guards_everything_but_logging_in() {
    let server = TestServer::with("--requirepass secret");
    server.client().check(
        r#"
        GET a -> -NOAUTH Authentication required.
        HELLO 3 -> -NOAUTH HELLO must be called...
        AUTH secre -> -WRONGPASS invalid username-password pair or user is disabled.
        AUTH other secret -> -WRONGPASS...
        HELLO 3 AUTH default secret -> {...}
        CONFIG SET requirepass new
        GET a -> nil
        RESET
        AUTH secret -> -WRONGPASS...
        AUTH new -> OK
        "#,
    );
    let replies = server.client().pipeline(["PING", "AUTH wrong", "PING"]);
    assert!(replies.iter().all(|reply| reply.is_error()));
    check("AUTH a -> -ERR AUTH <password> called without any password...\nAUTH default any -> OK");
}

#[test]
fn clients_are_listed_and_killed() {
    let server = TestServer::start();
    let (mut admin, mut victim, mut subscriber) =
        (server.client(), server.client(), server.client());
    let id = victim.call("CLIENT ID");
    subscriber.call("SUBSCRIBE c");
    assert_eq!(admin.call("CLIENT LIST").text().lines().count(), 3);
    assert_eq!(admin.call("CLIENT LIST TYPE pubsub").text().lines().count(), 1);
    admin.check(&format!("CLIENT KILL 1.2.3.4:5 -> -ERR No such client\nCLIENT KILL ID {id} -> 1"));
    victim.expect_closed();
    admin
        .check("CLIENT KILL USER default -> 1\nCLIENT KILL TYPE pubsub TYPE normal SKIPME no -> 1");
    subscriber.expect_closed();
    admin.expect_closed();
}

#[test]
fn a_reply_that_has_arrived_is_counted_for_a_client_of_another_worker() {
    let server = TestServer::with("--io-threads 2");
    let (mut admin, mut other) = (server.client(), server.client());
    let id = other.call("CLIENT ID").to_string();
    for pings in 1..=500 {
        other.check("PING -> PONG");
        let written = ":\r\n".len() + id.len() + pings * "+PONG\r\n".len();
        let line = admin.call(&format!("CLIENT LIST ID {id}")).text();
        assert!(line.contains(&format!(" tot-net-out={written} ")), "{line}");
    }
}

#[test]
fn replies_can_be_skipped_or_turned_off() {
    let server = TestServer::start();
    let mut client = server.client();
    client.send("CLIENT REPLY SKIP\nINCR n\nINCR n\nCLIENT REPLY OFF\nINCR n\nnonsense\nCLIENT REPLY ON\nINCR n");
    ["2", "OK", "4"].iter().for_each(|reply| client.expect(reply));
}

#[test]
fn maxclients_and_timeout_close_connections() {
    let server = TestServer::with("--maxclients 2");
    let (mut idle, mut subscriber) = (server.client(), server.client());
    subscriber.call("SUBSCRIBE c");
    server.client().expect("-ERR max number of clients reached");
    idle.check("CONFIG SET timeout 1");
    idle.expect_closed();
    subscriber.check(r#"PING -> ["pong", ""]"#);
}

#[test]
fn stopping_closes_even_blocked_connections() {
    let server = TestServer::start();
    let (mut client, mut blocked) = (server.client(), server.blocked("BLPOP l 0"));
    wait_until(|| client.info("blocked_clients") == "1");
    drop(server);
    client.expect_closed();
    blocked.expect_closed();
}

#[test]
fn a_client_that_has_quit_is_no_subscriber() {
    let server = TestServer::start();
    let mut publisher = server.client();
    for _ in 0..20 {
        server.client().check("SUBSCRIBE c\nQUIT -> OK");
        publisher.check("PUBLISH c m -> 0");
    }
}

#[test]
fn a_clients_commands_count_when_they_end_and_within_scripts() {
    let server = TestServer::start();
    let (mut client, mut blocked) = (server.client(), server.blocked("BLPOP l 0"));
    client.check(
        "EVAL \"return redis.call('RPUSH', 'l', 'a')\" 0\nCLIENT INFO -> \"... tot-cmds=2\\n\"",
    );
    blocked.expect(r#"["l", "a"]"#);
    blocked.check(r#"CLIENT INFO -> "... tot-cmds=2\n""#);
}

#[test]
fn a_reply_over_the_hard_limit_is_not_sent() {
    let server = TestServer::start();
    let mut admin = server.client();
    admin.check("SETRANGE shared 30000 x\nSETRANGE copied 9000 x");
    admin.check("CONFIG SET client-output-buffer-limit \"normal 20000 0 0\"\nGET copied");
    for command in ["GET shared", "MGET copied copied copied"] {
        let mut client = server.client();
        client.send(command);
        assert!(client.try_read().is_err(), "{command}");
    }
    assert_eq!(admin.info("client_output_buffer_limit_disconnections"), "2");
}

#[test]
fn a_subscriber_that_never_reads_is_dropped_while_others_are_served() {
    let server = TestServer::with("--client-output-buffer-limit pubsub 1mb 0 0");
    let (mut publisher, mut reader, mut deaf) = (server.client(), server.client(), server.client());
    reader.call("SUBSCRIBE c");
    deaf.call("SUBSCRIBE c");
    let message = "m".repeat(100_000);
    wait_until(|| {
        let receivers = publisher.call_words(&["PUBLISH", "c", &message]).integer();
        assert_eq!(reader.read().items()[2].text(), message);
        receivers == 1
    });
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections"), "1");
}

#[test]
fn cluster_commands_say_that_this_is_none() {
    for command in ["READONLY", "READWRITE", "ASKING", "CLUSTER INFO", "CLUSTER KEYSLOT a"] {
        check(&format!("{command} -> -ERR This instance has cluster support disabled"));
    }
    check("ACL SETUSER u +cluster|info -cluster|reset +readonly -> OK");
}

#[test]
fn a_blocked_command_is_counted_as_soon_as_it_is_ended() {
    let server = TestServer::with("--io-threads 1");
    let (mut admin, mut waiter) = (server.client(), server.client());
    let id = waiter.call("CLIENT ID");
    for (ending, calls) in [(format!("CLIENT UNBLOCK {id}"), 1), ("RPUSH l a".into(), 2)] {
        waiter.send("BLPOP l 0");
        wait_until(|| admin.info("blocked_clients") == "1");
        let info = admin.pipeline([ending, "INFO commandstats".into()])[1].text();
        assert!(info.contains(&format!("cmdstat_blpop:calls={calls},")), "{info}");
        waiter.read();
    }
}
