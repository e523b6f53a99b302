//! Turns slots into commands for another shard: first each slot's keys, and from then on its writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyspace::threads::Slices;
use keyspace::{Copied, Drainer, SlotCopy};
use parking_lot::MutexGuard;
use rdb::{Encoder, commands_for};
use resp::{Mark, Parsed, Parser, Reply};
use store::{Entry, SLOTS, Value};

use crate::command::Traits;
use crate::engine::Engine;
use crate::execution::Window;
use crate::observers::Step;
use crate::replay::LIMITS;

/// The error is for the operator.
type Outcome = Result<(), String>;

/// Takes what it wants from the start of the commands so far. It is called with no stripe held.
type Drain<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> Outcome;

pub struct Exporter<'a> {
    engine: &'a Arc<Engine>,
    step: Step,
    drainer: MutexGuard<'a, Drainer>,
    /// The slots whose writes are passed on.
    streaming: Vec<bool>,
    commands: Reply,
    /// Room for what is drained of the export log.
    writes: Vec<u8>,
    flushes: u64,
    slices: Slices,
}

impl<'a> Exporter<'a> {
    /// It waits until the last exporter has been dropped.
    pub fn start(engine: &'a Arc<Engine>) -> Self {
        let (drainer, mut step) = (engine.keyspace.export.drainer.lock(), engine.background_step());
        let flushes = step.alone(|step| {
            step.start_export();
            step.keyspace().flushes()
        });
        let mut commands = Reply::unlimited();
        // A new shard needs these to serve the slots.
        for source in engine.scripting.functions.sources() {
            commands.bulks([&b"FUNCTION"[..], b"LOAD", b"REPLACE", &source]);
        }
        let (streaming, writes) = (vec![false; SLOTS], Vec::new());
        Self {
            engine,
            step,
            drainer,
            streaming,
            commands,
            writes,
            flushes,
            slices: Slices::start(),
        }
    }

    /// Copies a slot. It fails if the keys that change meanwhile keep it busy for over `patience`.
    pub fn copy_slot(&mut self, slot: u16, patience: Duration, drain: Drain) -> Outcome {
        let (mut copy, mut large, mut catching_up_since) = (SlotCopy::new(slot), Vec::new(), None);
        loop {
            self.slices.yield_if_due();
            let (commands, mut strings) = (&mut self.commands, Strings::default());
            let cut = self.step.copy_some(&mut copy, |copied| match copied {
                Copied::Small(entry) if strings.add(commands, entry) => {}
                Copied::Small(entry) => {
                    strings.finish(commands);
                    write_whole(commands, entry, entry.deadline());
                }
                Copied::Large(entry, deadline) => large.push((entry, deadline)),
                Copied::Gone(name) => {
                    strings.finish(commands);
                    commands.bulks([b"UNLINK", name]);
                }
            });
            strings.finish(commands);
            // Up to the cut, the log may have commands for this slot that the copy includes.
            self.pass_on_writes(cut.unwrap_or_else(|| self.engine.keyspace.export.log.last()))?;
            for (entry, deadline) in large.drain(..) {
                write_large(&mut self.commands, &entry, deadline, drain)?;
            }
            drain(self.commands.buffer())?;
            if cut.is_some() {
                self.streaming[usize::from(slot)] = true;
                return Ok(());
            }
            if copy.is_catching_up()
                && catching_up_since.get_or_insert_with(Instant::now).elapsed() > patience
            {
                return Err(format!("slot {slot} changes faster than it can be sent"));
            }
        }
    }

    /// The commands that are left, with every write so far to the slots that have been copied.
    pub fn catch_up(&mut self) -> Result<Vec<u8>, String> {
        self.pass_on_writes(self.engine.keyspace.export.log.last())?;
        Ok(std::mem::take(self.commands.buffer()))
    }

