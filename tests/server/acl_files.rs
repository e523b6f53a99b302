use std::fs;

use tempfile::TempDir;

use crate::support::{Process, TestServer};

const USERS: &str =
    "user a on >hunter2 ~a* +@all (+get %R~b*)\nuser default on nopass ~* &* +@all\n";

fn server_with(text: &str, args: &str) -> TestServer {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("users.acl"), text).unwrap();
    TestServer::within(dir, &format!("--aclfile users.acl {args}"))
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let server = server_with(USERS, "");
    let mut client = server.client();
    client.check("AUTH a hunter2\nGET b -> nil\nSET b 1 -> -NOPERM ...");
    let clean = client.call("ACL LIST");
    for text in [
        format!("\u{FEFF}{}", USERS.replace('\n', "\r\n")),
        format!("# Ours\n\n{}", USERS.replace('\n', " \n\n\t")),
        USERS.replace("user", "USER").replace(' ', " \t").trim_end().to_owned(),
    ] {
        fs::write(server.dir.path().join("users.acl"), &text).unwrap();
        client.check("ACL SETUSER extra\nACL LOAD -> OK");
        assert_eq!(client.call("ACL LIST"), clean, "{text:?}");
    }
    fs::write(server.dir.path().join("users.acl"), crate::support::utf16(USERS)).unwrap();
    client.check("ACL SETUSER extra\nACL LOAD -> OK");
    assert_eq!(client.call("ACL LIST"), clean);
}

#[test]
fn a_faulty_file_changes_nothing_and_shows_no_password() {
    let server = server_with(USERS, "");
    let (mut client, path) = (server.client(), server.dir.path().join("users.acl"));
    let before = client.call("ACL LIST");
    for (text, fault) in [
        (&b"user b\nuser b"[..], "users.acl:2: Duplicate user 'b' found."),
        (b"user b\n>hunter2", "users.acl:2 should start with user keyword"),
        (b"user b on hunter2", "users.acl:1: Syntax error (rule 2)."),
        (b"user b (+nope >hunter2)", "operation '(+nope >(redacted)': Unknown command"),
        (b"user b (+get", "Unmatched parenthesis"),
        (b"# Ours\ruser b\r", "CR alone"),
        (b"u\0s\0", "UTF-16"),
    ] {
        fs::write(&path, text).unwrap();
        let error = client.call("ACL LOAD").text();
        assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
        assert_eq!(client.call("ACL LIST"), before);
    }
    fs::remove_file(path).unwrap();
    client.check("ACL LOAD -> -ERR Error loading ACLs, opening file ...");
}

#[test]
fn loading_closes_only_the_clients_of_users_that_are_gone() {
    let server = server_with(USERS, "");
    let (mut stays, mut goes) = (server.client(), crate::acl::user(&server, "b", "+@all"));
    stays.check("AUTH a hunter2");
    fs::write(server.dir.path().join("users.acl"), "user a on +ping").unwrap();
    server.client().check("ACL LOAD");
    goes.expect_closed();
    stays.check("PING -> PONG\nGET a -> -NOPERM ...");
}

#[test]
fn requirepass_holds_unless_the_file_has_a_default_user() {
    let server = server_with("user a", "--requirepass secret");
    server.client().check("PING -> -NOAUTH ...\nAUTH secret\nACL LOAD");
    server.client().check("PING -> -NOAUTH ...");
    server_with(USERS, "--requirepass secret").client().check("PING -> PONG");
}

#[test]
fn any_user_is_saved_and_loaded_with_the_same_rights() {
    let rules: Vec<_> = "on off nopass >a >b resetpass skip-sanitize-payload ~a* %R~* %W~* %W~b ~ \
        ~\"# allkeys resetkeys &a &b* &* resetchannels +@all -@all +@read -@string +@slow -@connection \
        +get -get +select|0 +select|1 +select -select +config -config +config|get -config|get \
        (+set ~b) (&a) ( ) clearselectors"
        .split(' ')
        .collect();
    let probes =
        ["GET a", "GET b", "SET b 1", "SELECT 0", "SELECT 2", "CONFIG GET a", "PUBLISH b m"];
    let server = server_with("", "");
    let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(1));
    for name in (0..60).map(|number| format!("u{number}")) {
        client.call_words(&["ACL", "SETUSER", &name]);
        for _ in 0..12 {
            let mut words = vec!["ACL", "SETUSER", &name];
            words.extend((0..2).map(|_| rules[rng.usize(..rules.len())]));
            client.call_words(&words);
        }
    }
    let asks = (0..60).flat_map(|user| probes.map(|probe| format!("ACL DRYRUN u{user} {probe}")));
    let asks: Vec<_> = asks.chain(["ACL LIST".into()]).collect();
    let before = client.pipeline(&asks);
    client.check("ACL SAVE -> OK");
    let server = server.restart("--aclfile users.acl --acl-pubsub-default allchannels");
    assert_eq!(server.client().pipeline(&asks), before);
}

#[test]
fn config_rewrite_saves_the_users() {
    let dir = TempDir::new().unwrap();
    let (path, kept) = (dir.path().join("redis.conf"), "user kept on >secret +@all\n");
    fs::write(&path, format!("{kept}user gone\nuser changed on\n")).unwrap();
    let process = Process::start(dir.path(), "redis.conf");
    let mut client = process.client();
    client.check(
        r#"
        ACL SAVE -> -ERR This Redis instance is not configured to use an ACL file...
        ACL DELUSER gone
        ACL SETUSER changed >hunter2 "~a\"b" (+get ~c)
        ACL SETUSER default -flushall
        CONFIG REWRITE -> OK
        "#,
    );
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(kept) && !text.contains("hunter2"), "{text}");
    let again = Process::start(dir.path(), "redis.conf");
    assert_eq!(again.client().call("ACL LIST"), client.call("ACL LIST"));
}

#[test]
fn faulty_users_stop_the_start() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("users.acl"), "user a hunter2").unwrap();
    for (args, fault) in [
        ("--user a --user a", "'user' directive 2: Duplicate user 'a' found"),
        ("--user a on hunter2", "'user' directive 1: Syntax error (rule 2)"),
        ("--aclfile users.acl", "users.acl:1: Syntax error (rule 1)"),
        ("--aclfile missing.acl", "missing.acl"),
        ("--aclfile users.acl --user a", "not in both"),
    ] {
        let error = Process::try_start(dir.path(), args).err().unwrap();
        assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
    }
}
