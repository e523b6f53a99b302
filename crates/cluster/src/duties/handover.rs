//! A primary's side of a manual failover.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::node::Group;
use crate::topology::{Change, Id, Shard};
use crate::view::View;

/// How long a primary stands still for its successor, and how long under FORCE.
const HANDOVER_TIME: Duration = Duration::from_secs(5);
const FORCED_HANDOVER_TIME: Duration = Duration::from_secs(1);

impl Group {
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
            let progress = self.node.host.progress(false);
            let mut awaited = shard.in_sync.iter().chain([&successor]);
            let is_level = awaited.all(|&node| progress.has_confirmed(view, node, target));
            if is_level || began.elapsed() > time {
                return Some(is_level);
            }
            sleep(Duration::from_millis(2)).await;
        }
        None
    }

    /// A server that is stuck in a command never learns of a FORCE. So the node gives up the lease,
    /// which stops every reply, and appoints the successor without it.
    pub(crate) async fn yield_if_stalled(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            self.next_turn(&mut views).await;
            if self.unseen_force().is_none() {
                continue;
            }
            let asked = self.store.read(|contents| contents.applied.index());
            let seen = views.wait_for(|view| view.index >= Some(asked));
            if timeout(FORCED_HANDOVER_TIME, seen).await.is_ok() {
                continue;
            }
            let Some(appointment) = self.unseen_force() else { continue };
            tracing::warn!("This node runs no commands, and gives way to a forced failover");
            self.leases.lock().is_surrendered = true;
            self.node.host.set_lease(Duration::ZERO);
            let decided = loop {
                if let (index @ 1.., _) = self.submit(appointment.clone()).await {
                    break index;
                }
            };
            // Its next lease must not count for a view in which it is still the primary.
            _ = views.wait_for(|view| view.index >= Some(decided)).await;
            self.leases.lock().is_surrendered = false;
        }
    }

    /// The appointment that a FORCE asks of this primary, if its server has yet to hear of that.
    fn unseen_force(&self) -> Option<Change> {
        let (view, topology) = (self.node.view(), self.topology()?);
        let seen = view.command().filter(|_| view.topology.group == self.id)?;
        let shard = topology.shard_led_by(view.me)?;
        let transfer = shard.transfer.filter(|it| it.is_forced && shard.version > seen.version)?;
        let boot = topology.members.get(&transfer.to)?.boot;
        Some(Change::Appoint { node: transfer.to, boot, version: shard.version, is_level: false })
    }
}
