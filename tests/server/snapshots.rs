use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{Client, Generator, Process, TestServer, russet, wait_until};

/// A server that has loaded a copy of another's snapshot.
fn load_copy(server: &TestServer) -> TestServer {
    let dir = TempDir::new().unwrap();
    fs::copy(server.dir.path().join("dump.rdb"), dir.path().join("dump.rdb")).unwrap();
    TestServer::within(dir, "")
}

fn version(server: &TestServer) -> String {
    String::from_utf8_lossy(&fs::read(server.dir.path().join("dump.rdb")).unwrap()[..9])
        .into_owned()
}

#[test]
fn a_file_has_the_oldest_version_that_holds_its_data() {
    let server = TestServer::start();
    let mut client = server.client();
    Generator::new(&mut client, 1).populate(&mut client);
    for (change, expected) in [
        ("EXPIRE list 1000", "REDIS0014"),
        ("DEL array", "REDIS0010"),
        ("XGROUP CREATECONSUMER stream g idle", "REDIS0011"),
        ("HEXPIRE hash 1000 FIELDS 1 a", "REDIS0012"),
        ("XNACK stream g FAIL IDS 1 1-1", "REDIS0014"),
        ("DEL hash stream", "REDIS0009"),
    ] {
        client.check(&format!("{change}\nSAVE -> OK"));
        assert_eq!(version(&server), expected);
        assert_eq!(load_copy(&server).client().fingerprint(), client.fingerprint());
    }
    assert_eq!(client.info("rdb_changes_since_last_save"), "0");
}

/// Changes everything that a snapshot has to cope with, until told to stop.
fn churn(client: &mut Client, seed: u64, stop: &AtomicBool) {
    let (mut generator, mut rng) = (Generator::new(client, seed), fastrand::Rng::with_seed(seed));
    while !stop.load(Relaxed) {
        let (a, b, db) = (rng.u32(..3000), rng.u32(..3000), rng.u8(..3));
        let transfer =
            ["MULTI".into(), format!("DECR n:{a}"), format!("INCR n:{b}"), "EXEC".into()];
        client.pipeline(transfer.into_iter().chain([match rng.u32(..400) {
            0 => "FLUSHALL".into(),
            1..4 => "FLUSHDB".into(),
            4..20 => format!("SWAPDB {db} {}", rng.u8(..3)),
            20..100 => format!("SELECT {db}"),
            100..180 => format!("RENAME n:{a} n:{b}"),
            180..240 => format!("PEXPIRE n:{b} 1"),
            240..300 => format!("MOVE n:{a} {db}"),
            _ => format!("APPEND n:{} 0", rng.u32(..3000)),
        }]));
        let command = generator.command();
        generator.run(client, &command);
    }
}

#[test]
fn a_snapshot_is_exactly_its_instant_whatever_happens_meanwhile() {
    let server = TestServer::with("--io-threads 4 --rdb-key-save-delay 10");
    let mut client = server.client();
    let mut generator = Generator::new(&mut client, 1);
    for round in 0..6 {
        client.call("FLUSHALL");
        for db in 0..3 {
            client.call(&format!("SELECT {db}"));
            generator.populate(&mut client);
            client.pipeline((0..1000).map(|n| format!("SET n:{} {n}", n * 3 + db)));
        }
        // Every other snapshot follows one that was given up halfway.
        if round % 2 == 1 {
            client.pipeline(["BGSAVE", "INCR n:2", "DEL n:5", "BGSAVE CANCEL"]);
            client.wait_for_jobs();
        }
        let (digest, stop) = (client.call("DEBUG DIGEST"), AtomicBool::new(false));
        client.check("BGSAVE -> Background saving started");
        thread::scope(|scope| {
            for seed in 0..4 {
                let (mut client, stop) = (server.client(), &stop);
                scope.spawn(move || churn(&mut client, round * 4 + seed, stop));
            }
            client.wait_for_jobs();
            stop.store(true, Relaxed);
        });
        assert_eq!(load_copy(&server).client().call("DEBUG DIGEST"), digest, "round {round}");
    }
}

