use crate::support::{check, check_events};

#[test]
fn elements_sort_as_numbers_or_as_text() {
    check(
        r#"
        RPUSH l 10 9 -1.5 9.0 0x1
        SORT l -> ["-1.5", "0x1", "9", "9.0", "10"]
        SORT l ALPHA DESC -> ["9.0", "9", "10", "0x1", "-1.5"]
        SORT_RO l LIMIT 1 2 -> ["0x1", "9"]
        SORT l LIMIT -5 1 -> ["-1.5"]
        SORT l LIMIT 4 9223372036854775807 -> ["10"]
        SORT l LIMIT 9223372036854775807 -1 -> []
        SADD s 1 ""
        SORT s -> -ERR One or more scores can't be converted into double
        SORT none -> []
        SET text 1
        SORT text -> -WRONGTYPE...
        SORT l LIMIT 1 -> -ERR syntax error
        SORT_RO l STORE out -> -ERR syntax error
        "#,
    );
}

#[test]
fn patterns_lead_to_strings_and_fields() {
    check(
        r#"
        RPUSH l a b c
        MSET weight:a 2 weight:b -1 "arrow:a->" found
        HSET item:a name z
        HSET item:c name y
        SORT l BY weight:* -> ["b", "c", "a"]
        SORT_RO l BY item:*->name ALPHA GET # GET item:*->name -> ["b", nil, "c", "y", "a", "z"]
        SORT l ALPHA LIMIT 0 1 GET item:* GET weight:*->name GET constant -> [nil, nil, nil]
        SORT l ALPHA LIMIT 0 1 GET "arrow:*->" -> ["found"]
        SORT l BY weight:* GET weight:* STORE l -> 3
        LRANGE l 0 -1 -> ["-1", "", "2"]
        MULTI
        SORT l BY weight:* GET weight:*
        EXEC -> [[nil, nil, nil]]
        "#,
    );
}

#[test]
fn a_constant_pattern_keeps_the_order() {
    check(
        r#"
        RPUSH l c a b
        SORT l BY nosort DESC LIMIT 0 2 -> ["b", "a"]
        ZADD z 1 c 2 a 3 b
        SORT z BY nosort LIMIT 1 5 -> ["a", "b"]
        SADD s c a b
        SORT s BY nosort LIMIT 0 2 -> ["c", "a"]
        "#,
    );
}

#[test]
fn what_is_stored_does_not_depend_on_a_sets_order() {
    check(
        r#"
        SADD s c a b
        SORT s BY nosort STORE out
        LRANGE out 0 -1 -> ["a", "b", "c"]
        SORT s BY none:* ALPHA STORE ignored STORE out
        LRANGE out 0 -1 -> ["a", "b", "c"]
        COMMAND GETKEYS SORT s STORE ignored GET store STORE out -> ["s", "out"]
        "#,
    );
}

#[test]
fn storing_sends_its_events() {
    check_events(
        "
        SADD s 1
        SORT s STORE out -> new out, sortstore out
        SORT s STORE s -> overwritten s, type_changed s, sortstore s
        SORT none STORE out -> keymiss none, del out
        ",
    );
}
