//! The cluster as one node sees it at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::topology::{Health, Id, Member, Migration, Moving, SLOTS, Seat, Shard, Slots, Topology};

#[derive(Clone, Debug)]
pub struct View {
    pub me: Id,
    pub boot: u64,
    pub topology: Arc<Topology>,
    /// If this node is a primary.
    pub moving: BTreeMap<u16, Moving>,
    /// A majority of the voters has answered lately.
    pub has_lease: bool,
    pub leader: Option<Id>,
    /// This node has yet to take the place that its `nodes.conf` gives it.
    pub is_importing: bool,
    /// The slots that DELSLOTS may have named since the view before. They may have an owner again.
    pub dropped: Slots,
    /// How many addresses in the topology are an operator's corrections, and not from the log.
    pub(crate) corrections: usize,
    /// How much of the log it holds. `None` while the topology is that of a group that was left.
    pub(crate) index: Option<u64>,
    /// Two sets while they change. A majority of each is needed then.
    pub(crate) voters: Vec<BTreeSet<Seat>>,
}

impl View {
    pub fn member(&self) -> Option<&Member> {
        self.topology.members.get(&self.me)
    }

    pub fn shard(&self) -> Option<&Shard> {
        self.topology.shard_of(self.me)
    }

    /// The primary, if this node is a replica.
    pub fn upstream(&self) -> Option<(Id, &Member)> {
        let primary = self.shard().map(|it| it.primary).filter(|&primary| primary != self.me)?;
        Some((primary, self.topology.members.get(&primary)?))
    }

    /// This node's shard, if it has been made its primary since it started.
    pub fn appointment(&self) -> Option<&Shard> {
        let is_announced = self.member().is_some_and(|member| member.boot == self.boot);
        self.topology.shard_led_by(self.me).filter(|shard| shard.is_appointed && is_announced)
    }

    /// As [`Self::appointment`], unless it counts as failed or is in no group for now.
    pub fn command(&self) -> Option<&Shard> {
        self.appointment().filter(|_| self.index.is_some() && self.topology.is_up(self.me))
    }

    /// Whether this node is a primary with a replica that could take its place.
    pub(crate) fn is_replaceable(&self) -> bool {
        let can_follow = |(_, it): (Id, &Member)| {
            it.health == Health::Up && it.has_copy() && !it.profile.declines_promotion
        };
        let led = self.topology.shard_led_by(self.me);
        led.is_some_and(|shard| self.topology.replicas(shard).any(can_follow))
    }

    /// Whether this primary is to stand still for a manual failover.
    pub fn is_handing_over(&self) -> bool {
        self.command().is_some_and(|shard| shard.transfer.is_some())
    }

    /// The slots that this node serves, for as long as its lease lasts, unless a migration has paused them.
    pub fn served(&self) -> Slots {
        let shard = self.command().filter(|_| !self.is_handing_over());
        let mut slots = shard.map(|shard| shard.slots.clone()).unwrap_or_default();
        slots.take(&self.topology.unreleased(self.me));
        slots
    }

    /// The migrations under way that this primary is the source of, the oldest first.
    pub fn exports(&self) -> impl Iterator<Item = &Migration> {
        self.own_migrations().filter(|migration| migration.source.primary == self.me)
    }

    /// Those that it is the target of.
    pub fn imports(&self) -> impl Iterator<Item = &Migration> {
        self.own_migrations().filter(|migration| migration.target.primary == self.me)
    }

    fn own_migrations(&self) -> impl Iterator<Item = &Migration> {
        let is_appointed = self.appointment().is_some();
        self.topology.running_migrations().filter(move |_| is_appointed)
    }

    /// It is not on its way from one group to another.
    pub fn is_in_group(&self) -> bool {
        self.index.is_some()
    }

    pub fn is_voter(&self, member: &Member) -> bool {
        self.voters.iter().any(|voters| voters.contains(&member.seat))
    }

    pub(crate) fn has_greatest_epoch(&self) -> bool {
        self.has_lease && self.shard().is_some_and(|it| self.topology.is_greatest_alone(it.epoch))
    }

    /// Whether other shards have got slots that nobody had, more such slots are left, and no member
    /// has changed.
    pub(crate) fn only_adds_others_slots_to(&self, old: &Self) -> bool {
        self.index > old.index
            && (old.topology.assigned().len() + 1..SLOTS.into())
                .contains(&self.topology.assigned().len())
            && self.shard() == old.shard()
            && self.topology.migrations == old.topology.migrations
            && self.topology.members == old.topology.members
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (self.me, self.index, self.has_lease, self.leader)
            == (other.me, other.index, other.has_lease, other.leader)
            && (self.is_importing, self.corrections) == (other.is_importing, other.corrections)
            && self.topology.group == other.topology.group
    }
}
