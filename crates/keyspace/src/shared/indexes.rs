//! What the keyspace knows of search indexes, which live in a layer above it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::RwLock;
use rdb::ModuleAux;
use store::Entry;

use super::{Keyspace, Mode};

/// The aux field of a snapshot that has the definitions of indexes.
pub const INDEXES_FIELD: &str = "russet-search";

/// Definitions of indexes, as a snapshot holds them.
pub enum StoredIndexes {
    /// The value of [`INDEXES_FIELD`].
    Own(Vec<u8>),
    Redis(ModuleAux),
}

/// What has happened to the keys that indexes follow, which are those of database 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upheaval {
    Flushed,
    /// They have changed places with another database's.
    Swapped,
    /// Some have come from a file, and have left no notes.
    Loaded,
}

/// The memory of all indexes.
#[derive(Clone, Copy, Default)]
pub struct IndexBytes {
    pub in_use: usize,
    /// What will be freed without any key being evicted: backlogs, and documents that are gone.
    pub passing: usize,
}

/// Keeps the definitions of a server's indexes. A server has one for good, or none.
pub trait Indexer: Send + Sync {
    /// Every stripe is held, but while a server starts.
    fn on_upheaval(&self, upheaval: Upheaval);

    /// The value of [`INDEXES_FIELD`], unless nothing is defined. Every stripe is held.
    fn save(&self) -> Option<Vec<u8>>;

    /// Says why [`Self::load`] would fail.
    fn check(&self, stored: &StoredIndexes) -> Result<(), String>;

    /// No client runs a command meanwhile.
    fn load(&self, stored: &StoredIndexes) -> Result<(), String>;

    fn bytes(&self) -> IndexBytes;
}

/// What came of a step's notes.
#[derive(Default)]
pub struct Noted {
    /// A backlog is past its bound, so the writer is to help.
    pub is_behind: bool,
    /// About how much memory the documents that it has deleted will give back.
    pub freed_bytes: usize,
}

/// The indexes that there are between two changes of their definitions.
pub trait Indexes: Send + Sync {
    /// Whether any has a prefix of this key.
    fn covers(&self, key: &[u8]) -> bool;

    /// Takes the keys that one step has changed, each with its entry. Their stripes are held.
    fn note(&self, changed: &mut dyn Iterator<Item = (&[u8], Option<&Entry>)>) -> Noted;

    /// Works on the backlogs that are past their bounds. No stripe is held.
    fn help(&self);
}

#[derive(Default)]
pub(crate) struct CurrentIndexes {
    indexes: RwLock<Option<Arc<dyn Indexes>>>,
    /// Lets a step keep its own reference at the cost of one load.
    version: AtomicU64,
}

impl CurrentIndexes {
    /// Renews a step's reference and its version.
    #[inline]
    pub(crate) fn refresh(&self, own: &mut (u64, Option<Arc<dyn Indexes>>)) {
        let version = self.version.load(Acquire);
        if own.0 != version {
            *own = (version, self.indexes.read().clone());
        }
    }
}

impl<P> Keyspace<P> {
    /// Every stripe must be held, unless the server is loading. A step that is under way must then
    /// call [`crate::Step::refresh_mode`].
    pub fn set_indexes(&self, indexes: Option<Arc<dyn Indexes>>) {
        let are_any = indexes.is_some();
        *self.indexes.indexes.write() = indexes;
        self.indexes.version.fetch_add(1, Release);
        self.set_mode(Mode::INDEXED, are_any);
    }
}
