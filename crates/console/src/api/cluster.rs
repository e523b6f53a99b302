//! A cluster's nodes, whether they answer, and the slots that are on the move.

use analyzer::live::parse_nodes;
use serde_json::{Value, json};

use super::reply::to_object;
use crate::client::Client;
use crate::failure::Result;

pub(super) fn state(client: &mut Client) -> Result<Option<Value>> {
    if !client.may("cluster|nodes", &[]) {
        return Ok(None);
    }
    let Some(text) = client.try_ask::<String>(&[b"CLUSTER", b"NODES"])? else { return Ok(None) };
    let nodes = parse_nodes(&text)?;
    let answers = client.site.probes.ask(&nodes);
    let nodes = nodes.iter().zip(answers).map(|(node, answers)| {
        let mut node = json!(node);
        node["answers"] = answers.into();
        node
    });
    Ok(Some(json!({
        "nodes": nodes.collect::<Vec<_>>(),
        "open_slots": text.split_whitespace().filter_map(open_slot).collect::<Vec<_>>(),
        "migrations": migrations(client)?,
    })))
}

/// Reads `[slot->-id]`, which is MIGRATING, or `[slot-<-id]`, which is IMPORTING.
fn open_slot(word: &str) -> Option<Value> {
    let word = word.strip_prefix('[')?.strip_suffix(']')?;
    let (slot, node) = word.split_once("->-").or_else(|| word.split_once("-<-"))?;
    Some(json!({ "slot": slot, "node": node, "is_importing": word.contains('<') }))
}

fn migrations(client: &mut Client) -> Result<Option<Vec<Value>>> {
    if !client.may("cluster|migration", &[b"STATUS", b"ALL"]) {
        return Ok(None);
    }
    let all =
        client.try_ask::<Vec<redis::Value>>(&[b"CLUSTER", b"MIGRATION", b"STATUS", b"ALL"])?;
    Ok(all.map(|all| all.iter().map(|it| to_object(it).into()).collect()))
}
