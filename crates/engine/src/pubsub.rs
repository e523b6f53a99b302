//! Who is subscribed to what, and delivering messages to them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::config::{Config, OutputBufferLimit};
use crate::glob;
use crate::peer::Peer;
use crate::stats::Counters;

/// From this size on, subscribers share one copy of a message.
const SHARE_FROM: usize = 4096;
/// Room for a message's lengths and line ends.
const FRAMING: usize = 48;
const PREFETCH_AHEAD: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Channel,
    Pattern,
    Shard,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::Shard];
}

/// Subscribers by name, and then by client id.
type Subscribers = HashMap<Arc<[u8]>, BTreeMap<u64, Arc<Peer>>>;

/// What a publisher needs in order to drop a subscriber that has fallen behind.
#[derive(Clone, Copy)]
pub(crate) struct Sender<'a> {
    limit: OutputBufferLimit,
    counters: &'a Counters,
}

impl<'a> Sender<'a> {
    pub(crate) fn new(config: &Config, counters: &'a Counters) -> Self {
        Self { limit: config.client_output_buffer_limit.pubsub, counters }
    }
}

/// One lock covers a whole delivery, so all subscribers see messages in the same order.
#[derive(Default)]
pub(crate) struct Channels {
    by_kind: Mutex<[Subscribers; 3]>,
    any: AtomicBool,
}

impl Channels {
    #[inline]
    pub(crate) fn has_listeners(&self) -> bool {
        self.any.load(Relaxed)
    }

    pub(crate) fn subscribe(&self, kind: Kind, name: &Arc<[u8]>, peer: &Arc<Peer>) {
        let mut all = self.by_kind.lock();
        all[kind as usize].entry(Arc::clone(name)).or_default().insert(peer.id, Arc::clone(peer));
        self.any.store(true, Relaxed);
    }

    pub(crate) fn unsubscribe(&self, kind: Kind, name: &[u8], peer: &Peer) {
        let mut all = self.by_kind.lock();
        if let Some(peers) = all[kind as usize].get_mut(name) {
            peers.remove(&peer.id);
            if peers.is_empty() {
                let names = &mut all[kind as usize];
                names.remove(name);
                if names.len() < names.capacity() / 8 {
                    names.shrink_to(names.len() * 2);
                }
            }
        }
        self.any.store(all.iter().any(|names| !names.is_empty()), Relaxed);
    }

    /// Delivers a message, and returns to how many.
    pub(crate) fn publish(&self, kind: Kind, channel: &[u8], message: &[u8], by: Sender) -> usize {
        if !self.has_listeners() {
            return 0;
        }
        let (all, mut shared, mut delivered) = (self.by_kind.lock(), None, 0);
        let mut deliver = |heading: &[&[u8]], peers: &BTreeMap<u64, Arc<Peer>>| {
            let words = heading.iter().map(|word| word.len()).sum::<usize>();
            let size = words + message.len().min(SHARE_FROM) + FRAMING;
            let mut ahead = peers.values().skip(PREFETCH_AHEAD);
            for peer in peers.values().filter(|peer| !peer.is_killed()) {
                ahead.next().inspect(|later| store::prefetch_whole::<Peer>(later));
                delivered += 1;
                peer.post(by.limit, by.counters, |push| {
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
        if let Some(peers) = all[kind as usize].get(channel) {
            deliver(&[if kind == Kind::Shard { b"smessage" } else { b"message" }, channel], peers);
        }
        if kind == Kind::Channel {
            for (pattern, peers) in &all[Kind::Pattern as usize] {
                if glob::matches(pattern, channel) {
                    deliver(&[b"pmessage", pattern, channel], peers);
                }
            }
        }
        delivered
    }

    /// The clients with a subscription that `is_barred` picks, once for each.
    pub(crate) fn barred(&self, is_barred: impl Fn(&Peer, Kind, &[u8]) -> bool) -> Vec<Arc<Peer>> {
        let (all, mut found) = (self.by_kind.lock(), Vec::new());
        for kind in Kind::ALL {
            for (name, peers) in &all[kind as usize] {
                found.extend(peers.values().filter(|peer| is_barred(peer, kind, name)).cloned());
            }
        }
        found
    }

    /// The names that have subscribers.
    pub(crate) fn names(&self, kind: Kind) -> Vec<Arc<[u8]>> {
        self.by_kind.lock()[kind as usize].keys().cloned().collect()
    }

    pub(crate) fn count(&self, kind: Kind) -> usize {
        self.by_kind.lock()[kind as usize].len()
    }

    pub(crate) fn subscribers(&self, kind: Kind, name: &[u8]) -> usize {
        self.by_kind.lock()[kind as usize].get(name).map_or(0, BTreeMap::len)
    }
}
