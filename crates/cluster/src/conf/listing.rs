//! What a `nodes.conf` says, whether Russet, Redis or Valkey has written it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::topology::{Address, BUS_PORT_OFFSET, Id, MAX_NODES, Moving, Profile, SLOTS, Slots};

pub(crate) struct Listing {
    pub me: Id,
    pub nodes: BTreeMap<Id, Listed>,
    /// `currentEpoch`.
    pub epoch: u64,
}

/// A node's line, less the times, the link's state and the failure flags. Redis finds those out
/// anew when it starts, and so do we.
pub(crate) struct Listed {
    pub endpoint: Endpoint,
    pub shard: Option<Id>,
    /// If it is a replica.
    pub primary: Option<Id>,
    pub epoch: u64,
    pub slots: Slots,
    pub moving: BTreeMap<u16, Moving>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub ip: String,
    pub hostname: String,
    pub port: u16,
    pub tls_port: u16,
    pub bus_port: u16,
}

impl Endpoint {
    pub(crate) fn bus(&self) -> Address {
        Address { host: self.ip.clone(), port: self.bus_port }
    }

    pub(crate) fn put_in(&self, profile: &mut Profile) {
        profile.ip.clone_from(&self.ip);
        profile.hostname.clone_from(&self.hostname);
        profile.port = self.port;
        profile.tls_port = self.tls_port;
        profile.bus_port = self.bus_port;
    }
}

impl Listing {
    /// The error names the line and what is wrong with it.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (mut me, mut nodes, mut epoch) = (None, BTreeMap::new(), 0);
        for (line, number) in text.lines().zip(1..) {
            let fault = |what: &str| format!("line {number} {what}");
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                ["vars", ref pairs @ ..] => {
                    if let Some([_, value]) = pairs.chunks(2).find(|it| it[0] == "currentEpoch") {
                        epoch = value.parse().map_err(|_| fault("has a bad currentEpoch"))?;
                    }
                }
                [id, address, flags, primary, _, _, config_epoch, _, ref slots @ ..] => {
                    let node = parse_id(id).ok_or_else(|| fault("has a bad node id"))?;
                    let has = |flag: &str| flags.split(',').any(|it| it.eq_ignore_ascii_case(flag));
                    let listed = Listed::parse(address, primary, config_epoch, slots);
                    let listed = listed.map_err(fault)?;
                    if has("master") && listed.primary.is_some() {
                        return Err(fault("has a master with a master of its own"));
                    } else if has("slave") && has("myself") && listed.primary.is_none() {
                        return Err(fault("has a slave without a master"));
                    } else if has("myself") && me.replace(node).is_some() {
                        return Err(fault("is the second with the flag myself"));
                    } else if nodes.insert(node, listed).is_some() {
                        return Err(fault("repeats a node id"));
                    } else if nodes.len() > MAX_NODES {
                        return Err(format!("it lists more than {MAX_NODES} nodes"));
                    }
                }
                _ => return Err(fault("has fewer than eight fields")),
            }
        }
        Ok(Self { me: me.ok_or("no line has the flag myself")?, nodes, epoch })
    }

    pub(crate) fn own(&self) -> &Listed {
        &self.nodes[&self.me]
    }

    /// The first thing other than an address that has changed since `written`.
    pub(crate) fn change_from(&self, written: &Self) -> Option<String> {
        if self.me != written.me {
            return Some("this node's id has changed".into());
        }
        if let Some(node) = written.nodes.keys().find(|node| !self.nodes.contains_key(node)) {
            return Some(format!("node {node} has been removed"));
        }
        for (node, now) in &self.nodes {
            let what = match written.nodes.get(node) {
                None => return Some(format!("node {node} has been added")),
                Some(was) if now.primary != was.primary => "role",
                Some(was) if now.slots != was.slots => "slots",
                Some(was) if now.moving != was.moving => "migrating or importing slots",
                Some(was) if now.primary.is_none() && now.epoch != was.epoch => "config epoch",
                Some(was) if now.shard.zip(was.shard).is_some_and(|(a, b)| a != b) => "shard id",
                Some(_) => continue,
            };
            return Some(format!("node {node} has a change in its {what}"));
        }
        (self.epoch != written.epoch).then(|| "currentEpoch has changed".into())
    }
}

