//! Reports a panic or a fatal signal, and ends the process.
//!
//! A report holds no user data: no command, no memory, and no panic message that was put together
//! at run time. The process may be in any state, so the lines that need no allocation come first,
//! and an alarm ends it if the backtrace hangs on a lock.
#![allow(unsafe_code)]

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fmt;
use std::io::{self, Write};
use std::panic::{self, PanicHookInfo};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{LazyLock, Once, OnceLock};

use config::Config;
use keyspace::threads;
use nix::libc::{self, siginfo_t};
use nix::sys::prctl;
use nix::sys::signal::Signal::{SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

use super::info::BUILD_ID;
use crate::logging;

const FATAL_SIGNALS: [Signal; 5] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT];
const SECONDS_FOR_REPORT: u32 = 20;
/// The backtrace of a stack that has overflowed has thousands.
const MAX_BACKTRACE_LINES: usize = 200;
const REPORT_STACK_BYTES: usize = 1 << 20;

static IS_ENABLED: AtomicBool = AtomicBool::new(true);
/// The process is the `russet` program, and not one that has started a server within itself.
static OWNS_PROCESS: AtomicBool = AtomicBool::new(false);
/// The signal by which the process will end. The thread that sets it makes the one report.
static LAST_SIGNAL: AtomicI32 = AtomicI32::new(0);
/// What the program did on each of the fatal signals before.
static EARLIER_ACTIONS: [OnceLock<SigAction>; FATAL_SIGNALS.len()] =
    [const { OnceLock::new() }; FATAL_SIGNALS.len()];

thread_local! {
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
}

pub fn configure(config: &Config) {
    IS_ENABLED.store(config.crash_log_enabled, SeqCst);
}

pub fn watch_every_thread() {
    OWNS_PROCESS.store(true, SeqCst);
    watch_server_threads();
}

/// What happens on other threads is passed on to the program's own hook and handlers.
pub fn watch_server_threads() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        LazyLock::force(&BUILD_ID);
        let earlier_hook = panic::take_hook();
        panic::set_hook(Box::new(
            move |panic| {
                if is_watched() { on_panic(panic) } else { earlier_hook(panic) }
            },
        ));
        for (signal, earlier) in FATAL_SIGNALS.into_iter().zip(&EARLIER_ACTIONS) {
            if let Ok(action) = handle(signal, SigHandler::SigAction(on_signal)) {
                earlier.get_or_init(|| action);
            }
        }
    });
}

fn is_watched() -> bool {
    OWNS_PROCESS.load(SeqCst) || threads::is_adopted()
}

/// A handler runs on the thread's spare stack, since the thread's own may have overflowed.
fn handle(signal: Signal, handler: SigHandler) -> nix::Result<SigAction> {
    // SAFETY: a handler of this module either passes the signal on or never returns, so it cannot
    // harm the code that it interrupts.
    unsafe { sigaction(signal, &SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty())) }
}

fn on_panic(panic: &PanicHookInfo) -> ! {
    let literal = panic.payload().downcast_ref::<&'static str>();
    let message = literal.unwrap_or(&"its message is left out, as it may hold user data");
    match panic.location() {
        Some(place) => crash(SIGABRT, format_args!("a panic at {place}: {message}")),
        None => crash(SIGABRT, format_args!("a panic: {message}")),
    }
}

extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(index) = FATAL_SIGNALS.iter().position(|&it| it as c_int == number) else { return };
    let signal = FATAL_SIGNALS[index];
    if !is_watched() {
        match EARLIER_ACTIONS[index].get().map(SigAction::handler) {
            Some(SigHandler::SigAction(earlier)) => return earlier(number, info, context),
            Some(SigHandler::Handler(earlier)) => return earlier(number),
            _ => end(signal),
        }
    }
    // SAFETY: the kernel passes a record that lives for as long as the handler runs.
    let was_sent = unsafe { (*info).si_code } <= 0;
    let origin = if was_sent && signal != SIGABRT { ", which a process has sent" } else { "" };
    crash(signal, format_args!("signal {number} ({signal}){origin}"))
}

extern "C" fn on_alarm(_: c_int) {
    end(last_signal())
}

fn last_signal() -> Signal {
    Signal::try_from(LAST_SIGNAL.load(SeqCst)).unwrap_or(SIGABRT)
}

