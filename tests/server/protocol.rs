use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use crate::support::{Client, Frame, TestServer, wait_until};

#[test]
fn requests_may_be_inline_empty_or_split_at_any_byte() {
    let server = TestServer::start();
    let mut client = server.client();
    let input = "\r\n*0\r\nset a \"b c\\x00\"\n*2\r\n$3\r\ngEt\r\n$1\r\na\r\n  ping  \r\n*-1\r\n";
    for piece in [1, 2, 7, input.len()] {
        input.as_bytes().chunks(piece).for_each(|bytes| client.send_bytes(bytes));
        ["OK", r#""b c\x00""#, "PONG"].iter().for_each(|reply| client.expect(reply));
    }
}

#[test]
fn a_broken_frame_closes_only_its_connection_after_the_earlier_replies() {
    let server = TestServer::start();
    let mut bystander = server.client();
    for (input, fault) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*2\r\n$3\r\nGET\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\nPING\r\n", "expected '$', got 'P'"),
        ("GET \"a\r\n", "unbalanced quotes in request"),
    ] {
        let mut client = server.client();
        client.send_bytes(format!("PING\r\n{input}"));
        client.expect("PONG");
        client.expect(&format!("-ERR Protocol error: {fault}"));
        client.expect_closed();
    }
    bystander.check(
        "\"no\\r\\nsuch\" a -> -ERR unknown command 'no  such', with args beginning with: 'a'...",
    );
}

#[test]
fn an_announced_length_costs_nothing() {
    let server = TestServer::start();
    let (mut client, mut observer) = (server.client(), server.client());
    client.send_bytes("*2000000000\r\n$500000000\r\nabc");
    wait_until(|| observer.call("CLIENT LIST").text().contains("qbuf=28 "));
    assert!(observer.info("used_memory").parse::<usize>().unwrap() < 1 << 20);
}

#[test]
fn requests_are_capped_until_auth() {
    let server = TestServer::with("--requirepass secret");
    for (input, fault) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut client = server.client();
        client.send_bytes(input);
        client.expect(&format!("-ERR Protocol error: unauthenticated {fault} length"));
    }
    let replies = server.client().pipeline(["AUTH secret", "DEL a b c d e f g h i j k"]);
    assert_eq!(replies[1].integer(), 0);
}

#[test]
fn a_client_that_does_not_read_is_paused_and_loses_nothing() {
    let server = TestServer::start();
    let (mut client, mut observer, value) = (server.client(), server.client(), vec![b'v'; 10_000]);
    client.call_words(&[b"SET", &b"a"[..], &value]);
    client.send_bytes("GET a\r\nINCR n\r\n".repeat(8000));
    wait_until(|| observer.info("mem_clients_normal").parse::<usize>().unwrap() > 16 << 20);
    assert!(observer.call("GET n").integer() < 8000);
    let value = Frame::Bulk(value);
    for n in 1..=8000 {
        assert!(client.read() == value);
        assert_eq!(client.read().integer(), n);
    }
}

#[test]
fn a_client_past_a_buffer_limit_is_closed() {
    let server = TestServer::with(
        "--client-query-buffer-limit 1mb --client-output-buffer-limit normal 1mb 0 0",
    );
    let mut client = server.client();
    _ = client.socket().write_all(&Client::encode(&["SET", "a", &"v".repeat(2 << 20)]));
    client.expect_closed();
    let mut client = server.client();
    client.check("EXISTS a -> 0\nSETRANGE a 10000 v");
    client.send(&format!("MGET{}", " a".repeat(1000)));
    assert!(client.try_read().is_err());
}

#[test]
fn what_is_too_large_for_a_reply_is_not_taken_out() {
    let server = TestServer::with("--client-output-buffer-limit normal 10000 0 0");
    let mut admin = server.client();
    let value = "v".repeat(7000);
    for n in 0..10 {
        admin.check(&format!("RPUSH l {value}\nSADD s {n}{value}\nZADD z 1 {n}{value}"));
        admin.check(&format!("HSET h {n} {value}"));
    }
    let fields = "FIELDS 9 0 1 2 3 4 5 6 7 8";
    for command in [
        "LPOP l 9",
        "LMPOP 1 l LEFT COUNT 9",
        "SPOP s 9",
        "SPOP s 10",
        "ZPOPMAX z 9",
        "BZMPOP 0 1 z MIN COUNT 9",
        &format!("HGETDEL h {fields}"),
        &format!("HGETEX h PXAT 1 {fields}"),
    ] {
        let mut client = server.client();
        client.send(command);
        assert!(client.try_read().is_err(), "{command}");
        admin.check("LLEN l -> 10\nSCARD s -> 10\nZCARD z -> 10\nHLEN h -> 10");
    }
}

#[test]
fn commands_before_a_half_close_are_answered() {
    let server = TestServer::start();
    let mut client = server.client();
    client.send("SET a 1\nGET a");
    client.socket().shutdown(Shutdown::Write).unwrap();
    client.expect("OK");
    client.expect("\"1\"");
    client.expect_closed();
}

#[test]
fn an_http_request_runs_nothing() {
    let server = TestServer::start();
    let mut browser = server.client();
    browser.send_bytes("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET a 1\r\n");
    browser.expect_closed();
    server.client().check("EXISTS a -> 0");
}

#[test]
fn a_unix_socket_serves_with_its_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let server = TestServer::with("--unixsocket russet.sock --unixsocketperm 700");
    let path = server.dir.path().join("russet.sock");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let (mut socket, mut replies) = (UnixStream::connect(path).unwrap(), String::new());
    socket.write_all(b"CLIENT INFO\r\nQUIT\r\nPING\r\n").unwrap();
    socket.read_to_string(&mut replies).unwrap();
    assert!(replies.contains("flags=U") && replies.ends_with("+OK\r\n"), "{replies}");
}
