//! What a server's INFO says of its place in replication.

use crate::address::Address;
use crate::hello::valid_id;
use crate::io::Millis;
use crate::stored::MAX_MEMBERS;

#[derive(Clone)]
pub(crate) struct Report {
    pub run_id: String,
    pub is_primary: bool,
    /// The server that a replica follows.
    pub upstream: Option<Address>,
    pub is_linked: bool,
    /// As Redis gives it, with -1 if the link has never been up.
    pub unlinked_seconds: i64,
    pub uptime_seconds: u64,
    pub is_loading: bool,
    /// It has loaded an append-only file at its start, and so all that it had acknowledged.
    pub has_loaded_aof: bool,
    /// Its replication id, which names the history that `offset` counts.
    pub history: String,
    /// The history that it had before, and how much of that.
    pub earlier_history: Option<(String, u64)>,
    /// A replica of Russet's puts off a full sync, as its primary has another history by now.
    pub is_delaying: bool,
    pub priority: u32,
    pub offset: u64,
    pub is_announced: bool,
    pub replicas: Vec<Address>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            run_id: String::new(),
            is_primary: false,
            upstream: None,
            is_linked: false,
            unlinked_seconds: 0,
            uptime_seconds: 0,
            is_loading: false,
            has_loaded_aof: false,
            history: String::new(),
            earlier_history: None,
            is_delaying: false,
            priority: 100,
            offset: 0,
            is_announced: true,
            replicas: Vec::new(),
        }
    }
}

impl Report {
    /// A primary does not tell its priority or whether it is announced, so those stay as they were.
    pub fn parse(info: &str, earlier: &Self) -> Option<Self> {
        let Self { priority, is_announced, .. } = *earlier;
        let mut report = Self { priority, is_announced, ..Self::default() };
        let (mut role, mut host, mut port) = (None, "", 0);
        let (mut own_offset, mut applied_offset) = (None, None);
        let (mut earlier_id, mut earlier_end) = (None, None);
        let (mut has_loaded_aof, mut logs, mut has_keys) = (None, false, false);
        for (name, value) in info.lines().filter_map(|line| line.split_once(':')) {
            match name {
                "run_id" => report.run_id = valid_id(value.as_bytes()).unwrap_or_default(),
                "uptime_in_seconds" => report.uptime_seconds = value.parse().ok()?,
                "loading" => report.is_loading = value == "1",
                "aof_loaded_at_start" => has_loaded_aof = Some(value == "1"),
                "aof_enabled" => logs = value == "1",
                "master_replid" => report.history = valid_id(value.as_bytes()).unwrap_or_default(),
                "master_replid2" => earlier_id = valid_id(value.as_bytes()),
                "second_repl_offset" => earlier_end = value.parse::<u64>().ok(),
                "master_sync_delayed" => report.is_delaying = value == "1",
                _ if name.starts_with("db") && value.starts_with("keys=") => has_keys = true,
                "role" => role = Some(value),
                "master_host" => host = value,
                "master_port" => port = value.parse().ok()?,
                "master_link_status" => report.is_linked = value == "up",
                "master_link_down_since_seconds" => report.unlinked_seconds = value.parse().ok()?,
                "slave_priority" => report.priority = value.parse().ok()?,
                "slave_repl_offset" => applied_offset = value.parse().ok(),
                "master_repl_offset" => own_offset = value.parse().ok(),
                "replica_announced" => report.is_announced = value != "0",
                _ if name.strip_prefix("slave").is_some_and(|it| it.parse::<u32>().is_ok()) => {
                    report.replicas.extend(replica_in(value));
                    report.replicas.truncate(MAX_MEMBERS);
                }
                _ => {}
            }
        }
        report.is_primary = role? == "master";
        report.upstream = Address::new(host.as_bytes(), port).filter(|_| !report.is_primary);
        report.offset = applied_offset.or(own_offset).unwrap_or(0);
        // Redis does not say what it has loaded. With the AOF on, it reads nothing else.
        report.has_loaded_aof = has_loaded_aof.unwrap_or(logs && has_keys);
        report.earlier_history = earlier_id.zip(earlier_end.and_then(|next| next.checked_sub(1)));
        Some(report)
    }

    /// A link that has never been up has been down for the server's whole life.
    pub fn unlinked_for(&self) -> Millis {
        u64::try_from(self.unlinked_seconds).unwrap_or(self.uptime_seconds).saturating_mul(1000)
    }
}

fn replica_in(line: &str) -> Option<Address> {
    let field = |name| line.split(',').find_map(|pair| pair.strip_prefix(name));
    Address::new(field("ip=")?.as_bytes(), field("port=")?.parse().ok().filter(|&port| port > 0)?)
}
