//! Clients that write until they are refused, and count what was acknowledged.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::support::{Client, Frame, wait_until};

const WRITERS: usize = 3;
/// Keeps the load within bounds.
const PACE: Duration = Duration::from_millis(2);

/// A client of a server or of a cluster.
pub struct Router {
    first: SocketAddr,
    clients: HashMap<SocketAddr, Client>,
}

impl Router {
    pub fn new(first: SocketAddr) -> Self {
        Self { first, clients: HashMap::new() }
    }

    /// Sends commands on one slot, a line each, and returns the first error or the last reply.
    pub fn call(&mut self, commands: &str) -> Frame {
        let mut address = self.first;
        loop {
            let client = self.clients.entry(address).or_insert_with(|| Client::connect(address));
            let replies = client.pipeline(commands.lines());
            let Some(error) = replies.iter().find(|reply| reply.is_error()) else {
                return replies.last().unwrap().clone();
            };
            match error.text().split(' ').collect::<Vec<_>>()[..] {
                ["MOVED", _, owner] => address = owner.parse().unwrap(),
                _ => return error.clone(),
            }
        }
    }
}

/// A writer's step of this number. Losing any, or running any twice, shows in [`check`].
fn step(name: &str, number: usize) -> String {
    match number % 4 {
        0 => format!("SET {name}:{number} {number} EX 100000"),
        1 => format!("INCR {name}:counter"),
        2 => format!("MULTI\nRPUSH {{{name}}}:log {number}\nHINCRBY {{{name}}}:hash n 1\nEXEC"),
        _ => format!(r#"EVAL "return redis.call('ZINCRBY', KEYS[1], 1, 'n')" 1 {name}:score"#),
    }
}

fn check(target: &mut Router, name: &str, steps: usize) {
    let of_kind = |kind| (kind..steps).step_by(4);
    for number in of_kind(0) {
        assert_eq!(target.call(&format!("GET {name}:{number}")).integer(), number as i64);
    }
    assert!(target.call(&format!("TTL {name}:0")).integer() > 90_000);
    let log = target.call(&format!("LRANGE {{{name}}}:log 0 -1")).items();
    assert!(log.iter().map(|number| number.integer() as usize).eq(of_kind(2)));
    for (kind, command) in [
        (1, format!("GET {name}:counter")),
        (2, format!("HGET {{{name}}}:hash n")),
        (3, format!("ZSCORE {name}:score n")),
    ] {
        assert_eq!(target.call(&command).integer() as usize, of_kind(kind).count(), "{command}");
    }
}

struct Writer {
    name: String,
    acknowledged: Arc<AtomicUsize>,
    /// It gives the longest wait for a reply.
    thread: JoinHandle<Duration>,
}

pub struct Writers {
    writers: Vec<Writer>,
    must_stop: Arc<AtomicBool>,
}

/// Each writer's name, and how many of its steps were acknowledged.
pub struct Acknowledged(Vec<(String, usize)>);

impl Writers {
    /// Their keys start with `prefix`.
    pub fn start(source: SocketAddr, prefix: &str) -> Self {
        let must_stop = Arc::<AtomicBool>::default();
        let start = |index| {
            let (name, acknowledged) = (format!("{prefix}{index}"), Arc::<AtomicUsize>::default());
            let shared = (name.clone(), Arc::clone(&acknowledged), Arc::clone(&must_stop));
            let thread = thread::spawn(move || write(source, &shared.0, &shared.1, &shared.2));
            Writer { name, acknowledged, thread }
        };
        let writers = Self { writers: (0..WRITERS).map(start).collect(), must_stop };
        writers.wait_for_more();
        writers
    }

    pub fn wait_for_more(&self) {
        for writer in &self.writers {
            let before = writer.acknowledged.load(SeqCst);
            wait_until(|| writer.acknowledged.load(SeqCst) > before + 40);
        }
    }

    /// Waits until the source has refused each of them.
    pub fn refused(mut self) -> Acknowledged {
        wait_until(|| self.writers.iter().all(|writer| writer.thread.is_finished()));
        let (mut counts, mut longest) = (Vec::new(), Duration::ZERO);
        for writer in self.writers.drain(..) {
            longest = longest.max(writer.thread.join().unwrap());
            counts.push((writer.name, writer.acknowledged.load(SeqCst)));
        }
        let total: usize = counts.iter().map(|(_, steps)| steps).sum();
        println!("{total} writes were acknowledged, and the longest wait was {longest:.0?}.");
        Acknowledged(counts)
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.must_stop.store(true, SeqCst);
    }
}

fn write(source: SocketAddr, name: &str, done: &AtomicUsize, must_stop: &AtomicBool) -> Duration {
    let (mut source, mut longest) = (Router::new(source), Duration::ZERO);
    while !must_stop.load(SeqCst) {
        let began = Instant::now();
        let reply = source.call(&step(name, done.load(SeqCst)));
        longest = longest.max(began.elapsed());
        if reply.is_error() {
            assert!(reply.text().contains("NOREPLICAS"), "{reply}");
            break;
        }
        done.fetch_add(1, SeqCst);
        thread::sleep(PACE);
    }
    longest
}

impl Acknowledged {
    pub fn assert_all_on(&self, target: SocketAddr) {
        let mut target = Router::new(target);
        self.0.iter().for_each(|(name, steps)| check(&mut target, name, *steps));
    }
}
