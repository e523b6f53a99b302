use crate::support::{TestServer, check};

#[test]
fn settings_change_together_or_not_at_all() {
    check(
        r#"
        CONFIG SET hash-max-ziplist-value 1kb timeout 500 -> OK
        CONFIG GET hash-max-listpack-value -> ["hash-max-listpack-value", "1024"]
        CONFIG SET timeout 600 hz x -> -ERR CONFIG SET failed (possibly related to argument 'hz')...
        CONFIG GET TIMEOU? -> ["timeout", "500"]
        CONFIG SET databases 1 -> ...can't set immutable config
        CONFIG SET dir / -> ...can't set protected config
        CONFIG SET nothing 1 -> -ERR Unknown option or number of arguments for CONFIG SET - 'nothing'
        "#,
    );
    let server = TestServer::with("--enable-protected-configs local --enable-debug-command no");
    server.client().check("CONFIG SET dir missing -> ...No such file...\nDEBUG SLEEP 0 -> -ERR DEBUG command not allowed...");
}

#[test]
fn info_counts_what_happened() {
    let server = TestServer::start();
    let mut client = server.client();
    client.pipeline(["CONFIG RESETSTAT", "SET a x EX 100", "GET a", "GET b", "GET", "INCR a"]);
    for (field, value) in [
        ("redis_version", "8.8.0"),
        ("russet_version", env!("CARGO_PKG_VERSION")),
        ("keyspace_hits", "1"),
        ("keyspace_misses", "1"),
        ("errorstat_ERR", "count=2"),
        ("connected_clients", "1"),
    ] {
        assert_eq!(client.info(field), value, "{field}");
    }
    assert!(client.info("db0").starts_with("keys=1,expires=1,avg_ttl="));
    assert!(client.info("cmdstat_get").ends_with("rejected_calls=1,failed_calls=0"));
    assert_eq!(client.call("INFO cluster nothing").text(), "# Cluster\r\ncluster_enabled:0\r\n");
}

#[test]
fn used_memory_follows_the_data() {
    let server = TestServer::start();
    let mut client = server.client();
    client.pipeline((0..1000).map(|n| format!("SET profile:{n:08} 0123456789abcdef")));
    assert_eq!(client.info("used_memory_dataset"), "48000");
    client.call("FLUSHALL");
    assert_eq!(client.info("used_memory_dataset"), "0");
}

#[test]
fn command_describes_the_declarations() {
    check(
        r#"
        COMMAND INFO mset none -> [["mset", -3, [write, denyoom], 1, -1, 2, [@write, @string, @slow], ...], nil]
        COMMAND INFO msetex -> [["msetex", -4, [write, denyoom, movablekeys], 0, 0, 0, ..."keynum"...]]
        COMMAND INFO rename -> [["rename", 3, [write], 1, 2, 1, ...]]
        COMMAND GETKEYS msetex 2 a 1 b 2 nx -> ["a", "b"]
        COMMAND GETKEYS msetex 3 a 1 -> -ERR Invalid arguments specified for command
        COMMAND GETKEYS ping -> -ERR The command has no key arguments
        COMMAND GETKEYSANDFLAGS set a 1 get -> [["a", [RW, access, update]]]
        COMMAND LIST FILTERBY PATTERN config|?et -> ["config|get", "config|set"]
        COMMAND DOCS getex -> ["getex", ["summary", ..."type", "oneof", "flags", [optional], ..."token", "EX"...]]
        OBJECT HELP -> [OBJECT <subcommand> ..., ENCODING key, ...]
        "#,
    );
}

#[test]
fn digests_are_those_of_redis() {
    check(
        "
        SET k v PXAT 4000000000000
        RPUSH l a 1
        ZADD z 1.5 a 2 b
        SADD t a b
        DEBUG DIGEST -> 82fdbcdbff63338623ad1f66bd9d64cb86062f0b
        ZADD round 5000000000 a
        DEBUG DIGEST-VALUE round -> [b39db4855c11cb989d9111a8bc125e795f622037]
        ",
    );
}

#[test]
fn memory_usage_and_debug_object_size_a_key() {
    check(
        r#"
        SET profile:00000001 0123456789abcdef
        MEMORY USAGE profile:00000001 SAMPLES 0 -> 56
        MEMORY USAGE none -> nil
        DEBUG OBJECT profile:00000001 -> Value at:... refcount:1 encoding:embstr serializedlength:17 lru:...
        DEBUG OBJECT none -> -ERR no such key
        "#,
    );
}
