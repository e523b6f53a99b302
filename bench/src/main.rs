//! Benchmarks against a server on 127.0.0.1 whose data may be replaced. `failover` starts its own,
//! and `analyze` needs none.

mod analysis;
mod client;
mod eviction;
mod failover;
mod fan_out;
mod idle;
mod json;
mod latency;
mod load;
mod slots;
mod snapshot;
mod template;

use std::error::Error;
use std::process::ExitCode;

use client::Client;

const USAGE: &str = "\
usage: russet-bench snapshot|json|hit-rate|resident|idle PORT
       russet-bench failover PROGRAM...
       russet-bench analyze PROGRAM
       russet-bench random|sequential PORT CONNECTIONS DEPTH REQUESTS SPAN WORD...
       russet-bench latency PORT CONNECTIONS RATE REQUESTS SPAN WORD...
       russet-bench fan-out PORT SUBSCRIBERS DEPTH BATCHES
       russet-bench slots SOURCE-PORT TARGET-PORT RATE SPAN

Each ######## in a WORD becomes a number below SPAN.";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = run(&std::env::args().skip(1).collect::<Vec<_>>());
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(args: &[String]) -> Result<()> {
    let (name, args) = args.split_first().ok_or(USAGE)?;
    let client = |port: &String| -> Result<_> { Ok(Client::connect(port.parse()?)?) };
    Ok(match (name.as_str(), args) {
        ("failover", [_, ..]) => failover::run(args),
        ("analyze", [program]) => analysis::run(program),
        ("snapshot", [port]) => snapshot::run(&mut client(port)?),
        ("json", [port]) => json::run(&mut client(port)?),
        ("hit-rate", [port]) => eviction::hit_rate(&mut client(port)?),
        ("resident", [port]) => eviction::resident(&mut client(port)?),
        ("idle", [port]) => idle::run(&mut client(port)?),
        ("random" | "sequential", _) if args.len() > 5 => {
            load::run(counts(args)?, name == "sequential", &args[5..])
        }
        ("latency", _) if args.len() > 5 => latency::run(counts(args)?, &args[5..]),
        ("fan-out", [_, _, _, _]) => fan_out::run(counts(args)?),
        ("slots", [_, _, _, _]) => slots::run(counts(args)?),
        _ => return Err(USAGE.into()),
    }?)
}

/// The first arguments, as positive numbers.
fn counts<const N: usize>(args: &[String]) -> Result<[usize; N]> {
    let counts = args.iter().take(N).filter_map(|it| it.parse().ok()).filter(|&count| count > 0);
    Ok(counts.collect::<Vec<_>>().try_into().map_err(|_| USAGE)?)
}
