//! Runs the stream of a primary. Each command or transaction is one atomic step, unless the replica
//! has fallen behind: then many are, as a [batch](super::batch).

use std::sync::Arc;

use keyspace::{Source, quoted};
use resp::{Parsed, Parser, ProtocolError, Words};
use stats::Counters;
use store::{Conflict, KeyHash};

use super::batch::{Batch, Crew};
use super::{LIMITS, strip_own_prefix};
use crate::args::{Args, HashedWords};
use crate::clients::{ClientHandle, Link, Origin};
use crate::command::{Registered, Traits};
use crate::context::{Caller, Context};
use crate::engine::Engine;
use crate::execution::{Call, Window};
use crate::observers::Step;

/// With less than this waiting, the replica keeps up, and locks only the keys of each command.
const LEAST_BATCH_BYTES: usize = 128 << 10;
/// After the input was found unfit for a batch, this much of it is applied command by command.
const UNBATCHED_BYTES: usize = 256 << 10;

/// Why an applier has stopped taking commands.
#[derive(Debug)]
pub enum Halt {
    /// The rest of the input is not a whole step.
    Incomplete,
    /// The primary wants to hear how far it is, and then it can go on.
    Asked,
    /// Nothing may change for now.
    Paused,
    /// The link was closed from this side.
    Killed,
    /// The next step cannot be run, and nothing of it has been.
    Refused(String),
    /// A command has failed, so the data may no longer be the primary's.
    Diverged(String),
}

/// Hears of each step's bytes, and of the database that it leaves selected, under its stripes.
type Relay<'a> = &'a mut dyn FnMut(&[u8], u32);

/// A replica's side of its primary's stream. It is listed as a client until it is dropped.
pub struct Applier {
    step: Step,
    caller: Caller,
    /// The threads that share a batch. They start with the first one.
    crew: Option<Crew>,
    parser: Parser,
    /// How much of an open transaction at the start of the input is known not to end it.
    scanned: usize,
}

/// The calls of one step, and where in the window their words start.
#[derive(Clone, Copy)]
struct Unit<'a> {
    words: &'a [&'a [u8]],
    hashes: &'a [Option<KeyHash>],
    calls: &'a [Call],
    start: usize,
    placement: store::Placement,
}

impl<'a> Unit<'a> {
    /// Its commands, without those that only frame the stream.
    fn commands(self) -> impl Iterator<Item = (Option<Registered>, HashedWords<'a>)> {
        let Self { words, hashes, calls, mut start, placement } = self;
        calls.iter().filter_map(move |call| {
            let range = std::mem::replace(&mut start, call.words_end)..call.words_end;
            let hashed = HashedWords::new(&words[range.clone()], &hashes[range], placement);
            (!hashed.args().is_empty() && !is(call, FRAMING)).then_some((call.called, hashed))
        })
    }
}

/// The commands that only frame the stream.
const FRAMING: Traits =
    Traits::OPENS_TRANSACTION.union(Traits::RUNS_TRANSACTION).union(Traits::ASKS_FOR_ACK);

fn is(call: &Call, traits: Traits) -> bool {
    call.called.is_some_and(|called| called.command.is(traits))
}

/// Whether a transaction is open after this call.
fn leaves_open(call: &Call, was_open: bool) -> bool {
    is(call, Traits::OPENS_TRANSACTION) || was_open && !is(call, Traits::RUNS_TRANSACTION)
}

impl Applier {
    pub fn new(engine: &Arc<Engine>, origin: Origin, db: u32) -> Self {
        let handle = engine.clients.create(origin);
        handle.link.get_or_init(|| Link::Primary);
        handle.activity.db.set(db.into());
        engine.clients.admit(&handle, usize::MAX);
        let mut step =
            engine.new_step(Source::Primary, Some(&handle), engine.keyspace.stats.spare());
        step.select(db);
        let mut caller = Caller::new(engine, handle, &mut step);
        caller.client.is_nested = true;
        Self { step, caller, crew: None, parser: Parser::default(), scanned: 0 }
    }

