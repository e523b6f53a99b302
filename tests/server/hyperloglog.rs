use crate::support::{TestServer, check, check_events};

#[test]
fn small_values_have_the_bytes_that_redis_gives_them() {
    check(
        r#"
        PFADD h -> 1
        PFADD h -> 0
        GET h -> "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x7f\xff"
        PFADD h a b c -> 1
        PFCOUNT h -> 3
        PFADD h a -> 0
        GET h -> "HYLL\x01\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00`\xf3\x80P\xb1\x84K\xfb\x80BZ"
        PFDEBUG DECODE h -> "Z:8436 v:1,1 Z:4274 v:2,1 Z:3068 v:1,1 Z:603"
        PFADD h d -> 1
        PFCOUNT h -> 4
        PFCOUNT none -> 0
        "#,
    );
}

#[test]
fn growing_values_have_the_counts_and_bytes_that_redis_gives_them() {
    let server = TestServer::start();
    let (mut client, mut added) = (server.client(), 0);
    for (total, encoding, count, digest) in [
        (100, "sparse", 99, "2325fdc38de5a9af"),
        (1500, "sparse", 1500, "46b0eec65e6483dc"),
        (2000, "dense", 2004, "cc54e7caa7d2266f"),
        (60000, "dense", 59628, "e2eb82cdb6d6b07c"),
    ] {
        let elements: Vec<_> = (added..total).map(|n| format!("element:{n}")).collect();
        added = total;
        client.check(&format!(
            "
            PFADD h {} -> 1
            PFDEBUG ENCODING h -> {encoding}
            PFCOUNT h none -> {count}
            PFCOUNT h -> {count}
            DIGEST h -> \"{digest}\"
            ",
            elements.join(" ")
        ));
    }
}

#[test]
fn a_merge_includes_its_destination_and_is_dense_if_a_source_is() {
    check(
        "
        PFADD a 1 2 3
        PFADD b 3 4
        PFADD c 5
        EXPIREAT c 4000000000
        PFCOUNT a b none -> 4
        PFMERGE c a none -> OK
        PFCOUNT c -> 4
        PFDEBUG ENCODING c -> sparse
        PFDEBUG TODENSE b -> 1
        PFDEBUG TODENSE b -> 0
        PFMERGE c b -> OK
        PFDEBUG ENCODING c -> dense
        PFCOUNT c -> 5
        EXPIRETIME c -> 4000000000
        PFMERGE empty -> OK
        PFCOUNT empty -> 0
        CONFIG SET hll-sparse-max-bytes 20
        PFMERGE empty a
        PFDEBUG ENCODING empty -> dense
        ",
    );
}

#[test]
fn other_values_and_corrupt_ones_are_refused() {
    check(
        r#"
        RPUSH l a
        PFADD l a -> -WRONGTYPE Operation against...
        SET n 1
        PFADD n -> -WRONGTYPE Key is not a valid HyperLogLog string value.
        PFADD h a b c
        APPEND h hello
        PFCOUNT h -> -INVALIDOBJ Corrupted HLL object detected
        PFMERGE m h -> -INVALIDOBJ...
        EXISTS m -> 0
        PFDEBUG GETREG h -> -INVALIDOBJ...
        SETRANGE h 4 "\x00"
        PFCOUNT h -> -WRONGTYPE Key is not a valid...
        SET short "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x00"
        PFADD short a -> -INVALIDOBJ...
        "#,
    );
}

#[test]
fn the_debugging_commands_answer() {
    check(
        "
        PFSELFTEST -> OK
        PFDEBUG GETREG h -> -ERR The specified key does not exist
        PFADD h a
        PFDEBUG GETREG h -> [0, 0, ...0, 2, 0...
        PFDEBUG DECODE h -> -ERR HLL encoding is not sparse
        PFDEBUG other h -> -ERR Unknown PFDEBUG subcommand 'other'
        PFDEBUG SIMD OFF -> disabled
        ",
    );
}

#[test]
fn only_changes_send_events() {
    check_events(
        "
        PFADD h a -> new h, pfadd h
        PFADD h a ->
        PFCOUNT h ->
        PFMERGE m h -> keymiss m, new m, pfadd m
        ",
    );
}
