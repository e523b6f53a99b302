//! The program under a service manager: detaching, notifying, logging, and what INFO says of it.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Output;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};
use tempfile::TempDir;

use crate::support::{PATIENCE, Process, TestServer, russet, wait_until};

/// Kills a daemon that a failed test would leave behind.
struct Daemon(Pid);

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            _ = kill(self.0, Signal::SIGKILL);
        }
    }
}

fn daemonize(dir: &Path, args: &str) -> Output {
    let usual = "--daemonize yes --pidfile pid --logfile log --bind 127.0.0.1";
    russet(dir).args(usual.split(' ').chain(args.split(' '))).output().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

#[test]
fn a_daemon_detaches_and_its_log_survives_rotation() {
    let dir = TempDir::new().unwrap();
    let (log, pidfile) = (dir.path().join("log"), dir.path().join("pid"));
    assert!(
        daemonize(dir.path(), "--port 0 --unixsocket socket --requirepass hunter2")
            .status
            .success()
    );
    let daemon = Daemon(Pid::from_raw(read(&pidfile).trim().parse().unwrap()));
    let command_line = read(format!("/proc/{}/cmdline", daemon.0));
    assert!(command_line.contains("--requirepass") && !command_line.contains("hunter2"));
    assert_eq!(getsid(Some(daemon.0)), Ok(daemon.0));
    wait_until(|| read(&log).contains("Ready to accept connections"));
    fs::rename(&log, dir.path().join("log.1")).unwrap();
    kill(daemon.0, Signal::SIGHUP).unwrap();
    kill(daemon.0, Signal::SIGTERM).unwrap();
    wait_until(|| read(&log).contains("bye bye"));
    assert!(!read(&log).contains("Ready") && !pidfile.exists());
}

#[test]
fn a_daemon_that_cannot_start_says_so_in_the_foreground_and_the_log() {
    let (dir, taken) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let ended = daemonize(dir.path(), &format!("--port {}", taken.local_addr().unwrap().port()));
    assert_eq!(ended.status.code(), Some(1));
    for text in [String::from_utf8(ended.stderr).unwrap(), read(dir.path().join("log"))] {
        assert!(text.contains("Address already in use"), "{text}");
    }
}

#[test]
fn systemd_hears_of_readiness_only_after_loading() {
    for mode in ["systemd", "auto"] {
        let dir = TempDir::new().unwrap();
        Process::start(dir.path(), "").client().check("MSET a 1 b 2\nSAVE");
        let path = dir.path().join("notify");
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let next = || {
            let mut message = [0; 256];
            let size = socket.recv(&mut message).unwrap();
            String::from_utf8_lossy(&message[..size]).into_owned()
        };
        let args =
            format!("--supervised {mode} --daemonize yes --pidfile pid --key-load-delay 100000");
        let env = [("NOTIFY_SOCKET", path.to_str().unwrap())];
        let process = Process::start_loading_with(dir.path(), &args, &env);
        assert_eq!(next(), "STATUS=Loading the data\n");
        assert_eq!(next(), "STATUS=Ready to accept connections\nREADY=1\n");
        let mut client = process.client();
        client.check("DBSIZE -> 2");
        assert_eq!(client.info("process_supervised"), "systemd");
        assert_eq!(client.info("process_id"), process.id().to_string());
        client.send("SHUTDOWN NOSAVE");
        assert_eq!(next(), "STATUS=Stopping\nSTOPPING=1\n");
    }
}

#[test]
fn upstart_sees_the_process_stop_when_it_is_ready() {
    let (dir, env) = (TempDir::new().unwrap(), [("UPSTART_JOB", "russet")]);
    let process = Process::start_loading_with(dir.path(), "--supervised upstart", &env);
    wait_until(|| read(format!("/proc/{}/status", process.id())).contains("(stopped)"));
    process.signal(Signal::SIGCONT);
    assert_eq!(process.client().info("process_supervised"), "upstart");
}

#[test]
fn the_oom_score_follows_the_settings() {
    let score = |id: u32| read(format!("/proc/{id}/oom_score_adj")).trim().parse::<i32>().unwrap();
    let (dir, inherited) = (TempDir::new().unwrap(), score(std::process::id()));
    let process = Process::start(dir.path(), "--oom-score-adj yes --oom-score-adj-values 7 8 9");
    assert_eq!(score(process.id()), (inherited + 7).min(1000));
    process.client().check("CONFIG SET oom-score-adj absolute oom-score-adj-values \"2000 0 0\"");
    assert_eq!(score(process.id()), 1000);
    process.client().check("CONFIG SET oom-score-adj no");
    assert_eq!(score(process.id()), inherited);
}

#[test]
fn keys_stay_out_of_the_log_on_request() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("appendonly.aof"), "*2\r\n$3\r\nSET\r\n$9\r\na\"private\r\n")
        .unwrap();
    for (hide, shown) in [("no", r#"key "a\"private": "#), ("yes", "key *redacted*: ")] {
        let args = format!("--appendonly yes --logfile {hide} --hide-user-data-from-log {hide}");
        let error = Process::try_start(dir.path(), &args).err().unwrap();
        assert!(error.contains(shown) && read(dir.path().join(hide)).contains(shown), "{error}");
    }
}

#[test]
fn info_describes_the_process_and_its_listeners() {
    let server = TestServer::with("--unixsocket socket");
    let (mut client, port) = (server.client(), server.address().port());
    assert_eq!(client.info("listener0"), format!("name=tcp,bind=127.0.0.1,port={port}"));
    assert_eq!(client.info("listener1"), "name=unix,bind=socket");
    assert_eq!(client.info("process_supervised"), "no");
    assert!(client.info("used_cpu_user_children").parse::<f64>().is_ok());
    let kilobytes = client.info("total_system_memory").parse::<u64>().unwrap() / 1024;
    assert!(kilobytes > 1024);
}

#[test]
fn lolwut_gives_the_version_and_has_a_largest_size() {
    let server = TestServer::start();
    let mut client = server.client();
    for args in ["", "IT", "VERSION 5 6 7 8", "VERSION 6 -1", "9223372036854775807"] {
        let text = client.call(&format!("LOLWUT {args}")).text();
        assert!(text.ends_with("Redis ver. 8.8.0\n") && text.len() < 8000, "{text}");
    }
    client.check("LOLWUT VERSION x -> -ERR value is not an integer or out of range");
}
