//! KNN and VECTOR_RANGE. Most vectors here are two bytes, so `ab` is 1 from `aa`, and `bb` is 2.

use super::{check, server};
use crate::support::wait_until;

pub(super) const SHOP: &str = "
    FT.CREATE i SCHEMA name TEXT kind TAG price NUMERIC v VECTOR HNSW 6 TYPE UINT8 DIM 2 DISTANCE_METRIC L2
    HSET d name 'red red tent' kind gear price 4 v ad
    HSET c name 'red tea' kind drink price 1 v ac
    HSET b name 'blue tent' kind gear price 3 v ab
    HSET a name 'green tea' kind drink price 2 v aa
    HSET none name 'red wine' kind drink price 0
";

#[test]
fn knn_gives_the_nearest_that_pass_the_filter() {
    check(&format!(
        r#"{SHOP}
        FT.SEARCH i "*=>[KNN 2 @v $p]" RETURN 1 __v_score PARAMS 2 p aa DIALECT 2 -> [2, "b", ["__v_score", "1"], "a", ["__v_score", "0"]]
        FT.SEARCH i "red=>[KNN $k @v $p AS far]" SORTBY far RETURN 3 far AS f PARAMS 4 p aa k 9 DIALECT 2 -> [2, "c", ["f", "4"], "d", ["f", "9"]]
        FT.SEARCH i "*=>[KNN 3 @v $p EF_RUNTIME 50]" SORTBY price LIMIT 1 5 NOCONTENT PARAMS 2 p aa DIALECT 2 -> [3, "a", "b"]
        FT.SEARCH i "(@price:[3 9] | tea)=>[KNN 1 @v $p]=>{{$YIELD_DISTANCE_AS: far}}" PARAMS 2 p zz DIALECT 2 -> [1, "d", ["far", "1109", "name", ...]]
        FT.SEARCH i "*=>[KNN 1 @v $p]" INKEYS 2 c d NOCONTENT PARAMS 2 p aa DIALECT 2 -> [1, "c"]
        FT.SEARCH i "*=>[KNN 9000000000000000000 @v $p EF_RUNTIME 9000000000000000000]" LIMIT 0 0 PARAMS 2 p aa DIALECT 2 -> [4]
        FT.AGGREGATE i "*=>[KNN 2 @v $p AS far]" LOAD 2 __key far PARAMS 2 p aa DIALECT 2 -> [2, ["far", "0", "__key", "a"], ["far", "1", "__key", "b"]]
        FT.AGGREGATE i "*=>[KNN 3 @v $p AS far]" GROUPBY 1 @kind REDUCE SUM 1 far AS sum PARAMS 2 p aa DIALECT 2 -> [2, ["kind", "drink", "sum", "4"], ["kind", "gear", "sum", "1"]]
        FT.AGGREGATE i "*=>[KNN 2 @v $p AS far]" WITHCURSOR PARAMS 2 p aa DIALECT 2 -> [[2, ["far", "0"], ["far", "1"]], 0]
        FT.EXPLAINCLI i "@kind:{{gear}}=>[KNN 2 @v $p]" PARAMS 2 p aa DIALECT 2 -> [VECTOR {{, ...}} => {{K=2 nearest vectors to `$p` in vector index associated with field @v, yields distance as `__v_score`}}, ]
        "#
    ));
}

#[test]
fn a_range_is_a_clause_like_any_other() {
    check(&format!(
        r#"{SHOP}
        FT.SEARCH i "@v:[VECTOR_RANGE 4 $p]" SORTBY price NOCONTENT PARAMS 2 p aa DIALECT 2 -> [3, "c", "a", "b"]
        FT.SEARCH i "red -@v:[VECTOR_RANGE 4 $p]" SORTBY price NOCONTENT PARAMS 2 p aa DIALECT 2 -> [2, "none", "d"]
        FT.SEARCH i "wine | @v:[VECTOR_RANGE 0 $p]=>{{$YIELD_DISTANCE_AS: far; $EPSILON: 0.5}}" SORTBY far RETURN 1 far PARAMS 2 p aa DIALECT 2 -> [2, "a", ["far", "0"], "none", []]
        FT.SEARCH i "(@v:[VECTOR_RANGE 1 $q])=>[KNN 1 @v $p]" NOCONTENT PARAMS 4 p aa q ad DIALECT 2 -> [1, "c"]
        "#
    ));
}

