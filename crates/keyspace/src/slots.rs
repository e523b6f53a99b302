//! In a cluster: the keys of a slot.

use stats::Stat;
use store::{Entry, STRIPES, stripe_of_slot};

use crate::shared::SlotStates;
use crate::step::{Observer, Step};

/// How many keys of a slot are deleted in one step. A large slot so becomes no huge transaction in
/// the logs.
const KEYS_PER_STEP: usize = 256;

impl<O: Observer> Step<O> {
    pub fn slot_states(&self) -> &SlotStates {
        &self.state.slot_states
    }

    /// How many keys no command is to count. Every stripe must be held, unless all slots are ordinary.
    pub fn count_hidden_keys(&self) -> usize {
        let states = self.slot_states();
        if states.are_ordinary() {
            return 0;
        }
        let in_stripe = |stripe| {
            let databases = self.databases(stripe).expect("every stripe is held");
            databases.count_in_slots(stripe, |slot| states.hides_slot(slot))
        };
        (0..STRIPES).map(in_stripe).sum()
    }

    /// The slot's stripe must be held.
    pub fn keys_in_slot(&self, slot: u16) -> impl Iterator<Item = &[u8]> {
        let databases = self.databases(stripe_of_slot(slot)).expect("its stripe is held");
        databases.entries_in_slot(slot).map(Entry::key)
    }

    /// The slot's stripe must be held.
    pub fn count_keys_in_slot(&self, slot: u16) -> usize {
        let databases = self.databases(stripe_of_slot(slot)).expect("its stripe is held");
        databases.count_in_slot(slot)
    }

    /// The memory of a slot's keys and values. Its stripe must be held.
    pub fn bytes_in_slot(&self, slot: u16) -> usize {
        let databases = self.databases(stripe_of_slot(slot)).expect("its stripe is held");
        databases.bytes_in_slot(slot)
    }

    /// Deletes some keys of a slot whose stripe is held, settles, and says whether any may be left.
    ///
    /// The logs and the observer hear of each key. There is no keyspace event, as the key may live on
    /// in its slot's new shard.
    pub fn delete_some_of_slot(&mut self, slot: u16) -> bool {
        let names: Vec<_> =
            self.keys_in_slot(slot).take(KEYS_PER_STEP).map(<[u8]>::to_vec).collect();
        names.iter().for_each(|name| self.purge(self.key(name)));
        self.counters().add(Stat::Changes, names.len());
        self.settle();
        names.len() == KEYS_PER_STEP
    }
}
