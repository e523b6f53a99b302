//! In a cluster: keeping MIGRATE back while a question goes round the shards, so that no key is
//! missed or seen twice.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A MIGRATE that waits asks again well within this time.
const FORGOTTEN_AFTER: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct MigrationHolds(Mutex<State>);

#[derive(Default)]
struct State {
    /// When each hold ends at the latest.
    holds: BTreeMap<u64, Instant>,
    /// When a MIGRATE was last told to wait, unless one has run since.
    turned_away: Option<Instant>,
}

impl MigrationHolds {
    /// Takes a hold, unless a MIGRATE is waiting for its turn. One that has started may still run.
    pub fn try_hold(&self, hold: u64, longest: Duration) -> bool {
        let mut state = self.0.lock();
        let is_free = state.turned_away.is_none_or(|at| at.elapsed() > FORGOTTEN_AFTER);
        if is_free {
            state.holds.insert(hold, Instant::now() + longest);
        }
        is_free
    }

    pub fn release(&self, hold: u64) {
        self.0.lock().holds.remove(&hold);
    }

    /// Whether a MIGRATE that holds its stripes may run, or a slot's migration end.
    pub fn admit(&self) -> bool {
        let (mut state, now) = (self.0.lock(), Instant::now());
        state.holds.retain(|_, until| *until > now);
        state.turned_away = (!state.holds.is_empty()).then_some(now);
        state.holds.is_empty()
    }
}
