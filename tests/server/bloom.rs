use crate::support::{Frame, TestServer, check, check_events};

#[test]
fn items_are_added_and_found() {
    check(
        r#"
        BF.ADD f a -> 1
        BF.MADD f a b -> [0, 1]
        BF.EXISTS f a -> 1
        BF.MEXISTS f b c -> [1, 0]
        BF.CARD f -> 2
        BF.INFO f -> [Capacity, 100, Size, ..., Number of items inserted, 2, Expansion rate, 2]
        BF.INFO f FILTERS -> [1]
        BF.DEBUG f -> ["size:2", "bytes:144 bits:1152 hashes:8 hashwidth:64 capacity:100 size:2 ratio:0.005"]
        BF.RESERVE f 0.1 1 -> -ERR item exists
        BF.RESERVE g 1 1 -> -ERR error rate must...
        BF.RESERVE g 1e-300 1000000000 -> -ERR could not create filter
        BF.INSERT g NOCREATE ITEMS a -> -ERR not found
        BF.RESERVE g 0.001 1 NONSCALING -> OK
        DEBUG RELOAD
        TYPE g -> MBbloom--
        HELLO 3
        BF.MADD g a b c -> [#t, -ERR non scaling filter is full]
        BF.INSERT h CAPACITY 1 EXPANSION 3 ITEMS a b -> [#t, #t]
        BF.INFO h CAPACITY -> {Capacity: 4}
        COPY f c
        BF.ADD c z -> #t
        BF.MEXISTS f a z -> [#t, #f]
        BF.EXISTS none a -> #f
    "#,
    );
    check_events("BF.ADD f a -> new f, bf.add f\nBF.ADD f a ->");
}

#[test]
fn chunks_rebuild_a_filter() {
    let server = TestServer::start();
    let mut client = server.client();
    client.check("BF.INSERT f CAPACITY 1 EXPANSION 20000 ITEMS a b c");
    let mut iterator = String::from("0");
    loop {
        let reply = client.call_words(&["BF.SCANDUMP", "f", &iterator]).items();
        iterator = reply[0].text();
        let (Frame::Bulk(chunk), false) = (&reply[1], iterator == "0") else { break };
        let words = [b"BF.LOADCHUNK", &b"g"[..], iterator.as_bytes(), chunk];
        assert_eq!(client.call_words(&words).text(), "OK");
    }
    assert_eq!(client.call("DUMP f"), client.call("DUMP g"));
    client.check("BF.MEXISTS g a c d -> [1, 1, 0]\nBF.LOADCHUNK h 1 x -> -ERR received bad data");
}
