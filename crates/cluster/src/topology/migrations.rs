//! Slots that move to another shard in one step.
//!
//! A migration holds only for the two primaries that it began with. Any change that touches them or its
//! slots makes it fail, in the same entry of the log. So the entry that completes it either finds all as
//! it was when the source paused, or does nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::change::Outcome;
use super::{Id, REMEMBERED, Refusal, Slots, Topology};

/// How many migrations may wait or run at once.
const MAX_RUNNING: usize = 1024;

/// What an operator has asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub id: Id,
    slots: Slots,
    /// Both are primaries.
    source: Id,
    target: Id,
}

impl Plan {
    pub fn new(slots: Slots, source: Id, target: Id) -> Self {
        Self { id: Id::random(), slots, source, target }
    }
}

/// A migration's source or target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side {
    pub shard: Id,
    pub primary: Id,
    term: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Completed,
    Canceled,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Migration {
    pub id: Id,
    pub slots: Slots,
    pub source: Side,
    pub target: Side,
    /// In Unix milliseconds.
    pub created: u64,
    /// `None` while it waits or runs.
    pub ending: Option<Ending>,
}

impl Topology {
    /// The oldest come first.
    pub fn running_migrations(&self) -> impl Iterator<Item = &Migration> {
        self.migrations.iter().filter(|migration| migration.ending.is_none())
    }

    pub fn is_running(&self, migration: Id) -> bool {
        self.running_migrations().any(|it| it.id == migration)
    }

    /// Of those that have ended, the last `kept` of each shard stay.
    pub(super) fn start_migrations(
        &mut self,
        plans: Vec<Plan>,
        created: u64,
        kept: usize,
    ) -> Outcome {
        let mut migrations = Vec::clone(&self.migrations);
        for Plan { id, slots, source, target } in plans {
            if migrations.iter().any(|it| it.id == id) {
                continue;
            }
            let (source, target) = (self.side_of(source)?, self.side_of(target)?);
            let mut running = migrations.iter().filter(|it| it.ending.is_none());
            if running.clone().count() >= MAX_RUNNING {
                return Err(Refusal::invalid(format_args!(
                    "at most {MAX_RUNNING} slot migrations can be under way"
                )));
            }
            if let Some(slot) = running.find_map(|it| it.slots.common(&slots).first()) {
                return Err(Refusal::invalid(format_args!("slot {slot} is migrating already")));
            }
            Refusal::unless(source.shard != target.shard && !slots.is_empty())?;
            let migration = Migration { id, slots, source, target, created, ending: None };
            if let Some(obstacle) = self.obstacle_to(&migration) {
                return Err(Refusal::invalid(obstacle));
            }
            migrations.push(migration);
        }
        forget_old(&mut migrations, kept);
        self.migrations = Arc::new(migrations);
        Ok(())
    }

    fn side_of(&mut self, primary: Id) -> Result<Side, Refusal> {
        Ok(Side { shard: self.member(primary)?.shard, primary, term: self.led_by(primary)?.term })
    }

    pub(super) fn end_migration(&mut self, id: Id, ending: Ending, index: u64) -> Outcome {
        let at = self.migrations.iter().position(|it| it.id == id && it.ending.is_none());
        let at = at.ok_or(Refusal::Outdated)?;
        if ending == Ending::Completed {
            let Migration { slots, source, target, .. } = self.migrations[at].clone();
            self.drop_slots(&slots, index);
            // The source has paused these slots before it proposed this, so nobody waits for its word.
            self.member(source.primary)?.releasing.take(&slots);
            let shard = self.shard(target.primary)?;
            shard.slots.add(&slots);
            shard.imported.add(&slots);
            self.bump_epoch(target.primary)?;
            self.migrated += 1;
        }
        Arc::make_mut(&mut self.migrations)[at].ending = Some(ending);
        Ok(())
    }

    /// Has those fail that can no longer be completed.
    pub(super) fn review_migrations(&mut self) {
        self.fail_migrations(Self::obstacle_to);
    }

    pub(super) fn fail_migrations(&mut self, reason: impl Fn(&Self, &Migration) -> Option<String>) {
        for at in 0..self.migrations.len() {
            if self.migrations[at].ending.is_none()
                && let Some(reason) = reason(self, &self.migrations[at])
            {
                Arc::make_mut(&mut self.migrations)[at].ending = Some(Ending::Failed(reason));
            }
        }
    }

    fn obstacle_to(&self, migration: &Migration) -> Option<String> {
        for (name, side) in [("source", migration.source), ("target", migration.target)] {
            let trouble = match self.shards.get(&side.shard) {
                None => "is no longer a primary",
                Some(_) if !self.is_up(side.primary) => "has failed",
                Some(shard) if !shard.is_appointed => "has restarted",
                Some(shard) if shard.term != side.term || shard.transfer.is_some() => {
                    "has a failover"
                }
                Some(_) => continue,
            };
            return Some(format!("the {name} {trouble}"));
        }
        let slots = &migration.slots;
        if let Some(slot) = slots.without(&self.shards[&migration.source.shard].slots).first() {
            return Some(format!("the source does not have slot {slot}"));
        }
        let mut moving = self.shards.values().flat_map(|shard| shard.moving.keys());
        let unstable = "all slot states must be STABLE to start a slot migration task.";
        moving.any(|slot| slots.contains(*slot)).then(|| unstable.into())
    }
}

fn forget_old(migrations: &mut Vec<Migration>, kept: usize) {
    let (mut newer_by_shard, mut newer) = (BTreeMap::<Id, usize>::new(), 0);
    migrations.reverse();
    migrations.retain(|migration| {
        if migration.ending.is_none() {
            return true;
        }
        let counts = [migration.source, migration.target].map(|side| {
            let count = newer_by_shard.entry(side.shard).or_default();
            *count += 1;
            *count
        });
        newer += 1;
        newer <= REMEMBERED && counts.iter().any(|&count| count <= kept)
    });
    migrations.reverse();
}
