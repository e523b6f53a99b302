use super::start;
use crate::support::wait_until;

#[test]
fn the_figures_are_the_servers() {
    let (_server, mut client, browser) = start("--maxmemory 100mb");
    client.check(
        r#"
        SET a 1 EX 1000
        SET b 1 PX 1
        GET a
        GET missing
        EVAL "return redis.error_reply('Q\"\\\\} x')" 0 -> -Q...
        SELECT 2
        SET c 1
        "#,
    );
    wait_until(|| client.info("expired_keys") == "1");
    let text = browser.text("/metrics");
    let lines: Vec<_> = text.lines().collect();
    for line in [
        "# TYPE redis_connected_clients gauge",
        "redis_connected_clients 2",
        "redis_memory_max_bytes 104857600",
        "redis_configured_hz 10",
        "redis_evicted_clients_total 0",
        "redis_acl_access_denied_cmd_total 0",
        "redis_number_of_libraries 0",
        "redis_keyspace_hits_total 1",
        "redis_keyspace_misses_total 1",
        "redis_rdb_last_bgsave_status 1",
        r#"redis_db_keys{db="db1"} 0"#,
        r#"redis_db_keys{db="db2"} 1"#,
        r#"redis_db_keys_expiring{db="db0"} 1"#,
        r#"redis_commands_total{cmd="set"} 3"#,
        r#"redis_errors_total{err="Q\"\\}"} 1"#,
        r#"redis_commands_latencies_usec_bucket{cmd="get",le="16777216"} 2"#,
        r#"redis_commands_latencies_usec_count{cmd="get"} 2"#,
        r#"russet_expiry_lateness_seconds_bucket{le="16.777216"} 1"#,
        "russet_expiry_lateness_seconds_count 1",
    ] {
        assert!(lines.contains(&line), "{line} is not in {text}");
    }
    assert!(!lines.contains(&"russet_expiry_lateness_seconds_sum 0"));
    client.check("CONFIG RESETSTAT");
    assert!(browser.text("/metrics").contains("\nrusset_expiry_lateness_seconds_count 0\n"));
}
