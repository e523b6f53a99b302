//! Cluster mode: the program's side of a [`cluster::Node`].

mod adapter;
mod adoption;
mod bus;
mod chores;
mod commands;
mod definitions;
mod describe;
mod folder;
mod lost_slots;
mod migration;
mod orders;
mod outbox;
mod probe;
mod questions;
mod routes;
mod secrets;
mod slot_stats;
mod status;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use adapter::Adapter;
pub use bus::listen;
use cluster::{Id, MAX_MESSAGE, Node, View};
pub use commands::FAMILY;
use config::Config;
use engine::prelude::*;
use engine::{AskShards, Engine, Fields};
use lost_slots::LostSlots;
use parking_lot::Mutex;
use persistence::Persistence;
use replication::Replication;
use socket2::Socket;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Notify, Semaphore};

use crate::net::Workers;
use crate::process::{Process, StartError};

/// A server's membership of a cluster. Outside cluster mode it has no node.
pub struct Cluster {
    process: Arc<Process>,
    persistence: Arc<Persistence>,
    replication: Arc<Replication>,
    /// The node holds the engine, and so is held only by its thread.
    running: OnceLock<(Weak<Node>, Handle)>,
    /// When it learned of its shard's present term, unless it has started in that.
    term_began: Mutex<Option<Instant>>,
    lost_slots: Mutex<LostSlots>,
    /// The migrations for whose end the commands of their slots wait.
    paused_migrations: Mutex<BTreeSet<Id>>,
    definitions: Mutex<definitions::Installer>,
    /// They answer other nodes' questions.
    workers: OnceLock<Weak<Workers>>,
    gathering: Arc<Semaphore>,
    adopted: Notify,
    reconfigured: Notify,
}

impl Cluster {
    pub fn new(
        process: &Arc<Process>,
        persistence: &Arc<Persistence>,
        replication: &Arc<Replication>,
    ) -> Self {
        Self {
            process: Arc::clone(process),
            persistence: Arc::clone(persistence),
            replication: Arc::clone(replication),
            running: OnceLock::new(),
            term_began: Mutex::default(),
            lost_slots: Mutex::default(),
            paused_migrations: Mutex::default(),
            definitions: Mutex::default(),
            workers: OnceLock::new(),
            gathering: Arc::new(Semaphore::new(questions::MAX_GATHERING)),
            adopted: Notify::new(),
            reconfigured: Notify::new(),
        }
    }

    /// The one that commands go by.
    fn view(&self) -> Option<Arc<View>> {
        self.replication.view()
    }

    fn node(&self) -> Option<Arc<Node>> {
        self.running.get()?.0.upgrade()
    }

    fn node_and_runtime(&self) -> Option<(Arc<Node>, Handle)> {
        Some((self.node()?, self.running.get()?.1.clone()))
    }

    pub fn answer_with(&self, workers: &Arc<Workers>) {
        self.workers.get_or_init(|| Arc::downgrade(workers));
    }

    pub fn shards(&self) -> Option<Arc<dyn AskShards>> {
        let (node, runtime) = self.node_and_runtime()?;
        Some(Arc::new(questions::Asker { node, runtime, turns: Arc::clone(&self.gathering) }))
    }

    pub fn want_events(&self) {
        if let Some(node) = self.node() {
            node.note_events_wanted();
        }
    }

    /// Whether this node is in a cluster, and answers commands on keys with CLUSTERDOWN.
    pub fn is_down(&self, config: &Config) -> bool {
        self.view().is_some_and(|view| routes::is_down(&view, config))
    }

    /// The routing depends on some settings.
    pub fn review_routing(&self) {
        self.reconfigured.notify_one();
    }

    pub fn broadcast(&self, is_sharded: bool, channel: &[u8], message: &[u8]) -> Result {
        if channel.len() + message.len() > MAX_MESSAGE {
            return Err(Error::message("in a cluster, a message and its channel may have 64 MB"));
        }
        if let Some(node) = self.node() {
            node.publish(is_sharded, channel, message);
        }
        Ok(())
    }
}

fn node_is_stopping() -> Error {
    Error::message("The node is stopping")
}

pub fn section(ctx: &Context, fields: &mut Fields) {
    fields.add("cluster_enabled", u8::from(ctx.config.cluster_enabled));
}

/// Reads the node's state, and returns the work of its thread.
pub fn start(
    cluster: &Arc<Cluster>,
    engine: &Arc<Engine>,
    sockets: Vec<Socket>,
    workers: Arc<[Handle]>,
) -> std::result::Result<impl FnOnce() + use<>, StartError> {
    let (config, adapter) = (engine.config(), Arc::new(Adapter::new(cluster, engine, workers)));
    let node = folder::open(&config, adapter.clone())?;
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let (cluster, view) = (Arc::clone(cluster), node.view());
    tracing::info!("This is node {} of a cluster", view.me);
    engine.background_step().alone(|step| routes::install(&cluster, engine, step, &view));
    definitions::foretell(engine, &view);
    engine.keyspace.hold_expiry(true);
    let weak = Arc::downgrade(&node);
    engine.keyspace.outbox.listen(move || {
        if let Some(node) = weak.upgrade() {
            node.note_outbox_grew();
        }
    });
    let weak = Arc::downgrade(&node);
    engine.audience.remote_events.forward_with(move |channel, message| {
        if let Some(node) = weak.upgrade() {
            node.publish_event(channel, message);
        }
    });
    *cluster.replication.view.write() = Some(view);
    _ = cluster.running.set((Arc::downgrade(&node), runtime.handle().clone()));
    Ok(move || {
        runtime.block_on(async {
            for socket in sockets {
                tokio::spawn(bus::accept(socket, Arc::clone(&node), Arc::clone(&adapter)));
            }
            let stopped = async {
                cluster.process.stopping().await;
                node.wind_down().await;
            };
            tokio::select! {
                () = stopped => {}
                () = Arc::clone(&node).run() => {}
                () = adapter.follow_settings() => {}
                () = adapter.keep_definitions(&node) => {}
                () = adapter.delete_keys_of_lost_slots() => {}
            }
        });
        // The replies that still wait cannot be confirmed any more.
        cluster.replication.gate.end_tenure();
        node.close();
        runtime.shutdown_background();
    })
}
