//! One database's keys within one stripe, or in a cluster one slot's.
//!
//! Entries change only through the partition, which keeps their nodes in the heap, and its counts,
//! in step with them.
#![allow(unsafe_code)]

use super::deadlines::Deadlines;
use super::entry::{Entry, earliest};
use super::layout::Timer;
use super::object::{Object, Type, Typed};
use super::tally::{Class, Tally};
use super::text::Text;
use super::walk::Walk;
use crate::key::Key;
use crate::table::{Place, Table};

#[derive(Default)]
#[repr(C)]
pub struct Partition {
    pub(super) table: Table<Entry>,
    entry_bytes: usize,
    deadlines: Deadlines,
    expiring: usize,
    pub(super) walk: Option<Walk>,
}

/// What a partition's counts know of a value.
#[derive(Clone, Copy)]
pub struct Measure(usize, Class);

impl Measure {
    #[inline(always)]
    pub fn of(object: &impl Object) -> Self {
        Self(object.heap_bytes(), Class::of_object(object))
    }
}

/// What [`Partition::next_due`] found.
pub enum Due {
    /// This entry, or a part of its value, has reached its deadline.
    Entry(Place),
    /// A node surfaced whose deadline had been extended. There may be more to do.
    Postponed,
    Nothing,
}

impl Partition {
    #[inline(always)]
    pub fn table(&self) -> &Table<Entry> {
        &self.table
    }

    /// See [`Table::reserve`].
    pub fn reserve(&mut self, keys: usize, tally: &mut Tally) {
        self.counting_bytes(tally, |this, _| this.table.reserve(keys));
    }

    /// Gives back the room that was reserved for keys that never came.
    pub(super) fn fit(&mut self, tally: &mut Tally) {
        self.counting_bytes(tally, |this, _| this.table.fit());
    }

    /// Runs `change`, and adds to the tally how it has altered the memory.
    #[inline(always)]
    fn counting_bytes<T>(
        &mut self,
        tally: &mut Tally,
        change: impl FnOnce(&mut Self, &mut Tally) -> T,
    ) -> T {
        let (entry_bytes, overhead_bytes) = (self.entry_bytes, self.overhead_bytes());
        let deadline_bytes = self.deadlines.heap_bytes();
        let result = change(self, tally);
        tally.entry_bytes += self.entry_bytes as isize - entry_bytes as isize;
        tally.overhead_bytes += self.overhead_bytes() as isize - overhead_bytes as isize;
        tally.deadline_bytes += self.deadlines.heap_bytes() as isize - deadline_bytes as isize;
        result
    }

    /// The memory of the keys and values.
    #[inline]
    pub fn entry_bytes(&self) -> usize {
        self.entry_bytes
    }

    /// The memory of the table and the heap.
    #[inline]
    pub fn overhead_bytes(&self) -> usize {
        self.table.heap_bytes() + self.deadlines.heap_bytes()
    }

    /// How many keys have a deadline.
    pub fn expiring(&self) -> usize {
        self.expiring
    }

    /// Visits up to `count` keys that have deadlines, and at least one if there is any. The first
    /// is most likely the next to expire.
    pub fn sample_expiring<'a>(
        &'a self,
        count: usize,
        rng: &mut fastrand::Rng,
        visit: impl FnMut(&'a Entry),
    ) {
        let nodes = if self.expiring > 0 { self.deadlines.len() } else { return };
        let start = rng.usize(..nodes);
        let positions = std::iter::once(0).chain(start.max(1)..nodes).chain(1..start);
        let entries = positions.filter_map(|position| {
            // SAFETY: a node's entry is in the table, which is not changed while it is borrowed.
            self.table.get(Key::new(unsafe { self.deadlines.entry(position).key() }))
        });
        entries.filter(|entry| entry.deadline().is_some()).take(count).for_each(visit);
    }

    /// Nothing is due before this time.
    #[inline]
    pub fn earliest_deadline(&self) -> Option<u64> {
        self.deadlines.first().map(|(time, _)| time)
    }

