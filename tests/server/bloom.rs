//! What json/cases/bloom.txt cannot say.

use crate::json::payloads::{BAD_DATA, check_damage, dump, restore, trusting_client};
use crate::support::{Client, Frame, TestServer, check_events};

#[test]
fn each_change_sends_its_event_and_nothing_else_does() {
    check_events(
        "
        BF.RESERVE f 0.01 10 -> new f, bf.reserve f
        BF.ADD f a -> bf.add f
        BF.ADD f a ->
        BF.MADD f a b -> bf.madd f
        BF.INSERT g NOCREATE ITEMS a ->
        BF.INSERT g ITEMS a -> new g, bf.insert g
        BF.LOADCHUNK g 2 x -> bf.loadchunk g
        ",
    );
}

/// The next iterator, and the chunk.
fn scan(client: &mut Client, iterator: i64) -> (i64, Vec<u8>) {
    let reply = client.call(&format!("BF.SCANDUMP f {iterator}")).items();
    let Frame::Bulk(chunk) = &reply[1] else { panic!("{} is no chunk", reply[1]) };
    (reply[0].integer(), chunk.clone())
}

fn load(client: &mut Client, iterator: i64, chunk: &[u8]) -> String {
    let iterator = iterator.to_string();
    client.call_words(&[b"BF.LOADCHUNK", &b"g"[..], iterator.as_bytes(), chunk]).to_string()
}

#[test]
fn chunks_rebuild_a_filter() {
    let server = TestServer::start();
    for (protocol, size, chunks) in [(2, "1 EXPANSION 20000", 3), (3, "14000000", 3)] {
        let mut client = server.client();
        client
            .check(&format!("HELLO {protocol}\nFLUSHALL\nBF.INSERT f CAPACITY {size} ITEMS a b c"));
        let (mut iterator, mut count) = (0, 0);
        while let (next @ 1.., chunk) = scan(&mut client, iterator) {
            assert!(chunk.len() <= 16 << 20);
            assert_eq!(load(&mut client, next, &chunk), "OK");
            (iterator, count) = (next, count + 1);
        }
        assert_eq!(count, chunks);
        assert!(dump(&mut client, "f") == dump(&mut client, "g"));
        client.check("HELLO 2\nBF.MEXISTS g a c d -> [1, 1, 0]");
    }
}

#[test]
fn a_damaged_header_is_refused_or_gives_a_small_filter_that_works() {
    let server = TestServer::start();
    let (mut client, mut refused) = (server.client(), 0);
    client.check("BF.INSERT f CAPACITY 1 ITEMS a b");
    let sound = scan(&mut client, 0).1;
    for bit in 0..sound.len() * 8 {
        let mut header = sound.clone();
        header[bit / 8] ^= 1 << (bit % 8);
        match load(&mut client, 1, &header).as_str() {
            "OK" => {
                assert!(client.call("MEMORY USAGE g").integer() < 1000, "{bit}");
                client.check("BF.MADD g a b c d\nBF.DEBUG g\nDEL g -> 1");
            }
            error => {
                assert_eq!(error, "-ERR received bad data");
                refused += 1;
            }
        }
    }
    assert!(refused > sound.len() * 3);
    let too_many =
        [&sound[..8], &1025_u32.to_le_bytes(), &sound[12..20], &sound[20..73].repeat(1025)]
            .concat();
    for header in [&sound[..0], &sound[..8], &sound[..20], &sound[..73], &too_many] {
        assert_eq!(load(&mut client, 1, header), "-ERR received bad data");
    }
    client.check("EXISTS g -> 0");
}

#[test]
fn a_payload_comes_back_and_a_damaged_one_is_refused_or_works() {
    let server = TestServer::start();
    let mut client = trusting_client(&server);
    client.check("BF.INSERT f CAPACITY 1 ITEMS a b");
    let payload = dump(&mut client, "f");
    assert!(payload.starts_with(b"\x07\x81\x30\x16\xe5\xa2\x89\xbe\xf8\x04"));
    assert_eq!(restore(&mut client, &payload), "OK");
    assert_eq!(client.call("BF.DEBUG r"), client.call("BF.DEBUG f"));
    client.check("BF.MEXISTS r a b c -> [1, 1, 0]");

    // The first layer claims 512 MB, and has eight bytes.
    let at = payload.windows(3).position(|it| it == b"\x02\x40\x40").unwrap();
    let claim = [&payload[..=at], b"\x80\xff\xff\xff\xc0", &payload[at + 3..]].concat();
    assert_eq!(restore(&mut client, &claim), BAD_DATA);
    check_damage(&mut client, &payload, "BF.MADD r a b c d\nBF.DEBUG r\nDUMP r");
}

#[test]
fn a_filter_stops_growing_at_1024_layers_and_at_2_gb() {
    const STOPPED: &str = "-ERR problem inserting into filter";
    let server = TestServer::start();
    let items = |count| (0..count).map(|n| format!(" {n}")).collect::<String>();
    server.client().check(&format!(
        "
        BF.INSERT f CAPACITY 1 EXPANSION 1 ITEMS{} -> [..., {STOPPED}]
        BF.INFO f FILTERS -> [1024]
        BF.INSERT g CAPACITY 1 ERROR 0.0001 EXPANSION 32768 ITEMS{} -> [..., {STOPPED}]
        BF.INFO g FILTERS -> [2]
        DEBUG RELOAD
        BF.EXISTS f 0 -> 1
        BF.CARD g -> 32769
        ",
        items(4000),
        items(34_000),
    ));
}
