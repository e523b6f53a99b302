//! Addresses, and what is known of the host names in them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::io::{Action, Millis};
use crate::shared::Shared;

const MAX_HOST_BYTES: usize = 255;
/// Past this, the name that was looked up longest ago is forgotten.
const MAX_NAMES: usize = 65_536;
/// How long the outcome of a lookup is taken to hold.
const FOUND_FOR: Millis = 5000;
const MISSING_FOR: Millis = 1000;

/// The host is as it was given, so that a name goes on working when its IP address changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &[u8], port: u16) -> Option<Self> {
        Some(Self { host: valid_host(host)?, port })
    }

    pub fn is_named(&self) -> bool {
        ip_of(&self.host).is_none()
    }
}

pub(crate) fn valid_host(host: &[u8]) -> Option<String> {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-:%".contains(byte);
    let is_valid = (1..=MAX_HOST_BYTES).contains(&host.len()) && host.iter().all(is_allowed);
    is_valid.then(|| String::from_utf8_lossy(host).into_owned())
}

/// An IPv6 address may name its interface after a `%`.
fn ip_of(host: &str) -> Option<IpAddr> {
    host.split('%').next()?.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

#[derive(Default)]
pub(crate) struct Names(BTreeMap<String, Name>);

#[derive(Default)]
struct Name {
    /// From the last lookup that found any.
    ips: Vec<IpAddr>,
    answered_at: Option<Millis>,
    is_pending: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Lookup {
    Found,
    Pending,
    Missing,
}

impl Shared {
    /// Whether an address can be used. A name is looked up if it is new, or has not been lately.
    pub fn look_up(&mut self, address: &Address) -> Lookup {
        if !address.is_named() {
            return Lookup::Found;
        }
        if !self.settings.resolve_hostnames {
            return Lookup::Missing;
        }
        let names = &mut self.names.0;
        if names.len() == MAX_NAMES && !names.contains_key(&address.host) {
            let oldest = names.iter().min_by_key(|(_, it)| it.answered_at.unwrap_or(Millis::MAX));
            let oldest = oldest.map(|(host, _)| host.clone()).unwrap_or_default();
            names.remove(&oldest);
        }
        let name = names.entry(address.host.clone()).or_default();
        let holds_for = if name.ips.is_empty() { MISSING_FOR } else { FOUND_FOR };
        if !name.is_pending && name.answered_at.is_none_or(|at| self.now >= at + holds_for) {
            name.is_pending = true;
            self.actions.push_back(Action::Resolve(address.host.clone()));
        }
        match name {
            Name { ips, .. } if !ips.is_empty() => Lookup::Found,
            Name { is_pending: true, .. } => Lookup::Pending,
            _ => Lookup::Missing,
        }
    }

    /// Whether the first lookup is still to end, before which the address equals no other.
    pub fn is_unsettled(&self, address: &Address) -> bool {
        self.names.0.get(&address.host).is_some_and(|name| name.answered_at.is_none())
    }

    pub fn note_resolved(&mut self, host: &str, mut ips: Vec<IpAddr>) {
        let Some(name) = self.names.0.get_mut(host) else { return };
        let is_first = name.answered_at.replace(self.now).is_none();
        name.is_pending = false;
        if !ips.is_empty() {
            // The same one is then shown, whatever order a name server answers in.
            ips.sort();
            name.ips = ips;
        } else if is_first {
            self.warn(format!("Failed to resolve hostname '{host}'"));
        }
    }

    fn ips(&self, address: &Address) -> impl Iterator<Item = IpAddr> {
        let found = self.names.0.get(&address.host).map_or(&[][..], |name| &name.ips);
        ip_of(&address.host).into_iter().chain(found.iter().copied())
    }

    pub fn is_same(&self, one: &Address, other: &Address) -> bool {
        one.port == other.port
            && (one.host.eq_ignore_ascii_case(&other.host)
                || self.ips(one).any(|ip| self.ips(other).any(|it| it == ip)))
    }

    /// The address without a name in it, if that is known.
    pub fn numeric(&self, address: &Address) -> Option<Address> {
        let host = match address.is_named() {
            true => self.ips(address).next()?.to_string(),
            false => address.host.clone(),
        };
        Some(Address { host, port: address.port })
    }

    /// The address as clients, servers and other sentinels are told it.
    pub fn shown(&self, address: &Address) -> Address {
        let numeric = (!self.settings.announce_hostnames).then(|| self.numeric(address));
        numeric.flatten().unwrap_or_else(|| address.clone())
    }
}
