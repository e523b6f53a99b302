//! Raft's messages on the bus.

use std::time::Duration;

use openraft::error::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::v2::RaftNetworkV2;
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use openraft::{EmptyNode, RaftNetworkFactory};
use serde::{Deserialize, Serialize};

use super::{Raft, SnapshotData, SnapshotMeta, Types, Vote};
use crate::bus::{Bus, Request, Response};
use crate::topology::{Id, Seat};

const RETRY: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Snapshot(Vote, SnapshotMeta, SnapshotData),
    Transfer(TransferLeaderRequest<Types>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Append(AppendEntriesResponse<Types>),
    Vote(VoteResponse<Types>),
    Snapshot(SnapshotResponse<Types>),
    Transfer(TransferLeaderResponse<Types>),
}

pub(crate) async fn answer(raft: &Raft, call: Call) -> Option<Reply> {
    Some(match call {
        Call::Append(request) => Reply::Append(raft.append_entries(request).await.ok()?),
        Call::Vote(request) => Reply::Vote(raft.vote(request).await.ok()?),
        Call::PreVote(request) => Reply::Vote(raft.pre_vote(request).await.ok()?),
        Call::Snapshot(vote, meta, snapshot) => {
            let snapshot = SnapshotOf::<Types, _> { meta, snapshot };
            Reply::Snapshot(raft.install_full_snapshot(vote, snapshot).await.ok()?)
        }
        Call::Transfer(request) => {
            Reply::Transfer(raft.handle_transfer_leader(request).await.ok()?)
        }
    })
}

#[derive(Clone)]
pub(super) struct Network {
    pub bus: Bus,
    pub group: Id,
    pub target: Seat,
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
        match self.call(call, option).await {
            Some(Reply::Vote(response)) => Ok(response),
            _ => Err(unreachable().into()),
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
    ) -> Answer<AppendEntriesResponse<Types>> {
        match self.call(Call::Append(request), &option).await {
            Some(Reply::Append(response)) => Ok(response),
            _ => Err(unreachable().into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        self.poll(Call::Vote(request), &option).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Answer<VoteResponse<Types>> {
        self.poll(Call::PreVote(request), &option).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, SnapshotData>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let call = Call::Snapshot(vote, snapshot.meta, snapshot.snapshot);
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            reply = self.call(call, &option) => match reply {
                Some(Reply::Snapshot(response)) => Ok(response),
                _ => Err(unreachable().into()),
            },
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        option: RPCOption,
    ) -> Answer<TransferLeaderResponse<Types>> {
        match self.call(Call::Transfer(request), &option).await {
            Some(Reply::Transfer(response)) => Ok(response),
            _ => Err(unreachable().into()),
        }
    }

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(std::iter::repeat(RETRY)))
    }
}
