use std::net::Shutdown;
use std::thread;

use crate::support::{TestServer, check, check_events, wait_until};

#[test]
fn elements_come_and_go_at_both_ends() {
    check(
        r#"
        LPUSHX l a -> 0
        RPUSHX l a -> 0
        LPUSH l c b -> 2
        RPUSH l d e -> 4
        LPUSHX l a -> 5
        RPUSHX l f -> 6
        LLEN l -> 6
        LPOP l -> "a"
        RPOP l 2 -> ["f", "e"]
        LPOP l 0 -> []
        LPOP l -1 -> -ERR value is out of range, must be positive
        LPOP l 1 1 -> -ERR wrong number of arguments for 'lpop' command
        LPOP l 9223372036854775807 -> ["b", "c", "d"]
        EXISTS l -> 0
        RPOP l -> nil
        RPOP l 1 -> nil[]
        SET s 1
        RPUSHX s a -> -WRONGTYPE...
        "#,
    );
}

#[test]
fn indexes_count_from_either_end_in_both_forms() {
    for (size, encoding) in [(-2, "listpack"), (2, "quicklist")] {
        check(&format!(
            r#"
            CONFIG SET list-max-listpack-size {size}
            RPUSH l a b c d e
            OBJECT ENCODING l -> "{encoding}"
            LINDEX l -2 -> "d"
            LINDEX l 5 -> nil
            LINDEX l -9223372036854775808 -> nil
            LINDEX none x -> nil
            LRANGE l 1 -2 -> ["b", "c", "d"]
            LRANGE l -9223372036854775808 9223372036854775807 -> ["a", "b", "c", "d", "e"]
            LRANGE l 3 1 -> []
            LRANGE l 0 -6 -> []
            LSET l -1 a -> OK
            LSET l -6 a -> -ERR index out of range
            LSET none x a -> -ERR no such key
            LINSERT l AFTER a b -> 6
            LINSERT l BEFORE d a -> 7
            LINSERT l BEFORE z a -> -1
            LINSERT none BEFORE z a -> 0
            LREM l -2 a -> 2
            LREM l -9223372036854775808 a -> -ERR value is out of range...
            LREM l 0 b -> 2
            LTRIM l 0 -2 -> OK
            LRANGE l 0 -1 -> ["a", "c"]
            LTRIM l 1 0 -> OK
            EXISTS l -> 0
            "#
        ));
    }
}

#[test]
fn lpos_finds_matches_by_rank_count_and_length() {
    check(
        r#"
        RPUSH l a ba a "" a
        LPOS l a -> 0
        LPOS l "" -> 3
        LPOS l a RANK -2 -> 2
        LPOS l a RANK 9223372036854775807 -> nil
        LPOS l a COUNT 0 -> [0, 2, 4]
        LPOS l a COUNT 2 RANK -1 MAXLEN 0 -> [4, 2]
        LPOS l a COUNT 0 MAXLEN 3 -> [0, 2]
        LPOS none a COUNT 1 -> []
        LPOS l a RANK 0 -> -ERR RANK can't be zero...
        LPOS l a MAXLEN -1 -> -ERR MAXLEN can't be negative
        LPOS l a COUNT -> -ERR syntax error
        "#,
    );
}

#[test]
fn pops_take_from_the_first_list_that_exists() {
    check(
        r#"
        RPUSH l a b c d e f
        LMPOP 2 none l LEFT -> ["l", ["a"]]
        BLMPOP 0 2 none l RIGHT COUNT 2 -> ["l", ["f", "e"]]
        BLPOP none l 0 -> ["l", "b"]
        BRPOP none l 0 -> ["l", "d"]
        LMPOP 1 none LEFT -> nil[]
        LMPOP 0 l LEFT -> -ERR numkeys should be greater than 0
        LMPOP 9223372036854775807 l LEFT -> -ERR syntax error
        LMPOP 1 l LEFT COUNT 0 -> -ERR count should be greater than 0
        LMPOP 1 l LEFT COUNT 1 COUNT 1 -> -ERR syntax error
        BLPOP l -1 -> -ERR timeout is negative
        BLPOP l 1e100 -> -ERR timeout is out of range
        "#,
    );
}

#[test]
fn a_move_is_whole_or_does_not_happen() {
    check(
        r#"
        RPUSH l a b c
        SET s 1
        LMOVE l s LEFT LEFT -> -WRONGTYPE...
        LMOVE none s LEFT LEFT -> nil
        LMOVE l l LEFT LEFT -> "a"
        LMOVE l l LEFT RIGHT -> "a"
        RPOPLPUSH l m -> "a"
        BRPOPLPUSH l m 0 -> "c"
        BLMOVE l m LEFT RIGHT 0 -> "b"
        LRANGE m 0 -1 -> ["c", "a", "b"]
        LTRIM m 0 0
        EXPIREAT m 4000000000
        RPOPLPUSH m m -> "c"
        EXPIRETIME m -> 4000000000
        "#,
    );
}

