//! What all the steps of one server share.

mod alarm;
mod eviction_hints;
mod export;
mod indexes;
mod migration;
mod own_deadlines;
mod slot_states;
mod snapshot_queue;
mod staging;
mod stripe;
mod stripe_weights;

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU64};
use std::sync::{Arc, OnceLock};

pub(crate) use alarm::Alarm;
use config::Config;
pub(crate) use eviction_hints::{DefragPressure, EvictionHints, Victim};
pub use export::Export;
pub(crate) use export::Stage;
use indexes::CurrentIndexes;
pub use indexes::{INDEXES_FIELD, IndexBytes, Indexer, Indexes, Noted, StoredIndexes, Upheaval};
pub use migration::Migration;
pub(crate) use migration::Migrations;
use own_deadlines::OwnDeadlines;
use parking_lot::RwLock;
use rdb::ModuleTypes;
pub use slot_states::{SlotState, SlotStates};
pub(crate) use snapshot_queue::SnapshotQueue;
pub use staging::Staging;
use stats::Stats;
use store::{Placement, Stripes};
pub(crate) use stripe::{Shadow, Stripe};

use crate::error::Result;
use crate::lazyfree::Lazyfree;
use crate::log::{Log, Logs};
use crate::rules::outbox::{Contents, Outbox};
use crate::rules::{Rule, Rules, Vocabulary};
use crate::totals::Totals;

bitflags::bitflags! {
    /// What a step must know once it holds its stripes. A flag is set only with all of them held.
    #[derive(Clone, Copy)]
    pub(crate) struct Mode: u16 {
        const AOF_LOG = Logs::AOF.bits() as u16;
        const REPLICATION_LOG = Logs::REPLICATION.bits() as u16;
        const EXPORT_LOG = Logs::EXPORT.bits() as u16;
        const SNAPSHOT = 256;
        const EPOCH = 8;
        /// The last snapshot has been taken, so no step may begin any more.
        const STOPPED = 16;
        /// The observer wants to hear of every key. This one needs no stripe to be set.
        const OBSERVES_EVERY_KEY = 32;
        /// There are search indexes.
        const INDEXED = 64;
        /// Nor does this one.
        const OUTBOX_FULL = 128;
    }
}

impl Mode {
    #[inline(always)]
    pub(crate) fn logs(self) -> Logs {
        Logs::from_bits_truncate(self.bits() as u8)
    }

    pub(crate) fn of(logs: Logs) -> Self {
        Self::from_bits_retain(logs.bits().into())
    }
}

/// The server's state, as far as it decides who may remove a key.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Conditions {
    pub is_loading: bool,
    /// The data must stay as it is, without even expiry or eviction.
    pub is_paused: bool,
    pub is_replica: bool,
}

/// Everything that a step keeps a copy of between changes.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) config: Arc<Config>,
    pub(crate) conditions: Conditions,
    pub(crate) rules: Arc<Rules>,
    pub(crate) slot_states: SlotStates,
}

/// All the keys of a server, and what is kept about them.
///
/// `P` is what the [`crate::Observer`] keeps under each stripe's lock.
pub struct Keyspace<P> {
    pub stats: Stats,
    pub totals: Totals,
    pub aof_log: Log,
    /// It has numbers of its own, as some effects go to only one of the logs.
    pub replication_log: Log,
    pub export: Export,
    pub lazyfree: Lazyfree,
    pub outbox: Outbox,
    pub placement: Placement,
    pub module_types: ModuleTypes,
    pub module_indexes: store::ModuleIndexes,
    pub indexer: OnceLock<Arc<dyn Indexer>>,
    pub(crate) indexes: CurrentIndexes,
    pub(crate) stripes: Stripes<Stripe<P>>,
    pub(crate) alarm: Alarm,
    pub(crate) snapshot_queue: SnapshotQueue,
    pub(crate) own_deadlines: OwnDeadlines,
    pub(crate) migrations: Migrations,
    pub(crate) eviction: EvictionHints,
    pub(crate) defrag: DefragPressure,
    /// How often a database has been emptied.
    pub(crate) flushes: AtomicU64,
    mode: AtomicU16,
    settings: RwLock<Settings>,
    /// Lets a step keep its copy of the settings at the cost of one load.
    version: AtomicU64,
}

