//! Servers and sentinels on a simulated clock. The servers are the first nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use resp::Protocol;
use resp::Value;
use russet_sentinel::{Action, Event, Identity, LinkId, Millis, Sentinel, Stored, Words};

use crate::network::{CLIENT, Connection, Packet, TARGET, texts};
use crate::referee::{Referee, stored};
use crate::server::Server;

pub const PORT: u16 = 6379;
const REPLICATION_PERIOD: Millis = 100;
/// For commands that a test sends.
const OWN_TICKET: u64 = u64::MAX;

pub fn host(node: usize) -> String {
    format!("10.0.0.{node}")
}

pub fn node_at(host: &str) -> usize {
    host.rsplit('.').next().unwrap().parse().unwrap()
}

struct Permissive;

impl russet_sentinel::Host for Permissive {
    fn is_executable(&self, _: &[u8]) -> bool {
        true
    }

    fn matches(&self, _: &[u8], _: &[u8]) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub servers: usize,
    pub sentinels: usize,
    pub quorum: usize,
    pub down_after: Millis,
    pub failover_timeout: Millis,
}

#[derive(Default)]
pub struct Node {
    pub is_up: bool,
    boots: u64,
    pub stalls_until: Millis,
    pub accepted: BTreeSet<usize>,
    // The rest is a sentinel's.
    machine: Option<Sentinel>,
    pub links: BTreeMap<LinkId, usize>,
    pub clock_offset: Millis,
    wake_at: Millis,
    pub file: Vec<Words>,
    draft: Option<Vec<Words>>,
    pub has_full_disk: bool,
    is_in_tilt: bool,
}

pub enum Step {
    Deliver { connection: usize, end: usize },
    Wake { node: usize },
    EndSave { node: usize, boot: u64 },
    Replicate,
}

pub struct World {
    pub now: Millis,
    pub random: fastrand::Rng,
    agenda: BTreeMap<(Millis, u64), Step>,
    steps: u64,
    pub nodes: Vec<Node>,
    pub servers: Vec<Server>,
    pub connections: Vec<Connection>,
    /// Nothing gets from the first node of a pair to the second.
    pub cuts: BTreeSet<(usize, usize)>,
    pub max_delay: Millis,
    pub max_save_time: Millis,
    pub loss: f32,
    pub referee: Referee,
    /// The time, the sentinel, the event and its detail.
    pub events: Vec<(Millis, usize, &'static str, String)>,
    /// The SLAVEOF commands that have been sent.
    pub orders: usize,
    answer: Option<Value>,
}

impl World {
    /// Runs until the sentinels have found the replicas and each other.
    pub fn new(seed: u64, plan: Plan) -> Self {
        let Plan { servers, sentinels, quorum, down_after, failover_timeout } = plan;
        let mut world = Self {
            now: 0,
            random: fastrand::Rng::with_seed(seed),
            agenda: BTreeMap::from([((0, 0), Step::Replicate)]),
            steps: 0,
            nodes: (0..servers + sentinels).map(|_| Node::default()).collect(),
            servers: (0..servers).map(|_| Server::default()).collect(),
            connections: Vec::new(),
            cuts: BTreeSet::new(),
            max_delay: 2,
            max_save_time: 5,
            loss: 0.0,
            referee: Referee::default(),
            events: Vec::new(),
            orders: 0,
            answer: None,
        };
        world.referee.needed = quorum.max(sentinels / 2 + 1);
        for (node, server) in world.servers.iter_mut().enumerate() {
            (server.priority, server.can_rewrite) = (100, true);
            server.stored_upstream = (node > 0).then_some(0);
        }
        let file = format!(
            "monitor m {} {PORT} {quorum}\ndown-after-milliseconds m {down_after}\n\
             failover-timeout m {failover_timeout}",
            host(0)
        );
        for node in 0..world.nodes.len() {
            world.nodes[node].file = file.lines().map(split).collect();
            world.nodes[node].clock_offset = 1 << 32;
            world.start(node);
        }
        let knows_all = |node: &Node| {
            node.file.iter().filter(|it| it[0].starts_with(b"known")).count()
                == servers + sentinels - 2
        };
        assert!(world.run_until(5000, |world| world.nodes[servers..].iter().all(knows_all)));
        world
    }

