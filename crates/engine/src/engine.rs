//! What all the clients of one server share.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use parking_lot::{Mutex, RwLock};
use store::{Placement, Stripes};

use crate::acl::{Acl, rename_commands};
use crate::args::Args;
use crate::command::{Family, Table};
use crate::config::Config;
use crate::context::Context;
use crate::db::Stripe;
use crate::disposal::Disposal;
use crate::error::Result;
use crate::expiry::Alarm;
use crate::info::Section;
use crate::log::Log;
use crate::memory::Memory;
use crate::observe::latency::Latency;
use crate::observe::monitor::Monitors;
use crate::observe::slow_log::SlowLog;
use crate::peer::{Origin, Peers};
use crate::pubsub::Channels;
use crate::replica::OwnDeadlines;
use crate::restrictions::Restrictions;
use crate::rules::CurrentRules;
use crate::scripting::Scripting;
use crate::snapshot::Aux;
use crate::snapshot_queue::Saved;
use crate::stats::Stats;
use crate::stripe_weights::StripeWeights;
use crate::tidier::Tidying;
use crate::tracking::Tracking;
use crate::victims::{Shortlist, SparedStripes};

/// The program around the engine, which owns the sockets and the files.
pub trait Host: Any + Send + Sync {
    /// The commands that it adds.
    fn families(&self, config: &Config) -> &'static [&'static Family];
    /// The sections and fields that it adds to INFO.
    fn sections(&self) -> &'static [Section];
    /// Puts a change of settings into effect, or refuses it.
    fn reconfigure(&self, engine: &Engine, old: &Config, new: &mut Config) -> Result;
    /// Runs a subcommand of DEBUG that the engine does not know, with every stripe held.
    fn debug(&self, ctx: &mut Context, args: Args) -> Result;
    /// Runs work that may park this thread, while the worker's other connections go on.
    fn step_aside(&self, work: &mut dyn FnMut());
    /// Hands the worker's other connections to another thread, for the rest of the running command.
    fn leave_worker(&self);
    /// Whether a client has closed its end of a connection that is still open here.
    fn has_hung_up(&self, origin: &Origin) -> bool;
    /// FLUSHALL has run, and still holds every stripe.
    fn flushed_all(&self, ctx: &mut Context);
    /// The feed has a new step, and [`Log::arm`] has asked to hear of that.
    fn feed_grew(&self);
    /// Sends a client's message to the other nodes of a cluster, or to those of this shard.
    fn broadcast(&self, is_sharded: bool, channel: &[u8], message: &[u8]) -> Result;
    /// The aux fields that tell where in the replication stream the data stands. Every stripe is
    /// held, and all that has changed is in the feed.
    fn describe_position(&self, engine: &Engine) -> Vec<Aux>;
    /// The memory of the log on its way to the AOF and the replicas.
    fn log_bytes(&self, engine: &Engine) -> usize;
    /// The memory that the system has given the process, if it tells.
    fn resident_bytes(&self) -> Option<usize>;
}

bitflags::bitflags! {
    /// What a command must know once it holds its stripes. A flag is set only with all of them held.
    #[derive(Clone, Copy)]
    pub(crate) struct Mode: u8 {
        const LOGGING = 1;
        const SNAPSHOT = 2;
        const EPOCH = 4;
        /// The last snapshot has been taken, so no command may run any more.
        const STOPPED = 8;
        /// Some client follows the changes to a prefix. This one needs no stripe to be set.
        const BROADCASTING = 16;
        const FEEDING = 32;
        const RECORDING = Self::LOGGING.bits() | Self::FEEDING.bits();
    }
}

pub struct Engine {
    pub commands: Table,
    pub stats: Stats,
    /// The effects for the append-only file.
    pub log: Log,
    /// The effects for replicas. It has numbers of its own, as some effects go to only one of them.
    pub feed: Log,
    pub(crate) placement: Placement,
    pub(crate) own_deadlines: OwnDeadlines,
    pub(crate) acl: Acl,
    pub(crate) rules: CurrentRules,
    pub(crate) saved: Saved,
    pub(crate) scripting: Scripting,
    mode: AtomicU8,
    restrictions: RwLock<Arc<Restrictions>>,
    pub(crate) memory: Memory,
    /// By worker.
    pub(crate) shortlists: Box<[Shortlist]>,
    pub(crate) spared_stripes: SparedStripes,
    /// In a cluster.
    pub(crate) stripe_weights: Option<Box<StripeWeights>>,
    pub(crate) tidying: Tidying,
    pub(crate) tracking: Tracking,
    pub(crate) monitors: Monitors,
    pub(crate) slow_log: SlowLog,
    pub(crate) latency: Latency,
    pub(crate) skips_checksums: AtomicBool,
    pub(crate) skips_chores: AtomicBool,
    pub(crate) keyspace: Stripes<Stripe>,
    pub(crate) peers: Peers,
    pub(crate) channels: Channels,
    pub(crate) alarm: Alarm,
    pub(crate) disposal: Disposal,
    pub(crate) host: Arc<dyn Host>,
    config: RwLock<Arc<Config>>,
    /// Lets a session keep its copy of the settings and the restrictions at the cost of one load.
    config_version: AtomicU64,
    reconfiguring: Mutex<()>,
}

