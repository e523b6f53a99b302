//! Taking a step's stripes. The rules are in `store::locks`.

use std::ops::Range;

use store::{Conflict, Key, STRIPES, stripe_of_slot};

use super::changes::Observer;
use super::{Source, Step};
use crate::clock::{NANOS_PER_MILLI, unix_time};
use crate::threads;

type Locked = Result<(), Conflict>;

impl<O: Observer> Step<O> {
    /// Tries for a stripe, for work that names no key of it.
    #[inline(always)]
    pub fn try_lock(&mut self, stripe: usize) -> Locked {
        self.locks.try_lock(stripe)
    }

    pub fn try_lock_slot(&mut self, slot: u16) -> Locked {
        self.try_lock(stripe_of_slot(slot))
    }

    /// Tries for a key that is to be read.
    #[inline(always)]
    pub fn try_lock_key(&mut self, key: Key) -> Locked {
        self.locks.try_lock(key.hash.stripe())?;
        if self.locks.is_flagged(key.hash.stripe()) { self.check_unmarked(key) } else { Ok(()) }
    }

    /// Tries for a key that is to be changed, and for the streams that would record that.
    #[inline(always)]
    pub fn try_lock_key_to_write(&mut self, key: Key) -> Locked {
        self.try_lock_key(key)?;
        self.try_lock_streams(key.name)
    }

    /// Tries for the streams that a change to this key may feed.
    #[inline(always)]
    pub(crate) fn try_lock_streams(&mut self, key: &[u8]) -> Locked {
        if self.state.rules.is_some() { self.try_lock_streams_of_rules(key) } else { Ok(()) }
    }

    #[inline(never)]
    fn try_lock_streams_of_rules(&mut self, key: &[u8]) -> Locked {
        // They are moved out and back, since a clone would write a count that all workers share.
        let rules = self.state.rules.take();
        let mut streams = rules.iter().flat_map(|rules| rules.streams_fed_by(key));
        let locked = streams.try_for_each(|stream| self.try_lock_key(stream));
        drop(streams);
        self.state.rules = rules;
        locked
    }

    /// Tries for every stripe, with no MIGRATE under way.
    pub fn try_lock_all(&mut self) -> Locked {
        self.locks.try_lock_all()?;
        self.check_nothing_marked()
    }

    /// As [`Self::try_lock_all`], and no script is running either, not even one without a stripe.
    pub fn try_be_alone(&mut self) -> Locked {
        self.try_take_token().and_then(|()| self.try_lock_all())
    }

    /// Tries for the wide token. A file is replayed with every stripe held, and so does without.
    #[inline]
    pub fn try_take_token(&mut self) -> Locked {
        if self.source() == Source::File { Ok(()) } else { self.locks.try_take_token() }
    }

    #[inline]
    pub fn has_token(&self) -> bool {
        self.locks.has_token()
    }

    /// Whether a key may be looked up and changed. Only a blocked command that another client runs
    /// has keys that may not. It skips those, as whoever writes them serves it.
    pub fn holds(&self, key: Key) -> bool {
        let streams = self.state.rules.iter().flat_map(|rules| rules.streams_fed_by(key.name));
        streams.chain([key]).all(|key| self.locks.holds(key.hash.stripe()) && !self.is_marked(key))
    }

    pub fn holds_nothing(&self) -> bool {
        self.locks.holds_nothing()
    }

    pub fn holds_all(&self) -> bool {
        self.locks.holds_all()
    }

    #[track_caller]
    pub(crate) fn assert_holds_all(&self) {
        assert!(self.holds_all(), "every stripe must be held");
    }

    /// Whether it has queued for what it holds. Letting go would waste that.
    pub fn has_waited(&self) -> bool {
        self.locks.has_waited()
    }

    /// Waits until it is worth trying again for all that it needs. It may lose any stripe meanwhile,
    /// so it must not have changed anything yet. The wait may be cancelled at any point.
    pub async fn resolve(&mut self, conflict: Conflict) {
        self.locks.resolve(conflict).await;
        if conflict == Conflict::Flagged {
            self.wait_for_marks().await;
        }
    }

