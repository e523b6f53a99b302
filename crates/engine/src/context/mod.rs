//! What a handler works with.

mod describe;
mod effects;
mod payload;
mod settings;

use std::sync::Arc;

use config::Config;
pub use effects::Rewrite;
use keyspace::{Error, Source, threads};
use resp::Reply;
use stats::Counters;

use crate::acl::Login;
use crate::client::Client;
use crate::clients::{ClientHandle, Link, Origin};
use crate::engine::Engine;
use crate::observers::Step;

/// A command that is about to go through more elements than this leaves its worker first. Most take
/// 20 to 50 nanoseconds for each.
const LONG_WORK: usize = 20_000;

/// A view of a step and of a client, for the length of a command.
///
/// Its parts are separate fields, so that a handler can reply while it holds a value. The two need not
/// belong together: a blocked command runs in the step of the client that has woken it.
pub struct Context<'a> {
    pub step: &'a mut Step,
    pub client: &'a mut Client,
    pub reply: &'a mut Reply,
    /// What the running command logs in place of itself.
    pub log: &'a mut Rewrite,
    pub config: &'a mut Arc<Config>,
    pub engine: &'a Arc<Engine>,
}

/// Owns all that a [`Context`] shows but the step.
pub(crate) struct Caller {
    pub(crate) client: Client,
    pub(crate) reply: Reply,
    log: Rewrite,
    pub(crate) config: Arc<Config>,
    pub(crate) engine: Arc<Engine>,
}

impl Caller {
    /// It has every right until it is logged in as a user.
    pub(crate) fn new(engine: &Arc<Engine>, handle: Arc<ClientHandle>, step: &mut Step) -> Self {
        let mut caller = Self {
            client: Client::new(handle, Login::of_server(&engine.acl), engine.restrictions()),
            reply: Reply::default(),
            log: Rewrite::default(),
            config: Arc::clone(step.config()),
            engine: Arc::clone(engine),
        };
        caller.with(step).take_up_settings();
        caller
    }

    /// For commands that come from no connection.
    pub(crate) fn of_server(engine: &Arc<Engine>, step: &mut Step) -> Self {
        Self::new(engine, Arc::new(ClientHandle::new(0, Origin::default())), step)
    }

    #[inline(always)]
    pub(crate) fn with<'a>(&'a mut self, step: &'a mut Step) -> Context<'a> {
        let Self { client, reply, log, config, engine } = self;
        Context { step, client, reply, log, config, engine }
    }
}

/// Says that the running command is about to go through this many elements. If that will take long,
/// another thread takes over the worker's other connections.
///
/// The command keeps the worker's counters, so a count of that instant may be lost. Work that counts
/// much calls [`Context::leave_worker`].
#[inline(always)]
pub fn expect_work(elements: usize) {
    if elements > LONG_WORK {
        threads::leave_worker();
    }
}

/// Writes an error, and counts it in a step's statistics.
#[cold]
pub(crate) fn reply_error(reply: &mut Reply, error: &Error, step: &Step) {
    let text = error.to_string();
    if !matches!(error, Error::Counted(_)) {
        step.keyspace().stats.count_error(step.counters(), &text);
    }
    reply.error(&text);
}

impl Context<'_> {
    #[inline(always)]
    pub fn counters(&self) -> &Counters {
        self.step.counters()
    }

    /// Lets go of a reader's keys, so that it can go on with a copy while others use them. It keeps
    /// them where its step is not over: in a transaction or a script, and for a client that is tracked.
    pub fn release_keys_early(&mut self) {
        if !self.client.is_nested && self.client.tracker.is_none() && !self.step.holds_all() {
            self.step.commit();
        }
    }

    /// For a command that goes through many stripes: lets go of those that it has visited, if it may.
    ///
    /// A command that has queued for a stripe and started over keeps all that it has. Otherwise it might
    /// never get past a busy stripe.
    pub fn leave_stripes(&mut self) {
        if !self.client.is_nested && !self.step.has_waited() && !self.step.holds_all() {
            self.step.commit();
        }
    }

    /// The name of the running command, for error texts.
    pub fn command_name(&self) -> &'static str {
        self.client.running.map_or("", |running| running.command.name)
    }

    /// The error for a number of arguments that the declared arity lets through.
    pub fn wrong_arity(&self) -> Error {
        Error::Arity(self.command_name())
    }

    /// Replies with an error. A handler needs this only for one inside a larger reply.
    pub fn reply_error(&mut self, error: &Error) {
        reply_error(self.reply, error, self.step);
    }

    /// The longest string that a command may make.
    #[inline]
    pub fn max_string_len(&self) -> usize {
        /// A file or a primary may have had any limit. This one only stops what is surely damage.
        const REPLAYED: usize = 1 << 40;
        if self.step.source().is_replayed() { REPLAYED } else { self.config.proto_max_bulk_len }
    }

    /// Whether the running command may wait. Inside a transaction or a script it may not.
    pub fn can_block(&self) -> bool {
        !self.client.is_nested
    }

    /// Puts the pushes that have come before what it replies next.
    pub fn flush_pushes(&mut self) {
        if !self.client.is_nested {
            self.client.handle.take_pushes(self.reply);
        }
    }

    /// Has another thread take over the worker's other connections, for the rest of this turn.
    #[cold]
    pub fn leave_worker(&mut self) {
        if self.step.source() == Source::Client && self.client.worker_counters.is_none() {
            // Only one thread may write the worker's counters, and that is now the other one.
            let stats = &self.engine.keyspace.stats;
            let is_console = self.client.handle.origin.is_console;
            let spare = if is_console { stats.spare_for_console() } else { stats.spare() };
            self.client.worker_counters = Some(self.step.replace_counters(spare));
            threads::leave_worker();
        }
    }

    /// Has the program take the connection over as a replica's, once its replies so far are sent.
    pub fn become_replica(&mut self) {
        self.client.handle.link.get_or_init(|| Link::Replica);
        self.client.closing = true;
    }

    /// Closes this client if it alone is over `maxmemory-clients`.
    pub(crate) fn evict_if_too_large(&self) {
        crate::engine::evict_if_too_large(&self.client.handle, self.config, self.counters());
    }
}
