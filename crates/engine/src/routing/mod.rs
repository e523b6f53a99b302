//! In a cluster: which commands run on this node, and where the others are sent.

mod decide;
mod foreign;
mod slots;

use std::sync::Arc;

pub(crate) use decide::Decision;
use store::{Placement, SLOTS};

use crate::config::Config;
use crate::context::Context;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::peer::Peer;

/// What becomes of a slot's commands. A number is an index of [`Routing::endpoints`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Here,
    /// Here, but a key that is missing is asked for there.
    Migrating(u16),
    /// There, but for a client that has sent ASKING.
    Importing(u16),
    Elsewhere(u16),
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

impl Health {
    fn outage(self, config: &Config) -> Option<Outage> {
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

#[derive(Clone)]
pub struct Routing {
    /// A bit for each slot whose commands need no further look.
    plain: [u64; SLOTS / 64],
    routes: Vec<Route>,
    endpoints: Vec<Endpoint>,
    health: Health,
    /// What the settings make of `health`.
    outage: Option<Outage>,
    /// Changes when the node stops being a primary, unless its successor has all that it had.
    pub(crate) tenure: u64,
    pub(crate) is_strong: bool,
    /// It is a strong primary that may be replaced, so even a write without keys could be lost.
    bars_writes: bool,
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
            is_strong: false,
            bars_writes: false,
        }
    }

    /// Works out all that depends on the settings.
    fn configured(mut self, config: &Config) -> Arc<Self> {
        self.outage = self.health.outage(config);
        for (bits, routes) in self.plain.iter_mut().zip(self.routes.chunks(64)) {
            let served = routes.iter().rev().map(|route| u64::from(*route == Route::Here));
            *bits = served.fold(0, |bits, bit| bits << 1 | bit);
        }
        if self.outage.is_some() {
            self.plain.fill(0);
        }
        self.is_strong = config.is_strong();
        self.bars_writes = self.is_strong && self.routes.contains(&Route::Unserved);
        Arc::new(self)
    }

    pub(crate) fn is_down(&self) -> bool {
        self.outage.is_some()
    }

    #[inline(always)]
    pub(crate) fn is_plain(&self, slot: u16) -> bool {
        self.plain[usize::from(slot) / 64 % self.plain.len()] >> (slot % 64) & 1 == 1
    }

    fn of(&self, slot: u16) -> Route {
        self.routes.get(usize::from(slot)).copied().unwrap_or(Route::Unassigned)
    }

    pub(crate) fn is_migrating(&self, slot: u16) -> bool {
        matches!(self.of(slot), Route::Migrating(_))
    }

    /// MOVED or ASK, for this client.
    fn redirection(&self, kind: &str, slot: u16, to: u16, peer: &Peer, config: &Config) -> Error {
        let endpoint = &self.endpoints[usize::from(to)];
        let host = endpoint.host(config).unwrap_or("");
        let port = endpoint.ports[usize::from(peer.origin.is_tls)];
        Error::coded(format!("{kind} {slot} {host}:{port}"))
    }
}

impl Engine {
    /// Has the routing go by the latest settings.
    pub(crate) fn review_routing(&self) {
        // The settings are read under the restrictions' lock, as in `set_routing`, so that
        // whichever of the two comes last has the latest of both.
        self.restrict(|restrictions| {
            let config = self.config();
            if let Some(routing) = &mut restrictions.routing.0
                && routing.outage != routing.health.outage(&config)
            {
                *routing = Routing::clone(routing).configured(&config);
            }
        });
    }
}

/// Equal only to itself.
#[derive(Clone, Default)]
pub(crate) struct CurrentRouting(pub(crate) Option<Arc<Routing>>);

impl PartialEq for CurrentRouting {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Eq for CurrentRouting {}

/// What must hold before a client's replies so far may leave.
#[derive(Clone, Copy, Default)]
pub struct Claim {
    /// The earliest in which one of its commands has acted as a primary, or 0 if none has.
    pub tenure: u64,
    pub needs_lease: bool,
    pub has_changed: bool,
    /// The latest step of the feed that they may have seen.
    pub fed: u64,
}

impl Claim {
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

impl Config {
    pub(crate) fn placement(&self) -> Placement {
        if self.cluster_enabled { Placement::BySlot } else { Placement::ByHash }
    }

    pub fn is_strong(&self) -> bool {
        self.cluster_enabled && self.cluster_durability == "strong"
    }
}

impl Context {
    pub(crate) fn tenure(&self) -> u64 {
        self.routing.as_ref().map_or(0, |routing| routing.tenure)
    }

    /// Fails in a cluster.
    pub fn check_standalone(&self, what: &str) -> Result {
        match self.config.cluster_enabled {
            true => Err(Error::message(format!("{what} is not allowed in cluster mode"))),
            false => Ok(()),
        }
    }

    /// Fails outside a cluster.
    pub fn check_cluster(&self) -> Result {
        match self.config.cluster_enabled {
            true => Ok(()),
            false => Err(Error::message("This instance has cluster support disabled")),
        }
    }
}
