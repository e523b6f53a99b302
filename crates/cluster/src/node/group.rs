//! A node's part in one Raft group.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::Node;
use super::lease::Leases;
use crate::bus::{Request, Response};
use crate::journal::{Local, Store, Stored};
use crate::raft::{self, Raft};
use crate::topology::{Change, Id, Profile, Refusal, Seat, Topology};
use crate::view::View;

/// How long a proposal waits for a leader and its majority.
const PROPOSAL_TIME: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(20);

pub(crate) struct Group {
    pub node: Arc<Node>,
    pub id: Id,
    pub seat: Seat,
    pub store: Store,
    pub raft: Raft,
    pub leases: Mutex<Leases>,
    /// The state with which the node goes on elsewhere.
    pub next: Mutex<Option<Stored>>,
    pub leaving: Notify,
    /// Since when each of this primary's replicas has been without a link.
    pub absent: Mutex<BTreeMap<Id, Duration>>,
}

impl Group {
    pub(crate) async fn start(node: &Arc<Node>, store: Store) -> Result<Arc<Self>, String> {
        // The first write of a store replaces the journal.
        store.change_local(|_| ()).await.map_err(|error| error.to_string())?;
        let raft = raft::start(&store, &node.bus, node.host.profile().node_timeout).await?;
        let (id, seat) = store.read(|it| (it.stored.local.group, it.stored.local.seat));
        Ok(Arc::new(Self {
            node: Arc::clone(node),
            id,
            seat,
            store,
            raft,
            leases: Mutex::default(),
            next: Mutex::default(),
            leaving: Notify::new(),
            absent: Mutex::default(),
        }))
    }

    /// Has the node go on with the state that `next` makes of its own, unless it is leaving already.
    pub(crate) fn leave(&self, next: impl FnOnce(Local) -> Stored) -> bool {
        let mut planned = self.next.lock();
        let is_first = planned.is_none();
        planned.get_or_insert_with(|| next(self.store.read(|it| it.stored.local.clone())));
        self.leaving.notify_one();
        is_first
    }

    pub(crate) fn profile(&self) -> Profile {
        let shard = self.node.view().member().map(|member| member.shard);
        let copy_of = shard.filter(|_| self.node.host.has_copy());
        Profile { key: Some(self.node.bus.key.public()), copy_of, ..self.node.host.profile() }
    }

    pub(crate) fn leader(&self) -> Option<Seat> {
        self.raft.server_metrics().borrow_watched().current_leader
    }

    /// The latest that has been applied, which the host may not have adopted yet.
    pub(crate) fn topology(&self) -> Option<Arc<Topology>> {
        self.store.read(|contents| contents.applied.topology.clone())
    }

    /// Waits for a new view or for a short while, and returns the view. It has an index only if it
    /// is this group's.
    pub(crate) async fn next_turn(&self, views: &mut watch::Receiver<Arc<View>>) -> Arc<View> {
        _ = timeout(self.node.pace(), views.changed()).await;
        let view = Arc::clone(&views.borrow_and_update());
        if view.topology.group == self.id || view.index.is_none() {
            return view;
        }
        Arc::new(View { index: None, has_lease: false, ..View::clone(&view) })
    }

    pub(crate) async fn ask(self: &Arc<Self>, seat: Seat, request: Request) -> Option<Response> {
        if seat == self.seat {
            return Some(Arc::clone(self).answer(request).await);
        }
        self.node.bus.ask(seat, self.id, request).await
    }

    /// Has the leader log a change, and returns its index and outcome. The index is 0 if no leader
    /// has answered in time.
    pub(crate) async fn submit(self: &Arc<Self>, change: Change) -> (u64, Result<(), Refusal>) {
        let applied = async {
            loop {
                if let Some(leader) = self.leader() {
                    let replaced = async {
                        while self.leader() == Some(leader) {
                            sleep(RETRY).await;
                        }
                    };
                    tokio::select! {
                        biased;
                        answer = self.ask(leader, Request::Propose(change.clone())) => {
                            if let Some(Response::Applied(index, outcome)) = answer {
                                return (index, outcome);
                            }
                        }
                        () = replaced => {}
                    }
                }
                sleep(RETRY).await;
            }
        };
        timeout(PROPOSAL_TIME, applied).await.unwrap_or((0, Err(Refusal::NoQuorum)))
    }

    /// As [`Self::submit`], and waits until the host has adopted the outcome.
    pub(crate) async fn propose(self: &Arc<Self>, change: Change) -> Result<(), Refusal> {
        let (index, outcome) = self.submit(change).await;
        let is_adopted = self.adopts_within(index, PROPOSAL_TIME).await;
        outcome.and(if is_adopted { Ok(()) } else { Err(Refusal::NoQuorum) })
    }

    /// Waits until the host has adopted this group's log up to `index`, and says whether it has.
    pub(super) async fn adopts_within(&self, index: u64, patience: Duration) -> bool {
        let mut views = self.node.views.subscribe();
        let adopted = views.wait_for(|it| it.topology.group == self.id && it.index >= Some(index));
        timeout(patience, adopted).await.is_ok()
    }
}