impl Engine {
    /// An empty engine. Keys expire on time once a thread runs [`crate::Timer::run`].
    pub fn new(config: Config, host: Arc<dyn Host>) -> std::io::Result<Arc<Self>> {
        let mut commands =
            Table::new(config.families().iter().chain(host.families(&config)).copied());
        rename_commands(&mut commands, &config.rename_command).map_err(std::io::Error::other)?;
        let acl = Acl::new(&config, &commands).map_err(std::io::Error::other)?;
        let stats = Stats::new(config.io_threads, commands.all().len());
        Ok(Arc::new(Self {
            stats,
            commands,
            acl,
            rules: CurrentRules::default(),
            log: Log::new(config.io_threads),
            feed: Log::new(config.io_threads),
            placement: config.placement(),
            own_deadlines: OwnDeadlines::default(),
            saved: Saved::default(),
            scripting: Scripting::new(config.io_threads),
            mode: AtomicU8::new(0),
            restrictions: RwLock::default(),
            memory: Memory::new(config.io_threads),
            shortlists: (0..config.io_threads).map(|_| Shortlist::default()).collect(),
            spared_stripes: SparedStripes::default(),
            stripe_weights: config.cluster_enabled.then(Box::default),
            tidying: Tidying::default(),
            tracking: Tracking::default(),
            monitors: Monitors::default(),
            slow_log: SlowLog::default(),
            latency: Latency::default(),
            skips_checksums: AtomicBool::new(false),
            skips_chores: AtomicBool::new(false),
            keyspace: Stripes::default(),
            peers: Peers::default(),
            channels: Channels::default(),
            alarm: Alarm::default(),
            disposal: Disposal::start()?,
            host,
            config: RwLock::new(Arc::new(config)),
            config_version: AtomicU64::new(0),
            reconfiguring: Mutex::new(()),
        }))
    }

    /// The host, for its own commands and sections.
    ///
    /// # Panics
    /// If the engine was made with another type of host.
    pub fn host<H: Host>(&self) -> &H {
        (&*self.host as &dyn Any).downcast_ref().expect("a host asks only for itself")
    }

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

    pub fn restrictions(&self) -> Arc<Restrictions> {
        Arc::clone(&self.restrictions.read())
    }

    /// No command that locks a stripe after this goes by the old restrictions.
    pub fn restrict(&self, change: impl FnOnce(&mut Restrictions)) {
        let mut restrictions = self.restrictions.write();
        let before = Arc::clone(&restrictions);
        change(Arc::make_mut(&mut restrictions));
        let has_changed = *restrictions != before;
        if has_changed {
            self.announce_change();
        }
        if before.replica.is_some() && restrictions.replica.is_none() {
            self.own_deadlines.clear();
        }
        drop(restrictions);
        if has_changed && before.is_paused() {
            self.peers.all().iter().for_each(|peer| peer.signal());
        }
    }

    /// Has every context look at the settings, the restrictions, the monitors and its user again.
    pub(crate) fn announce_change(&self) {
        self.config_version.fetch_add(1, Release);
        self.alarm.ring();
    }

    /// Whether the checksums of files and payloads are checked. Only DEBUG turns that off.
    pub fn checks_checksums(&self) -> bool {
        !self.skips_checksums.load(Acquire)
    }

    /// Has every connection close.
    pub fn disconnect_all(&self) {
        self.peers.all().iter().for_each(|peer| peer.kill());
    }

    /// Whether a client is connected whose name `picks` picks.
    pub fn has_client_named(&self, picks: impl Fn(&[u8]) -> bool) -> bool {
        self.peers.all().iter().any(|peer| picks(peer.profile.lock().name.as_bytes()))
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config.read())
    }

    #[inline(always)]
    pub(crate) fn config_version(&self) -> u64 {
        self.config_version.load(Acquire)
    }

    /// Waits until a change of settings that the host has been told of is in place.
    pub fn finish_reconfiguring(&self) {
        drop(self.reconfiguring.lock());
    }

    /// Replaces the settings with what `change` makes of them, if the host agrees.
    pub fn reconfigure(&self, change: impl FnOnce(&Config) -> Result<Config>) -> Result {
        let _alone = self.reconfiguring.lock();
        let old = self.config();
        let mut new = change(&old)?;
        self.host.reconfigure(self, &old, &mut new)?;
        if new.requirepass != old.requirepass {
            self.acl.require_password(&new.requirepass);
        }
        *self.config.write() = Arc::new(new);
        self.review_routing();
        self.review_memory();
        self.memory.is_barren.store(false, Relaxed);
        self.announce_change();
        Ok(())
    }
}
