use std::fs;
use std::net::{Ipv6Addr, TcpListener};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{Client, Process, russet};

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
fn the_packaged_configuration_keeps_data_across_a_crash() {
    let dir = TempDir::new().unwrap();
    let packaged = include_str!("../../packaging/russet.conf");
    fs::write(dir.path().join("conf"), packaged.replace("dir /var/lib/russet", "dir .")).unwrap();
    Process::start(dir.path(), "conf").client().check("SET a 1 -> OK");
    Process::start(dir.path(), "conf").client().check(r#"GET a -> "1""#);
}
