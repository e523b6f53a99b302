//! A node's answers to Raft's messages.

use openraft::raft::{AppendEntriesRequest, AppendError, TransferLeaderRequest};

use super::Raft;
use crate::bus::{Appended, Call, Reply};
use crate::journal::Applied;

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
