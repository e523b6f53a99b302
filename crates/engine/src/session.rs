//! One connection's side of the engine: bytes in, replies out. This is the hot path.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use resp::{Limits, Parsed, Parser, ProtocolError, Reply};
use store::{Conflict, Fitted};

use crate::args::HashedWords;
use crate::clock::NANOS_PER_MILLI;
use crate::config::{Config, OutputBufferLimit};
use crate::context::Context;
use crate::effects::Seen;
use crate::engine::Engine;
use crate::error::Error;
use crate::intake::Intake;
use crate::peer::{Origin, Peer};
use crate::routing::Claim;
use crate::stats::{Counters, Stat};
use crate::window::Window;

/// The longest argument, however high `proto-max-bulk-len` is set.
const MAX_BULK: usize = i32::MAX as usize;
/// After this much output or time, the replies are sent and other connections get a turn.
const BATCH_BYTES: usize = 128 * 1024;
const BATCH_NANOS: u64 = NANOS_PER_MILLI;

/// As in Redis, replies of up to this much break no limit if the socket takes them.
const FREE_OUTPUT: usize = 16 * 1024;

/// A client whose buffers are smaller is left to the periodic check of `maxmemory-clients`.
const LARGE_BUFFER: usize = 64 * 1024;

/// What the connection should do after sending the replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Wait for more input or a signal.
    Read,
    /// Let others run, and come back.
    Yield,
    /// Await [`Session::resolve`], and come back at once.
    Resolve(Conflict),
    /// Wait for a signal, or for this long. A client that goes meanwhile is to be killed.
    Blocked(Option<Duration>),
    /// Wait for a signal, or for this long, and then go on with what the client has sent.
    Wait(Option<Duration>),
    Close,
}

impl From<Conflict> for Step {
    fn from(conflict: Conflict) -> Self {
        Self::Resolve(conflict)
    }
}

pub struct Session {
    /// Apart from the context's, so that the table can be borrowed beside it.
    engine: Arc<Engine>,
    parser: Parser,
    /// Boxed, because a connection's task has room for its session several times over.
    ctx: Box<Context>,
}

/// Why a window took no more commands.
enum Stop {
    Full,
    Incomplete,
    Unquoted(usize, Vec<Vec<u8>>),
    Broken(ProtocolError),
}

impl Session {
    /// The room to leave after a large word, for the options that may follow it.
    pub const MARGIN: usize = Intake::MARGIN;

    /// A session for a new connection, unless there are `maxclients` already.
    pub fn open(engine: &Arc<Engine>, origin: Origin) -> Option<Self> {
        let worker = origin.worker;
        let ctx = Box::new(Context::new(engine, engine.peers.create(origin), Some(worker)));
        let admitted = engine.peers.admit(&ctx.client.peer, ctx.config.maxclients);
        let stat = if admitted { Stat::Connections } else { Stat::RejectedConnections };
        engine.stats.of(None).add(stat, 1);
        admitted.then(|| Self { engine: Arc::clone(engine), parser: Parser::default(), ctx })
    }

    #[inline]
    pub fn peer(&self) -> &Arc<Peer> {
        &self.ctx.client.peer
    }

    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    #[inline]
    pub fn config(&self) -> &Config {
        &self.ctx.config
    }

    #[inline]
    pub fn counters(&self) -> &Counters {
        self.ctx.counters()
    }

    /// The replies so far, for the connection to send and clear.
    #[inline]
    pub fn reply(&mut self) -> &mut Reply {
        &mut self.ctx.reply
    }

