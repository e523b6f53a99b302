//! Making room under `maxmemory`: before a command locks anything, and one stripe at a time.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use store::Conflict;

use crate::config::{Config, MaxmemoryPolicy, MemoryShare};
use crate::context::Context;
use crate::db::Slot;
use crate::engine::Mode;
use crate::stats::Stat;
use crate::victims::{Found, Victim};

/// A lower limit would close clients that do nothing unusual.
const LEAST_CLIENT_MEMORY: usize = 128 << 10;

/// What an attempt to make room has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Room {
    /// Memory is within its limit, or is on its way there.
    Made,
    /// No key may be evicted.
    Lacking,
    /// The time for one command was up before a key was found.
    Unknown,
}

impl Context {
    #[inline(always)]
    pub(crate) fn is_over_memory_limit(&self) -> bool {
        self.memory_limit > 0 && self.engine.memory.seen_by(self.worker) > self.memory_limit
    }

    /// Whether memory is over its limit if what waits to be freed counts too.
    #[inline(always)]
    pub(crate) fn is_short_of_memory(&self) -> bool {
        self.memory_limit > 0
            && self.engine.memory.seen_by(self.worker) + self.engine.disposal.pending_bytes()
                > self.memory_limit
    }

    /// Whether what waits to be freed takes the process well over the limit, as after a flush.
    pub(crate) fn is_disposal_outrun(&self) -> bool {
        let (limit, used) = (self.memory_limit, self.engine.memory.seen_by(self.worker));
        limit > 0 && self.engine.disposal.pending_bytes() > limit.saturating_sub(used) + limit / 16
    }

    /// Evicts until memory is within its limit. When the time for one command is up and `least`
    /// bytes are freed, the rest is left to others.
    pub(crate) fn make_room(&mut self, least: usize) -> Result<Room, Conflict> {
        if self.config.maxmemory_policy == MaxmemoryPolicy::NoEviction || !self.may_evict() {
            return Ok(Room::Lacking);
        }
        let (began, selected) = (self.clock.read(), self.db.index());
        let give_up_at = began.saturating_add(patience(&self.config));
        let (mut freed, mut outcome) = (0, Ok(Room::Made));
        while self.is_over_memory_limit() && (freed < least || self.nanos <= give_up_at) {
            outcome = self.next_victim().and_then(|found| match found {
                Found::Victim(victim) => self.evict(&victim, &mut freed),
                Found::NothingYet => Ok(Room::Unknown),
                Found::Nothing => Ok(Room::Lacking),
            });
            self.nanos = self.clock.read();
            match outcome {
                Ok(Room::Made) => {}
                Ok(Room::Unknown) if self.nanos <= give_up_at => {}
                _ => break,
            }
        }
        self.db.scope.db = selected;
        self.engine.tidying.note_eviction(freed);
        let is_barren = outcome == Ok(Room::Lacking);
        if self.engine.memory.is_barren.load(Relaxed) != is_barren {
            self.engine.memory.is_barren.store(is_barren, Relaxed);
        }
        if outcome == Ok(Room::Made) && self.is_over_memory_limit() {
            self.engine.alarm.ring();
        }
        self.note_latency("eviction-cycle", self.nanos.saturating_sub(began));
        outcome
    }

    fn may_evict(&self) -> bool {
        !(self.restrictions.is_paused()
            || self.restrictions.loading
            || self.engine.mode().contains(Mode::STOPPED))
    }

    /// Evicts a key if it still qualifies, and adds its bytes to `freed`.
    fn evict(&mut self, victim: &Victim, freed: &mut usize) -> Result<Room, Conflict> {
        let key = self.db.key(&victim.name);
        self.db.try_lock(key.hash.stripe())?;
        self.db.try_lock_streams(key.name).inspect_err(|_| self.db.release())?;
        if self.begin() && self.has_current_config() {
            self.db.scope.db = victim.db;
            self.db.scope.writes = true;
            let slot = self.db.quiet_slot(key).ok();
            let unused = slot.filter(|it| it.entry().is_some_and(|it| victim.is_unused_since(it)));
            *freed += unused.map_or(0, Slot::evict);
            self.commit();
            return Ok(Room::Made);
        }
        self.commit();
        self.refresh_config();
        Ok(if self.may_evict() { Room::Made } else { Room::Lacking })
    }

    /// Closes this client if it alone is over `maxmemory-clients`.
    pub(crate) fn evict_if_too_large(&self) {
        let peer = &self.client.peer;
        if client_memory_limit(&self.config).is_some_and(|limit| peer.buffer_bytes() > limit)
            && peer.may_be_evicted()
        {
            peer.kill_for("maxmemory-clients", Stat::EvictedClients, self.counters());
        }
    }

    /// Closes the clients with the largest buffers until all fit in `maxmemory-clients`.
    pub(crate) fn evict_clients(&self) {
        let Some(limit) = client_memory_limit(&self.config) else { return };
        let mut peers = self.engine.peers.all();
        peers.retain(|peer| peer.may_be_evicted());
        let mut peers: Vec<_> = peers.iter().map(|peer| (peer.buffer_bytes(), peer)).collect();
        let mut total: usize = peers.iter().map(|(bytes, _)| bytes).sum();
        if total > limit {
            peers.sort_unstable_by_key(|(bytes, _)| Reverse(*bytes));
        }
        for (bytes, peer) in peers {
            if total <= limit {
                break;
            }
            total -= bytes;
            peer.kill_for("maxmemory-clients", Stat::EvictedClients, self.counters());
        }
    }
}

pub(crate) fn client_memory_limit(config: &Config) -> Option<usize> {
    let bytes = match config.maxmemory_clients {
        MemoryShare::Bytes(bytes) => bytes,
        MemoryShare::Percent(share) => config.maxmemory / 100 * u64::from(share),
    };
    (bytes > 0).then(|| (bytes as usize).max(LEAST_CLIENT_MEMORY))
}

/// How many nanoseconds eviction may hold up one command: half a millisecond by default, and
/// from there a seventh more with each step.
fn patience(config: &Config) -> u64 {
    match config.maxmemory_eviction_tenacity {
        100 => u64::MAX,
        steps @ ..=10 => u64::from(steps) * 50_000,
        steps => (500_000.0 * 1.15_f64.powi(i32::from(steps) - 10)) as u64,
    }
}
