//! Putting back what files hold: a snapshot's keys, and a log's commands.

use std::ops::AddAssign;

use rdb::{Chunk, Decoder, Fault, FileError, Item, Record};
use smallvec::SmallVec;
use store::{Databases, Entry, Key, Placement, STRIPES, Text};

use crate::args::HashedWords;
use crate::config::EventClasses;
use crate::context::Context;
use crate::engine::Mode;
use crate::error::Error;
use crate::rules::{RULES_FIELD, Rules};
use crate::scripting::functions::Source;

/// This many keys are prefetched together.
const BATCH: usize = 32;
/// For fewer keys in a stripe, no room is made ahead.
const LEAST_RESERVED: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// A log may follow, in which such keys are still there.
    pub keep_expired: bool,
    /// A key that is there already is replaced, instead of being a fault.
    pub replace: bool,
    /// A file that announces more is not believed.
    pub most_keys: u64,
    /// Each value is built and then dropped, for checking a file in little memory.
    pub drops_values: bool,
}

/// What came of a snapshot's keys.
#[derive(Clone, Copy, Default)]
pub struct Loaded {
    pub keys: usize,
    pub expired: usize,
    pub empty: usize,
    pub streams_with_producers: usize,
}

impl AddAssign for Loaded {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.expired += other.expired;
        self.empty += other.empty;
        self.streams_with_producers += other.streams_with_producers;
    }
}

impl Context {
    /// Drops the keys and the functions, without that counting as a change or being logged.
    pub fn drop_data(&mut self) {
        self.with_everything(|ctx| {
            ctx.db.flush(None);
            ctx.engine.scripting.functions.clear();
            ctx.db.scope.changes = 0;
        });
    }

    /// As [`Self::drop_data`], and the XNOTIFY rules go too.
    pub fn clear_for_loading(&mut self) {
        self.with_everything(|ctx| {
            ctx.drop_data();
            ctx.engine.set_rules(Rules::default());
        });
    }

    /// Adds a chunk's keys, without events and without logging them.
    pub fn load(&mut self, chunk: &Chunk, policy: Policy) -> Result<Loaded, FileError> {
        let (mut decoder, mut loaded) =
            (Decoder::for_stored(self.config.limits()), Loaded::default());
        self.db.scope.writes = true;
        let (mut batch, mut name, mut misplaced) = (Vec::with_capacity(BATCH), Vec::new(), Ok(()));
        let decoded = chunk.decode(&mut decoder, |item| {
            match item {
                Item::Key(record) if record.db as usize >= self.config.databases => {
                    let (db, databases) = (record.db, self.config.databases);
                    return Err(Fault::Refused(format!(
                        "it is in database {db}, and `databases` is {databases}"
                    )));
                }
                Item::Key(Record { deadline: Some(deadline), .. })
                    if !policy.keep_expired && self.db.now().has_reached(deadline) =>
                {
                    loaded.expired += 1;
                }
                Item::Key(mut record) => {
                    loaded.keys += 1;
                    if policy.drops_values {
                        let key = Key { name: record.entry.key(), hash: record.hash };
                        record.entry = Entry::with_text(key, Text::Integer(0));
                    }
                    batch.push(record);
                    if batch.len() == BATCH && misplaced.is_ok() {
                        misplaced = self.add_batch(&mut batch, policy, &mut name);
                    }
                }
                Item::Size { db, keys } => self.reserve(db, keys.min(policy.most_keys)),
                Item::EmptyKey => loaded.empty += 1,
                Item::Aux(name, value) if *name == *RULES_FIELD.as_bytes() => {
                    let rules = Rules::decode(&value, &self.config).map_err(|error| {
                        Fault::Refused(format!("the rules of XNOTIFY cannot be used: {error}"))
                    })?;
                    match &self.staging {
                        Some(staging) => *staging.rules.lock() = rules,
                        None => self.engine.set_rules(rules),
                    }
                }
                Item::Aux(..) => {}
                Item::Function(source) if let Some(staging) = &self.staging => {
                    staging.libraries.lock().push(source.into_owned());
                }
                Item::Function(source) => {
                    let functions = &self.engine.scripting.functions;
                    let added = functions.change(|libraries, machine| {
                        machine.load(libraries, &source, policy.replace, Source::Stored)
                    });
                    added.map_err(|error| {
                        Fault::Refused(format!("a library of functions fails: {error}"))
                    })?;
                }
            }
            Ok(())
        });
        misplaced.and_then(|()| self.add_batch(&mut batch, policy, &mut name)).and(decoded)?;
        Ok(Loaded { streams_with_producers: decoder.streams_with_producers, ..loaded })
    }

