//! FT.HYBRID. For `red` the order is d, c, none; and for the vector `aa` it is a, b, c, d.

use super::check;
use super::vectors::SHOP;

#[test]
fn ranks_are_fused_and_ties_keep_the_order_of_insertion() {
    check(&format!(
        r#"{SHOP}
        FT.HYBRID i SEARCH red VSIM @v $p KNN 2 K 2 COMBINE RRF 2 CONSTANT 0 LIMIT 0 4 PARAMS 2 p aa -> [total_results, 5, results, [["__key", "d", "__score", "1"], ["__key", "a", "__score", "1"], ["__key", "c", "__score", "0.5"], ["__key", "b", "__score", "0.5"]], warnings, [], execution_time, ...]
        FT.HYBRID i SEARCH red VSIM @v $p COMBINE RRF 4 WINDOW 1 CONSTANT 1 LOAD 2 @price @__score PARAMS 2 p aa -> [total_results, 2, results, [["price", "4", "__score", "0.5"], ["price", "2", "__score", "0.5"]], ...]
        FT.HYBRID i SEARCH red VSIM @v $p FILTER @kind:{{gear}} LIMIT 0 1 PARAMS 2 p aa -> [total_results, 4, results, [["__key", "d", "__score", "0.032522474881"]], ...]
        "#
    ));
}

#[test]
fn scores_are_weighed_and_rows_go_through_steps() {
    check(&format!(
        r#"{SHOP}
        FT.HYBRID i SEARCH wine SCORER DISMAX YIELD_SCORE_AS text VSIM @v $p RANGE 2 RADIUS 1 YIELD_SCORE_AS near COMBINE LINEAR 6 ALPHA 3 BETA 4 YIELD_SCORE_AS sum LOAD 1 @__key PARAMS 2 p aa -> [total_results, 3, results, [["near", "1", "sum", "4", "__key", "a"], ["text", "1", "sum", "3", "__key", "none"], ["near", "0.5", "sum", "2", "__key", "b"]], ...]
        FT.HYBRID i SEARCH red VSIM @v $p KNN 2 K 1 FILTER 3 tent POLICY ADHOC GROUPBY 1 @kind REDUCE COUNT 0 AS n SORTBY 1 @kind PARAMS 2 p aa -> [total_results, 2, results, [["kind", "drink", "n", "2"], ["kind", "gear", "n", "2"]], ...]
        FT.HYBRID i SEARCH red VSIM @v $p LOAD 1 @price FILTER "@price > 2" SORTBY 2 @price ASC PARAMS 2 p aa -> [total_results, 2, results, [["price", "3"], ["price", "4"]], ...]
        "#
    ));
}

#[test]
fn a_faulty_request_is_refused() {
    check(&format!(
        r#"{SHOP}
        FT.HYBRID i SEARCH red KNN 2 K 1 -> -SEARCH_PARSE_ARGS VSIM argument is required
        FT.HYBRID i SEARCH red VSIM @name $p PARAMS 2 p aa -> -SEARCH_SYNTAX Expected a VECTOR field `name`
        FT.HYBRID i SEARCH red VSIM @v $p RANGE 2 EPSILON 1 PARAMS 2 p aa -> -SEARCH_PARSE_ARGS Missing required argument RADIUS
        FT.HYBRID i SEARCH "*=>[KNN 1 @v $p]" VSIM @v $p PARAMS 2 p aa -> -SEARCH_SYNTAX Vector expressions are not allowed...
        FT.HYBRID i SEARCH red VSIM @v $p COMBINE RRF 2 ALPHA 1 PARAMS 2 p aa -> -SEARCH_ARG_UNRECOGNIZED Unknown argument `ALPHA` in RRF
        FT.HYBRID i SEARCH red YIELD_SCORE_AS s VSIM @v $p YIELD_SCORE_AS s PARAMS 2 p aa -> -SEARCH_FIELD_DUP...
        FT.HYBRID i SEARCH red VSIM @v $p WITHCURSOR PARAMS 2 p aa -> -ERR Russet does not have cursors for FT.HYBRID
        "#
    ));
}
