//! XNOTIFY: keyspace events as entries of a stream.

use std::collections::BTreeSet;
use std::thread;

use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, Frame, Generator, Process, TestServer, check, wait_until};

pub const ORDERS: &str = "XNOTIFY CREATE timeouts MATCH order:* EVENTS 1 expired WITHVALUE";

/// Each entry's fields and values, with spaces between them.
pub fn entries(client: &mut Client, stream: &str) -> Vec<String> {
    let words = |entry: Frame| {
        entry.items().remove(1).items().iter().map(Frame::text).collect::<Vec<_>>().join(" ")
    };
    client.call(&format!("XRANGE {stream} - +")).items().into_iter().map(words).collect()
}

pub fn wait_for_entries(client: &mut Client, stream: &str, count: usize) {
    wait_until(|| client.call(&format!("XLEN {stream}")).integer() as usize >= count);
}

#[test]
fn rules_are_made_listed_replaced_and_deleted() {
    check(
        r#"
        XNOTIFY CREATE s MATCH a* EVENTS 2 set DEL -> OK
        XNOTIFY CREATE s events 3 del expired del maxlen 5 withvalue match b* -> OK
        XNOTIFY LIST -> [["stream", "s", "match", "b*", "events", ["del", "expired"], "withvalue", 1, "maxlen", 5]]
        SET a 1
        XNOTIFY CREATE a MATCH * EVENTS 1 set -> -WRONGTYPE The key 'a' is not a stream
        XNOTIFY CREATE t MATCH * EVENTS 2 set expird -> -ERR unknown event 'expird'
        XNOTIFY CREATE t MATCH * EVENTS 1 keymiss -> -ERR the event 'keymiss' is no change...
        XNOTIFY CREATE t MATCH * EVENTS 2 set -> -ERR numevents is greater than the number of events
        XNOTIFY CREATE t MATCH * EVENTS 0 set -> -ERR numevents should be greater than 0
        XNOTIFY CREATE t MATCH * EVENTS 1 set del -> -ERR syntax error
        XNOTIFY CREATE t MATCH * EVENTS 1 set MAXLEN 0 -> -ERR MAXLEN should be greater than 0
        XNOTIFY CREATE t EVENTS 3 set del new -> -ERR syntax error
        FLUSHALL
        SELECT 1
        XNOTIFY LIST -> []
        XNOTIFY DELETE s -> 0
        SET b 1
        DEL b
        DBSIZE -> 0
        SELECT 0
        SET b 1
        DEL b
        XNOTIFY DELETE s -> 1
        SET b 1
        DEL b
        XLEN s -> 1
        ACL SETUSER app on nopass ~* +@all -@dangerous
        ACL DRYRUN app XNOTIFY LIST -> "User app has no permissions to run the ...
        "#,
    );
}

#[test]
fn a_deadline_in_the_past_gives_an_expired_entry() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check(ORDERS);
    client.check("XNOTIFY CREATE removals MATCH order:* EVENTS 2 del hdel");
    client.check("XNOTIFY CREATE fields MATCH order:* EVENTS 1 hexpired WITHVALUE");
    for (command, value) in [
        ("EXPIRE order:1 -1", "old"),
        ("PEXPIREAT order:1 5", "old"),
        ("GETEX order:1 EXAT 5", "old"),
        ("SET order:1 new PXAT 5", "new"),
    ] {
        client.check(&format!("DEL timeouts\nSET order:1 old\n{command}\nEXISTS order:1 -> 0"));
        let entry = format!("event expired key order:1 value {value}");
        assert_eq!(entries(&mut client, "timeouts"), [entry], "{command}");
    }
    client.check("HSET order:2 a 1 b 2\nHEXPIREAT order:2 5 FIELDS 1 a -> [2]\nXLEN removals -> 5");
    assert_eq!(entries(&mut client, "fields"), ["event hexpired key order:2 field a value 1"]);
}