    pub fn next_due(&mut self, now: u64) -> Due {
        let Some((_, raw)) = self.deadlines.first().filter(|&(time, _)| time <= now) else {
            return Due::Nothing;
        };
        // SAFETY: a node's entry is in the table, which is not changed while the key is borrowed.
        let place = self.table.find(Key::new(unsafe { raw.key() }));
        let place = place.expect("a node's entry is in the table");
        match self.table.at(place).next_deadline() {
            Some(deadline) if deadline <= now => return Due::Entry(place),
            deadline => self.deadlines.postpone_first(deadline.unwrap_or(u64::MAX)),
        }
        Due::Postponed
    }

    /// Has [`Self::next_due`] pass over the entry that it has just given, until `time`.
    pub fn postpone_first(&mut self, time: u64) {
        self.deadlines.postpone_first(time);
    }

    /// Adds an entry for a key that is not there.
    #[inline]
    pub fn insert(
        &mut self,
        key: Key,
        mut entry: Entry,
        deadline: Option<u64>,
        tally: &mut Tally,
    ) -> Place {
        let due = earliest(deadline, entry.object().and_then(Object::next_deadline));
        if due.is_some() || entry.has_timer() {
            entry.set_timer(due.map(|_| Timer { deadline: deadline.unwrap_or(0), position: 0 }));
        }
        tally.keys += 1;
        tally.count_size(Class::of(&entry), 1);
        self.count_deadline(None, deadline, tally);
        self.counting_bytes(tally, |this, _| {
            if let Some(due) = due {
                // SAFETY: the entry has a timer, and every later change goes through `change`.
                unsafe { this.deadlines.push(due, entry.raw()) };
            }
            this.entry_bytes += entry.bytes();
            this.table.insert(key.hash, entry)
        })
    }

    /// Takes an entry out. It still tells its deadline.
    pub fn remove(&mut self, place: Place, tally: &mut Tally) -> Entry {
        self.counting_bytes(tally, |this, tally| {
            let entry = this.table.remove_at(place);
            if let Some(timer) = entry.raw().timer() {
                this.deadlines.remove(timer.position);
            }
            this.count_deadline(entry.deadline(), None, tally);
            this.entry_bytes -= entry.bytes();
            tally.keys -= 1;
            tally.count_size(Class::of(&entry), -1);
            entry
        })
    }

    #[inline(always)]
    pub fn set_access_clock(&mut self, place: Place, clock: u32) {
        self.table.at_mut(place).set_access_clock(clock);
    }

    /// Replaces the value, whatever its type, and the deadline.
    #[inline(always)]
    pub fn set_text(&mut self, place: Place, text: Text, deadline: Option<u64>, tally: &mut Tally) {
        let entry = self.table.at_mut(place);
        tally.change_size(Class::of(entry), Class::of_text(text));
        if entry.deadline() != deadline || !entry.overwrite(text) {
            self.reshape_text(place, text, deadline, tally);
        }
    }

    #[inline(never)]
    fn reshape_text(&mut self, place: Place, text: Text, deadline: Option<u64>, tally: &mut Tally) {
        self.change(place, deadline, None, tally, |entry, timer| entry.set_text(text, timer));
    }

    pub fn set_deadline(&mut self, place: Place, deadline: Option<u64>, tally: &mut Tally) {
        let parts = self.table.at(place).object().and_then(Object::next_deadline);
        self.change(place, deadline, parts, tally, Entry::set_timer);
    }

    /// A string's bytes to change in place, cut or padded with zeros to `len`.
    pub fn resize_text(&mut self, place: Place, len: usize, tally: &mut Tally) -> &mut [u8] {
        if let Some(old) = self.table.at(place).text() {
            tally.change_size(Class::of_text(old), Class::new(Type::String, len));
            let deadline = self.table.at(place).deadline();
            self.change(place, deadline, None, tally, |entry, _| entry.resize_text(len));
        }
        self.table.at_mut(place).text_mut()
    }

    /// A value to change in place. [`Self::settle`] must follow.
    #[inline(always)]
    pub fn object_mut<T: Typed>(&mut self, place: Place) -> Option<&mut T> {
        self.table.at_mut(place).get_mut()
    }

