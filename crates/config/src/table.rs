//! The declaration of every setting that Redis 8.8 has, and of those in Valkey's stock file.

use std::path::PathBuf;

use super::checks;
use super::events::{EventClasses, EventLetters};
use super::format::*;
use super::keywords::*;
use super::lists::*;
use super::modules::*;
use super::setting::settings;

/// Directives of old versions, which Redis reads and ignores.
pub const OBSOLETE_DIRECTIVES: &[&str] = &[
    "gopher-enabled",
    "io-threads-do-reads",
    "list-max-ziplist-entries",
    "list-max-ziplist-value",
    "lua-replicate-commands",
];

const PORT: Integer = Integer(0..=65535);
const ANY_INT: Integer = Integer(-INT - 1..=INT);
const ANY_SIZE: Size = Size(0..=u64::MAX as i128);
const MAX_IO_THREADS: usize = 128;

const SHUTDOWN_OPTIONS: Checked<SomeOf, Vec<&str>> =
    Checked(SomeOf(&["default", "save", "nosave", "now", "force"]), checks::shutdown_options);

const SYSLOG_FACILITIES: OneOf = OneOf(&[
    "user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
]);

fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_IO_THREADS))
}

settings! {
"Network" {
    /// The TCP port to listen on; 0 for none.
    port: u16 = 6379, PORT, Works;
    /// The addresses to listen on. One that starts with `-` is skipped if the host lacks it.
    bind: Vec<String> = vec!["*".into(), "-::*".into()], Addresses, Works;
    /// A Unix socket to listen on.
    unixsocket: Option<PathBuf> = None, Path, Works, fixed;
    /// The Unix socket's mode; 0 leaves it to the umask.
    unixsocketperm: u32 = 0, Permissions, Works, fixed;
    /// How many connections may wait to be accepted.
    tcp_backlog: usize = 511, Integer(0..=INT), Works, fixed;
    /// Seconds of silence before TCP probes a client; 0 for never.
    tcp_keepalive: u64 = 300, Integer(0..=INT), Works;
    /// Seconds after which an idle client is closed; 0 for never.
    timeout: u64 = 0, Integer(0..=INT), Works;
    /// How many clients may be connected at once.
    maxclients: usize = 10_000, Integer(1..=u32::MAX as i128), Works;
    /// The longest argument that a request may hold.
    proto_max_bulk_len: usize = 512 << 20, Size(1 << 20..=LONG), Works;
    /// How much unprocessed input closes a client.
    client_query_buffer_limit: usize = 1 << 30, Size(1 << 20..=LONG), Works;
    /// How much unsent output closes a `normal`, `replica` or `pubsub` client.
    client_output_buffer_limit: OutputBufferLimits = Default::default(), LimitsByClass, Works;
    /// The local address of outgoing connections.
    bind_source_addr: Vec<u8> = vec![], Text, Works;
    /// The firewall mark of the listening TCP sockets.
    socket_mark_id: u32 = 0, Integer(0..=u32::MAX as i128), Works, fixed;
    /// Plain connections that Redis accepts per turn of its event loop.
    max_new_connections_per_cycle: usize = 10, Integer(1..=1000), NoEffect;
    /// TLS connections that Redis accepts per turn of its event loop.
    max_new_tls_connections_per_cycle: usize = 1, Integer(1..=1000), NoEffect;
}

"Process" {
    /// How many worker threads read and run commands.
    io_threads: usize = available_cores(), Integer(1..=MAX_IO_THREADS as i128), Works, fixed;
    /// Whether a worker makes its clients' small reads and writes together, through io_uring. A change holds for new connections.
    io_uring: bool = true, YesNo, Works;
    /// How many numbered databases there are.
    databases: usize = 16, Integer(1..=1_000_000), Works, fixed;
    /// The folder for data files, against which other relative paths are resolved.
    dir: PathBuf = ".".into(), Path, Works, protected;
    /// A file for the process id while the server runs. A daemon's default is `/var/run/redis.pid`.
    pidfile: Option<PathBuf> = None, Path, Works, fixed;
    /// Whether to detach and run in the background.
    daemonize: bool = false, YesNo, Works, fixed;
    /// The service manager to tell when the server is ready.
    supervised: &'static str = "no", OneOf(&["upstart", "systemd", "auto", "no"]), Works, fixed;
    /// The SHUTDOWN options that SIGINT implies.
    shutdown_on_sigint: Vec<&'static str> = vec!["default"], SHUTDOWN_OPTIONS, Works;
    /// The SHUTDOWN options that SIGTERM implies.
    shutdown_on_sigterm: Vec<&'static str> = vec!["default"], SHUTDOWN_OPTIONS, Works;
    /// Seconds that a shutdown waits for replicas to catch up.
    shutdown_timeout: u64 = 10, Integer(0..=INT), Works;
    /// Whether to set the process's score for the kernel's out-of-memory killer.
    oom_score_adj: &'static str = "no",
        Checked(OneOf(&["no", "yes", "relative", "absolute"]), checks::oom_score_adj), Works;
    /// That score for a primary, a replica, and a child process, which Russet never has.
    oom_score_adj_values: [i16; 3] = [0, 200, 800], OomScores, Works;
    /// The locale in which SORT ALPHA and scripts compare text.
    locale_collate: Vec<u8> = vec![], Text, NoEffect;
    /// A module to load. One that is built in is passed over, and any other stops the start.
    loadmodule: Lines = vec![], Repeated, NoEffect, file_only, secret;
    /// As an option, runs the server as a sentinel. In a file, see [high-availability.md](high-availability.md).
    sentinel: Lines = vec![], Repeated, Works, file_only, secret;
    /// Whether Redis rewrites its process title.
    set_proc_title: bool = true, YesNo, NoEffect, fixed;
    /// The form of that title.
    proc_title_template: Vec<u8> = "{title} {listen-addr} {server-mode}".into(), Text, NoEffect;
    /// The cores for Redis's main and I/O threads.
    server_cpulist: Vec<u8> = vec![], Text, NoEffect, fixed, alias("server_cpulist");
    /// The cores for Redis's background threads.
    bio_cpulist: Vec<u8> = vec![], Text, NoEffect, fixed, alias("bio_cpulist");
    /// The cores for Redis's snapshot process.
    bgsave_cpulist: Vec<u8> = vec![], Text, NoEffect, fixed, alias("bgsave_cpulist");
    /// The cores for Redis's AOF rewrite process.
    aof_rewrite_cpulist: Vec<u8> = vec![], Text, NoEffect, fixed, alias("aof_rewrite_cpulist");
}

"Security" {
    /// Whether to serve only local clients while there is no password.
    protected_mode: bool = true, YesNo, Works;
    /// The default user's password; empty for none.
    requirepass: Vec<u8> = vec![], Text, Works, secret;
    /// Who may run DEBUG.
    enable_debug_command: Access = Access::No, Keyword, Works, fixed;
    /// Who may change `dir` and `dbfilename` at run time.
    enable_protected_configs: Access = Access::No, Keyword, Works, fixed;
    /// Who may load modules at run time.
    enable_module_command: Access = Access::No, Keyword, NoEffect, fixed;
    /// An ACL user and its rules.
    user: Lines = vec![], Repeated, Works, file_only, secret;
    /// A file of ACL users.
    aclfile: Option<PathBuf> = None, Path, Works, fixed;
    /// Gives a command another name, or with `""` none.
    rename_command: Lines = vec![], Repeated, Works, file_only, secret;
    /// The channels that a new user may use.
    acl_pubsub_default: &'static str = "resetchannels",
        OneOf(&["allchannels", "resetchannels"]), Works;
    /// How many entries ACL LOG keeps.
    acllog_max_len: usize = 128, Integer(0..=LONG), Works;
}

"TLS" {
    /// The port for TLS connections; 0 for none.
    tls_port: u16 = 0, PORT, Works;
    /// The server's certificate chain.
    tls_cert_file: Option<PathBuf> = None, Path, Works;
    /// The server's private key.
    tls_key_file: Option<PathBuf> = None, Path, Works;
    /// The passphrase of the server's key.
    tls_key_file_pass: Vec<u8> = vec![], Text, Works, secret;
    /// The certificate chain for outgoing connections.
    tls_client_cert_file: Option<PathBuf> = None, Path, Works;
    /// The private key for outgoing connections.
    tls_client_key_file: Option<PathBuf> = None, Path, Works;
    /// The passphrase of the key for outgoing connections.
    tls_client_key_file_pass: Vec<u8> = vec![], Text, Works, secret;
    /// A file of trusted certificate authorities.
    tls_ca_cert_file: Option<PathBuf> = None, Path, Works;
    /// A folder of trusted certificate authorities.
    tls_ca_cert_dir: Option<PathBuf> = None, Path, Works;
    /// Whether clients must show a certificate.
    tls_auth_clients: &'static str = "yes", OneOf(&["no", "yes", "optional"]), Works;
    /// The field of a client's certificate that names its ACL user.
    tls_auth_clients_user: &'static str = "off", OneOf(&["CN", "off"]), Works;
    /// Whether a replica reaches its primary over TLS.
    tls_replication: bool = false, YesNo, Works;
    /// Whether MIGRATE and the cluster bus use TLS.
    tls_cluster: bool = false, YesNo, Works;
    /// The TLS versions on offer.
    tls_protocols: Vec<u8> = vec![], Text, Works;
    /// The ciphers on offer for TLS 1.2 and below.
    tls_ciphers: Vec<u8> = vec![], Text, Works;
    /// The cipher suites on offer for TLS 1.3.
    tls_ciphersuites: Vec<u8> = vec![], Text, Works;
    /// Whether the server's order of ciphers beats the client's.
    tls_prefer_server_ciphers: bool = false, YesNo, Works;
    /// Whether clients may resume TLS sessions.
    tls_session_caching: bool = true, YesNo, Works;
    /// How many TLS sessions are remembered; 0 for no limit.
    tls_session_cache_size: usize = 20_480, Integer(0..=INT), Works;
    /// Seconds for which a TLS session is remembered.
    tls_session_cache_timeout: u64 = 300, Integer(0..=INT), Works;
    /// Parameters for the DHE ciphers. Without them, OpenSSL chooses.
    tls_dh_params_file: Option<PathBuf> = None, Path, Works;
}

"HTTP" {
    /// The port for metrics, health checks and the console, on the `bind` addresses; 0 for none.
    http_port: u16 = 0, PORT, Works;
    /// The host names by which that port may be asked for, beside `localhost`; `*` for any.
    http_hosts: Vec<String> = vec![], Addresses, Works;
    /// Whether that port speaks TLS, by the `tls-*` settings.
    http_tls: bool = false, YesNo, Works, pinned;
}

"Logs, events and statistics" {
    /// The file to log to; empty for standard output.
    logfile: Option<PathBuf> = None, Path, Works, fixed;
    /// The least important messages that are logged.
    loglevel: LogLevel = LogLevel::Notice, Keyword, Works;
    /// Which keyspace events are published.
    notify_keyspace_events: EventClasses = EventClasses::empty(), EventLetters, Works;
    /// Whether to log to syslog too.
    syslog_enabled: bool = false, YesNo, Works, fixed;
    /// The program name in syslog.
    syslog_ident: Vec<u8> = "redis".into(), Text, Works, fixed;
    /// The facility in syslog.
    syslog_facility: &'static str = "local0", SYSLOG_FACILITIES, Works, fixed;
    /// Whether to keep the names of keys out of the log.
    hide_user_data_from_log: bool = false, YesNo, Works;
    /// Microseconds from which a command enters the slow log; -1 for never.
    slowlog_log_slower_than: i64 = 10_000, Integer(-1..=LONG), Works,
        valkey("commandlog-execution-slower-than");
    /// How many entries the slow log keeps.
    slowlog_max_len: usize = 128, Integer(0..=LONG), Works,
        valkey("commandlog-slow-execution-max-len");
    /// How many arguments a slow log entry keeps.
    slowlog_entry_max_argc: usize = 32, Integer(2..=INT), Works;
    /// How many bytes of an argument a slow log entry keeps.
    slowlog_entry_max_string_len: usize = 128, Integer(1..=LONG), Works;
    /// Milliseconds from which LATENCY records a delay; 0 for never.
    latency_monitor_threshold: u64 = 0, Integer(0..=LONG), Works;
    /// Whether to keep a latency histogram for each command.
    latency_tracking: bool = true, YesNo, Works;
    /// The percentiles that INFO shows of those histograms.
    latency_tracking_info_percentiles: Vec<f64> = vec![50.0, 99.0, 99.9], Percentiles, Works;
    /// Whether INFO shows how the memory of keys is distributed.
    key_memory_histograms: bool = false, YesNo, NoEffect;
    /// Whether Redis draws its logo when it does not log to a terminal.
    always_show_logo: bool = false, YesNo, NoEffect, fixed;
    /// The checks of the host that Redis should not stop for.
    ignore_warnings: Vec<u8> = vec![], Text, NoEffect;
    /// Whether a crash leaves [a report](operations.md#crashes) in the log.
    crash_log_enabled: bool = true, YesNo, Works;
    /// Whether Redis tests its memory when it crashes.
    crash_memcheck_enabled: bool = true, YesNo, NoEffect;
    /// Whether Redis exits instead of aborting when it panics.
    use_exit_on_panic: bool = false, YesNo, NoEffect, hidden;
    /// Milliseconds of stall after which Redis logs its stack.
    watchdog_period: u64 = 0, Integer(0..=INT), NoEffect, hidden;
}

"Data types" {
    /// The most fields in a packed hash.
    hash_max_listpack_entries: usize = 512, Integer(0..=LONG), Works,
        alias("hash-max-ziplist-entries");
    /// The longest field or value in a packed hash.
    hash_max_listpack_value: usize = 64, Size(0..=LONG), Works, alias("hash-max-ziplist-value");
    /// The most members in a packed set of integers.
    set_max_intset_entries: usize = 512, Integer(0..=LONG), Works;
    /// The most members in any other packed set.
    set_max_listpack_entries: usize = 128, Integer(0..=LONG), Works;
    /// The longest member in a packed set.
    set_max_listpack_value: usize = 64, Integer(0..=LONG), Works;
    /// The most members in a packed sorted set.
    zset_max_listpack_entries: usize = 128, Integer(0..=LONG), Works,
        alias("zset-max-ziplist-entries");
    /// The longest member in a packed sorted set.
    zset_max_listpack_value: usize = 64, Size(0..=LONG), Works, alias("zset-max-ziplist-value");
    /// The most elements in a block of a list, or -1 to -5 for blocks of 4 to 64 KB.
    list_max_listpack_size: i32 = -2, ANY_INT, Works, alias("list-max-ziplist-size");
    /// The most bytes in a block of a stream; 0 for no limit.
    stream_node_max_bytes: usize = 4096, Size(0..=LONG), Works;
    /// The most entries in a block of a stream; 0 for no limit.
    stream_node_max_entries: usize = 100, Integer(0..=LONG), Works;
    /// The size at which a HyperLogLog turns from sparse to dense.
    hll_sparse_max_bytes: usize = 3000, Size(0..=LONG), Works;
    /// Seconds for which a new stream remembers an idempotent id.
    stream_idmp_duration: u64 = 100, Integer(1..=86_400), Works;
    /// How many idempotent ids a new stream remembers for each producer.
    stream_idmp_maxsize: usize = 100, Integer(1..=10_000), Works;
    /// How many blocks at each end of a list Redis leaves uncompressed.
    list_compress_depth: usize = 0, Integer(0..=INT), NoEffect;
    /// The elements in a slice of Redis's array type.
    array_slice_size: usize = 4096,
        Checked(Integer(256..=65_536), checks::array_slice_size), NoEffect;
    /// The count above which such a slice turns dense.
    array_sparse_kmax: usize = 10, Integer(0..=256), NoEffect;
    /// The count below which such a slice turns sparse.
    array_sparse_kmin: usize = 5, Integer(0..=256), NoEffect;
    /// Whether Redis's vector sets do without threads.
    vset_force_single_threaded_execution: bool = false, YesNo, NoEffect;
}

"Sketches" {
    /// The error rate of a Bloom filter that is made without one.
    bf_error_rate: f64 = 0.01, ErrorRate, Works;
    /// The capacity of a Bloom filter that is made without one.
    bf_initial_size: u64 = 100, Integer(1..=1 << 30), Works;
    /// How many times larger each further layer of a Bloom filter is; 0 for no further layer.
    bf_expansion_factor: u32 = 2, Integer(0..=32768), Works;
    /// The capacity of a cuckoo filter that is made without one. It is at least two buckets.
    cf_initial_size: u32 = 1024, Integer(2..=1 << 30), Works;
    /// The slots in each bucket of a cuckoo filter.
    cf_bucket_size: u8 = 2, Integer(1..=255), Works;
    /// How many items an insert into a cuckoo filter may move before it adds a table.
    cf_max_iterations: u16 = 20, Integer(1..=65535), Works;
    /// How many times larger each further table of a cuckoo filter is; 0 for no further table.
    cf_expansion_factor: u16 = 1, Integer(0..=32768), Works;
    /// The number of tables at which a cuckoo filter refuses inserts.
    cf_max_expansions: usize = 32, Integer(1..=65536), Works;
}

"Time series" {
    /// The retention in milliseconds of a series that is made without one; 0 keeps every sample.
    ts_retention_policy: u64 = 0, Integer(0..=LONG), Works;
    /// The duplicate policy of a series that is made without one.
    ts_duplicate_policy: &'static str = "block", DUPLICATE_POLICIES, Works;
    /// The size of a new series' chunks, a multiple of 8.
    ts_chunk_size_bytes: usize = 4096, CHUNK_SIZE, Works;
    /// The encoding of a series that TS.CREATE or the compaction policy makes.
    ts_encoding: &'static str = "compressed", OneOf(&["compressed", "uncompressed"]), Works;
    /// The first of IGNORE's limits for a new series, in milliseconds.
    ts_ignore_max_time_diff: u64 = 0, Integer(0..=LONG), Works;
    /// The second of IGNORE's limits for a new series.
    ts_ignore_max_val_diff: f64 = 0.0, Difference, Works;
    /// The rules of a series that TS.ADD, TS.INCRBY or TS.DECRBY makes.
    ts_compaction_policy: CompactionPolicy = CompactionPolicy::default(), Compactions, Works;
    /// The threads on which Redis runs queries across a cluster.
    ts_num_threads: u8 = 3, Integer(1..=16), NoEffect, pinned;
    /// How Redis's shards talk to each other for such queries.
    ts_libmr_protocol: Vec<u8> = b"INTERNAL".into(), Text, NoEffect;
}

"Memory" {
    /// The memory at which keys are evicted or writes refused; 0 for no limit.
    maxmemory: u64 = 0, ANY_SIZE, Works;
    /// Which keys are evicted first.
    maxmemory_policy: MaxmemoryPolicy = MaxmemoryPolicy::NoEviction, Keyword, Works;
    /// How many keys are compared to choose one to evict.
    maxmemory_samples: usize = 5, Integer(1..=64), Works;
    /// How long eviction may hold up a command, from 0 (least) to 100.
    maxmemory_eviction_tenacity: u8 = 10, Integer(0..=100), Works;
    /// The memory of all clients at which the largest are closed; 0 for no limit.
    maxmemory_clients: MemoryShare = MemoryShare::Bytes(0), SizeOrPercent, Works;
    /// How slowly a key's use counter grows.
    lfu_log_factor: u32 = 10, Integer(0..=INT), Works;
    /// Minutes of rest that lower a key's use counter by one.
    lfu_decay_time: u32 = 1, Integer(0..=INT), Works;
    /// How many keys are tracked for client-side caches; 0 for no limit.
    tracking_table_max_keys: usize = 1_000_000, Integer(0..=LONG), Works;
    /// Whether an eviction is logged as UNLINK, which a Redis replica frees in the background.
    lazyfree_lazy_eviction: bool = false, YesNo, Works;
    /// Whether an expiry is logged as UNLINK.
    lazyfree_lazy_expire: bool = false, YesNo, Works;
    /// Whether a key that SPOP empties, or RESTORE leaves expired, is logged as UNLINK.
    lazyfree_lazy_server_del: bool = false, YesNo, Works;
    /// Whether Redis's DEL frees values in the background.
    lazyfree_lazy_user_del: bool = false, YesNo, NoEffect;
    /// Whether Redis's FLUSHDB and FLUSHALL free values in the background.
    lazyfree_lazy_user_flush: bool = false, YesNo, NoEffect;
    /// Whether Redis moves values to defragment its heap.
    activedefrag: bool = false, YesNo, NoEffect;
    /// The waste below which Redis does not defragment.
    active_defrag_ignore_bytes: usize = 100 << 20, Size(1..=LONG), NoEffect;
    /// The percentage of waste at which Redis starts to defragment.
    active_defrag_threshold_lower: u32 = 10, Integer(0..=1000), NoEffect;
    /// The percentage of waste at which Redis defragments hardest.
    active_defrag_threshold_upper: u32 = 100, Integer(0..=1000), NoEffect;
    /// The least percentage of CPU that Redis spends defragmenting.
    active_defrag_cycle_min: u8 = 1, Integer(1..=99), NoEffect;
    /// The greatest percentage of CPU that Redis spends defragmenting.
    active_defrag_cycle_max: u8 = 25, Integer(1..=99), NoEffect;
    /// The largest collection that Redis defragments in one step.
    active_defrag_max_scan_fields: usize = 1000, Integer(1..=LONG), NoEffect;
    /// Whether jemalloc purges in a thread of its own.
    jemalloc_bg_thread: bool = true, YesNo, NoEffect;
    /// An explicit `yes` turns transparent huge pages off. Otherwise [`maxmemory` decides](memory.md#what-the-process-takes).
    disable_thp: Option<bool> = None, YesNoIfGiven, Works, fixed;
}

"Execution" {
    /// Milliseconds that a script may run before other clients are told BUSY.
    busy_reply_threshold: u64 = 5000, Integer(0..=LONG), Works, alias("lua-time-limit");
    /// Whether scripts get `getfenv`, `setfenv` and `newproxy`.
    lua_enable_deprecated_api: bool = false, YesNo, Works, fixed, hidden;
    /// How many times a second Redis does its housekeeping.
    hz: u32 = 10, Checked(Integer(0..=INT), checks::hz), NoEffect;
    /// Whether that rate rises with the number of clients.
    dynamic_hz: bool = true, YesNo, NoEffect;
    /// How hard Redis samples for expired keys.
    active_expire_effort: u8 = 1, Integer(1..=10), NoEffect;
    /// Whether Redis's SCAN and RANDOMKEY delete expired keys inside EXEC or a script.
    lazyexpire_nested_arbitrary_keys: bool = true, YesNo, NoEffect, hidden;
    /// Whether Redis rehashes its tables while idle.
    activerehashing: bool = true, YesNo, NoEffect;
    /// How many pipelined commands Redis parses ahead.
    lookahead: usize = 16, Integer(1..=INT), NoEffect;
    /// How many keys Redis prefetches together.
    prefetch_batch_max_size: usize = 16, Integer(0..=128), NoEffect, hidden;
}

"Persistence" {
    /// The name of the snapshot file.
    dbfilename: PathBuf = "dump.rdb".into(), Checked(Path, checks::dbfilename), Works, protected;
    /// Take a snapshot once so many seconds have passed and so many changes were made.
    save: Vec<(u64, u64)> = vec![(3600, 1), (300, 100), (60, 10_000)], SavePoints, Works;
    /// Whether writes are refused while the last snapshot has failed.
    stop_writes_on_bgsave_error: bool = true, YesNo, Works;
    /// Whether snapshots compress long strings.
    rdbcompression: bool = true, YesNo, Works;
    /// Whether snapshots carry a checksum.
    rdbchecksum: bool = true, YesNo, Works, fixed;
    /// Whether a snapshot is synced to disk as it is written.
    rdb_save_incremental_fsync: bool = true, YesNo, Works;
    /// Whether snapshots made only for replication are deleted afterwards.
    rdb_del_sync_files: bool = false, YesNo, NoEffect;
    /// Microseconds of pause after saving each key, for tests.
    rdb_key_save_delay: i32 = 0, ANY_INT, Works, hidden;
    /// Microseconds of pause after loading each key, for tests.
    key_load_delay: i32 = 0, ANY_INT, Works, hidden;
    /// Whether every write is logged to the append-only file (AOF).
    appendonly: bool = false, YesNo, Works;
    /// When the AOF is synced to disk.
    appendfsync: &'static str = "everysec", OneOf(&["everysec", "always", "no"]), Works;
    /// The stem of the AOF's file names.
    appendfilename: PathBuf = "appendonly.aof".into(),
        Checked(Path, checks::appendfilename), Works, fixed;
    /// The name of the AOF's folder.
    appenddirname: PathBuf = "appendonlydir".into(),
        Checked(Path, checks::appenddirname), Works, fixed;
    /// Whether the AOF goes unsynced during a snapshot or rewrite.
    no_appendfsync_on_rewrite: bool = false, YesNo, Works;
    /// The growth, in percent, at which the AOF is rewritten; 0 for never.
    auto_aof_rewrite_percentage: u32 = 100, Integer(0..=INT), Works;
    /// The size below which the AOF is not rewritten.
    auto_aof_rewrite_min_size: u64 = 64 << 20, Size(0..=LONG), Works;
    /// Whether a rewritten AOF is synced to disk as it is written.
    aof_rewrite_incremental_fsync: bool = true, YesNo, Works;
    /// Whether the base of a rewritten AOF is a snapshot, or else commands.
    aof_use_rdb_preamble: bool = true, YesNo, Works;
    /// Whether the AOF notes the time.
    aof_timestamp_enabled: bool = false, YesNo, Works;
    /// Whether an AOF that ends in mid-command is loaded.
    aof_load_truncated: bool = true, YesNo, Works;
    /// How many corrupt bytes at the AOF's end may be dropped.
    aof_load_corrupt_tail_max_size: u64 = 0, Integer(0..=LONG), Works;
    /// Whether a rewrite of the AOF keeps the files that it replaces.
    aof_disable_auto_gc: bool = false, YesNo, Works, hidden;
    /// Whose dumps Redis checks in depth.
    sanitize_dump_payload: &'static str = "no", OneOf(&["no", "yes", "clients"]), NoEffect;
    /// How many bytes Redis loads between answering clients.
    loading_process_events_interval_bytes: usize = 512 << 10, Integer(1024..=INT), NoEffect, hidden;
}

"Replication" {
    /// The primary to follow.
    replicaof: Option<(String, u16)> = None, HostAndPort, Works, fixed, alias("slaveof");
    /// The user name to give the primary.
    masteruser: Vec<u8> = vec![], Text, Works, secret, valkey("primaryuser");
    /// The password to give the primary.
    masterauth: Vec<u8> = vec![], Text, Works, secret, valkey("primaryauth");
    /// How many replicas must be in touch for writes to be accepted.
    min_replicas_to_write: usize = 0, Integer(0..=INT), Works, alias("min-slaves-to-write");
    /// Seconds of silence after which a replica is out of touch.
    min_replicas_max_lag: u64 = 10, Integer(0..=INT), Works, alias("min-slaves-max-lag");
    /// Whether a replica refuses its clients' writes.
    replica_read_only: bool = true, YesNo, Works, alias("slave-read-only");
    /// Whether a replica answers while it is cut off from its primary.
    replica_serve_stale_data: bool = true, YesNo, Works, alias("slave-serve-stale-data");
    /// Whether a replica leaves eviction to its primary.
    replica_ignore_maxmemory: bool = true, YesNo, Works, alias("slave-ignore-maxmemory");
    /// Whether a replica carries on when it cannot write to disk.
    replica_ignore_disk_write_errors: bool = false, YesNo, Works;
    /// Sentinel promotes the replica with the lowest number, but never one with 0.
    replica_priority: u32 = 100, Integer(0..=INT), Works, alias("slave-priority");
    /// Whether Sentinel tells clients of this replica.
    replica_announced: bool = true, YesNo, Works;
    /// The address that a replica reports to its primary.
    replica_announce_ip: Vec<u8> = vec![], Text, Works, alias("slave-announce-ip");
    /// The port that a replica reports to its primary.
    replica_announce_port: u16 = 0, PORT, Works, alias("slave-announce-port");
    /// How much of the primary's stream a Redis replica buffers during a full sync.
    replica_full_sync_buffer_limit: usize = 0, Size(0..=LONG), NoEffect;
    /// How much of the stream is kept for replicas that reconnect.
    repl_backlog_size: usize = 1 << 20, Checked(Size(1..=LONG), checks::repl_backlog_size), Works;
    /// Russet's own: how much of the stream, and of a snapshot, may wait on disk for a replica.
    repl_spill_limit: u64 = 8 << 30, Size(0..=LONG), Works;
    /// Seconds without replicas after which that backlog is freed; 0 for never.
    repl_backlog_ttl: u64 = 3600, Integer(0..=LONG), Works;
    /// Seconds of silence after which a replication link is dropped.
    repl_timeout: u64 = 60, Integer(1..=INT), Works;
    /// Seconds between a primary's pings to its replicas.
    repl_ping_replica_period: u64 = 10, Integer(1..=INT), Works, alias("repl-ping-slave-period");
    /// Whether TCP may delay the stream to fill its packets.
    repl_disable_tcp_nodelay: bool = false, YesNo, Works;
    /// Whether a full sync is sent while it is made, and not only once it is whole.
    repl_diskless_sync: bool = true, YesNo, Works;
    /// Seconds that such a sync waits for more replicas.
    repl_diskless_sync_delay: u64 = 5, Integer(0..=INT), Works;
    /// How many replicas end that wait early; 0 for no number.
    repl_diskless_sync_max_replicas: usize = 0, Integer(0..=INT), Works;
    /// What a replica with much data does with it during a full sync; see replication.md.
    repl_diskless_load: &'static str = "disabled",
        OneOf(&["disabled", "on-empty-db", "swapdb", "flushdb"]), Works;
    /// Whether a full sync's snapshot travels on a connection of its own.
    repl_rdb_channel: bool = true, YesNo, NoEffect, hidden;
    /// What Redis does when a command from the primary or the AOF fails.
    propagation_error_behavior: &'static str = "ignore",
        OneOf(&["ignore", "panic", "panic-on-replicas"]), NoEffect;
    /// Whether a Redis replica frees its old data in the background.
    replica_lazy_flush: bool = false, YesNo, NoEffect, alias("slave-lazy-flush");
}

"Cluster" {
    /// Whether the server is a node of a cluster.
    cluster_enabled: bool = false, YesNo, Works, fixed;
    /// The file in which a node lists its cluster. With `.raft` added, the folder of its journal.
    cluster_config_file: PathBuf = "nodes.conf".into(), Path, Works, fixed;
    /// The port on which nodes talk; 0 for `port` plus 10000.
    cluster_port: u16 = 0, PORT, Works, fixed;
    /// Milliseconds of silence after which a node counts as failed.
    cluster_node_timeout: u64 = 15_000, Integer(0..=LONG), Works;
    /// Russet's own: with `strong`, a write is acknowledged once every in-sync replica has it.
    cluster_durability: &'static str = "async", OneOf(&["async", "strong"]), Works, pinned;
    /// Russet's own: with `all`, this node's subscribers hear the keyspace events of every shard.
    cluster_keyspace_events: &'static str = "local", OneOf(&["local", "all"]), Works;
    /// Russet's own: the memory of the XNOTIFY entries that may wait for other shards.
    xnotify_outbox_limit: usize = 256 << 20, Size(1..=LONG), Works;
    /// The address that this node gives out.
    cluster_announce_ip: Vec<u8> = vec![], Checked(Text, checks::address_or_hostname), Works;
    /// The host name that this node gives out.
    cluster_announce_hostname: Vec<u8> = vec![], Checked(Text, checks::hostname), Works;
    /// A name for this node in logs.
    cluster_announce_human_nodename: Vec<u8> = vec![], Checked(Text, checks::node_name), Works;
    /// Valkey's: the zone that this node is in. Voters are spread over zones, and clients are told it.
    availability_zone: Vec<u8> = vec![], Checked(Text, checks::zone), Works;
    /// The client port that this node gives out.
    cluster_announce_port: u16 = 0, PORT, Works;
    /// The TLS port that this node gives out.
    cluster_announce_tls_port: u16 = 0, PORT, Works;
    /// The port for other nodes that this node gives out.
    cluster_announce_bus_port: u16 = 0, PORT, Works;
    /// How redirections name a node.
    cluster_preferred_endpoint_type: &'static str = "ip",
        OneOf(&["ip", "hostname", "unknown-endpoint"]), Works;
    /// Whether one unserved slot takes the whole cluster down.
    cluster_require_full_coverage: bool = true, YesNo, Works;
    /// Whether reads are served while the cluster is down.
    cluster_allow_reads_when_down: bool = false, YesNo, Works;
    /// Whether shard channels are served while the cluster is down.
    cluster_allow_pubsubshard_when_down: bool = true, YesNo, Works;
    /// Whether replicas move to primaries that have none.
    cluster_allow_replica_migration: bool = true, YesNo, Works;
    /// How many replicas a primary keeps when one moves.
    cluster_migration_barrier: usize = 1, Integer(0..=INT), Works;
    /// Whether this replica is never promoted automatically.
    cluster_replica_no_failover: bool = false, YesNo, Works, alias("cluster-slave-no-failover");
    /// Node timeouts of staleness after which a replica is not promoted; 0 for no limit.
    cluster_replica_validity_factor: u32 = 10, Integer(0..=INT), Works,
        alias("cluster-slave-validity-factor");
    /// Which statistics CLUSTER SLOT-STATS has beside the count of keys.
    cluster_slot_stats_enabled: Vec<&'static str> = vec!["no"],
        Checked(SomeOf(&["no", "yes", "cpu", "net", "mem"]), checks::slot_statistics), Works;
    /// The percentage of commands that are checked for keys in several slots.
    cluster_compatibility_sample_ratio: u8 = 0, Integer(0..=100), Pending;
    /// A slot migration pauses its slots to finish only when the target lacks at most this much.
    cluster_slot_migration_handoff_max_lag_bytes: usize = 1 << 20, Size(0..=LONG), Works;
    /// Milliseconds after which that pause makes the migration fail.
    cluster_slot_migration_write_pause_timeout: u64 = 10_000, Integer(0..=LONG), Works;
    /// Milliseconds that a migration's target may take to catch up.
    cluster_slot_migration_sync_buffer_drain_timeout: u64 = 60_000, Integer(0..=LONG), Works,
        hidden;
    /// How many finished slot migrations are remembered for each shard.
    cluster_slot_migration_max_archived_tasks: usize = 32, Integer(1..=INT), Works, hidden;
    /// How much unsent gossip makes Redis drop a link.
    cluster_link_sendbuf_limit: u64 = 0, ANY_SIZE, NoEffect;
    /// Milliseconds between Redis's gossip pings.
    cluster_ping_interval: u64 = 0, Integer(0..=LONG), NoEffect, hidden;
}

"Search" {
    /// Milliseconds after which a query fails; 0 for never.
    search_timeout: u64 = 500, Integer(0..=LONG), Works;
    /// The dialect of a query that names none.
    search_default_dialect: u8 = 1, Integer(1..=4), Works;
    /// The scorer of a query that names none.
    search_default_scorer: &'static str = "BM25STD", OneOf(&[
        "BM25STD", "BM25STD.TANH", "BM25STD.NORM", "BM25", "TFIDF", "TFIDF.DOCNORM", "DISMAX", "DOCSCORE",
        "HAMMING",
    ]), Works;
    /// What BM25STD.TANH divides a score by.
    search_bm25std_tanh_factor: u32 = 4, Integer(1..=10_000), Works;
    /// The bytes that a prefix, a suffix or an infix needs to match anything.
    search_min_prefix: usize = 2, Integer(1..=LONG), Works;
    /// How many words or tags one pattern stands for at most.
    search_max_prefix_expansions: usize = 200, Integer(1..=LONG), Works;
    /// How far into its matches FT.SEARCH reaches; -1 for no limit.
    search_max_search_results: i64 = 1_000_000, Integer(-1..=LONG), Works;
    /// How many rows FT.AGGREGATE gives at most; -1 for no limit.
    search_max_aggregate_results: i64 = 1 << 31, Integer(-1..=LONG), Works;
    /// Milliseconds without use after which a cursor goes at the latest.
    search_cursor_max_idle: u64 = 300_000, Integer(1..=LONG), Works;
    /// How many cursors an index may have.
    search_index_cursor_limit: usize = 128, Integer(0..=LONG), Works;
    /// How many queries run at once after their first millisecond; 0 for as many as `io-threads`.
    search_workers: usize = 0, Integer(0..=8192), Works;
    /// Russet's own: the writes that an index may have yet to take in, before writers help with them.
    search_max_backlog: usize = 64 << 20, Size(1..=LONG), Works;
    /// The bytes that a word needs to be indexed under its stem.
    search_min_stem_len: usize = 4, Integer(2..=LONG), Pending;
    /// The bytes that a word needs to be indexed under its sound.
    search_min_phonetic_term_len: usize = 3, Integer(1..=LONG), Pending;
    /// The positions between two values of one TEXT field.
    search_multi_text_slop: u32 = 100, Integer(0..=u32::MAX as i128), Pending;
    /// A library of scorers and expanders for Redis to load.
    search_ext_load: Vec<u8> = vec![], Text, Pending, pinned;
    /// The settings of Redis's Chinese tokeniser, with its dictionary.
    search_friso_ini: Vec<u8> = vec![], Text, Pending, pinned;
    /// Whether Redis gives a partial result when a query times out. Russet gives an error.
    search_on_timeout: &'static str = "fail", OneOf(&["return", "fail", "return-strict"]), NoEffect;
    /// What Redis does with a query while it is out of memory.
    search_on_oom: &'static str = "return", OneOf(&["return", "fail", "ignore"]), NoEffect;
    /// Whether Redis leaves deleted documents in its indexes.
    search_no_gc: bool = false, YesNo, NoEffect;
    /// Whether Redis does without pools of memory.
    search_no_mem_pools: bool = false, YesNo, NoEffect;
    /// Whether Redis skips writes that change no indexed field, as Russet always does.
    search_partial_indexed_docs: bool = false, YesNo, NoEffect;
    /// Whether Redis leaves the ids in its postings uncompressed.
    search_raw_docid_encoding: bool = false, YesNo, NoEffect;
    /// Whether Redis offers features that are not final.
    search_enable_unstable_features: bool = false, YesNo, NoEffect;
    /// The size of Redis's table of documents.
    search_max_doctablesize: u64 = 1_000_000, Integer(0..=LONG), NoEffect;
    /// The blocks that one step of Redis's collector reads.
    search_gc_scan_size: u64 = 100, Integer(0..=LONG), NoEffect;
    /// Seconds between runs of Redis's collector.
    search_fork_gc_run_interval: u64 = 30, Integer(0..=LONG), NoEffect;
    /// Seconds before Redis's collector tries again.
    search_fork_gc_retry_interval: u64 = 5, Integer(0..=LONG), NoEffect;
    /// The deleted documents that start Redis's collector.
    search_fork_gc_clean_threshold: u64 = 100, Integer(0..=LONG), NoEffect;
    /// Seconds that Redis's collector waits at its end.
    search_fork_gc_sleep_before_exit: u64 = 0, Integer(0..=LONG), NoEffect;
    /// The members from which Redis keeps a union in a heap.
    search_union_iterator_heap: u64 = 20, Integer(0..=LONG), NoEffect;
    /// The steps between two pauses of Redis's background indexing.
    search_bg_index_sleep_gap: u64 = 100, Integer(0..=LONG), NoEffect;
    /// The documents after which Redis serves clients while it loads.
    search_indexer_yield_every_ops: u64 = 1000, Integer(0..=LONG), NoEffect;
    /// Redis's threads for indexing while it loads.
    search_min_operation_workers: u64 = 4, Integer(0..=LONG), NoEffect;
    /// Redis's threads that prefer queries.
    search_workers_priority_bias_threshold: u64 = 1, Integer(0..=LONG), NoEffect;
    /// Redis's threads for gathering the replies of shards.
    search_threads: u64 = 20, Integer(0..=LONG), NoEffect;
    /// Redis's threads for talking to shards.
    search_io_threads: u64 = 1, Integer(0..=LONG), NoEffect;
    /// Redis's connections to each shard.
    search_conn_per_shard: u64 = 0, Integer(0..=LONG), NoEffect;
    /// The replies left at which Redis asks a shard's cursor for more.
    search_cursor_reply_threshold: u64 = 1, Integer(0..=LONG), NoEffect;
    /// Milliseconds that Redis waits for its connections to shards.
    search_topology_validation_timeout: u64 = 30_000, Integer(0..=LONG), NoEffect;
    /// The vectors that Redis has yet to link, at most.
    search_tiered_hnsw_buffer_limit: u64 = 1024, Integer(0..=LONG), NoEffect;
    /// The memory by which Redis's vector indexes grow at most.
    search_vss_max_resize: u64 = 0, Integer(0..=LONG), NoEffect;
}

