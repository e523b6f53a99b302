//! Clients' histories under kill -9, SIGSTOP and partitions, held against a single counter.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

use super::*;
use crate::support::{Client, Frame, PATIENCE};

/// The nodes of one shard.
const SHARD: usize = 3;
const KEYS: usize = 12;

#[derive(Clone, Debug)]
struct Call {
    key: usize,
    increments: bool,
    /// `None` if the connection ended without a reply.
    outcome: Option<i64>,
}

#[derive(Clone)]
struct Counters;

impl Model for Counters {
    type State = i64;
    type Op = Call;
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        (0..KEYS)
            .map(|key| history.iter().filter(|it| it.op.key == key).cloned().collect())
            .collect()
    }

    fn init() -> i64 {
        0
    }

    fn step(count: &i64, call: &Call) -> (bool, i64) {
        let next = count + i64::from(call.increments);
        (call.outcome.is_none_or(|outcome| outcome == next), next)
    }
}

/// A namespace for each node, on a bridge in a new one for this thread and those that it starts.
struct Network(Vec<String>);

fn ip(args: String) {
    assert!(Command::new("ip").args(args.split(' ')).status().unwrap().success(), "ip {args}");
}

fn address(at: usize) -> SocketAddr {
    ([10, 0, 0, at as u8 + 1], 7000).into()
}

impl Network {
    fn new(size: usize) -> Self {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        ip("link add hub up type bridge".into());
        ip("address add 10.0.0.100/24 dev hub".into());
        let network = Self((0..size).map(|_| format!("russet-{:x}", fastrand::u64(..))).collect());
        for (at, name) in network.0.iter().enumerate() {
            ip(format!("netns add {name}"));
            ip(format!("link add port{at} up master hub type veth peer name wire netns {name}"));
            ip(format!("-n {name} address add {}/24 dev wire", address(at).ip()));
            ["wire", "lo"].iter().for_each(|link| ip(format!("-n {name} link set {link} up")));
        }
        network
    }

    /// Has a node's packets to and from the other nodes vanish. Clients still reach all.
    fn isolate(&self, at: usize, on: bool) {
        for other in (0..self.0.len()).filter(|&other| other != at) {
            for (from, to) in [(at, other), (other, at)] {
                let (name, to) = (&self.0[from], address(to).ip());
                ip(match on {
                    true => format!(
                        "-n {name} neighbour replace {to} lladdr 02:00:00:00:00:01 dev wire"
                    ),
                    false => format!("-n {name} neighbour delete {to} dev wire"),
                });
            }
        }
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.0
            .iter()
            .for_each(|name| _ = Command::new("ip").args(["netns", "delete", name]).status());
    }
}

struct Load {
    size: usize,
    began: Instant,
    is_over: AtomicBool,
    increments: AtomicUsize,
}

impl Load {
    /// Stays with one node until it refuses or fails, as a client library does.
    fn run_client(&self) -> Vec<Operation<Counters>> {
        let (mut history, now) = (Vec::new(), || self.began.elapsed().as_nanos() as i64);
        while !self.is_over.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(10));
            let Ok(stream) = TcpStream::connect(address(fastrand::usize(..self.size))) else {
                continue;
            };
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            let mut stream = BufReader::new(stream);
            while !self.is_over.load(Relaxed) {
                let (key, increments, call_time) =
                    (fastrand::usize(..KEYS), fastrand::bool(), now());
                let words = [if increments { "INCR" } else { "GET" }, &key.to_string()];
                let sent = stream.get_mut().write_all(&Client::encode(&words));
                let outcome = match sent.and_then(|()| Frame::read(&mut stream)) {
                    Ok(reply) if reply.is_error() => break,
                    Ok(reply) => Some(reply.to_string().trim_matches('"').parse().unwrap_or(0)),
                    Err(_) if increments => None,
                    Err(_) => break,
                };
                let (op, return_time) =
                    (Call { key, increments, outcome }, outcome.map_or(i64::MAX, |_| now()));
                history.push(Operation {
                    client_id: None,
                    call_time,
                    return_time,
                    op,
                    metadata: None,
                });
                if outcome.is_none() {
                    break;
                }
                self.increments.fetch_add(increments.into(), Relaxed);
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        history
    }

