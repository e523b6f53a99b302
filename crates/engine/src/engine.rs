//! What all the clients of one server share.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::{Mutex, RwLock};
use store::Stripes;

use crate::command::{Family, Table};
use crate::commands::FAMILIES;
use crate::config::Config;
use crate::db::Stripe;
use crate::disposal::Disposal;
use crate::error::Result;
use crate::expiry::Alarm;
use crate::info::Section;
use crate::peer::Peers;
use crate::pubsub::Channels;
use crate::stats::Stats;

/// The program around the engine, which owns the sockets and the files.
pub trait Host: Any + Send + Sync {
    /// The commands that it adds.
    fn families(&self) -> &'static [&'static Family];
    /// The sections and fields that it adds to INFO.
    fn sections(&self) -> &'static [Section];
    /// Puts a change of settings into effect, or refuses it.
    fn reconfigure(&self, old: &Config, new: &mut Config) -> Result;
}

pub struct Engine {
    pub commands: Table,
    pub stats: Stats,
    pub(crate) keyspace: Stripes<Stripe>,
    pub(crate) peers: Peers,
    pub(crate) channels: Channels,
    pub(crate) alarm: Alarm,
    pub(crate) disposal: Disposal,
    pub(crate) host: Arc<dyn Host>,
    config: RwLock<Arc<Config>>,
    /// Lets a session keep its copy of the settings at the cost of one load.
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
        self.host.reconfigure(&old, &mut new)?;
        *self.config.write() = Arc::new(new);
        self.config_version.fetch_add(1, Release);
        Ok(())
    }
}
