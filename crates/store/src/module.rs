//! Value types that the store does not know. Each is what a module's type is in Redis.
//!
//! All of them share one kind of entry, a [`BoxedValue`]. Snapshots, DEBUG DIGEST, expiry, XNOTIFY, the
//! analyser and the console reach them only through [`ModuleValue`] and [`ModuleType`], so a new
//! type needs no change in any of those.

use std::any::Any;
use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Key;
use crate::memory::footprint::allocated;
use crate::memory::prefetch::{CACHE_LINE, prefetch};

/// What is known of a type without having a value of it.
pub struct ModuleType {
    /// What TYPE answers. An RDB file holds it too, so it has exactly nine characters.
    pub name: &'static str,
    /// The versions of its encoding that can be loaded.
    pub loads_versions: RangeInclusive<u16>,
    /// The version that [`ModuleValue::save`] writes, unless [`ModuleValue::version`] says otherwise.
    pub saves_version: u16,
    /// Reads a value that was saved in the given version.
    pub load: fn(&mut dyn ModuleReader, u16, Provenance) -> Result<BoxedValue, LoadFault>,
    /// The keyspace events that its commands send.
    pub events: &'static [&'static str],
    pub preview: Preview,
}

/// How the console shows a value. Each names the command to send, which takes the key.
#[derive(Clone, Copy)]
pub enum Preview {
    /// The reply is a list of names and figures.
    Figures(&'static str),
    /// The reply is the number of its entries.
    Count(&'static str),
    /// The command also takes a path, and the reply is JSON.
    Json(&'static str),
}

/// Who has sent a value that is being loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    Client,
    /// A file or a primary. The value was accepted once, so no limit for clients applies.
    Stored,
}

/// Why a value cannot be loaded.
pub enum LoadFault {
    /// The reader has failed, and knows why.
    Unreadable,
    /// A sentence that says what is wrong with the value.
    Invalid(&'static str),
    /// The name of something sound that Russet does not have.
    Lacking(&'static str),
}

/// Reads a value's fields from an RDB file or a DUMP payload, in the order in which they were saved.
pub trait ModuleReader {
    fn unsigned(&mut self) -> Result<u64, LoadFault>;
    fn double(&mut self) -> Result<f64, LoadFault>;
    fn string(&mut self) -> Result<Cow<'_, [u8]>, LoadFault>;
}

/// Writes a value's fields.
pub trait ModuleWriter {
    fn unsigned(&mut self, field: u64);
    fn double(&mut self, field: f64);
    fn string(&mut self, field: &[u8]);
    /// One string of `len` bytes, which need not all be in memory at once.
    fn string_in_pieces(&mut self, len: usize, pieces: &mut dyn Iterator<Item = &[u8]>);
}

/// A value of a module's type.
pub trait ModuleValue: Any + Send + Sync {
    fn module_type(&self) -> &'static ModuleType;

    /// The memory that it points to. This is asked around every change, and so must be quick.
    fn heap_bytes(&self) -> usize;

    /// A copy for COPY or a snapshot. It is made under the key's lock, so a large value should share
    /// its blocks with it.
    fn share(&self) -> BoxedValue;

    fn save(&self, writer: &mut dyn ModuleWriter);

    /// The version of the encoding that [`Self::save`] writes for this value.
    fn version(&self) -> u16 {
        self.module_type().saves_version
    }

    /// For a value that names other keys: a copy without those ties, as COPY, DUMP and RESTORE want it.
    fn detached(&self) -> Option<BoxedValue> {
        None
    }

    /// It is about to be stored under this key, whether it is new, loaded, renamed, moved or copied.
    /// A value that lists itself in an index does so here, and leaves the index when it is dropped.
    fn placed(&mut self, _key: Key, _indexes: &ModuleIndexes) {}

    /// Passes all that DEBUG DIGEST should cover to `add`, in a fixed order.
    fn digest(&self, add: &mut dyn FnMut(&[u8]));

    /// Starts loading what a command on this member will touch, for one that declares a `member`.
    fn prefetch(&self, _member: &[u8]) {}

    /// The text that XNOTIFY's WITHVALUE records: `None` if the type has none, and `Some(None)` if it
    /// is longer than `most` bytes.
    fn text_within(&self, _most: usize) -> Option<Option<Vec<u8>>> {
        None
    }

    /// The Unix millisecond in which [`Self::remove_due`] next has something to do.
    fn next_deadline(&self) -> Option<u64> {
        None
    }

    /// Drops the parts whose deadlines are at most `now`. Every server does this by its own clock, so
    /// it is not logged.
    fn remove_due(&mut self, _now: u64) {}
}

/// What the values of a keyspace share beyond their keys: one index of each type that is asked for.
#[derive(Default)]
pub struct ModuleIndexes(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl ModuleIndexes {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut all = self.0.lock();
        if let Some(index) = all.iter().find_map(|index| Arc::clone(index).downcast().ok()) {
            return index;
        }
        let index = Arc::<T>::default();
        all.push(Arc::clone(&index) as _);
        index
    }
}

/// A module's value as an entry holds it.
pub struct BoxedValue(Box<dyn ModuleValue>);

impl BoxedValue {
    pub fn new(value: impl ModuleValue) -> Self {
        Self(Box::new(value))
    }

    pub fn get(&self) -> &dyn ModuleValue {
        &*self.0
    }

    pub fn get_mut(&mut self) -> &mut dyn ModuleValue {
        &mut *self.0
    }

    /// See [`ModuleValue::detached`].
    pub fn detach(&mut self) {
        if let Some(detached) = self.0.detached() {
            *self = detached;
        }
    }

    pub(crate) fn encoding(&self) -> &'static str {
        "raw"
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        allocated(size_of_val(self.get())) + self.0.heap_bytes()
    }

    pub(crate) fn share(&self) -> Self {
        self.0.share()
    }

    pub(crate) fn prefetch(&self) {
        let (start, size) = ((&raw const *self.0).cast::<u8>(), size_of_val(self.get()));
        (0..size).step_by(CACHE_LINE).for_each(|at| prefetch(start.wrapping_add(at)));
        prefetch(start.wrapping_add(size.saturating_sub(1)));
    }
}
