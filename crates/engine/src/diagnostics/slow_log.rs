//! The latest commands that took longer than `slowlog-log-slower-than`.

use std::collections::VecDeque;

use config::Config;
use keyspace::unix_time;
use parking_lot::Mutex;

use crate::clients::ClientHandle;
use crate::command::Spec;
use crate::command::flags::SKIP_SLOWLOG;

pub struct Slow {
    pub id: u64,
    pub unix_seconds: u64,
    pub micros: u64,
    pub words: Vec<Vec<u8>>,
    pub address: String,
    pub client_name: String,
}

#[derive(Default)]
pub struct Entries {
    pub newest_first: VecDeque<Slow>,
    next_id: u64,
}

#[derive(Default)]
pub struct SlowLog(pub Mutex<Entries>);

impl SlowLog {
    pub(crate) fn add(
        &self,
        config: &Config,
        command: &Spec,
        words: &[&[u8]],
        nanos: u64,
        sender: &ClientHandle,
    ) {
        if command.has(SKIP_SLOWLOG) {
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
        let entries = &mut *self.0.lock();
        entries.newest_first.push_front(Slow {
            id: entries.next_id,
            unix_seconds: unix_time().as_secs(),
            micros: nanos / 1000,
            words: shown,
            address: sender.origin.address.clone(),
            client_name,
        });
        entries.next_id += 1;
        entries.newest_first.truncate(config.slowlog_max_len);
    }
}
