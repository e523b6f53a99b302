//! The records that one atomic step has for the logs, until it ends.

use resp::Reply;

use super::Log;

bitflags::bitflags! {
    /// A choice among the logs.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Logs: u8 {
        const AOF = 1;
        const REPLICATION = 2;
        /// The writes to slots that are migrating. Its records are those of the AOF.
        const EXPORT = 4;
    }
}

/// In the replication log, these words come before a command that Redis lacks. A Redis replica would
/// drop a whole transaction for an unknown command, while COMMAND INFO takes any words and does nothing.
pub const OWN_COMMAND_PREFIX: [&[u8]; 3] = [b"COMMAND", b"INFO", b"russet"];

/// The words of one logged command.
pub struct Record<'a> {
    out: &'a mut Reply,
    words: usize,
}

impl Record<'_> {
    pub fn write(out: &mut Reply, write: impl FnOnce(&mut Record)) {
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

/// How much of the AOF log must be durable before a client's unsent replies may leave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AofWatermark {
    /// The last step that those replies could have seen.
    pub sequence: u64,
    /// Some of the steps up to it are the client's own.
    pub wrote: bool,
}

/// What one atomic step has for one log.
pub(crate) struct Track {
    records: Reply,
    count: usize,
    first_db: u32,
    last_db: u32,
    /// The number of its owner's last step in the log.
    pub(crate) last_written: u64,
}

impl Default for Track {
    fn default() -> Self {
        Self { records: Reply::unlimited(), count: 0, first_db: 0, last_db: 0, last_written: 0 }
    }
}

impl Track {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Where the next `count` commands go.
    #[inline]
    fn open(&mut self, db: u32, count: usize) -> &mut Reply {
        if self.count == 0 {
            self.first_db = db;
        } else if db != self.last_db {
            Record::write(&mut self.records, |log| _ = log.word("SELECT").number(db));
        }
        self.last_db = db;
        self.count += count;
        &mut self.records
    }

    #[inline]
    pub(crate) fn append_to(&mut self, log: &Log, lane: usize) {
        let databases = [self.first_db, self.last_db];
        self.last_written = log.append(lane, self.records.buffer(), self.count > 1, databases);
        self.clear();
    }

    fn take_over(&mut self, other: &mut Self) {
        if !other.is_empty() {
            self.open(other.first_db, other.count).raw(other.records.buffer());
            self.last_db = other.last_db;
            other.clear();
        }
    }

    #[inline]
    fn clear(&mut self) {
        self.records.clear();
        self.count = 0;
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) aof: Track,
    pub(crate) replication: Track,
    export: Option<Box<Track>>,
    /// The step has changed a key of a slot that has been copied to another shard.
    pub(crate) has_changed_exported: bool,
}

impl Journal {
    /// Drops the records of a step that was cut short.
    pub(crate) fn clear(&mut self) {
        self.aof.clear();
        self.replication.clear();
        self.export = None;
    }

    /// Appends its records to the export log if they concern that, and drops them otherwise.
    #[inline]
    pub(crate) fn finish_export(&mut self, log: &Log, lane: usize) {
        let Some(track) = self.export.as_mut().filter(|track| !track.is_empty()) else { return };
        if std::mem::take(&mut self.has_changed_exported) {
            track.append_to(log, lane);
        } else {
            track.clear();
        }
    }

    /// Makes another step's records the next of its own.
    pub(crate) fn take_over(&mut self, other: &mut Self) {
        self.aof.take_over(&mut other.aof);
        self.replication.take_over(&mut other.replication);
    }

    #[inline]
    pub(crate) fn free_buffers(&mut self) {
        *self.aof.records.buffer() = Vec::new();
        *self.replication.records.buffer() = Vec::new();
        self.export = None;
    }

    /// Adds the `count` commands that `write` encodes.
    #[inline]
    pub(crate) fn add(
        &mut self,
        logs: Logs,
        db: u32,
        count: usize,
        write: impl FnOnce(&mut Reply),
    ) {
        let (first, others) = if logs.contains(Logs::AOF) {
            (&mut self.aof, logs - Logs::AOF)
        } else if logs.contains(Logs::REPLICATION) {
            (&mut self.replication, logs - Logs::REPLICATION)
        } else if logs.contains(Logs::EXPORT) {
            (&mut **self.export.get_or_insert_default(), Logs::empty())
        } else {
            return;
        };
        let out = first.open(db, count);
        let start = out.buffer().len();
        write(out);
        if !others.is_empty() {
            self.copy_records(logs, db, count, start);
        }
    }

    /// Gives the other logs what the first of `logs` has from `start` on.
    fn copy_records(&mut self, logs: Logs, db: u32, count: usize, start: usize) {
        let records = if logs.contains(Logs::AOF) {
            let records = &self.aof.records.buffer()[start..];
            if logs.contains(Logs::REPLICATION) {
                self.replication.open(db, count).raw(records);
            }
            records
        } else {
            &self.replication.records.buffer()[start..]
        };
        if logs.contains(Logs::EXPORT) {
            self.export.get_or_insert_default().open(db, count).raw(records);
        }
    }
}
