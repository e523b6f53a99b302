//! What JSON.SET of one field costs in a small document and in a large one.

use std::io;
use std::time::{Duration, Instant};

use crate::client::Client;

const DEPTH: u32 = 500;
const BATCHES: usize = 200;

pub fn run(client: &mut Client) -> io::Result<()> {
    for fields in [25, 25_000] {
        let members: Vec<_> =
            (0..fields).map(|n| format!(r#""field{n:05}":{{"n":1,"s":"0123456789ab"}}"#)).collect();
        let document = format!("{{{}}}", members.join(","));
        client.call(&format!("JSON.SET document $ {document}"))?;
        let mut best = Duration::MAX;
        for _ in 0..BATCHES {
            let began = Instant::now();
            client
                .send(&format!("JSON.SET document $.field{:05}.n 2", fields - 1), DEPTH as usize)?;
            (0..DEPTH).try_for_each(|_| client.read().map(drop))?;
            best = best.min(began.elapsed() / DEPTH);
        }
        println!("one field of {} bytes: {best:.2?}", document.len());
    }
    Ok(())
}