#[test]
fn a_snapshot_cut_among_transfers_keeps_their_sum() {
    let server = TestServer::with("--io-threads 4");
    let (mut client, stop) = (server.client(), AtomicBool::new(false));
    let everyone: String = (0..500).map(|n| format!(" {n}")).collect();
    let sums: Vec<i64> = thread::scope(|scope| {
        for seed in 0..4 {
            let (mut client, mut rng, stop) =
                (server.client(), fastrand::Rng::with_seed(seed), &stop);
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    let (from, to) =
                        (format!("DECR {}", rng.u32(..500)), format!("INCR {}", rng.u32(..500)));
                    client.pipeline(["MULTI", &from, &to, "EXEC"]);
                }
            });
        }
        let sum = |_| {
            client.check("SAVE -> OK");
            let balances = load_copy(&server).client().call(&format!("MGET{everyone}")).items();
            balances
                .iter()
                .filter(|balance| balance.to_string() != "nil")
                .map(|balance| balance.integer())
                .sum()
        };
        let sums = (0..10).map(sum).collect();
        stop.store(true, Relaxed);
        sums
    });
    assert_eq!(sums, [0; 10]);
}

#[test]
fn one_job_runs_at_a_time() {
    let server = TestServer::with("--rdb-key-save-delay 60000");
    let mut client = server.client();
    client.pipeline((0..2000).map(|n| format!("SET {n} v")));
    client.check(
        "
        BGSAVE CANCEL -> -ERR Background saving is currently not in progress or scheduled
        BGSAVE
        BGSAVE -> -ERR Background save already in progress
        SAVE -> -ERR Background save already in progress
        BGREWRITEAOF -> Background append only file rewriting scheduled
        CONFIG SET rdb-key-save-delay 0
        BGSAVE CANCEL -> Background saving cancelled
        ",
    );
    client.wait_for_jobs();
    assert!(!server.dir.path().join("dump.rdb").exists());
    client.check("MULTI\nBGSAVE\nSET last 1\nEXEC -> [Background saving scheduled, OK]");
    wait_until(|| server.dir.path().join("dump.rdb").exists());
    load_copy(&server).client().check("DBSIZE -> 2001");
}

#[test]
fn data_survives_a_stop_a_save_point_and_not_a_flush() {
    let dir = TempDir::new().unwrap();
    let process = Process::start(dir.path(), "");
    process.client().check("SET a 1\nSET gone 1 PX 1");
    process.signal(Signal::SIGTERM);
    assert!(process.wait().0.success());

    let process = Process::start(dir.path(), "--save 1 1");
    let mut client = process.client();
    client.check("KEYS * -> [\"a\"]\nSET b 2");
    wait_until(|| client.info("rdb_changes_since_last_save") == "0");
    drop(process);

    let process = Process::start(dir.path(), "");
    process.client().check("DBSIZE -> 2\nFLUSHALL");
    drop(process);
    Process::start(dir.path(), "").client().check("DBSIZE -> 0");
}

#[test]
fn while_snapshots_fail_writes_and_shutdown_are_refused() {
    let server = TestServer::with("--save 3600 1");
    let (mut client, blocker) = (server.client(), server.dir.path().join("dump.rdb"));
    fs::create_dir(&blocker).unwrap();
    client.check("SET a 1\nBGSAVE");
    client.wait_for_jobs();
    client.check(
        r#"
        SET a 2 -> -MISCONF...
        GET a -> "1"
        SHUTDOWN -> -ERR Errors trying to SHUTDOWN. Check logs.
        CONFIG SET stop-writes-on-bgsave-error no
        SET a 2 -> OK
        CONFIG SET stop-writes-on-bgsave-error yes
        "#,
    );
    assert_eq!(client.info("rdb_last_bgsave_status"), "err");
    fs::remove_dir(blocker).unwrap();
    wait_until(|| !client.call("SET a 3").is_error());
}

