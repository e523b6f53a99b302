//! What the write guard needs to know of the running command, and what it collects for it.

use std::sync::Arc;

use store::{Entry, Type};

use super::access::Access;
use crate::clock::Now;
use crate::config::{Config, EventClasses};
use crate::effects::{Journal, Record};
use crate::engine::{Engine, Mode};
use crate::intake::Intake;
use crate::pubsub::{Kind, Sender};
use crate::routing::Claim;
use crate::rules::Rules;
use crate::rules::notes::Notes;
use crate::stats::Counters;

/// A keyspace event: its class in `notify-keyspace-events`, and its name.
#[derive(Clone, Copy)]
pub struct Event(EventClasses, &'static str);

impl Event {
    pub const DEL: Self = Self::generic("del");
    pub const EXPIRE: Self = Self::generic("expire");
    pub const PERSIST: Self = Self::generic("persist");
    pub(super) const EXPIRED: Self = Self(EventClasses::EXPIRED, "expired");
    pub(super) const EVICTED: Self = Self(EventClasses::EVICTED, "evicted");
    pub(super) const KEY_MISS: Self = Self(EventClasses::KEY_MISS, "keymiss");
    pub(super) const NEW: Self = Self(EventClasses::NEW, "new");
    pub(super) const OVERWRITTEN: Self = Self(EventClasses::OVERWRITTEN, "overwritten");
    pub(super) const TYPE_CHANGED: Self = Self(EventClasses::TYPE_CHANGED, "type_changed");

    pub const fn generic(name: &'static str) -> Self {
        Self(EventClasses::GENERIC, name)
    }

    pub const fn string(name: &'static str) -> Self {
        Self(EventClasses::STRING, name)
    }

    pub const fn list(name: &'static str) -> Self {
        Self(EventClasses::LIST, name)
    }

    pub const fn set(name: &'static str) -> Self {
        Self(EventClasses::SET, name)
    }

    pub const fn sorted_set(name: &'static str) -> Self {
        Self(EventClasses::ZSET, name)
    }

    pub const fn hash(name: &'static str) -> Self {
        Self(EventClasses::HASH, name)
    }

    pub const fn module(name: &'static str) -> Self {
        Self(EventClasses::MODULE, name)
    }

    pub const fn stream(name: &'static str) -> Self {
        Self(EventClasses::STREAM, name)
    }
}

pub(crate) struct Scope {
    pub(crate) now: Now,
    pub(crate) db: u32,
    /// How many changes the running handler has made.
    pub(crate) changes: usize,
    /// Changed keys that clients are blocked on, with their databases.
    pub(crate) ready: Vec<(u32, Box<[u8]>)>,
    pub(crate) mode: Mode,
    pub(crate) journal: Journal,
    pub(crate) claim: Claim,
    pub(crate) intake: Intake,
    pub(crate) placement: store::Placement,
    /// A snapshot has fallen behind this client's writes.
    pub(crate) throttled: bool,
    pub(crate) access: Access,
    /// CLIENT NO-TOUCH.
    pub(crate) no_touch: bool,
    pub(crate) counters: Arc<Counters>,
    pub(crate) engine: Arc<Engine>,
    /// The events that anyone may want to hear of.
    pub(crate) events: EventClasses,
    /// Those that it is to apply, if there are any.
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) notes: Notes,
    pub(crate) config: Arc<Config>,
    pub(super) client: u64,
    /// The step may have changed how much memory its stripes take.
    pub(crate) is_dirty: bool,
    /// For those who follow prefixes: the keys that the step has changed, and for which client.
    pub(crate) changed_keys: Vec<(Box<[u8]>, Option<u64>)>,
    /// What is due is hidden from commands that only read, but not removed.
    pub(crate) keeps_expired: bool,
    /// The running command is one that writes.
    pub(crate) writes: bool,
    /// The step has hidden something that is due: behind a shadow, or in one of these hashes.
    pub(crate) is_hiding: bool,
    pub(super) hiding_hashes: Vec<(u32, Box<[u8]>)>,
    /// It runs what a primary sends.
    pub(crate) follows: bool,
    /// It is a client of a writable replica, whose deadlines no primary will act on.
    pub(crate) owns_deadlines: bool,
}

