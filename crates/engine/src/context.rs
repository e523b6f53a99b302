//! All that a handler works with, and the one way in which a handler is called.

use std::sync::Arc;

use resp::Reply;
use store::Conflict;

use crate::acl::Login;
use crate::args::Args;
use crate::client::Client;
use crate::clock::{Clock, NANOS_PER_MILLI, Now};
use crate::command::flags::{SILENCES, WRITE};
use crate::command::{Command, Registered};
use crate::config::Config;
use crate::db::Db;
use crate::effects::Rewrite;
use crate::engine::{Engine, Mode};
use crate::error::{Error, Result};
use crate::peer::Peer;
use crate::pubsub::Kind;
use crate::restrictions::Restrictions;
use crate::routing::Routing;
use crate::staging::Staging;
use crate::stats::{Counters, Stat};

/// Its parts are separate fields, so that a handler can reply while it holds a value.
pub struct Context {
    pub db: Db,
    pub reply: Reply,
    pub log: Rewrite,
    pub config: Arc<Config>,
    pub client: Client,
    pub engine: Arc<Engine>,
    /// The command that is running.
    pub(crate) running: Option<Registered>,
    /// A blocked command is being run again, by the client that made its key ready.
    pub(crate) woken: Option<Woken>,
    /// Its stripes are those of this keyspace.
    pub(crate) staging: Option<Arc<Staging>>,
    pub(crate) clock: Clock,
    /// The clock's last reading, which is when the running command started.
    pub(crate) nanos: u64,
    /// When the command, or the transaction around it, started.
    pub(crate) frozen_nanos: u64,
    /// The engine has restrictions that any command may meet.
    pub(crate) restricted: bool,
    /// A command with one of these flags needs checks all the same.
    pub(crate) checked_flags: u32,
    pub(crate) restrictions: Arc<Restrictions>,
    /// In a cluster, that of the restrictions.
    pub(crate) routing: Option<Arc<Routing>>,
    pub(crate) worker: usize,
    /// 0 for none.
    pub(crate) memory_limit: usize,
    pub(crate) memory_batch: usize,
    /// The last attempt to make room has failed.
    pub(crate) found_no_room: bool,
    pub(crate) is_monitored: bool,
    /// A command that takes less is only counted.
    pub(crate) observed_nanos: u64,
    keeps_histograms: bool,
    pub(crate) config_version: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Woken {
    Served,
    BlockedAgain { retry_at: Option<u64> },
}

impl Context {
    /// `worker` is `None` on any other thread, whose context has every right.
    pub(crate) fn new(engine: &Arc<Engine>, peer: Arc<Peer>, worker: Option<usize>) -> Self {
        let (config_version, config) = (engine.config_version(), engine.config());
        let mut ctx = Self {
            db: Db::new(engine, Arc::clone(engine.stats.of(worker)), &config, peer.id),
            reply: Reply::default(),
            log: Rewrite::default(),
            client: Client::new(peer, Login::of_server(&engine.acl)),
            config,
            engine: Arc::clone(engine),
            running: None,
            woken: None,
            staging: None,
            clock: Clock::new(),
            nanos: 0,
            frozen_nanos: 0,
            restricted: false,
            checked_flags: 0,
            restrictions: engine.restrictions(),
            routing: None,
            worker: worker.unwrap_or(0),
            memory_limit: 0,
            memory_batch: 0,
            found_no_room: false,
            is_monitored: false,
            observed_nanos: 0,
            keeps_histograms: false,
            config_version,
        };
        if worker.is_some() {
            ctx.client.is_connected = true;
            ctx.greet();
        }
        ctx.apply_config();
        ctx
    }

    #[inline(always)]
    pub fn counters(&self) -> &Counters {
        &self.db.scope.counters
    }

    /// The name of the running command, for error texts.
    pub fn command_name(&self) -> &'static str {
        self.running.map_or("", |running| running.command.name)
    }