impl<P: Default> Keyspace<P> {
    /// An empty keyspace. Its keys expire on time once a thread runs an [`crate::Expirer`].
    pub fn new(config: Config, stats: Stats, module_types: ModuleTypes) -> io::Result<Self> {
        let workers = config.io_threads;
        Ok(Self {
            stats,
            totals: Totals::new(workers),
            aof_log: Log::new(workers),
            replication_log: Log::new(workers),
            export: Export::new(workers, config.cluster_enabled),
            lazyfree: Lazyfree::start()?,
            outbox: Outbox::default(),
            placement: if config.cluster_enabled { Placement::BySlot } else { Placement::ByHash },
            module_types,
            module_indexes: Default::default(),
            indexer: OnceLock::new(),
            indexes: CurrentIndexes::default(),
            stripes: Stripes::default(),
            alarm: Alarm::default(),
            snapshot_queue: SnapshotQueue::new(workers),
            own_deadlines: OwnDeadlines::default(),
            migrations: Migrations::default(),
            eviction: EvictionHints::new(&config),
            defrag: DefragPressure::default(),
            flushes: AtomicU64::new(0),
            mode: AtomicU16::new(0),
            settings: RwLock::new(Settings {
                config: Arc::new(config),
                conditions: Conditions::default(),
                rules: Arc::default(),
                slot_states: SlotStates::default(),
            }),
            version: AtomicU64::new(0),
        })
    }
}

impl<P> Keyspace<P> {
    #[inline(always)]
    pub(crate) fn mode(&self) -> Mode {
        Mode::from_bits_retain(self.mode.load(Acquire))
    }

    pub(crate) fn set_mode(&self, flags: Mode, on: bool) {
        if on {
            self.mode.fetch_or(flags.bits(), Release);
        } else {
            self.mode.fetch_and(!flags.bits(), Release);
        }
    }

    /// Lets no step begin any more. Those that have begun go on.
    pub fn stop(&self) {
        self.set_mode(Mode::STOPPED, true);
    }

    pub fn is_stopped(&self) -> bool {
        self.mode().contains(Mode::STOPPED)
    }

    /// Has the observer told of a change to any key, and not only in the stripes that it follows.
    pub fn observe_every_key(&self, on: bool) {
        self.set_mode(Mode::OBSERVES_EVERY_KEY, on);
    }

    /// It moves whenever anything changes that steps or clients keep a copy of.
    #[inline(always)]
    pub fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// Has every step and every client renew its copies. None that locks a stripe after this goes by
    /// the old ones.
    pub fn announce_change(&self) {
        self.version.fetch_add(1, Release);
        self.alarm.ring();
    }

