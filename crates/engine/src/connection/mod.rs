//! One connection's side of the engine: bytes and the time in; replies and a [`Wait`] out.
//!
//! It does no I/O. The program reads the socket and the clock, and awaits what it is told to.

mod dispatch;
mod pause;
mod turn;

use std::future::poll_fn;
use std::mem;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use config::{Config, OutputBufferLimit};
use keyspace::Source;
use resp::{Parser, Reply};
use stats::{Counters, Stat};
use store::{BigArgument, Conflict};

use crate::client::Wait;
use crate::clients::{ClientHandle, Origin};
use crate::context::{Caller, Context};
use crate::engine::{Engine, evict_if_too_large};
use crate::observers::Step;

/// As in Redis, replies of up to this much break no limit if the socket takes them.
const FREE_OUTPUT: usize = 16 * 1024;

/// A client whose buffers are smaller is left to the periodic check of `maxmemory-clients`.
const LARGE_BUFFER: usize = 64 * 1024;

struct State {
    step: Step,
    caller: Caller,
}

/// A client's protocol state: its parser, its step, and its own half of the client.
pub struct Connection {
    parser: Parser,
    /// Boxed, because a connection's task has room for this struct several times over.
    state: Box<State>,
}

impl Connection {
    /// For a new client, unless there are `maxclients` already.
    pub fn open(engine: &Arc<Engine>, origin: Origin) -> Option<Self> {
        let stats = &engine.keyspace.stats;
        let counters = match origin.is_console {
            true => stats.spare_for_console(),
            false => Arc::clone(stats.of_worker(origin.worker)),
        };
        let handle = engine.clients.create(origin);
        handle.fixed_bytes.set(size_of::<(ClientHandle, Self, State)>() as u64);
        let mut step = engine.new_step(Source::Client, Some(&handle), counters);
        let mut caller = Caller::new(engine, handle, &mut step);
        caller.with(&mut step).greet();
        let is_admitted = engine.clients.admit(&caller.client.handle, caller.config.maxclients);
        stats
            .of_background()
            .add(if is_admitted { Stat::Connections } else { Stat::RejectedConnections }, 1);
        is_admitted
            .then(|| Self { parser: Parser::default(), state: Box::new(State { step, caller }) })
    }

