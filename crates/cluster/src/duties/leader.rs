//! The leader's watch over the members: who has failed, and who takes a primary's place.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::succession::{choose, spare_replica};
use crate::bus::{Request, Response};
use crate::host::Status;
use crate::node::Group;
use crate::topology::{Change, Health, Id, Member, Shard, Topology};

impl Group {
    /// The topology, if this node leads a group that goes on.
    pub(super) fn led(&self) -> Option<Arc<Topology>> {
        self.topology().filter(|it| self.leader() == Some(self.seat) && it.dissolving.is_none())
    }

    pub(crate) async fn watch_members(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        // By the primary and its boot, since when this leader has seen each shard without one.
        let mut vacancies = BTreeMap::new();
        loop {
            self.next_turn(&mut views).await;
            if let Some(topology) = self.topology() {
                self.review_grants(&topology);
            }
            let Some(topology) = self.led() else {
                vacancies.clear();
                continue;
            };
            join_all(topology.members.iter().map(|(node, it)| self.judge(&topology, *node, it)))
                .await;
            let Some(topology) = self.led() else { continue };
            let vacant = topology.shards.values().filter(|shard| topology.is_vacant(shard));
            let earlier = std::mem::take(&mut vacancies);
            let filled = vacant.map(|shard| {
                let primary = &topology.members[&shard.primary];
                let vacancy = (shard.primary, primary.boot);
                let since = earlier.get(&vacancy).copied().unwrap_or_else(Instant::now);
                vacancies.insert(vacancy, since);
                // The last question must have its answer within the timeout too.
                let waited = since.elapsed() + self.node.patience();
                self.fill(&topology, shard, waited >= primary.profile.node_timeout)
            });
            join_all(filled.collect::<Vec<_>>()).await;
            if let Some((node, primary)) = spare_replica(&topology) {
                tracing::info!("Node {node} moves to {primary}, which has no working replica");
                _ = self.submit(Change::Replicate { node, primary }).await;
            }
        }
    }

    async fn judge(self: &Arc<Self>, topology: &Topology, node: Id, member: &Member) {
        if self.silence(member.seat) < member.profile.node_timeout {
            return;
        }
        let is_forced =
            topology.shard_of(node).and_then(|it| it.transfer).is_some_and(|it| it.is_forced);
        let failed_at = match member.health {
            Health::Up if self.confirm_lapse(node, None).await => {
                let (index, Ok(())) = self.submit(Change::Fail { node }).await else { return };
                index
            }
            Health::Failed => member.failed_at,
            _ => return,
        };
        if (member.has_arrived || is_forced) && self.confirm_lapse(node, Some(failed_at)).await {
            _ = self.submit(Change::Fence { node, failed_at }).await;
        }
    }

    async fn fill(self: &Arc<Self>, topology: &Topology, shard: &Shard, is_overdue: bool) {
        let primary = topology.members.get(&shard.primary).map(|member| (shard.primary, member));
        let members =
            topology.replicas(shard).chain(primary).filter(|(_, it)| it.health == Health::Up);
        let asked = members.map(|(node, member)| async move {
            match timeout(self.node.patience(), self.ask(member.seat, Request::Status)).await {
                Ok(Some(Response::Status { boot, status })) if boot == member.boot => {
                    Some((node, status))
                }
                _ => None,
            }
        });
        let statuses: BTreeMap<Id, Status> =
            join_all(asked.collect::<Vec<_>>()).await.into_iter().flatten().collect();
        if let Some(node) = choose(topology, shard, &statuses, is_overdue)
            && let Some(&Member { boot, .. }) = topology.members.get(&node)
        {
            let version = shard.version;
            _ = self.submit(Change::Appoint { node, boot, version, is_level: false }).await;
        }
    }
}
