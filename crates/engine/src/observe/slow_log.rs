//! The latest commands that took longer than `slowlog-log-slower-than`.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::command::Command;
use crate::command::flags::SKIP_SLOWLOG;
use crate::context::Context;
use crate::peer::Peer;

pub(crate) struct Slow {
    pub(crate) id: u64,
    pub(crate) unix_seconds: u64,
    pub(crate) micros: u64,
    pub(crate) words: Vec<Vec<u8>>,
    pub(crate) address: String,
    pub(crate) client_name: String,
}

#[derive(Default)]
pub(crate) struct Entries {
    pub(crate) newest_first: VecDeque<Slow>,
    next_id: u64,
}

#[derive(Default)]
pub(crate) struct SlowLog(pub(crate) Mutex<Entries>);

impl SlowLog {
    pub(super) fn add(
        &self,
        ctx: &Context,
        command: &Command,
        words: &[&[u8]],
        nanos: u64,
        sender: &Peer,
    ) {
        if command.has(SKIP_SLOWLOG) {
            return;
        }
        let (most, longest) =
            (ctx.config.slowlog_entry_max_argc, ctx.config.slowlog_entry_max_string_len);
        let kept = if words.len() > most { most - 1 } else { words.len() };
        let shorten = |word: &[u8]| match word.split_at_checked(longest) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.to_vec(),
        };
        let mut shown: Vec<_> = command.without_secrets(words).take(kept).map(shorten).collect();
        if kept < words.len() {
            shown.push(format!("... ({} more arguments)", words.len() - kept).into());
        }
        let client_name = sender.profile.lock().name.clone();
        let entries = &mut *self.0.lock();
        entries.newest_first.push_front(Slow {
            id: entries.next_id,
            unix_seconds: ctx.nanos / 1_000_000_000,
            micros: nanos / 1000,
            words: shown,
            address: sender.origin.address.clone(),
            client_name,
        });
        entries.next_id += 1;
        entries.newest_first.truncate(ctx.config.slowlog_max_len);
    }
}
