//! The latest commands that were slow, or had a large request or reply. The slow log is the first
//! of these three.

use std::collections::VecDeque;

use config::Config;
use keyspace::unix_time;
use parking_lot::{Mutex, MutexGuard};

use crate::clients::ClientHandle;
use crate::command::Spec;

#[derive(Clone, Copy)]
pub enum Excess {
    Slow,
    LargeRequest,
    LargeReply,
}

pub struct Logged {
    pub id: u64,
    pub unix_seconds: u64,
    /// Microseconds for a slow command, and otherwise bytes.
    pub amount: u64,
    pub words: Vec<Vec<u8>>,
    pub address: String,
    pub client_name: String,
}

#[derive(Default)]
pub struct Entries {
    pub newest_first: VecDeque<Logged>,
    next_id: u64,
}

#[derive(Default)]
pub struct CommandLog([Mutex<Entries>; 3]);

impl CommandLog {
    pub fn of(&self, excess: Excess) -> MutexGuard<'_, Entries> {
        self.0[excess as usize].lock()
    }

    pub(crate) fn add(
        &self,
        config: &Config,
        command: &Spec,
        words: &[&[u8]],
        (excess, amount): (Excess, u64),
        sender: &ClientHandle,
    ) {
        if sender.origin.is_console {
            return;
        }
        let (most, longest) = (config.slowlog_entry_max_argc, config.slowlog_entry_max_string_len);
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
        let entries = &mut *self.of(excess);
        entries.newest_first.push_front(Logged {
            id: entries.next_id,
            unix_seconds: unix_time().as_secs(),
            amount,
            words: shown,
            address: sender.origin.address.clone(),
            client_name,
        });
        entries.next_id += 1;
        entries.newest_first.truncate(match excess {
            Excess::Slow => config.slowlog_max_len,
            Excess::LargeRequest => config.commandlog_large_request_max_len,
            Excess::LargeReply => config.commandlog_large_reply_max_len,
        });
    }
}
