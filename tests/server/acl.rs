use crate::support::{Client, TestServer, check};

/// A client of a new user `name` with these rules.
pub fn user(server: &TestServer, name: &str, rules: &str) -> Client {
    let mut client = server.client();
    client.check(&format!("ACL SETUSER {name} on nopass {rules}\nAUTH {name} any"));
    client
}

#[test]
fn rules_are_described_as_redis_describes_them() {
    check(
        r#"
        ACL LIST -> ["user default on nopass sanitize-payload ~* &* +@all"]
        ACL SETUSER a ON >p %R~a %W~b %w~a &x &x (+get ~k) "( +set allchannels )" +SELECT|0
        ACL LIST -> ["user a on sanitize-payload #148de9c5a7a44d19e56cd9ae1a554bf67847afb0c58f6e12fa29ac7ddfca9940 ~a %W~b resetchannels &x -@all +select|0 (~k resetchannels -@all +get) (&* -@all +set)", ...]
        ACL SETUSER a reset +@all -@hash -config|set +hget -config +@hash -@search -trimslots
        HELLO 3
        ACL GETUSER a -> {"flags": ~["off", "sanitize-payload"], "passwords": [], "commands": "+@all +hget -config +@hash -@search -trimslots", "keys": "", "channels": "", "selectors": []}
        ACL GETUSER b -> nil
        CONFIG SET acl-pubsub-default allchannels
        ACL SETUSER b
        ACL GETUSER b -> ..."channels": "&*"...
        ACL USERS -> ["a", "b", "default"]
        ACL DELUSER a default -> -ERR The 'default' user cannot be removed
        ACL DELUSER a a c -> 1
        ACL CAT -> ["keyspace", ..."json", "bloom", "cuckoo", "cms", "topk", "tdigest"...]
        ACL CAT BLOOM -> [..."bf.add"...]
        ACL CAT all -> -ERR Unknown category 'all'
        ACL GENPASS 4097 -> -ERR ACL GENPASS argument must be ... up to 4096
        "#,
    );
}

