//! Runs the stream of a primary, each command or transaction as one atomic step.

use std::sync::Arc;

use resp::{Limits, Parsed, Parser, ProtocolError, Words};
use store::{Conflict, KeyHash};

use crate::args::{Args, HashedWords};
use crate::command::Registered;
use crate::context::Context;
use crate::engine::Engine;
use crate::error::quoted;
use crate::peer::{Link, Origin, Peer};
use crate::window::{Call, Window};

const LIMITS: Limits = Limits { max_bulk: i32::MAX as usize, authenticated: true };

/// Why a follower has stopped taking commands.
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

pub struct Follower {
    engine: Arc<Engine>,
    ctx: Context,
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
            (!hashed.args().is_empty() && !matches!(name(call), "multi" | "exec" | "replconf"))
                .then_some((call.called, hashed))
        })
    }
}

fn name(call: &Call) -> &'static str {
    call.called.map_or("", |called| called.command.name)
}

/// Whether a transaction is open after this call.
fn leaves_open(call: &Call, was_open: bool) -> bool {
    name(call) == "multi" || was_open && name(call) != "exec"
}

impl Follower {
    /// It is listed as a client until it is dropped.
    pub fn new(engine: &Arc<Engine>, origin: Origin, db: u32) -> Self {
        let mut ctx = Context::new(engine, engine.peers.create(origin), None);
        ctx.db.scope.counters = Arc::clone(engine.stats.of_link());
        (ctx.db.scope.db, ctx.db.scope.follows, ctx.client.nested) = (db, true, true);
        ctx.client.peer.link.get_or_init(|| Link::Primary);
        ctx.client.peer.activity.db.set(db.into());
        engine.peers.admit(&ctx.client.peer, usize::MAX);
        Self { engine: Arc::clone(engine), ctx, parser: Parser::default(), scanned: 0 }
    }

    pub fn peer(&self) -> &Arc<Peer> {
        &self.ctx.client.peer
    }

    /// Runs steps from the start of `input`, and returns how many bytes they took.
    pub fn run(&mut self, input: &[u8], relay: Relay) -> (usize, Halt) {
        self.ctx.sync_clock();
        let mut used = 0;
        let halt = loop {
            if let Err(halt) = self.run_window(input, &mut used, relay) {
                break halt;
            }
        };
        self.peer().activity.last_active.set(self.ctx.db.now().0);
        (used, halt)
    }

    fn run_window(&mut self, input: &[u8], used: &mut usize, relay: Relay) -> Result<(), Halt> {
        if self.scanned > 0 {
            self.find_end_of_transaction(input)?;
        }
        let mut window = Window::default();
        let filled = self.fill(&mut window, input, *used);
        window.prefetch(&self.ctx.db);
        let (mut first, mut start, mut is_open) = (0, 0, false);
        for (index, call) in window.calls.iter().enumerate() {
            is_open = leaves_open(call, is_open);
            if is_open {
                continue;
            }
            let (words, hashes) = (&window.words[..], &window.hashes[..]);
            let (calls, placement) = (&window.calls[first..=index], self.engine.placement);
            let unit = Unit { words, hashes, calls, start, placement };
            let outcome = self.run_unit(unit, &input[*used..call.input_end], relay);
            outcome.inspect_err(|_| self.parser.rewind())?;
            (first, start, *used) = (index + 1, call.words_end, call.input_end);
            if name(call) == "replconf" {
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
            window.finish_call(&self.engine, at);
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
        self.lock(unit)?;
        let ctx = &mut self.ctx;
        let mut failure = None;
        for (called, hashed) in unit.commands().filter_map(|(called, it)| Some((called?, it))) {
            let args = hashed.args();
            ctx.client.peer.activity.last_command.set(u64::from(called.id) + 1);
            ctx.client.peer.activity.commands.add(1);
            // A nested command has no conflicts.
            _ = ctx.call(called, args);
            if let [b'-', error @ ..] = &ctx.reply.buffer()[..] {
                let error = quoted(error.trim_ascii_end());
                failure.get_or_insert(format!("its {} fails here: {error}", quoted(args[0])));
            }
            ctx.reply.clear();
        }
        // What its own clients have written may well make a command fail.
        if !ctx.config.replica_read_only
            && let Some(failure) = failure.take()
        {
            tracing::warn!("The primary's data and this replica's differ: {failure}");
        }
        relay(bytes, ctx.db.index());
        ctx.commit();
        while let Some(time) = ctx.wait_for_snapshot() {
            std::thread::sleep(time);
        }
        failure.map_or(Ok(()), |failure| Err(Halt::Diverged(failure)))
    }

    /// Takes a step's stripes and begins it, unless it must not run.
    fn lock(&mut self, unit: Unit) -> Result<(), Halt> {
        let ctx = &mut self.ctx;
        let try_lock = |ctx: &mut Context| -> Result<(), Conflict> {
            let mut commands = unit.commands().filter_map(|(called, it)| Some((called?, it)));
            commands.try_for_each(|(called, hashed)| ctx.lock_for(called.command, hashed.args()))
        };
        while let Err(conflict) = try_lock(ctx) {
            pollster::block_on(ctx.db.resolve(conflict));
            ctx.sync_clock();
        }
        ctx.refresh_config();
        let restrictions = &ctx.restrictions;
        let waits_for_disk =
            restrictions.write_error.is_some() && !ctx.config.replica_ignore_disk_write_errors;
        let halt = if restrictions.is_paused() || waits_for_disk {
            Halt::Paused
        } else if ctx.begin() && !ctx.client.peer.is_killed() {
            ctx.db.scope.now = ctx.db.now().without_expiry();
            return Ok(());
        } else {
            Halt::Killed
        };
        ctx.db.release();
        Err(halt)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.engine.peers.remove(self.ctx.client.peer.id);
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
