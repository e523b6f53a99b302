//! Client-side caching: who may have cached which keys, and telling them of a change.
//!
//! A key's readers are noted under its stripe, so no write can slip between a read and its note.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use keyspace::Circumstances;
use parking_lot::RwLock;
use resp::Protocol;
use stats::Gauge;
use store::{STRIPES, allocated};

use super::{Keyspace, Step};
use crate::args::Args;
use crate::clients::ClientHandle;
use crate::read_mostly::ReadMostly;

/// How many keys one command makes the table forget, at most, to bring it within its limit.
const FORGOTTEN_PER_TURN: usize = 1024;

/// Which keys a client hears of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Choice {
    #[default]
    All,
    OptIn,
    OptOut,
    Broadcast,
}

#[derive(Clone, Default)]
pub struct TrackingOptions {
    pub choice: Choice,
    pub no_loop: bool,
    /// The id of the client that gets the messages instead.
    pub redirect: Option<(u64, Weak<ClientHandle>)>,
    pub prefixes: BTreeSet<Arc<[u8]>>,
}

impl TrackingOptions {
    /// The id of the client that gets the messages instead, or 0.
    pub fn redirection(&self) -> i64 {
        self.redirect.as_ref().map_or(0, |(id, _)| *id as i64)
    }
}

/// One client's tracking, from ON to OFF.
pub struct Tracker {
    handle: Arc<ClientHandle>,
    pub options: RwLock<TrackingOptions>,
    pub redirect_is_broken: AtomicBool,
}

impl Tracker {
    /// Says that these keys have changed, or with `None` that all have.
    fn tell(&self, keys: Option<&[&[u8]]>, now: Circumstances) {
        let (options, limits) = (self.options.read(), &now.config.client_output_buffer_limit);
        let redirect = options.redirect.as_ref().map(|(id, handle)| (*id, handle.upgrade()));
        let target = match &redirect {
            None => &self.handle,
            Some((_, Some(handle))) if handle.takes_pushes() => handle,
            Some((id, _)) => {
                self.redirect_is_broken.store(true, Relaxed);
                return self.handle.post(limits.normal, now.counters, |push| {
                    if push.is_resp3() {
                        push.push(2);
                        push.bulk("tracking-redir-broken");
                        push.count(*id as usize);
                    }
                });
            }
        };
        let is_subscribed = target.is_subscribed();
        target.post(limits.of(is_subscribed), now.counters, |push| {
            let heading: &[&str] = match push.protocol {
                Protocol::Resp3 => &["invalidate"],
                _ if redirect.is_some() && is_subscribed => &["message", "__redis__:invalidate"],
                _ => return,
            };
            push.push(heading.len() + 1);
            heading.iter().for_each(|word| push.bulk(word));
            match keys {
                Some(keys) => push.bulks(keys),
                None => push.null(),
            }
        });
    }

    fn ignores_changes_by(&self, client: Option<u64>) -> bool {
        client == Some(self.handle.id) && self.options.read().no_loop
    }
}

/// The readers of one stripe's keys, by name in any database, each list in order of address.
#[derive(Default)]
pub(super) struct Readers(HashMap<Box<[u8]>, Vec<Weak<Tracker>>>);

/// What a key costs in the table, beside its readers.
fn key_bytes(name: &[u8]) -> usize {
    allocated(name.len()) + size_of::<(Box<[u8]>, Vec<Weak<Tracker>>)>()
}

