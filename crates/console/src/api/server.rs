//! The server's figures, its slow commands, its clients and its partners.

use std::collections::BTreeMap;

use analyzer::live::{self, Link, parsed};
use analyzer::text::shown;
use serde_json::{Value, json};

use super::Parameters;
use crate::client::Client;
use crate::failure::Result;

/// INFO holds every stripe, so it is asked for no more than the page shows.
const FIGURES: &str = "server clients memory stats replication commandstats keyspace";
const MAX_SLOW_COMMANDS: &[u8] = b"200";
const MAX_CLIENTS: usize = 1000;

pub(super) fn session(client: &mut Client, _: &Parameters) -> Result<Value> {
    // A certificate that names no user leaves the client the default one.
    let user = client.try_ask(&[b"ACL", b"WHOAMI"])?.unwrap_or(client.user.clone());
    Ok(json!({ "user": shown(&user) }))
}

pub(super) fn figures(client: &mut Client, asked: &Parameters) -> Result<Value> {
    let info = BTreeMap::from_iter(client.info(FIGURES)?);
    let latencies = if asked.without_latencies { None } else { client.latencies()? };
    Ok(json!({ "info": info, "latencies": latencies }))
}

pub(super) fn slow_log(client: &mut Client, _: &Parameters) -> Result<Value> {
    type Entry = (u64, u64, u64, Vec<Vec<u8>>, Vec<u8>, Vec<u8>);
    let entries: Vec<redis::Value> = client.ask(&[b"SLOWLOG", b"GET", MAX_SLOW_COMMANDS])?;
    let entries = entries.into_iter().map(|entry| {
        let (id, time, micros, words, address, name) = parsed::<Entry>(entry)?;
        let words: Vec<_> = words.iter().map(|word| shown(word)).collect();
        let (address, name) = (shown(&address), shown(&name));
        Ok(json!({ "id": id, "time": time, "micros": micros, "words": words, "address": address, "name": name }))
    });
    Ok(json!({ "entries": entries.collect::<Result<Vec<_>>>()? }))
}

pub(super) fn clients(client: &mut Client, asked: &Parameters) -> Result<Value> {
    let text: Vec<u8> = client.ask(&[b"CLIENT", b"LIST"])?;
    let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let lines: Vec<_> = lines.map(shown).filter(|line| line.contains(&asked.name)).collect();
    let clients = lines
        .iter()
        .take(MAX_CLIENTS)
        .map(|line| BTreeMap::from_iter(line.split(' ').filter_map(|field| field.split_once('='))));
    Ok(json!({ "total": lines.len(), "clients": clients.collect::<Vec<_>>() }))
}

pub(super) fn topology(client: &mut Client, _: &Parameters) -> Result<Value> {
    let info = BTreeMap::from_iter(client.info("server replication sentinel")?);
    Ok(json!({ "info": info, "cluster": live::nodes(client)? }))
}
