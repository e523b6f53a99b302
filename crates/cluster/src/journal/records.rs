//! Raft's values as the journal and the bus hold them.
//!
//! They are types of our own, and openraft is built without serde, so that no release of it can
//! change a byte on disk or on the wire. The names of their fields are part of both formats.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::topology::{Change, Seat};

/// A term, and the node that has campaigned in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LeaderId {
    pub term: u64,
    pub node_id: Seat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Vote {
    pub leader_id: LeaderId,
    /// A majority has granted it.
    pub committed: bool,
}

/// Names an entry of the log. A later leader's entries sort after an earlier one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LogId {
    pub leader_id: LeaderId,
    pub index: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub log_id: LogId,
    pub payload: Payload,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Payload {
    /// A new leader's first entry.
    Blank,
    Normal(Change),
    Membership(Seats),
}

/// The nodes that get the log, and those among them that vote.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Seats {
    /// Two sets while the voters change.
    #[serde(rename = "configs")]
    pub voters: Vec<BTreeSet<Seat>>,
    pub nodes: BTreeMap<Seat, Empty>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Empty {}

/// The seats, with the entry that has set them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Membership {
    pub log_id: Option<LogId>,
    #[serde(rename = "membership")]
    pub seats: Seats,
}