    pub(crate) fn settings(&self) -> Settings {
        self.settings.read().clone()
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.settings.read().config)
    }

    /// [`Self::announce_change`] must follow.
    pub fn set_config(&self, config: Config) {
        self.review_outbox(&config);
        self.settings.write().config = Arc::new(config);
        self.eviction.is_barren.store(false, Relaxed);
    }

    /// [`Self::announce_change`] must follow.
    pub fn set_conditions(&self, conditions: Conditions) {
        let old = std::mem::replace(&mut self.settings.write().conditions, conditions);
        if old.is_replica && !conditions.is_replica {
            self.own_deadlines.clear();
            self.outbox.start_history();
        }
    }

    /// Every stripe must be held, and [`Self::announce_change`] must follow.
    pub fn set_slot_states(&self, states: SlotStates) {
        self.settings.write().slot_states = states;
        self.eviction.is_barren.store(false, Relaxed);
    }

    /// It moves whenever a database is emptied, which happens only with every stripe held.
    pub fn flushes(&self) -> u64 {
        self.flushes.load(Relaxed)
    }

    pub(crate) fn review_outbox(&self, config: &Config) {
        // Under the outbox's lock, so that the last of several reviews decides.
        self.outbox.with_bytes(|bytes| {
            let is_full = bytes >= config.xnotify_outbox_limit;
            if is_full != self.mode().contains(Mode::OUTBOX_FULL) {
                self.set_mode(Mode::OUTBOX_FULL, is_full);
            }
        });
    }

    pub(crate) fn replace_outbox(&self, contents: Contents) {
        self.outbox.replace(contents);
        self.review_outbox(&self.config());
    }

    /// Drops the outbox's entries and receipts, without logging that. Every stripe must be held.
    pub fn clear_outbox(&self) {
        self.replace_outbox(Contents::default());
    }

    pub fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.settings.read().rules)
    }

    /// The caller is alone with the keyspace, or loads it.
    pub fn set_rules(&self, rules: Rules) {
        self.settings.write().rules = Arc::new(rules);
        self.announce_change();
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary { placement: self.placement, module_types: self.module_types }
    }

    /// From the words of XNOTIFY CREATE.
    pub fn parse_rule(&self, db: u32, words: &[&[u8]]) -> Result<Rule> {
        Rule::parse(db, words, self.vocabulary())
    }

    /// From what [`Rules::encode`] gives.
    pub fn decode_rules(&self, bytes: &[u8]) -> Result<Rules> {
        Rules::decode(bytes, self.config().databases, self.vocabulary())
    }

    /// With `false`, keys are left to be expired by the commands that meet them.
    pub fn set_active_expiry(&self, on: bool) {
        self.alarm.pause(!on);
    }

    /// With `true`, the timer waits. A cluster's node does not know every rule until it is appointed.
    pub fn hold_expiry(&self, is_held: bool) {
        self.alarm.is_held.store(is_held, Release);
        self.alarm.ring();
    }

    /// The memory that counts against `maxmemory`.
    pub fn used_memory(&self) -> usize {
        self.totals.memory_seen_by(0)
    }

    /// The memory of the stripes themselves, which an empty server has too.
    pub fn fixed_bytes(&self) -> usize {
        self.stripes.bytes()
    }

    pub fn lock_wakeups_by_timer(&self) -> u64 {
        self.stripes.wakeups_by_timer()
    }

    pub fn is_defrag_running(&self) -> bool {
        self.defrag.is_running.load(Relaxed)
    }

    /// If some stripe is held for more than a moment, waits for it as a client's command would.
    pub async fn wait_for_a_held_stripe(&self) {
        let (mut locks, start) = (self.stripes.locks(), fastrand::usize(..store::STRIPES));
        let conflict = (start..store::STRIPES).chain(0..start).find_map(|stripe| {
            let conflict = locks.try_lock(stripe).err();
            locks.release();
            conflict
        });
        if let Some(conflict) = conflict {
            locks.resolve(conflict).await;
        }
    }
}

/// Where the small form of each type ends.
#[inline]
pub fn small_form_limits(config: &Config) -> rdb::Limits {
    let packed = |entries, value| store::Limits { entries, value };
    rdb::Limits {
        hash: packed(config.hash_max_listpack_entries, config.hash_max_listpack_value),
        set: store::SetLimits {
            integers: config.set_max_intset_entries,
            packed: packed(config.set_max_listpack_entries, config.set_max_listpack_value),
        },
        sorted_set: packed(config.zset_max_listpack_entries, config.zset_max_listpack_value),
        list: store::ListLimit(config.list_max_listpack_size),
        stream: store::StreamLimits {
            entries: config.stream_node_max_entries,
            bytes: config.stream_node_max_bytes,
        },
    }
}
