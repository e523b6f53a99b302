//! One turn of a connection: it parses its input a window at a time, and dispatches each command.
//! This is the hot path.

use config::Config;
use keyspace::{Error, NANOS_PER_MILLI};
use resp::{Limits, Parsed, Parser, ProtocolError};

use crate::args::HashedWords;
use crate::client::{Client, Wait};
use crate::context::{Context, expect_work};
use crate::execution::Window;

/// The longest argument, however high `proto-max-bulk-len` is set.
const MAX_BULK: usize = i32::MAX as usize;
/// After this much output or time, the replies are sent and other connections get a turn.
const TURN_BYTES: usize = 128 * 1024;
const TURN_NANOS: u64 = NANOS_PER_MILLI;

/// Why a window took no more commands.
enum Stop {
    Full,
    Incomplete,
    Unquoted(usize, Vec<Vec<u8>>),
    Broken(ProtocolError),
}

#[inline(always)]
pub(super) fn limits(client: &Client, config: &Config) -> Limits {
    let max_bulk = config.proto_max_bulk_len.min(MAX_BULK);
    Limits { max_bulk, authenticated: client.login.is_authenticated() }
}

impl Context<'_> {
    #[inline(always)]
    pub(super) fn take_turn(&mut self, parser: &mut Parser, input: &[u8]) -> (usize, Wait) {
        if self.client.handle.is_paused() {
            self.client.handle.resume();
        }
        let ends_at = self.step.nanos() + TURN_NANOS;
        let mut used = 0;
        let mut wait = loop {
            if let Some(wait) = self.attend() {
                break wait;
            }
            if used == input.len() {
                break Wait::Input;
            }
            if self.step.nanos() > ends_at {
                break Wait::Turn;
            }
            if let Some(wait) = self.run_window(parser, input, &mut used) {
                break wait;
            }
        };
        if !matches!(wait, Wait::Lock(_)) {
            self.step.release();
        }
        if used > 0 || !matches!(wait, Wait::Lock(_) | Wait::Turn) {
            self.client.handle.end_turn();
        }
        if used > 0 {
            self.client.handle.activity.last_active.set(self.step.now().0);
            self.free_log_buffers();
        }
        if let Some(counters) = self.client.worker_counters.take() {
            self.step.replace_counters(counters);
        }
        // After a long command this thread may no longer be the worker. Yielding takes the task back.
        if wait == Wait::Input && self.step.nanos() > ends_at {
            wait = Wait::Turn;
        }
        (used, wait)
    }

    fn run_window(&mut self, parser: &mut Parser, input: &[u8], used: &mut usize) -> Option<Wait> {
        let mut window = Window::default();
        let stop = self.fill(parser, &mut window, input, *used);
        if let Some(wait) = self.run_calls(&window, used) {
            parser.rewind();
            return Some(wait);
        }
        match stop {
            Stop::Full => None,
            Stop::Incomplete => self.attend().or(Some(Wait::Input)),
            Stop::Unquoted(size, words) => {
                let mut window = Window::default();
                window.words.extend(words.iter().map(Vec::as_slice));
                window.finish_call(&self.engine.commands, self.step.placement(), *used + size);
                self.run_calls(&window, used)
            }
            // An earlier command may change the limits, so a fault counts only when it is first.
            Stop::Broken(_) if !window.calls.is_empty() => None,
            Stop::Broken(fault) => {
                let address = &self.client.handle.origin.address;
                tracing::debug!(
                    "Protocol error from client {address}: {}",
                    fault.to_string().escape_debug()
                );
                self.reply_error(&Error::message(format!("Protocol error: {fault}")));
                self.client.closing = true;
                Some(Wait::Close)
            }
        }
    }

    #[inline(always)]
    fn fill<'a>(
        &self,
        parser: &mut Parser,
        window: &mut Window<'a>,
        input: &'a [u8],
        mut at: usize,
    ) -> Stop {
        let limits = limits(self.client, self.config);
        let (commands, placement) = (&self.engine.commands, self.step.placement());
        while !window.is_full() {
            match parser.parse(&input[at..], limits, &mut window.words) {
                Ok(Parsed::Borrowed(size)) => at += size,
                Ok(Parsed::Unquoted(size, words)) => return Stop::Unquoted(size, words),
                Ok(Parsed::Incomplete) => return Stop::Incomplete,
                Err(fault) => {
                    window.words.truncate(window.hashes.len());
                    parser.rewind();
                    return Stop::Broken(fault);
                }
            }
            window.finish_call(commands, placement, at);
        }
        expect_work(window.words.len());
        Stop::Full
    }

    fn run_calls(&mut self, window: &Window, used: &mut usize) -> Option<Wait> {
        let (words, hashes) = (&window.words[..], &window.hashes[..]);
        let placement = self.step.placement();
        window.prefetch(self.step);
        if window.calls.len() > 1 {
            self.step.read_clock();
        }
        let mut start = 0;
        for call in &window.calls {
            if let Some(wait) = self.attend() {
                return Some(wait);
            }
            let range = start..call.words_end;
            let hashed = HashedWords::new(&words[range.clone()], &hashes[range], placement);
            let args = hashed.args();
            if !args.is_empty() {
                let replied = self.reply.len();
                if let Err(wait) = self.dispatch(call.called.as_ref(), args) {
                    return Some(wait);
                }
                self.client.handle.activity.commands.add(1);
                let (request, reply) =
                    (call.input_end - *used, self.reply.len().saturating_sub(replied));
                if request.max(reply) >= self.client.observed_bytes
                    && let Some(called) = &call.called
                {
                    self.log_if_large(called.command, args, request, reply);
                }
            }
            start = call.words_end;
            *used = call.input_end;
        }
        None
    }

    /// Deals with all that comes between two commands. A wait means that no command may run now.
    #[inline(always)]
    fn attend(&mut self) -> Option<Wait> {
        self.refresh_settings();
        let client = &self.client;
        let unusual = client.handle.is_signalled()
            | client.closing
            | client.waiter.is_some()
            | client.deferred_reply.is_some()
            | client.resumption.is_some()
            | self.step.is_throttled()
            | (self.reply.len() >= TURN_BYTES);
        if unusual { self.attend_to_the_unusual() } else { None }
    }

    #[inline(never)]
    fn attend_to_the_unusual(&mut self) -> Option<Wait> {
        if self.client.handle.is_signalled() {
            self.client.handle.clear_signal();
            // A blocked client's pushes are put in order with its answer.
            if self.client.waiter.is_none() {
                self.client.handle.take_pushes(self.reply);
            }
            self.refresh_settings();
            self.leave_moved_channels();
        }
        if self.client.closing || self.client.handle.is_killed() {
            // Whoever has read its last reply counts on it being gone.
            self.client.handle.leave();
            self.stop_listening();
            return Some(Wait::Close);
        }
        self.check_waiter()
            .or_else(|| self.check_deferred_reply())
            .or_else(|| self.check_resumption())
            .or_else(|| self.step.throttle().map(|time| Wait::Signal(Some(time))))
            .or((self.reply.len() >= TURN_BYTES).then_some(Wait::Turn))
    }
}
