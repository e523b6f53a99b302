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
    assert_eq!(client.info("used_memory_dataset"), "40000");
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
        MEMORY USAGE profile:00000001 SAMPLES 0 -> 48
        MEMORY USAGE none -> nil
        DEBUG OBJECT profile:00000001 -> Value at:... refcount:1 encoding:embstr serializedlength:17 lru:...
        DEBUG OBJECT none -> -ERR no such key
        "#,
    );
}

#[test]
fn info_has_the_fields_that_monitoring_agents_read() {
    let server = TestServer::with("--hz 50");
    let mut client = server.client();
    assert_eq!([client.info("hz"), client.info("configured_hz")], ["10", "50"]);
    let compiler = client.info("gcc_version");
    assert_eq!(compiler.split('.').filter_map(|part| part.parse::<u32>().ok()).count(), 3);
    let info = client.call("INFO server").text();
    let number = |field| -> u64 {
        info.lines().find_map(|line| line.strip_prefix(field)).unwrap().parse().unwrap()
    };
    assert_eq!(number("lru_clock:"), number("server_time_usec:") / 1_000_000 % (1 << 24));
}

#[test]
fn debug_populate_adds_the_missing_keys_and_logs_them() {
    let server = TestServer::with("--appendonly yes");
    let mut client = server.client();
    client.check(
        r#"
        RPUSH key:1 kept
        DEBUG POPULATE 3 -> OK
        MGET key:0 key:1 key:2 key:3 -> ["value:0", nil, "value:2", nil]
        DEBUG POPULATE 1 short 2 -> OK
        DEBUG POPULATE 1 long 9 -> OK
        MGET short:0 long:0 -> ["va", "value:0\x00\x00"]
        DEBUG POPULATE -1 -> -ERR value is out of range, must be positive
        DEBUG POPULATE 9223372036854775807 -> -ERR DEBUG POPULATE adds at most 4 GB at once
        DEBUG POPULATE 1 a 1000000000 -> -ERR string exceeds maximum allowed size...
        DBSIZE -> 5
        "#,
    );
    let digest = client.call("DEBUG DIGEST");
    let server = server.restart("--appendonly yes --enable-debug-command local");
    assert_eq!(server.client().call("DEBUG DIGEST"), digest);
}

#[test]
fn valkeys_names_reach_the_same_settings() {
    check(
        r#"
        CONFIG SET slowlog-log-slower-than 0
        CONFIG SET primaryauth hunter2 commandlog-slow-execution-max-len 7 -> OK
        SLOWLOG GET 1 -> [[..."primaryauth", "(redacted)"...]]
        CONFIG GET masterauth slowlog-max-len -> ["masterauth", "hunter2", "slowlog-max-len", "7"]
        CONFIG GET primary* commandlog* -> []
        "#,
    );
}
