//! What the program adds to the engine: its commands, and INFO's figures about the process.

use std::path::PathBuf;
use std::time::Instant;

use engine::config::{Config, ConfigError};
use engine::info::{Fields, Section};
use engine::prelude::*;
use engine::{Aux, Engine, Host, Origin};
use tokio::sync::watch;

use crate::cluster::{self, Cluster};
use crate::persistence::{self, Persistence};
use crate::process::{crash, descriptors, info, oom_score};
use crate::replication::{self, Replication};
use crate::tls::{Contexts, Tls};
use crate::{config, logging, lolwut, migrate, net};

#[derive(Clone, PartialEq, Eq)]
pub enum Phase {
    Loading,
    Serving,
    /// With the reason, if the start has failed.
    Stopping(Option<String>),
}

pub struct Process {
    pub persistence: Persistence,
    pub replication: Replication,
    pub cluster: Cluster,
    pub links: migrate::Links,
    pub listeners: net::Listeners,
    pub tls: Tls,
    pub sentinel: crate::sentinel::Handle,
    phase: watch::Sender<Phase>,
    pub started: Instant,
    pub run_id: String,
    pub config_file: Option<PathBuf>,
}

impl Process {
    pub fn new(config_file: Option<PathBuf>, listeners: net::Listeners, tls: Tls) -> Self {
        Self {
            persistence: Persistence::default(),
            replication: Replication::default(),
            cluster: Cluster::default(),
            links: migrate::Links::default(),
            listeners,
            tls,
            sentinel: Default::default(),
            phase: watch::Sender::new(Phase::Loading),
            started: Instant::now(),
            run_id: replication::random_id(),
            config_file,
        }
    }

    /// Moves on to a phase, unless the server is stopping.
    pub fn enter(&self, next: Phase) {
        self.phase.send_modify(|phase| {
            if !matches!(phase, Phase::Stopping(_)) {
                *phase = next;
            }
        });
    }

    pub fn stop(&self) {
        self.enter(Phase::Stopping(None));
    }

    pub fn is_loading(&self) -> bool {
        *self.phase.borrow() == Phase::Loading
    }

    pub fn is_stopping(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Stopping(_))
    }

    pub async fn loaded(&self) -> Phase {
        self.until(|phase| *phase != Phase::Loading).await
    }

    pub async fn stopping(&self) -> Phase {
        self.until(|phase| matches!(phase, Phase::Stopping(_))).await
    }

    async fn until(&self, reached: fn(&Phase) -> bool) -> Phase {
        self.phase
            .subscribe()
            .wait_for(reached)
            .await
            .map_or(Phase::Stopping(None), |phase| phase.clone())
    }
}

impl Host for Process {
    fn families(&self, config: &Config) -> &'static [&'static Family] {
        static FAMILIES: &[&Family] = &[
            &persistence::commands::FAMILY,
            &persistence::commands::WAITING,
            &replication::commands::FAMILY,
            &replication::commands::WAITING,
            &cluster::FAMILY,
            &migrate::FAMILY,
            &config::rewrite::FAMILY,
            &config::acl_file::FAMILY,
            &lolwut::FAMILY,
        ];
        if config.is_sentinel() { crate::sentinel::FAMILIES } else { FAMILIES }
    }

    fn sections(&self) -> &'static [Section] {
        &[
            Section { title: "Server", write: info::server },
            Section { title: "Memory", write: info::system_memory },
            Section { title: "Memory", write: replication::info::memory },
            Section { title: "Persistence", write: persistence::info::section },
            Section { title: "Stats", write: stats },
            Section { title: "Replication", write: replication::info::section },
            Section { title: "CPU", write: info::cpu },
            Section { title: "Cluster", write: cluster::section },
            Section { title: "Sentinel", write: crate::sentinel::section },
        ]
    }

    fn reconfigure(&self, engine: &Engine, old: &Config, new: &mut Config) -> Result {
        if new.dir != old.dir {
            let dir = old.dir.join(&new.dir).join(".").canonicalize();
            new.dir = dir.map_err(|error| ConfigError::failed(b"dir", error))?;
        }
        if new.appendonly != old.appendonly && engine.restrictions().loading {
            return Err(ConfigError::failed(
                b"appendonly",
                "it cannot change while the data is loading",
            )
            .into());
        }
        descriptors::follow(old, new)?;
        let contexts = (new.tls_revision != old.tls_revision).then(|| Contexts::read(new));
        let contexts = contexts.transpose().map_err(ConfigError::from)?;
        let sockets = self.listeners.prepare(old, new)?;
        if let Err(error) = oom_score::follow(old, new) {
            // A change of role does not depend on it.
            if old.replicaof == new.replicaof {
                return Err(ConfigError::failed(b"oom-score-adj", error).into());
            }
            tracing::warn!("Cannot apply oom-score-adj: {error}");
        }

        // Nothing may fail from here on.
        if let Some(contexts) = contexts {
            self.tls.replace(contexts);
        }
        if let Some(sockets) = sockets {
            self.listeners.replace(sockets);
        }
        logging::configure(new);
        crash::configure(new);
        self.cluster.review_routing();
        self.persistence.configure(engine, new);
        self.replication.update_restrictions(engine, new);
        Ok(())
    }

    fn debug(&self, ctx: &mut Context, args: Args) -> Result {
        persistence::commands::debug(ctx, args)
    }

    fn step_aside(&self, work: &mut dyn FnMut()) {
        net::step_aside(work);
    }

    fn leave_worker(&self) {
        net::leave_worker();
    }

    fn has_hung_up(&self, origin: &Origin) -> bool {
        net::has_hung_up(origin.descriptor)
    }

    fn feed_grew(&self) {
        self.replication.wake_senders();
    }

    fn broadcast(&self, is_sharded: bool, channel: &[u8], message: &[u8]) -> Result {
        self.cluster.broadcast(is_sharded, channel, message)
    }

    fn describe_position(&self, engine: &Engine) -> Vec<Aux> {
        self.replication.describe_position(engine)
    }

    fn log_bytes(&self, engine: &Engine) -> usize {
        self.persistence.aof.unwritten_bytes(engine) + self.replication.memory_bytes()
    }

    fn resident_bytes(&self) -> Option<usize> {
        memory_stats::memory_stats().map(|stats| stats.physical_mem)
    }

    /// As in Redis, the flushed keys must not come back with a restart.
    fn flushed_all(&self, ctx: &mut Context) {
        if !ctx.config.save.is_empty() {
            // The failure is logged, and refuses later writes.
            _ = persistence::commands::save_now(ctx);
        }
    }
}

fn stats(ctx: &Context, fields: &mut Fields) {
    let links = ctx.engine.host::<Process>().links.sweep();
    fields.add("migrate_cached_sockets", links).add("total_forks", 0).add("latest_fork_usec", 0);
}
