//! The server as a node's [`Host`].

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, UNIX_EPOCH};

use cluster::{
    Address, Blob, Host, Id, Node, Pending, Profile, Progress, Publication, Question, Secrets,
    Slots, Status, Stream, View,
};
use config::Config;
use engine::Engine;
use engine::prelude::*;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::bus::{self, OwnIp};
use super::outbox::IdleSteps;
use super::{Cluster, describe, probe, questions, routes, secrets};
use crate::net::dial;
use crate::process::Phase;

/// Below this, the nodes could not keep their leases.
const LEAST_NODE_TIMEOUT: u64 = 200;
const MOST_NODE_TIMEOUT: u64 = 86_400_000;
/// How often the lost slots are looked at when no view comes.
const LOST_SLOTS_PERIOD: Duration = Duration::from_secs(1);
/// How often the definitions are looked at when no view comes.
const DEFINITIONS_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Adapter {
    pub engine: Arc<Engine>,
    pub own_ip: Arc<OwnIp>,
    pub cluster: Arc<Cluster>,
    pub(super) idle_steps: Arc<IdleSteps>,
    step: Arc<Mutex<Step>>,
    workers: Arc<[Handle]>,
    is_level: Arc<AtomicBool>,
    /// It stays when CONFIG SET changes `port`.
    bus_port: u16,
}

impl Adapter {
    pub fn new(cluster: &Arc<Cluster>, engine: &Arc<Engine>, workers: Arc<[Handle]>) -> Self {
        Self {
            engine: Arc::clone(engine),
            own_ip: Arc::default(),
            cluster: Arc::clone(cluster),
            step: Arc::new(Mutex::new(engine.background_step())),
            idle_steps: Arc::default(),
            workers,
            is_level: Arc::default(),
            bus_port: bus::port(&engine.config()).unwrap_or(0),
        }
    }

    /// Runs `work` alone with the keyspace once that is loaded, off the node's thread.
    pub(super) fn alone<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&Cluster, &Arc<Engine>, &mut Step) -> T + Send + 'static,
    ) -> Pending<T> {
        let (cluster, engine) = (Arc::clone(&self.cluster), Arc::clone(&self.engine));
        let step = Arc::clone(&self.step);
        Box::pin(async move {
            if cluster.process.loaded().await != Phase::Serving {
                return std::future::pending().await;
            }
            let run = move || step.lock().alone(|step| work(&cluster, &engine, step));
            spawn_blocking(run).await.unwrap_or_default()
        })
    }

    /// Blocked clients must hear if a new setting takes the cluster down.
    pub async fn follow_settings(&self) {
        loop {
            self.cluster.reconfigured.notified().await;
            self.engine.finish_reconfiguring();
            self.alone(|cluster, engine, step| {
                _ = cluster.view().map(|it| routes::install(cluster, engine, step, &it))
            })
            .await;
        }
    }

    /// Puts the agreed definitions back after a file has replaced them, and offers the cluster those
    /// that only this node's files had.
    pub async fn keep_definitions(&self, node: &Node) {
        loop {
            sleep(DEFINITIONS_PERIOD).await;
            let is_loaded = |engine: &Engine| !engine.restrictions().loading;
            let has_adopted = node.view().is_in_group();
            if has_adopted && is_loaded(&self.engine) && self.engine.must_install_definitions() {
                self.alone(move |_, engine, step| {
                    if is_loaded(engine) {
                        engine.install_definitions(step);
                    }
                })
                .await;
            }
            self.cluster.offer_stray_definitions(node).await;
        }
    }

    pub async fn delete_keys_of_lost_slots(&self) {
        let cluster = &self.cluster;
        let step = Arc::new(Mutex::new(self.engine.background_step()));
        loop {
            _ = timeout(LOST_SLOTS_PERIOD, cluster.adopted.notified()).await;
            let slots = cluster.lost_slots.lock().due();
            if slots.is_empty() {
                continue;
            }
            let (engine, step) = (Arc::clone(&self.engine), Arc::clone(&step));
            let delete =
                move || engine.delete_foreign_keys(&mut step.lock(), |slot| slots.contains(slot));
            if spawn_blocking(delete).await.unwrap_or(false) {
                cluster.lost_slots.lock().note_deleted();
                // Their slots need no longer be hidden.
                cluster.review_routing();
            }
        }
    }
}

/// Puts in what the settings say of this node. Where they name no address, it stays.
pub fn apply_settings(profile: &mut Profile, config: &Config) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let or = |announced: u16, own: u16| if announced == 0 { own } else { announced };
    if !config.cluster_announce_ip.is_empty() {
        profile.ip = text(&config.cluster_announce_ip);
    }
    profile.hostname = text(&config.cluster_announce_hostname);
    profile.name = text(&config.cluster_announce_human_nodename);
    profile.zone = text(&config.availability_zone);
    profile.port = or(config.cluster_announce_port, config.port);
    profile.tls_port = or(config.cluster_announce_tls_port, config.tls_port);
    profile.bus_port = or(config.cluster_announce_bus_port, profile.bus_port);
    let millis = config.cluster_node_timeout.clamp(LEAST_NODE_TIMEOUT, MOST_NODE_TIMEOUT);
    profile.node_timeout = Duration::from_millis(millis);
    profile.is_strong = config.is_strong();
    profile.declines_promotion = config.cluster_replica_no_failover;
    profile.migration_barrier =
        config.cluster_allow_replica_migration.then_some(config.cluster_migration_barrier);
}

