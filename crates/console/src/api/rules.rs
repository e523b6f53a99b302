//! XNOTIFY's rules, each with what waits in its stream.

use analyzer::live::Link;
use analyzer::text::meant;
use serde_json::{Value, json};

use super::Parameters;
use super::reply::to_object;
use crate::client::Client;
use crate::failure::{Failure, Result};

pub(super) fn list(client: &mut Client, asked: &Parameters) -> Result<Value> {
    client.enter(asked.db)?;
    let rules: Vec<redis::Value> = client.ask(&[b"XNOTIFY", b"LIST"])?;
    let mut rules: Vec<Value> = rules.iter().map(|rule| to_object(rule).into()).collect();
    for rule in &mut rules {
        let stream = meant(rule["stream"].as_str().unwrap_or_default());
        match backlog(client, &stream) {
            Ok(backlog) => rule["backlog"] = backlog,
            Err(Failure(_, reason)) => rule["problem"] = reason.into(),
        }
    }
    Ok(json!({ "rules": rules }))
}

fn backlog(client: &mut Client, stream: &[u8]) -> Result<Value> {
    let may_read = client.may("xlen", &[stream]) && client.may("xinfo|groups", &[stream]);
    if !may_read || !client.may_see(stream) {
        return Err(Failure::bad_request("This user may not read the stream."));
    }
    match client.ask::<String>(&[b"TYPE", stream])?.as_str() {
        // The first event makes the stream.
        "none" => Ok(json!({ "entries": 0, "groups": [] })),
        "stream" => {
            let entries: u64 = client.ask(&[b"XLEN", stream])?;
            let groups: Vec<redis::Value> = client.ask(&[b"XINFO", b"GROUPS", stream])?;
            Ok(
                json!({ "entries": entries, "groups": groups.iter().map(to_object).collect::<Vec<_>>() }),
            )
        }
        _ => Err(Failure::bad_request("The key is not a stream, so the events are lost.")),
    }
}
