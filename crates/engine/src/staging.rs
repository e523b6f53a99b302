//! A keyspace that no client sees, in which a replica builds its primary's snapshot.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use store::{Key, STRIPES, Stripes};

use crate::context::Context;
use crate::db::Stripe;
use crate::engine::{Engine, Mode};
use crate::error::Result;
use crate::rules::Rules;
use crate::scripting::functions::{Libraries, Source};
use crate::stats::Stat;

#[derive(Default)]
pub struct Staging {
    keyspace: Stripes<Stripe>,
    pub(crate) libraries: Mutex<Vec<Vec<u8>>>,
    pub(crate) rules: Mutex<Rules>,
}

impl Context {
    /// A context whose [`Self::load`] fills `staging`.
    pub fn staging(engine: &Arc<Engine>, staging: &Arc<Staging>) -> Self {
        let mut ctx = Self::background(engine);
        (ctx.db.locks, ctx.staging) = (staging.keyspace.locks(), Some(Arc::clone(staging)));
        ctx
    }

    /// A context for another thread, which loads into the same keyspace.
    pub fn fellow_loader(&self) -> Self {
        match &self.staging {
            Some(staging) => Self::staging(&self.engine, staging),
            None => Self::background(&self.engine),
        }
    }

    /// Only other loaders hold these stripes, each for a moment.
    #[inline]
    pub(crate) fn lock_staged(&mut self, stripe: usize) {
        while self.db.try_lock(stripe).is_err() {
            std::thread::yield_now();
        }
    }

    /// Adds a key there, and says whether it is new. Its epoch is the one that [`Self::adopt`] sets.
    #[inline]
    pub(crate) fn stage(
        &mut self,
        db: u32,
        key: Key,
        mut entry: store::Entry,
        deadline: Option<u64>,
    ) -> bool {
        self.lock_staged(key.hash.stripe());
        entry.set_epoch(false);
        let stripe = self.db.locks.get_mut(key.hash.stripe());
        let shard = stripe.map(|stripe| stripe.databases.get_or_create(db));
        let added = shard
            .filter(|it| it.table().find(key).is_none())
            .map(|it| it.insert(key, entry, deadline));
        self.db.release();
        added.is_some()
    }

    /// Replaces all the data with what has been staged, or fails and changes nothing. Every stripe
    /// must be held, and no loader be left. Nothing of it is logged.
    pub fn adopt(&mut self, staging: &Staging) -> Result {
        self.engine.scripting.functions.change(|libraries, machine| {
            let mut new = Libraries::default();
            for source in &*staging.libraries.lock() {
                machine.load(&mut new, source, false, Source::Stored)?;
            }
            *libraries = new;
            Ok(())
        })?;
        let mut staged = staging.keyspace.locks();
        assert!((0..STRIPES).all(|stripe| staged.try_lock(stripe).is_ok()));
        // A running snapshot takes the old shards with it, and knows its own epoch.
        self.engine.set_mode(Mode::EPOCH, false);
        self.refresh_mode();
        self.db.replace_with(&mut staged);
        self.engine.own_deadlines.clear();
        let rules = staging.rules.lock().clone();
        self.engine.rules().log_losses(&rules, "a full sync");
        self.engine.set_rules(rules);
        let changes = mem::take(&mut self.db.scope.changes);
        self.counters().add(Stat::Changes, changes);
        Ok(())
    }
}
