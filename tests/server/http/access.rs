use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use tempfile::TempDir;

use super::{Browser, start};
use crate::support::certificates::Identity;
use crate::support::{TestServer, wait_until};

const GUARDED: &str = "/metrics /api/pulse /api/slowlog /api/clients /api/hotkeys /api/indexes \
                       /api/rules /api/keys /api/key?name=a /api/analysis";

#[test]
fn all_but_the_health_routes_and_the_files_need_a_login() {
    let (_server, mut client, browser) = start("");
    client.check("SET a 1\nCONFIG SET requirepass se:cret");
    assert_eq!([browser.text("/healthz"), browser.text("/readyz")], ["ok\n", "ready\n"]);
    let strangers = [browser.logged_in("default:wrong"), browser.with("Authorization: Basic !")];
    for path in GUARDED.split_whitespace().chain(["/api/events", "/api/search"]) {
        let (status, head, _) = browser.request(&format!("GET {path}"));
        assert!(status == 401 && head.contains("www-authenticate: Basic"), "{path}");
        assert_eq!(strangers.each_ref().map(|it| it.status(path)), [401; 2]);
    }
    let (status, head, text) =
        strangers[0].with("X-Requested-With: console").request("GET /api/pulse");
    assert!(status == 401 && !head.contains("www-authenticate") && text.contains("is wrong"));
    assert_eq!(["/", "/views/keys.js"].map(|it| browser.status(it)), [200; 2]);
    let user = browser.logged_in("default:se:cret");
    GUARDED.split_whitespace().for_each(|path| _ = user.text(path));
    assert!(user.request("GET /").1.contains("content-security-policy: default-src 'none'"));
    assert_eq!([user.status("/nothing"), user.request("POST /api/keys").0], [404, 405]);
    client.check(r#"ACL LOG 1 -> [[..."reason", "auth"...addr=127.0.0.1:...]]"#);
    wait_until(|| client.info("connected_clients") == "1");
}

#[test]
fn a_user_sees_only_what_its_commands_could() {
    let (_server, mut client, browser) = start("--notify-keyspace-events KA");
    client.check("MSET app:1 mine other:1 secret\nACL SETUSER app on >x ~app:* &* +@read +@pubsub");
    let user = browser.logged_in("app:x");
    let mut feed = user.events("/api/events");
    assert_eq!(feed.next().unwrap()["setting"], serde_json::Value::Null);
    client.check("SET other:2 secret\nSET app:1 new");
    assert_eq!(feed.next().unwrap()["key"], "app:1");
    for path in ["/api/keys", "/api/analysis"] {
        let text = user.text(path);
        assert!(text.contains("app:1") && !text.contains("other"), "{text}");
    }
    // Keys that were only passed over are no denials.
    assert_eq!(client.info("acl_access_denied_key"), "0");
    let pulse = user.json("/api/pulse");
    assert!(pulse["user"] == "app" && pulse["info"].is_null() && pulse["latencies"].is_null());
    for path in "/metrics /api/slowlog /api/clients /api/hotkeys /api/rules".split(' ') {
        assert_eq!(user.status(path), 403, "{path}");
    }
    assert_eq!(
        ["other:1", "other:9"].map(|it| user.status(&format!("/api/key?name={it}"))),
        [403; 2]
    );

    client.check("ACL SETUSER app +hotkeys\nHOTKEYS START METRICS 1 NET\nMGET app:1 other:1");
    let text = user.text("/api/hotkeys");
    assert!(text.contains("app:1") && !text.contains("other"), "{text}");

    client.check("ACL SETUSER app -getrange\nACL SETUSER scraper on >x +info");
    assert_eq!(user.status("/api/key?name=app:1"), 403);
    assert!(!browser.logged_in("scraper:x").text("/metrics").contains("slowlog_length"));
    client.check("ACL DELUSER app");
    assert!(feed.next().unwrap()["error"].is_string() && feed.next().is_none());
    assert_eq!(user.status("/api/pulse"), 401);
}

#[test]
fn the_host_and_the_asking_site_are_checked() {
    let (_server, mut client, browser) = start("");
    let status = |host| browser.with(&format!("Host: {host}")).status("/metrics");
    assert_eq!(["LocalHost:80", "192.0.2.1", "[::1]:9121"].map(status), [200; 3]);
    assert_eq!(["cache.example", "127.0.0.1.example", "a b"].map(status), [403; 3]);
    client.check("CONFIG SET http-hosts 'one.example cache.example'");
    assert_eq!(["Cache.Example.:9121", "other.example"].map(status), [200, 403]);
    client.check("CONFIG SET http-hosts *");
    assert_eq!(status("other.example"), 200);
    let foreign = browser.with("Sec-Fetch-Site: cross-site");
    assert_eq!([foreign.status("/"), foreign.status("/api/analysis")], [200, 403]);
}

#[test]
fn readiness_follows_the_link_to_the_primary() {
    let ((_server, mut client, browser), primary) =
        (start(""), TestServer::with("--repl-diskless-sync-delay 0"));
    primary.client().check("CONFIG SET requirepass x");
    client.check(&format!("REPLICAOF 127.0.0.1 {}", primary.address().port()));
    assert_eq!([browser.status("/healthz"), browser.status("/readyz")], [200, 503]);
    client.check("CONFIG SET masterauth x");
    wait_until(|| browser.status("/readyz") == 200);
    let link = format!("master_host=\"127.0.0.1\",master_port=\"{}\"", primary.address().port());
    assert!(browser.text("/metrics").contains(&format!("redis_master_link_up{{{link}}} 1\n")));
}

#[test]
fn the_port_closes_and_limits_hold() {
    let (server, mut client, browser) = start("");
    let feeds: Vec<_> =
        (0..16).map(|_| browser.events("/api/events")).map(|mut it| (it.next(), it)).collect();
    assert_eq!(browser.status("/api/events"), 429);
    drop(feeds);
    wait_until(|| client.info("connected_clients") == "1");
    assert_eq!(browser.status("/api/keys?db=x"), 400);
    client.check("CONFIG SET maxclients 1");
    assert_eq!([browser.status("/metrics"), browser.status("/healthz")], [503, 200]);
    client.check("CONFIG SET maxclients 10");

    let mut feed = browser.events("/api/events");
    assert_eq!(feed.next().unwrap()["setting"], "");
    client.check("CONFIG SET http-port 0");
    // Another test's server may have taken the port since.
    let id = client.info("run_id");
    assert!(
        TcpStream::connect(browser.address).is_err()
            || !browser.request("GET /metrics").2.contains(&id)
    );
    // An open feed does not keep the server from stopping.
    drop(server);
}

#[test]
fn it_speaks_tls_on_request() {
    let (dir, authority) = (TempDir::new().unwrap(), Identity::authority());
    fs::write(dir.path().join("own"), authority.issue().pem()).unwrap();
    let args = "--http-tls yes --tls-cert-file own --tls-key-file own --tls-auth-clients no";
    let server = TestServer::within(dir, args);
    let browser = Browser::open(&mut server.client());
    let socket = TcpStream::connect(browser.address).unwrap();
    let mut stream = authority.client(None).build().connect("localhost", socket).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(stream).unwrap().contains("\nredis_up 1\n"));

    let mut plain = Vec::new();
    _ = browser.send("GET /healthz").read_to_end(&mut plain);
    assert!(!plain.starts_with(b"HTTP"));
}
