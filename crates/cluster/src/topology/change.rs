//! The entries of the log, and those among them that concern slots and epochs.
//!
//! An entry may be applied twice, or long after it was proposed. So each does no harm then, or
//! names the state that it was decided on.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Blob, Definition, Destination, Ending, Id, Member, Moving, Plan, Profile, Receipts, SLOTS,
    Seat, Shard, Slots, Topology,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change {
    /// A node is up, as this.
    Announce {
        node: Id,
        seat: Seat,
        boot: u64,
        profile: Box<Profile>,
    },
    AddSlots {
        node: Id,
        slots: Slots,
    },
    DropSlots(Slots),
    MoveSlot {
        node: Id,
        slot: u16,
    },
    SetMoving {
        node: Id,
        slot: u16,
        moving: Option<Moving>,
    },
    /// A node has stopped serving the slots that it lost up to this index.
    Release {
        node: Id,
        index: u64,
    },
    SetEpoch {
        node: Id,
        epoch: u64,
    },
    BumpEpoch {
        node: Id,
    },
    Replicate {
        node: Id,
        primary: Id,
    },
    Forget {
        node: Id,
    },
    Fail {
        node: Id,
    },
    Fence {
        node: Id,
        failed_at: u64,
    },
    /// With `is_level`, the old primary has stopped, and its successor has all that it has.
    Appoint {
        node: Id,
        boot: u64,
        version: u64,
        is_level: bool,
    },
    AskTransfer {
        to: Id,
        is_forced: bool,
    },
    CancelTransfer {
        primary: Id,
        version: u64,
    },
    SetInSync {
        primary: Id,
        version: u64,
        replicas: BTreeMap<Id, u64>,
    },
    Dissolve(Destination),
    Absorb(Box<Topology>),
    Define {
        name: Blob,
        replaces: Option<u64>,
        definition: Definition,
    },
    HandOverReceipts {
        shard: Id,
        slot: u16,
        since: u64,
        receipts: BTreeMap<Blob, Receipts>,
    },
    /// A strong primary is to act on changes that its witness lacks.
    DropWitness {
        primary: Id,
        version: u64,
    },
    StartMigrations {
        plans: Vec<Plan>,
        created: u64,
        kept: usize,
    },
    /// Only the source completes a migration, once it has paused and the target has everything.
    EndMigration {
        id: Id,
        ending: Ending,
    },
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("ERR {0}")]
    Invalid(String),
    #[error("TRYAGAIN The cluster has changed meanwhile")]
    Outdated,
    /// The change may yet take effect.
    #[error("CLUSTERDOWN No majority of the voting nodes has answered")]
    NoQuorum,
    /// So may this one.
    #[error("TRYAGAIN Not every shard has confirmed the change")]
    Unconfirmed,
    #[error("CLUSTERDOWN A shard has not answered")]
    Unanswered,
    /// An error of the server's, with its code.
    #[error("{0}")]
    Reply(String),
}

pub(crate) type Outcome = Result<(), Refusal>;

impl Refusal {
    pub(crate) fn invalid(reason: impl fmt::Display) -> Self {
        Self::Invalid(reason.to_string())
    }

    pub(crate) fn unknown(node: Id) -> Self {
        Self::invalid(format_args!("Unknown node {node}"))
    }

    pub(super) fn unless(is_current: bool) -> Outcome {
        if is_current { Ok(()) } else { Err(Self::Outdated) }
    }
}

