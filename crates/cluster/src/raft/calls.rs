//! Raft's messages as the bus carries them, and a node's answers to them.

use std::sync::Arc;

use openraft::raft::{AppendEntriesRequest, AppendError, TransferLeaderRequest, VoteRequest};
use serde::{Deserialize, Serialize};

use super::journal::Applied;
use super::records::{Entry, LogId, Membership, Vote};
use super::{Raft, Types};
use crate::topology::{Seat, Topology};

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Append {
        vote: Vote,
        prev_log_id: Option<LogId>,
        entries: Vec<Entry>,
        leader_commit: Option<LogId>,
    },
    Vote(Campaign),
    PreVote(Campaign),
    Snapshot(Vote, SnapshotHead, Option<Arc<Topology>>),
    /// The leader asks that this voter be elected in its place.
    Transfer {
        from_leader: Vote,
        to_node_id: Seat,
        last_log_id: Option<LogId>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Campaign {
    vote: Vote,
    last_log_id: Option<LogId>,
    /// The leader that has asked for this election, so that its followers need not wait for it.
    #[serde(default)]
    asked_by: Option<Vote>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SnapshotHead {
    pub last_log_id: Option<LogId>,
    pub last_membership: Membership,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Append(Appended),
    Vote { vote: Vote, vote_granted: bool, last_log_id: Option<LogId> },
    Snapshot { vote: Vote },
    Transfer(Result<(), ()>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Appended {
    /// The follower has every entry of the call.
    Success,
    /// The follower lacks the entry before them.
    Conflict,
    HigherVote(Vote),
}

impl Call {
    /// Whether it names an entry of a later leader at or before the index of this one.
    pub(crate) fn overwrites(&self, applied: LogId) -> bool {
        let replaces = |id: LogId| id.index <= applied.index && id.leader_id > applied.leader_id;
        match self {
            Self::Append { prev_log_id, entries, .. } => {
                entries.iter().map(|entry| entry.log_id).chain(*prev_log_id).any(replaces)
            }
            Self::Snapshot(_, head, _) => head.last_log_id.is_some_and(replaces),
            Self::Vote(_) | Self::PreVote(_) | Self::Transfer { .. } => false,
        }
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

/// There is no reply once Raft has stopped.
pub(crate) async fn answer(raft: &Raft, call: Call) -> Option<Reply> {
    match call {
        Call::Append { vote, prev_log_id, entries, leader_commit } => {
            let request = AppendEntriesRequest {
                vote: vote.into(),
                prev_log_id: prev_log_id.map(Into::into),
                entries: entries.into_iter().map(Into::into).collect(),
                leader_commit: leader_commit.map(Into::into),
            };
            Some(Reply::Append(match raft.append_entries(request).await.ok()? {
                Ok(_) => Appended::Success,
                Err(AppendError::Conflict { .. }) => Appended::Conflict,
                Err(AppendError::HigherVote(vote)) => Appended::HigherVote(vote.into()),
            }))
        }
        Call::Vote(campaign) => Some(raft.vote(campaign.into()).await.ok()?.into()),
        Call::PreVote(campaign) => Some(raft.pre_vote(campaign.into()).await.ok()?.into()),
        Call::Snapshot(vote, head, topology) => {
            let applied =
                Applied { last: head.last_log_id, membership: head.last_membership, topology };
            let response = raft.install_full_snapshot(vote.into(), applied.into()).await.ok()?;
            Some(Reply::Snapshot { vote: response.vote.into() })
        }
        Call::Transfer { from_leader, to_node_id, last_log_id } => {
            let last = last_log_id.map(Into::into);
            let request = TransferLeaderRequest::new(from_leader.into(), to_node_id, last);
            Some(Reply::Transfer(raft.handle_transfer_leader(request).await.ok()?.map_err(drop)))
        }
    }
}
