//! The base of an AOF as commands, for `aof-use-rdb-preamble no`.
//!
//! What no command can say is a small RDB file in the arguments of a command that does nothing. Only
//! Russet's own loader opens those.

use store::{Entry, Value};

use super::{Drain, Encoder, PIECE};
use crate::commands::commands_for;

/// The pieces of the RDB file follow these words.
pub const EMBEDDED_RDB: [&[u8]; 3] = [b"COMMAND", b"INFO", b"russet-rdb"];
/// A piece has at most this many bytes. The payload of a larger value might not fit one argument.
const LARGEST_PIECE: usize = 256 << 20;

impl Encoder {
    /// Has it write commands instead of an RDB file's records.
    pub fn write_commands(&mut self) {
        assert!(self.bytes.is_empty());
        self.writes_commands = true;
    }

    pub fn writes_commands(&self) -> bool {
        self.writes_commands
    }

    pub(super) fn command(&mut self, words: &[&[u8]]) {
        self.resp_head(b'*', words.len());
        for word in words {
            self.resp_head(b'$', word.len());
            self.bytes.extend_from_slice(word);
            self.bytes.extend(b"\r\n");
        }
    }

    fn resp_head(&mut self, kind: u8, len: usize) {
        self.bytes.push(kind);
        self.bytes.extend(itoa::Buffer::new().format(len).as_bytes());
        self.bytes.extend(b"\r\n");
    }

    pub(super) fn embed(&mut self, write: impl FnOnce(&mut Self)) {
        let mut file = Self::new(self.compressor.is_some());
        write(&mut file);
        file.end();
        // Zeros stand for no checksum. The commands around it have none either.
        file.bytes.extend(0_u64.to_le_bytes());
        let header = file.version.header();
        let pieces = [header.as_bytes()].into_iter().chain(file.bytes.chunks(LARGEST_PIECE));
        self.command(&EMBEDDED_RDB.into_iter().chain(pieces).collect::<Vec<_>>());
    }

    #[inline(never)]
    pub(super) fn key_as_commands(&mut self, db: u32, entry: &Entry, drain: Drain) {
        if self.db.replace(db) != Some(db) {
            self.command(&[b"SELECT", db.to_string().as_bytes()]);
        }
        let (is_too_large, has_ties) = match entry.value() {
            // RESTORE drops what ties a value to other keys, such as a series' compaction rules.
            Value::Module(value) => (entry.bytes() > LARGEST_PIECE, value.detached().is_some()),
            _ => (false, false),
        };
        if !is_too_large {
            commands_for(entry, &mut |words| {
                self.command(words);
                if self.bytes.len() >= PIECE {
                    drain(&mut self.bytes);
                }
            });
        }
        if is_too_large || has_ties {
            self.embed(|file| file.key(db, entry, None, &mut |_| ()));
        }
    }
}