/// With `is_level`, this node's successor has all that it has.
fn adopt(
    cluster: &Cluster,
    engine: &Arc<Engine>,
    step: &mut Step,
    view: Arc<View>,
    is_level: bool,
) -> Result {
    let old = cluster
        .replication
        .view
        .write()
        .replace(Arc::clone(&view))
        .unwrap_or_else(|| Arc::clone(&view));
    // A node that knows of its failure gets leases again, which must not let its old replies out.
    let term = |view: &View| Some((view.boot, view.command()?.term));
    if term(&old).is_some() && term(&old) != term(&view) && !is_level {
        cluster.replication.gate.end_tenure();
    }
    describe::log_changes(&old, &view);
    let returning = cluster.lost_slots.lock().follow(&view);
    if !returning.is_empty() {
        Engine::delete_keys_of_slots(step, |slot| returning.contains(slot));
    }
    cluster.definitions.lock().follow(engine, step, &view);
    engine.keyspace.hold_expiry(view.upstream().is_none() && view.appointment().is_none());
    let was_replica = engine.restrictions().replica.is_some();
    // Commands are checked before they lock, and must not meet a replica that claims their slot.
    if view.upstream().is_some() {
        routes::install(cluster, engine, step, &view);
        cluster.replication.take_role(engine, step, &old, &view)?;
    } else {
        cluster.replication.take_role(engine, step, &old, &view)?;
        routes::install(cluster, engine, step, &view);
    }
    let shard_term = |view: &View| Some((view.member()?.shard, view.shard()?.term));
    if shard_term(&old) != shard_term(&view) {
        *cluster.term_began.lock() = Some(Instant::now());
    }
    cluster.adopted.notify_one();
    // A reset starts a new boot.
    if old.boot != view.boot && was_replica {
        engine.run_own(step, &[b"FLUSHALL"])?;
        engine.keyspace.clear_outbox();
    }
    Ok(())
}

impl Host for Adapter {
    fn now(&self) -> Duration {
        replication::lease_clock()
    }

    fn unix_millis(&self) -> u64 {
        UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
    }

    fn profile(&self) -> Profile {
        let ip = self.own_ip.get().as_ref().map(IpAddr::to_string).unwrap_or_default();
        let mut profile = Profile { ip, bus_port: self.bus_port, ..Profile::default() };
        apply_settings(&mut profile, &self.engine.config());
        profile
    }

    fn secrets(&self) -> Secrets {
        secrets::of(&self.engine)
    }

    fn dial(&self, address: &Address) -> Pending<io::Result<Box<dyn Stream>>> {
        let (engine, own_ip) = (Arc::clone(&self.engine), Arc::clone(&self.own_ip));
        let process = Arc::clone(&self.cluster.process);
        let Address { host, port } = address.clone();
        Box::pin(async move {
            let config = engine.config();
            let stream =
                dial(&host, port, config.tls_cluster.then_some(&process.tls), &config).await?;
            own_ip.guess(bus::listening_ip(stream.socket().local_addr()?.ip(), &config));
            Ok(Box::new(stream) as Box<dyn Stream>)
        })
    }

    fn adopt(&self, view: Arc<View>) -> Pending<()> {
        let is_level = Arc::clone(&self.is_level);
        self.alone(move |cluster, engine, step| {
            let was_level = is_level.fetch_and(view.is_handing_over(), Relaxed);
            if let Err(error) = adopt(cluster, engine, step, view, was_level) {
                let reason = format!("cannot take this node's role in the cluster: {error}");
                cluster.process.enter(Phase::Stopping(Some(reason)));
            }
        })
    }

    fn set_lease(&self, until: Duration) {
        self.cluster.replication.gate.set_lease(until);
    }

    fn probe(&self, is_replaceable: bool) -> Pending<()> {
        Box::pin(probe::run(
            Arc::clone(&self.engine),
            Arc::clone(&self.cluster.persistence),
            Arc::clone(&self.workers),
            is_replaceable,
        ))
    }

    fn status(&self) -> Pending<Status> {
        self.alone(status)
    }

    fn has_copy(&self) -> bool {
        has_copy(&self.cluster, &self.engine)
    }

    fn slots_with_keys(&self, among: Slots) -> Pending<Slots> {
        let step = Arc::clone(&self.step);
        let find = move || Engine::slots_with_keys(&mut step.lock(), |slot| among.contains(slot));
        Box::pin(async { spawn_blocking(find).await.into_iter().flatten().collect() })
    }

    fn progress(&self, asks: bool) -> Progress {
        self.cluster.replication.progress(&self.engine, asks)
    }

    fn confirmations(&self) -> watch::Receiver<()> {
        self.cluster.replication.confirmations.subscribe()
    }

