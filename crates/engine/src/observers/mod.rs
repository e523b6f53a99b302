//! The subscribers to the keyspace's stream of changes: WATCH, blocked clients, client-side caching
//! and keyspace events. A new kind of subscriber is added in [`Observers::on_key`] and
//! [`Observers::on_databases`], and so hears of every change.

mod events;
mod interest;
mod remote_events;
mod tracking;

use std::mem;
use std::sync::Arc;

pub(crate) use interest::KeyInterest;
pub use interest::{Interest, InterestTotals};
use keyspace::{Circumstances, DatabaseChange, KeyChange, Observer};
pub use remote_events::RemoteEvents;
use store::{Key, STRIPES};
pub use tracking::{Choice, Tracker, Tracking, TrackingOptions};
pub(crate) use tracking::{forget_tracked_keys, track};

use crate::pubsub::Subscriptions;

/// The keyspace's types, with the engine's observers.
pub type Step = keyspace::Step<Observers>;
pub type Keyspace = keyspace::Keyspace<Interest>;
pub type Staging = keyspace::Staging<Interest>;
pub type KeyMut<'a> = keyspace::KeyMut<'a, Observers>;
pub type Edit<'a, T> = keyspace::Edit<'a, T, Observers>;

/// All that a server keeps about its listening clients outside the stripes.
pub struct Audience {
    pub channels: Subscriptions,
    pub remote_events: RemoteEvents,
    pub tracking: Tracking,
    pub totals: InterestTotals,
}

impl Audience {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            channels: Subscriptions::new(workers),
            remote_events: RemoteEvents::default(),
            tracking: Tracking::new(workers),
            totals: InterestTotals::new(workers),
        }
    }
}

/// Runs the commands of blocked clients, which takes the layers above this one.
pub(crate) trait ServeWaiters: Send + Sync {
    /// Another, for another step.
    fn sibling(&self) -> Box<dyn ServeWaiters>;

    /// Serves the queue of a key in the step's selected database.
    fn serve(&mut self, step: &mut Step, key: Key);
}

/// One step's observers, with the work that they have put off until its end.
pub struct Observers {
    /// The keys that have changed and have waiters, with their databases.
    ready: Vec<(u32, Box<[u8]>)>,
    /// While any client follows a prefix: the keys that have changed, and by whose command.
    changed: Vec<(Box<[u8]>, Option<u64>)>,
    /// The client whose step this is.
    client: Option<u64>,
    audience: Arc<Audience>,
    /// `None` while it is at work.
    waiters: Option<Box<dyn ServeWaiters>>,
}

impl Observers {
    pub(crate) fn new(
        audience: &Arc<Audience>,
        client: Option<u64>,
        waiters: Box<dyn ServeWaiters>,
    ) -> Self {
        let audience = Arc::clone(audience);
        Self { ready: Vec::new(), changed: Vec::new(), client, audience, waiters: Some(waiters) }
    }

    /// Tells those who follow prefixes of the keys that have changed so far.
    pub(crate) fn broadcast_changes(step: &mut Step) {
        if !step.observer().changed.is_empty() {
            step.begin_telling();
            let (observers, circumstances) = step.observer_mut();
            observers.audience.tracking.broadcast(mem::take(&mut observers.changed), circumstances);
        }
    }

    /// Serves the clients that wait for the keys just written, and those that they wake in turn.
    fn serve_waiters(step: &mut Step) {
        // Their commands come after the writer's, which may have run past a key's deadline.
        step.freeze_time();
        step.set_writes(false);
        let mut waiters = step.observer_mut().0.waiters.take().expect("a waiter does not settle");
        while !step.observer().ready.is_empty() {
            for (db, name) in mem::take(&mut step.observer_mut().0.ready) {
                let key = step.key(&name);
                step.within(db, |step| waiters.serve(step, key));
            }
        }
        step.observer_mut().0.waiters = Some(waiters);
    }

