//! The deadlines that a writable replica acts on by itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

type Name = (u32, Arc<[u8]>);

#[derive(Default)]
struct Deadlines {
    in_order: BTreeSet<(u64, Name)>,
    by_name: HashMap<Name, u64>,
}

/// The keys to which the clients of a writable replica have given deadlines. The primary does not
/// know of those, so the replica expires them itself.
#[derive(Default)]
pub(crate) struct OwnDeadlines(Mutex<Deadlines>);

impl OwnDeadlines {
    #[cold]
    pub(crate) fn add(&self, db: u32, key: &[u8], deadline: u64) {
        let (deadlines, name) = (&mut *self.0.lock(), (db, Arc::from(key)));
        if let Some(earlier) = deadlines.by_name.insert(name.clone(), deadline) {
            deadlines.in_order.remove(&(earlier, name.clone()));
        }
        deadlines.in_order.insert((deadline, name));
    }

    pub(crate) fn pop_due(&self, now: u64) -> Option<Name> {
        let deadlines = &mut *self.0.lock();
        deadlines.in_order.first().filter(|(deadline, _)| *deadline <= now)?;
        let (_, name) = deadlines.in_order.pop_first()?;
        deadlines.by_name.remove(&name);
        Some(name)
    }

    pub(crate) fn clear(&self) {
        *self.0.lock() = Deadlines::default();
    }
}