#[test]
fn every_type_and_metric_measures_alike_in_hashes_and_json() {
    let server = server("");
    let mut client = server.client();
    // Each is the bytes of 0, of 3 and of 4.
    let types: [(&str, [&[u8]; 3]); 6] = [
        ("FLOAT32", [&[0; 4], &3_f32.to_le_bytes(), &4_f32.to_le_bytes()]),
        ("FLOAT64", [&[0; 8], &3_f64.to_le_bytes(), &4_f64.to_le_bytes()]),
        ("FLOAT16", [&[0; 2], &[0, 0x42], &[0, 0x44]]),
        ("BFLOAT16", [&[0; 2], &[0x40, 0x40], &[0x80, 0x40]]),
        ("INT8", [&[0], &[3], &[4]]),
        ("UINT8", [&[0], &[3], &[4]]),
    ];
    let metrics = [("L2", "FLAT", 9.0), ("IP", "HNSW", -15.0), ("COSINE", "SVS-VAMANA", 0.2)];
    for (name, [zero, three, four]) in types {
        for (metric, algorithm, wanted) in metrics {
            let field = format!("VECTOR {algorithm} 6 TYPE {name} DIM 2 DISTANCE_METRIC {metric}");
            client.check(&format!(
                r#"
                FLUSHALL
                FT.CREATE hashes SCHEMA v {field} -> OK
                FT.CREATE documents ON JSON SCHEMA $.v AS v {field} -> OK
                JSON.SET j $ '{{"v":[3,4.0]}}'
                "#
            ));
            client.call_words(&[&b"HSET"[..], b"h", b"v", &[three, four].concat()]);
            for index in ["hashes", "documents"] {
                let start =
                    ["FT.AGGREGATE", index, "*=>[KNN 1 @v $p]", "DIALECT", "2", "PARAMS", "2", "p"];
                let probe = [zero, four].concat();
                let words = [&start.map(str::as_bytes)[..], &[&probe]].concat();
                let row = client.call_words(&words).items().remove(1).items();
                let distance: f64 = row[1].text().parse().unwrap();
                assert!((distance - wanted).abs() < 1e-6, "{name} {metric} {index}: {distance}");
            }
        }
    }
}

#[test]
fn a_document_is_as_near_as_its_nearest_vector() {
    check(
        r#"
        FT.CREATE i ON JSON SCHEMA $.parts[*] AS v VECTOR HNSW 6 TYPE UINT8 DIM 2 DISTANCE_METRIC L2
        JSON.SET a $ '{"parts":[[0,0],[97,98],null,[97,97]]}'
        JSON.SET b $ '{"parts":[[97,99]]}'
        FT.SEARCH i "*=>[KNN 2 @v $p AS far]" RETURN 1 far PARAMS 2 p aa DIALECT 2 -> [2, "a", ["far", "0"], "b", ["far", "4"]]
        JSON.ARRPOP a $.parts
        FT.SEARCH i "@v:[VECTOR_RANGE 3 $p]=>{$YIELD_DISTANCE_AS: far}" RETURN 1 far PARAMS 2 p aa DIALECT 2 -> [1, "a", ["far", "1"]]
        JSON.SET c $ '{"parts":[[1,256]]}'
        FT.INFO i -> [...num_docs, 2, ...Invalid vector: 256.0 is no UINT8...]
        "#,
    );
}

