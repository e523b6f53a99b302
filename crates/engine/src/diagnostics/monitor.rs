//! The clients that watch every command.

use std::fmt::Write;
use std::sync::Arc;

use config::Config;
use parking_lot::Mutex;
use stats::Counters;

use crate::clients::{ClientHandle, Origin};

#[derive(Default)]
pub struct Monitors(Mutex<Vec<Arc<ClientHandle>>>);

impl Monitors {
    pub fn is_watched(&self) -> bool {
        !self.0.lock().is_empty()
    }

    pub(crate) fn set(&self, client: &Arc<ClientHandle>, is_monitor: bool) {
        let mut monitors = self.0.lock();
        monitors.retain(|monitor| monitor.id != client.id);
        monitors.extend(is_monitor.then(|| Arc::clone(client)));
    }

    pub(crate) fn show(&self, lines: &[String], config: &Config, by: &Counters) {
        let limits = &config.client_output_buffer_limit;
        // A monitor that never reads must not grow for ever, and normal clients have no limit.
        let limit = if limits.normal.hard > 0 { limits.normal } else { limits.replica };
        for monitor in &*self.0.lock() {
            monitor.post(limit, by, |push| lines.iter().for_each(|line| push.status(line)));
        }
    }
}

/// A command as monitors see it. One without an `origin` comes from a script.
pub(crate) fn line<'a>(
    unix_micros: u64,
    db: u32,
    origin: Option<&Origin>,
    words: impl Iterator<Item = &'a [u8]>,
) -> String {
    let mut line = format!("{}.{:06} [{db} ", unix_micros / 1_000_000, unix_micros % 1_000_000);
    match origin {
        None => line += "lua]",
        Some(origin) => match origin.address.strip_suffix(":0") {
            Some(path) if origin.is_unix_socket => _ = write!(line, "unix:{path}]"),
            _ => _ = write!(line, "{}]", origin.address),
        },
    }
    words.for_each(|word| quote(word, &mut line));
    line
}

fn quote(word: &[u8], line: &mut String) {
    *line += " \"";
    for &byte in word {
        match byte {
            b'\'' => line.push('\''),
            7 => *line += "\\a",
            8 => *line += "\\b",
            _ => line.extend(byte.escape_ascii().map(char::from)),
        }
    }
    line.push('"');
}
