use crate::support::{Frame, TestServer, check, check_events};

#[test]
fn bits_are_set_in_any_string() {
    check(
        r#"
        GETBIT b 9 -> 0
        SETBIT b 9 1 -> 0
        SETBIT b 9 1 -> 1
        SETBIT b 16 0 -> 0
        GET b -> "\x00@\x00"
        SET n 10
        GETBIT n 7 -> 1
        SETBIT n 6 1 -> 0
        INCR n -> 31
        SETBIT b 4294967296 1 -> -ERR bit offset is not an integer or out of range
        GETBIT b -1 -> -ERR bit offset is not an integer or out of range
        SETBIT b 0 2 -> -ERR bit is not an integer or out of range
        RPUSH l a
        SETBIT l 0 0 -> -WRONGTYPE...
        "#,
    );
}

#[test]
fn ranges_count_in_bytes_or_bits_from_either_end() {
    check(
        r#"
        SET b "\xff\xf0\x0f\xff"
        BITCOUNT b -> 24
        BITCOUNT b 1 -2 -> 8
        BITCOUNT b 5 21 BIT -> 9
        BITCOUNT b 2 3 BIT -> 2
        BITCOUNT b -100 -200 -> 0
        BITCOUNT b -9223372036854775808 9223372036854775807 -> 24
        BITCOUNT b 9223372036854775807 -1 -> 0
        BITCOUNT none 0 -> -ERR syntax error
        BITPOS b 0 -> 12
        BITPOS b 1 13 -1 BIT -> 20
        BITPOS b 1 13 19 BIT -> -1
        BITPOS b 0 3 -> 32
        BITPOS b 0 3 -1 -> -1
        BITPOS b 0 4 -> -1
        BITPOS none 0 -> 0
        BITPOS none 1 -> -1
        BITPOS b 2 -> -ERR The bit argument must be 1 or 0.
        "#,
    );
}

#[test]
fn a_lone_bit_is_found_anywhere_in_a_long_string() {
    let server = TestServer::start();
    let mut client = server.client();
    for offset in [0, 7, 1023, 1024, 5000, 8199] {
        client.check(&format!(
            "
            SETBIT b 8199 0
            SETBIT b {offset} 1
            BITPOS b 1 -> {offset}
            BITOP NOT inverse b -> 1025
            BITPOS inverse 0 -> {offset}
            BITCOUNT inverse -> 8199
            DEL b
            "
        ));
    }
}

#[test]
fn bitop_agrees_with_counting_each_bit() {
    type Rule = fn(bool, usize) -> bool;
    let rules: [(&str, Rule); 7] = [
        ("AND", |first, others| first && others == 2),
        ("OR", |first, others| first || others > 0),
        ("XOR", |first, others| first != (others == 1)),
        ("DIFF", |first, others| first && others == 0),
        ("DIFF1", |first, others| !first && others > 0),
        ("ANDOR", |first, others| first && others > 0),
        ("ONE", |first, others| usize::from(first) + others == 1),
    ];
    let (server, mut rng) = (TestServer::start(), fastrand::Rng::with_seed(1));
    let mut client = server.client();
    for lens in [[9001, 4096, 5000], [3, 8200, 4097], [0, 1, 70]] {
        let sources = lens.map(|len| (0..len).map(|_| rng.u8(..)).collect::<Vec<_>>());
        client.call_words(&[b"MSET", &b"a"[..], &sources[0], b"b", &sources[1], b"c", &sources[2]]);
        for (name, rule) in rules {
            let byte = |index: usize| {
                let bits = (0..8).map(|bit| 1 << bit).filter(|bit| {
                    let has = |source: &&Vec<u8>| source.get(index).is_some_and(|it| it & bit != 0);
                    rule(has(&&sources[0]), sources[1..].iter().filter(has).count())
                });
                bits.sum::<u8>()
            };
            let expected: Vec<u8> = (0..lens.into_iter().max().unwrap()).map(byte).collect();
            let ones: u32 = expected.iter().map(|byte| byte.count_ones()).sum();
            client.check(&format!(
                "BITOP {name} d a b c -> {} \n BITCOUNT d -> {ones}",
                expected.len()
            ));
            assert!(client.call("GET d") == Frame::Bulk(expected), "{name} of {lens:?}");
        }
    }
}

#[test]
fn bitop_replaces_its_destination_or_leaves_it_whole() {
    check(
        r#"
        SET a 12 EX 1000
        RPUSH l x
        BITOP OR a a l -> -WRONGTYPE...
        BITOP NOT a a a -> -ERR BITOP NOT must be called with a single source key.
        BITOP diff1 a a -> -ERR BITOP DIFF1 must be called with at least two source keys.
        BITOP NAND a a -> -ERR syntax error
        BITOP OR a a none -> 2
        GET a -> "12"
        TTL a -> -1
        BITOP AND l none -> 0
        EXISTS l -> 0
        "#,
    );
}

#[test]
fn fields_wrap_saturate_or_fail() {
    check(
        r#"
        BITFIELD f GET u8 0 -> [0]
        EXISTS f -> 0
        BITFIELD f SET u8 #1 200 GET i8 8 GET u4 6 -> [0, -56, 3]
        BITFIELD f INCRBY u8 8 100 OVERFLOW SAT INCRBY i8 8 100 -> [44, 127]
        BITFIELD f OVERFLOW FAIL INCRBY i8 8 1 INCRBY i8 8 -255 -> [nil, -128]
        BITFIELD f OVERFLOW SAT SET u8 0 -1 GET u8 0 -> [0, 255]
        BITFIELD g SET i64 7 9223372036854775807 INCRBY i64 7 1 -> [0, -9223372036854775808]
        GET g -> "\x01\x00\x00\x00\x00\x00\x00\x00\x00"
        BITFIELD h OVERFLOW FAIL SET u1 15 2 -> [nil]
        STRLEN h -> 2
        BITFIELD_RO f GET u16 0 GET u63 1000 -> [65408, 0]
        BITFIELD_RO f SET u8 0 0 -> -ERR BITFIELD_RO only supports the GET subcommand
        BITFIELD f SET u8 0 0 GET u64 0 -> -ERR Invalid bitfield type...
        BITFIELD f GET u8 #2305843009213693952 -> -ERR bit offset is not an integer or out of range
        BITFIELD f OVERFLOW NEVER -> -ERR Invalid OVERFLOW type specified
        GET f -> "\xff\x80"
        COMMAND GETKEYSANDFLAGS BITFIELD f GET u8 0 -> [["f", [RO, access]]]
        COMMAND GETKEYSANDFLAGS BITFIELD f SET u8 0 0 -> [["f", [RW, access, update]]]
        "#,
    );
}

#[test]
fn only_changes_send_events() {
    check_events(
        "
        SETBIT b 0 0 -> new b, setbit b
        SETBIT b 1 0 ->
        SETBIT b 1 1 -> setbit b
        BITFIELD b SET u2 0 1 ->
        BITFIELD b INCRBY u2 0 1 SET u2 8 0 -> setbit b
        BITOP NOT c b -> new c, set c
        BITOP NOT c b -> overwritten c, set c
        BITOP NOT c none -> keymiss none, del c
        ",
    );
}
