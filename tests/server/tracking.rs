//! Client-side caching.

use std::thread;

use crate::support::{Client, Frame, TestServer};

fn tracking(server: &TestServer, options: &str) -> Client {
    let mut client = server.client();
    client.check(&format!("HELLO 3\nCLIENT TRACKING ON {options} -> OK"));
    client
}

/// The pushes that have come so far.
fn pushes(client: &mut Client) -> String {
    client.send("PING");
    let frames = std::iter::repeat_with(|| client.read().to_string());
    frames.take_while(|frame| frame != "PONG").collect::<Vec<_>>().join(" ")
}

#[test]
fn a_key_that_was_read_is_invalidated_once_by_any_change() {
    let server = TestServer::start();
    let (mut reader, mut writer) = (tracking(&server, ""), server.client());
    for change in ["SET k 2", "DEL k", "RENAME k j", "EXPIRE k 100", "APPEND k x"] {
        writer.check("SET k 1");
        reader.check("GET k");
        writer.check(&format!("{change}\nSET k 3\nSET unread 1"));
        assert_eq!(pushes(&mut reader), r#">["invalidate", ["k"]]"#, "{change}");
    }
    for change in ["FLUSHALL", "FLUSHDB", "SWAPDB 0 1"] {
        reader.check("GET k");
        writer.check(change);
        assert_eq!(pushes(&mut reader), r#">["invalidate", nil]"#, "{change}");
        assert_eq!(writer.info("tracking_total_keys"), "0");
    }
    reader.check("MULTI\nSET k 1 PX 1\nGET k\nEXEC");
    reader.expect(r#">["invalidate", ["k"]]"#);
}

#[test]
fn the_options_choose_what_is_tracked() {
    let server = TestServer::start();
    let mut writer = server.client();
    for (options, reads, expected) in [
        ("OPTIN", "GET a\nCLIENT CACHING YES\nGET b\nGET c", r#">["invalidate", ["b"]]"#),
        (
            "OPTOUT",
            "CLIENT CACHING NO\nMULTI\nGET a\nGET b\nEXEC\nGET c",
            r#">["invalidate", ["c"]]"#,
        ),
        (
            "NOLOOP",
            "GET a\nSET a 1\nEVAL \"return redis.call('get', 'b')\" 0",
            r#">["invalidate", ["b"]]"#,
        ),
        ("BCAST", "PING", r#">["invalidate", ["a", "b", "c"]]"#),
        ("BCAST NOLOOP PREFIX b PREFIX x", "SET x1 1", r#">["invalidate", ["b"]]"#),
        ("", "GET a\nCLIENT TRACKING OFF", ""),
        ("BCAST", "RESET\nHELLO 3", ""),
    ] {
        let mut reader = tracking(&server, options);
        reader.check(reads);
        writer.check("MSET a 1 b 1 c 1");
        assert_eq!(pushes(&mut reader), expected, "{options}");
    }
}

#[test]
fn messages_can_go_to_another_connection() {
    let server = TestServer::start();
    let (mut listener, mut writer) = (server.client(), server.client());
    let id = listener.call("CLIENT ID");
    listener.call("SUBSCRIBE __redis__:invalidate");
    let mut reader = tracking(&server, &format!("REDIRECT {id}"));
    reader.check(&format!("CLIENT GETREDIR -> {id}\nMGET a b"));
    writer.check("SET a 1");
    listener.expect(r#"["message", "__redis__:invalidate", ["a"]]"#);
    writer.check(&format!("CLIENT KILL ID {id}\nSET b 1"));
    assert_eq!(pushes(&mut reader), format!(r#">["tracking-redir-broken", {id}]"#));
    reader.check("CLIENT TRACKINGINFO -> {\"flags\": ~[\"on\", \"broken_redirect\"], ...");
}

#[test]
fn the_table_forgets_keys_past_its_limit_and_says_so() {
    let server = TestServer::with("--tracking-table-max-keys 3");
    let mut reader = tracking(&server, "");
    reader.check("MGET a b c d e f g h");
    for _ in 0..5 {
        reader.expect(">[\"invalidate\", [...]]");
    }
    assert_eq!(server.client().info("tracking_total_keys"), "3");
}

#[test]
fn a_blocked_read_is_tracked_when_it_is_served() {
    let server = TestServer::start();
    let (mut reader, mut writer) = (tracking(&server, ""), server.client());
    reader.send("XREAD BLOCK 0 STREAMS s 0");
    crate::support::wait_until(|| writer.info("blocked_clients") == "1");
    writer.check("XADD s 1 a b\nXADD s 2 a b");
    let mut frames = std::iter::repeat_with(|| reader.read().to_string());
    frames.find(|frame| frame.starts_with('{'));
    assert_eq!(frames.next().unwrap(), r#">["invalidate", ["s"]]"#);
}

/// An invalidation that overtook the value that it cancels would leave that value cached.
#[test]
fn a_cache_is_never_left_stale() {
    let server = TestServer::with("--io-threads 4");
    let (mut reader, mut writer) = (tracking(&server, ""), server.client());
    writer.check("SET n 0");
    let writing = thread::spawn(move || (0..3000).for_each(|_| _ = writer.call("INCR n")));
    let mut cached = String::new();
    while cached != "3000" {
        reader.send("GET n");
        cached = match reader.read() {
            value @ Frame::Bulk(_) => value.text(),
            other => panic!("{other} came before the value"),
        };
        if cached != "3000" {
            reader.expect(r#">["invalidate", ["n"]]"#);
        }
    }
    writing.join().unwrap();
}

#[test]
fn bad_options_are_refused() {
    TestServer::start().client().check(
        "CLIENT TRACKING ON PREFIX a -> -ERR PREFIX option requires BCAST mode to be enabled
        CLIENT TRACKING ON BCAST OPTIN -> -ERR OPTIN and OPTOUT are not compatible with BCAST
        CLIENT TRACKING ON REDIRECT 999 -> -ERR The client ID you want redirect to does not exist
        CLIENT TRACKING ON BCAST PREFIX ab PREFIX a -> -ERR Prefix 'ab' overlaps with another ...
        CLIENT CACHING YES -> -ERR CLIENT CACHING can be called only when ...
        CLIENT GETREDIR -> -1
        CLIENT TRACKING ON OPTIN
        CLIENT TRACKING ON OPTOUT -> -ERR You can't switch OPTIN/OPTOUT mode ...
        CLIENT TRACKING ON BCAST -> -ERR You can't switch BCAST mode ...
        CLIENT CACHING NO -> -ERR CLIENT CACHING NO is only valid ...",
    );
}
