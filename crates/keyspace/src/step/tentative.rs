//! A step that can be rolled back. It keeps a copy of each key that it may change, and tells the
//! observer nothing until it is confirmed. Its log records wait for the end of the step in any case.

use std::mem;

use smallvec::SmallVec;
use store::{Entry, Key, Type};

use super::Step;
use super::changes::{KeyChange, Observer};
use crate::event::Event;
use crate::shared::Mode;

/// The most keys that it copies, and the size of the largest. A large copy shares the value's blocks,
/// but still takes time for each of them.
const MAX_KEYS: usize = 64;
const MAX_VALUE_BYTES: usize = 1 << 20;
/// With this many changes held back, it runs no further command.
const MAX_HELD_CHANGES: usize = 4096;

type Name = SmallVec<[u8; 48]>;

/// A key as it was before the step.
struct Original {
    db: u32,
    name: Name,
    entry: Option<Entry>,
    deadline: Option<u64>,
}

/// A [`KeyChange`] that owns its data.
enum HeldChange {
    Modified { by_command: bool },
    Event(Event, Vec<Box<[u8]>>),
}

#[derive(Default)]
pub(super) struct Tentative {
    originals: Vec<Original>,
    held: Vec<(u32, Name, HeldChange)>,
}

impl Tentative {
    pub(super) fn has_original(&self, db: u32, name: &[u8]) -> bool {
        self.originals.iter().any(|it| it.db == db && *it.name == *name)
    }

    pub(super) fn hold_back(&mut self, db: u32, name: &[u8], change: KeyChange) {
        let change = match (change, change.notification()) {
            (KeyChange::Modified { by_command }, _) => HeldChange::Modified { by_command },
            (_, Some(event)) => {
                HeldChange::Event(event, change.members().into_iter().map(Box::from).collect())
            }
            (_, None) => return,
        };
        self.held.push((db, Name::from_slice(name), change));
    }
}

impl<O: Observer> Step<O> {
    /// From now on, each key must pass [`Self::prepare_tentative_use`] before it is looked up.
    /// [`Self::confirm`] or [`Self::roll_back`] must come before the step settles.
    pub fn begin_tentative(&mut self) {
        debug_assert!(self.is_between_steps(), "a rollback would drop the earlier records too");
        self.state.tentative = Some(Box::default());
    }

    #[inline]
    pub fn is_tentative(&self) -> bool {
        self.state.tentative.is_some()
    }

    /// Copies a held key if it `may_change`. Says whether a use of the key could be rolled back.
    pub fn prepare_tentative_use(&mut self, key: Key, may_change: bool) -> bool {
        let (db, state) = (self.state.db(), &mut self.state);
        // An XNOTIFY rule, an export and a writable replica each keep something outside the key.
        let is_exporting = state.mode.contains(Mode::EXPORT_LOG);
        if state.feeds_a_rule(key.name) || is_exporting || state.owns_deadlines {
            return false;
        }
        let tentative = state.tentative.as_mut().expect("the step is tentative");
        if tentative.held.len() >= MAX_HELD_CHANGES {
            return false;
        }
        let stripe = self.locks.get_mut(key.hash.stripe()).expect("the caller holds its stripe");
        let partition = stripe.databases.get_or_create(db, key.hash);
        let place = partition.table().find(key);
        let entry = place.map(|place| partition.table().at(place));
        // Even a read would remove what is due.
        if entry.and_then(Entry::next_deadline).is_some_and(|due| state.now.has_reached(due)) {
            return false;
        }
        if !may_change || tentative.has_original(db, key.name) {
            return true;
        }
        // A module's value may be tied to things outside its key.
        let is_copyable =
            |it: &Entry| it.value_type() != Type::Module && it.bytes() <= MAX_VALUE_BYTES;
        if tentative.originals.len() == MAX_KEYS || !entry.is_none_or(is_copyable) {
            return false;
        }
        let (deadline, clock) = (entry.and_then(Entry::deadline), entry.map(Entry::access_clock));
        let mut copy = place.map(|place| partition.copy(place, key, &mut state.tally));
        if let (Some(copy), Some(clock)) = (&mut copy, clock) {
            copy.set_access_clock(clock);
        }
        // Sharing may have changed how much memory the value takes.
        state.is_dirty = true;
        let name = Name::from_slice(key.name);
        tentative.originals.push(Original { db, name, entry: copy, deadline });
        true
    }

    /// Makes it an ordinary step, and tells the observer of its changes so far.
    pub fn confirm(&mut self) {
        let Some(tentative) = self.state.tentative.take() else { return };
        for (db, name, change) in &tentative.held {
            let names: SmallVec<[&[u8]; 8]>;
            let change = match change {
                &HeldChange::Modified { by_command } => KeyChange::Modified { by_command },
                HeldChange::Event(event, members) => {
                    names = members.iter().map(|member| &**member).collect();
                    KeyChange::Members(*event, &names)
                }
            };
            let stripe = self.key(name).hash.stripe();
            self.within(*db, |step| {
                let stripe = step.locks.get_mut(stripe).expect("it has changed a key there");
                step.state.tell_observer(name, change, &mut stripe.observed);
            });
        }
    }

    /// Puts every key back as it was, and drops what it would have logged and told.
    pub fn roll_back(&mut self) {
        let tentative = self.state.tentative.as_mut().expect("the step is tentative");
        for Original { db, name, entry, deadline } in mem::take(&mut tentative.originals) {
            self.within(db, |step| {
                let mut guard = step.key_mut_as_it_is(step.key(&name), None);
                guard.remove_quietly();
                if let Some(entry) = entry {
                    guard.add(entry, deadline);
                }
            });
        }
        self.state.tentative = None;
        self.state.journal.clear();
    }
}
