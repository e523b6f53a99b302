//! The write guard: the only way to add, replace or remove a key, or to change its deadline.
//!
//! It saves the old value for a running snapshot, counts the change, sets the alarm, tells the stream of
//! changes, and sends the events that every command shares. The handler only names its own event.

use config::EventClasses;
use stats::Stat;
use store::{Entry, Key, Object, Partition, Place, Stored, Text, Type, Typed};

use super::changes::{KeyChange, Observer};
use super::due_members::Named;
use super::edit::Edit;
use super::lookup::text;
use super::state::State;
use crate::access::Access;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::shared::Stripe;

/// A key that is written with a deadline in the past is left this long to the commands that meet
/// it, as it is in Redis, before the timer takes it.
const OVERDUE_MILLIS: u64 = 100;

/// One key of a held stripe, whether it exists or not, with the right to change it.
pub struct KeyMut<'a, O: Observer> {
    pub(super) partition: &'a mut Partition,
    pub(super) state: &'a mut State<O>,
    pub(super) observed: &'a mut O::PerStripe,
    pub(super) key: Key<'a>,
    /// Where its entry is, if it exists.
    pub(super) place: Option<Place>,
    /// The command has named all the members that it may change.
    pub(super) is_for_members: bool,
}

impl<'a, O: Observer> KeyMut<'a, O> {
    #[inline(always)]
    pub(super) fn open(
        stripe: &'a mut Stripe<O::PerStripe>,
        state: &'a mut State<O>,
        key: Key<'a>,
        named: Option<Named>,
    ) -> Self {
        let partition = stripe.databases.get_or_create(state.db(), key.hash);
        let place = partition.table().find(key);
        let is_timed = place.is_some_and(|place| partition.table().at(place).has_timer());
        let (observed, is_for_members) = (&mut stripe.observed, named.is_some());
        let mut guard = Self { partition, state, observed, key, place, is_for_members };
        if is_timed {
            guard.expire_what_is_due(&mut stripe.shadow, named);
        }
        guard
    }

    #[inline(always)]
    pub fn entry(&self) -> Option<&Entry> {
        Some(self.partition.table().at(self.place?))
    }

    #[inline(always)]
    pub(super) fn into_entry(self) -> Option<&'a Entry> {
        Some(self.partition.table().at(self.place?))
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
    pub fn count_read(&mut self) {
        self.state.counters.add(if self.exists() { Stat::Hits } else { Stat::Misses }, 1);
        if !self.exists() && self.state.wanted_events.contains(EventClasses::KEY_MISS) {
            self.emit(KeyChange::Event(Event::KEY_MISS));
        }
    }

    /// Records a use of the key.
    #[inline(always)]
    pub(super) fn touch(&mut self) {
        if !self.state.no_touch {
            self.force_touch();
        }
    }

    /// Records a use of the key, even under CLIENT NO-TOUCH.
    #[inline(always)]
    pub fn force_touch(&mut self) {
        if let Some(place) = self.place {
            let old = self.partition.table().at(place).access_clock();
            self.partition.set_access_clock(place, self.state.access.touched(old, self.state.now));
        }
    }

    /// Gives the key the record of use that it had elsewhere.
    pub fn restore_usage(&mut self, usage: Option<rdb::Usage>) {
        if let Some(place) = self.place {
            self.partition
                .set_access_clock(place, self.state.access.restored(usage, self.state.now));
        }
    }

    /// Sends a keyspace event about this key.
    #[inline(always)]
    pub fn notify(&mut self, event: Event) {
        if self.state.wants(event) {
            self.announce(KeyChange::Event(event));
        }
    }

    #[inline(never)]
    pub(super) fn announce(&mut self, change: KeyChange) {
        // With rules, every change has an event, and so passes here.
        if let Some(entry) = self.entry().filter(|_| self.state.rules.is_some()) {
            let spared = &self.state.keyspace.eviction.spared_stripes;
            let stripe = self.key.hash.stripe();
            if spared.may_contain(stripe) && self.state.may_evict(self.state.db(), entry) {
                spared.remove(stripe);
            }
        }
        self.emit(change);
    }

    #[inline(always)]
    pub(super) fn emit(&mut self, change: KeyChange) {
        self.state.emit(self.key.name, change, self.observed);
    }

    /// Replaces whatever the key holds with a value, without a deadline, and sends `event`. An
    /// empty value deletes the key instead. This is how the …STORE commands end.
    pub fn store<T: Typed + Object>(&mut self, value: T, event: Event) {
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
            self.partition.set_deadline(place, deadline, &mut self.state.tally);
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
        let place = self.place?;
        self.preserve(place);
        self.prepare_removal(place);
        let entry = self.partition.remove(place, &mut self.state.tally);
        self.mark_changed();
        Some(entry)
    }