    /// Accounts for changes to a value that measured `before`.
    #[inline]
    pub fn settle<T: Typed>(&mut self, place: Place, before: Measure, tally: &mut Tally) {
        let entry = self.table.at(place);
        let Some(object) = entry.stored::<T::Stored>() else { return };
        let after = Measure::of(object);
        self.entry_bytes = self.entry_bytes + after.0 - before.0;
        tally.entry_bytes += after.0 as isize - before.0 as isize;
        tally.change_size(before.1, after.1);
        if object.next_deadline().is_some() || entry.has_timer() && entry.deadline().is_none() {
            self.set_deadline(place, entry.deadline(), tally);
        }
    }

    /// A copy of an entry's value under `key`, sharing the blocks of a large one.
    pub fn copy(&mut self, place: Place, key: Key, tally: &mut Tally) -> Entry {
        self.counting_bytes(tally, |this, _| {
            let entry = this.table.at_mut(place);
            this.entry_bytes -= entry.bytes();
            let copy = entry.copy_to(key);
            this.entry_bytes += entry.bytes();
            copy
        })
    }

    pub(super) fn relocate(
        &mut self,
        place: Place,
        own: bool,
        value_home: Option<Vec<u8>>,
        tally: &mut Tally,
    ) {
        let entry = self.table.at(place);
        let (deadline, parts) = (entry.deadline(), entry.object().and_then(Object::next_deadline));
        self.change(place, deadline, parts, tally, |entry, timer| {
            entry.relocate(own, value_home);
            entry.set_timer(timer);
        });
    }

    /// Lets `apply` reshape an entry, which must leave it with the timer that it is given.
    /// `parts` is the earliest deadline within the new value.
    #[inline(always)]
    fn change(
        &mut self,
        place: Place,
        deadline: Option<u64>,
        parts: Option<u64>,
        tally: &mut Tally,
        apply: impl FnOnce(&mut Entry, Option<Timer>),
    ) {
        let entry = self.table.at_mut(place);
        let (before, old, old_deadline) = (entry.raw(), entry.raw().timer(), entry.deadline());
        let old_due = old.and_then(|_| entry.next_deadline());
        let due = earliest(deadline, parts);
        let position = old.map_or(0, |timer| timer.position);
        let old_bytes = entry.bytes();
        apply(entry, due.map(|_| Timer { deadline: deadline.unwrap_or(0), position }));
        let growth = entry.bytes() as isize - old_bytes as isize;
        self.entry_bytes = self.entry_bytes.wrapping_add_signed(growth);
        tally.entry_bytes += growth;
        match (old, due) {
            (None, None) => return,
            (Some(_), None) => {
                self.counting_bytes(tally, |this, _| this.deadlines.remove(position))
            }
            (None, Some(due)) => {
                let raw = entry.raw();
                // SAFETY: the entry has a timer now, and every later change comes through here.
                self.counting_bytes(tally, |this, _| unsafe { this.deadlines.push(due, raw) });
            }
            (Some(_), Some(due)) => {
                if entry.raw() != before {
                    // SAFETY: as above.
                    unsafe { self.deadlines.repoint(position, entry.raw()) };
                }
                // Extending a plain key's TTL need not even read the heap.
                if parts.is_some() || old_due.is_none_or(|old_due| due < old_due) {
                    self.deadlines.advance(position, due);
                }
            }
        }
        self.count_deadline(old_deadline, deadline, tally);
    }

    #[inline]
    fn count_deadline(&mut self, old: Option<u64>, new: Option<u64>, tally: &mut Tally) {
        if old != new {
            let seconds =
                |deadline: Option<u64>| (deadline.unwrap_or(0).min(1 << 48) / 1000) as i64;
            let growth = isize::from(new.is_some()) - isize::from(old.is_some());
            self.expiring = self.expiring.wrapping_add_signed(growth);
            tally.expiring += growth;
            tally.deadline_seconds =
                tally.deadline_seconds.wrapping_add(seconds(new) - seconds(old));
        }
    }
}