#[test]
fn changes_send_their_events() {
    check_events(
        "
        RPUSH l a b c d -> new l, rpush l
        LPUSHX l z -> lpush l
        LINSERT l AFTER z y -> linsert l
        LSET l 0 x -> lset l
        LREM l 0 none ->
        LREM l 0 x -> lrem l
        LPOP l 0 ->
        BLPOP l 0 -> lpop l
        LMPOP 1 l RIGHT COUNT 2 -> rpop l
        LMOVE l m LEFT RIGHT -> new m, rpush m, lpop l
        RPOPLPUSH l l -> lpush l, rpop l
        RPOPLPUSH l m -> lpush m, rpop l, del l
        LTRIM m 1 0 -> ltrim m, del m
        LLEN m -> keymiss m
        ",
    );
}

#[test]
fn waiters_are_served_in_order_of_arrival() {
    let server = TestServer::start();
    let commands = ["BLPOP other l 0", "BRPOP l l 0", "BLMPOP 0 1 l LEFT COUNT 5", "BLPOP l 0"];
    let [mut first, mut second, mut third, mut fourth] = commands.map(|it| server.blocked(it));
    let mut writer = server.client();
    writer.check("RPUSH l a b c d -> 4 \n EXISTS l -> 0");
    first.expect(r#"["l", "a"]"#);
    second.expect(r#"["l", "d"]"#);
    third.expect(r#"["l", ["b", "c"]]"#);
    writer.check("RPUSH other x \n RPUSH l e \n LLEN other -> 1");
    fourth.expect(r#"["l", "e"]"#);
}

#[test]
fn waiters_see_only_the_outcome_of_a_transaction() {
    let server = TestServer::start();
    let mut waiter = server.blocked("BLPOP l 0");
    server.client().check(
        "
        MULTI
        RPUSH l a
        DEL l
        SET l text
        EXEC
        RPUSH m b
        RENAME m l
        ",
    );
    waiter.expect(r#"["l", "b"]"#);
}

#[test]
fn a_waiter_does_not_see_a_list_that_expired_during_the_transaction() {
    let server = TestServer::start();
    let mut waiter = server.blocked("BLPOP l 0");
    server.client().check(
        "
        MULTI
        RPUSH l expired
        PEXPIRE l 1
        DEBUG SLEEP 0.003
        EXEC
        RPUSH l fresh
        ",
    );
    waiter.expect(r#"["l", "fresh"]"#);
}

#[test]
fn a_wait_ends_when_its_time_is_up() {
    check(
        "
        BLPOP l 0.001 -> nil[]
        BLMPOP 0.0001 1 l LEFT -> nil[]
        BLMOVE l m LEFT LEFT 0.001 -> nil[]
        RPUSH l a
        LLEN l -> 1
        ",
    );
}

#[test]
fn nothing_blocks_in_a_transaction() {
    check(
        "
        MULTI
        BLPOP l 0
        BLMPOP 0 1 l LEFT
        BLMOVE l m LEFT LEFT 0
        BRPOPLPUSH l m 0
        EXEC -> [nil[], nil[], nil, nil]
        ",
    );
}

#[test]
fn an_element_runs_down_a_chain_of_moves_in_one_step() {
    let server = TestServer::start();
    let commands =
        ["BLMOVE c d LEFT LEFT 0", "BRPOPLPUSH a text 0", "BRPOPLPUSH a b 0", "BRPOPLPUSH b c 0"];
    let mut waiters = commands.map(|command| server.blocked(command));
    let replies = server.client().pipeline(["SET text 1", "RPUSH a x", "EXISTS a b c", "LPOP d"]);
    assert_eq!((replies[2].integer(), &*replies[3].text()), (0, "x"));
    for (waiter, reply) in waiters.iter_mut().zip([r#""x""#, "-WRONGTYPE...", r#""x""#, r#""x""#]) {
        waiter.expect(reply);
    }
}

#[test]
fn client_unblock_ends_a_wait() {
    let server = TestServer::start();
    let (mut waiter, mut other) = (server.client(), server.client());
    let id = waiter.call("CLIENT ID");
    for (how, reply) in [("", "nil[]"), ("ERROR", "-UNBLOCKED...")] {
        waiter.send("BLPOP l 0");
        wait_until(|| other.call(&format!("CLIENT UNBLOCK {id} {how}")).integer() == 1);
        waiter.expect(reply);
    }
    other.check("RPUSH l a \n LLEN l -> 1");
}

#[test]
fn a_client_that_has_left_is_handed_nothing() {
    let server = TestServer::start();
    let (mut gone, mut next) = (server.blocked("BLPOP l 0"), server.blocked("BLPOP l 0"));
    gone.socket().shutdown(Shutdown::Write).unwrap();
    gone.expect_closed();
    server.client().check("RPUSH l a b \n LLEN l -> 1");
    next.expect(r#"["l", "a"]"#);
}

#[test]
fn a_ring_of_movers_neither_loses_nor_doubles_an_element() {
    const LISTS: usize = 6;
    let server = TestServer::with("--io-threads 4");
    let mut client = server.client();
    client.check("RPUSH ring0 a b c d");
    thread::scope(|scope| {
        for mover in 0..2 * LISTS {
            let (from, to, mut client) = (mover % LISTS, (mover + 1) % LISTS, server.client());
            let command = format!("BLMOVE ring{from} ring{to} LEFT RIGHT 0 -> \"...\"");
            scope.spawn(move || (0..300).for_each(|_| client.check(&command)));
        }
    });
    assert_eq!(client.call("LRANGE ring0 0 -1").sorted(), ["a", "b", "c", "d"]);
    client.check("DBSIZE -> 1");
}
