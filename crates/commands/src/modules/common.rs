//! What the commands of several modules share.

use engine::prelude::*;
use resp::Reply;
use store::{Entry, ModuleValue};

/// Stores a value under a key that does not exist. Its event is for the caller to send.
pub(super) fn create(step: &mut Step, key: Key, value: impl ModuleValue) -> Result {
    let mut guard = step.quiet_key_mut(key)?;
    assert!(!guard.exists());
    guard.put(Entry::with_object(key, value), None);
    guard.restore_usage(None);
    Ok(())
}

/// Replies with a map of named counts.
pub(super) fn reply_figures(reply: &mut Reply, figures: &[(&str, u64)]) {
    reply.map(figures.len());
    for &(name, figure) in figures {
        reply.status(name);
        reply.integer(figure as i64);
    }
}

/// Redis's modules pass over words that they do not know, and send them on to replicas and files.
/// So these are let through from there, and only a client is told of its mistake.
pub(super) fn refuse_surplus(step: &Step, error: Error) -> Result {
    if step.source().is_replayed() { Ok(()) } else { Err(error) }
}
