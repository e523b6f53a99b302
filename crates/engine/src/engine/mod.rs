//! What all the clients of one server share.

mod data;
mod definitions;
mod host;
mod memory;
mod migration_holds;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::Duration;

use config::Config;
pub use definitions::{Bodies, Definition, Definitions, RULES_KIND, Redefine};
pub use host::{AskShards, Host, NoHost, Redefined};
use keyspace::{Result, unix_time};
pub use memory::Usage;
pub(crate) use memory::evict_if_too_large;
pub use migration_holds::MigrationHolds;
use parking_lot::{Mutex, RwLock};
use stats::Stats;

use crate::acl::Acl;
use crate::clients::Clients;
use crate::command::{ChannelKind, Table};
use crate::context::Context;
use crate::declaration::{Fields, Handlers, Module, Registry};
use crate::diagnostics::command_log::CommandLog;
use crate::diagnostics::hot_keys::HotKeys;
use crate::diagnostics::monitor::Monitors;
use crate::diagnostics::slot_stats::SlotStats;
use crate::observers::{Audience, Keyspace};
use crate::pubsub::Sender;
use crate::restrictions::{Restrictions, Routing};
use crate::scripting::{ABORTED, Scripting};

/// A server without its sockets and files: the keyspace, the commands, and all that is known of clients.
///
/// A [`crate::Connection`] runs a client's commands in it, and an [`crate::Applier`] a primary's. Any
/// other thread takes a step of its own with [`Self::background_step`].
pub struct Engine {
    pub keyspace: Arc<Keyspace>,
    pub commands: Table,
    pub(crate) handlers: Handlers,
    pub acl: Acl,
    pub scripting: Scripting,
    pub clients: Clients,
    pub audience: Arc<Audience>,
    pub command_log: CommandLog,
    pub hot_keys: HotKeys,
    pub slot_stats: SlotStats,
    pub(crate) monitors: Monitors,
    pub host: Arc<dyn Host>,
    /// Only DEBUG sets these two.
    pub skips_checksums: AtomicBool,
    pub skips_cron: AtomicBool,
    pub(crate) is_cron_stopped: AtomicBool,
    pub migration_holds: MigrationHolds,
    agreed: definitions::Agreed,
    registry: Registry,
    restrictions: RwLock<Arc<Restrictions>>,
    reconfiguring: Mutex<()>,
}

impl Engine {
    /// An empty engine. Keys expire on time once a thread runs [`crate::Cron::run`].
    pub fn new(
        config: Config,
        mut registry: Registry,
        host: Arc<dyn Host>,
    ) -> io::Result<Arc<Self>> {
        let workers = config.io_threads;
        let (commands, handlers) =
            registry.finish(&config.rename_command).map_err(io::Error::other)?;
        let acl = Acl::new(&config, &commands).map_err(io::Error::other)?;
        let stats = Stats::new(workers, commands.all().len());
        let starters = std::mem::take(&mut registry.starters);
        let engine = Arc::new(Self {
            keyspace: Arc::new(Keyspace::new(config, stats, registry.module_types)?),
            commands,
            handlers,
            acl,
            scripting: Scripting::new(workers),
            clients: Clients::default(),
            audience: Arc::new(Audience::new(workers)),
            command_log: CommandLog::default(),
            hot_keys: HotKeys::new(workers),
            slot_stats: SlotStats::default(),
            monitors: Monitors::default(),
            host,
            skips_checksums: AtomicBool::new(false),
            skips_cron: AtomicBool::new(false),
            is_cron_stopped: AtomicBool::new(false),
            migration_holds: MigrationHolds::default(),
            agreed: Default::default(),
            registry,
            restrictions: RwLock::default(),
            reconfiguring: Mutex::new(()),
        });
        starters.into_iter().for_each(|start| start(&engine));
        Ok(engine)
    }

    pub fn config(&self) -> Arc<Config> {
        self.keyspace.config()
    }

    pub fn modules(&self) -> &[&'static Module] {
        &self.registry.modules
    }

    /// Writes the fields of INFO that have been registered under a title.
    pub fn write_section(&self, title: &str, ctx: &Context, fields: &mut Fields) {
        for (_, write) in self.registry.sections.iter().filter(|(own, _)| *own == title) {
            write(ctx, fields);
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
        if *restrictions == before {
            return;
        }
        self.keyspace.set_conditions(restrictions.conditions());
        self.keyspace.announce_change();
        drop(restrictions);
        if before.is_paused() {
            self.clients.all().iter().for_each(|client| client.signal());
        }
    }

    /// Ends a CLIENT PAUSE whose time is up, or says how long it has left.
    pub(crate) fn review_pause(&self) -> Option<Duration> {
        let now = unix_time();
        let until = self.restrictions().client_pause?.until;
        let left = Duration::from_millis(until).checked_sub(now);
        if left.is_none() {
            self.restrict(|it| _ = it.client_pause.take_if(|pause| pause.until <= until));
        }
        left
    }

    /// Whether the checksums of files and payloads are checked.
    pub fn checks_checksums(&self) -> bool {
        !self.skips_checksums.load(Acquire)
    }

    /// Has every connection close.
    pub fn disconnect_all(&self) {
        self.clients.all().iter().for_each(|client| client.kill());
    }

    /// Whether a client is connected whose name `picks` picks.
    pub fn has_client_named(&self, picks: impl Fn(&[u8]) -> bool) -> bool {
        self.clients.all().iter().any(|client| picks(client.profile.lock().name.as_bytes()))
    }

    /// Hands a message of the server's own, or of another node, to its subscribers.
    pub fn deliver(&self, kind: ChannelKind, channel: &[u8], message: &[u8]) {
        let sender = Sender::new(&self.config(), self.keyspace.stats.of_background(), 0);
        self.audience.channels.publish(kind, channel, message, sender);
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
        self.keyspace.set_config(new);
        self.review_routing();
        self.review_memory();
        self.audience.tracking.keys.settle();
        self.keyspace.announce_change();
        Ok(())
    }

    /// Has the routing go by the latest settings.
    fn review_routing(&self) {
        // The settings are read under the restrictions' lock, as in `set_routing`, so that
        // whichever of the two comes last has the latest of both.
        self.restrict(|restrictions| {
            let config = self.config();
            if let Some(routing) = &mut restrictions.routing.0
                && routing.outage != routing.health.outage(&config)
            {
                *routing = Routing::clone(routing).configured(&config);
            }
        });
    }

    /// Lets no command run any more, and ends the running scripts without logging what they did.
    pub fn abort_scripts(&self) {
        self.keyspace.stop();
        self.scripting.running.lock().iter().for_each(|script| script.state.store(ABORTED, SeqCst));
    }

    /// The error for a command that a script past `busy-reply-threshold` keeps out.
    pub fn check_not_busy(&self) -> Result {
        self.restrictions().busy.map_or(Ok(()), |kind| Err(kind.busy()))
    }

    pub(crate) fn update_busy(&self) {
        self.restrict(|restrictions| {
            let running = self.scripting.running.lock();
            restrictions.busy =
                running.iter().find(|script| script.is_busy.load(SeqCst)).map(|script| script.kind);
        });
    }
}
