//! The indexes that there are between two changes of the catalog, by name and by prefix.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use ahash::HashMap;
use engine::Engine;
use keyspace::{Indexes, Noted, unix_time};
use search::{Catalog, Coverage, Definition, Index, Name, Notes, Schema};
use smallvec::SmallVec;
use store::Entry;

use super::documents::add_note;
use super::indexers::{Bell, Indexers};
use super::scan::Scan;

/// What an index keeps while its definition changes.
#[derive(Default)]
pub(in crate::modules::search) struct Running {
    pub(in crate::modules::search) index: Index,
    pub(in crate::modules::search) scan: Scan,
    /// The queries so far, in each dialect.
    pub(in crate::modules::search) queries: [AtomicU64; 4],
    /// When it was last used, in Unix milliseconds.
    pub(super) used: AtomicU64,
    /// The same for the last write that an indexer has seen.
    pub(super) written: AtomicU64,
}

/// Frees an index's memory when it is dropped. Idle clients may refer to the index for long.
pub(super) struct Dropped(pub(super) Arc<Running>);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.index.free();
    }
}

pub(in crate::modules::search) struct Listed {
    pub(in crate::modules::search) name: Name,
    pub(in crate::modules::search) definition: Definition,
    pub(in crate::modules::search) running: Arc<Running>,
}

impl Listed {
    /// `old` is the same index before the change. With none, `scans` says whether it takes the keys
    /// that are there.
    fn new(name: &Name, definition: &Definition, old: Option<&Self>, scans: bool) -> Self {
        let running = old.map_or_else(Arc::default, |old| Arc::clone(&old.running));
        let listed = Self { name: name.clone(), definition: definition.clone(), running };
        match old {
            Some(old) if old.definition.scans != definition.scans => {
                let synonyms = old.schema().synonyms == listed.schema().synonyms;
                let still_covered = Coverage { fields: old.schema().fields.len(), synonyms };
                listed.running.scan.start(listed.schema(), Some(still_covered));
            }
            Some(_) => listed.running.scan.set_schema(listed.schema()),
            None if scans => listed.scan_from_nothing(),
            None => {}
        }
        listed.touch();
        listed
    }

    pub(in crate::modules::search) fn schema(&self) -> &Arc<Schema> {
        &self.definition.schema
    }

    /// Has all keys indexed, and queries wait for that.
    pub(super) fn scan_from_nothing(&self) {
        self.running.scan.start(self.schema(), None);
    }

    /// Records a use, which keeps a TEMPORARY index.
    pub(in crate::modules::search) fn touch(&self) {
        if self.schema().idle_seconds.is_some() {
            self.running.used.store(unix_time().as_millis() as u64, Relaxed);
        }
    }
}

#[derive(Default)]
pub(in crate::modules::search) struct Roster {
    /// In the order of their names.
    pub(in crate::modules::search) indexes: Vec<Arc<Listed>>,
    /// The places of those, by name and by alias.
    by_name: HashMap<Name, usize>,
    by_prefix: HashMap<Name, SmallVec<[usize; 2]>>,
    /// The lengths that prefixes have, rising.
    prefix_lengths: Vec<usize>,
    bell: Arc<Bell>,
    /// `search-max-backlog`, which the indexers keep up to date.
    pub(super) max_backlog: AtomicUsize,
}

