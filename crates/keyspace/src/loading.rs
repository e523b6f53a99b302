//! Putting back the keys that a snapshot holds.

use std::ops::AddAssign;

use rdb::{Chunk, Decoder, Fault, FileError, Item, Record};
use smallvec::SmallVec;
use store::{Databases, Entry, Key, Placement, STRIPES, Tally, Text};

use crate::error::Result;
use crate::rules::RULES_FIELD;
use crate::rules::outbox::{OUTBOX_FIELD, RECEIPTS_FIELD};
use crate::shared::{INDEXES_FIELD, StoredIndexes, Upheaval, small_form_limits};
use crate::step::{Observer, Step};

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
}

impl AddAssign for Loaded {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.expired += other.expired;
        self.empty += other.empty;
    }
}

impl<O: Observer> Step<O> {
    /// Adds a chunk's keys, without events and without logging them. The source of each library of
    /// functions goes to `add_library`, unless the keys are being staged.
    pub fn load(
        &mut self,
        chunk: &Chunk,
        policy: Policy,
        add_library: impl Fn(&[u8]) -> Result,
    ) -> std::result::Result<Loaded, FileError> {
        let limits = small_form_limits(self.config());
        let mut decoder = Decoder::for_stored(limits, self.keyspace().module_types);
        let mut loaded = Loaded::default();
        self.set_writes(true);
        self.announce_upheaval(Upheaval::Loaded);
        let (mut batch, mut name, mut misplaced) = (Vec::with_capacity(BATCH), Vec::new(), Ok(()));
        let decoded = chunk.decode(&mut decoder, |item| {
            match item {
                Item::Key(record) if record.db as usize >= self.config().databases => {
                    let (db, databases) = (record.db, self.config().databases);
                    return Err(Fault::Refused(format!(
                        "it is in database {db}, and `databases` is {databases}"
                    )));
                }
                Item::Key(Record { deadline: Some(deadline), .. })
                    if !policy.keep_expired && self.now().has_reached(deadline) =>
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
                Item::Aux(name, value)
                    if [OUTBOX_FIELD, RECEIPTS_FIELD].map(str::as_bytes).contains(&&*name) =>
                {
                    self.load_outbox(&name, &value).map_err(|error| {
                        Fault::Refused(format!("the outbox of XNOTIFY cannot be used: {error}"))
                    })?;
                }
                Item::Aux(name, value) if *name == *RULES_FIELD.as_bytes() => {
                    let rules = self.keyspace().decode_rules(&value).map_err(|error| {
                        Fault::Refused(format!("the rules of XNOTIFY cannot be used: {error}"))
                    })?;
                    match self.staging() {
                        Some(staging) => *staging.rules.lock() = rules,
                        None => self.keyspace().set_rules(rules),
                    }
                }
                Item::Aux(name, value) if *name == *INDEXES_FIELD.as_bytes() => {
                    self.load_indexes(StoredIndexes::Own(value.into_owned()))?;
                }
                Item::ModuleAux(record) => self.load_indexes(StoredIndexes::Redis(record))?,
                Item::Aux(..) => {}
                Item::Function(source) => match self.staging() {
                    Some(staging) => staging.libraries.lock().push(source.into_owned()),
                    None => add_library(&source).map_err(|error| {
                        Fault::Refused(format!("a library of functions fails: {error}"))
                    })?,
                },
            }
            Ok(())
        });
        misplaced.and_then(|()| self.add_batch(&mut batch, policy, &mut name)).and(decoded)?;
        Ok(loaded)
    }

    fn load_outbox(&self, field: &[u8], value: &[u8]) -> Result {
        let (keyspace, limits) = (self.keyspace(), small_form_limits(self.config()));
        let decoder = &mut Decoder::for_stored(limits, keyspace.module_types);
        match self.staging() {
            Some(staging) => staging.outbox.lock().load(field, value, decoder)?,
            None => keyspace.outbox.load(field, value, decoder)?,
        }
        keyspace.review_outbox(self.config());
        Ok(())
    }

