//! What an operator asks of a node. Each is answered once this node acts on the outcome.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::bus::{Request, Response};
use crate::host::Pending;
use crate::journal::{Local, Stored};
use crate::node::{Group, Node};
use crate::topology::{Address, Change, Ending, Id, MAX_NODES, Moving, Plan, Refusal, Slots};
use crate::view::View;

/// After this long, the answer is CLUSTERDOWN.
pub(crate) const ORDER_TIME: Duration = Duration::from_secs(10);

type Outcome = Result<(), Refusal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    Plain,
    Force,
    Takeover,
}

#[derive(Clone, Debug)]
pub enum Order {
    Meet(Address),
    Forget(Id),
    AddSlots(Slots),
    DropSlots(Slots),
    Assign(u16, Id),
    SetMoving(u16, Option<Moving>),
    /// It is answered once the migrations have been agreed, and not when they end.
    Migrate(Vec<Plan>),
    CancelMigrations(Vec<Id>),
    SetEpoch(u64),
    BumpEpoch,
    Replicate(Id),
    Failover(Failover),
    Reset {
        is_hard: bool,
    },
    Save,
}

impl Node {
    pub fn order(self: Arc<Self>, order: Order) -> Pending<Outcome> {
        Box::pin(async move {
            timeout(ORDER_TIME, self.carry_out(order)).await.unwrap_or(Err(Refusal::NoQuorum))?;
            if self.writing.count_order() {
                self.update_conf().await;
            }
            Ok(())
        })
    }

    async fn carry_out(&self, order: Order) -> Outcome {
        let node = self.view().me;
        // A new node has its keys' slots before it meets another, or is given any.
        let is_alone = self.view().topology.members.keys().eq([&node]);
        if is_alone && matches!(order, Order::Meet(_) | Order::AddSlots(_)) {
            _ = self.has_claimed.subscribe().wait_for(|&has_claimed| has_claimed).await;
        }
        match order {
            Order::Meet(address) => {
                self.change_local(|local| {
                    if local.meetings.len() < MAX_NODES {
                        local.meetings.insert(address);
                    }
                })
                .await
            }
            Order::Forget(other) => {
                let seat = self.view().topology.members.get(&other).map(|member| member.seat);
                self.drain_outbox_of(other).await?;
                self.agree(Change::Forget { node: other }).await?;
                // It may be reset next, and so must not be needed for a majority.
                self.until(|view| view.voters.iter().flatten().all(|it| Some(*it) != seat)).await
            }
            Order::AddSlots(slots) => {
                self.agree(Change::AddSlots { node, slots: slots.clone() }).await?;
                self.until(|view| view.topology.unreleased(node).common(&slots).is_empty()).await
            }
            Order::DropSlots(slots) => self.agree(Change::DropSlots(slots)).await,
            Order::Assign(slot, owner) => {
                // redis-cli tells every primary, and only the first needs the log.
                let is_done =
                    |it: &View| it.topology.owner(slot).is_some_and(|it| it.primary == owner);
                if !(self.view().has_lease && is_done(&self.view())) {
                    self.agree(Change::MoveSlot { node: owner, slot }).await?;
                }
                self.until(|view| !view.topology.unreleased(owner).contains(slot)).await?;
                self.set_moving(slot, None).await
            }
            Order::SetMoving(slot, moving) => {
                if let Some(Moving::To(target)) = moving
                    && self.host.slots_with_rules().contains(slot)
                    && !self.current_group().await.send_rules(&self.view(), slot, target).await
                {
                    return Err(Refusal::invalid(
                        "The target has not taken this slot's XNOTIFY rules. Is it importing?",
                    ));
                }
                self.set_moving(slot, moving).await
            }
            Order::Migrate(plans) => {
                if self.view().topology.migrations.is_empty() {
                    let group = self.current_group().await;
                    group.check_all_know("slot migrations", |it| it.knows_migrations).await?;
                }
                let (created, kept) = (self.host.unix_millis(), self.host.migration_limits().kept);
                self.agree(Change::StartMigrations { plans, created, kept }).await
            }
            Order::CancelMigrations(ids) => {
                // The newest go first, or each would start as the one before it ends.
                for id in ids.into_iter().rev() {
                    match self.agree(Change::EndMigration { id, ending: Ending::Canceled }).await {
                        Ok(()) | Err(Refusal::Outdated) => {}
                        Err(refusal) => return Err(refusal),
                    }
                }
                Ok(())
            }
            Order::SetEpoch(epoch) => self.agree(Change::SetEpoch { node, epoch }).await,
            // As in Redis, the node goes by the epochs that it knows.
            Order::BumpEpoch if self.view().has_greatest_epoch() => Ok(()),
            Order::BumpEpoch => self.agree(Change::BumpEpoch { node }).await,
            Order::Replicate(primary) => {
                self.drain_outbox_of(node).await?;
                self.agree(Change::Replicate { node, primary }).await
            }
            Order::Failover(Failover::Takeover) => self.take_over().await,
            Order::Failover(kind) => {
                self.agree(Change::AskTransfer { to: node, is_forced: kind == Failover::Force })
                    .await
            }
            Order::Reset { is_hard } => {
                // A node that has been forgotten, or is cut off, can send nothing any more.
                if self.view().has_lease {
                    self.drain_outbox_of(node).await?;
                }
                let group = self.current_group().await;
                let has_left = group.leave(|old| {
                    let id = if is_hard { Id::random() } else { old.id };
                    // Its data is gone, as after a restart.
                    Self::alone(
                        &*self.host,
                        Local { id, boot: old.boot + 1, key: old.key, ..Local::new() },
                    )
                });
                self.arrive(&group, has_left).await
            }
            Order::Save => {
                self.save_conf().await;
                self.change_local(|_| ()).await
            }
        }
    }

