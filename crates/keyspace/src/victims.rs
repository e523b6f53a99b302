//! Choosing the keys to evict, by comparing samples.

use std::cmp::Reverse;

use config::MaxmemoryPolicy;
use smallvec::SmallVec;
use store::{Conflict, Entry, Item, Partition, STRIPES};

use crate::shared::Victim;
use crate::step::{Observer, Step};

/// Comparing across stripes keeps them level; within one alone, their sizes would drift apart.
const STRIPES_COMPARED: usize = 2;
/// Several victims from a sample that many times larger are as well chosen as one, and the cache
/// misses on the way to them overlap.
const MOST_AT_ONCE: usize = 8;
/// A sample grows to at most one key in this many of a partition's.
const SAMPLE_SHARE: usize = 4;

/// In a cluster, so many stripes are picked by their size before any other is tried.
const MOST_WEIGHTED_PICKS: usize = 16;

/// Where samples meet only keys that XNOTIFY spares, one search looks through about this many.
const MOST_SEARCHED: usize = 4096;

type Sample<'a> = SmallVec<[(u64, &'a Entry); 64]>;

/// What a search for a key to evict has come to.
pub(crate) enum Found {
    Victim(Victim),
    /// It has been cut short, and the next one goes on where this one has not looked.
    NothingYet,
    Nothing,
}

/// The victims that the stripes so far have given.
#[derive(Default)]
struct Choice {
    victims: Vec<Victim>,
    /// How many of the best are worth evicting before the next choice.
    at_once: usize,
    /// How many keys have been compared.
    seen: usize,
    /// How many keys have been looked at beyond the samples.
    searched: usize,
}

impl<O: Observer> Step<O> {
    pub(crate) fn next_victim(&mut self) -> Result<Found, Conflict> {
        let worker = self.worker();
        if let Some(victim) = self.keyspace().eviction.shortlists[worker].0.lock().pop() {
            return Ok(Found::Victim(victim));
        }
        let Choice { mut victims, searched, .. } = self.choose_victims()?;
        let first = victims.pop();
        *self.keyspace().eviction.shortlists[worker].0.lock() = victims;
        Ok(match first {
            Some(victim) => Found::Victim(victim),
            None if searched > MOST_SEARCHED => Found::NothingYet,
            None => Found::Nothing,
        })
    }

    fn choose_victims(&mut self) -> Result<Choice, Conflict> {
        let (hints, state) = (&self.state.keyspace.eviction, &self.state);
        let (wanted, has_rules) = (state.config.maxmemory_samples, state.rules.is_some());
        let is_volatile = state.config.maxmemory_policy.is_volatile();
        let weights = hints.stripe_weights.as_deref();
        let weights = weights.map(|it| if is_volatile { &it.expiring_keys } else { &it.all_keys });
        let picks = if weights.is_some() { MOST_WEIGHTED_PICKS } else { 0 };

        let mut rng = fastrand::Rng::new();
        // An odd stride visits every stripe, in an order that favours none.
        let (start, stride) = (rng.usize(..STRIPES), rng.usize(..STRIPES) | 1);
        let (mut choice, mut conflict) = (Choice::default(), None);
        for turn in 0..picks + STRIPES {
            if choice.seen >= wanted * STRIPES_COMPARED || choice.searched > MOST_SEARCHED {
                break;
            }
            let picked = weights.filter(|_| turn < picks).and_then(|it| it.pick(&mut rng));
            let stripe = picked.unwrap_or((start + turn * stride) % STRIPES);
            if has_rules && hints.spared_stripes.contains(stripe, state.version) {
                continue;
            }
            if let Err(held) = self.locks.try_lock(stripe) {
                match conflict.replace(held) {
                    Some(_) => break,
                    None => continue,
                }
            }
            if !self.choose_in_stripe(stripe, &mut choice, &mut rng) {
                if has_rules {
                    hints.spared_stripes.insert(stripe, state.version);
                } else if let Some(weights) = weights {
                    weights.note_empty(stripe);
                }
            }
            self.locks.release();
        }
        choice.victims.sort_unstable_by_key(|victim| victim.rank);
        choice.victims.drain(..choice.victims.len().saturating_sub(choice.at_once));
        // The held stripe may be the one with nearly all keys, and the few others no fair sample.
        let is_too_few = choice.victims.is_empty() || weights.is_some() && choice.seen < wanted;
        conflict.filter(|_| is_too_few).map_or(Ok(choice), Err)
    }