#[test]
fn clients_are_told_of_a_long_load() {
    let server = TestServer::start();
    server.client().pipeline((0..1000).map(|n| format!("SET {n} v")).chain(["SAVE".into()]));
    let process = Process::start_loading(server.dir.path(), "--key-load-delay 600000");
    let mut client = process.client();
    client.check("GET 1 -> -LOADING...\nPING -> -LOADING...\nECHO up -> \"up\"");
    assert_eq!(client.info("loading"), "1");
    assert!(client.info("loading_total_bytes").parse::<u64>().unwrap() > 3000);
}

#[test]
fn a_large_file_loads_on_several_threads() {
    let server = TestServer::with("--rdbcompression no");
    let (mut client, value) = (server.client(), "v".repeat(400));
    client.pipeline((0..8000).map(|n| format!("SET {n} {value}")));
    client.check("SELECT 5\nSETRANGE large 2000000 x\nSAVE");
    let digest = client.call("DEBUG DIGEST");
    assert_eq!(server.restart("--io-threads 4").client().call("DEBUG DIGEST"), digest);
}

#[test]
fn a_bad_file_stops_the_start_is_named_and_stays_untouched() {
    let server = TestServer::start();
    server.client().check("SELECT 3\nSET victim 0123456789\nSAVE");
    let sound = fs::read(server.dir.path().join("dump.rdb")).unwrap();
    let (key, end) = (sound.windows(6).position(|it| it == b"victim").unwrap(), sound.len());
    let with = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    let of_unknown_module = b"\x07\x06victim\x81\x4d\xe8\x8f\xc3\x5e\xd4\xe0\x00\x00";
    let twice = [&sound[..end - 9], &sound[key - 2..end - 8], &[0; 8]].concat();
    for (bytes, cause) in [
        (
            sound[..key + 10].to_vec(),
            format!("at offset {}, key \"victim\": it ends in the middle", key - 2),
        ),
        (sound[..end - 3].to_vec(), "it ends in the middle".into()),
        (Vec::new(), "it is not an RDB file".into()),
        (with(key + 8, b"x"), "the checksum is wrong".into()),
        (with(5, b"0015"), "RDB version 15 is unknown".into()),
        ([&sound[..key - 2], of_unknown_module, b"\xff", &[0; 8]].concat(), "the module '".into()),
        (twice, "the key is there twice".into()),
    ] {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("dump.rdb"), &bytes).unwrap();
        let error = Process::try_start(dir.path(), "").err().expect(&cause);
        assert!(error.contains(&cause) && error.lines().count() == 1, "{error}");
        let checked = russet(dir.path()).args(["check", "dump.rdb"]).output().unwrap();
        assert!(
            !checked.status.success() && String::from_utf8_lossy(&checked.stderr).contains(&cause)
        );
        assert_eq!(fs::read(dir.path().join("dump.rdb")).unwrap(), bytes);
    }
    let error = Process::try_start(server.dir.path(), "--databases 2").err().unwrap();
    assert!(error.contains("it is in database 3, and `databases` is 2"), "{error}");
}

#[test]
fn flushall_is_on_disk_before_its_reply_in_a_transaction_too() {
    for flush in ["FLUSHALL", "MULTI\nFLUSHALL\nEXEC"] {
        let server = TestServer::with("--save 3600 1");
        let mut client = server.client();
        client.check("SET flushed 1\nSAVE");
        client.check(flush);
        let file = fs::read(server.dir.path().join("dump.rdb")).unwrap();
        assert!(!file.windows(7).any(|bytes| bytes == b"flushed"), "{flush}");
    }
}

#[test]
fn save_waits_for_a_rewrite_while_others_go_on() {
    let server = TestServer::with("--rdb-key-save-delay 100000");
    let (mut client, mut saver) = (server.client(), server.client());
    client.check("MSET a 1 b 2 c 3\nBGREWRITEAOF");
    wait_until(|| client.info("aof_rewrites") == "1");
    saver.send("SAVE");
    client.check("GET a");
    saver.expect("OK");
    assert_eq!(client.info("rdb_changes_since_last_save"), "0");
}
