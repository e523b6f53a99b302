use crate::support::{TestServer, check, check_events, wait_until};

#[test]
fn fields_are_stored_read_and_removed() {
    check(
        r#"
        HSET h b 1 a 22 b 3 -> 2
        HSET h a 1 c -> -ERR wrong number of arguments for 'hset' command
        HMSET h c 4 -> OK
        HSETNX h c 5 -> 0
        HSETNX h d 5 -> 1
        HGET h a -> "22"
        HMGET h c z -> ["4", nil]
        HMGET none c -> [nil]
        HEXISTS h z -> 0
        HSTRLEN h a -> 2
        HDEL h d d z -> 1
        HLEN h -> 3
        HKEYS h -> ["b", "a", "c"]
        HVALS h -> ["3", "22", "4"]
        HELLO 3
        HGETALL h -> {"b": "3", "a": "22", "c": "4"}
        HGETALL none -> {}
        HGETDEL h FIELDS 4 a a b c -> ["22", nil, "3", "4"]
        EXISTS h -> 0
        SET s 1
        HGET s a -> -WRONGTYPE...
        "#,
    );
}

#[test]
fn the_settings_end_the_small_form() {
    check(
        r#"
        CONFIG SET hash-max-ziplist-entries 2 hash-max-listpack-value 3
        HSET h a 1 b 2
        OBJECT ENCODING h -> "listpack"
        HSET h c 3
        OBJECT ENCODING h -> "hashtable"
        HSET long a 1234
        OBJECT ENCODING long -> "hashtable"
        "#,
    );
}

#[test]
fn counters_keep_their_deadlines_and_refuse_bad_sums() {
    check(
        r#"
        HINCRBY h n 9223372036854775807 -> 9223372036854775807
        HINCRBY h n 1 -> -ERR increment or decrement would overflow
        HINCRBYFLOAT h f 0.1 -> "0.1"
        HPEXPIREAT h 4000000000000 FIELDS 2 n f
        HINCRBYFLOAT h f 0.2 -> "0.3"
        HINCRBY h n -1
        HPEXPIRETIME h FIELDS 2 n f -> [4000000000000, 4000000000000]
        HINCRBY h f 1 -> -ERR hash value is not an integer
        HSET h text x huge inf
        HINCRBYFLOAT h text 1 -> -ERR hash value is not a float
        HINCRBYFLOAT h huge 1 -> -ERR increment would produce NaN or Infinity
        HINCRBYFLOAT none f inf -> -ERR value is NaN or Infinity
        EXISTS none -> 0
        "#,
    );
}

#[test]
fn deadlines_obey_their_conditions_in_both_forms() {
    for entries in [0, 512] {
        TestServer::with(&format!("--hash-max-listpack-entries {entries}")).client().check(
            r#"
            HSET h a 1 b 2 c 3
            HPEXPIREAT h 4000000000001 FIELDS 2 a z -> [1, -2]
            HEXPIRETIME h FIELDS 3 a b z -> [4000000001, -1, -2]
            HEXPIREAT h 4100000000 GT FIELDS 2 a b -> [1, 0]
            HEXPIREAT h 4200000000 FIELDS 2 a b LT -> [0, 1]
            HEXPIRE h 1000 NX FIELDS 2 a c -> [0, 1]
            HTTL h FIELDS 1 c -> [...]
            HPERSIST h FIELDS 3 c c z -> [1, -1, -2]
            HPTTL h FIELDS 1 c -> [-1]
            HPEXPIRE h 0 XX FIELDS 3 a a c -> [2, -2, 0]
            HSET h b 4
            HTTL h FIELDS 1 b -> [-1]
            MULTI
            HPEXPIRE h 1400 FIELDS 1 b
            HPTTL h FIELDS 1 b
            HTTL h FIELDS 1 b
            EXEC -> [[1], [1400], [2]]
            HEXPIRE none 1 FIELDS 1 a -> [-2]
            EXISTS none -> 0
            "#,
        );
    }
}

#[test]
fn values_and_deadlines_change_in_one_step() {
    check(
        r#"
        HSETEX h FXX FIELDS 1 a 1 -> 0
        EXISTS h -> 0
        HSETEX h FNX PXAT 4000000000000 FIELDS 2 a 1 b 2 -> 1
        HSETEX h FNX FIELDS 2 c 1 b 3 -> 0
        HSETEX h FIELDS 2 a 5 c 6 KEEPTTL -> 1
        HSETEX h FXX FIELDS 1 b 7 -> 1
        HPEXPIRETIME h FIELDS 3 a b c -> [4000000000000, -1, -1]
        HGETEX h EXAT 4100000000 FIELDS 2 b z -> ["7", nil]
        HGETEX h PERSIST FIELDS 1 a -> ["5"]
        HGETEX h FIELDS 1 b -> ["7"]
        HEXPIRETIME h FIELDS 2 a b -> [-1, 4100000000]
        HGETEX h PXAT 1 FIELDS 2 a a -> ["5", nil]
        HSETEX h EX 0 FIELDS 1 b 1 -> 1
        HGETALL h -> ["c", "6"]
        "#,
    );
}

