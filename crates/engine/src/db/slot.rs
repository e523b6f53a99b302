//! The write guard: the only way to add, replace or remove a key, or to change its deadline.
//!
//! It counts the change, fails WATCH, marks waiters ready, sets the alarm and sends the events that
//! every command shares. The handler only names its own event.

use store::{Entry, Fitted, Key, Place, Shard, Text, Type, Typed};

use super::access::Access;
use super::edit::Edit;
use super::interest::Interest;
use super::scope::{Event, Scope};
use super::{Db, Stripe, text};
use crate::config::EventClasses;
use crate::disposal::is_plain_block;
use crate::engine::Mode;
use crate::error::{Error, Result};
use crate::stats::Stat;

/// A key that is written with a deadline in the past is left this long to the commands that meet
/// it, as it is in Redis, before the timer takes it.
const OVERDUE_MILLIS: u64 = 100;

/// The deadline that a new value gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ttl {
    None,
    Keep,
    At(u64),
}

pub struct Slot<'a> {
    pub(super) shard: &'a mut Shard,
    pub(super) scope: &'a mut Scope,
    pub(super) interest: &'a mut Interest,
    pub(super) key: Key<'a>,
    pub(super) place: Option<Place>,
}

impl Db {
    /// Removes a key of a held stripe and logs that, with no keyspace event, even if it is due.
    pub(crate) fn purge(&mut self, key: Key) {
        let stripe = self.locks.get_mut(key.hash.stripe()).expect("the caller holds its stripe");
        let (shard, scope) = (stripe.databases.get_or_create(self.scope.db), &mut self.scope);
        let place = shard.table().find(key);
        let mut slot = Slot { shard, scope, interest: &mut stripe.interest, key, place };
        if slot.exists() {
            slot.remove_quietly();
            slot.scope.log(|log| _ = log.deletion(key.name, true));
            slot.tell_interested(None);
        }
    }
}

impl<'a> Slot<'a> {
    #[inline(always)]
    pub(super) fn open(
        stripe: &'a mut Stripe,
        scope: &'a mut Scope,
        key: Key<'a>,
        named_fields: Option<&[&[u8]]>,
    ) -> Self {
        let shard = stripe.databases.get_or_create(scope.db);
        let found = shard.table().find(key);
        let timed = found.is_some_and(|place| shard.table().at(place).has_timer());
        let mut slot = Self { shard, scope, interest: &mut stripe.interest, key, place: found };
        if timed {
            slot.expire_what_is_due(&mut stripe.shadow, named_fields);
        }
        slot
    }

    #[inline(always)]
    pub fn entry(&self) -> Option<&Entry> {
        Some(self.shard.table().at(self.place?))
    }

