//! Between openraft's values and those that the journal and the bus hold.

use openraft::EntryPayload;
use openraft::raft::VoteRequest;
use openraft::type_config::alias::{EntryOf, LeaderIdOf, LogIdOf, StoredMembershipOf, VoteOf};

use super::Types;
use crate::bus::{Campaign, Reply};
use crate::journal::records::{Empty, Entry, LeaderId, LogId, Membership, Payload, Seats, Vote};
use crate::topology::Seat;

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

impl From<VoteRequest<Types>> for Campaign {
    fn from(request: VoteRequest<Types>) -> Self {
        Self {
            vote: request.vote.into(),
            last_log_id: request.last_log_id.map(Into::into),
            asked_by: request.leadership_transfer_from.map(Into::into),
        }
    }
}

impl From<Campaign> for VoteRequest<Types> {
    fn from(campaign: Campaign) -> Self {
        Self {
            vote: campaign.vote.into(),
            last_log_id: campaign.last_log_id.map(Into::into),
            leadership_transfer_from: campaign.asked_by.map(Into::into),
        }
    }
}

impl From<openraft::raft::VoteResponse<Types>> for Reply {
    fn from(response: openraft::raft::VoteResponse<Types>) -> Self {
        Self::Vote {
            vote: response.vote.into(),
            vote_granted: response.vote_granted,
            last_log_id: response.last_log_id.map(Into::into),
        }
    }
}