    #[inline(always)]
    fn context(&mut self) -> Context<'_> {
        self.state.caller.with(&mut self.state.step)
    }

    #[inline]
    pub fn handle(&self) -> &Arc<ClientHandle> {
        &self.state.caller.client.handle
    }

    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.state.caller.engine
    }

    #[inline]
    pub fn config(&self) -> &Config {
        &self.state.caller.config
    }

    #[inline]
    pub fn counters(&self) -> &Counters {
        self.state.step.counters()
    }

    /// The replies so far, for the program to send and clear.
    #[inline]
    pub fn reply(&mut self) -> &mut Reply {
        &mut self.state.caller.reply
    }

    /// For the start of a turn. Among many connections, one's state has left the cache by then.
    #[inline]
    pub fn prefetch(&self) {
        store::prefetch_whole(&*self.state);
        store::prefetch_whole(&**self.handle());
    }

    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.state.caller.client.is_subscribed
    }

    pub fn output_limit(&self) -> OutputBufferLimit {
        self.config().client_output_buffer_limit.of(self.is_subscribed())
    }

    /// Notes how much output the socket has not taken, and kills a client that is over its limit.
    pub fn note_backlog(&self, bytes: usize) {
        self.handle().activity.output_bytes.set(bytes as u64);
        self.handle().enforce(self.output_limit(), bytes, self.counters());
        if bytes > LARGE_BUFFER {
            evict_if_too_large(self.handle(), self.config(), self.counters());
        }
    }

    /// Notes how much input waits, and kills a client that is over its limit.
    #[inline]
    pub fn note_input(&self, bytes: usize) {
        /// What Redis allows before AUTH.
        const STRANGERS_LIMIT: usize = 1024 * 1024;
        let handle = self.handle();
        handle.activity.input_bytes.set(bytes as u64);
        let is_known = self.state.caller.client.login.is_authenticated();
        let limit =
            if is_known { self.config().client_query_buffer_limit } else { STRANGERS_LIMIT };
        if bytes + handle.activity.queued_bytes.get() as usize > limit {
            handle.kill_for(
                "its query buffer limit",
                Stat::InputLimitDisconnections,
                self.counters(),
            );
        } else if bytes > LARGE_BUFFER {
            evict_if_too_large(handle, self.config(), self.counters());
        }
    }

    /// The client has hung up while a pause kept its command waiting. What it sent is still run, but
    /// it must not pop what nobody would get.
    pub fn note_hang_up_during_pause(&mut self) {
        self.state.caller.client.left_during_pause = true;
    }

    /// Runs commands from the start of `input`. Returns how many bytes they took, and what to wait for
    /// once the replies are sent.
    pub fn run(&mut self, input: &[u8], unix_time: Duration) -> (usize, Wait) {
        let State { step, caller } = &mut *self.state;
        step.set_clock(unix_time);
        let outcome = caller.with(step).take_turn(&mut self.parser, input);
        if self.reply().len() > FREE_OUTPUT {
            self.check_output();
        }
        outcome
    }

    /// As [`Self::run`], but a string that is stored may keep the buffer.
    pub fn run_big_argument(&mut self, input: &BigArgument, unix_time: Duration) -> (usize, Wait) {
        self.state.step.offer_big_argument(Some(input.clone()));
        let outcome = self.run(input.whole(), unix_time);
        self.state.step.offer_big_argument(None);
        outcome
    }

    /// Whether a string that could have kept its buffer has just been copied from `input`.
    #[inline]
    pub fn has_stored_big_argument(&mut self, input: &[u8]) -> bool {
        self.state.step.has_stored_big_argument(input)
    }

    /// Where the word will lie that keeps the request in `input` from being run.
    pub fn awaited_word(&self, input: &[u8]) -> Option<Range<usize>> {
        let caller = &self.state.caller;
        self.parser.awaited_word(input, turn::limits(&caller.client, &caller.config))
    }

    /// Replies that reach the hard limit are not sent, even if the socket could take them.
    #[inline(never)]
    fn check_output(&self) {
        if (1..=self.state.caller.reply.len()).contains(&self.output_limit().hard) {
            self.handle().kill_for_output(self.counters());
        }
    }

    /// What to wait for before the replies so far may leave: [`Wait::Aof`], and then [`Wait::Lease`].
    /// Each is returned once, so ask until there is nothing.
    #[inline(always)]
    pub fn wait_before_sending(&mut self) -> Option<Wait> {
        let State { step, caller } = &mut *self.state;
        let watermark = mem::take(step.aof_watermark());
        if watermark.sequence > 0 {
            return Some(Wait::Aof(watermark));
        }
        let replication_watermark = step.take_replication_watermark();
        if caller.client.lease.tenure == 0 {
            return None;
        }
        let mut proof = mem::take(&mut caller.client.lease);
        proof.replication_watermark = replication_watermark;
        (!caller.reply.is_empty()).then_some(Wait::Lease(proof))
    }

    /// Waits until a conflict is worth another [`Self::run`].
    /// A signal ends the wait too, as the stripe may be a busy script's.
    pub async fn resolve(&mut self, conflict: Conflict) {
        let State { step, caller } = &mut *self.state;
        let mut resolved = pin!(step.resolve(conflict));
        poll_fn(|context| match resolved.as_mut().poll(context) {
            Poll::Pending if !caller.client.handle.is_signalled() => Poll::Pending,
            _ => Poll::Ready(()),
        })
        .await;
    }

    /// Releases the stripes that [`Self::resolve`] has won, if [`Self::run`] is not to follow.
    #[inline]
    pub fn let_go(&mut self) {
        self.state.step.release();
    }

    /// Takes the client out of everything that it has joined.
    pub async fn close(mut self) {
        self.handle().kill();
        self.engine().clients.remove(self.handle().id);
        self.context().stop_listening();
        while let Err(conflict) = self.try_leave_keys() {
            self.state.step.resolve(conflict).await;
        }
    }

    fn try_leave_keys(&mut self) -> Result<(), Conflict> {
        let mut ctx = self.context();
        ctx.try_lock_watched()?;
        ctx.leave_queues()?;
        ctx.unwatch();
        ctx.step.commit();
        Ok(())
    }
}
