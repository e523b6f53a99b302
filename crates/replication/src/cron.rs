//! The thread that pings replicas, drops those that are too slow, and keeps the backlog in bounds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use config::Config;
use engine::{Engine, Step};

use super::spool::{MEMORY_BUDGET, Spiller};
use super::{Replication, State};

pub const TICK: Duration = Duration::from_millis(100);
const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";

impl Replication {
    /// Runs until [`Self::stop`].
    pub fn run_cron(&self, engine: &Arc<Engine>) {
        let (mut step, mut spiller) = (engine.background_step(), Spiller::default());
        let (mut pinged, mut can_spill) = (Instant::now(), true);
        loop {
            let mut state = self.state.lock();
            let deadlines = state.waits.iter().filter_map(|wait| wait.deadline);
            let until = deadlines.fold(Instant::now() + TICK, Instant::min);
            if state.stopping {
                return;
            }
            self.changed.wait_until(&mut state, until);
            drop(state);
            let (config, is_paused) = (engine.config(), engine.restrictions().is_paused());
            let mut state = self.current(engine);
            state.answer_waits();
            state.drop_slow_replicas(engine, &config, can_spill);
            state.trim(config.repl_backlog_size);
            if state.replicas.is_empty() || state.upstream.is_some() {
                pinged = Instant::now();
            } else if !is_paused && pinged.elapsed().as_secs() >= config.repl_ping_replica_period {
                pinged = Instant::now();
                state.history.append(PING);
                self.wake_senders();
            }
            let is_unused = state.is_backlog_unused(&config);
            drop(state);

            // The thread that syncs does this too, but may be waiting for a disk that hangs.
            self.persistence.aof.answer_finished_requests(self);
            can_spill = self.spill(&mut spiller, &config, can_spill);
            self.update_restrictions(engine, &config);
            if is_unused {
                step.with_everything(|step| self.free_backlog(engine, step, &config));
            }
        }
    }

    /// Moves what only lagging replicas need to disk, and says whether that works.
    fn spill(&self, spiller: &mut Spiller, config: &Config, has_worked: bool) -> bool {
        let budget = config.repl_backlog_size.saturating_add(MEMORY_BUDGET);
        let excess = self.state.lock().history.backlog.as_ref().map(|it| it.excess(budget));
        match spiller.write(&config.dir, excess.unwrap_or_default()) {
            Ok(copies) => {
                if let Some(backlog) = &mut self.state.lock().history.backlog {
                    backlog.replace(copies);
                }
                true
            }
            Err(error) => {
                if has_worked {
                    tracing::warn!("Cannot move the stream for slow replicas to disk: {error}");
                }
                false
            }
        }
    }

    fn free_backlog(&self, engine: &Engine, step: &mut Step, config: &Config) {
        let mut state = self.current(engine);
        if state.is_backlog_unused(config) {
            step.set_replication_log(false);
            state.history.disown();
            state.history.backlog = None;
            tracing::info!("The backlog is freed, after repl-backlog-ttl without a replica");
        }
    }
}

impl State {
    fn is_backlog_unused(&mut self, config: &Config) -> bool {
        if !self.replicas.is_empty() || self.upstream.is_some() || self.history.backlog.is_none() {
            self.alone_since = None;
            return false;
        }
        let alone = self.alone_since.get_or_insert_with(Instant::now).elapsed();
        (1..=alone.as_secs()).contains(&config.repl_backlog_ttl)
    }

    fn drop_slow_replicas(&mut self, engine: &Engine, config: &Config, can_spill: bool) {
        let mut limit = config.client_output_buffer_limit.replica;
        // What the backlog holds anyway costs nothing.
        if limit.hard > 0 {
            limit.hard = limit.hard.max(config.repl_backlog_size);
        }
        let spill_limit = config
            .repl_spill_limit
            .saturating_add((MEMORY_BUDGET + config.repl_backlog_size) as u64);
        for replica in self.replicas.values() {
            let lag = self.history.now.offset - replica.cursor.unwrap_or(self.history.now.offset);
            replica.handle.activity.output_bytes.set(lag);
            let is_silent = replica.is_online()
                && !replica.handshake.is_mute
                && replica.heard.elapsed().as_secs() > config.repl_timeout;
            if is_silent || lag > spill_limit {
                let limit = if is_silent { "repl-timeout" } else { "repl-spill-limit" };
                tracing::warn!("Closing replica {}: it is over {limit}", replica.name());
                replica.handle.kill();
            } else if !(replica.is_catching_up && can_spill) {
                replica.handle.enforce(limit, lag as usize, engine.keyspace.stats.of_background());
            }
        }
        self.replicas.retain(|_, replica| !replica.handle.is_killed());
    }
}
