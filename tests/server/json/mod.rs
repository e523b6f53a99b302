mod cases;
mod limits;
pub mod payloads;

use crate::support::{TestServer, check_events};

#[test]
fn each_change_sends_its_event_and_nothing_else_does() {
    check_events(
        r#"
        JSON.SET d $ '{"n":1,"s":"","t":true,"l":[]}' -> new d, json.set d
        JSON.SET d $.n 2 NX ->
        JSON.SET none $.n 2 ->
        JSON.MSET d .n 2 e $ [1] -> json.mset d, new e, json.mset e
        JSON.MERGE d $ '{"x":1}' -> json.merge d
        JSON.NUMINCRBY d $.n 1 -> json.numincrby d
        JSON.NUMINCRBY d $.s 1 ->
        JSON.NUMMULTBY d .n 2 -> json.nummultby d
        JSON.STRAPPEND d $.s '"a"' -> json.strappend d
        JSON.TOGGLE d $.t -> json.toggle d
        JSON.ARRPOP d $.l ->
        JSON.ARRAPPEND d $.l 1 2 -> json.arrappend d
        JSON.ARRINSERT d $.l 0 0 -> json.arrinsert d
        JSON.ARRPOP d $.l -> json.arrpop d
        JSON.ARRTRIM d $.l 0 0 -> json.arrtrim d
        JSON.CLEAR d $.l -> json.clear d
        JSON.CLEAR d $.l ->
        JSON.DEL d $.z ->
        JSON.DEL d $.x -> json.del d
        JSON.DEL e $[0] -> json.del e
        JSON.FORGET d -> json.del d
        JSON.GET d -> keymiss d
        CONFIG SET notify-keyspace-events Eg$lshzxet
        JSON.SET d $ 1 ->
        CONFIG SET notify-keyspace-events Ed
        JSON.SET d $ 2 -> json.set d
        "#,
    );
}

#[test]
fn memory_usage_follows_a_document() {
    let server = TestServer::start();
    let mut client = server.client();
    let members: Vec<_> = (0..99).map(|n| format!("\"m{n}\":[{n}]")).collect();
    let mut overheads = Vec::new();
    for change in [
        format!("JSON.SET d $ '{{{}}}'", members.join(",")),
        format!("JSON.ARRAPPEND d $.* '\"{}\"'", "x".repeat(100)),
        "JSON.DEL d $[?(@[0]<90)]".into(),
        "DEBUG RELOAD".into(),
        "JSON.CLEAR d".into(),
    ] {
        client.check(&change);
        let own = client.call("JSON.DEBUG MEMORY d").integer();
        overheads.push(client.call("MEMORY USAGE d").integer() - own);
    }
    assert!(
        overheads.iter().all(|&it| it == overheads[0] && (0..100).contains(&it)),
        "{overheads:?}"
    );
}
