use std::ffi::OsStr;
use std::fs;
use std::net::{Ipv6Addr, TcpListener};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{Client, Frame, Process, russet, wait_until};

#[test]
fn a_signal_or_shutdown_stops_it_cleanly() {
    for signal in [Some(Signal::SIGTERM), Some(Signal::SIGINT), None] {
        let dir = TempDir::new().unwrap();
        let process = Process::start(dir.path(), "--pidfile russet.pid --unixsocket russet.sock");
        let mut client = process.client();
        let pid = client.info("process_id");
        match signal {
            Some(signal) => process.signal(signal),
            None => client.send("SHUTDOWN NOSAVE"),
        }
        client.expect_closed();
        let (status, log) = process.wait();
        assert!(status.success());
        assert!(
            !dir.path().join("russet.pid").exists() && !dir.path().join("russet.sock").exists()
        );
        for line in log.lines() {
            let time = line.strip_prefix(&format!("{pid}:M ")).unwrap();
            let (_, message) =
                chrono::NaiveDateTime::parse_and_remainder(time, "%d %b %Y %H:%M:%S%.3f").unwrap();
            assert!(message.starts_with(" * ") || message.starts_with(" # "), "{line}");
        }
    }
}

#[test]
fn a_file_is_read_as_people_save_it_and_options_override_it() {
    let dir = TempDir::new().unwrap();
    let file =
        b"\xef\xbb\xbf# \xc3\xdc\xc2\xeb\r\nRequirePass\t\"a b\"\r\n\r\nTIMEOUT 100\r\nhz 50\r\n";
    fs::write(dir.path().join("redis.conf"), file).unwrap();
    let process = Process::start(dir.path(), "redis.conf --timeout 200");
    process
        .client()
        .check("AUTH \"a b\"\nCONFIG GET timeout hz -> [\"timeout\", \"200\", \"hz\", \"50\"]");
}

#[test]
fn a_failed_start_is_one_clear_line() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("redis.conf"), "hz 10\nmaxclient 5\n").unwrap();
    let error = Process::try_start(dir.path(), "redis.conf").err().unwrap();
    assert!(
        error.lines().count() == 1
            && error.contains("redis.conf")
            && error.contains("'maxclients'")
    );

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let ended = russet(dir.path()).args(["--bind", "127.0.0.1", "--port", &port]).output().unwrap();
    let error = String::from_utf8(ended.stderr).unwrap();
    assert!(error.starts_with(&format!(
        "russet: cannot listen on 127.0.0.1:{port}: Address already in use"
    )));
    assert_eq!((ended.status.code(), error.lines().count()), (Some(1), 1));
}

#[test]
fn it_listens_on_ipv6_where_the_host_has_it() {
    let dir = TempDir::new().unwrap();
    let process = Process::start(dir.path(), "--bind 127.0.0.1 -::1");
    process.client().check("PING -> PONG");
    if TcpListener::bind("[::1]:0").is_ok() {
        let mut client = Client::connect((Ipv6Addr::LOCALHOST, process.address.port()).into());
        client.check("CLIENT INFO -> ... addr=[::1]:...");
    }
}

#[test]
fn version_and_help_print_and_exit() {
    for (flag, text) in [("--version", env!("CARGO_PKG_VERSION")), ("--help", "Usage: russet")] {
        let ended = russet(&std::env::temp_dir()).arg(flag).output().unwrap();
        assert!(ended.status.success() && String::from_utf8(ended.stdout).unwrap().contains(text));
    }
}

