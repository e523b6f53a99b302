//! One atomic step: its locks, its time, its database and its changes.

mod big_arguments;
mod bulk;
mod changes;
mod commit;
mod due_members;
mod edit;
mod expire;
mod export;
mod indexing;
mod key_mut;
mod locking;
mod logging;
mod lookup;
mod marks;
mod outbox;
mod pending_events;
mod prefetch;
mod preserve;
mod state;
mod strings;
mod telling;
mod tentative;
mod time;

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use big_arguments::BIG_ARGUMENT_MARGIN;
pub use changes::{Circumstances, DatabaseChange, KeyChange, Observer};
use config::Config;
pub use edit::Edit;
pub use export::{Copied, SlotCopy};
pub use key_mut::KeyMut;
pub use lookup::{text, typed};
pub use prefetch::Target;
pub use state::Source;
use state::State;
use stats::{Counters, Stat};
use store::{Key, Locks, Placement};
pub use strings::Ttl;

use crate::access::Access;
use crate::clock::{NANOS_PER_MILLI, Now, unix_time};
use crate::shared::{Keyspace, Mode, Staging, Stripe};

/// How often a writer that waits for a snapshot looks at its queue again.
const LOOK_AT_SNAPSHOT_EVERY: Duration = Duration::from_millis(5);

/// The means to read and change the keyspace atomically. Its owner uses it for one step after another:
///
/// 1. It tries for the stripes of all that it may touch. On a [`store::Conflict`] it awaits
///    [`Self::resolve`] and tries for all again.
/// 2. [`Self::begin`] freezes the time.
/// 3. It looks keys up, and changes them through write guards.
/// 4. [`Self::commit`] lets the observer act, logs the changes, and unlocks.
///
/// Nobody sees a step half done. A thread that may block can leave 1, 2 and 4 to
/// [`Self::with_stripe`] or [`Self::with_everything`].
pub struct Step<O: Observer> {
    pub(crate) locks: Locks<Stripe<O::PerStripe>>,
    pub(crate) state: State<O>,
}

impl<O: Observer> Step<O> {
    /// `worker` picks its lanes in the logs and the totals. Only one thread at a time may write
    /// `counters`.
    pub fn new(
        keyspace: &Arc<Keyspace<O::PerStripe>>,
        observer: O,
        source: Source,
        worker: usize,
        counters: Arc<Counters>,
    ) -> Self {
        let state = State::new(keyspace, observer, source, worker, counters);
        let mut step = Self { locks: keyspace.stripes.locks(), state };
        step.sync_clock();
        step
    }

    /// A step for another thread that helps with the same work, in the same keyspace.
    pub fn sibling(&self, number: usize) -> Self {
        let State { keyspace, observer, source, config, staging, .. } = &self.state;
        let (worker, counters) = (number % config.io_threads, keyspace.stats.spare());
        let sibling = Self::new(keyspace, observer.sibling(), *source, worker, counters);
        match staging {
            Some(staging) => sibling.for_staging(staging),
            None => sibling,
        }
    }

    /// Turns it from the real keyspace to one that is being staged.
    pub fn for_staging(mut self, staging: &Arc<Staging<O::PerStripe>>) -> Self {
        assert!(self.locks.holds_nothing());
        self.locks = staging.stripes.locks();
        self.state.staging = Some(Arc::clone(staging));
        self.state.take_up_settings();
        self
    }

    #[inline(always)]
    pub fn keyspace(&self) -> &Arc<Keyspace<O::PerStripe>> {
        &self.state.keyspace
    }

    pub fn staging(&self) -> Option<&Staging<O::PerStripe>> {
        self.state.staging.as_deref()
    }

    #[inline(always)]
    pub fn source(&self) -> Source {
        self.state.source
    }

    /// Runs `work` as if it came from another source.
    pub fn as_source<T>(&mut self, source: Source, work: impl FnOnce(&mut Self) -> T) -> T {
        let (own, now) = (self.state.source, self.state.now);
        self.set_source(source);
        self.state.now = Now::at(now.0, self.state.latest_due);
        let result = work(self);
        self.set_source(own);
        self.state.now = now;
        result
    }

    fn set_source(&mut self, source: Source) {
        self.state.source = source;
        self.state.take_up_settings();
        self.refresh_mode();
    }

    #[inline(always)]
    pub fn worker(&self) -> usize {
        self.state.worker
    }

    #[inline(always)]
    pub fn counters(&self) -> &Counters {
        &self.state.counters
    }

    /// For a step that moves to another thread, or back. Returns the counters that it had.
    pub fn replace_counters(&mut self, counters: Arc<Counters>) -> Arc<Counters> {
        mem::replace(&mut self.state.counters, counters)
    }

    /// The settings that it goes by.
    #[inline(always)]
    pub fn config(&self) -> &Arc<Config> {
        &self.state.config
    }

    #[inline(always)]
    pub fn has_current_settings(&self) -> bool {
        self.state.version == self.state.keyspace.version()
    }

    #[inline(always)]
    pub fn refresh_settings(&mut self) {
        if !self.has_current_settings() {
            self.state.take_up_settings();
        }
    }

