use crate::support::{Client, Frame, Generator, TestServer};

fn dump(client: &mut Client, key: &str) -> Vec<u8> {
    let Frame::Bulk(payload) = client.call_words(&["DUMP", key]) else {
        panic!("{key} has no payload")
    };
    payload
}

fn dump_and_restore(client: &mut Client, key: &str) {
    let deadline = client.call_words(&["PEXPIRETIME", key]).integer().max(0).to_string();
    let payload = dump(client, key);
    let words = [b"RESTORE", key.as_bytes(), deadline.as_bytes(), &payload, b"REPLACE", b"ABSTTL"];
    assert_eq!(client.call_words(&words).text(), "OK", "{key}");
}

#[test]
fn every_value_comes_back_from_its_payload() {
    let server = TestServer::start();
    let mut client = server.client();
    let mut generator = Generator::new(&mut client, 2);
    for _ in 0..40 {
        generator.populate(&mut client);
        for _ in 0..150 {
            let command = generator.command();
            generator.run(&mut client, &command);
        }
        let keys = client.call("KEYS *").sorted();
        // As in Redis, a series leaves its compaction rules behind.
        for key in &keys {
            if client.call_words(&["TYPE", key]).text() == "TSDB-TYPE" {
                dump_and_restore(&mut client, key);
            }
        }
        let before = client.fingerprint();
        keys.iter().for_each(|key| dump_and_restore(&mut client, key));
        assert_eq!(client.fingerprint(), before);
    }
}

#[test]
fn restore_obeys_its_options() {
    let server = TestServer::start();
    let mut client = server.client();
    client.call("SET a hello");
    let payload = dump(&mut client, "a");
    assert!(payload.starts_with(b"\x00\x05hello\x09\x00"));
    let payload =
        format!("\"{}\"", payload.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>());
    client.check(&format!(
        r#"
        DUMP none -> nil
        RESTORE a 0 {payload} -> -BUSYKEY Target key name already exists.
        RESTORE b -1 {payload} -> -ERR Invalid TTL value, must be >= 0
        RESTORE b 0 {payload} IDLETIME 1 FREQ 1 -> -ERR syntax error
        RESTORE b 0 "\x00\x05hello\x0b\x0012345678" -> -ERR DUMP payload version or checksum are wrong
        RESTORE b 100000 {payload} IDLETIME 5000 -> OK
        OBJECT IDLETIME b -> 50...
        GET b -> "hello"
        RESTORE b 1 {payload} REPLACE ABSTTL -> OK
        EXISTS b -> 0
        DEBUG SET-SKIP-CHECKSUM-VALIDATION 1
        RESTORE c 0 "\x02\x02\x01a\x01a\x0b\x0012345678" -> -ERR Bad data format
        RESTORE c 0 "\x01\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x0b\x0012345678" -> -ERR Bad data format
        RESTORE c 0 "\x00\xc3\x01\x80\x7f\x00\x00\x00a\x0b\x0012345678" -> -ERR Bad data format
        RESTORE c 0 "\x0b\x0c\x02\x00\x00\x00\x02\x00\x00\x00\x02\x00\x01\x00\x0b\x0012345678" -> -ERR Bad data format
        RESTORE c 0 "\x0b\x0c\x02\x00\x00\x00\x02\x00\x00\x00\x01\x00\x02\x00\x0b\x0012345678" -> OK
        "#
    ));
}

#[test]
fn a_damaged_payload_is_refused_or_gives_a_value_that_works() {
    let server = TestServer::start();
    let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(3));
    let mut generator = Generator::new(&mut client, 3);
    client.call("DEBUG SET-SKIP-CHECKSUM-VALIDATION 1");
    for _ in 0..8 {
        generator.populate(&mut client);
        client.check("HEXPIRE hash 1000 FIELDS 1 a\nXNACK stream g FAIL IDS 1 1-1");
        for key in ["hash", "list", "set", "sorted-set", "stream", "hyperloglog"] {
            let sound = dump(&mut client, key);
            for _ in 0..40 {
                let mut payload = sound.clone();
                payload[rng.usize(..sound.len().min(400))] = rng.u8(..);
                client.call_words(&[b"RESTORE", key.as_bytes(), b"0", &payload, b"REPLACE"]);
            }
        }
        for _ in 0..100 {
            let command = generator.command();
            generator.run(&mut client, &command);
        }
        client.check("DEBUG RELOAD -> OK");
    }
}

#[test]
fn migrate_moves_keys_and_keeps_those_that_are_refused() {
    let (source, target) = (TestServer::start(), TestServer::with("--requirepass secret"));
    let (mut from, mut to) = (source.client(), target.client());
    let there = format!("MIGRATE 127.0.0.1 {}", target.address().port());
    to.check("AUTH secret\nSELECT 2\nSET taken old");
    from.check(&format!(
        r#"
        MSET a 1 taken new
        RPUSH l x y
        EXPIRE l 1000
        {there} none 2 60000 -> NOKEY
        {there} a 2 60000 -> -ERR Target instance replied with error: NOAUTH...
        {there} a 2 60000 COPY AUTH secret -> OK
        {there} a 2 60000 KEYS l -> -ERR When using MIGRATE KEYS option...
        {there} "" 2 60000 AUTH2 default secret KEYS taken l -> -ERR Target instance replied with error: BUSYKEY...
        EXISTS a taken l -> 2
        {there} "" 2 60000 REPLACE AUTH secret KEYS a taken -> OK
        DBSIZE -> 0
        "#
    ));
    to.check("MGET a taken -> [\"1\", \"new\"]\nLRANGE l 0 -1 -> [\"x\", \"y\"]");
    assert!(to.call("TTL l").integer() > 0);

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    from.check(&format!(
        "SET a 1\nMIGRATE 127.0.0.1 {port} a 0 20 -> -IOERR error or timeout...\nEXISTS a -> 1"
    ));
}
