//! Finding out what is behind a URL: which primaries, with which slots, and what they can do.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use analyzer::live::{Address, Endpoint, part};
use store::{SLOTS, slot_of};

use crate::error::{Error, Result, quoted};
use crate::server::{Info, Server};

/// The first with COMMAND LIST and PEXPIRETIME, and whose stream has only effects.
const OLDEST_MAJOR_VERSION: u32 = 7;
const MAX_DATABASES: u32 = 1 << 20;

pub struct Shard {
    pub primary: Address,
    pub replicas: Vec<Address>,
    /// The first and the last of each range. Outside a cluster there are none.
    pub slots: Vec<(u16, u16)>,
    /// The primary's INFO when it was found.
    pub info: Info,
}

pub struct Deployment {
    pub endpoint: Endpoint,
    pub shards: Vec<Shard>,
    /// For each slot, the index of its shard. Outside a cluster it is empty.
    owners: Vec<u16>,
    /// In lower case, with subcommands as `container|name`.
    commands: HashSet<String>,
    pub databases: u32,
}

impl Deployment {
    pub fn discover(endpoint: &Endpoint) -> Result<Self> {
        let mut server = Server::open(endpoint, &named_server(endpoint)?)?;
        let info = server.info("")?;
        if !info.is_primary() && info.number("cluster_enabled") == 0 {
            let primary = format!("{}:{}", info.text("master_host"), info.text("master_port"));
            let (address, primary) = (&server.address, quoted(primary));
            return Err(Error::Failed(format!(
                "{address} is a replica; give the URL of {primary}"
            )));
        }
        Self::around(endpoint, &mut server)
    }

    /// Looks again, after a failover or a change of slots. `last_primary` is the best guess.
    pub fn rediscover(&self, last_primary: &Address) -> Result<Self> {
        let named = named_server(&self.endpoint).ok().filter(|it| *it != self.endpoint.address);
        let known = self.shards.iter().flat_map(Shard::members);
        let mut failure = None;
        for address in named.iter().chain([last_primary]).chain(known) {
            let server = Server::open(&self.endpoint, address);
            match server.and_then(|mut server| Self::around(&self.endpoint, &mut server)) {
                Ok(found) => return Ok(found),
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        Err(failure.expect("an address was tried"))
    }

    fn around(endpoint: &Endpoint, server: &mut Server) -> Result<Self> {
        let nodes = server.nodes()?;
        let mut shards = Vec::new();
        for node in nodes.iter().filter(|node| !node.slots.is_empty()) {
            let mut primary = Server::open(endpoint, &endpoint.address_of(node, &server.address))?;
            shards.push(Shard::of(endpoint, &mut primary, node.slots.clone())?);
        }
        if nodes.is_empty() {
            shards.push(Shard::of(endpoint, server, Vec::new())?);
        }
        let owners = if nodes.is_empty() { Vec::new() } else { owners(&shards, &server.address)? };
        let first = &mut Server::open(endpoint, &shards[0].primary)?;
        let commands: Vec<String> = first.ask(&["COMMAND", "LIST"])?;
        let commands = commands.iter().map(|name| name.to_lowercase()).collect();
        let databases = count_databases(first)?;
        Ok(Self { endpoint: endpoint.clone(), shards, owners, commands, databases })
    }

    pub fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    pub fn is_russet(&self) -> bool {
        !self.shards[0].info.text("russet_version").is_empty()
    }

    pub fn is_valkey(&self) -> bool {
        !self.shards[0].info.text("valkey_version").is_empty()
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.commands.contains(name)
    }

    /// The index of the shard that holds a key.
    pub fn shard_of(&self, key: &[u8]) -> usize {
        if self.shards.len() == 1 { 0 } else { self.owners[usize::from(slot_of(key))].into() }
    }

    pub fn open(&self, address: &Address) -> Result<Server> {
        Server::open(&self.endpoint, address)
    }

    pub fn open_primaries(&self) -> Result<Vec<Server>> {
        self.shards.iter().map(|shard| self.open(&shard.primary)).collect()
    }

    /// The sum of a field over its primaries, when they were found.
    pub fn total(&self, field: &str) -> u64 {
        self.shards.iter().map(|shard| shard.info.number(field)).sum()
    }
}

impl fmt::Display for Deployment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Shard { info, primary, .. } = &self.shards[0];
        let version = |name: &str| quoted(info.text(&format!("{}_version", name.to_lowercase())));
        let name = ["Russet", "Valkey"].into_iter().find(|name| !version(name).is_empty());
        let name = name.unwrap_or("Redis");
        write!(out, "{name} {} at {primary}", version(name))?;
        match self.shards.len() {
            _ if !self.is_cluster() => Ok(()),
            1 => write!(out, ", a cluster of one shard"),
            shards => write!(out, ", a cluster of {shards} shards"),
        }
    }
}

