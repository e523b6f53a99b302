//! Each limit in docs/json.md.

use super::cases::play;
use crate::support::TestServer;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn no_change_nests_more_than_127_containers() {
    let (deepest, too_deep, innermost) = (nested(127), nested(128), "[0]".repeat(126));
    play(&format!(
        r#"
        JSON.SET n $ {deepest}
        JSON.SET n $ {too_deep} -> -recursion limit exceeded...
        JSON.SET n $[0] {deepest} -> -ERR recursion limit exceeded
        JSON.SET d $.new {deepest} -> -ERR recursion limit exceeded
        JSON.MSET n ${innermost} [[]] -> OK
        JSON.MERGE n ${innermost} '{{"a":{{}}}}' -> -ERR recursion limit exceeded
        JSON.ARRAPPEND n $..* [] -> -ERR recursion limit exceeded
        JSON.ARRINSERT n ${innermost} 0 {{}} -> -ERR recursion limit exceeded
        DEBUG RELOAD
        JSON.GET n -> "{deepest}"
        JSON.ARRAPPEND n ${innermost} 1 -> [1]
        "#
    ));
}

#[test]
fn paths_have_a_length_and_a_depth() {
    let name = "a".repeat((64 << 10) - 2);
    let parentheses = |count| format!("$.l[?{}@>2{}]", "(".repeat(count), ")".repeat(count));
    // Each filter walks to the bottom of the document, on top of the one around it.
    let filters = |count| {
        let down = format!("${}", "[0]".repeat(126));
        format!("{}{down}{}", format!("{down}[?(").repeat(count), ")]".repeat(count))
    };
    play(&format!(
        r#"
        JSON.GET d $.{name} -> "[]"
        JSON.GET d $.{name}a -> -ERR JSON Path error: the path is too long...
        JSON.GET d {} -> "[3]"
        JSON.GET d {} -> -ERR JSON Path error: parentheses are nested too deeply...
        JSON.SET n $ {}
        JSON.GET n {} -> "[7]"
        JSON.GET n {} -> -ERR JSON Path error: filters are nested too deeply...
        "#,
        parentheses(32),
        parentheses(33),
        nested(127).replace("[]", "[7]"),
        filters(4),
        filters(5),
    ));
    let server = TestServer::start();
    let path = format!("$.{name}");
    for (count, expected) in [(64, "nil"), (65, "-ERR the paths are longer than 4 MB in all")] {
        let words = [vec!["JSON.GET", "none"], vec![&path; count]].concat();
        assert_eq!(server.client().call_words(&words).to_string(), expected);
    }
}

#[test]
fn a_regular_expression_has_a_size() {
    let longest = format!("x|{}", "y".repeat(4094));
    play(&format!(
        r#"
        JSON.GET d '$.o[?(@ =~ "{longest}")]' -> "['x']"
        JSON.DEL d '$.o[?(@ =~ "{longest}y")]' -> -ERR the regular expression is larger than...
        JSON.DEL d '$.o[?(@ =~ "x|(y{{1000}}){{1000}}")]' -> -ERR the regular expression is larger than...
        JSON.GET d .o.a -> "'x'"
        "#
    ));
}

/// A JSONPath that matches an array's first value so many times.
fn repeating(count: usize) -> String {
    format!("$[{}0]", "0,".repeat(count - 1))
}

#[test]
fn a_search_and_its_reply_have_a_size() {
    const TOO_MUCH: &str = "-ERR the path matches too many values or takes too many steps";
    let (numbers, often) = ("0,".repeat(10_000), repeating(10_000));
    let indent = "_".repeat(100_000);
    TestServer::start().client().check(&format!(
        r#"
        HELLO 3
        JSON.SET n $ [[{numbers}0]]
        JSON.DEL n {often}[*] -> {TOO_MUCH}
        JSON.RESP n {often} -> {TOO_MUCH}
        JSON.GET n FORMAT EXPAND {often} -> {TOO_MUCH}
        JSON.GET n INDENT {indent} -> -ERR the JSON text would be larger than 512 MB
        JSON.ARRLEN n $[0] -> [10001]
        "#
    ));
}

#[test]
fn no_change_makes_a_document_larger_than_256_mb() {
    const TOO_LARGE: &str = "-ERR the document would be larger than 256 MB";
    // The matches of one change share their new value, so this takes little real memory.
    let (text, items) = ("x".repeat(100_000), r#"[0],"",{},"#.repeat(3000));
    TestServer::start().client().check(&format!(
        r#"
        JSON.SET n $ '[{items}0]'
        JSON.SET n $[*] '"{text}"' -> {TOO_LARGE}
        JSON.MSET n $[*] '"{text}"' -> {TOO_LARGE}
        JSON.MERGE n $[*] '{{"a":"{text}"}}' -> {TOO_LARGE}
        JSON.ARRAPPEND n $[*] '"{text}"' -> {TOO_LARGE}
        JSON.ARRINSERT n $[*] 0 '"{text}"' -> {TOO_LARGE}
        JSON.STRAPPEND n $[*] '"{text}"' -> {TOO_LARGE}
        JSON.GET n $[:3] -> "[[0],\"\",{{}}]"
        JSON.SET n $[3:2676] '"{text}"' -> OK
        JSON.DEBUG MEMORY n -> 267...
        JSON.SET n $[2].a '["{text}"{}]' -> {TOO_LARGE}
        JSON.SET n $[3:2676] '"{text}"' -> OK
        "#,
        ",0".repeat(60_000),
    ));
}

#[test]
fn the_searches_of_one_command_share_a_budget() {
    let server = TestServer::start();
    let mut client = server.client();
    // Each search compares 1,000 strings with a pattern that counts for much and is soon done.
    let document = format!("[{}]", vec![format!("\"{}\"", "a".repeat(300)); 1000].join(","));
    let path = format!("'$[?(@ =~ \"^{}\")]'", "b".repeat(3200));
    let any = path.replace('^', "^a|");
    client.check(&format!(
        "JSON.SET a $ '{document}'
        COPY a b
        JSON.MGET a {path} -> [\"[]\"]
        JSON.MGET a b {path} -> -ERR...
        JSON.MSET a $[0] 1 a {any} 1 b {any} 1 -> -ERR the path matches too many...
        JSON.TYPE a $[0] -> [\"string\"]"
    ));
}
