//! Client-side caching: who may have cached which keys, and telling them of a change.
//!
//! A key's readers are noted under its stripe, so no write can slip between a read and its note.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use resp::Protocol;
use store::{STRIPES, allocated};

use crate::args::Args;
use crate::context::Context;
use crate::db::{Db, Scope};
use crate::engine::Mode;
use crate::peer::Peer;

/// How many keys one command makes the table forget, at most, to bring it within its limit.
const FORGOTTEN_PER_TURN: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Choice {
    #[default]
    All,
    OptIn,
    OptOut,
    Broadcast,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) choice: Choice,
    pub(crate) no_loop: bool,
    /// The id of the client that gets the messages instead.
    pub(crate) redirect: Option<(u64, Weak<Peer>)>,
    pub(crate) prefixes: BTreeSet<Arc<[u8]>>,
}

/// One client's tracking, from ON to OFF.
pub(crate) struct Tracker {
    peer: Arc<Peer>,
    pub(crate) options: RwLock<Options>,
    pub(crate) redirect_is_broken: AtomicBool,
}

impl Tracker {
    /// Says that these keys have changed, or with `None` that all have.
    fn tell(&self, keys: Option<&[&[u8]]>, scope: &Scope) {
        let (options, limits) = (self.options.read(), &scope.config.client_output_buffer_limit);
        let redirect = options.redirect.as_ref().map(|(id, peer)| (*id, peer.upgrade()));
        let target = match &redirect {
            None => &self.peer,
            Some((_, Some(peer))) if peer.takes_mail() => peer,
            Some((id, _)) => {
                self.redirect_is_broken.store(true, Relaxed);
                return self.peer.post(limits.normal, &scope.counters, |mail| {
                    if mail.is_resp3() {
                        mail.push(2);
                        mail.bulk("tracking-redir-broken");
                        mail.count(*id as usize);
                    }
                });
            }
        };
        let is_subscribed = target.is_subscribed();
        target.post(limits.of(is_subscribed), &scope.counters, |mail| {
            let heading: &[&str] = match mail.protocol {
                Protocol::Resp3 => &["invalidate"],
                _ if redirect.is_some() && is_subscribed => &["message", "__redis__:invalidate"],
                _ => return,
            };
            mail.push(heading.len() + 1);
            heading.iter().for_each(|word| mail.bulk(word));
            match keys {
                Some(keys) => mail.bulks(keys),
                None => mail.null(),
            }
        });
    }

    fn ignores_changes_by(&self, client: Option<u64>) -> bool {
        client == Some(self.peer.id) && self.options.read().no_loop
    }
}

/// The readers of one stripe's keys, by name in any database, each list in order of address.
#[derive(Default)]
pub(crate) struct Readers(HashMap<Box<[u8]>, Vec<Weak<Tracker>>>);

/// What a key costs in the table, beside its readers.
fn key_bytes(name: &[u8]) -> usize {
    allocated(name.len()) + size_of::<(Box<[u8]>, Vec<Weak<Tracker>>)>()
}

impl Readers {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, name: &[u8], tracker: &Arc<Tracker>, totals: &Tracking) {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), Vec::with_capacity(1));
            totals.keys.fetch_add(1, Relaxed);
            totals.key_bytes.fetch_add(key_bytes(name), Relaxed);
        }
        let Some(readers) = self.0.get_mut(name) else { return };
        let find = |readers: &[Weak<Tracker>]| {
            readers.binary_search_by_key(&Arc::as_ptr(tracker), Weak::as_ptr).err()
        };
        if find(readers).is_some() && readers.len() == readers.capacity() {
            let gone = readers.extract_if(.., |reader| reader.strong_count() == 0).count();
            totals.items.fetch_sub(gone, Relaxed);
        }
        if let Some(index) = find(readers) {
            readers.insert(index, Arc::downgrade(tracker));
            totals.items.fetch_add(1, Relaxed);
        }
    }

    /// Tells a key's readers that it has changed, and forgets them.
    pub(crate) fn invalidate(&mut self, name: &[u8], by: Option<u64>, scope: &Scope) {
        let Some(readers) = self.0.remove(name) else { return };
        let totals = &scope.engine.tracking;
        totals.keys.fetch_sub(1, Relaxed);
        totals.key_bytes.fetch_sub(key_bytes(name), Relaxed);
        totals.items.fetch_sub(readers.len(), Relaxed);
        let readers = readers.iter().filter_map(Weak::upgrade);
        for tracker in readers.filter(|tracker| !tracker.ignores_changes_by(by)) {
            tracker.tell(Some(&[name]), scope);
        }
    }
}

#[derive(Default)]
struct Clients {
    by_id: BTreeMap<u64, Arc<Tracker>>,
    by_prefix: HashMap<Arc<[u8]>, BTreeMap<u64, Arc<Tracker>>>,
}

#[derive(Default)]
pub(crate) struct Tracking {
    clients: RwLock<Clients>,
    pub(crate) keys: AtomicUsize,
    /// Pairs of a key and a reader.
    pub(crate) items: AtomicUsize,
    key_bytes: AtomicUsize,
}

impl Tracking {
    pub(crate) fn bytes(&self) -> usize {
        self.key_bytes.load(Relaxed) + self.items.load(Relaxed) * size_of::<Weak<Tracker>>()
    }

    pub(crate) fn client_count(&self) -> usize {
        self.clients.read().by_id.len()
    }

    pub(crate) fn prefix_count(&self) -> usize {
        self.clients.read().by_prefix.len()
    }

