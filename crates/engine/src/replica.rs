//! What is different for the clients of a replica, and for a client that is one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::context::Context;
use crate::error::Error;
use crate::peer::Link;

/// The most keys that the timer looks at in one round.
const KEYS_PER_ROUND: usize = 1024;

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

    fn pop_due(&self, now: u64) -> Option<Name> {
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

impl Context {
    /// Expires some of those keys, for the timer, and says whether more are due.
    pub(crate) fn expire_own_keys(&mut self) -> bool {
        self.sync_clock();
        let engine = Arc::clone(&self.engine);
        for _ in 0..KEYS_PER_ROUND {
            let Some((db, name)) = engine.own_deadlines.pop_due(self.db.now().0) else {
                return false;
            };
            let key = self.db.key(&name);
            if self.db.try_lock(key.hash.stripe()).is_err() {
                engine.own_deadlines.add(db, &name, 0);
                return false;
            }
            if self.begin() {
                self.db.scope.writes = true;
                let left =
                    self.db.within(db, |db| db.quiet_slot(key).ok()?.entry()?.next_deadline());
                left.inspect(|&deadline| engine.own_deadlines.add(db, &name, deadline));
            }
            self.commit();
        }
        true
    }

    /// Ends every wait for keys, as the server is becoming a replica. Every stripe must be held.
    pub fn unblock_all(&mut self, error: &Error) {
        for peer in self.engine.peers.all() {
            let waiter = peer.profile.lock().waiter.clone();
            waiter.map(|waiter| waiter.interrupt(self, error));
        }
    }

    /// Has the program take the connection over, once its replies so far are sent.
    pub fn become_replica(&mut self) {
        self.client.peer.link.get_or_init(|| Link::Replica);
        self.client.closing = true;
    }
}
