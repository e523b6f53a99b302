//! Running the commands of an append-only file.

use std::sync::Arc;

use keyspace::{Error, Result, Source};

use crate::args::HashedWords;
use crate::context::{Caller, Context};
use crate::engine::Engine;
use crate::observers::Step;

/// Runs a file's commands, with every stripe held. Nothing expires, is logged or is announced.
pub struct Replayer<'a>(Context<'a>);

impl Replayer<'_> {
    /// Lends one to `work`, as one step. `db` is the selected database, before and after.
    pub fn with<T>(
        engine: &Arc<Engine>,
        step: &mut Step,
        db: &mut u32,
        work: impl FnOnce(&mut Replayer) -> T,
    ) -> T {
        let replay = |step: &mut Step| {
            let mut caller = Caller::of_server(engine, step);
            caller.client.is_nested = true;
            let selected = step.db();
            step.select(*db);
            let result = work(&mut Replayer(caller.with(step)));
            *db = step.db();
            step.select(selected);
            result
        };
        step.with_everything(|step| step.as_source(Source::File, replay))
    }

    /// Gives the commands from here on the meaning that they had in Russet 0.1.0.
    pub fn follow_release_0_1(&mut self) {
        self.0.client.replays_release_0_1 = true;
    }

    pub fn run(&mut self, words: &[&[u8]]) -> Result {
        let ctx = &mut self.0;
        let commands = &ctx.engine.commands;
        let called = commands.called_by(words).ok_or_else(|| commands.unknown(words))?;
        let name = called.command.name;
        if !called.command.accepts(words.len()) {
            return Err(Error::Arity(name));
        }
        if !called.command.is_logged() {
            return Err(Error::message(format!("'{name}' does not belong in a log")));
        }
        let result =
            ctx.run_handler(called, HashedWords::new(words, &[], ctx.step.placement()).args());
        ctx.reply.clear();
        result
    }
}