/// The thread never unwinds, so it keeps its stripes, and nobody sees what it has left half done.
fn crash(signal: Signal, cause: fmt::Arguments) -> ! {
    #[repr(align(4096))]
    struct Stack(#[expect(dead_code)] [u8; REPORT_STACK_BYTES]);
    static mut STACK: Stack = Stack([0; REPORT_STACK_BYTES]);

    if IS_REPORTING.replace(true) || !IS_ENABLED.load(SeqCst) {
        end(signal);
    }
    if LAST_SIGNAL.compare_exchange(0, signal as c_int, SeqCst, SeqCst).is_err() {
        // Another thread is making its report, and will end the process.
        loop {
            nix::unistd::pause();
        }
    }
    _ = handle(SIGALRM, SigHandler::Handler(on_alarm));
    nix::unistd::alarm::set(SECONDS_FOR_REPORT);
    // A handler has a few kilobytes of stack, and looking up names takes far more.
    // SAFETY: only one thread ever gets here. A panic in the report ends the process in the hook,
    // so nothing unwinds.
    unsafe { psm::on_stack((&raw mut STACK).cast(), REPORT_STACK_BYTES, || report(cause)) };
    end(signal)
}

fn report(cause: fmt::Arguments) {
    let version = env!("CARGO_PKG_VERSION");
    say(format_args!("Russet {version} (build {}) has crashed by {cause}", *BUILD_ID));
    let name = prctl::get_name().unwrap_or_default();
    say(format_args!("The backtrace of thread {name:?}:"));
    let backtrace = Backtrace::force_capture().to_string();
    for line in backtrace.lines().take(MAX_BACKTRACE_LINES) {
        say(format_args!("{line}"));
    }
    say(format_args!("That is the end of the crash report"));
}

fn say(line: fmt::Arguments) {
    if OWNS_PROCESS.load(SeqCst) {
        return logging::write_in_crash(line);
    }
    // The program may have no subscriber, or one that holds lines back.
    _ = writeln!(io::stderr(), "{line}");
    tracing::error!("{line}");
}

/// Ends by the signal itself, so that a supervisor learns the cause and a core may be dumped.
fn end(signal: Signal) -> ! {
    _ = handle(signal, SigHandler::SigDfl);
    _ = SigSet::from(signal).thread_unblock();
    _ = raise(signal);
    // The first process of a container is not ended by its own signals.
    // SAFETY: it runs no code of the process's.
    unsafe { libc::_exit(128 + signal as c_int) }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::thread;

    use super::*;

    const FAULT: &str = "RUSSET_TEST_FAULT";

    fn descend(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) + 1 }
    }

    /// Does what the variable names in a program that has started a server.
    fn cause(fault: &str) {
        let dir = std::env::current_dir().unwrap();
        let args = ["--dir", dir.to_str().unwrap(), "--save", "", "--enable-debug-command", "yes"];
        let server = crate::Server::start_on_free_port(args).unwrap();
        match fault {
            "worker" => {
                let mut client = std::net::TcpStream::connect(server.address().unwrap()).unwrap();
                client.write_all(b"DEBUG PANIC\r\n").unwrap();
                _ = io::read_to_string(client);
            }
            "message" => {
                _ = threads::spawn("a", || panic!("{}", black_box("private"))).unwrap().join()
            }
            "overflow" => _ = threads::spawn("a", || descend(0)).unwrap().join(),
            "own panic" => assert!(thread::spawn(|| panic!("the program's")).join().is_err()),
            _ => _ = descend(0),
        }
    }

    #[test]
    fn only_a_crash_on_an_embedded_servers_thread_is_ours() {
        if let Ok(fault) = std::env::var(FAULT) {
            return cause(&fault);
        }
        let (dir, test) = (tempfile::tempdir().unwrap(), thread::current());
        for (fault, signals, is_ours, expected) in [
            ("worker", &[Some(SIGABRT)][..], true, "debug.rs"),
            ("message", &[Some(SIGABRT)], true, "its message is left out"),
            ("overflow", &[Some(SIGSEGV)], true, "descend"),
            ("own panic", &[None], false, "the program's"),
            // Rust's handler aborts, and the spare stack may have no room for a second signal.
            ("own overflow", &[Some(SIGABRT), Some(SIGSEGV)], false, "has overflowed its stack"),
        ] {
            let mut program = Command::new(std::env::current_exe().unwrap());
            program.args([test.name().unwrap(), "--exact", "--nocapture"]);
            let ended = program.env(FAULT, fault).current_dir(&dir).output().unwrap();
            let said = String::from_utf8_lossy(&ended.stderr);
            let signal = ended.status.signal().map(|it| Signal::try_from(it).unwrap());
            assert!(signals.contains(&signal), "{fault}: {signal:?}: {said}");
            assert_eq!(said.contains("end of the crash report"), is_ours, "{fault}: {said}");
            assert!(said.contains(expected) && !said.contains("private"), "{fault}: {said}");
        }
    }
}
