//! What a command leaves in the log of effects.
//!
//! A command that changed something is logged as it was sent, unless its handler names an effect
//! that will do the same whenever and wherever it is replayed.

use std::mem;

use resp::Reply;

use crate::args::Args;
use crate::command::flags::READONLY;
use crate::context::Context;
use crate::engine::Mode;
use crate::log::Log;
use crate::stats::Stat;

/// The commands that a handler logs in place of its own.
pub struct Rewrite {
    pub(crate) enabled: bool,
    /// The logs that `redis.set_repl` has turned off.
    pub(crate) skipped: Mode,
    commands: Reply,
    count: usize,
}

impl Default for Rewrite {
    fn default() -> Self {
        Self { enabled: false, skipped: Mode::empty(), commands: Reply::unlimited(), count: 0 }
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

    /// A Redis replica frees the value in the background only if it is told to.
    pub fn deletion(&mut self, key: &[u8], lazily: bool) -> &mut Self {
        self.word(if lazily { "UNLINK" } else { "DEL" }).word(key)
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

/// What one atomic step has for one log.
struct Track {
    records: Reply,
    count: usize,
    first_db: u32,
    last_db: u32,
    /// The number of the client's last step in the log.
    last_written: u64,
}

impl Default for Track {
    fn default() -> Self {
        Self { records: Reply::unlimited(), count: 0, first_db: 0, last_db: 0, last_written: 0 }
    }
}

impl Track {
    /// Where the next `count` commands go.
    #[inline]
    fn open(&mut self, db: u32, count: usize) -> &mut Reply {
        if self.count == 0 {
            self.first_db = db;
        } else if db != self.last_db {
            Record::write(&mut self.records, |log| _ = log.word("SELECT").number(db));
        }
        (self.last_db, self.count) = (db, self.count + count);
        &mut self.records
    }

    #[inline]
    fn append_to(&mut self, log: &Log, lane: usize) {
        let databases = [self.first_db, self.last_db];
        self.last_written = log.append(lane, self.records.buffer(), self.count > 1, databases);
        self.clear();
    }

    #[inline]
    fn clear(&mut self) {
        self.records.clear();
        self.count = 0;
    }
}

/// The records of one atomic step, until it ends.
#[derive(Default)]
pub(crate) struct Journal {
    logged: Track,
    fed: Track,
    pub(crate) seen: Seen,
}

impl Journal {
    /// Drops the records of a step that was cut short.
    pub(crate) fn forget_step(&mut self) {
        self.logged.clear();
        self.fed.clear();
    }

    /// Whether replicas have yet to hear of something that the step has done.
    pub(crate) fn has_unfed(&self) -> bool {
        self.fed.count > 0
    }

    /// Adds the `count` commands that `write` encodes, for the logs that `targets` names.
    #[inline]
    pub(crate) fn add(
        &mut self,
        targets: Mode,
        db: u32,
        count: usize,
        write: impl FnOnce(&mut Reply),
    ) {
        if targets.contains(Mode::LOGGING) {
            let out = self.logged.open(db, count);
            let start = out.buffer().len();
            write(out);
            if targets.contains(Mode::FEEDING) {
                self.fed.open(db, count).raw(&out.buffer()[start..]);
            }
        } else if targets.contains(Mode::FEEDING) {
            write(self.fed.open(db, count));
        }
    }
}

impl Context {
    /// The number in the log of this client's last write.
    pub fn last_written(&self) -> u64 {
        self.db.scope.journal.logged.last_written
    }

    /// The number in the feed of this client's last write.
    pub fn last_fed(&self) -> u64 {
        self.db.scope.journal.fed.last_written
    }

    /// Another client has run this one's blocked command, so WAIT is to cover all steps so far.
    pub(crate) fn claim_logged_steps(&mut self) {
        let journal = &mut self.db.scope.journal;
        journal.logged.last_written = self.engine.log.last();
        journal.fed.last_written = self.engine.feed.last();
    }

    /// Logs a command of Russet's own as a step by itself, even within a transaction, since a Redis
    /// replica would drop all of that. Its effect must not depend on the data.
    pub(crate) fn log_apart(&mut self, args: Args) {
        let (tenure, scope) = (self.tenure(), &mut self.db.scope);
        scope.claim.on_change(tenure);
        scope.counters.add(Stat::Changes, 1);
        let mut outer = mem::take(&mut scope.journal);
        scope.journal.add(scope.mode, scope.db, 1, |out| out.bulks(args.iter()));
        self.append_to_log();
        outer.seen.sequence = outer.seen.sequence.max(self.db.scope.journal.seen.sequence);
        outer.seen.wrote |= self.db.scope.journal.seen.wrote;
        self.db.scope.journal = outer;
        self.claim_logged_steps();
    }

    /// Has replicas run a command that changes no data.
    pub(crate) fn feed_only(&mut self, args: Args) {
        let scope = &mut self.db.scope;
        let targets = (scope.mode & Mode::FEEDING) - self.log.skipped;
        scope.journal.add(targets, scope.db, 1, |out| out.bulks(args.iter()));
    }

    /// Counts and logs what a handler has changed.
    #[inline(always)]
    pub(crate) fn record_effects(&mut self, args: Args) {
        let changes = mem::take(&mut self.db.scope.changes);
        self.counters().add(Stat::Changes, changes);
        if self.log.enabled {
            self.journal(args, changes > 0);
        }
        if !self.db.scope.notes.is_empty() {
            self.db.append_entries();
        }
    }

    #[inline(never)]
    fn journal(&mut self, args: Args, changed: bool) {
        // What PFCOUNT changes is only a cache.
        if let Some(routing) = &self.routing
            && changed
            && self.running.is_some_and(|running| !running.command.has(READONLY))
        {
            self.db.scope.claim.on_change(routing.tenure);
        }
        let (scope, rewrite) = (&mut self.db.scope, &mut self.log);
        let (targets, db) = (scope.mode - rewrite.skipped, scope.db);
        match mem::take(&mut rewrite.count) {
            _ if !changed => {}
            0 => scope.journal.add(targets, db, 1, |out| out.bulks(args.iter())),
            count => scope.journal.add(targets, db, count, |it| it.raw(rewrite.commands.buffer())),
        }
        rewrite.commands.clear();
    }

    /// Gives the step's records their number, and notes what it has seen. Its stripes are held.
    #[inline(never)]
    pub(crate) fn append_to_log(&mut self) {
        let (journal, lane) = (&mut self.db.scope.journal, self.client.peer.origin.worker);
        let has_fed = journal.fed.count > 0;
        if has_fed {
            journal.fed.append_to(&self.engine.feed, lane);
            if self.engine.feed.disarm() {
                self.engine.host.feed_grew();
            }
        }
        if self.routing.as_ref().is_some_and(|routing| routing.is_strong) {
            let (own, claim) =
                (journal.fed.last_written * u64::from(has_fed), &mut self.db.scope.claim);
            claim.fed = claim.fed.max(own);
            self.db.locks.for_each_mut(|stripe| {
                stripe.fed = stripe.fed.max(own);
                claim.fed = claim.fed.max(stripe.fed);
            });
        }
        if journal.logged.count > 0 {
            journal.logged.append_to(&self.engine.log, lane);
            let sequence = journal.logged.last_written;
            self.db.locks.for_each_mut(|stripe| stripe.sequence = sequence);
            journal.seen = Seen { sequence, wrote: true };
        } else if self.db.scope.mode.contains(Mode::LOGGING) {
            let latest = self.db.locks.iter().map(|stripe| stripe.sequence);
            journal.seen.sequence = latest.fold(journal.seen.sequence, u64::max);
        }
    }

    /// For a command that has only read figures about the server. Its reply need not wait for the
    /// log, and so comes even while the disk hangs. This lets go of its stripes.
    pub(crate) fn show_no_data(&mut self) {
        if !self.client.nested {
            self.db.release();
        }
    }

    /// An idle connection holds no buffers.
    #[inline]
    pub(crate) fn free_log_buffers(&mut self) {
        if self.log.enabled {
            let Journal { logged, fed, .. } = &mut self.db.scope.journal;
            for records in [&mut self.log.commands, &mut logged.records, &mut fed.records] {
                *records.buffer() = Vec::new();
            }
        }
    }
}