#[test]
fn it_acts_as_the_program_whose_name_it_has() {
    let dir = TempDir::new().unwrap();
    let server = Process::start_as("redis-server", dir.path(), "");
    server.client().check("SET a 1 -> OK\nINFO server -> ...redis_mode:standalone...");

    let watch = format!("sentinel monitor m 127.0.0.1 {} 1\n", server.address.port());
    fs::write(dir.path().join("sentinel.conf"), watch).unwrap();
    let sentinel = Process::start_as("redis-sentinel", dir.path(), "sentinel.conf");
    sentinel.client().check(r#"ROLE -> ["sentinel", ["m"]]"#);
}

#[test]
fn under_redis_name_its_version_is_that_of_info() {
    let dir = TempDir::new().unwrap();
    let server = Process::start_as("redis-server", dir.path(), "");
    let mut client = server.client();
    let printed = Command::new(dir.path().join("redis-server")).arg("--version").output().unwrap();
    let printed = String::from_utf8(printed.stdout).unwrap();
    assert!(printed.starts_with(&format!("Redis server v={} ", client.info("redis_version"))));
    assert!(printed.contains(&format!(" build={} ", client.info("redis_build_id"))));
    assert_eq!(client.info("mem_allocator"), "mimalloc");
}

fn command_line(process: u32) -> String {
    fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap().replace('\0', " ")
}

#[test]
fn no_password_stays_in_the_command_line() {
    let dir = TempDir::new().unwrap();
    let secrets = "--requirepass hunter2 --masterauth hunter3 --tls-key-file-pass hunter4 \
        --tls-client-key-file-pass hunter5 --user bob on >hunter6 --rename-command KEYS hunter7";
    let server = Process::start(dir.path(), secrets);
    server.client().check("AUTH hunter2 -> OK\nhunter7 * -> []\nAUTH bob hunter6 -> OK");
    let shown = command_line(server.id());
    assert!(shown.contains("--requirepass * ") && !shown.contains("hunter"), "{shown}");
    assert!(shown.contains(&format!("--port {}", server.address.port())), "{shown}");

    fs::write(dir.path().join("conf"), "").unwrap();
    let sentinel = Process::start(dir.path(), "conf --sentinel sentinel-pass hunter2");
    sentinel.client().check(r#"SENTINEL CONFIG GET sentinel-pass -> ["sentinel-pass", "hunter2"]"#);
    assert!(!command_line(sentinel.id()).contains("hunter"));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let url = format!("redis://bob:hunter2@{address}");
    let mut analyser = russet(dir.path()).args(["analyze", &url]).spawn().unwrap();
    let _connection = silent.accept().unwrap();
    let shown = command_line(analyser.id());
    analyser.kill().unwrap();
    analyser.wait().unwrap();
    assert!(shown.trim_end().ends_with(&format!("analyze redis://*@{address}")), "{shown}");
}

#[test]
fn huge_pages_are_off_only_if_disable_thp_is_given() {
    let has_huge_pages = |process: &str| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        status.contains("THP_enabled:\t1")
    };
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("conf"), "").unwrap();
    let usual = Process::start(dir.path(), "conf");
    usual.client().check("CONFIG REWRITE -> OK");
    assert!(!fs::read_to_string(dir.path().join("conf")).unwrap().contains("disable-thp"));
    wait_until(|| has_huge_pages(&usual.id().to_string()) == has_huge_pages("self"));
    for args in ["conf --disable-thp yes", "conf"] {
        let process = Process::start(dir.path(), args);
        process.client().check("CONFIG SET maxmemory 10gb\nCONFIG REWRITE -> OK");
        assert!(!has_huge_pages(&process.id().to_string()));
    }
}

#[test]
fn info_keeps_the_bytes_of_a_name() {
    let dir = TempDir::new().unwrap();
    let folder = dir.path().join(OsStr::from_bytes(b"caf\xE9\n"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("conf"), "unixsocket \"s\\xFF\"").unwrap();
    let process = Process::start(&folder, "conf");
    let Frame::Bulk(info) = process.client().call("INFO server") else { panic!("it is no text") };
    for expected in [&b"/caf\xE9 /conf\r\n"[..], b"name=unix,bind=s\xFF\r\n"] {
        assert!(info.windows(expected.len()).any(|it| it == expected), "{}", info.escape_ascii());
    }
}

#[test]
fn the_packaged_configuration_keeps_data_across_a_crash() {
    let dir = TempDir::new().unwrap();
    let packaged = include_str!("../../packaging/russet.conf");
    fs::write(dir.path().join("conf"), packaged.replace("dir /var/lib/russet", "dir .")).unwrap();
    Process::start(dir.path(), "conf").client().check("SET a 1 -> OK");
    Process::start(dir.path(), "conf").client().check(r#"GET a -> "1""#);
}
