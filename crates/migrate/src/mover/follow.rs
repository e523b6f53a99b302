//! Taking the stream, in whole commands and whole transactions.

use std::mem;
use std::time::{Duration, Instant};

use resp::{Parsed, Words};

use super::Mover;
use super::doubts::KeyInDb;
use crate::error::{Error, Result};
use crate::job::{TICK, declaration};
use crate::server::Info;
use crate::writer::{Cause, Miss, NO_LIMITS};

/// With this many keys in doubt, they are read again before any more of the stream.
const MAX_DOUBTS: usize = 10_000;
/// As for a replica of Russet's.
const MAX_TRANSACTION_BYTES: usize = 8 << 30;

impl Mover<'_> {
    /// Follows the source for a while, and returns by how many bytes it was behind at the end.
    pub fn follow_for(&mut self, time: Duration) -> Result<u64> {
        let began = Instant::now();
        while began.elapsed() < time {
            self.advance()?;
        }
        self.repair()?;
        self.confirm_slots()?;
        Ok(self.source_offset()?.saturating_sub(self.offset))
    }

    /// Returns once the target has every write that the shard had acknowledged when it was called.
    pub fn catch_up(&mut self) -> Result<()> {
        self.apply_up_to_now()?;
        self.repair()?;
        self.confirm_slots()
    }

    /// As [`Self::catch_up`], but it leaves the keys that are in doubt.
    pub(super) fn apply_up_to_now(&mut self) -> Result<()> {
        if self.feed.is_none() {
            return Ok(());
        }
        loop {
            let (goal, history) = (self.source_offset()?, self.history.clone());
            // After a failover, the stream may never come as far as the old primary had.
            while self.offset < goal && self.history == history {
                self.advance()?;
            }
            if self.history == history {
                return Ok(());
            }
        }
    }

    fn confirm_slots(&mut self) -> Result<()> {
        let shard = self.shard;
        self.ask_source(|server| shard.confirm(server))
    }

    /// How far the stream of the primary that it follows has come.
    fn source_offset(&mut self) -> Result<u64> {
        loop {
            let info = self.ask_source(|server| server.info("replication"))?;
            if self.is_followed(&info) {
                return Ok(info.number("master_repl_offset"));
            }
        }
    }

    /// Whether an INFO is that of the primary whose stream this is. If not, the feed is about to
    /// resume or to fail, and is given a moment for that.
    pub(super) fn is_followed(&mut self, info: &Info) -> bool {
        self.notice_failover();
        let is_followed =
            self.feed.is_none() || info.is_primary() && info.text("master_replid") == self.history;
        if !is_followed {
            std::thread::sleep(TICK / 100);
        }
        is_followed
    }

    /// A key that was read early from the old primary may have a write that the new one never had.
    pub(super) fn notice_failover(&mut self) {
        let history = self.feed.as_ref().map(|feed| feed.upstream().1).unwrap_or_default();
        if history != self.history {
            self.history = history;
            self.doubts.doubt_all_ahead();
        }
    }

    /// Applies the next part of the stream, if any comes within a tick.
    fn advance(&mut self) -> Result<()> {
        let feed = self.feed.as_ref().expect("a copy by SCAN follows nothing");
        feed.take(self.job, &mut self.input)?;
        self.notice_failover();
        let mut input = mem::take(&mut self.input);
        let used = self.apply_whole_steps(&input)?;
        if input.len() - used > MAX_TRANSACTION_BYTES {
            return Err(Error::Failed("the source has run a transaction of over 8 GB".into()));
        }
        input.drain(..used);
        if used > 1 << 20 {
            input.shrink_to_fit();
        }
        self.input = input;
        self.finish_commands()?;
        if self.doubts.count() > MAX_DOUBTS {
            self.repair()?;
        }
        Ok(())
    }

    /// Returns how many bytes it has used. A transaction waits for its EXEC, so that the target
    /// has no half of one if the source dies.
    fn apply_whole_steps(&mut self, input: &[u8]) -> Result<usize> {
        let (mut used, mut words) = (0, Words::new());
        while let Some(size) = self.parse(&input[used + self.open_transaction..], &mut words)? {
            let is = |name: &[u8]| words.first().is_some_and(|it| it.eq_ignore_ascii_case(name));
            if self.open_transaction == 0 && !is(b"multi") {
                self.offset += size as u64;
                self.apply(&words)?;
                used += size;
            } else if is(b"exec") {
                let end = used + mem::take(&mut self.open_transaction) + size;
                while used < end {
                    let size = self.parse(&input[used..end], &mut words)?.expect("it was whole");
                    self.offset += size as u64;
                    self.apply(&words)?;
                    used += size;
                }
            } else {
                self.open_transaction += size;
            }
        }
        Ok(used)
    }

    /// Puts the first command's words in `words`, and gives its size.
    fn parse<'i>(&mut self, input: &'i [u8], words: &mut Words<'i>) -> Result<Option<usize>> {
        words.clear();
        match self.parser.parse(input, NO_LIMITS, words) {
            Ok(Parsed::Borrowed(size)) => Ok(Some(size)),
            Ok(Parsed::Incomplete) => Ok(None),
            Ok(Parsed::Unquoted(..)) | Err(_) => {
                Err(Error::StartOver(format!("the stream of {} is damaged", self.primary())))
            }
        }
    }

    /// Waits for the target's replies, and doubts the keys of each command that has missed.
    pub(super) fn finish_commands(&mut self) -> Result<()> {
        self.writer.finish()?;
        for Miss { db, words, cause } in mem::take(&mut self.writer.misses) {
            let words: Vec<_> = words.iter().map(Vec::as_slice).collect();
            let spec = declaration(&words).expect("only known commands are sent");
            match cause {
                // Whatever followed a failed SELECT has gone to the wrong database.
                Cause::Refused(error) if spec.name == "select" => return Err(error),
                _ => spec.each_key(&words, |at, _| self.doubts.doubt(KeyInDb::new(db, words[at]))),
            };
        }
        for keys in mem::take(&mut self.linked) {
            if keys.iter().any(|key| self.doubts.is_in_doubt(key.db, &key.name)) {
                keys.into_iter().for_each(|key| self.doubts.doubt(key));
            }
        }
        self.doubts.pass(self.offset);
        Ok(())
    }
}