#[test]
fn a_rule_that_is_replaced_or_dropped_by_a_full_sync_is_logged() {
    let (primary, dir) = (server(""), tempfile::tempdir().unwrap());
    let process = Process::start(dir.path(), "");
    let mut client = process.client();
    client.check(&format!(
        "{ORDERS}\n{ORDERS}\nXNOTIFY CREATE timeouts MATCH cart:* EVENTS 1 expired"
    ));
    crate::replication::follow(&mut client, primary.address());
    client.send("SHUTDOWN NOSAVE");
    let log = process.wait().1;
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("The XNOTIFY rule")).collect();
    assert_eq!(warnings.len(), 2, "{log}");
    assert!(
        warnings[0].contains(r#""order:*" EVENTS expired WITHVALUE; XNOTIFY CREATE has replaced"#)
    );
    assert!(warnings[1].contains(r#""cart:*" EVENTS expired; a full sync has dropped it"#));
}

#[test]
fn an_entry_has_the_last_value_of_a_removal_and_otherwise_the_new_one() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("XNOTIFY CREATE s MATCH * EVENTS 9 set del hset rpush json.set json.del rename_from rename_to incrby WITHVALUE");
    let large = "x".repeat((1 << 20) + 1);
    for (commands, expected) in [
        ("SET a 1", "set key a value 1"),
        ("MULTI\nINCR a\nINCR a\nEXEC", "incrby key a value 2, incrby key a value 3"),
        ("HSET h f 1 g 2", "hset key h field:f 1 field:g 2"),
        ("RENAME a h", "rename_from key a value 3, rename_to key h value 3"),
        (
            "HSET a f 1\nDEL a h none",
            "hset key a field:f 1, del key a field:f 1, del key h value 3",
        ),
        ("RPUSH l 1\nLPOP l", "rpush key l, del key l"),
        (
            "JSON.SET j $ [1]\nJSON.SET j $[0] 2",
            "json.set key j value [1], json.set key j value [2]",
        ),
        ("EVAL \"redis.call('SET', 'e', 1)\" 0", "set key e value 1"),
        (
            &format!("SET a {large}\nHSET h f {large}"),
            "set key a truncated 1, hset key h truncated 1",
        ),
        (&format!("JSON.SET j $ '\"{large}\"'"), "json.set key j truncated 1"),
    ] {
        client.check(commands);
        assert_eq!(entries(&mut client, "s").join(", ").replace("event ", ""), expected);
        client.check("DEL s");
    }
}

#[test]
fn expiry_and_eviction_are_recorded_and_wake_a_group() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("XNOTIFY CREATE s MATCH k* EVENTS 3 expired hexpired evicted WITHVALUE MAXLEN 3\nXGROUP CREATE s g $ MKSTREAM");
    let mut reader = server.blocked("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
    client.check("SET other 1 PX 1\nSET k unpaid PX 1");
    reader.expect(r#"[["s", [[..., ["event", "expired", "key", "k", "value", "unpaid"]]]]]"#);
    client.check("HSET kh a 1 b 2 c 3\nHPEXPIRE kh 1 FIELDS 1 a");
    wait_for_entries(&mut client, "s", 2);

    // A reader only hides the key, and a writer records it before its own change.
    client.check("DEBUG SET-ACTIVE-EXPIRE 0\nSET k old PX 50\nWATCH k");
    wait_until(|| client.call("EXISTS k").integer() == 0);
    client.check("MULTI\nPING\nEXEC -> nil[]\nAPPEND k new -> 3\nEXPIRE k 1000");
    client.check("CONFIG SET maxmemory-policy volatile-ttl maxmemory 1\nGET k -> nil");
    let expected =
        ["hexpired key kh field a value 1", "expired key k value old", "evicted key k value new"];
    assert_eq!(entries(&mut client, "s"), expected.map(|entry| format!("event {entry}")));
}

#[test]
fn an_entry_that_cannot_be_appended_is_counted_and_logged() {
    let dir = tempfile::tempdir().unwrap();
    let process = Process::start(dir.path(), "");
    let mut client = process.client();
    client.check(
        "XNOTIFY CREATE s MATCH * EVENTS 2 set xadd\nXNOTIFY CREATE t MATCH * EVENTS 2 set xadd",
    );
    client.check("SET s text\nSET k 1 -> OK\nXLEN t -> 1");
    assert_eq!(
        [client.info("xnotify_recorded_events"), client.info("xnotify_lost_events")],
        ["1", "1"]
    );
    client.send("SHUTDOWN NOSAVE");
    assert!(
        process.wait().1.contains("XNOTIFY cannot record the event set in key \"s\": WRONGTYPE")
    );
}

/// The names that pub/sub gives are the model, on four workers, with a replica and a log to follow.
#[test]
fn every_event_of_random_commands_has_its_entry() {
    let primary = server("--io-threads 4 --appendonly yes --notify-keyspace-events EAnoc");
    let replica = replica_of(primary.address(), "");
    let (mut client, mut listener) = (primary.client(), primary.client());
    listener.check("PSUBSCRIBE __keyevent@0__:*");
    let mut run_and_listen = |client: &mut Client| {
        thread::scope(|scope| {
            for seed in 0..4 {
                let mut client = primary.client();
                scope.spawn(move || {
                    let mut generator = Generator::new(&mut client, seed);
                    for _ in 0..12 {
                        generator.add_keys(&mut client);
                        for _ in 0..100 {
                            let command = generator.command();
                            generator.run(&mut client, &command);
                        }
                    }
                });
            }
        });
        client.check("CLIENT PAUSE 600000 WRITE");
        listener.send("PING");
        let message = || listener.read().items().get(2..4).map(|it| (it[0].text(), it[1].text()));
        let events = std::iter::from_fn(message).filter(|(_, key)| key != "events");
        events
            .map(|(channel, key)| (channel.split_once(':').unwrap().1.to_owned(), key))
            .collect::<Vec<_>>()
    };
    let mut names: BTreeSet<_> =
        run_and_listen(&mut client).into_iter().map(|(name, _)| name).collect();
    // A rule with these hears of a deadline in the past by another name than pub/sub does.
    names.retain(|name| !name.ends_with("expired"));
    // These make an entry for each member.
    names.retain(|name| !["sexpire", "spersist", "zexpire", "zpersist"].contains(&name.as_str()));
    assert!(names.len() > 60, "{names:?}");
    let list = names.iter().cloned().collect::<Vec<_>>().join(" ");
    client.check("DEBUG SET-ACTIVE-EXPIRE 0\nCLIENT UNPAUSE\nFLUSHALL");
    client.check(&format!("XNOTIFY CREATE events MATCH * EVENTS {} {list}", names.len()));
    let heard = run_and_listen(&mut client).into_iter().filter(|(name, _)| names.contains(name));
    let mut heard: Vec<_> = heard.map(|(name, key)| format!("event {name} key {key}")).collect();
    let mut recorded = entries(&mut client, "events");
    heard.sort();
    recorded.sort();
    assert!(heard == recorded, "{} heard, {} recorded", heard.len(), recorded.len());

    let (expected, mut second) = (client.fingerprint(), replica.client());
    catch_up(&mut client, &mut second);
    assert_eq!(second.fingerprint(), expected);
    client.check("DEBUG LOADAOF");
    assert_eq!(client.fingerprint(), expected);
}

#[test]
fn rules_last_and_what_expired_meanwhile_is_recorded() {
    for (settings, saving) in [
        ("--save 1000 1000", "PING"),
        ("--appendonly yes", "PING"),
        ("--appendonly yes", "BGREWRITEAOF"),
    ] {
        let server = TestServer::with(settings);
        let mut client = server.client();
        client.check(&format!(
            "DEBUG SET-ACTIVE-EXPIRE 0\nSELECT 2\nMULTI\n{ORDERS}\nSET order:1 unpaid PX 1\nEXEC"
        ));
        client.check(&format!(
            "XNOTIFY CREATE gone MATCH * EVENTS 1 set\nXNOTIFY DELETE gone\n{saving}"
        ));
        client.wait_for_jobs();
        let rules = client.call("XNOTIFY LIST").to_string();
        let server = server.restart(settings);
        let mut client = server.client();
        client.check(&format!("SELECT 2\nXNOTIFY LIST -> {rules}"));
        wait_for_entries(&mut client, "timeouts", 1);
        assert_eq!(entries(&mut client, "timeouts"), ["event expired key order:1 value unpaid"]);
    }
}

const ORDER_COUNT: usize = 100_000;

/// Their deadlines lie within three seconds, and none passes before DEBUG SET-ACTIVE-EXPIRE 1.
fn place_orders(client: &mut Client) {
    client.check(&format!("DEBUG SET-ACTIVE-EXPIRE 0\n{ORDERS}"));
    for start in (0..ORDER_COUNT).step_by(10_000) {
        client.pipeline(
            (start..start + 10_000).map(|n| format!("SET order:{n} v{n} PX {}", 1 + n % 3000)),
        );
    }
}

fn check_orders(client: &mut Client) {
    wait_until(|| client.call("DBSIZE").integer() == 1);
    let mut recorded = entries(client, "timeouts");
    let mut expected: Vec<_> =
        (0..ORDER_COUNT).map(|n| format!("event expired key order:{n} value v{n}")).collect();
    recorded.sort();
    expected.sort();
    assert!(recorded == expected, "{} entries", recorded.len());
}

#[test]
fn each_order_has_one_entry_through_crashes() {
    let dir = tempfile::tempdir().unwrap();
    let start = || {
        Process::start(
            dir.path(),
            "--appendonly yes --appendfsync always --enable-debug-command yes",
        )
    };
    let mut process = start();
    place_orders(&mut process.client());
    process.client().check("DEBUG SET-ACTIVE-EXPIRE 1");
    let mut seen = 0;
    for round in 1..=5 {
        let mut client = process.client();
        assert!(client.call("XLEN timeouts").integer() >= seen);
        wait_for_entries(&mut client, "timeouts", round * ORDER_COUNT / 8);
        seen = client.call("XLEN timeouts").integer();
        drop(process);
        process = start();
    }
    check_orders(&mut process.client());
}

#[test]
fn each_order_has_one_entry_through_a_promotion() {
    let dir = tempfile::tempdir().unwrap();
    let primary =
        Process::start(dir.path(), "--repl-diskless-sync-delay 0 --enable-debug-command yes");
    let mut first = primary.client();
    place_orders(&mut first);
    let replica = replica_of(primary.address, "");
    let mut second = replica.client();
    first.check("DEBUG SET-ACTIVE-EXPIRE 1");
    wait_for_entries(&mut second, "timeouts", ORDER_COUNT / 10);
    drop(primary);
    second.check("REPLICAOF NO ONE");
    check_orders(&mut second);
}