#[test]
fn a_bad_rule_changes_nothing_and_shows_no_password() {
    let (server, refusal) = (TestServer::start(), "-ERR Error in ACL SETUSER modifier");
    let mut client = server.client();
    client.check(&format!(
        r#"
        ACL SETUSER a on +nope -> {refusal} '+nope': Unknown command or category name in ACL
        ACL SETUSER a ~* ~b -> {refusal} '~b': Adding a pattern after the * pattern ...
        ACL SETUSER a <hunter2 -> {refusal} '<(redacted)': The password you are trying to remove ...
        ACL SETUSER a #hunter2 -> {refusal} '#(redacted)': The password hash must be ...
        ACL SETUSER a (+get >hunter2) -> {refusal} '(+get >(redacted)': Syntax error
        ACL SETUSER a (>hunter2 -> -ERR Unmatched parenthesis in acl selector starting at '(>(redacted)'.
        ACL SETUSER a "+select|a b" -> {refusal} '+select|a b': Syntax error
        ACL SETUSER a "(~a) +get)" -> {refusal} '(~a) +get)': Syntax error
        ACL SETUSER "a\nb" -> -ERR Usernames can't contain spaces or null characters
        ACL SETUSER "" -> -ERR Usernames must have 1 to 1024 bytes
        ACL SETUSER a ~{long} -> {refusal} ...: A rule can have at most 4096 bytes
        ACL SETUSER a {selectors} -> {refusal} '()': A user can have at most 10000 rules and 1000 selectors
        ACL SETUSER default off bogus -> {refusal} 'bogus': Syntax error
        ACL LIST -> ["user default on nopass sanitize-payload ~* &* +@all"]
        "#,
        long = "k".repeat(4096),
        selectors = "() ".repeat(1001),
    ));
    let [first, second] = ["ACL GENPASS"; 2].map(|command| client.call(command).text());
    assert!(first.len() == 64 && first != second);
    assert_eq!(client.call("ACL GENPASS 5").text().len(), 2);
}

#[test]
fn passwords_log_in_and_stay_out_of_the_slow_log() {
    let server = TestServer::with("--requirepass hunter1 --slowlog-log-slower-than 0");
    let mut client = server.client();
    client.check(
        r#"
        AUTH default hunter1 -> OK
        ACL SETUSER a >hunter2 >hunter3 +@all
        AUTH a hunter2 -> -WRONGPASS ...
        ACL SETUSER a on <hunter3
        AUTH a hunter3 -> -WRONGPASS ...
        ACL DRYRUN a AUTH hunter2 -> OK
        HELLO 2 AUTH a hunter2
        CLIENT INFO -> ... user=a ...
        ACL SETUSER a off
        ACL WHOAMI -> "a"
        RESET
        PING -> -NOAUTH Authentication required.
        AUTH hunter1
        ACL SETUSER default >hunter4
        AUTH hunter4
        CONFIG SET requirepass hunter5
        AUTH hunter4 -> -WRONGPASS ...
        AUTH hunter5
        ACL SETUSER default nopass
        AUTH hunter5 -> -ERR AUTH <password> called without any password ...
        ACL SETUSER default off
        "#,
    );
    server.client().check("PING -> -NOAUTH Authentication required.");
    let logs = format!("{} {}", client.call("SLOWLOG GET -1"), client.call("ACL LOG"));
    assert!(
        logs.contains("SETUSER") && logs.contains("auth") && !logs.contains("hunter"),
        "{logs}"
    );
    assert_eq!(client.info("acl_access_denied_auth"), "3");
}

#[test]
fn one_selector_must_allow_a_whole_command() {
    let server = TestServer::start();
    let rules = "+@all -select +select|1 -config|set ~a* &news.* (+sort_ro +copy %R~*) (+copy ~b*)";
    user(&server, "u", rules).check(
        r#"
        SELECT 2 -> -NOPERM User u has no permissions to run the 'select' command
        SELECT 1 -> OK
        CONFIG SET hz 5 -> -NOPERM User u has no permissions to run the 'config|set' command
        CONFIG GET hz
        COPY b1 b2 -> 0
        COPY a b -> -NOPERM No permissions to access a key
        ACL DRYRUN u COPY a b -> "User u has no permissions to access the \'b\' key"
        SORT a BY nosort -> []
        SORT a BY a* -> -ERR BY option of SORT denied due to insufficient ACL permissions.
        SORT a GET a* -> -ERR GET option of SORT denied due to insufficient ACL permissions.
        SORT_RO a BY b* GET c* -> []
        SORT a STORE a STORE b -> -NOPERM No permissions to access a key
        GEORADIUS a 1 1 1 km STORE a STORE b -> -NOPERM No permissions to access a key
        GEORADIUS a 1 1 1 km STOREDIST a STORE a STOREDIST b -> -NOPERM No permissions to access a key
        GEORADIUSBYMEMBER a store 1 km STORE a STORE b -> -NOPERM No permissions to access a key
        XREADGROUP GROUP streams a STREAMS b > -> -NOPERM No permissions to access a key
        PUBLISH news.1 m -> 0
        SPUBLISH sport m -> -NOPERM No permissions to access a channel
        SUBSCRIBE news.1 sport -> -NOPERM No permissions to access a channel
        PSUBSCRIBE news.1* -> -NOPERM No permissions to access a channel
        PSUBSCRIBE news.* -> ["psubscribe", "news.*", 1]
        "#,
    );
    let mut admin = server.client();
    let denied = ["cmd", "key", "channel"].map(|it| admin.info(&format!("acl_access_denied_{it}")));
    assert_eq!(denied, ["2", "6", "3"]);
    admin.check(
        r#"
        ACL LOG 1 -> [["count", 1, "reason", "channel", "context", "toplevel", "object", "news.1*", "username", "u", ... cmd=psubscribe user=u ...]]
        ACL LOG -> ...["count", 6, "reason", "key", "context", "toplevel", "object", "b", ...
        ACL LOG RESET
        ACL LOG -> []
        "#,
    );
}

#[test]
fn transactions_and_scripts_are_checked_command_by_command() {
    let server = TestServer::start();
    let (mut client, mut admin) = (user(&server, "u", "+@all ~a ~b"), server.client());
    client.check("MULTI\nSET c 1 -> -NOPERM ...\nEXEC -> -EXECABORT ...\nMULTI\nSET a 1\nSET b 1");
    admin.check("ACL SETUSER u resetkeys ~a -incr");
    client.check(
        r##"
        EXEC -> [OK, -NOPERM ACLs rules changed ...: no permission to touch the specified keys]
        EVAL "return redis.call('GET', 'a')" 0 -> "1"
        EVAL "return redis.call('SET', 'b', 1)" 0 -> -ERR ACL failure in script: No permissions to access a key script: ...
        EVAL "return redis.pcall('INCR', KEYS[1])" 1 a -> -ERR ACL failure in script: User u has no permissions to run the 'incr' command
        EVAL "return redis.pcall('PUBLISH', 'c', 1)" 0 -> -ERR ACL failure in script: No permissions to access a channel
        EVAL "return redis.pcall('SORT', 'a', 'GET', '*')" 0 -> -ERR GET option of SORT denied ...
        EVAL "return {redis.acl_check_cmd('GET', 'a'), redis.acl_check_cmd('GET', 'b')}" 0 -> [1, nil]
        EVAL "return redis.acl_check_cmd('SET')" 0 -> -ERR ...
        FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return redis.call('GET', 'b') end)"
        FCALL f 0 -> -ERR ACL failure in script: No permissions to access a key ...
        "##,
    );
    admin.check(
        r#"EXISTS b -> 0
        ACL LOG -> [[..."context", "lua", ...], [..."context", "multi", "object", "b", ...]]"#,
    );
}

#[test]
fn clients_lose_what_their_user_loses() {
    let server = TestServer::start();
    let (mut admin, mut waiter) = (server.client(), user(&server, "u", "+@all ~* &*"));
    let id = waiter.call("CLIENT ID");
    waiter.send("BLMOVE from to LEFT LEFT 0");
    crate::support::wait_until(|| {
        admin.call(&format!("CLIENT LIST ID {id}")).text().contains("flags=b")
    });
    let mut next = server.blocked("BLPOP from 0");
    let [mut kept, mut dropped] = ["SUBSCRIBE a", "PSUBSCRIBE a*"].map(|command| {
        let mut client = user(&server, "u", "");
        client.check(command);
        client
    });
    admin.check("ACL SETUSER u resetkeys ~from resetchannels &a\nRPUSH from x\nPUBLISH a m");
    waiter.expect("-NOPERM No permissions to access a key");
    next.expect(r#"["from", "x"]"#);
    kept.expect(r#"["message", "a", "m"]"#);
    assert!(dropped.try_read().is_err());
    let counted = admin.info("cmdstat_blmove");
    assert!(counted.starts_with("calls=0,") && counted.contains("rejected_calls=1"), "{counted}");

    let mut other = user(&server, "v", "+@all");
    admin.check("CLIENT KILL USER w -> -ERR No such user 'w'\nCLIENT KILL USER v -> 1");
    other.expect_closed();
    user(&server, "u", "").check("ACL DELUSER u -> 1");
    waiter.expect_closed();
    kept.expect_closed();
}

#[test]
fn a_subscriber_is_gone_as_soon_as_its_channel_is_revoked() {
    let server = TestServer::with("--io-threads 2");
    let mut admin = server.client();
    for command in ["SUBSCRIBE a", "PSUBSCRIBE a", "SSUBSCRIBE a"].repeat(10) {
        let mut subscriber = user(&server, "u", "+@all &a");
        subscriber.check(command);
        let replies = admin.pipeline(["ACL SETUSER u resetchannels", "CLIENT LIST TYPE pubsub"]);
        assert_eq!(replies[1].text(), "", "{command}");
        subscriber.expect_closed();
    }
}

#[test]
fn debug_and_protected_settings_are_refused_in_a_transaction_too() {
    TestServer::with("--enable-debug-command no").client().check(
        "
        DEBUG HELP -> -ERR DEBUG command not allowed...
        MULTI
        SET a 1
        DEBUG HELP -> -ERR DEBUG command not allowed...
        EXEC -> -EXECABORT ...
        MULTI
        CONFIG SET dir .
        CONFIG SET dbfilename other.rdb
        EXEC -> [-ERR ...can't set protected config, -ERR ...can't set protected config]
        ",
    );
    TestServer::with("--enable-debug-command local").client().check("MULTI\nDEBUG HELP -> QUEUED");
}
