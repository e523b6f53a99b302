//! The thread that saves and rewrites, when it is asked to and when the settings say so.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use config::Config;
use engine::{DeferredReply, Engine, Step};
use keyspace::{Snapshot, unix_time};
use stats::Stat;

use super::rdb_file::{self, Progress, Source};
use super::{Job, Persistence, Picture, State, aof};

const TICK: Duration = Duration::from_millis(100);

/// What the files' threads need to know of a server's replicas.
pub trait Replicas {
    /// Whether some wait for a snapshot. There is one at a time, so the same thread makes theirs.
    fn wants_snapshot(&self, config: &Config) -> bool;
    fn make_snapshot(
        &self,
        engine: &Engine,
        step: &mut Step,
        progress: &Progress,
    ) -> io::Result<()>;
    /// How many have the stream up to an offset in their append-only files.
    fn count_synced(&self, offset: u64) -> usize;
}

fn answer(clients: impl IntoIterator<Item = DeferredReply>, saved: &io::Result<()>) {
    for client in clients {
        client.answer(|reply| match saved {
            Ok(()) => reply.ok(),
            Err(error) => reply.error(&format!("ERR {error}")),
        });
    }
}

impl Persistence {
    /// Syncs the append-only file until [`Self::stop`].
    pub fn run_syncer(&self, engine: &Engine, replicas: &dyn Replicas) {
        self.aof.run_syncer(engine, replicas, || self.state.lock().running.is_some());
    }

    /// Cuts a snapshot for a file, unless a full sync has just dropped the data.
    pub(crate) fn cut_whole_data(&self, engine: &Engine, step: &mut Step) -> io::Result<Snapshot> {
        if self.state.lock().has_no_data {
            return Err(ErrorKind::Interrupted.into());
        }
        Ok(engine.cut(step).ok_or(ErrorKind::ResourceBusy)?)
    }

    /// Runs jobs until [`Self::stop`].
    pub fn run_jobs(&self, engine: &Engine, step: &mut Step, replicas: &dyn Replicas) {
        let mut state = self.state.lock();
        loop {
            let handed_over = state.handed_over.take();
            if handed_over.is_none() && state.stopping {
                return;
            }
            if let Some((picture, client)) = handed_over {
                drop(state);
                let saved = self.save(picture, step, &engine.config());
                answer(client, &self.finish(engine, Job::Save, saved));
            } else if !state.aof_wanted && self.aof.is_on() {
                drop(state);
                self.aof.turn_off(engine, step);
                self.update_restrictions(engine);
            } else if let Some(job) = self.due(&state, engine, replicas) {
                self.begin(&mut state, job);
                let aof_wanted = state.aof_wanted;
                let clients = if job == Job::Save {
                    std::mem::take(&mut state.awaiting_save)
                } else {
                    Vec::new()
                };
                drop(state);
                let outcome = match job {
                    Job::Sync => replicas.make_snapshot(engine, step, &self.progress),
                    Job::Save => self.cut_and_save(engine, step),
                    Job::Rewrite => self.rewrite(engine, step, aof_wanted),
                };
                answer(clients, &self.finish(engine, job, outcome));
            } else {
                self.bell.wait_for(&mut state, TICK);
                continue;
            }
            state = self.state.lock();
        }
    }

    fn due(&self, state: &State, engine: &Engine, replicas: &dyn Replicas) -> Option<Job> {
        let (config, size) = (engine.config(), self.aof.size());
        let growth = (size * 100 / state.aof_base_size.max(1)).saturating_sub(100);
        let has_grown = size > config.auto_aof_rewrite_min_size
            && (1..=growth).contains(&config.auto_aof_rewrite_percentage.into());
        let needs_rewrite = state.aof_wanted && (has_grown || !self.aof.is_whole());

        let changes =
            engine.keyspace.stats.total(Stat::Changes).saturating_sub(state.saved_changes);
        let age = unix_time().as_secs().saturating_sub(state.last_save);
        let is_reached = |&(seconds, least): &(u64, u64)| age > seconds && changes >= least;
        let needs_save =
            config.save.iter().any(|point| is_reached(point) || state.saves.failures > 0);

        if state.has_no_data {
            None
        } else if !state.awaiting_save.is_empty() {
            Some(Job::Save)
        } else if state.syncs.has_rested() && replicas.wants_snapshot(&config) {
            Some(Job::Sync)
        } else if state.rewrites.scheduled
            || needs_rewrite && state.rewrites.has_rested() && !state.saves.scheduled
        {
            Some(Job::Rewrite)
        } else {
            (state.saves.scheduled || needs_save && state.saves.has_rested()).then_some(Job::Save)
        }
    }

    fn cut_and_save(&self, engine: &Engine, step: &mut Step) -> io::Result<()> {
        let picture = step.with_everything(|step| {
            let snapshot = self.cut_whole_data(engine, step)?;
            io::Result::Ok(Picture { snapshot, number: self.number_picture() })
        })?;
        self.save(picture, step, &engine.config())
    }

    fn rewrite(&self, engine: &Engine, step: &mut Step, aof_wanted: bool) -> io::Result<()> {
        tracing::info!("Background append only file rewriting started");
        aof::rewrite(self, engine, step, aof_wanted)?;
        self.state.lock().aof_base_size = self.aof.size();
        tracing::info!("Background AOF rewrite finished successfully");
        Ok(())
    }

    fn save(&self, picture: Picture, step: &mut Step, config: &Config) -> io::Result<()> {
        let Picture { snapshot, number } = picture;
        tracing::info!("Background saving started");
        let (path, changes) = (config.dir.join(&config.dbfilename), snapshot.changes);
        let draft =
            rdb_file::write(Source::Cut(snapshot, step), &path, config, false, &self.progress)?;
        if self.progress.cancelled.load(Relaxed) {
            return Err(ErrorKind::Interrupted.into());
        }
        self.publish(draft, number, changes)?;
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
