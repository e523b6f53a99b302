//! The write guard for changing a value in place.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use store::{Hash, Measure, Place, Typed};

use super::scope::Event;
use super::slot::Slot;

/// A value to change. Call [`Self::changed`] if it did change.
///
/// When the guard is dropped, the value's memory is counted, its fields' deadlines are scheduled,
/// and a key that was left empty is deleted.
pub struct Edit<'a, T: Typed> {
    slot: Slot<'a>,
    place: Place,
    before: Measure,
    /// The key was added for this guard, and nobody has heard of it yet.
    unannounced: bool,
    value: PhantomData<&'a mut T>,
}

impl<'a, T: Typed> Edit<'a, T> {
    #[inline(always)]
    pub(super) fn new(mut slot: Slot<'a>, place: Place, created: bool) -> Option<Self> {
        slot.preserve(place);
        let before = Measure::of(slot.shard.table().at(place).get::<T>()?);
        Some(Self { slot, place, before, unannounced: created, value: PhantomData })
    }

    /// Whether the key did not exist, and nothing has been changed yet.
    pub fn is_new(&self) -> bool {
        self.unannounced
    }

    /// Counts a change, fails WATCH, wakes blocked clients and sends `event`.
    #[inline(always)]
    pub fn changed(&mut self, event: Event) {
        self.announce();
        self.slot.mark_changed();
        self.slot.notify(event);
    }

    /// Counts a change that is logged, but that WATCH and blocked clients do not notice, such as
    /// an acknowledgement in a consumer group.
    pub fn changed_quietly(&mut self) {
        self.announce();
        self.slot.scope.changes += 1;
        self.slot.scope.is_dirty = true;
    }

    /// Sends an event, and nothing else.
    pub fn notify(&mut self, event: Event) {
        self.slot.notify(event);
    }

    #[inline(always)]
    fn announce(&mut self) {
        if self.unannounced {
            self.unannounced = false;
            self.slot.notify(Event::NEW);
        }
    }
}

impl Edit<'_, Hash> {
    /// As [`Self::changed`], for fields that have been removed because they were given a deadline
    /// in the past. Pub/sub hears `hdel`, as in Redis, and rules hear `hexpired`.
    pub fn expired_at_once(&mut self, fields: &[(Vec<u8>, Vec<u8>)]) {
        self.announce();
        self.slot.mark_changed();
        let (scope, key) = (&mut *self.slot.scope, self.slot.key.name);
        scope.note_past_field_deadline(key, fields);
        scope.publish(Event::hash("hdel"), key);
    }
}

impl<T: Typed> Deref for Edit<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.slot.shard.table().at(self.place).get().expect("the type was checked")
    }
}

impl<T: Typed> DerefMut for Edit<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.slot.shard.object_mut(self.place).expect("the type was checked")
    }
}

impl<T: Typed> Drop for Edit<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let (vacant, deadline) = (self.is_vacant(), self.next_deadline());
        self.slot.shard.settle::<T>(self.place, self.before);
        if self.unannounced || vacant {
            self.slot.remove_quietly();
            if !self.unannounced {
                self.slot.notify(Event::DEL);
            }
        } else {
            self.slot.set_alarm(deadline);
        }
    }
}
