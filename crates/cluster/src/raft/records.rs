//! Raft's values as the journal and the bus hold them.
//!
//! They are types of our own, and openraft is built without serde, so that no release of it can
//! change a byte on disk or on the wire. The names of their fields are part of both formats.

use std::collections::{BTreeMap, BTreeSet};

use openraft::EntryPayload;
use openraft::type_config::alias::{EntryOf, LeaderIdOf, LogIdOf, StoredMembershipOf, VoteOf};
use serde::{Deserialize, Serialize};

use super::Types;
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

type RaftSeats = openraft::Membership<Seat, openraft::EmptyNode>;

impl From<LeaderIdOf<Types>> for LeaderId {
    fn from(id: LeaderIdOf<Types>) -> Self {
        Self { term: id.term, node_id: id.node_id }
    }
}

impl From<LeaderId> for LeaderIdOf<Types> {
    fn from(id: LeaderId) -> Self {
        Self { term: id.term, node_id: id.node_id }
    }
}

impl From<VoteOf<Types>> for Vote {
    fn from(vote: VoteOf<Types>) -> Self {
        Self { leader_id: vote.leader_id.into(), committed: vote.committed }
    }
}

impl From<Vote> for VoteOf<Types> {
    fn from(vote: Vote) -> Self {
        Self { leader_id: vote.leader_id.into(), committed: vote.committed }
    }
}

impl From<LogIdOf<Types>> for LogId {
    fn from(id: LogIdOf<Types>) -> Self {
        Self { leader_id: id.leader_id.into(), index: id.index }
    }
}

impl From<LogId> for LogIdOf<Types> {
    fn from(id: LogId) -> Self {
        Self::new(id.leader_id.into(), id.index)
    }
}

impl From<&RaftSeats> for Seats {
    fn from(seats: &RaftSeats) -> Self {
        let nodes = seats.nodes().map(|(seat, _)| (*seat, Empty {})).collect();
        Self { voters: seats.get_joint_config().clone(), nodes }
    }
}

impl From<Seats> for RaftSeats {
    fn from(seats: Seats) -> Self {
        Self::new_with_defaults(seats.voters, seats.nodes.into_keys())
    }
}

impl From<&StoredMembershipOf<Types>> for Membership {
    fn from(stored: &StoredMembershipOf<Types>) -> Self {
        Self { log_id: stored.log_id().map(Into::into), seats: stored.membership().into() }
    }
}

impl From<Membership> for StoredMembershipOf<Types> {
    fn from(membership: Membership) -> Self {
        Self::new(membership.log_id.map(Into::into), membership.seats.into())
    }
}

impl From<EntryOf<Types>> for Entry {
    fn from(entry: EntryOf<Types>) -> Self {
        let payload = match entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(change) => Payload::Normal(change),
            EntryPayload::Membership(seats) => Payload::Membership((&seats).into()),
        };
        Self { log_id: entry.log_id.into(), payload }
    }
}

impl From<Entry> for EntryOf<Types> {
    fn from(entry: Entry) -> Self {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Normal(change) => EntryPayload::Normal(change),
            Payload::Membership(seats) => EntryPayload::Membership(seats.into()),
        };
        Self { log_id: entry.log_id.into(), payload }
    }
}
