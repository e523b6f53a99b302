//! Choosing the keys to evict, by comparing samples.

use std::cmp::Reverse;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use smallvec::SmallVec;
use store::{Conflict, Entry, Item, STRIPES, Shard};

use crate::config::MaxmemoryPolicy;
use crate::context::Context;
use crate::rules::Rules;

/// Comparing across stripes keeps them level; within one alone, their sizes would drift apart.
const STRIPES_COMPARED: usize = 2;
/// Several victims from a sample that many times larger are as well chosen as one, and the cache
/// misses on the way to them overlap.
const MOST_AT_ONCE: usize = 8;
/// A sample grows to at most one key in this many of a shard's.
const SAMPLE_SHARE: usize = 4;

/// In a cluster, so many stripes are picked by their size before any other is tried.
const MOST_WEIGHTED_PICKS: usize = 16;

/// Where samples meet only keys that XNOTIFY spares, one search looks through about this many.
const MOST_SEARCHED: usize = 4096;

type Sample<'a> = SmallVec<[(u64, &'a Entry); 64]>;

pub(crate) struct Victim {
    /// The higher goes first: by the policy, and then from the fuller shard.
    rank: (u64, usize),
    access_clock: u32,
    pub(crate) db: u32,
    pub(crate) name: SmallVec<[u8; 64]>,
}

impl Victim {
    pub(crate) fn is_unused_since(&self, entry: &Entry) -> bool {
        entry.access_clock() == self.access_clock
    }
}

/// The victims that a worker has chosen ahead of need. The last goes first.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Shortlist(Mutex<Vec<Victim>>);

/// The stripes in which XNOTIFY spares every key that the policy could evict, so that they need
/// not be searched again. A write that makes a key evictable takes its stripe off.
///
/// Each has one more than the version of the settings and rules under which that was found, or 0.
/// It is written under the stripe.
pub(crate) struct SparedStripes(Box<[AtomicU64; STRIPES]>);

impl Default for SparedStripes {
    fn default() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; STRIPES]))
    }
}

impl SparedStripes {
    fn contains(&self, stripe: usize, version: u64) -> bool {
        self.0[stripe].load(Relaxed) == version + 1
    }

    fn insert(&self, stripe: usize, version: u64) {
        self.0[stripe].store(version + 1, Relaxed);
    }

    pub(crate) fn may_contain(&self, stripe: usize) -> bool {
        self.0[stripe].load(Relaxed) != 0
    }

    pub(crate) fn remove(&self, stripe: usize) {
        self.0[stripe].store(0, Relaxed);
    }

    pub(crate) fn clear(&self) {
        (0..STRIPES).for_each(|stripe| self.remove(stripe));
    }
}

/// What a search for a key to evict has come to.
pub(crate) enum Found {
    Victim(Victim),
    /// It has been cut short, and the next one goes on where this one has not looked.
    NothingYet,
    Nothing,
}

impl Context {
    pub(crate) fn next_victim(&mut self) -> Result<Found, Conflict> {
        if let Some(victim) = self.engine.shortlists[self.worker].0.lock().pop() {
            return Ok(Found::Victim(victim));
        }
        let mut searched = 0;
        let mut victims = self.choose_victims(&mut searched)?;
        let first = victims.pop();
        *self.engine.shortlists[self.worker].0.lock() = victims;
        Ok(match first {
            Some(victim) => Found::Victim(victim),
            None if searched > MOST_SEARCHED => Found::NothingYet,
            None => Found::Nothing,
        })
    }

