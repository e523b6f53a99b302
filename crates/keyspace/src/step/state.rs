//! All of a step but its locks. It is apart so that a write guard can borrow it beside a stripe.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use config::{Config, EventClasses};
use stats::Counters;
use store::{Entry, Placement, Tally};

use super::big_arguments::BigArguments;
use super::changes::{Circumstances, Observer};
use super::indexing::Indexing;
use super::marks::Obstacle;
use super::pending_events::PendingEvents;
use super::tentative::Tentative;
use crate::access::Access;
use crate::clock::{Clock, Now};
use crate::log::{AofWatermark, Journal, Logs, Record};
use crate::rules::Rules;
use crate::shared::{Conditions, Keyspace, Mode, SlotStates, Staging};

/// Where a step's work comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Client,
    /// The stream of this replica's primary.
    Primary,
    /// The append-only file. Nothing of it is logged or announced again.
    File,
    /// The slots that another shard sends. It is logged, but that shard has sent its events.
    Import,
    /// The server's own work: expiry, eviction, snapshots and the like.
    Background,
}

impl Source {
    /// Whether the work was accepted before. No limit for clients applies to it, and it sees no key
    /// expire but where its log says so.
    #[inline]
    pub fn is_replayed(self) -> bool {
        matches!(self, Self::Primary | Self::File | Self::Import)
    }
}

pub(crate) struct State<O: Observer> {
    // What the running step has done so far.
    /// How many changes the running command has made.
    pub(crate) changes: usize,
    /// The step has something to settle.
    pub(crate) is_dirty: bool,
    /// The running command is one that writes.
    pub(crate) writes: bool,
    /// What it has changed in the selected database, and in those that were selected before.
    pub(crate) tally: Tally,
    pub(super) earlier_tallies: Vec<(u32, Tally)>,
    pub(crate) journal: Journal,
    pub(super) pending_events: PendingEvents,
    /// It has hidden something that is due: behind a shadow, or in one of these collections.
    pub(super) is_hiding: bool,
    pub(super) hiding_collections: Vec<(u32, Box<[u8]>)>,
    pub(super) indexing: Indexing,
    pub(super) obstacle: Option<Obstacle>,
    /// The stripe that readers of the totals wait for, once it has told a client of its changes.
    pub(super) telling: Option<usize>,
    pub(super) is_in_script: bool,
    pub(super) tentative: Option<Box<Tentative>>,
    pub(super) observer: O,

    // Its time.
    pub(crate) now: Now,
    pub(super) clock: Clock,
    /// The clock's last reading, in Unix nanoseconds.
    pub(super) nanos: u64,
    /// When the running step began.
    pub(super) began_nanos: u64,

    // What lasts from one step to the next.
    db: u32,
    pub(super) source: Source,
    pub(crate) worker: usize,
    pub(crate) counters: Arc<Counters>,
    pub(crate) keyspace: Arc<Keyspace<O::PerStripe>>,
    /// Its locks are those of this keyspace in place of the real one.
    pub(crate) staging: Option<Arc<Staging<O::PerStripe>>>,
    pub(crate) placement: Placement,
    pub(super) aof_watermark: AofWatermark,
    /// In strong mode, the last step of the replication log that it may have seen.
    pub(super) replication_watermark: u64,
    pub(super) big_arguments: BigArguments,
    /// A snapshot has fallen behind its writes, and since when it has been waiting for that.
    pub(super) is_throttled: bool,
    pub(super) throttled_since: Option<Instant>,
    /// CLIENT NO-TOUCH.
    pub(super) no_touch: bool,

    // Its copy of the settings, and what follows from them and from its source.
    pub(crate) version: u64,
    pub(crate) config: Arc<Config>,
    pub(crate) conditions: Conditions,
    /// As of when it took its stripes.
    pub(crate) mode: Mode,
    /// The flags of the mode that concern it.
    pub(super) heeded_mode: Mode,
    /// No later deadline counts as reached, whatever the time.
    pub(super) latest_due: u64,
    pub(crate) access: Access,
    /// The events that a rule or a subscriber may want to hear of.
    pub(super) wanted_events: EventClasses,
    /// The XNOTIFY rules that it applies. None on a replica, which gets entries from its primary.
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) slot_states: SlotStates,
    /// What is due is hidden from commands that only read, but not removed.
    pub(crate) keeps_expired: bool,
    /// It is a client of a writable replica, whose deadlines no primary will act on.
    pub(super) owns_deadlines: bool,
    pub(super) is_strong: bool,
    /// `maxmemory`, or 0 if it evicts nothing.
    pub(crate) memory_limit: usize,
    pub(super) memory_batch: usize,
}

