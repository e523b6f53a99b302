use crate::support::{TestServer, check, check_events};

#[track_caller]
fn check_both_forms(transcript: &str) {
    check(transcript);
    TestServer::with("--zset-max-listpack-entries 0").client().check(transcript);
}

#[test]
fn zadd_obeys_its_options() {
    check_both_forms(
        r#"
        ZADD z XX 1 a -> 0
        EXISTS z -> 0
        ZADD z 1 a 2 b inf c -> 3
        ZADD z NX 5 a 5 d -> 1
        ZADD z GT CH 0 a 3 b -> 1
        ZADD z LT CH 0 a 9 b 7 e -> 2
        ZADD z INCR 1.5 a -> "1.5"
        ZADD z GT INCR -1 a -> nil
        ZINCRBY z 2 f -> "2"
        ZINCRBY z -inf c -> -ERR resulting score is not a number (NaN)
        ZADD z 9 a nan b -> -ERR value is not a valid float
        ZADD z 9 a 1 -> -ERR syntax error
        ZADD z NX XX 1 a -> -ERR XX and NX options at the same time are not compatible
        ZADD z NX GT 1 a -> -ERR GT, LT, and/or NX options at the same time are not compatible
        ZADD z INCR 1 a 1 b -> -ERR INCR option supports a single increment-element pair
        ZMSCORE z a b c none -> ["1.5", "3", "inf", nil]
        ZRANK z b -> 2
        ZREVRANK z b WITHSCORE -> [3, "3"]
        ZRANK z none WITHSCORE -> nil[]
        ZREM z a none -> 1
        ZSCORE z a -> nil
        ZCARD z -> 5
        "#,
    );
}

