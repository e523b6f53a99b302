//! What every node tells the group of itself, and a primary's side of a manual failover.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::bus::{Request, Response};
use crate::node::Group;
use crate::topology::{Change, Health, Id, Member, Shard};
use crate::view::View;

/// How long a primary stands still for its successor, and how long under FORCE.
const HANDOVER_TIME: Duration = Duration::from_secs(5);
const FORCED_HANDOVER_TIME: Duration = Duration::from_secs(1);

impl Group {
    pub(crate) async fn speak_for_node(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            let view = self.next_turn(&mut views).await;
            let Some((member, index)) = view.member().zip(view.index) else { continue };
            if view.topology.dissolving.is_some() {
                continue;
            }
            self.announce(&view, member).await;
            self.send_stray_rules(&view).await;
            if !member.releasing.is_empty() {
                _ = self.propose(Change::Release { node: view.me, index }).await;
            }
        }
    }

    async fn announce(self: &Arc<Self>, view: &View, member: &Member) {
        let mut profile = self.node.host.profile();
        if profile.ip.is_empty() {
            // It learns its address from its first connection, which only a sole voter does without.
            if view.leader != Some(view.me) {
                return;
            }
            profile.ip.clone_from(&member.profile.ip);
        }
        // One that reaches only the leader would fail again at once.
        let is_back = member.health != Health::Up && view.has_lease;
        if is_back || !member.has_arrived || (member.boot, &member.profile) != (view.boot, &profile)
        {
            let change =
                Change::Announce { node: view.me, seat: self.seat, boot: view.boot, profile };
            if self.propose(change).await.is_err() {
                sleep(self.node.pace()).await;
            }
        }
    }

    /// Rules follow their slot.
    async fn send_stray_rules(self: &Arc<Self>, view: &View) {
        let Some(shard) = view.command() else { return };
        let mut slots = self.node.host.slots_with_rules();
        slots.take(&shard.slots);
        for slot in slots.ranges().flatten().collect::<Vec<_>>() {
            // They may have come just now, for an import that this view does not have yet.
            let latest = self.node.view();
            if let Some(owner) = view.topology.owner(slot)
                && !latest.moving.contains_key(&slot)
                && latest.shard().is_some_and(|shard| !shard.slots.contains(slot))
                && self.send_rules(view, slot, owner.primary).await
            {
                self.node.host.drop_rules(slot).await;
            }
        }
    }

    /// Says whether the node has this slot's rules now.
    pub(crate) async fn send_rules(self: &Arc<Self>, view: &View, slot: u16, node: Id) -> bool {
        let Some(member) = view.topology.members.get(&node) else { return false };
        let sent = async {
            let request = || Request::Rules { slot, rules: self.node.host.rules(slot) };
            while !matches!(self.ask(member.seat, request()).await, Some(Response::Yes)) {
                sleep(self.node.pace() / 4).await;
            }
        };
        member.health == Health::Up && timeout(self.node.patience(), sent).await.is_ok()
    }

    pub(crate) async fn hand_over(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            let view = self.next_turn(&mut views).await;
            let Some(shard) = view.command() else { continue };
            let Some(transfer) = shard.transfer else { continue };
            let Some(successor) = view.topology.members.get(&transfer.to) else { continue };
            let time = if transfer.is_forced { FORCED_HANDOVER_TIME } else { HANDOVER_TIME };
            let Some(is_level) = self.wait_until_level(&view, shard, transfer.to, time).await
            else {
                continue;
            };
            let (node, boot, version) = (transfer.to, successor.boot, shard.version);
            if is_level {
                self.node.host.note_handover();
            }
            _ = if is_level || transfer.is_forced {
                self.propose(Change::Appoint { node, boot, version, is_level }).await
            } else {
                tracing::warn!("The manual failover is given up: node {node} has not caught up");
                self.propose(Change::CancelTransfer { primary: view.me, version }).await
            };
        }
    }

    /// Whether the successor and the in-sync set catch up in time. `None` if the shard changes.
    async fn wait_until_level(
        &self,
        view: &View,
        shard: &Shard,
        successor: Id,
        time: Duration,
    ) -> Option<bool> {
        let (target, began) = (self.node.host.progress(true).offset, Instant::now());
        while self.node.view().command()?.version == shard.version {
            let confirmed = self.node.host.progress(false).confirmed;
            let is_level = shard.in_sync.iter().chain([&successor]).all(|node| {
                let boot = view.topology.members.get(node).map_or(0, |member| member.boot);
                confirmed.get(&(*node, boot)) >= Some(&target)
            });
            if is_level || began.elapsed() > time {
                return Some(is_level);
            }
            sleep(Duration::from_millis(2)).await;
        }
        None
    }
}
