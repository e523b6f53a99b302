//! A node that has a `nodes.conf` and no journal takes the place that the file gives it.
//!
//! The file is Redis's, or all that was kept of a Russet node. The node starts alone and without
//! slots, and meets the others first, because its cluster may have gone on without it.

use std::sync::Arc;

use tokio::time::Instant;

use crate::conf::{Listed, Listing};
use crate::node::Group;
use crate::topology::{Change, Id, Moving, Refusal, Topology};

impl Group {
    pub(crate) async fn join_from_conf(self: &Arc<Self>) {
        let local = self.store.read(|contents| contents.stored.local.clone());
        let text = local.conf.text.filter(|_| local.is_importing);
        let Some(Ok(listing)) = text.as_deref().map(Listing::parse) else { return };
        let (mut views, began) = (self.node.views.subscribe(), Instant::now());
        loop {
            let view = self.next_turn(&mut views).await;
            let topology = &view.topology;
            if view.member().is_none_or(|member| member.boot != view.boot) || !view.is_in_group() {
                continue;
            }
            let has_met_all = self.meet_listed(&listing, topology).await;
            let has_waited = began.elapsed() >= self.node.host.profile().node_timeout;
            if (has_met_all || has_waited && has_met_majority(&listing, topology))
                && topology.dissolving.is_none()
                && self.take_place(&listing, topology).await.is_ok()
            {
                tracing::info!("This node has taken the place that the cluster-config-file gives");
                _ = self.store.change_local(|local| local.is_importing = false).await;
                return;
            }
        }
    }

    /// Has the node meet those that are not members yet, and says whether there are none.
    async fn meet_listed(&self, listing: &Listing, topology: &Topology) -> bool {
        let absent = listing.nodes.iter().filter(|(node, _)| !topology.members.contains_key(node));
        let absent = absent.map(|(_, it)| it.endpoint.bus()).filter(|it| !it.host.is_empty());
        let absent: Vec<_> = absent.collect();
        if self.store.read(|it| absent.iter().any(|at| !it.stored.local.meetings.contains(at))) {
            _ = self.store.change_local(|local| local.meetings.extend(absent.clone())).await;
        }
        absent.is_empty()
    }

    async fn take_place(
        self: &Arc<Self>,
        listing: &Listing,
        topology: &Topology,
    ) -> Result<(), Refusal> {
        let (node, own) = (listing.me, listing.own());
        // The cluster has kept its place for it.
        if !topology.is_primary(node) || topology.has_slots(node) && own.primary.is_some() {
            return Ok(());
        }
        if let Some(listed_primary) = own.primary {
            let primary = topology.shard_of(listed_primary).ok_or(Refusal::Outdated)?.primary;
            return self.propose(Change::Replicate { node, primary }).await;
        }
        if !topology.has_slots(node) && !own.slots.is_empty() {
            self.claim_slots(listing, topology).await?;
        }
        self.resume_moves(node, own, topology).await
    }

    async fn claim_slots(
        self: &Arc<Self>,
        listing: &Listing,
        topology: &Topology,
    ) -> Result<(), Refusal> {
        let (node, own) = (listing.me, listing.own());
        let (mut slots, mut successor) = (own.slots.clone(), None);
        for shard in topology.shards.values() {
            let contested = shard.slots.common(&own.slots);
            if contested.is_empty() {
                continue;
            }
            // A primary that was down while this node replaced it has an outdated file. As in Redis,
            // the higher epoch wins.
            let is_deposed =
                listing.nodes.get(&shard.primary).is_some_and(|it| it.slots.is_empty());
            if is_deposed && shard.epoch < own.epoch {
                self.propose(Change::DropSlots(contested)).await?;
            } else {
                slots.take(&contested);
                successor = successor.or((shard.epoch > own.epoch).then_some(shard.primary));
            }
        }
        if let Some(primary) = successor.filter(|_| slots.is_empty()) {
            return self.propose(Change::Replicate { node, primary }).await;
        }
        self.propose(Change::SetEpoch { node, epoch: own.epoch }).await?;
        self.propose(Change::AddSlots { node, slots }).await
    }

    async fn resume_moves(
        self: &Arc<Self>,
        node: Id,
        own: &Listed,
        topology: &Topology,
    ) -> Result<(), Refusal> {
        for (&slot, &moving) in &own.moving {
            let (Moving::To(other) | Moving::From(other)) = moving;
            // Without the mark, the keys that have come so far would be deleted once the slot's owner
            // arrives.
            let is_awaited =
                !topology.members.contains_key(&other) && topology.owner(slot).is_none();
            if is_awaited && matches!(moving, Moving::From(_)) {
                return Err(Refusal::Outdated);
            }
            match self.propose(Change::SetMoving { node, slot, moving: Some(moving) }).await {
                Err(Refusal::NoQuorum) => return Err(Refusal::NoQuorum),
                Err(_) => tracing::warn!("Slot {slot} is no longer moving to or from node {other}"),
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

/// Whether the group has a majority of the listed primaries, without which Redis does not serve.
fn has_met_majority(listing: &Listing, topology: &Topology) -> bool {
    let primaries = listing.nodes.iter().filter(|(_, listed)| !listed.slots.is_empty());
    let met = primaries.clone().filter(|(node, _)| topology.members.contains_key(node)).count();
    let listed = primaries.count();
    listed == 0 || met * 2 > listed
}
