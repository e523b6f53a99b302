//! Replication between Russet servers, and with real Redis and Valkey.

mod batches;
mod cut_links;
mod faults;
mod peers;
pub mod proxy;
mod roles;
mod stream;
mod waiting;

use std::net::SocketAddr;

use crate::support::{Client, Generator, TestServer, wait_until};

const QUICK: &str = "--repl-diskless-sync-delay 0 --shutdown-timeout 0";

pub fn server(args: &str) -> TestServer {
    TestServer::with(&format!("{QUICK} {args}"))
}

/// A replica whose link is up.
pub fn replica_of(primary: SocketAddr, args: &str) -> TestServer {
    let replica = server(&format!("--replicaof 127.0.0.1 {} {args}", primary.port()));
    wait_for_link(&mut replica.client());
    replica
}

#[track_caller]
pub fn follow(replica: &mut Client, primary: SocketAddr) {
    replica.check(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    wait_for_link(replica);
}

#[track_caller]
pub fn wait_for(client: &mut Client, line: &str) {
    wait_until(|| client.call("INFO").text().contains(line));
}

#[track_caller]
pub fn wait_for_link(replica: &mut Client) {
    wait_for(replica, "master_link_status:up");
}

/// Waits until a replica has all that a primary has by now.
#[track_caller]
pub fn catch_up(primary: &mut Client, replica: &mut Client) {
    let offset = |client: &mut Client| client.info("master_repl_offset").parse::<u64>().unwrap();
    let target = offset(primary);
    wait_until(|| {
        replica.info("master_link_status") == "up"
            && replica.info("master_replid") == primary.info("master_replid")
            && offset(replica) >= target
    });
}

/// How many full and how many partial syncs a server has given.
fn syncs(primary: &mut Client) -> [String; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| primary.info(field))
}

/// Runs random commands in the selected database.
pub fn churn(client: &mut Client, generator: &mut Generator, commands: usize) {
    generator.populate(client);
    for _ in 0..commands {
        let command = generator.command();
        // How a real primary orders the ties of a set depends on its own table.
        if !["sort", "BY", "ALPHA", "STORE"].iter().all(|word| command.iter().any(|it| it == word))
        {
            generator.run(client, &command);
        }
    }
    // Redis answers some mistakes twice.
    client.send("ECHO end");
    while client.read().to_string() != r#""end""# {}
}
