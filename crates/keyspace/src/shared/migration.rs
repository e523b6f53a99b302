//! The keys that MIGRATE has marked while it talks to another server.
//!
//! MIGRATE holds no stripe meanwhile. A command that names a marked key waits until MIGRATE is over,
//! so no client sees the key on both servers or on neither.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// One MIGRATE that is under way.
pub struct Migration {
    pub(crate) db: u32,
    pub(crate) names: HashSet<Box<[u8]>>,
    pub(crate) stripes: BTreeSet<usize>,
    /// The keys that the other server has taken, once that is known.
    pub(crate) moved: OnceLock<Vec<Box<[u8]>>>,
    /// Those have been deleted, and the marks are gone.
    is_over: AtomicBool,
    progress: Notify,
}

impl Migration {
    pub(crate) fn new(db: u32, names: HashSet<Box<[u8]>>, stripes: BTreeSet<usize>) -> Self {
        let (is_over, progress) = (AtomicBool::new(false), Notify::new());
        Self { db, names, stripes, moved: OnceLock::new(), is_over, progress }
    }

    pub(crate) fn decide(&self, moved: Vec<Box<[u8]>>) {
        assert!(self.moved.set(moved).is_ok(), "a migration is decided once");
        self.progress.notify_waiters();
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    pub(crate) async fn until(&self, is_reached: impl Fn(&Self) -> bool) {
        loop {
            let progress = self.progress.notified();
            if is_reached(self) {
                return;
            }
            progress.await;
        }
    }
}

/// A stripe's flag is set while any of these has a key in it.
#[derive(Default)]
pub(crate) struct Migrations {
    running: Mutex<Vec<Arc<Migration>>>,
    /// How many wait for all of them to be over, because they need the whole keyspace.
    awaiting_all: AtomicUsize,
}

impl Migrations {
    pub(crate) fn add(&self, migration: &Arc<Migration>) {
        self.running.lock().push(Arc::clone(migration));
    }

    pub(crate) fn end(&self, migration: &Arc<Migration>) {
        self.running.lock().retain(|other| !Arc::ptr_eq(other, migration));
        migration.is_over.store(true, SeqCst);
        migration.progress.notify_waiters();
    }

    pub(crate) fn find(&self, picks: impl Fn(&Migration) -> bool) -> Option<Arc<Migration>> {
        self.running.lock().iter().find(|migration| picks(migration)).cloned()
    }

    /// A new one must not mark keys now, or a stream of them could keep that waiter out for good.
    pub(crate) fn is_anyone_awaiting_all(&self) -> bool {
        self.awaiting_all.load(SeqCst) > 0
    }

    pub(crate) async fn until_none_is_left(&self) {
        struct Counted<'a>(&'a AtomicUsize);
        impl Drop for Counted<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }
        self.awaiting_all.fetch_add(1, SeqCst);
        let _counted = Counted(&self.awaiting_all);
        while let Some(migration) = self.find(|_| true) {
            migration.until(Migration::is_over).await;
        }
    }
}