    /// Says whether a held stripe has given any victim.
    fn choose_in_stripe(
        &self,
        stripe: usize,
        choice: &mut Choice,
        rng: &mut fastrand::Rng,
    ) -> bool {
        let Some(databases) = self.databases(stripe) else { return false };
        let victims_before = choice.victims.len();
        if let Some(slot) = self.pick_slot(databases.of(0), rng) {
            self.choose_in_partition(0, slot, choice, rng);
        }
        if choice.victims.len() == victims_before {
            for (db, partition) in databases.iter() {
                self.choose_in_partition(db, partition, choice, rng);
            }
        }
        choice.victims.len() > victims_before
    }

    /// In a stripe that is split into slots, one of them with a chance in proportion to its size.
    fn pick_slot<'a>(
        &self,
        slots: &'a [Partition],
        rng: &mut fastrand::Rng,
    ) -> Option<&'a Partition> {
        if slots.len() < 2 {
            return None;
        }
        let total: usize = slots.iter().map(|slot| self.count_candidates(slot)).sum();
        let mut point = rng.usize(..total.max(1));
        slots.iter().find(|slot| {
            let Some(rest) = point.checked_sub(self.count_candidates(slot)) else { return true };
            point = rest;
            false
        })
    }

    fn choose_in_partition(
        &self,
        db: u32,
        partition: &Partition,
        choice: &mut Choice,
        rng: &mut fastrand::Rng,
    ) {
        let wanted = self.config().maxmemory_samples;
        let count =
            (self.count_candidates(partition) / SAMPLE_SHARE / wanted).clamp(1, MOST_AT_ONCE);
        let mut sample = self.sample(partition, wanted * count, rng);
        if !self.state.slot_states.are_ordinary() {
            sample.retain(|(_, entry)| !self.state.slot_states.freezes(entry.key()));
        }
        if let Some(rules) = &self.state.rules {
            sample.retain(|(_, entry)| !rules.spare(db, entry));
            if sample.is_empty() {
                sample = self.search(db, partition, &mut choice.searched);
            }
        }
        choice.seen += sample.len().min(wanted);
        if sample.len() > count {
            sample.select_nth_unstable_by_key(count, |&(rank, _)| Reverse(rank));
        }
        choice.victims.extend(sample.iter().take(count).map(|&(rank, entry)| Victim {
            rank: (rank, partition.table().len()),
            access_clock: entry.access_clock(),
            db,
            name: SmallVec::from_slice(entry.key()),
        }));
        choice.at_once = choice.at_once.max(count);
    }

    /// How many of a partition's keys a random sample would be drawn from.
    fn count_candidates(&self, partition: &Partition) -> usize {
        match self.config().maxmemory_policy {
            // Its choice is the first of a partition's deadlines, which has no equals in a sample.
            MaxmemoryPolicy::VolatileTtl => 0,
            policy if policy.is_volatile() => partition.expiring(),
            _ => partition.table().len(),
        }
    }

    fn sample<'a>(
        &self,
        partition: &'a Partition,
        count: usize,
        rng: &mut fastrand::Rng,
    ) -> Sample<'a> {
        let mut sample = Sample::new();
        if self.config().maxmemory_policy.is_volatile() {
            partition.sample_expiring(count, rng, |entry| sample.push((0, entry)));
        } else {
            partition.table().sample(count, rng, |entry| {
                entry.prefetch();
                sample.push((0, entry));
            });
        }
        sample.iter_mut().for_each(|(rank, entry)| *rank = self.rank(entry));
        sample
    }

    /// Looks through a partition for keys that may be evicted, until it has a sample of them.
    fn search<'a>(&self, db: u32, partition: &'a Partition, searched: &mut usize) -> Sample<'a> {
        if self.config().maxmemory_policy.is_volatile() && partition.expiring() == 0 {
            return Sample::new();
        }
        let entries = partition.table().iter().inspect(|_| *searched += 1);
        let evictable = entries.filter(|entry| self.state.may_evict(db, entry));
        evictable.take(self.config().maxmemory_samples).map(|it| (self.rank(it), it)).collect()
    }

    fn rank(&self, entry: &Entry) -> u64 {
        match self.config().maxmemory_policy {
            MaxmemoryPolicy::VolatileTtl => u64::MAX - entry.deadline().unwrap_or(u64::MAX),
            MaxmemoryPolicy::VolatileRandom | MaxmemoryPolicy::AllkeysRandom => fastrand::u64(..2),
            _ => self.state.access.coldness(entry.access_clock(), self.now()),
        }
    }
}
