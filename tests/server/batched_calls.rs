//! A worker's reads and writes arrive whole and in order, with io_uring and without it.

use std::io::Read;
use std::net::Shutdown;
use std::thread;

use nix::libc;
use nix::sys::signal::Signal;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use socket2::SockRef;

use crate::support::{Client, Process, TestServer, wait_until};

const BOTH_WAYS: [&str; 2] = ["--io-threads 1", "--io-threads 1 --io-uring no"];

fn bulk(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}

fn expect_bytes(client: &mut Client, expected: &str) {
    let mut got = vec![0; expected.len()];
    client.socket().read_exact(&mut got).unwrap();
    assert!(got == expected.as_bytes(), "{} bytes differ", expected.len());
}

/// More clients than a batch holds send at once, with sizes on both sides of a call's 4,096 bytes.
fn echo_in_a_crowd(connect: impl Fn() -> Client) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut clients: Vec<_> = (0..150).map(|_| connect()).collect();
    for _ in 0..20 {
        let mut texts = Vec::new();
        for client in &mut clients {
            let len = match random.u8(..10) {
                0..6 => random.usize(..100),
                6..9 => random.usize(4060..4100),
                _ => random.usize(..40_000),
            };
            let text = format!("{}{}", random.u32(..), "x".repeat(len));
            client.send_bytes(Client::encode(&["ECHO", &text]));
            texts.push(text);
        }
        for (client, text) in clients.iter_mut().zip(texts) {
            expect_bytes(client, &bulk(&text));
        }
    }
}

#[test]
fn each_of_a_crowd_gets_its_own_replies() {
    for args in BOTH_WAYS {
        let server = TestServer::with(args);
        echo_in_a_crowd(|| server.client());
    }
}

#[test]
fn the_setting_changes_while_clients_are_connected() {
    let server = TestServer::with("--io-threads 1 --io-uring no");
    let mut earlier = Vec::new();
    for value in ["yes", "no"] {
        earlier.push(server.client());
        server.client().check(&format!("CONFIG SET io-uring {value} -> OK"));
        echo_in_a_crowd(|| server.client());
        earlier.iter_mut().for_each(|client| client.check("PING -> PONG"));
    }
}

#[test]
fn small_replies_that_fill_the_socket_are_kept_and_counted() {
    const ROUNDS: usize = 2000;
    for args in BOTH_WAYS {
        let server = TestServer::with(args);
        let (mut admin, mut slow) = (server.client(), server.client());
        SockRef::from(&*slow.socket()).set_recv_buffer_size(64 * 1024).unwrap();
        let value = "v".repeat(4000);
        admin.call_words(&["SET", "value", &value]);
        // Each round is a read and a write of its own, and the client reads none of them yet.
        for round in 1..=ROUNDS {
            slow.send("GET value\nINCR round");
            while admin.call("GET round").to_string() != format!("\"{round}\"") {}
        }
        let expected: String =
            (1..=ROUNDS).map(|it| format!("{}:{it}\r\n", bulk(&value))).collect();
        expect_bytes(&mut slow, &expected);
        let total = format!(" tot-net-out={} ", expected.len());
        wait_until(|| admin.call("CLIENT LIST").to_string().contains(&total));
    }
}

#[test]
fn what_comes_with_the_end_of_input_is_run_and_answered() {
    for args in BOTH_WAYS {
        let server = TestServer::with(args);
        let mut clients: Vec<_> = (0..40).map(|_| server.client()).collect();
        // Among them is a request that fills a call to its last byte.
        let texts = (4050..4090).map(|len| "x".repeat(len));
        for (client, text) in clients.iter_mut().zip(texts.clone()) {
            client.send_bytes(Client::encode(&["ECHO", &text]));
            client.socket().shutdown(Shutdown::Write).unwrap();
        }
        for (client, text) in clients.iter_mut().zip(texts) {
            expect_bytes(client, &bulk(&text));
            client.expect_closed();
        }
    }
}

/// Starts a server in which this system call fails, as it does under a container's seccomp profile.
fn start_forbidding(call: libc::c_long, dir: &std::path::Path) -> Process {
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let machine = std::env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new([(call, vec![])].into(), SeccompAction::Allow, refusal, machine);
    let program: BpfProgram = filter.unwrap().try_into().unwrap();
    // The filter holds for the thread that applies it, and for what that starts.
    thread::scope(|scope| {
        let starter = scope.spawn(|| {
            seccompiler::apply_filter(&program).unwrap();
            Process::start(dir, "--io-threads 1")
        });
        starter.join().unwrap()
    })
}

#[test]
fn it_serves_where_io_uring_is_forbidden() {
    for call in [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter] {
        let dir = tempfile::tempdir().unwrap();
        let server = start_forbidding(call, dir.path());
        echo_in_a_crowd(|| server.client());
        server.signal(Signal::SIGTERM);
        let (status, log) = server.wait();
        assert!(status.success(), "{log}");
        assert!(
            call != libc::SYS_io_uring_setup || log.contains("io_uring is not available"),
            "{log}"
        );
    }
}
