//! Statistics, counted by each thread for itself and added up on request.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::observe::histogram::{Distribution, Histogram};

/// Scripts can make up error codes; past this many, new ones are only counted in the total.
const MAX_ERROR_CODES: usize = 128;
const RATE_WINDOW: Duration = Duration::from_millis(1600);

/// A number that one thread adds to, and any may read.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Clone, Copy)]
pub enum Stat {
    Commands,
    Hits,
    Misses,
    Changes,
    BytesRead,
    BytesWritten,
    Reads,
    Writes,
    ExpiredKeys,
    ExpiredFields,
    LatenessMicros,
    EvictedKeys,
    EvictedClients,
    Errors,
    Connections,
    RejectedConnections,
    InputLimitDisconnections,
    OutputLimitDisconnections,
    ReplicatedBytesRead,
    ReplicatedBytesWritten,
    RecordedEvents,
    LostEvents,
    FullSyncs,
    PartialSyncs,
    RefusedPartialSyncs,
    DeniedCommands,
    DeniedKeys,
    DeniedChannels,
    DeniedCertificates,
    FailedLogins,
}

const STATS: usize = Stat::FailedLogins as usize + 1;

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct CommandCounters {
    pub(crate) calls: Counter,
    pub(crate) nanos: Counter,
    pub(crate) rejected: Counter,
    pub(crate) failed: Counter,
    pub(crate) histogram: OnceLock<Box<Histogram>>,
}

/// One thread's counters.
#[repr(align(128))]
pub struct Counters {
    stats: [Counter; STATS],
    pub(crate) commands: Box<[CommandCounters]>,
    /// How long after their deadlines keys have been removed.
    lateness: Box<Histogram>,
}

impl Counters {
    #[inline(always)]
    pub fn add(&self, stat: Stat, amount: usize) {
        self.stats[stat as usize].add(amount as u64);
    }

    pub(crate) fn note_lateness(&self, lateness: Duration) {
        self.lateness.add(lateness.as_nanos() as u64);
        self.add(Stat::LatenessMicros, lateness.as_micros() as usize);
    }
}

/// The totals whose rates INFO gives, at one moment.
struct Sample {
    at: Instant,
    totals: [u64; 3],
}

pub struct Stats {
    /// One for each worker, one for the link to a primary, and one for the other threads.
    threads: Box<[Arc<Counters>]>,
    errors: Mutex<BTreeMap<String, u64>>,
    samples: Mutex<VecDeque<Sample>>,
    pub(crate) blocked_clients: AtomicUsize,
}

impl Stats {
    pub(crate) fn new(workers: usize, commands: usize) -> Self {
        let counters = || Counters {
            stats: Default::default(),
            commands: (0..commands).map(|_| CommandCounters::default()).collect(),
            lateness: Box::default(),
        };
        Self {
            threads: (0..workers + 2).map(|_| Arc::new(counters())).collect(),
            errors: Mutex::default(),
            samples: Mutex::default(),
            blocked_clients: AtomicUsize::new(0),
        }
    }

    /// The counters of a worker, or with `None` those of the timer and the acceptor, which
    /// count different things.
    pub fn of(&self, worker: Option<usize>) -> &Arc<Counters> {
        &self.threads[worker.unwrap_or(self.threads.len() - 1)]
    }

    pub fn of_link(&self) -> &Arc<Counters> {
        &self.threads[self.threads.len() - 2]
    }

    pub fn total(&self, stat: Stat) -> u64 {
        self.threads.iter().map(|thread| thread.stats[stat as usize].get()).sum()
    }

    pub(crate) fn command_total(&self, id: u16, pick: fn(&CommandCounters) -> &Counter) -> u64 {
        self.threads.iter().map(|thread| pick(&thread.commands[usize::from(id)]).get()).sum()
    }

    /// How long a command's calls took, if any was timed.
    pub(crate) fn distribution(&self, id: u16) -> Option<Distribution> {
        let threads = self.threads.iter().map(|thread| &thread.commands[usize::from(id)]);
        Distribution::of(threads.filter_map(|own| own.histogram.get().map(Box::as_ref)))
    }

    pub(crate) fn lateness(&self) -> Option<Distribution> {
        Distribution::of(self.threads.iter().map(|thread| &*thread.lateness))
    }

    /// Counts an error under the code that its text starts with.
    pub(crate) fn count_error(&self, text: &str) {
        let code = text.split_once(' ').map_or("ERR", |(code, _)| code);
        let mut errors = self.errors.lock();
        if let Some(count) = errors.get_mut(code) {
            *count += 1;
        } else if errors.len() < MAX_ERROR_CODES {
            errors.insert(code.to_owned(), 1);
        }
    }

    pub(crate) fn errors(&self) -> BTreeMap<String, u64> {
        self.errors.lock().clone()
    }

    pub(crate) fn sample(&self) {
        let totals = [Stat::Commands, Stat::BytesRead, Stat::BytesWritten].map(|s| self.total(s));
        let mut samples = self.samples.lock();
        samples.retain(|sample| sample.at.elapsed() <= RATE_WINDOW);
        samples.push_back(Sample { at: Instant::now(), totals });
    }

    /// Commands, bytes read and bytes written per second, of late.
    pub(crate) fn rates(&self) -> [f64; 3] {
        let samples = self.samples.lock();
        let Some((old, new)) = samples.front().zip(samples.back()) else { return [0.0; 3] };
        let seconds = (new.at - old.at).as_secs_f64().max(0.001);
        [0, 1, 2].map(|index| new.totals[index].saturating_sub(old.totals[index]) as f64 / seconds)
    }

    pub(crate) fn reset(&self) {
        for thread in &self.threads {
            // Snapshots are scheduled by the number of changes, so that is not a statistic alone.
            let stats = thread.stats.iter().enumerate();
            let stats = stats.filter(|(stat, _)| *stat != Stat::Changes as usize);
            let commands = thread.commands.iter();
            stats
                .map(|(_, counter)| counter)
                .chain(commands.flat_map(|c| [&c.calls, &c.nanos, &c.rejected, &c.failed]))
                .for_each(|counter| counter.set(0));
            thread.commands.iter().filter_map(|own| own.histogram.get()).for_each(|it| it.reset());
            thread.lateness.reset();
        }
        self.errors.lock().clear();
        self.samples.lock().clear();
    }
}
