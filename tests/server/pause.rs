//! CLIENT PAUSE.

use std::time::Instant;

use crate::support::{TestServer, wait_until};

#[test]
fn whatever_may_write_waits_and_reads_go_on() {
    let server = TestServer::start();
    let mut admin = server.client();
    admin.check("SET k 1\nCLIENT PAUSE 600000 WRITE");
    let waiting = ["INCR k", "PUBLISH c m", "PFCOUNT h", "EVAL \"return 1\" 0"];
    let mut waiting = waiting.map(|command| server.blocked(command));
    admin.check(
        "GET k -> \"1\"
        EVAL_RO \"return 1\" 0 -> 1
        EVAL \"#!lua flags=no-writes\\nreturn 1\" 0 -> 1
        SET -> -ERR wrong number ...
        MULTI
        GET k
        EXEC -> [\"1\"]",
    );
    assert_eq!(admin.info("blocked_clients"), "4");
    admin.check("CLIENT UNPAUSE");
    waiting.iter_mut().zip(["2", "0", "0", "1"]).for_each(|(client, reply)| client.expect(reply));
}

#[test]
fn a_pause_of_everything_ends_by_itself() {
    let server = TestServer::start();
    let (mut client, began) = (server.client(), Instant::now());
    client.check("CLIENT PAUSE 50\nPING -> PONG");
    assert!(began.elapsed().as_millis() >= 50);
}

#[test]
fn what_expires_during_a_pause_is_hidden_but_kept() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(
        "MULTI
        SET k 1 PX 5
        HSET h a 1 b 2
        HPEXPIRE h 5 FIELDS 1 a
        HSET gone a 1
        HPEXPIRE gone 5 FIELDS 1 a
        CLIENT PAUSE 600000 WRITE
        EXEC",
    );
    wait_until(|| client.call("EXISTS gone").integer() == 0);
    client.check(
        "GET k -> nil
        MGET k k -> [nil, nil]
        SUNION k gone -> []
        HGETALL h -> [\"b\", \"2\"]
        HLEN h -> 1
        KEYS * -> [\"h\"]
        RANDOMKEY -> \"h\"
        DBSIZE -> 3",
    );
    assert_eq!([client.info("expired_keys"), client.info("expired_subkeys")], ["0", "0"]);
    client.check("CLIENT UNPAUSE");
    wait_until(|| client.call("DBSIZE").integer() == 1);
}

#[test]
fn the_postponed_come_before_the_next_command_of_whoever_unpauses() {
    let server = TestServer::start();
    let mut admin = server.client();
    admin.check("CLIENT PAUSE 600000 WRITE");
    let _waiting = ["INCR n", "INCR n", "BLPOP l 0"].map(|command| server.blocked(command));
    let replies = admin.pipeline(["CLIENT UNPAUSE", "GET n", "RPUSH l a", "LLEN l"]);
    assert_eq!(
        replies.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["OK", "\"2\"", "1", "0"]
    );
}
