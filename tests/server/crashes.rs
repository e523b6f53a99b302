use std::fs;
use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal::{self, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use tempfile::TempDir;

use crate::support::Process;

/// The log of a server that has ended by this signal.
#[track_caller]
fn last_words(process: Process, signal: Signal) -> String {
    let (status, log) = process.wait();
    assert_eq!(status.signal(), Some(signal as i32), "{log}");
    log
}

#[test]
fn a_fatal_signal_is_reported_once_and_ends_the_process() {
    let dir = TempDir::new().unwrap();
    for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT] {
        let process = Process::start(dir.path(), "");
        process.client().check("SET private private\nCONFIG SET loglevel nothing");
        process.signal(signal);
        let log = last_words(process, signal);
        let version = format!("# Russet {} (build ", env!("CARGO_PKG_VERSION"));
        assert_eq!(log.matches(&version).count(), 1, "{log}");
        assert!(log.contains(signal.as_str()), "{log}");
        // The kernel may pick any thread, and the backtrace must reach that one's start.
        assert!(log.contains("russet::program::") || log.contains("thread_start"), "{log}");
        assert!(!log.contains("private"), "{log}");
    }
}

#[test]
fn a_panic_is_reported_and_loses_no_acknowledged_write() {
    let dir = TempDir::new().unwrap();
    let args = "--appendonly yes --enable-debug-command yes";
    let process = Process::start(dir.path(), args);
    let mut client = process.client();
    client.check("SET private private -> OK");
    client.send("DEBUG PANIC");
    let log = last_words(process, SIGABRT);
    assert_eq!(log.matches("has crashed by").count(), 1, "{log}");
    assert!(log.contains("a panic at") && log.contains("DEBUG PANIC has asked for it"), "{log}");
    assert!(log.contains("run_calls") && !log.contains("private"), "{log}");
    Process::start(dir.path(), args).client().check("EXISTS private -> 1");
}

#[test]
fn the_report_can_be_turned_off() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("conf"), "crash-log-enabled no").unwrap();
    let process = Process::start(dir.path(), "conf");
    process.signal(SIGSEGV);
    assert!(!last_words(process, SIGSEGV).contains("has crashed"));
}
