//! The thread that saves and rewrites, when it is asked to and when the settings say so.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use engine::config::Config;
use engine::prelude::Context;
use engine::{Engine, Snapshot, Stat, unix_time};

use super::rdb_file::{self, Source};
use super::{Job, Persistence, State, aof};
use crate::replication::Replication;

const TICK: Duration = Duration::from_millis(100);

impl Persistence {
    /// Runs jobs until [`Self::stop`].
    pub fn run_jobs(&self, ctx: &mut Context) {
        let mut state = self.state.lock();
        loop {
            let handed_over = state.handed_over.take();
            if handed_over.is_none() && state.stopping {
                return;
            }
            if let Some((snapshot, promise)) = handed_over {
                drop(state);
                let saved =
                    self.finish(&ctx.engine, Job::Save, self.save(snapshot, &ctx.engine.config()));
                if let Some(promise) = promise {
                    promise.answer(|reply| match saved {
                        Ok(()) => reply.ok(),
                        Err(error) => reply.error(&format!("ERR {error}")),
                    });
                }
            } else if !state.aof_wanted && self.aof.is_on() {
                drop(state);
                self.aof.turn_off(ctx);
                self.update_restrictions(&ctx.engine);
            } else if let Some(job) = self.due(&state, &ctx.engine) {
                self.begin(&mut state, job);
                let aof_wanted = state.aof_wanted;
                drop(state);
                let outcome = self.run(ctx, job, aof_wanted);
                _ = self.finish(&ctx.engine, job, outcome);
            } else {
                self.bell.wait_for(&mut state, TICK);
                continue;
            }
            state = self.state.lock();
        }
    }

    fn due(&self, state: &State, engine: &Engine) -> Option<Job> {
        let (config, size) = (engine.config(), self.aof.size());
        let growth = (size * 100 / state.aof_base_size.max(1)).saturating_sub(100);
        let has_grown = size > config.auto_aof_rewrite_min_size
            && (1..=growth).contains(&config.auto_aof_rewrite_percentage.into());
        let needs_rewrite = state.aof_wanted && (has_grown || !self.aof.is_whole());

        let changes = engine.stats.total(Stat::Changes).saturating_sub(state.saved_changes);
        let age = unix_time().as_secs().saturating_sub(state.last_save);
        let is_reached = |&(seconds, least): &(u64, u64)| age > seconds && changes >= least;
        let needs_save =
            config.save.iter().any(|point| is_reached(point) || state.saves.failures > 0);

        if state.has_no_data {
            None
        } else if state.syncs.has_rested() && Replication::of(engine).wants_snapshot(&config) {
            Some(Job::Sync)
        } else if state.rewrites.scheduled
            || needs_rewrite && state.rewrites.has_rested() && !state.saves.scheduled
        {
            Some(Job::Rewrite)
        } else {
            (state.saves.scheduled || needs_save && state.saves.has_rested()).then_some(Job::Save)
        }
    }

    fn run(&self, ctx: &mut Context, job: Job, aof_wanted: bool) -> io::Result<()> {
        if job == Job::Sync {
            return Replication::of(&Arc::clone(&ctx.engine)).make_snapshot(ctx, &self.progress);
        }
        if job == Job::Save {
            let snapshot = ctx.with_everything(cut_whole_data)?;
            return self.save(snapshot, &ctx.engine.config());
        }
        tracing::info!("Background append only file rewriting started");
        aof::rewrite(&self.aof, ctx, aof_wanted, &self.progress)?;
        self.state.lock().aof_base_size = self.aof.size();
        tracing::info!("Background AOF rewrite finished successfully");
        Ok(())
    }

    fn save(&self, snapshot: Snapshot, config: &Config) -> io::Result<()> {
        tracing::info!("Background saving started");
        let (path, changes) = (config.dir.join(&config.dbfilename), snapshot.changes);
        let draft = rdb_file::write(Source::Cut(snapshot), &path, config, false, &self.progress)?;
        let _turn = self.publishing.lock();
        if self.progress.cancelled.load(Relaxed) {
            return Err(ErrorKind::Interrupted.into());
        }
        draft.publish()?;
        self.state.lock().note_saved(changes);
        tracing::info!("Background saving terminated with success");
        Ok(())
    }

    /// Records how a job went. One that was cancelled has neither succeeded nor failed.
    fn finish(&self, engine: &Engine, job: Job, outcome: io::Result<()>) -> io::Result<()> {
        let name = match job {
            Job::Save => "saving",
            Job::Rewrite => "AOF rewrite",
            Job::Sync => "snapshot for replicas",
        };
        let cancelled = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted);
        match &outcome {
            Err(_) if cancelled => tracing::info!("Background {name} cancelled"),
            Err(error) => tracing::warn!("Background {name} failed: {error}"),
            Ok(()) => {}
        }
        if !cancelled {
            self.state.lock().history(job).record(outcome.is_ok());
        }
        // Writes are refused or let through before anyone can see that the job is over.
        self.update_restrictions(engine);
        let mut state = self.state.lock();
        state.history(job).last_took = state.running.take().map(|(_, began)| began.elapsed());
        outcome
    }
}

/// Cuts a snapshot for a file, unless a full sync has just dropped the data.
pub fn cut_whole_data(ctx: &mut Context) -> io::Result<Snapshot> {
    if Persistence::of(&ctx.engine).state.lock().has_no_data {
        return Err(ErrorKind::Interrupted.into());
    }
    Ok(ctx.cut().ok_or(ErrorKind::ResourceBusy)?)
}