    /// Tells the watchers and the waiters of keys that change with their whole database. For a key's
    /// database, `databases` gives the two that it may exist in. If it is in neither, it does not change.
    fn touch_interesting_keys(step: &mut Step, databases: impl Fn(u32) -> Option<[u32; 2]>) {
        let interests = (0..STRIPES).filter_map(|stripe| step.observed(stripe));
        let keys: Vec<_> = interests.flat_map(Interest::keys).collect();
        for (db, name) in keys {
            let key = step.key(&name);
            let exists = |step: &mut Step| step.quiet_key_mut(key).is_ok_and(|it| it.exists());
            if databases(db).is_some_and(|both| both.iter().any(|&db| step.within(db, exists))) {
                step.within(db, |step| step.touch(key));
            }
        }
    }
}

impl Observer for Observers {
    type PerStripe = Interest;

    fn sibling(&self) -> Self {
        let waiters = self.waiters.as_ref().expect("a waiter starts no step").sibling();
        Self::new(&self.audience, None, waiters)
    }

    #[inline(always)]
    fn follows(stripe: &Interest) -> bool {
        !stripe.is_empty()
    }

    fn on_key(&mut self, key: &[u8], change: KeyChange, stripe: &mut Interest, now: Circumstances) {
        if let KeyChange::Modified { by_command } = change {
            let by = self.client.filter(|_| by_command);
            if now.observes_every_key {
                self.changed.push((key.into(), by));
            }
            if !stripe.is_empty() {
                stripe.with_readers(|it| it.invalidate(key, by, &self.audience.tracking, now));
                stripe.break_watches(key, &self.audience.totals, now);
                self.note_if_awaited(key, stripe, now.db);
            }
        } else {
            events::publish(key, change, &self.audience, now);
        }
    }

    fn tells_at_once(&self, change: KeyChange, stripe: &Interest) -> bool {
        match change {
            KeyChange::Modified { .. } => stripe.has_readers(),
            _ => change.notification().is_some() && events::have_listeners(&self.audience),
        }
    }

    fn on_databases(step: &mut Step, change: DatabaseChange) {
        match change {
            DatabaseChange::Flushing(only) => {
                tracking::invalidate_everything(step);
                let flushed = |db| only.is_none_or(|only| only == db).then_some([db, db]);
                Self::touch_interesting_keys(step, flushed);
            }
            DatabaseChange::Swapping(a, b) => {
                tracking::invalidate_everything(step);
                Self::touch_interesting_keys(step, |db| (db == a || db == b).then_some([a, b]));
            }
            DatabaseChange::Filled => Self::touch_interesting_keys(step, |db| Some([db, db])),
        }
    }

    #[inline(always)]
    fn has_work(&self) -> bool {
        !(self.ready.is_empty() & self.changed.is_empty())
    }

    fn settle(step: &mut Step) {
        if !step.observer().ready.is_empty() {
            Self::serve_waiters(step);
        }
        Self::broadcast_changes(step);
    }
}

impl Observers {
    fn note_if_awaited(&mut self, key: &[u8], stripe: &Interest, db: u32) {
        let is_noted = self.ready.last().is_some_and(|last| last.0 == db && *last.1 == *key);
        if !is_noted && stripe.get(key).is_some_and(|interest| interest.waiter(db, 0).is_some()) {
            self.ready.push((db, key.into()));
        }
    }
}

/// Lets the clients blocked on a key look again, though nothing that WATCH notices has changed.
pub fn wake_waiters(step: &mut Step, key: Key) {
    let db = step.db();
    if interest_in(step, key).is_some_and(|interest| interest.waiter(db, 0).is_some()) {
        step.observer_mut().0.ready.push((db, key.name.into()));
    }
}

/// The interest in a key whose stripe is held.
pub(crate) fn interest_in<'a>(step: &'a Step, key: Key) -> Option<&'a KeyInterest> {
    step.observed(key.hash.stripe())?.get(key.name)
}

/// Changes the interest in a key, if its stripe is held.
pub(crate) fn update_interest(step: &mut Step, key: Key, change: impl FnOnce(&mut KeyInterest)) {
    if let Some((interest, observers, now)) = step.observed_mut(key.hash.stripe()) {
        interest.update(key.name, &observers.audience.totals, now.worker, change);
    }
}
