//! A step may tell other clients of its changes before it has published its totals: by an event, a
//! message, an invalidation, or the reply to a blocked command. Such a client must not then read totals
//! from before the step. So the step first names one of its stripes, and a reader of totals waits for that.

use std::time::{Duration, Instant};

use store::Conflict;

use super::Step;
use super::changes::Observer;
use super::state::State;
use crate::totals::Teller;

/// A script may never end, and monitoring must go on beside it. So readers wait only this long for one.
const WAIT_FOR_SCRIPT: Duration = Duration::from_millis(1);

impl<O: Observer> State<O> {
    /// The step holds `stripe` until it has settled.
    pub(super) fn begin_telling(&mut self, stripe: usize) {
        if self.telling.is_none() {
            self.telling = Some(stripe);
            self.is_dirty = true;
            let awaited_until = self.is_in_script.then(|| Instant::now() + WAIT_FOR_SCRIPT);
            self.keyspace.totals.add_teller(self.worker, Teller { stripe, awaited_until });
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

    pub fn set_in_script(&mut self, is_in_script: bool) {
        self.state.is_in_script = is_in_script;
    }

    /// Tries for the end of every step that a client may have heard of. The totals then include those.
    pub fn try_lock_for_totals(&mut self) -> Result<(), Conflict> {
        for Teller { stripe, awaited_until } in self.state.keyspace.totals.tellers() {
            match awaited_until {
                None => self.try_lock(stripe)?,
                Some(time) => {
                    while Instant::now() < time && self.try_lock(stripe).is_err() {
                        std::thread::yield_now();
                    }
                }
            }
        }
        Ok(())
    }
}