    pub fn handle(&self) -> &Arc<ClientHandle> {
        &self.caller.client.handle
    }

    /// Those of the thread that runs it.
    pub fn counters(&self) -> &Counters {
        self.step.counters()
    }

    /// Runs steps from the start of `input`, and returns how many bytes they took.
    pub fn run(&mut self, input: &[u8], relay: Relay) -> (usize, Halt) {
        self.step.sync_clock();
        let has_workers = self.caller.config.io_threads > 1;
        let (mut used, mut batches_from) = (0, 0);
        let halt = loop {
            let before = used;
            let is_behind = input.len() - used >= LEAST_BATCH_BYTES;
            let tries_batch = has_workers && is_behind && used >= batches_from && self.scanned == 0;
            let run = if tries_batch { Self::run_batch } else { Self::run_window };
            if let Err(halt) = run(self, input, &mut used, relay) {
                break halt;
            }
            if tries_batch && used == before {
                batches_from = used + UNBATCHED_BYTES;
            }
        };
        self.handle().activity.last_active.set(self.step.now().0);
        (used, halt)
    }

    /// Runs many commands on all workers as one step, if the input starts with enough that allow it.
    fn run_batch(&mut self, input: &[u8], used: &mut usize, relay: Relay) -> Result<(), Halt> {
        let engine = Arc::clone(&self.caller.engine);
        let Some(batch) = Batch::start(&input[*used..], &engine.commands, &self.step) else {
            return Ok(());
        };
        if self.crew.is_none() {
            self.crew = Crew::new(&engine, &mut self.step);
        }
        if self.crew.is_none() {
            return Ok(());
        }
        self.lock(|ctx| ctx.step.try_lock_all())?;
        let applied = self.crew.as_mut().expect("it has started").apply(batch, &mut self.step);
        self.parser.rewind();
        self.handle().activity.commands.add(applied.commands as u64);
        self.handle().activity.db.set(self.step.db().into());
        self.commit(&input[*used..][..applied.bytes], applied.failure, relay)?;
        *used += applied.bytes;
        Ok(())
    }

    fn run_window(&mut self, input: &[u8], used: &mut usize, relay: Relay) -> Result<(), Halt> {
        if self.scanned > 0 {
            self.find_end_of_transaction(input)?;
        }
        let mut window = Window::default();
        let filled = self.fill(&mut window, input, *used);
        window.prefetch(&self.step);
        let (mut first, mut start, mut is_open) = (0, 0, false);
        for (index, call) in window.calls.iter().enumerate() {
            is_open = leaves_open(call, is_open);
            if is_open {
                continue;
            }
            let (words, hashes) = (&window.words[..], &window.hashes[..]);
            let (calls, placement) = (&window.calls[first..=index], self.step.placement());
            let unit = Unit { words, hashes, calls, start, placement };
            let outcome = self.run_unit(unit, &input[*used..call.input_end], relay);
            outcome.inspect_err(|_| self.parser.rewind())?;
            (first, start, *used) = (index + 1, call.words_end, call.input_end);
            if is(call, Traits::ASKS_FOR_ACK) {
                self.parser.rewind();
                return Err(Halt::Asked);
            }
        }
        self.scanned = window.calls.last().map_or(0, |call| call.input_end - *used);
        filled
    }

