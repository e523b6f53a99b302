//! A server's indexes: their definitions, the threads that keep them up, and what queries share.
//!
//! The catalog changes only with every stripe held, and each change makes a new [`Roster`].

mod agreed;
mod cursors;
mod documents;
mod dropping;
mod indexers;
mod pool;
mod roster;
mod scan;
mod session;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

pub(super) use agreed::{Agreed, redefinition};
pub(super) use cursors::Cursor;
use cursors::Cursors;
pub(super) use documents::show_document;
use engine::Engine;
use engine::prelude::*;
use indexers::Indexers;
use keyspace::{IndexBytes, Indexer, Indexes, Source, StoredIndexes, Upheaval};
use parking_lot::{Mutex, RwLock};
use pool::Pool;
pub(super) use roster::{Listed, Roster};
use search::Catalog;
pub(super) use session::{Session, settings};

/// With no more keys than this, a new index takes them at once, and so never shows as unfinished.
const FEW_KEYS: usize = 1000;

/// Its locks are taken in the order of its fields, after any stripes.
#[derive(Default)]
pub(super) struct Service {
    engine: OnceLock<Weak<Engine>>,
    own: OnceLock<Weak<Self>>,
    pub(super) catalog: Mutex<Catalog>,
    indexers: Indexers,
    roster: RwLock<Arc<Roster>>,
    pub(super) cursors: Cursors,
    pub(super) pool: Pool,
    dictionary_bytes: AtomicUsize,
}

impl Service {
    pub(super) fn attach(self: Arc<Self>, engine: &Arc<Engine>) {
        self.engine.get_or_init(|| Arc::downgrade(engine));
        self.own.get_or_init(|| Arc::downgrade(&self));
        engine.keyspace.indexer.get_or_init(|| self);
    }

    fn is_in_cluster(&self) -> bool {
        self.engine.get().and_then(Weak::upgrade).is_some_and(|it| it.config().cluster_enabled)
    }

    pub(super) fn roster(&self) -> Arc<Roster> {
        Arc::clone(&self.roster.read())
    }

    /// An index by its name or an alias.
    pub(super) fn find(&self, name: &[u8]) -> Result<Arc<Listed>> {
        self.roster
            .read()
            .find(name)
            .cloned()
            .ok_or_else(|| Error::of(search::Error::no_index(name)))
    }

    /// Changes the catalog as a part of a step that holds every stripe.
    pub(super) fn change<T>(
        &self,
        step: &mut Step,
        change: impl FnOnce(&mut Catalog) -> search::Result<T>,
    ) -> Result<T> {
        assert!(step.holds_all());
        step.leave_notes();
        let mut catalog = self.catalog.lock();
        let outcome = change(&mut catalog).map_err(Error::of)?;
        self.install(&catalog, true);
        drop(catalog);
        step.refresh_mode();
        // While a file is read, writes leave no notes, so the scan must come after them.
        if step.source() != Source::File && step.within(0, Step::key_count) <= FEW_KEYS {
            self.roster().indexes.iter().for_each(|listed| listed.scan_all_held(step));
        }
        Ok(outcome)
    }

    /// Has the indexes that run be those of a catalog. Without `keeps_contents`, all start empty.
    fn install(&self, catalog: &Catalog, keeps_contents: bool) {
        self.dictionary_bytes.store(catalog.dictionary_bytes(), Relaxed);
        let Some(engine) = self.engine.get().and_then(Weak::upgrade) else { return };
        let old = self.roster();
        let new = Arc::new(Roster::new(
            catalog,
            keeps_contents.then_some(&*old),
            &engine,
            &self.indexers,
        ));
        *self.roster.write() = Arc::clone(&new);
        for listed in old.indexes.iter().filter(|listed| !new.has_contents_of(listed)) {
            listed.running.index.close();
            self.cursors.close_all_of(listed);
            let (running, bytes) = (Arc::clone(&listed.running), listed.running.index.bytes());
            engine.keyspace.lazyfree.value(bytes, roster::Dropped(running));
        }
        let indexes = (!new.indexes.is_empty()).then_some(new as Arc<dyn Indexes>);
        if indexes.is_some() {
            self.start_indexers(&engine);
        }
        engine.keyspace.set_indexes(indexes);
    }
}

/// Adds a snapshot's definitions to a catalog.
fn read_into(catalog: &mut Catalog, stored: &StoredIndexes) -> search::Result {
    match stored {
        StoredIndexes::Own(bytes) => Catalog::decode(bytes).map(|new| *catalog = new),
        StoredIndexes::Redis(record) => catalog.take_over(record),
    }
}

impl Indexer for Service {
    fn on_upheaval(&self, upheaval: Upheaval) {
        if upheaval == Upheaval::Loaded {
            return self.roster().indexes.iter().for_each(|listed| listed.scan_from_nothing());
        }
        let mut catalog = self.catalog.lock();
        if !catalog.is_empty() {
            // A cluster's definitions are not one shard's to drop.
            if upheaval == Upheaval::Flushed && !self.is_in_cluster() {
                *catalog = Catalog::default();
            }
            self.install(&catalog, false);
        }
    }

    fn save(&self) -> Option<Vec<u8>> {
        let catalog = self.catalog.lock();
        (!catalog.is_empty()).then(|| catalog.encode())
    }

    fn check(&self, stored: &StoredIndexes) -> std::result::Result<(), String> {
        read_into(&mut Catalog::default(), stored).map_err(|error| error.to_string())
    }

    fn load(&self, stored: &StoredIndexes) -> std::result::Result<(), String> {
        let mut catalog = self.catalog.lock();
        let read = read_into(&mut catalog, stored);
        self.install(&catalog, false);
        read.map_err(|error| error.to_string())
    }

    fn bytes(&self) -> IndexBytes {
        let mut bytes = IndexBytes {
            in_use: self.dictionary_bytes.load(Relaxed),
            passing: self.cursors.bytes(),
        };
        for index in self.roster().indexes.iter().map(|listed| &listed.running.index) {
            let (all, lasting) = (index.bytes(), index.lasting_bytes());
            bytes.in_use += lasting.min(all);
            bytes.passing += all.saturating_sub(lasting);
        }
        bytes
    }
}