impl Scope {
    pub(super) fn new(
        engine: &Arc<Engine>,
        counters: Arc<Counters>,
        config: &Arc<Config>,
        client: u64,
    ) -> Self {
        Self {
            now: Now::default(),
            db: 0,
            changes: 0,
            ready: Vec::new(),
            mode: Mode::empty(),
            journal: Journal::default(),
            claim: Claim::default(),
            intake: Intake::default(),
            placement: engine.placement,
            throttled: false,
            access: Access::of(config),
            no_touch: false,
            counters,
            engine: Arc::clone(engine),
            events: config.notify_keyspace_events,
            rules: None,
            notes: Notes::default(),
            config: Arc::clone(config),
            client,
            is_dirty: false,
            changed_keys: Vec::new(),
            keeps_expired: false,
            writes: false,
            is_hiding: false,
            hiding_hashes: Vec::new(),
            follows: false,
            owns_deadlines: false,
        }
    }

    pub(crate) fn configure(&mut self, config: &Arc<Config>, is_replica: bool) {
        self.access = Access::of(config);
        // A replica gets its entries from its primary.
        self.rules = Some(self.engine.rules()).filter(|rules| !rules.is_empty() && !is_replica);
        self.events = config.notify_keyspace_events;
        if self.rules.is_some() {
            self.events |= EventClasses::all() - EventClasses::KEY_MISS;
        }
        self.config = Arc::clone(config);
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> bool {
        self.mode.contains(Mode::EPOCH)
    }

    /// Whether it replays a file, with every stripe held.
    #[inline]
    pub(crate) fn is_loading(&self) -> bool {
        self.now.is_replaying() && !self.follows
    }

    /// Logs a change that is not the running command's own.
    #[inline]
    pub(crate) fn log(&mut self, write: impl FnOnce(&mut Record)) {
        self.journal.add(self.mode, self.db, 1, |out| Record::write(out, write));
    }

    /// Whether anyone may want to hear of an event.
    #[inline(always)]
    pub(super) fn wants(&self, event: Event) -> bool {
        self.events.intersects(event.0)
    }

    /// Whether the policy and the rules let this key be evicted.
    pub(crate) fn may_evict(&self, rules: &Rules, db: u32, entry: &Entry) -> bool {
        let is_candidate =
            entry.deadline().is_some() || !self.config.maxmemory_policy.is_volatile();
        is_candidate && !rules.spare(db, entry)
    }

    #[inline(always)]
    pub(super) fn notify(&mut self, event: Event, key: &[u8]) {
        if self.wants(event) {
            self.announce(event, key);
        }
    }

    #[inline(never)]
    fn announce(&mut self, event: Event, key: &[u8]) {
        self.note_event(event.1, key);
        self.publish(event, key);
    }

    /// Sends the events for a value of type `old` that has been replaced as a whole.
    pub(super) fn notify_overwritten(&mut self, key: &[u8], old: Type, new: Type) {
        self.notify(Event::OVERWRITTEN, key);
        if old != new {
            self.notify(Event::TYPE_CHANGED, key);
        }
    }

    #[inline(never)]
    pub(super) fn publish(&self, Event(class, event): Event, key: &[u8]) {
        let (channels, wanted) = (&self.engine.channels, self.config.notify_keyspace_events);
        if !(self.events & wanted).intersects(class) || !channels.has_listeners() {
            return;
        }
        let sender = Sender::new(&self.config, &self.counters);
        let mut db = itoa::Buffer::new();
        let db = db.format(self.db).as_bytes();
        for (class, prefix, subject, message) in [
            (EventClasses::KEYSPACE, b"__keyspace@", key, event.as_bytes()),
            (EventClasses::KEYEVENT, b"__keyevent@", event.as_bytes(), key),
        ] {
            if wanted.contains(class) {
                let channel = [prefix, db, b"__:", subject].concat();
                channels.publish(Kind::Channel, &channel, message, sender);
            }
        }
    }
}
