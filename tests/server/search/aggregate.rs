//! FT.AGGREGATE and its cursors.

use super::{check, server};
use crate::support::wait_until;

const SALES: &str = "
    FT.CREATE sales SCHEMA kind TAG SORTABLE note TEXT price NUMERIC SORTABLE made NUMERIC
    HSET a kind Tea note 'green leaf' price 10 made 1700000000
    HSET b kind tea note 'black leaf' price 30 made 1600000000
    HSET c kind cup price 5
";

#[test]
fn steps_run_in_order() {
    check(&format!(
        r#"{SALES}
        FT.AGGREGATE sales * GROUPBY 1 @kind REDUCE COUNT 0 AS n REDUCE AVG 1 @price SORTBY 2 @n DESC -> [2, ["kind", "tea", "n", "2", "__generated_aliasavgprice", "20"], ["kind", "cup", "n", "1", "__generated_aliasavgprice", "5"]]
        FT.AGGREGATE sales * GROUPBY 0 REDUCE SUM 1 price AS s REDUCE MIN 1 made AS low REDUCE MAX 1 price AS high REDUCE QUANTILE 2 price 0.5 AS q REDUCE STDDEV 1 price AS d -> [1, ["s", "45", "low", "1600000000", "high", "30", "q", "10", "d", "13.2287565553"]]
        FT.AGGREGATE sales * GROUPBY 0 REDUCE TOLIST 1 kind AS l REDUCE COUNT_DISTINCT 1 note AS d REDUCE FIRST_VALUE 4 note BY price DESC AS f -> [1, ["l", ["tea", "cup"], "d", "2", "f", "black leaf"]]
        FT.AGGREGATE sales @kind:{{cup}} GROUPBY 1 @note REDUCE RANDOM_SAMPLE 2 price 3 AS r -> [1, ["note", nil, "r", ["5"]]]
        FT.AGGREGATE sales * LOAD 1 note FILTER exists(@note) APPLY "split(@note, ' ')" AS word GROUPBY 1 @word REDUCE COUNT 0 AS n FILTER "@n > 1" -> [1, ["word", "leaf", "n", "2"]]
        FT.AGGREGATE sales * SORTBY 2 @price DESC LOAD 4 @__key AS id made APPLY year(@made) AS y LIMIT 0 1 -> [3, ["price", "30", "id", "b", "made", "1600000000", "y", "2020"]]
        FT.AGGREGATE sales * LIMIT 0 1 SORTBY 1 @price -> [3, ["price", "5"]]
        FT.AGGREGATE sales leaves APPLY matched_terms() AS t LIMIT 0 0 -> [0]
        FT.AGGREGATE sales "green | blue" APPLY matched_terms() AS t -> [1, ["t", ["green"]]]
        FT.AGGREGATE sales @kind:{{cup}} LOAD * -> [1, ["kind", "cup", "price", "5"]]
        FT.AGGREGATE sales green ADDSCORES SCORER DOCSCORE -> [1, ["__score", "1"]]
        FT.AGGREGATE sales * APPLY "@note" AS x -> -SEARCH_PROP_NOT_FOUND Property not loaded nor in pipeline: `note`
        "#
    ));
}

#[test]
fn a_cursor_gives_pages_without_the_keys_that_have_gone() {
    let server = server("--search-index-cursor-limit 2");
    let mut client = server.client();
    client.check(SALES);
    let open = "FT.AGGREGATE sales * LOAD 1 @__key SORTBY 1 @price WITHCURSOR COUNT 1";
    let first = client.call(open).items();
    assert_eq!(first[0].to_string(), r#"[3, ["__key", "c", "price", "5"]]"#);
    let id = first[1].integer();
    client.check(&format!(
        r#"
        DEL a
        FT.CURSOR READ sales {id} COUNT 5 -> [[2, ["__key", "b", "price", "30"]], 0]
        FT.CURSOR READ sales {id} -> -Cursor not found, id: {id}
        "#
    ));

    let id = client.call(open).items()[1].integer();
    client.check(&format!(
        "
        {open}
        {open} -> -SEARCH_LIMIT_OVER INDEX_CURSOR_LIMIT of 2 has been reached for an index
        FT.CURSOR DEL sales {id} -> OK
        {open} MAXIDLE 1
        "
    ));
    wait_until(|| client.info_number("search_global_total_user") == 1);
    client.check("FT.DROPINDEX sales");
    assert_eq!(client.info_number("search_global_total_user"), 0);
}

#[test]
fn the_parts_that_only_a_cursor_keeps_count_as_used_memory() {
    let server = server("");
    let mut client = server.client();
    client.check("FT.CREATE i SCHEMA t TEXT -> OK");
    let words = |at: usize| String::from_iter((0..50).map(|word| format!("w{at}x{word} ")));
    client.pipeline((0..1000).map(|at| format!("HSET {at} t '{}'", words(at))));
    let opened = client.call("FT.AGGREGATE i * LOAD 1 @t WITHCURSOR COUNT 1 MAXIDLE 300000");
    client.pipeline((0..1000).map(|at| format!("DEL {at}")));
    wait_until(|| super::fact(&mut client, "i", "num_records") == "0");
    let with_cursor = client.info_number("used_memory");
    client.check(&format!("FT.CURSOR DEL i {} -> OK", opened.items()[1]));
    wait_until(|| client.info_number("used_memory") + 500_000 < with_cursor);
}