"Valkey's own" {
    /// How many databases a cluster has. Valkey's tools ask for it.
    cluster_databases: usize = 1, Integer(1..=1), Works, fixed, hidden;
    /// Whether Valkey sends a full sync's snapshot on a connection of its own.
    dual_channel_replication_enabled: bool = false, YesNo, NoEffect, hidden;
    /// Whether Valkey tries to load a snapshot of a version that it does not know.
    rdb_version_check: &'static str = "strict", OneOf(&["strict", "relaxed"]), NoEffect, hidden;
    /// The size from which a request enters COMMANDLOG, or -1 for never.
    commandlog_request_larger_than: i64 = 1 << 20, Integer(-1..=LONG), Works, hidden;
    /// How many such requests it keeps.
    commandlog_large_request_max_len: usize = 128, Integer(0..=LONG), Works, hidden;
    /// The size from which a reply enters COMMANDLOG, or -1 for never.
    commandlog_reply_larger_than: i64 = 1 << 20, Integer(-1..=LONG), Works, hidden;
    /// How many such replies it keeps.
    commandlog_large_reply_max_len: usize = 128, Integer(0..=LONG), Works, hidden;
    /// Whether Valkey calls itself Redis in its replies, as Russet always does.
    extended_redis_compatibility: bool = false, YesNo, NoEffect, hidden;
    /// Microseconds that one step of Valkey's defragmentation takes.
    active_defrag_cycle_us: u32 = 500, Integer(0..=100_000), NoEffect, hidden;
}
}
