//! What the console asks for, as JSON. Names and values are as `analyzer::text::shown` gives them.

mod activity;
mod analysis;
mod cluster;
mod events;
mod keys;
mod pattern;
mod pulse;
mod reply;
mod rules;
mod search;
mod sentinel;
mod streaming;
mod value;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::Value;

use super::client::Client;
use super::failure::{Failure, Result};

/// Every route takes those of these that it has a use for.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    db: u32,
    /// A name or a glob pattern for keys.
    pattern: String,
    r#type: String,
    /// That of a key or an index, or a part of a client's.
    name: String,
    /// A client's, in full.
    address: String,
    /// A JSONPath.
    path: String,
    query: String,
    /// Where the batch of keys before has ended.
    cursor: String,
    /// Counted from 1.
    page: u32,
    /// Where that page begins, if an earlier answer has told.
    from: String,
    /// The id of a cell on that page to give in full, and which part of its text.
    cell: String,
    part: u32,
}

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let bad = |_| Failure::bad_request("The database and the page must be whole numbers.");
        Ok(Query::try_from_uri(&parts.uri).map_err(bad)?.0)
    }
}

type Answer = fn(&mut Client, &Parameters) -> Result<Value>;

fn json(answer: Answer) -> MethodRouter {
    get(move |client: Client, asked: Parameters| {
        client.run(move |mut client| Ok(Json(answer(&mut client, &asked)?)))
    })
}

pub(super) fn routes() -> Router {
    Router::new()
        .route("/api/pulse", json(pulse::pulse))
        .route("/api/slowlog", json(activity::slow_log))
        .route("/api/clients", json(activity::clients))
        .route("/api/hotkeys", json(activity::hot_keys))
        .route("/api/keys", json(keys::list))
        .route("/api/key", json(keys::one))
        .route("/api/indexes", json(search::indexes))
        .route("/api/search", json(search::query))
        .route("/api/rules", json(rules::list))
        .route("/api/analysis", get(analysis::serve))
        .route("/api/events", get(events::serve))
}