    /// Blocks until a script that holds the token and is under way has what it has met a conflict over.
    ///
    /// The time moves on meanwhile. With `has_seen_keys`, no key that it holds expires because of that.
    pub fn wait_keeping_all(&mut self, conflict: Conflict, has_seen_keys: bool) {
        let seen = self.locks.iter().filter(|_| has_seen_keys);
        let deadlines = seen.filter_map(|stripe| stripe.databases.earliest_deadline());
        let first_kept = deadlines.min().unwrap_or(u64::MAX);
        // Handing the worker to another thread takes longer than most holders do.
        if !self.locks.spin_keeping_all(conflict) {
            threads::step_aside(|| match conflict {
                Conflict::Flagged => self.finish_others_migration(),
                _ => pollster::block_on(self.locks.wait_keeping_all(conflict)),
            });
        }
        let now = self.now();
        self.set_clock(unix_time());
        let first_kept = first_kept.min(self.state.latest_due.saturating_add(1));
        self.state.now = now.after_waiting(self.nanos() / NANOS_PER_MILLI, first_kept);
    }

    /// Lets go of all that it holds, without ending a step.
    #[inline(always)]
    pub fn release(&mut self) {
        debug_assert!(self.state.tally.is_empty(), "a change must be settled before it is seen");
        debug_assert!(self.state.telling.is_none(), "a step that has told of a change must settle");
        self.locks.release();
    }

    /// Blocks until `try_lock` succeeds. A worker's connection must await [`Self::resolve`] instead.
    #[inline]
    pub fn lock_blocking(&mut self, try_lock: impl Fn(&mut Self) -> Locked) {
        while let Err(conflict) = try_lock(self) {
            self.resolve_blocking(conflict);
        }
    }

    #[cold]
    pub fn resolve_blocking(&mut self, conflict: Conflict) {
        // Only other loaders hold a staged stripe, each for a moment, and nobody reviews its waiters.
        if self.state.staging.is_some() {
            return std::thread::yield_now();
        }
        threads::step_aside(|| pollster::block_on(self.resolve(conflict)));
        self.sync_clock();
    }

    /// Runs `work` as one step with every stripe held. A command that holds them all may call this.
    pub fn with_everything<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.holds_all() {
            return work(self);
        }
        self.holding(Self::try_lock_all, |step| step.with_fresh_time_and_settings(work))
    }

    /// As [`Self::with_everything`], between scripts too. The caller holds nothing.
    pub fn alone<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.holding(Self::try_be_alone, |step| step.with_fresh_time_and_settings(work))
    }

    fn with_fresh_time_and_settings<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.refresh_settings();
        self.sync_clock();
        work(self)
    }

    /// Runs `work` as one step with a stripe held.
    #[inline]
    pub fn with_stripe<T>(&mut self, stripe: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.holding(|step| step.try_lock(stripe), work)
    }

    #[inline]
    fn holding<T>(
        &mut self,
        try_lock: impl Fn(&mut Self) -> Locked,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if self.holds_all() {
            return work(self);
        }
        self.lock_blocking(try_lock);
        self.begin();
        let result = work(self);
        self.commit();
        result
    }

    /// Lends a range of its stripes to another thread's step, and begins that as a part of its own.
    pub fn lend(&mut self, stripes: Range<usize>, part: &mut Self) {
        self.locks.hand_over(stripes, &mut part.locks);
        part.refresh_settings();
        part.sync_clock();
        part.state.mode = self.state.mode;
    }

    /// Takes back what it has lent. The part's changes become its own, to be logged and counted with it.
    pub fn take_back(&mut self, part: &mut Self) {
        self.state.journal.take_over(&mut part.state.journal);
        self.state.indexing.take_over(&mut part.state.indexing);
        part.finish_put_off_work();
        let tallies = part.state.tallies().map(|(db, tally)| (db, tally.clone()));
        self.state.earlier_tallies.extend(tallies);
        part.state.tally = Default::default();
        part.state.earlier_tallies.clear();
        self.state.is_throttled |= std::mem::take(&mut part.state.is_throttled);
        self.state.is_dirty = true;
        if let Some(stripe) = part.state.telling {
            self.state.begin_telling(stripe);
            part.state.end_telling();
        }
        part.locks.hand_over(0..STRIPES, &mut self.locks);
    }
}
