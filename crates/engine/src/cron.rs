//! The thread that works by the clock: it expires keys, and does the periodic chores.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use keyspace::{Expirer, unix_time};

use crate::engine::Engine;
use crate::observers::{Step, forget_tracked_keys};

/// The longest that it sleeps.
const TICK: Duration = Duration::from_millis(100);
const CHECK_CLIENTS_EVERY: Duration = Duration::from_secs(1);

/// When the chores were last done.
pub struct Cron {
    sampled: Instant,
    checked_clients: Instant,
}

impl Cron {
    /// How often the rates of INFO are sampled, and the clients held to `maxmemory-clients`.
    pub const SAMPLE_EVERY: Duration = Duration::from_millis(100);

    /// Runs until [`Self::stop`].
    pub fn run(engine: &Arc<Engine>) {
        let mut cron = Self { sampled: Instant::now(), checked_clients: Instant::now() };
        let mut expirer = Expirer::new(engine.background_step());
        while !engine.is_cron_stopped.load(SeqCst) {
            if !engine.skips_cron.load(Relaxed) {
                cron.do_chores(engine, &mut expirer.step);
            }
            let sleep = expirer.turn().min(TICK);
            if !sleep.is_zero() {
                thread::park_timeout(sleep.min(engine.review_pause().unwrap_or(TICK)));
            }
        }
    }

    pub fn stop(engine: &Engine) {
        engine.is_cron_stopped.store(true, SeqCst);
        engine.keyspace.announce_change();
    }

    fn do_chores(&mut self, engine: &Engine, step: &mut Step) {
        step.refresh_settings();
        if engine.hot_keys.stop_if_due(unix_time().as_millis() as u64) {
            engine.keyspace.announce_change();
        }
        let now = Instant::now();
        if now - self.sampled >= Self::SAMPLE_EVERY {
            self.sampled = now;
            engine.keyspace.stats.sample();
            engine.audience.tracking.keys.settle();
            engine.evict_clients(step.config(), step.counters());
            if step.has_memory_limit() {
                engine.review_memory();
            }
        }
        if now - self.checked_clients >= CHECK_CLIENTS_EVERY {
            self.checked_clients = now;
            check_clients(engine, step);
            engine.review_memory();
        }
        if step.is_over_memory_limit() {
            step.sync_clock();
            // After a conflict, the next tick tries again.
            _ = step.make_room(0);
            step.release();
        }
        forget_tracked_keys(step);
    }
}

/// Closes clients that have been idle past `timeout`, or over a soft output limit for too long.
fn check_clients(engine: &Engine, step: &Step) {
    let now = unix_time().as_millis() as u64;
    let timeout = step.config().timeout.saturating_mul(1000);
    for client in engine.clients.all().into_iter().filter(|client| client.link().is_none()) {
        let backlog = client.activity.output_bytes.get() as usize;
        if backlog > 0 {
            let limit = step.config().client_output_buffer_limit.of(client.is_subscribed());
            client.enforce(limit, backlog + client.push_bytes(), step.counters());
        }
        let idle = now.saturating_sub(client.activity.last_active.get());
        let is_waiting = || {
            let profile = client.profile.lock();
            client.is_subscribed()
                || client.is_paused()
                || profile.waiter.is_some()
                || profile.awaits_deferred_reply
                || profile.is_monitor
        };
        if timeout > 0 && idle > timeout && !is_waiting() {
            tracing::debug!("Closing idle client {}", client.origin.address);
            client.kill();
        }
    }
}
