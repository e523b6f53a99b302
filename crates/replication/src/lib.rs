//! Replication on Redis's protocol, as a primary, as a replica, and as both in a chain.

pub mod commands;
mod cron;
mod gate;
mod handover;
mod history;
mod host;
mod info;
mod link;
mod receive;
mod replicas;
mod retry;
mod role;
mod sender;
mod shard;
mod spool;
mod synced;
mod transfer;
mod wait;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use cluster::View;
use config::Config;
use engine::{Engine, Freshness, Step};
pub use gate::{Gate, lease_clock};
pub use history::random_id;
use history::{History, Position};
pub use host::{BlockingStream, Host};
use keyspace::Aux;
use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
use persistence::Persistence;
use replicas::Replica;
use role::Upstream;
pub use sender::serve;
pub use shard::port_of;
use spool::Spool;
use tokio::sync::Notify;

#[derive(Default)]
struct State {
    history: History,
    /// By client id.
    replicas: BTreeMap<u64, Replica>,
    /// The primary, if this is a replica.
    upstream: Option<Upstream>,
    waits: Vec<wait::Wait>,
    /// Replicas have been asked to confirm the stream up to here.
    asked_at: u64,
    failover: Option<handover::Failover>,
    /// The ticket of a shutdown that waits for replicas.
    shutdown: Option<u64>,
    last_ticket: u64,
    /// Since when there has been no replica.
    alone_since: Option<Instant>,
    stopping: bool,
    shard: shard::Shard,
}

/// A server's place in replication: its primary, its replicas, and the history of its stream.
///
/// Stripes, the engine's restrictions and persistence's state are all taken before its lock.
pub struct Replication {
    pub gate: Gate,
    /// Changes whenever a replica has confirmed more.
    pub confirmations: tokio::sync::watch::Sender<()>,
    /// In a cluster, the view that commands go by.
    pub view: RwLock<Option<Arc<View>>>,
    persistence: Arc<Persistence>,
    host: Arc<dyn Host>,
    state: Mutex<State>,
    /// Wakes the threads that wait for the state to change.
    changed: Condvar,
    /// Wakes the tasks that send to replicas.
    grew: Notify,
}

impl State {
    fn ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }

    fn drain(&mut self, engine: &Engine) {
        self.history.drain(&engine.keyspace.replication_log, self.upstream.is_none());
    }

    /// Drops what neither the backlog nor a replica needs.
    fn trim(&mut self, backlog_size: usize) {
        let wanted = self.history.now.offset.saturating_sub(backlog_size as u64);
        let wanted = self.replicas.values().filter_map(|it| it.cursor).fold(wanted, u64::min);
        self.history.backlog.iter_mut().for_each(|backlog| backlog.trim(wanted));
    }

    /// Whether writes must wait, must be refused, and whether this is a replica.
    fn restrictions(&self, config: &Config) -> (bool, bool, Option<Freshness>) {
        let needs_replicas = self.upstream.is_none() && config.min_replicas_max_lag > 0;
        (
            self.failover.is_some() || self.shutdown.is_some() || self.shard.is_handing_over,
            needs_replicas && self.good_replicas(config) < config.min_replicas_to_write
                || self.shard.lacks_replicas(),
            self.upstream.as_ref().map(Upstream::freshness),
        )
    }

    /// Where the data stands, for a reader who starts there. Every stripe must be held.
    fn position(&mut self, engine: &Engine) -> Position {
        self.drain(engine);
        self.history.forget_database();
        self.history.now.clone()
    }
}

impl Replication {
    pub fn new(persistence: Arc<Persistence>, host: Arc<dyn Host>) -> Self {
        Self {
            gate: Gate::default(),
            confirmations: Default::default(),
            view: RwLock::default(),
            persistence,
            host,
            state: Mutex::default(),
            changed: Condvar::new(),
            grew: Notify::new(),
        }
    }

    /// The state, with all that is in the replication log.
    fn current(&self, engine: &Engine) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.drain(engine);
        state
    }

    pub fn wake_senders(&self) {
        self.grew.notify_waiters();
    }

    /// Has its threads end.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        state.upstream.iter_mut().for_each(Upstream::close);
        self.changed.notify_all();
    }

    /// Brings the engine's restrictions in line with the state, whose lock must not be held.
    pub fn update_restrictions(&self, engine: &Engine, config: &Config) {
        let now = engine.restrictions();
        let wanted = || self.state.lock().restrictions(config);
        if wanted() != (now.handing_over, now.lacks_replicas, now.replica) {
            engine.restrict(|it| (it.handing_over, it.lacks_replicas, it.replica) = wanted());
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.state.lock().history.backlog.as_ref().map_or(0, Spool::memory_bytes)
    }

    /// The aux fields with which a restart can resume.
    pub fn describe_position(&self, engine: &Engine) -> Vec<Aux> {
        let mut state = self.state.lock();
        if state.history.backlog.is_none() {
            return Vec::new();
        }
        let Position { id, offset, db } = state.position(engine);
        let fields = [
            ("repl-stream-db", db.to_string()),
            ("repl-id", id),
            ("repl-offset", offset.to_string()),
        ];
        fields.map(|(name, value)| (name, value.into_bytes())).into()
    }

    /// Takes up the position that the snapshot has given, before the first command.
    pub fn resume(&self, step: &mut Step, aux: &HashMap<Vec<u8>, Vec<u8>>) {
        let field = |name: &str| str::from_utf8(aux.get(name.as_bytes())?).ok();
        let position = || {
            let id = field("repl-id").filter(|id| is_id(id))?.to_owned();
            let db = field("repl-stream-db")?.parse().ok()?;
            Some(Position {
                id,
                offset: field("repl-offset")?.parse::<i64>().ok()?.try_into().ok()?,
                db,
            })
        };
        let Some(position) = position().filter(|it| (it.db as usize) < step.config().databases)
        else {
            return;
        };
        step.with_everything(|step| {
            let mut state = self.state.lock();
            state.history.restart_at(position);
            if state.upstream.is_none() {
                // It may have written more than the snapshot holds.
                state.history.rename(random_id());
                step.set_replication_log(true);
            }
        });
    }
}

fn is_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
