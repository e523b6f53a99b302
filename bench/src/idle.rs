//! What a connection costs while it does nothing.

use std::io;

use crate::client::Client;

const CONNECTIONS: usize = 10_000;

pub fn run(client: &mut Client) -> io::Result<()> {
    client.call(&format!("CONFIG SET maxclients {}", CONNECTIONS + 100))?;
    let before = client.figure("memory", "used_memory_rss")?;
    let connect = |_| {
        let mut idle = client.sibling()?;
        idle.call("SET idle 1").and_then(|_| idle.call("GET idle")).map(|_| idle)
    };
    let idle = (0..CONNECTIONS).map(connect).collect::<io::Result<Vec<_>>>()?;
    let grown = client.figure("memory", "used_memory_rss")?.saturating_sub(before);
    println!("{} idle connections take {} resident bytes each", idle.len(), grown / idle.len());
    Ok(())
}
