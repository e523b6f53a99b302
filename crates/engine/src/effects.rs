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
pub struct Rewrite {
    pub(crate) enabled: bool,
    commands: Reply,
    count: usize,
}

impl Default for Rewrite {
    fn default() -> Self {
        Self { enabled: false, commands: Reply::unlimited(), count: 0 }
    }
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

/// The part of the log that a client's unsent replies depend on.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub sequence: u64,
    /// Some of it is the client's own.
    pub wrote: bool,
}

/// The records of one atomic step, until it ends.
pub(crate) struct Journal {
    records: Reply,
    count: usize,
    first_db: u32,
    last_db: u32,
    pub(crate) seen: Seen,
    /// The number of the client's last step in the log.
    last_written: u64,
}

impl Default for Journal {
    fn default() -> Self {
        let records = Reply::unlimited();
        Self { records, count: 0, first_db: 0, last_db: 0, seen: Seen::default(), last_written: 0 }
    }
}

impl Journal {
    /// Drops the records of a step that was cut short.
    pub(crate) fn forget_step(&mut self) {
        self.records.clear();
        self.count = 0;
    }

    /// Adds the `count` commands that `write` encodes.
    #[inline]
    pub(crate) fn add(&mut self, db: u32, count: usize, write: impl FnOnce(&mut Reply)) {
        if self.count == 0 {
            self.first_db = db;
        } else if db != self.last_db {
            Record::write(&mut self.records, |log| _ = log.word("SELECT").number(db));
        }
        (self.last_db, self.count) = (db, self.count + count);
        write(&mut self.records);
    }
}

impl Context {
    /// The number in the log of this client's last write.
    pub fn last_written(&self) -> u64 {
        self.db.scope.journal.last_written
    }

    /// Counts and logs what a handler has changed.
    #[inline(always)]
    pub(crate) fn record_effects(&mut self, args: Args) {
        let changes = mem::take(&mut self.db.scope.changes);
        self.counters().add(Stat::Changes, changes);
        if self.log.enabled {
            self.journal(args, changes > 0);
        }
    }

    #[inline(never)]
    fn journal(&mut self, args: Args, changed: bool) {
        let (scope, rewrite) = (&mut self.db.scope, &mut self.log);
        match mem::take(&mut rewrite.count) {
            _ if !changed => {}
            0 => scope.journal.add(scope.db, 1, |out| out.bulks(args.iter())),
            count => scope.journal.add(scope.db, count, |out| out.raw(rewrite.commands.buffer())),
        }
        rewrite.commands.clear();
    }

    /// Gives the step's records their number, and notes what it has seen. Its stripes are held.
    #[inline(never)]
    pub(crate) fn append_to_log(&mut self) {
        let journal = &mut self.db.scope.journal;
        let Journal { count, first_db, last_db, .. } = *journal;
        if count == 0 {
            let latest = self.db.locks.iter().map(|stripe| stripe.sequence);
            journal.seen.sequence = latest.fold(journal.seen.sequence, u64::max);
            return;
        }
        let (lane, records) = (self.client.peer.origin.worker, journal.records.buffer());
        let sequence = self.engine.log.append(lane, records, count > 1, [first_db, last_db]);
        self.db.locks.for_each_mut(|stripe| stripe.sequence = sequence);
        journal.records.clear();
        (journal.count, journal.last_written) = (0, sequence);
        journal.seen = Seen { sequence, wrote: true };
    }

    /// An idle connection holds no buffers.
    #[inline]
    pub(crate) fn free_log_buffers(&mut self) {
        if self.log.enabled {
            *self.log.commands.buffer() = Vec::new();
            *self.db.scope.journal.records.buffer() = Vec::new();
        }
    }
}
