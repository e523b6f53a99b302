//! What a command leaves in the log of effects.
//!
//! A command that changed something is logged as it was sent, unless its handler names an effect
//! that will do the same whenever and wherever it is replayed.

use std::mem;

use resp::Reply;

use crate::args::Args;
use crate::context::Context;
use crate::stats::Stat;

/// The commands that a handler logs in place of its own.
#[derive(Default)]
pub struct Rewrite {
    enabled: bool,
    commands: Reply,
    count: usize,
}

impl Rewrite {
    /// Logs the command that `write` spells out instead of the running one, provided that the
    /// running one changes something. Several calls log several commands. With no log, `write`
    /// is not called.
    #[inline(always)]
    pub fn instead(&mut self, write: impl FnOnce(&mut Record)) {
        if self.enabled {
            Record::write(&mut self.commands, write);
            self.count += 1;
        }
    }
}

/// The words of one logged command.
pub struct Record<'a> {
    out: &'a mut Reply,
    words: usize,
}

impl Record<'_> {
    pub(crate) fn write(out: &mut Reply, write: impl FnOnce(&mut Record)) {
        let mark = out.mark();
        let mut record = Record { out, words: 0 };
        write(&mut record);
        let words = record.words;
        out.insert(mark, |out| out.array(words));
    }

    pub fn word(&mut self, word: impl AsRef<[u8]>) -> &mut Self {
        self.out.bulk(word);
        self.words += 1;
        self
    }

    pub fn words(&mut self, words: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        words.into_iter().fold(self, Self::word)
    }

    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.word(itoa::Buffer::new().format(number))
    }
}

impl Context {
    #[inline(always)]
    pub(crate) fn record_effects(&mut self, _args: Args) {
        let changes = mem::take(&mut self.db.scope.changes);
        self.counters().add(Stat::Changes, changes);
    }
}