    /// How its entries record their use.
    pub fn access(&self) -> Access {
        self.state.access
    }

    /// CLIENT NO-TOUCH: whether its lookups leave the keys' idle times alone.
    pub fn set_no_touch(&mut self, no_touch: bool) {
        self.state.no_touch = no_touch;
    }

    /// Whether due keys are only hidden from reads, as on a replica or during a pause.
    pub fn keeps_expired(&self) -> bool {
        self.state.keeps_expired
    }

    /// Says whether the command that runs next is one that writes. Only that may remove a due key
    /// that must otherwise be kept.
    #[inline(always)]
    pub fn set_writes(&mut self, writes: bool) {
        self.state.writes = writes;
    }

    #[inline(always)]
    pub fn placement(&self) -> Placement {
        self.state.placement
    }

    /// A name as a key of this keyspace.
    #[inline]
    pub fn key<'a>(&self, name: &'a [u8]) -> Key<'a> {
        self.state.placement.key(name)
    }

    /// The number of the selected database.
    #[inline(always)]
    pub fn db(&self) -> u32 {
        self.state.db()
    }

    #[inline]
    pub fn select(&mut self, db: u32) {
        self.state.select(db);
    }

    /// Runs `work` with another database selected.
    pub fn within<T>(&mut self, db: u32, work: impl FnOnce(&mut Self) -> T) -> T {
        let selected = self.db();
        self.select(db);
        let result = work(self);
        self.select(selected);
        result
    }

    /// Starts a step, once its stripes are held. Says whether the server still runs.
    #[inline(always)]
    pub fn begin(&mut self) -> bool {
        self.freeze_time();
        self.refresh_mode()
    }

    /// Learns of a snapshot or a log that has started while it held no stripe.
    #[inline(always)]
    pub fn refresh_mode(&mut self) -> bool {
        self.state.mode = self.state.keyspace.mode() & self.state.heeded_mode;
        !self.state.mode.contains(Mode::STOPPED)
    }

    /// Whether the running command has changed anything.
    #[inline(always)]
    pub fn has_changed(&self) -> bool {
        self.state.changes > 0
    }

    /// Counts a change to something that is saved with the keys, such as a library of functions.
    pub fn count_change(&mut self) {
        self.state.changes += 1;
    }

    /// Counts all that the running command has changed so far as a single change.
    pub fn count_as_one_change(&mut self) {
        self.state.changes = self.state.changes.min(1);
    }

    /// Ends a command within the step: counts its changes, and says whether there were any.
    #[inline(always)]
    pub fn take_changes(&mut self) -> bool {
        let changes = mem::take(&mut self.state.changes);
        // What a file holds is saved already.
        if self.state.source != Source::File {
            self.counters().add(Stat::Changes, changes);
        }
        changes > 0
    }

    /// Ends a command that has only put back what a file holds.
    pub fn forget_changes(&mut self) {
        self.state.changes = 0;
    }

    #[inline(always)]
    pub fn observer(&self) -> &O {
        &self.state.observer
    }

    /// The step will settle, in case the caller gives the observer work.
    pub fn observer_mut(&mut self) -> (&mut O, Circumstances<'_>) {
        self.state.is_dirty = true;
        self.state.observer_and_circumstances()
    }

    /// What the observer keeps in a held stripe.
    #[inline(always)]
    pub fn observed(&self, stripe: usize) -> Option<&O::PerStripe> {
        Some(&self.locks.get(stripe)?.observed)
    }

    pub fn observed_mut(
        &mut self,
        stripe: usize,
    ) -> Option<(&mut O::PerStripe, &mut O, Circumstances<'_>)> {
        let observed = &mut self.locks.get_mut(stripe)?.observed;
        let (observer, circumstances) = self.state.observer_and_circumstances();
        Some((observed, observer, circumstances))
    }

    /// Whether its writes have outrun a snapshot or the indexers, so that [`Self::throttle`]
    /// must be asked.
    #[inline(always)]
    pub fn is_throttled(&self) -> bool {
        self.state.is_throttled
    }

    /// Helps indexers that are behind, and says how long to sleep before asking again.
    /// It must hold nothing meanwhile.
    pub fn throttle(&mut self) -> Option<Duration> {
        if !self.state.is_throttled {
            return None;
        }
        self.help_indexers();
        let waited = self.state.throttled_since.get_or_insert_with(Instant::now).elapsed();
        let left = self.state.keyspace.snapshot_queue.wait().saturating_sub(waited);
        if left.is_zero() {
            self.state.is_throttled = false;
            self.state.throttled_since = None;
            return None;
        }
        Some(left.min(LOOK_AT_SNAPSHOT_EVERY))
    }

    /// Records a delay for LATENCY, if it reaches the threshold.
    pub fn note_latency(&self, event: &'static str, nanos: u64) {
        let millis = nanos / NANOS_PER_MILLI;
        if (1..=millis).contains(&self.state.config.latency_monitor_threshold) {
            self.state.keyspace.stats.latency.add(event, millis, unix_time().as_secs());
        }
    }
}
