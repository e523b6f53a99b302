//! Where a node listens for other nodes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Profile, Seat};

/// How far the bus's port is above the one for clients, unless it is given.
pub const BUS_PORT_OFFSET: u16 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl From<&Profile> for Address {
    fn from(profile: &Profile) -> Self {
        Self { host: profile.ip.clone(), port: profile.bus_port }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.host.escape_debug(), self.port)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contact {
    pub seat: Seat,
    /// Tells the newer of two addresses.
    pub boot: u64,
    pub address: Address,
}
