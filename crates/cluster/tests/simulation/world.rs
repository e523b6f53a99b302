//! The network, and the faults that befall it and the nodes.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use russet_cluster::{Id, Order, View};

use crate::data::Referee;
use crate::host::{Machine, Server, Servers};

pub const TICK: Duration = Duration::from_millis(5);

pub struct World {
    pub servers: Arc<Mutex<Servers>>,
    pub referee: Referee,
    pub rng: fastrand::Rng,
    pub size: usize,
    /// The nodes' ids, once they have formed a cluster.
    pub ids: Vec<Id>,
    /// Restarts may then come with a new port.
    pub is_formed: bool,
    sim: turmoil::Sim<'static>,
    /// The directions in which messages are dropped or held.
    cut: BTreeSet<(usize, usize)>,
    held: Vec<(usize, usize)>,
    down: BTreeSet<usize>,
    story: String,
}

pub fn name(at: usize) -> String {
    format!("n{at}")
}

impl World {
    pub fn new(seed: u64, size: usize, node_timeout: Duration, is_strong: bool) -> Self {
        fastrand::seed(seed);
        let mut rng = fastrand::Rng::with_seed(!seed);
        let mut sim = turmoil::Builder::new()
            .rng_seed(seed)
            .tick_duration(TICK)
            .simulation_duration(Duration::MAX / 2)
            .max_message_latency(Duration::from_millis(rng.u64(2..25)))
            .tcp_capacity(1 << 16)
            // turmoil never frees the port of a failed dial, and a leader that is cut off makes many.
            .ephemeral_ports(1024..=u16::MAX)
            .enable_random_order()
            .build();
        let server = |at| {
            let clock_rate = 0.96 + rng.f64() * 0.08;
            Server { name: name(at), bus_port: 1, clock_rate, ..Server::default() }
        };
        let all = (0..size).map(server).collect();
        let servers =
            Arc::new(Mutex::new(Servers { node_timeout, is_strong, all, ..Servers::default() }));
        for at in 0..size {
            let machine = Machine(servers.clone(), at);
            sim.host(name(at), move || machine.clone().run());
        }
        let story = format!("seed {seed}, {size} nodes, strong: {is_strong}\n");
        let (referee, ids, cut, held, down) = Default::default();
        Self { servers, referee, rng, size, ids, is_formed: false, sim, cut, held, down, story }
    }

    pub fn run(&mut self, time: Duration) {
        for _ in 0..time.div_duration_f64(TICK) as u32 {
            self.servers.lock().now += TICK;
            self.sim.step().unwrap();
            self.referee.step(&mut self.servers.lock(), &self.cut);
        }
    }

