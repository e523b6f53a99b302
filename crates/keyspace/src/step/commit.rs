//! The end of a step.

use store::{Placement, Tally};

use super::Step;
use super::changes::Observer;

impl<O: Observer> Step<O> {
    /// Ends a step: lets the observer act, publishes and logs the changes, and unlocks.
    #[inline(always)]
    pub fn commit(&mut self) {
        self.settle();
        self.release();
    }

    /// All of [`Self::commit`] but the unlocking.
    #[inline(always)]
    pub fn settle(&mut self) {
        debug_assert!(!self.is_tentative(), "it must be confirmed or rolled back first");
        if self.state.is_dirty {
            self.settle_changes();
        }
        if self.is_logging() {
            self.append_to_logs();
        }
    }

    #[inline(always)]
    fn settle_changes(&mut self) {
        let state = &self.state;
        let has_put_off_work = !state.pending_events.is_empty() | state.observer.has_work();
        if has_put_off_work | state.is_hiding | state.indexing.has_keys() {
            self.finish_put_off_work();
        }
        if !(self.state.tally.is_empty() && self.state.earlier_tallies.is_empty()) {
            self.publish_tallies();
        }
        self.state.end_telling();
        self.state.is_dirty = false;
    }

    /// An entry in a stream may wake a client, whose command may cause another event.
    #[inline(never)]
    pub(super) fn finish_put_off_work(&mut self) {
        while !self.state.pending_events.is_empty() || self.state.observer.has_work() {
            self.record_pending_events();
            self.begin_telling();
            O::settle(self);
        }
        if self.state.is_hiding {
            self.stop_hiding();
        }
        if self.state.indexing.has_keys() {
            self.leave_notes();
        }
    }

    #[inline(never)]
    fn publish_tallies(&mut self) {
        if self.state.placement == Placement::BySlot {
            self.review_slots();
        }
        let state = &self.state;
        let totals = state.staging.as_ref().map_or(&state.keyspace.totals, |it| &it.totals);
        totals.publish(state.worker, state.memory_batch, state.tallies());
        self.state.tally = Tally::default();
        if !self.state.earlier_tallies.is_empty() {
            self.state.earlier_tallies = Vec::new();
        }
    }

    /// In a cluster: splits the held stripes that are crowded, and tells eviction of their sizes.
    fn review_slots(&mut self) {
        let state = &mut self.state;
        // The tally is that of the stripe if only one is held, which spares a look at each of its slots.
        let is_one_stripe = self.locks.iter().nth(1).is_none() && state.earlier_tallies.is_empty();
        let weights =
            state.keyspace.eviction.stripe_weights.as_ref().filter(|_| state.staging.is_none());
        self.locks.for_each_mut(|index, stripe| {
            stripe.databases.split_if_crowded(&mut state.tally);
            if is_one_stripe {
                stripe.keys = stripe.keys.saturating_add_signed(state.tally.keys as i32);
                stripe.expiring =
                    stripe.expiring.saturating_add_signed(state.tally.expiring as i32);
            } else {
                let partitions = stripe.databases.of(0);
                stripe.keys = partitions.iter().map(|it| it.table().len() as u32).sum();
                stripe.expiring = partitions.iter().map(|it| it.expiring() as u32).sum();
            }
            if let Some(weights) = weights {
                weights.note(index, stripe.keys as usize, stripe.expiring as usize);
            }
        });
    }

    /// Drops what a step that is cut short would log or announce. The server is stopping.
    pub fn abandon(&mut self) {
        assert!(self.state.keyspace.is_stopped(), "its changes stay in memory");
        self.state.journal.clear();
        self.state.tentative = None;
        self.state.pending_events = Default::default();
        self.state.indexing = Default::default();
        self.state.observer = self.state.observer.sibling();
    }
}
