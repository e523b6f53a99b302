//! Dictionaries for autocomplete.

use super::{check, server};
use crate::support::check_events;

#[test]
fn suggestions_come_by_weight_and_nearness_in_length() {
    check(
        r#"
        FT.SUGADD s "Running shoes" 30 PAYLOAD p:1 -> 1
        FT.SUGADD s rug 4 -> 2
        FT.SUGADD s rug 4 INCR -> 2
        FT.SUGADD s run 1 -> 3
        FT.SUGGET s RU -> ["Running shoes", "rug", "run"]
        FT.SUGGET s run WITHPAYLOADS -> ["run", nil, "Running shoes", "p:1"]
        FT.SUGGET s rog FUZZY -> ["rug"]
        FT.SUGGET s rug WITHSCORES MAX 1 -> ["rug", "2147483648"]
        FT.SUGADD s 手机电池 4 -> 4
        FT.SUGGET s 手 WITHSCORES -> [..., "2"]
        FT.SUGADD s x nan -> -ERR invalid score
        TYPE s -> trietype0
        FT.SUGDEL s RUG -> 0
        FT.SUGDEL s rug -> 1
        FT.SUGLEN s -> 3
        "#,
    );
}

#[test]
fn the_key_goes_with_the_last_suggestion() {
    check_events(
        "
        FT.SUGADD s a 1 -> new s, ft.sugadd s
        FT.SUGDEL s b ->
        FT.SUGDEL s a -> ft.sugdel s, del s
        ",
    );
}

#[test]
fn a_dictionary_lasts_through_a_restart_and_a_copy_is_its_own() {
    let server = server("--appendonly yes");
    server.client().check("FT.SUGADD s ab 1 PAYLOAD x\nCOPY s t\nFT.SUGADD t ac 2\nDEBUG RELOAD");
    server.restart("--appendonly yes").client().check(
        r#"
        FT.SUGGET s a WITHPAYLOADS -> ["ab", "x"]
        FT.SUGGET t a -> ["ac", "ab"]
        "#,
    );
}