impl<O: Observer> State<O> {
    pub(super) fn new(
        keyspace: &Arc<Keyspace<O::PerStripe>>,
        observer: O,
        source: Source,
        worker: usize,
        counters: Arc<Counters>,
    ) -> Self {
        let mut state = Self {
            changes: 0,
            is_dirty: false,
            writes: false,
            tally: Tally::default(),
            earlier_tallies: Vec::new(),
            journal: Journal::default(),
            pending_events: PendingEvents::default(),
            is_hiding: false,
            hiding_collections: Vec::new(),
            indexing: Indexing::default(),
            obstacle: None,
            telling: None,
            is_in_script: false,
            tentative: None,
            observer,
            now: Now::default(),
            clock: Clock::new(),
            nanos: 0,
            began_nanos: 0,
            db: 0,
            source,
            worker,
            counters,
            keyspace: Arc::clone(keyspace),
            staging: None,
            placement: keyspace.placement,
            aof_watermark: AofWatermark::default(),
            replication_watermark: 0,
            big_arguments: BigArguments::default(),
            is_throttled: false,
            throttled_since: None,
            no_touch: false,
            version: 0,
            config: keyspace.config(),
            conditions: Conditions::default(),
            mode: Mode::empty(),
            heeded_mode: Mode::all(),
            latest_due: u64::MAX,
            access: Access::Recency,
            wanted_events: EventClasses::empty(),
            rules: None,
            slot_states: SlotStates::default(),
            keeps_expired: false,
            owns_deadlines: false,
            is_strong: false,
            memory_limit: 0,
            memory_batch: 0,
        };
        state.take_up_settings();
        state
    }

    #[cold]
    pub(super) fn take_up_settings(&mut self) {
        // The version is read first, so that a change in between is found at the next look.
        self.version = self.keyspace.version();
        let settings = self.keyspace.settings();
        let (config, conditions) = (settings.config, settings.conditions);
        let is_silent =
            matches!(self.source, Source::File | Source::Import) || self.staging.is_some();

        self.heeded_mode = match self.source {
            _ if self.staging.is_some() => Mode::empty(),
            Source::File => Mode::all() - Mode::of(Logs::all()) - Mode::INDEXED,
            Source::Import => Mode::all() - Mode::EXPORT_LOG,
            Source::Client | Source::Primary | Source::Background => Mode::all(),
        };
        self.latest_due = if self.source.is_replayed() { 0 } else { u64::MAX };
        self.access = Access::of(&config);
        let applies_rules = !(settings.rules.is_empty() || conditions.is_replica || is_silent);
        self.rules = applies_rules.then_some(settings.rules);
        self.wanted_events =
            if is_silent { EventClasses::empty() } else { config.notify_keyspace_events };
        if applies_rules {
            self.wanted_events |= EventClasses::all() - EventClasses::KEY_MISS;
        }
        self.keeps_expired = conditions.is_replica || conditions.is_paused;
        self.owns_deadlines =
            conditions.is_replica && !config.replica_read_only && self.source == Source::Client;
        self.is_strong = config.is_strong();
        let evicts = !(conditions.is_replica && config.replica_ignore_maxmemory);
        self.memory_limit = if evicts { config.maxmemory as usize } else { 0 };
        self.memory_batch = self.keyspace.totals.batch_for(self.memory_limit);
        self.slot_states = settings.slot_states;
        self.config = config;
        self.conditions = conditions;
    }

    #[inline(always)]
    pub(crate) fn db(&self) -> u32 {
        self.db
    }

    #[inline]
    pub(crate) fn select(&mut self, db: u32) {
        if db != self.db && !self.tally.is_empty() {
            self.earlier_tallies.push((self.db, mem::take(&mut self.tally)));
        }
        self.db = db;
    }

    /// What it has changed and not yet published, by database.
    #[inline]
    pub(super) fn tallies(&self) -> impl Iterator<Item = (u32, &Tally)> {
        let earlier = self.earlier_tallies.iter().map(|(db, tally)| (*db, tally));
        earlier.chain([(self.db, &self.tally)])
    }

    #[inline(always)]
    pub(super) fn observer_and_circumstances(&mut self) -> (&mut O, Circumstances<'_>) {
        let circumstances = Circumstances {
            db: self.db,
            worker: self.worker,
            is_replayed: self.source.is_replayed(),
            config: &self.config,
            counters: &self.counters,
            observes_every_key: self.mode.contains(Mode::OBSERVES_EVERY_KEY),
        };
        (&mut self.observer, circumstances)
    }

    #[inline(always)]
    pub(super) fn epoch(&self) -> bool {
        self.mode.contains(Mode::EPOCH)
    }

    /// Logs a change that is not the running command's own.
    #[inline]
    pub(super) fn log(&mut self, write: impl FnOnce(&mut Record)) {
        self.journal.add(self.mode.logs(), self.db, 1, |out| Record::write(out, write));
    }

    /// Whether the policy, its slot and the rules let this key be evicted.
    pub(crate) fn may_evict(&self, db: u32, entry: &Entry) -> bool {
        let is_candidate =
            entry.deadline().is_some() || !self.config.maxmemory_policy.is_volatile();
        is_candidate
            && !self.slot_states.freezes(entry.key())
            && !self.rules.as_ref().is_some_and(|rules| rules.spare(db, entry))
    }
}
