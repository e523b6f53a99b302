//! Cluster mode: the program's side of a [`cluster::Node`].

mod adapter;
mod bus;
mod commands;
mod describe;
mod folder;
mod gate;
mod lost_slots;
mod orders;
mod probe;
mod routes;
mod secrets;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use adapter::Adapter;
pub use bus::listen;
use cluster::{MAX_MESSAGE, Member, Node, View};
pub use commands::FAMILY;
use engine::Engine;
use engine::config::Config;
use engine::info::Fields;
use engine::prelude::*;
pub use gate::Gate;
use lost_slots::LostSlots;
use parking_lot::{Mutex, RwLock};
use socket2::Socket;
use tokio::runtime::{Builder, Handle};
use tokio::sync::Notify;

use crate::host::Process;
use crate::server::StartError;

#[derive(Default)]
pub struct Cluster {
    pub gate: Gate,
    /// The one that commands go by.
    view: RwLock<Option<Arc<View>>>,
    /// The node holds the engine, and so is held only by its thread.
    running: OnceLock<(Weak<Node>, Handle)>,
    /// When it learned of its shard's present term, unless it has started in that.
    term_began: Mutex<Option<Instant>>,
    lost_slots: Mutex<LostSlots>,
    adopted: Notify,
    reconfigured: Notify,
}

impl Cluster {
    #[inline]
    pub fn of(engine: &Engine) -> &Self {
        &engine.host::<Process>().cluster
    }

    fn view(&self) -> Option<Arc<View>> {
        self.view.read().clone()
    }

    fn node(&self) -> Option<Arc<Node>> {
        self.running.get()?.0.upgrade()
    }

    /// Whether this node is in a cluster, and answers commands on keys with CLUSTERDOWN.
    pub fn is_down(&self, config: &Config) -> bool {
        self.view().is_some_and(|view| routes::is_down(&view, config))
    }

    /// The routing depends on some settings.
    pub fn review_routing(&self) {
        self.reconfigured.notify_one();
    }

    pub fn replication_address(primary: &Member, uses_tls: bool) -> (String, u16) {
        (primary.profile.ip.clone(), routes::port(&primary.profile, uses_tls))
    }

    /// The address of this replica's primary.
    pub fn primary(&self, config: &Config) -> Option<(String, u16)> {
        Some(Self::replication_address(self.view()?.upstream()?.1, config.tls_replication))
    }

    /// What a replica tells its primary: who it is, in which boot, and whom it wants.
    pub fn introduction(&self) -> Option<String> {
        let view = self.view()?;
        let primary = view.upstream().map_or(view.me, |(primary, _)| primary);
        Some(format!("{}:{}:{primary}", view.me, view.boot))
    }

    pub fn has_strong_primary(&self) -> bool {
        self.view().is_some_and(|view| view.upstream().is_some_and(|(_, it)| it.profile.is_strong))
    }

    pub fn broadcast(&self, is_sharded: bool, channel: &[u8], message: &[u8]) -> Result {
        if channel.len() + message.len() > MAX_MESSAGE {
            return Err(Error::message("in a cluster, a message and its channel may have 64 MB"));
        }
        self.node().inspect(|node| node.publish(is_sharded, channel, message));
        Ok(())
    }
}

pub fn section(ctx: &Context, fields: &mut Fields) {
    fields.add("cluster_enabled", u8::from(ctx.config.cluster_enabled));
}

/// Reads the node's state, and returns the work of its thread.
pub fn start(
    engine: &Arc<Engine>,
    sockets: Vec<Socket>,
    workers: Arc<[Handle]>,
) -> std::result::Result<impl FnOnce(&Arc<Engine>) + use<>, StartError> {
    let (config, adapter) = (engine.config(), Arc::new(Adapter::new(engine, workers)));
    let node = folder::open(&config, adapter.clone())?;
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let (cluster, view) = (Cluster::of(engine), node.view());
    tracing::info!("This is node {} of a cluster", view.me);
    Context::background(engine).alone(|ctx| routes::install(ctx, &view));
    *cluster.view.write() = Some(view);
    _ = cluster.running.set((Arc::downgrade(&node), runtime.handle().clone()));
    Ok(move |engine: &Arc<Engine>| {
        runtime.block_on(async {
            for socket in sockets {
                tokio::spawn(bus::accept(socket, Arc::clone(&node), Arc::clone(&adapter)));
            }
            let stopped = async {
                engine.host::<Process>().stopping().await;
                node.wind_down().await;
            };
            tokio::select! {
                () = stopped => {}
                () = Arc::clone(&node).run() => {}
                () = adapter.follow_settings() => {}
                () = adapter.delete_keys_of_lost_slots() => {}
            }
        });
        // The replies that still wait cannot be confirmed any more.
        Cluster::of(engine).gate.end_tenure();
        node.close();
        runtime.shutdown_background();
    })
}
