//! In a cluster: which commands run on this node, and where the others are sent.

mod decide;
mod slots;

use std::sync::Arc;

pub(crate) use decide::Decision;
use store::{Placement, SLOTS};

use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Result};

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
pub enum Outage {
    /// Some slot has no working primary.
    Coverage,
    Quorum,
}

pub struct Routing {
    /// A bit for each slot whose commands need no further look.
    plain: [u64; SLOTS / 64],
    routes: Vec<Route>,
    /// `host:port`, for plain clients and for those over TLS.
    endpoints: Vec<[String; 2]>,
    outage: Option<Outage>,
    /// Changes when the node stops being a primary, unless its successor has all that it had.
    pub(crate) tenure: u64,
    pub(crate) is_strong: bool,
    /// It is a strong primary that may be replaced, so even a write without keys could be lost.
    bars_writes: bool,
}

impl Routing {
    pub fn new(
        routes: Vec<Route>,
        endpoints: Vec<[String; 2]>,
        outage: Option<Outage>,
        tenure: u64,
        config: &Config,
    ) -> Self {
        let mut plain = [0; SLOTS / 64];
        for (slot, route) in routes.iter().enumerate() {
            plain[slot / 64] |= u64::from(*route == Route::Here && outage.is_none()) << (slot % 64);
        }
        let is_strong = config.is_strong();
        let bars_writes = is_strong && routes.contains(&Route::Unserved);
        Self { plain, routes, endpoints, outage, tenure, is_strong, bars_writes }
    }

    #[inline(always)]
    pub(crate) fn is_plain(&self, slot: u16) -> bool {
        self.plain[usize::from(slot) / 64 % self.plain.len()] >> (slot % 64) & 1 == 1
    }

    fn of(&self, slot: u16) -> Route {
        self.routes.get(usize::from(slot)).copied().unwrap_or(Route::Unassigned)
    }

    fn redirection(&self, kind: &str, slot: u16, endpoint: u16, is_tls: bool) -> Error {
        let endpoint = &self.endpoints[usize::from(endpoint)][usize::from(is_tls)];
        Error::coded(format!("{kind} {slot} {endpoint}"))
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