    /// Ends a window only between steps, unless the input ends.
    fn fill<'a>(
        &mut self,
        window: &mut Window<'a>,
        input: &'a [u8],
        mut at: usize,
    ) -> Result<(), Halt> {
        let mut is_open = false;
        while is_open || !window.is_full() {
            let parsed = self.parser.parse(&input[at..], LIMITS, &mut window.words);
            window.words.truncate(if parsed.is_ok() { usize::MAX } else { window.hashes.len() });
            at += size_of_command(parsed)?;
            strip_own_prefix(&mut window.words, window.hashes.len());
            window.finish_call(&self.caller.engine.commands, self.step.placement(), at);
            is_open = window.calls.last().is_some_and(|call| leaves_open(call, is_open));
        }
        Ok(())
    }

    /// Looks only at what is new, so that a transaction in many pieces takes linear time.
    fn find_end_of_transaction(&mut self, input: &[u8]) -> Result<(), Halt> {
        loop {
            let mut words = Words::new();
            let parsed = self.parser.parse(&input[self.scanned..], LIMITS, &mut words);
            self.scanned += size_of_command(parsed)?;
            if words.first().is_some_and(|name| name.eq_ignore_ascii_case(b"exec")) {
                self.scanned = 0;
                return Ok(());
            }
        }
    }

    fn run_unit(&mut self, unit: Unit, bytes: &[u8], relay: Relay) -> Result<(), Halt> {
        unit.commands().try_for_each(|(called, hashed)| check(called, hashed.args()))?;
        let commands = || unit.commands().filter_map(|(called, hashed)| Some((called?, hashed)));
        self.lock(|ctx| {
            commands().try_for_each(|(called, hashed)| ctx.lock_for(called, hashed.args()))
        })?;
        let mut ctx = self.caller.with(&mut self.step);
        let mut failure = None;
        for (called, hashed) in commands() {
            ctx.client.handle.activity.last_command.set(u64::from(called.id) + 1);
            ctx.client.handle.activity.commands.add(1);
            ctx.apply(called, hashed.args(), &mut failure);
        }
        self.commit(bytes, failure, relay)
    }

    /// Ends the step that has applied these bytes of the stream.
    #[inline]
    fn commit(
        &mut self,
        bytes: &[u8],
        mut failure: Option<String>,
        relay: Relay,
    ) -> Result<(), Halt> {
        // What its own clients have written may well make a command fail.
        if !self.caller.config.replica_read_only
            && let Some(failure) = failure.take()
        {
            tracing::warn!("The primary's data and this replica's differ: {failure}");
        }
        relay(bytes, self.step.db());
        self.step.commit();
        while let Some(time) = self.step.throttle() {
            std::thread::sleep(time);
        }
        failure.map_or(Ok(()), |failure| Err(Halt::Diverged(failure)))
    }

    /// Takes a step's stripes and begins it, unless it must not run.
    #[inline]
    fn lock(
        &mut self,
        try_lock: impl Fn(&mut Context) -> Result<(), Conflict>,
    ) -> Result<(), Halt> {
        let mut ctx = self.caller.with(&mut self.step);
        while let Err(conflict) = try_lock(&mut ctx) {
            ctx.step.resolve_blocking(conflict);
        }
        ctx.refresh_settings();
        let restrictions = &ctx.client.restrictions;
        let waits_for_disk =
            restrictions.write_error.is_some() && !ctx.config.replica_ignore_disk_write_errors;
        let halt = if restrictions.is_paused() || waits_for_disk {
            Halt::Paused
        } else if ctx.step.begin() && !ctx.client.handle.is_killed() {
            return Ok(());
        } else {
            Halt::Killed
        };
        ctx.step.release();
        Err(halt)
    }
}

impl Drop for Applier {
    fn drop(&mut self) {
        self.caller.engine.clients.remove(self.handle().id);
    }
}

fn size_of_command(parsed: Result<Parsed, ProtocolError>) -> Result<usize, Halt> {
    match parsed {
        Ok(Parsed::Borrowed(size)) => Ok(size),
        Ok(Parsed::Incomplete) => Err(Halt::Incomplete),
        Ok(Parsed::Unquoted(..)) => Err(Halt::Refused("its stream is not in RESP".into())),
        Err(fault) => Err(Halt::Refused(format!("its stream is damaged: {fault}"))),
    }
}

#[inline]
fn check(called: Option<Registered>, args: Args) -> Result<(), Halt> {
    if called.is_some_and(|it| it.command.accepts(args.len()) && it.command.is_logged()) {
        return Ok(());
    }
    Err(Halt::Refused(format!("it sends the command {}, which Russet lacks", quoted(args[0]))))
}
