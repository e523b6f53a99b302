//! A strong primary's care of its in-sync set.
//!
//! Replies wait for a replica first, then it catches up, and only then is it recorded. They stop
//! waiting for one only once it is off the record, and no proposal can put it there any more.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::host::Progress;
use crate::node::Group;
use crate::topology::{Change, Health, Id};

/// The longest wait for a replica without a connection, or for one that is joining.
const LONGEST_ABSENCE: Duration = Duration::from_secs(1);

/// A node and its boot.
type Replica = (Id, u64);

/// An offset that a replica has yet to confirm.
#[derive(Clone, Copy)]
struct Mark {
    offset: u64,
    since: Instant,
}

impl Mark {
    fn at(progress: &Progress) -> Self {
        Self { offset: progress.offset, since: Instant::now() }
    }

    fn is_reached(self, replica: Replica, progress: &Progress) -> bool {
        progress.confirmed.get(&replica) >= Some(&self.offset)
    }
}

impl Group {
    pub(crate) async fn keep_in_sync(self: &Arc<Self>) {
        let (mut views, host) = (self.node.views.subscribe(), &self.node.host);
        let (mut marks, mut term) = (BTreeMap::<Replica, Mark>::new(), None);
        // With the version of the shard at which it may be proposed.
        let mut joining: Option<(Replica, Mark, u64)> = None;
        loop {
            let view = self.next_turn(&mut views).await;
            let shard = view.appointment().filter(|shard| shard.is_strong);
            if joining.take_if(|it| shard.is_none_or(|shard| shard.version != it.2)).is_some() {
                self.node.wait_for(None);
            }
            if std::mem::replace(&mut term, shard.map(|shard| shard.term)) != term {
                marks.clear();
            }
            let Some(shard) = shard.filter(|_| view.command().is_some()) else { continue };
            let (progress, node_timeout) = (host.progress(false), host.profile().node_timeout);
            let absence = LONGEST_ABSENCE.min(node_timeout / 2);
            let (mut replicas, mut candidate) = (BTreeMap::new(), None);
            let earlier = std::mem::take(&mut marks);
            for (node, member) in view.topology.replicas(shard) {
                let (replica, mark) = ((node, member.boot), earlier.get(&(node, member.boot)));
                let is_current = mark.is_some_and(|mark| mark.is_reached(replica, &progress));
                let mark = mark.filter(|_| !is_current).copied().unwrap_or(Mark::at(&progress));
                marks.insert(replica, mark);
                let is_connected = progress.confirmed.contains_key(&replica);
                let lag = mark.since.elapsed();
                if member.health != Health::Up {
                    continue;
                } else if !shard.in_sync.contains(&node) {
                    // It has confirmed, within a turn or two, all that there was before.
                    let is_close = |mark: &Mark| mark.since.elapsed() < self.node.pace() * 3;
                    if is_current && earlier.get(&replica).is_some_and(is_close) {
                        candidate = Some(replica);
                    }
                } else if lag < if is_connected { node_timeout } else { absence } {
                    replicas.insert(node, member.boot);
                }
            }
            let mut is_changed = replicas.len() < shard.in_sync.len();
            // The replicas of a primary that is stuck lag through no fault of theirs, and only those
            // in the set can replace it.
            if is_changed && timeout(self.node.patience(), host.probe(true)).await.is_err() {
                marks.clear();
                continue;
            }
            if let Some((replica, mark, _)) = joining {
                let is_level = mark.is_reached(replica, &progress);
                replicas.extend(is_level.then_some(replica));
                is_changed |= is_level || mark.since.elapsed() > absence;
            } else if let Some(replica) = candidate.filter(|_| !is_changed) {
                self.node.wait_for(Some(replica));
                joining = Some((replica, Mark::at(&host.progress(true)), shard.version));
            }
            if is_changed {
                let version = shard.version;
                _ = self.propose(Change::SetInSync { primary: view.me, version, replicas }).await;
            }
        }
    }
}
