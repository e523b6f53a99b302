//! A server for each node: a disk that loses what was not synced, a clock that drifts, and a list
//! of writes for data.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use russet_cluster::*;
use turmoil::net::{TcpListener, TcpStream};

#[derive(Default)]
pub struct Server {
    pub name: String,
    pub bus_port: u16,
    pub clock_rate: f64,
    pub journal: Option<Vec<u8>>,
    pub synced: usize,
    pub writes: Vec<u64>,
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
    pub orders: VecDeque<Order>,
}

pub struct Servers {
    pub now: Duration,
    pub node_timeout: Duration,
    pub is_strong: bool,
    pub all: Vec<Server>,
}

#[derive(Clone)]
pub struct Machine(pub Arc<Mutex<Servers>>, pub usize);

impl Server {
    pub fn view(&self) -> Option<&Arc<View>> {
        self.running.as_ref()?.view.as_ref()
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

    pub async fn run(self) -> turmoil::Result {
        let (journal, port) = self.with(|it| (it.journal.clone(), it.bus_port));
        let node = Node::open(Arc::new(self.clone()), Arc::new(self.clone()), journal.as_deref())?;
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
        match write {
            DiskWrite::Append(bytes, syncs) => {
                journal.extend(bytes);
                server.synced = if syncs { journal.len() } else { server.synced };
            }
            DiskWrite::Replace(bytes) => (server.synced, *journal) = (bytes.len(), bytes),
        }
        after(10, || Ok(()))
    }
}

impl Host for Machine {
    fn now(&self) -> Duration {
        let servers = self.0.lock();
        servers.now.mul_f64(servers.all[self.1].clock_rate)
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
        let machine = self.clone();
        after(30, move || {
            machine.running(|running| {
                let term = |view: &View| view.appointment().map(|shard| shard.term);
                if running.view.as_deref().and_then(term) != term(&view) {
                    (running.joining, running.synced_with) = (None, None);
                    running.confirmed.clear();
                }
                running.view = Some(view);
            });
        })
    }

    fn set_lease(&self, until: Duration) {
        self.running(|running| running.lease = until);
    }

    fn status(&self) -> Pending<Status> {
        let status = self.with(|server| {
            let shard = server.view().and_then(|view| Some(view.member()?.shard));
            let is_synced =
                shard.is_some() && server.running.as_ref().unwrap().synced_with == shard;
            let offset = is_synced.then_some(server.writes.len() as u64);
            let has_data = !server.writes.is_empty();
            Status { is_whole: has_data, has_data, offset, is_stale: false }
        });
        after(10, move || status)
    }

    fn progress(&self, _: bool) -> Progress {
        let confirmed = self.running(|running| running.confirmed.clone());
        Progress { offset: self.with(|server| server.writes.len() as u64), confirmed }
    }

    fn wait_for(&self, joining: Option<(Id, u64)>) {
        self.running(|running| running.joining = joining);
    }

    fn note_handover(&self) {}

    fn deliver(&self, _: Publication) {}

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