#[test]
fn ranges_go_by_rank_score_and_name() {
    check_both_forms(
        r#"
        ZADD z 1 a 2 b 2 c 3 d
        ZRANGE z -9223372036854775808 9223372036854775807 -> ["a", "b", "c", "d"]
        ZRANGE z 2 1 -> []
        ZRANGE z 0 -5 -> []
        ZREVRANGE z 0 1 WITHSCORES -> ["d", "3", "c", "2"]
        ZRANGE z +inf (1 BYSCORE REV LIMIT 1 5 -> ["c", "b"]
        ZRANGEBYSCORE z 2 1e999 LIMIT 1 -1 -> ["c", "d"]
        ZRANGEBYSCORE z 1 3 LIMIT -1 1 -> []
        ZREVRANGEBYSCORE z (3 2 -> ["c", "b"]
        ZRANGE z 0 1 LIMIT 0 1 -> -ERR syntax error, LIMIT is only supported...
        ZCOUNT z (1 (3 -> 2
        ZCOUNT z nan 1 -> -ERR min or max is not a float
        ZRANGESTORE top z 0 1 REV -> 2
        ZRANGE top 0 -1 -> ["c", "d"]
        ZREMRANGEBYSCORE z 2 2 -> 2
        ZREMRANGEBYRANK z -1 -1 -> 1
        ZRANGE z 0 -1 -> ["a"]
        ZADD names 0 a 0 b 0 c
        ZRANGEBYLEX names (a + -> ["b", "c"]
        ZREVRANGEBYLEX names [b - LIMIT 0 1 -> ["b"]
        ZRANGE names - + BYLEX WITHSCORES -> -ERR syntax error, WITHSCORES not supported...
        ZLEXCOUNT names + + -> 0
        ZLEXCOUNT names a b -> -ERR min or max not valid string range item
        ZREMRANGEBYLEX names - (c -> 2
        "#,
    );
}

#[test]
fn a_small_set_with_names_out_of_order_is_walked_as_in_redis() {
    check(
        r#"
        ZADD z 1 b 2 d 3 a 4 c
        ZRANGEBYLEX z [b + -> ["b", "d", "a", "c"]
        ZRANGEBYLEX z - [c -> ["b"]
        ZREVRANGEBYLEX z + [c -> ["c"]
        ZLEXCOUNT z [d + -> 0
        "#,
    );
}

#[test]
fn sorted_and_plain_sets_combine() {
    check_both_forms(
        r#"
        ZADD z 2 a 3 b inf c
        SADD s b c 7
        ZUNION 2 z s WITHSCORES -> ["7", "1", "a", "2", "b", "4", "c", "inf"]
        ZUNION 2 z s WEIGHTS 0 2 WITHSCORES -> ["a", "0", "7", "2", "b", "2", "c", "2"]
        ZUNION 2 z s WEIGHTS 1 5 AGGREGATE COUNT WITHSCORES -> ["a", "1", "7", "5", "b", "6", "c", "6"]
        ZINTER 2 z s AGGREGATE MIN WITHSCORES -> ["b", "1", "c", "1"]
        ZINTER 2 z z WEIGHTS 1 -1 WITHSCORES -> ["a", "0", "b", "0", "c", "0"]
        ZINTERCARD 2 z s LIMIT 1 -> 1
        ZINTERCARD 2 z none -> 0
        ZDIFF 2 z s WITHSCORES -> ["a", "2"]
        ZDIFF 9 z none none none none none none none s -> ["a"]
        ZINTERSTORE out 2 z s AGGREGATE MAX -> 2
        ZRANGE out 0 -1 WITHSCORES -> ["b", "3", "c", "inf"]
        ZUNIONSTORE s 2 s z -> 4
        ZDIFFSTORE out 2 z s -> 0
        EXISTS out -> 0
        ZUNION 0 z -> -ERR at least 1 input key is needed for 'zunion' command
        ZUNIONSTORE out 9223372036854775807 z -> -ERR syntax error
        ZUNION 1 z WEIGHTS x -> -ERR weight value is not a float
        ZDIFF 1 z WEIGHTS 1 -> -ERR syntax error
        "#,
    );
}

#[test]
fn only_the_large_form_keeps_a_negative_zero() {
    check(
        r#"
        CONFIG SET zset-max-listpack-entries 1
        ZADD z -0 a
        ZSCORE z a -> "0"
        ZADD z 0 b
        ZUNIONSTORE out 1 z WEIGHTS -1
        ZRANGE out 0 -1 WITHSCORES -> ["a", "-0", "b", "-0"]
        "#,
    );
}

#[test]
fn pops_take_from_either_end() {
    check_both_forms(
        r#"
        ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g
        ZPOPMIN z -> ["a", "1"]
        ZPOPMAX z 2 -> ["g", "7", "f", "6"]
        ZPOPMAX z 0 -> []
        ZPOPMAX z -1 -> -ERR value is out of range, must be positive
        BZPOPMAX none z 0 -> ["z", "e", "5"]
        ZMPOP 2 none z MIN -> ["z", [["b", "2"]]]
        ZMPOP 9223372036854775807 z MIN -> -ERR syntax error
        ZMPOP 1 z MIN COUNT 0 -> -ERR count should be greater than 0
        BZMPOP 0 1 z MAX COUNT 9223372036854775807 -> ["z", [["d", "4"], ["c", "3"]]]
        ZMPOP 1 z MIN -> nil[]
        BZPOPMIN z 0.001 -> nil[]
        MULTI
        BZMPOP 0 1 z MIN
        EXEC -> [nil[]]
        "#,
    );
}

#[test]
fn resp3_has_doubles_and_pairs() {
    check(
        r#"
        HELLO 3
        ZADD z 1.5 a
        ZSCORE z a -> ,1.5
        ZRANGE z 0 0 WITHSCORES -> [["a", ,1.5]]
        ZRANDMEMBER z -1 WITHSCORES -> [["a", ,1.5]]
        ZSCAN z 0 -> ["0", ["a", "1.5"]]
        ZPOPMIN z 1 -> [["a", ,1.5]]
        ZINCRBY z 2 b -> ,2
        ZPOPMIN z -> ["b", ,2]
        "#,
    );
}

#[test]
fn blocked_pops_are_served_in_order_of_arrival() {
    let server = TestServer::start();
    let mut first = server.blocked("BZPOPMIN other z 0");
    let mut second = server.blocked("BZMPOP 0 2 z other MAX COUNT 2");
    let mut third = server.blocked("BZPOPMAX z 0");
    let mut writer = server.client();
    writer.check("SADD z wrong \n DEL z \n ZADD z 1 a 2 b 3 c -> 3 \n EXISTS z -> 0");
    first.expect(r#"["z", "a", "1"]"#);
    second.expect(r#"["z", [["c", "3"], ["b", "2"]]]"#);
    writer.check("SADD s d \n ZUNIONSTORE z 1 s -> 1");
    third.expect(r#"["z", "d", "1"]"#);
}

#[test]
fn each_change_sends_its_events() {
    check_events(
        "
        ZADD z 0 a 0 b 0 c 0 d 0 e 0 f -> new z, zadd z
        ZADD z 0 a ->
        ZINCRBY z 0 a ->
        ZREMRANGEBYLEX z - [a -> zremrangebylex z
        ZINCRBY z 1 b -> zincr z
        ZRANGESTORE out z 0 0 -> new out, zrangestore out
        ZUNIONSTORE out 1 z -> overwritten out, zunionstore out
        ZINTERSTORE out 1 z -> overwritten out, zinterstore out
        ZDIFFSTORE out 2 z z -> del out
        ZREMRANGEBYSCORE z 1 1 -> zremrangebyscore z
        ZREMRANGEBYRANK z 0 0 -> zremrangebyrank z
        ZREM z d -> zrem z
        ZPOPMAX z -> zpopmax z
        BZMPOP 0 1 z MIN -> zpopmin z, del z
        ",
    );
}