impl Readers {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, name: &[u8], tracker: &Arc<Tracker>, totals: &Tracking, now: Circumstances) {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), Vec::with_capacity(1));
            totals.count_key(name, 1, now);
        }
        let readers = self.0.get_mut(name).expect("it was just added");
        let place_for = |readers: &[Weak<Tracker>]| {
            readers.binary_search_by_key(&Arc::as_ptr(tracker), Weak::as_ptr).err()
        };
        if place_for(readers).is_some() && readers.len() == readers.capacity() {
            let gone = readers.extract_if(.., |reader| reader.strong_count() == 0).count();
            totals.items.add(now.worker, -(gone as isize));
        }
        if let Some(index) = place_for(readers) {
            readers.insert(index, Arc::downgrade(tracker));
            totals.items.add(now.worker, 1);
        }
    }

    /// Tells a key's readers that it has changed, and forgets them.
    pub(super) fn invalidate(
        &mut self,
        name: &[u8],
        by: Option<u64>,
        totals: &Tracking,
        now: Circumstances,
    ) {
        let Some(readers) = self.0.remove(name) else { return };
        totals.count_key(name, -1, now);
        totals.items.add(now.worker, -(readers.len() as isize));
        let readers = readers.iter().filter_map(Weak::upgrade);
        for tracker in readers.filter(|tracker| !tracker.ignores_changes_by(by)) {
            tracker.tell(Some(&[name]), now);
        }
    }
}

#[derive(Default)]
struct Trackers {
    by_id: BTreeMap<u64, Arc<Tracker>>,
    by_prefix: HashMap<Arc<[u8]>, BTreeMap<u64, Arc<Tracker>>>,
}

impl Trackers {
    fn remove(&mut self, client: u64) -> Option<Arc<Tracker>> {
        let tracker = self.by_id.remove(&client)?;
        for prefix in &tracker.options.read().prefixes {
            let followers = self.by_prefix.get_mut(prefix).expect("its prefixes are listed");
            followers.remove(&client);
            if followers.is_empty() {
                self.by_prefix.remove(prefix);
            }
        }
        Some(tracker)
    }

    fn add(&mut self, tracker: &Arc<Tracker>) {
        let client = tracker.handle.id;
        for prefix in &tracker.options.read().prefixes {
            let followers = self.by_prefix.entry(Arc::clone(prefix)).or_default();
            followers.insert(client, Arc::clone(tracker));
        }
        self.by_id.insert(client, Arc::clone(tracker));
    }
}

/// The clients that have a cache, and the totals of what they have read.
pub struct Tracking {
    trackers: ReadMostly<Trackers>,
    pub keys: Gauge,
    /// Pairs of a key and a reader.
    pub items: Gauge,
    key_bytes: Gauge,
}

impl Tracking {
    pub(super) fn new(workers: usize) -> Self {
        let [keys, items, key_bytes] = std::array::from_fn(|_| Gauge::new(workers));
        Self { trackers: ReadMostly::new(workers), keys, items, key_bytes }
    }

    pub fn bytes(&self) -> usize {
        self.key_bytes.get() + self.items.get() * size_of::<Weak<Tracker>>()
    }

    pub fn client_count(&self) -> usize {
        self.trackers.read(0).by_id.len()
    }

    pub fn prefix_count(&self) -> usize {
        self.trackers.read(0).by_prefix.len()
    }

    pub(crate) fn of(&self, client: &ClientHandle) -> Option<Arc<Tracker>> {
        self.trackers.read(client.origin.worker).by_id.get(&client.id).cloned()
    }

    fn count_key(&self, name: &[u8], change: isize, now: Circumstances) {
        let limit = Some(now.config.tracking_table_max_keys).filter(|&limit| limit > 0);
        self.keys.add_within(now.worker, change, limit.unwrap_or(usize::MAX));
        self.key_bytes.add(now.worker, change * key_bytes(name) as isize);
    }

