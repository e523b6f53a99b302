//! The server as a node's [`Host`].

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use cluster::{
    Address, Blob, Host, Id, Pending, Profile, Progress, Publication, Question, Secrets, Slots,
    Status, Stream, View,
};
use engine::Engine;
use engine::prelude::*;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::bus::{self, OwnIp};
use super::outbox::IdleSteps;
use super::{Cluster, adoption, probe, questions, secrets, status};
use crate::net::dial;
use crate::process::Phase;

#[derive(Clone)]
pub struct Adapter {
    pub engine: Arc<Engine>,
    pub own_ip: Arc<OwnIp>,
    pub cluster: Arc<Cluster>,
    pub(super) idle_steps: Arc<IdleSteps>,
    step: Arc<Mutex<Step>>,
    workers: Arc<[Handle]>,
    /// The successor in a manual failover has caught up with this node.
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
        status::apply_settings(&mut profile, &self.engine.config());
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
            if let Err(error) = adoption::adopt(cluster, engine, step, view, was_level) {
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
        self.alone(status::of_data)
    }

    fn has_copy(&self) -> bool {
        status::has_copy(&self.cluster, &self.engine)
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
        let persistence = Arc::clone(&self.cluster.persistence);
        let last = self.engine.keyspace.aof_log.last();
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
            if is_primary(engine) {
                _ = engine.drop_rules_in(step, slot);
            }
        })
    }

    fn abort(&self, reason: String) {
        let reason = format!("cannot keep the cluster's state: {reason}");
        self.cluster.process.enter(Phase::Stopping(Some(reason)));
    }
}

fn is_primary(engine: &Engine) -> bool {
    let restrictions = engine.restrictions();
    restrictions.replica.is_none() && !restrictions.handing_over
}
