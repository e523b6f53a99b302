//! What all the clients of one server share.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use parking_lot::{Mutex, RwLock};
use store::Stripes;

use crate::args::Args;
use crate::command::{Family, Table};
use crate::commands::FAMILIES;
use crate::config::Config;
use crate::context::Context;
use crate::db::Stripe;
use crate::disposal::Disposal;
use crate::error::Result;
use crate::expiry::Alarm;
use crate::info::Section;
use crate::log::Log;
use crate::peer::Peers;
use crate::pubsub::Channels;
use crate::scripting::{Kind, Scripting};
use crate::snapshot::Saved;
use crate::stats::Stats;

/// The program around the engine, which owns the sockets and the files.
pub trait Host: Any + Send + Sync {
    /// The commands that it adds.
    fn families(&self) -> &'static [&'static Family];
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
    /// FLUSHALL has run, and still holds every stripe.
    fn flushed_all(&self, ctx: &mut Context);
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
    }
}

/// Why commands are refused for the time being.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Restrictions {
    pub loading: bool,
    /// A script has run past `busy-reply-threshold`.
    pub busy: Option<Kind>,
    /// The error for commands that write.
    pub write_error: Option<String>,
}

pub struct Engine {
    pub commands: Table,
    pub stats: Stats,
    pub log: Log,
    pub(crate) saved: Saved,
    pub(crate) scripting: Scripting,
    mode: AtomicU8,
    restrictions: RwLock<Restrictions>,
    pub(crate) skips_checksums: AtomicBool,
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
        let commands = Table::new(FAMILIES.iter().chain(host.families()).copied());
        let stats = Stats::new(config.io_threads, commands.all().len());
        Ok(Arc::new(Self {
            stats,
            commands,
            log: Log::new(config.io_threads),
            saved: Saved::default(),
            scripting: Scripting::new(config.io_threads),
            mode: AtomicU8::new(0),
            restrictions: RwLock::default(),
            skips_checksums: AtomicBool::new(false),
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

    pub fn restrictions(&self) -> Restrictions {
        self.restrictions.read().clone()
    }

    pub fn restrict(&self, change: impl FnOnce(&mut Restrictions)) {
        let mut restrictions = self.restrictions.write();
        let before = restrictions.clone();
        change(&mut restrictions);
        if *restrictions != before {
            self.config_version.fetch_add(1, Release);
            self.alarm.ring();
        }
    }

    /// Whether the checksums of files and payloads are checked. Only DEBUG turns that off.
    pub fn checks_checksums(&self) -> bool {
        !self.skips_checksums.load(Acquire)
    }

    /// Has every connection close.
    pub fn disconnect_all(&self) {
        self.peers.all().iter().for_each(|peer| peer.kill());
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config.read())
    }

    #[inline(always)]
    pub(crate) fn config_version(&self) -> u64 {
        self.config_version.load(Acquire)
    }

    /// Replaces the settings with what `change` makes of them, if the host agrees.
    pub fn reconfigure(&self, change: impl FnOnce(&Config) -> Result<Config>) -> Result {
        let _alone = self.reconfiguring.lock();
        let old = self.config();
        let mut new = change(&old)?;
        self.host.reconfigure(self, &old, &mut new)?;
        *self.config.write() = Arc::new(new);
        self.config_version.fetch_add(1, Release);
        Ok(())
    }
}
