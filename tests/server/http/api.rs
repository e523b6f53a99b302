use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Browser, start};

/// Every batch of a list of keys.
fn batches(browser: &Browser, path: &str) -> Vec<Value> {
    let next =
        |page: &Value| Some(browser.json(&format!("{path}&cursor={}", page["cursor"].as_str()?)));
    std::iter::successors(Some(browser.json(path)), next).collect()
}

/// Every page of a value. Each is the same whether it is jumped to or reached from the one before.
fn pages(browser: &Browser, path: &str) -> Vec<Value> {
    let next = |page: &Value| {
        let number = page["pager"]["number"].as_u64().filter(|&it| page["pager"]["pages"] != it)?;
        let from = page["pager"]["next"].as_str().unwrap_or_default();
        let [jumped, reached] = ["", from].map(|from| {
            browser.json(&format!("{path}&page={}&from={from}", number + 1))["page"].take()
        });
        assert_eq!(jumped, reached);
        Some(reached)
    };
    std::iter::successors(Some(browser.json(path)["page"].take()), next).collect()
}

#[test]
fn every_type_is_shown() {
    let (_server, mut client, browser) = start("");
    client.check(
        r#"
        SET "\xff\\ 键" "\x00\xfe"
        SET text "two\nlines \\ 文"
        RPUSH list a "\x01"
        SADD set a
        ZADD zset 1.5 a
        HSET hash f v
        HEXPIRE hash 1000 FIELDS 1 f
        XADD stream 1-1 f v g w
        JSON.SET json $ '{"a":[18446744073709551615,"\u202e"]}'
        BF.RESERVE bloom 0.01 50 NONSCALING
        TS.CREATE series LABELS a b c d
        SAVE
        "#,
    );
    let page = |name| browser.json(&format!("/api/key?name={name}"))["page"].take();
    assert_eq!(browser.json("/api/keys?pattern=%5Cxff*")["keys"][0]["name"], r"\xff\\ 键");
    assert_eq!(page("%5Cxff%5C%5C+%E9%94%AE")["text"], r"\x00\xfe");
    assert_eq!(page("text")["text"], "two\nlines \\ 文");
    assert_eq!(page("list")["rows"], json!([["0", "a"], ["1", r"\x01"]]));
    assert_eq!(page("set")["rows"], json!([["a"]]));
    assert_eq!(page("zset")["rows"], json!([["0", "a", "1.5"]]));
    assert_eq!(page("hash")["columns"], json!(["Field", "Value", "TTL"]));
    assert_eq!(page("stream")["rows"], json!([["1-1", "f: v\ng: w"]]));
    assert_eq!(
        page("json")["text"],
        "{\n  \"a\": [\n    18446744073709551615,\n    \"\\u202e\"\n  ]\n}"
    );
    assert_eq!(page("bloom")["rows"][0], json!(["Capacity", "50"]));
    assert_eq!(page("series")["summaries"][0]["rows"][9], json!(["labels", "a b, c d"]));
    assert_eq!(browser.json("/api/keys?type=zset")["keys"].as_array().unwrap().len(), 1);
    assert_eq!(browser.status("/api/key?name=missing"), 404);
    assert_eq!(browser.status("/api/key?name=list&page=-1"), 400);
    assert_eq!(client.info("rdb_changes_since_last_save"), "0");
}