    /// Waits until a primary whose shard is to be removed has sent all its events.
    async fn drain_outbox_of(&self, node: Id) -> Outcome {
        let (group, topology) = (self.current_group().await, Arc::clone(&self.view().topology));
        let may_have_events = !topology.definitions.is_empty() && topology.is_primary(node);
        let member =
            topology.members.get(&node).filter(|_| may_have_events && topology.is_up(node));
        let Some(member) = member else { return Ok(()) };
        let drained = async {
            while !matches!(group.ask(member.seat, Request::HasOutbox).await, Some(Response::No)) {
                sleep(self.pace() / 4).await;
            }
        };
        timeout(ORDER_TIME / 2, drained).await.map_err(|_| {
            Refusal::Reply("TRYAGAIN That shard has XNOTIFY events that it has yet to send".into())
        })
    }

    async fn agree(&self, change: Change) -> Outcome {
        loop {
            let group = self.current_group().await;
            let mut groups = self.group.subscribe();
            tokio::select! {
                biased;
                _ = groups.changed() => {}
                outcome = group.propose(change.clone()) => {
                    let is_between = group.topology().is_none_or(|it| it.dissolving.is_some());
                    if outcome != Err(Refusal::NoQuorum) || !is_between {
                        return outcome;
                    }
                    sleep(self.pace()).await;
                }
            }
        }
    }

    async fn until(&self, holds: impl Fn(&View) -> bool) -> Outcome {
        let mut views = self.views.subscribe();
        views.wait_for(|view| holds(view)).await.map(drop).map_err(|_| Refusal::NoQuorum)
    }

    async fn change_local(&self, change: impl FnOnce(&mut Local)) -> Outcome {
        self.current_group().await.store.change_local(change).await.map_err(Refusal::invalid)
    }

    async fn set_moving(&self, slot: u16, moving: Option<Moving>) -> Outcome {
        let view = self.view();
        if view.moving.get(&slot).copied() == moving {
            return Ok(());
        }
        self.agree(Change::SetMoving { node: view.me, slot, moving }).await
    }

    async fn take_over(&self) -> Outcome {
        let (group, view) = (self.current_group().await, self.view());
        let forced = || Change::AskTransfer { to: view.me, is_forced: true };
        if view.has_lease
            && view.topology.dissolving.is_none()
            && self.agree(forced()).await.is_ok()
        {
            return Ok(());
        }
        // Another node may have founded the new group already.
        let addresses: Vec<_> =
            self.bus.directory.lock().all().map(|it| it.address.clone()).collect();
        let answers = join_all(addresses.iter().map(|address| group.greet(address))).await;
        if answers.iter().flatten().any(|summary| summary.claims_you) {
            self.arrive(&group, true).await?;
            return self.agree(forced()).await;
        }
        let topology = self.view().topology.taken_over_by(view.me, view.boot)?;
        tracing::warn!(
            "Taking over: this node founds a new group, with the last topology it knows"
        );
        self.arrive(&group, group.leave(|local| Stored::founding(local, topology))).await
    }

    async fn arrive(&self, old: &Group, has_left: bool) -> Outcome {
        if !has_left {
            return Err(Refusal::Outdated);
        }
        self.until(|view| view.topology.group != old.id && view.has_lease).await
    }
}
