//! In a cluster: which commands run on this node, and where the others are sent.

use std::sync::Arc;

use config::Config;
use keyspace::Error;
use store::{SLOTS, slot_of};

use crate::clients::ClientHandle;

/// What becomes of a slot's commands. A number is an index of [`Routing::endpoints`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Here,
    /// Here, but a key that is missing is asked for there.
    Migrating(u16),
    /// There, but for a client that has sent ASKING.
    Importing(u16),
    Elsewhere(u16),
    /// There, but its keys are being copied here.
    Arriving(u16),
    /// Its keys have all arrived, and its commands wait to hear which node has it.
    Arrived,
    /// There, but this node is a replica of that one.
    Mirrored(u16),
    /// It is changing hands, and its commands wait.
    Held,
    /// It is this node's, which may not serve it.
    Unserved,
    Unassigned,
}

/// Why the cluster is down, as this node sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outage {
    /// Some slot has no working primary.
    Coverage,
    Quorum,
}

/// How much of the cluster works, as this node sees it.
#[derive(Clone, Copy)]
pub struct Health {
    pub has_quorum: bool,
    /// How many slots have a primary that has not failed.
    pub working_slots: usize,
}

impl Route {
    /// Whether this node's keys in the slot, if it has any, are none of its shard's.
    pub(crate) fn is_foreign(self) -> bool {
        matches!(self, Self::Elsewhere(_) | Self::Arriving(_) | Self::Arrived | Self::Unassigned)
    }
}

impl Health {
    pub(crate) fn outage(self, config: &Config) -> Option<Outage> {
        if !self.has_quorum {
            return Some(Outage::Quorum);
        }
        let least = if config.cluster_require_full_coverage { SLOTS } else { 1 };
        (self.working_slots < least).then_some(Outage::Coverage)
    }

    pub fn is_down(self, config: &Config) -> bool {
        self.outage(config).is_some()
    }
}

/// Where clients reach a node.
#[derive(Clone)]
pub struct Endpoint {
    pub ip: String,
    pub hostname: String,
    /// For plain clients, and for those over TLS.
    pub ports: [u16; 2],
}

impl Endpoint {
    /// How clients are to name the node. `None` is the host that they have asked.
    pub fn host(&self, config: &Config) -> Option<&str> {
        match config.cluster_preferred_endpoint_type {
            "hostname" if self.hostname.is_empty() => Some("?"),
            "hostname" => Some(&self.hostname),
            "ip" => Some(&self.ip),
            _ => None,
        }
    }
}

/// Where the commands of each slot go, as this node sees it.
#[derive(Clone)]
pub struct Routing {
    /// A bit for each slot whose commands need no further look.
    plain: [u64; SLOTS / 64],
    routes: Vec<Route>,
    endpoints: Vec<Endpoint>,
    pub(crate) health: Health,
    /// What the settings make of `health`.
    pub(crate) outage: Option<Outage>,
    /// Changes when the node stops being a primary, unless its successor has all that it had.
    pub tenure: u64,
    /// It is a strong primary that may be replaced, so even a write without keys could be lost.
    pub(crate) bars_writes: bool,
}

impl Routing {
    pub fn new(routes: Vec<Route>, endpoints: Vec<Endpoint>, health: Health, tenure: u64) -> Self {
        Self {
            plain: [0; SLOTS / 64],
            routes,
            endpoints,
            health,
            outage: None,
            tenure,
            bars_writes: false,
        }
    }

    /// Works out all that depends on the settings.
    pub(crate) fn configured(mut self, config: &Config) -> Arc<Self> {
        self.outage = self.health.outage(config);
        for (bits, routes) in self.plain.iter_mut().zip(self.routes.chunks(64)) {
            let served = routes.iter().rev().map(|route| u64::from(*route == Route::Here));
            *bits = served.fold(0, |bits, bit| bits << 1 | bit);
        }
        if self.outage.is_some() {
            self.plain.fill(0);
        }
        self.bars_writes = config.is_strong() && self.routes.contains(&Route::Unserved);
        Arc::new(self)
    }

    pub fn is_down(&self) -> bool {
        self.outage.is_some()
    }

    #[inline(always)]
    pub fn is_plain(&self, slot: u16) -> bool {
        self.plain[usize::from(slot) / 64 % self.plain.len()] >> (slot % 64) & 1 == 1
    }

    pub(crate) fn of(&self, slot: u16) -> Route {
        self.routes.get(usize::from(slot)).copied().unwrap_or(Route::Unassigned)
    }

    pub(crate) fn is_migrating(&self, slot: u16) -> bool {
        matches!(self.of(slot), Route::Migrating(_))
    }

    /// Whether a shard channel belongs to this node's shard.
    pub(crate) fn has_channel(&self, name: &[u8]) -> bool {
        !self.of(slot_of(name)).is_foreign()
    }

    /// MOVED or ASK, for this client.
    pub(crate) fn redirection(
        &self,
        kind: &str,
        slot: u16,
        to: u16,
        handle: &ClientHandle,
        config: &Config,
    ) -> Error {
        let endpoint = &self.endpoints[usize::from(to)];
        let host = endpoint.host(config).unwrap_or("");
        let port = endpoint.ports[usize::from(handle.origin.is_tls)];
        Error::coded(format!("{kind} {slot} {host}:{port}"))
    }
}

/// Equal only to itself.
#[derive(Clone, Default)]
pub(crate) struct CurrentRouting(pub Option<Arc<Routing>>);

impl PartialEq for CurrentRouting {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Eq for CurrentRouting {}

/// In a cluster: what the node must prove before a client's replies so far may leave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeaseProof {
    /// The earliest in which one of its commands has acted as a primary, or 0 if none has.
    pub tenure: u64,
    pub needs_lease: bool,
    pub has_changed: bool,
    /// The latest step of the replication log that they may have seen.
    pub replication_watermark: u64,
}

impl LeaseProof {
    #[inline(always)]
    pub(crate) fn on_slot(&mut self, tenure: u64) {
        self.needs_lease = true;
        self.join(tenure);
    }

    #[inline]
    pub(crate) fn on_change(&mut self, tenure: u64) {
        self.has_changed = true;
        self.join(tenure);
    }

    #[inline(always)]
    fn join(&mut self, tenure: u64) {
        if self.tenure == 0 {
            self.tenure = tenure;
        }
    }
}