    /// For the start of a turn. Among many connections, one's state has left the cache by then.
    #[inline]
    pub fn prefetch(&self) {
        store::prefetch_whole(&*self.ctx);
        store::prefetch_whole(&**self.peer());
    }

    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.ctx.client.subscribed
    }

    pub fn output_limit(&self) -> OutputBufferLimit {
        self.config().client_output_buffer_limit.of(self.is_subscribed())
    }

    /// Notes how much output the socket has not taken, and kills a client that is over its limit.
    pub fn note_backlog(&self, bytes: usize) {
        self.peer().activity.output_bytes.set(bytes as u64);
        self.peer().enforce(self.output_limit(), bytes, self.counters());
        if bytes > LARGE_BUFFER {
            self.ctx.evict_if_too_large();
        }
    }

    /// Notes how much input waits, and kills a client that is over its limit.
    #[inline]
    pub fn note_input(&self, bytes: usize) {
        /// What Redis allows before AUTH.
        const STRANGERS_LIMIT: usize = 1024 * 1024;
        let (peer, known) = (self.peer(), self.ctx.is_authenticated());
        peer.activity.input_bytes.set(bytes as u64);
        let limit = if known { self.config().client_query_buffer_limit } else { STRANGERS_LIMIT };
        if bytes + peer.activity.queued_bytes.get() as usize > limit && !peer.is_killed() {
            peer.kill_for(
                "its query buffer limit",
                Stat::InputLimitDisconnections,
                self.counters(),
            );
        } else if bytes > LARGE_BUFFER {
            self.ctx.evict_if_too_large();
        }
    }

    /// Runs commands from the start of `input`, and returns how many bytes they took.
    pub fn run(&mut self, input: &[u8]) -> (usize, Step) {
        self.ctx.sync_clock();
        self.ctx.begin_turn();
        let (mut used, started) = (0, self.ctx.nanos);
        let step = loop {
            if let Some(step) = self.ctx.attend() {
                break step;
            }
            if used == input.len() {
                break Step::Read;
            }
            if self.ctx.nanos > started + BATCH_NANOS {
                break Step::Yield;
            }
            if let Some(step) = self.run_window(input, &mut used) {
                break step;
            }
        };
        if !matches!(step, Step::Resolve(_)) {
            self.ctx.db.release();
        }
        if used > 0 || !matches!(step, Step::Resolve(_) | Step::Yield) {
            self.peer().end_turn();
        }
        if self.ctx.reply.len() > FREE_OUTPUT {
            self.check_output();
        }
        if used > 0 {
            self.peer().activity.last_active.set(self.ctx.db.now().0);
            self.ctx.free_log_buffers();
        }
        (used, step)
    }

    /// As [`Self::run`], but a string that is stored may keep the buffer.
    pub fn run_fitted(&mut self, input: &Fitted) -> (usize, Step) {
        self.ctx.db.scope.intake.offered = Some(input.clone());
        let outcome = self.run(input.whole());
        self.ctx.db.scope.intake.offered = None;
        outcome
    }

    /// Whether a string that could have kept a fitted buffer has just been stored from `input`.
    #[inline]
    pub fn has_stored_large(&mut self, input: &[u8]) -> bool {
        self.ctx.db.scope.intake.has_stored_from(input)
    }

    /// Where the word will lie that keeps the request in `input` from being run.
    pub fn awaited_word(&self, input: &[u8]) -> Option<Range<usize>> {
        self.parser.awaited_word(input, self.limits())
    }

    #[inline(always)]
    fn limits(&self) -> Limits {
        let max_bulk = self.ctx.config.proto_max_bulk_len.min(MAX_BULK);
        Limits { max_bulk, authenticated: self.ctx.is_authenticated() }
    }

    /// Replies that reach the hard limit are not sent, even if the socket could take them.
    #[inline(never)]
    fn check_output(&self) {
        if (1..=self.ctx.reply.len()).contains(&self.output_limit().hard) {
            self.peer().kill_for_output(self.counters());
        }
    }

    /// What the replies so far have seen of the log, and may not be sent before it is durable.
    #[inline]
    pub fn seen(&mut self) -> &mut Seen {
        &mut self.ctx.db.scope.journal.seen
    }

    /// What the replies so far rest on in a cluster.
    #[inline]
    pub fn claim(&mut self) -> &mut Claim {
        &mut self.ctx.db.scope.claim
    }

    /// Waits until a conflict is worth another [`Self::run`].
    /// A signal ends the wait too, as the stripe may be a busy script's.
    pub async fn resolve(&mut self, conflict: Conflict) {
        let (peer, mut resolved) = (&self.ctx.client.peer, pin!(self.ctx.db.resolve(conflict)));
        poll_fn(|context| match resolved.as_mut().poll(context) {
            Poll::Pending if !peer.is_signalled() => Poll::Pending,
            _ => Poll::Ready(()),
        })
        .await;
    }

    /// Releases the stripes that [`Self::resolve`] has won, if [`Self::run`] is not to follow.
    #[inline]
    pub fn let_go(&mut self) {
        self.ctx.db.release();
    }

    /// Takes the client out of everything that it has joined.
    pub async fn close(mut self) {
        self.peer().kill();
        self.engine.peers.remove(self.peer().id);
        self.ctx.stop_listening();
        while let Err(conflict) = self.try_leave_keys() {
            self.ctx.db.resolve(conflict).await;
        }
    }

    fn try_leave_keys(&mut self) -> Result<(), Conflict> {
        self.ctx.try_lock_watched()?;
        self.ctx.leave_queues()?;
        self.ctx.unwatch();
        self.ctx.commit();
        Ok(())
    }

    fn run_window(&mut self, input: &[u8], used: &mut usize) -> Option<Step> {
        let mut window = Window::default();
        let stop = self.fill(&mut window, input, *used);
        if let Some(step) = self.run_calls(&window, used) {
            self.parser.rewind();
            return Some(step);
        }
        match stop {
            Stop::Full => None,
            Stop::Incomplete => self.ctx.attend().or(Some(Step::Read)),
            Stop::Unquoted(size, words) => {
                let mut window = Window::default();
                window.words.extend(words.iter().map(Vec::as_slice));
                window.finish_call(&self.engine, *used + size);
                self.run_calls(&window, used)
            }
            // An earlier command may change the limits, so a fault counts only when it is first.
            Stop::Broken(_) if !window.calls.is_empty() => None,
            Stop::Broken(fault) => {
                let address = &self.peer().origin.address;
                tracing::debug!(
                    "Protocol error from client {address}: {}",
                    fault.to_string().escape_debug()
                );
                self.ctx.reply_error(&Error::message(format!("Protocol error: {fault}")));
                self.ctx.client.closing = true;
                Some(Step::Close)
            }
        }
    }

    #[inline(always)]
    fn fill<'a>(&mut self, window: &mut Window<'a>, input: &'a [u8], mut at: usize) -> Stop {
        let limits = self.limits();
        while !window.is_full() {
            match self.parser.parse(&input[at..], limits, &mut window.words) {
                Ok(Parsed::Borrowed(size)) => at += size,
                Ok(Parsed::Unquoted(size, words)) => return Stop::Unquoted(size, words),
                Ok(Parsed::Incomplete) => return Stop::Incomplete,
                Err(fault) => {
                    window.words.truncate(window.hashes.len());
                    self.parser.rewind();
                    return Stop::Broken(fault);
                }
            }
            window.finish_call(&self.engine, at);
        }
        Stop::Full
    }

    fn run_calls(&mut self, window: &Window, used: &mut usize) -> Option<Step> {
        let (ctx, words, hashes) = (&mut *self.ctx, &window.words[..], &window.hashes[..]);
        window.prefetch(&ctx.db);
        if window.calls.len() > 1 {
            ctx.nanos = ctx.clock.read();
        }
        let mut start = 0;
        for call in &window.calls {
            if let Some(step) = ctx.attend() {
                return Some(step);
            }
            let range = start..call.words_end;
            let hashed =
                HashedWords::new(&words[range.clone()], &hashes[range], ctx.db.scope.placement);
            let args = hashed.args();
            if !args.is_empty() {
                if let Err(step) = ctx.dispatch(call.called, args) {
                    return Some(step);
                }
                ctx.client.peer.activity.commands.add(1);
            }
            (start, *used) = (call.words_end, call.input_end);
        }
        None
    }
}

