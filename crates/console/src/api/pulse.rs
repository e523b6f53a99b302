//! What the page asks for every second: who the user is, and how the server is doing.
//!
//! Any user gets an answer, so that any user sees when none comes. A part that the user may not
//! read, or that the server cannot give now, is null.

use std::collections::BTreeMap;

use analyzer::live::{Error, Link};
use analyzer::text::shown;
use serde_json::{Value, json};

use super::{Parameters, cluster, sentinel};
use crate::client::Client;
use crate::failure::Result;

const SECTIONS: &str =
    "server clients memory persistence stats replication commandstats keyspace sentinel";
const CLASSIC_TYPES: [&str; 7] = ["string", "hash", "list", "set", "zset", "stream", "array"];
/// The page offers a view to a user who may run its command.
const VIEWS_COMMANDS: &str = "info scan ft._list slowlog|get hotkeys|get client|list psubscribe \
                              xnotify|list cluster|nodes sentinel|masters";

pub(super) fn pulse(client: &mut Client, _: &Parameters) -> Result<Value> {
    // A certificate that names no user leaves the client the default one.
    let user =
        if client.may("acl|whoami", &[]) { client.try_ask(&[b"ACL", b"WHOAMI"])? } else { None };
    let user = shown(&user.unwrap_or(client.user.clone()));
    let rights: Vec<_> = VIEWS_COMMANDS.split(' ').filter(|name| client.may(name, &[])).collect();
    let modules = client.site.backend.module_types().into_iter().map(|(name, _)| name);
    let types: Vec<_> = CLASSIC_TYPES.into_iter().chain(modules).collect();

    let info = match rights.contains(&"info").then(|| client.info(SECTIONS)) {
        None | Some(Err(Error::Refused { .. })) => None,
        Some(fields) => Some(BTreeMap::from_iter(fields?)),
    };
    let latencies = if client.may("latency|histogram", &[]) { client.latencies()? } else { None };
    let cluster = if client.mode == "cluster" { cluster::state(client)? } else { None };
    let watched = if client.mode == "sentinel" { sentinel::watched(client)? } else { None };
    Ok(json!({
        "user": user,
        "mode": client.mode,
        "rights": rights,
        "types": types,
        "not_ready": client.site.backend.reason_not_ready(),
        "info": info,
        "latencies": latencies,
        "cluster": cluster,
        "watched": watched,
    }))
}
