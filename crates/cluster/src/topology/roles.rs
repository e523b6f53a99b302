//! The changes that concern members and their roles.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Outcome;
use super::{Health, Id, Profile, Refusal, Seat, Shard, Slots, Topology, Transfer, remember};

impl Shard {
    /// Takes away all that a node's data has qualified it for.
    fn disqualify(&mut self, node: Id) {
        self.version += 1;
        self.in_sync.remove(&node);
        self.witness.take_if(|witness| *witness == node);
        self.transfer.take_if(|transfer| transfer.to == node);
        if self.primary == node {
            self.is_appointed = false;
            self.transfer.take_if(|transfer| !transfer.is_forced);
        }
    }

    /// `candidate` has every write that was acknowledged so far.
    fn replace_in_sync(&mut self, in_sync: BTreeSet<Id>, candidate: Option<Id>) {
        let witness = candidate.or(self.witness).filter(|&node| node != self.primary);
        self.witness = witness.filter(|_| self.is_strong && in_sync.is_empty());
        self.in_sync = if self.is_strong { in_sync } else { BTreeSet::new() };
    }
}

impl Topology {
    pub(super) fn announce(
        &mut self,
        node: Id,
        seat: Seat,
        boot: u64,
        profile: Profile,
    ) -> Outcome {
        let member = self.member(node)?;
        Refusal::unless(member.seat == seat && member.boot <= boot)?;
        if !profile.is_plain() {
            return Err(Refusal::invalid("a node's address or name is not plain text"));
        }
        let has_restarted = std::mem::replace(&mut member.boot, boot) < boot;
        member.profile = profile;
        member.health = Health::Up;
        member.has_arrived = true;
        if has_restarted {
            member.releasing = Slots::default();
            self.shard(node)?.disqualify(node);
        }
        Ok(())
    }

    pub(super) fn replicate(&mut self, node: Id, primary: Id) -> Outcome {
        let (old, new) = (self.member(node)?.shard, self.member(primary)?.shard);
        if node == primary {
            return Err(Refusal::invalid("Can't replicate myself"));
        }
        if !self.is_primary(primary) {
            return Err(Refusal::invalid("I can only replicate a master, not a replica."));
        }
        if old == new {
            return Ok(());
        }
        let shard = self.shard(node)?;
        if shard.primary != node {
            shard.disqualify(node);
            self.member(node)?.shard = new;
        } else if shard.slots.is_empty() {
            self.shards.remove(&old);
            self.members.values_mut().filter(|it| it.shard == old).for_each(|it| it.shard = new);
        } else {
            return Err(Refusal::invalid(
                "To set a master the node must be empty and without assigned slots.",
            ));
        }
        Ok(())
    }

    pub(super) fn forget(&mut self, node: Id) -> Outcome {
        if self.forgotten.contains(&node) && !self.members.contains_key(&node) {
            return Ok(());
        }
        let has_slots = self.has_slots(node);
        let member = self.member(node)?;
        if member.health != Health::Fenced && (has_slots || !member.releasing.is_empty()) {
            return Err(Refusal::invalid(
                "This node still serves slots. Move them, or stop it and wait until it has failed.",
            ));
        }
        self.remove(node)?;
        remember(&mut self.forgotten, node);
        Ok(())
    }

    /// A primary's slots become unassigned, and its first replica takes its place.
    pub(super) fn remove(&mut self, node: Id) -> Outcome {
        let id = self.member(node)?.shard;
        self.shard(node)?.disqualify(node);
        let was_primary = self.is_primary(node);
        self.members.remove(&node);
        if was_primary {
            match self.members.iter().find(|(_, member)| member.shard == id) {
                Some((&heir, _)) => {
                    let shard = self.shard(heir)?;
                    shard.slots = Slots::default();
                    shard.imported = Slots::default();
                    shard.moving.clear();
                    self.appoint(heir, false)?;
                }
                None => _ = self.shards.remove(&id),
            }
        }
        Ok(())
    }

