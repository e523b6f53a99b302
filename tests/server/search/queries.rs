//! Definitions, the query language, and the forms of replies.

use super::{check, fact, found, server};

const SHOP: &str = r#"
    FT.CREATE shop PREFIX 1 p: SCHEMA name TEXT WEIGHT 2 SORTABLE about TEXT maker TEXT PHONETIC dm:en colors TAG INDEXMISSING price NUMERIC place GEO
    HSET p:1 name "Red running shoes" about "light and quick" maker Smith colors "red, Dark-Blue" price 59.50 place 2.35,48.85
    HSET p:2 name "Blue shoe" about "it runs in the rain" maker Smyth colors blue price 20 place 116.4,39.9
    HSET p:3 name "wi\\-fi router" about "quick\nsetup" maker Jones price 120
    HSET other name shoes
"#;

#[test]
fn each_form_of_query_finds_its_documents() {
    let server = server("");
    let mut client = server.client();
    client.check(SHOP);
    for (query, keys) in [
        ("*", "p:1 p:2 p:3"),
        ("shoes", "p:1 p:2"),
        ("\"shoes\"", "p:1"),
        ("@about:run", "p:2"),
        ("@name|about:(quick | rain) -router", "p:1 p:2"),
        ("the", ""),
        ("\"runs in the rain\"", "p:2"),
        ("\"shoes light\"", ""),
        ("(red shoes)=>{$slop: 0}", ""),
        ("(shoes red)=>{$slop: 1}", "p:1"),
        ("(shoes red)=>{$slop: 1; $inorder: true}", ""),
        ("wi\\-fi setup", "p:3"),
        ("rou* | *ain | *igh*", "p:1 p:2 p:3"),
        ("r*", ""),
        ("w'q??c*'", "p:1 p:3"),
        ("%ruter%", "p:3"),
        ("smith", "p:1 p:2"),
        ("@maker:(smith=>{$phonetic: false})", "p:1"),
        ("@colors:{dark\\-blue | BLUE}", "p:1 p:2"),
        ("@colors:{\"dark-blue\"}", "p:1"),
        ("ismissing(@colors)", "p:3"),
        ("@price:[(20 +inf]", "p:1 p:3"),
        ("@price!=20 @price<100", "p:1"),
        ("@place:[2 49 50 km]", "p:1"),
        ("~shoes", "p:1 p:2 p:3"),
    ] {
        assert_eq!(found(&mut client, "shop", query), keys, "{query}");
    }
    // In dialect 1, a minus and a field reach further.
    client.check(
        r#"
        FT.SEARCH shop "-red quick" NOCONTENT -> [2, "p:2", "p:3"]
        FT.SEARCH shop "-red quick" NOCONTENT DIALECT 2 -> [1, "p:3"]
        FT.SEARCH shop "@name:red quick" NOCONTENT -> [0]
        FT.SEARCH shop "@nowhere:red" NOCONTENT -> [0]
        FT.SEARCH shop "@colors:{red} | @colors:{blue}" LIMIT 0 0 -> [2]
        "#,
    );
}

