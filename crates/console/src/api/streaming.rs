//! Answers that take a while, as server-sent events. Each ends when its reader leaves.

use std::convert::Infallible;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::client::Client;
use crate::failure::{Failure, Result};

const MAX_QUEUED: usize = 256;

pub(super) type Sender = mpsc::Sender<Value>;

pub(super) fn admit(places: &Arc<Semaphore>, what: &str) -> Result<OwnedSemaphorePermit> {
    let full = |_| Failure(StatusCode::TOO_MANY_REQUESTS, format!("Too many {what} are running."));
    Arc::clone(places).try_acquire_owned().map_err(full)
}

/// Sends on what `work` gives, and at last its error.
pub(super) fn stream(
    mut client: Client,
    place: OwnedSemaphorePermit,
    work: impl FnOnce(&mut Client, &Sender) -> Result<()> + Send + 'static,
) -> Response {
    let ((sender, mut messages), leash) = (mpsc::channel(MAX_QUEUED), client.leash());
    tokio::task::spawn_blocking(move || {
        if let Err(Failure(status, reason)) = work(&mut client, &sender) {
            _ = sender.blocking_send(json!({ "error": reason, "status": status.as_u16() }));
        }
        drop(place);
    });
    let events = futures_util::stream::poll_fn(move |context| {
        let _held = &leash;
        let event =
            |message: Value| Ok::<_, Infallible>(Event::default().data(message.to_string()));
        messages.poll_recv(context).map(|message| message.map(event))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
