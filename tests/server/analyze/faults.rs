use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use super::{report, rows, run, url};
use crate::support::certificates::Identity;
use crate::support::{TestServer, russet, wait_until};

#[track_caller]
fn fails(source: &str, args: &str, reason: &str) {
    let output = run(source, args);
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), error.lines().count(), output.stdout.len()), (Some(1), 1, 0));
    assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_bad_file_is_one_line() {
    let server = TestServer::start();
    server.client().check("SET key some-value\nSAVE");
    let path = server.dir.path().join("dump.rdb");
    let sound = fs::read(&path).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() - 10] ^= 1;
    for (bytes, reason) in [
        (&b""[..], "it is not an RDB file"),
        (b"*1\r\n$4\r\nPING\r\n", "it is not an RDB file"),
        (b"REDIS0099", "RDB version 99 is unknown"),
        (&sound[..sound.len() - 12], "key \"key\": it ends in the middle"),
        (&flipped, "the checksum is wrong"),
    ] {
        fs::write(&path, bytes).unwrap();
        fails(path.to_str().unwrap(), "", reason);
    }
    fails(server.dir.path().join("no\nfile").to_str().unwrap(), "", "No such file");
    fails(server.dir.path().to_str().unwrap(), "", "Is a directory");
    assert_eq!(run("dump.rdb", "--name-pattern (").status.code(), Some(2));
}

#[test]
fn a_refused_login_or_a_bad_address_is_one_line() {
    let server = TestServer::with("--requirepass p@ss");
    let address = server.address();
    fails(&url(address), "", "it needs a password");
    fails(&format!("redis://:hunter2@{address}"), "", "the login is refused: WRONGPASS");
    fails(&format!("redis://:p%40ss@{address}/99"), "", "DB index is out of range");
    fails(&format!("redis://:hunter2@{address}/x"), "", "the URL is not of the form");
    fails(&format!("http://:hunter2@{address}"), "", "the URL is not of the form");
    assert_eq!(
        report(&format!("redis://default:p%40ss@{address}"), "")["source"],
        address.to_string()
    );
    let mut command = russet(server.dir.path());
    command.env("REDISCLI_AUTH", "p@ss").args(["analyze", &url(address)]);
    assert!(command.output().unwrap().status.success());

    let deaf = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    deaf.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    fails(&url(deaf.local_addr().unwrap().as_socket().unwrap()), "", "Connection refused");

    for (reply, reason) in
        [("HTTP/1.1 400\r\n\r\n", "not a Redis server's"), ("-X \x1b[2J\r\n", r"\x1b")]
    {
        let other = TcpListener::bind("127.0.0.1:0").unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut stream = other.accept().unwrap().0;
                stream.write_all(reply.as_bytes()).unwrap();
                _ = stream.read_to_end(&mut Vec::new());
            });
            fails(&url(other.local_addr().unwrap()), "", reason);
        });
    }
}

#[test]
fn what_a_user_may_not_read_is_noted() {
    let server = TestServer::start();
    server.client().check("MSET app:1 abc other 1\nACL SETUSER app on >x ~app:* +@read -memory");
    let found = report(&format!("redis://app:x@{}", server.address()), "");
    assert_eq!(rows(&found["biggest"], &["name", "bytes"]), ["app:1 8"]);
    let notes = found["notes"].to_string();
    for note in ["INFO was refused", "MEMORY USAGE was refused for 1 ", "1 keys are left out"] {
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn tls_is_verified_both_ways() {
    let dir = TempDir::new().unwrap();
    let authority = Identity::authority();
    let own = authority.issue().pem();
    fs::write(dir.path().join("ca"), authority.certificate_pem()).unwrap();
    fs::write(dir.path().join("own"), own).unwrap();
    let server =
        TestServer::within(dir, "--tls-cert-file own --tls-key-file own --tls-ca-cert-file ca");
    let mut address = server.address();
    wait_until(|| {
        address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        !server.client().call(&format!("CONFIG SET tls-port {}", address.port())).is_error()
    });
    server.client().check("SET a 1");
    let (url, dir) = (format!("rediss://{address}"), server.dir.path().display());
    let (trust, own) = (format!("--cacert {dir}/ca"), format!("--cert {dir}/own --key {dir}/own"));
    assert_eq!(report(&url, &format!("{trust} {own}"))["keys"], 1);
    fails(&url, &own, "its certificate is refused");
    assert_eq!(report(&format!("{url}#insecure"), &own)["keys"], 1);
    let unnamed = format!("rediss://127.1:{}", address.port());
    fails(&unnamed, &format!("{trust} {own}"), "hostname mismatch");
    fails(&url, &trust, &address.to_string());
}