    /// The error for a number of arguments that the declared arity lets through.
    pub fn wrong_arity(&self) -> Error {
        Error::Arity(self.command_name())
    }

    /// Replies with an error. A handler needs this only for one inside a larger reply.
    #[cold]
    pub fn reply_error(&mut self, error: &Error) {
        let text = error.to_string();
        if !matches!(error, Error::Counted(_)) {
            self.counters().add(Stat::Errors, 1);
            self.engine.stats.count_error(&text);
        }
        self.reply.error(&text);
    }

    #[inline(always)]
    pub(crate) fn has_current_config(&self) -> bool {
        self.config_version == self.engine.config_version()
    }

    #[inline(always)]
    pub(crate) fn refresh_config(&mut self) {
        if !self.has_current_config() {
            self.config_version = self.engine.config_version();
            self.config = self.engine.config();
            self.apply_config();
        }
    }

    #[cold]
    fn apply_config(&mut self) {
        if !self.renew_login() && !self.client.closing {
            self.client.peer.kill();
        }
        self.restrictions = self.engine.restrictions();
        self.routing = self.restrictions.routing.0.clone();
        if self.routing.is_some() && !self.client.subscriptions[Kind::Shard as usize].is_empty() {
            self.client.peer.signal();
        }
        let is_replica = self.restrictions.replica.is_some();
        self.db.scope.configure(&self.config, is_replica);
        self.restricted = self.restrictions.are_general(&self.config);
        self.checked_flags = SILENCES | if is_replica { WRITE } else { 0 };
        self.db.scope.keeps_expired = is_replica || self.restrictions.is_paused();
        self.db.scope.owns_deadlines =
            is_replica && !self.config.replica_read_only && self.client.is_connected;
        let evicts = !(is_replica && self.config.replica_ignore_maxmemory);
        self.memory_limit = if evicts { self.config.maxmemory as usize } else { 0 };
        self.memory_batch = self.engine.memory.batch(self.memory_limit);
        self.is_monitored = self.engine.monitors.is_watched();
        self.observed_nanos = self.least_observed_nanos();
        self.keeps_histograms = self.config.latency_tracking;
        let hard = self.config.client_output_buffer_limit.normal.hard;
        self.reply.set_limit((hard > 0 && self.client.is_connected).then_some(hard));
    }

    /// Starts a batch, or a round of the timer.
    #[inline]
    pub(crate) fn sync_clock(&mut self) {
        self.nanos = self.clock.sync();
        self.freeze_time();
    }

    /// Sets the time that the next command sees, with all that it runs.
    #[inline(always)]
    pub(crate) fn freeze_time(&mut self) {
        self.frozen_nanos = self.nanos;
        self.db.scope.now = Now::at(self.nanos / NANOS_PER_MILLI);
    }

    /// Moves the time on for a step that has waited for a stripe; see [`Now::after_waiting`].
    pub(crate) fn catch_up_with_clock(&mut self, first_kept: u64) {
        self.nanos = self.clock.sync();
        self.frozen_nanos = self.nanos;
        self.db.scope.now = self.db.now().after_waiting(self.nanos / NANOS_PER_MILLI, first_kept);
    }

    /// The longest string that a command may make.
    #[inline]
    pub(crate) fn max_string_len(&self) -> usize {
        /// A file or a primary may have had any limit. This one only stops what is surely damage.
        const REPLAYED: usize = 1 << 40;
        if self.db.now().is_replaying() { REPLAYED } else { self.config.proto_max_bulk_len }
    }

    /// Starts an atomic step, once its stripes are held. Says whether the server still runs.
    #[inline(always)]
    pub(crate) fn begin(&mut self) -> bool {
        self.freeze_time();
        self.refresh_mode()
    }

    #[inline(always)]
    pub(crate) fn refresh_mode(&mut self) -> bool {
        let mut mode = self.engine.mode();
        if self.db.scope.is_loading() {
            mode -= Mode::RECORDING;
        }
        (self.db.scope.mode, self.log.enabled) = (mode, mode.intersects(Mode::RECORDING));
        !mode.contains(Mode::STOPPED)
    }

