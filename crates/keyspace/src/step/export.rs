//! Copying a slot for another shard, while commands go on.
//!
//! The slot is copied a few keys at a time, and the keys that change meanwhile are copied again. The last
//! few are copied under one hold of the stripe, and from that instant the slot's writes go into the
//! export log. So the copy is exactly the slot at one number of that log, and needs no snapshot.

use std::collections::BTreeSet;

use store::{Cursor, Databases, Entry, Item, Key, stripe_of_slot};

use super::Step;
use super::changes::Observer;
use crate::shared::{Keyspace, Mode, Stage};

/// About this many keys are copied under one hold of the stripe.
const KEYS_PER_HOLD: usize = 256;
/// A larger value is not encoded under its stripe. A copy that shares its blocks is encoded later.
const LARGEST_IN_PLACE: usize = 8 * 1024;
/// So many large values wait for the end of their slot. One that changes all the time is then copied
/// only once.
const MOST_PUT_OFF: usize = 16;

/// What a key holds now, whatever was said of it before.
pub enum Copied<'a> {
    /// The stripe is held, so this is to be encoded quickly.
    Small(&'a Entry),
    /// With its deadline, which a copy lacks.
    Large(Entry, Option<u64>),
    Gone(&'a [u8]),
}

/// How far the copy of one slot has come.
pub struct SlotCopy {
    slot: u16,
    /// `None` once the whole table has been visited.
    cursor: Option<Cursor>,
    put_off: BTreeSet<Box<[u8]>>,
}

impl SlotCopy {
    pub fn new(slot: u16) -> Self {
        Self { slot, cursor: Some(Cursor::default()), put_off: BTreeSet::new() }
    }

    /// Whether only the keys that have changed are left.
    pub fn is_catching_up(&self) -> bool {
        self.cursor.is_none()
    }

    /// Visits some more of the table. Returns the names of the large values among those.
    fn walk(&mut self, databases: &Databases, take: &mut impl FnMut(Copied)) -> Vec<Box<[u8]>> {
        let mut found = Vec::new();
        while let Some(cursor) = self.cursor
            && found.len() < KEYS_PER_HOLD
        {
            let next = databases.scan_slot(self.slot, cursor, |entry| {
                entry.prefetch();
                found.push(entry);
            });
            self.cursor = (!next.is_done()).then_some(next);
        }
        found.iter().filter_map(|entry| entry.object()).for_each(|object| object.prefetch());
        let mut large = Vec::new();
        for entry in found {
            if entry.bytes() > LARGEST_IN_PLACE {
                large.push(entry.key().into());
            } else {
                take(Copied::Small(entry));
            }
        }
        large
    }
}

impl<P> Keyspace<P> {
    /// Ends what [`Step::start_export`] has begun. A step that is under way may still add to the log.
    pub fn stop_export(&self) {
        self.set_mode(Mode::EXPORT_LOG, false);
        self.export.reset();
    }
}

impl<O: Observer> Step<O> {
    /// Has the steps after this one tell the export of their changes.
    pub fn start_export(&mut self) {
        self.assert_holds_all();
        self.keyspace().export.reset();
        self.keyspace().set_mode(Mode::EXPORT_LOG, true);
    }

    /// Copies some more of a slot, as one step. Once the copy is whole, it returns the last number of
    /// the export log that the copy includes.
    pub fn copy_some(&mut self, copy: &mut SlotCopy, mut take: impl FnMut(Copied)) -> Option<u64> {
        let stripe = stripe_of_slot(copy.slot);
        self.with_stripe(stripe, |step| {
            step.keyspace().export.set_stage(copy.slot, Stage::Copying);
            let mut names = copy.walk(step.databases(stripe).expect("it is held"), &mut take);
            let mut is_last = false;
            if copy.is_catching_up() {
                let mut changed = step.keyspace().export.changed.lock();
                names.extend(std::iter::from_fn(|| changed.pop_first()).take(KEYS_PER_HOLD));
                is_last = changed.is_empty();
            }
            if is_last {
                copy.put_off.extend(names);
                names = std::mem::take(&mut copy.put_off).into_iter().collect();
            }
            for name in names {
                let may_wait = copy.put_off.len() < MOST_PUT_OFF || copy.put_off.contains(&name);
                if !step.copy_key(step.key(&name), may_wait && !is_last, &mut take) {
                    copy.put_off.insert(name);
                }
            }
            is_last.then(|| {
                let export = &step.keyspace().export;
                export.set_stage(copy.slot, Stage::Streaming);
                export.log.last()
            })
        })
    }

    /// Says whether it has copied the key. With `skips_large`, it does not copy a large value.
    fn copy_key(&mut self, key: Key, skips_large: bool, take: &mut impl FnMut(Copied)) -> bool {
        let stripe = self.locks.get_mut(key.hash.stripe()).expect("the caller holds it");
        let partition = stripe.databases.get_or_create(0, key.hash);
        let Some(place) = partition.table().find(key) else {
            take(Copied::Gone(key.name));
            return true;
        };
        let entry = partition.table().at(place);
        if entry.bytes() <= LARGEST_IN_PLACE {
            take(Copied::Small(entry));
            return true;
        }
        if skips_large {
            return false;
        }
        let deadline = entry.deadline();
        take(Copied::Large(partition.copy(place, key, &mut self.state.tally), deadline));
        // Sharing may have changed how much memory the original takes.
        self.state.is_dirty = true;
        true
    }
}
