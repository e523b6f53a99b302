//! Becoming a replica, and becoming a primary.

use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use config::Config;
use engine::prelude::*;
use engine::{ClientHandle, Engine, Freshness};

use super::{Replication, State, link, random_id};

const DEMOTED: &str =
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

/// How far a link has come, by the names that ROLE gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Connect,
    Connecting,
    Handshake,
    Sync,
    Connected,
}

/// A replica's primary, and its link to it.
pub struct Upstream {
    pub host: String,
    pub port: u16,
    /// Tells its thread from those of earlier primaries.
    pub ticket: u64,
    pub stage: Stage,
    pub socket: Option<TcpStream>,
    pub handle: Option<Arc<ClientHandle>>,
    pub heard: Instant,
    /// Since when it has been down, if it was ever up.
    pub down_since: Option<Instant>,
    /// Why it is down.
    pub error: Option<String>,
    /// It puts off a full sync, so that a sentinel can promote it instead.
    pub is_delaying: bool,
    /// How much of a snapshot has come, and its length if that is known.
    pub received: (u64, Option<u64>),
    /// The bytes that have been read and not yet run.
    pub unapplied: u64,
}

impl Upstream {
    pub fn freshness(&self) -> Freshness {
        if self.stage == Stage::Connected { Freshness::Current } else { Freshness::Stale }
    }

    pub fn close(&mut self) {
        if let Some(handle) = self.handle.take() {
            handle.kill();
        }
        if let Some(socket) = self.socket.take() {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Replication {
    /// Starts as a replica, if the settings or the cluster name a primary.
    pub fn start(self: &Arc<Self>, engine: &Arc<Engine>) -> std::io::Result<()> {
        let config = engine.config();
        if let Some((host, port)) = self.primary_in_cluster(&config).or(config.replicaof.clone()) {
            connect(self, &mut self.state.lock(), engine, host, port)?;
            self.host.note_role(true);
        }
        self.update_restrictions(engine, &config);
        Ok(())
    }

    /// Becomes a replica of a server. The caller is alone with the keyspace.
    pub fn follow(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        step: &mut Step,
        host: String,
        port: u16,
    ) -> Result {
        let mut state = self.current(engine);
        connect(self, &mut state, engine, host.clone(), port)
            .map_err(|error| Error::message(error.to_string()))?;
        step.set_replication_log(false);
        for wait in std::mem::take(&mut state.waits) {
            wait.deferred.answer(|reply| reply.error(DEMOTED));
        }
        drop(state);
        self.persistence.aof.interrupt_requests(DEMOTED);
        // In a cluster they are redirected.
        if !step.config().cluster_enabled {
            engine.unblock_all(step, &Error::coded(DEMOTED));
        }
        tracing::info!("Following the primary {host}:{port}");
        self.announce(engine, Some((host, port)))
    }

    /// Becomes a primary, with the data that it has. The caller is alone with the keyspace.
    pub fn lead(&self, engine: &Arc<Engine>, step: &mut Step) -> Result {
        let mut state = self.current(engine);
        let Some(mut upstream) = state.upstream.take() else { return Ok(()) };
        upstream.close();
        if state.history.backlog.is_some() {
            state.history.rename(random_id());
            state.history.forget_database();
            step.set_replication_log(true);
        }
        state.asked_at = 0;
        state.drop_replicas();
        drop(state);
        self.changed.notify_all();
        if engine.restrictions().loading {
            tracing::warn!("The old data was dropped for a full sync, so this primary is empty");
            self.persistence.note_new_data(engine, step);
        }
        tracing::info!("This server is now a primary");
        self.announce(engine, None)
    }

    fn announce(&self, engine: &Engine, replicaof: Option<(String, u16)>) -> Result {
        self.host.note_role(replicaof.is_some());
        self.update_restrictions(engine, &engine.config());
        if engine.config().cluster_enabled {
            return Ok(());
        }
        engine.reconfigure(|config| Ok(Config { replicaof, ..config.clone() }))
    }
}

fn connect(
    replication: &Arc<Replication>,
    state: &mut State,
    engine: &Arc<Engine>,
    host: String,
    port: u16,
) -> std::io::Result<()> {
    let ticket = state.ticket();
    link::spawn(Arc::clone(replication), Arc::clone(engine), ticket)?;
    let mut old = state.upstream.take();
    if let Some(old) = &mut old {
        old.close();
    }
    // Sentinel judges how old the data is by how long the link has been down.
    let was_current = old.as_ref().is_some_and(|old| old.stage == Stage::Connected);
    let down_since = was_current.then(Instant::now).or(old.and_then(|old| old.down_since));
    state.upstream = Some(Upstream {
        host,
        port,
        ticket,
        stage: Stage::Connect,
        socket: None,
        handle: None,
        heard: Instant::now(),
        down_since,
        error: None,
        is_delaying: false,
        received: (0, None),
        unapplied: 0,
    });
    Ok(())
}