impl Shard {
    fn of(endpoint: &Endpoint, primary: &mut Server, slots: Vec<(u16, u16)>) -> Result<Self> {
        let info = primary.info("")?;
        let version = info.text("redis_version");
        let major = version.split('.').next().and_then(|major| major.parse().ok());
        if major < Some(OLDEST_MAJOR_VERSION) {
            let (address, version) = (&primary.address, quoted(version));
            let need = format!("it must be {OLDEST_MAJOR_VERSION}.0 or later");
            return Err(Error::Failed(format!("{address} has version {version}, and {need}")));
        }
        let replicas = replicas_of(endpoint, primary)?;
        let shard = Self { primary: primary.address.clone(), replicas, slots, info };
        shard.confirm(primary)?;
        Ok(shard)
    }

    pub fn members(&self) -> impl Iterator<Item = &Address> {
        [&self.primary].into_iter().chain(&self.replicas)
    }

    /// Makes sure that a server is this shard's primary, and that no slot has come or gone.
    pub fn confirm(&self, server: &mut Server) -> Result<()> {
        let address = server.address.clone();
        if !server.info("replication")?.is_primary() {
            return Err(Error::link(&address, "it is not a primary"));
        }
        if self.slots.is_empty() {
            return Ok(());
        }
        match server.nodes()?.iter().find(|node| node.has_flag("myself")) {
            Some(own) if own.slots == self.slots && !own.is_moving_slots => Ok(()),
            _ => Err(Error::StartOver(format!("slots are moving to or from {address}"))),
        }
    }
}

/// The replicas that a primary knows of now.
pub fn replicas_of(endpoint: &Endpoint, primary: &mut Server) -> Result<Vec<Address>> {
    let nodes = primary.nodes()?;
    if let Some(own) = nodes.iter().find(|node| node.has_flag("myself")) {
        let replicas = nodes.iter().filter(|node| node.primary.as_ref() == Some(&own.id));
        return Ok(replicas.map(|node| endpoint.address_of(node, &primary.address)).collect());
    }
    let address = |(_, replica)| {
        // One without a port is a program such as this one.
        let port = part(replica, "port")?.parse().ok().filter(|&port| port > 0)?;
        Some(Address::Tcp { host: quoted(part(replica, "ip")?), port })
    };
    Ok(primary.info("replication")?.starting("slave").filter_map(address).collect())
}

/// The server at a URL's address or, if that is a sentinel, the primary that the URL names.
fn named_server(endpoint: &Endpoint) -> Result<Address> {
    let is_sentinel = |server: &mut Server| {
        let info = server.info("server")?;
        Ok([info.text("redis_mode"), info.text("server_mode")].contains(&"sentinel"))
    };
    let mut server = Server::open(endpoint, &endpoint.address).or_else(|error| {
        // The login is for the servers, and their sentinels often need none.
        let mut server = Server::open(&endpoint.without_login(), &endpoint.address).ok();
        server.take_if(|server| matches!(is_sentinel(server), Ok(true))).ok_or(error)
    })?;
    let address = &endpoint.address;
    if !is_sentinel(&mut server)? {
        return match endpoint.path.as_str() {
            "" | "0" => Ok(address.clone()),
            _ => Err(Error::Failed(format!("every database moves, so end the URL at {address}"))),
        };
    }
    let watched: Vec<BTreeMap<String, String>> = server.ask(&["SENTINEL", "MASTERS"])?;
    let names: Vec<_> = watched.iter().filter_map(|primary| primary.get("name")).collect();
    let name = match names[..] {
        [only] if endpoint.path.is_empty() => only,
        _ => &endpoint.path,
    };
    let found: Option<(String, u16)> =
        server.ask(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name])?;
    let (host, port) = found.ok_or_else(|| {
        let names = Vec::from_iter(names.iter().map(quoted)).join(", ");
        Error::Failed(format!("{address} is a sentinel, so end the URL with / and one of: {names}"))
    })?;
    Ok(Address::Tcp { host: quoted(host), port })
}

fn owners(shards: &[Shard], asked: &Address) -> Result<Vec<u16>> {
    let mut owners = vec![None; SLOTS];
    for (index, shard) in shards.iter().enumerate() {
        for &(first, last) in &shard.slots {
            let range = owners.get_mut(first.into()..=last.into());
            range.unwrap_or_default().fill(Some(index as u16));
        }
    }
    let owners: Option<_> = owners.into_iter().collect();
    owners.ok_or_else(|| {
        Error::Failed(format!("in the cluster of {asked}, some slots have no owner"))
    })
}

/// It tries SELECT, as CONFIG may be forbidden.
fn count_databases(server: &mut Server) -> Result<u32> {
    let (mut present, mut absent) = (0, MAX_DATABASES);
    let mut tried = 1;
    while tried < absent {
        if server.allows(&["SELECT", &tried.to_string()])? {
            present = tried;
        } else {
            absent = tried;
        }
        tried = (present * 2).min(present.midpoint(absent)).max(present + 1);
    }
    Ok(absent)
}
