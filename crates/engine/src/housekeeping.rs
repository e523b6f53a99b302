//! The chores that come round with time rather than with commands.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::clock::unix_time;
use crate::context::Context;

pub(crate) const SAMPLE_EVERY: Duration = Duration::from_millis(100);
const CHECK_CLIENTS_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Housekeeping {
    sampled: Instant,
    checked_clients: Instant,
}

impl Housekeeping {
    pub(crate) fn new() -> Self {
        Self { sampled: Instant::now(), checked_clients: Instant::now() }
    }

    pub(crate) fn tick(&mut self, ctx: &mut Context) {
        let now = Instant::now();
        if now - self.sampled >= SAMPLE_EVERY {
            if ctx.engine.skips_chores.load(Relaxed) {
                return;
            }
            self.sampled = now;
            ctx.engine.stats.sample();
            ctx.evict_clients();
            if ctx.memory_limit > 0 {
                ctx.engine.review_memory();
            }
        }
        if now - self.checked_clients >= CHECK_CLIENTS_EVERY {
            self.checked_clients = now;
            check_clients(ctx);
            ctx.engine.review_memory();
        }
        if ctx.is_over_memory_limit() {
            ctx.sync_clock();
            // The next tick tries again.
            _ = ctx.make_room(0);
        }
        ctx.forget_tracked_keys();
    }
}

/// Closes clients that have been idle past `timeout`, or over a soft output limit for too long.
fn check_clients(ctx: &Context) {
    let now = unix_time().as_millis() as u64;
    let timeout = ctx.config.timeout.saturating_mul(1000);
    for peer in ctx.engine.peers.all().into_iter().filter(|peer| peer.link().is_none()) {
        let backlog = peer.activity.output_bytes.get() as usize;
        if backlog > 0 {
            let limit = ctx.config.client_output_buffer_limit.of(peer.is_subscribed());
            peer.enforce(limit, backlog + peer.mail_bytes(), ctx.counters());
        }
        let idle = now.saturating_sub(peer.activity.last_active.get());
        let is_waiting = || {
            let profile = peer.profile.lock();
            peer.is_subscribed()
                || peer.is_postponed()
                || profile.waiter.is_some()
                || profile.awaits_promise
                || profile.is_monitor
        };
        if timeout > 0 && idle > timeout && !is_waiting() {
            tracing::debug!("Closing idle client {}", peer.origin.address);
            peer.kill();
        }
    }
}
