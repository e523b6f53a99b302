//! Writing whole keys: those of the snapshot, those that SCAN finds, and those that are in doubt.

use std::io::Seek;

use rdb::{Fault, Item, Splitter, Surveyed};
use store::{Entry, Value};

use super::Mover;
use super::doubts::{KeyInDb, MAX_KEYS};
use super::fetch::Dumped;
use crate::check::data::{self, unreadable};
use crate::check::{Findings, OFFER_OF_SCAN};
use crate::error::{Error, Result, quoted};
use crate::job::{declaration, decoder};
use crate::writer::{Cause, Expect, Miss};

impl Mover<'_> {
    /// Finds what of the shard would not arrive.
    pub fn survey(&mut self) -> Result<Findings> {
        let Some(feed) = &self.feed else { return self.survey_by_scan() };
        let mut snapshot = match feed.snapshot(self.job) {
            Err(error @ Error::Refused { .. }) => {
                self.feed = None;
                let mut findings = Findings::default();
                if self.job.options.only_checks {
                    findings = self.survey_by_scan()?;
                }
                let what = format!("The source forbids PSYNC ({error})");
                findings.refuse(format!("{what}, so it cannot be followed. {OFFER_OF_SCAN}"));
                return Ok(findings);
            }
            other => other?,
        };
        snapshot.file.rewind().map_err(|error| Error::Failed(error.to_string()))?;
        let findings =
            data::survey_snapshot(&snapshot.file, snapshot.size, self.job.target, |keys| {
                self.job.count_keys(keys as usize);
                feed.check(self.job)
            });
        self.snapshot = Some(snapshot);
        findings
    }

    fn survey_by_scan(&mut self) -> Result<Findings> {
        let mut findings = Findings::default();
        self.scan_source(|mover, keys| {
            for (key, dumped) in keys.iter().zip(mover.dump_source(keys)?) {
                let Some(dumped) = dumped else { continue };
                let value = match dumped.restore(&key.name) {
                    Err(Fault::Module(module)) => Surveyed::Foreign { module, bytes: 0 },
                    Err(_) => Surveyed::Entry(dumped.entry(&key.name)?),
                    Ok(entry) => Surveyed::Entry(entry),
                };
                if mover.has_compaction_rules(&key.name, &value)? {
                    findings.add(data::COMPACTION_RULES.into(), 1, [quoted(&key.name)]);
                }
                data::note_key(&mut findings, mover.job.target, key.db, &key.name, &value);
            }
            Ok(())
        })?;
        Ok(findings)
    }

    /// DUMP leaves those out. The connection has the key's database selected.
    fn has_compaction_rules(&mut self, name: &[u8], value: &Surveyed) -> Result<bool> {
        if !matches!(value, Surveyed::Entry(entry) if entry.type_name() == "TSDB-TYPE") {
            return Ok(false);
        }
        let info: std::collections::BTreeMap<String, redis::Value> =
            self.ask_source(|server| server.ask(&[b"TS.INFO", name]))?;
        Ok(info.get("rules").and_then(|rules| rules.as_sequence()).is_some_and(|it| !it.is_empty()))
    }

    /// Writes every key to the target, which has none of them.
    pub fn copy(&mut self) -> Result<()> {
        let Some(mut snapshot) = self.snapshot.take() else { return self.copy_by_scan() };
        snapshot.file.rewind().map_err(|error| Error::Failed(error.to_string()))?;
        // The check has seen the checksum.
        let mut splitter =
            Splitter::new(&snapshot.file, snapshot.size, false).map_err(unreadable)?;
        let mut decoder = decoder();
        while let Some(chunk) = splitter.next_chunk().map_err(unreadable)? {
            let (mut written, mut keys) = (Ok(()), 0);
            let decoded = chunk.decode(&mut decoder, |item| {
                match item {
                    // A key in another shard's slot is a leftover that no client can reach.
                    Item::Key(key) if written.is_ok() && self.owns(key.entry.key()) => {
                        written = self.write_entry(key.db, &key.entry, key.deadline);
                        keys += 1;
                    }
                    Item::Aux(name, value) if *name == *b"repl-stream-db" => {
                        let db = store::parse_integer(&value).and_then(|db| db.try_into().ok());
                        self.db = db.unwrap_or(0);
                    }
                    _ => {}
                }
                Ok(())
            });
            decoded.map_err(unreadable)?;
            written?;
            self.take_misses_of_entries()?;
            self.job.count_keys(keys);
        }
        self.offset = snapshot.offset;
        self.writer.finish()?;
        self.take_misses_of_entries()
    }

    fn copy_by_scan(&mut self) -> Result<()> {
        self.scan_source(|mover, keys| {
            // SCAN may give a key twice, so each replaces what is there.
            for (key, value) in keys.iter().zip(mover.dump_source(keys)?) {
                mover.replace(key, value.as_ref())?;
            }
            mover.take_misses_of_entries()
        })?;
        self.writer.finish()?;
        self.take_misses_of_entries()?;
        self.repair()
    }

    /// Reads every key that is in doubt again, and writes it. The writer has nothing under way.
    pub(super) fn repair(&mut self) -> Result<()> {
        while self.doubts.count() > 0 {
            let mut keys = self.doubts.take();
            keys.sort_by_cached_key(|key| (key.db, store::slot_of(&key.name)));
            for mut rest in keys.chunk_by(|a, b| a.db == b.db) {
                while !rest.is_empty() {
                    let some = rest.split_off(..rest.len().min(self.portion.keys));
                    self.repair_some(some.expect("it has that many"))?;
                }
            }
            self.writer.finish()?;
            self.take_misses_of_entries()?;
            self.notice_failover();
        }
        Ok(())
    }

    fn repair_some(&mut self, keys: &[KeyInDb]) -> Result<()> {
        let (mut keys_left, mut read) = (keys.iter(), Vec::new());
        for (values, info) in self.dump_source_with_offsets(keys)? {
            let is_followed = self.is_followed(&info);
            for (value, key) in values.iter().zip(&mut keys_left) {
                if !is_followed {
                    self.doubts.doubt(key.clone());
                    continue;
                }
                self.replace(key, value.as_ref())?;
                if self.feed.is_some() {
                    self.doubts.note_read(key.clone(), info.number("master_repl_offset"))?;
                }
            }
            read.extend(values);
        }
        self.portion.adapt(&read);
        Ok(())
    }

    fn replace(&mut self, key: &KeyInDb, value: Option<&Dumped>) -> Result<()> {
        let target = self.job.target;
        if key.db < target.databases {
            let shard = target.shard_of(&key.name);
            self.writer.push(shard, key.db, &[b"UNLINK", &key.name], Expect::Anything)?;
        }
        let Some(value) = value else { return Ok(()) };
        self.write_entry(key.db, &value.entry(&key.name)?, value.deadline)
    }

    /// Queues the commands that make a key which the target does not have.
    fn write_entry(&mut self, db: u32, entry: &Entry, deadline: Option<u64>) -> Result<()> {
        let (name, mut digits) = (entry.key(), itoa::Buffer::new());
        if deadline.is_some() {
            self.timed_keys.insert(name);
        }
        if entry.has_timed_members() {
            self.timed_members.insert(name);
        }
        if entry.type_name() == "vectorset" {
            self.note_vector_set(db, name)?;
        }
        let shard = self.job.target.shard_of(name);
        let mut push = |words: &[&[u8]]| self.writer.push(shard, db, words, Expect::Anything);
        let deadline = deadline.map(|deadline| digits.format(deadline).as_bytes());
        if let (Value::String(text), Some(deadline)) = (entry.value(), deadline) {
            return push(&[b"SET", name, text.bytes(&mut itoa::Buffer::new()), b"PXAT", deadline]);
        }
        let mut pushed = Ok(());
        rdb::commands_for(entry, &mut |words| {
            if pushed.is_ok() {
                pushed = push(words);
            }
        });
        pushed?;
        deadline.map_or(Ok(()), |deadline| push(&[b"PEXPIREAT", name, deadline]))
    }

    pub(super) fn note_vector_set(&mut self, db: u32, name: &[u8]) -> Result<()> {
        if !self.job.source.is_russet() {
            self.vector_sets.insert(KeyInDb::new(db, name));
        }
        if self.vector_sets.len() > MAX_KEYS {
            return Err(Error::Failed(format!("a shard has over {MAX_KEYS} vector sets")));
        }
        Ok(())
    }

    /// A key that was cut off by a broken link is in doubt. One that the target refuses ends the job,
    /// as there is no other way to write it.
    fn take_misses_of_entries(&mut self) -> Result<()> {
        for Miss { db, words, cause } in std::mem::take(&mut self.writer.misses) {
            let words: Vec<_> = words.iter().map(Vec::as_slice).collect();
            let mut name = None;
            declaration(&words).map(|it| it.each_key(&words, |at, _| name = Some(words[at])));
            match (cause, name) {
                (Cause::Refused(_), Some(name)) if self.doubts.is_in_doubt(db, name) => {}
                (Cause::Refused(error), _) => {
                    let command = quoted([words[0], name.unwrap_or_default()].join(&b' '));
                    return Err(Error::Failed(format!("the target refuses {command}: {error}")));
                }
                (_, Some(name)) => self.doubts.doubt(KeyInDb::new(db, name)),
                (_, None) => {}
            }
        }
        Ok(())
    }
}