    pub fn sentinels(&self) -> Range<usize> {
        self.servers.len()..self.nodes.len()
    }

    pub fn start(&mut self, node: usize) {
        let own = &mut self.nodes[node];
        if std::mem::replace(&mut own.is_up, true) {
            return;
        }
        own.boots += 1;
        if let Some(server) = self.servers.get_mut(node) {
            return server.boot(self.now, &mut self.random);
        }
        let identity = Identity { port: PORT, password: Vec::new(), log_level: "notice" };
        let state = Stored::parse(&own.file, &Permissive).unwrap();
        let machine =
            Sentinel::new(state, identity, self.random.u64(..), self.now + own.clock_offset);
        (own.file, own.machine, own.is_in_tilt) = (machine.lines(), Some(machine), false);
        self.feed(node, Event::Woken);
    }

    pub fn kill(&mut self, node: usize) {
        let own = &mut self.nodes[node];
        (own.is_up, own.machine, own.stalls_until) = (false, None, 0);
        // A save that is under way may or may not have happened.
        if let Some(draft) = own.draft.take().filter(|_| !own.has_full_disk && self.random.bool()) {
            own.file = draft;
        }
        let (made, accepted) = (std::mem::take(&mut own.links), own.accepted.clone());
        made.into_values().for_each(|connection| self.abandon(connection));
        accepted.into_iter().for_each(|connection| self.hang_up(connection));
    }

    pub fn is_cut(&self, from: usize, to: usize) -> bool {
        self.cuts.contains(&(from, to))
    }

    /// Cuts these nodes off from all others.
    pub fn isolate(&mut self, side: &[usize]) {
        for other in (0..self.nodes.len()).filter(|node| !side.contains(node)) {
            self.cuts.extend(side.iter().flat_map(|&node| [(node, other), (other, node)]));
        }
    }

    pub fn schedule(&mut self, delay: Millis, step: Step) {
        self.steps += 1;
        self.agenda.insert((self.now + delay, self.steps), step);
    }

    pub fn run(&mut self, time: Millis) {
        let end = self.now + time;
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end) {
            let ((now, _), step) = next.remove_entry();
            self.now = now;
            self.take(step);
        }
        self.now = end;
    }