    /// Runs until `holds`, which may give orders, is true.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, holds: impl FnMut(&mut Self) -> bool) {
        self.run_within(Duration::from_secs(60), what, holds);
    }

    /// As [`Self::run_until`], within this much of the simulation's time.
    #[track_caller]
    pub fn run_within(
        &mut self,
        time: Duration,
        what: &str,
        mut holds: impl FnMut(&mut Self) -> bool,
    ) {
        for _ in 0..=time.as_millis() / 100 {
            if holds(self) {
                return self.tell(format_args!("{what}"));
            }
            self.run(Duration::from_millis(100));
        }
        panic!("it never came to this: {what}");
    }

    pub fn view(&self, at: usize) -> Option<Arc<View>> {
        self.servers.lock().all[at].view().cloned()
    }

    pub fn order(&mut self, at: usize, order: Order) {
        self.tell(format_args!(
            "n{at}: {}",
            format!("{order:?}").chars().take(70).collect::<String>()
        ));
        if let Some(running) = &mut self.servers.lock().all[at].running {
            running.orders.push_back(order);
        }
    }

    fn tell(&mut self, event: std::fmt::Arguments) {
        _ = writeln!(self.story, "{:?} {event}", self.servers.lock().now);
    }

    pub fn cause_fault(&mut self) {
        let leader =
            (0..self.size).find(|&at| self.view(at).is_some_and(|it| it.leader == Some(it.me)));
        let at =
            leader.filter(|_| self.rng.u8(..4) == 0).unwrap_or_else(|| self.rng.usize(..self.size));
        match self.rng.u8(..12) {
            0..=2 => self.crash(at),
            3 => {
                self.crash(at);
                self.restart(at);
            }
            4 | 5 => self.down.clone().into_iter().for_each(|at| self.restart(at)),
            6 | 7 => self.partition(at),
            8 | 9 => self.stall(at),
            _ => self.mend(),
        }
    }

    pub fn cause_fault_without_crash(&mut self, at: usize) {
        match self.rng.u8(..6) {
            0 | 1 => self.down.clone().into_iter().for_each(|at| self.restart(at)),
            2 => self.partition(at),
            3 => self.stall(at),
            _ => self.mend(),
        }
    }

    /// The server runs no more commands until the next repair.
    pub fn stall(&mut self, at: usize) {
        if let Some(running) = &mut self.servers.lock().all[at].running {
            running.is_stalled = true;
        }
        self.tell(format_args!("n{at} stalls"));
    }

    /// No message reaches the node or leaves it until the next repair.
    pub fn isolate(&mut self, at: usize) {
        for other in (0..self.size).filter(|&other| other != at) {
            self.cut.insert((at, other));
            self.sim.partition(name(at), name(other));
        }
        self.tell(format_args!("n{at} is cut off"));
    }

    /// The node will come back with its last snapshot, or with nothing.
    pub fn crash(&mut self, at: usize) {
        if !self.down.insert(at) {
            return;
        }
        self.sim.crash(name(at));
        let mut servers = self.servers.lock();
        let server = &mut servers.all[at];
        let node = server.running.as_ref().and_then(|it| it.node.as_ref());
        let shard = node.and_then(|node| Some(node.view().member()?.shard));
        server.running.take().and_then(|it| it.node).inspect(|node| node.close());
        let has_snapshot = self.rng.bool();
        if let Some(shard) = shard.filter(|_| has_snapshot) {
            self.referee.note_snapshot(shard);
        }
        (server.writes, server.history) =
            if has_snapshot { server.saved.clone() } else { Default::default() };
        if let Some(journal) = &mut server.journal {
            journal.truncate(self.rng.usize(server.synced..=journal.len()));
        }
        // Half of the nodes stay where the others can find them.
        server.bus_port += u16::from(self.is_formed && at % 2 == 1 && self.rng.bool());
        self.referee.excuse_lost_shards(&servers);
        drop(servers);
        self.tell(format_args!("n{at} crashes, with a snapshot: {has_snapshot}"));
    }

    pub fn restart(&mut self, at: usize) {
        self.down.remove(&at);
        self.sim.bounce(name(at));
        self.tell(format_args!("n{at} restarts"));
    }

    /// All crash and come back one by one, and only one on the address that the others know.
    pub fn move_all_but_one(&mut self) {
        let mut order = Vec::from_iter(0..self.size);
        self.rng.shuffle(&mut order);
        for &at in &order {
            let port = self.servers.lock().all[at].bus_port;
            self.crash(at);
            self.servers.lock().all[at].bus_port = port + u16::from(at != order[0]);
        }
        self.rng.shuffle(&mut order);
        for at in order {
            self.restart(at);
            let pause = self.rng.u64(..60);
            self.run(Duration::from_millis(pause));
        }
    }

    /// Cuts some nodes off from some others: both ways, one way, or by delaying everything.
    fn partition(&mut self, at: usize) {
        let (kind, share) = (self.rng.u8(..4), self.rng.f64() / 2.0);
        let side: Vec<_> =
            (0..self.size).filter(|&it| it == at || self.rng.f64() < share).collect();
        let is_partial = self.rng.u8(..4) == 0;
        let others =
            (0..self.size).filter(|it| !(side.contains(it) || is_partial && self.rng.bool()));
        let others: Vec<_> = others.collect();
        self.tell(format_args!("partition of kind {kind}: {side:?} from {others:?}"));
        for (&a, &b) in side.iter().flat_map(|a| others.iter().map(move |b| (a, b))) {
            if self.cut.contains(&(b, a)) || !self.cut.insert((a, b)) {
                continue;
            }
            match kind {
                0 => self.sim.partition_oneway(name(a), name(b)),
                1 => {
                    self.sim.hold(name(a), name(b));
                    self.held.push((a, b));
                }
                _ => self.sim.partition(name(a), name(b)),
            }
        }
    }

    pub fn mend(&mut self) {
        self.held.drain(..).for_each(|(a, b)| self.sim.release(name(a), name(b)));
        std::mem::take(&mut self.cut)
            .into_iter()
            .for_each(|(a, b)| self.sim.repair(name(a), name(b)));
        for running in self.servers.lock().all.iter_mut().flat_map(|it| &mut it.running) {
            running.is_stalled = false;
        }
        self.tell(format_args!("the network is whole, and no node is stalled"));
    }

    pub fn heal(&mut self) {
        self.mend();
        self.down.clone().into_iter().for_each(|at| self.restart(at));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for at in 0..self.size {
            if let Some(view) = self.view(at).filter(|_| std::thread::panicking()) {
                let View { me, boot, has_lease, leader, topology, .. } = &*view;
                let shard = format!("{:?}", view.shard());
                let shard = shard.split("slots").next().unwrap().to_owned()
                    + shard.split("epoch").last().unwrap();
                let (group, size, health) =
                    (topology.group, topology.members.len(), view.member().map(|it| it.health));
                self.tell(format_args!(
                    "n{at} {me:?} boot {boot} {health:?} in {group:?} of {size}, lease {has_lease}, leader {leader:?}, {shard}"
                ));
            }
            let running = self.servers.lock().all[at].running.take();
            running.and_then(|it| it.node).inspect(|node| node.close());
        }
        if std::thread::panicking() {
            eprintln!("{}", self.story);
        }
    }
}
