//! Making room under `maxmemory`: before a command locks anything, and one stripe at a time.

use std::sync::atomic::Ordering::Relaxed;

use config::{Config, MaxmemoryPolicy};
use store::Conflict;

use crate::shared::Victim;
use crate::step::{KeyMut, Observer, Step};
use crate::victims::Found;

/// What an attempt to make room has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    /// Memory is within its limit, or is on its way there.
    Made,
    /// No key may be evicted.
    Lacking,
    /// The time for one command was up before a key was found.
    Unknown,
}

impl<O: Observer> Step<O> {
    #[inline(always)]
    fn used_memory(&self) -> usize {
        self.keyspace().totals.memory_seen_by(self.worker())
    }

    pub fn has_memory_limit(&self) -> bool {
        self.state.memory_limit > 0
    }

    #[inline(always)]
    pub fn is_over_memory_limit(&self) -> bool {
        self.state.memory_limit > 0 && self.used_memory() > self.state.memory_limit
    }

    /// Whether memory is over its limit if what waits to be freed counts too.
    #[inline(always)]
    pub fn is_short_of_memory(&self) -> bool {
        let limit = self.state.memory_limit;
        limit > 0 && self.used_memory() + self.keyspace().lazyfree.pending_bytes() > limit
    }

    /// Whether what waits to be freed takes the process well over the limit, as after a flush.
    pub fn is_lazyfree_outrun(&self) -> bool {
        let (limit, pending) = (self.state.memory_limit, self.keyspace().lazyfree.pending_bytes());
        limit > 0 && pending > limit.saturating_sub(self.used_memory()) + limit / 16
    }

    /// Whether eviction leaves holes faster than defrag closes them.
    pub fn is_defrag_outrun(&self) -> bool {
        self.keyspace().defrag.is_outrun()
    }

    /// Whether the last search found no key that the policy may evict.
    pub fn has_nothing_to_evict(&self) -> bool {
        self.keyspace().eviction.is_barren.load(Relaxed)
    }

    /// Evicts until memory is within its limit. When the time for one command is up and `least`
    /// bytes are freed, the rest is left to others.
    pub fn make_room(&mut self, least: usize) -> Result<Room, Conflict> {
        if self.config().maxmemory_policy == MaxmemoryPolicy::NoEviction || !self.may_evict_now() {
            return Ok(Room::Lacking);
        }
        let (began, selected) = (self.read_clock(), self.db());
        let give_up_at = began.saturating_add(patience_nanos(self.config()));
        let (mut freed, mut outcome) = (0, Ok(Room::Made));
        while self.is_over_memory_limit() && (freed < least || self.nanos() <= give_up_at) {
            outcome = self.next_victim().and_then(|found| match found {
                Found::Victim(victim) => self.evict(&victim, &mut freed),
                Found::NothingYet => Ok(Room::Unknown),
                Found::Nothing => Ok(Room::Lacking),
            });
            let is_time_up = self.read_clock() > give_up_at;
            match outcome {
                Ok(Room::Made) => {}
                Ok(Room::Unknown) if !is_time_up => {}
                _ => break,
            }
        }
        self.select(selected);
        self.keyspace().defrag.note_eviction(freed);
        let is_barren = outcome == Ok(Room::Lacking);
        if self.has_nothing_to_evict() != is_barren {
            self.keyspace().eviction.is_barren.store(is_barren, Relaxed);
        }
        if outcome == Ok(Room::Made) && self.is_over_memory_limit() {
            self.keyspace().alarm.ring();
        }
        self.note_latency("eviction-cycle", self.nanos().saturating_sub(began));
        outcome
    }

    fn may_evict_now(&self) -> bool {
        let conditions = self.state.conditions;
        !(conditions.is_paused || conditions.is_loading || self.keyspace().is_stopped())
    }

    /// Evicts a key if it still qualifies, and adds its bytes to `freed`.
    fn evict(&mut self, victim: &Victim, freed: &mut usize) -> Result<Room, Conflict> {
        let key = self.key(&victim.name);
        self.try_lock(key.hash.stripe())?;
        self.try_lock_streams(key.name).inspect_err(|_| self.release())?;
        if self.begin() && self.has_current_settings() {
            self.select(victim.db);
            self.set_writes(true);
            let is_unused = |guard: &KeyMut<O>| {
                guard.entry().is_some_and(|entry| entry.access_clock() == victim.access_clock)
            };
            *freed += self.quiet_key_mut(key).ok().filter(is_unused).map_or(0, KeyMut::evict);
            self.commit();
            return Ok(Room::Made);
        }
        self.commit();
        self.refresh_settings();
        Ok(if self.may_evict_now() { Room::Made } else { Room::Lacking })
    }
}

/// How long eviction may hold up one command: half a millisecond by default, and from there a
/// seventh more with each step of the setting.
fn patience_nanos(config: &Config) -> u64 {
    match config.maxmemory_eviction_tenacity {
        100 => u64::MAX,
        steps @ ..=10 => u64::from(steps) * 50_000,
        steps => (500_000.0 * 1.15_f64.powi(i32::from(steps) - 10)) as u64,
    }
}
