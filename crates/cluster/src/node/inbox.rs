//! The answers to other nodes.

use std::sync::Arc;

use openraft::ReadPolicy;
use tokio::time::timeout;

use super::{Group, Node};
use crate::bus::{Call, Envelope, Request, Response, Summary};
use crate::host::Pending;
use crate::journal::{Local, Stored};
use crate::raft;
use crate::topology::{Change, Id, Moving, Seat};

impl Node {
    pub(super) async fn answer(&self, envelope: Envelope) -> Response {
        let own = self.current_group().await;
        match envelope {
            Envelope::Hello { seat, group, generation } => own.summary(seat, group, generation),
            Envelope::To { seat, group, request } => {
                let is_heir = || own.topology().is_some_and(|it| it.absorbed.contains(&group));
                let is_meant = group == own.id || matches!(request, Request::Join(_)) && is_heir();
                if seat == own.seat && is_meant { own.answer(request).await } else { Response::No }
            }
        }
    }
}

impl Group {
    pub(super) fn answer(self: Arc<Self>, request: Request) -> Pending<Response> {
        let flag = |is_yes| if is_yes { Response::Yes } else { Response::No };
        Box::pin(async move {
            match request {
                Request::Raft(call) if self.is_from_other_history(&call) => {
                    self.follow_restored_leader();
                    Response::No
                }
                Request::Raft(call) => {
                    raft::answer(&self.raft, *call).await.map_or(Response::No, Response::Raft)
                }
                Request::Propose(change) => {
                    let decided = timeout(self.node.patience() * 2, self.decide(change)).await;
                    decided.unwrap_or(Response::No)
                }
                Request::Relay(change) => flag(self.submit(change).await.1.is_ok()),
                Request::Join(topology) => {
                    let (index, outcome) = self.submit(Change::Absorb(topology)).await;
                    Response::Applied(index, outcome)
                }
                Request::Renew { node, index, offset, wants_offsets } => {
                    if !self.grant(node, index) {
                        return Response::No;
                    }
                    let mut offsets = self.node.offsets.lock();
                    if let Some(offset) = offset {
                        offsets.note(node, offset);
                    }
                    if wants_offsets { Response::Offsets(offsets.clone()) } else { Response::Yes }
                }
                Request::Lapsed { node, index } => flag(self.has_lapsed(node, index).await),
                Request::Status => {
                    let status = self.node.host.status().await;
                    Response::Status { boot: self.node.view().boot, status }
                }
                Request::Rules { slot, rules } => {
                    let view = self.node.view();
                    let is_wanted = view.command().is_some_and(|shard| {
                        shard.slots.contains(slot)
                            || matches!(view.moving.get(&slot), Some(Moving::From(_)))
                            || view.imports().any(|it| it.slots.contains(slot))
                    });
                    flag(is_wanted && self.node.host.add_rules(slot, rules).await)
                }
                Request::Adopted(index) => {
                    flag(self.adopts_within(index, self.node.patience()).await)
                }
                Request::Deliver { batch, is_asking } => {
                    Response::Intake(self.take_in(batch, is_asking).await)
                }
                Request::HasOutbox => flag(self.has_outbox()),
                Request::Listen { seat, is_listening } => {
                    let is_noted = self.node.publisher.note_listener(seat, is_listening);
                    self.node.host.set_sends_events(self.node.publisher.review_listeners());
                    flag(is_noted)
                }
                Request::Ask(question) => self.answer_question(question).await,
                Request::HoldMigrations(hold) => {
                    self.node.host.hold_migrations(hold, self.node.bus.patience() * 2).await;
                    Response::Yes
                }
                Request::ReleaseMigrations(hold) => {
                    self.node.host.release_migrations(hold);
                    Response::Yes
                }
                Request::Piece(shipment) => self.take_piece(shipment).await,
            }
        })
    }

    /// The leader's answer to a proposal. One that would change nothing costs no sync.
    async fn decide(&self, change: Change) -> Response {
        let moot_at = || {
            self.store.read(|contents| {
                let is_moot = contents.applied.topology.as_ref()?.is_moot(&change);
                is_moot.then(|| contents.applied.index())
            })
        };
        if moot_at().is_some()
            && self.raft.ensure_linearizable(ReadPolicy::LeaseRead).await.is_ok()
            && let Some(index) = moot_at()
        {
            return Response::Applied(index, Ok(()));
        }
        match self.raft.client_write(change).await {
            Ok(written) => Response::Applied(written.log_id.index(), written.data),
            Err(_) => Response::No,
        }
    }

    /// Whether a leader has put a newer entry where this node has applied one. Only a sole voter
    /// does that, whose folder has been restored from a backup.
    fn is_from_other_history(&self, call: &Call) -> bool {
        let applied = self.store.read(|contents| contents.applied.last);
        applied.is_some_and(|applied| call.overwrites(applied))
    }

    /// A node without a vote has promised nothing, and so can drop its log and get the leader's.
    fn follow_restored_leader(&self) {
        let is_voter = self.store.read(|it| it.voters().iter().any(|set| set.contains(&self.seat)));
        if is_voter {
            return self.node.turn_away("a voter", "its journal has been restored from a backup");
        }
        let previous = self.topology();
        if self.leave(|local| Stored::joining(Local { previous, ..local })) {
            tracing::warn!("The only voter has come back with an older journal, which now holds");
        }
    }

    fn summary(&self, seat: Seat, group: Id, generation: u64) -> Response {
        let view = self.node.view();
        let topology = self.topology().filter(|it| it.seated(self.seat).is_some());
        let is_settled = topology.as_ref().is_some_and(|it| it.dissolving.is_none());
        let topology = topology.as_ref().unwrap_or(&view.topology);
        let directory = self.node.bus.directory.lock();
        let contacts = topology.members.values().filter_map(|it| directory.get(it.seat).cloned());
        Response::Summary(Box::new(Summary {
            seat: self.seat,
            group: self.id,
            weight: topology.weight,
            slots: topology.assigned(),
            is_settled,
            knows_you: topology.seated(seat).is_some(),
            claims_you: is_settled && topology.claims(seat, group, generation),
            contacts: contacts.collect(),
            knows_definitions: true,
            knows_migrations: true,
        }))
    }
}
