//! Who is to lead a shard whose primary has failed or restarted.

use std::collections::BTreeMap;

use crate::host::Status;
use crate::topology::{Health, Id, Member, Shard, Topology};

/// `statuses` are those of the shard's members that have answered. `None` is to wait.
/// With `is_overdue`, the shard has been without a primary for a node timeout.
pub(super) fn choose(
    topology: &Topology,
    shard: &Shard,
    statuses: &BTreeMap<Id, Status>,
    is_overdue: bool,
) -> Option<Id> {
    if let Some(transfer) = shard.transfer.filter(|transfer| transfer.is_forced) {
        return statuses.contains_key(&transfer.to).then_some(transfer.to);
    }
    let restarted = statuses.get(&shard.primary).filter(|_| !shard.is_appointed);
    // One that declines does so for a primary that is only away, and not for one that has lost data.
    let is_willing = |member: &Member| restarted.is_some() || !member.profile.declines_promotion;
    let best = |is_fit: &dyn Fn(Id, &Status) -> bool| {
        let willing = topology.replicas(shard).filter(|(_, member)| is_willing(member));
        let answering = willing.filter_map(|(node, it)| Some((node, it, statuses.get(&node)?)));
        let fit = answering.filter(|(node, _, status)| is_fit(*node, status));
        let best =
            fit.max_by_key(|(_, it, status)| (status.offset, !it.profile.declines_promotion));
        best.map(|(node, ..)| node)
    };
    if !shard.may_have_keys() && restarted.is_some() {
        return Some(shard.primary);
    }
    if !shard.in_sync.is_empty() {
        return best(&|node, _| shard.in_sync.contains(&node));
    }
    let Some(primary) = restarted else {
        let is_down = !topology.is_up(shard.primary) && shard.may_have_keys();
        let is_fit = |_, status: &Status| status.offset.is_some() && !status.is_stale;
        return best(&is_fit).filter(|_| is_down && !shard.is_strong);
    };
    // Its full sync may have begun, and then it has no more than the primary's files.
    if let Some(witness) = shard.witness
        && statuses.get(&witness)?.is_whole
    {
        return Some(witness);
    }
    if primary.has_data {
        let is_silent =
            |(node, it): (Id, &Member)| it.health == Health::Up && !statuses.contains_key(&node);
        if !is_overdue && topology.replicas(shard).any(is_silent) {
            return None;
        }
        return best(&|_, replica| is_ahead(replica, primary, shard)).or(Some(shard.primary));
    }
    // An empty primary would wipe its replicas.
    let is_awaited = |(node, member): (Id, &Member)| {
        !statuses.contains_key(&node) && (shard.is_strong || member.health == Health::Up)
    };
    if topology.replicas(shard).any(is_awaited) {
        return None;
    }
    best(&|_, status| status.has_data).or(Some(shard.primary))
}

/// Whether a replica has writes that its restarted primary has lost.
fn is_ahead(replica: &Status, primary: &Status, shard: &Shard) -> bool {
    // A replica that has restarted too has no offset. That is how a backup is restored.
    if replica.offset.is_none() {
        return false;
    }
    // Only a power cut takes anything from that file, while a replica may lag at any time.
    if primary.began_with_aof {
        return false;
    }
    match replica.position.zip(primary.position) {
        Some((own, saved)) if own.history == saved.history => own.offset > saved.offset,
        // The replica has the stream of the primary's last term, and the files are from before it.
        _ => replica.followed_term == Some(shard.term) && !replica.is_stale,
    }
}

/// A replica that its primary can spare, and a primary whose replicas have all failed.
pub(super) fn spare_replica(topology: &Topology) -> Option<(Id, Id)> {
    if topology.members.values().all(|member| member.health == Health::Up) {
        return None;
    }
    let working = |shard| topology.replicas(shard).filter(|(_, it)| it.health == Health::Up);
    let serving = topology.shards.values().filter(|shard| !shard.slots.is_empty());
    if serving.clone().any(|shard| !shard.is_appointed || !topology.is_up(shard.primary)) {
        return None;
    }
    let is_orphan = |shard: &&Shard| {
        let mut replicas = topology.replicas(shard).peekable();
        replicas.peek().is_some() && replicas.all(|(_, it)| it.health == Health::Fenced)
    };
    let orphan = serving.clone().find(is_orphan)?;
    // A strong shard needs its second replica to take writes after a failure.
    let donor = serving.filter(|it| !it.is_strong).max_by_key(|shard| working(shard).count())?;
    let count = working(donor).count();
    let mut spare = working(donor).filter(|(_, it)| {
        it.profile.migration_barrier.is_some_and(|barrier| count > barrier.max(1))
    });
    spare.next().map(|(node, _)| (node, orphan.primary))
}