#[test]
fn bad_field_blocks_change_nothing() {
    check(
        r#"
        HSET h a 1
        HEXPIRE h -1 FIELDS 1 a -> -ERR invalid expire time, must be >= 0
        HEXPIRE h 9223372036854775807 FIELDS 1 a -> -ERR invalid expire time in 'hexpire' command
        HPEXPIREAT h 70368744177664 FIELDS 1 a -> -ERR invalid expire time in 'hpexpireat' command
        HEXPIRE h 0 NX GT FIELDS 1 a -> -ERR Multiple condition flags specified
        HEXPIRE h 0 FIELDS 2 a -> -ERR wrong number of arguments
        HEXPIRE h 0 FIELDS 1 a b -> -ERR unknown argument: b
        HEXPIRE h 0 FIELDS 0 a -> -ERR Parameter `numFields` should be greater than 0
        HEXPIRE h 0 NX NX NX -> -ERR missing FIELDS argument
        HEXPIRE h 0 NX FIELDS 1 -> -ERR FIELDS requires at least numfields and one field argument
        HGETDEL h FIELDS 2 a -> -ERR The `numfields` parameter must match the number of arguments
        HTTL h FIELD 1 a -> -ERR Mandatory argument FIELDS is missing or not at the right position
        HPERSIST h FIELDS x a -> -ERR Number of fields must be a positive integer
        HGETEX h EX 0 PERSIST FIELDS 1 a -> -ERR Only one of EX, PX, EXAT, PXAT or PERSIST...
        HGETEX h FIELDS 1 a EX -> -ERR missing expire time
        HGETEX h FIELDS 1 a FIELDS 1 a -> -ERR FIELDS keyword specified multiple times
        HSETEX h FNX FXX FIELDS 1 a 2 -> -ERR Only one of FXX or FNX arguments can be specified
        HSETEX h FIELDS 9223372036854775807 a 2 -> -ERR invalid number of fields
        HGETALL h -> ["a", "1"]
        "#,
    );
}

#[test]
fn fields_expire_without_being_asked_for() {
    let server = TestServer::with("--notify-keyspace-events Khg");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("SUBSCRIBE __keyspace@0__:h");
    client.call("HSETEX h PX 1 FIELDS 1 a 1");
    for event in ["hset", "hexpire", "hexpired", "del"] {
        listener.expect(&format!(r#"[..., "{event}"]"#));
    }
    client.check("HSET h a 1 b 2 \n HPEXPIRE h 1 FIELDS 1 a");
    wait_until(|| client.call("HKEYS h").sorted() == ["b"]);
}

#[test]
fn scans_and_random_picks_have_their_shapes() {
    check(
        r#"
        HSET h a 1 b 2
        HSCAN h 0 COUNT 1 -> ["0", ["a", "1", "b", "2"]]
        HSCAN h 0 MATCH b NOVALUES -> ["0", ["b"]]
        HSCAN none 0 -> ["0", []]
        HSCAN h x -> -ERR invalid cursor
        HRANDFIELD h 5 WITHVALUES -> ["a", "1", "b", "2"]
        HDEL h b
        HRANDFIELD h -> "a"
        HRANDFIELD none -> nil
        HRANDFIELD h 1 VALUES -> -ERR syntax error
        HRANDFIELD h -9223372036854775807 WITHVALUES -> -ERR value is out of range
        HELLO 3
        HRANDFIELD h -2 WITHVALUES -> [["a", "1"], ["a", "1"]]
        "#,
    );
}

#[test]
fn each_change_sends_its_events() {
    check_events(
        "
        HSET h a 1 b 2 c 3 -> new h, hset h
        HSETNX h a 1 ->
        HINCRBY h a 1 -> hincrby h
        HINCRBYFLOAT h a 1 -> hincrbyfloat h
        HEXPIRE h 1000 FIELDS 2 a b -> hexpire h
        HEXPIRE h 1000 NX FIELDS 1 a ->
        HPERSIST h FIELDS 1 a -> hpersist h
        HGETEX h PERSIST FIELDS 2 a b -> hpersist h
        HGETEX h EX 1000 FIELDS 1 a -> hexpire h
        HSETEX h EX 1000 FIELDS 1 a 1 -> hset h, hexpire h
        HEXPIRE h 0 FIELDS 1 a -> hdel h
        HGETDEL h FIELDS 1 b -> hdel h
        HDEL h c -> hdel h, del h
        HPERSIST h FIELDS 1 a ->
        HTTL h FIELDS 1 a -> keymiss h
        HSETEX h EXAT 1 FIELDS 1 a 1 -> new h, hset h, hdel h, del h
        ",
    );
}
