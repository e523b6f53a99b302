//! Runs the commands in which another shard sends its slots. They are logged like any others, so the
//! replicas and the append-only file have the keys before the slots are this shard's.

use std::sync::Arc;
use std::time::Duration;

use keyspace::threads::Slices;
use keyspace::{Room, Source, quoted};
use resp::{Parsed, Parser};
use store::Conflict;

use super::LIMITS;
use crate::args::{Args, HashedWords};
use crate::command::{Registered, Traits};
use crate::context::{Caller, Context};
use crate::engine::Engine;
use crate::execution::Window;
use crate::observers::Step;

/// A larger payload is decoded before its stripe is taken.
const LARGEST_IN_PLACE: usize = 16 * 1024;
/// How often it looks whether a pause is over.
const PAUSE_LOOK: Duration = Duration::from_millis(5);

/// The error is for the operator.
type Outcome = Result<(), String>;

pub struct Importer {
    step: Step,
    caller: Caller,
    parser: Parser,
    /// What has come and has not been run. A command may come in many pieces.
    input: Vec<u8>,
    /// Whether the migration is still under way. Its answer changes only with every stripe held.
    is_wanted: Box<dyn Fn() -> bool + Send>,
    /// The version of the settings at which it was last allowed to write.
    allowed_at: Option<u64>,
    flushes: u64,
}

impl Importer {
    pub fn new(engine: &Arc<Engine>, is_wanted: Box<dyn Fn() -> bool + Send>) -> Self {
        let mut step = engine.new_step(Source::Import, None, engine.keyspace.stats.spare());
        let mut caller = Caller::of_server(engine, &mut step);
        caller.client.is_nested = true;
        let (parser, input, flushes) = (Parser::default(), Vec::new(), engine.keyspace.flushes());
        Self { step, caller, parser, input, is_wanted, allowed_at: None, flushes }
    }

    /// Deletes the keys that an earlier time has left in a slot.
    pub fn clear_slot(&mut self, slot: u16) -> Outcome {
        loop {
            self.lock(|ctx| ctx.step.try_lock_slot(slot))?;
            let has_more = self.step.delete_some_of_slot(slot);
            self.step.commit();
            if !has_more {
                return Ok(());
            }
        }
    }

    /// Runs the commands that these bytes complete.
    pub fn run(&mut self, bytes: Vec<u8>) -> Outcome {
        let mut input = std::mem::take(&mut self.input);
        if input.is_empty() {
            input = bytes;
        } else {
            input.extend(bytes);
        }
        let (mut used, mut slices) = (0, Slices::start());
        while self.run_window(&input, &mut used)? {
            slices.yield_if_due();
        }
        input.drain(..used);
        self.input = input;
        self.check_not_flushed()
    }

    /// Says whether more whole commands may follow.
    fn run_window(&mut self, input: &[u8], used: &mut usize) -> Result<bool, String> {
        let (mut window, placement) = (Window::default(), self.step.placement());
        while !window.is_full() {
            match self.parser.parse(&input[*used..], LIMITS, &mut window.words) {
                Ok(Parsed::Borrowed(size)) => *used += size,
                Ok(Parsed::Incomplete) => break,
                Ok(Parsed::Unquoted(..)) => return Err("what the source sends is not RESP".into()),
                Err(fault) => return Err(format!("what the source sends is damaged: {fault}")),
            }
            window.finish_call(&self.caller.engine.commands, placement, *used);
        }
        self.step.sync_clock();
        self.make_room()?;
        let mut start = 0;
        for call in &window.calls {
            let range = std::mem::replace(&mut start, call.words_end)..call.words_end;
            let hashed =
                HashedWords::new(&window.words[range.clone()], &window.hashes[range], placement);
            self.run_command(call.called, hashed.args())?;
        }
        while let Some(time) = self.step.throttle() {
            std::thread::sleep(time);
        }
        Ok(window.is_full())
    }

    fn run_command(&mut self, called: Option<Registered>, args: Args) -> Outcome {
        let name = || quoted(args.first().copied().unwrap_or_default());
        let called = called.filter(|it| it.command.accepts(args.len()) && it.command.is_logged());
        let called = called.ok_or_else(|| format!("the target lacks the command {}", name()))?;
        let failed = |error| format!("{} fails on the target: {error}", name());
        if called.command.is(Traits::RESTORES) && args[3].len() > LARGEST_IN_PLACE {
            let decoded = self.caller.with(&mut self.step).decode_payload(args.key(1), args[3]);
            self.caller.client.decoded_payload = Some(decoded.map_err(failed)?);
        }
        self.lock(|ctx| ctx.lock_for(called, args))?;
        let result = self.caller.with(&mut self.step).run_handler(called, args);
        self.step.commit();
        self.caller.reply.clear();
        result.map_err(failed)
    }

    /// Evicts as a client's write would. The keys that arrive are not evicted.
    fn make_room(&mut self) -> Outcome {
        while self.step.is_over_memory_limit() {
            self.lock(|_| Ok(()))?;
            self.step.commit();
            match self.step.as_source(Source::Background, |step| step.make_room(0)) {
                Ok(Room::Made | Room::Unknown) => {}
                Ok(Room::Lacking) => return Err("the target has reached its maxmemory".into()),
                Err(conflict) => self.step.resolve_blocking(conflict),
            }
            self.step.release();
        }
        Ok(())
    }

    /// Takes a step's stripes and begins it, once it may write.
    fn lock(&mut self, try_lock: impl Fn(&mut Context) -> Result<(), Conflict>) -> Outcome {
        loop {
            let mut ctx = self.caller.with(&mut self.step);
            while let Err(conflict) = try_lock(&mut ctx) {
                ctx.step.resolve_blocking(conflict);
            }
            let may_write = self.may_write();
            if may_write == Ok(true) && self.step.begin() {
                return Ok(());
            }
            self.step.release();
            if may_write? {
                return Err("the target is stopping".into());
            }
            std::thread::sleep(PAUSE_LOOK);
        }
    }

    /// It is `false` for as long as a pause lasts.
    fn may_write(&mut self) -> Result<bool, String> {
        self.check_not_flushed()?;
        let version = Some(self.step.keyspace().version());
        if self.allowed_at == version {
            return Ok(true);
        }
        self.caller.with(&mut self.step).refresh_settings();
        let restrictions = &self.caller.client.restrictions;
        if !(self.is_wanted)() {
            return Err("the migration has ended".into());
        }
        if let Some(error) = &restrictions.write_error {
            return Err(format!("the target cannot write: {error}"));
        }
        if restrictions.is_paused() || restrictions.loading {
            return Ok(false);
        }
        self.allowed_at = version;
        Ok(true)
    }

    fn check_not_flushed(&self) -> Outcome {
        if self.step.keyspace().flushes() != self.flushes {
            return Err("the target has been flushed".into());
        }
        Ok(())
    }
}
