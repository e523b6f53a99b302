//! The write guard for changing a value in place.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use store::{Measure, Object, Place, Removed, Typed};

use super::changes::{KeyChange, Observer};
use super::key_mut::KeyMut;
#[cfg(debug_assertions)]
use crate::digest::Digest;
use crate::event::{Event, Expiring};

/// A value to change. Call [`Self::changed`] if it did change.
///
/// When the guard is dropped, the value's memory is counted, its parts' deadlines are scheduled,
/// and a key that was left empty is deleted. A debug build also checks that a small value has not
/// been changed without a word, which would keep the change from the logs and from every observer.
pub struct Edit<'a, T: Typed, O: Observer> {
    guard: KeyMut<'a, O>,
    place: Place,
    before: Measure,
    /// The key was added for this guard, and nobody has heard of it yet.
    is_unannounced: bool,
    /// What the value must still be, until a change is told of.
    #[cfg(debug_assertions)]
    digest: Option<Digest>,
    value: PhantomData<&'a mut T>,
}

#[cfg(debug_assertions)]
fn is_quick_to_digest(entry: &store::Entry) -> bool {
    entry.bytes() <= 256 && entry.get::<store::Array>().is_none_or(|array| array.len() <= 256)
}

impl<'a, T: Typed, O: Observer> Edit<'a, T, O> {
    #[inline(always)]
    pub(super) fn new(mut guard: KeyMut<'a, O>, place: Place, created: bool) -> Option<Self> {
        guard.partition.table().at(place).get::<T>()?;
        guard.preserve(place);
        let entry = guard.partition.table().at(place);
        Some(Self {
            before: Measure::of(entry.stored::<T::Stored>()?),
            is_unannounced: created,
            #[cfg(debug_assertions)]
            digest: (!created && is_quick_to_digest(entry)).then(|| Digest::of_value(entry)),
            guard,
            place,
            value: PhantomData,
        })
    }

    /// Whether the key did not exist, and nothing has been changed yet.
    pub fn is_new(&self) -> bool {
        self.is_unannounced
    }

    /// Counts a change, tells every observer of it, and sends `event`.
    #[inline(always)]
    pub fn changed(&mut self, event: Event) {
        self.announce();
        self.guard.mark_changed();
        self.guard.notify(event);
    }

    /// Counts a change that is logged, but that WATCH and blocked clients do not notice, such as
    /// an acknowledgement in a consumer group.
    pub fn changed_quietly(&mut self) {
        self.announce();
        self.guard.state.changes += 1;
        self.guard.state.tell_export(self.guard.key.name);
    }

    /// Sends an event, and nothing else.
    pub fn notify(&mut self, event: Event) {
        self.guard.notify(event);
    }

    #[inline(always)]
    fn announce(&mut self) {
        #[cfg(debug_assertions)]
        self.digest.take();
        if self.is_unannounced {
            self.is_unannounced = false;
            self.guard.notify(Event::NEW);
        }
    }
}

impl<T: Expiring, O: Observer> Edit<'_, T, O> {
    /// As [`Self::changed`], with an event that names the members that have changed.
    #[inline(always)]
    pub fn changed_members<'m>(&mut self, event: Event, names: impl IntoIterator<Item = &'m [u8]>) {
        self.announce();
        self.guard.mark_changed();
        self.notify_of_members(event, names);
    }

    /// Sends an event that names members, and nothing else.
    #[inline(always)]
    pub fn notify_of_members<'m>(
        &mut self,
        event: Event,
        names: impl IntoIterator<Item = &'m [u8]>,
    ) {
        if self.guard.state.wants(event) {
            let names: SmallVec<[_; 8]> = names.into_iter().collect();
            self.guard.announce(KeyChange::Members(event, &names));
        }
    }

    /// As [`Self::changed`], for members that have been removed because they were given a deadline
    /// in the past.
    pub fn expired_at_once(&mut self, members: &[Removed]) {
        self.announce();
        self.guard.mark_changed();
        self.guard.emit(KeyChange::MembersPastDeadline(T::NAMES, members));
    }
}

impl<T: Typed, O: Observer> Deref for Edit<'_, T, O> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.guard.partition.table().at(self.place).get().expect("the type was checked")
    }
}

impl<T: Typed, O: Observer> DerefMut for Edit<'_, T, O> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.guard.partition.object_mut(self.place).expect("the type was checked")
    }
}

impl<T: Typed, O: Observer> Drop for Edit<'_, T, O> {
    #[inline]
    fn drop(&mut self) {
        let guard = &mut self.guard;
        let entry = guard.partition.table().at(self.place);
        #[cfg(debug_assertions)]
        assert!(
            self.digest.is_none_or(|digest| digest == Digest::of_value(entry)),
            "a handler has changed a value without calling `changed`"
        );
        let stored = entry.stored::<T::Stored>().expect("the type was checked");
        let (is_vacant, deadline) = (stored.is_vacant(), stored.next_deadline());
        guard.partition.settle::<T>(self.place, self.before, &mut guard.state.tally);
        guard.state.is_dirty = true;
        if self.is_unannounced {
            guard.remove_quietly();
        } else if is_vacant {
            guard.remove_quietly();
            guard.notify(Event::DEL);
        } else {
            guard.set_alarm(deadline);
        }
    }
}
