//! Who is subscribed to what, and delivering messages to them.
//!
//! A delivery holds the lock of its channel's stripe. So all who get a channel's messages get them in
//! the same order, while publishers of different channels seldom meet.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use config::{Config, OutputBufferLimit};
use parking_lot::Mutex;
use stats::{Counters, OwnLine};
use store::KeyHash;

use crate::clients::ClientHandle;
use crate::command::ChannelKind;
use crate::read_mostly::ReadMostly;

const CHANNEL_STRIPES: usize = 256;
/// From this size on, subscribers share one copy of a message.
const SHARE_FROM: usize = 4096;
/// Room for a message's lengths and line ends.
const FRAMING: usize = 48;
const PREFETCH_AHEAD: usize = 3;

/// Subscribers by name, and then by client id.
type Subscribers = HashMap<Arc<[u8]>, BTreeMap<u64, Arc<ClientHandle>>>;

/// Whether a subscription to a channel or a pattern could get keyspace events.
pub(crate) fn may_get_events(kind: ChannelKind, name: &[u8]) -> bool {
    let is_special = |byte: &u8| kind == ChannelKind::Pattern && b"*?[\\".contains(byte);
    let literal = name.split(is_special).next().unwrap_or_default();
    let may_match = |prefix: &[u8]| {
        literal.starts_with(prefix) || literal.len() < name.len() && prefix.starts_with(literal)
    };
    kind != ChannelKind::Shard && (may_match(b"__key") || may_match(b"__subkey"))
}

/// Who publishes, and what it needs in order to drop a subscriber that has fallen behind.
#[derive(Clone, Copy)]
pub(crate) struct Sender<'a> {
    limit: OutputBufferLimit,
    counters: &'a Counters,
    worker: usize,
}

impl<'a> Sender<'a> {
    pub(crate) fn new(config: &Config, counters: &'a Counters, worker: usize) -> Self {
        Self { limit: config.client_output_buffer_limit.pubsub, counters, worker }
    }
}

#[derive(Default)]
struct Stripe {
    channels: Subscribers,
    shard_channels: Subscribers,
}

impl Stripe {
    fn of_kind(&mut self, kind: ChannelKind) -> &mut Subscribers {
        if kind == ChannelKind::Shard { &mut self.shard_channels } else { &mut self.channels }
    }
}

/// Every subscription of a server.
pub struct Subscriptions {
    stripes: Box<[OwnLine<Mutex<Stripe>>]>,
    patterns: ReadMostly<Subscribers>,
    /// How many names of each kind have subscribers.
    counts: [AtomicUsize; 3],
    /// How many of those names may get keyspace events.
    for_events: AtomicUsize,
}