#[test]
fn large_things_come_in_pages() {
    let (_server, mut client, browser) = start("");
    let long = "文".repeat(50_000);
    client.check(&format!("SELECT 1\nSET text {long}"));
    for form in [
        "SET k# 1",
        "RPUSH list #",
        "SADD set m#",
        "ZADD zset # #",
        "HSET hash # v",
        "XADD stream * f #",
        "ARSET array #0 v",
        "TS.ADD series # 1",
        "VADD vectors VALUES 2 1 # e#",
    ] {
        client.pipeline((0..600).map(|index| form.replace('#', &index.to_string())));
    }
    let items = |pages: Vec<Value>, list| {
        assert!(pages.len() > 1);
        let items = pages.iter().flat_map(|page| page.pointer(list).unwrap().as_array().unwrap());
        items.map(Value::to_string).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(items(batches(&browser, "/api/keys?db=1&pattern=k*"), "/keys"), 600);
    let of = |name| pages(&browser, &format!("/api/key?db=1&name={name}"));
    assert_eq!(
        ["list", "set", "zset", "hash", "stream", "array", "series", "vectors"]
            .map(|it| items(of(it), "/rows")),
        [600; 8]
    );
    let parts = of("text");
    assert_eq!(parts.iter().map(|it| it["text"].as_str().unwrap()).collect::<String>(), long);

    client.call_words(&[
        "JSON.SET",
        "json",
        "$",
        &format!(r#"{{"a":"{}","b":1}}"#, "x".repeat(200_000)),
    ]);
    assert_eq!(of("json")[0]["rows"][1][0], json!({ "label": "b", "path": "$.b" }));
    let length = |page: &Value| page["text"].as_str().unwrap().len();
    assert_eq!(of("json&path=$.a").iter().map(length).sum::<usize>(), 200_002);
    assert_eq!(of("json&path=b")[0]["text"], "1");
}

#[test]
fn the_feed_takes_either_kind_of_channel_and_counts_what_it_skips() {
    for classes in ["KA", "EA", "KEA"] {
        let (_server, mut client, browser) = start(&format!("--notify-keyspace-events {classes}"));
        let mut feed = browser.events("/api/events?pattern=a*");
        assert_eq!(feed.next().unwrap()["listening"], true);
        client.check("SET b 1\nSET a 1\nDEL a");
        for event in ["set", "del"] {
            let message = feed.next().unwrap();
            assert_eq!([&message["key"], &message["event"]], ["a", event]);
        }
    }
    let (_server, mut client, browser) = start("--notify-keyspace-events KA");
    let feed = &mut browser.events("/api/events");
    feed.next();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| feed.any(|message| message["skipped"].is_u64()));
        crate::support::wait_until(|| {
            client.pipeline(["INCR a"; 5]);
            reader.is_finished()
        });
        assert!(reader.join().unwrap());
    });
}

#[test]
fn large_elements_make_shorter_pages() {
    let (_server, mut client, browser) = start("");
    let element = "x".repeat(1 << 20);
    (0..40).for_each(|_| _ = client.call_words(&["RPUSH", "list", &element]));
    let page = browser.json("/api/key?name=list&page=40")["page"].take();
    assert_eq!([&page["pager"]["size"], &page["rows"][0][1]["bytes"]], [1, 1 << 20]);
    let id = page["rows"][0][1]["id"].as_str().unwrap();
    let cell = browser.json(&format!("/api/key?name=list&page=40&cell={id}"));
    assert_eq!(cell["page"]["pager"]["total"], 1 << 20);
    assert_eq!(browser.status(&format!("/api/key?name=list&page=39&cell={id}")), 404);
}

#[test]
fn requests_are_no_part_of_the_load_but_their_refusals_count() {
    let (_server, mut client, browser) = start("--slowlog-log-slower-than 0");
    client.check("SET a 1\nSLOWLOG RESET\nCONFIG RESETSTAT");
    for path in ["/metrics", "/api/pulse", "/api/keys", "/api/key?name=a", "/api/analysis"] {
        browser.text(path);
    }
    assert_eq!(browser.logged_in("nobody:x").status("/api/pulse"), 401);
    assert_eq!(client.info("total_commands_processed"), "1");
    assert_eq!([client.info("keyspace_hits"), client.info("acl_access_denied_auth")], ["0", "1"]);
    assert!(!browser.text("/api/slowlog").contains("russet-http"));
}

#[test]
fn looking_at_a_temporary_index_does_not_keep_it() {
    let (_server, mut client, browser) = start("");
    client.check("FT.CREATE brief TEMPORARY 1 SCHEMA name TEXT");
    crate::support::wait_until(|| browser.json("/api/indexes")["total"] == 0);
}
