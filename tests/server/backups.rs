//! What backups and recovery rely on: the AOF's history, a base of commands, and going back in time.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::append_only::{files, log_of};
use crate::support::{Client, Generator, PeerServer, TestServer, russet, wait_until};

const ON: &str = "--appendonly yes";
const PLAIN: &str = "--appendonly yes --aof-use-rdb-preamble no";
const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";

fn rewrite(client: &mut Client) {
    client.call("BGREWRITEAOF");
    client.wait_for_jobs();
}

fn part(dir: &Path, ending: &str) -> PathBuf {
    dir.join(format!("appendonlydir/appendonly.aof.{ending}"))
}

#[test]
fn replaced_files_stay_while_the_setting_says_so() {
    let args = "--appendonly yes --aof-disable-auto-gc yes";
    let server = TestServer::with(args);
    server.client().check("SET a 1");
    rewrite(&mut server.client());
    let server = server.restart(args);
    let (mut client, dir) = (server.client(), server.dir.path());
    // An archiver takes one away.
    fs::remove_file(part(dir, "1.base.rdb")).unwrap();
    // A rewrite without an increment must not make the next start again at 1.
    client.check("SET b 2\nCONFIG SET appendonly no");
    rewrite(&mut client);
    client.check("CONFIG SET appendonly yes\nWAITAOF 1 0 0");
    client.wait_for_jobs();
    assert_eq!(fs::read(part(dir, "1.incr.aof")).unwrap(), log_of(&["SELECT 0", "SET a 1"]));
    let manifest = fs::read_to_string(dir.join(MANIFEST)).unwrap();
    assert!(manifest.contains("1.incr.aof seq 1 type h") && !manifest.contains("1.base"));

    client.check("CONFIG SET aof-disable-auto-gc no");
    rewrite(&mut client);
    assert_eq!(files(dir).len(), 3);
}

#[test]
fn a_base_of_commands_gives_the_same_data() {
    let server = TestServer::with(PLAIN);
    let mut client = server.client();
    let mut generator = Generator::new(&mut client, 6);
    for _ in 0..30 {
        generator.populate(&mut client);
        let commands: Vec<_> = (0..150).map(|_| generator.command()).collect();
        commands.iter().for_each(|command| _ = generator.run(&mut client, command));
        rewrite(&mut client);
        let before = client.fingerprint();
        client.check("DEBUG LOADAOF -> OK");
        assert_eq!(client.fingerprint(), before, "after {commands:?}");
    }
}

/// What commands can make only by a detour. Each key's name says what is odd about it.
const ODD_VALUES: &str = r##"
    FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return 7 end)"
    XGROUP CREATE never-added g $ MKSTREAM
    XADD gaps 1-1 f v
    XADD gaps 2-1 f v
    XADD gaps 3-1 f v
    XADD gaps 4-1 f v
    XGROUP CREATE gaps g 0
    XREADGROUP GROUP g reader STREAMS gaps >
    XNACK gaps g FAIL IDS 1 4-1
    XTRIM gaps MAXLEN 3
    XDEL gaps 3-1
    COPY gaps all-gone
    XTRIM all-gone MAXLEN 0
    COPY gaps impossible-history
    XSETID impossible-history 4-1 ENTRIESADDED 2 MAXDELETEDID 1-1
    ZADD zero -0 a inf b
    ARSET full-cursor 0 x
    ARSEEK full-cursor 18446744073709551615
"##;

#[test]
fn a_base_of_commands_keeps_what_no_plain_command_says() {
    let server = TestServer::with(PLAIN);
    let mut client = server.client();
    client.check(ODD_VALUES);
    client.check(
        "
        XNOTIFY CREATE changes MATCH doc:* EVENTS 1 hset
        FT.CREATE index PREFIX 1 doc: SCHEMA title TEXT
        HSET doc:1 title shoes
        TS.CREATE raw
        TS.CREATE sums
        TS.CREATERULE raw sums AGGREGATION sum 10
        TS.ADD raw 1 5
        SELECT 2
        SADDEX online 1000 a
        SELECT 0
        ",
    );
    rewrite(&mut client);
    let before = client.fingerprint();
    let server = server.restart(ON);
    let mut client = server.client();
    assert_eq!(client.fingerprint(), before);
    client.check(
        r#"
        FCALL f 0 -> 7
        FT.SEARCH index shoes NOCONTENT TIMEOUT 0 -> [1, "doc:1"]
        HSET doc:2 title hat
        XLEN changes -> 2
        TS.MADD raw 2 1 raw 10 0
        TS.GET sums -> [0, 6]
        "#,
    );
}

