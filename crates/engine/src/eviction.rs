//! Making room under `maxmemory`: before a command locks anything, and one stripe at a time.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use store::{Conflict, Entry, Item, STRIPES, Shard};

use crate::config::{Config, MaxmemoryPolicy, MemoryShare};
use crate::context::Context;
use crate::engine::Mode;
use crate::stats::Stat;

/// Comparing across stripes keeps them level; within one alone, their sizes would drift apart.
const STRIPES_COMPARED: usize = 2;
/// A lower limit would close clients that do nothing unusual.
const LEAST_CLIENT_MEMORY: usize = 128 << 10;

/// The higher goes first: by the policy, and then from the fuller shard.
type Rank = (u64, usize);

#[derive(Default)]
struct Victim {
    rank: Rank,
    db: u32,
    name: SmallVec<[u8; 64]>,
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

    /// Evicts until memory is within its limit, and says whether that can be done. When the time
    /// for one command is up and `least` bytes are freed, the rest is left to others.
    pub(crate) fn make_room(&mut self, least: usize) -> Result<bool, Conflict> {
        if self.config.maxmemory_policy == MaxmemoryPolicy::NoEviction || !self.may_evict() {
            return Ok(false);
        }
        let (began, selected) = (self.clock.read(), self.db.index());
        let give_up_at = began.saturating_add(patience(&self.config));
        let (mut freed, mut outcome) = (0, Ok(true));
        while self.is_over_memory_limit() && (freed < least || self.nanos <= give_up_at) {
            match self.evict_one() {
                Ok(Some(bytes)) => freed += bytes,
                other => {
                    outcome = other.map(|_| false);
                    break;
                }
            }
            self.nanos = self.clock.read();
        }
        self.db.scope.db = selected;
        self.engine.tidying.note_eviction(freed);
        if self.engine.memory.is_barren.load(Relaxed) != (outcome == Ok(false)) {
            self.engine.memory.is_barren.store(outcome == Ok(false), Relaxed);
        }
        if outcome == Ok(true) && self.is_over_memory_limit() {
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

    /// Returns the bytes freed, or `None` if no key may be evicted.
    fn evict_one(&mut self) -> Result<Option<usize>, Conflict> {
        let Some(victim) = self.choose_victim()? else { return Ok(None) };
        let key = self.db.key(&victim.name);
        self.db.try_lock(key.hash.stripe())?;
        self.db.try_lock_streams(key.name).inspect_err(|_| self.db.release())?;
        let mut freed = None;
        if self.begin() && self.has_current_config() {
            (self.db.scope.db, self.db.scope.writes) = (victim.db, true);
            let only_volatile = self.config.maxmemory_policy.is_volatile();
            freed = Some(self.db.quiet_slot(key).map_or(0, |slot| slot.evict(only_volatile)));
        }
        self.commit();
        if freed.is_none() {
            self.refresh_config();
            return Ok(self.may_evict().then_some(0));
        }
        Ok(freed)
    }

    fn choose_victim(&mut self) -> Result<Option<Victim>, Conflict> {
        let mut rng = fastrand::Rng::new();
        // An odd stride visits every stripe, in an order that favours none.
        let (start, stride) = (rng.usize(..STRIPES), rng.usize(..STRIPES) | 1);
        let wanted = self.config.maxmemory_samples;
        let (mut best, mut seen, mut conflict) = (None::<Victim>, 0, None);
        for stripe in (0..STRIPES).map(|step| (start + step * stride) % STRIPES) {
            if seen >= wanted * STRIPES_COMPARED {
                break;
            }
            if let Err(held) = self.db.try_lock(stripe) {
                match conflict.replace(held) {
                    Some(_) => break,
                    None => continue,
                }
            }
            let shards = self.db.locks.get(stripe).into_iter().flat_map(|it| it.databases.iter());
            for (db, shard) in shards {
                let sample = self.sample(shard, wanted, &mut rng);
                seen += sample.len().min(wanted);
                let ranked = sample.iter().map(|entry| (self.rank(entry), shard.table().len()));
                let first = ranked.zip(&sample).max_by_key(|(rank, _)| *rank);
                if let Some((rank, entry)) = first
                    && best.as_ref().is_none_or(|best| rank > best.rank)
                {
                    best = Some(Victim { rank, db, name: entry.key().into() });
                }
            }
            self.db.release();
        }
        conflict.filter(|_| best.is_none()).map_or(Ok(best), Err)
    }

    fn sample<'a>(
        &self,
        shard: &'a Shard,
        count: usize,
        rng: &mut fastrand::Rng,
    ) -> SmallVec<[&'a Entry; 16]> {
        let mut sample = SmallVec::new();
        if self.config.maxmemory_policy.is_volatile() {
            shard.sample_expiring(count, rng, |entry| sample.push(entry));
        } else {
            shard.table().sample(count, rng, |entry| {
                entry.prefetch();
                sample.push(entry);
            });
        }
        sample
    }

    fn rank(&self, entry: &Entry) -> u64 {
        match self.config.maxmemory_policy {
            MaxmemoryPolicy::VolatileTtl => u64::MAX - entry.deadline().unwrap_or(u64::MAX),
            MaxmemoryPolicy::VolatileRandom | MaxmemoryPolicy::AllkeysRandom => fastrand::u64(..2),
            _ => self.db.scope.access.coldness(entry.access_clock(), self.db.now()),
        }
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
