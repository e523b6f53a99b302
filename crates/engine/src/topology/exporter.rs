//! Turns slots into commands for another shard: first each slot's keys, and from then on its writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyspace::{Copied, Drainer, SlotCopy};
use parking_lot::MutexGuard;
use rdb::{Encoder, commands_for};
use resp::{Parsed, Parser, Reply};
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
        Self { engine, step, drainer, streaming, commands, writes, flushes }
    }

    /// Copies a slot. It fails if the keys that change meanwhile keep it busy for over `patience`.
    pub fn copy_slot(&mut self, slot: u16, patience: Duration, drain: Drain) -> Outcome {
        let (mut copy, mut large, mut catching_up_since) = (SlotCopy::new(slot), Vec::new(), None);
        loop {
            let commands = &mut self.commands;
            let cut = self.step.copy_some(&mut copy, |copied| match copied {
                Copied::Small(entry) => write_whole(commands, entry, entry.deadline()),
                Copied::Large(entry, deadline) => large.push((entry, deadline)),
                Copied::Gone(name) => commands.bulks([b"UNLINK", name]),
            });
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

/// Writes a command that replaces the key.
fn write_whole(commands: &mut Reply, entry: &Entry, deadline: Option<u64>) {
    let (mut digits, mut value_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
    let Some(text) = entry.text() else { return write_payload(commands, entry, deadline) };
    let (key, value) = (entry.key(), text.bytes(&mut value_digits));
    match deadline {
        None => commands.bulks([b"SET", key, value]),
        Some(at) => commands.bulks([b"SET", key, value, b"PXAT", digits.format(at).as_bytes()]),
    }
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
