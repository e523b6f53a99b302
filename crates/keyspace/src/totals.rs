//! What the databases hold, and the memory in use. Both can be read without any stripe.
//!
//! A step publishes its tallies in its worker's lane before it unlocks. A lane means nothing by itself,
//! as a key may be added in one and removed in another. Only the sum of all lanes does.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicU64, AtomicUsize};
use std::time::Instant;

use parking_lot::Mutex;
use smallvec::SmallVec;
use stats::OwnLine;
use store::Tally;

use crate::clock::unix_time;

/// The least and the most bytes that a worker keeps out of the shared total of memory.
const SMALLEST_BATCH: usize = 256;
const LARGEST_BATCH: usize = 64 << 10;

#[derive(Default)]
struct ByDatabase {
    first: Tally,
    others: BTreeMap<u32, Tally>,
}

/// A step that has told a client of changes which it has not published yet.
#[derive(Clone, Copy)]
pub(crate) struct Teller {
    /// One that it holds until then.
    pub(crate) stripe: usize,
    /// When readers stop waiting for it, if they ever do.
    pub(crate) awaited_until: Option<Instant>,
}

#[derive(Default)]
struct Lane {
    databases: Mutex<ByDatabase>,
    /// The bytes that the total lacks. It is written under the lock above. Under eviction a worker
    /// frees as much as it adds, and so leaves the total alone.
    unreported: AtomicIsize,
    tellers: Mutex<SmallVec<[Teller; 2]>>,
}

pub struct Totals {
    lanes: Box<[OwnLine<Lane>]>,
    memory: OwnLine<AtomicIsize>,
    /// What `memory` includes beside the keys, as of the last [`Self::set_memory_beside_keys`].
    beside_keys: AtomicUsize,
    peak: AtomicUsize,
    peak_unix_second: AtomicU64,
}

impl Totals {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            lanes: (0..workers).map(|_| OwnLine::default()).collect(),
            memory: OwnLine::default(),
            beside_keys: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            peak_unix_second: AtomicU64::new(0),
        }
    }

    /// How much a worker may keep out of the total, so that all together miss a thousandth of a limit.
    pub(crate) fn batch_for(&self, limit: usize) -> usize {
        match limit {
            0 => LARGEST_BATCH,
            _ => (limit / 1024 / self.lanes.len()).clamp(SMALLEST_BATCH, LARGEST_BATCH),
        }
    }

    /// Adds all that one step has changed. A reader sees all of it or none.
    #[inline]
    pub(crate) fn publish<'a>(
        &self,
        worker: usize,
        batch: usize,
        tallies: impl Iterator<Item = (u32, &'a Tally)>,
    ) {
        let lane = &self.lanes[worker].0;
        let mut databases = lane.databases.lock();
        let mut unreported = lane.unreported.load(Relaxed);
        for (db, tally) in tallies {
            let total = if db == 0 {
                &mut databases.first
            } else {
                databases.others.entry(db).or_default()
            };
            total.add(tally);
            if db != 0 && total.is_empty() {
                databases.others.remove(&db);
            }
            unreported += tally.bytes();
        }
        if unreported.unsigned_abs() >= batch {
            self.add_to_memory(std::mem::take(&mut unreported));
        }
        lane.unreported.store(unreported, Relaxed);
    }

    pub(crate) fn add_teller(&self, worker: usize, teller: Teller) {
        self.lanes[worker].0.tellers.lock().push(teller);
    }

    #[inline(never)]
    pub(crate) fn remove_teller(&self, worker: usize, stripe: usize) {
        let mut tellers = self.lanes[worker].0.tellers.lock();
        let at = tellers.iter().position(|teller| teller.stripe == stripe);
        tellers.swap_remove(at.expect("the step has added it"));
    }

    pub(crate) fn tellers(&self) -> Vec<Teller> {
        self.lanes.iter().flat_map(|lane| lane.0.tellers.lock().clone()).collect()
    }

    /// The number of keys in a database at one instant between steps.
    pub(crate) fn key_count(&self, db: u32) -> isize {
        let lanes: SmallVec<[_; 16]> =
            self.lanes.iter().map(|lane| lane.0.databases.lock()).collect();
        let keys_in = |lane: &ByDatabase| match db {
            0 => lane.first.keys,
            _ => lane.others.get(&db).map_or(0, |tally| tally.keys),
        };
        lanes.iter().map(|lane| keys_in(lane)).sum()
    }

    /// The totals of each database at one instant between steps.
    pub(crate) fn by_database(&self) -> BTreeMap<u32, Tally> {
        let lanes: SmallVec<[_; 16]> =
            self.lanes.iter().map(|lane| lane.0.databases.lock()).collect();
        let mut totals = BTreeMap::<u32, Tally>::new();
        for lane in &lanes {
            for (db, tally) in [(&0, &lane.first)].into_iter().chain(&lane.others) {
                totals.entry(*db).or_default().add(tally);
            }
        }
        totals
    }

    /// The memory that counts against `maxmemory`, with all that this worker has added.
    #[inline(always)]
    pub fn memory_seen_by(&self, worker: usize) -> usize {
        (self.memory.0.load(Relaxed) + self.lanes[worker].0.unreported.load(Relaxed)).max(0)
            as usize
    }

    /// Brings the total of memory up to date, given the size of the clients' buffers and the like.
    pub fn set_memory_beside_keys(&self, bytes: usize) {
        self.add_to_memory(bytes as isize - self.beside_keys.swap(bytes, Relaxed) as isize);
        for OwnLine(lane) in &self.lanes {
            let _alone = lane.databases.lock();
            self.add_to_memory(lane.unreported.swap(0, Relaxed));
        }
    }

    /// Counts memory as freed ahead of the next [`Self::set_memory_beside_keys`].
    pub(crate) fn lessen_memory_beside_keys(&self, bytes: usize) {
        let lessen = |before: usize| Some(before.saturating_sub(bytes));
        let before = self.beside_keys.fetch_update(Relaxed, Relaxed, lessen).unwrap_or(0);
        self.add_to_memory(-(bytes.min(before) as isize));
    }

    fn add_to_memory(&self, bytes: isize) {
        self.note_use((self.memory.0.fetch_add(bytes, Relaxed) + bytes).max(0) as usize);
    }

    pub fn note_use(&self, bytes: usize) {
        if bytes > self.peak.load(Relaxed) {
            self.peak.fetch_max(bytes, Relaxed);
            self.peak_unix_second.store(unix_time().as_secs(), Relaxed);
        }
    }

    /// The most memory that was in use, and when, in Unix seconds.
    pub fn peak(&self) -> (usize, u64) {
        (self.peak.load(Relaxed), self.peak_unix_second.load(Relaxed))
    }

    pub fn reset_peak(&self) {
        self.peak.store(0, Relaxed);
    }
}
