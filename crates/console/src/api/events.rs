//! A feed of keyspace events, which follows `notify-keyspace-events` as that changes.
//!
//! An event may come on a channel that is named by its key, on one that is named by the event, or
//! on both. The first kind is better, as the server then applies the pattern and an ACL can grant
//! one prefix. The second is subscribed to only while the first is off.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use analyzer::live::{Link, parsed};
use analyzer::text::{shown, start_of};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::mpsc::WeakSender;

use super::Parameters;
use super::pattern::KeyPattern;
use super::streaming::{Sender, admit, stream};
use crate::Backend;
use crate::client::Client;
use crate::failure::Result;

const MAX_EVENTS_A_SECOND: u32 = 100;
const MAX_NAME_BYTES: usize = 1024;
/// How soon the page hears of a new setting, and of events that were dropped.
const REVIEW_PERIOD: Duration = Duration::from_millis(100);

struct Feed {
    backend: Arc<dyn Backend>,
    may_read_setting: bool,
    /// It is subscribed to the channels of keys, as it always is if the user may be.
    hears_keys: bool,
    may_hear_events: bool,
    /// The events that were dropped since the page was last told.
    skipped: AtomicU64,
}

pub(super) async fn serve(client: Client, asked: Parameters) -> Result<Response> {
    let place = admit(&client.site.feeds, "feeds")?;
    Ok(stream(client, place, move |client, sender| run(client, &asked, sender)))
}

fn run(client: &mut Client, asked: &Parameters, sender: &Sender) -> Result<()> {
    let pattern = KeyPattern::new(&asked.pattern);
    let [key_start, event_start] =
        ["keyspace", "keyevent"].map(|kind| format!("__{kind}@{}__:", asked.db).into_bytes());
    let by_key = [&key_start[..], &pattern.for_server()].concat();
    let by_event = [&event_start[..], b"*"].concat();
    let feed = Arc::new(Feed {
        backend: Arc::clone(&client.site.backend),
        may_read_setting: client.may("config|get", &[b"notify-keyspace-events"]),
        hears_keys: client.may("psubscribe", &[&by_key]),
        may_hear_events: client.may("psubscribe", &[&by_event]),
        skipped: AtomicU64::new(0),
    });
    let setting = feed.backend.event_setting();
    let hears_events = feed.needs_events(&setting);
    // A user who may have neither kind gets the server's refusal for the first.
    let channels = [(feed.hears_keys || !hears_events, &by_key[..]), (hears_events, &by_event[..])];
    let channels: Vec<_> = channels.iter().filter(|it| it.0).map(|it| it.1).collect();
    client.ask::<redis::Value>(&[&[&b"PSUBSCRIBE"[..]], &channels[..]].concat())?;
    for _ in 1..channels.len() {
        client.receive()?;
    }
    client.wait_for_ever()?;
    _ = sender.blocking_send(feed.state(&setting));
    tokio::spawn(Arc::clone(&feed).review(setting, hears_events, sender.downgrade()));

    let (mut second, mut sent) = (Instant::now(), 0);
    loop {
        let (_, _, channel, message): (String, Vec<u8>, Vec<u8>, Vec<u8>) =
            parsed(client.receive()?)?;
        let (key, event) = match channel.strip_prefix(&key_start[..]) {
            Some(key) => (key, &message[..]),
            None if !feed.needs_events(&feed.backend.event_setting()) => continue,
            None => (&message[..], channel.get(event_start.len()..).unwrap_or_default()),
        };
        if !pattern.matches(key) || !client.may_see(key) {
            continue;
        }
        if second.elapsed().as_secs() > 0 {
            second = Instant::now();
            sent = 0;
        }
        let pass_on = || {
            let [key, event] = [key, event].map(|it| shown(start_of(it, MAX_NAME_BYTES)));
            let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
            sender.try_send(json!({ "time": time, "key": key, "event": event }))
        };
        if sent < MAX_EVENTS_A_SECOND && pass_on().is_ok() {
            sent += 1;
        } else {
            feed.skipped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Feed {
    /// Whether to go by the channels of events under this setting.
    fn needs_events(&self, setting: &str) -> bool {
        self.may_hear_events && !(self.hears_keys && setting.contains('K'))
    }

    fn state(&self, setting: &str) -> Value {
        let is_heard = self.hears_keys && setting.contains('K')
            || self.may_hear_events && setting.contains('E');
        json!({
            "listening": true,
            "setting": self.may_read_setting.then_some(setting),
            "is_shut_out": setting.contains(['K', 'E']) && !is_heard,
        })
    }

    /// Tells the page what it must hear of even if no further event comes.
    async fn review(
        self: Arc<Self>,
        mut told: String,
        hears_events: bool,
        sender: WeakSender<Value>,
    ) {
        loop {
            tokio::time::sleep(REVIEW_PERIOD).await;
            let Some(sender) = sender.upgrade() else { return };
            let skipped = self.skipped.swap(0, Ordering::Relaxed);
            if skipped > 0 {
                _ = sender.send(json!({ "skipped": skipped })).await;
            }
            let setting = self.backend.event_setting();
            if self.needs_events(&setting) && !hears_events {
                // The connection's own thread is waiting for a message, so the page opens another.
                _ = sender.send(json!({ "renew": true })).await;
                return;
            }
            if setting != told {
                _ = sender.send(self.state(&setting)).await;
                told = setting;
            }
        }
    }
}
