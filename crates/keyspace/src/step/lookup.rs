//! Looking keys up in the selected database. Every lookup first expires what is due.

use store::{Databases, Entry, Key, Partition, Text, Type, Typed};

use super::Step;
use super::changes::{KeyChange, Observer};
use super::due_members::Named;
use super::edit::Edit;
use super::key_mut::KeyMut;
use crate::error::{Error, Result};
use crate::event::{Event, Expiring};

impl<O: Observer> Step<O> {
    /// The write guard for a key, whether it exists or not. It counts as a use of the key.
    #[inline(always)]
    pub fn key_mut<'a>(&'a mut self, key: Key<'a>) -> Result<KeyMut<'a, O>> {
        let mut guard = self.quiet_key_mut(key)?;
        guard.touch();
        Ok(guard)
    }

    /// The write guard for a key, leaving its idle time alone.
    #[inline(always)]
    pub fn quiet_key_mut<'a>(&'a mut self, key: Key<'a>) -> Result<KeyMut<'a, O>> {
        let stripe = self.locks.get_mut(key.hash.stripe()).ok_or(Error::UndeclaredKey)?;
        Ok(KeyMut::open(stripe, &mut self.state, key, None))
    }

    /// The write guard for a command that changes no member of a collection but those among `words`,
    /// or that logs its change by the members' names.
    ///
    /// Of the due members, only those among `words` are sure to be gone. [`KeyMut::entry`] hides the
    /// others, and may then be empty, while an [`Edit`] shows them.
    #[inline(always)]
    pub fn key_mut_for_members<'a, T: Expiring>(
        &'a mut self,
        key: Key<'a>,
        words: &[&[u8]],
    ) -> Result<KeyMut<'a, O>> {
        let stripe = self.locks.get_mut(key.hash.stripe()).ok_or(Error::UndeclaredKey)?;
        let named = Named { value_type: T::TYPE, words };
        let mut guard = KeyMut::open(stripe, &mut self.state, key, Some(named));
        guard.touch();
        Ok(guard)
    }

    /// A key's entry, for a command that reads its value. Counts a hit or a miss.
    #[inline(always)]
    pub fn find<'a>(&'a mut self, key: Key<'a>) -> Result<Option<&'a Entry>> {
        let mut guard = self.key_mut(key)?;
        guard.count_read();
        Ok(guard.into_entry())
    }

    /// As [`Self::find`], for a command that only asks about the key: its idle time goes on.
    pub fn inspect<'a>(&'a mut self, key: Key<'a>) -> Result<Option<&'a Entry>> {
        let mut guard = self.quiet_key_mut(key)?;
        guard.count_read();
        Ok(guard.into_entry())
    }

    /// A key's entry, for a write command that looks before it changes. Counts no hit or miss.
    pub fn peek<'a>(&'a mut self, key: Key<'a>) -> Result<Option<&'a Entry>> {
        Ok(self.key_mut(key)?.into_entry())
    }

    pub fn exists(&mut self, key: Key) -> Result<bool> {
        Ok(self.key_mut(key)?.exists())
    }

    /// Sends a keyspace event, for a command whose events come after all its changes.
    #[inline]
    pub fn notify(&mut self, key: Key, event: Event) {
        if self.state.wants(event) {
            let stripe = self.locks.get_mut(key.hash.stripe()).expect("the key was just changed");
            self.state.emit(key.name, KeyChange::Event(event), &mut stripe.observed);
        }
    }

    /// Sends the events for a key that held a value of type `old` before [`KeyMut::put`].
    pub fn notify_replaced(&mut self, key: Key, old: Option<Type>, new: Type) {
        let Some(old) = old else { return };
        self.notify(key, Event::OVERWRITTEN);
        if old != new {
            self.notify(key, Event::TYPE_CHANGED);
        }
    }

    #[inline(always)]
    pub fn read<'a, T: Typed>(&'a mut self, key: Key<'a>) -> Result<Option<&'a T>> {
        typed(self.find(key)?)
    }

    #[inline(always)]
    pub fn read_text<'a>(&'a mut self, key: Key<'a>) -> Result<Option<Text<'a>>> {
        text(self.find(key)?)
    }

    /// Several keys' entries at once.
    pub fn find_all<'k>(
        &mut self,
        keys: impl Iterator<Item = Key<'k>> + Clone,
    ) -> Result<Vec<Option<&Entry>>> {
        for key in keys.clone() {
            self.find(key)?;
        }
        let visible = |key: Key| {
            let entry = self.partition_of(key)?.table().get(key)?;
            if self.state.is_hiding
                && !entry.hides_members()
                && self.now().has_reached(entry.next_deadline().unwrap_or(u64::MAX))
            {
                return self.locks.get(key.hash.stripe())?.shadow.as_ref()?.table().get(key);
            }
            Some(entry)
        };
        Ok(keys.map(visible).collect())
    }

    /// The guard for changing a key's value in place, if the key exists.
    #[inline(always)]
    pub fn edit<'a, T: Typed>(&'a mut self, key: Key<'a>) -> Result<Option<Edit<'a, T, O>>> {
        self.key_mut(key)?.edit()
    }

    /// As [`Self::edit`], starting from an empty value. It is kept only if it is changed.
    #[inline(always)]
    pub fn edit_or_create<'a, T: Typed + Default>(
        &'a mut self,
        key: Key<'a>,
    ) -> Result<Edit<'a, T, O>> {
        self.key_mut(key)?.edit_or_create()
    }

    /// Whether a key that has just been looked up is due, and was only hidden.
    pub fn is_overdue(&self, key: Key) -> bool {
        let entry = self.partition_of(key).and_then(|partition| partition.table().get(key));
        entry.and_then(Entry::next_deadline).is_some_and(|due| self.now().has_reached(due))
    }

    /// The partition of the selected database in which a key would be, if its stripe is held.
    #[inline(always)]
    fn partition_of(&self, key: Key) -> Option<&Partition> {
        self.databases(key.hash.stripe())?.get(self.db(), key.hash)
    }

    /// A held stripe's keys, due ones among them.
    #[inline(always)]
    pub fn databases(&self, stripe: usize) -> Option<&Databases> {
        Some(&self.locks.get(stripe)?.databases)
    }

    /// The selected database's partitions in a held stripe.
    #[inline]
    pub fn partitions(&self, stripe: usize) -> &[Partition] {
        self.databases(stripe).map_or(&[], |databases| databases.of(self.db()))
    }
}

/// An entry's value as a `T`, or WRONGTYPE.
#[inline(always)]
pub fn typed<T: Typed>(entry: Option<&Entry>) -> Result<Option<&T>> {
    entry.map(|entry| entry.get().ok_or(Error::WrongType)).transpose()
}

/// An entry's value as a string, or WRONGTYPE.
#[inline(always)]
pub fn text(entry: Option<&Entry>) -> Result<Option<Text<'_>>> {
    entry.map(|entry| entry.text().ok_or(Error::WrongType)).transpose()
}