impl Subscriptions {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            stripes: (0..CHANNEL_STRIPES).map(|_| OwnLine::default()).collect(),
            patterns: ReadMostly::new(workers),
            counts: Default::default(),
            for_events: AtomicUsize::new(0),
        }
    }

    fn stripe_of(&self, channel: &[u8]) -> &Mutex<Stripe> {
        &self.stripes[KeyHash::of(channel).stripe() % CHANNEL_STRIPES].0
    }

    /// How many names have subscribers.
    #[inline]
    pub fn count(&self, kind: ChannelKind) -> usize {
        self.counts[kind as usize].load(Relaxed)
    }

    /// Whether a message to a channel of this kind could reach anyone.
    #[inline]
    pub(crate) fn has_listeners(&self, kind: ChannelKind) -> bool {
        self.count(kind) > 0 || kind == ChannelKind::Channel && self.count(ChannelKind::Pattern) > 0
    }

    pub fn has_listeners_for_events(&self) -> bool {
        self.for_events.load(Relaxed) > 0
    }

    fn change(&self, kind: ChannelKind, name: &[u8], change: impl FnOnce(&mut Subscribers)) {
        let change_and_count = |names: &mut Subscribers| {
            let before = names.len();
            change(names);
            if names.len() != before {
                let growth = names.len().wrapping_sub(before);
                self.counts[kind as usize].fetch_add(growth, Relaxed);
                if may_get_events(kind, name) {
                    self.for_events.fetch_add(growth, Relaxed);
                }
            }
        };
        match kind {
            ChannelKind::Pattern => self.patterns.write(change_and_count),
            _ => change_and_count(self.stripe_of(name).lock().of_kind(kind)),
        }
    }

    pub(crate) fn subscribe(
        &self,
        kind: ChannelKind,
        name: &Arc<[u8]>,
        client: &Arc<ClientHandle>,
    ) {
        self.change(kind, name, |names| {
            names.entry(Arc::clone(name)).or_default().insert(client.id, Arc::clone(client));
        });
    }

    pub(crate) fn unsubscribe(&self, kind: ChannelKind, name: &[u8], client: &ClientHandle) {
        self.change(kind, name, |names| {
            let Some(clients) = names.get_mut(name) else { return };
            clients.remove(&client.id);
            if clients.is_empty() {
                names.remove(name);
            }
            if names.len() < names.capacity() / 8 {
                names.shrink_to(names.len() * 2);
            }
        });
    }

    /// Delivers a message, and returns to how many.
    pub(crate) fn publish(
        &self,
        kind: ChannelKind,
        channel: &[u8],
        message: &[u8],
        by: Sender,
    ) -> usize {
        if !self.has_listeners(kind) {
            return 0;
        }
        let mut stripe = self.stripe_of(channel).lock();
        let mut shared = None;
        let mut delivered = 0;
        let mut deliver = |heading: &[&[u8]], clients: &BTreeMap<u64, Arc<ClientHandle>>| {
            let words = heading.iter().map(|word| word.len()).sum::<usize>();
            let size = words + message.len().min(SHARE_FROM) + FRAMING;
            let mut ahead = clients.values().skip(PREFETCH_AHEAD);
            for handle in clients.values().filter(|handle| !handle.is_killed()) {
                ahead.next().inspect(|later| store::prefetch_whole::<ClientHandle>(later));
                delivered += 1;
                handle.post(by.limit, by.counters, |push| {
                    push.buffer().reserve(size);
                    push.push(heading.len() + 1);
                    heading.iter().for_each(|word| push.bulk(word));
                    if message.len() < SHARE_FROM {
                        push.bulk(message);
                    } else {
                        let shared = shared.get_or_insert_with(|| Bytes::copy_from_slice(message));
                        push.bulk_shared(shared.clone());
                    }
                });
            }
        };
        if let Some(clients) = stripe.of_kind(kind).get(channel) {
            let name: &[u8] = if kind == ChannelKind::Shard { b"smessage" } else { b"message" };
            deliver(&[name, channel], clients);
        }
        if kind == ChannelKind::Channel && self.count(ChannelKind::Pattern) > 0 {
            for (pattern, clients) in &*self.patterns.read(by.worker) {
                if glob::matches(pattern, channel) {
                    deliver(&[b"pmessage", pattern, channel], clients);
                }
            }
        }
        delivered
    }

    fn visit(&self, kind: ChannelKind, mut visit: impl FnMut(&Subscribers)) {
        match kind {
            ChannelKind::Pattern => visit(&self.patterns.read(0)),
            _ => self.stripes.iter().for_each(|stripe| visit(stripe.0.lock().of_kind(kind))),
        }
    }

    /// The clients with a subscription that `is_barred` picks, once for each.
    pub(crate) fn barred(
        &self,
        is_barred: impl Fn(&ClientHandle, ChannelKind, &[u8]) -> bool,
    ) -> Vec<Arc<ClientHandle>> {
        let mut found = Vec::new();
        for kind in ChannelKind::ALL {
            self.visit(kind, |names| {
                for (name, clients) in names {
                    found.extend(clients.values().filter(|it| is_barred(it, kind, name)).cloned());
                }
            });
        }
        found
    }

    /// The names that have subscribers.
    pub fn names(&self, kind: ChannelKind) -> Vec<Arc<[u8]>> {
        let mut found = Vec::new();
        self.visit(kind, |names| found.extend(names.keys().cloned()));
        found
    }

    /// How many clients are subscribed to a channel or a shard channel.
    pub fn subscribers(&self, kind: ChannelKind, name: &[u8]) -> usize {
        self.stripe_of(name).lock().of_kind(kind).get(name).map_or(0, BTreeMap::len)
    }
}