    /// `searched` counts the keys that are looked at beyond the samples.
    fn choose_victims(&mut self, searched: &mut usize) -> Result<Vec<Victim>, Conflict> {
        let (rules, version) = (self.db.scope.rules.clone(), self.config_version);
        let mut rng = fastrand::Rng::new();
        // An odd stride visits every stripe, in an order that favours none.
        let (start, stride) = (rng.usize(..STRIPES), rng.usize(..STRIPES) | 1);
        let wanted = self.config.maxmemory_samples;
        let (mut victims, mut at_once, mut seen, mut conflict) = (Vec::new(), 1, 0, None);
        let is_volatile = self.config.maxmemory_policy.is_volatile();
        let weights = self.engine.stripe_weights.as_deref();
        let weights = weights.map(|it| if is_volatile { &it.expiring_keys } else { &it.all_keys });
        let picks = if weights.is_some() { MOST_WEIGHTED_PICKS } else { 0 };
        for step in 0..picks + STRIPES {
            if seen >= wanted * STRIPES_COMPARED || *searched > MOST_SEARCHED {
                break;
            }
            let picked = weights.filter(|_| step < picks).and_then(|it| it.pick(&mut rng));
            let stripe = picked.unwrap_or((start + step * stride) % STRIPES);
            if rules.is_some() && self.engine.spared_stripes.contains(stripe, version) {
                continue;
            }
            if let Err(held) = self.db.try_lock(stripe) {
                match conflict.replace(held) {
                    Some(_) => break,
                    None => continue,
                }
            }
            let victims_before = victims.len();
            let shards = self.db.locks.get(stripe).into_iter().flat_map(|it| it.databases.iter());
            for (db, shard) in shards {
                let count = self.count_to_choose(shard);
                let mut sample = self.sample(shard, wanted * count, &mut rng);
                if let Some(rules) = &rules {
                    sample.retain(|(_, entry)| !rules.spare(db, entry));
                    if sample.is_empty() {
                        sample = self.search(rules, db, shard, searched);
                    }
                }
                seen += sample.len().min(wanted);
                if sample.len() > count {
                    sample.select_nth_unstable_by_key(count, |&(rank, _)| Reverse(rank));
                }
                victims.extend(sample.iter().take(count).map(|&(rank, entry)| Victim {
                    rank: (rank, shard.table().len()),
                    access_clock: entry.access_clock(),
                    db,
                    name: SmallVec::from_slice(entry.key()),
                }));
                at_once = at_once.max(count);
            }
            if victims.len() == victims_before {
                if rules.is_some() {
                    self.engine.spared_stripes.insert(stripe, version);
                } else if let Some(weights) = weights {
                    weights.note_empty(stripe);
                }
            }
            self.db.release();
        }
        victims.sort_unstable_by_key(|victim| victim.rank);
        victims.drain(..victims.len().saturating_sub(at_once));
        // The held stripe may be the one with nearly all keys, and the few others no fair sample.
        let is_too_few = victims.is_empty() || weights.is_some() && seen < wanted;
        conflict.filter(|_| is_too_few).map_or(Ok(victims), Err)
    }

    fn count_to_choose(&self, shard: &Shard) -> usize {
        let candidates = match self.config.maxmemory_policy {
            // Its choice is the first of a shard's deadlines, which has no equals in a sample.
            MaxmemoryPolicy::VolatileTtl => 0,
            policy if policy.is_volatile() => shard.expiring().0,
            _ => shard.table().len(),
        };
        (candidates / SAMPLE_SHARE / self.config.maxmemory_samples).clamp(1, MOST_AT_ONCE)
    }

    fn sample<'a>(&self, shard: &'a Shard, count: usize, rng: &mut fastrand::Rng) -> Sample<'a> {
        let mut sample = Sample::new();
        if self.config.maxmemory_policy.is_volatile() {
            shard.sample_expiring(count, rng, |entry| sample.push((0, entry)));
        } else {
            shard.table().sample(count, rng, |entry| {
                entry.prefetch();
                sample.push((0, entry));
            });
        }
        sample.iter_mut().for_each(|(rank, entry)| *rank = self.rank(entry));
        sample
    }

    /// Looks through a shard for keys that may be evicted, until it has a sample of them.
    fn search<'a>(
        &self,
        rules: &Rules,
        db: u32,
        shard: &'a Shard,
        searched: &mut usize,
    ) -> Sample<'a> {
        if self.config.maxmemory_policy.is_volatile() && shard.expiring().0 == 0 {
            return Sample::new();
        }
        let entries = shard.table().iter().inspect(|_| *searched += 1);
        let evictable = entries.filter(|entry| self.db.scope.may_evict(rules, db, entry));
        evictable.take(self.config.maxmemory_samples).map(|it| (self.rank(it), it)).collect()
    }

    fn rank(&self, entry: &Entry) -> u64 {
        match self.config.maxmemory_policy {
            MaxmemoryPolicy::VolatileTtl => u64::MAX - entry.deadline().unwrap_or(u64::MAX),
            MaxmemoryPolicy::VolatileRandom | MaxmemoryPolicy::AllkeysRandom => fastrand::u64(..2),
            _ => self.db.scope.access.coldness(entry.access_clock(), self.db.now()),
        }
    }
}