    /// Tries for every stripe that a command may touch.
    #[inline(always)]
    pub(crate) fn lock_for(
        &mut self,
        command: &Command,
        args: Args,
    ) -> std::result::Result<(), Conflict> {
        let writes = command.has(WRITE);
        for key in args.declared_keys() {
            self.db.try_lock(key.hash.stripe())?;
            if writes {
                self.db.try_lock_destinations(key)?;
            }
        }
        command.locker.map_or(Ok(()), |locker| locker(self, args))
    }

    /// Runs a command whose stripes are held, and counts it.
    #[inline(always)]
    pub(crate) fn call(
        &mut self,
        called: Registered,
        args: Args,
    ) -> std::result::Result<(), Conflict> {
        let started = self.nanos;
        self.run_handler(called, args)?;
        self.nanos = self.clock.read();
        let counters = self.counters();
        let own = &counters.commands[usize::from(called.id)];
        own.calls.add(1);
        let nanos = self.nanos.saturating_sub(started);
        own.nanos.add(nanos);
        counters.add(Stat::Commands, 1);
        if self.keeps_histograms {
            own.histogram.get_or_init(Box::default).add(nanos);
        }
        if nanos >= self.observed_nanos {
            self.observe(called, args, nanos);
        }
        Ok(())
    }

    /// Runs a handler, turns its failure into the only reply, and notes its effects.
    #[inline(always)]
    pub(crate) fn run_handler(
        &mut self,
        called: Registered,
        args: Args,
    ) -> std::result::Result<(), Conflict> {
        let mark = self.reply.mark();
        self.running = Some(called);
        self.db.scope.writes = called.command.has(WRITE);
        if self.log.enabled && self.db.scope.writes {
            let is_logging = self.db.scope.mode.contains(Mode::LOGGING);
            if is_logging { &self.engine.log } else { &self.engine.feed }.expect_step();
        }
        let result = (called.command.handler)(self, args);
        if self.db.scope.changes > 0 || self.log.enabled {
            self.record_effects(args);
        }
        if result.is_err() || self.reply.overflowed() {
            return self.fail(called, mark, result);
        }
        Ok(())
    }

    #[cold]
    fn fail(
        &mut self,
        called: Registered,
        mark: resp::Mark,
        result: Result,
    ) -> std::result::Result<(), Conflict> {
        self.reply.truncate(mark);
        match result {
            Err(Error::Conflict(conflict)) if !self.client.nested => return Err(conflict),
            Err(error) => self.reply_error(&error),
            // Nobody reads the reply to a command from a file or a primary.
            Ok(()) if self.db.now().is_replaying() && !self.client.scripted => return Ok(()),
            Ok(()) if self.config.client_output_buffer_limit.normal.hard > 0 => {
                self.client.peer.kill_for_output(self.counters());
            }
            Ok(()) => self.reply_error(&Error::ReplyTooLarge),
        }
        self.counters().commands[usize::from(called.id)].failed.add(1);
        Ok(())
    }

    /// Ends an atomic step: serves the clients that it has woken, logs it, and unlocks.
    #[inline(always)]
    pub(crate) fn commit(&mut self) {
        self.settle();
        self.db.release();
    }

    /// All of [`Self::commit`] but the unlocking.
    #[inline(always)]
    pub(crate) fn settle(&mut self) {
        while !(self.db.scope.ready.is_empty() & self.db.scope.notes.is_empty()) {
            self.db.append_entries();
            self.serve_waiters();
        }
        if self.db.scope.is_dirty {
            self.tidy();
        }
        if self.log.enabled {
            self.append_to_log();
        }
    }

    #[inline]
    fn tidy(&mut self) {
        self.db.scope.is_dirty = false;
        self.meter();
        if !self.db.scope.changed_keys.is_empty() {
            self.broadcast_changes();
        }
        if self.db.scope.is_hiding {
            self.db.stop_hiding();
        }
    }
}
