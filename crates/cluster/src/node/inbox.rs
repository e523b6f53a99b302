//! The answers to other nodes.

use std::sync::Arc;

use tokio::time::timeout;

use super::{Group, Node};
use crate::bus::{Envelope, Request, Response, Summary};
use crate::host::Pending;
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
                Request::Raft(call) => {
                    raft::answer(&self.raft, *call).await.map_or(Response::No, Response::Raft)
                }
                Request::Propose(change) => {
                    match timeout(self.node.patience() * 2, self.raft.client_write(change)).await {
                        Ok(Ok(written)) => Response::Applied(written.log_id.index(), written.data),
                        _ => Response::No,
                    }
                }
                Request::Relay(change) => flag(self.submit(change).await.1.is_ok()),
                Request::Join(topology) => {
                    let (index, outcome) = self.submit(Change::Absorb(topology)).await;
                    Response::Applied(index, outcome)
                }
                Request::Renew { node, index } => flag(self.grant(node, index)),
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
                    });
                    flag(is_wanted && self.node.host.add_rules(slot, rules).await)
                }
            }
        })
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
        }))
    }
}