    pub(super) fn fail(&mut self, node: Id, index: u64) -> Outcome {
        let member = self.member(node)?;
        Refusal::unless(member.health == Health::Up)?;
        member.health = Health::Failed;
        member.failed_at = index;
        let shard = self.shard(node)?;
        let is_void = |it: &mut Transfer| it.to == node || shard.primary == node && !it.is_forced;
        shard.version += u64::from(shard.transfer.take_if(is_void).is_some());
        Ok(())
    }

    pub(super) fn fence(&mut self, node: Id, failed_at: u64) -> Outcome {
        let member = self.member(node)?;
        Refusal::unless(member.health == Health::Failed && member.failed_at == failed_at)?;
        member.health = Health::Fenced;
        member.releasing = Slots::default();
        Ok(())
    }

    /// Whether its primary is known not to serve.
    pub(crate) fn is_vacant(&self, shard: &Shard) -> bool {
        let primary = self.members.get(&shard.primary);
        !shard.is_appointed || primary.is_none_or(|it| it.health == Health::Fenced)
    }

    pub(super) fn check_appointment(&self, node: Id, boot: u64, version: u64) -> Outcome {
        let is_current = |shard: &Shard| {
            shard.version == version
                && self.members.get(&node).is_some_and(|member| member.boot == boot)
                && (self.is_vacant(shard) || shard.transfer.is_some_and(|it| it.to == node))
        };
        Refusal::unless(self.shard_of(node).is_some_and(is_current))
    }

    pub(super) fn appoint(&mut self, node: Id, is_level: bool) -> Outcome {
        let is_strong = self.member(node)?.profile.is_strong;
        if !self.is_primary(node) {
            self.shard(node)?.epoch = self.next_epoch();
        }
        let shard = self.shard(node)?;
        let old = std::mem::replace(&mut shard.primary, node);
        let old = Some(old).filter(|&old| old != node && shard.is_appointed);
        let mut in_sync = std::mem::take(&mut shard.in_sync);
        if !in_sync.remove(&node) {
            in_sync.clear();
        }
        in_sync.extend(old.filter(|_| is_level));
        shard.is_appointed = true;
        shard.is_strong = is_strong;
        shard.transfer = None;
        shard.term += 1;
        shard.version += 1;
        shard.replace_in_sync(in_sync, old);
        Ok(())
    }

    pub(super) fn ask_transfer(&mut self, to: Id, is_forced: bool) -> Outcome {
        let is_vacant = self.shard_of(to).is_some_and(|shard| self.is_vacant(shard));
        let is_down = is_vacant || self.shard_of(to).is_some_and(|it| !self.is_up(it.primary));
        let shard = self.shard(to)?;
        if shard.primary == to && shard.is_appointed {
            return Ok(());
        }
        if is_down && !is_forced {
            return Err(Refusal::invalid(
                "Master is down or failed, please use CLUSTER FAILOVER FORCE",
            ));
        }
        shard.transfer = Some(Transfer { to, is_forced });
        shard.version += 1;
        Ok(())
    }

    pub(super) fn next_version(
        &mut self,
        primary: Id,
        version: u64,
    ) -> Result<&mut Shard, Refusal> {
        let shard = self.shard(primary)?;
        Refusal::unless(shard.primary == primary && shard.version == version)?;
        shard.version += 1;
        Ok(shard)
    }

    pub(super) fn set_in_sync(
        &mut self,
        primary: Id,
        version: u64,
        mut replicas: BTreeMap<Id, u64>,
    ) -> Outcome {
        let id = self.member(primary)?.shard;
        replicas.retain(|node, boot| {
            self.members.get(node).is_some_and(|it| (it.shard, it.boot) == (id, *boot))
        });
        let shard = self.next_version(primary, version)?;
        let leaving = shard.in_sync.first().copied();
        shard.replace_in_sync(replicas.into_keys().collect(), leaving);
        Ok(())
    }
}
