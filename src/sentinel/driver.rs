//! The sentinel's thread, which feeds events to the state machine and carries out its actions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use engine::{ChannelKind, DeferredReply, Engine};
use parking_lot::Mutex;
use sentinel::{Action, Event, Level, LinkId, Sentinel, Words};
use tokio::net::lookup_host;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::commands::Request;
use super::file::StateFile;
use super::link::Link;
use super::script;
use crate::process::Process;
use crate::settings::Surroundings;

/// When this many are waiting, links stop reading.
const MAX_EVENTS: usize = 1024;
/// The exit code of a simulated failure, as in Redis.
const CRASHED: i32 = 99;

pub(super) type Events = mpsc::Sender<Event>;

struct Driver {
    engine: Arc<Engine>,
    process: Arc<Process>,
    events: Events,
    saves: std::sync::mpsc::Sender<Vec<Words>>,
    links: HashMap<LinkId, Link>,
    /// Each kills its script when it is used.
    scripts: HashMap<u64, oneshot::Sender<()>>,
    awaited_replies: HashMap<u64, DeferredReply>,
    last_ticket: u64,
}

/// Returns when the server stops.
pub(super) fn run(
    engine: &Arc<Engine>,
    process: &Arc<Process>,
    runtime: Runtime,
    machine: &Mutex<Sentinel>,
    requests: mpsc::UnboundedReceiver<Request>,
    mut file: StateFile,
) {
    let (events, inbox) = mpsc::channel(MAX_EVENTS);
    let (saves, wanted) = std::sync::mpsc::channel();
    let outcomes = events.clone();
    thread::scope(|scope| {
        // A slow disk delays votes, but not pings.
        scope.spawn(move || {
            keyspace::threads::adopt();
            for lines in wanted {
                _ = outcomes.blocking_send(Event::Saved(file.save(engine, lines)));
            }
        });
        let driver = Driver {
            engine: Arc::clone(engine),
            process: Arc::clone(process),
            events,
            saves,
            links: HashMap::new(),
            scripts: HashMap::new(),
            awaited_replies: HashMap::new(),
            last_ticket: 0,
        };
        runtime.block_on(driver.serve(machine, requests, inbox));
        runtime.shutdown_background();
    });
}

impl Driver {
    async fn serve(
        mut self,
        machine: &Mutex<Sentinel>,
        mut requests: mpsc::UnboundedReceiver<Request>,
        mut inbox: mpsc::Receiver<Event>,
    ) {
        let (process, started) = (Arc::clone(&self.process), Instant::now());
        let mut event = Event::Woken;
        loop {
            if let Event::ScriptEnded { id, .. } = &event {
                self.scripts.remove(id);
            }
            let (actions, wake_at) = {
                let (mut machine, now) = (machine.lock(), started.elapsed().as_millis() as u64);
                machine.handle(now, event, &Surroundings(&self.engine.config().dir));
                (Vec::from_iter(std::iter::from_fn(|| machine.next_action())), machine.wake_at())
            };
            actions.into_iter().for_each(|action| self.carry_out(action));
            event = tokio::select! {
                Some(event) = inbox.recv() => event,
                Some(request) = requests.recv() => self.admit(request),
                () = sleep_until(started + Duration::from_millis(wake_at)) => Event::Woken,
                _ = process.stopping() => return,
            };
        }
    }

    fn admit(&mut self, Request { words, protocol, deferred }: Request) -> Event {
        self.last_ticket += 1;
        self.awaited_replies.insert(self.last_ticket, deferred);
        Event::Command { ticket: self.last_ticket, words, protocol }
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Connect { link, host, port } => {
                let (process, events) = (Arc::clone(&self.process), self.events.clone());
                self.links.insert(
                    link,
                    Link::open(link, host, port, self.engine.config(), process, events),
                );
            }
            Action::Send { link, words } => self.links[&link].send(words),
            Action::Close { link } => _ = self.links.remove(&link),
            Action::Answer { ticket, reply } => {
                let mut reply = reply.unwrap_or_else(|error| {
                    // This way it is counted.
                    let stats = &self.engine.keyspace.stats;
                    stats.count_error(stats.of_background(), &error);
                    let mut reply = resp::Reply::default();
                    reply.error(&error);
                    reply
                });
                if let Some(deferred) = self.awaited_replies.remove(&ticket) {
                    deferred.answer(|out| out.append(&mut reply));
                }
            }
            Action::Save(lines) => _ = self.saves.send(lines),
            Action::Resolve(host) => {
                let events = self.events.clone();
                tokio::spawn(async move {
                    let found = lookup_host((host.clone(), 0)).await.into_iter().flatten();
                    let ips = found.map(|address| address.ip()).collect();
                    _ = events.send(Event::Resolved { host, ips }).await;
                });
            }
            Action::Announce { level, event, detail } => {
                log(level, &format!("{event} {detail}"));
                self.engine.deliver(ChannelKind::Channel, event.as_bytes(), detail.as_bytes());
            }
            Action::Log { level, text } => log(level, &text),
            Action::SetLogLevel(level) => {
                let change = [(&b"loglevel"[..], level.as_bytes())];
                let changed = self.engine.reconfigure(|it| Ok(it.with_changes(&change, false)?));
                _ = changed.inspect_err(|error| tracing::warn!("Cannot set loglevel: {error}"));
            }
            Action::RunScript { id, words } => {
                let kill =
                    script::spawn(id, &words, &self.engine.config().dir, self.events.clone());
                self.scripts.insert(id, kill);
            }
            Action::KillScript { id } => {
                if let Some(kill) = self.scripts.remove(&id) {
                    _ = kill.send(());
                }
            }
            Action::Crash => {
                tracing::warn!("Crashing, as SENTINEL SIMULATE-FAILURE has asked");
                process::exit(CRASHED);
            }
        }
    }
}

fn log(level: Level, text: &str) {
    match level {
        Level::Verbose => tracing::debug!("{text}"),
        Level::Notice => tracing::info!("{text}"),
        Level::Warning => tracing::warn!("{text}"),
    }
}