    fn flush_log(&self) -> Pending<bool> {
        let (persistence, last) =
            (Arc::clone(&self.cluster.persistence), self.engine.keyspace.aof_log.last());
        let is_on = self.engine.config().appendonly;
        Box::pin(async move {
            !is_on || persistence.aof.passed() >= last || persistence.aof.commit(last).await.is_ok()
        })
    }

    fn wait_for(&self, joining: Option<(Id, u64)>) {
        self.cluster.replication.wait_for_joiner(&self.engine, joining);
    }

    fn note_handover(&self) {
        self.is_level.store(true, Relaxed);
    }

    fn deliver(&self, publication: Publication) {
        let kind = if publication.is_sharded { ChannelKind::Shard } else { ChannelKind::Channel };
        self.engine.deliver(kind, &publication.channel, &publication.message);
    }

    fn wants_events(&self) -> bool {
        let audience = &self.engine.audience;
        self.engine.config().cluster_keyspace_events == "all"
            && (audience.remote_events.is_wanted() || audience.channels.has_listeners_for_events())
    }

    fn set_hears_events(&self, hears: bool) {
        self.engine.audience.remote_events.set_hears(hears);
    }

    fn set_sends_events(&self, sends: bool) {
        self.engine.audience.remote_events.set_sends(sends);
    }

    fn answer(&self, question: Question) -> Pending<Blob> {
        let workers = self.cluster.workers.get().and_then(std::sync::Weak::upgrade);
        Box::pin(async move {
            match workers {
                Some(workers) => questions::answer(&workers, question).await,
                None => Blob::from(&b"-CLUSTERDOWN A shard is starting or stopping\r\n"[..]),
            }
        })
    }

    fn hold_migrations(&self, hold: u64, longest: Duration) -> Pending<()> {
        let engine = Arc::clone(&self.engine);
        // No step can have every stripe while a MIGRATE is under way.
        let quiet = self.alone(|_, _, _| ());
        Box::pin(async move {
            while !engine.migration_holds.try_hold(hold, longest) {
                sleep(Duration::from_millis(1)).await;
            }
            quiet.await;
        })
    }

    fn release_migrations(&self, hold: u64) {
        self.engine.migration_holds.release(hold);
    }

    fn slots_with_rules(&self) -> Slots {
        self.engine.slots_with_rules().into_iter().collect()
    }

    fn rules(&self, slot: u16) -> Vec<u8> {
        self.engine.keyspace.rules().in_slot(slot).encode()
    }

    fn add_rules(&self, slot: u16, rules: Vec<u8>) -> Pending<bool> {
        self.alone(move |_, engine, step| {
            is_primary(engine) && engine.add_rules_in(step, slot, &rules).is_ok()
        })
    }

    fn drop_rules(&self, slot: u16) -> Pending<()> {
        self.alone(move |_, engine, step| {
            _ = is_primary(engine).then(|| engine.drop_rules_in(step, slot))
        })
    }

    fn abort(&self, reason: String) {
        let reason = format!("cannot keep the cluster's state: {reason}");
        self.cluster.process.enter(Phase::Stopping(Some(reason)));
    }
}

/// The caller is alone with the keyspace.
fn status(cluster: &Cluster, engine: &Arc<Engine>, step: &mut Step) -> Status {
    let replication = &cluster.replication;
    let (config, is_whole) = (engine.config(), !engine.restrictions().loading);
    let standing = replication.standing().filter(|_| is_whole);
    let factor = u64::from(config.cluster_replica_validity_factor);
    let valid_seconds = config.cluster_node_timeout.saturating_mul(factor + 1) / 1000
        + config.repl_ping_replica_period;
    let is_stale = |linked: Instant| factor > 0 && linked.elapsed().as_secs() > valid_seconds;
    let term_began = *cluster.term_began.lock();
    // Once a primary has freed its backlog, its snapshots have no position though they are newer.
    let backlog_seconds =
        if config.repl_backlog_ttl == 0 { u64::MAX } else { config.repl_backlog_ttl };
    let has_followed = standing.is_some_and(|(_, linked)| {
        Some(linked) > term_began && linked.elapsed().as_secs() < backlog_seconds
    });
    let term = cluster.view().and_then(|view| Some(view.shard()?.term));
    let began_with_aof = cluster.persistence.began_with_aof();
    Status {
        is_whole,
        has_data: is_whole && (step.key_count() > 0 || began_with_aof),
        offset: standing.map(|(offset, _)| offset),
        is_stale: standing.is_some_and(|(_, linked)| is_stale(linked)),
        position: replication.position_of_data(),
        began_with_aof,
        followed_term: term.filter(|_| has_followed),
    }
}

/// Whether the server is a primary, or a replica that has synced with its primary.
pub fn has_copy(cluster: &Cluster, engine: &Engine) -> bool {
    let restrictions = engine.restrictions();
    restrictions.replica.is_none()
        || !restrictions.loading && cluster.replication.standing().is_some()
}

fn is_primary(engine: &Engine) -> bool {
    let restrictions = engine.restrictions();
    restrictions.replica.is_none() && !restrictions.handing_over
}