    pub(crate) fn of(&self, client: u64) -> Option<Arc<Tracker>> {
        self.clients.read().by_id.get(&client).cloned()
    }
}

impl Db {
    /// Tells every client that all keys have changed. Every stripe must be held.
    pub(crate) fn invalidate_everything(&mut self) {
        let tracking = &self.scope.engine.tracking;
        if tracking.keys.swap(0, Relaxed) > 0 {
            let mut garbage = Vec::new();
            self.locks.for_each_mut(|stripe| garbage.push(stripe.interest.readers(mem::take)));
            self.scope.engine.disposal.value(tracking.key_bytes.swap(0, Relaxed), garbage);
            tracking.items.store(0, Relaxed);
        }
        tracking.clients.read().by_id.values().for_each(|tracker| tracker.tell(None, &self.scope));
    }

    /// Notes that a client has read a command's keys, whose stripes are held.
    pub(crate) fn track(&mut self, args: Args, tracker: &Arc<Tracker>) {
        for key in args.declared_keys() {
            if let Some(stripe) = self.locks.get_mut(key.hash.stripe()) {
                let totals = &self.scope.engine.tracking;
                stripe.interest.readers(|readers| readers.add(key.name, tracker, totals));
            }
        }
    }
}

impl Context {
    /// Turns tracking on, or changes its options, or with `None` turns it off.
    pub(crate) fn set_tracking(&mut self, options: Option<Options>) {
        if options.is_none() && self.client.tracker.is_none() {
            return;
        }
        let (id, clients) = (self.client.peer.id, &mut *self.engine.tracking.clients.write());
        let old = self.client.tracker.take();
        for prefix in old.iter().flat_map(|old| old.options.read().prefixes.clone()) {
            let trackers = clients.by_prefix.get_mut(&prefix);
            if trackers.is_some_and(|it| it.remove(&id).is_some() && it.is_empty()) {
                clients.by_prefix.remove(&prefix);
            }
        }
        clients.by_id.remove(&id);
        let prefixes = options.iter().flat_map(|options| &options.prefixes);
        let prefix_bytes: usize = prefixes.map(|prefix| key_bytes(prefix)).sum();
        self.client.peer.activity.prefix_bytes.set(prefix_bytes as u64);
        if let Some(options) = options {
            let tracker = old.unwrap_or_else(|| {
                let (peer, redirect_is_broken) = (Arc::clone(&self.client.peer), false.into());
                Arc::new(Tracker { peer, options: RwLock::default(), redirect_is_broken })
            });
            for prefix in &options.prefixes {
                let trackers = clients.by_prefix.entry(Arc::clone(prefix)).or_default();
                trackers.insert(id, Arc::clone(&tracker));
            }
            *tracker.options.write() = options;
            tracker.redirect_is_broken.store(false, Relaxed);
            clients.by_id.insert(id, Arc::clone(&tracker));
            self.client.tracker = Some(tracker);
        }
        self.client.caching = false;
        self.engine.set_mode(Mode::BROADCASTING, !clients.by_prefix.is_empty());
        self.observed_nanos = self.least_observed_nanos();
    }

    /// The client's tracker, if the keys that the running command reads are to be noted.
    pub(crate) fn reading_tracker(&self) -> Option<&Arc<Tracker>> {
        self.client.tracker.as_ref().filter(|tracker| match tracker.options.read().choice {
            Choice::All => true,
            Choice::OptIn => self.client.caching,
            Choice::OptOut => !self.client.caching,
            Choice::Broadcast => false,
        })
    }

    pub(crate) fn track_reads(&mut self, args: Args) {
        if let Some(tracker) = self.reading_tracker().cloned() {
            self.db.track(args, &tracker);
        }
    }

    /// Tells those who follow prefixes of the keys that this step has changed.
    #[inline(never)]
    pub(crate) fn broadcast_changes(&mut self) {
        let mut changed = mem::take(&mut self.db.scope.changed_keys);
        changed.sort_unstable();
        // A change by nobody sorts first, and is the one that nobody may ignore.
        changed.dedup_by(|(later, _), (first, _)| later == first);
        for (prefix, trackers) in &self.engine.tracking.clients.read().by_prefix {
            let first = changed.partition_point(|(name, _)| **name < **prefix);
            let under = changed[first..].iter().take_while(|(name, _)| name.starts_with(prefix));
            for tracker in trackers.values().filter(|_| under.clone().next().is_some()) {
                let wanted = under.clone().filter(|(_, by)| !tracker.ignores_changes_by(*by));
                let names: Vec<_> = wanted.map(|(name, _)| &**name).collect();
                if !names.is_empty() {
                    tracker.tell(Some(&names), &self.db.scope);
                }
            }
        }
    }

    pub(crate) fn has_too_many_tracked_keys(&self) -> bool {
        let most = self.config.tracking_table_max_keys;
        most > 0 && self.engine.tracking.keys.load(Relaxed) > most
    }

    /// Invalidates keys at random until the table is within its limit. No stripe may be held.
    pub(crate) fn forget_tracked_keys(&mut self) {
        let start = fastrand::usize(..STRIPES);
        for index in (start..start + FORGOTTEN_PER_TURN).map(|index| index % STRIPES) {
            if !self.has_too_many_tracked_keys() {
                break;
            }
            if self.db.try_lock(index).is_ok()
                && let Some(stripe) = self.db.locks.get_mut(index)
                && stripe.interest.has_readers()
            {
                stripe.interest.readers(|readers| {
                    if let Some(name) = readers.0.keys().next().cloned() {
                        readers.invalidate(&name, None, &self.db.scope);
                    }
                });
            }
            self.db.release();
        }
    }
}
