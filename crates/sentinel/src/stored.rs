//! The `sentinel` lines of the configuration file, which hold both settings and state.

use crate::address::Address;
use crate::hello::valid_id;
use crate::io::{Host, Words, natural, parsed, words};
use crate::settings::{Fault, Options, Periods, Settings};

pub(crate) const MAX_GROUPS: usize = 1000;
/// Of the replicas of one primary, and of its other sentinels.
pub(crate) const MAX_MEMBERS: usize = 256;
const MAX_NAME_BYTES: usize = 256;

/// The words that may follow `sentinel`, in the order in which new lines are written.
pub const DIRECTIVES: &[&str] = &[
    "resolve-hostnames",
    "announce-hostnames",
    "announce-ip",
    "announce-port",
    "sentinel-user",
    "sentinel-pass",
    "deny-scripts-reconfig",
    "monitor",
    "quorum",
    "down-after-milliseconds",
    "failover-timeout",
    "parallel-syncs",
    "master-reboot-down-after-period",
    "primary-reboot-down-after-period",
    "notification-script",
    "client-reconfig-script",
    "auth-user",
    "auth-pass",
    "rename-command",
    "myid",
    "current-epoch",
    "config-epoch",
    "leader-epoch",
    "known-slave",
    "known-replica",
    "known-sentinel",
];

#[derive(Default)]
pub struct Stored {
    pub(crate) id: Option<String>,
    pub(crate) epoch: u64,
    pub(crate) settings: Settings,
    pub(crate) groups: Vec<StoredGroup>,
}

pub(crate) struct StoredGroup {
    pub name: String,
    pub primary: Address,
    pub options: Options,
    pub config_epoch: u64,
    /// The last in which this sentinel has voted.
    pub vote_epoch: u64,
    pub replicas: Vec<Address>,
    pub peers: Vec<(Address, String)>,
}

/// The reason quotes no value, as that may be a password.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct StoredError {
    /// The index of the line.
    pub line: usize,
    reason: String,
}

/// A hello separates its fields by commas.
pub(crate) fn valid_name(name: &[u8]) -> Result<String, String> {
    let is_valid = |name: &&str| {
        (1..=MAX_NAME_BYTES).contains(&name.len())
            && !name.contains(|it: char| it == ',' || it.is_control())
    };
    str::from_utf8(name).ok().filter(is_valid).map(str::to_owned).ok_or_else(|| {
        format!("a master's name must be 1 to {MAX_NAME_BYTES} bytes of text without commas")
    })
}

impl StoredGroup {
    pub fn new(name: String, primary: Address, options: Options) -> Self {
        let (replicas, peers) = (Vec::new(), Vec::new());
        Self { name, primary, options, config_epoch: 0, vote_epoch: 0, replicas, peers }
    }
}

impl Stored {
    /// Reads what follows `sentinel` on each line. The lines may come in any order.
    pub fn parse(lines: &[Words], host: &dyn Host) -> Result<Self, StoredError> {
        let mut sorted = Vec::new();
        for (line, words) in lines.iter().enumerate() {
            let Some((name, values)) = words.split_first() else { continue };
            let known = DIRECTIVES.iter().position(|it| name.eq_ignore_ascii_case(it.as_bytes()));
            let unknown = || StoredError { line, reason: "sentinel: unknown directive".into() };
            sorted.push((known.ok_or_else(unknown)?, line, values));
        }
        sorted.sort();
        let mut stored = Self::default();
        for (directive, line, values) in sorted {
            let (name, values): (_, Vec<_>) =
                (DIRECTIVES[directive], values.iter().map(Vec::as_slice).collect());
            let located =
                |reason| StoredError { line, reason: format!("sentinel {name}: {reason}") };
            stored.apply(name, &values, host).map_err(located)?;
        }
        for group in &stored.groups {
            stored.epoch = stored.epoch.max(group.config_epoch).max(group.vote_epoch);
        }
        Ok(stored)
    }

