use std::thread;

use crate::support::{Client, TestServer, check, wait_until};

#[test]
fn exec_runs_all_that_was_queued_unless_queueing_failed() {
    check(
        r#"
        EXEC -> -ERR EXEC without MULTI
        DISCARD -> -ERR DISCARD without MULTI
        MULTI
        SET a x -> QUEUED
        MULTI -> -ERR MULTI calls can not be nested
        WATCH a -> -ERR WATCH inside MULTI is not allowed
        INCR a
        SCAN 0
        SELECT 1
        DBSIZE
        EXEC -> [OK, -ERR value is not an integer or out of range, ["0", ["a"]], OK, 0]
        MULTI
        SET b 1
        GET -> -ERR wrong number of arguments for 'get' command
        EXEC -> -EXECABORT Transaction discarded because of previous errors.
        MULTI
        SET b 1
        DISCARD -> OK
        MULTI
        EXEC now -> -EXECABORT Transaction discarded because of: wrong number of arguments...
        EXISTS b -> 0
        "#,
    );
}

#[test]
fn watch_notices_writes_flushes_and_swaps_and_nothing_else() {
    let server = TestServer::start();
    let mut watcher = server.client();
    for (interference, outcome) in [
        ("SET here 2", "nil[]"),
        ("EXPIRE here 100", "nil[]"),
        ("SET absent 1\nDEL absent", "nil[]"),
        ("FLUSHDB", "nil[]"),
        ("FLUSHALL", "nil[]"),
        ("SWAPDB 0 1", "nil[]"),
        ("GET here\nSET here 2 NX\nDEL absent\nSET other 1", "[]"),
        ("SELECT 1\nSET here 2\nFLUSHDB\nSWAPDB 1 2", "[]"),
    ] {
        watcher.check("FLUSHALL\nSET here 1\nWATCH here absent");
        server.client().check(interference);
        watcher.check(&format!("MULTI\nEXEC -> {outcome}"));
    }
    watcher.check("WATCH here\nSET here 3\nUNWATCH\nMULTI\nEXEC -> []");
    watcher.check("WATCH here");
    drop(watcher);
    wait_until(|| server.client().info("total_watched_keys") == "0");
}

#[test]
fn watch_notices_expiry_but_not_a_key_that_was_due_before() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(
        "DEBUG SET-ACTIVE-EXPIRE 0\nSET a 1 PX 1\nDEBUG SLEEP 0.005\nWATCH a\nMULTI\nEXEC -> []",
    );
    wait_until(|| {
        let replies = client.pipeline([
            "SET a 1 PX 20",
            "WATCH a",
            "EXISTS a",
            "DEBUG SLEEP 0.03",
            "MULTI",
            "EXEC",
        ]);
        let watched_alive = replies[2].integer() == 1;
        assert!(!watched_alive || replies[5].to_string() == "nil[]");
        watched_alive
    });
}

/// Runs `work` on eight connections, dealt among four workers.
fn on_four_workers(setup: &str, work: impl Fn(u64, &mut Client) + Sync) -> TestServer {
    let server = TestServer::with("--io-threads 4");
    server.client().check(setup);
    thread::scope(|scope| {
        for seed in 0..8 {
            let (mut client, work) = (server.client(), &work);
            scope.spawn(move || work(seed, &mut client));
        }
    });
    server
}

#[test]
fn mset_is_never_seen_half_done() {
    on_four_workers("MSET a 0 b 0 c 0 d 0 e 0", |seed, client| {
        for round in 0..60 {
            let n = seed * 1000 + round;
            let commands = [format!("MSET a {n} b {n} c {n} d {n} e {n}"), "MGET e d c b a".into()];
            for reply in
                client.pipeline(commands.iter().cycle().take(40)).into_iter().skip(1).step_by(2)
            {
                let values = reply.items();
                assert!(values.iter().all(|value| *value == values[0]), "{values:?}");
            }
        }
    });
}

#[test]
fn transfers_keep_their_sum() {
    on_four_workers("MSET 0 0 1 0 2 0 3 0 4 0 5 0", |seed, client| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..400 {
            let (from, to, amount) = (rng.u8(..6), rng.u8(..6), rng.u8(..));
            let (take, give) = (format!("DECRBY {from} {amount}"), format!("INCRBY {to} {amount}"));
            let wide = if amount < 4 { "DBSIZE" } else { "PING" };
            let mut replies =
                client.pipeline(["MULTI", &take, wide, &give, "EXEC", "MGET 0 1 2 3 4 5"]);
            assert_eq!(
                replies.remove(5).items().iter().map(|value| value.integer()).sum::<i64>(),
                0
            );
        }
    });
}

#[test]
fn a_watched_counter_loses_no_update() {
    let server = on_four_workers("SET n 0", |_, client| {
        for _ in 0..100 {
            loop {
                let next = client.pipeline(["WATCH n", "GET n"])[1].integer() + 1;
                if client.pipeline(["MULTI", &format!("SET n {next}"), "EXEC"])[2].to_string()
                    == "[OK]"
                {
                    break;
                }
            }
        }
    });
    server.client().check("GET n -> \"800\"");
}
