use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use tempfile::TempDir;

use crate::support::{Client, Generator, Process, TestServer, russet, wait_until};

const ON: &str = "--appendonly yes";

pub fn files(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir.join("appendonlydir")).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn increment(dir: &Path) -> PathBuf {
    dir.join("appendonlydir/appendonly.aof.1.incr.aof")
}

pub fn log_of(commands: &[&str]) -> Vec<u8> {
    commands
        .iter()
        .flat_map(|command| Client::encode(&command.split(' ').collect::<Vec<_>>()))
        .collect()
}

#[test]
fn replaying_the_log_of_any_command_gives_the_same_data() {
    let server = TestServer::with(ON);
    let mut client = server.client();
    let mut generator = Generator::new(&mut client, 4);
    for _ in 0..80 {
        generator.populate(&mut client);
        client.call("BGREWRITEAOF");
        let commands: Vec<_> = (0..60).map(|_| generator.command()).collect();
        commands.iter().for_each(|command| _ = generator.run(&mut client, command));
        client.wait_for_jobs();
        let before = client.fingerprint();
        client.check("DEBUG LOADAOF -> OK");
        assert_eq!(client.fingerprint(), before, "after {commands:?}");
    }
}

#[test]
fn the_log_holds_effects_with_absolute_deadlines() {
    let server = TestServer::with(ON);
    let (mut client, mut waiter) = (server.client(), server.blocked("BLPOP l 0"));
    client.check("SET a 1 EXAT 4000000000\nSET a 2 NX\nGET a\nRPUSH l x\nMULTI\nDEL a\nSELECT 1\nINCRBYFLOAT f 1.5\nEXEC");
    waiter.expect(r#"["l", "x"]"#);
    let expected = log_of(&[
        "SELECT 0",
        "SET a 1 PXAT 4000000000000",
        "RPUSH l x",
        "LPOP l",
        "MULTI",
        "DEL a",
        "SELECT 1",
        "SET f 1.5 KEEPTTL",
        "EXEC",
    ]);
    assert_eq!(
        fs::read_to_string(increment(server.dir.path())).unwrap(),
        String::from_utf8(expected).unwrap()
    );
}

#[test]
fn a_key_goes_on_replay_only_where_the_log_says() {
    let dir = TempDir::new().unwrap();
    let log = [
        "SET kept 1 PXAT 5",
        "INCR kept",
        "PERSIST kept",
        "SET gone 1 PXAT 5",
        "INCR gone",
        "SET live 1 EX 1000",
    ];
    fs::write(dir.path().join("appendonly.aof"), log_of(&log)).unwrap();
    let server = TestServer::within(dir, ON);
    server.client().check("MGET kept gone live -> [\"2\", nil, \"1\"]\nINCR gone -> 1");
    assert_eq!(
        files(server.dir.path()),
        ["appendonly.aof", "appendonly.aof.1.incr.aof", "appendonly.aof.manifest"]
    );
    server.restart(ON).client().check("MGET kept gone -> [\"2\", \"1\"]");
}

#[test]
fn the_file_is_switched_on_rewritten_and_switched_off_at_run_time() {
    let server = TestServer::with("--auto-aof-rewrite-min-size 10kb");
    let mut client = server.client();
    client.check(
        "SET before 1\nWAITAOF 1 0 0 -> -ERR WAITAOF cannot be used...\nCONFIG SET appendonly yes",
    );
    client.check("SET during 1\nWAITAOF 1 0 0 -> [1, 0]\nWAITAOF 1 1 5 -> [1, 0]");
    client.pipeline((0..1000).map(|_| "INCR n"));
    wait_until(|| files(server.dir.path())[0] != "appendonly.aof.1.base.rdb");
    client.wait_for_jobs();
    assert_eq!(files(server.dir.path()).len(), 3);
    client.check("CONFIG SET appendonly no");
    wait_until(|| client.call("WAITAOF 0 0 0").to_string() == "[0, 0]");
    client.check("SET after 1");
    server.restart(ON).client().check(r#"MGET before during n after -> ["1", "1", "1000", nil]"#);
}

#[test]
fn turning_it_on_in_the_file_keeps_the_snapshots_data() {
    let server = TestServer::start();
    server.client().check("SET a 1\nSAVE");
    let server = server.restart(ON);
    fs::remove_file(server.dir.path().join("dump.rdb")).unwrap();
    server.restart(ON).client().check("GET a -> \"1\"");
}

#[test]
fn a_tail_torn_at_any_byte_is_cut_back_to_a_whole_step() {
    let (whole, torn) = (log_of(&["SET a 1"]), log_of(&["MULTI", "INCR a", "INCR a", "EXEC"]));
    let mut server = TestServer::with(ON);
    for len in 0..torn.len() {
        let zeros = vec![0; len % 2 * 100];
        fs::write(increment(server.dir.path()), [&whole, &torn[..len], &zeros].concat()).unwrap();
        server = server.restart(ON);
        server.client().check("GET a -> \"1\"");
        assert_eq!(fs::read(increment(server.dir.path())).unwrap(), whole, "{len}");
    }
}

#[test]
fn damage_stops_the_start_and_only_a_torn_tail_is_fixed() {
    let dir = TempDir::new().unwrap();
    drop(Process::start(dir.path(), ON));
    let (path, manifest) = (increment(dir.path()), "appendonlydir/appendonly.aof.manifest");
    let check = |args: &[&str]| russet(dir.path()).arg("check").args(args).output().unwrap();
    let sound = String::from_utf8(log_of(&["SET a 1", "SET b 22", "SET c 3"])).unwrap();
    for (text, cause) in [
        (sound.replace("22\r\n", "22xx"), "at offset 27, key \"b\": a command is damaged"),
        (sound.replace("$2\r\n22", "$999\r\n22"), "a length reaches past the end of the file"),
        (sound.replacen("\r\n*", "\r\n?", 1), "does not start with '*'"),
    ] {
        fs::write(&path, &text).unwrap();
        let error = Process::try_start(dir.path(), ON).err().unwrap();
        assert!(error.contains(cause), "{error}");
        assert!(String::from_utf8(check(&["--fix", manifest]).stderr).unwrap().contains(cause));
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    fs::write(&path, log_of(&["GRAPH.DELETE a"])).unwrap();
    assert!(
        Process::try_start(dir.path(), ON)
            .err()
            .unwrap()
            .contains("unknown command 'GRAPH.DELETE'")
    );

    let (torn, strict) = (&sound[..sound.len() - 3], format!("{ON} --aof-load-truncated no"));
    fs::write(&path, torn).unwrap();
    assert!(Process::try_start(dir.path(), &strict).err().unwrap().contains("russet check --fix"));
    assert!(!check(&[manifest]).status.success() && check(&["--fix", manifest]).status.success());
    assert_eq!(fs::read_to_string(path.with_added_extension("before-fix-1")).unwrap(), torn);
    Process::start(dir.path(), &strict).client().check("DBSIZE -> 2");
}

/// Counts up under two keys in one transaction until the server dies, and returns the last count
/// that was acknowledged.
fn count_until_killed(mut client: Client, writer: usize) -> i64 {
    let transaction =
        log_of(&["MULTI", &format!("INCR a{writer}"), &format!("RPUSH b{writer} x"), "EXEC"]);
    let mut acknowledged = 0;
    while std::io::Write::write_all(client.socket(), &transaction).is_ok() {
        let Ok(mut replies) = (0..4).map(|_| client.try_read()).collect::<Result<Vec<_>, _>>()
        else {
            break;
        };
        acknowledged = replies.remove(3).items()[0].integer();
    }
    acknowledged
}

/// `KILL_ROUNDS=200` runs the long version.
#[test]
fn kill_loses_no_acknowledged_write_and_splits_no_transaction() {
    let rounds = std::env::var("KILL_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    for policy in ["always", "everysec"] {
        let (dir, mut rng, mut acknowledged) =
            (TempDir::new().unwrap(), fastrand::Rng::with_seed(1), vec![0; 6]);
        for round in 0..=rounds {
            let process =
                Process::start(dir.path(), &format!("{ON} --appendfsync {policy} --io-threads 4"));
            let mut client = process.client();
            for (writer, acknowledged) in acknowledged.iter().enumerate() {
                let count = client.call(&format!("INCRBY a{writer} 0")).integer();
                assert!(count >= *acknowledged, "round {round} lost a write under {policy}");
                assert_eq!(
                    client.call(&format!("LLEN b{writer}")).integer(),
                    count,
                    "round {round}"
                );
            }
            let writers: Vec<_> = (0..6)
                .map(|writer| (process.client(), writer))
                .map(|(client, writer)| thread::spawn(move || count_until_killed(client, writer)))
                .collect();
            for _ in 0..rng.u32(1..60) {
                client.call(if rng.u8(..8) == 0 { "BGREWRITEAOF" } else { "INCR pace" });
            }
            drop(process);
            acknowledged = writers.into_iter().map(|writer| writer.join().unwrap()).collect();
        }
    }
}
