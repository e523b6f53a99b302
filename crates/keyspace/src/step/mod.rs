//! One atomic step: its locks, its time, its database and its changes.

mod big_arguments;
mod bulk;
mod changes;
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
mod state;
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
pub use key_mut::{KeyMut, Ttl};
pub use lookup::{text, typed};
pub use prefetch::Target;
pub use state::Source;
use state::State;
use stats::{Counters, Stat};
use store::{Key, Locks, Placement, Tally};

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

    /// Ends a step: lets the observer act, publishes and logs the changes, and unlocks.
    #[inline(always)]
    pub fn commit(&mut self) {
        self.settle();
        self.release();
    }

    /// All of [`Self::commit`] but the unlocking.
    #[inline(always)]
    pub fn settle(&mut self) {
        debug_assert!(!self.is_tentative(), "it must be confirmed or rolled back first");
        if self.state.is_dirty {
            self.settle_changes();
        }
        if self.is_logging() {
            self.append_to_logs();
        }
    }

    #[inline(always)]
    fn settle_changes(&mut self) {
        let state = &self.state;
        let has_put_off_work = !state.pending_events.is_empty() | state.observer.has_work();
        if has_put_off_work | state.is_hiding | state.indexing.has_keys() {
            self.finish_put_off_work();
        }
        if !(self.state.tally.is_empty() && self.state.earlier_tallies.is_empty()) {
            self.publish_tallies();
        }
        self.state.end_telling();
        self.state.is_dirty = false;
    }

    /// An entry in a stream may wake a client, whose command may cause another event.
    #[inline(never)]
    fn finish_put_off_work(&mut self) {
        while !self.state.pending_events.is_empty() || self.state.observer.has_work() {
            self.record_pending_events();
            self.begin_telling();
            O::settle(self);
        }
        if self.state.is_hiding {
            self.stop_hiding();
        }
        if self.state.indexing.has_keys() {
            self.leave_notes();
        }
    }

    #[inline(never)]
    fn publish_tallies(&mut self) {
        if self.state.placement == Placement::BySlot {
            self.review_slots();
        }
        let state = &self.state;
        let totals = state.staging.as_ref().map_or(&state.keyspace.totals, |it| &it.totals);
        totals.publish(state.worker, state.memory_batch, state.tallies());
        self.state.tally = Tally::default();
        if !self.state.earlier_tallies.is_empty() {
            self.state.earlier_tallies = Vec::new();
        }
    }

    /// In a cluster: splits the held stripes that are crowded, and tells eviction of their sizes.
    fn review_slots(&mut self) {
        let state = &mut self.state;
        // The tally is that of the stripe if only one is held, which spares a look at each of its slots.
        let is_one_stripe = self.locks.iter().nth(1).is_none() && state.earlier_tallies.is_empty();
        let weights =
            state.keyspace.eviction.stripe_weights.as_ref().filter(|_| state.staging.is_none());
        self.locks.for_each_mut(|index, stripe| {
            stripe.databases.split_if_crowded(&mut state.tally);
            if is_one_stripe {
                stripe.keys = stripe.keys.saturating_add_signed(state.tally.keys as i32);
                stripe.expiring =
                    stripe.expiring.saturating_add_signed(state.tally.expiring as i32);
            } else {
                let partitions = stripe.databases.of(0);
                stripe.keys = partitions.iter().map(|it| it.table().len() as u32).sum();
                stripe.expiring = partitions.iter().map(|it| it.expiring() as u32).sum();
            }
            if let Some(weights) = weights {
                weights.note(index, stripe.keys as usize, stripe.expiring as usize);
            }
        });
    }

    /// Drops what a step that is cut short would log or announce. The server is stopping.
    pub fn abandon(&mut self) {
        assert!(self.state.keyspace.is_stopped(), "its changes stay in memory");
        self.state.journal.clear();
        self.state.tentative = None;
        self.state.pending_events = Default::default();
        self.state.indexing = Default::default();
        self.state.observer = self.state.observer.sibling();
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

    /// Whether its writes have outrun a snapshot or the indexers, so that [`Self::wait_for_snapshot`]
    /// must be asked.
    #[inline(always)]
    pub fn is_throttled(&self) -> bool {
        self.state.is_throttled
    }

    /// Helps indexers that are behind, and says how long to sleep before asking again.
    /// It must hold nothing meanwhile.
    pub fn wait_for_snapshot(&mut self) -> Option<Duration> {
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
