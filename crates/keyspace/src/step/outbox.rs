//! A step's work on the outbox: adding entries, trimming them, and taking in those of other shards.

use stats::Stat;
use store::Key;

use super::Step;
use super::changes::Observer;
use crate::error::{Error, Result};
use crate::log::{Logs, OWN_COMMAND_PREFIX, Record};
use crate::rules::Rule;
use crate::rules::outbox::Waiting;
use crate::shared::Mode;

/// The bus could not carry a larger entry. Only a key of about this size makes one.
const MAX_ENTRY_BYTES: usize = 16 << 20;
/// How long the timer leaves a due key alone while the outbox is full, and while MIGRATE has the key.
const FULL_OUTBOX_MILLIS: u64 = 500;
const MIGRATION_MILLIS: u64 = 2;

impl<O: Observer> Step<O> {
    /// Logs one of the subcommands of XNOTIFY that only a log may hold.
    fn log_xnotify(&mut self, subcommand: &str, stream: &[u8], rest: impl Fn(&mut Record)) {
        let write = |log: &mut Record| rest(log.word("XNOTIFY").word(subcommand).word(stream));
        self.log_encoded(Logs::AOF, 1, |out| Record::write(out, write));
        self.log_encoded(Logs::REPLICATION, 1, |out| {
            Record::write(out, |log| write(log.words(OWN_COMMAND_PREFIX)));
        });
        self.state.changes += 1;
    }

    /// Puts an entry of a cluster-wide rule into the outbox, unless its stream can take it at once.
    /// Says whether it has.
    pub(super) fn add_to_outbox(&mut self, stream: Key, words: &[&[u8]]) -> Result<bool> {
        if words.iter().map(|word| word.len()).sum::<usize>() > MAX_ENTRY_BYTES {
            return Err(Error::message("the entry is too large to be sent to another shard"));
        }
        let Some((history, number)) = self.keyspace().outbox.add(stream, words)? else {
            return Ok(false);
        };
        self.log_xnotify("ENQUEUE", stream.name, |log| {
            log.number(history).number(number).words(words);
        });
        self.review_outbox();
        Ok(true)
    }

    fn review_outbox(&self) {
        self.keyspace().review_outbox(self.config());
    }

    /// XNOTIFY ENQUEUE, from a log.
    pub fn replay_enqueue(
        &mut self,
        stream: Key,
        history: u64,
        number: u64,
        words: &[&[u8]],
    ) -> Result {
        self.keyspace().outbox.add_named(stream.name, history, number, words)?;
        self.count_change();
        self.review_outbox();
        Ok(())
    }

    /// The oldest entries that wait for a stream, whose stripe is held.
    pub fn read_outbox(&self, stream: Key) -> Vec<Waiting> {
        assert!(self.locks.holds(stream.hash.stripe()), "an entry may not be logged yet");
        self.keyspace().outbox.batch(stream.name)
    }

    /// Removes the entries up to a number that wait for a stream, whose stripe is held.
    pub fn trim_outbox(&mut self, stream: Key, number: u64) {
        self.replay_dequeue(stream, number);
        self.log_xnotify("DEQUEUE", stream.name, |log| _ = log.number(number));
    }

    /// XNOTIFY DEQUEUE, from a log.
    pub fn replay_dequeue(&mut self, stream: Key, number: u64) {
        self.keyspace().outbox.trim(stream.name, number);
        self.count_change();
        self.review_outbox();
    }

    /// XNOTIFY RECEIPT, from a log.
    pub fn replay_receipt(&mut self, stream: Key, history: u64, number: u64) {
        self.keyspace().outbox.note_receipt(stream.name, history, number);
        self.count_change();
    }

    /// Appends those of another outbox's entries for which a stream has no receipt, and notes theirs.
    pub fn take_in(&mut self, stream: Key, entries: &[Waiting]) {
        let rules = self.keyspace().rules();
        let max_len = rules.of_stream(self.db(), stream.name).and_then(|rule| rule.max_len);
        self.state.writes = true;
        for run in entries.chunk_by(|a, b| a.history == b.history) {
            let outbox = &self.keyspace().outbox;
            let had =
                run.partition_point(|it| outbox.has_receipt(stream.name, it.history, it.number));
            for entry in &run[had..] {
                let words: Vec<_> = entry.words.iter().map(Vec::as_slice).collect();
                match self.append_to_stream(stream, &words, max_len) {
                    Ok(()) => self.counters().add(Stat::RecordedEvents, 1),
                    Err(error) => self.report_loss("of another shard", stream.name, &error),
                }
            }
            if let Some(&Waiting { history, number, .. }) = run[had..].last() {
                self.keyspace().outbox.note_receipt(stream.name, history, number);
                self.log_xnotify("RECEIPT", stream.name, |log| {
                    _ = log.number(history).number(number)
                });
            }
        }
    }

    /// Whether the outbox has reached `xnotify-outbox-limit`, as of when the step began.
    #[inline(always)]
    pub fn is_outbox_full(&self) -> bool {
        self.state.mode.contains(Mode::OUTBOX_FULL)
    }

    /// The cluster-wide rules that a key may feed, and whose streams cannot take an entry at once.
    fn rules_using_outbox<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = &'a Rule> {
        let rules = self.state.rules.iter().flat_map(move |rules| rules.fed_by(self.db(), key));
        let outbox = &self.keyspace().outbox;
        rules
            .map(|rule| &**rule)
            .filter(|it| it.is_cluster_wide && !outbox.is_bypassed(it.stream_key()))
    }

    /// Whether a write to a held key must be refused, because it might add to a full outbox.
    #[cold]
    pub fn is_barred_by_outbox(&self, key: Key) -> bool {
        // A deadline in the past adds an entry too, and only its command knows of one.
        let is_overrun = self.keyspace().outbox.size().1 / 2 >= self.config().xnotify_outbox_limit;
        let might_add =
            |rule: &Rule| is_overrun || !rule.records_no_command() || self.is_overdue(key);
        self.is_outbox_full() && self.rules_using_outbox(key.name).any(might_add)
    }

    /// For how long the timer must leave a due key alone so that its event is recorded once.
    pub(super) fn delay_for_rules(&self, name: &[u8]) -> Option<u64> {
        if self.is_outbox_full() && self.rules_using_outbox(name).next().is_some() {
            return Some(FULL_OUTBOX_MILLIS);
        }
        // The other server would record the expiry of its copy too.
        (self.is_marked(self.key(name)) && self.state.feeds_a_rule(name))
            .then_some(MIGRATION_MILLIS)
    }
}
