//! Letting replicas catch up while writes wait: for FAILOVER, and before a shutdown.

use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::Engine;
use engine::prelude::*;
use parking_lot::MutexGuard;

use super::cron::TICK;
use super::replicas::Replica;
use super::{Replication, State};

pub struct Failover {
    ticket: u64,
    /// This server has become a replica, and asks its new primary to take over.
    pub is_asking: bool,
}

/// What FAILOVER has asked for.
#[derive(Default)]
pub struct Request {
    pub target: Option<(String, u16)>,
    pub deadline: Option<Instant>,
    pub force: bool,
}

impl Request {
    pub fn allows(&self, replica: &Replica) -> bool {
        let is_target = |(host, port): &(String, u16)| {
            host.eq_ignore_ascii_case(replica.host()) && *port == replica.handshake.port
        };
        self.target.as_ref().map_or(replica.handshake.port > 0, is_target)
    }

    /// The replica to hand over to, if there is one by now.
    fn choose(&self, state: &State) -> Option<(String, u16)> {
        let mut replicas = state.replicas.values();
        let chosen = replicas.find(|it| self.allows(it) && it.has(state.history.now.offset));
        let chosen = chosen.map(|replica| (replica.host().to_owned(), replica.handshake.port));
        chosen.or_else(|| self.target.clone().filter(|_| self.force && self.is_late()))
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }
}

impl Replication {
    /// The caller is alone with the keyspace.
    pub(super) fn start_failover(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        mut state: MutexGuard<State>,
        request: Request,
    ) -> Result {
        let ticket = state.ticket();
        let (this, own_engine) = (Arc::clone(self), Arc::clone(engine));
        let work = move || this.fail_over(&own_engine, ticket, &request);
        let thread = keyspace::threads::spawn("failover", work);
        thread.map_err(|error| Error::message(error.to_string()))?;
        state.failover = Some(Failover { ticket, is_asking: false });
        drop(state);
        tracing::info!("FAILOVER is requested, and writes wait");
        self.update_restrictions(engine, &engine.config());
        Ok(())
    }

    fn fail_over(self: &Arc<Self>, engine: &Arc<Engine>, ticket: u64, request: &Request) {
        let is_own = |state: &State| state.failover.as_ref().is_some_and(|it| it.ticket == ticket);
        let mut step = engine.background_step();
        loop {
            // A script that had begun may still write, so only what is seen alone counts.
            let is_over = step.alone(|step| {
                let mut state = self.current(engine);
                if !is_own(&state) || state.stopping {
                    return true;
                }
                let Some((host, port)) = request.choose(&state) else {
                    let offset = state.history.now.offset;
                    self.ask(&mut state, offset);
                    drop(state);
                    return request.is_late()
                        && self.abort_failover(engine, step, "no replica has caught up in time");
                };
                state.failover = Some(Failover { ticket, is_asking: true });
                drop(state);
                self.follow(engine, step, host, port).is_ok()
                    || self.abort_failover(engine, step, "it cannot follow")
            });
            if is_over {
                return;
            }
            let is_ready = |state: &State| !is_own(state) || request.choose(state).is_some();
            drop(self.wait_for(engine, request.deadline, is_ready));
        }
    }

    /// Goes on as the primary, and says whether there was a failover. The caller is alone.
    pub(super) fn abort_failover(
        &self,
        engine: &Arc<Engine>,
        step: &mut Step,
        reason: &str,
    ) -> bool {
        let is_asking = self.state.lock().failover.as_ref().map(|it| it.is_asking);
        let Some(is_asking) = is_asking else { return false };
        tracing::warn!("FAILOVER is aborted: {reason}");
        if is_asking {
            _ = self.lead(engine, step);
        }
        self.state.lock().failover = None;
        self.changed.notify_all();
        self.update_restrictions(engine, &engine.config());
        true
    }

    /// Whether a shutdown would have to wait.
    pub fn has_online_replicas(&self) -> bool {
        self.state.lock().replicas.values().any(|it| it.is_online() && !it.handshake.is_mute)
    }

    /// Has writes wait, and gives the replicas `shutdown-timeout` to catch up before `stop` runs.
    /// Says whether the server stops. The caller holds no stripe.
    pub fn before_stopping(
        &self,
        engine: &Arc<Engine>,
        step: &mut Step,
        stop: impl FnOnce(&mut Step) -> bool,
    ) -> bool {
        let config = engine.config();
        if !self.has_online_replicas() {
            return stop(step);
        }
        let mut state = self.state.lock();
        let ticket = state.shutdown.unwrap_or_else(|| state.ticket());
        state.shutdown = Some(ticket);
        drop(state);
        let offset = step.alone(|_| {
            self.update_restrictions(engine, &config);
            let mut state = self.current(engine);
            let offset = state.history.now.offset;
            self.ask(&mut state, offset);
            offset
        });
        let lags = |it: &&Replica| it.is_online() && !it.handshake.is_mute && !it.has(offset);
        let deadline = Instant::now() + Duration::from_secs(config.shutdown_timeout);
        let state = self.wait_for(engine, Some(deadline), |state| {
            state.shutdown != Some(ticket) || !state.replicas.values().any(|it| lags(&it))
        });
        if state.shutdown != Some(ticket) {
            return false;
        }
        for replica in state.replicas.values().filter(lags) {
            tracing::warn!("Replica {} has not caught up within shutdown-timeout", replica.name());
        }
        drop(state);
        let stops = stop(step);
        if !stops {
            self.abort_shutdown(engine);
        }
        stops
    }

    /// Says whether one was waiting.
    pub fn abort_shutdown(&self, engine: &Engine) -> bool {
        let was_waiting = self.state.lock().shutdown.take().is_some();
        self.changed.notify_all();
        self.update_restrictions(engine, &engine.config());
        was_waiting
    }

    fn wait_for(
        &self,
        engine: &Engine,
        deadline: Option<Instant>,
        is_ready: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let mut state = self.current(engine);
        while !is_ready(&state) && !state.stopping && deadline.is_none_or(|it| it > Instant::now())
        {
            let until = deadline.into_iter().fold(Instant::now() + TICK, Instant::min);
            self.changed.wait_until(&mut state, until);
        }
        state
    }
}
