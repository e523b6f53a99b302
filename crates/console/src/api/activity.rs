//! What clients are doing: their slow commands, their connections and their hot keys.

use std::collections::BTreeMap;

use analyzer::live::{Link, parsed};
use analyzer::text::{meant, shown};
use serde_json::{Value, json};

use super::Parameters;
use super::reply::to_object;
use crate::client::Client;
use crate::failure::Result;

const MAX_SLOW_COMMANDS: &[u8] = b"200";
const MAX_CLIENTS: usize = 1000;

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
    let (wanted, address) = (asked.name.to_lowercase(), format!(" addr={} ", asked.address));
    let is_wanted = |line: &String| {
        line.to_lowercase().contains(&wanted)
            && (asked.address.is_empty() || line.contains(&address))
    };
    let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let lines: Vec<_> = lines.map(shown).filter(is_wanted).collect();
    let clients = lines
        .iter()
        .take(MAX_CLIENTS)
        .map(|line| BTreeMap::from_iter(line.split(' ').filter_map(|field| field.split_once('='))));
    Ok(json!({ "total": lines.len(), "clients": clients.collect::<Vec<_>>() }))
}

pub(super) fn hot_keys(client: &mut Client, _: &Parameters) -> Result<Value> {
    let reports: Option<Vec<redis::Value>> = client.ask(&[b"HOTKEYS", b"GET"])?;
    let Some(report) = reports.iter().flatten().next() else {
        return Ok(json!({ "report": null }));
    };
    let mut report = to_object(report);
    for metric in ["by-cpu-time-us", "by-net-bytes"] {
        if let Some(Value::Array(items)) = report.get_mut(metric) {
            let is_visible =
                |[key, _]: &&[Value; 2]| client.may_see(&meant(key.as_str().unwrap_or_default()));
            *items = items.as_chunks().0.iter().filter(is_visible).map(|it| json!(it)).collect();
        }
    }
    Ok(json!({ "report": report }))
}
