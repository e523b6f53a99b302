//! The keyspace as a handler sees it: the selected database, within the stripes that are held.
//!
//! Every lookup first expires what is due. Every change goes through a [`Slot`] or an [`Edit`].

mod access;
mod bulk;
mod edit;
mod expire;
mod interest;
mod prefetch;
mod scope;
mod slot;

use std::sync::Arc;

pub(crate) use access::Access;
pub use edit::Edit;
pub(crate) use interest::Interest;
pub(crate) use prefetch::Target;
pub use scope::Event;
pub(crate) use scope::Scope;
pub use slot::{Slot, Ttl};
use store::{Conflict, Databases, Entry, Hash, Key, Locks, Shard, Text, Type, Typed};

use crate::clock::Now;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::stats::Counters;

/// What one lock covers.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Stripe {
    pub(crate) interest: Interest,
    pub(crate) databases: Databases,
    /// The last number in the log that changed something here.
    pub(crate) sequence: u64,
    /// Likewise in the feed, under `cluster-durability strong`.
    pub(crate) fed: u64,
    /// Its part of the running total of memory.
    pub(crate) metered: usize,
    /// While expired keys are kept: what is left of those that the running step has looked up.
    shadow: Shadow,
}

type Shadow = Option<Box<Shard>>;

pub struct Db {
    pub(crate) locks: Locks<Stripe>,
    pub(crate) scope: Scope,
}

impl Db {
    pub(crate) fn new(
        engine: &Arc<Engine>,
        counters: Arc<Counters>,
        config: &Arc<Config>,
        client: u64,
    ) -> Self {
        Self { locks: engine.keyspace.locks(), scope: Scope::new(engine, counters, config, client) }
    }

    /// The time, which stands still for a whole command or transaction.
    #[inline(always)]
    pub fn now(&self) -> Now {
        self.scope.now
    }