impl Roster {
    /// It carries on with the indexes of `old` that the catalog still has. With no `old`, every index
    /// takes the keys that are there, even one with SKIPINITIALSCAN.
    pub(super) fn new(
        catalog: &Catalog,
        old: Option<&Self>,
        engine: &Engine,
        indexers: &Indexers,
    ) -> Self {
        let max_backlog = engine.config().search_max_backlog.into();
        let mut roster = Self { bell: Arc::clone(&indexers.bell), max_backlog, ..Self::default() };
        // A node of a cluster may hear of an index only after keys have been written for it.
        let always_scans =
            old.is_none() || engine.restrictions().loading || engine.config().cluster_enabled;
        for (place, (name, definition)) in catalog.indexes().iter().enumerate() {
            let known = old.and_then(|old| old.find(name)).filter(|it| {
                it.definition.id == definition.id
                    && (Arc::ptr_eq(it.schema(), &definition.schema)
                        || definition.schema.follows_from(it.schema()))
            });
            let scans = definition.scans > 0 || always_scans;
            roster.indexes.push(match known {
                Some(known) if known.schema().revision == definition.schema.revision => {
                    Arc::clone(known)
                }
                known => Arc::new(Listed::new(name, definition, known.map(|it| &**it), scans)),
            });
            roster.by_name.insert(name.clone(), place);
            for prefix in &definition.schema.prefixes {
                roster.by_prefix.entry(prefix.clone()).or_default().push(place);
                roster.prefix_lengths.push(prefix.len());
            }
        }
        roster.prefix_lengths.sort_unstable();
        roster.prefix_lengths.dedup();
        for (alias, name) in catalog.aliases() {
            let place = roster.by_name[name];
            roster.by_name.entry(alias.clone()).or_insert(place);
        }
        roster
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<&Arc<Listed>> {
        self.by_name.get(name).map(|&place| &self.indexes[place])
    }

    pub(super) fn has_contents_of(&self, listed: &Listed) -> bool {
        self.find(&listed.name).is_some_and(|own| Arc::ptr_eq(&own.running, &listed.running))
    }

    /// The places of the indexes that have a prefix of a key. One with two such comes twice.
    #[inline]
    fn places_for(&self, key: &[u8]) -> impl Iterator<Item = usize> {
        let prefixes = self.prefix_lengths.iter().map_while(|&len| key.get(..len));
        prefixes.filter_map(|prefix| self.by_prefix.get(prefix)).flatten().copied()
    }

    fn is_behind(&self, index: &Index) -> bool {
        index.backlog_bytes() > self.max_backlog.load(Relaxed)
    }
}

/// A thread keeps the room of this many indexes' notes, if each is no larger than this.
const KEPT_NOTES: usize = 8;
const KEPT_BYTES: usize = 64 << 10;

thread_local! {
    /// A step's notes are made here, so that an index's backlog is locked only to move them.
    static SCRATCH: RefCell<Vec<(usize, Notes)>> = RefCell::default();
}

impl Indexes for Roster {
    fn covers(&self, key: &[u8]) -> bool {
        self.places_for(key).next().is_some()
    }

    fn note(&self, changed: &mut dyn Iterator<Item = (&[u8], Option<&Entry>)>) -> Noted {
        SCRATCH.with_borrow_mut(|scratch| {
            let (mut noted, mut used) = (Noted::default(), 0);
            for (key, entry) in changed {
                for place in self.places_for(key) {
                    let own =
                        scratch[..used].iter().position(|(it, _)| *it == place).unwrap_or(used);
                    used = used.max(own + 1);
                    scratch.resize_with(scratch.len().max(used), Default::default);
                    let listed = &self.indexes[place];
                    scratch[own].0 = place;
                    add_note(&mut scratch[own].1, key, entry, listed.schema());
                    if entry.is_none() {
                        noted.freed_bytes += listed.running.index.document_bytes();
                    }
                }
            }
            for (place, notes) in &mut scratch[..used] {
                let (listed, is_large) = (&self.indexes[*place], notes.bytes() > KEPT_BYTES);
                if listed.running.index.note(listed.schema(), notes) {
                    self.bell.ring();
                }
                noted.is_behind |= self.is_behind(&listed.running.index);
                if is_large {
                    *notes = Notes::default();
                }
            }
            scratch.truncate(KEPT_NOTES);
            noted
        })
    }

    fn help(&self) {
        for index in self.indexes.iter().map(|listed| &listed.running.index) {
            while self.is_behind(index) && !index.is_closed() && index.index_any_batch() {}
            while index.compact(search::Effort::Tiny) {}
        }
    }
}