    fn reserve(&mut self, db: u32, keys: u64) {
        let each = keys as usize / STRIPES;
        if each >= LEAST_RESERVED && (db as usize) < self.config.databases {
            self.change_each_stripe(|databases| databases.get_or_create(db).reserve(each));
        }
    }

    /// Ends the loading of a file, whole or not.
    pub fn fit_tables(&mut self) {
        self.change_each_stripe(Databases::fit);
    }

    fn change_each_stripe(&mut self, change: impl Fn(&mut Databases)) {
        for index in 0..STRIPES {
            let apply = |ctx: &mut Self| {
                if let Some(stripe) = ctx.db.locks.get_mut(index) {
                    change(&mut stripe.databases);
                }
            };
            if self.staging.is_some() {
                self.lock_staged(index);
                apply(self);
                self.db.release();
            } else {
                self.with_stripe(index, |ctx| {
                    apply(ctx);
                    ctx.db.scope.is_dirty = true;
                });
            }
        }
    }

    fn add_batch(
        &mut self,
        batch: &mut Vec<Record>,
        policy: Policy,
        name: &mut Vec<u8>,
    ) -> Result<(), FileError> {
        if self.engine.placement == Placement::BySlot {
            for Record { entry, hash, .. } in batch.iter_mut() {
                *hash = Placement::BySlot.place(Key { name: entry.key(), hash: *hash }).hash;
            }
        }
        let hashes: SmallVec<[_; BATCH]> = batch.iter().map(|record| record.hash).collect();
        self.db
            .within(batch.first().map_or(0, |record| record.db), |db| db.prefetch_buckets(&hashes));
        for Record { db, mut entry, hash, deadline, usage, offset } in batch.drain(..) {
            entry.set_access_clock(self.db.scope.access.restored(usage, self.db.now()));
            entry.key().clone_into(name);
            let key = Key { name, hash };
            let added = if self.staging.is_some() {
                self.stage(db, key, entry, deadline)
            } else {
                self.with_stripe(hash.stripe(), |ctx| {
                    ctx.db.within(db, |db| {
                        let slot = db.quiet_slot(key).ok();
                        let slot = slot.filter(|slot| policy.replace || !slot.exists());
                        slot.map(|mut slot| {
                            slot.remove_quietly();
                            slot.add(entry, deadline)
                        })
                        .is_some()
                    })
                })
            };
            if !added {
                return Err(FileError {
                    offset,
                    key: Some(name.clone()),
                    fault: Fault::Invalid("the key is there twice"),
                });
            }
        }
        Ok(())
    }

    /// Runs `work` with every stripe held, so that it can [`Self::replay`] commands. Nothing expires,
    /// is logged or is announced meanwhile. `db` is the selected database, before and after.
    pub fn replaying<T>(&mut self, db: &mut u32, work: impl FnOnce(&mut Self) -> T) -> T {
        self.with_everything(|ctx| {
            let scope = &mut ctx.db.scope;
            let usual =
                (scope.now, scope.mode, scope.events, scope.db, ctx.log.enabled, ctx.client.nested);
            (scope.now, scope.events) = (scope.now.without_expiry(), EventClasses::empty());
            (scope.mode, scope.db) = (scope.mode - Mode::RECORDING, *db);
            (ctx.log.enabled, ctx.client.nested) = (false, true);
            let result = work(ctx);
            let scope = &mut ctx.db.scope;
            *db = scope.db;
            (scope.now, scope.mode, scope.events, scope.db, ctx.log.enabled, ctx.client.nested) =
                usual;
            ctx.client.peer.activity.db.set(scope.db.into());
            result
        })
    }

    /// Runs one command of a log, within [`Self::replaying`].
    pub fn replay(&mut self, words: &[&[u8]]) -> Result<(), Error> {
        let called = self
            .engine
            .commands
            .called_by(words)
            .ok_or_else(|| self.engine.commands.unknown(words))?;
        if !called.command.accepts(words.len()) {
            return Err(Error::Arity(called.command.name));
        }
        if !called.command.is_logged() {
            return Err(Error::message(format!(
                "'{}' does not belong in a log",
                called.command.name
            )));
        }
        let (mark, running) = (self.reply.mark(), self.running.replace(called));
        let hashed = HashedWords::new(words, &[], self.engine.placement);
        let args = hashed.args();
        let result = (called.command.handler)(self, args);
        self.reply.truncate(mark);
        self.running = running;
        self.db.scope.changes = 0;
        result
    }
}
