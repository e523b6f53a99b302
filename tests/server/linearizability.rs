//! Histories of a mixed load on four workers must have an order that one thread could have run.

use std::collections::VecDeque;
use std::sync::Barrier;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use fastrand::Rng;
use porcupine_rs::{Model, Operation, check_operations};

use crate::support::{Client, TestServer};

const ROUNDS: u64 = 40;
const CLIENTS: usize = 6;
const CALLS_EACH: usize = 40;
/// Of each type. They are few, so that commands meet.
const KEYS: usize = 3;

/// Counters `n0`… and lists `l0`…, by their numbers.
#[derive(Clone, Copy, Debug)]
enum Call {
    Get(usize),
    Set(usize, i64),
    Incr(usize),
    Del(usize),
    Rename(usize, usize),
    GetAll,
    SetAll(i64),
    /// In a transaction.
    Transfer(usize, usize),
    /// By a script that makes up its second key, and so locks as it goes.
    AddTo(usize, usize),
    /// By a script that declares no key, and so is tentative when it meets another.
    UndeclaredTransfer(usize, usize),
    Push(usize, i64),
    Pop(usize),
    Move(usize, usize),
    CountKeys,
}

impl Call {
    fn random(rng: &mut Rng) -> Self {
        let (a, b, value) = (rng.usize(..KEYS), rng.usize(..KEYS), rng.i64(0..1000));
        let calls = [
            Self::Get(a),
            Self::Set(a, value),
            Self::Incr(a),
            Self::Del(a),
            Self::Rename(a, b),
            Self::GetAll,
            Self::SetAll(value),
            Self::Transfer(a, b),
            Self::AddTo(a, b),
            Self::UndeclaredTransfer(a, b),
            Self::UndeclaredTransfer(b, a),
            Self::Push(a, value),
            Self::Pop(a),
            Self::Move(a, b),
            Self::CountKeys,
        ];
        rng.choice(calls).unwrap()
    }

    fn send(self, client: &mut Client) -> String {
        const ADD: &str =
            "redis.call([[INCRBY]], [[n]]..ARGV[1], redis.call([[INCR]], KEYS[1]) % 7)";
        const TRANSFER: &str = "{redis.call([[DECR]], ARGV[1]), redis.call([[INCR]], ARGV[2])}";
        let commands = match self {
            Self::Get(a) => format!("GET n{a}"),
            Self::Set(a, value) => format!("SET n{a} {value}"),
            Self::Incr(a) => format!("INCR n{a}"),
            Self::Del(a) => format!("DEL n{a}"),
            Self::Rename(a, b) => format!("RENAME n{a} n{b}"),
            Self::GetAll => "MGET n0 n1 n2".into(),
            Self::SetAll(value) => format!("MSET n0 {value} n1 {value} n2 {value}"),
            Self::Transfer(a, b) => format!("MULTI\nDECR n{a}\nINCR n{b}\nEXEC"),
            Self::AddTo(a, b) => format!("EVAL 'return {ADD}' 1 n{a} {b}"),
            Self::UndeclaredTransfer(a, b) => format!("EVAL 'return {TRANSFER}' 0 n{a} n{b}"),
            Self::Push(a, value) => format!("RPUSH l{a} {value}"),
            Self::Pop(a) => format!("LPOP l{a}"),
            Self::Move(a, b) => format!("LMOVE l{a} l{b} LEFT RIGHT"),
            Self::CountKeys => "DBSIZE".into(),
        };
        client.pipeline(commands.lines()).pop().unwrap().to_string()
    }
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
struct Data {
    counters: [Option<i64>; KEYS],
    lists: [VecDeque<i64>; KEYS],
}

impl Data {
    fn add(&mut self, key: usize, amount: i64) -> i64 {
        *self.counters[key].insert(self.counters[key].unwrap_or(0) + amount)
    }

