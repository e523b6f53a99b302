//! What the console asks for, as JSON. Names and values are as `analyzer::text::shown` gives them.

mod keys;
mod server;
mod streams;
mod value;

use axum::extract::Query;
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::Value;

use super::client::Client;
use super::failure::Result;

/// Every route takes those of these that it has a use for.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    db: u32,
    /// A glob pattern for keys.
    pattern: String,
    r#type: String,
    name: String,
    /// A JSONPath.
    path: String,
    /// Where the page before has ended.
    cursor: String,
    /// They have been refused before.
    without_latencies: bool,
}

type Answer = fn(&mut Client, &Parameters) -> Result<Value>;

fn json(answer: Answer) -> MethodRouter {
    get(move |client: Client, Query(asked): Query<Parameters>| {
        client.run(move |mut client| Ok(Json(answer(&mut client, &asked)?)))
    })
}

pub(super) fn routes() -> Router {
    Router::new()
        .route("/api/session", json(server::session))
        .route("/api/figures", json(server::figures))
        .route("/api/slowlog", json(server::slow_log))
        .route("/api/clients", json(server::clients))
        .route("/api/topology", json(server::topology))
        .route("/api/keys", json(keys::list))
        .route("/api/key", json(keys::one))
        .route("/api/analysis", get(streams::analysis))
        .route("/api/events", get(streams::events))
}
