//! The keyspace for threads that are not workers, and so may park while they wait for a stripe.

use std::sync::Arc;

use store::{Conflict, STRIPES};

use crate::context::Context;
use crate::db::Db;
use crate::engine::{Engine, Mode};
use crate::peer::Origin;

impl Engine {
    /// If some stripe is held for more than a moment, waits for it as a client's command would.
    pub async fn wait_for_a_held_stripe(&self) {
        let (mut locks, start) = (self.keyspace.locks(), fastrand::usize(..STRIPES));
        let held = (start..STRIPES).chain(0..start).find(|&stripe| {
            let is_held = locks.try_lock(stripe).is_err();
            locks.release();
            is_held
        });
        if let Some(stripe) = held {
            while let Err(conflict) = locks.try_lock(stripe) {
                locks.resolve(conflict).await;
            }
        }
    }
}

impl Context {
    /// A context that belongs to no client.
    pub fn background(engine: &Arc<Engine>) -> Self {
        let mut ctx = Self::new(engine, engine.peers.create(Origin::default()), None);
        ctx.sync_clock();
        ctx
    }

    /// Runs `work` as one step with every stripe held. A handler that holds them all may call this.
    pub fn with_everything<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if !self.db.locks.holds_all() {
            self.refresh_config();
            self.sync_clock();
        }
        self.holding(Db::try_lock_all, work)
    }

    /// As [`Self::with_everything`], between scripts too. The caller holds nothing.
    pub fn alone<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.holding(Db::try_be_alone, |ctx| {
            ctx.refresh_config();
            ctx.sync_clock();
            work(ctx)
        })
    }

    #[inline]
    pub(crate) fn with_stripe<T>(&mut self, stripe: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.holding(|db| db.try_lock(stripe), work)
    }

    #[inline]
    fn holding<T>(
        &mut self,
        lock: impl Fn(&mut Db) -> Result<(), Conflict>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if self.db.locks.holds_all() {
            return work(self);
        }
        while let Err(conflict) = lock(&mut self.db) {
            pollster::block_on(self.db.resolve(conflict));
            self.sync_clock();
        }
        self.begin();
        let result = work(self);
        self.commit();
        result
    }

    /// Starts or stops the log. Every stripe must be held, by a step that has changed nothing.
    pub fn set_logging(&mut self, on: bool) {
        assert!(self.db.locks.holds_all());
        self.engine.set_mode(Mode::LOGGING, on);
    }

    /// Starts or stops the feed, likewise. If it starts, it has the rest of this step.
    pub fn set_feeding(&mut self, on: bool) {
        assert!(self.db.locks.holds_all());
        self.engine.set_mode(Mode::FEEDING, on);
        if on {
            self.refresh_mode();
        }
    }

    /// Lets no command run after this step, which must hold every stripe.
    pub fn stop_serving(&mut self) {
        assert!(self.db.locks.holds_all());
        self.engine.set_mode(Mode::STOPPED, true);
    }
}
