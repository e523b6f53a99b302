//! The server as a node's [`Host`].

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cluster::{
    Address, Host, Id, Pending, Profile, Progress, Publication, Secrets, Slots, Status, Stream,
    View,
};
use engine::Engine;
use engine::prelude::*;
use parking_lot::Mutex;

use super::bus::{self, OwnIp};
use super::{Cluster, gate, routes};
use crate::host::{Phase, Process};
use crate::net::dial;
use crate::persistence::Persistence;
use crate::replication::Replication;

/// Below this, the nodes could not keep their leases.
const LEAST_NODE_TIMEOUT: u64 = 200;
const MOST_NODE_TIMEOUT: u64 = 86_400_000;

pub struct Adapter {
    pub engine: Arc<Engine>,
    pub own_ip: Arc<OwnIp>,
    ctx: Arc<Mutex<Context>>,
    is_level: Arc<AtomicBool>,
    /// It stays when CONFIG SET changes `port`.
    bus_port: u16,
}

impl Adapter {
    pub fn new(engine: &Arc<Engine>) -> Self {
        let ctx = Arc::new(Mutex::new(Context::background(engine)));
        let (engine, bus_port) = (Arc::clone(engine), bus::port(&engine.config()).unwrap_or(0));
        Self { engine, own_ip: Arc::default(), ctx, is_level: Arc::default(), bus_port }
    }

    /// Runs `work` alone with the keyspace once that is loaded, off the node's thread.
    fn alone<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Context) -> T + Send + 'static,
    ) -> Pending<T> {
        let (engine, ctx) = (Arc::clone(&self.engine), Arc::clone(&self.ctx));
        Box::pin(async move {
            if engine.host::<Process>().loaded().await != Phase::Serving {
                return std::future::pending().await;
            }
            tokio::task::spawn_blocking(move || ctx.lock().alone(work)).await.unwrap_or_default()
        })
    }

    pub async fn follow_settings(&self) {
        loop {
            Cluster::of(&self.engine).reconfigured.notified().await;
            self.engine.finish_reconfiguring();
            self.alone(|ctx| {
                _ = Cluster::of(&ctx.engine).view().map(|it| routes::install(ctx, &it))
            })
            .await;
        }
    }
}

/// With `is_level`, this node's successor has all that it has.
fn adopt(ctx: &mut Context, view: Arc<View>, is_level: bool) -> Result {
    let engine = Arc::clone(&ctx.engine);
    let cluster = Cluster::of(&engine);
    let old = cluster.view.write().replace(Arc::clone(&view)).unwrap_or_else(|| Arc::clone(&view));
    // A node that knows of its failure gets leases again, which must not let its old replies out.
    let term = |view: &View| Some((view.boot, view.command()?.term));
    if term(&old).is_some() && term(&old) != term(&view) && !is_level {
        cluster.gate.end_tenure();
    }
    super::describe::log_changes(&old, &view);
    let was_replica = engine.restrictions().replica.is_some();
    // Commands are checked before they lock, and must not meet a replica that claims their slot.
    if view.upstream().is_some() {
        routes::install(ctx, &view);
        Replication::of(&engine).take_role(ctx, &old, &view)?;
    } else {
        Replication::of(&engine).take_role(ctx, &old, &view)?;
        routes::install(ctx, &view);
    }
    // A reset starts a new boot.
    if old.boot != view.boot && was_replica {
        ctx.run_own(&[b"FLUSHALL"])?;
    }
    Ok(())
}

impl Host for Adapter {
    fn now(&self) -> Duration {
        gate::now()
    }

    fn profile(&self) -> Profile {
        let (config, text) = (self.engine.config(), |it| String::from_utf8_lossy(it).into_owned());
        let or = |announced: u16, own: u16| if announced == 0 { own } else { announced };
        let timeout = config.cluster_node_timeout.clamp(LEAST_NODE_TIMEOUT, MOST_NODE_TIMEOUT);
        Profile {
            ip: match &config.cluster_announce_ip[..] {
                [] => self.own_ip.get().as_ref().map(IpAddr::to_string).unwrap_or_default(),
                announced => text(announced),
            },
            hostname: text(&config.cluster_announce_hostname),
            name: text(&config.cluster_announce_human_nodename),
            port: or(config.cluster_announce_port, config.port),
            tls_port: or(config.cluster_announce_tls_port, config.tls_port),
            bus_port: or(config.cluster_announce_bus_port, self.bus_port),
            node_timeout: Duration::from_millis(timeout),
            is_strong: config.is_strong(),
            declines_promotion: config.cluster_replica_no_failover,
            migration_barrier: Some(config.cluster_migration_barrier)
                .filter(|_| config.cluster_allow_replica_migration),
        }
    }