    /// A step may have changed other slots too, so each command is passed on by its own key. Nobody
    /// reads the slots on the target yet, so a transaction need not stay one.
    fn pass_on_writes(&mut self, last: u64) -> Outcome {
        if self.engine.keyspace.flushes() != self.flushes {
            return Err("the source has been flushed".into());
        }
        self.writes.clear();
        self.drainer.drain(&self.engine.keyspace.export.log, last, &mut self.writes);
        let (mut parser, mut rest) = (Parser::default(), &self.writes[..]);
        while !rest.is_empty() {
            let mut window = Window::default();
            let Ok(Parsed::Borrowed(size)) = parser.parse(rest, LIMITS, &mut window.words) else {
                return Err("a write is too large to be sent".into());
            };
            window.finish_call(&self.engine.commands, self.step.placement(), size);
            // Rules move at the end, all at once.
            let is_data =
                window.calls[0].called.is_some_and(|it| !it.command.is(Traits::CHANGES_RULES));
            let slot = window.hashes.iter().flatten().next().map(|hash| hash.slot());
            if is_data && slot.is_some_and(|slot| self.streaming[usize::from(slot)]) {
                self.commands.raw(&rest[..size]);
            }
            rest = &rest[size..];
        }
        Ok(())
    }
}

impl Drop for Exporter<'_> {
    fn drop(&mut self) {
        let keyspace = &self.engine.keyspace;
        keyspace.stop_export();
        self.drainer.drain(&keyspace.export.log, keyspace.export.log.last(), &mut self.writes);
    }
}

/// A run of strings without deadlines, in one slot. They go as one MSET, which is quicker to run.
#[derive(Default)]
struct Strings {
    /// Where its words start among the commands, and how many keys it has.
    open: Option<(Mark, usize)>,
}

impl Strings {
    /// More would keep the target's stripe for too long.
    const MAX_KEYS: usize = 64;

    /// Says whether the entry is such a string.
    fn add(&mut self, commands: &mut Reply, entry: &Entry) -> bool {
        let Some(text) = entry.text().filter(|_| entry.deadline().is_none()) else { return false };
        let (_, keys) = self.open.get_or_insert_with(|| (commands.mark(), 0));
        commands.bulk(entry.key());
        commands.bulk(text.bytes(&mut itoa::Buffer::new()));
        *keys += 1;
        if *keys == Self::MAX_KEYS {
            self.finish(commands);
        }
        true
    }

    /// It must come before any other command is written.
    fn finish(&mut self, commands: &mut Reply) {
        if let Some((start, keys)) = self.open.take() {
            commands.insert(start, |head| {
                head.array(1 + 2 * keys);
                head.bulk("MSET");
            });
        }
    }
}

/// Writes a command that replaces the key.
fn write_whole(commands: &mut Reply, entry: &Entry, deadline: Option<u64>) {
    let (Some(text), Some(at)) = (entry.text(), deadline) else {
        return write_payload(commands, entry, deadline);
    };
    let (mut digits, mut value_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
    let (value, at) = (text.bytes(&mut value_digits), digits.format(at).as_bytes());
    commands.bulks([b"SET", entry.key(), value, b"PXAT", at]);
}

fn write_payload(commands: &mut Reply, entry: &Entry, deadline: Option<u64>) {
    let mut digits = itoa::Buffer::new();
    let (key, deadline) = (entry.key(), digits.format(deadline.unwrap_or(0)).as_bytes());
    let payload = Encoder::new(false).dump(entry);
    commands.bulks([b"RESTORE", key, deadline, &payload, b"REPLACE", b"ABSTTL"]);
    // Redis passes over this command in an append-only file, and so needs the one above.
    if matches!(entry.value(), Value::Module(value) if value.detached().is_some()) {
        let payload = Encoder::new(false).dump_with_ties(entry);
        commands.bulks([b"RESTORE", key, deadline, &payload, b"REPLACE", b"ABSTTL", b"WITHTIES"]);
    }
}

/// A collection goes in many small commands, so that it holds up neither the target nor its replicas.
/// Any other value goes as a payload, which the target decodes before it takes the stripe.
fn write_large(
    commands: &mut Reply,
    entry: &Entry,
    deadline: Option<u64>,
    drain: Drain,
) -> Outcome {
    if matches!(entry.value(), Value::String(_) | Value::Module(_)) {
        write_payload(commands, entry, deadline);
        return drain(commands.buffer());
    }
    commands.bulks([b"UNLINK", entry.key()]);
    let mut outcome = Ok(());
    commands_for(entry, &mut |words| {
        if outcome.is_ok() {
            commands.bulks(words);
            outcome = drain(commands.buffer());
        }
    });
    if let Some(at) = deadline {
        commands.bulks([b"PEXPIREAT", entry.key(), itoa::Buffer::new().format(at).as_bytes()]);
    }
    outcome
}