    #[inline(always)]
    pub(super) fn into_entry(self) -> Option<&'a Entry> {
        Some(self.shard.table().at(self.place?))
    }

    #[inline(always)]
    pub fn exists(&self) -> bool {
        self.place.is_some()
    }

    /// The value, if the key exists, or WRONGTYPE if it is no string.
    #[inline(always)]
    pub fn text(&self) -> Result<Option<Text<'_>>> {
        text(self.entry())
    }

    #[inline(always)]
    pub fn deadline(&self) -> Option<u64> {
        self.entry()?.deadline()
    }

    /// Counts a hit or a miss, for a write command that also replies with the value.
    #[inline(always)]
    pub fn count_read(&self) {
        self.scope.counters.add(if self.exists() { Stat::Hits } else { Stat::Misses }, 1);
        if !self.exists() && self.scope.events.contains(EventClasses::KEY_MISS) {
            self.scope.publish(Event::KEY_MISS, self.key.name);
        }
    }

    /// Records a use of the key.
    #[inline(always)]
    pub(super) fn touch(&mut self) {
        if !self.scope.no_touch {
            self.force_touch();
        }
    }

    /// Records a use of the key, even under CLIENT NO-TOUCH.
    #[inline(always)]
    pub(crate) fn force_touch(&mut self) {
        if let Some(place) = self.place {
            let old = self.shard.table().at(place).access_clock();
            self.shard.set_access_clock(place, self.scope.access.touched(old, self.scope.now));
        }
    }

    /// Gives the key the record of use that it had elsewhere.
    pub(crate) fn restore_usage(&mut self, usage: Option<rdb::Usage>) {
        if let Some(place) = self.place {
            self.shard.set_access_clock(place, self.scope.access.restored(usage, self.scope.now));
        }
    }

    /// Sends a keyspace event about this key.
    #[inline(always)]
    pub fn notify(&mut self, event: Event) {
        if self.scope.wants(event) {
            self.announce(event);
        }
    }

    #[inline(never)]
    fn announce(&mut self, event: Event) {
        // With rules, every change has an event, and so passes here.
        if let (Some(rules), Some(entry)) = (&self.scope.rules, self.entry()) {
            let (spared, stripe) = (&self.scope.engine.spared_stripes, self.key.hash.stripe());
            if spared.may_contain(stripe) && self.scope.may_evict(rules, self.scope.db, entry) {
                spared.remove(stripe);
            }
        }
        self.scope.notify(event, self.key.name);
    }

    /// Replaces whatever the key holds with a string.
    #[inline(always)]
    pub fn set_text(&mut self, value: Text, ttl: Ttl) {
        let deadline = self.resolve(ttl);
        if let Text::Bytes(bytes) = value
            && bytes.len() >= Fitted::LEAST
            && let Some(blob) = self.scope.intake.adopt(bytes)
        {
            return self.replace(Entry::with_object(self.key, blob), deadline);
        }
        if self.entry().is_some_and(|entry| entry.object().is_some() && !is_plain_block(entry)) {
            return self.replace(Entry::with_text(self.key, value), deadline);
        }
        let existed = self.exists();
        self.write_text(value, deadline);
        if existed {
            self.notify(Event::OVERWRITTEN);
        }
    }

    /// Gives a string, or a missing key, a value derived from its old one. The deadline stays.
    #[inline(always)]
    pub fn update_text(&mut self, value: Text) {
        self.write_text(value, self.deadline());
    }

    /// A string's bytes to change in place, cut or padded with zeros to `len`. A missing key is
    /// created.
    pub fn resize_text(&mut self, len: usize) -> Result<&mut [u8]> {
        self.text()?;
        let place = match self.place {
            Some(place) => {
                self.preserve(place);
                self.mark_changed();
                place
            }
            None => self.insert(Entry::with_text(self.key, Text::Bytes(&[])), None),
        };
        Ok(self.shard.resize_text(place, len))
    }

    /// Replaces whatever the key holds with a value, without a deadline, and sends `event`. An
    /// empty value deletes the key instead. This is how the …STORE commands end.
    pub fn store<T: Typed>(&mut self, value: T, event: Event) {
        if value.is_vacant() {
            self.delete();
        } else {
            self.replace(Entry::with_object(self.key, value), None);
            self.notify(event);
        }
    }

    /// Gives an existing key a deadline, or takes it away. It sends no event.
    pub fn set_deadline(&mut self, deadline: Option<u64>) {
        if let Some(place) = self.place {
            self.preserve(place);
            self.shard.set_deadline(place, deadline);
            self.set_alarm(deadline);
            self.mark_changed();
        }
    }

    /// Deletes the key and sends `del`. Says whether it existed.
    pub fn delete(&mut self) -> bool {
        let existed = self.discard().is_some();
        if existed {
            self.notify(Event::DEL);
        }
        existed
    }

    /// Deletes the key without an event, and returns the type that it had.
    pub fn discard(&mut self) -> Option<Type> {
        let old = self.entry()?.value_type();
        self.remove_quietly();
        self.mark_changed();
        Some(old)
    }

    /// Takes the entry out, to be put somewhere else.
    pub fn take(&mut self) -> Option<Entry> {
        let place = self.place.take()?;
        self.preserve(place);
        self.note_removal(place);
        let entry = self.shard.remove(place);
        self.mark_changed();
        Some(entry)
    }

    /// A copy of the value under another name, which shares the blocks of a large one.
    pub fn copy(&mut self, name: Key) -> Option<Entry> {
        let mut copy = self.shard.copy(self.place?, name);
        copy.set_access_clock(self.scope.access.initial(self.scope.now));
        Some(copy)
    }

    /// Puts an entry of this name in the key's place, and returns the type that was there.
    pub fn put(&mut self, entry: Entry, deadline: Option<u64>) -> Option<Type> {
        let old = self.discard();
        self.add(entry, deadline);
        self.mark_changed();
        self.notify(Event::NEW);
        old
    }

    /// The guard for changing the value in place, if the key exists.
    #[inline(always)]
    pub fn edit<T: Typed>(self) -> Result<Option<Edit<'a, T>>> {
        self.place.map(|place| Edit::new(self, place, false).ok_or(Error::WrongType)).transpose()
    }

    #[inline(always)]
    pub fn edit_or_create<T: Typed>(mut self) -> Result<Edit<'a, T>> {
        let created = !self.exists();
        let place = match self.place {
            Some(place) => place,
            None => self.add_new(Entry::with_object(self.key, T::default()), None),
        };
        Edit::new(self, place, created).ok_or(Error::WrongType)
    }

    #[inline(always)]
    fn resolve(&self, ttl: Ttl) -> Option<u64> {
        match ttl {
            Ttl::None => None,
            Ttl::Keep => self.deadline(),
            Ttl::At(deadline) => Some(deadline),
        }
    }

    #[inline(always)]
    fn write_text(&mut self, value: Text, deadline: Option<u64>) {
        if let Some(place) = self.place {
            self.preserve(place);
            self.shard.set_text(place, value, deadline);
            self.set_alarm(deadline);
            self.mark_changed();
        } else {
            self.insert(Entry::with_text(self.key, value), deadline);
        }
    }

    #[inline(never)]
    fn replace(&mut self, mut entry: Entry, deadline: Option<u64>) {
        let Some(place) = self.place else {
            self.insert(entry, deadline);
            return;
        };
        entry.set_access_clock(self.shard.table().at(place).access_clock());
        let new = entry.value_type();
        let old = self.discard().unwrap_or(new);
        self.add(entry, deadline);
        self.note_time_of_change();
        self.scope.notify_overwritten(self.key.name, old, new);
    }

    #[inline(never)]
    fn insert(&mut self, entry: Entry, deadline: Option<u64>) -> Place {
        let place = self.add_new(entry, deadline);
        self.mark_changed();
        self.notify(Event::NEW);
        place
    }

    #[inline]
    fn add_new(&mut self, mut entry: Entry, deadline: Option<u64>) -> Place {
        entry.set_access_clock(self.scope.access.initial(self.scope.now));
        self.add(entry, deadline)
    }

    #[inline]
    pub(crate) fn add(&mut self, mut entry: Entry, deadline: Option<u64>) -> Place {
        entry.set_epoch(self.scope.epoch());
        self.scope.is_dirty = true;
        let place = self.shard.insert(self.key, entry, deadline);
        self.place = Some(place);
        if let Some(entry) = self.entry().filter(|entry| entry.has_timer()) {
            self.set_alarm(entry.next_deadline());
        }
        place
    }

    #[inline(always)]
    pub(super) fn set_alarm(&self, deadline: Option<u64>) {
        if let Some(deadline) = deadline {
            let now = self.scope.now;
            let time = if now.has_reached(deadline) { now.0 + OVERDUE_MILLIS } else { deadline };
            self.scope.engine.alarm.set(self.key.hash.stripe(), time);
            if self.scope.owns_deadlines {
                self.scope.engine.own_deadlines.add(self.scope.db, self.key.name, deadline);
            }
        }
    }

    #[inline(always)]
    pub(super) fn mark_changed(&mut self) {
        self.scope.changes += 1;
        self.note_time_of_change();
        self.tell_interested(Some(self.scope.client));
    }

    #[inline(always)]
    fn note_time_of_change(&mut self) {
        if let (Access::Change, Some(place)) = (self.scope.access, self.place) {
            self.shard.set_access_clock(place, self.scope.access.initial(self.scope.now));
        }
    }

    /// `by` is the client whose command made the change; expiry and eviction are nobody's.
    #[inline(always)]
    pub(super) fn tell_interested(&mut self, by: Option<u64>) {
        self.scope.is_dirty = true;
        self.interest.changed(self.key.name, by, self.scope);
        if self.scope.mode.contains(Mode::BROADCASTING) {
            self.scope.changed_keys.push((self.key.name.into(), by));
        }
    }

    /// Removes the key without counting that as the running command's change.
    pub(crate) fn remove_quietly(&mut self) {
        let Some(place) = self.place.take() else { return };
        self.note_removal(place);
        match (self.unsaved(place), self.shard.remove(place)) {
            (Some(db), entry) => self.hand_to_snapshot(db, entry),
            (None, entry) => self.scope.engine.disposal.entry(entry),
        }
    }

    #[inline(always)]
    fn note_removal(&mut self, place: Place) {
        if self.scope.rules.is_some() {
            self.scope.note_removal(self.shard.table().at(place));
        }
    }

    #[inline(always)]
    fn unsaved(&self, place: Place) -> Option<u32> {
        let running = self.scope.mode.contains(Mode::SNAPSHOT);
        running.then(|| self.shard.unsaved(place, self.scope.epoch()))?
    }

    /// Saves the entry as it is for a running snapshot. This comes before every change to one.
    #[inline(always)]
    pub(super) fn preserve(&mut self, place: Place) {
        if let Some(db) = self.unsaved(place) {
            let copy = self.shard.save(place, self.key, self.scope.epoch());
            self.hand_to_snapshot(db, copy);
        }
    }

    #[inline(never)]
    fn hand_to_snapshot(&mut self, db: u32, entry: Entry) {
        self.scope.throttled |= self.scope.engine.saved.push(db, entry);
    }
}
