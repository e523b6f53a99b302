//! The saves that do not wait for the background thread: for FLUSHALL, DEBUG RELOAD and a shutdown.

use std::io;
use std::sync::Arc;

use engine::{Context, Engine, Step};
use stats::Stat;

use super::rdb_file::{self, Progress, Source};
use super::{Job, Persistence};

impl Persistence {
    /// Saves the data as it is, holding every stripe until the file is in place. That is only for a
    /// step that cannot end before: one that stops, reloads, or flushes within a transaction.
    pub(crate) fn save_now(&self, engine: &Engine, step: &mut Step) -> io::Result<()> {
        self.cancel(&self.state.lock(), Job::Save);
        let changes = engine.keyspace.stats.total(Stat::Changes);
        self.save_beside_jobs(engine, Source::Held(engine, step), self.number_picture(), changes)
    }

    /// As in Redis, the keys that FLUSHALL has removed must not come back with a restart. So its
    /// client gets its reply only once a snapshot is on disk. The little that is left is encoded at
    /// once, and written with no stripe held.
    ///
    /// A transaction or a script cannot wait for another thread, and so saves at once.
    pub fn save_after_flush(self: &Arc<Self>, ctx: &mut Context) {
        // A failure is logged, and refuses later writes.
        let Some(deferred) = ctx.defer_reply() else {
            _ = keyspace::threads::step_aside(|| self.save_now(ctx.engine, ctx.step));
            return ctx.reply.ok();
        };
        self.cancel(&self.state.lock(), Job::Save);
        let source = Source::encoded(ctx.engine, ctx.step);
        let number = self.number_picture();
        let changes = ctx.engine.keyspace.stats.total(Stat::Changes);
        let (this, engine) = (Arc::clone(self), Arc::clone(ctx.engine));
        let save = move || {
            _ = this.save_beside_jobs(&engine, source, number, changes);
            deferred.answer(|reply| reply.ok());
        };
        if let Err(error) = keyspace::threads::spawn("save", save) {
            tracing::warn!("Cannot start the save after FLUSHALL: {error}");
        }
    }

    fn save_beside_jobs(
        &self,
        engine: &Engine,
        source: Source,
        number: u64,
        changes: u64,
    ) -> io::Result<()> {
        let config = engine.config();
        let path = config.dir.join(&config.dbfilename);
        let draft = rdb_file::write(source, &path, &config, false, &Progress::default());
        let saved = draft.and_then(|draft| self.publish(draft, number, changes));
        match &saved {
            Ok(()) => tracing::info!("DB saved on disk"),
            Err(error) => tracing::warn!("Cannot save {}: {error}", path.display()),
        }
        let mut state = self.state.lock();
        state.saves.started += 1;
        state.saves.record(saved.is_ok());
        drop(state);
        self.update_restrictions(engine);
        saved
    }

    /// Stops without waiting for a busy script, whose half-done work is neither saved nor logged.
    pub fn abort(&self, engine: &Engine) {
        tracing::warn!("Stopping in the middle of a script, without a snapshot");
        engine.abort_scripts();
        self.aof.make_durable(engine);
    }

    /// Makes everything last, and lets no command run afterwards. Without `save`, the save points
    /// decide whether there is a last snapshot. Unless `force` is set, a failure changes nothing.
    pub fn shut_down(
        &self,
        engine: &Engine,
        step: &mut Step,
        save: Option<bool>,
        force: bool,
    ) -> bool {
        step.with_everything(|step| {
            // A dataset that is only partly loaded must not replace its file.
            let loading = engine.restrictions().loading;
            let wants_aof = self.state.lock().aof_wanted && !loading;
            let logged = !wants_aof || self.aof.make_durable(engine);
            if !logged {
                tracing::warn!("The append-only file does not hold all the data yet");
            }
            let saves = save.unwrap_or(!step.config().save.is_empty()) && !loading;
            let saved = !saves || self.save_now(engine, step).is_ok();
            let stops = force || logged && saved;
            if stops {
                step.stop_serving();
            }
            stops
        })
    }
}
