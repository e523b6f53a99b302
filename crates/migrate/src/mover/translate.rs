//! What each command of the source's stream becomes on the target.
//!
//! Most go as they are. One that the target could not run to the same effect is left out, and the
//! keys that it has changed are put in doubt.

use engine::command::Spec;
use engine::command::flags::RO;
use keyspace::OWN_COMMAND_PREFIX;
use smallvec::SmallVec;
use store::slot_of;

use super::doubts::{KeyInDb, Standing, add_mirrors};
use super::{Mover, effects};
use crate::error::{Error, Result, quoted};
use crate::job::declaration;
use crate::writer::Expect;

#[derive(Clone, Copy)]
struct UsedKey<'a> {
    name: &'a [u8],
    is_written: bool,
}

fn database(word: &[u8]) -> Result<u32> {
    let db = store::parse_integer(word).and_then(|db| db.try_into().ok());
    db.ok_or_else(|| Error::Failed(format!("the source names a database {}", quoted(word))))
}

impl Mover<'_> {
    /// Takes the command that ends at `self.offset`.
    pub(super) fn apply(&mut self, words: &[&[u8]]) -> Result<()> {
        let words = words.strip_prefix(&OWN_COMMAND_PREFIX[..]).unwrap_or(words);
        let Some(spec) = declaration(words) else { return self.apply_unknown(words) };
        match spec.name {
            "multi" | "exec" | "ping" | "publish" | "spublish" => {}
            "select" => self.db = database(words[1])?,
            // These are split, as their keys may be on several shards of the target.
            "del" | "unlink" => {
                words[1..].iter().try_for_each(|key| self.apply_known(&[b"UNLINK", key]))?;
            }
            "mset" | "msetnx" => {
                let (pairs, _) = words[1..].as_chunks();
                pairs
                    .iter()
                    .try_for_each(|[key, value]| self.apply_known(&[b"SET", key, value]))?;
            }
            "flushall" | "flushdb" | "swapdb" => self.apply_to_databases(spec, words)?,
            "ts.createrule" => {
                let reason = "the source has made a compaction rule, which cannot be brought along";
                return Err(Error::Failed(reason.into()));
            }
            name if name.starts_with("function|") => self.has_new_functions = true,
            // Rules are read at the cut-over. Until then their entries come as XADD.
            name if name.starts_with("xnotify|") => {}
            _ => self.apply_to_keys(spec, words)?,
        }
        Ok(())
    }

    fn apply_known(&mut self, words: &[&[u8]]) -> Result<()> {
        self.apply_to_keys(declaration(words).expect("a command of our own"), words)
    }

    fn apply_unknown(&mut self, words: &[&[u8]]) -> Result<()> {
        let name = words.first().map(|name| name.to_ascii_uppercase()).unwrap_or_default();
        match &name[..] {
            b"" | b"REPLCONF" => Ok(()),
            b"CLUSTER" | b"TRIMSLOTS" | b"SFLUSH" => Err(self.slots_have_moved()),
            _ => {
                let name = quoted(name);
                Err(Error::Failed(format!("the source has run {name}, which cannot be followed")))
            }
        }
    }

    fn slots_have_moved(&self) -> Error {
        Error::StartOver(format!("slots are moving to or from {}", self.primary()))
    }

    fn apply_to_keys(&mut self, spec: &Spec, words: &[&[u8]]) -> Result<()> {
        let mut keys = SmallVec::<[UsedKey; 4]>::new();
        spec.each_key(words, |at, flags| {
            keys.push(UsedKey { name: words[at], is_written: flags & RO == 0 });
        });
        if keys.is_empty() && spec.name.trim_start_matches('_').starts_with("ft.") {
            return self.apply_to_indexes(words);
        } else if keys.is_empty() {
            return self.apply_unknown(words);
        } else if !keys.iter().all(|key| self.owns(key.name)) {
            return Err(self.slots_have_moved());
        }
        let (db, offset) = (self.db, self.offset);
        let written = || keys.iter().filter(|key| key.is_written);
        if let Some(changed) = &mut self.changed {
            changed.extend(written().map(|key| KeyInDb::new(db, key.name)));
        }
        let other_db = match (spec.name, words) {
            ("move", [_, _, other]) => Some(database(other)?),
            ("copy", [_, _, _, options @ ..]) => {
                let mut pairs = options.windows(2);
                let named = pairs.rfind(|pair| pair[0].eq_ignore_ascii_case(b"db"));
                named.map(|pair| database(pair[1])).transpose()?
            }
            _ => None,
        };
        let is_in_step =
            |key: &UsedKey| self.doubts.standing(db, key.name, offset) == Standing::InStep;
        if other_db.is_none() && keys.iter().all(is_in_step) && self.can_replay(spec, words, &keys)
        {
            return self.replay(spec, words, &keys);
        }
        for db in [db].into_iter().chain(other_db) {
            for key in written() {
                if self.doubts.standing(db, key.name, offset) == Standing::InStep {
                    self.doubts.doubt(KeyInDb::new(db, key.name));
                }
            }
        }
        Ok(())
    }

    /// Whether the command does on the target what it did on the source, or fails there.
    fn can_replay(&self, spec: &Spec, words: &[&[u8]], keys: &[UsedKey]) -> bool {
        let crosses_slots = self.job.target.is_cluster()
            && keys[1..].iter().any(|key| slot_of(key.name) != slot_of(keys[0].name));
        let may_lack_members = keys.iter().any(|key| self.timed_members.may_have(key.name))
            && !effects::is_safe_from_expired_members(spec.name, words);
        // A payload may be in a version that the target cannot read, and SORT may read keys that it
        // does not name.
        let is_opaque = matches!(spec.name, "restore" | "restore-asking" | "sort");
        !(crosses_slots || may_lack_members || is_opaque)
    }

    fn replay(&mut self, spec: &Spec, words: &[&[u8]], keys: &[UsedKey]) -> Result<()> {
        let (db, shard) = (self.db, self.job.target.shard_of(keys[0].name));
        let mut is_timed = effects::may_give_key_deadline(spec.name, words);
        if !effects::overwrites(spec.name, words) {
            for key in keys.iter().filter(|key| self.timed_keys.may_have(key.name)) {
                self.writer.push(shard, db, &[b"PTTL", key.name], Expect::Alive)?;
                // RENAME and COPY take a deadline along.
                is_timed = true;
            }
        }
        let gives_codes = effects::changes_member_deadlines(spec.name);
        let expect = if gives_codes { Expect::EveryMember } else { Expect::Anything };
        self.writer.push(shard, db, words, expect)?;

        let mut makes_vector_set = spec.name == "vadd";
        if keys.len() > 1 {
            let linked: Vec<_> = keys.iter().map(|key| KeyInDb::new(db, key.name)).collect();
            makes_vector_set = linked.iter().any(|key| self.vector_sets.contains(key));
            self.linked.push(linked);
        }
        for key in keys.iter().filter(|key| key.is_written) {
            if is_timed {
                self.timed_keys.insert(key.name);
            }
            if effects::may_give_member_deadline(spec.name) {
                self.timed_members.insert(key.name);
            }
            if makes_vector_set {
                self.note_vector_set(db, key.name)?;
            }
        }
        Ok(())
    }

    fn apply_to_databases(&mut self, spec: &Spec, words: &[&[u8]]) -> Result<()> {
        if self.job.source.shards.len() > 1 {
            // The target has no way to drop only that shard's keys.
            return Err(Error::StartOver(format!("{} has been flushed", self.primary())));
        }
        self.finish_commands()?;
        self.doubts.doubt_all_ahead();
        if spec.name == "swapdb" {
            let (first, second) = (database(words[1])?, database(words[2])?);
            self.doubts.swap_databases(first, second);
            add_mirrors(&mut self.vector_sets, first, second);
        } else if spec.name == "flushdb" && self.db >= self.job.target.databases {
            return Ok(());
        }
        let db = if spec.name == "flushdb" { self.db } else { 0 };
        self.run_alone(0..self.job.target.shards.len(), db, words)
    }

    /// Every shard of a cluster has the same definitions, so only the first one's changes count.
    fn apply_to_indexes(&mut self, words: &[&[u8]]) -> Result<()> {
        if self.index > 0 {
            return Ok(());
        }
        self.finish_commands()?;
        // Dropping an index may delete its documents.
        self.doubts.doubt_all_ahead();
        let name = words[0].strip_prefix(b"_").unwrap_or(words[0]);
        self.run_alone(0..1, 0, &[&[name], &words[1..]].concat())
    }

    /// Runs a command without keys on some shards of the target. If it misses, no key can be blamed.
    fn run_alone(
        &mut self,
        shards: std::ops::Range<usize>,
        db: u32,
        words: &[&[u8]],
    ) -> Result<()> {
        for shard in shards {
            self.writer.push(shard, db, words, Expect::Anything)?;
        }
        self.writer.finish()?;
        let name = quoted(words[0].to_ascii_uppercase());
        match self.writer.misses.is_empty() {
            true => Ok(()),
            false => Err(Error::StartOver(format!("the target has not run the source's {name}"))),
        }
    }
}
