//! A server for each node: a disk that loses what was not synced, a clock that drifts, and a list
//! of writes for data.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use russet_cluster::*;
use tokio::sync::watch;
use turmoil::net::{TcpListener, TcpStream};

#[derive(Default)]
pub struct Server {
    pub name: String,
    pub bus_port: u16,
    pub clock_rate: f64,
    pub journal: Option<Vec<u8>>,
    pub synced: usize,
    pub disk_writes: u64,
    pub conf: Option<String>,
    pub writes: Vec<u64>,
    /// The replication id of the stream that its writes come from.
    pub history: Option<Id>,
    /// Its last snapshot, with that id.
    pub saved: (Vec<u64>, Option<Id>),
    /// All that a crash loses. `None` while it is down.
    pub running: Option<Running>,
}

#[derive(Default)]
pub struct Running {
    pub node: Option<Arc<Node>>,
    pub view: Option<Arc<View>>,
    pub lease: Duration,
    pub joining: Option<(Id, u64)>,
    pub confirmed: BTreeMap<(Id, u64), u64>,
    /// The shard whose primary it has synced with.
    pub synced_with: Option<Id>,
    pub followed_term: Option<u64>,
    /// Its writes are more than what it has found in a snapshot.
    pub has_followed_or_led: bool,
    /// It is stuck in a command, so that only its node runs.
    pub is_stalled: bool,
    pub orders: VecDeque<Order>,
    /// The migrations for which it has paused its slots.
    pub paused: Vec<Id>,
    /// The stream and the slot of a rule that a client has asked for.
    pub defines: Option<(Blob, u16)>,
    pub confirmations: watch::Sender<()>,
}

#[derive(Default)]
pub struct Servers {
    pub now: Duration,
    pub node_timeout: Duration,
    pub is_strong: bool,
    pub all: Vec<Server>,
    pub expires_orders: bool,
    /// All that any server has done to an outbox or the stream.
    pub steps: Vec<crate::outbox::Step>,
    /// How many entries the stream has been sent again.
    pub repeats: usize,
    pub uses_lists: bool,
    pub lists: crate::migration::Lists,
}

#[derive(Clone)]
pub struct Machine(pub Arc<Mutex<Servers>>, pub usize);

impl Server {
    pub fn view(&self) -> Option<&Arc<View>> {
        self.running.as_ref()?.view.as_ref()
    }

    /// The slots that it serves while it has a lease. Those that it has paused are none of them.
    pub fn served(&self) -> Slots {
        let Some((running, view)) = self.running.as_ref().zip(self.view()) else {
            return Slots::default();
        };
        let paused = view.exports().filter(|migration| running.paused.contains(&migration.id));
        paused.fold(view.served(), |served, migration| served.without(&migration.slots))
    }

    pub fn is_stalled(&self) -> bool {
        self.running.as_ref().is_some_and(|it| it.is_stalled)
    }

    pub fn has_lease(&self, now: Duration) -> bool {
        self.running.as_ref().is_some_and(|it| now.mul_f64(self.clock_rate) < it.lease)
    }
}

impl Machine {
    fn with<T>(&self, work: impl FnOnce(&mut Server) -> T) -> T {
        work(&mut self.0.lock().all[self.1])
    }

    fn running<T: Default>(&self, work: impl FnOnce(&mut Running) -> T) -> T {
        self.with(|server| server.running.as_mut().map(work).unwrap_or_default())
    }

    /// Does `work` once the server is not stalled, and perhaps a little later.
    pub fn when_free<T: Send + 'static>(
        &self,
        most_millis: u64,
        work: impl FnOnce(&mut Server) -> T + Send + 'static,
    ) -> Pending<T> {
        let machine = self.clone();
        Box::pin(async move {
            after(most_millis, || ()).await;
            while machine.with(|server| server.is_stalled()) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            machine.with(work)
        })
    }

    pub async fn run(self) -> turmoil::Result {
        let (journal, conf, port) =
            self.with(|it| (it.journal.clone(), it.conf.clone(), it.bus_port));
        let files = Files { journal, conf, is_conf_newer: false };
        let node = Node::open(Arc::new(self.clone()), Arc::new(self.clone()), &files)?;
        let running = Running { node: Some(node.clone()), ..Running::default() };
        self.with(|server| server.running = Some(running));
        let listener = TcpListener::bind(("0.0.0.0", port)).await?;
        tokio::spawn(node.clone().run());
        loop {
            let accepted = tokio::time::timeout(Duration::from_millis(50), listener.accept());
            if let Ok(Ok((stream, peer))) = accepted.await {
                let ip = turmoil::reverse_lookup(peer.ip()).unwrap();
                tokio::spawn(node.clone().serve(Box::new(stream), ip, Box::new(|| ())));
            }
            if let Some((name, slot)) = self.running(|it| it.defines.take()) {
                let node = node.clone();
                tokio::spawn(
                    async move { node.define(name, Some(slot), |_| Ok(Some(vec![]))).await },
                );
            }
            for order in self.running(|it| std::mem::take(&mut it.orders)) {
                tokio::spawn(node.clone().order(order));
            }
        }
    }
}