    fn secrets(&self) -> Secrets {
        let config = self.engine.config();
        let known =
            [&config.masterauth, &config.requirepass].into_iter().filter(|it| !it.is_empty());
        let are_required = self.engine.default_user_needs_password();
        Secrets { known: known.cloned().collect(), are_required }
    }

    fn dial(&self, address: &Address) -> Pending<io::Result<Box<dyn Stream>>> {
        let (engine, own_ip) = (Arc::clone(&self.engine), Arc::clone(&self.own_ip));
        let Address { host, port } = address.clone();
        Box::pin(async move {
            let config = engine.config();
            let stream = dial(&host, port, config.tls_cluster, &engine).await?;
            own_ip.guess(bus::listening_ip(stream.socket().local_addr()?.ip(), &config));
            Ok(Box::new(stream) as Box<dyn Stream>)
        })
    }

    fn adopt(&self, view: Arc<View>) -> Pending<()> {
        let is_level = Arc::clone(&self.is_level);
        self.alone(move |ctx| {
            let was_level = is_level.fetch_and(view.is_handing_over(), Relaxed);
            if let Err(error) = adopt(ctx, view, was_level) {
                let reason = format!("cannot take this node's role in the cluster: {error}");
                ctx.engine.host::<Process>().enter(Phase::Stopping(Some(reason)));
            }
        })
    }

    fn set_lease(&self, until: Duration) {
        Cluster::of(&self.engine).gate.set_lease(until);
    }

    fn status(&self) -> Pending<Status> {
        self.alone(|ctx| {
            let (config, is_whole) = (&ctx.config, !ctx.engine.restrictions().loading);
            let standing = Replication::of(&ctx.engine).standing().filter(|_| is_whole);
            let factor = u64::from(config.cluster_replica_validity_factor);
            let valid = config.cluster_node_timeout.saturating_mul(factor + 1) / 1000
                + config.repl_ping_replica_period;
            Status {
                is_whole,
                has_data: is_whole
                    && (ctx.db.key_count() > 0 || Persistence::of(&ctx.engine).began_with_aof()),
                offset: standing.map(|(offset, _)| offset),
                is_stale: factor > 0 && standing.is_some_and(|(_, down)| down > valid),
            }
        })
    }

    fn progress(&self, asks: bool) -> Progress {
        Replication::of(&self.engine).progress(&self.engine, asks)
    }

    fn wait_for(&self, joining: Option<(Id, u64)>) {
        Replication::of(&self.engine).wait_for_joiner(&self.engine, joining);
    }

    fn note_handover(&self) {
        self.is_level.store(true, Relaxed);
    }

    fn deliver(&self, publication: Publication) {
        self.engine.deliver(publication.is_sharded, &publication.channel, &publication.message);
    }

    fn slots_with_rules(&self) -> Slots {
        self.engine.slots_with_rules().into_iter().collect()
    }

    fn rules(&self, slot: u16) -> Vec<u8> {
        self.engine.encode_rules_in(slot)
    }

    fn add_rules(&self, slot: u16, rules: Vec<u8>) -> Pending<bool> {
        self.alone(move |ctx| is_primary(ctx) && ctx.add_rules_in(slot, &rules).is_ok())
    }

    fn drop_rules(&self, slot: u16) -> Pending<()> {
        self.alone(move |ctx| _ = is_primary(ctx).then(|| ctx.drop_rules_in(slot)))
    }

    fn abort(&self, reason: String) {
        let reason = format!("cannot keep the cluster's state: {reason}");
        self.engine.host::<Process>().enter(Phase::Stopping(Some(reason)));
    }
}

fn is_primary(ctx: &Context) -> bool {
    let restrictions = ctx.engine.restrictions();
    restrictions.replica.is_none() && !restrictions.handing_over
}
