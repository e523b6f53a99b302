//! Slow links, damaged snapshots, and primaries that send what Russet lacks.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use super::proxy::{Mishap, Proxy};
use super::*;
use crate::support::Frame;

const ID: &str = "0123456789012345678901234567890123456789";
const EMPTY: &[u8] = b"REDIS0011\xff\0\0\0\0\0\0\0\0";

/// Sets keys to a megabyte each that does not compress.
fn fill(client: &mut Client, prefix: &str, megabytes: usize) {
    let mut value = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value);
    for index in 0..megabytes {
        client.call_words(&[b"SET", format!("{prefix}{index}").as_bytes(), &value]);
    }
}

#[test]
fn a_long_sync_spills_to_disk_and_does_not_start_over() {
    let primary = server("--client-output-buffer-limit replica 2mb 0 0");
    let mut first = primary.client();
    fill(&mut first, "before", 50);
    let (proxy, replica) = (Proxy::with(primary.address(), &[Mishap::Hold(1000)]), server(""));
    let mut second = replica.client();
    second.check(&format!("SET old 1\nREPLICAOF 127.0.0.1 {}", proxy.address.port()));
    wait_for(&mut first, "state=send_bulk");
    fill(&mut first, "during", 50);
    wait_until(|| first.info("repl_backlog_on_disk").parse::<u64>().unwrap() > 10 << 20);
    second.check(r#"KEYS * -> ["old"]"#);
    proxy.release();
    catch_up(&mut first, &mut second);
    second.check("DBSIZE -> 100");
    assert_eq!(second.call("GET during7").to_string(), first.call("GET before3").to_string());
    assert_eq!(syncs(&mut first), ["1", "0"]);
    wait_for(&mut first, "repl_backlog_on_disk:0");
}

#[test]
fn a_replica_past_its_limit_is_dropped() {
    for (settings, held_at, megabytes) in [
        ("--client-output-buffer-limit replica 2mb 0 0", 5000, 24),
        ("--repl-spill-limit 1mb", 100, 40),
    ] {
        let primary = server(settings);
        let (mut first, proxy) =
            (primary.client(), Proxy::with(primary.address(), &[Mishap::Hold(held_at)]));
        let replica = server(&format!("--replicaof 127.0.0.1 {}", proxy.address.port()));
        wait_for(&mut first, "state=online");
        if held_at > 1000 {
            first.check("SET k 1\nWAIT 1 0");
        }
        fill(&mut first, "k", megabytes);
        wait_for(&mut first, "connected_slaves:0");
        proxy.release();
        catch_up(&mut first, &mut replica.client());
    }
}

#[test]
fn a_failed_full_sync_is_never_served() {
    let primary = server("");
    let mut first = primary.client();
    fill(&mut first, "new", 2);
    for (mode, old_megabytes, is_kept) in [
        ("disabled", 1, true),
        ("disabled", 65, true),
        ("swapdb", 65, true),
        ("flushdb", 65, false),
    ] {
        let replica = server(&format!("--repl-diskless-load {mode}"));
        let mut second = replica.client();
        fill(&mut second, "old", old_megabytes);
        let mishaps = [Mishap::Cut(1_500_000), Mishap::Flip(1_500_000), Mishap::Hold(1)];
        let proxy = Proxy::with(primary.address(), &mishaps);
        second.check(&format!("REPLICAOF 127.0.0.1 {}", proxy.address.port()));
        wait_until(|| proxy.links() == 3);
        assert!(second.info("master_link_error").contains("the checksum is wrong"));
        second.check(&if is_kept {
            format!("DBSIZE -> {old_megabytes}")
        } else {
            "DBSIZE -> -LOADING ...".into()
        });
        proxy.release();
        wait_for_link(&mut second);
        assert_eq!(second.call("KEYS *").sorted(), ["new0", "new1"]);
    }
}

/// Plays a primary up to PSYNC, and gives that command.
fn accept(listener: &TcpListener) -> (BufReader<TcpStream>, String) {
    let mut link = BufReader::new(listener.accept().unwrap().0);
    loop {
        let command = Frame::read(&mut link).unwrap().to_string();
        if command.contains("PSYNC") {
            return (link, command);
        }
        link.get_mut().write_all(b"+OK\r\n").unwrap();
    }
}

fn full_sync(link: &mut BufReader<TcpStream>, snapshot: &[u8], stream: &[&str]) {
    let header = format!("+FULLRESYNC {ID} 100\r\n\n${}\r\n", snapshot.len());
    let stream =
        stream.iter().flat_map(|line| Client::encode(&line.split(' ').collect::<Vec<_>>()));
    link.get_mut()
        .write_all(&[header.as_bytes(), snapshot, &stream.collect::<Vec<_>>()].concat())
        .unwrap();
}

#[test]
fn what_russet_lacks_takes_the_link_down() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let replica =
        server(&format!("--replicaof 127.0.0.1 {}", listener.local_addr().unwrap().port()));
    let mut client = replica.client();

    let (mut link, _) = accept(&listener);
    full_sync(&mut link, b"REDIS0011\x63\x01k\x01v\xff\0\0\0\0\0\0\0\0", &[]);
    wait_for(&mut client, "key \"k\": value type 99 is unknown");

    let (mut link, _) = accept(&listener);
    full_sync(
        &mut link,
        EMPTY,
        &["SET a 1", "MULTI", "SET a 2", "GRAPH.DELETE g", "EXEC", "SET a 3"],
    );
    wait_for(&mut client, "it sends the command GRAPH.DELETE, which Russet lacks");
    assert_eq!(client.info("master_link_status"), "down");
    client.check(r#"GET a -> "1""#);

    // Only a snapshot can take it past that command.
    let (mut link, psync) = accept(&listener);
    assert_eq!(psync, r#"["PSYNC", "?", "-1"]"#);
    full_sync(&mut link, EMPTY, &["SET a 4"]);
    wait_for_link(&mut client);
    wait_until(|| client.call("GET a").to_string() == r#""4""#);

    // After a command that fails, its data is nobody's.
    let failed = std::time::Instant::now();
    link.get_mut().write_all(&Client::encode(&["LPUSH", "a", "1"])).unwrap();
    wait_for(&mut client, "a full sync is needed: its LPUSH fails here: WRONGTYPE");
    let (mut link, psync) = accept(&listener);
    assert!(!psync.contains(ID));
    assert!(failed.elapsed().as_secs() >= 4, "it has not backed off");
    full_sync(&mut link, EMPTY, &["SHUTDOWN"]);
    wait_for(&mut client, "it sends the command SHUTDOWN");
}

#[test]
fn silence_ends_a_link_on_both_sides() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = server(&format!("--repl-timeout 1 --replicaof 127.0.0.1 {port}"));
    let (mut client, mut link) = (server.client(), accept(&listener).0);
    full_sync(&mut link, EMPTY, &[]);
    wait_for(&mut client, "the primary has been silent for repl-timeout");

    client.check("REPLICAOF NO ONE");
    let mut silent = server.client();
    silent.send("PSYNC ? -1");
    let mut stream = BufReader::new(silent.socket()).split(b'\n').map(Result::unwrap);
    assert!(stream.find(|line| !line.is_empty()).unwrap().starts_with(b"+FULLRESYNC"));
    assert!(stream.count() > 0);
    assert_eq!(client.info("connected_slaves"), "0");
}