    /// The reply, as transcripts write it.
    fn run(&mut self, call: Call) -> String {
        let bulk = |value: Option<i64>| value.map_or("nil".into(), |it| format!("\"{it}\""));
        match call {
            Call::Get(a) => return bulk(self.counters[a]),
            Call::Set(a, value) => self.counters[a] = Some(value),
            Call::Incr(a) => return self.add(a, 1).to_string(),
            Call::Del(a) => return u8::from(self.counters[a].take().is_some()).to_string(),
            Call::Rename(a, _) if self.counters[a].is_none() => return "-ERR no such key".into(),
            Call::Rename(a, b) => self.counters[b] = self.counters[a].take(),
            Call::GetAll => return format!("[{}]", self.counters.map(bulk).join(", ")),
            Call::SetAll(value) => self.counters.fill(Some(value)),
            Call::Transfer(a, b) | Call::UndeclaredTransfer(a, b) => {
                return format!("{:?}", [self.add(a, -1), self.add(b, 1)]);
            }
            Call::AddTo(a, b) => {
                let amount = self.add(a, 1).rem_euclid(7);
                return self.add(b, amount).to_string();
            }
            Call::Push(a, value) => {
                self.lists[a].push_back(value);
                return self.lists[a].len().to_string();
            }
            Call::Pop(a) => return bulk(self.lists[a].pop_front()),
            Call::Move(a, b) => {
                let moved = self.lists[a].pop_front();
                self.lists[b].extend(moved);
                return bulk(moved);
            }
            Call::CountKeys => {
                let lists = self.lists.iter().filter(|list| !list.is_empty()).count();
                return (self.counters.iter().flatten().count() + lists).to_string();
            }
        }
        "OK".into()
    }
}

impl Model for Data {
    type State = Self;
    type Op = (Call, String);
    type Metadata = ();

    fn init() -> Self {
        Self::default()
    }

    fn step(before: &Self, (call, reply): &Self::Op) -> (bool, Self) {
        let mut after = before.clone();
        (after.run(*call) == *reply, after)
    }
}

fn operation(call_time: i64, call: Call, reply: &str, return_time: i64) -> Operation<Data> {
    Operation { client_id: None, call_time, return_time, op: (call, reply.into()), metadata: None }
}

fn record(clients: &mut [Client], seed: u64) -> Vec<Operation<Data>> {
    clients[0].call("FLUSHALL");
    let (clock, start, mut seeds) =
        (&AtomicI64::new(0), &Barrier::new(CLIENTS), Rng::with_seed(seed));
    let work = |client: &mut Client, mut rng: Rng| {
        start.wait();
        let timed = |_| {
            let (call, began) = (Call::random(&mut rng), clock.fetch_add(1, SeqCst));
            operation(began, call, &call.send(client), clock.fetch_add(1, SeqCst))
        };
        (0..CALLS_EACH).map(timed).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let with_seeds = clients.iter_mut().map(|client| (client, seeds.fork()));
        let threads: Vec<_> =
            with_seeds.map(|(client, rng)| scope.spawn(move || work(client, rng))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn a_mixed_load_on_four_workers_is_linearizable() {
    for args in ["--io-threads 4", "--io-threads 4 --appendonly yes"] {
        let server = TestServer::with(args);
        let mut clients: Vec<_> = (0..CLIENTS).map(|_| server.client()).collect();
        let mut overlaps = 0;
        for seed in 0..ROUNDS {
            let history = record(&mut clients, seed);
            assert!(check_operations(&history), "{history:?}");
            overlaps += history.iter().filter(|it| it.return_time > it.call_time + 1).count();
        }
        assert!(overlaps > 0, "the clients never ran at once");
    }
}

#[test]
fn the_checker_refuses_stale_reads_lost_updates_and_torn_writes() {
    let set = |end| operation(0, Call::Set(0, 1), "OK", end);
    let read_of_nothing = || operation(2, Call::Get(0), "nil", 3);
    assert!(check_operations(&[set(4), read_of_nothing()]));
    assert!(!check_operations(&[set(1), read_of_nothing()]));

    let increment = |reply| operation(0, Call::Incr(0), reply, 1);
    assert!(check_operations(&[increment("2"), increment("1")]));
    assert!(!check_operations(&[increment("1"), increment("1")]));

    let during_mset =
        |seen| [operation(0, Call::SetAll(1), "OK", 3), operation(1, Call::GetAll, seen, 2)];
    assert!(check_operations(&during_mset(r#"["1", "1", "1"]"#)));
    assert!(!check_operations(&during_mset(r#"["1", nil, nil]"#)));
}
