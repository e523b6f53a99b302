//! The engine without sockets, on one thread and on two: `russet-bench-engine reads|writes KEYS`.

mod template;

use std::error::Error;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use config::Config;
use engine::{Connection, Cron, Engine, Origin, Wait};
use keyspace::Drainer;
use template::Template;

#[global_allocator]
static ALLOCATOR: store::Allocator = store::Allocator;

const DEPTH: usize = 64;
/// As many as answer at once under a server's load, and so share one write to the log.
const BATCHES_PER_DRAIN: usize = 25;
const SAMPLES: usize = 5;
const VALUE: &str = "vvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvv";
const SET: &[&str] = &["SET", "key:########", VALUE];
const GET: &[&str] = &["GET", "key:########"];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let (words, target, keys) = match &args[..] {
        [kind, keys] if kind == "reads" => (GET, 1.8, keys.parse()?),
        [kind, keys] if kind == "writes" => (SET, 1.6, keys.parse()?),
        _ => return Err("usage: russet-bench-engine reads|writes KEYS".into()),
    };
    let engine = commands::bare_engine(Config { io_threads: 2, ..Config::default() })?;
    let timed = Arc::clone(&engine);
    thread::spawn(move || Cron::run(&timed));
    let bench = Bench { engine, drainer: Mutex::default(), keys };
    let mut next = (0..keys).cycle();
    bench.work(0, SET, keys, || next.next().unwrap_or(0));
    bench.engine.background_step().with_everything(|step| step.set_aof_log(words == SET));

    let mut best = [0.0_f64; 2];
    for threads in [1, 2].repeat(SAMPLES) {
        best[threads - 1] = best[threads - 1].max(bench.commands_per_second(threads, words));
    }
    let ([one, two], gain) = (best.map(|rate| rate / 1e6), best[1] / best[0]);
    println!(
        "{}, million a second: {one:.2} on one thread, {two:.2} on two; {gain:.2} times, target {target}",
        words[0]
    );
    Ok(if gain >= target { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Bench {
    engine: Arc<Engine>,
    drainer: Mutex<Drainer>,
    keys: usize,
}

impl Bench {
    fn commands_per_second(&self, threads: usize, words: &[&str]) -> f64 {
        let (began, each) = (Instant::now(), (2 * self.keys).next_multiple_of(DEPTH));
        thread::scope(|scope| {
            for worker in 0..threads {
                scope
                    .spawn(move || self.work(worker, words, each, || fastrand::usize(..self.keys)));
            }
        });
        (threads * each) as f64 / began.elapsed().as_secs_f64()
    }

    /// As in the server, whichever worker is first merges the log for all. No file gets it.
    fn work(&self, worker: usize, words: &[&str], count: usize, mut key: impl FnMut() -> usize) {
        let origin = Origin { worker, is_local: true, ..Origin::default() };
        let mut connection =
            Connection::open(&self.engine, origin).expect("there is room for a client");
        let (mut template, mut log) = (Template::new(words, DEPTH), Vec::new());
        let reply_len = if words == SET { 5 } else { VALUE.len() + 7 };
        for batch in 0..count.div_ceil(DEPTH) {
            let mut input = template.fill(DEPTH, |_| key());
            while !input.is_empty() {
                let (used, wait) = connection.run(input, keyspace::unix_time());
                input = &input[used..];
                if let Wait::Lock(conflict) = wait {
                    pollster::block_on(connection.resolve(conflict));
                }
            }
            assert_eq!(connection.reply().len(), DEPTH * reply_len, "a command has failed");
            connection.reply().clear();
            if batch % BATCHES_PER_DRAIN == 0
                && let Ok(mut drainer) = self.drainer.try_lock()
            {
                log.clear();
                drainer.drain(
                    &self.engine.keyspace.aof_log,
                    self.engine.keyspace.aof_log.last(),
                    &mut log,
                );
            }
        }
    }
}