    /// Has random nodes ask for the slots of random keys. Returns how many migrations it has started.
    fn move_slots(&self) -> usize {
        let import = || {
            let stream = TcpStream::connect(address(fastrand::usize(..self.size))).ok()?;
            stream.set_read_timeout(Some(Duration::from_millis(300))).unwrap();
            let slot = store::slot_of(fastrand::usize(..KEYS).to_string().as_bytes()).to_string();
            (&stream)
                .write_all(&Client::encode(&["CLUSTER", "MIGRATION", "IMPORT", &slot, &slot]))
                .ok()?;
            Frame::read(&mut BufReader::new(stream)).ok().filter(|reply| !reply.is_error())
        };
        let mut started = 0;
        while !self.is_over.load(Relaxed) {
            started += usize::from(import().is_some());
            std::thread::sleep(Duration::from_millis(10));
        }
        println!("{started} migrations");
        started
    }

    fn wait_for_writes(&self) {
        let before = self.increments.load(Relaxed);
        wait_until(|| self.increments.load(Relaxed) > before + 100);
    }
}

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Restart,
    Stop,
    Partition,
}

fn cause(fault: Fault, at: usize, nodes: &mut [Node], network: &Network) {
    match fault {
        Fault::Kill => nodes[at].kill(),
        Fault::Restart => return nodes[at].restart(),
        Fault::Stop => nodes[at].signal(Signal::SIGSTOP),
        Fault::Partition => network.isolate(at, true),
    }
    wait_until(|| nodes[(at + 1) % nodes.len()].sees(&nodes[at])[2] == "slave,fail");
    match fault {
        Fault::Stop => nodes[at].signal(Signal::SIGCONT),
        Fault::Partition => network.isolate(at, false),
        _ => nodes[at].restart(),
    }
}

/// Each fault befalls a primary, or with `false` a replica. With two shards, slots migrate all along.
fn record(mode: &str, shards: usize, faults: &[(Fault, bool)]) -> CheckResult {
    let size = shards * SHARD;
    let network = Network::new(size);
    let args =
        format!("--cluster-node-timeout 2000 --protected-mode no --cluster-durability {mode}");
    let start = |at: usize| {
        let launcher = ["ip", "netns", "exec", &network.0[at], env!("CARGO_BIN_EXE_russet")];
        Node::start_with(&launcher, address(at), tempfile::tempdir().unwrap(), &args)
    };
    let mut nodes: Vec<_> = (0..size).map(start).collect();
    form(&nodes, shards);
    let load = Load { size, began: Instant::now(), is_over: false.into(), increments: 0.into() };
    let history: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..4).map(|_| scope.spawn(|| load.run_client())).collect();
        let mover = (shards > 1).then(|| scope.spawn(|| load.move_slots()));
        let caused = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for &(fault, hits_primary) in faults {
                load.wait_for_writes();
                let at =
                    nodes.iter().position(|node| node.is_primary() == hits_primary).unwrap_or(0);
                cause(fault, at, &mut nodes, &network);
                load.wait_for_writes();
                settle(&nodes);
            }
        }));
        load.is_over.store(true, Relaxed);
        if let Err(panic) = caused {
            nodes.iter_mut().for_each(Node::kill);
            std::panic::resume_unwind(panic);
        }
        assert!(mover.is_none_or(|mover| mover.join().unwrap() > 0));
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let unknown = history.iter().filter(|it| it.op.outcome.is_none()).count();
    println!("{mode}: {} calls, {unknown} of them without a reply", history.len());
    check_operations_timeout(&history, PATIENCE * 2)
}

#[test]
#[ignore = "needs root and iproute2"]
fn strong_mode_is_linearizable() {
    let kinds = [Fault::Partition, Fault::Kill, Fault::Stop, Fault::Restart];
    let mut faults: Vec<_> = kinds.iter().flat_map(|&it| [(it, true), (it, false)]).collect();
    fastrand::shuffle(&mut faults);
    assert!(matches!(record("strong", 1, &faults), CheckResult::Ok));
}

#[test]
#[ignore = "needs root and iproute2"]
fn strong_mode_is_linearizable_while_slots_migrate() {
    let faults = [Fault::Partition, Fault::Kill, Fault::Stop, Fault::Restart].map(|it| (it, true));
    assert!(matches!(record("strong", 2, &faults), CheckResult::Ok));
}

#[test]
#[ignore = "needs root and iproute2"]
fn async_mode_is_not() {
    assert!(matches!(record("async", 1, &[(Fault::Partition, true); 2]), CheckResult::Illegal));
}
