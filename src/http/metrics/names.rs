//! The fields of INFO that are one number. Each is a field, or `field=metric` where redis_exporter
//! has another name for it than its own. `redis_` goes before that.

pub const GAUGES: &str = "
    uptime_in_seconds process_id io_threads_active cluster_enabled

    connected_clients blocked_clients tracking_clients clients_in_timeout_table
    maxclients=config_maxclients
    client_recent_max_input_buffer=client_recent_max_input_buffer_bytes
    client_recent_max_output_buffer=client_recent_max_output_buffer_bytes
    pubsub_channels pubsub_patterns tracking_total_keys tracking_total_items tracking_total_prefixes

    used_memory=memory_used_bytes
    used_memory_rss=memory_used_rss_bytes
    used_memory_peak=memory_used_peak_bytes
    used_memory_lua=memory_used_lua_bytes
    used_memory_overhead=memory_used_overhead_bytes
    used_memory_startup=memory_used_startup_bytes
    used_memory_dataset=memory_used_dataset_bytes
    maxmemory=memory_max_bytes
    maxmemory=config_maxmemory
    mem_not_counted_for_evict=mem_not_counted_for_eviction_bytes
    mem_fragmentation_ratio mem_fragmentation_bytes mem_clients_normal mem_clients_slaves
    lazyfree_pending_objects number_of_cached_scripts
    migrate_cached_sockets=migrate_cached_sockets_total

    loading=loading_dump_file
    rdb_changes_since_last_save rdb_bgsave_in_progress rdb_last_bgsave_status
    rdb_last_save_time=rdb_last_save_timestamp_seconds
    rdb_last_bgsave_time_sec=rdb_last_bgsave_duration_sec
    rdb_current_bgsave_time_sec=rdb_current_bgsave_duration_sec
    rdb_last_cow_size=rdb_last_cow_size_bytes
    aof_enabled aof_rewrite_in_progress aof_rewrite_scheduled aof_pending_rewrite
    aof_last_bgrewrite_status aof_last_write_status aof_buffer_length aof_pending_bio_fsync
    aof_last_rewrite_time_sec=aof_last_rewrite_duration_sec
    aof_current_rewrite_time_sec=aof_current_rewrite_duration_sec
    aof_last_cow_size=aof_last_cow_size_bytes
    aof_current_size=aof_current_size_bytes
    aof_base_size=aof_base_size_bytes

    connected_slaves master_repl_offset second_repl_offset slave_priority
    repl_backlog_first_byte_offset
    repl_backlog_active=repl_backlog_is_active
    repl_backlog_size=replication_backlog_bytes
    repl_backlog_histlen=repl_backlog_history_bytes
    sync_full=replica_resyncs_full
    sync_partial_ok=replica_partial_resync_accepted
    sync_partial_err=replica_partial_resync_denied

    sentinel_masters sentinel_tilt sentinel_running_scripts sentinel_scripts_queue_length
    sentinel_simulate_failure_flags
";

pub const COUNTERS: &str = "
    total_connections_received=connections_received_total
    total_commands_processed=commands_processed_total
    total_net_input_bytes=net_input_bytes_total
    total_net_output_bytes=net_output_bytes_total
    rejected_connections=rejected_connections_total
    expired_keys=expired_keys_total
    evicted_keys=evicted_keys_total
    keyspace_hits=keyspace_hits_total
    keyspace_misses=keyspace_misses_total
    total_error_replies total_reads_processed total_writes_processed
    used_cpu_sys=cpu_sys_seconds_total
    used_cpu_user=cpu_user_seconds_total
    used_cpu_sys_children=cpu_sys_children_seconds_total
    used_cpu_user_children=cpu_user_children_seconds_total
";

/// A replica's gauges, which are labelled with its primary's address.
pub const LINK_GAUGES: &str = "
    master_link_status=master_link_up
    master_last_io_seconds_ago master_sync_in_progress slave_repl_offset
";

/// Each field with its metric.
pub fn pairs(list: &str) -> impl Iterator<Item = (&str, String)> {
    list.split_whitespace().map(|word| {
        let (field, metric) = word.split_once('=').unwrap_or((word, word));
        (field, format!("redis_{metric}"))
    })
}
