//! Statistics, counted by each thread for itself and added up on request.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use crate::gauge::Counter;
use crate::histogram::{Distribution, Histogram};
use crate::latency::Latency;

/// Scripts can make up error codes; past this many, new ones are only counted in the total.
const MAX_ERROR_CODES: usize = 128;
const RATE_WINDOW: Duration = Duration::from_millis(1600);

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
    TentativeScripts,
    RolledBackScripts,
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
pub struct CommandCounters {
    pub calls: Counter,
    pub nanos: Counter,
    pub rejected: Counter,
    pub failed: Counter,
    pub histogram: OnceLock<Box<Histogram>>,
}

/// One thread's counters.
#[repr(align(128))]
pub struct Counters {
    stats: [Counter; STATS],
    commands: Box<[CommandCounters]>,
    /// How long after their deadlines keys have been removed.
    lateness: Box<Histogram>,
    /// By error code. Only a reader ever contends for the lock.
    errors: Mutex<BTreeMap<String, u64>>,
    /// They are those of a connection of the console's, whose commands are no part of the load.
    is_console: bool,
}

impl Counters {
    fn new(commands: usize, is_console: bool) -> Arc<Self> {
        Arc::new(Self {
            stats: Default::default(),
            commands: (0..commands).map(|_| CommandCounters::default()).collect(),
            lateness: Box::default(),
            errors: Mutex::default(),
            is_console,
        })
    }

    /// What these add to a total. A refusal or an expiry counts whoever has met it.
    fn share_of(&self, stat: usize) -> u64 {
        let is_load =
            [Stat::Commands, Stat::Hits, Stat::Misses].iter().any(|&it| it as usize == stat);
        if self.is_console && is_load { 0 } else { self.stats[stat].get() }
    }

    #[inline(always)]
    pub fn of_command(&self, id: u16) -> &CommandCounters {
        &self.commands[usize::from(id)]
    }

    #[inline(always)]
    pub fn add(&self, stat: Stat, amount: usize) {
        self.stats[stat as usize].add(amount as u64);
    }

    pub fn note_lateness(&self, lateness: Duration) {
        self.lateness.add(lateness.as_nanos() as u64);
        self.add(Stat::LatenessMicros, lateness.as_micros() as usize);
    }
}

/// The totals whose rates INFO gives, at one moment.
struct Sample {
    at: Instant,
    totals: [u64; 3],
}

/// The counters of all threads.
pub struct Stats {
    /// One for each worker, and one for the threads that seldom count anything.
    fixed: Box<[Arc<Counters>]>,
    /// Those and the spare ones.
    all: RwLock<Vec<Arc<Counters>>>,
    /// The error codes that are counted.
    error_codes: Mutex<BTreeSet<String>>,
    samples: Mutex<VecDeque<Sample>>,
    pub latency: Latency,
}

impl Stats {
    pub fn new(workers: usize, commands: usize) -> Self {
        let fixed: Vec<_> = (0..=workers).map(|_| Counters::new(commands, false)).collect();
        Self {
            fixed: fixed.clone().into(),
            all: RwLock::new(fixed),
            error_codes: Mutex::default(),
            samples: Mutex::default(),
            latency: Latency::default(),
        }
    }

    pub fn of_worker(&self, worker: usize) -> &Arc<Counters> {
        &self.fixed[worker]
    }

    /// The counters of the cron thread, the acceptor and the like, which count different things.
    pub fn of_background(&self) -> &Arc<Counters> {
        &self.fixed[self.fixed.len() - 1]
    }

    /// Counters that nobody else writes for as long as the caller keeps them.
    pub fn spare(&self) -> Arc<Counters> {
        self.unused(false)
    }

    /// As [`Self::spare`], but their commands, hits and misses are left out of the totals.
    pub fn spare_for_console(&self) -> Arc<Counters> {
        self.unused(true)
    }

    fn unused(&self, is_console: bool) -> Arc<Counters> {
        let mut all = self.all.write();
        let unused =
            all.iter().position(|it| it.is_console == is_console && Arc::strong_count(it) == 1);
        let index = unused.unwrap_or_else(|| {
            all.push(Counters::new(self.of_background().commands.len(), is_console));
            all.len() - 1
        });
        Arc::clone(&all[index])
    }

    pub fn total(&self, stat: Stat) -> u64 {
        self.all.read().iter().map(|thread| thread.share_of(stat as usize)).sum()
    }

    /// The total of every statistic, for a reader that wants many.
    pub fn totals(&self) -> impl Fn(Stat) -> u64 + use<> {
        let mut totals = [0; STATS];
        for thread in self.all.read().iter() {
            totals.iter_mut().enumerate().for_each(|(stat, total)| *total += thread.share_of(stat));
        }
        move |stat| totals[stat as usize]
    }

    pub fn command_total(&self, id: u16, pick: fn(&CommandCounters) -> &Counter) -> u64 {
        let all = self.all.read();
        let counted = all.iter().filter(|thread| !thread.is_console);
        counted.map(|thread| pick(thread.of_command(id)).get()).sum()
    }

    /// How long a command's calls took, if any was timed.
    pub fn distribution(&self, id: u16) -> Option<Distribution> {
        let all = self.all.read();
        let histograms = all.iter().filter_map(|thread| thread.of_command(id).histogram.get());
        Distribution::of(histograms.map(Box::as_ref))
    }

    pub fn lateness(&self) -> Option<Distribution> {
        Distribution::of(self.all.read().iter().map(|thread| &*thread.lateness))
    }

    /// Counts an error in a thread's counters, under the code that its text starts with.
    pub fn count_error(&self, by: &Counters, text: &str) {
        by.add(Stat::Errors, 1);
        let code = text.split_once(' ').map_or("ERR", |(code, _)| code);
        let mut errors = by.errors.lock();
        if let Some(count) = errors.get_mut(code) {
            *count += 1;
            return;
        }
        let mut codes = self.error_codes.lock();
        if codes.contains(code) || codes.len() < MAX_ERROR_CODES {
            codes.insert(code.to_owned());
            errors.insert(code.to_owned(), 1);
        }
    }

    pub fn errors(&self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::<String, u64>::new();
        for thread in self.all.read().iter() {
            for (code, count) in thread.errors.lock().iter() {
                *totals.entry(code.clone()).or_default() += count;
            }
        }
        totals
    }

    pub fn sample(&self) {
        let totals = [Stat::Commands, Stat::BytesRead, Stat::BytesWritten].map(|s| self.total(s));
        let mut samples = self.samples.lock();
        samples.retain(|sample| sample.at.elapsed() <= RATE_WINDOW);
        samples.push_back(Sample { at: Instant::now(), totals });
    }

    /// Commands, bytes read and bytes written per second, of late.
    pub fn rates(&self) -> [f64; 3] {
        let samples = self.samples.lock();
        let Some((old, new)) = samples.front().zip(samples.back()) else { return [0.0; 3] };
        let seconds = (new.at - old.at).as_secs_f64().max(0.001);
        [0, 1, 2].map(|index| new.totals[index].saturating_sub(old.totals[index]) as f64 / seconds)
    }

    pub fn reset(&self) {
        for thread in self.all.read().iter() {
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
            thread.errors.lock().clear();
        }
        self.error_codes.lock().clear();
        self.samples.lock().clear();
    }
}
