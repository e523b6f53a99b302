//! Rights, limits and time.

use super::{check, server};
use crate::support::wait_until;

#[test]
fn a_user_must_be_able_to_read_all_that_an_index_covers() {
    let refused = "-NOPERM User does not have the required permissions to query the index";
    check(&format!(
        r#"
        FT.CREATE own PREFIX 1 app:a: SCHEMA t TEXT g TAG
        FT.CREATE wide PREFIX 2 app:a: secret: SCHEMA t TEXT g TAG
        FT.ALIASADD live wide
        HSET app:a:1 t x
        HSET secret:1 t x
        ACL SETUSER ann on nopass +@search +@connection %R~app:* ~secret: ~secret:?
        AUTH ann any
        FT.SEARCH own x NOCONTENT -> [1, "app:a:1"]
        FT.SEARCH wide x -> {refused}
        FT.SEARCH live x -> {refused}
        FT.AGGREGATE wide * -> {refused}
        FT.TAGVALS wide g -> {refused}
        FT.SPELLCHECK wide y -> {refused}
        FT.INFO wide -> {refused}
        FT.CURSOR READ wide 1 -> {refused}
        FT.GET wide secret:11 -> -NOPERM No permissions to access a key
        FT.CREATE all SCHEMA t TEXT -> {refused}
        FT.ALIASUPDATE live own -> {refused}
        FT.DROPINDEX own DD -> {refused}
        FT.CREATE brief PREFIX 1 app: TEMPORARY 1 SCHEMA t TEXT -> {refused}
        FT.DROPINDEX own -> OK
        "#
    ));
}

#[test]
fn bad_input_is_refused_with_its_place_or_its_limit() {
    let server = server("");
    let mut client = server.client();
    client.check(
        r#"
        FT.CREATE i SCHEMA t TEXT g TAG n NUMERIC SORTABLE
        HSET a t x n 1
        FT.SEARCH i "red (blue" -> -SEARCH_SYNTAX Syntax error at offset 5 near blue
        FT.SEARCH i "x @n:[1 two]" -> -SEARCH_PARSE_ARGS Bad upper range: two
        FT.SEARCH i "x @m:y" DIALECT 2 -> -SEARCH_SYNTAX Unknown field at offset 2 near m
        FT.SEARCH i x LIMIT 0 1000001 -> -SEARCH_LIMIT_OVER LIMIT exceeds maximum of 1000000
        FT.AGGREGATE i x APPLY "@n + )" AS y -> -SEARCH_SYNTAX Syntax error at offset 5 near ')'
        FT.CREATE j ON JSON SCHEMA $.[ TEXT -> -SEARCH_QUERY_BAD Invalid JSONPath...
        "#,
    );
    let deep = |opening: &str| opening.repeat(100_000);
    for (query, limit) in [
        (deep("("), "nested"),
        (deep("-"), "nested"),
        (deep("@t:"), "nested"),
        ("x ".repeat(100_001), "100000 terms"),
        ("x".repeat(5 << 20), "4 MB"),
        (format!("x{}", "=>{$weight: 1}".repeat(17)), "16 attributes"),
        (format!("%{}%", "x".repeat(300)), "256 characters"),
    ] {
        for dialect in ["1", "2"] {
            let refusal = client.call_words(&["FT.SEARCH", "i", &query, "DIALECT", dialect]).text();
            assert!(
                refusal.starts_with("SEARCH_LIMIT_OVER") && refusal.contains(limit),
                "{refusal}"
            );
        }
    }
    // The deepest that is allowed fits on a worker's stack.
    let deepest = format!("{}x{}", "(x | x ".repeat(126), ")".repeat(126));
    assert_eq!(
        client.call_words(&["FT.SEARCH", "i", &deepest, "NOCONTENT", "DIALECT", "2"]).to_string(),
        r#"[1, "a"]"#
    );
    let deepest = format!("{}@n{}", "abs(".repeat(128), ")".repeat(128));
    client.check(&format!(r#"FT.AGGREGATE i x APPLY {deepest} AS y -> [1, ["n", "1", "y", "1"]]"#));
    let doubling = "APPLY \"format('%s%s', @y, @y)\" AS y ".repeat(30);
    client.check(&format!(
        "FT.AGGREGATE i x APPLY \"'ab'\" AS y {doubling} -> -SEARCH_LIMIT_OVER An expression may..."
    ));
}

/// It makes 10^12 groups of one row, and so never ends by itself.
fn endless() -> String {
    let lists: String = (0..4).map(|at| format!(" APPLY split(@g) AS l{at}")).collect();
    format!("FT.AGGREGATE i * LOAD 1 g{lists} GROUPBY 4 @l0 @l1 @l2 @l3")
}

#[test]
fn a_long_query_stalls_nobody_and_ends_with_an_error() {
    let server = server("--io-threads 1");
    let (mut client, mut slow) = (server.client(), server.client());
    client.check(&format!("FT.CREATE i SCHEMA g TAG\nHSET a g {}", ["x"; 1000].join(",")));
    client.check(&format!("{} TIMEOUT 20 -> -SEARCH_TIMEOUT Timeout limit was reached", endless()));

    let id = slow.call("CLIENT ID");
    slow.send(&endless());
    wait_until(|| client.info_number("search_long_queries_running") == 1);
    client.check(
        r#"
        HSET a other 1
        HSET b g y
        FT.SEARCH i @g:{y} -> [1, "b", ["g", "y"]]
        FT.DROPINDEX i
        FLUSHALL
        "#,
    );
    client.check(&format!("CLIENT KILL ID {id} -> 1"));
    wait_until(|| client.info_number("search_long_queries_running") == 0);
}
