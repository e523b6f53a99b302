//! Benchmarks against a server on 127.0.0.1 whose data may be replaced. `failover` starts its own,
//! and `analyze` needs none.

mod analysis;
mod client;
mod eviction;
mod failover;
mod idle;
mod json;
mod snapshot;

use std::error::Error;

use client::Client;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (run, port): (fn(&mut Client) -> _, _) = match &args[..] {
        [name, programs @ ..] if name == "failover" && !programs.is_empty() => {
            return Ok(failover::run(programs)?);
        }
        [name, program] if name == "analyze" => return Ok(analysis::run(program)?),
        [name, port] if name == "snapshot" => (snapshot::run, port),
        [name, port] if name == "json" => (json::run, port),
        [name, port] if name == "hit-rate" => (eviction::hit_rate, port),
        [name, port] if name == "resident" => (eviction::resident, port),
        [name, port] if name == "idle" => (idle::run, port),
        _ => return Err(
            "usage: russet-bench snapshot|json|hit-rate|resident|idle PORT | failover PROGRAM... | analyze PROGRAM"
                .into(),
        ),
    };
    Ok(run(&mut Client::connect(port.parse()?)?)?)
}
