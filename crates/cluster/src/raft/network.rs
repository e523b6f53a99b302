//! The bus as openraft sees it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::v2::RaftNetworkV2;
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::VoteOf;
use openraft::{EmptyNode, RaftNetworkFactory};
use parking_lot::Mutex;

use super::{Raft, Snapshot, SnapshotData, Types};
use crate::bus::{Appended, Bus, Call, Reply, Request, Response, SnapshotHead};
use crate::journal::records::{LeaderId, LogId};
use crate::topology::{Id, Seat};

const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Network {
    pub bus: Bus,
    pub group: Id,
    pub target: Seat,
    pub followers: Arc<Followers>,
}

/// What a leader needs to notice that a follower has lost entries which it had confirmed.
#[derive(Default)]
pub(super) struct Followers {
    pub raft: OnceLock<Raft>,
    /// The last entry that each has confirmed, and to which leadership of this node's.
    confirmed: Mutex<BTreeMap<Seat, (LeaderId, u64)>>,
}

impl Network {
    async fn call(&self, call: Call, option: &RPCOption) -> Option<Reply> {
        let asked = self.bus.ask(self.target, self.group, Request::Raft(Box::new(call)));
        // openraft would allow no more than the time between two heartbeats.
        match tokio::time::timeout(option.hard_ttl() * 4, asked).await {
            Ok(Some(Response::Raft(reply))) => Some(reply),
            _ => None,
        }
    }

    async fn poll(&self, call: Call, option: &RPCOption) -> Answer<VoteResponse<Types>> {
        let Some(Reply::Vote { vote, vote_granted, last_log_id }) = self.call(call, option).await
        else {
            return Err(unreachable().into());
        };
        let last_log_id = last_log_id.map(Into::into);
        Ok(VoteResponse { vote: vote.into(), vote_granted, last_log_id })
    }

    fn note_confirmed(&self, leader: LeaderId, last: Option<LogId>) {
        let Some(LogId { index, .. }) = last else { return };
        let mut confirmed = self.followers.confirmed.lock();
        let known = confirmed.entry(self.target).or_insert((leader, index));
        *known = (leader, index).max(*known);
    }

    fn has_confirmed(&self, leader: LeaderId, entry: LogId) -> bool {
        let confirmed = self.followers.confirmed.lock().get(&self.target).copied();
        confirmed.is_some_and(|(to, index)| to == leader && index >= entry.index)
    }

    /// Raft takes it that no log ever shrinks, but people restore whole folders and machines from
    /// backups. What such a node has forgotten is lost whatever the leader does, and until it has
    /// the log again it is one copy less. So it is sent the log, this once and with a warning.
    async fn send_log_again(&self) {
        let address = self.bus.address_of(self.target).map(|it| it.to_string()).unwrap_or_default();
        tracing::warn!(
            "The node at {address} has come back with an older journal, and gets the log again"
        );
        if let Some(raft) = self.followers.raft.get() {
            _ = raft.trigger().allow_next_revert(&self.target, true).await;
        }
    }
}

type Answer<T> = Result<T, RPCError<Types>>;

fn unreachable() -> Unreachable<Types> {
    Unreachable::from_string("no answer")
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Self;

    async fn new_client(&mut self, target: Seat, _: &EmptyNode) -> Self {
        Self { target, ..self.clone() }
    }
}

impl RaftNetworkV2<Types> for Network {
    type SnapshotData = SnapshotData;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Answer<AppendResult<Types>> {
        let (leader, previous) = (request.vote.leader_id.into(), request.prev_log_id);
        let last = request.entries.last().map(|entry| entry.log_id).or(previous);
        let had_previous = previous.is_some_and(|it| self.has_confirmed(leader, it.into()));
        let call = Call::Append {
            vote: request.vote.into(),
            prev_log_id: previous.map(Into::into),
            entries: request.entries.into_iter().map(Into::into).collect(),
            leader_commit: request.leader_commit.map(Into::into),
        };
        match (self.call(call, &option).await, previous) {
            (Some(Reply::Append(Appended::Success)), _) => {
                self.note_confirmed(leader, last.map(Into::into));
                Ok(Ok(last))
            }
            (Some(Reply::Append(Appended::Conflict)), Some(log_id)) => {
                if had_previous {
                    self.send_log_again().await;
                }
                Ok(Err(AppendError::Conflict { log_id, hint: None }))
            }
            (Some(Reply::Append(Appended::HigherVote(vote))), _) => {
                Ok(Err(AppendError::HigherVote(vote.into())))
            }
            _ => Err(unreachable().into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        self.poll(Call::Vote(request.into()), &option).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        self.poll(Call::PreVote(request.into()), &option).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let last_log_id = snapshot.meta.last_log_id.map(Into::into);
        let last_membership = (&snapshot.meta.last_membership).into();
        let head = SnapshotHead { last_log_id, last_membership };
        let call = Call::Snapshot(vote.into(), head, snapshot.snapshot);
        let reply = tokio::select! {
            biased;
            closed = cancel => return Err(closed.into()),
            reply = self.call(call, &option) => reply,
        };
        let Some(Reply::Snapshot { vote: answered }) = reply else {
            return Err(unreachable().into());
        };
        if answered == vote.into() {
            self.note_confirmed(answered.leader_id, last_log_id);
        }
        Ok(SnapshotResponse::new(answered.into()))
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        option: RPCOption,
    ) -> Answer<TransferLeaderResponse<Types>> {
        let call = Call::Transfer {
            from_leader: (*request.from_leader()).into(),
            to_node_id: *request.to_node_id(),
            last_log_id: request.last_log_id().map(|id| (*id).into()),
        };
        match self.call(call, &option).await {
            Some(Reply::Transfer(Ok(()))) => Ok(Ok(())),
            _ => Err(unreachable().into()),
        }
    }

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(std::iter::repeat(RETRY)))
    }
}
