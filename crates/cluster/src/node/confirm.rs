//! Waiting until a primary's changes so far would survive its failover.
//!
//! An outbox sends an entry only then, or a successor would make the entry again under another name.
//! And a stream's shard answers only then, or the outbox would drop an entry that a successor lacks.

use std::sync::Arc;

use tokio::time::timeout;

use super::Group;
use crate::host::Progress;
use crate::topology::{Change, Health, Id, Shard};
use crate::view::View;

impl Group {
    /// Says whether every replica that could be promoted has all changes so far, and the append-only
    /// file too. It gives up after a while.
    pub(crate) async fn confirm_changes(self: &Arc<Self>) -> bool {
        let (node, host) = (&self.node, &self.node.host);
        let Some(term) = node.view().command().map(|shard| shard.term) else { return false };
        let (mut confirmations, offset) = (host.confirmations(), host.progress(true).offset);
        let confirmed = async {
            if !host.flush_log().await {
                return false;
            }
            loop {
                let view = node.view();
                let Some(shard) = view.command().filter(|shard| shard.term == term) else {
                    return false;
                };
                confirmations.mark_unchanged();
                let progress = host.progress(false);
                let has_changes = |&replica: &Id| progress.has_confirmed(&view, replica, offset);
                if self.successors(&view, shard, &progress).iter().all(has_changes) {
                    return self.lease(&view) > host.now();
                }
                // A witness that has failed would hold events up for as long as it stays away.
                if shard.witness.is_some_and(|witness| !view.topology.is_up(witness)) {
                    let version = shard.version;
                    _ = self.propose(Change::DropWitness { primary: view.me, version }).await;
                }
                _ = timeout(node.pace(), confirmations.changed()).await;
            }
        };
        timeout(node.patience(), confirmed).await.unwrap_or(false)
    }

    /// The replicas that could be promoted.
    fn successors(&self, view: &View, shard: &Shard, progress: &Progress) -> Vec<Id> {
        if shard.is_strong {
            let joining = self.node.joining.lock().map(|(node, _)| node);
            return shard.in_sync.iter().copied().chain(shard.witness).chain(joining).collect();
        }
        self.note_absences(view, progress);
        let (absent, now) = (self.absent.lock(), self.node.host.now());
        // Async mode promises nothing for a replica without a link, but that link may be just coming.
        let patience = self.node.host.profile().node_timeout;
        let replicas = view.topology.replicas(shard).filter(|(node, member)| {
            let is_expected = |since| member.has_copy() && now.saturating_sub(since) < patience;
            member.health == Health::Up && absent.get(node).copied().is_none_or(is_expected)
        });
        replicas.map(|(node, _)| node).collect()
    }

    pub(crate) fn note_absences(&self, view: &View, progress: &Progress) {
        let (mut absent, now) = (self.absent.lock(), self.node.host.now());
        let replicas = view.command().into_iter().flat_map(|shard| view.topology.replicas(shard));
        let unlinked =
            replicas.filter(|(node, it)| !progress.confirmed.contains_key(&(*node, it.boot)));
        *absent =
            unlinked.map(|(node, _)| (node, absent.get(&node).map_or(now, |at| *at))).collect();
    }
}
