//! The clients that watch every command.

use std::fmt::Write;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::args::Args;
use crate::command::Registered;
use crate::command::flags::ADMIN;
use crate::context::Context;
use crate::peer::Peer;

/// How many of one script's commands are shown.
const MAX_SCRIPT_LINES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Monitors(Mutex<Vec<Arc<Peer>>>);

impl Monitors {
    pub(crate) fn is_watched(&self) -> bool {
        !self.0.lock().is_empty()
    }
}

impl Context {
    pub(crate) fn set_monitoring(&mut self, on: bool) {
        if mem::replace(&mut self.client.peer.profile.lock().is_monitor, on) != on {
            let mut monitors = self.engine.monitors.0.lock();
            monitors.retain(|peer| peer.id != self.client.peer.id);
            monitors.extend(on.then(|| Arc::clone(&self.client.peer)));
            self.engine.announce_change();
        }
    }

    pub(super) fn show_to_monitors(&mut self, called: Registered, args: Args) {
        // A script is shown before its commands, but is known to have run only after them.
        let inner = &mut self.client.script_lines;
        let is_full = self.client.scripted && inner.len() >= MAX_SCRIPT_LINES;
        if !self.is_monitored || called.command.has(ADMIN) || is_full {
            return;
        }
        let origin = &self.client.peer.origin;
        let (micros, db) = (self.frozen_nanos / 1000, self.db.scope.db);
        let mut line = format!("{}.{:06} [{db} ", micros / 1_000_000, micros % 1_000_000);
        match origin.address.strip_suffix(":0").filter(|_| origin.is_unix_socket) {
            _ if self.client.scripted => line += "lua]",
            Some(path) => _ = write!(line, "unix:{path}]"),
            None => _ = write!(line, "{}]", origin.address),
        }
        called.command.without_secrets(&args).for_each(|word| quote(word, &mut line));
        if self.client.scripted {
            return inner.push(line);
        }
        let (inner, limits) = (mem::take(inner), &self.config.client_output_buffer_limit);
        // A monitor that never reads must not grow for ever, and normal clients have no limit.
        let limit = if limits.normal.hard > 0 { limits.normal } else { limits.replica };
        for peer in &*self.engine.monitors.0.lock() {
            peer.post(limit, self.counters(), |mail| {
                [&line].into_iter().chain(&inner).for_each(|line| mail.status(line));
            });
        }
    }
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
