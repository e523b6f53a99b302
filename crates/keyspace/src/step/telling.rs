//! A step may tell other clients of its changes before it has published its totals: by an event, a
//! message, an invalidation, or the reply to a blocked command. Such a client must not then read totals
//! from before the step. So the step first names one of its stripes, and a reader of totals waits for that.

use store::Conflict;

use super::Step;
use super::changes::Observer;
use super::state::State;

impl<O: Observer> State<O> {
    /// The step holds `stripe` until it has settled.
    pub(super) fn begin_telling(&mut self, stripe: usize) {
        if self.telling.is_none() {
            self.telling = Some(stripe);
            self.is_dirty = true;
            self.keyspace.totals.add_teller(self.worker, stripe);
        }
    }

    #[inline(always)]
    pub(super) fn end_telling(&mut self) {
        if let Some(stripe) = self.telling.take() {
            self.keyspace.totals.remove_teller(self.worker, stripe);
        }
    }
}

impl<O: Observer> Step<O> {
    /// Must come before it tells another client anything. One without a stripe has changed no total.
    pub fn begin_telling(&mut self) {
        if let Some(stripe) = self.locks.first() {
            self.state.begin_telling(stripe);
        }
    }

    /// Tries for the end of every step that a client may have heard of. The totals then include those.
    pub fn try_lock_for_totals(&mut self) -> Result<(), Conflict> {
        let stripes = self.state.keyspace.totals.stripes_of_tellers();
        stripes.into_iter().try_for_each(|stripe| self.try_lock(stripe))
    }
}