impl Topology {
    /// Applies the entry at `index`. One that is refused changes nothing.
    pub(crate) fn apply(&mut self, change: Change, index: u64) -> Outcome {
        if self.dissolving.is_some() {
            return Err(Refusal::NoQuorum);
        }
        match change {
            Change::Announce { node, seat, boot, profile } => {
                self.announce(node, seat, boot, *profile)?;
            }
            Change::AddSlots { node, mut slots } => {
                slots.take(&self.led_by(node)?.slots);
                if let Some(slot) = slots.common(&self.assigned()).first() {
                    return Err(Refusal::invalid(format_args!("Slot {slot} is already busy")));
                }
                let shard = self.led_by(node)?;
                shard.slots.add(&slots);
                shard.moving.retain(|&slot, _| !slots.contains(slot));
            }
            Change::DropSlots(slots) => self.drop_slots(&slots, index),
            Change::MoveSlot { node, slot } => {
                if !self.led_by(node)?.slots.contains(slot) {
                    self.drop_slots(&Slots::from_iter([slot]), index);
                    self.led_by(node)?.slots.insert(slot);
                    self.led_by(node)?.moving.remove(&slot);
                    self.bump_epoch(node)?;
                }
            }
            Change::SetMoving { node, slot, moving } => {
                self.set_moving(node, slot, moving, index)?;
            }
            Change::Release { node, index } => {
                let member = self.member(node)?;
                Refusal::unless(member.released_at <= index)?;
                member.releasing = Slots::default();
            }
            Change::SetEpoch { node, epoch } => {
                self.shard(node)?.epoch = epoch;
                self.epoch = self.epoch.max(epoch);
            }
            Change::BumpEpoch { node } => self.bump_epoch(node)?,
            Change::Replicate { node, primary } => self.replicate(node, primary)?,
            Change::Forget { node } => self.forget(node)?,
            Change::Fail { node } => self.fail(node, index)?,
            Change::Fence { node, failed_at } => self.fence(node, failed_at)?,
            Change::Appoint { node, boot, version, is_level } => {
                self.check_appointment(node, boot, version)?;
                self.appoint(node, is_level)?;
            }
            Change::AskTransfer { to, is_forced } => self.ask_transfer(to, is_forced)?,
            Change::CancelTransfer { primary, version } => {
                self.next_version(primary, version)?.transfer = None;
            }
            Change::SetInSync { primary, version, replicas } => {
                self.set_in_sync(primary, version, replicas)?;
            }
            Change::Dissolve(destination) => self.dissolve(destination)?,
            Change::Absorb(other) => self.absorb(*other)?,
            Change::Define { name, replaces, definition } => {
                self.define(name, replaces, definition)?;
            }
            Change::HandOverReceipts { shard, slot, since, receipts } => {
                self.hand_over_receipts(shard, slot, since, receipts)?;
            }
            Change::DropWitness { primary, version } => {
                self.next_version(primary, version)?.witness = None;
            }
            Change::StartMigrations { plans, created, kept } => {
                self.start_migrations(plans, created, kept)?;
            }
            Change::EndMigration { id, ending } => self.end_migration(id, ending, index)?,
        }
        self.review_migrations();
        Ok(())
    }

    /// Whether a change is one of those that tools send for every slot, and would change nothing.
    pub(crate) fn is_moot(&self, change: &Change) -> bool {
        match change {
            _ if self.dissolving.is_some() => false,
            Change::DropSlots(slots) => self.assigned().common(slots).is_empty(),
            _ => false,
        }
    }

    pub(super) fn member(&mut self, node: Id) -> Result<&mut Member, Refusal> {
        self.members.get_mut(&node).ok_or_else(|| Refusal::unknown(node))
    }

    pub(super) fn shard(&mut self, node: Id) -> Result<&mut Shard, Refusal> {
        let id = self.member(node)?.shard;
        self.shards.get_mut(&id).ok_or_else(|| Refusal::unknown(node))
    }

    pub(super) fn led_by(&mut self, node: Id) -> Result<&mut Shard, Refusal> {
        let shard = Some(self.shard(node)?).filter(|shard| shard.primary == node);
        shard.ok_or_else(|| Refusal::invalid("Target node is not a master"))
    }

    fn set_moving(&mut self, node: Id, slot: u16, moving: Option<Moving>, index: u64) -> Outcome {
        let Some(moving) = moving else {
            let has_receipts = self.slots_with_receipts().contains(slot);
            let shard = self.led_by(node)?;
            // A shard that gives up an import may have taken entries meanwhile.
            if matches!(shard.moving.remove(&slot), Some(Moving::From(_))) && has_receipts {
                shard.owed.insert(slot, index);
            }
            return Ok(());
        };
        let moving = moving.map(|other| Some(self.members.get(&other)?.shard));
        let (moving, shard) = (moving.ok_or(Refusal::Outdated)?, self.led_by(node)?);
        Refusal::unless(
            slot < SLOTS && matches!(moving, Moving::To(_)) == shard.slots.contains(slot),
        )?;
        shard.moving.insert(slot, moving);
        Ok(())
    }

    pub(super) fn drop_slots(&mut self, slots: &Slots, index: u64) {
        let with_receipts = self.slots_with_receipts();
        for shard in self.shards.values_mut() {
            let lost = shard.slots.take(slots);
            shard.imported.take(slots);
            shard.owed.extend(lost.common(&with_receipts).ranges().flatten().map(|it| (it, index)));
            shard.moving.retain(|&slot, _| !lost.contains(slot));
            if let Some(primary) = self.members.get_mut(&shard.primary)
                && !lost.is_empty()
                && primary.health != super::Health::Fenced
            {
                primary.releasing.add(&lost);
                primary.released_at = index;
            }
        }
    }

    /// Gives a node's shard the greatest epoch, unless it alone has that.
    pub(super) fn bump_epoch(&mut self, node: Id) -> Outcome {
        let epoch = self.shard(node)?.epoch;
        if !self.is_greatest_alone(epoch) {
            self.shard(node)?.epoch = self.next_epoch();
        }
        Ok(())
    }

    pub(crate) fn is_greatest_alone(&self, epoch: u64) -> bool {
        let sharing = self.shards.values().filter(|shard| shard.epoch == epoch).count();
        epoch > 0 && epoch >= self.epoch && sharing == 1
    }

    pub(super) fn next_epoch(&mut self) -> u64 {
        self.epoch = self.epoch.saturating_add(1);
        self.epoch
    }
}
