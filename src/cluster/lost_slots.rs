//! The keys that a primary still has in slots that are no longer its own.
//!
//! Once another shard has had a slot, the keys here are out of date. They are deleted in the
//! background, and at the latest before the slot is imported or served here again.
//!
//! The keys that a migration brings count as out of date too, until it has been completed.
//!
//! `redis-cli --cluster fix` needs two exceptions, which Redis makes too. A slot that is merely
//! unassigned keeps its keys. And to join the halves of a move, the tool unassigns the slot, gives
//! it to one node, tells the other so with SETSLOT NODE, and only then has that one send its keys.

use std::time::{Duration, Instant};

use cluster::{Moving, Slots, View};

/// For at least this long, keys are kept in a slot that has changed hands through DELSLOTS.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct LostSlots {
    /// The node's boot and its shard's term, while it is the appointed primary.
    term: Option<(u64, u64)>,
    own: Slots,
    /// The slots of other shards.
    elsewhere: Slots,
    /// The slots that migrations are bringing.
    arriving: Slots,
    /// The slots that may have keys here. Each set below is a part of this one.
    lost: Slots,
    /// Another shard has had them since.
    outdated: Slots,
    /// They have been unassigned since.
    dropped: Slots,
    /// An import takes their keys as they are.
    spared: Slots,
    /// Their grace has begun at `aged_at`.
    aging: Slots,
    aged_at: Option<Instant>,
    /// Their keys are being deleted.
    due: Slots,
}

impl LostSlots {
    /// Takes in a view. Returns the slots whose keys must go before any command goes by it.
    pub fn follow(&mut self, view: &View) -> Slots {
        let Some(shard) = view.appointment().filter(|_| !view.is_importing) else {
            *self = Self::default();
            return Slots::default();
        };
        let imports = view.moving.iter().filter(|(_, it)| matches!(it, Moving::From(_)));
        let imported: Slots = imports.map(|(&slot, _)| slot).collect();
        let unassigned = view.topology.unassigned();
        let term = Some((view.boot, shard.term));
        if self.term == term {
            self.lost.add(&self.own.without(&shard.slots));
            self.dropped.add(&self.lost.common(&view.dropped));
        } else {
            // Its files, or its last primary, may have left it keys of any slot.
            let lost = Slots::all().without(&shard.slots).without(&imported);
            *self = Self { term, lost, ..Self::default() };
        }
        self.follow_migrations(view);
        self.forget(&shard.imported);
        self.own = shard.slots.clone();
        self.elsewhere = view.topology.assigned().without(&self.own);
        self.dropped.add(&self.lost.common(&unassigned));
        self.outdated.add(&self.lost.common(&self.elsewhere));

        let mut returning = imported.without(&self.spared);
        returning.add(&self.own);
        let urgent = self.outdated.common(&returning);
        self.forget(&imported);
        self.forget(&shard.slots);
        urgent
    }

    fn follow_migrations(&mut self, view: &View) {
        let mut touched = std::mem::take(&mut self.arriving);
        view.imports().for_each(|migration| self.arriving.add(&migration.slots));
        touched.add(&self.arriving);
        // A deletion that is under way may have passed these slots before their keys came.
        self.forget(&touched);
        self.lost.add(&touched);
        self.outdated.add(&touched);
    }

    /// The slots whose keys are as good as deleted.
    pub fn hidden(&self) -> Slots {
        self.outdated.without(&self.dropped)
    }

    /// SETSLOT NODE has told this node of a slot's owner.
    pub fn note_told(&mut self, slot: u16) {
        if self.dropped.contains(slot) {
            self.spared.insert(slot);
        }
    }

    /// The slots whose keys are to be deleted now.
    pub fn due(&mut self) -> Slots {
        let foreign = self.outdated.common(&self.elsewhere).without(&self.arriving);
        self.due.add(&foreign.without(&self.dropped));
        if self.aged_at.is_none_or(|at| at.elapsed() >= GRACE) {
            self.due.add(&self.aging);
            self.aging = foreign.clone();
            self.aged_at = Some(Instant::now());
        }
        self.due = self.due.common(&foreign);
        self.due.clone()
    }

    /// The keys of the slots that were due are gone.
    pub fn note_deleted(&mut self) {
        self.forget(&self.due.clone());
    }

    fn forget(&mut self, slots: &Slots) {
        let Self { lost, outdated, dropped, spared, aging, due, .. } = self;
        for set in [lost, outdated, dropped, spared, aging, due] {
            set.take(slots);
        }
    }
}
