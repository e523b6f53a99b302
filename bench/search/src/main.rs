//! Measures Russet's search beside Tantivy, and exits with 1 if a target is missed.
//!
//! usage: russet-bench-search SERVER [DOCUMENTS]

mod corpus;
mod library;
mod server;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::time::ClockId;
use redis::{Cmd, Value, cmd};

use corpus::{Generator, Product};
use library::Library;
use server::Server;

/// Each with its number of words, and whether it also has a tag and a range.
const KINDS: [(&str, usize, bool); 3] =
    [("one word", 1, false), ("two words", 2, false), ("word, tag and range", 1, true)];
const QUERIES: usize = 2000;
/// They take turns in rounds. Together they stay far below the bound of the backlog.
const WRITES: usize = 2000;
const WRITE_ROUNDS: usize = 10;

#[derive(Default)]
struct Table {
    has_missed: bool,
}

impl Table {
    /// `most` bounds the first figure divided by the second.
    fn row(&mut self, name: &str, ours: f64, other: f64, most: Option<f64>) {
        let ratio = ours / other;
        let verdict = most.map_or(String::new(), |most| {
            self.has_missed |= ratio > most;
            format!("at most {most}: {}", if ratio > most { "MISSED" } else { "met" })
        });
        println!("| {name:<62} | {ours:>9.1} | {other:>9.1} | {ratio:>5.2} | {verdict:<19} |");
    }

    fn head(&self, title: &str, ours: &str, other: &str) {
        println!("\n| {title:<62} | {ours:>9} | {other:>9} | ratio | {:<19} |", "target");
        println!("|---|--:|--:|--:|---|");
    }
}

fn own_cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

fn micros_each(time: Duration, count: usize) -> f64 {
    time.as_secs_f64() * 1e6 / count as f64
}

/// The server's CPU time for each command, and the replies.
fn ask_all(server: &mut Server, commands: &[Cmd]) -> Result<(f64, Vec<Value>)> {
    let before = server.cpu_time()?;
    let replies =
        commands.iter().map(|it| it.query(&mut server.connection)).collect::<Result<_, _>>()?;
    Ok((micros_each(server.cpu_time()? - before, commands.len()), replies))
}

fn compare_queries(table: &mut Table, server: &mut Server, library: &Library) -> Result<()> {
    let mut generator = Generator::new(2);
    for (name, words, is_filtered) in KINDS {
        let queries: Vec<_> = (0..QUERIES).map(|_| generator.query(words, is_filtered)).collect();
        let (round_trip, _) = ask_all(server, &vec![cmd("PING"); QUERIES])?;
        let (ours, replies) = ask_all(server, &Vec::from_iter(queries.iter().map(server::search)))?;

        let prepared: Vec<_> =
            queries.iter().map(|it| library.prepare(it)).collect::<Result<_>>()?;
        let started = own_cpu_time()?;
        let totals: Vec<_> = prepared.iter().map(|it| library.search(it)).collect::<Result<_>>()?;
        let counted = own_cpu_time()?;
        prepared.iter().try_for_each(|it| library.search_without_count(it).map(drop))?;
        let uncounted = micros_each(own_cpu_time()? - counted, QUERIES);

        for (reply, total) in replies.iter().zip(totals) {
            if reply.as_sequence().and_then(<[Value]>::first) != Some(&Value::Int(total as i64)) {
                bail!("Tantivy finds {total} documents, and Russet replies {reply:?}");
            }
        }
        let (ours, counted) = (ours - round_trip, micros_each(counted - started, QUERIES));
        table.row(
            &format!("{name}: µs of CPU for the best ten and the total"),
            ours,
            counted,
            Some(1.5),
        );
        table.row("  the same, while Tantivy leaves out the total", ours, uncounted, None);
    }
    Ok(())
}

fn compare_writes(table: &mut Table, server: &mut Server) -> Result<()> {
    let (mut generator, mut waits) = (Generator::new(3), [Duration::ZERO; 2]);
    for round in 0..WRITE_ROUNDS {
        for (wait, prefix) in waits.iter_mut().zip(["product", "archive"]) {
            let write =
                |number| server::hset(format!("{prefix}:{round}:{number}"), &generator.product());
            let commands: Vec<_> = (0..WRITES).map(write).collect();
            let started = Instant::now();
            commands.iter().try_for_each(|command| command.exec(&mut server.connection))?;
            *wait += started.elapsed();
            // The plain writes are not to share the cores with the indexing of the others.
            cmd("FT.INFO").arg("shop").exec(&mut server.connection)?;
        }
    }
    let [indexed, plain] = waits.map(|wait| micros_each(wait, WRITES * WRITE_ROUNDS));
    table.head("writes", "indexed", "plain");
    table.row("HSET: µs until the reply", indexed, plain, Some(2.0));
    Ok(())
}

/// Returns the microseconds of CPU and the bytes that each document takes in Russet's index.
fn measure(table: &mut Table, program: &str, products: &[Product]) -> Result<[f64; 2]> {
    let (count, threads) = (products.len(), std::thread::available_parallelism()?.get());
    let (started, cpu) = (Instant::now(), own_cpu_time()?);
    let library = Library::build(products, threads)?;
    let (their_time, their_cpu) = (started.elapsed(), own_cpu_time()? - cpu);

    let mut server = Server::start(program, threads)?;
    server.load(products)?;
    server.settle()?;
    let (cpu, used, resident) =
        (server.cpu_time()?, server.info("used_memory")?, server.info("used_memory_rss")?);
    let time = server.index(count)?;
    server.settle()?;
    let cpu = micros_each(server.cpu_time()? - cpu, count);
    let bytes = (server.info("used_memory")? - used) / count as f64;
    let resident = (server.info("used_memory_rss")? - resident) / count as f64;

    table.head(&format!("{count} documents, {threads} threads"), "Russet", "Tantivy");
    table.row(
        "indexing: µs of CPU for each document",
        cpu,
        micros_each(their_cpu, count),
        Some(2.0),
    );
    table.row(
        "indexing: µs for each document",
        micros_each(time, count),
        micros_each(their_time, count),
        Some(2.0),
    );
    table.row(
        "index: bytes for each document",
        bytes,
        library.bytes()? as f64 / count as f64,
        None,
    );
    compare_queries(table, &mut server, &library)?;
    let text = products.iter().map(Product::text_bytes).sum::<usize>() as f64 / count as f64;
    table.head("memory", "index", "text");
    table.row("bytes for each document, in used_memory", bytes, text, Some(1.5));
    table.row("bytes for each document, resident", resident, text, None);
    compare_writes(table, &mut server)?;
    Ok([cpu, bytes])
}

fn main() -> Result<ExitCode> {
    let mut args = std::env::args().skip(1);
    let program = args.next().context("usage: russet-bench-search SERVER [DOCUMENTS]")?;
    let count = args.next().map_or(Ok(1_000_000), |count| count.parse())?;
    let mut generator = Generator::new(1);
    let products: Vec<_> = (0..count).map(|_| generator.product()).collect();

    let mut table = Table::default();
    let whole = measure(&mut table, &program, &products)?;
    let tenth = measure(&mut table, &program, &products[..count / 10])?;
    table.head("for each document, at all and at a tenth of the size", "larger", "smaller");
    for (name, (a, b)) in
        ["µs of CPU for indexing", "bytes"].into_iter().zip(whole.into_iter().zip(tenth))
    {
        table.row(name, a.max(b), a.min(b), Some(1.5));
    }
    Ok(u8::from(table.has_missed).into())
}