    /// Turns a client's tracking on, or changes its options, or with `None` turns it off.
    pub(crate) fn set(
        &self,
        client: &Arc<ClientHandle>,
        options: Option<TrackingOptions>,
        keyspace: &Keyspace,
    ) -> Option<Arc<Tracker>> {
        let prefixes = options.iter().flat_map(|options| &options.prefixes);
        client.activity.prefix_bytes.set(prefixes.map(|prefix| key_bytes(prefix) as u64).sum());
        self.trackers.write(|trackers| {
            // The stripes know a reader by its tracker, so a change of options keeps that.
            let old = trackers.remove(client.id);
            let new = options.map(|options| {
                let tracker = old.unwrap_or_else(|| {
                    Arc::new(Tracker {
                        handle: Arc::clone(client),
                        options: RwLock::default(),
                        redirect_is_broken: AtomicBool::new(false),
                    })
                });
                *tracker.options.write() = options;
                tracker.redirect_is_broken.store(false, Relaxed);
                trackers.add(&tracker);
                tracker
            });
            keyspace.observe_every_key(!trackers.by_prefix.is_empty());
            new
        })
    }

    /// Tells those who follow prefixes of these keys. Each key comes with the client that changed it.
    pub(super) fn broadcast(&self, mut changed: Vec<(Box<[u8]>, Option<u64>)>, now: Circumstances) {
        changed.sort_unstable();
        // A change by nobody sorts first, and is the one that nobody may ignore.
        changed.dedup_by(|(later, _), (first, _)| later == first);
        for (prefix, trackers) in &self.trackers.read(now.worker).by_prefix {
            let first = changed.partition_point(|(name, _)| **name < **prefix);
            let count = changed[first..].partition_point(|(name, _)| name.starts_with(prefix));
            let under = &changed[first..][..count];
            for tracker in trackers.values().take_while(|_| !under.is_empty()) {
                let wanted = under.iter().filter(|(_, by)| !tracker.ignores_changes_by(*by));
                let names: Vec<_> = wanted.map(|(name, _)| &**name).collect();
                if !names.is_empty() {
                    tracker.tell(Some(&names), now);
                }
            }
        }
    }
}

/// Tells every client that all keys have changed. Every stripe is held.
pub(super) fn invalidate_everything(step: &mut Step) {
    let audience = Arc::clone(&step.observer().audience);
    let tracking = &audience.tracking;
    if tracking.keys.get() > 0 {
        let take = |stripe| Some(step.observed_mut(stripe)?.0.with_readers(mem::take));
        let garbage: Vec<_> = (0..STRIPES).filter_map(take).collect();
        step.keyspace().lazyfree.value(tracking.key_bytes.get(), garbage);
        for gauge in [&tracking.keys, &tracking.items, &tracking.key_bytes] {
            gauge.add(step.worker(), -(gauge.get() as isize));
            gauge.settle();
        }
    }
    let trackers = tracking.trackers.read(step.worker());
    if !trackers.by_id.is_empty() {
        step.begin_telling();
    }
    let (_, now) = step.observer_mut();
    trackers.by_id.values().for_each(|tracker| tracker.tell(None, now));
}

/// Notes that a client has read a command's keys, whose stripes are held.
pub(crate) fn track(step: &mut Step, args: Args, tracker: &Arc<Tracker>) {
    for key in args.declared_keys() {
        if let Some((interest, observers, now)) = step.observed_mut(key.hash.stripe()) {
            interest
                .with_readers(|it| it.add(key.name, tracker, &observers.audience.tracking, now));
        }
    }
}

/// Invalidates keys at random until the table is within its limit. No stripe may be held.
pub(crate) fn forget_tracked_keys(step: &mut Step) {
    let most = step.config().tracking_table_max_keys;
    let start = fastrand::usize(..STRIPES);
    for stripe in (start..start + FORGOTTEN_PER_TURN).map(|index| index % STRIPES) {
        if most == 0 || step.observer().audience.tracking.keys.roughly() <= most {
            break;
        }
        if step.try_lock(stripe).is_ok()
            && let Some((interest, observers, now)) = step.observed_mut(stripe)
            && interest.has_readers()
        {
            interest.with_readers(|readers| {
                let name = readers.0.keys().next().expect("it has readers").clone();
                readers.invalidate(&name, None, &observers.audience.tracking, now);
            });
        }
        step.release();
    }
}