#[test]
fn bad_vectors_and_options_are_refused() {
    check(&format!(
        r#"{SHOP}
        FT.SEARCH i "*=>[KNN 1 @v $p]" PARAMS 2 p abc DIALECT 2 -> -SEARCH_QUERY_BAD ...blob size (3) does not match index's expected size (2).
        FT.SEARCH i "*=>[KNN -1 @v $p]" PARAMS 2 p aa DIALECT 2 -> -SEARCH_SYNTAX Invalid K value (-1)
        FT.SEARCH i "*=>[KNN 1 @v $p EF_RUNTIME 0]" PARAMS 2 p aa DIALECT 2 -> -SEARCH_ADD_ARGS Invalid value was given...
        FT.SEARCH i "*=>[KNN 1 @name $p]" PARAMS 2 p aa DIALECT 2 -> -SEARCH_SYNTAX Expected a VECTOR field...
        FT.SEARCH i "*=>[KNN 1 @v $p] red" PARAMS 2 p aa DIALECT 2 -> -SEARCH_SYNTAX Syntax error at offset 17 near red
        FT.SEARCH i "red | (*=>[KNN 1 @v $p])" PARAMS 2 p aa DIALECT 2 -> -SEARCH_SYNTAX Syntax error...
        FT.SEARCH i "*=>[KNN 1 @v $p" PARAMS 2 p aa DIALECT 2 -> -SEARCH_SYNTAX Syntax error...
        FT.SEARCH i "*=>[KNN 1 @v $p]" PARAMS 2 p aa -> -SEARCH_SYNTAX Syntax error...
        FT.SEARCH i "@v:[VECTOR_RANGE nan $p]" PARAMS 2 p aa DIALECT 2 -> -SEARCH_SYNTAX Invalid radius (nan)
        FT.SEARCH i "{many}" PARAMS 2 p aa DIALECT 2 -> -SEARCH_LIMIT_OVER A query may have at most 64 vector clauses
        FT.CREATE j SCHEMA v VECTOR FLAT 6 TYPE INT8 DIM 65537 DISTANCE_METRIC L2 -> -SEARCH_PARSE_ARGS ...outside acceptable bounds
        FT.CREATE f PREFIX 1 f: SCHEMA v VECTOR HNSW 10 TYPE FLOAT32 DIM 1 DISTANCE_METRIC L2 M 4000000000 EF_CONSTRUCTION 4000000000
        HSET f:nan v "\x00\x00\xc0\x7f"
        HSET f:short v abc
        HSET f:sound v abcd
        FT.INFO f -> [...num_docs, 1, ...hash_indexing_failures, 2, ...]
        FT.SEARCH f "*=>[KNN 1 @v $p]" PARAMS 2 p "\x00\x00\xc0\x7f" DIALECT 2 -> -SEARCH_QUERY_BAD ...a NaN or an infinity
        "#,
        many = "@v:[VECTOR_RANGE 1 $p] ".repeat(65),
    ));
}

#[test]
fn a_vector_query_keeps_to_rights_transactions_and_deadlines() {
    let nearest = r#""*=>[KNN 1 @v $p]" NOCONTENT PARAMS 2 p aa DIALECT 2"#;
    let server = server("");
    let mut client = server.client();
    client.check(&format!(
        r#"{SHOP}
        DEBUG SET-ACTIVE-EXPIRE 0
        MULTI
        HSET a v zz
        FT.SEARCH i {nearest}
        PEXPIRE b 5
        HPEXPIRE c 5 FIELDS 1 v
        SET clock 1 PX 6
        EXEC -> [0, [1, "b"], 1, [1], OK]
        "#
    ));
    wait_until(|| client.call("EXISTS clock").integer() == 0);
    client.check(&format!(
        r#"
        FT.SEARCH i {nearest} -> [1, "d"]
        ACL SETUSER ann on nopass +@search +@connection %R~d*
        AUTH ann any
        FT.SEARCH i {nearest} -> -NOPERM...
        FT.HYBRID i SEARCH red VSIM @v $p PARAMS 2 p aa -> -NOPERM...
        "#
    ));
}

#[test]
fn a_long_scan_ends_with_an_error() {
    let server = server("");
    let (mut client, vector) = (server.client(), "a".repeat(65_536));
    client.check("FT.CREATE i SCHEMA v VECTOR FLAT 6 TYPE UINT8 DIM 65536 DISTANCE_METRIC L2");
    (0..200).for_each(|key| _ = client.call_words(&["HSET", &key.to_string(), "v", &vector]));
    // These go through 800 MB.
    let ranges = "@v:[VECTOR_RANGE 1 $p] ".repeat(64);
    client.check(&format!(
        "
        FT.SEARCH i * LIMIT 0 0 -> [200]
        FT.SEARCH i '{ranges}' PARAMS 2 p {vector} DIALECT 2 TIMEOUT 1 -> -SEARCH_TIMEOUT...
        "
    ));
}