    fn load_indexes(&mut self, stored: StoredIndexes) -> std::result::Result<(), Fault> {
        let Some(indexer) = self.keyspace().indexer.get() else { return Ok(()) };
        let loaded = match self.staging() {
            Some(staging) => indexer.check(&stored).map(|()| staging.indexes.lock().push(stored)),
            None => indexer.load(&stored),
        };
        self.refresh_mode();
        loaded.map_err(|why| Fault::Refused(format!("the search indexes cannot be used: {why}")))
    }

    fn reserve(&mut self, db: u32, keys: u64) {
        let each = keys as usize / STRIPES;
        // A cluster's keys go to the tables of their slots, whose sizes the file does not tell.
        let is_standalone = self.placement() == Placement::ByHash;
        if is_standalone && each >= LEAST_RESERVED && (db as usize) < self.config().databases {
            self.change_each_stripe(db, |databases, tally| databases.reserve(db, each, tally));
        }
    }

    /// Ends the loading of a file, whole or not: gives back the room for keys that never came.
    pub fn fit_tables(&mut self) {
        let totals = self.staging().map_or_else(|| self.totals(), |it| it.totals.by_database());
        for db in totals.into_keys() {
            self.change_each_stripe(db, |databases, tally| databases.fit(db, tally));
        }
    }

    fn change_each_stripe(&mut self, db: u32, change: impl Fn(&mut Databases, &mut Tally)) {
        self.within(db, |step| {
            for index in 0..STRIPES {
                step.with_stripe(index, |step| {
                    let stripe = step.locks.get_mut(index).expect("it was just locked");
                    change(&mut stripe.databases, &mut step.state.tally);
                    step.state.is_dirty = true;
                });
            }
        });
    }

    fn add_batch(
        &mut self,
        batch: &mut Vec<Record>,
        policy: Policy,
        name: &mut Vec<u8>,
    ) -> std::result::Result<(), FileError> {
        for Record { entry, hash, .. } in batch.iter_mut() {
            *hash = self.placement().place(Key { name: entry.key(), hash: *hash }).hash;
        }
        let hashes: SmallVec<[_; BATCH]> = batch.iter().map(|record| record.hash).collect();
        let first_db = batch.first().map_or(0, |record| record.db);
        self.within(first_db, |step| step.prefetch_buckets(&hashes));

        let selected = self.db();
        self.begin();
        let added = self.without_notes(|step| {
            batch.drain(..).try_for_each(|record| step.add_record(record, policy, name))
        });
        self.settle();
        self.select(selected);
        added
    }

    /// Nothing removes a key while a file is loaded, so the totals may wait for the end of the batch.
    #[inline]
    fn add_record(
        &mut self,
        record: Record,
        policy: Policy,
        name: &mut Vec<u8>,
    ) -> std::result::Result<(), FileError> {
        let Record { db, mut entry, hash, deadline, usage, offset } = record;
        entry.set_access_clock(self.access().restored(usage, self.now()));
        entry.key().clone_into(name);
        let key = Key { name, hash };
        self.select(db);
        let holds_all = self.holds_all();
        self.lock_blocking(|step| step.try_lock(hash.stripe()));
        let is_added = self.add_loaded(key, entry, deadline, policy.replace);
        if !holds_all {
            // In a cluster, settling also splits the stripe once it is crowded.
            if self.placement() == Placement::BySlot {
                self.settle();
            }
            self.locks.release();
        }
        let twice = || FileError {
            offset,
            key: Some(name.clone()),
            fault: Fault::Invalid("the key is there twice"),
        };
        is_added.then_some(()).ok_or_else(twice)
    }

    /// Says whether the key could be added.
    #[inline]
    fn add_loaded(
        &mut self,
        key: Key,
        entry: Entry,
        deadline: Option<u64>,
        replaces: bool,
    ) -> bool {
        let mut guard = self.quiet_key_mut(key).expect("the caller holds its stripe");
        if guard.exists() && !replaces {
            return false;
        }
        guard.remove_quietly();
        guard.add(entry, deadline);
        guard.mark_changed_by_server();
        true
    }
}
