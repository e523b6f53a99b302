//! How long a client waits while a set of ten million members is saved and written to.

use std::io;
use std::time::{Duration, Instant};

use crate::client::Client;

const MEMBERS: usize = 10_000_000;
const MEMBERS_PER_COMMAND: usize = 1000;
const ROUNDS: usize = 3;

pub fn run(client: &mut Client) -> io::Result<()> {
    client.call("DEL large")?;
    for first in (0..MEMBERS).step_by(MEMBERS_PER_COMMAND) {
        let members = (first..first + MEMBERS_PER_COMMAND).map(|n| format!(" member:{n:08}"));
        client.call(&format!("SADD large{}", members.collect::<String>()))?;
    }
    for round in 0..ROUNDS {
        let (began, mut writes, mut longest) = (Instant::now(), 0, Duration::ZERO);
        let mut timed = |command: &str| {
            let sent = Instant::now();
            client.call(command).inspect(|_| longest = longest.max(sent.elapsed()))
        };
        timed("BGSAVE")?;
        while writes % 100 != 0 || timed("INFO persistence")?.contains("rdb_bgsave_in_progress:1") {
            timed(&format!("SADD large new:{round}:{writes}"))?;
            writes += 1;
        }
        println!(
            "saved in {:.2?} under {writes} writes; the longest wait was {longest:.1?}",
            began.elapsed()
        );
    }
    Ok(())
}