    /// A copy of the value under another name, which shares the blocks of a large one.
    pub fn copy(&mut self, name: Key) -> Option<Entry> {
        let mut copy = self.partition.copy(self.place?, name, &mut self.state.tally);
        if let Some(value) = copy.module_mut() {
            value.detach();
        }
        // Sharing may have changed how much memory the original takes.
        self.state.is_dirty = true;
        copy.set_access_clock(self.state.access.initial(self.state.now));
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
    pub fn edit<T: Typed>(mut self) -> Result<Option<Edit<'a, T, O>>> {
        self.prepare_edit::<T>();
        self.place.map(|place| Edit::new(self, place, false).ok_or(Error::WrongType)).transpose()
    }

    #[inline(always)]
    pub fn edit_or_create<T: Typed + Default>(mut self) -> Result<Edit<'a, T, O>> {
        self.prepare_edit::<T>();
        let created = !self.exists();
        let place = match self.place {
            Some(place) => place,
            None => self.add_new(Entry::with_object(self.key, T::default()), None),
        };
        Edit::new(self, place, created).ok_or(Error::WrongType)
    }

    #[inline(always)]
    fn prepare_edit<T: Typed>(&mut self) {
        let may_hide = matches!(T::Stored::TYPE, Type::Hash | Type::Set | Type::SortedSet);
        if may_hide && self.state.is_hiding {
            self.stop_hiding_for_edit();
        }
    }

    #[inline(never)]
    pub(super) fn replace(&mut self, mut entry: Entry, deadline: Option<u64>) {
        let Some(place) = self.place else {
            self.insert(entry, deadline);
            return;
        };
        entry.set_access_clock(self.partition.table().at(place).access_clock());
        let new = entry.value_type();
        let old = self.discard().unwrap_or(new);
        self.add(entry, deadline);
        self.note_time_of_change();
        self.notify(Event::OVERWRITTEN);
        if old != new {
            self.notify(Event::TYPE_CHANGED);
        }
    }

    #[inline(never)]
    pub(super) fn insert(&mut self, entry: Entry, deadline: Option<u64>) -> Place {
        let place = self.add_new(entry, deadline);
        self.mark_changed();
        self.notify(Event::NEW);
        place
    }

    #[inline]
    fn add_new(&mut self, mut entry: Entry, deadline: Option<u64>) -> Place {
        entry.set_access_clock(self.state.access.initial(self.state.now));
        self.add(entry, deadline)
    }

    #[inline]
    pub(crate) fn add(&mut self, mut entry: Entry, deadline: Option<u64>) -> Place {
        entry.set_epoch(self.state.epoch());
        if let Some(value) = entry.module_mut() {
            value.get_mut().placed(self.key, &self.state.keyspace.module_indexes);
        }
        self.state.is_dirty = true;
        let place = self.partition.insert(self.key, entry, deadline, &mut self.state.tally);
        self.place = Some(place);
        if let Some(entry) = self.entry().filter(|entry| entry.has_timer()) {
            self.set_alarm(entry.next_deadline());
        }
        place
    }

    #[inline(always)]
    pub(super) fn set_alarm(&self, deadline: Option<u64>) {
        if let Some(deadline) = deadline {
            let now = self.state.now;
            let time = if now.has_reached(deadline) { now.0 + OVERDUE_MILLIS } else { deadline };
            self.state.keyspace.alarm.set(self.key.hash.stripe(), time);
            if self.state.owns_deadlines {
                self.state.keyspace.own_deadlines.add(self.state.db(), self.key.name, deadline);
            }
        }
    }

    #[inline(always)]
    pub(super) fn mark_changed(&mut self) {
        self.state.changes += 1;
        self.note_time_of_change();
        self.state.modified(self.key.name, true, self.observed);
    }

    #[inline(always)]
    fn note_time_of_change(&mut self) {
        if let (Access::Change, Some(place)) = (self.state.access, self.place) {
            self.partition.set_access_clock(place, self.state.access.initial(self.state.now));
        }
    }

    /// Tells of a change that is no command's, and that its cause logs by itself.
    #[inline(always)]
    pub(crate) fn mark_changed_by_server(&mut self) {
        self.state.modified(self.key.name, false, self.observed);
    }

    /// Removes the key without counting that as the running command's change.
    pub(crate) fn remove_quietly(&mut self) {
        let Some(place) = self.place else { return };
        self.prepare_removal(place);
        self.state.is_dirty = true;
        match (self.unsaved(place), self.partition.remove(place, &mut self.state.tally)) {
            (Some(db), entry) => self.hand_to_snapshot(db, entry),
            (None, entry) => self.state.keyspace.lazyfree.entry(entry),
        }
    }

    #[inline(always)]
    fn prepare_removal(&mut self, place: Place) {
        if self.state.rules.is_some() {
            let change = KeyChange::Removing(self.partition.table().at(place));
            self.state.emit(self.key.name, change, self.observed);
        }
        // Wherever the entry goes, the end of the step would not find it.
        if self.state.is_hiding {
            self.show_all_members();
        }
        self.place = None;
    }
}