    fn apply(&mut self, name: &str, values: &[&[u8]], host: &dyn Host) -> Result<(), String> {
        let epoch = |word| natural(word).ok_or("an epoch must be a number from 0 up");
        let id = |word| valid_id(word).ok_or("an id must be 40 letters or digits");
        match (name, values) {
            ("myid", [value]) => self.id = Some(id(value)?),
            ("current-epoch", [value]) => self.epoch = self.epoch.max(epoch(value)?),
            ("monitor", [name, host, port, quorum]) => self.monitor(name, host, port, quorum)?,
            ("config-epoch", [name, value]) => {
                let known = &mut self.group(name)?.config_epoch;
                *known = epoch(value)?.max(*known);
            }
            ("leader-epoch", [name, value]) => {
                let known = &mut self.group(name)?.vote_epoch;
                *known = epoch(value)?.max(*known);
            }
            ("known-replica" | "known-slave", [name, host, port]) => {
                let (address, group) = (self.address(host, port, 1)?, self.group(name)?);
                if address != group.primary && !group.replicas.contains(&address) {
                    add(&mut group.replicas, address)?;
                }
            }
            // Very old files have no id here. Its next hello makes the sentinel known again.
            ("known-sentinel", [_, _, _]) => {}
            ("known-sentinel", [name, host, port, value]) => {
                let (address, id) = (self.address(host, port, 0)?, id(value)?);
                let is_own = self.id.as_ref() == Some(&id);
                let peers = &mut self.group(name)?.peers;
                if !is_own && peers.iter().all(|(_, known)| *known != id) {
                    add(peers, (address, id))?;
                }
            }
            (_, [value]) => self.settings.set(name, value).map_err(explain)?,
            (_, [group, values @ ..]) if self.is_option(name) => {
                self.group(group)?.options.set(name, values, host).map_err(explain)?;
            }
            _ => return Err(explain(Fault::Unknown)),
        }
        Ok(())
    }

    fn is_option(&self, name: &str) -> bool {
        let is_setting = self.settings.values().iter().any(|(known, _)| *known == name);
        !is_setting && !matches!(name, "monitor" | "myid" | "current-epoch")
    }

    fn monitor(
        &mut self,
        name: &[u8],
        host: &[u8],
        port: &[u8],
        quorum: &[u8],
    ) -> Result<(), String> {
        if self.group(name).is_ok() {
            return Err("another line already monitors a master of this name".into());
        }
        if self.groups.len() == MAX_GROUPS {
            return Err(format!("at most {MAX_GROUPS} masters can be monitored"));
        }
        let quorum = parsed::<u32>(quorum).filter(|&it| it > 0);
        let quorum = quorum.ok_or("the quorum must be 1 or greater")? as usize;
        let options = Options::new(quorum, &Periods::default());
        self.groups.push(StoredGroup::new(
            valid_name(name)?,
            self.address(host, port, 1)?,
            options,
        ));
        Ok(())
    }

    fn group(&mut self, name: &[u8]) -> Result<&mut StoredGroup, &'static str> {
        let found = self.groups.iter_mut().find(|group| group.name.as_bytes() == name);
        found.ok_or("no 'sentinel monitor' line has a master of this name")
    }

    fn address(&self, host: &[u8], port: &[u8], least_port: u16) -> Result<Address, &'static str> {
        let port = parsed(port).filter(|&port| port >= least_port).ok_or("invalid port number")?;
        let address = Address::new(host, port).ok_or("invalid IP address or host name")?;
        if address.is_named() && !self.settings.resolve_hostnames {
            return Err("a host name needs 'sentinel resolve-hostnames yes'");
        }
        Ok(address)
    }

    /// The lines that read back as this. Defaults are left out.
    pub(crate) fn lines(&self) -> Vec<Words> {
        let (mut lines, defaults) = (Vec::new(), Settings::default().values());
        for (name, value) in self.settings.values().into_iter().filter(|it| !defaults.contains(it))
        {
            lines.push(vec![name.into(), value]);
        }
        lines.extend(self.id.iter().map(|id| words(["myid", id])));
        lines.push(words(["current-epoch", &self.epoch.to_string()]));
        let defaults = Options::new(1, &Periods::default()).values();
        for group in &self.groups {
            let mut add = |name, values| lines.push([words([name, &group.name]), values].concat());
            let place = |address: &Address| words([&address.host, &address.port.to_string()]);
            let number = |number: u64| words([&number.to_string()]);
            add("monitor", [place(&group.primary), number(group.options.quorum as u64)].concat());
            let options = group.options.values().into_iter().filter(|it| !defaults.contains(it));
            options.for_each(|(name, values)| add(name, values));
            add("config-epoch", number(group.config_epoch));
            add("leader-epoch", number(group.vote_epoch));
            group.replicas.iter().for_each(|address| add("known-replica", place(address)));
            for (address, id) in &group.peers {
                add("known-sentinel", [place(address), words([id])].concat());
            }
        }
        lines
    }
}

fn add<T>(members: &mut Vec<T>, member: T) -> Result<(), String> {
    if members.len() == MAX_MEMBERS {
        return Err(format!("a master can have at most {MAX_MEMBERS} of these"));
    }
    members.push(member);
    Ok(())
}

fn explain(fault: Fault) -> String {
    match fault {
        Fault::Unknown => "wrong number of arguments",
        Fault::Invalid => "invalid value",
        Fault::NotExecutable(_) => "the script does not exist or is not executable",
    }
    .into()
}
