//! Puts the parts of a server together: their commands, their sections of INFO, and what the engine
//! and replication ask of the program.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use config::{Config, ConfigError};
use engine::prelude::*;
use engine::{AskShards, Definition, Engine, Host, Origin, Redefine, Redefined, Registry};
use keyspace::Aux;
use persistence::Persistence;
use replication::{BlockingStream, Replication};

use crate::cluster::{self, Cluster};
use crate::migrate::{self, Migrator};
use crate::net::{self, Listeners};
use crate::process::{Process, crash, descriptors, info, oom_score};
use crate::sentinel::{self, SentinelHandle};
use crate::shutdown::{self, Shutdown};
use crate::tls::Contexts;
use crate::{logging, lolwut, settings};

/// The parts of a server around its engine. Each holds those that it needs, and none holds the engine.
pub struct Parts {
    pub process: Arc<Process>,
    pub listeners: Arc<Listeners>,
    pub persistence: Arc<Persistence>,
    pub replication: Arc<Replication>,
    pub cluster: Arc<Cluster>,
    pub sentinel: Arc<SentinelHandle>,
    pub shutdown: Arc<Shutdown>,
}

/// An engine with all its parts. No thread of theirs runs yet.
pub fn assemble(
    config: Config,
    process: Process,
    listeners: Listeners,
) -> io::Result<(Arc<Engine>, Arc<Parts>)> {
    let process = Arc::new(process);
    let persistence = Arc::new(Persistence::default());
    let host = Arc::new(ReplicationHost(Arc::clone(&process)));
    let replication = Arc::new(Replication::new(Arc::clone(&persistence), host));
    let parts = Arc::new(Parts {
        listeners: Arc::new(listeners),
        cluster: Arc::new(Cluster::new(&process, &persistence, &replication)),
        sentinel: Arc::new(SentinelHandle::new(&process)),
        shutdown: Arc::new(Shutdown::new(&process, &persistence, &replication)),
        process,
        persistence,
        replication,
    });
    let registry = parts.registry(&config);
    let engine = Engine::new(config, registry, Arc::clone(&parts) as Arc<dyn Host>)?;
    let replication = Arc::clone(&parts.replication);
    engine.keyspace.replication_log.listen(move || replication.wake_senders());
    Ok((engine, parts))
}

impl Parts {
    fn registry(&self, config: &Config) -> Registry {
        let mut registry = commands::registry(config);
        let migrator = Arc::new(Migrator::new(&self.process));
        if config.is_sentinel() {
            sentinel::FAMILIES.iter().for_each(|family| registry.add_with(family, &self.sentinel));
        } else {
            registry.add_with(&persistence::commands::FAMILY, &self.persistence);
            registry.add_with(&shutdown::FAMILY, &self.shutdown);
            registry.add_with(&replication::commands::FAMILY, &self.replication);
            registry.add_with(&replication::commands::WAITING, &self.replication);
            registry.add_with(&cluster::FAMILY, &self.cluster);
            registry.add_with(&migrate::FAMILY, &migrator);
            registry
                .add_with(&settings::rewrite::FAMILY, &Arc::new(self.process.config_file.clone()));
            registry.add(&lolwut::FAMILY);
        }
        registry.add(&settings::acl_file::FAMILY);

        registry.add_section_with("Server", &self.process, info::server);
        registry.add_section("Memory", info::system_memory);
        registry.add_section_with("Memory", &self.replication, Replication::write_memory_info);
        registry.add_section_with("Persistence", &self.persistence, Persistence::write_info);
        registry.add_section_with("Stats", &migrator, |migrator, _, fields| {
            fields.add("migrate_cached_sockets", migrator.sweep());
            fields.add("total_forks", 0).add("latest_fork_usec", 0);
        });
        registry.add_section_with("Replication", &self.replication, Replication::write_info);
        registry.add_section("CPU", info::cpu);
        registry.add_section("Cluster", cluster::section);
        registry.add_section_with("Sentinel", &self.sentinel, SentinelHandle::write_info);
        registry
    }
}

impl Host for Parts {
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
            self.process.tls.replace(contexts);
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
        persistence::commands::debug(&self.persistence, ctx, args)
    }

    fn has_hung_up(&self, origin: &Origin) -> bool {
        net::has_hung_up(origin.descriptor)
    }

    fn broadcast(&self, is_sharded: bool, channel: &[u8], message: &[u8]) -> Result {
        self.cluster.broadcast(is_sharded, channel, message)
    }

    fn redefine(&self, definition: Definition, change: Redefine, done: Redefined) {
        self.cluster.redefine(definition, change, done);
    }

    fn shards(&self) -> Option<Arc<dyn AskShards>> {
        self.cluster.shards()
    }

    fn want_events(&self) {
        self.cluster.want_events();
    }

    fn describe_position(&self, engine: &Engine) -> Vec<Aux> {
        self.replication.describe_position(engine)
    }

    fn log_bytes(&self, engine: &Engine) -> usize {
        self.persistence.aof.unwritten_bytes(engine) + self.replication.memory_bytes()
    }

    fn resident_bytes(&self) -> Option<usize> {
        info::resident_bytes()
    }

    fn finish_flushall(&self, ctx: &mut Context) {
        if ctx.config.save.is_empty() {
            ctx.reply.ok()
        } else {
            self.persistence.save_after_flush(ctx)
        }
    }
}

struct ReplicationHost(Arc<Process>);

impl replication::Host for ReplicationHost {
    fn dial(&self, host: &str, port: u16, config: &Config) -> io::Result<Box<dyn BlockingStream>> {
        let tls = config.tls_replication.then_some(&self.0.tls);
        net::dial_blocking(host, port, tls, config, Duration::from_secs(config.repl_timeout))
    }

    fn is_starting(&self) -> bool {
        self.0.is_loading()
    }

    fn wait_until_started(&self) {
        pollster::block_on(self.0.loaded());
    }

    fn note_role(&self, is_replica: bool) {
        logging::set_replica(is_replica);
    }

    fn screened(&self, message: &str) -> String {
        logging::screened(message)
    }
}
