//! Why commands are refused, or kept waiting, for the time being.

mod routing;

use config::Config;
use keyspace::Conditions;
pub(crate) use routing::{CurrentRouting, Outage};
pub use routing::{Endpoint, Health, LeaseProof, Route, Routing};

use crate::scripting::ScriptKind;

/// The server's state, as far as it keeps commands from running. Each client has a copy.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Restrictions {
    pub loading: bool,
    /// A script has run past `busy-reply-threshold`.
    pub busy: Option<ScriptKind>,
    /// The error for commands that write.
    pub write_error: Option<String>,
    pub client_pause: Option<Pause>,
    /// Writes wait while replicas catch up, for a failover or a shutdown.
    pub handing_over: bool,
    /// Fewer replicas are in touch than `min-replicas-to-write` asks for.
    pub lacks_replicas: bool,
    /// On a replica, how it stands with its primary.
    pub replica: Option<Freshness>,
    pub(crate) routing: CurrentRouting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Current,
    Stale,
}

/// What CLIENT PAUSE has asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pause {
    /// In Unix milliseconds.
    pub until: u64,
    pub reads_too: bool,
}

impl Restrictions {
    /// Whether the data must stay as it is, without even expiry or eviction.
    pub fn is_paused(&self) -> bool {
        self.handing_over || self.client_pause.is_some()
    }

    pub(crate) fn conditions(&self) -> Conditions {
        let is_replica = self.replica.is_some();
        Conditions { is_loading: self.loading, is_paused: self.is_paused(), is_replica }
    }

    /// Whether there is any but routing and a replica's refusal of writes, which must stay quick.
    pub(crate) fn are_general(&self, config: &Config) -> bool {
        let (replica, routing) = (self.replica, self.routing.clone());
        self.refuses_stale(config) || *self != Self { replica, routing, ..Self::default() }
    }

    pub(crate) fn refuses_stale(&self, config: &Config) -> bool {
        self.replica == Some(Freshness::Stale) && !config.replica_serve_stale_data
    }
}
