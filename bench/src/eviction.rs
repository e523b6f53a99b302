//! A cache under `maxmemory`: how often it hits, and how much memory the process really takes.

use std::io;
use std::time::Instant;

use crate::client::Client;

const BATCH: usize = 100;

fn reset(client: &mut Client, limit: usize, policy: &str) -> io::Result<()> {
    client.call("FLUSHALL")?;
    client.call(&format!("CONFIG SET maxmemory {limit} maxmemory-policy {policy}")).map(drop)
}

/// Reads keys of Zipf popularity and writes those that miss. The first half of the run warms up.
pub fn hit_rate(client: &mut Client) -> io::Result<()> {
    const KEYS: usize = 1_000_000;
    const REQUESTS: usize = 3_000_000;
    const LIMIT: usize = 16 << 20;
    let mut total = 0.0;
    let weights = (1..=KEYS).map(|rank| (rank as f64).powf(-0.99));
    let cumulative: Vec<_> = weights.map(|weight| (total += weight, total).1).collect();
    let value = "v".repeat(100);
    for policy in ["allkeys-lru", "allkeys-lfu"] {
        reset(client, LIMIT, policy)?;
        let (mut rng, mut misses) = (fastrand::Rng::with_seed(1), 0);
        for done in (0..REQUESTS).step_by(BATCH) {
            let draw = |_| {
                let point = rng.f64() * total;
                format!("key:{:07}", cumulative.partition_point(|&sum| sum < point))
            };
            let keys: Vec<_> = (0..BATCH).map(draw).collect();
            let reads: Vec<_> = keys.iter().map(|key| format!("GET {key}")).collect();
            let replies = client.pipeline(&reads)?;
            let missed = keys.iter().zip(replies).filter(|(_, reply)| reply.starts_with("$-1"));
            let writes: Vec<_> = missed.map(|(key, _)| format!("SET {key} {value}")).collect();
            client.pipeline(&writes)?;
            misses += if done >= REQUESTS / 2 { writes.len() } else { 0 };
        }
        let hits = 100.0 - misses as f64 * 200.0 / REQUESTS as f64;
        println!("{policy}: {hits:.2}% hits with {} keys", client.call("DBSIZE")?[1..].trim());
    }
    reset(client, 0, "noeviction")
}

/// Writes ten times the server's `maxmemory`, in values whose size changes halfway.
pub fn resident(client: &mut Client) -> io::Result<()> {
    let limit = client.figure("memory", "maxmemory")?;
    if limit == 0 {
        return Err(io::Error::other("start the server with a maxmemory, such as 256mb"));
    }
    for sizes in [[100, 1000], [1000, 100], [200, 20_000], [50_000, 300]] {
        reset(client, limit, "allkeys-lru")?;
        let (began, mut written, mut peak, mut last) = (Instant::now(), 0, 0, 0);
        for size in sizes {
            let (value, per_look) = ("v".repeat(size), (1 << 20) / size);
            for _ in 0..limit * 5 / size / per_look {
                let keys = written..written + per_look;
                client
                    .pipeline(&keys.map(|n| format!("SET key:{n} {value}")).collect::<Vec<_>>())?;
                last = client.figure("memory", "used_memory_rss")?;
                (written, peak) = (written + per_look, peak.max(last));
            }
        }
        let [peak, last] = [peak, last].map(|bytes| bytes as f64 / limit as f64);
        let time = began.elapsed();
        println!(
            "{sizes:?} bytes: {peak:.2} times the limit at most, {last:.2} at the end, {time:.1?}"
        );
    }
    Ok(())
}
