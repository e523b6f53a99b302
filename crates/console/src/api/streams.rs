//! The answers that take a while, as server-sent events. Each ends when its reader leaves.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use analyzer::live::{self, Link, Scanner, USUAL_RATE, parsed};
use analyzer::text::{meant, shown, start_of};
use analyzer::{Analysis, Options};
use axum::Extension;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Parameters;
use crate::Visitor;
use crate::client::Client;
use crate::failure::{Failure, Result};

const MAX_QUEUED: usize = 256;
const MAX_EVENTS_A_SECOND: u32 = 100;
const MAX_NAME_BYTES: usize = 1024;
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);
const TREEMAP_PREFIXES: usize = 500;

type Sender = mpsc::Sender<Value>;

fn admit(places: &Arc<Semaphore>, what: &str) -> Result<OwnedSemaphorePermit> {
    let full = |_| Failure(StatusCode::TOO_MANY_REQUESTS, format!("Too many {what} are running."));
    Arc::clone(places).try_acquire_owned().map_err(full)
}

/// Sends on what `work` gives, and at last its error.
fn stream(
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

pub(super) async fn analysis(
    Extension(visitor): Extension<Visitor>,
    client: Client,
    Query(Parameters { db, .. }): Query<Parameters>,
) -> Result<Response> {
    Ok(stream(client, admit(&visitor.site.analyses, "analyses")?, move |client, sender| {
        client.read_locally()?;
        let databases = live::databases(client).unwrap_or_default();
        let expected = databases.iter().find(|it| it.0 == db).map(|it| it.1);
        let mut analysis =
            Analysis::new(Options { prefixes: TREEMAP_PREFIXES, ..Options::default() });
        let (mut scanner, mut told_at) = (Scanner::new(USUAL_RATE), Instant::now());
        scanner.scan(client, db, &mut analysis, |seen| {
            if told_at.elapsed() > PROGRESS_PERIOD {
                told_at = Instant::now();
                _ = sender.try_send(json!({ "seen": seen, "expected": expected }));
            }
            !sender.is_closed()
        })?;
        scanner.finish(&mut analysis);
        let report = analysis.finish(format!("database {db}").as_bytes());
        _ = sender.blocking_send(json!({ "report": report }));
        Ok(())
    }))
}

pub(super) async fn events(
    Extension(visitor): Extension<Visitor>,
    client: Client,
    Query(asked): Query<Parameters>,
) -> Result<Response> {
    let place = admit(&visitor.site.feeds, "feeds")?;
    Ok(stream(client, place, move |client, sender| feed(client, &asked, sender)))
}

fn feed(client: &mut Client, asked: &Parameters, sender: &Sender) -> Result<()> {
    let pattern = if asked.pattern.is_empty() { b"*".into() } else { meant(&asked.pattern) };
    let setting =
        client.try_ask::<(String, String)>(&[b"CONFIG", b"GET", b"notify-keyspace-events"])?;
    // Each event may come on two channels. Those named by key can be granted for one prefix.
    let is_by_key = !client.backend.has_only_keyevent_channels();
    let (kind, rest) = if is_by_key { ("keyspace", &pattern[..]) } else { ("keyevent", &b"*"[..]) };
    let start = format!("__{kind}@{}__:", asked.db).into_bytes();
    client.ask::<redis::Value>(&[b"PSUBSCRIBE", &[&start, rest].concat()])?;
    client.wait_for_ever()?;
    _ = sender.blocking_send(json!({ "listening": true, "setting": setting.map(|it| it.1) }));

    let (mut second, mut sent, mut skipped) = (Instant::now(), 0, 0_u64);
    loop {
        let (_, _, channel, message): (String, Vec<u8>, Vec<u8>, Vec<u8>) =
            parsed(client.receive()?)?;
        let named = channel.get(start.len()..).unwrap_or_default();
        let (key, event) = if is_by_key { (named, &message[..]) } else { (&message[..], named) };
        if !glob::matches(&pattern, key) || !client.may_see(key) {
            continue;
        }
        if second.elapsed().as_secs() > 0 {
            (second, sent) = (Instant::now(), 0);
        }
        let pass_on = || {
            let [key, event] = [key, event].map(|it| shown(start_of(it, MAX_NAME_BYTES)));
            let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
            sender.try_send(json!({ "time": time, "key": key, "event": event, "skipped": skipped }))
        };
        if sent < MAX_EVENTS_A_SECOND && pass_on().is_ok() {
            (sent, skipped) = (sent + 1, 0);
        } else {
            skipped += 1;
        }
    }
}
