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
    uptime_seconds: u64,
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
        for (name, value) in info.lines().filter_map(|line| line.split_once(':')) {
            match name {
                "run_id" => report.run_id = valid_id(value.as_bytes()).unwrap_or_default(),
                "uptime_in_seconds" => report.uptime_seconds = value.parse().ok()?,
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
