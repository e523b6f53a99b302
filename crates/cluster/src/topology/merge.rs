//! How two groups become one, and how a group without a majority is succeeded.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::change::Outcome;
use super::{
    Address, Change, Health, Id, MAX_NODES, Profile, Refusal, Seat, Slots, Topology, remember,
};

/// The group that one joins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Destination {
    pub group: Id,
    pub weight: u64,
    pub contacts: Vec<(Seat, Address)>,
}

impl Change {
    /// Adds to a group's weight, by having it take in a group that has no members.
    pub(crate) fn gain_weight(weight: u64) -> Self {
        let mut empty = Topology::of_one(Id::random(), 0, 0, Profile::default());
        empty.members.clear();
        empty.shards.clear();
        Self::Absorb(Box::new(Topology { weight, ..empty }))
    }
}

impl Topology {
    pub(super) fn dissolve(&mut self, into: Destination) -> Outcome {
        Refusal::unless((self.weight, self.group) < (into.weight, into.group))?;
        Refusal::unless(into.group != self.group && !self.absorbed.contains(&into.group))?;
        self.dissolving = Some(into);
        Ok(())
    }

    /// Takes in a dissolving group's members, with those of their slots that are free.
    pub(super) fn absorb(&mut self, mut other: Self) -> Outcome {
        if self.absorbed.contains(&other.group) {
            return Ok(());
        }
        if self.members.len() + other.members.len() > MAX_NODES {
            return Err(Refusal::invalid(format_args!("a cluster has at most {MAX_NODES} nodes")));
        }
        if !other.is_whole() {
            return Err(Refusal::invalid("the joining group's topology is not consistent"));
        }
        other.start_anew();
        for (node, member) in other.members.clone() {
            self.forgotten.retain(|&forgotten| forgotten != node);
            // It was reset without being forgotten. If it has slots here, that is like a restart.
            if self.has_slots(node) {
                other.remove(node)?;
                let known = self.member(node)?;
                known.seat = member.seat;
                known.profile = member.profile;
            } else if self.members.contains_key(&node) {
                self.remove(node)?;
            }
        }
        let taken = self.assigned();
        self.epoch = self.epoch.max(other.epoch);
        for (id, mut shard) in other.shards {
            shard.slots.take(&taken);
            shard.imported.take(&taken);
            if self.shards.values().any(|own| own.epoch == shard.epoch) {
                shard.epoch = self.next_epoch();
            }
            self.shards.insert(id, shard);
        }
        other.members.values_mut().for_each(|member| member.has_arrived = false);
        self.members.extend(other.members);
        self.absorb_definitions(&other.definitions);
        other.absorbed.push_back(other.group);
        other.absorbed.into_iter().for_each(|group| remember(&mut self.absorbed, group));
        self.weight = self.weight.saturating_add(other.weight);
        self.generation = self.generation.max(other.generation);
        Ok(())
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.members
            .iter()
            .all(|(node, it)| it.profile.is_plain() && self.shard_of(*node).is_some())
            && self.shards.iter().all(|(id, shard)| {
                self.members.get(&shard.primary).is_some_and(|primary| primary.shard == *id)
            })
            && self.assigned().len() == self.shards.values().map(|it| it.slots.len()).sum::<usize>()
    }

    /// Drops all that refers to the old group's log and leases.
    fn start_anew(&mut self) {
        for member in self.members.values_mut() {
            member.health = Health::Up;
            member.failed_at = 0;
            member.released_at = 0;
        }
        self.shards.values_mut().for_each(|shard| shard.transfer = None);
        self.fail_migrations(|_, _| Some("the cluster has been founded anew".into()));
        self.dissolving = None;
    }

    /// The group that `node` founds by a takeover, with itself as its shard's primary.
    pub(crate) fn taken_over_by(&self, node: Id, boot: u64) -> Result<Self, Refusal> {
        let mut next = self.clone();
        next.start_anew();
        remember(&mut next.absorbed, std::mem::replace(&mut next.group, Id::random()));
        next.generation += 1;
        let member = next.member(node)?.clone();
        next.announce(node, member.seat, boot, member.profile)?;
        if !next.led_by(node).is_ok_and(|shard| shard.is_appointed) {
            let primary = next.shard_of(node).map_or(node, |shard| shard.primary);
            next.member(primary)?.releasing = Slots::default();
            next.appoint(node, false)?;
        }
        Ok(next)
    }

    /// Whether this group is the one for the node at `seat`, which is in another.
    pub(crate) fn claims(&self, seat: Seat, group: Id, generation: u64) -> bool {
        // Takeovers on two nodes found two groups with the same members.
        let outranks = (self.generation, Reverse(self.group)) > (generation, Reverse(group));
        self.dissolving.is_none()
            && self.group != group
            && self.seated(seat).is_some()
            && (self.absorbed.contains(&group) || generation > 0 && outranks)
    }
}