impl Listed {
    fn parse(
        address: &str,
        primary: &str,
        epoch: &str,
        slots: &[&str],
    ) -> Result<Self, &'static str> {
        let (endpoint, shard) = parse_address(address).ok_or("has a bad address")?;
        let primary = match primary {
            "-" => None,
            id => Some(parse_id(id).ok_or("has a bad master id")?),
        };
        let epoch = epoch.parse().map_err(|_| "has a bad config epoch")?;
        let mut listed = Self {
            endpoint,
            shard,
            primary,
            epoch,
            slots: Slots::default(),
            moving: BTreeMap::new(),
        };
        for word in slots {
            listed.add_slots(word).ok_or("has a bad slot")?;
        }
        Ok(listed)
    }

    /// Takes a slot, a range, `[slot->-target]` or `[slot-<-source]`.
    fn add_slots(&mut self, word: &str) -> Option<()> {
        let slot = |text: &str| text.parse::<u16>().ok().filter(|&slot| slot < SLOTS);
        if let Some(mark) = word.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            if let Some((number, target)) = mark.split_once("->-") {
                self.moving.insert(slot(number)?, Moving::To(parse_id(target)?));
            } else {
                let (number, source) = mark.split_once("-<-")?;
                self.moving.insert(slot(number)?, Moving::From(parse_id(source)?));
            }
            return Some(());
        }
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let range = Some(slot(first)?..=slot(last)?).filter(|range| !range.is_empty())?;
        for slot in range {
            self.slots.insert(slot);
        }
        Some(())
    }
}

fn parse_id(text: &str) -> Option<Id> {
    Id::parse(text.to_ascii_lowercase().as_bytes())
}

/// Reads `ip:port[@bus-port][,hostname[,name=value]...]`, and returns the shard id too.
fn parse_address(text: &str) -> Option<(Endpoint, Option<Id>)> {
    let mut parts = text.split(',');
    let (address, hostname) = (parts.next()?, parts.next().unwrap_or(""));
    let (client, bus) = address.split_once('@').map_or((address, None), |(a, b)| (a, Some(b)));
    let (ip, port) = client.rsplit_once(':')?;
    let port: u16 = port.parse().ok()?;
    let bus_port = match bus {
        Some(bus) => bus.parse().ok()?,
        // Redis before 4.0 lists no bus port.
        None => port.checked_add(BUS_PORT_OFFSET)?,
    };
    let is_plain = |it: &str| it.len() <= 256 && it.bytes().all(|byte| byte.is_ascii_graphic());
    if !is_plain(ip) || !is_plain(hostname) {
        return None;
    }
    let mut endpoint =
        Endpoint { ip: ip.into(), hostname: hostname.into(), port, tls_port: 0, bus_port };
    let mut shard = None;
    for part in parts {
        match part.split_once('=')? {
            ("tls-port", value) => endpoint.tls_port = value.parse().ok()?,
            // The first port is the one for TLS then.
            ("tcp-port", value) => {
                endpoint.port = value.parse().ok()?;
                endpoint.tls_port = port;
            }
            ("shard-id", value) => shard = Some(parse_id(value)?),
            _ => {}
        }
    }
    Some((endpoint, shard))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Listing, String> {
        Listing::parse(&text.replace("<a>", &"a".repeat(40)).replace("<b>", &"b".repeat(40)))
    }

    #[test]
    fn the_forms_of_each_redis_version_are_read() {
        for (address, ip, port, tls_port, bus_port) in [
            ("10.0.0.1:7000", "10.0.0.1", 7000, 0, 17000),
            (":0@0", "", 0, 0, 0),
            ("::1:7000@7001,host.example", "::1", 7000, 0, 7001),
            ("10.0.0.1:7000@17000,,tls-port=7443,shard-id=<b>", "10.0.0.1", 7000, 7443, 17000),
            ("10.0.0.1:7443@17443,,nodename=x,tcp-port=7000", "10.0.0.1", 7000, 7443, 17443),
        ] {
            let text = format!(
                "\r\n<a> {address} myself,master - 0 0 7 connected 1 3-4 [9-<-<b>]\r\n\
                 vars currentEpoch 8 lastVoteEpoch 0"
            );
            let listing = parse(&text).unwrap();
            let Listed { endpoint: it, slots, moving, epoch, .. } = listing.own();
            assert_eq!(
                (&*it.ip, it.port, it.tls_port, it.bus_port),
                (ip, port, tls_port, bus_port)
            );
            assert_eq!(*slots, Slots::from_iter([1, 3, 4]));
            assert!(matches!(moving[&9], Moving::From(_)));
            assert_eq!((*epoch, listing.epoch), (7, 8));
        }
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (line, fault) in [
            ("<b> :1@2 master -", "line 2 has fewer than eight fields"),
            ("b :1@2 master - 0 0 0 connected", "line 2 has a bad node id"),
            ("<b> :70000@2 master - 0 0 0 connected", "line 2 has a bad address"),
            ("<b> :1@2 master - 0 0 0 connected 16384", "line 2 has a bad slot"),
            ("<b> :1@2 master - 0 0 0 connected 5-4", "line 2 has a bad slot"),
            (
                "<b> :1@2 myself,master - 0 0 0 connected",
                "line 2 is the second with the flag myself",
            ),
            ("<a> :1@2 master - 0 0 0 connected", "line 2 repeats a node id"),
        ] {
            let text = format!("<a> :1@2 myself,master - 0 0 0 connected\n{line}");
            assert_eq!(parse(&text).err().unwrap(), fault);
        }
    }
}