    /// A name as a key of this keyspace.
    #[inline]
    pub fn key<'a>(&self, name: &'a [u8]) -> Key<'a> {
        self.scope.placement.key(name)
    }

    /// The number of the selected database.
    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.scope.db
    }

    /// Runs `work` with another database selected.
    pub fn within<T>(&mut self, index: u32, work: impl FnOnce(&mut Self) -> T) -> T {
        let selected = std::mem::replace(&mut self.scope.db, index);
        let result = work(self);
        self.scope.db = selected;
        result
    }

    /// Whether a key may be looked up. Only a woken blocked command has keys that may not: it
    /// skips those, as whoever writes them serves it.
    #[inline]
    pub fn holds(&self, key: Key) -> bool {
        self.locks.holds(key.hash.stripe()) && self.holds_streams(key.name)
    }

    /// The write guard for a key, whether it exists or not. It counts as a use of the key.
    #[inline(always)]
    pub fn slot<'a>(&'a mut self, key: Key<'a>) -> Result<Slot<'a>> {
        let mut slot = self.quiet_slot(key)?;
        slot.touch();
        Ok(slot)
    }

    /// The write guard for a key, leaving its idle time alone.
    #[inline(always)]
    pub fn quiet_slot<'a>(&'a mut self, key: Key<'a>) -> Result<Slot<'a>> {
        let stripe = self.locks.get_mut(key.hash.stripe()).ok_or(Error::UndeclaredKey)?;
        Ok(Slot::open(stripe, &mut self.scope, key, None))
    }

    /// The write guard for a command that touches no field of a hash but those among `words`. Of
    /// the hash's due fields, only these are sure to be gone.
    #[inline(always)]
    pub fn slot_for_fields<'a>(&'a mut self, key: Key<'a>, words: &[&[u8]]) -> Result<Slot<'a>> {
        let stripe = self.locks.get_mut(key.hash.stripe()).ok_or(Error::UndeclaredKey)?;
        let mut slot = Slot::open(stripe, &mut self.scope, key, Some(words));
        slot.touch();
        Ok(slot)
    }

    /// A key's entry, for a command that reads its value. Counts a hit or a miss.
    #[inline(always)]
    pub fn find<'a>(&'a mut self, key: Key<'a>) -> Result<Option<&'a Entry>> {
        let slot = self.slot(key)?;
        slot.count_read();
        Ok(slot.into_entry())
    }

    /// As [`Self::find`], for a command that only asks about the key: its idle time goes on.
    pub fn inspect<'a>(&'a mut self, key: Key<'a>) -> Result<Option<&'a Entry>> {
        let slot = self.quiet_slot(key)?;
        slot.count_read();
        Ok(slot.into_entry())
    }

    /// A key's entry, for a write command that looks before it changes. Counts no hit or miss.
    pub fn peek<'a>(&'a mut self, key: Key<'a>) -> Result<Option<&'a Entry>> {
        Ok(self.slot(key)?.into_entry())
    }

    pub fn exists(&mut self, key: Key) -> Result<bool> {
        Ok(self.slot(key)?.exists())
    }

    /// Sends a keyspace event, for a command whose events come after all its changes.
    pub fn notify(&mut self, key: Key, event: Event) {
        self.scope.notify(event, key.name);
    }

    /// Sends the events for a key that held a value of type `old` before [`Slot::put`].
    pub fn notify_replaced(&mut self, key: Key, old: Option<Type>, new: Type) {
        if let Some(old) = old {
            self.scope.notify_overwritten(key.name, old, new);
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
            let entry = self.shard(key.hash.stripe())?.table().get(key)?;
            if self.scope.is_hiding
                && !entry.get::<Hash>().is_some_and(Hash::hides_fields)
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
    pub fn edit<'a, T: Typed>(&'a mut self, key: Key<'a>) -> Result<Option<Edit<'a, T>>> {
        self.slot(key)?.edit()
    }

    /// As [`Self::edit`], starting from an empty value. It is kept only if it is changed.
    #[inline(always)]
    pub fn edit_or_create<'a, T: Typed>(&'a mut self, key: Key<'a>) -> Result<Edit<'a, T>> {
        self.slot(key)?.edit_or_create()
    }

    /// Whether a key that has just been looked up is due, and was only hidden.
    pub(crate) fn is_overdue(&self, key: Key) -> bool {
        let entry = self.shard(key.hash.stripe()).and_then(|shard| shard.table().get(key));
        entry.and_then(Entry::next_deadline).is_some_and(|due| self.now().has_reached(due))
    }

    /// The selected database's keys in a held stripe, expired ones among them.
    #[inline(always)]
    pub(crate) fn shard(&self, stripe: usize) -> Option<&Shard> {
        self.locks.get(stripe)?.databases.get(self.scope.db)
    }

    #[inline(always)]
    pub(crate) fn try_lock(&mut self, stripe: usize) -> std::result::Result<(), Conflict> {
        self.locks.try_lock(stripe)
    }

    pub fn try_lock_slot(&mut self, slot: u16) -> std::result::Result<(), Conflict> {
        self.try_lock(usize::from(slot) % store::STRIPES)
    }

    /// Nothing in the held stripes is due before this Unix millisecond.
    pub(crate) fn earliest_held_deadline(&self) -> u64 {
        let deadlines = self.locks.iter().filter_map(|stripe| stripe.databases.earliest_deadline());
        deadlines.map(|(time, _)| time).min().unwrap_or(u64::MAX)
    }

    pub fn holds_nothing(&self) -> bool {
        self.locks.holds_nothing()
    }

    pub fn try_lock_all(&mut self) -> std::result::Result<(), Conflict> {
        self.locks.try_lock_all()
    }

    /// As [`Self::try_lock_all`], and no script is running either, not even one without a stripe.
    pub(crate) fn try_be_alone(&mut self) -> std::result::Result<(), Conflict> {
        self.try_take_token().and_then(|()| self.try_lock_all())
    }

    /// A replay holds every stripe, and so does without.
    #[inline]
    pub(crate) fn try_take_token(&mut self) -> std::result::Result<(), Conflict> {
        if self.scope.is_loading() { Ok(()) } else { self.locks.try_take_token() }
    }

    pub(crate) async fn resolve(&mut self, conflict: Conflict) {
        self.locks.resolve(conflict).await;
    }

    #[inline(always)]
    pub(crate) fn release(&mut self) {
        self.locks.release();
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
