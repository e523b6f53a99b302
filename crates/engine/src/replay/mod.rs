//! Running commands that were accepted before: a primary's stream, an append-only file, and the slots
//! of another shard.

mod applier;
mod batch;
mod file;
mod importer;

pub use applier::{Applier, Halt};
pub use file::Replayer;
pub use importer::Importer;
use keyspace::quoted;
use resp::Limits;

use crate::args::Args;
use crate::command::Registered;
use crate::context::Context;

/// A primary may have had any `proto-max-bulk-len`.
pub(crate) const LIMITS: Limits = Limits { max_bulk: i32::MAX as usize, authenticated: true };

impl Context<'_> {
    /// Runs a primary's command. If it fails, and is the first to, `failure` says why.
    #[inline(always)]
    fn apply(&mut self, called: Registered, args: Args, failure: &mut Option<String>) {
        self.call(called, args).expect("a nested command has no conflicts");
        if let [b'-', error @ ..] = &self.reply.buffer()[..] {
            let error = quoted(error.trim_ascii_end());
            failure.get_or_insert(format!("its {} fails here: {error}", quoted(args[0])));
        }
        self.reply.clear();
    }
}

/// Takes [`keyspace::OWN_COMMAND_PREFIX`] off the command that starts at `start`, if it has that.
#[inline]
fn strip_own_prefix(words: &mut resp::Words, start: usize) {
    let prefix = &keyspace::OWN_COMMAND_PREFIX;
    if words.len() > start + prefix.len() && words[start..].starts_with(prefix) {
        words.drain(start..start + prefix.len());
    }
}
