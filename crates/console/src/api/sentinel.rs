//! The primaries that a sentinel watches, each with its replicas and its other sentinels.

use analyzer::live::{Link, command};
use analyzer::text::meant;
use serde_json::Value;

use super::reply::to_object;
use crate::client::Client;
use crate::failure::Result;

/// Those that the page reads. There may be a thousand primaries, and it asks every second.
const FIELDS: &str =
    "name ip port flags quorum last-ping-sent master-link-status slave-priority slave-repl-offset";

fn servers(reply: &redis::Value) -> Option<Vec<Value>> {
    let server = |reply| {
        let mut fields = to_object(reply);
        fields.retain(|name, _| FIELDS.split(' ').any(|it| it == name));
        fields.into()
    };
    Some(reply.as_sequence()?.iter().map(server).collect())
}

pub(super) fn watched(client: &mut Client) -> Result<Option<Vec<Value>>> {
    if !client.may("sentinel|masters", &[]) {
        return Ok(None);
    }
    let reply = client.try_ask(&[b"SENTINEL", b"MASTERS"])?;
    let Some(mut primaries) = reply.as_ref().and_then(servers) else { return Ok(None) };
    for kind in ["replicas", "sentinels"] {
        if !client.may(&format!("sentinel|{kind}"), &[]) {
            continue;
        }
        let question = |primary: &Value| {
            let name = meant(primary["name"].as_str().unwrap_or_default());
            command(&[b"SENTINEL", kind.as_bytes(), &name])
        };
        let replies = client.pipeline(&primaries.iter().map(question).collect::<Vec<_>>())?;
        for (primary, reply) in primaries.iter_mut().zip(replies) {
            primary[kind] = servers(&reply).into();
        }
    }
    Ok(Some(primaries))
}