    /// Says whether the condition has come true in time.
    pub fn run_until(&mut self, limit: Millis, is_reached: impl Fn(&Self) -> bool) -> bool {
        let end = self.now + limit;
        while self.now < end && !is_reached(self) {
            self.run(50);
        }
        is_reached(self)
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Deliver { connection, end } => self.deliver(connection, end),
            Step::Wake { node } | Step::EndSave { node, .. }
                if self.now < self.nodes[node].stalls_until =>
            {
                self.schedule(self.nodes[node].stalls_until - self.now, step);
            }
            Step::Wake { node } if self.now >= self.nodes[node].wake_at => {
                self.feed(node, Event::Woken)
            }
            Step::EndSave { node, boot } if boot == self.nodes[node].boots => {
                let own = &mut self.nodes[node];
                let Some(draft) = own.draft.take() else { return };
                let outcome = if own.has_full_disk { Err("no space".into()) } else { Ok(()) };
                if outcome.is_ok() {
                    own.file = draft;
                }
                self.feed(node, Event::Saved(outcome));
            }
            Step::Wake { .. } | Step::EndSave { .. } => {}
            Step::Replicate => {
                for node in (0..self.servers.len()).filter(|&node| self.nodes[node].is_up) {
                    let source = self.servers[node].upstream.filter(|&it| {
                        let is_fit =
                            self.servers[it].upstream.is_none() || self.servers[it].is_linked;
                        let is_loaded = self.now >= self.servers[it].loads_until;
                        is_fit && is_loaded && self.nodes[it].is_up && !self.is_cut(it, node)
                    });
                    let source = source.map(|it| self.servers[it].clone());
                    self.servers[node].replicate(self.now, source.as_ref());
                }
                self.schedule(REPLICATION_PERIOD, Step::Replicate);
            }
        }
    }

    pub fn feed(&mut self, node: usize, event: Event) {
        let own = &mut self.nodes[node];
        let (Some(machine), clock) = (&mut own.machine, self.now + own.clock_offset) else {
            return;
        };
        machine.handle(clock, event, &Permissive);
        let sleep = machine.wake_at() - clock;
        let actions = Vec::from_iter(std::iter::from_fn(|| machine.next_action()));
        if own.wake_at <= self.now || self.now + sleep < own.wake_at {
            own.wake_at = self.now + sleep;
            self.schedule(sleep, Step::Wake { node });
        }
        actions.into_iter().for_each(|action| self.carry_out(node, action));
    }

    fn carry_out(&mut self, node: usize, action: Action) {
        let own = &mut self.nodes[node];
        match action {
            Action::Connect { link, host, .. } => self.connect(link, node, node_at(&host)),
            Action::Close { link } => {
                let connection = own.links.remove(&link).unwrap();
                self.abandon(connection);
            }
            Action::Send { link, words } => {
                let (connection, texts) = (own.links[&link], texts(&words));
                self.referee.see_command(node, &own.file, &texts);
                if texts[0] == "SLAVEOF" {
                    let target = &self.servers[self.connections[connection].ends[TARGET]];
                    assert!(texts[1] != "NO" || target.priority > 0, "it promotes priority 0");
                    assert!(!own.is_in_tilt, "it acts in TILT");
                    self.orders += 1;
                }
                self.post(connection, TARGET, Packet::Command(words));
            }
            Action::Answer { ticket, reply } => {
                let decode = |mut it: resp::Reply| resp::decode(it.buffer()).unwrap().unwrap().0;
                let value = reply.map_or_else(Value::Error, decode);
                self.referee.see_reply(node, &own.file, &value);
                if ticket == OWN_TICKET {
                    self.answer = Some(value);
                } else {
                    self.connections[ticket as usize].is_waiting = false;
                    self.post(ticket as usize, CLIENT, Packet::Reply(value));
                }
            }
            Action::Save(lines) => {
                assert!(own.draft.replace(lines).is_none(), "two saves run at once");
                let (boot, time) = (own.boots, self.random.u64(1..=self.max_save_time));
                self.schedule(time, Step::EndSave { node, boot });
            }
            Action::Announce { event, detail, .. } => {
                self.referee.see_event(node, &own.file, event, &detail);
                own.is_in_tilt = event == "+tilt" || own.is_in_tilt && event != "-tilt";
                self.events.push((self.now, node, event, detail));
            }
            _ => {}
        }
    }

    pub fn call(&mut self, node: usize, command: &str) -> Value {
        let (words, protocol) = (split(command), Protocol::Resp2);
        self.feed(node, Event::Command { ticket: OWN_TICKET, words, protocol });
        assert!(self.run_until(1000, |world| world.answer.is_some()));
        self.answer.take().unwrap()
    }

    /// The one primary, if every running server follows it and every running sentinel has it in
    /// its file, with the same epoch, and is out of TILT.
    pub fn agreed_primary(&self) -> Option<usize> {
        let running = || (0..self.servers.len()).filter(|&node| self.nodes[node].is_up);
        let primary = running().find(|&node| self.servers[node].upstream.is_none())?;
        let follows = |it: &Server| it.upstream == Some(primary) && it.is_linked;
        let sentinels: Vec<_> = self.nodes[self.sentinels()].iter().filter(|it| it.is_up).collect();
        let agrees = |node: &&Node| {
            let monitor = node.file.iter().find(|line| line[0] == b"monitor").unwrap();
            let epochs = [node, &sentinels[0]].map(|it| stored(&it.file, "config-epoch"));
            node_at(texts(monitor)[2]) == primary && epochs[0] == epochs[1] && !node.is_in_tilt
        };
        let has_all = running().all(|node| node == primary || follows(&self.servers[node]));
        (has_all && sentinels.iter().all(agrees)).then_some(primary)
    }

    /// When an event has been announced.
    pub fn times(&self, event: &str) -> Vec<Millis> {
        self.events.iter().filter(|it| it.2 == event).map(|it| it.0).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for (time, node, event, detail) in self.events.iter().filter(|_| std::thread::panicking()) {
            println!("{time} {node} {event} {detail}");
        }
    }
}

fn split(line: &str) -> Words {
    resp::split_words(line.as_bytes()).unwrap()
}