impl Context {
    /// Leaves all that sends the client pushes.
    pub(crate) fn stop_listening(&mut self) {
        self.unsubscribe_from_everything();
        self.set_tracking(None);
        self.set_monitoring(false);
    }

    /// Deals with all that comes between two commands. A step means that no command may run now.
    #[inline(always)]
    fn attend(&mut self) -> Option<Step> {
        self.refresh_config();
        let client = &self.client;
        let unusual = client.peer.is_signalled()
            | client.closing
            | client.waiter.is_some()
            | client.promised.is_some()
            | client.resumption.is_some()
            | self.db.scope.throttled
            | (self.reply.len() >= BATCH_BYTES);
        if unusual { self.attend_to_the_unusual() } else { None }
    }

    #[inline(never)]
    fn attend_to_the_unusual(&mut self) -> Option<Step> {
        if self.client.peer.is_signalled() {
            self.client.peer.clear_signal();
            // A blocked client's pushes are put in order with its answer.
            if self.client.waiter.is_none() {
                self.client.peer.take_mail(&mut self.reply);
            }
            self.refresh_config();
            self.leave_moved_channels();
        }
        if self.client.closing || self.client.peer.is_killed() {
            // Whoever has read its last reply counts on it being gone.
            self.client.peer.leave();
            self.stop_listening();
            return Some(Step::Close);
        }
        self.check_waiter()
            .or_else(|| self.check_promise())
            .or_else(|| self.check_resumption())
            .or_else(|| self.wait_for_snapshot().map(|time| Step::Wait(Some(time))))
            .or((self.reply.len() >= BATCH_BYTES).then_some(Step::Yield))
    }
}