#[test]
#[ignore = "needs Redis"]
fn redis_starts_on_a_base_of_commands() {
    let server = TestServer::with(PLAIN);
    let mut client = server.client();
    Generator::new(&mut client, 1).portable().populate(&mut client);
    client.check(ODD_VALUES);
    client.check("HPEXPIRE hash 1000000 FIELDS 1 a\nEXPIRE list 1000\nDEL impossible-history");
    rewrite(&mut client);
    let args = "--appendonly yes --enable-debug-command yes";
    let redis = PeerServer::start("redis-server", server.dir.path(), args);
    wait_until(|| redis.client().info("loading") == "0");
    let mut theirs = redis.client();
    assert_eq!(theirs.call("DEBUG DIGEST"), client.call("DEBUG DIGEST"));
    // A fingerprint asks for the deadlines of these keys' members, which Redis lacks.
    for client in [&mut theirs, &mut client] {
        client.call("DEL set sorted-set geo zero");
    }
    assert_eq!(theirs.fingerprint(), client.fingerprint());
}

/// A base, and an increment for each list of stamps and commands.
fn stamped_aof(increments: &[&[(u64, &str)]]) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("appendonlydir")).unwrap();
    let mut manifest = String::from("file appendonly.aof.1.base.aof seq 1 type b\n");
    fs::write(part(dir.path(), "1.base.aof"), b"#TS:100\r\n").unwrap();
    for (number, steps) in (1..).zip(increments) {
        let step = |&(time, command)| [format!("#TS:{time}\r\n").into_bytes(), log_of(&[command])];
        let log: Vec<_> = steps.iter().flat_map(step).flatten().collect();
        fs::write(part(dir.path(), &format!("{number}.incr.aof")), log).unwrap();
        manifest += &format!("file appendonly.aof.{number}.incr.aof seq {number} type i\n");
    }
    fs::write(dir.path().join(MANIFEST), manifest).unwrap();
    dir
}

/// What it printed, if it succeeded, and otherwise its complaint.
fn go_back(dir: &Path, time: &str, file: &str) -> Result<String, String> {
    let output =
        russet(dir).args(["check", "--truncate-to-timestamp", time, file]).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[test]
fn going_back_cuts_whole_steps_from_every_later_file_and_keeps_copies() {
    let first = [(101, "SET a 1"), (102, "MULTI"), (102, "SET a 2"), (103, "DEL b"), (103, "EXEC")];
    let dir = stamped_aof(&[&first, &[(104, "FLUSHALL")]]);
    let paths = ["1.incr.aof", "2.incr.aof"].map(|ending| part(dir.path(), ending));
    let whole = paths.each_ref().map(|path| fs::read(path).unwrap());

    assert!(go_back(dir.path(), "104", MANIFEST).unwrap().contains("Nothing was cut"));
    assert!(go_back(dir.path(), "99", MANIFEST).unwrap_err().contains("an earlier backup"));
    assert!(go_back(dir.path(), "noon", MANIFEST).unwrap_err().contains("a Unix time"));
    assert!(go_back(dir.path(), "102", paths[0].to_str().unwrap()).is_err());
    assert_eq!(files(dir.path()).len(), 4);

    go_back(dir.path(), "102", MANIFEST).unwrap();
    let copies =
        paths.map(|path| fs::read(path.with_added_extension("before-truncation-1")).unwrap());
    assert_eq!(copies, whole);
    TestServer::within(dir, ON).client().check("GET a -> \"1\"");
}

#[test]
fn a_base_that_is_later_than_the_time_is_refused() {
    for args in [ON, PLAIN] {
        let server = TestServer::with(args);
        assert!(
            go_back(server.dir.path(), "100", MANIFEST).unwrap_err().contains("an earlier backup")
        );
    }
}

#[test]
fn the_program_answers_to_the_names_of_rediss_checkers() {
    let server = TestServer::with(ON);
    server.client().check("SET a 1\nSAVE");
    let dir = server.dir.path();
    fs::rename(dir.join("dump.rdb"), dir.join("monday")).unwrap();
    fs::write(dir.join("empty"), "").unwrap();
    for (name, file, is_sound) in [
        ("redis-check-aof", MANIFEST, true),
        ("redis-check-rdb", "monday", true),
        ("valkey-check-rdb", "empty", false),
    ] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_russet"), dir.join(name)).unwrap();
        let output = Command::new(dir.join(name)).arg(file).current_dir(dir).output().unwrap();
        assert_eq!(output.status.success(), is_sound, "{output:?}");
    }
}
