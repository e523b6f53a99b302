use std::time::SystemTime;

use crate::support::{TestServer, check, check_events, wait_until};

fn unix_micros() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros()
}

#[test]
fn expire_obeys_its_conditions() {
    check(
        "
        EXPIRE none 5 -> 0
        TTL none -> -2
        SET a 1
        EXPIREAT a 4000000000 XX -> 0
        EXPIREAT a 4000000000 GT -> 0
        EXPIREAT a 4000000000 LT -> 1
        EXPIREAT a 5000000000 NX -> 0
        EXPIREAT a 5000000000 LT -> 0
        PEXPIREAT a 9223372036854775807 GT -> 1
        PEXPIRETIME a -> 9223372036854775807
        EXPIRE a 9223372036854775807 -> -ERR invalid expire time in 'expire' command
        EXPIRE a 1 NX GT -> -ERR NX and XX, GT or LT options at the same time are not compatible
        EXPIRE a 1 soon -> -ERR Unsupported option soon
        PERSIST a -> 1
        PERSIST a -> 0
        MULTI
        PEXPIRE a 1500
        PTTL a
        EXEC -> [1, 1500]
        PEXPIRE a 0 -> 1
        EXISTS a -> 0
        ",
    );
    check_events("SET a 1\nEXPIRE a 100 -> expire a\nPERSIST a -> persist a\nEXPIRE a -1 -> del a");
}

#[test]
fn an_event_comes_for_each_key_and_none_before_its_time() {
    let server = TestServer::with("--notify-keyspace-events Ex");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("PSUBSCRIBE __keyevent@*__:expired");
    client.pipeline((0..3000).map(|n| format!("SET long:{n} v EX 3600")));
    client.call("SELECT 3");
    let sent = unix_micros();
    client.pipeline((1..=200).map(|ttl| format!("SET {ttl} v PX {ttl}")));
    for _ in 1..=200 {
        let ttl = listener.read().items()[3].integer() as u128;
        assert!(unix_micros() >= sent + ttl * 1000, "the key with {ttl} ms went early");
    }
    client.check("DBSIZE -> 0\nSELECT 0\nDBSIZE -> 3000");
    assert_eq!(client.info("expired_keys"), "200");
}

#[test]
fn the_timer_follows_a_deadline_that_moves() {
    let server = TestServer::with("--notify-keyspace-events Ex");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("PSUBSCRIBE __keyevent@*__:expired");
    client.check(
        "
        MULTI
        SET extended v PX 5
        PEXPIRE extended 3600000
        SET kept v PX 5
        PERSIST kept
        SET shortened v EX 3600
        PEXPIRE shortened 30
        RENAME shortened renamed
        SWAPDB 0 5
        EXEC
        ",
    );
    listener.expect(r#"["pmessage", ..., "__keyevent@5__:expired", "renamed"]"#);
    client.check("SELECT 5\nEXISTS extended kept -> 2");
}

#[test]
fn no_command_sees_a_key_after_its_deadline_even_without_the_timer() {
    let server = TestServer::start();
    let mut client = server.client();
    client.call("DEBUG SET-ACTIVE-EXPIRE 0");
    for (command, reply) in
        [("GET a", "nil"), ("KEYS *", "[]"), ("RANDOMKEY", "nil"), ("DEL a", "0")]
    {
        let deadline = unix_micros() / 1000 + 3;
        client.call(&format!("SET a 1 PXAT {deadline}"));
        while unix_micros() < deadline * 1000 {
            std::hint::spin_loop();
        }
        client.check(&format!("{command} -> {reply}\nDBSIZE -> 0"));
    }
    client.check("SET a 1 PX 1\nDEBUG SET-ACTIVE-EXPIRE 1");
    wait_until(|| client.call("DBSIZE").integer() == 0);
}

#[test]
fn a_key_that_is_born_expired_is_in_no_digest_and_goes_by_itself() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(&format!("MSETEX 1 a 1 PXAT 1\nDEBUG DIGEST -> {}", "0".repeat(40)));
    wait_until(|| client.call("DBSIZE").integer() == 0);
}

#[test]
fn time_stands_still_in_a_transaction() {
    check("MULTI\nSET a 1 PX 1\nDEBUG SLEEP 0.01\nGET a\nEXEC -> [OK, OK, \"1\"]\nGET a -> nil");
}
