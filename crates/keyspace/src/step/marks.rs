//! Marking keys for MIGRATE, and meeting keys that are marked.

use std::sync::Arc;

use store::{Conflict, Key};

use super::Step;
use super::changes::Observer;
use crate::shared::Migration;

/// What a step has met when it gets [`Conflict::Flagged`].
pub(crate) enum Obstacle {
    /// It needs a key of this migration.
    Key(Arc<Migration>),
    /// It needs the whole keyspace, and this is one of those that are under way.
    Any(Arc<Migration>),
}

impl<O: Observer> Step<O> {
    /// Marks keys that it holds, ends the step and unlocks. [`Self::end_migration`] must follow.
    ///
    /// It does nothing while somebody waits for the whole keyspace. The caller then keeps its stripes.
    pub fn start_migration(&mut self, keys: &[Key]) -> Option<Arc<Migration>> {
        if self.state.keyspace.migrations.is_anyone_awaiting_all() {
            return None;
        }
        let names = keys.iter().map(|key| key.name.into()).collect();
        let stripes = keys.iter().map(|key| key.hash.stripe()).collect();
        let migration = Arc::new(Migration::new(self.db(), names, stripes));
        self.state.keyspace.migrations.add(&migration);
        migration.stripes.iter().for_each(|&stripe| self.locks.set_flag(stripe, true));
        self.commit();
        Some(migration)
    }

    /// Begins another step, in which the keys that have moved are deleted and the marks go.
    pub fn end_migration(&mut self, migration: &Arc<Migration>, moved: &[Key]) {
        migration.decide(moved.iter().map(|key| key.name.into()).collect());
        self.sync_clock();
        self.lock_blocking(|step| step.try_lock_migration(migration));
        if self.begin() {
            self.apply_migration(migration);
        } else {
            self.unmark(migration);
        }
    }

    /// Marks are not heeded here: the keys' are its own, and a marked stream still takes an entry.
    fn try_lock_migration(&mut self, migration: &Migration) -> Result<(), Conflict> {
        let rules = self.state.rules.clone().unwrap_or_default();
        let streams = migration.names.iter().flat_map(|name| rules.streams_fed_by(name));
        let stripes = migration.stripes.iter().copied();
        stripes.chain(streams.map(|it| it.hash.stripe())).try_for_each(|it| self.try_lock(it))
    }

    fn apply_migration(&mut self, migration: &Arc<Migration>) {
        if migration.is_over() {
            return;
        }
        let writes = std::mem::replace(&mut self.state.writes, true);
        let changes = std::mem::take(&mut self.state.changes);
        self.within(migration.db, |step| {
            for name in migration.moved.get().expect("it has been decided") {
                let guard = step.quiet_key_mut(step.key(name));
                if guard.expect("its stripes are held").delete() {
                    step.state.log(|log| _ = log.deletion(name, false));
                }
            }
        });
        // The deletions are logged above, and so are no changes of the running command's.
        self.take_changes();
        self.state.changes = changes;
        self.state.writes = writes;
        self.unmark(migration);
    }

    fn unmark(&mut self, migration: &Arc<Migration>) {
        let migrations = &self.state.keyspace.migrations;
        migrations.end(migration);
        for &stripe in &migration.stripes {
            let has_marks = migrations.find(|other| other.stripes.contains(&stripe)).is_some();
            self.locks.set_flag(stripe, has_marks);
        }
    }

    fn migration_of(&self, key: Key) -> Option<Arc<Migration>> {
        self.state.keyspace.migrations.find(|migration| migration.names.contains(key.name))
    }

    /// For a key whose stripe is held.
    pub(super) fn is_marked(&self, key: Key) -> bool {
        self.locks.is_flagged(key.hash.stripe()) && self.migration_of(key).is_some()
    }

    #[cold]
    pub(super) fn check_unmarked(&mut self, key: Key) -> Result<(), Conflict> {
        self.state.obstacle = self.migration_of(key).map(Obstacle::Key);
        if self.state.obstacle.is_some() { Err(Conflict::Flagged) } else { Ok(()) }
    }

    pub(super) fn check_nothing_marked(&mut self) -> Result<(), Conflict> {
        self.state.obstacle = self.state.keyspace.migrations.find(|_| true).map(Obstacle::Any);
        if self.state.obstacle.is_some() { Err(Conflict::Flagged) } else { Ok(()) }
    }

    /// Waits, with nothing held, until the marks that it has met are gone.
    pub(super) async fn wait_for_marks(&mut self) {
        match self.state.obstacle.take() {
            Some(Obstacle::Key(migration)) => migration.until(Migration::is_over).await,
            Some(Obstacle::Any(_)) => self.state.keyspace.migrations.until_none_is_left().await,
            None => {}
        }
    }

    /// A script that is under way keeps its stripes, and MIGRATE may need one of them in order to end.
    /// So the script waits only for the other server's answer, and then deletes the keys itself.
    pub(super) fn finish_others_migration(&mut self) {
        let Some(Obstacle::Key(migration) | Obstacle::Any(migration)) = self.state.obstacle.take()
        else {
            return;
        };
        pollster::block_on(migration.until(|it| it.moved.get().is_some()));
        while let Err(conflict) = self.try_lock_migration(&migration) {
            pollster::block_on(self.locks.wait_keeping_all(conflict));
        }
        self.refresh_mode();
        self.apply_migration(&migration);
    }
}