fn after<T: Send + 'static>(
    most_millis: u64,
    work: impl FnOnce() -> T + Send + 'static,
) -> Pending<T> {
    Box::pin(async move {
        if let millis @ 1.. = fastrand::u64(..=most_millis * 4).saturating_sub(most_millis * 3) {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
        work()
    })
}

impl Disk for Machine {
    fn write(&self, write: DiskWrite) -> Pending<io::Result<()>> {
        let mut servers = self.0.lock();
        let server = &mut servers.all[self.1];
        let journal = server.journal.get_or_insert_default();
        // Writes happen in order, so only the last one can be torn, and only until it is confirmed.
        server.synced = journal.len();
        match write {
            DiskWrite::Append(bytes) => journal.extend(bytes),
            DiskWrite::Replace(bytes) => (server.synced, *journal) = (bytes.len(), bytes),
            DiskWrite::Conf(text) => server.conf = Some(text.to_string()),
        }
        server.disk_writes += 1;
        let (machine, count) = (self.clone(), server.disk_writes);
        after(10, move || {
            machine.with(|server| {
                if server.disk_writes == count {
                    server.synced = server.journal.as_ref().map_or(0, Vec::len);
                }
            });
            Ok(())
        })
    }
}

impl Host for Machine {
    fn now(&self) -> Duration {
        let servers = self.0.lock();
        servers.now.mul_f64(servers.all[self.1].clock_rate)
    }

    fn unix_millis(&self) -> u64 {
        self.now().as_millis() as u64
    }

    fn profile(&self) -> Profile {
        let servers = self.0.lock();
        let Server { name, bus_port, .. } = &servers.all[self.1];
        let (node_timeout, is_strong) = (servers.node_timeout, servers.is_strong);
        Profile {
            ip: name.clone(),
            bus_port: *bus_port,
            node_timeout,
            is_strong,
            ..Profile::default()
        }
    }

    fn secrets(&self) -> Secrets {
        Secrets { known: vec![b"secret".into()], are_required: true }
    }

    fn dial(&self, address: &Address) -> Pending<io::Result<Box<dyn Stream>>> {
        let address = (address.host.clone(), address.port);
        Box::pin(async move { Ok(Box::new(TcpStream::connect(address).await?) as Box<dyn Stream>) })
    }

    fn adopt(&self, view: Arc<View>) -> Pending<()> {
        self.when_free(30, move |server| {
            let Some(running) = &mut server.running else { return };
            let term = |view: &View| view.appointment().map(|shard| shard.term);
            if running.view.as_deref().and_then(term) != term(&view) {
                running.joining = None;
                running.synced_with = None;
                running.confirmed.clear();
                if term(&view).is_some() {
                    running.has_followed_or_led = true;
                    server.history = Id::parse(format!("{:040x}", fastrand::u64(..)).as_bytes());
                }
            }
            running.view = Some(view);
        })
    }

    fn probe(&self, _: bool) -> Pending<()> {
        self.when_free(0, |_| ())
    }

    fn has_copy(&self) -> bool {
        self.running(|running| {
            let Some(view) = &running.view else { return false };
            view.upstream().is_none() || running.synced_with == view.member().map(|it| it.shard)
        })
    }

    fn slots_with_keys(&self, _: Slots) -> Pending<Slots> {
        self.when_free(0, |_| Slots::default())
    }

    fn set_lease(&self, until: Duration) {
        self.running(|running| running.lease = until);
    }

    fn status(&self) -> Pending<Status> {
        self.when_free(10, |server| {
            let shard = server.view().and_then(|view| Some(view.member()?.shard));
            let Some(running) = &server.running else { return Status::default() };
            let is_synced = shard.is_some() && running.synced_with == shard;
            let (offset, has_data) = (server.writes.len() as u64, !server.writes.is_empty());
            Status {
                is_whole: has_data,
                has_data,
                offset: is_synced.then_some(offset),
                position: server.history.map(|history| Position { history, offset }),
                followed_term: running.followed_term,
                ..Status::default()
            }
        })
    }

    fn progress(&self, _: bool) -> Progress {
        let confirmed = self.running(|running| running.confirmed.clone());
        Progress { offset: self.with(|server| server.writes.len() as u64), confirmed }
    }

    fn confirmations(&self) -> watch::Receiver<()> {
        self.with(|server| server.running.as_ref().unwrap().confirmations.subscribe())
    }

    fn flush_log(&self) -> Pending<bool> {
        after(2, || true)
    }

    fn wait_for(&self, joining: Option<(Id, u64)>) {
        self.running(|running| running.joining = joining);
    }

    fn note_handover(&self) {}

    fn deliver(&self, _: Publication) {}

    fn wants_events(&self) -> bool {
        false
    }

    fn set_hears_events(&self, _: bool) {}

    fn set_sends_events(&self, _: bool) {}

    fn answer(&self, _: Question) -> Pending<Blob> {
        unreachable!("no client asks all shards")
    }

    fn hold_migrations(&self, _: u64, _: Duration) -> Pending<()> {
        unreachable!("no client asks all shards")
    }

    fn release_migrations(&self, _: u64) {}

    fn slots_with_rules(&self) -> Slots {
        Slots::default()
    }

    fn rules(&self, _: u16) -> Vec<u8> {
        unreachable!("no slot has rules")
    }

    fn add_rules(&self, _: u16, _: Vec<u8>) -> Pending<bool> {
        unreachable!("no slot has rules")
    }

    fn drop_rules(&self, _: u16) -> Pending<()> {
        unreachable!("no slot has rules")
    }

    fn abort(&self, reason: String) {
        panic!("node {} has stopped: {reason}", self.1);
    }
}