#[test]
fn replies_have_what_is_asked_for() {
    check(&format!(
        r##"{SHOP}
        FT.SEARCH shop router RETURN 4 price maker AS by -> [1, "p:3", ["price", "120", "by", "Jones"]]
        FT.SEARCH shop * SORTBY price DESC LIMIT 1 1 WITHSORTKEYS RETURN 1 price -> [3, "p:1", "#59.5", ["price", "59.5"]]
        FT.SEARCH shop * SORTBY name NOCONTENT -> [3, "p:2", "p:1", "p:3"]
        FT.SEARCH shop * SORTBY colors DESC NOCONTENT -> [3, "p:1", "p:2", "p:3"]
        FT.SEARCH shop quick INKEYS 2 p:3 p:2 NOCONTENT -> [1, "p:3"]
        FT.SEARCH shop * FILTER price 0 (59.5 GEOFILTER place 116 40 100 km NOCONTENT -> [1, "p:2"]
        FT.SEARCH shop "@price:[$low $high] $word" PARAMS 6 low 1 high 30 word SHOE DIALECT 2 NOCONTENT -> [1, "p:2"]
        FT.SEARCH shop run RETURN 1 name HIGHLIGHT TAGS [ ] SORTBY price DESC LIMIT 0 1 -> [2, "p:1", ["name", "Red [running] shoes"]]
        FT.SEARCH shop runs RETURN 1 about SUMMARIZE LEN 3 HIGHLIGHT INKEYS 1 p:2 -> [1, "p:2", ["about", "it <b>runs</b> in... "]]
        FT.SEARCH shop router WITHSCORES NOCONTENT SCORER DISMAX -> [1, "p:3", "2"]
        FT.SEARCH shop router WITHSCORES NOCONTENT SCORER BM25STD.NORM -> [1, "p:3", "1"]
        FT.TAGVALS shop colors -> ["blue", "dark-blue", "red"]
        FT.MGET shop other p:9 -> [nil, nil]
        FT.GET shop p:3 -> ["name", "wi\\-fi router", ...]
        FT.EXPLAIN shop "shoes -@price:[1 2]" -> "INTERSECT {{\n  UNION {{\n    shoes\n    +shoe(expanded)\n...  NOT{{\n    NUMERIC {{1 <= @price <= 2}}\n  }}\n}}\n"
        HELLO 3
        FT.SEARCH shop router RETURN 1 price -> {{attributes: [], format: STRING, results: [{{id: "p:3", extra_attributes: {{"price": "120"}}, values: []}}], total_results: 1, warning: []}}
        FT.CONFIG SET MAXEXPANSIONS 1 -> OK
        FT.CONFIG GET MAXEXPANSIONS -> {{MAXEXPANSIONS: "1"}}
        FT.SEARCH shop sho* LIMIT 0 0 -> {{...total_results: 1, warning: [Max prefix expansions limit was reached]}}
        "##
    ));
}

#[test]
fn the_standard_score_is_bm25() {
    let server = server("");
    let mut client = server.client();
    client.check("FT.CREATE i SCHEMA t TEXT\nHSET a t 'x x y'\nHSET b t z\nHSET c t 'y z'");
    let score: f64 =
        client.call("FT.SEARCH i x WITHSCORES NOCONTENT").items()[2].text().parse().unwrap();
    let wanted = (1.0_f64 + 2.5 / 1.5).ln() * 2.2 * 2.0 / (2.0 + 1.2 * (0.25 + 0.75 * 3.0 / 2.0));
    assert!((score - wanted).abs() < 1e-9, "{score}");
}

#[test]
fn json_gives_a_field_several_values() {
    check(
        r#"
        FT.CREATE j ON JSON SCHEMA $.notes[*] AS notes TEXT $.sizes AS sizes NUMERIC $.on AS on TAG
        JSON.SET a $ '{"notes":["north mall","south market"],"sizes":[3,40],"on":true}'
        JSON.SET bad $ '{"sizes":"5"}'
        FT.SEARCH j "@sizes:[30 50] @on:{true} market" RETURN 2 notes on -> [1, "a", ["notes", "north mall", "on", "1"]]
        FT.SEARCH j * RETURN 1 notes DIALECT 3 -> [1, "a", ["notes", "[\"north mall\",\"south market\"]"]]
        FT.SEARCH j '"mall south"' -> [0]
        FT.INFO j -> [...hash_indexing_failures, 1, ...last indexing error key, "bad", ...]
        "#,
    );
}

#[test]
fn chinese_is_found_by_word_and_so_are_latin_words_in_it() {
    let server = server("");
    let mut client = server.client();
    client.check(
        "
        FT.CREATE zh LANGUAGE chinese SCHEMA body TEXT
        HSET a body 这款iPhone手机的电池很好，支持wireless充电。
        HSET b body 电脑的屏幕很好。
        HSET c body 无线耳机
        ",
    );
    for (query, keys) in [
        ("电池", "a"),
        ("耳机", "c"),
        ("屏幕电脑", "b"),
        ("iphone 充电", "a"),
        ("电*", "a b"),
        ("\"电池手机\"", ""),
    ] {
        assert_eq!(found(&mut client, "zh", query), keys, "{query}");
    }
    let marked = client.call("FT.SEARCH zh 屏幕 HIGHLIGHT").items().remove(2).items()[1].text();
    assert_eq!(marked, "电脑的<b>屏幕</b>很好。");
    let marked = client.call("FT.SEARCH zh 耳机 HIGHLIGHT").items().remove(2).items()[1].text();
    assert_eq!(marked, "无线<b>耳机</b>");
}

#[test]
fn synonyms_and_spelling() {
    check(
        r#"
        FT.CREATE i SCHEMA t TEXT
        HSET a t sofa
        FT.SYNUPDATE i seat Sofa couch
        FT.SYNDUMP i -> ["couch", ["seat"], "sofa", ["seat"]]
        FT.SEARCH i couch NOCONTENT -> [1, "a"]
        FT.SEARCH i couch NOCONTENT VERBATIM -> [0]
        HSET b t bench
        FT.SYNUPDATE i seat SKIPINITIALSCAN bench
        FT.SEARCH i couch NOCONTENT -> [1, "a"]
        FT.DICTADD more soda soda -> 1
        FT.SPELLCHECK i "sofa sola" TERMS INCLUDE more -> [[TERM, "sola", [["0.5", "sofa"], ["0", "soda"]]]]
        FT.SPELLCHECK i soda TERMS EXCLUDE more -> []
        FT.DICTDEL more soda other -> 1
        FT.DICTDUMP more -> []
        "#,
    );
}

#[test]
fn an_index_is_altered_aliased_and_dropped() {
    let server = server("");
    let mut client = server.client();
    client.check(SHOP);
    client.check(
        r#"
        FT.CREATE shop SCHEMA t TEXT -> -SEARCH_INDEX_EXISTS Index already exists
        FT.ALTER shop SCHEMA ADD maker AS brand TAG look VECTOR HNSW 6 TYPE FLOAT32 DIM 2 DISTANCE_METRIC L2
        FT.ALIASADD live shop
        FT.SEARCH live @brand:{jones} NOCONTENT -> [1, "p:3"]
        FT.INFO live -> [index_name, shop, ...[identifier, look, attribute, look, type, VECTOR, algorithm, HNSW, data_type, FLOAT32, dim, 2, distance_metric, L2, M, 16, ef_construction, 200]], num_docs, 3, ...]
        HSET p:3 look short
        FT.SEARCH shop "*=>[KNN 1 @look $v]" PARAMS 2 v 12345678 DIALECT 2 -> [0]
        FT.CREATE areas SCHEMA shape GEOSHAPE -> -ERR Russet does not have GEOSHAPE fields
        FT.PROFILE shop SEARCH QUERY * -> -ERR Russet does not have FT.PROFILE
        MODULE LIST -> [...["name", "search", "ver", 80800, ...]
        "#,
    );
    assert_eq!(fact(&mut client, "shop", "num_docs"), "2");
    assert_eq!(client.info_number("search_number_of_indexes"), 1);
    client.check(
        r#"
        FT.DROPINDEX live DD -> OK
        EXISTS p:1 p:2 -> 0
        EXISTS p:3 other -> 2
        FT.ALIASDEL live -> -Alias does not exist
        FT._LIST -> []
        SELECT 1
        FT.CREATE i SCHEMA t TEXT -> -Cannot create index on db != 0
        "#,
    );
}
